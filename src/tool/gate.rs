//! Decides whether a call may run.

use anyhow::{Result, bail};

use crate::session::Session;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Read,
    /// Writes what only this session reads.
    WriteScratch,
    /// Adds a note that waits for review.
    Propose,
    /// Changes what later sessions believe.
    WriteMemory {
        in_owners_words: bool,
    },
}

/// Leave to run one call. Only this module can make one.
pub struct Permit(());

#[derive(Debug, PartialEq)]
enum Verdict {
    Allow,
    Deny(&'static str),
}

fn verdict(effect: Effect, has_read_outside: bool) -> Verdict {
    match effect {
        Effect::WriteMemory { in_owners_words: false } if has_read_outside => {
            Verdict::Deny("this session has read outside content, so only the owner's exact words can be saved")
        }
        _ => Verdict::Allow,
    }
}

pub(super) fn admit(effect: Effect, session: &Session) -> Result<Permit> {
    match verdict(effect, session.log().has_read_outside()) {
        Verdict::Allow => Ok(Permit(())),
        Verdict::Deny(reason) => bail!("refused: {reason}"),
    }
}
