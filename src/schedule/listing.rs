//! The reminders with their next runs, as they are shown.

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::workspace::Workspace;
use jiff::Timestamp;
use serde::Serialize;

use super::{Does, Ledger, Unreadable, read_all, repetition, shown};

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub id: Option<String>,
    pub text: String,
    pub next: Option<Timestamp>,
    /// `next` on the owner's clock.
    pub local: Option<String>,
    pub repeats: Option<String>,
    pub to: Option<String>,
    pub job: bool,
    pub outside: bool,
    #[serde(skip)]
    pub before_events: bool,
    #[serde(skip)]
    pub path: std::path::PathBuf,
}

pub struct Listing {
    /// Soonest first.
    pub reminders: Vec<Listed>,
    pub unreadable: Vec<Unreadable>,
}

pub fn listing(workspace: &Workspace, clock: &Clock) -> Result<Listing> {
    let (all, unreadable) = read_all(workspace, &clock.zone());
    let marks = Ledger::load(workspace)?.marks(&all, clock.now());
    let listed = all.iter().zip(marks).map(|(it, mark)| {
        let next = it.rule.after(mark.through);
        let (local, repeats) = (next.map(|next| shown(clock, next)), repetition(&it.rule, &clock.zone()));
        Listed {
            name: it.name(),
            id: it.id.clone(),
            text: it.text.clone(),
            next,
            local,
            repeats: it.alert.as_ref().map(ToString::to_string).or(repeats),
            to: it.to.clone(),
            job: it.does != Does::Remind,
            outside: it.outside,
            before_events: it.alert.is_some(),
            path: it.path.clone(),
        }
    });
    let mut reminders: Vec<Listed> = listed.collect();
    reminders.sort_by_key(|listed| listed.next);
    Ok(Listing { reminders, unreadable })
}

impl std::fmt::Display for Listing {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lines = self.reminders.iter().map(|it| {
            let repeats = it.repeats.as_deref().filter(|_| !it.before_events);
            let when = if it.before_events { "follows the calendar" } else { "its time has come" };
            let notes = [repeats, it.job.then_some("job"), it.to.as_deref()];
            let notes: String = notes.into_iter().flatten().map(|note| format!(", {note}")).collect();
            format!("- {} ({}{notes})", it.name, it.local.as_deref().unwrap_or(when))
        });
        let faults =
            self.unreadable.iter().map(|it| format!("- {} cannot be understood: {}", it.path.display(), it.cause));
        out.write_str(&lines.chain(faults).reduce(|all, next| all + "\n" + &next).unwrap_or("No reminders.".into()))
    }
}
