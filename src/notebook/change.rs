//! A change to memory as `state/changes` stores it. Each edit says what it expects to find, and
//! leaves alone what the owner has made otherwise.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use crab_recall::note_key;
use crab_store::content::{FileName, Structure, Words};
use crab_store::memory::{Draft, Kind, Note, Property, set_property};
use crab_store::text::{self, BLANK};
use crab_store::workspace::{StateLog, Workspace, files};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kept;
use super::splice::Splice;

const IMPORT_RUN: &str = "import-";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub id: String,
    /// The same for all changes of one learning or tidying.
    pub run: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub summary: String,
    /// The change that this one takes back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
    pub ops: Vec<Op>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Op {
    #[schemars(with = "FileName")]
    pub path: PathBuf,
    /// Finds a note that has an id after a rename.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Structure")]
    pub key: Option<String>,
    #[serde(flatten)]
    pub edit: Edit,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Edit {
    Create {
        #[schemars(with = "Words")]
        text: String,
    },
    Remove {
        #[schemars(with = "Words")]
        text: String,
    },
    Set {
        #[schemars(with = "Structure")]
        property: String,
        before: Option<Property>,
        after: Option<Property>,
    },
    /// Whole lines, replaced. Without `before` they are added at the end; without `after`, taken out.
    Lines {
        #[schemars(with = "Words")]
        before: Option<String>,
        #[schemars(with = "Words")]
        after: Option<String>,
    },
    Splice(Splice),
    /// A file of any kind, replaced or deleted by a tool. Each name is that of a copy in `state/kept`.
    File {
        before: Option<String>,
        after: Option<String>,
    },
    /// An item on a calendar's server, as iCalendar text. `events` writes it, and only the server can say if it fits.
    Event {
        #[schemars(with = "Structure")]
        calendar: String,
        #[schemars(with = "Structure")]
        url: String,
        #[schemars(with = "Words")]
        before: Option<String>,
        #[schemars(with = "Words")]
        after: Option<String>,
    },
    /// An imported conversation. Its text is in its own log only, which `import` writes.
    Import {
        session: String,
    },
    Discard {
        session: String,
    },
}

/// Names a note in a log. The key finds it after a rename, and the path tells two with one id apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoteRef {
    #[schemars(with = "Structure")]
    pub key: String,
    #[schemars(with = "FileName")]
    pub path: PathBuf,
}

impl From<&Note> for NoteRef {
    fn from(note: &Note) -> Self {
        Self { key: note_key(note), path: note.path.clone() }
    }
}

pub fn changes(workspace: &Workspace) -> StateLog<Change> {
    StateLog::new(workspace, "changes")
}

/// Oldest first.
pub(super) fn all_changes(workspace: &Workspace) -> Result<Vec<Change>> {
    Ok(changes(workspace).since(Timestamp::MIN)?.into_iter().map(|record| record.value).collect())
}

pub fn new_change_id() -> String {
    format!("c{}", text::random_id(8))
}

pub fn new_import_run() -> String {
    format!("{IMPORT_RUN}{}", text::random_id(5))
}

/// The notes that were written from a session that began at `start`, as they were written.
pub fn written_from(workspace: &Workspace, session: &str, start: Timestamp) -> Result<Vec<Note>> {
    let changes = changes(workspace).lately(start)?.into_iter().map(|record| record.value);
    let own = changes.filter(|change| change.session.as_deref() == Some(session));
    let created = own.flat_map(|change| change.ops).filter_map(|op| match op.edit {
        Edit::Create { text } => Some(Note::parse(&op.path, Kind::of(&op.path)?, &text)),
        _ => None,
    });
    Ok(created.collect())
}

impl Change {
    pub(super) fn new(id: &str, summary: String, ops: Vec<Op>) -> Self {
        Self { id: id.into(), summary, ops, ..Self::default() }
    }

    /// The change that takes this one back with `ops`. Without any, it records that this could not be done.
    pub(super) fn undone_by(&self, ops: Vec<Op>) -> Self {
        let summary = format!("{} “{}”", if ops.is_empty() { "Could not undo" } else { "Undid" }, self.summary);
        Self { undoes: Some(self.id.clone()), ..Self::new(&new_change_id(), summary, ops) }
    }

    pub(super) fn is_import(&self) -> bool {
        self.run.starts_with(IMPORT_RUN)
    }

    pub(super) fn imported_sessions(&self) -> impl Iterator<Item = &String> {
        self.ops.iter().filter_map(|op| if let Edit::Import { session } = &op.edit { Some(session) } else { None })
    }

    /// Also true of a change that lost only a word.
    pub(super) fn is_forgotten(&self) -> bool {
        serde_json::to_string(self).is_ok_and(|logged| logged.contains(BLANK))
    }

    /// The change that this one undid, unless all of that had to be left as it was.
    pub fn takes_back(&self) -> Option<&String> {
        self.undoes.as_ref().filter(|_| !self.ops.is_empty())
    }
}

impl Op {
    /// On a file that is known by its path alone.
    pub(super) fn at(path: impl Into<PathBuf>, edit: Edit) -> Self {
        Self { path: path.into(), key: None, edit }
    }

    pub fn create(path: &Path, draft: &Draft) -> Self {
        Self { path: path.into(), key: Some(format!("note:{}", draft.id)), edit: Edit::Create { text: draft.render() } }
    }

    pub fn on(note: &Note, edit: Edit) -> Self {
        Self { path: note.path.clone(), key: note.id().map(|_| note_key(note)), edit }
    }

