//! Saving a note: as a new one, as a repeat, or in place of others.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Notebook, Op, Person, Relation, is_unfit};
use crab_store::memory::{Draft, Kind, Note, Property, Status, title};
use crab_store::text;
use crab_store::workspace::stem;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub path: PathBuf,
    /// What happened, for the owner to read.
    pub receipt: String,
}

impl Notebook<'_> {
    /// Adds a note, or merges it into the one that it repeats, or lets it take the place of others.
    pub fn save(&self, draft: &Draft, people: &[Person], relation: &Relation) -> Result<Saved> {
        ensure!(!draft.body.is_empty(), "there is nothing to remember");
        ensure!(!is_unfit(self.store, draft), "that holds a password or key, and those are never kept in notes");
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
        let name = stem(&path);
        let old_names: Vec<String> = olds.iter().map(Note::name).collect();
        let newer =
            olds.iter().find(|old| draft.status == Status::Active && is_newer(old, &draft, self.store.clock.today()));
        let receipt = match (newer, draft.status) {
            (Some(newer), _) => {
                draft.status = Status::Superseded;
                let until = newer.told().unwrap_or(draft.created).max(draft.created);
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
                let part = olds.iter().find_map(|old| old.property("profile"));
                let part = part.filter(|_| draft.property("profile").is_none());
                draft.more.extend(part.map(|part| ("profile".into(), part)));
                let replaces = if olds.is_empty() {
                    String::new()
                } else {
                    format!(", in place of “{}”", old_names.join("” and “"))
                };
                if status == Status::Proposed {
                    self.await_review(&draft.id)?;
                    format!("Waiting for review: {name}{replaces}")
                } else {
                    let (start, today) = (draft.start(), self.store.clock.today());
                    ops.extend(olds.iter().flat_map(|old| retire(old, &name, start, today)));
                    let due = draft.due.map(|due| format!(" (due {})", due.strftime("%A %Y-%m-%d")));
                    let from = (start > today).then(|| format!(" from {start}"));
                    let (due, from) = (due.unwrap_or_default(), from.unwrap_or_default());
                    format!("Remembered {}: {name}{due}{replaces}{from}", draft.kind)
                }
            }
        };
        ops.insert(0, Op::create(&path, &draft));
        self.commit(&draft.id, receipt.clone(), ops)?;
        Ok(Saved { path, receipt })
    }

    /// Retires the notes whose successors have begun to hold.
    pub(super) fn retire_expired(&self) -> Result<()> {
        let today = self.store.clock.today();
        for note in self.memory.index.standing()?.iter().filter(|note| is_editable(note)) {
            if let Some(successor) = note.links("superseded_by").first()
                && note.date("valid_until").is_some_and(|until| until <= today)
                && self.memory.index.notes_named(successor)?.iter().any(|it| it.dated() > it.told())
            {
                // Named after the note, so that it is not made again once it has been undone.
                let id = format!("expired-{}", crab_recall::digest(&crab_recall::note_key(note)).unsigned_abs());
                if super::changes(&self.store.workspace).last(|change| change.id == id)?.is_none() {
                    let ops = Op::set(note, "status", Property::text(Status::Superseded)).into_iter().collect();
                    self.commit(&id, format!("No longer holds: {}", note.name()), ops)?;
                }
            }
        }
        Ok(())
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
            let named = self.memory.index.notes_named(&name)?;
            if named.is_empty() || named.iter().any(same) {
                return Ok(named.into_iter().find(same));
            }
        }
        Ok(None)
    }
}

/// Properties that are not valid YAML are left for the owner to mend.
pub(super) fn is_editable(note: &Note) -> bool {
    note.yaml_problem().is_none()
}

/// Whether a note was stated, or last confirmed, after the draft was. A session's id starts with its time.
fn is_newer(note: &Note, draft: &Draft, today: Date) -> bool {
    // A day that is still to come was read off a clock that was wrong.
    let day = note.told().max(note.date("confirmed")).filter(|day| *day <= today);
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
        draft
            .property("profile")
            .filter(|_| known.property("profile").is_none())
            .map(|part| Op::set(known, "profile", part.clone())),
        (known.list("cues").len() < 12).then(|| Op::extend(known, "cues", &draft.cues)),
    ];
    changes.into_iter().flatten().flatten().collect()
}

/// A note whose successor holds only from a later `day` stays active until then.
pub(super) fn retire(old: &Note, successor: &str, day: Date, today: Date) -> Vec<Op> {
    let values = [
        ("status", Property::text(Status::Superseded)),
        ("valid_until", Property::Date(day)),
        ("superseded_by", Property::Text(title::link(successor))),
    ];
    let values = values.into_iter().skip(usize::from(day > today));
    values.filter_map(|(name, value)| Op::set(old, name, value)).collect()
}
