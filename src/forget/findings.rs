//! What forgetting finds: the numbered preview before it, the owner's answer, and the receipt after it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use crab_store::text;
use serde::{Deserialize, Serialize};

const QUESTION: &str = "This cannot be undone. Answer yes to go ahead, or “keep 2 4” to take items off the list.";
const START: &str = "To forget: ";
const IN_VAULT: &str = "These notes in your vault hold the words. crab leaves them, and will still recall them until \
                        you edit them or name them under `vault_ignore` in config.yaml";
const ON_SERVERS: &str =
    "crab cannot erase these, and will still read and recall them until you change them where they are";
const KEPT: &str = "Kept: ";
/// Of the lines in a list that has no numbers.
const MOST_LISTED: usize = 10;
const MOST_IN_VAULT: usize = 50;
/// Letters on each side of the words.
const AROUND: usize = 40;

/// What the owner was shown and has chosen so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choice {
    /// A note's title or id, or any words.
    pub text: String,
    /// Each starts with what it is about, and a colon.
    pub items: Vec<String>,
    pub kept: Vec<String>,
}

pub enum Answer {
    Yes,
    Keep(Vec<usize>),
}

impl Answer {
    pub fn read(words: &str) -> Option<Self> {
        if crab_store::session::is_yes(words) {
            return Some(Self::Yes);
        }
        let words = text::normalize(words);
        let rest = ["keep ", "drop "].iter().find_map(|verb| words.strip_prefix(verb))?;
        numbers(rest).map(Self::Keep)
    }
}

/// From a list such as "2, 4 and 6-8".
pub fn numbers(list: &str) -> Option<Vec<usize>> {
    let ranges = list.split([' ', ',', '.']).filter(|part| !["", "and"].contains(part)).map(|part| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
    });
    let numbers: Vec<usize> = ranges.collect::<Option<Vec<_>>>()?.into_iter().flatten().map(usize::from).collect();
    (!numbers.is_empty()).then_some(numbers)
}

impl Choice {
    pub fn of(text: &str) -> Self {
        Self { text: text::one_line(text), ..Self::default() }
    }

    /// A chat keeps no state but its log, so the choice is read back from the preview that was sent.
    pub fn in_question(question: &str) -> Option<Self> {
        let mut lines = question.split_once(START)?.1.strip_suffix(QUESTION)?.lines();
        let mut choice = Self::of(lines.next()?);
        for line in lines {
            choice.items.extend(line.strip_prefix(&format!("{}. ", choice.items.len() + 1)).map(String::from));
            choice.kept.extend(line.strip_prefix(KEPT).map(String::from));
        }
        Some(choice)
    }

    pub fn keep(&mut self, numbers: &[usize]) -> Result<()> {
        for number in numbers {
            let item = number.checked_sub(1).and_then(|at| self.items.get(at));
            let none = || crab_store::config::UsageError(format!("the list has no item {number}"));
            self.kept.push(item.with_context(none)?.clone());
        }
        Ok(())
    }
}

/// What `forget` would do, or did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub choice: Choice,
    /// The logs in which something is blanked.
    pub logs: BTreeSet<String>,
    /// Files that hold the words and are left, each as it is named before forgetting and after.
    pub left: Vec<(String, String)>,
    /// The owner's own notes that hold the words, each by its name and by that name without them.
    #[serde(default)]
    pub in_vault: Vec<(String, String)>,
    /// What the owner's calendars, contacts and mailbox hold or may hold. It repeats none of the words.
    #[serde(default)]
    pub on_servers: Vec<String>,
    /// Files whose content cannot be read.
    pub unsearched: Vec<String>,
    pub longer_words: BTreeSet<String>,
    /// It quotes what may be somebody else's words.
    pub is_outside: bool,
    pub notes: usize,
    pub files: usize,
}

/// Some words with what stands around them on their line.
pub fn excerpt(before: &str, words: &str, after: &str) -> String {
    let is_in_line = |character: &char| !['\n', '\r'].contains(character);
    let start: Vec<char> = before.chars().rev().take_while(is_in_line).take(AROUND).collect();
    let end = after.chars().take_while(is_in_line).take(AROUND);
    let all: String = start.into_iter().rev().chain(text::clip(words, 40).chars()).chain(end).collect();
    format!("“{}”", text::one_line(&all.replace(text::is_invisible, "")))
}

