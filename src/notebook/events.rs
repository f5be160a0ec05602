//! Changes to the owner's calendars. They are logged like any other, so that `undo` can take them back.

use anyhow::{Context, Result, bail};
use crab_calendar::{Refused, Rewrite};
use crab_store::secret::MASK;

use super::{Change, Edit, Notebook, Op, new_change_id};

/// After a change's id, it says that others may be told of the undoing.
pub(super) const NOTIFY: &str = "-notify";

/// The workspace holds no secret, so an event that is put back after it was cancelled has lost any that it had.
fn op(notebook: &Notebook<'_>, rewrite: &Rewrite) -> Op {
    let [before, after] =
        [&rewrite.before, &rewrite.after].map(|text| text.as_ref().map(|it| notebook.memory.store.masker.mask(it)));
    Op::at("", Edit::Event { calendar: rewrite.source.clone(), url: rewrite.url.clone(), before, after })
}

/// It is logged first, since a cancelled event is nowhere else afterwards. Returns `summary`, as its receipt.
pub async fn change_event(notebook: &Notebook<'_>, summary: String, rewrite: &Rewrite) -> Result<String> {
    let change = notebook.log(Change::new(&new_change_id(), summary, vec![op(notebook, rewrite)]))?;
    match notebook.memory.diary.calendars.apply(rewrite).await {
        Ok(()) => Ok(change.summary),
        Err(error) if error.is::<Refused>() => {
            let undone = change.undone_by(vec![Op::at("", op(notebook, rewrite).edit.inverse())]);
            notebook.log(Change { summary: format!("The server refused “{}”", change.summary), ..undone })?;
            Err(error.context("nothing was changed"))
        }
        Err(error) => Err(error.context("it is not known whether the calendar was changed")),
    }
}

/// Returns the receipt, or nothing if the change is not to an event.
pub(super) async fn undo_event(notebook: &Notebook<'_>, change: &Change, may_notify: bool) -> Result<Option<String>> {
    let [Op { edit: Edit::Event { calendar, url, before, after }, .. }] = &change.ops[..] else { return Ok(None) };
    let calendars = &notebook.memory.diary.calendars;
    let undoing = match change.is_forgotten() {
        true => None,
        false => {
            calendars.undoing(calendar, url, before.as_deref(), after.as_deref()).await.context("nothing was undone")?
        }
    };
    let Some(rewrite) = undoing else {
        notebook.log(change.undone_by(Vec::new()))?;
        return Ok(Some("Left the event as it is, since it was changed or forgotten afterwards.".into()));
    };
    if rewrite.may_notify() && !may_notify {
        bail!("Undoing that would notify other people. To go ahead, send /undo {}{NOTIFY}", change.id);
    }
    calendars.apply(&rewrite).await.context("the event may not have been put back")?;
    let summary = notebook.log(change.undone_by(vec![op(notebook, &rewrite)]))?.summary;
    let has_lost = rewrite.after.is_some_and(|text| text.contains(MASK));
    Ok(Some(if has_lost { format!("{summary}. It held a secret, of which I keep no copy.") } else { summary }))
}
