//! What a learning step is given to look at, and the check that every note goes through.

use anyhow::Result;
use serde::Serialize;

use super::transcript::{Line, Voice};
use crate::memory::{Draft, Kind};
use crate::model::{Message, ModelError, Profile, Request, Watch};
use crate::notebook;
use crate::services::Services;
use crate::session::{Quote, Session};

pub(super) struct Piece<'a> {
    pub services: &'a Services,
    pub session: &'a Session,
    pub lines: &'a [Line],
    /// The model that the step's job tries first.
    pub first_model: &'a Profile,
    pub watch: Watch<'a>,
}

pub(super) fn prompt(services: &Services, name: &str, values: impl Serialize) -> Result<String, ModelError> {
    services.workspace.prompt(name, values).map_err(|error| ModelError::Rejected(format!("{error:#}")))
}

impl Piece<'_> {
    /// A request with `prompts/<name>.md` as its instructions, and this piece as its text.
    pub fn request(&self, name: &str, values: impl Serialize) -> Result<Request, ModelError> {
        let mut day = None;
        let mut lines = self.lines.to_vec();
        for line in &mut lines {
            let previous = std::mem::replace(&mut day, line.day.clone());
            line.day.take_if(|day| previous.as_ref() == Some(day));
        }
        let transcript = prompt(self.services, "transcript", serde_json::json!({ "lines": lines }))?;
        Ok(Request {
            system: prompt(self.services, name, values)?,
            messages: vec![Message::user(transcript)],
            ..Request::default()
        })
    }

    pub fn owners_words(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(|line| line.voice == Voice::Owner).map(|line| line.text.as_str())
    }

    pub fn is_outside(&self) -> bool {
        self.lines.iter().any(|line| line.voice == Voice::Outside)
    }

    /// These words, if they really were said. In a piece of forwarded text, that is where they must be.
    pub fn find(&self, words: &str) -> Option<Quote> {
        let log = self.session.log();
        if self.is_outside() { log.find_outside_quote(words) } else { log.find_quote(words) }
    }

    /// The journal's page for this session, if it has a section there.
    pub fn source(&self) -> Option<jiff::civil::Date> {
        let day = self.services.clock.local(self.session.log().header.time).date();
        self.services.workspace.path(crate::memory::journal::path(day)).exists().then_some(day)
    }

    /// Nothing if it, or the sentence that it quotes, holds a secret.
    pub fn draft(&self, model: &Profile, kind: Kind, quote: &Quote, wording: Option<(&str, &str)>) -> Option<Draft> {
        if notebook::is_unfit(self.services, &Draft::new(kind, &quote.sentence, self.services.clock.today())) {
            return None;
        }
        let draft = notebook::quoted(self.services, &self.session.id, kind, quote, wording);
        Some(Draft { source: self.source(), learned_by: Some(model.id.clone()), ..draft })
            .filter(|draft| !notebook::is_unfit(self.services, draft))
    }
}
