//! The built-in models for embed and rerank.

use std::path::Path;

use anyhow::{Context, Result};
use crab_infer::EncoderFiles;
use crab_store::config::{Job, NamedModel};
use serde::de::DeserializeOwned;

use super::host::Host;
use super::hub::{FetchError, POOLING};
use super::queue;
use super::source::{self, canonical};
use super::worker::{Texts, Work};
use crate::{Billed, Model, ModelError, Profile, Reply, Request, Usage, Watch};

/// What plain `builtin` means: the first of these that is here already, or else that the hub gives.
pub const EMBEDDERS: [&str; 2] = [
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
];
pub const RERANKERS: [&str; 2] = ["cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", "cross-encoder/ms-marco-MiniLM-L6-v2"];
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const CONTEXT: usize = 512;

pub struct Encoder {
    settings: NamedModel,
    job: Job,
    host: Host,
}

impl Encoder {
    pub fn on(settings: &NamedModel, job: Job, host: Host) -> Self {
        Self { settings: settings.clone(), job, host }
    }

    /// Folders or repositories.
    fn names(&self) -> Vec<&str> {
        match self.settings.model.strip_prefix("builtin/") {
            Some(name) => vec![name],
            None if self.job == Job::Embed => EMBEDDERS.into(),
            None => RERANKERS.into(),
        }
    }

    /// Nothing while it has yet to be downloaded.
    fn files(&self, name: &str) -> Result<Option<EncoderFiles>> {
        // Another program may have fetched the weights alone, and the wrong pooling would go unnoticed.
        source::present(name, &self.host.hub, in_folder, |files| self.job == Job::Rerank || files.pooling.is_some())
    }

    fn present(&self) -> Result<Option<(&str, EncoderFiles)>> {
        self.names()
            .into_iter()
            .find_map(|name| self.files(name).transpose().map(|files| Ok((name, files?))))
            .transpose()
    }

    async fn download(&self, name: &str, watch: Watch<'_>) -> Result<(), FetchError> {
        let (job, hub) = (self.job, &self.host.hub);
        let needed = Vec::from_iter(FILES.into_iter().chain((job == Job::Embed).then_some(POOLING)));
        let notice = format!(
            "Downloading {name}, which helps to recall by meaning and runs on this machine. To do without it, set \
             jobs.{job} to off in config.yaml."
        );
        source::download(name, hub, &needed, notice, watch).await
    }

    async fn run<T: DeserializeOwned>(
        &self,
        question: Option<&str>,
        texts: &[&str],
        is_background: bool,
    ) -> Result<Billed<T>, ModelError> {
        let (_, files) = self.present()?.context("it is not downloaded yet")?;
        let texts = Texts { question: question.map(String::from), texts: texts.iter().map(|&it| it.into()).collect() };
        let value = queue::run(&self.host, Work::Encode(files, texts), is_background, &|_| ()).await?;
        Ok(Billed { value: Ok(value), usage: Usage::default(), written: None })
    }
}

#[async_trait::async_trait]
impl Model for Encoder {
    fn profile(&self) -> Profile {
        let name = self.present().ok().flatten().map_or(self.names()[0], |(name, _)| name);
        Profile::new(format!("builtin/{name}"), CONTEXT, 0, &self.settings, true)
    }

    async fn complete(&self, _: &Request, _: Watch<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::cannot(Job::Chat))
    }

    async fn fetch(&self, watch: Watch<'_>) -> Result<(), ModelError> {
        if self.present()?.is_some() {
            return Ok(());
        }
        let mut names = self.names().into_iter().peekable();
        while let Some(name) = names.next() {
            match self.download(name, watch).await {
                Err(FetchError::Refused { .. }) if names.peek().is_some() => {}
                Err(error) => return Err(error.into()),
                Ok(()) => break,
            }
        }
        // The first load prepares the weights, which no turn should wait for.
        self.run::<Vec<f32>>(None, &[], true).await.map(drop)
    }

    async fn embed(&self, texts: &[&str], is_background: bool) -> Result<Billed<Vec<Vec<f32>>>, ModelError> {
        self.run(None, texts, is_background).await
    }

    async fn rerank(&self, query: &str, texts: &[&str]) -> Result<Billed<Vec<f32>>, ModelError> {
        self.run(Some(query), texts, false).await
    }
}

fn in_folder(folder: &Path) -> Result<EncoderFiles> {
    let [config, tokenizer, weights] = FILES.map(|name| canonical(&folder.join(name)));
    let pooling = canonical(&folder.join(POOLING)).ok();
    Ok(EncoderFiles { config: config?, tokenizer: tokenizer?, weights: weights?, pooling })
}
