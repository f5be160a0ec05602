//! Retiring a note that another takes the place of.

use anyhow::Result;
use crab_store::memory::{Note, Property, Status, title};
use jiff::civil::Date;

use super::{Notebook, Op, changes};

/// Properties that cannot be read are left for the owner to mend.
pub(super) fn is_editable(note: &Note) -> bool {
    note.yaml_problem().is_none()
}

pub(super) fn ensure_editable(note: &Note) -> Result<()> {
    match note.yaml_problem() {
        Some(problem) => anyhow::bail!("nothing was changed, since {} must be mended: {problem}", note.path.display()),
        None => Ok(()),
    }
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

/// Retires the notes whose successors have begun to hold.
pub(super) fn retire_expired(notebook: &Notebook<'_>) -> Result<()> {
    let today = notebook.clock.today();
    for note in notebook.memory.index.standing()?.iter().filter(|note| is_editable(note)) {
        if let Some(successor) = note.links("superseded_by").first()
            && note.date("valid_until").is_some_and(|until| until <= today)
            && notebook.memory.index.notes_named(successor)?.iter().any(|it| it.dated() > it.told())
        {
            // Named after the note, so that it is not made again once it has been undone.
            let id = format!("expired-{}", crab_recall::digest(&crab_recall::note_key(note)).unsigned_abs());
            if changes(notebook.workspace).last(|change| change.id == id)?.is_none() {
                let ops = Op::set(note, "status", Property::text(Status::Superseded)).into_iter().collect();
                notebook.commit(&id, format!("No longer holds: {}", note.name()), ops)?;
            }
        }
    }
    Ok(())
}
