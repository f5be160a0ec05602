//! A child process and all that it starts.

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// They are killed when this is dropped.
pub struct Group {
    pub child: Child,
    pub leader: Option<Pid>,
}

impl Group {
    pub fn start(command: &mut Command) -> std::io::Result<Self> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        Ok(Self { leader: child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)), child })
    }

    pub fn kill(&mut self) {
        let _ = self.leader.take().map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
