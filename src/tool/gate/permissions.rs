//! Standing permissions, in `state/permissions`. Only the owner's answer to a question makes one.

use anyhow::{Result, ensure};
use crab_store::Store;
use crab_store::content::Words;
use crab_store::session::Log;
use crab_store::workspace::{Record, StateLog, Workspace};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quoted;

pub const TOPIC: &str = "permissions";

/// Whom a call reaches, where that is narrow enough to be allowed beyond one call. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "name", rename_all = "snake_case")]
pub enum Scope {
    Host(#[schemars(with = "Words")] String),
    /// The owner's search engine.
    Search,
    /// `server/tool`.
    Tool(String),
}

impl Scope {
    pub fn name(&self) -> &str {
        match self {
            Self::Host(name) | Self::Tool(name) => name,
            Self::Search => "search",
        }
    }

    /// What it lets crab do.
    pub fn deed(&self) -> String {
        match self {
            Self::Host(host) => format!("open any address at {}", quoted(host)),
            Self::Search => "search the web for anything".into(),
            Self::Tool(name) => format!("call {} with anything", quoted(name)),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    scope: Scope,
    /// It holds in this session alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    /// Otherwise it takes back all that came before for this scope.
    allowed: bool,
}

#[derive(Serialize)]
pub struct Permission {
    pub name: String,
    pub allows: String,
    pub session: Option<String>,
    pub since: Timestamp,
}

fn log(workspace: &Workspace) -> StateLog<Entry> {
    StateLog::new(workspace, TOPIC)
}

/// Those that were not taken back, oldest first.
fn granted(workspace: &Workspace) -> Result<Vec<Record<Entry>>> {
    let mut granted: Vec<Record<Entry>> = Vec::new();
    for record in log(workspace).since(Timestamp::MIN)? {
        let Entry { scope, session, allowed } = &record.value;
        granted.retain(|old| old.value.scope != *scope || (*allowed && old.value.session != *session));
        if *allowed {
            granted.push(record);
        }
    }
    Ok(granted)
}

pub fn covers(workspace: &Workspace, session: &str, scope: &Scope) -> Result<bool> {
    let holds = |entry: &Entry| entry.scope == *scope && entry.session.as_deref().is_none_or(|own| own == session);
    Ok(granted(workspace)?.iter().any(|record| holds(&record.value)))
}

/// For good, or for one session. Returns the receipt.
pub fn grant(store: &Store, scope: Scope, session: Option<&str>) -> Result<String> {
    let span = if session.is_some() { "Until this session ends" } else { "From now on" };
    let receipt = format!("{span} I may {} without asking. /permissions takes that back.", scope.deed());
    let entry = Entry { scope, session: session.map(String::from), allowed: true };
    log(&store.workspace).append(store.clock.now(), entry).map(|()| receipt)
}

fn standing(workspace: &Workspace) -> Result<Vec<Record<Entry>>> {
    let is_open = |session: &str| {
        Log::find(workspace, session).is_ok_and(|log| log.closed().is_none() || log.is_errand_under_way())
    };
    let mut granted = granted(workspace)?;
    granted.retain(|record| record.value.session.as_deref().is_none_or(is_open));
    Ok(granted)
}

pub fn list(workspace: &Workspace) -> Result<Vec<Permission>> {
    let each = standing(workspace)?.into_iter().map(|Record { time, value: Entry { scope, session, .. } }| {
        Permission { name: scope.name().into(), allows: scope.deed(), session, since: time }
    });
    Ok(each.collect())
}

/// `command` is how the reader takes one back.
pub fn listing(store: &Store, permissions: &[Permission], command: &str) -> String {
    let Some(first) = permissions.first() else { return "I have no standing permissions.".into() };
    let lines = permissions.iter().map(|it| {
        let span = it.session.as_ref().map_or("for good".into(), |session| format!("until session {session} ends"));
        format!("- {}, {span} (given {})\n", it.allows, store.clock.local(it.since).date())
    });
    let (lines, example) = (lines.collect::<String>(), quoted(&format!("{command} {}", first.name)));
    format!("Without asking, I may:\n{lines}\nTake one back by name, as in {example}; “all” works too.")
}

/// Takes back the permissions of this name, or "all". Returns the receipt.
pub fn revoke(store: &Store, name: &str) -> Result<String> {
    let name = name.trim().trim_matches('`');
    let mut scopes: Vec<Scope> = Vec::new();
    for Record { value: Entry { scope, .. }, .. } in standing(&store.workspace)? {
        if ["all", scope.name()].iter().any(|own| own.eq_ignore_ascii_case(name)) && !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    ensure!(!scopes.is_empty(), "No standing permission is called “{name}”.");
    let lines: Vec<String> =
        scopes.iter().map(|scope| format!("I may no longer {} without asking.", scope.deed())).collect();
    let time = store.clock.now();
    let taken = scopes.into_iter().map(|scope| Record { time, value: Entry { scope, session: None, allowed: false } });
    log(&store.workspace).append_all(taken.collect()).map(|()| lines.join("\n"))
}
