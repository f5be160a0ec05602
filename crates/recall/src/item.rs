//! What the index holds of a file: a note, a passage of a long one, a journal section or a message.

use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::memory::erasure::Erasures;
use crab_store::memory::{Kind, Note, Origin, Status, journal, title};
use crab_store::session::{CloseReason, Entry, Log, Speaker};
use crab_store::text::{self, BLANK};
use crab_store::workspace::{Workspace, jsonl};
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const MESSAGE: &str = "message";
/// It is searched like a document, since a long one does not fit a prompt.
pub const OWNERS_PAGE: &str = "USER.md";
const PASSAGE_TOKENS: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub kind: String,
    /// A note's name or a message's id.
    pub id: String,
    /// Relative to the workspace.
    pub path: PathBuf,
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
}

impl Hit {
    /// How it stands in a prompt.
    pub fn line(&self, clock: &Clock) -> String {
        let state = self.state.as_ref().map(|state| format!(" ({state})")).unwrap_or_default();
        let source = match (self.kind.as_str(), self.origin.as_str()) {
            (MESSAGE, "owner") => format!("the owner said{state}"),
            (MESSAGE, "assistant") => "you, the assistant, said".into(),
            (MESSAGE, "outside") => "pasted into a chat".into(),
            (MESSAGE, name) => format!("{} said{state}", text::one_line(name)),
            ("journal", _) => "journal".into(),
            (kind, "owner") => format!("{kind}{state} from the owner"),
            (kind, "assistant") => format!("{kind}{state} noted by you"),
            (kind, "import") => format!("imported {kind}{state}"),
            (kind, _) => format!("{kind}{state} from outside"),
        };
        format!("- {}, {source}: {}", clock.local(self.time).date(), text::one_line(&self.text))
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
}

impl Item {
    /// Changes with anything that the index holds of it.
    pub fn digest(&self) -> i64 {
        let Self { hit, status, standing, until, labels, cues, called, handles, .. } = self;
        let rest =
            (hit.time, &hit.origin, hit.outside, &hit.state, status, standing, until, labels, cues, called, handles);
        digest(&hit.text) ^ digest(&format!("{rest:?}"))
    }

    fn new(kind: Option<Kind>, path: &Path, id: &str, key: String, time: Timestamp, text: &str) -> Self {
        let handles = vec![(Handle::Id, id.into()), (Handle::Id, key.clone())];
        let (path, origin) = (path.to_string_lossy().into_owned().into(), Origin::Owner.to_string());
        let (id, text) = (id.into(), text.trim().into());
        let hit = Hit { kind: kind_name(kind), id, path, time, text, key, origin, ..Hit::default() };
        Self { hit, kind, handles, ..Self::default() }
    }
}

pub fn read(workspace: &Workspace, path: &Path, modified: Timestamp, clock: &Clock) -> Result<Vec<Item>> {
    Ok(match Kind::of(path) {
        Some(_) => of_note(&Note::read(workspace, path)?, modified, clock),
        None if path == Path::new(OWNERS_PAGE) => {
            let text = text::without_comments(&workspace.read(path)?.unwrap_or_default());
            let page = Note::parse(path, Kind::Knowledge, &text);
            if page.body.is_empty() { Vec::new() } else { of_note(&page, modified, clock) }
        }
        None => of_log(workspace, Log::read(&workspace.path(path))?, path)?,
    })
}

/// A stale copy reads as the next sweep will leave it.
fn without_forgotten(workspace: &Workspace, log: Log, path: &Path) -> Result<Log> {
    let erasures = Erasures::of(workspace);
    if !erasures.name_log(path) {
        return Ok(log);
    }
    let lines = String::from_utf8(jsonl::encode(log.entries())?)?;
    let Some(blanked) = erasures.log_without(path, &lines) else { return Ok(log) };
    let mut log = Log::at(log.path().into(), log.header.clone());
    for Entry { time, event } in blanked.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        log.suppose(time, event);
    }
    Ok(log)
}

fn headed(section: &journal::Section) -> String {
    if section.heading.is_empty() { section.text.clone() } else { format!("{}\n{}", section.heading, section.text) }
}

fn passage_key(passage: &str) -> String {
    format!("note:{:016x}", digest(passage))
}

/// The keys under which a section of the journal is recalled.
pub fn section_keys(section: &journal::Section) -> Vec<String> {
    text::pieces(&headed(section), PASSAGE_TOKENS).into_iter().map(passage_key).collect()
}

pub fn of_log(workspace: &Workspace, log: Log, path: &Path) -> Result<Vec<Item>> {
    let log = without_forgotten(workspace, log, path)?;
    let items = log.speech().filter(|said| said.text != BLANK).map(|said| {
        let mut item = Item::new(None, path, said.id, message_key(log.id(), said.id), said.time, said.text);
        item.by_assistant = said.speaker == Speaker::Assistant;
        item.speaker = said.name.map(String::from);
        item.hit.origin = said.name.unwrap_or(if item.by_assistant { "assistant" } else { "owner" }).into();
        item.hit.outside = said.outside;
        item
    });
    // In an import, a pasted or attached text has no file of its own by which it could be found.
    let imported = log.messages().filter(|_| log.closed() == Some(CloseReason::Imported));
    let pasted = imported.flat_map(|(time, message)| {
        let passages = text::pieces(message.outside.as_deref().unwrap_or_default(), PASSAGE_TOKENS);
        passages.into_iter().zip(1..).map(move |(passage, number)| (time, &message.id, passage, number))
    });
    let pasted = pasted.filter(|(_, _, passage, _)| *passage != BLANK).map(|(time, id, passage, number)| {
        let mut item = Item::new(None, path, id, message_key(log.id(), &format!("{id}#{number}")), time, passage);
        (item.hit.origin, item.hit.outside) = (Origin::Outside.to_string(), true);
        item
    });
    Ok(items.chain(pasted).collect())
}