    /// Nothing if the property has that value already.
    pub fn set(note: &Note, property: &str, value: Property) -> Option<Self> {
        let before = note.property(property);
        let differs = before.as_ref().map(Property::values) != Some(value.values());
        differs.then(|| Self::on(note, Edit::Set { property: property.into(), before, after: Some(value) }))
    }

    /// Adds to a list property whatever it lacks of `items`.
    pub fn extend(note: &Note, property: &str, items: &[String]) -> Option<Self> {
        let mut list: Vec<String> = note.list(property).into_iter().map(String::from).collect();
        let length = list.len();
        for item in items {
            if !list.iter().any(|known| text::normalize(known) == text::normalize(item)) {
                list.push(item.clone());
            }
        }
        (list.len() > length).then(|| Self::set(note, property, Property::List(list)))?
    }

    pub fn lines(path: impl Into<PathBuf>, before: Option<String>, after: Option<String>) -> Self {
        Self::at(path, Edit::Lines { before, after })
    }
}

impl Edit {
    pub(super) fn inverse(&self) -> Self {
        match self.clone() {
            Self::Create { text } => Self::Remove { text },
            Self::Remove { text } => Self::Create { text },
            Self::Set { property, before, after } => Self::Set { property, before: after, after: before },
            Self::Lines { before, after } => Self::Lines { before: after, after: before },
            Self::Splice(splice) => Self::Splice(splice.inverse()),
            Self::File { before, after } => Self::File { before: after, after: before },
            Self::Event { calendar, url, before, after } => Self::Event { calendar, url, before: after, after: before },
            Self::Import { session } => Self::Discard { session },
            Self::Discard { session } => Self::Import { session },
        }
    }

    /// Whether a file with this text, or no file, is as the edit expects it.
    pub(super) fn fits(&self, text: Option<&str>) -> bool {
        let text = text.map(text::with_lf);
        let text = text.as_deref();
        let has = |lines: &Option<String>| {
            lines.as_ref().is_some_and(|lines| find_lines(text.unwrap_or_default(), lines).is_some())
        };
        match self {
            Self::Create { .. } => text.is_none(),
            Self::Remove { text: expected } => {
                text.is_some_and(|text| text.lines().eq(text::with_lf(expected).lines()))
            }
            Self::Set { property, before, .. } => text.is_some_and(|text| {
                let now = Note::parse(Path::new(""), Kind::Fact, text).property(property);
                now.as_ref().map(Property::values) == before.as_ref().map(Property::values)
            }),
            Self::Lines { before: None, after } => !has(after),
            // Lines that grow still hold what they were.
            Self::Lines { before, after } => {
                has(before) && !(has(after) && after.as_ref().map(String::len) > before.as_ref().map(String::len))
            }
            Self::Splice(splice) => text.is_some_and(|text| splice.made_in(text).is_some()),
            Self::File { .. } | Self::Event { .. } | Self::Import { .. } | Self::Discard { .. } => false,
        }
    }

    pub(super) fn make(&self, workspace: &Workspace, path: &Path) -> Result<()> {
        let is_owners = path.is_absolute();
        let path = &workspace.path(path);
        if let Self::File { before, after } = self {
            return kept::make(workspace, path, before.as_deref(), after.as_deref());
        }
        if let Self::Remove { .. } = self {
            let is_as_expected = self.fits(text::read(path).ok().as_deref());
            return if is_as_expected { files::remove(path) } else { Ok(()) };
        }
        let edit = |text: Option<&str>| {
            let now = text.unwrap_or_default();
            Ok(match self {
                _ if !self.fits(text) => None,
                Self::Create { text } | Self::Remove { text } => Some(text.clone()),
                Self::Set { property, after, .. } => Some(
                    set_property(now, property, after.as_ref())
                        .with_context(|| format!("cannot change {}", path.display()))?,
                ),
                Self::Lines { before, after } => {
                    Some(text::edit_lines(now, |now| Ok(replace_lines(now, before.as_deref(), after.as_deref())))?)
                }
                Self::Splice(splice) => {
                    Some(text::edit_lines(now, |now| Ok(splice.made_in(now).unwrap_or(now.into())))?)
                }
                Self::File { .. } | Self::Event { .. } | Self::Import { .. } | Self::Discard { .. } => None,
            })
        };
        if is_owners {
            return files::update_as_saved(path, edit);
        }
        files::update(path, edit)?;
        // A day's page is made by its first entry, and goes with its last.
        let is_in_journal = path.parent().is_some_and(|folder| folder.ends_with(Kind::Journal.folder()));
        if is_in_journal && path.metadata().is_ok_and(|file| file.len() == 0) { files::remove(path) } else { Ok(()) }
    }
}

fn find_lines(text: &str, wanted: &str) -> Option<std::ops::Range<usize>> {
    let (lines, wanted): (Vec<&str>, Vec<&str>) = (text.lines().collect(), wanted.lines().collect());
    lines.windows(wanted.len().max(1)).rposition(|window| window == wanted).map(|at| at..at + wanted.len())
}

fn replace_lines(text: &str, before: Option<&str>, after: Option<&str>) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let range = before.and_then(|before| find_lines(text, before)).unwrap_or(lines.len()..lines.len());
    if let Some(last) = lines.last_mut().filter(|last| before.is_none() && !last.ends_with('\n')) {
        last.push_str(newline);
    }
    lines.splice(range, after.unwrap_or_default().lines().map(|line| format!("{line}{newline}")));
    lines.concat()
}
