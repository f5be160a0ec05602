//! Which of the homes that share a workspace serves its channels.

use anyhow::{Result, ensure};
use crab_store::clock::Clock;
use crab_store::workspace::{StateLog, Workspace};
use serde::{Deserialize, Serialize};

use super::sessions::Sessions;

#[derive(Serialize, Deserialize)]
struct Claim {
    home: String,
}

fn claims(workspace: &Workspace) -> StateLog<Claim> {
    StateLog::new(workspace, "serving")
}

/// The home that serves the workspace, if there is one and it is not this one.
pub fn other_home(workspace: &Workspace) -> Result<Option<String>> {
    Ok(claims(workspace).last(|_| true)?.map(|last| last.value.home).filter(|home| home != workspace.home_id()))
}

/// The workspace that this process has claimed, if it has.
#[derive(Default)]
pub struct Serving(Option<Workspace>);

impl Serving {
    /// A home that has never served takes over. One that was taken over from needs `take_over`.
    pub fn claim(workspace: &Workspace, clock: &Clock, sessions: &Sessions, take_over: bool) -> Result<Self> {
        let (claims, home, replaced) = (claims(workspace), workspace.home_id(), other_home(workspace)?);
        sessions.gather_copies(true);
        let has_served = claims.last(|claim| claim.home == home)?.is_some();
        ensure!(
            take_over || !has_served || replaced.is_none(),
            "another home has taken over this workspace; to serve it from here again, run `crab gateway --take-over`"
        );
        if replaced.is_some() || !has_served {
            claims.append(clock.now(), Claim { home: home.into() })?;
        }
        sessions.adopt(|log| !log.header.conversation.is_local() || replaced.as_deref() == Some(log.home()))?;
        Ok(Self(Some(workspace.clone())))
    }

    pub fn is_here(&self) -> bool {
        self.0.is_some()
    }

    /// Checked before each thing that is done, so that two homes do not both answer.
    pub fn ensure_not_replaced(&self) -> Result<()> {
        let other = self.0.as_ref().map(other_home).transpose()?.flatten();
        ensure!(other.is_none(), "another home has taken over this workspace, so this gateway stops");
        Ok(())
    }
}
