//! The loop. It goes on from wherever the log stands, so a turn after a crash is no special case.

use std::sync::Mutex;

use anyhow::Result;
use crab_model::{Answer, Asking, Failure, ModelError, Profile, Progress, Reply, Watch};
use crab_store::config::{Job, Offer};
use crab_store::mutex::lock;
use crab_store::session::{Consent, Event, Log, Outcome, Ruling, Said, ToolCall, new_id, question_notice};
use crab_store::text;
use tokio_util::sync::CancellationToken;

use super::calls::Calls;
use super::stream::Stream;
use super::{Exchange, attachments, choose, compact, context, history, prefix, report, silence, unknown_act};
use crate::meaning::Haste;

/// The same calls, this many times in a row, are a cycle.
const CYCLE_REPEATS: usize = 3;

pub struct Turn<'a> {
    pub exchange: Exchange<'a>,
    pub watch: Watch<'a>,
    pub stop: &'a CancellationToken,
}

pub enum TurnEnd {
    Ended,
    /// No model can answer now, for this reason. The message stays owed.
    Stalled(String),
}

impl<'a> Turn<'a> {
    /// An error means that the workspace failed, and the message stays owed.
    pub async fn run(&self) -> Result<TurnEnd> {
        let stream = Mutex::new(Stream::default());
        let clock = &self.exchange.store.clock;
        let limit = self.exchange.store.config.session.max_time;
        let deadline = tokio::sync::watch::Sender::new(clock.elapsed() + limit);
        let watch = |progress: Progress| {
            // Neither fetching a model nor hearing a long recording is the turn's time.
            let has_begun = || self.exchange.session.log().turn_position(&self.exchange.message.id).is_some();
            if matches!(progress, Progress::Download { .. })
                || (matches!(progress, Progress::Status(_)) && !has_begun())
            {
                deadline.send_replace(clock.elapsed() + limit);
            }
            let shown = lock(&stream).pass(progress);
            shown.into_iter().for_each(self.watch);
        };
        let out_of_time = async {
            while clock.elapsed() < *deadline.borrow() {
                let at = *deadline.borrow();
                clock.outlast(at).await;
            }
        };
        let (outcome, notice) = tokio::select! {
            biased;
            () = self.stop.cancelled() => (Outcome::Stopped, None),
            end = self.steps(&watch, &stream) => return end,
            () = out_of_time => (Outcome::Limited, Some("I ran out of time for this turn. Say \"continue\" and I will go on.")),
        };
        let text = std::mem::take(&mut lock(&stream).text);
        let partial =
            (!text.trim().is_empty()).then(|| Event::Assistant(self.said(Reply { text, ..Reply::default() }, "")));
        self.end(partial, outcome, notice)
    }

    /// Ends the turn with a sentence for the owner in place of an answer.
    pub fn fail(&self, cause: &str) -> Result<TurnEnd> {
        let notice = format!("I could not answer that: {}", self.exchange.store.masker.mask(cause));
        self.end(None, Outcome::Failed, Some(&notice))
    }

