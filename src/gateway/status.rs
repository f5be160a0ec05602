//! What `crab status` and `/status` show.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::core::Core;
use crate::config::Job;
use crate::learn;
use crate::services::Services;
use crate::session::Log;
use crate::text::count;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub workspace: PathBuf,
    pub gateway_running: bool,
    /// What each of a running gateway's channels says of itself.
    pub channels: BTreeMap<String, String>,
    pub jobs: BTreeMap<Job, Vec<String>>,
    /// Notes by kind, and messages.
    pub memory: BTreeMap<String, usize>,
    pub open_sessions: usize,
    pub unanswered: usize,
    pub undelivered: usize,
    /// Sessions that have ended and are not yet learned.
    pub unlearned: usize,
    pub spending: String,
    pub problems: Vec<String>,
}

impl Status {
    pub(super) async fn read(services: &Services, core: Option<&Core>) -> Result<Self> {
        let (logs, faults) = Log::read_open(&services.workspace);
        let mut problems: Vec<String> = faults.iter().map(|fault| format!("{fault:#}")).collect();
        for log in &logs {
            let (id, is_here) = (log.id(), log.home() == services.home.id());
            let stall = log.unanswered().first().and_then(|message| log.stall(&message.id));
            problems.extend(stall.map(|cause| format!("{id} waits for a model: {cause}")));
            let next = if learn::next_try(log).is_some() && is_here { "" } else { " (`crab learn` tries again)" };
            let failure = log.learning_failures().pop().filter(|_| !log.is_learned());
            problems.extend(failure.map(|(_, cause)| format!("{id} is not learned yet{next}: {cause}")));
            problems.extend(
                (!is_here).then(|| format!("{id} is open in another home; if that one is gone, run `crab learn`")),
            );
        }
        let channels = core.iter().flat_map(|core| &core.channels);
        let is_speech = |message: &&&crate::session::Incoming| message.kind != crate::session::MessageKind::Command;
        Ok(Self {
            workspace: services.workspace.root().into(),
            gateway_running: core.is_some_and(|core| core.is_gateway),
            channels: channels.map(|(name, channel)| (name.to_string(), channel.health())).collect(),
            jobs: [Job::Chat, Job::Journal, Job::Distill, Job::Reflect]
                .map(|job| (job, services.config.jobs.models(job)))
                .into(),
            memory: services.current_index().await?.counts()?,
            open_sessions: logs.iter().filter(|log| log.closed().is_none()).count(),
            unanswered: logs.iter().map(|log| log.unanswered().iter().filter(is_speech).count()).sum(),
            undelivered: logs.iter().map(|log| log.undelivered().len()).sum(),
            unlearned: logs.iter().filter(|log| log.closed().is_some() && !log.is_learned()).count(),
            spending: services.router.spending().summary()?,
            problems,
        })
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let joined = |parts: Vec<String>, none: &str| if parts.is_empty() { none.to_owned() } else { parts.join(", ") };
        writeln!(out, "Workspace: {}", self.workspace.display())?;
        writeln!(out, "Gateway: {}", if self.gateway_running { "running" } else { "not running" })?;
        self.channels.iter().try_for_each(|(name, health)| writeln!(out, "Channel {name}: {health}"))?;
        let own_model =
            self.jobs.iter().filter(|(job, models)| **job == Job::Chat || Some(*models) != self.jobs.get(&Job::Chat));
        writeln!(
            out,
            "Models: {}",
            joined(own_model.map(|(job, models)| format!("{} for {job}", models.join(" then "))).collect(), "")
        )?;
        let noun = |kind: &str, number| {
            if kind == "person" && number > 1 { format!("{number} people") } else { count(number, kind) }
        };
        let memory = self.memory.iter().filter(|(_, number)| **number > 0).map(|(kind, number)| noun(kind, *number));
        writeln!(out, "Memory: {}", joined(memory.collect(), "empty"))?;
        writeln!(out, "Open sessions: {}", self.open_sessions)?;
        let backlog = [
            (self.unanswered, "message", "answer"),
            (self.undelivered, "answer", "deliver"),
            (self.unlearned, "session", "learn"),
        ];
        let backlog = backlog
            .iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, verb)| format!("{} to {verb}", count(*number, noun)));
        writeln!(out, "Backlog: {}", joined(backlog.collect(), "none"))?;
        write!(out, "{}", self.spending.trim_end())?;
        self.problems.iter().try_for_each(|problem| write!(out, "\nProblem: {problem}"))
    }
}
