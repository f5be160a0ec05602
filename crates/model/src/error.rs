//! Why a call failed, and what that says about trying again.

use std::time::Duration;

use crab_store::config::Job;
use serde::{Deserialize, Serialize};

const REFUSED_KEY: &str = "its key was refused";

/// Each message names the cause and holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum ModelError {
    /// Worth another try soon.
    #[error("{cause}")]
    Passing { cause: String, retry_after: Option<Duration>, trouble: Trouble },
    /// No request will work until something changes: a refused key, a spent quota or budget, a missing model.
    #[error("{0}")]
    Unavailable(String),
    /// The prompt is too long for the model.
    #[error("{0}")]
    Overflow(String),
    /// This request will not work, though another may.
    #[error("{0}")]
    Rejected(String),
}

/// What a passing error says about the request that met it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trouble {
    /// The provider is down or busy, whatever it is asked.
    Outage,
    /// It took the request and broke down, which the request may have caused.
    Breakdown,
    /// The provider works, and the model wrote nothing that can be used.
    Blunder,
    /// It kept crab waiting for too long.
    Silence,
}

impl Trouble {
    pub(super) fn error(self, cause: impl Into<String>) -> ModelError {
        ModelError::Passing { cause: cause.into(), retry_after: None, trouble: self }
    }
}

/// What goes wrong in crab while it builds a request is no fault of the model's, and may pass.
impl From<anyhow::Error> for ModelError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Unavailable(format!("{error:#}")))
    }
}

impl ModelError {
    /// Whether the same call may work later.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Passing { .. } | Self::Unavailable(_))
    }

    pub(super) fn cannot(job: Job) -> Self {
        Self::Unavailable(format!("it cannot {job}, as providers of kind openai can"))
    }

    pub(super) fn refused_key(cause: &str) -> Self {
        Self::Unavailable(format!("{REFUSED_KEY}: {cause}"))
    }

    /// If so, no other model of that provider will do better.
    pub fn is_refused_key(&self) -> bool {
        matches!(self, Self::Unavailable(cause) if cause.contains(REFUSED_KEY))
    }

    pub(super) fn silence(length: Duration) -> Self {
        let seconds = crab_store::text::count(length.as_secs_f64().ceil() as usize, "second");
        Trouble::Silence.error(format!("it said nothing for {seconds} (a model's `patience` sets that)"))
    }

    pub(super) fn is(&self, wanted: Trouble) -> bool {
        matches!(self, Self::Passing { trouble, .. } if *trouble == wanted)
    }

    /// The same kind of error in other words.
    pub(super) fn reworded(self, cause: String) -> Self {
        match self {
            Self::Passing { retry_after, trouble, .. } => Self::Passing { cause, retry_after, trouble },
            Self::Unavailable(_) => Self::Unavailable(cause),
            Self::Overflow(_) => Self::Overflow(cause),
            Self::Rejected(_) => Self::Rejected(cause),
        }
    }
}
