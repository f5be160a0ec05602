//! Telling a turn that someone else's text bears on its message, without a word of that text.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::memory::{Kind, Origin};

use super::candidates::{Candidate, Keywords};
use super::item::{MENTION, SUBAGENT};
use super::{Card, Handle, Hit, Number, Store, flag};

const MOST: usize = 2;
const MOST_WORDS: usize = 6;

/// A marked reply is not: the texts that it was made from are.
pub fn may_be_mentioned(card: &Card) -> bool {
    let is_text = matches!(card.kind, Some(Kind::Knowledge | Kind::Note | Kind::Journal | Kind::Event))
        || card.has(flag::DOCUMENT);
    card.has(flag::OUTSIDE) && is_text
}

/// One for each text that is not among the prompt's `items`. Even a title can hold an instruction, so code writes one
/// from the text's sort and from those words of the owner's message that it holds.
pub fn mentions(
    store: &Store,
    keywords: &Keywords<'_>,
    candidates: Vec<Candidate>,
    items: &HashSet<Number>,
) -> Result<Vec<Hit>> {
    let (mut mentions, mut known) = (Vec::new(), items.clone());
    for Candidate { number, score, why } in candidates {
        let hit = store.hit(number)?;
        let is_new = store.with_handle(Handle::Id, &hit.id)?.iter().all(|part| !known.contains(part));
        if is_new && mentions.len() < MOST {
            let words = keywords.question.subjects().filter(|term| term.is_in(number)).take(MOST_WORDS);
            let words = words.map(|term| term.word.as_str()).collect::<Vec<_>>().join(" ");
            let about = if words.is_empty() { words } else { format!(" about “{words}”") };
            let (key, sort) = (hit.plain_key(), sort(store.cards.get(number), &hit));
            let text = format!("{sort}{about}. To read it: search_memory {{\"around\": \"{key}\"}}");
            let (kind, id, origin) = (MENTION.into(), key.clone(), Origin::Assistant.to_string());
            mentions.push(Hit { kind, id, time: hit.time, text, score, key, origin, why, ..Hit::default() });
            known.insert(number);
        }
    }
    Ok(mentions)
}

fn sort(card: &Card, hit: &Hit) -> &'static str {
    match card.kind {
        Some(Kind::Journal) => "a journal entry",
        Some(Kind::Event) => "a past event that someone else worded",
        Some(_) if hit.is_in_vault() => "a clipping",
        Some(_) => "a saved article",
        None if hit.origin == SUBAGENT => "a subagent's report",
        None if hit.path.starts_with("files") => "an attachment",
        None => "a pasted text",
    }
}
