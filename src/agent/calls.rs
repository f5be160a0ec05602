//! A turn's tool calls: running them, asking the owner about one, and acting on the answer.

use anyhow::Result;

use super::Turn;
use crate::model::{Profile, Progress, Watch};
use crate::session::{Choice, Event, ToolCall, ToolResult, question_notice};
use crate::text;
use crate::tool::{Call, Called, NO_ARGUMENTS, Owner};

const CUT_OFF: &str = "Your output was cut off, so this call was not run. Make it again, shorter.";
const ASKED: &str = "Not run yet: the owner has been asked. If they allow it, you will be given its result.";
const BEHIND: &str = "Not run, since an earlier call waits for the owner.";
const TOO_LONG: &str = "refused: it needs approval, and is too long for the owner to read";
const MAX_QUESTION_BYTES: usize = 16_000;

fn not_run(call: &ToolCall, why: &str) -> Event {
    Event::ToolResult(ToolResult { call: call.id.clone(), text: why.into(), error: true, outside: false })
}

impl Turn<'_> {
    fn call<'a>(&'a self, model: &'a Profile, has_read_outside: bool, owner: Owner) -> Call<'a> {
        let Self { services, tools, session, .. } = *self;
        Call { services, tools, session, model, arguments: NO_ARGUMENTS, has_read_outside, owner }
    }

    fn log_result(&self, result: ToolResult, receipt: Option<String>) -> Result<()> {
        let receipt = receipt.map(|text| Event::notice(Some(&self.message.id), text));
        self.session.append([Event::ToolResult(result)].into_iter().chain(receipt))
    }

    /// Runs one step's calls in order. If one needs approval, returns the events that ask for it.
    pub(super) async fn run_calls(
        &self,
        calls: &[ToolCall],
        model: &Profile,
        has_read_outside: bool,
        is_cut_off: bool,
        watch: Watch<'_>,
    ) -> Result<Option<Vec<Event>>> {
        if is_cut_off {
            return self.session.append(calls.iter().map(|call| not_run(call, CUT_OFF))).map(|()| None);
        }
        let owner = if self.message.errand.is_some() { Owner::Absent } else { Owner::Present };
        for (at, call) in calls.iter().enumerate() {
            watch(Progress::Status(call.tool().replace('_', " ")));
            match self.tools.call(self.call(model, has_read_outside, owner), call).await? {
                Called::Ran { result, receipt } => self.log_result(result, receipt)?,
                Called::Waits(_) if call.arguments.to_string().len() > MAX_QUESTION_BYTES => {
                    self.session.append([not_run(call, TOO_LONG)])?
                }
                Called::Waits(reason) => {
                    let results =
                        [not_run(call, ASKED)].into_iter().chain(calls[at + 1..].iter().map(|it| not_run(it, BEHIND)));
                    return Ok(Some(results.chain(self.question(call, reason)).collect()));
                }
            }
        }
        Ok(None)
    }

    fn question(&self, call: &ToolCall, reason: &str) -> [Event; 2] {
        let call = ToolCall { id: text::random_id(4), name: call.tool().into(), arguments: call.tool_arguments() };
        // What the owner reads must be all that there is.
        let spelled_out = |it: char| if text::is_invisible(it) { it.escape_unicode().to_string() } else { it.into() };
        let exact: String = format!("{} {:#}", call.name, call.arguments).chars().map(spelled_out).collect();
        let (id, minutes) = (&call.id, self.services.config.tools.approval.as_secs().div_ceil(60) as usize);
        let text = format!(
            "May I do this? {reason}\n```\n{exact}\n```\nAnswer yes or no within {}, or send /approve {id}",
            text::count(minutes, "minute")
        );
        let choice = |label: &str, command: &str| Choice { label: label.into(), says: format!("{command} {id}") };
        let choices = vec![choice("Allow", "/approve"), choice("Deny", "/deny")];
        let notice = Event::Notice { id: question_notice(id), text, message: Some(self.message.id.clone()), choices };
        [Event::Asked { call }, notice]
    }

    /// The decision is in the log already, so a crash here leaves the result unknown and runs nothing twice.
    pub(super) async fn act_on(&self, call: &ToolCall, allowed: bool, model: &Profile, watch: Watch<'_>) -> Result<()> {
        let approved = self.call(model, self.session.log().has_read_outside(), Owner::HasApproved);
        if !allowed {
            return self.tools.decline(&approved, call);
        }
        watch(Progress::Status(call.name.replace('_', " ")));
        match self.tools.call(approved, call).await? {
            Called::Ran { result, receipt } => self.log_result(result, receipt),
            Called::Waits(_) => unreachable!("the gate does not ask about what was approved"),
        }
    }
}
