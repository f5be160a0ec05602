//! The built-in model for transcribe.

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_infer::WhisperFiles;
use crab_store::config::{Job, NamedModel};

use super::host::Host;
use super::queue;
use super::source::{self, canonical};
use super::worker::{Spoken, Work};
use crate::{Billed, Model, ModelError, Profile, Recording, Reply, Request, Usage, Watch};

/// What plain `builtin` means.
const LISTENER: &str = "openai/whisper-small";
const FILES: [&str; 4] = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"];
const CONTEXT: usize = 448;

pub struct Speech {
    settings: NamedModel,
    host: Host,
}

impl Speech {
    pub fn on(settings: &NamedModel, host: Host) -> Self {
        Self { settings: settings.clone(), host }
    }

    /// A folder or a repository.
    fn name(&self) -> &str {
        self.settings.model.strip_prefix("builtin/").unwrap_or(LISTENER)
    }

    async fn files(&self, watch: Watch<'_>) -> Result<WhisperFiles, ModelError> {
        let (name, hub) = (self.name(), &self.host.hub);
        let present = || source::present(name, hub, in_folder, |_| true);
        if let Some(files) = present()? {
            return Ok(files);
        }
        let notice = format!(
            "I am downloading {name}, which hears recordings on this machine. That happens once, and takes a while."
        );
        source::download(name, hub, &FILES, notice, watch).await?;
        Ok(present()?.context("it was not downloaded")?)
    }
}

#[async_trait::async_trait]
impl Model for Speech {
    fn profile(&self) -> Profile {
        Profile::new(format!("builtin/{}", self.name()), CONTEXT, 0, &self.settings, true)
    }

    async fn complete(&self, _: &Request, _: Watch<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::cannot(Job::Chat))
    }

    async fn transcribe(&self, recording: &Recording, watch: Watch<'_>) -> Result<Billed<String>, ModelError> {
        let spoken = Spoken { base64: BASE64_STANDARD.encode(&recording.bytes), names: recording.names.clone() };
        let words = queue::run(&self.host, Work::Transcribe(self.files(watch).await?, spoken), false, watch).await?;
        Ok(Billed { value: Ok(words), usage: Usage::default(), written: None })
    }
}

fn in_folder(folder: &Path) -> Result<WhisperFiles> {
    let [config, generation, tokenizer, weights] = FILES.map(|name| canonical(&folder.join(name)));
    Ok(WhisperFiles { config: config?, generation: generation?, tokenizer: tokenizer?, weights: weights? })
}
