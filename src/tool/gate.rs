//! Decides whether a call may run. `docs/security.md` has the table in words.

use serde::{Deserialize, Serialize};

use crate::config::{Policy, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Write(Place),
    Run(Confinement),
    Network(Address),
    Send,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// `files/` and the scratchpad, which count as outside content when they are read back.
    Scratch,
    /// A note that waits for review.
    Review,
    /// A note or a plain reminder in the words of the owner's current message.
    OwnersWords,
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
    /// The search engine, a link from the owner or a search, or an MCP tool that the owner allowed.
    Expected,
    /// The model chose it, and could have put anything into it.
    Chosen,
}

impl Effect {
    /// Why the owner is asked.
    fn reason(self, usual: Verdict) -> &'static str {
        match self {
            Self::Run(Confinement::Unconfined) => "It runs outside the sandbox, with all of your rights.",
            Self::Write(Place::Instructions) => "It changes what I follow in later sessions.",
            Self::Write(Place::Folder) => "It changes a file outside files/.",
            Self::Destroy => "It may overwrite or delete something.",
            _ if usual == Verdict::Ask => "Your policy says to ask.",
            Self::Write(_) => "It changes memory, and this session has read someone else's text.",
            _ => "It could carry data out, and this session has read someone else's text.",
        }
    }

    /// The verdict before, and after, a session has read outside content.
    fn verdicts(self, policy: &Policy) -> (Verdict, Verdict) {
        use Verdict::{Allow, Ask};
        let (rule, usual, exposed) = match self {
            Self::Read => (policy.read, Allow, Allow),
            Self::Write(Place::Scratch | Place::Review | Place::OwnersWords) => (policy.write, Allow, Allow),
            Self::Write(Place::Memory) => (policy.write, Allow, Ask),
            Self::Write(Place::Folder) => (policy.write, Ask, Ask),
            Self::Write(Place::Instructions) => (policy.write.max(Some(Ask)), Ask, Ask),
            Self::Run(Confinement::Confined) => (policy.run, Allow, Allow),
            Self::Run(Confinement::Unconfined) => (policy.run.max(Some(Ask)), Ask, Ask),
            Self::Network(Address::Expected) => (policy.network, Allow, Allow),
            Self::Network(Address::Chosen) => (policy.network, Allow, Ask),
            Self::Send => (policy.send, Allow, Ask),
            Self::Destroy => (policy.destroy, Ask, Ask),
        };
        let usual = rule.unwrap_or(usual);
        (usual, usual.max(exposed))
    }
}

/// Leave to run one call. Only this module can make one.
pub struct Permit(Vec<Effect>);

impl Permit {
    pub(super) fn covers(&self, effect: Effect) -> bool {
        self.0.contains(&effect)
    }
}

/// Who stands behind a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    /// A subagent, a scheduled job or another program made it.
    Absent,
    Present,
    HasApproved,
}

pub(super) enum Admission {
    Granted(Permit),
    Ask(&'static str),
    Refused(String),
}

pub(super) fn admit(effects: &[Effect], has_read_outside: bool, owner: Owner, policy: &Policy) -> Admission {
    let each = effects.iter().map(|effect| {
        let (usual, exposed) = effect.verdicts(policy);
        (if has_read_outside { exposed } else { usual }, effect.reason(usual))
    });
    match (each.max().unwrap_or((Verdict::Deny, "")), owner) {
        ((Verdict::Allow, _), _) | ((Verdict::Ask, _), Owner::HasApproved) => {
            Admission::Granted(Permit(effects.into()))
        }
        ((Verdict::Ask, reason), Owner::Present) => Admission::Ask(reason),
        ((Verdict::Ask, reason), Owner::Absent) => {
            Admission::Refused(format!("refused: it needs approval, and there is nobody to ask. {reason}"))
        }
        ((Verdict::Deny, _), _) => Admission::Refused("refused: the owner's policy forbids it".into()),
    }
}
