//! The session's entry in the journal.

use std::collections::HashSet;

use anyhow::{Result, bail};
use unicode_segmentation::UnicodeSegmentation;

use super::Piece;
use crate::config::Job;
use crate::memory::journal;
use crate::model::{Answer, Profile, Request};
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

pub(super) fn write(services: &Services, log: &Log) -> Result<()> {
    let paragraphs: Vec<String> = super::results(log, Step::Journal);
    if paragraphs.is_empty() {
        return Ok(());
    }
    let started = services.clock.local(log.header.time).datetime();
    let outside = log.speech().any(|utterance| utterance.outside);
    journal::add(
        &services.workspace,
        started,
        log.id(),
        &log.header.conversation.channel,
        &paragraphs.join("\n\n"),
        outside,
    )?;
    services.index.touch(&journal::path(started.date()));
    Ok(())
}
