//! What learning and tools ask for, and the edits that it comes to given the notes as they are now.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{NoteRef, Notebook, Op, Person, is_unfit, name_at};
use crate::memory::{Draft, Kind, Note, Property, Status, journal, title};
use crate::text;

/// Learning logs these before it writes anything, so this is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Intent {
    Note {
        draft: Box<Draft>,
        people: Vec<Person>,
        relation: Relation,
    },
    /// A task or goal is done, or given up.
    Finish {
        id: String,
        note: NoteRef,
        day: Date,
    },
    /// The owner was in touch with someone.
    Contact {
        id: String,
        person: Person,
        day: Date,
        what: String,
        source: Option<Date>,
    },
    /// Two notes say the same.
    Merge {
        id: String,
        keep: NoteRef,
        repeat: NoteRef,
    },
    /// A session's section of the journal.
    Journal {
        id: String,
        day: Date,
        section: String,
    },
    /// Links a session's section, known by its `mark`, to the people who came up in it.
    JournalPeople {
        id: String,
        day: Date,
        mark: String,
        names: Vec<String>,
    },
}

/// How a new item stands to the notes nearest to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    #[default]
    New,
    Repeats(NoteRef),
    Supersedes(Vec<NoteRef>),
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
            | Self::Merge { id, .. }
            | Self::Journal { id, .. }
            | Self::JournalPeople { id, .. } => id,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub path: PathBuf,
    /// What happened, for the owner to read.
    pub receipt: String,
}

impl Notebook<'_> {
    pub(super) fn plan_and_commit(&self, intent: &Intent) -> Result<()> {
        let is_active = |note: &Note| note.status() == Status::Active;
        let (summary, ops) = match intent {
            // Part of it may have been forgotten since it was logged.
            Intent::Note { draft, .. } if is_unfit(self.services, draft) => return Ok(()),
            Intent::Note { draft, people, relation } => return self.save(draft, people, relation).map(drop),
            Intent::Finish { note, day, .. } => {
                match self.resolve(note)?.filter(|note| is_active(note) && note.dated() <= Some(*day)) {
                    Some(note) => (format!("Done: {}", note.name()), finish(&note, *day)),
                    None => return Ok(()),
                }
            }
            Intent::Contact { person, day, what, source, .. } => self.contact(person, *day, what, *source)?,
            Intent::Merge { keep, repeat, .. } => {
                match self.resolve(keep)?.filter(is_active).zip(self.resolve(repeat)?.filter(is_active)) {
                    Some((keep, repeat)) if keep.path != repeat.path => {
                        (format!("Merged: {} into {}", repeat.name(), keep.name()), self.merge(&keep, &repeat))
                    }
                    _ => return Ok(()),
                }
            }
            Intent::Journal { day, section, .. } => {
                let page = self.services.workspace.read(journal::path(*day))?.unwrap_or_default();
                let session = journal::sections(section).pop().and_then(|section| section.session);
                if journal::sections(&page).iter().any(|written| written.session == session) {
                    return Ok(());
                }
                let section = format!("{}{section}", if page.trim().is_empty() { "" } else { "\n" });
                (format!("Journal: {day}"), vec![Op::lines(journal::path(*day), None, Some(section))])
            }
            Intent::JournalPeople { day, mark, names, .. } => {
                let links: Vec<String> = names.iter().map(|name| title::link(name)).collect();
                let lines = format!("{mark}\nPeople: {}", links.join(", "));
                (
                    format!("Journal: linked {}", names.join(", ")),
                    vec![Op::lines(journal::path(*day), Some(mark.clone()), Some(lines))],
                )
            }
        };
        self.commit(intent.id(), summary, ops)
    }

    /// Adds a note, or merges it into the one that it repeats, or lets it take the place of others.
    pub fn save(&self, draft: &Draft, people: &[Person], relation: &Relation) -> Result<Saved> {
        ensure!(!draft.body.is_empty(), "there is nothing to remember");
        ensure!(!is_unfit(self.services, draft), "that holds a password or key, and those are never kept in notes");
        let named = match relation {
            Relation::Repeats(note) => self.resolve(note)?,
            _ => None,
        };
        let mut olds = Vec::new();
        for old in if let Relation::Supersedes(olds) = relation { olds.as_slice() } else { &[] } {
            olds.extend(self.resolve(old)?.filter(|old| old.status() == Status::Active && is_editable(old)));
        }
        if let Some(known) = named.or(self.same_wording(draft, &olds)?) {
            self.commit(&draft.id, format!("Confirmed: {}", known.name()), confirm(&known, draft))?;
            return Ok(Saved { receipt: format!("Already known: {}", known.name()), path: known.path });
        }

        let mut draft = draft.clone();
        let mut ops = Vec::new();
        // A page for someone is itself a belief, so a note that waits for review makes none.
        let about = self.pages_for(&draft, if draft.status == Status::Active { people } else { &[] }, &mut ops)?;
        draft.more.extend((!about.is_empty()).then(|| ("about".into(), Property::links(&about))));
        let path = self.free_path(draft.kind, &draft.title, &ops);
        let name = name_at(&path);
        let old_names: Vec<String> = olds.iter().map(Note::name).collect();
        let newer = olds.iter().find(|old| draft.status == Status::Active && is_newer(old, &draft));
        let receipt = match (newer, draft.status) {
            (Some(newer), _) => {
                draft.status = Status::Superseded;
                let until = newer.dated().unwrap_or(draft.created).max(draft.created);
                draft.more.extend([
                    ("valid_until".into(), Property::Date(until)),
                    ("superseded_by".into(), Property::Text(title::link(&newer.name()))),
                ]);
                ops.extend(
                    Op::extend(newer, "supersedes", &[title::link(&name)]).filter(|_| newer.kind != Kind::Decision),
                );
                format!("Kept as history: {name}, since “{}” is newer", newer.name())
            }
            (None, status) => {
                draft.more.extend((!olds.is_empty()).then(|| ("supersedes".into(), Property::links(&old_names))));
                draft.pinned |= olds.iter().any(Note::is_pinned);
                let replaces = if olds.is_empty() {
                    String::new()
                } else {
                    format!(", in place of “{}”", old_names.join("” and “"))
                };
                if status == Status::Proposed {
                    self.await_review(&draft.id)?;
                    format!("Waiting for review: {name}{replaces}")
                } else {
                    ops.extend(olds.iter().flat_map(|old| retire(old, &name, draft.created)));
                    format!("Remembered {}: {name}{replaces}", draft.kind)
                }
            }
        };
        ops.insert(0, Op::create(&path, &draft));
        self.commit(&draft.id, receipt.clone(), ops)?;
        Ok(Saved { path, receipt })
    }

    /// A current note, other than those that it is to replace, that says just what the draft says.
    fn same_wording(&self, draft: &Draft, replaced: &[Note]) -> Result<Option<Note>> {
        let wording = |body: &str| text::normalize(body.trim_end_matches(['.', '!']));
        let same = |note: &Note| {
            let is_current = [Status::Active, draft.status].contains(&note.status()) && !note.is_forgotten;
            is_current
                && wording(&note.statement()) == wording(&draft.body)
                && replaced.iter().all(|old| old.path != note.path)
        };
        for name in title::numbered(&draft.title) {
            let named = self.services.index.notes_named(&name)?;
            if named.is_empty() || named.iter().any(same) {
                return Ok(named.into_iter().find(same));
            }
        }
        Ok(None)
    }

    fn merge(&self, keep: &Note, repeat: &Note) -> Vec<Op> {
        let mut ops = retire(repeat, &keep.name(), self.services.clock.today());
        if keep.kind != Kind::Decision {
            let own = |name: &str| repeat.list(name).into_iter().map(String::from).collect::<Vec<_>>();
            ops.extend(["cues", "about"].into_iter().filter_map(|name| Op::extend(keep, name, &own(name))));
            ops.extend(Op::extend(keep, "supersedes", &[title::link(&repeat.name())]));
        }
        if is_editable(keep) && is_editable(repeat) { ops } else { Vec::new() }
    }
}

