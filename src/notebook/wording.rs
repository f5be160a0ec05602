//! From something that was said to a draft. Code never rewords it.

use crab_store::Store;
use crab_store::memory::{Draft, Kind, Origin, Property, Status, title};
use crab_store::secret::{MASK, Masker};
use crab_store::session::Quote;
use crab_store::text::{self, BLANK};
use serde::Deserialize;

use crate::schedule;

/// A note that rests on a quote. Without a model's `statement`, it is the quote's whole sentence.
pub fn quoted(store: &Store, session: &str, kind: Kind, quote: &Quote, statement: Option<&str>) -> Draft {
    let says = statement.filter(|statement| !statement.trim().is_empty()).unwrap_or(&quote.sentence);
    let draft = Draft::new(kind, says, store.clock.local(quote.time).date());
    let needs_review = quote.is_outside || store.config.memory.review == crab_store::config::Review::All;
    Draft {
        origin: if quote.is_outside { Origin::Outside } else { Origin::Owner },
        status: if needs_review { Status::Proposed } else { Status::Active },
        body: title::without_links(&draft.body),
        quote: Some(quote.words.clone()),
        session: Some(session.into()),
        message: Some(quote.message.clone()),
        ..draft
    }
}

/// Whether a draft holds a credential, or the gap where something was forgotten.
pub fn is_unfit(masker: &Masker, draft: &Draft) -> bool {
    let mut texts = [&draft.title, &draft.body].into_iter().chain(&draft.quote).chain(&draft.cues);
    texts.any(|text| text.contains(BLANK) || masker.mask_prose(text).contains(MASK))
}

/// Whether every number in a model's wording is one that was said, so that it has guessed no year or date.
pub fn adds_no_number(wording: &str, said: &str) -> bool {
    let said = text::numbers(said);
    text::numbers(wording).iter().all(|number| said.contains(number))
}

/// Gives a task or goal the deadline that a model named, such as "Friday". Words that name no day give none.
pub fn with_deadline(mut draft: Draft, when: Option<&str>) -> Draft {
    if let Some((when, due)) = when.and_then(|when| Some((when, schedule::deadline(when, draft.created).ok()?))) {
        draft.due = Some(due);
        draft.more.push(("when".into(), Property::Text(text::one_line(when))));
    }
    draft
}

// The kinds of note that a model may propose. A doc comment here would be sent to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ItemKind {
    #[default]
    Fact,
    Decision,
    Goal,
    Task,
}

impl From<ItemKind> for Kind {
    fn from(kind: ItemKind) -> Self {
        match kind {
            ItemKind::Fact => Self::Fact,
            ItemKind::Decision => Self::Decision,
            ItemKind::Goal => Self::Goal,
            ItemKind::Task => Self::Task,
        }
    }
}
