//! The session's entry in the journal.

use anyhow::Result;
use crab_model::Request;
use crab_store::memory::erasure::Erasures;
use crab_store::memory::journal;
use crab_store::session::{Log, Step};
use crab_store::text::BLANK;
use crab_store::{Store, text};

use super::{Piece, logged};
use crate::notebook::{self, Intent, Memory};

const ATTEMPTS: usize = 2;

/// The entry's paragraph for this piece. If the model rambles, copies, or adds a number that nobody said, it quotes the owner.
pub(super) async fn ask(piece: &Piece<'_>) -> Result<String> {
    let language = match piece.model.profile.batch {
        1 => Some(piece.model.language_of(&piece.owners_words().collect::<Vec<_>>().join(" ")).await?),
        _ => None,
    };
    let question =
        piece.model.question("journal", serde_json::json!({ "lines": piece.lines, "language": language }))?;
    let said = piece.text();
    let request = Request { max_tokens: Some((100 + text::tokens(&said)).min(600)), ..question };
    for _ in 0..ATTEMPTS {
        let reply = piece.model.complete(request.clone()).await?;
        let is_copy = piece.lines.iter().any(|line| reply.text.contains(&format!("{}: {}", line.speaker, line.text)));
        if !reply.cut_off && !is_copy && notebook::adds_no_number(&reply.text, &said) {
            return Ok(piece.store.masker.mask(reply.text.trim()));
        }
    }
    let quotes = piece.owners_words().take(5).map(|words| format!("“{}”", text::clip(&text::one_line(words), 40)));
    Ok(quotes.collect::<Vec<_>>().join(" "))
}

/// The session's section, from the paragraphs that were logged.
pub(super) fn entry(store: &Store, log: &Log) -> Option<Intent> {
    let paragraphs: Vec<String> = logged::results(log, Step::Journal);
    let started = store.clock.local(log.header.time).datetime();
    // If some were forgotten before the section was written, it is a gap until all are written again.
    let entry = if paragraphs.iter().any(|it| it == BLANK) { BLANK.into() } else { paragraphs.join("\n\n") };
    let round = Erasures::of(&store.workspace).of_journal(log.id());
    let section = journal::section(started, &log.header.conversation.channel, &mark(log), &entry, round);
    (!paragraphs.is_empty()).then(|| Intent::Journal {
        id: format!("journal-{}", log.id()),
        day: started.date(),
        section,
    })
}

/// Links from the section to the people whom the owner named. It comes last, once their pages exist.
pub(super) fn people(memory: &Memory, log: &Log) -> Option<Intent> {
    let names = named(memory, log);
    let day = memory.store.clock.local(log.header.time).date();
    (!names.is_empty()).then(|| Intent::JournalPeople { id: people_id(log), day, mark: mark(log), names })
}

pub(super) fn named(memory: &Memory, log: &Log) -> Vec<String> {
    let said: Vec<&str> = log.speech().filter(|said| said.is_owners()).map(|said| said.text).collect();
    notebook::named_in(memory, &said.join("\n"))
}

pub(super) fn people_id(log: &Log) -> String {
    format!("people-{}", log.id())
}

fn mark(log: &Log) -> String {
    journal::mark(log.id(), log.has_read_outside())
}
