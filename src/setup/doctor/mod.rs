//! What `crab doctor` looks at. It repairs nothing.

pub mod accounts;
mod files;
mod finding;
mod meaning;
mod models;
mod vault;
pub mod web;

use std::path::PathBuf;

use anyhow::Result;
use crab_channels::{self as channel, Channel};
use crab_store::Store;
use crab_store::config::{Config, Home, UsageError, edit};
use crab_store::text::count;
use crab_store::workspace::Workspace;
use futures_util::future::join_all;

use crate::api::{self, Client};
use crate::runtime::Status;
use crate::sandbox;
use crate::tool::Servers;
pub use finding::{Finding, Level};
use finding::{in_time, or_ok};

pub use models::{adjustments, check as models, try_models};

/// `opened` is what came of opening the home as any other command does.
pub async fn examine(home: &Home, opened: Result<Client>) -> Vec<Finding> {
    let yaml = crab_store::text::read(&home.config_path()).unwrap_or_default();
    let mut findings = vec![match &opened {
        Ok(_) => Finding::ok("configuration", format!("{} is valid", home.config_path().display())),
        Err(error) if error.is::<UsageError>() => {
            let remedy = "Correct that, and run `crab doctor` again: models, channels and backlogs were not checked.";
            Finding::error("configuration", format!("{error:#}"), remedy)
        }
        Err(error) => Finding::unusable_home(error),
    }];
    let workspace =
        opened.as_ref().map_or_else(|_| likely_workspace(home, &yaml), |it| Some(it.store.workspace.clone()));
    findings.extend(files::permissions(home, &yaml, workspace.as_ref()));
    if let Ok(client) = &opened {
        findings.extend(examine_running(client).await);
        findings.extend(keychain(&client.store));
        findings.extend(plans(&client.store));
        findings.extend(vault::check(&client.store));
        findings.extend(web::check(&client.store, client.has_gateway().await));
    }
    findings.extend(workspace.iter().flat_map(files::workspace));
    let masker = opened.map_or_else(|_| super::secrets::masker(home, &yaml), |client| client.store.masker.clone());
    findings.iter_mut().for_each(|finding| finding.message = masker.mask(&finding.message));
    findings
}

async fn examine_running(client: &Client) -> Vec<Finding> {
    let status = in_time(client.ask_quietly(api::GetStatus)).await;
    let is_paused = status.as_ref().is_ok_and(|status| status.paused);
    let models = async {
        match is_paused {
            true => vec![Finding::warning("models", "crab is paused, so none was tried", "Run `crab resume`.")],
            false => {
                let mut findings = models(client.store.config.jobs.all(), &client.router).await;
                let coverage = status.as_ref().ok().and_then(|status| status.meaning);
                findings.extend(meaning::check(&client.memory.meaning.models, coverage).await);
                findings
            }
        }
    };
    let opened: Vec<_> = match channel::read(&client.store.home) {
        Ok(sections) => sections.iter().map(|(_, section)| section.open(&client.store)).collect(),
        Err(error) => vec![Err(error)],
    };
    let channels = join_all(opened.into_iter().map(check_channel));
    let servers = client.store.config.tools.mcp.keys().filter(|_| !is_paused);
    let servers = join_all(servers.map(|name| check_server(&client.store, name)));
    let accounts = accounts::check(&client.store, &client.memory.diary);
    let (mut findings, channels, accounts, servers) = tokio::join!(models, channels, accounts, servers);
    findings.extend(channels.into_iter().flatten().chain(accounts).chain(servers));
    findings.push(match sandbox::check(&client.store) {
        Ok(()) => Finding::ok("sandbox", "commands can be confined"),
        Err(error) => {
            let remedy = "Use a Linux kernel with Landlock, and keep the home and secrets out of what commands can read. \
                Until then, commands run unconfined, and only if you approve.";
            Finding::warning("sandbox", format!("{error:#}"), remedy)
        }
    });
    findings.extend(match status {
        Ok(status) => backlog(&status, !client.store.config.channels.names.is_empty()),
        Err(error) => vec![Finding::error("backlog", format!("{error:#}"), "Restart the gateway, if one runs.")],
    });
    findings
}

fn keychain(store: &Store) -> Vec<Finding> {
    let named = super::secrets::in_keychain(&store.config);
    let remedy = "A service can have it as a systemd credential. Anything else needs it in the keychain, unlocked.";
    let faults = named.iter().filter_map(|source| source.read(store.home.path()).err());
    let faults = faults.map(|fault| Finding::error("keychain", format!("{fault:#}"), remedy)).collect();
    if named.is_empty() { faults } else { or_ok(faults, "keychain", "it has each secret that is named") }
}