    async fn steps<'w>(&'w self, watch: Watch<'w>, stream: &Mutex<Stream<'a>>) -> Result<TurnEnd> {
        let exchange @ Exchange { router, session, .. } = self.exchange;
        let chosen = session.log().chosen_model().map(String::from);
        let job = session.log().errand().map_or(Job::Chat, |(_, errand)| errand.job);
        let first = match router.profiles(job, chosen.as_deref()) {
            Ok(mut models) => models.swap_remove(0),
            Err(error) => return Ok(TurnEnd::Stalled(error.to_string())),
        };
        if let Some(outcome) = self.torn_end() {
            return self.end(None, outcome, None);
        }
        // A turn is begun anew if a copy of the log has put another after it.
        let is_begun = session.log().current_message().is_some_and(|current| current.id == self.exchange.message.id);
        if !is_begun && let Some(end) = self.begin(&first, watch).await? {
            return Ok(end);
        }
        let mut room = first.room();
        loop {
            if let Some(reason) = self.reason_to_halt() {
                return self.end(None, Outcome::Limited, Some(&reason));
            }
            let step = |model: Asking<'w>| async move {
                let reply = match model.profile.tools {
                    Offer::Listed => model.complete(exchange.request(&model.profile)?).await?,
                    Offer::Chosen => choose::step(&exchange, &model).await?,
                };
                let task = silence::task(&session.log());
                match task {
                    Some(task) => silence::as_meant(&model, &task, reply).await,
                    None => Ok(reply),
                }
            };
            lock(stream).disarmer = exchange.disarmer();
            let answer = router.attempt(job, chosen.as_deref(), watch, step).await;
            let last_word = lock(stream).finish();
            last_word.into_iter().for_each(self.watch);
            let Answer { value: reply, profile: model } = match answer {
                Ok(answer) => answer,
                // With nothing to compact, a prompt still shrinks to fit a context that has just come to light.
                Err(Failure { error: ModelError::Overflow(_), profile: Some(model), .. })
                    if compact::compact(exchange, &model, watch).await? || model.room() < room =>
                {
                    room = room.min(model.room());
                    continue;
                }
                Err(failure) if failure.error.may_pass() => {
                    return Ok(TurnEnd::Stalled(failure.to_string()));
                }
                Err(failure) => return self.fail(&failure.to_string()),
            };
            let cut_off = reply.cut_off;
            let mut said = self.said(reply, &model.id);
            // A budget must hold at a server that reports no usage too.
            if said.tokens == 0 && exchange.is_errand() {
                said.tokens = exchange.request(&model)?.tokens() as u64;
            }
            let (calls, outside) = (said.calls.clone(), said.outside);
            if is_last_step(&session.log(), &calls) {
                let notice = cut_off
                    .then_some("The answer was cut off at the model's output limit. Say \"continue\" for the rest.");
                return self.end(Some(Event::Assistant(said)), Outcome::Answered, notice);
            }
            session.append([Event::Assistant(said)])?;
            if let Some(question) = (Calls { exchange, model: &model, watch }).run(&calls, outside, cut_off).await? {
                return self.end(question, Outcome::Asked, None);
            }
        }
    }

    /// Opens the turn, and acts on the message if it answers a question. That may be all there is to do.
    async fn begin(&self, model: &Profile, watch: Watch<'_>) -> Result<Option<TurnEnd>> {
        let exchange @ Exchange { store, memory, session, .. } = self.exchange;
        let Some(message) = attachments::open(exchange, model, watch).await? else {
            return self.end(None, Outcome::Failed, None).map(Some);
        };
        memory.diary.catch_up().await;
        memory.current_index().await?;
        let ruling =
            crab_store::session::ruling(&session.log(), &message, store.clock.now(), store.config.tools.approval);
        let void =
            |why: &str| self.end(None, Outcome::Failed, Some(&format!("{why}, so nothing was run. Ask me again.")));
        let decided = match ruling {
            Some(Ruling::Given { call, consent }) => Some((call, consent)),
            Some(Ruling::Expired) => return void("That question has expired").map(Some),
            Some(_) => return void("No such question is open").map(Some),
            None => None,
        };
        let ((mut events, _), _) = context::opening(memory, || session.log(), &message, model, Haste::TURN).await?;
        events.extend(decided.as_ref().map(|(call, consent)| Event::Decided {
            question: call.id.clone(),
            allowed: *consent != Consent::Refused,
        }));
        if text::tokens(&message.text) > history::message_limit(model) {
            let notice = format!(
                "That is more than {} can read at once, so it sees only the start. All of it is kept.",
                model.id
            );
            events.push(exchange.notice(notice));
        }
        events
            .extend(prefix::notice_of_cut(&store.workspace, &session.log(), &events).map(|text| exchange.notice(text)));
        session.append(events)?;
        let Some((call, consent)) = decided else { return Ok(None) };
        Calls { exchange, model, watch }.act_on(&call, consent).await?;
        (consent == Consent::Refused)
            .then(|| self.end(None, Outcome::Answered, Some("I have not done it.")))
            .transpose()
    }

    /// A crash can tear a write between an answer's or a question's line and the line that ends the turn.
    fn torn_end(&self) -> Option<Outcome> {
        let log = self.exchange.session.log();
        match log
            .turn_of(&self.exchange.message.id)
            .rfind(|event| matches!(event, Event::Assistant(_) | Event::Asked { .. }))?
        {
            Event::Assistant(said) if is_last_step(&log, &said.calls) => Some(Outcome::Answered),
            Event::Asked { call } if log.has_reply(&question_notice(&call.id)) => Some(Outcome::Asked),
            _ => None,
        }
    }

    fn reason_to_halt(&self) -> Option<String> {
        let log = self.exchange.session.log();
        if log.plan().is_some() && unknown_act(&log).is_some() {
            return Some("I was cut off in the middle of something, and will not risk doing it twice.".into());
        }
        let steps: Vec<Vec<_>> = log.entries()[log.turn_position(&self.exchange.message.id)?..]
            .iter()
            .filter_map(|entry| match &entry.event {
                Event::Assistant(said) => Some(said.calls.iter().map(|call| (&call.name, &call.arguments)).collect()),
                _ => None,
            })
            .collect();
        let repeats_every = |period: usize| {
            let recent = steps.len().checked_sub(period * CYCLE_REPEATS).map(|start| &steps[start..]);
            recent.is_some_and(|recent| recent.iter().zip(&recent[period..]).all(|(earlier, later)| earlier == later))
        };
        if (1..=steps.len() / CYCLE_REPEATS).any(repeats_every) {
            return Some("I was repeating the same tool calls, so I stopped. Tell me how to go on.".into());
        }
        let budget = self.exchange.store.config.budget.for_errand();
        let spent = log.events().map(|event| if let Event::Assistant(said) = event { said.tokens } else { 0 });
        if log.errand().is_some() && spent.sum::<u64>() >= budget {
            return Some(format!("I used up my budget of {budget} tokens."));
        }
        let limit = self.exchange.store.config.session.max_steps.get();
        (steps.len() >= limit)
            .then(|| format!("I stopped after {}. Say \"continue\" and I will go on.", text::count(limit, "step")))
    }

    fn said(&self, reply: Reply, model: &str) -> Said {
        let masker = &self.exchange.store.masker;
        let calls =
            reply.calls.into_iter().map(|call| ToolCall { arguments: masker.mask_json(call.arguments), ..call });
        let (text, disarmer) = (masker.mask(reply.text.trim()), self.exchange.disarmer());
        let outside = disarmer.is_some();
        Said {
            id: new_id(),
            text: disarmer.map(|mut disarmer| disarmer.text(&text)).unwrap_or(text),
            calls: calls.collect(),
            reasoning: reply.reasoning,
            model: model.into(),
            outside,
            tokens: reply.usage.input + reply.usage.output,
        }
    }

    fn end(&self, last: impl IntoIterator<Item = Event>, outcome: Outcome, notice: Option<&str>) -> Result<TurnEnd> {
        let (id, mut events) = (&self.exchange.message.id, Vec::from_iter(last));
        let (report, close) = report::closing(&self.exchange.session.log(), &events, outcome, notice);
        events.extend(notice.map(|text| Event::notice(Some(id), text)).into_iter().chain(report));
        self.exchange.session.append(events.into_iter().chain([Event::ended(id, outcome)]).chain(close))?;
        Ok(TurnEnd::Ended)
    }
}

fn is_last_step(log: &Log, calls: &[ToolCall]) -> bool {
    calls.is_empty() || (silence::is_chosen(calls) && silence::task(log).is_some())
}
