//! The loop. It goes on from wherever the log stands, so a turn after a crash is no special case.

use std::sync::Mutex;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{attachments, compact, context, history, prefix};
use crate::config::Job;
use crate::model::{Answer, Failure, ModelError, Profile, Progress, Reply, Request, Watch};
use crate::services::Services;
use crate::session::{Event, Incoming, Outcome, Said, Session, ToolCall, ToolResult, new_id};
use crate::text;
use crate::tool::Tools;

/// The same calls, this many times in a row, are a cycle.
const CYCLE_REPEATS: usize = 3;
const CUT_OFF_CALL: &str = "Your output was cut off, so this call was not run. Make it again, shorter.";

pub struct Turn<'a> {
    pub services: &'a Services,
    pub tools: &'a Tools,
    pub session: &'a Session,
    pub message: &'a Incoming,
    pub watch: Watch<'a>,
    pub stop: &'a CancellationToken,
}

#[derive(Debug, PartialEq)]
pub enum TurnEnd {
    Ended,
    /// No model can answer now, for this reason. The message stays owed.
    Stalled(String),
}

/// The reply as it streams, which is kept if the owner stops it.
#[derive(Default)]
struct Streamed(Mutex<String>);

impl Streamed {
    fn text(&self) -> std::sync::MutexGuard<'_, String> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// An error means that the workspace failed, and the message stays owed.
    pub async fn run(&self) -> Result<TurnEnd> {
        let streamed = Streamed::default();
        let clock = &self.services.clock;
        let limit = self.services.config.session.max_time;
        let deadline = tokio::sync::watch::Sender::new(clock.now() + limit);
        let watch = |progress: Progress| {
            match &progress {
                Progress::Text(more) => streamed.text().push_str(more),
                Progress::Restart => streamed.text().clear(),
                // Fetching the model is not the turn's time.
                Progress::Download { .. } => drop(deadline.send_replace(clock.now() + limit)),
                _ => {}
            }
            (self.watch)(progress);
        };
        let out_of_time = async {
            while clock.now() < *deadline.borrow() {
                let at = *deadline.borrow();
                clock.reach(at).await;
            }
        };
        let (outcome, notice) = tokio::select! {
            biased;
            () = self.stop.cancelled() => (Outcome::Stopped, None),
            end = self.steps(&watch, &streamed) => return end,
            () = out_of_time => (Outcome::Limited, Some("I ran out of time for this turn. Say \"continue\" and I will go on.")),
        };
        let text = std::mem::take(&mut *streamed.text());
        let partial =
            (!text.trim().is_empty()).then(|| Event::Assistant(self.said(Reply { text, ..Reply::default() }, "")));
        self.end(partial, outcome, notice)
    }

    async fn steps(&self, watch: Watch<'_>, streamed: &Streamed) -> Result<TurnEnd> {
        let Self { services, session, .. } = *self;
        let chosen = session.log().chosen_model().map(String::from);
        match services.router.profiles(Job::Chat, chosen.as_deref()) {
            Ok(models) => match attachments::open(services, session, self.message, &models[0], watch).await? {
                Some(message) => self.begin(&message, &models[0]).await?,
                None => return self.end(None, Outcome::Failed, None),
            },
            Err(error) => return Ok(TurnEnd::Stalled(error.to_string())),
        }
        if self.has_last_word() {
            return self.end(None, Outcome::Answered, None);
        }
        loop {
            if let Some(reason) = self.reason_to_halt() {
                return self.end(None, Outcome::Limited, Some(&reason));
            }
            let answer = services.router.call(Job::Chat, chosen.as_deref(), &|model| self.request(model), watch).await;
            streamed.text().clear();
            let Answer { value: reply, profile: model } = match answer {
                Ok(answer) => answer,
                Err(Failure { error: ModelError::Overflow(_), profile: Some(model), .. })
                    if compact::compact(services, session, &model, watch).await? =>
                {
                    continue;
                }
                Err(failure) if matches!(failure.error, ModelError::Passing { .. } | ModelError::Unavailable(_)) => {
                    return Ok(TurnEnd::Stalled(failure.to_string()));
                }
                Err(failure) => {
                    return self.end(None, Outcome::Failed, Some(&format!("I could not answer that: {failure}")));
                }
            };
            let cut_off = reply.cut_off;
            let said = self.said(reply, &model.id);
            let calls = said.calls.clone();
            if calls.is_empty() {
                let notice = cut_off
                    .then_some("The answer was cut off at the model's output limit. Say \"continue\" for the rest.");
                return self.end(Some(Event::Assistant(said)), Outcome::Answered, notice);
            }
            session.append([Event::Assistant(said)])?;
            for call in &calls {
                watch(Progress::Status(call.name.replace('_', " ")));
                let result = match cut_off {
                    true => {
                        ToolResult { call: call.id.clone(), text: CUT_OFF_CALL.into(), error: true, outside: false }
                    }
                    false => self.tools.call(services, session, &model, call).await,
                };
                session.append([Event::ToolResult(result)])?;
            }
        }
    }

