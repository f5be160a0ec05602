//! Saving a note: as a new one, as a repeat, or in place of others.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use crab_recall::Index;
use crab_store::memory::{Draft, Kind, Note, Property, Status, journal, title};
use crab_store::text;
use crab_store::vault::journal_page;
use crab_store::workspace::stem;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::free_path;
use super::people::pages_for;
use super::review::await_review;
use super::supersede::{is_editable, retire};
use super::{NoteRef, Notebook, Op, Person, is_unfit};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub path: PathBuf,
    /// What happened, for the owner to read.
    pub receipt: String,
}

/// How a new item stands to the notes nearest to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    #[default]
    New,
    Repeats(NoteRef),
    Supersedes(Vec<NoteRef>),
}

/// Adds a document, unless one of that name has the same text.
pub fn keep(notebook: &Notebook<'_>, draft: &Draft) -> Result<Saved> {
    let namesakes =
        title::numbered(&draft.title).map_while(|name| notebook.memory.index.notes_named(&name).ok()?.pop());
    if let Some(known) = namesakes.into_iter().find(|known| known.body.lines().eq(draft.body.lines())) {
        return Ok(Saved { receipt: format!("Already saved as {}", known.path.display()), path: known.path });
    }
    let path = free_path(notebook.workspace, draft.kind, &draft.title, &[]);
    Ok(Saved { receipt: notebook.apply(format!("Saved {}", path.display()), Op::create(&path, draft))?, path })
}

/// Adds a note, or merges it into the one that it repeats, or lets it take the place of others.
pub fn save(notebook: &Notebook<'_>, draft: &Draft, people: &[Person], relation: &Relation) -> Result<Saved> {
    ensure!(!draft.body.is_empty(), "there is nothing to remember");
    let &Notebook { memory, workspace, clock, .. } = notebook;
    ensure!(!is_unfit(&memory.store.masker, draft), "that holds a password or key, and those are never kept in notes");
    let named = match relation {
        Relation::Repeats(note) => memory.resolve(note)?,
        _ => None,
    };
    let mut olds = Vec::new();
    for old in if let Relation::Supersedes(olds) = relation { olds.as_slice() } else { &[] } {
        olds.extend(memory.resolve(old)?.filter(|old| old.status() == Status::Active && is_editable(old)));
    }
    if let Some(known) = named.or(same_wording(&memory.index, draft, &olds)?) {
        notebook.commit(&draft.id, format!("Confirmed: {}", known.name()), confirm(&known, draft))?;
        return Ok(Saved { receipt: format!("Already known: {}", known.name()), path: known.path });
    }

    let mut draft = draft.clone();
    let mut ops = Vec::new();
    // A page for someone is itself a belief, so a note that waits for review makes none.
    let about = pages_for(memory, &draft, if draft.status == Status::Active { people } else { &[] }, &mut ops);
    draft.more.extend((!about.is_empty()).then(|| ("about".into(), Property::links(&about))));
    if let Some(day) = draft.source.take_if(|day| journal_page(workspace, *day) != journal::path(*day)) {
        draft.more.push(("source".into(), Property::Text(title::link(&stem(&journal_page(workspace, day))))));
    }
    let path = free_path(workspace, draft.kind, &draft.title, &ops);
    let name = stem(&path);
    let old_names: Vec<String> = olds.iter().map(Note::name).collect();
    let newer = olds.iter().find(|old| draft.status == Status::Active && is_newer(old, &draft, clock.today()));
    let receipt = match (newer, draft.status) {
        (Some(newer), _) => {
            draft.status = Status::Superseded;
            let until = newer.told().unwrap_or(draft.created).max(draft.created);
            draft.more.extend([
                ("valid_until".into(), Property::Date(until)),
                ("superseded_by".into(), Property::Text(title::link(&newer.name()))),
            ]);
            ops.extend(Op::extend(newer, "supersedes", &[title::link(&name)]).filter(|_| newer.kind != Kind::Decision));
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
                await_review(notebook, &draft.id)?;
                format!("Waiting for review: {name}{replaces}")
            } else {
                let (start, today) = (draft.start(), clock.today());
                ops.extend(olds.iter().flat_map(|old| retire(old, &name, start, today)));
                let due = draft.due.map(|due| format!(" (due {})", due.strftime("%A %Y-%m-%d")));
                let from = (start > today).then(|| format!(" from {start}"));
                let (due, from) = (due.unwrap_or_default(), from.unwrap_or_default());
                format!("Remembered {}: {name}{due}{replaces}{from}", draft.kind)
            }
        }
    };
    ops.insert(0, Op::create(&path, &draft));
    notebook.commit(&draft.id, receipt.clone(), ops)?;
    Ok(Saved { path, receipt })
}

/// A current note, other than those that it is to replace, that says just what the draft says.
fn same_wording(index: &Index, draft: &Draft, replaced: &[Note]) -> Result<Option<Note>> {
    let wording = |body: &str| text::normalize(body.trim_end_matches(['.', '!']));
    let same = |note: &Note| {
        let is_current = [Status::Active, draft.status].contains(&note.status()) && !note.is_forgotten;
        is_current
            && wording(&note.statement()) == wording(&draft.body)
            && replaced.iter().all(|old| old.path != note.path)
    };
    for name in title::numbered(&draft.title) {
        let named = index.notes_named(&name)?;
        if named.is_empty() || named.iter().any(same) {
            return Ok(named.into_iter().find(same));
        }
    }
    Ok(None)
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
    let are_active = draft.status == Status::Active && known.status() == Status::Active;
    if known.kind == Kind::Decision || !are_active || !is_editable(known) {
        return Vec::new();
    }
    let is_later = Some(draft.created) > known.dated().max(known.date("confirmed"));
    let due = draft.due.filter(|_| is_later || known.date("due").is_none());
    let part = draft.property("profile").filter(|_| known.property("profile").is_none());
    let values = [
        ("confirmed", is_later.then_some(Property::Date(draft.created))),
        ("due", due.map(Property::Date)),
        ("pinned", (draft.pinned && !known.is_pinned()).then_some(Property::Checkbox(true))),
        ("profile", part.cloned()),
    ];
    let cues = Op::extend(known, "cues", &draft.cues).filter(|_| known.list("cues").len() < 12);
    values.into_iter().filter_map(|(name, value)| Op::set(known, name, value?)).chain(cues).collect()
}
