//! Runs `HEARTBEAT.md` now and then, if it holds something to do.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use crab_store::Store;
use crab_store::config::Job;
use crab_store::memory::Note;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Errand, Incoming};
use jiff::Timestamp;

use super::under_way::UnderWay;
use crate::runtime::{Errands, Outbox, Pause, Sessions};
use crate::schedule::beats::{self, Beat, CHANNEL};
use crate::schedule::has_heartbeat_work;

const SHORTEST: Duration = Duration::from_mins(1);
/// How long it is shown what it has said, so that it does not say it again.
const RECENT: Duration = Duration::from_hours(48);

pub struct Heartbeat {
    pub store: Arc<Store>,
    pub sessions: Arc<Sessions>,
    pub pause: Arc<Pause>,
    pub outbox: Arc<Outbox>,
    pub errands: Arc<Errands>,
    pub last: Mutex<Option<Timestamp>>,
}

impl Heartbeat {
    /// Returns when the next one is due.
    pub fn beat(&self) -> Result<Timestamp> {
        let (workspace, now) = (&self.store.workspace, self.store.clock.now());
        let content = Note::prose_of(&workspace.read("HEARTBEAT.md")?.unwrap_or_default());
        let is_held = || self.outbox.is_quiet(now) || self.pause.is_on() || UnderWay::of(&self.sessions).has(CHANNEL);
        if !has_heartbeat_work(&content) || is_held() {
            return Ok(Timestamp::MAX);
        }
        let (beats, interval) = (beats::log(workspace), self.store.config.schedule.heartbeat.max(SHORTEST));
        let mut last = lock(&self.last);
        if last.is_none() {
            *last = beats.last(|beat| beat.said.is_none())?.map(|beat| beat.time);
        }
        // The clock may have been set back.
        *last = last.map(|last| last.min(now));
        if let Some(next) = last.map(|last| last + interval).filter(|next| *next > now) {
            return Ok(next);
        }
        let recent = beats.since(now - RECENT)?.into_iter().filter(|beat| beat.time < now + RECENT);
        let recent: Vec<Beat> = recent.map(|beat| beat.value).collect();
        let said: Vec<&String> = recent.iter().rev().filter_map(|beat| beat.said.as_ref()).take(5).collect();
        let task = workspace.prompt("heartbeat", serde_json::json!({ "list": content, "said": said }))?;
        beats.append(now, Beat { said: None, outside: false })?;
        *last = Some(now);
        let outside = recent.iter().any(|beat| beat.outside);
        let errand = Errand { job: Job::Heartbeat, outside, ..Errand::default() };
        let id = format!("{CHANNEL}-{}", now.as_second());
        self.errands.start(&Conversation::new(CHANNEL, "local"), errand, Incoming::new(&id, &task))?;
        Ok(now + interval)
    }
}
