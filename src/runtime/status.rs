//! What `crab status` and `/status` show.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use crab_model::Router;
use crab_store::config::Job;
use crab_store::session::{Log, MessageKind};
use crab_store::text::count;
use serde::{Deserialize, Serialize};

use super::{Inbox, Outbox};
use crate::learn;
use crate::meaning::Coverage;
use crate::notebook::Memory;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub workspace: PathBuf,
    /// Where the owner's own notes are and how many, or why they are not read.
    pub vault: Option<String>,
    pub gateway_running: bool,
    /// Why the running gateway takes no messages.
    pub gateway_fault: Option<String>,
    pub paused: bool,
    /// The other home that serves this workspace's channels, if one does.
    pub served_by: Option<String>,
    /// Each channel's health and backlog.
    pub channels: BTreeMap<String, String>,
    /// Those that are connected, and whose last message could be sent.
    #[serde(default)]
    pub working_channels: Vec<String>,
    pub jobs: BTreeMap<Job, Vec<String>>,
    /// Notes by kind, and messages.
    pub memory: BTreeMap<String, usize>,
    /// How far indexing by meaning has come, if it is on.
    pub meaning: Option<Coverage>,
    pub open_sessions: usize,
    pub unanswered: usize,
    pub undelivered: usize,
    /// Sessions that have ended and are not yet learned.
    pub unlearned: usize,
    pub spending: String,
    pub problems: Vec<String>,
}

impl Status {
    /// `gateway` holds the parts of one that runs.
    pub async fn read(memory: &Memory, router: &Router, gateway: Option<(&Inbox, &Outbox)>) -> Result<Self> {
        let store = &memory.store;
        let (logs, faults) = Log::read_open(&store.workspace);
        let mut problems: Vec<String> = faults.iter().map(|fault| format!("{fault:#}")).collect();
        // While the notebook is held, a change may simply be under way.
        if let Some(_idle) = memory.if_at_rest() {
            let unfinished = crate::notebook::unfinished(&store.workspace)?.into_iter();
            problems
                .extend(unfinished.map(|change| format!("a change is recorded and not yet made: {}", change.summary)));
        }
        let served_by = super::serving::other_home(&store.workspace)?;
        for log in &logs {
            let (id, is_here) = (log.id(), log.home() == store.home.id());
            let stall = log.unanswered().first().and_then(|message| log.stall(&message.id));
            problems.extend(stall.map(|cause| format!("{id} waits for a model: {cause}")));
            let next = if learn::next_try(log).is_some() && is_here { "" } else { " (`crab learn` tries again)" };
            let failure = log.learning_failures().last().filter(|_| !log.is_learned());
            problems.extend(failure.map(|(_, cause)| format!("{id} is not learned yet{next}: {cause}")));
            let is_served = served_by.as_deref() == Some(log.home());
            problems.extend(
                (!is_here && !is_served)
                    .then(|| format!("{id} is open in another home; if that one is gone, run `crab learn`")),
            );
        }
        Ok(Self {
            workspace: store.workspace.root().into(),
            vault: crab_store::vault::standing(store)
                .map(|it| [it.says].into_iter().chain(it.remedy).collect::<Vec<_>>().join(". ")),
            gateway_running: gateway.is_some(),
            gateway_fault: gateway.and_then(|(inbox, _)| Some(format!("{:#}", inbox.check().err()?))),
            paused: crab_store::pause::is_on(&store.workspace)?,
            channels: channels(&logs, gateway.map(|(_, outbox)| outbox)),
            working_channels: gateway.map(|(_, outbox)| working_channels(outbox)).unwrap_or_default(),
            served_by,
            jobs: [Job::Chat, Job::Journal, Job::Distill, Job::Reflect]
                .map(|job| (job, store.config.jobs.models(job)))
                .into(),
            memory: memory.current_index().await?.counts()?,
            meaning: memory.meaning.models.coverage()?,
            open_sessions: logs.iter().filter(|log| log.closed().is_none()).count(),
            unanswered: logs.iter().map(unanswered).sum(),
            undelivered: logs.iter().map(|log| log.undelivered().len()).sum(),
            unlearned: logs.iter().filter(|log| log.closed().is_some() && !log.is_learned()).count(),
            spending: router.spending().summary()?,
            problems,
        })
    }

