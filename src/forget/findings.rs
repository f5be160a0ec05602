//! What forgetting finds, as the preview before it and the receipt after it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text;

pub const QUESTION: &str = "This cannot be undone. Answer yes, or send /forget yes, to go ahead.";

/// What `forget` would do, or did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Notes that go altogether.
    pub notes: Vec<PathBuf>,
    /// Files in which the words are blanked.
    pub files: Vec<PathBuf>,
    /// Files that hold the words and that blanking would break.
    pub unreadable: Vec<PathBuf>,
    /// Longer words that hold the text, and are left.
    pub longer_words: BTreeSet<String>,
    /// The wordings that are looked for: the text, and those notes' own words and quotes.
    pub wordings: Vec<String>,
    /// Whether a note that goes has no id, by which a stale copy could be known.
    pub has_unnamed_note: bool,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.files.is_empty() && self.unreadable.is_empty()
    }

    /// What would be done. It names files, so it is itself something to forget.
    pub fn preview(&self) -> String {
        let list = |heading: &str, items: Vec<String>| {
            (!items.is_empty()).then(|| format!("{heading}:\n- {}", items.join("\n- ")))
        };
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect();
        let parts = [
            list("These notes will be deleted", paths(&self.notes)),
            list(
                "These words will be blanked",
                self.wordings.iter().map(|words| format!("“{}”", text::one_line(words))).collect(),
            ),
            list("In these files", paths(&self.files)),
            list("These hold the words and cannot be edited as text, so they will be left", paths(&self.unreadable)),
            list("These longer words will be left", self.longer_words.iter().take(10).cloned().collect()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    /// The preview as a chat shows it.
    pub fn question(&self) -> String {
        format!("{}\n{QUESTION}", self.preview())
    }

    /// What was done, and what could not be. It repeats none of the words.
    pub fn receipt(&self) -> String {
        let mut receipt = format!(
            "Forgotten: {} deleted, {} blanked, and the index rebuilt.\n\
             Not covered: the same thing in other words, which a search may still find; copies on relays, at model \
             providers, and in your phone or mailbox; backups, version history and other machines' caches.",
            text::count(self.notes.len(), "note"),
            text::count(self.files.len(), "file"),
        );
        if !self.unreadable.is_empty() {
            receipt += &format!(
                "\nStill in {} that crab cannot edit; forget it again to list them.",
                text::count(self.unreadable.len(), "file")
            );
        }
        if !self.longer_words.is_empty() {
            receipt += &format!("\nLeft inside {}.", text::count(self.longer_words.len(), "longer word"));
        }
        if self.has_unnamed_note {
            receipt += "\nA deleted note had no `id`, so a stale synced copy of it would not be recognised.";
        }
        receipt
    }
}
