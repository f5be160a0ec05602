//! What learning and tools ask for, and the edits that it comes to given the notes as they are now.

use anyhow::Result;
use crab_store::content::{Structure, Words};
use crab_store::memory::{Draft, Kind, Note, Property, Status, journal, title};
use crab_store::vault::{daily_link, journal_page};
use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::people::{contact, set_birthday};
use super::supersede::{ensure_editable, is_editable, retire};
use super::{NoteRef, Notebook, Op, Person, Relation, changes, is_unfit, save};

/// Learning logs these before it writes anything, so this is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Intent {
    Note {
        draft: Box<Draft>,
        #[schemars(with = "Words")]
        people: Vec<Person>,
        relation: Relation,
    },
    /// A task or goal is done, or given up.
    Finish {
        id: String,
        note: NoteRef,
        #[schemars(with = "Structure")]
        day: Date,
    },
    /// The owner was in touch with someone.
    Contact {
        id: String,
        #[schemars(with = "Words")]
        person: Person,
        #[schemars(with = "Structure")]
        day: Date,
        #[schemars(with = "Words")]
        what: String,
        #[schemars(with = "Structure")]
        source: Option<Date>,
        /// The one that told of it.
        #[serde(default)]
        message: Option<String>,
    },
    /// Someone's birthday, as `MM-DD` or a whole date.
    Birthday {
        id: String,
        #[schemars(with = "Words")]
        person: Person,
        #[schemars(with = "Structure")]
        day: String,
        #[serde(default)]
        message: Option<String>,
    },
    /// Two notes say the same.
    Merge { id: String, keep: NoteRef, repeat: NoteRef },
    /// A session's section of the journal.
    Journal {
        id: String,
        #[schemars(with = "Structure")]
        day: Date,
        #[schemars(with = "Words")]
        section: String,
    },
    /// Links a session's section, known by its `mark`, to the people who came up in it.
    JournalPeople {
        id: String,
        #[schemars(with = "Structure")]
        day: Date,
        #[schemars(with = "Structure")]
        mark: String,
        #[schemars(with = "Words")]
        names: Vec<String>,
    },
    /// What is left of one that `forget` took out.
    Forgotten { id: String },
}

impl Intent {
    pub fn note(draft: Draft) -> Self {
        Self::Note { draft: Box::new(draft), people: Vec::new(), relation: Relation::New }
    }

    /// That of the change that it leads to.
    pub fn id(&self) -> &str {
        match self {
            Self::Note { draft, .. } => &draft.id,
            Self::Finish { id, .. }
            | Self::Contact { id, .. }
            | Self::Birthday { id, .. }
            | Self::Merge { id, .. }
            | Self::Journal { id, .. }
            | Self::JournalPeople { id, .. }
            | Self::Forgotten { id } => id,
        }
    }
}

/// Carries out what a model decided, at `since` or later. Doing so again adds nothing, and
/// finishes a change that a crash cut short.
pub fn carry_out(notebook: &Notebook<'_>, intents: &[Intent], since: Timestamp) -> Result<()> {
    let logged = if intents.is_empty() { Vec::new() } else { changes(notebook.workspace).lately(since)? };
    for intent in intents {
        match logged.iter().position(|change| change.value.id == intent.id()) {
            // Only the last change can be unfinished. Making an older one again would undo later edits.
            Some(at) if at + 1 == logged.len() => notebook.make(&logged[at].value)?,
            Some(_) => {}
            None => plan_and_commit(notebook, intent)?,
        }
    }
    Ok(())
}

fn plan_and_commit(notebook: &Notebook<'_>, intent: &Intent) -> Result<()> {
    let &Notebook { memory, workspace, clock, .. } = notebook;
    let is_active = |note: &Note| note.status() == Status::Active;
    let (summary, ops) = match intent {
        // Part of it may have been forgotten since it was logged.
        Intent::Note { draft, .. } if is_unfit(&memory.store.masker, draft) => return Ok(()),
        Intent::Forgotten { .. } => return Ok(()),
        Intent::Note { draft, people, relation } => return save(notebook, draft, people, relation).map(drop),
        Intent::Finish { note, day, .. } => {
            match memory.resolve(note)?.filter(|note| is_active(note) && note.told() <= Some(*day)) {
                Some(note) => (format!("Done: {}", note.name()), finish(&note, *day)),
                None => return Ok(()),
            }
        }
        Intent::Contact { person, day, what, source, .. } => contact(memory, person, *day, what, *source),
        Intent::Birthday { person, day, .. } => set_birthday(memory, person, day, clock.today()),
        Intent::Merge { keep, repeat, .. } => {
            match memory.resolve(keep)?.filter(is_active).zip(memory.resolve(repeat)?.filter(is_active)) {
                Some((keep, repeat)) if keep.path != repeat.path => {
                    (format!("Merged: {} into {}", repeat.name(), keep.name()), merge(&keep, &repeat, clock.today()))
                }
                _ => return Ok(()),
            }
        }
        Intent::Journal { day, section, .. } => {
            let page = workspace.read(journal_page(workspace, *day))?.unwrap_or_default();
            let session = journal::sections(section).pop().and_then(|section| section.session);
            if journal::sections(&page).iter().any(|written| written.session == session) {
                return Ok(());
            }
            let properties = |link| format!("---\n{}\n---\n", Property::Text(link).lines("day").concat());
            let start = match page.trim().is_empty() {
                true => daily_link(workspace, *day).map(properties).unwrap_or_default(),
                false => "\n".into(),
            };
            let section = format!("{start}{section}");
            (format!("Journal: {day}"), vec![Op::lines(journal_page(workspace, *day), None, Some(section))])
        }
        Intent::JournalPeople { day, mark, names, .. } => {
            let lines = format!("{mark}\n{}", journal::people_line(names));
            let op = Op::lines(journal_page(workspace, *day), Some(mark.clone()), Some(lines));
            (format!("Journal: linked {}", names.join(", ")), vec![op])
        }
    };
    notebook.commit(intent.id(), summary, ops)
}

fn merge(keep: &Note, repeat: &Note, today: Date) -> Vec<Op> {
    let mut ops = retire(repeat, &keep.name(), today, today);
    if keep.kind != Kind::Decision {
        let own = |name: &str| repeat.list(name).into_iter().map(String::from).collect::<Vec<_>>();
        ops.extend(["cues", "about"].into_iter().filter_map(|name| Op::extend(keep, name, &own(name))));
        ops.extend(Op::extend(keep, "supersedes", &[title::link(&repeat.name())]));
    }
    if is_editable(keep) && is_editable(repeat) { ops } else { Vec::new() }
}

/// Marks a task or goal as done, because the owner asked. Returns the receipt.
pub fn finish_now(notebook: &Notebook<'_>, note: &Note) -> Result<String> {
    ensure_editable(note)?;
    let receipt = format!("Done: {}", note.name());
    match note.status() {
        Status::Done => Ok(receipt),
        _ => notebook.commit_new(receipt, finish(note, notebook.clock.today())),
    }
}

fn finish(note: &Note, day: Date) -> Vec<Op> {
    let values = [("status", Property::text(Status::Done)), ("completed", Property::Date(day))];
    values.into_iter().filter(|_| is_editable(note)).filter_map(|(name, value)| Op::set(note, name, value)).collect()
}
