//! From something that was said to a draft, with real dates in place of relative ones.

use jiff::civil::Date;
use serde::Deserialize;

use crate::dates::{self, Lean, Mention};
use crate::memory::{Draft, Kind, Origin, Status, title};
use crate::services::Services;
use crate::session::Quote;
use crate::text;

/// Words said on `day`, with the real date beside each relative one.
pub fn beside_dates(words: &str, day: Date) -> String {
    with_dates(words, day, |said, date| format!("{said} ({date})"))
}

/// A note in the owner's own words.
pub fn verbatim(kind: Kind, words: &str, day: Date) -> Draft {
    let body = beside_dates(words, day);
    Draft {
        title: title::from_text(&with_dates(words, day, |_, date| date.into())),
        due: due(kind, words, day),
        ..Draft::new(kind, &body, day)
    }
}

/// A note that rests on a quote. Without a model's `wording` (title and statement), it is the
/// quote's whole sentence.
pub fn quoted(services: &Services, session: &str, kind: Kind, quote: &Quote, wording: Option<(&str, &str)>) -> Draft {
    let day = services.clock.local(quote.time).date();
    let mut draft = verbatim(kind, &quote.sentence, day);
    if let Some((name, statement)) = wording.filter(|(_, statement)| !statement.trim().is_empty()) {
        let dated = |text: &str| with_dates(text.trim(), day, |_, date| date.into());
        draft.body = dated(statement);
        draft.title = title::from_text(&dated(if name.trim().is_empty() { statement } else { name }));
        draft.due = due(kind, &quote.words, day).or(draft.due);
    }
    let needs_review = quote.is_outside || services.config.memory.review == crate::config::Review::All;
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

/// The day of something that happened, told of on `day`.
pub fn happened(words: &str, day: Date) -> Date {
    let mentions = dates::find(words, day, Lean::Past);
    mentions
        .iter()
        .find(|mention| mention.first == mention.last && mention.first <= day)
        .map_or(day, |mention| mention.first)
}

fn due(kind: Kind, words: &str, day: Date) -> Option<Date> {
    let upcoming: Vec<Mention> =
        dates::find(words, day, Lean::Future).into_iter().filter(|mention| mention.last >= day).collect();
    match (kind, upcoming.as_slice()) {
        (Kind::Task | Kind::Goal, [only]) => Some(only.last),
        _ => None,
    }
}

/// Rewrites each relative date in `words`, said on `day`, as `write(the words, the real date)`.
fn with_dates(words: &str, day: Date, write: impl Fn(&str, &str) -> String) -> String {
    let mut dated = words.to_owned();
    for mention in dates::find(words, day, lean(words)).iter().rev().filter(|mention| mention.relative) {
        let (first, last) = (mention.first, mention.last);
        let date = match () {
            () if first == last => first.to_string(),
            () if first == first.first_of_month() && last == first.last_of_month() => {
                first.strftime("%B %Y").to_string()
            }
            () if first == first.first_of_year() && last == first.last_of_year() => first.year().to_string(),
            () => format!("{first} to {last}"),
        };
        dated.replace_range(mention.span.clone(), &write(words.get(mention.span.clone()).unwrap_or_default(), &date));
    }
    dated
}

/// "On Tuesday" is the last one in a sentence about the past, and otherwise the next.
fn lean(words: &str) -> Lean {
    const AHEAD: [&str; 9] = ["will", "i'll", "we'll", "going", "need", "must", "by", "until", "for"];
    const BEHIND: [&str; 16] = [
        "was", "were", "had", "did", "went", "got", "saw", "met", "came", "took", "bought", "left", "told", "began",
        "quit", "since",
    ];
    let words = text::normalize(words);
    let any = |test: &dyn Fn(&str) -> bool| words.split([' ', ',', '.']).any(test);
    let is_past = any(&|word| BEHIND.contains(&word) || (word.len() > 4 && word.ends_with("ed")));
    if is_past && !any(&|word| AHEAD.contains(&word)) { Lean::Past } else { Lean::Future }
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
