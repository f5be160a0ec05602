//! The model layer against stand-ins that speak each vendor's format and refuse what the vendor refuses.

mod budgets;
mod command;
mod commands;
mod dialects;
mod formats;
mod prices;
mod refusals;
mod routing;
mod rules;
mod silence;
mod stand_in;
mod tasks;
mod text_forms;

use std::sync::Mutex;

use crab_model::{Answer, Failure, Message, Progress, Reply, Request, Router, ToolSpec};
use crab_store::clock::Clock;
use crab_store::config::{Config, Home, Job};
use crab_store::workspace::Workspace;
use serde_json::json;

use stand_in::{Fault, KEY, Said, StandIn, Step, Wire};

/// A router in a throwaway home, with a clock that the test moves.
struct Rig {
    router: Router,
    clock: Clock,
    folder: tempfile::TempDir,
    heard: Mutex<Vec<Progress>>,
}

impl Rig {
    fn new(providers: &[(&str, &StandIn)], yaml: &str) -> Self {
        Self::with_config(&configuration(providers, yaml))
    }

    /// Every job goes to the stand-in, under its vendor's name.
    fn of(server: &StandIn) -> Self {
        let (provider, _) = server.wire.model().split_once('/').unwrap();
        Self::new(&[(provider, server)], &format!("jobs: {{ chat: \"{}\" }}", server.wire.model()))
    }

    fn with_config(yaml: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), format!("{KEY}\r\n")).unwrap();
        // 21:00 on the 30th, for the owner.
        let clock =
            Clock::manual("2027-03-30T12:00:00Z".parse().unwrap(), jiff::tz::TimeZone::fixed(jiff::tz::offset(9)));
        Self { router: router(folder.path(), folder.path(), yaml, &clock), clock, folder, heard: Mutex::default() }
    }

    async fn call(&self, job: Job, chosen: Option<&str>, request: &Request) -> Result<Answer<Reply>, Failure> {
        self.heard.lock().unwrap().clear();
        let watch = |progress| self.heard.lock().unwrap().push(progress);
        let result = self.router.call(job, chosen, &|_| Ok(request.clone()), &watch).await;
        assert_eq!(self.shown(), result.as_ref().map_or("", |answer| &answer.value.text), "the stream is the reply");
        result
    }

    async fn chat(&self, request: &Request) -> Result<Reply, Failure> {
        Ok(self.call(Job::Chat, None, request).await?.value)
    }

    async fn hello(&self) -> Result<String, Failure> {
        Ok(self.chat(&ask("Hello")).await?.text)
    }

    async fn facts(&self) -> Result<Facts, Failure> {
        let request = Request { messages: vec![Message::user("List the facts.")], ..Request::default() };
        Ok(self.router.structured(Job::Distill, &|_| Ok(request.clone()), &|_| {}).await?.value)
    }

    /// What a screen would show after the last call.
    fn shown(&self) -> String {
        self.heard.lock().unwrap().iter().fold(String::new(), |shown, progress| match progress {
            Progress::Text(more) => shown + more,
            Progress::Restart => String::new(),
            _ => shown,
        })
    }

    fn notices(&self) -> Vec<String> {
        let notice = |progress| if let Progress::Notice(text) = progress { Some(text) } else { None };
        self.heard.lock().unwrap().clone().into_iter().filter_map(notice).collect()
    }

    fn tallies(&self) -> Vec<crab_model::Tally> {
        self.router.spending().since(jiff::civil::date(2027, 1, 1)).unwrap()
    }
}

/// `yaml`, after a `providers` section that names each stand-in.
fn configuration(providers: &[(&str, &StandIn)], yaml: &str) -> String {
    let entries: String = providers.iter().map(|(name, server)| format!("  {name}: {}\n", server.entry())).collect();
    format!("providers:\n{entries}{yaml}")
}

/// For the real binary.
fn home(providers: &[(&str, &StandIn)], yaml: &str) -> crate::support::Home {
    let home = crate::support::Home::with_config(&configuration(providers, yaml));
    std::fs::write(home.path().join("key"), KEY).unwrap();
    home
}

fn router(home: &std::path::Path, workspace_in: &std::path::Path, yaml: &str, clock: &Clock) -> Router {
    let home = Home::open(home).unwrap();
    let workspace = Workspace::open(&workspace_in.join("workspace"), home.id()).unwrap();
    Router::new(&Config::parse(yaml, crab_channels::sections).unwrap(), &home, &workspace, clock, "no-program".into())
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Facts {
    #[schemars(length(max = 3), inner(length(max = 80)))]
    quotes: Vec<String>,
    mood: Option<String>,
}

/// A chat request that offers one tool.
fn ask(text: &str) -> Request {
    let properties = json!({"city": {"type": "string"}, "days": {"type": "integer"}});
    let parameters =
        json!({"type": "object", "properties": properties, "required": ["city"], "additionalProperties": false});
    Request {
        system: "You are crab.".into(),
        messages: vec![Message::user(text)],
        tools: vec![ToolSpec { name: "weather".into(), description: "The forecast".into(), parameters }],
        ..Request::default()
    }
}

/// Adds a reply to the history, with a result for each of its calls.
fn follow(request: &mut Request, reply: &Reply) {
    let Reply { text, calls, reasoning, .. } = reply.clone();
    request.messages.push(Message::Assistant { text, calls, reasoning });
    request.messages.extend(reply.calls.iter().map(|call| Message::Result {
        call: call.id.clone(),
        name: call.name.clone(),
        text: "Sunny".into(),
        error: false,
    }));
}

fn say(text: &str) -> Step {
    Step::Say(Said { text: text.into(), ..Said::default() })
}

fn two_calls() -> Step {
    let calls = vec![json!({"city": "Setúbal"}), json!({"city": "東京", "days": 2})];
    Step::Say(Said { text: "Looking.".into(), calls, ..Said::default() })
}

fn fail(fault: Fault, times: usize) -> Vec<Step> {
    vec![Step::Fail(fault); times]
}
