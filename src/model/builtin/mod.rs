//! The model that needs no account and no other program: it runs on the CPU, in a child process.

use std::path::PathBuf;

use super::{Model, ModelError, Profile, Reply, Request, Watch};
use crate::config::NamedModel;

pub struct Builtin {
    settings: NamedModel,
    program: PathBuf,
}

impl Builtin {
    /// `program` is the crab binary.
    pub fn new(settings: &NamedModel, program: PathBuf) -> Self {
        Self { settings: settings.clone(), program }
    }

    pub fn profile(&self) -> Profile {
        Profile {
            id: self.settings.model.clone(),
            context: self.settings.context.unwrap_or(4096),
            max_tokens: self.settings.max_tokens.unwrap_or(512),
            small: self.settings.small.unwrap_or(true),
        }
    }
}

#[async_trait::async_trait]
impl Model for Builtin {
    async fn complete(&self, _: &Request, _: Watch<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::Unavailable(format!("{} cannot run a model yet", self.program.display())))
    }
}

/// What `crab infer` runs.
pub fn serve() -> anyhow::Result<()> {
    anyhow::bail!("this build cannot run a model yet")
}