fn plans(store: &Store) -> impl Iterator<Item = Finding> {
    crate::plan::read_all(store).into_iter().filter_map(Result::err).map(|it| {
        Finding::error(
            "plans",
            format!("{}: {}", it.path.display(), it.cause),
            "It does not go on until you correct the file.",
        )
    })
}

/// For when the configuration as a whole cannot be read.
fn likely_workspace(home: &Home, yaml: &str) -> Option<Workspace> {
    let named = edit::values(yaml).unwrap_or_default().into_iter().find(|(keys, _)| *keys == ["workspace"]);
    let root =
        home.workspace_path(&Config { workspace: named.map(|(_, path)| PathBuf::from(path)), ..Config::default() });
    // An empty folder may be where a drive is not mounted.
    let is_in_use = |root: &PathBuf| root.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    Workspace::open(&root.ok().filter(is_in_use)?, home.id()).ok()
}

async fn check_channel(channel: Result<std::sync::Arc<dyn Channel>>) -> Vec<Finding> {
    let channel = match channel {
        Ok(channel) => channel,
        Err(error) => {
            // Reworded, or the masker would take what follows "token:" for a token.
            let message = format!("{error:#}").replacen(": ", " cannot be used: ", 1);
            return vec![Finding::error("channels", message, "Correct that; the gateway does not start without it.")];
        }
    };
    let (name, kind) = (channel.name(), channel::kind(channel.name()));
    let remedy = format!("Check the network, and the addresses and secrets under channels.{name} in config.yaml.");
    let mut findings = match in_time(channel.check()).await {
        Ok(faults) => {
            let faults = faults.into_iter().map(|fault| Finding::warning(name, fault, &remedy));
            faults.chain([Finding::ok(name, kind.map_or("", |kind| kind.proof))]).collect()
        }
        Err(error) => vec![Finding::error(name, format!("{error:#}"), remedy)],
    };
    if channel.owner_chats().is_empty() {
        let remedy = match kind.is_some_and(|kind| kind.pairing.is_some()) {
            true => format!("Run `crab pair {name}`."),
            false => format!("Set channels.{name}.owners."),
        };
        findings.push(Finding::warning(name, "it has no owner, so nobody is answered", remedy));
    }
    findings
}

async fn check_server(store: &Store, name: &str) -> Finding {
    match Servers::default().of(store, name).await {
        Ok(tools) => Finding::ok("mcp", format!("{name} offers {}", count(tools.len(), "tool"))),
        Err(error) => Finding::error("mcp", format!("{error:#}"), format!("Check tools.mcp.{name} in config.yaml.")),
    }
}

fn backlog(status: &Status, has_channels: bool) -> Vec<Finding> {
    let gateway = match &status.served_by {
        _ if let Some(fault) = &status.gateway_fault => Finding::error(
            "gateway",
            format!("it is running, and takes no messages: {fault}"),
            "Put the cause right. Channels keep what was sent meanwhile.",
        ),
        _ if status.gateway_running => Finding::ok("gateway", "it is running"),
        Some(home) => Finding::ok("gateway", format!("home {home} last served this workspace")),
        None if has_channels => Finding::warning(
            "gateway",
            "it is not running, so no channel is answered",
            "Run `crab service install --enable --start`, or `crab gateway`.",
        ),
        None => Finding::ok("gateway", "it is not running, and no channel is set up"),
    };
    let stuck = status
        .problems
        .iter()
        .map(|problem| Finding::error("backlog", problem, "Put the cause right, then run `crab learn`."));
    let waiting = [
        (status.unanswered, "message", "answer", "A running gateway answers them, and so does `crab learn`."),
        (
            status.undelivered,
            "answer",
            "deliver",
            "A running gateway sends them; `crab status` shows what holds it up.",
        ),
        (status.unlearned, "session", "learn", "Run `crab learn`."),
    ];
    let waiting = waiting.into_iter().filter(|(number, ..)| *number > 0);
    let waiting = waiting.map(|(number, noun, verb, remedy)| {
        Finding::warning("backlog", format!("{} to {verb}", count(number, noun)), remedy)
    });
    [gateway].into_iter().chain(or_ok(stuck.chain(waiting).collect(), "backlog", "nothing is waiting")).collect()
}