    /// What is waiting, if anything is.
    pub fn backlog(&self) -> Option<String> {
        let backlog = [
            (self.unanswered, "message", "answer"),
            (self.undelivered, "answer", "deliver"),
            (self.unlearned, "session", "learn"),
        ];
        let waiting = backlog.into_iter().filter(|(number, ..)| *number > 0);
        waiting
            .map(|(number, noun, verb)| format!("{} to {verb}", count(number, noun)))
            .reduce(|all, it| all + ", " + &it)
    }
}

fn unanswered(log: &Log) -> usize {
    log.unanswered().iter().filter(|message| message.kind != MessageKind::Command).count()
}

fn working_channels(outbox: &Outbox) -> Vec<String> {
    let working =
        outbox.channels.remote().into_iter().filter(|it| it.is_connected() && outbox.fault(it.name()).is_none());
    working.map(|it| it.name().into()).collect()
}

/// The channels that run, and those that do not but are owed something.
fn channels(logs: &[Log], outbox: Option<&Outbox>) -> BTreeMap<String, String> {
    let running = outbox.iter().flat_map(|outbox| outbox.channels.remote());
    let mut lines: BTreeMap<String, String> = running.map(|it| (it.name().into(), it.health())).collect();
    let mut backlog: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for log in logs.iter().filter(|log| !log.header.conversation.is_local() && log.errand().is_none()) {
        let [to_answer, to_deliver] = backlog.entry(&log.header.conversation.channel).or_default();
        *to_answer += unanswered(log);
        *to_deliver += log.undelivered().len();
    }
    for (name, [to_answer, to_deliver]) in backlog.into_iter().filter(|(_, waiting)| *waiting != [0, 0]) {
        let fault = outbox.and_then(|outbox| outbox.fault(name)).map(|fault| format!("; sending failed: {fault}"));
        *lines.entry(name.into()).or_insert("not running".into()) +=
            &format!("; {to_answer} to answer, {to_deliver} to deliver{}", fault.unwrap_or_default());
    }
    lines
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let joined = |parts: Vec<String>, none: &str| if parts.is_empty() { none.to_owned() } else { parts.join(", ") };
        writeln!(out, "Workspace: {}", self.workspace.display())?;
        self.vault.iter().try_for_each(|vault| writeln!(out, "Vault: {vault}"))?;
        let elsewhere = self.served_by.as_ref().map(|home| format!(" here; home {home} serves this workspace"));
        let gateway = if self.gateway_running { "running" } else { "not running" };
        writeln!(out, "Gateway: {gateway}{}", elsewhere.unwrap_or_default())?;
        self.gateway_fault.iter().try_for_each(|fault| writeln!(out, "It takes no messages: {fault}"))?;
        self.paused.then(|| writeln!(out, "Paused: no model or tool runs until `crab resume`")).transpose()?;
        self.channels.iter().try_for_each(|(name, health)| writeln!(out, "Channel {name}: {health}"))?;
        let own_model =
            self.jobs.iter().filter(|(job, models)| **job == Job::Chat || Some(*models) != self.jobs.get(&Job::Chat));
        writeln!(
            out,
            "Models: {}",
            joined(own_model.map(|(job, models)| format!("{} for {job}", models.join(" then "))).collect(), "")
        )?;
        let noun = |kind: &str, number| match kind {
            "person" if number > 1 => format!("{number} people"),
            "note" => count(number, "vault note"),
            "knowledge" => count(number, "knowledge page"),
            _ => count(number, kind),
        };
        let memory = self.memory.iter().filter(|(_, number)| **number > 0).map(|(kind, number)| noun(kind, *number));
        writeln!(out, "Memory: {}", joined(memory.collect(), "empty"))?;
        self.meaning.iter().try_for_each(|coverage| writeln!(out, "Recall by meaning: {coverage}"))?;
        writeln!(out, "Open sessions: {}", self.open_sessions)?;
        writeln!(out, "Backlog: {}", self.backlog().unwrap_or("none".into()))?;
        write!(out, "{}", self.spending.trim_end())?;
        self.problems.iter().try_for_each(|problem| write!(out, "\nProblem: {problem}"))
    }
}
