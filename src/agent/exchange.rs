//! The message that is being answered, with what each step of its turn draws on.

use anyhow::Result;
use crab_model::{ModelError, Profile, Request, Router};
use crab_store::Store;
use crab_store::session::{Event, Incoming, Session};

use super::{history, prefix};
use crate::notebook::Memory;
use crate::tool::{CATALOG, Disarmer, Tools};

#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub store: &'a Store,
    pub memory: &'a Memory,
    pub router: &'a Router,
    pub tools: &'a Tools,
    pub session: &'a Session,
    pub message: &'a Incoming,
}

impl<'a> Exchange<'a> {
    pub fn request(&self, model: &Profile) -> Result<Request, ModelError> {
        let fresh = prefix::missing(self.memory, &self.session.log(), model);
        let stored = fresh.and_then(|fresh| fresh.map_or(Ok(()), |prefix| self.session.append([prefix])));
        stored.map_err(|error| ModelError::Unavailable(format!("{error:#}")))?;
        let log = self.session.log();
        let mut request = history::request(&self.store.workspace, &log, model);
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

    /// What the owner typed and spoke.
    pub fn words(&self) -> String {
        self.session.log().words(self.message).into()
    }

    pub fn is_errand(&self) -> bool {
        self.session.log().errand().is_some()
    }

    /// Nothing unless the session has read outside content.
    pub fn disarmer(&self) -> Option<Disarmer<'a>> {
        Disarmer::answering(self.store, &CATALOG, self.session)
    }

    /// Code's words for the owner.
    pub fn notice(&self, text: impl Into<String>) -> Event {
        Event::notice(Some(&self.message.id), text.into())
    }
}
