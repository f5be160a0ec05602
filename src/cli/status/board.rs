//! What the live view says, panel by panel.

use anyhow::Result;
use crab_model::{Tally, dollars};
use crab_store::session::{Act, Log};
use crab_store::text::{self, count};
use jiff::Timestamp;

use crate::api::{Client, GetStatus};
use crate::plan::view;
use crate::runtime::Status;

pub struct Board {
    pub headline: Row,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub text: String,
    pub needs_owner: bool,
}

fn row(text: impl AsRef<str>, needs_owner: bool) -> Row {
    Row { text: text::one_line(&crate::cli::screen::printable(text.as_ref())), needs_owner }
}

fn panel(title: &'static str, rows: impl IntoIterator<Item = Row>, if_empty: &str) -> Panel {
    let rows = Vec::from_iter(rows);
    Panel { title, rows: if rows.is_empty() { vec![row(if_empty, false)] } else { rows } }
}

impl Board {
    pub fn saying(text: &str) -> Self {
        Self { headline: row(text, true), panels: Vec::new() }
    }

    pub async fn read(client: &Client) -> Result<Self> {
        let (store, status) = (&*client.store, client.ask_quietly(GetStatus).await?);
        let (now, spending) = (store.clock.now(), client.router.spending());
        let stopped = store.config.channels.names.iter().filter(|name| !status.channels.contains_key(**name));
        let is_failing = |name: &String| !status.working_channels.contains(name);
        let channels = status.channels.iter().map(|(name, health)| row(format!("{name}: {health}"), is_failing(name)));
        let channels = channels.chain(stopped.map(|name| row(format!("{name}: not running"), true)));
        let logs = Log::read_open(&store.workspace).0;
        let plans = view::all(store, None)?;
        let plans = plans.iter().map(|plan| row(plan.to_string(), plan.needs_owner));
        let today = spending.since(store.clock.today())?;
        let spent = status.spending.lines().map(String::from).chain(today.iter().map(tally));
        let mut panels = vec![
            panel("Channels", channels, "None is set up."),
            panel("Turns", logs.iter().filter(|log| log.closed().is_none()).map(|log| turn(log, now)), "All is quiet."),
            panel("Plans", plans, "There are no plans."),
            panel("Spending", spent.map(|line| row(line, false)), ""),
        ];
        let problems = Vec::from_iter(status.gateway_fault.iter().chain(&status.problems).map(|it| row(it, true)));
        panels.extend((!problems.is_empty()).then_some(Panel { title: "Problems", rows: problems }));
        Ok(Self { headline: headline(&status), panels })
    }
}

fn headline(status: &Status) -> Row {
    let gateway = match &status.served_by {
        _ if status.gateway_running => "The gateway is running".into(),
        Some(home) => format!("Home {home} serves this workspace"),
        None => "The gateway is not running".into(),
    };
    let paused = if status.paused { ", and crab is paused" } else { "" };
    let backlog = status.backlog().map(|backlog| format!(" Waiting: {backlog}.")).unwrap_or_default();
    row(format!("{gateway}{paused}.{backlog}"), status.paused || !status.gateway_running)
}

/// What an open session is doing.
fn turn(log: &Log, now: Timestamp) -> Row {
    let since = |time: Timestamp| jiff::SignedDuration::from_secs(now.duration_since(time).as_secs().max(0));
    let (channel, waiting) = (&log.header.conversation.channel, log.unanswered());
    let Some(message) = waiting.first() else {
        let state = if log.has_open_question() { "has waited for your approval" } else { "quiet" };
        let messages = count(log.messages().count(), "message");
        return row(
            format!("{channel}: {state} for {:#}, after {messages}", since(log.last_activity())),
            log.has_open_question(),
        );
    };
    let call = Act::all_in(log, &message.id).into_iter().find(|act| act.result.is_none());
    let doing = match (log.stall(&message.id), call) {
        (Some(_), _) => "waits for a model".into(),
        (None, Some(act)) => format!("runs {}", act.call.name),
        (None, None) if log.turn_position(&message.id).is_some() => "thinks".into(),
        (None, None) => "waits".to_owned(),
    };
    let came = log.messages().find(|(_, it)| it.id == message.id).map_or(now, |(time, _)| time);
    let behind = (waiting.len() > 1).then(|| format!(", with {} more behind it", waiting.len() - 1));
    let words = text::clip(log.words(message), 20);
    let text = format!("{channel}: {doing} on “{words}”, sent {:#} ago{}", since(came), behind.unwrap_or_default());
    row(text, log.stall(&message.id).is_some())
}

fn tally(tally: &Tally) -> String {
    let cost = dollars(tally.cost + tally.assumed_cost);
    format!("{} on {}: {}, {cost}", tally.job, tally.model, count(tally.calls, "call"))
}
