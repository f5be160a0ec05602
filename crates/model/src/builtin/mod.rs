//! The model that needs no account and no other program: it runs on the CPU, in a child process.
//!
//! The caller's process finds the weights (`source`, `hub`) and minds the child (`queue`, `process`). The
//! child (`worker`) has `crab_infer` load them and answer. The models for recall (`encoder`) and for
//! `speech` have children of their own.

mod encoder;
mod host;
mod hub;
mod process;
mod queue;
mod source;
mod speech;
mod worker;

use std::sync::OnceLock;

use anyhow::Context;
use crab_store::config::{Home, NamedModel};

pub use self::encoder::{EMBEDDERS, Encoder, RERANKERS};
pub use self::host::Host;
use self::host::private_caches;
pub use self::hub::Hub;
pub use self::source::{PREFERRED, STAND_IN};
pub use self::speech::Speech;
pub use self::worker::serve;
use super::{Model, ModelError, Profile, Reply, Request, Watch};

const CONTEXT: usize = 8192;
const MAX_TOKENS: usize = 512;
/// Low, because a small model that improvises misquotes its memory.
const TEMPERATURE: f64 = 0.2;

pub struct Builtin {
    settings: NamedModel,
    host: Host,
    /// The repository that plain `builtin` turned out to mean.
    chosen: OnceLock<&'static str>,
}

impl Builtin {
    pub fn on(settings: &NamedModel, host: Host) -> Self {
        Self { settings: settings.clone(), host, chosen: OnceLock::new() }
    }

    fn named(&self) -> Option<&str> {
        self.settings.model.strip_prefix("builtin/").or_else(|| self.chosen.get().copied())
    }

    async fn weights(&self, watch: Watch<'_>) -> Result<source::Weights, ModelError> {
        if let Some(name) = self.named() {
            return Ok(source::find(name, &self.host.hub, watch).await?);
        }
        let (name, weights) = source::find_default(&self.host, watch).await?;
        self.chosen.get_or_init(|| name);
        Ok(weights)
    }
}

#[async_trait::async_trait]
impl Model for Builtin {
    fn profile(&self) -> Profile {
        let context = self.settings.context.unwrap_or(CONTEXT);
        let id = format!("builtin/{}", self.named().unwrap_or_else(|| source::likely_default(&self.host.hub)));
        let max_tokens = self.settings.max_tokens.unwrap_or(MAX_TOKENS.min(context / 4));
        Profile::new(id, context, max_tokens, &self.settings, true)
    }

    async fn complete(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let profile = self.profile();
        let chat = worker::Chat {
            request: request.clone(),
            context: profile.context,
            max_tokens: request.max_tokens.unwrap_or(usize::MAX).min(profile.max_tokens),
            temperature: self.settings.temperature.unwrap_or(TEMPERATURE) as f32,
        };
        let work = worker::Work::Chat(self.weights(watch).await?, Box::new(chat));
        queue::run(&self.host, work, request.is_background, watch).await
    }
}

/// Drops every attention cache that may hold the owner's words, on disk and in this process's children.
pub fn forget(home: &Home) -> anyhow::Result<()> {
    let folder = private_caches(home);
    queue::forget(&folder);
    match std::fs::remove_dir_all(&folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", folder.display())),
    }
}
