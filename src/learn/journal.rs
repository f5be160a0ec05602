//! The session's entry in the journal.

use std::collections::HashSet;

use anyhow::{Result, bail};
use unicode_segmentation::UnicodeSegmentation;

use super::Piece;
use crate::config::Job;
use crate::memory::journal;
use crate::model::{Answer, Profile, Request};
use crate::notebook::{self, Intent};
use crate::services::Services;
use crate::session::{Log, Step};
use crate::text;

const ATTEMPTS: usize = 2;

/// The model's name and the entry's paragraph for this piece.
pub(super) async fn ask(piece: &Piece<'_>) -> Result<(String, String)> {
    let build = |model: &Profile| {
        let request = piece.request("journal", serde_json::json!({ "small": model.small }))?;
        Ok(Request { max_tokens: model.small.then_some(120), ..request })
    };
    for _ in 0..ATTEMPTS {
        let Answer { value: reply, profile } =
            piece.services.router.call(Job::Journal, None, &build, piece.watch).await?;
        let entry = match (profile.small, reply.cut_off) {
            (false, true) => continue,
            (false, false) => reply.text,
            (true, cut_off) => grounded(piece, if cut_off { "" } else { &reply.text }),
        };
        return Ok((profile.id, piece.services.masker.mask(entry.trim())));
    }
    bail!("the journal entry was cut off at the model's output limit")
}

/// A small model invents. Its sentences stay only if their longer words come from the conversation,
/// and if none stays, the entry quotes the owner.
fn grounded(piece: &Piece<'_>, entry: &str) -> String {
    const TELLING: &str =
        "owner assistant asked about mentioned stated shared wanted their which inquired informed discussed";
    let stems = |text: &str| -> Vec<String> {
        let words = text::normalize(text);
        let telling = words.unicode_words().filter(|word| word.chars().count() > 4 || word.contains(char::is_numeric));
        telling.map(|word| word.chars().take(5).collect()).collect()
    };
    let said: HashSet<String> =
        piece.lines.iter().map(|line| line.text.as_str()).chain([TELLING]).flat_map(stems).collect();
    let is_grounded = |sentence: &&str| {
        let stems = stems(sentence);
        stems.iter().filter(|stem| !said.contains(*stem)).count() * 4 <= stems.len()
    };
    let kept: String = text::sentences(entry).into_iter().filter(is_grounded).collect();
    if kept.trim().is_empty() {
        let quotes: Vec<String> =
            piece.owners_words().take(5).map(|words| format!("“{}”", text::clip(&text::one_line(words), 40))).collect();
        return if quotes.is_empty() { String::new() } else { format!("The owner wrote: {}", quotes.join(" ")) };
    }
    kept
}

/// The session's section, from the paragraphs that were logged.
pub(super) fn entry(services: &Services, log: &Log) -> Option<Intent> {
    let paragraphs: Vec<String> = super::results(log, Step::Journal);
    let started = services.clock.local(log.header.time).datetime();
    let section = journal::section(
        started,
        &log.header.conversation.channel,
        &mark(log),
        &notebook::beside_dates(&paragraphs.join("\n\n"), started.date()),
    );
    (!paragraphs.is_empty()).then(|| Intent::Journal {
        id: format!("journal-{}", log.id()),
        day: started.date(),
        section,
    })
}

/// Links from the section to the people whom the owner named. It comes last, once their pages exist.
pub(super) fn people(services: &Services, log: &Log) -> Option<Intent> {
    let said: Vec<&str> = log.speech().filter(|said| said.is_owners()).map(|said| said.text).collect();
    let names = notebook::named_in(&services.workspace, &said.join("\n"));
    let day = services.clock.local(log.header.time).date();
    (!names.is_empty()).then(|| Intent::JournalPeople { id: people_id(log), day, mark: mark(log), names })
}

pub(super) fn people_id(log: &Log) -> String {
    format!("people-{}", log.id())
}

fn mark(log: &Log) -> String {
    journal::mark(log.id(), log.has_read_outside())
}
