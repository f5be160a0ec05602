//! What a learning step is given to look at, and the check that every note goes through.

use anyhow::Result;
use crab_model::{Asking, Request, one_of};
use crab_store::memory::{Draft, Kind};
use crab_store::session::{Quote, Session};
use crab_store::{Store, text};
use serde_json::{Value, json};

use super::transcript::{Line, Voice};
use crate::notebook::{self, Memory};

/// Of each of the lines before a piece, which say what its "she" or its "yes" means.
const EARLIER_TOKENS: usize = 50;

const SURE_OF_FACT: f32 = 0.5;

/// What a message can be. `prompts/sift.md` explains each.
const SORTS: [&str; 11] =
    ["fact", "plan", "task", "done", "feedback", "question", "pasted", "smalltalk", "passing", "pretend", "news"];

pub(super) struct Piece<'a> {
    pub store: &'a Store,
    pub memory: &'a Memory,
    pub session: &'a Session,
    /// The lines of the pieces before this one.
    pub before: &'a [Line],
    pub lines: &'a [Line],
    pub model: &'a Asking<'a>,
}

impl Piece<'_> {
    /// The exchange before this piece.
    pub fn earlier(&self) -> impl Iterator<Item = &Line> {
        self.before.iter().rev().take(2).rev().filter(|_| !self.is_outside())
    }

    /// The question in `prompts/<name>.md`, about this piece.
    pub fn question(&self, name: &str) -> Result<Request> {
        let earlier = self.earlier();
        let earlier: Vec<Line> = earlier
            .map(|line| Line { text: text::clip(&text::one_line(&line.text), EARLIER_TOKENS), ..line.clone() })
            .collect();
        // A reply that nothing follows can only tempt a model to quote it.
        let end = self.lines.iter().rposition(|line| line.voice != Voice::Assistant).map_or(0, |last| last + 1);
        Ok(self.model.question(name, json!({ "earlier": earlier, "lines": &self.lines[..end] }))?)
    }

    /// The sorts of thing that a piece may hold. For a model that takes one message at a time this is a question of its
    /// own, far quicker and surer than listing nothing.
    pub async fn sorts(&self) -> Result<Vec<&'static str>> {
        if self.lines.iter().all(|line| line.voice == Voice::Assistant) {
            return Ok(Vec::new());
        }
        if self.model.profile.batch > 1 || self.is_outside() {
            return Ok(SORTS.into());
        }
        let sort = self.model.choose(self.question("sift")?, "class", &SORTS).await?;
        // A model that has no idea falls back on the widest sort.
        let is_guess = sort.value == SORTS[0] && sort.sureness < SURE_OF_FACT;
        Ok(SORTS.into_iter().filter(|known| *known == sort.value && !is_guess).collect())
    }

    /// Those that a quote may be from.
    pub fn sentences(&self) -> Vec<&str> {
        let said = self.lines.iter().filter(|line| line.voice != Voice::Assistant);
        said.flat_map(|line| text::sentences(&line.text)).map(str::trim).filter(|it| !it.is_empty()).collect()
    }

    /// The schema of a quote. From one message, it is a choice among its sentences.
    pub fn quote_schema(&self) -> Value {
        let sentences = self.sentences();
        if self.model.profile.batch > 1 || sentences.is_empty() { json!({"type": "string"}) } else { one_of(sentences) }
    }

    pub fn owners_words(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(|line| line.voice == Voice::Owner).map(|line| line.text.as_str())
    }

    /// All that the model was shown of the conversation.
    pub fn text(&self) -> String {
        let lines = self.earlier().chain(self.lines);
        lines.map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    pub fn is_outside(&self) -> bool {
        self.lines.iter().any(|line| line.voice == Voice::Outside)
    }

    /// These words, if they really were said. In a piece of forwarded text, that is where they must be.
    pub fn find(&self, words: &str) -> Option<Quote> {
        let log = self.session.log();
        if self.is_outside() { Quote::in_outside_content(&log, words) } else { Quote::in_owners_words(&log, words) }
    }

    /// The journal's page for this session, if it has a section there.
    fn source(&self) -> Option<jiff::civil::Date> {
        let day = self.store.clock.local(self.session.log().header.time).date();
        self.store.workspace.path(crab_store::vault::journal_page(&self.store.workspace, day)).exists().then_some(day)
    }

    /// Nothing if it, or the sentence that it quotes, holds a secret. A statement with a number that nobody said gives
    /// way to that sentence.
    pub fn draft(&self, kind: Kind, quote: &Quote, statement: &str) -> Option<Draft> {
        if notebook::is_unfit(&self.store.masker, &Draft::new(kind, &quote.sentence, self.store.clock.today())) {
            return None;
        }
        let statement = Some(statement).filter(|statement| notebook::adds_no_number(statement, &self.text()));
        let draft = notebook::quoted(self.store, &self.session.id, kind, quote, statement);
        Some(Draft { source: self.source(), learned_by: Some(self.model.profile.id.clone()), ..draft })
            .filter(|draft| !notebook::is_unfit(&self.store.masker, draft))
    }
}
