//! A sandboxed command that goes on after the call, and wakes its session when it ends.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crab_model::object;
use crab_store::session::{Event, Parcel};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::sandbox::{self, Process};
use crate::tool::{
    About, Address, Call, Confinement, Effect, Form, Output, Permit, Place, Scope, Tool, form, given, quoted,
};

/// The time that a command has to answer what it was just given.
const MOMENT: Duration = Duration::from_millis(500);
const MOST_TOKENS: usize = 2000;

pub struct Background;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// A shell command
    start: Option<String>,
    /// A process's name, to read its output so far
    name: Option<String>,
    /// A line for its input
    write: Option<String>,
    stop: Option<bool>,
}

enum Wish {
    Start(String),
    Write(String, String),
    Stop(String),
    Read(String),
}

fn wish(call: &Call<'_>) -> Result<Wish> {
    let Arguments { start, name, write, stop } = call.parse()?;
    if let Some(command) = given(start) {
        ensure!(call.is_served, "only `crab gateway` keeps commands running in the background; use exec");
        return sandbox::check(call.store).map(|()| Wish::Start(command));
    }
    let name = given(name).context("give a command to `start`, or the `name` of a process")?;
    Ok(match write.filter(|line| !line.is_empty()) {
        _ if stop == Some(true) => Wish::Stop(name),
        Some(line) => Wish::Write(name, line),
        None => Wish::Read(name),
    })
}

#[async_trait::async_trait]
impl Tool for Background {
    fn about(&self) -> About {
        let description = "Run a long shell command in the background, read its output, write to it or stop it.";
        About::new::<Arguments>("process", description)
    }

    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        let stopping = object(json!({ "name": form::text(), "stop": { "type": "boolean" } }));
        Ok(Form { shapes: vec![object(json!({ "start": form::text() })), stopping], ..Form::default() })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        // For hours it could leave a page in `files/` that loads an address, and no sweep at its end would be in time.
        let may_leak = call.has_read_outside && call.worktree().is_none();
        let running = [Effect::Run(Confinement::Confined)].into_iter();
        Ok(match wish(call)? {
            Wish::Start(_) | Wish::Write(..) => {
                running.chain(may_leak.then_some(Effect::Network(Address::Chosen))).collect()
            }
            Wish::Stop(_) => vec![Effect::Write(Place::Scratch)],
            Wish::Read(_) => vec![Effect::Read],
        })
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(match wish(call)? {
            Wish::Start(command) => format!("start {} in the background, in the sandbox", quoted(&command)),
            Wish::Write(name, line) => format!("write {} to the process {}", quoted(&line), quoted(&name)),
            Wish::Stop(name) => format!("stop the process {}", quoted(&name)),
            Wish::Read(name) => format!("read the output of the process {}", quoted(&name)),
        })
    }

    fn scope(&self, _: &Call<'_>) -> Option<Scope> {
        Some(Scope::Tool("process".into()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let process = match wish(call)? {
            Wish::Start(command) => {
                let watched = call.notebook().await?.watch_files()?;
                let process =
                    call.processes.add(|| Process::start(call.store, &command, call.folder(), true, watched))?;
                let parcel = Event::Parcel { id: process.name.clone(), parcel: Parcel::Process { command } };
                call.session.append([parcel]).inspect_err(|_| process.stop())?;
                process
            }
            Wish::Write(name, line) => {
                let process = call.processes.get(&name)?;
                process.write(&format!("{}\n", line.trim_end_matches('\n'))).await?;
                process
            }
            Wish::Stop(name) => call.processes.get(&name).inspect(|process| process.stop())?,
            Wish::Read(name) => call.processes.get(&name)?,
        };
        let name = &process.name;
        let state = match tokio::time::timeout(MOMENT, process.end()).await {
            Err(_) => format!("Process {name} is running. You will be told when it ends, so do not wait for it."),
            Ok(end) => {
                // The session that started it needs no waking once it has seen the end.
                let is_own = |log: &crab_store::session::Log| log.processes().any(|(own, _)| own == name);
                call.session.append_if(is_own, [Event::Passed { id: name.clone() }])?;
                format!("Process {name} is over. {}", end.map_or("It was stopped.".into(), |end| end.to_string()))
            }
        };
        let output = process.output(call.store, MOST_TOKENS.min(call.model.room() / 5));
        Ok(Output::marked(format!("{state}\n{output}").trim_end().into(), !output.is_empty()))
    }
}
