//! What crab does or may do without asking: `/permissions` and `/agents`.

use anyhow::{Result, bail, ensure};
use crab_store::Store;
use crab_store::session::Log;
use crab_store::workspace::Workspace;

use crate::runtime::Errands;
use crate::tool::{Disarmer, permissions};

pub fn permissions(store: &Store, words: &str) -> Result<String> {
    match words.split_once(' ').unwrap_or((words, "")) {
        ("", _) => Ok(permissions::listing(store, &permissions::list(&store.workspace)?, "/permissions revoke")),
        (verb, name) if verb.eq_ignore_ascii_case("revoke") => permissions::revoke(store, name),
        _ => bail!("Send /permissions to see them, or /permissions revoke and a name."),
    }
}

pub fn agents(errands: &Errands, workspace: &Workspace, words: &str) -> Result<String> {
    errands.pass_on()?;
    if let Some(name) = words.to_lowercase().strip_prefix("cancel") {
        ensure!(errands.cancel_subagent(name.trim())?, "No subagent of that name is at work. /agents lists them.");
        return Ok("Cancelled.".into());
    }
    // A model may have written a task after reading outside content.
    let line = |(name, task): (String, String)| format!("- {name}: {}\n", Disarmer::default().phrase(&task));
    Ok(match Log::subagents(workspace).into_iter().map(line).collect::<String>() {
        lines if lines.is_empty() => "No subagent is at work.".into(),
        lines => lines + "To stop one, send /agents cancel and its name.",
    })
}
