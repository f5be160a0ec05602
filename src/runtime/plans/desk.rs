//! What the runtime keeps at hand of plans. All of it follows from their files, and only saves reading those again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use crab_model::Router;
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::session::{PLAN, Recipient};
use crab_store::workspace::files::Stamp;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::notebook::Memory;
use crate::plan::course::{self, Course, Entry};
use crate::plan::{self, Chore, Plan, Standing};
use crate::runtime::{Errands, Extras, Outbox, Pause, Sessions, Work};

/// A note as it was last seen.
#[derive(Clone, Default)]
pub(super) struct Known {
    pub id: String,
    /// Nothing if it is to be read again.
    pub stamp: Option<Stamp>,
    /// Until then it only waits.
    pub rests_until: Option<Timestamp>,
    pub chores: Vec<Chore>,
}

pub struct Plans {
    pub(in crate::runtime) store: Arc<Store>,
    pub(in crate::runtime) memory: Arc<Memory>,
    pub(in crate::runtime) router: Arc<Router>,
    pub(in crate::runtime) sessions: Arc<Sessions>,
    pub(in crate::runtime) pause: Arc<Pause>,
    pub(in crate::runtime) outbox: Arc<Outbox>,
    pub(in crate::runtime) errands: Arc<Errands>,
    pub(in crate::runtime) desk: Desk,
}

#[derive(Default)]
pub struct Desk {
    /// Held from reading where a plan stands until what follows from that is logged.
    pub(super) deciding: Mutex<()>,
    /// Nothing before the first look.
    pub(super) known: Mutex<Option<HashMap<PathBuf, Known>>>,
    /// For the tries that are being concluded, by plan and number.
    pub(super) stops: Mutex<HashMap<(String, usize), CancellationToken>>,
    /// Since when each plan that has work under way has had no note.
    pub(super) missing: Mutex<HashMap<String, Timestamp>>,
    /// By plan. Held through each chore that uses its repository, so that none is put away under another's hands.
    pub(super) repositories: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    pub(super) next_review: Mutex<Option<Timestamp>>,
}

impl Plans {
    /// For the dispatcher, each with the time from which it is due.
    pub fn owed(&self) -> Vec<(Work, Option<Timestamp>)> {
        if self.pause.is_on() {
            return Vec::new();
        }
        let known = lock(&self.desk.known);
        let each = known
            .iter()
            .flat_map(HashMap::values)
            .flat_map(|it| it.chores.iter().map(|chore| Work::Plan(it.id.clone(), chore.clone())));
        let review = lock(&self.desk.next_review).unwrap_or(Timestamp::MIN);
        let review = (self.store.config.plans.review && known.is_some()).then_some((Work::Review, Some(review)));
        each.map(|work| (work, Some(Timestamp::MIN))).chain(review).collect()
    }

    pub(super) fn standing(&self, path: &Path) -> Result<Standing> {
        Standing::of(&self.store, Some(self.router.spending()), Plan::at(&self.store, path)?)
    }

    pub(super) fn path_of(&self, id: &str) -> Result<PathBuf> {
        let known = lock(&self.desk.known).iter().flatten().find(|(_, it)| it.id == id).map(|(path, _)| path.clone());
        let read =
            || plan::read_all(&self.store).into_iter().flatten().find(|plan| plan.id == id).map(|plan| plan.path);
        known.filter(|path| self.store.workspace.path(path).exists()).or_else(read).context("that plan has ended")
    }

    pub(super) fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.store.workspace.path(path).metadata().ok().map(Stamp::from)
    }

    /// Has a plan looked at again. If crab itself has just saved its note, nobody is in the middle of typing it.
    pub(super) fn wake(&self, plan: &Plan, has_saved: bool) {
        if let Some(known) = &mut *lock(&self.desk.known) {
            let own =
                known.entry(plan.path.clone()).or_insert_with(|| Known { id: plan.id.clone(), ..Known::default() });
            own.rests_until = None;
            own.stamp = if has_saved { self.stamp(&plan.path) } else { own.stamp };
        }
        self.sessions.settled.notify_one();
    }

    pub(super) fn record(&self, plan: &Plan, entry: Entry) -> Result<()> {
        course::record(&self.store, &plan.id, entry)
    }

    pub(super) fn is_at_work(&self, session: &str) -> bool {
        self.sessions.all().iter().any(|it| it.id == session && it.log().is_errand_under_way())
    }

    /// Sends the owner the message that `name` names among those of plan `id`, once. Returns whether it has been sent.
    pub(super) fn tell(&self, id: &str, name: &str, to: &Recipient, message: (String, bool)) -> Result<bool> {
        self.tell_with(id, name, to, message, None)
    }

    pub(super) fn tell_with(
        &self,
        id: &str,
        name: &str,
        to: &Recipient,
        (text, outside): (String, bool),
        file: Option<&str>,
    ) -> Result<bool> {
        if Course::of(&self.store, id)?.told.contains(name) {
            return Ok(true);
        }
        let Some(contact) = self.outbox.reach(to)? else { return Ok(false) };
        let file =
            file.and_then(|path| self.store.workspace.path(path).canonicalize().ok()?.to_str().map(String::from));
        self.outbox.announce_with(
            &contact,
            &format!("{PLAN}-{id}-{name}"),
            &text,
            outside,
            Extras { file, ..Extras::default() },
        )?;
        course::record(&self.store, id, Entry::Told { id: name.into() }).map(|()| true)
    }
}

pub(super) fn recipient(plan: &Plan) -> Recipient {
    Recipient { channel: plan.to.clone(), chat: None }
}