/// Properties that are not valid YAML are left for the owner to mend.
fn is_editable(note: &Note) -> bool {
    !note.problems().iter().any(|problem| problem.contains("YAML"))
}

/// Whether a note was stated, or last confirmed, after the draft was. A session's id starts with its time.
fn is_newer(note: &Note, draft: &Draft) -> bool {
    let day = note.dated().max(note.date("confirmed"));
    let is_later_session =
        note.text("session").zip(draft.session.as_deref()).is_some_and(|(its, ours)| its.get(..15) > ours.get(..15));
    day > Some(draft.created) || (day == Some(draft.created) && is_later_session)
}

/// A repeat adds its date and cues to the note. A decision is never edited, and nothing waiting for review edits anything.
fn confirm(known: &Note, draft: &Draft) -> Vec<Op> {
    if known.kind == Kind::Decision
        || draft.status != Status::Active
        || known.status() != Status::Active
        || !is_editable(known)
    {
        return Vec::new();
    }
    let is_later = Some(draft.created) > known.dated().max(known.date("confirmed"));
    let changes = [
        is_later.then(|| Op::set(known, "confirmed", Property::Date(draft.created))),
        draft
            .due
            .filter(|_| is_later || known.date("due").is_none())
            .map(|due| Op::set(known, "due", Property::Date(due))),
        (draft.pinned && !known.is_pinned()).then(|| Op::set(known, "pinned", Property::Checkbox(true))),
        (known.list("cues").len() < 12).then(|| Op::extend(known, "cues", &draft.cues)),
    ];
    changes.into_iter().flatten().flatten().collect()
}

pub(super) fn retire(old: &Note, successor: &str, day: Date) -> Vec<Op> {
    let values = [
        ("status", Property::text(Status::Superseded)),
        ("valid_until", Property::Date(day)),
        ("superseded_by", Property::Text(title::link(successor))),
    ];
    values.into_iter().filter_map(|(name, value)| Op::set(old, name, value)).collect()
}

fn finish(note: &Note, day: Date) -> Vec<Op> {
    let values = [("status", Property::text(Status::Done)), ("completed", Property::Date(day))];
    values.into_iter().filter(|_| is_editable(note)).filter_map(|(name, value)| Op::set(note, name, value)).collect()
}