pub fn excerpt_at(text: &str, place: Option<&std::ops::Range<usize>>) -> String {
    let (start, rest) = text.split_at(place.map_or(0, |place| place.start));
    let (words, end) = rest.split_at(place.map_or(0, |place| place.len()));
    excerpt(start, words, end)
}

fn listed<'a>(heading: &str, lines: impl ExactSizeIterator<Item = &'a String>, most: usize) -> Option<String> {
    let more = lines.len().checked_sub(1)?.saturating_sub(most - 1);
    let lines = lines.take(most).map(|line| text::one_line(line)).chain((more > 0).then(|| format!("and {more} more")));
    Some(format!("{heading}:\n- {}", lines.collect::<Vec<_>>().join("\n- ")))
}

impl Findings {
    /// Whether the owner took this item off the list. It is known by `about` alone.
    pub(super) fn is_kept(&self, about: &str) -> bool {
        let start = format!("{}: ", text::one_line(about));
        self.choice.kept.iter().any(|line| line.starts_with(&start))
    }

    /// Puts an item on the list, unless the owner keeps it. Returns whether it is to go.
    pub(super) fn offer(&mut self, about: &str, what: &str) -> bool {
        let goes = !self.is_kept(about);
        self.choice.items.extend(goes.then(|| text::one_line(&format!("{about}: {what}"))));
        goes
    }

    pub fn has_items(&self) -> bool {
        !self.choice.items.is_empty()
    }

    /// What would be done. It holds the words, so it is itself something to forget.
    pub fn preview(&self) -> String {
        let Choice { text, items, kept } = &self.choice;
        let items = items.iter().zip(1..).map(|(item, number)| format!("{number}. {item}"));
        let lines = [format!("{START}{text}")].into_iter().chain(items);
        let lines = lines.chain(kept.iter().map(|item| format!("{KEPT}{item}"))).chain(self.remarks());
        lines.collect::<Vec<_>>().join("\n")
    }

    /// What a preview says after its items.
    pub fn remarks(&self) -> Vec<String> {
        let Choice { items, kept, .. } = &self.choice;
        let others = [kept.len(), self.left.len(), self.in_vault.len(), self.on_servers.len(), self.unsearched.len()];
        let nothing =
            if others == [0; 5] { "Nothing holds those words." } else { "There is nothing that crab can erase." };
        let left = "These hold the words and cannot be erased without breaking them, so they will be left";
        let notes = [
            items.is_empty().then(|| nothing.into()),
            listed("Copies and what was made from these go too, in", self.logs.iter(), MOST_LISTED),
            listed(left, self.left.iter().map(|(before, _)| before), usize::MAX),
            listed(IN_VAULT, self.in_vault.iter().map(|(name, _)| name), MOST_IN_VAULT),
            listed(ON_SERVERS, self.on_servers.iter(), usize::MAX),
            listed("These cannot be searched, so look at them yourself", self.unsearched.iter(), MOST_LISTED),
            listed("These other words will be left", self.longer_words.iter(), MOST_LISTED),
        ];
        notes.into_iter().flatten().collect()
    }

    /// The preview as a chat shows it.
    pub fn question(&self) -> String {
        if self.has_items() { format!("{}\n{QUESTION}", self.preview()) } else { self.preview() }
    }

    pub(super) fn is_preview(text: &str) -> bool {
        text.contains(START)
    }

    /// What was done, and what could not be. It repeats none of the words.
    pub fn receipt(&self) -> String {
        let [notes, files] = [text::count(self.notes, "note"), text::count(self.files + self.logs.len(), "file")];
        let still = format!("Still in {} that crab cannot edit", text::count(self.left.len(), "file"));
        let lines = [
            Some(format!("Forgotten: {notes} deleted, {files} blanked, and the index rebuilt.")),
            listed(&still, self.left.iter().map(|(_, after)| after), usize::MAX),
            listed(IN_VAULT, self.in_vault.iter().map(|(_, blanked)| blanked), MOST_IN_VAULT),
            listed(ON_SERVERS, self.on_servers.iter(), usize::MAX),
            (!self.unsearched.is_empty()).then(|| format!("Not searched: {}.", text::count(self.unsearched.len(), "file"))),
            Some(
                "Not covered: where you said the same in other words; copies on relays, at model providers, and in your \
                 phone or mailbox; backups and version history."
                    .into(),
            ),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}
