//! A turn's tool calls: running them, asking the owner about one, and acting on the answer.

use anyhow::Result;
use crab_model::{Profile, Progress, Watch};
use crab_store::config::Job;
use crab_store::memory::erasure::Erasures;
use crab_store::session::{Consent, Event, Parcel, ToolCall, ToolResult, question_notice};
use crab_store::text;

use super::{Exchange, silence, word_from_errand};
use crate::tool::{Called, Caller, Owner, Question, quoted};

const CUT_OFF: &str = "Your output was cut off, so this call was not run. Make it again, shorter.";
const ASKED: &str = "Not run yet: the owner has been asked. If they allow it, you will be given its result.";
const BEHIND: &str = "Not run, since an earlier call waits for the owner.";
const NOT_ALONE: &str = "Not run: only a scheduled job can make this call, and only as its last.";
const FORGOTTEN: &str = "Not run: the owner has had this erased meanwhile. Make no more calls.";
const TOO_LONG: &str = "refused: it needs approval, and is too long for the owner to read";
const MAX_QUESTION_BYTES: usize = 16_000;
/// As much of a task says which work is asking.
const TASK_TOKENS: usize = 15;

fn not_run(call: &ToolCall, why: &str) -> Event {
    Event::ToolResult(ToolResult { call: call.id.clone(), text: why.into(), error: true, ..ToolResult::default() })
}

pub(super) struct Calls<'a> {
    pub exchange: Exchange<'a>,
    /// The model that made them.
    pub model: &'a Profile,
    pub watch: Watch<'a>,
}

impl Calls<'_> {
    fn caller(&self, has_read_outside: bool) -> Caller<'_> {
        Caller { memory: self.exchange.memory, session: self.exchange.session, model: self.model, has_read_outside }
    }

    fn log_result(&self, result: ToolResult, receipt: Option<String>) -> Result<()> {
        let receipt = receipt.map(|text| self.exchange.notice(text));
        self.exchange.session.append([Event::ToolResult(result)].into_iter().chain(receipt))
    }

    /// Runs one step's calls in order. If one needs approval, returns the events that ask for it.
    pub async fn run(
        &self,
        calls: &[ToolCall],
        has_read_outside: bool,
        is_cut_off: bool,
    ) -> Result<Option<Vec<Event>>> {
        let Exchange { store, tools, session, message, .. } = self.exchange;
        // Another home may have forgotten this message while the model was answering it.
        if is_cut_off || Erasures::of(&store.workspace).has_turn(&session.id, &message.id) {
            let why = if is_cut_off { CUT_OFF } else { FORGOTTEN };
            return session.append(calls.iter().map(|call| not_run(call, why))).map(|()| None);
        }
        for (at, call) in calls.iter().enumerate() {
            if call.tool() == silence::CALL {
                session.append([not_run(call, NOT_ALONE)])?;
                continue;
            }
            (self.watch)(Progress::Status(call.tool().replace('_', " ")));
            match tools.call(self.caller(has_read_outside), Owner::HasNotSaid, call).await? {
                Called::Ran { result, receipt } => self.log_result(result, receipt)?,
                Called::Waits(_) if call.arguments.to_string().len() > MAX_QUESTION_BYTES => {
                    session.append([not_run(call, TOO_LONG)])?
                }
                Called::Waits(question) => {
                    let waiting = ToolResult {
                        call: call.id.clone(),
                        text: ASKED.into(),
                        error: true,
                        outside: question.outside,
                        images: Vec::new(),
                    };
                    let results = [Event::ToolResult(waiting)]
                        .into_iter()
                        .chain(calls[at + 1..].iter().map(|it| not_run(it, BEHIND)));
                    return Ok(Some(results.chain(self.ask(call, &question)).collect()));
                }
            }
        }
        Ok(None)
    }

    /// An errand's question goes to the owner as a parcel.
    fn ask(&self, call: &ToolCall, question: &Question) -> [Event; 2] {
        let Exchange { store, session, message, .. } = self.exchange;
        let call = ToolCall { id: text::random_id(4), name: call.tool().into(), arguments: call.tool_arguments() };
        let (id, choices, log) = (question_notice(&call.id), question.choices(&call.id), session.log());
        let asking = match log.errand() {
            Some((message, errand)) => {
                let task = quoted(&text::clip(&text::one_line(&message.text), TASK_TOKENS));
                let waiting = match errand.job {
                    Job::Heartbeat => "The heartbeat waits for you.".into(),
                    Job::Subagent if errand.plan.is_some() => format!("A plan waits for you, at the step {task}."),
                    Job::Subagent => format!("Subagent {} waits for you, on {task}.", session.conversation.chat),
                    _ => format!("The job {task} waits for you."),
                };
                let (to, text) = (errand.report_to.clone(), question.text(&call.id, &waiting));
                Event::Parcel {
                    id,
                    parcel: Parcel::Question { to, text, outside: question.outside || log.has_read_outside(), choices },
                }
            }
            None => {
                let minutes = store.config.tools.approval.as_secs().div_ceil(60) as usize;
                let text = question.text(&call.id, &format!("You have {}.", text::count(minutes, "minute")));
                let text = Question::for_channel(&text, &session.conversation.channel);
                Event::Notice { id, text, message: Some(message.id.clone()), choices, file: None }
            }
        };
        [Event::Asked { call }, asking]
    }

    /// The decision is in the log already, so a crash here leaves the result unknown and runs nothing twice.
    pub async fn act_on(&self, call: &ToolCall, consent: Consent) -> Result<()> {
        let Exchange { store, tools, session, .. } = self.exchange;
        if consent == Consent::Refused {
            return tools.decline(store, &session.id, call);
        }
        let caller = self.caller(session.log().has_read_outside());
        if let Some(receipt) = tools.permit(caller, call, consent).await? {
            let told = word_from_errand(&session.log(), &call.id, &receipt);
            session.append([told.unwrap_or_else(|| self.exchange.notice(receipt))])?;
        }
        (self.watch)(Progress::Status(call.name.replace('_', " ")));
        match tools.call(caller, Owner::HasApproved, call).await? {
            Called::Ran { result, receipt } => self.log_result(result, receipt),
            Called::Waits(_) => unreachable!("the gate does not ask about what was approved"),
        }
    }
}