    async fn begin(&self, message: &Incoming, model: &Profile) -> Result<()> {
        self.services.current_index().await?;
        if history::turn_position(&self.session.log(), &self.message.id).is_some() {
            return Ok(());
        }
        let (mut events, _) = context::opening(self.services, &self.session.log(), message, model)?;
        if text::tokens(&message.text) > history::message_limit(model) {
            let notice = format!(
                "That is more than {} can read at once, so it sees only the start. All of it is kept.",
                model.id
            );
            events.push(Event::notice(Some(&self.message.id), notice));
        }
        self.session.append(events)
    }

    fn request(&self, model: &Profile) -> Result<Request, ModelError> {
        let fresh = prefix::missing(self.services, &self.session.log(), model);
        let stored = fresh.and_then(|fresh| fresh.map_or(Ok(()), |prefix| self.session.append([prefix])));
        stored.map_err(|error| ModelError::Unavailable(format!("{error:#}")))?;
        let log = self.session.log();
        let mut request = history::request(&self.services.workspace, &log, model, self.tools);
        let is_only_turn = !log.entries()[history::start(&log)..]
            .iter()
            .any(|entry| matches!(&entry.event, Event::Turn { message, .. } if *message != self.message.id));
        if is_only_turn {
            history::drop_old_results(&mut request, model.room());
        } else if request.tokens() > model.room() {
            return Err(ModelError::Overflow("the conversation is longer than the model's context".into()));
        }
        Ok(request)
    }

    /// A crash can tear a write between the answer's line and the line that ends the turn.
    fn has_last_word(&self) -> bool {
        let log = self.session.log();
        let last = log.events().rfind(|event| matches!(event, Event::Turn { .. } | Event::Assistant(_)));
        matches!(last, Some(Event::Assistant(said)) if said.calls.is_empty())
    }

    fn reason_to_halt(&self) -> Option<String> {
        let log = self.session.log();
        let steps: Vec<Vec<_>> = log.entries()[history::turn_position(&log, &self.message.id)?..]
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
        let limit = self.services.config.session.max_steps.get();
        (steps.len() >= limit)
            .then(|| format!("I stopped after {}. Say \"continue\" and I will go on.", text::count(limit, "step")))
    }

    fn said(&self, reply: Reply, model: &str) -> Said {
        let masker = &self.services.masker;
        let calls =
            reply.calls.into_iter().map(|call| ToolCall { arguments: masker.mask_json(call.arguments), ..call });
        let outside = self.session.log().has_read_outside();
        Said {
            id: new_id(),
            text: masker.mask(reply.text.trim()),
            calls: calls.collect(),
            reasoning: reply.reasoning,
            model: model.into(),
            outside,
        }
    }

    fn end(&self, last: Option<Event>, outcome: Outcome, notice: Option<&str>) -> Result<TurnEnd> {
        let id = &self.message.id;
        let notice = notice.map(|text| Event::notice(Some(id), text));
        self.session.append(last.into_iter().chain(notice).chain([Event::ended(id, outcome)]))?;
        Ok(TurnEnd::Ended)
    }
}
