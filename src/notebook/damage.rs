//! Notes that were written by rule of thumb and may be wrong: finding them, and the edits that put them right.

use anyhow::Result;
use crab_store::dates::{self, Lean};
use crab_store::memory::{Kind, Note, Property, Status, title};
use crab_store::text;
use crab_store::workspace::Workspace;
use jiff::civil::Date;

use super::names::{free_path, is_linked};
use super::supersede::{ensure_editable, is_editable};
use super::{Edit, Notebook, Op, adds_no_number};

pub enum Damage {
    /// A day that nobody said stands in the note. `body` is the text without it.
    GuessedDate { note: Note, body: String },
    /// Several tasks from one message got one deadline, which may have been only one's.
    SharedDeadline(Note),
    /// No model has judged whether the two conflict.
    UnjudgedSuperseding { old: Note, new: Box<Note> },
}

impl std::fmt::Display for Damage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::GuessedDate { note, .. } => write!(out, "{} holds a date that you did not say", note.path.display()),
            Self::SharedDeadline(task) => write!(out, "{} may have another task's due date", task.path.display()),
            Self::UnjudgedSuperseding { old, new } => {
                write!(out, "{} was replaced by “{}”, and both may be true", old.path.display(), new.name())
            }
        }
    }
}

pub fn find(workspace: &Workspace) -> Vec<Damage> {
    let mut notes: Vec<Note> = Kind::ATOMIC.into_iter().flat_map(|kind| Note::all_of(workspace, kind)).collect();
    notes.retain(|note| !note.is_forgotten && is_editable(note));
    notes.sort_by(|a, b| a.path.cmp(&b.path));
    let is_open_task = |note: &&Note| note.kind == Kind::Task && note.status() == Status::Active;
    let tasks: Vec<&Note> = notes.iter().filter(is_open_task).filter(|it| it.text("message").is_some()).collect();
    let shares_deadline = |task: &Note| {
        let is_sibling =
            |other: &&&Note| ["session", "message", "due"].iter().all(|it| other.text(it) == task.text(it));
        task.date("due").is_some() && task.text("when").is_none() && tasks.iter().filter(is_sibling).count() > 1
    };
    // Rules wrote a note as its quote, and chose what it replaced.
    let is_by_rules = |note: &&Note| {
        let is_quote = |quote: &str| text::stems(quote).is_subset(&text::stems(&note.body));
        note.text("learned_by").is_some()
            && note.text("judged_by").is_none()
            && note.text("quote").is_some_and(is_quote)
    };
    let mut found = Vec::new();
    for new in notes.iter().filter(is_by_rules).filter(|new| new.text("supersedes").is_some()) {
        let is_replaced =
            |old: &&Note| old.status() == Status::Superseded && old.links("superseded_by") == [&new.name()];
        let olds = notes.iter().filter(is_replaced);
        found.extend(olds.map(|old| Damage::UnjudgedSuperseding { old: old.clone(), new: new.clone().into() }));
    }
    found.extend(tasks.iter().filter(|task| shares_deadline(task)).map(|task| Damage::SharedDeadline((*task).clone())));
    let guessed = |note: &Note| Some(Damage::GuessedDate { body: unguessed(note)?, note: note.clone() });
    found.extend(notes.iter().filter_map(guessed));
    found
}

/// The note's text with the owner's words back in the place of each guess, if it holds any. Only the very date that
/// the rules would have made of the words counts, so one that the owner has corrected stays.
fn unguessed(note: &Note) -> Option<String> {
    let day = note.date("created").filter(|_| !matches!(note.kind, Kind::Task | Kind::Goal))?;
    let said = note.text("quote").unwrap_or(&note.body);
    let (past, future) = (dates::find(said, day, Lean::Past), dates::find(said, day, Lean::Future));
    let mut body = note.body.clone();
    for mention in past.iter().chain(&future) {
        let is_certain = !mention.yearless && past.contains(mention) && future.contains(mention);
        let words = said.get(mention.span.clone()).filter(|_| mention.relative && !is_certain).unwrap_or_default();
        let is_day = mention.first == mention.last;
        let guess = mention.first.strftime(if is_day { "%Y-%m-%d" } else { "%B %Y" }).to_string();
        if !words.is_empty() {
            body = body.replace(&format!("{words} ({guess})"), words);
            body = if said.contains(&guess) { body } else { body.replace(&guess, words) };
        }
    }
    (body != note.body).then_some(body)
}

/// Puts `body` in place of the note's. It is renamed to match, unless something links to it or the owner named it.
pub fn reword(notebook: &Notebook<'_>, note: &Note, body: &str) -> Result<String> {
    let has_guess = !adds_no_number(&note.name(), body);
    let text = notebook.workspace.read(&note.path)?.unwrap_or_default();
    let ops = match text.rsplit_once(&note.body) {
        Some((start, end)) if has_guess && !is_linked(notebook.workspace, &note.path, &[]) => {
            let path = free_path(notebook.workspace, note.kind, &title::from_text(body), &[]);
            let create = Op::at(path, Edit::Create { text: [start, body, end].concat() });
            vec![create, Op::at(&note.path, Edit::Remove { text })]
        }
        _ => vec![Op::on(note, Edit::Lines { before: Some(note.body.clone()), after: Some(body.into()) })],
    };
    notebook.commit_new(format!("Mended: {}", text::one_line(body)), ops)
}

/// Gives a task the deadline that its own words name, or none.
pub fn set_deadline(notebook: &Notebook<'_>, task: &Note, deadline: Option<(&str, Date)>) -> Result<String> {
    ensure_editable(task)?;
    let (ops, due) = match deadline {
        Some((when, due)) => {
            let values = [("due", Property::Date(due)), ("when", Property::text(text::one_line(when)))];
            let ops = values.into_iter().filter_map(|(name, value)| Op::set(task, name, value));
            (ops.collect(), format!("is due {}", due.strftime("%A %Y-%m-%d")))
        }
        None => (["due", "when"].iter().filter_map(|name| unset(task, name)).collect(), "has no due date".into()),
    };
    notebook.commit_new(format!("“{}” {due}", task.name()), ops)
}

/// Records a model's verdict on a superseding, and takes it back unless the two conflict.
pub fn rejudge(notebook: &Notebook<'_>, old: &Note, new: &Note, model: &str, conflicts: bool) -> Result<String> {
    // An earlier verdict may have changed it.
    let new = &Note::read(notebook.workspace, &new.path)?;
    let mut ops = Vec::from_iter(Op::set(new, "judged_by", Property::text(model)));
    if conflicts {
        return notebook.commit_new(format!("Confirmed: “{}” replaces “{}”", new.name(), old.name()), ops);
    }
    ops.extend(Op::set(old, "status", Property::text(Status::Active)));
    ops.extend(["valid_until", "superseded_by"].iter().filter_map(|name| unset(old, name)));
    let others: Vec<String> =
        new.links("supersedes").into_iter().filter(|it| *it != old.name()).map(String::from).collect();
    ops.extend(if others.is_empty() {
        unset(new, "supersedes")
    } else {
        Op::set(new, "supersedes", Property::links(&others))
    });
    notebook.commit_new(format!("Restored: {}", old.name()), ops)
}

fn unset(note: &Note, property: &str) -> Option<Op> {
    let before = Some(note.property(property)?);
    Some(Op::on(note, Edit::Set { property: property.into(), before, after: None }))
}
