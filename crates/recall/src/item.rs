//! What the index holds of a file: a note, a passage of a long one, a journal section or a message.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note, Origin, Status, title};
use crab_store::text;
use crab_store::vault::Task;
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const MESSAGE: &str = "message";
/// The kind of a hit that only tells a turn of someone else's text.
pub const MENTION: &str = "mention";
/// The origin of a report.
pub const SUBAGENT: &str = "subagent";
/// It is searched like a document, since a long one does not fit a prompt.
pub const OWNERS_PAGE: &str = "USER.md";
pub const PASSAGE_TOKENS: usize = 300;
pub const UNDER: &str = " › ";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub kind: String,
    /// A note's name or a message's id.
    pub id: String,
    /// Relative to the workspace, or absolute in the owner's vault.
    pub path: PathBuf,
    /// The headings that it stands under in the vault, as "Hotels › Alfama".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    pub time: Timestamp,
    pub text: String,
    pub score: f32,
    /// Stays the same through renames and rebuilds, and holds no title or text.
    pub key: String,
    /// `owner`, `assistant`, `import`, `outside`, or a speaker's name.
    pub origin: String,
    pub outside: bool,
    /// The signals that chose it.
    pub why: Vec<String>,
    /// "open, due 2026-12-31", "superseded".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The folded names of the notes that it, or its note's properties, link to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
}

impl Hit {
    pub fn is_in_vault(&self) -> bool {
        self.path.is_absolute()
    }

    /// Another key for it, which is sure to be crab's own making. A note's id or a mail's may be a stranger's words.
    pub fn plain_key(&self) -> String {
        if self.key == passage_key(&self.text) { self.key.clone() } else { passage_key(&self.key) }
    }

    /// Its id, and any heading.
    pub fn place(&self) -> String {
        self.heading.as_ref().map_or(self.id.clone(), |heading| format!("{}{UNDER}{heading}", self.id))
    }

    /// Its text on one line, without the place with which a passage of the vault starts.
    pub fn words(&self) -> String {
        let rest = self.text.strip_prefix(&format!("{}:", self.place())).filter(|_| self.is_in_vault());
        text::one_line(rest.unwrap_or(&self.text))
    }

    /// How it stands in a prompt.
    pub fn line(&self, clock: &Clock) -> String {
        let state = self.state.as_ref().map(|state| format!(" ({state})")).unwrap_or_default();
        let source = match (self.kind.as_str(), self.origin.as_str()) {
            _ if self.is_in_vault() => {
                format!("note “{}” from {}", self.place(), if self.outside { "outside" } else { "the owner" })
            }
            (MESSAGE, "owner") => format!("the owner said{state}"),
            (MESSAGE, "assistant") => "you, the assistant, said".into(),
            (MESSAGE, "outside") => "attached or pasted in a chat".into(),
            (MESSAGE, SUBAGENT) => "a subagent reported".into(),
            (MENTION, _) => "not shown".into(),
            (MESSAGE, name) => format!("{} said{state}", text::one_line(name)),
            ("journal", _) => "journal".into(),
            ("event", _) => "on the owner's calendar".into(),
            (kind, "owner") => format!("{kind}{state} from the owner"),
            (kind, "assistant") => format!("{kind}{state} noted by you"),
            (kind, "import") => format!("imported {kind}{state}"),
            (kind, _) => format!("{kind}{state} from outside"),
        };
        format!("- {}, {source}: {}", clock.local(self.time).date(), self.words())
    }
}

/// A note without an id is known by what it says.
pub fn note_key(note: &Note) -> String {
    let says = || if note.body.is_empty() { digest(&note.name()) } else { digest(&note.body) };
    note.id().map_or_else(|| format!("note:{:016x}", says()), |id| format!("note:{id}"))
}

pub fn message_key(session: &str, id: &str) -> String {
    format!("{session}/{id}")
}

pub fn kind_name(kind: Option<Kind>) -> String {
    kind.map_or(MESSAGE.into(), |kind| kind.to_string())
}

pub fn digest(text: &str) -> i64 {
    Sha256::digest(text).iter().take(8).fold(0, |number, &byte| number << 8 | i64::from(byte))
}

#[derive(Debug, Default)]
pub struct Item {
    pub hit: Hit,
    /// Nothing for a message.
    pub kind: Option<Kind>,
    pub by_assistant: bool,
    /// The name of a speaker in a conversation between people.
    pub speaker: Option<String>,
    pub status: Status,
    pub standing: bool,
    /// It is part of an attachment, of a text pasted into an imported chat, or of a subagent's report.
    pub is_document: bool,
    /// Its time is that of its file.
    pub is_undated: bool,
    /// The day on which it stopped holding.
    pub until: Option<Date>,
    pub due: Option<Date>,
    /// Its title, its aliases and those whom it is about.
    pub labels: String,
    pub cues: String,
    /// What a person's note says that they are called, their name first.
    pub called: Vec<String>,
    /// What else it is looked up by.
    pub handles: Vec<(Handle, String)>,
    /// The last item of a note in the vault has all its open boxes.
    pub tasks: Vec<Task>,
}

#[derive(Clone, Copy, Debug)]
pub enum Handle {
    /// A note's id, title or alias, folded.
    Name,
    /// A hit's id or key.
    Id,
    /// The key of the message that a note quotes.
    Quotes,
    /// The folded name of the note that it replaces.
    Supersedes,
    /// The folded name of a note that it links to.
    Links,
}

impl Item {
    /// Changes with anything that the index holds of it.
    pub fn digest(&self) -> i64 {
        let Self { hit, status, standing, until, labels, cues, called, handles, tasks, .. } = self;
        let rest =
            (hit.time, &hit.origin, hit.outside, &hit.state, status, standing, until, labels, cues, called, handles);
        digest(&hit.text) ^ digest(&format!("{rest:?}{tasks:?}"))
    }

    pub fn link_to<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let names: BTreeSet<String> = names.map(handle_of).filter(|name| !name.is_empty()).collect();
        self.handles.extend(names.iter().map(|name| (Handle::Links, name.clone())));
        self.hit.links.extend(names);
    }

    pub fn new(kind: Option<Kind>, path: &Path, id: &str, key: String, time: Timestamp, text: &str) -> Self {
        let handles = vec![(Handle::Id, id.into()), (Handle::Id, key.clone())];
        let (path, origin) = (path.to_string_lossy().into_owned().into(), Origin::Owner.to_string());
        let (id, text) = (id.into(), text.trim().into());
        let hit = Hit { kind: kind_name(kind), id, path, time, text, key, origin, ..Hit::default() };
        Self { hit, kind, handles, ..Self::default() }
    }
}

pub fn passage_key(passage: &str) -> String {
    format!("note:{:016x}", digest(passage))
}

/// The time of what is known only by its day.
pub fn noon(day: Date, clock: &Clock) -> Option<Timestamp> {
    Some(day.at(12, 0, 0, 0).to_zoned_datetime(clock.zone()).ok()?.timestamp())
}

pub fn handle_of(name: &str) -> String {
    text::one_line(&super::words::fold(title::link_target(name)))
}

/// A small model takes a ticked box for an open one.
pub fn boxes_in_words(text: &str) -> String {
    text.replace("[ ] ", "open: ").replace("[x] ", "ticked off: ")
}
