//! Decides whether a call may run. `docs/security.md` has the table in words.

use crab_store::config::{Policy, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Write(Place),
    Run(Confinement),
    Network(Address),
    Send,
    /// A mail or an invitation reaches another person, and cannot be taken back.
    Notify,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// `files/`, the scratchpad and a plan's worktree, which count as outside content when they are read back.
    Scratch,
    /// A note that waits for review.
    Review,
    /// A note or a plain reminder in the words of the owner's current message.
    OwnersWords,
    /// A reminder, a task or a list. The owner is shown the change and can take it back, and its words are marked.
    Marked,
    /// The owner's own chat or mailbox.
    Inbox,
    /// Anything else that later sessions believe or do.
    Memory,
    /// Identity and skills, which later sessions obey.
    Instructions,
    /// A folder that the owner added.
    Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    Confined,
    Unconfined,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    /// The owner's words, a link that was read, or an MCP tool that the owner allowed.
    Expected,
    /// The model chose it, and could have put anything into it.
    Chosen,
}

impl Effect {
    /// Why the owner is asked, unless what would happen says so itself.
    fn reason(self, usual: Verdict) -> &'static str {
        match self {
            Self::Run(Confinement::Unconfined) | Self::Write(Place::Instructions | Place::Folder) => "",
            Self::Notify => "That reaches someone else.",
            Self::Destroy => "It may overwrite or delete something.",
            _ if usual == Verdict::Ask => "Your policy says to ask.",
            Self::Write(_) => "I ask because I have read someone else's text.",
            _ => "It could carry data out, and I have read someone else's text.",
        }
    }

    /// The verdict before, and after, a session has read outside content.
    fn verdicts(self, policy: &Policy) -> (Verdict, Verdict) {
        use Verdict::{Allow, Ask};
        let (rule, usual, exposed) = match self {
            Self::Read => (policy.read, Allow, Allow),
            Self::Write(Place::Scratch | Place::Review | Place::OwnersWords | Place::Marked) => {
                (policy.write, Allow, Allow)
            }
            Self::Write(Place::Inbox) => (policy.send, Allow, Allow),
            Self::Write(Place::Memory) => (policy.write, Allow, Ask),
            Self::Write(Place::Folder) => (policy.write, Ask, Ask),
            Self::Write(Place::Instructions) => (policy.write.max(Some(Ask)), Ask, Ask),
            Self::Run(Confinement::Confined) => (policy.run, Allow, Allow),
            Self::Run(Confinement::Unconfined) => (policy.run.max(Some(Ask)), Ask, Ask),
            Self::Network(Address::Expected) => (policy.network, Allow, Allow),
            Self::Network(Address::Chosen) => (policy.network, Allow, Ask),
            Self::Send => (policy.send, Allow, Ask),
            Self::Notify => (policy.send.max(Some(Ask)), Ask, Ask),
            Self::Destroy => (policy.destroy, Ask, Ask),
        };
        let usual = rule.unwrap_or(usual);
        (usual, usual.max(exposed))
    }
}

/// Leave to run one call. Only this module can make one.
pub struct Permit {
    effects: Vec<Effect>,
    owner: Owner,
}

impl Permit {
    pub fn covers(&self, effect: Effect) -> bool {
        self.effects.contains(&effect)
    }

    /// Whether it rests on a standing permission, which the call must stay within.
    pub fn is_standing(&self) -> bool {
        self.owner == Owner::HasPermitted
    }
}

/// What the owner has said of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    HasNotSaid,
    /// A standing permission covers whom it reaches. That allows nothing at home.
    HasPermitted,
    HasApproved,
}

pub enum Admission {
    Granted(Permit),
    Ask(&'static str),
    Refused,
}

pub fn admit(effects: &[Effect], has_read_outside: bool, owner: Owner, policy: &Policy) -> Admission {
    let each = effects.iter().map(|effect| {
        let (usual, exposed) = effect.verdicts(policy);
        let is_answered = match owner {
            Owner::HasNotSaid => false,
            Owner::HasPermitted => matches!(effect, Effect::Network(_) | Effect::Destroy),
            Owner::HasApproved => true,
        };
        match if has_read_outside { exposed } else { usual } {
            Verdict::Ask if is_answered => (Verdict::Allow, ""),
            verdict => (verdict, effect.reason(usual)),
        }
    });
    match each.max().unwrap_or((Verdict::Deny, "")) {
        (Verdict::Allow, _) => Admission::Granted(Permit { effects: effects.into(), owner }),
        (Verdict::Ask, reason) => Admission::Ask(reason),
        (Verdict::Deny, _) => Admission::Refused,
    }
}
