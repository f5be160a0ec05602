//! Questions from the background: letting them expire, and taking the owner's answer to the errand that waits.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::session::{
    Consent, Event, Incoming, MessageKind, Outcome, Response, Session, questions_before, waiting_since,
};

use super::sessions::Sessions;
use crate::agent::giving_up;
use crate::tool::Tools;

/// A job's next run waits behind its question, so only a plan's question waits for ever.
const PATIENCE: Duration = Duration::from_hours(24);
const EXPIRED: &str = "My question has expired after a day, so I have not done it, and that work has ended.";

/// The id of the question that an errand waits on.
fn question_of(session: &Session) -> Option<String> {
    session.log().errands_question().map(|call| call.id.clone())
}

/// The owner's answer as a message in the errand's own session. `cause` makes its id.
fn verdict(errand: &Session, cause: &str, consent: Consent) -> Incoming {
    let task = errand.log().errand().map(|(message, _)| message.id.clone()).unwrap_or_default();
    let text = consent.command(&question_of(errand).unwrap_or_default());
    Incoming { id: format!("{task}-{cause}"), text, kind: MessageKind::Verdict, ..Incoming::default() }
}

pub struct Questions {
    pub(super) store: Arc<Store>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) tools: Arc<Tools>,
    /// Held from finding a question open until the answer to it is logged.
    pub(super) settling: Mutex<()>,
}

impl Questions {
    /// Ends an errand that waits for the owner. Returns whether it did wait.
    pub fn cancel(&self, errand: &Session) -> Result<bool> {
        let _settling = lock(&self.settling);
        self.give_up(errand, "cancelled", None)
    }

    fn give_up(&self, errand: &Session, cause: &str, why: Option<&str>) -> Result<bool> {
        let Some(call) = errand.log().errands_question().cloned() else { return Ok(false) };
        self.tools.decline(&self.store, &errand.id, &call)?;
        let answer = verdict(errand, cause, Consent::Refused);
        let events = giving_up(&errand.log(), answer, why);
        errand.append(events)?;
        self.sessions.settled.notify_one();
        Ok(true)
    }

    pub fn expire(&self) -> Result<()> {
        let _settling = lock(&self.settling);
        for errand in self.sessions.all() {
            let since = Some(errand.log()).filter(|log| log.plan().is_none()).and_then(|log| waiting_since(&log));
            if since.is_some_and(|since| since + PATIENCE <= self.store.clock.now()) {
                self.give_up(&errand, "expired", Some(EXPIRED))?;
            }
        }
        Ok(())
    }

    /// Deals with a message if it answers a question from the background. Returns whether it does.
    pub fn take_answer(&self, session: &Session, message: &Incoming) -> Result<bool> {
        let response = Response::read(message.kind, &message.text).filter(|_| session.log().errand().is_none());
        let Some(Response { consent, named }) = response else { return Ok(false) };
        self.expire()?;
        let _settling = lock(&self.settling);
        let mut errands = self.sessions.all();
        errands.retain(|errand| errand.log().errand().is_some());
        let meant =
            named.map_or_else(|| questions_before(&session.log(), message, &self.store.workspace), |id| vec![id]);
        let waits_on = |id: &String| errands.iter().find(|errand| question_of(errand).as_ref() == Some(id));
        let is_own = |id: &String| session.log().is_open(id);
        let open = meant.iter().filter(|id| waits_on(id).is_some() || is_own(id)).count();
        // A crash can come between the errand's write and this session's.
        let has_heard =
            |errand: &Session| errand.log().messages().any(|(_, it)| it.id.ends_with(&format!("-{}", message.id)));
        let done =
            if consent == Consent::Refused { "I have not done it, and that work has ended." } else { "It goes on." };
        let words = match meant.first().and_then(waits_on) {
            _ if errands.iter().any(has_heard) => done,
            None => return Ok(false),
            Some(_) if open > 1 => {
                "More than one question is open. Answer with the /approve of the one that you mean, or /deny and its name."
            }
            Some(errand) if consent == Consent::Refused => self.give_up(errand, &message.id, None).map(|_| done)?,
            Some(errand) => errand.append([Event::Message(verdict(errand, &message.id, consent))]).map(|()| done)?,
        };
        session.append([Event::notice(Some(&message.id), words), Event::ended(&message.id, Outcome::Answered)])?;
        Ok(true)
    }
}
