//! Asking the two models. No secret goes to them, and nothing does while crab is paused.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crab_model::{Answer, Failure, ModelError, Router, Watch};
use crab_recall::{Backlog, Index, Passage, yardstick};
use crab_store::config::Job;
use crab_store::{Store, pause};
use serde::{Deserialize, Serialize};

/// Texts in one request.
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub passages: usize,
    /// Those of them that have their vectors.
    pub indexed: usize,
}

impl From<&Backlog> for Coverage {
    fn from(backlog: &Backlog) -> Self {
        Self { passages: backlog.total, indexed: backlog.total - backlog.lacking }
    }
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} of {} indexed", self.indexed, crab_store::text::count(self.passages, "passage"))
    }
}

pub struct Models {
    pub store: Arc<Store>,
    pub index: Arc<Index>,
    pub router: Arc<Router>,
}

impl Models {
    pub fn has(&self, job: Job) -> bool {
        !self.store.config.jobs.models(job).is_empty()
    }

    pub fn has_any(&self) -> bool {
        Job::OF_RECALL.into_iter().any(|job| self.has(job))
    }

    fn ensure_not_paused(&self) -> Result<()> {
        ensure!(!pause::is_on(&self.store.workspace)?, "crab is paused");
        Ok(())
    }

    /// The model that embeds unless it fails.
    pub fn embedder(&self) -> Result<String> {
        Ok(self.router.profiles(Job::Embed, None)?.swap_remove(0).id)
    }

    /// Nothing if `embed` is off.
    pub fn coverage(&self) -> Result<Option<Coverage>> {
        let Ok(model) = self.embedder() else { return Ok(None) };
        let known = self.index.vectors.keys(&model)?;
        let backlog = self.index.backlog(|key| known.contains(&key), true, 0)?;
        Ok(Some(Coverage::from(&backlog)))
    }

    pub async fn fetch(&self, job: Job, watch: Watch<'_>) -> Result<()> {
        self.ensure_not_paused()?;
        Ok(self.router.fetch(job, watch).await?)
    }

    /// The model that answered, and a vector for each text. It is empty for a text that is refused where others are not.
    async fn embed_what_it_takes(&self, texts: &[&str], is_background: bool) -> Result<(String, Vec<Vec<f32>>)> {
        let masked: Vec<String> = texts.iter().map(|text| self.store.masker.mask(text)).collect();
        let (mut rest, mut batch) = (&Vec::from_iter(masked.iter().map(String::as_str))[..], BATCH);
        let (mut models, mut vectors) = (BTreeSet::new(), Vec::new());
        while !rest.is_empty() {
            self.ensure_not_paused()?;
            let (some, others) = rest.split_at(batch.min(rest.len()));
            let answer = match self.router.embed(some, is_background).await {
                // Some providers take only a few at a time.
                Err(failure) if is_refusal(&failure) && some.len() > 1 => {
                    batch = some.len() / 2;
                    continue;
                }
                Err(failure) if is_refusal(&failure) => {
                    let another = self.router.embed(&yardstick()[..1], is_background).await?;
                    Answer { value: vec![Vec::new()], ..another }
                }
                answer => answer?,
            };
            models.insert(answer.profile.id);
            vectors.extend(answer.value);
            rest = others;
        }
        let widths: BTreeSet<usize> = vectors.iter().map(Vec::len).filter(|width| *width > 0).collect();
        ensure!(models.len() < 2 && widths.len() < 2, "another model took over");
        Ok((models.pop_first().context("there is nothing to embed")?, vectors))
    }

    /// The model that answered, and a vector for each text.
    pub async fn embed(&self, texts: &[&str], is_background: bool) -> Result<(String, Vec<Vec<f32>>)> {
        let (model, vectors) = self.embed_what_it_takes(texts, is_background).await?;
        ensure!(vectors.iter().all(|vector| !vector.is_empty()), "{model} refused the text");
        Ok((model, vectors))
    }

    /// Puts the model that answers on the index's scale, and returns its name.
    pub async fn measure(&self, is_background: bool) -> Result<String> {
        let (model, vectors) = self.embed(&yardstick(), is_background).await?;
        self.index.vectors.measure(&model, &vectors).map(|()| model)
    }

    /// Embeds passages and keeps their vectors. One that the model refuses is left to keywords, and not sent again.
    pub async fn index(&self, passages: &[Passage], is_background: bool) -> Result<(String, Vec<Vec<f32>>)> {
        let pieces: Vec<&str> = passages.iter().flat_map(|passage| &passage.pieces).map(String::as_str).collect();
        let (model, vectors) = self.embed_what_it_takes(&pieces, is_background).await?;
        let width = self.index.vectors.width(&model);
        if width.is_none_or(|width| vectors.iter().any(|vector| ![0, width].contains(&vector.len()))) {
            self.measure(is_background).await?;
        }
        self.index.keep_vectors(&model, passages, &vectors)?;
        Ok((model, vectors))
    }

    pub async fn rerank(&self, question: &str, texts: &[String]) -> Result<(String, Vec<f32>)> {
        self.ensure_not_paused()?;
        let masked: Vec<String> = texts.iter().map(|text| self.store.masker.mask(text)).collect();
        let (question, texts) =
            (self.store.masker.mask_prose(question), Vec::from_iter(masked.iter().map(String::as_str)));
        let answer = self.router.rerank(&question, &texts).await?;
        Ok((answer.profile.id, answer.value))
    }
}

fn is_refusal(failure: &Failure) -> bool {
    matches!(failure.error, ModelError::Rejected(_) | ModelError::Overflow(_))
}
