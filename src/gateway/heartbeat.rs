//! Runs `HEARTBEAT.md` now and then, if it holds something to do.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::core::Core;
use crate::schedule::has_heartbeat_work;
use crab_store::config::Job;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Errand, Recipient, Session};
use crab_store::text;
use crab_store::workspace::StateLog;

const CHANNEL: &str = "heartbeat";
const SHORTEST: Duration = Duration::from_mins(1);
/// How long it is shown what it has said, so that it does not say it again.
const RECENT: Duration = Duration::from_hours(48);

/// A run, or what came of one.
#[derive(Serialize, Deserialize)]
struct Beat {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    said: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    outside: bool,
}

impl Core {
    fn beats(&self) -> StateLog<Beat> {
        StateLog::new(&self.services.store.workspace, CHANNEL)
    }

    /// Returns when the next one is due.
    pub(super) fn beat(&self) -> Result<Timestamp> {
        let (workspace, now) = (&self.services.store.workspace, self.services.store.clock.now());
        let content = workspace.read("HEARTBEAT.md")?.unwrap_or_default();
        if !has_heartbeat_work(&content) || self.is_quiet(now) || self.is_paused() || self.under_way().has(CHANNEL) {
            return Ok(Timestamp::MAX);
        }
        let (mut last, interval) =
            (lock(&self.timetable.last_heartbeat), self.services.store.config.schedule.heartbeat.max(SHORTEST));
        if last.is_none() {
            *last = self.beats().last(|beat| beat.said.is_none())?.map(|beat| beat.time);
        }
        // The clock may have been set back.
        *last = last.map(|last| last.min(now));
        if let Some(next) = last.map(|last| last + interval).filter(|next| *next > now) {
            return Ok(next);
        }
        let recent = self.beats().since(now - RECENT)?.into_iter().filter(|beat| beat.time < now + RECENT);
        let recent: Vec<Beat> = recent.map(|beat| beat.value).collect();
        let said: Vec<&String> = recent.iter().rev().filter_map(|beat| beat.said.as_ref()).take(5).collect();
        let task = workspace
            .prompt("heartbeat", serde_json::json!({ "list": text::without_comments(&content), "said": said }))?;
        self.beats().append(now, Beat { said: None, outside: false })?;
        *last = Some(now);
        let outside = recent.iter().any(|beat| beat.outside);
        let errand = Errand { job: Job::Heartbeat, model: None, report_to: Recipient::default(), outside };
        self.start_errand(
            &Conversation::new(CHANNEL, "local"),
            &format!("{CHANNEL}-{}", now.as_second()),
            &task,
            errand,
        )?;
        Ok(now + interval)
    }

    pub(super) fn note_heartbeat_report(&self, session: &Session, report: &str, outside: bool) -> Result<()> {
        let beat = Beat { said: Some(text::clip(&text::one_line(report), 100)), outside };
        if session.conversation.channel == CHANNEL {
            self.beats().append(self.services.store.clock.now(), beat)
        } else {
            Ok(())
        }
    }
}