fn of_note(note: &Note, modified: Timestamp, clock: &Clock) -> Vec<Item> {
    let (name, key, status) = (note.name(), note_key(note), note.status());
    let start = note.dated().and_then(|day| day.at(12, 0, 0, 0).to_zoned_datetime(clock.zone()).ok());
    let time = start.map_or(modified, |noon| noon.timestamp());
    let aliases = [note.list("aliases"), note.list("alias"), note.list("title")].concat();
    let called = [vec![name.as_str()], aliases.clone(), note.list("relation")].concat();
    let sections = match note.kind {
        Kind::Journal => journal::sections(&note.body),
        Kind::List if note.body.contains(Note::ITEM_MARK) => {
            let whole = self_contained(note, &called);
            let (marked, own): (Vec<_>, Vec<_>) = whole.lines().partition(|line| line.contains(Note::ITEM_MARK));
            let part =
                |lines: Vec<&str>, outside| journal::Section { text: lines.join("\n"), outside, ..Default::default() };
            vec![part(own, false), part(marked, true)]
        }
        _ => vec![journal::Section { text: self_contained(note, &called), ..Default::default() }],
    };
    let mut items = Vec::new();
    for section in sections.iter().filter(|section| section.text != BLANK) {
        let text = headed(section);
        for passage in text::pieces(&text, PASSAGE_TOKENS) {
            let key = if items.is_empty() && note.kind != Kind::Journal { key.clone() } else { passage_key(passage) };
            let mut item = Item::new(Some(note.kind), &note.path, &name, key, time, passage);
            // Making a note active under memory/ is how the owner accepts it.
            let is_accepted = note.path.starts_with("memory");
            item.hit.outside =
                section.outside || note.is_marked() || (note.origin() == Origin::Outside && !is_accepted);
            item.hit.origin = section.session.as_ref().map_or(note.origin(), |_| Origin::Assistant).to_string();
            item.hit.state = state(note);
            (item.status, item.until, item.due) = (status, note.date("valid_until"), note.date("due"));
            if note.kind != Kind::Journal {
                item.labels = [called.clone(), note.links("about")].concat().join("\n");
            }
            item.cues = [note.list("cues"), note.list("tags"), note.list("quote")].concat().join("\n");
            items.push(item);
        }
    }
    if let Some(first) = items.first_mut() {
        let always = matches!(note.kind, Kind::Reflection | Kind::Goal | Kind::Task);
        let is_marked = note.is_pinned() || ["profile", "superseded_by"].iter().any(|name| note.text(name).is_some());
        first.standing = status == Status::Active && (always || is_marked);
        let names = aliases.iter().copied().chain([name.as_str()]).chain(note.id());
        first.handles.extend(names.map(|name| (Handle::Name, handle_of(name))));
        first.handles.extend(note.links("supersedes").into_iter().map(|old| (Handle::Supersedes, handle_of(old))));
        let quoted = note.text("session").zip(note.text("message"));
        first.handles.extend(quoted.map(|(session, id)| (Handle::Quotes, message_key(session, id))));
        if note.kind == Kind::Person && status == Status::Active && !first.hit.outside {
            first.called = called.iter().map(|&name| name.into()).collect();
        }
    }
    items
}

pub fn handle_of(name: &str) -> String {
    text::one_line(&super::words::fold(title::link_target(name)))
}

/// A note's text, with its title where the body alone would not say what it is about.
fn self_contained(note: &Note, called: &[&str]) -> String {
    let (name, statement) = (note.name(), note.statement());
    // A small model takes a ticked box for an open one.
    let boxes = |list: &str| list.replace("[ ] ", "open: ").replace("[x] ", "ticked off: ");
    let statement = if note.kind == Kind::List { boxes(&statement) } else { statement };
    if let Some(born) = note.birthday().filter(|_| note.kind == Kind::Person) {
        let has_year = born.year() != 2000 || note.text("birthday").is_some_and(|typed| typed.contains("2000"));
        let year = if has_year { format!(" {}", born.year()) } else { String::new() };
        return format!("{}. Birthday: {}{year}. {}", called.join(", "), born.strftime("%-d %B"), note.prose());
    }
    match called {
        [_, others @ ..] if note.kind == Kind::Person && !others.is_empty() => {
            format!("{name} ({}). {}", others.join(", "), note.prose())
        }
        _ if matches!(note.kind, Kind::Person | Kind::List | Kind::Knowledge) || note.id().is_none() => {
            let is_said = text::normalize(&title::from_text(&statement)).contains(&text::normalize(&name));
            if is_said { statement } else { format!("{name}: {statement}") }
        }
        _ => statement,
    }
}

fn state(note: &Note) -> Option<String> {
    let status = match note.status() {
        Status::Active if note.kind == Kind::Task => "open".into(),
        Status::Active => return note.time_limit(),
        other => other.to_string(),
    };
    Some(note.date("due").map_or(status.clone(), |due| format!("{status}, due {due}")))
}
