//! Ranking for one question, with as much help from the models as comes in time.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use crab_recall::{QUESTION_TOKENS, Sense};
use crab_store::config::Job;
use crab_store::mutex::lock;
use crab_store::text;
use tokio::time::{Instant, timeout_at};

use super::models::{Coverage, Models};

/// A model that has failed twice in a row is not asked for so long.
const REST: Duration = Duration::from_mins(2);

/// How long the models are waited for, and how much that is not indexed yet is embedded on the way.
#[derive(Clone, Copy)]
pub struct Haste {
    pub patience: Duration,
    fresh_passages: usize,
    fresh_tokens: usize,
    with_replies: bool,
}

impl Haste {
    pub const TURN: Self =
        Self { patience: Duration::from_secs(2), fresh_passages: 12, fresh_tokens: 200, with_replies: false };
    pub const SEARCH: Self =
        Self { patience: Duration::from_secs(15), fresh_passages: 200, fresh_tokens: 4000, with_replies: true };
}

pub struct Meaning {
    pub models: Models,
    /// Each job's failures in a row, and when the last was.
    failures: Mutex<HashMap<Job, (u32, Duration)>>,
}

impl Meaning {
    pub fn new(models: Models) -> Self {
        Self { models, failures: Mutex::default() }
    }

    /// What `rank` makes of the question, and a line on the part of each job that is on. With a reranker it is called
    /// twice: for the texts that are to be judged, and then with the verdicts.
    pub async fn find<T>(
        &self,
        question: &str,
        haste: Haste,
        rank: impl Fn(&Sense) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let (mut sense, mut parts) = (Sense::default(), Vec::new());
        let (question, deadline) = (text::one_line(&ends(question)), Instant::now() + haste.patience);
        let is_asked = |job| !question.is_empty() && self.models.has(job);
        if is_asked(Job::Embed) {
            match self.in_time(Job::Embed, deadline, self.sense(&question, haste)).await {
                Ok((found, part)) => (sense, parts) = (found, vec![format!("embed: {part}")]),
                Err(error) => parts.push(format!("embed: not used, so keywords alone found these: {error:#}")),
            }
        }
        if !is_asked(Job::Rerank) {
            return Ok((rank(&sense)?, parts));
        }
        sense.expect_verdicts();
        let (ranked, texts) = (rank(&sense)?, sense.shortlist());
        if texts.is_empty() {
            parts.push("rerank: there was nothing to put in order".into());
            return Ok((ranked, parts));
        }
        match self.in_time(Job::Rerank, deadline, self.models.rerank(&question, &texts)).await {
            Ok((model, scores)) => {
                parts.push(format!("rerank: {model} judged {}", text::count(texts.len(), "candidate")));
                sense.take_verdicts(texts, &scores);
                Ok((rank(&sense)?, parts))
            }
            Err(error) => {
                parts.push(format!("rerank: not used: {error:#}"));
                Ok((ranked, parts))
            }
        }
    }

    /// How close each passage is, and a line that says who found that.
    async fn sense(&self, question: &str, haste: Haste) -> Result<(Sense, String)> {
        let Models { index, store, .. } = &self.models;
        let (model, vectors) = self.models.embed(&[&store.masker.mask_prose(question)], false).await?;
        if index.vectors.width(&model) != Some(vectors[0].len()) {
            self.models.measure(false).await?;
        }
        let mut sense = index.vectors.sense(&model, &vectors[0])?.context("nothing is indexed by meaning yet")?;
        // A note that was saved a moment ago is found at once. A long backlog is left to the background.
        let mut fresh = index.backlog(|key| sense.knows(key), haste.with_replies, haste.fresh_passages)?;
        fresh.next.retain(|passage| passage.pieces != [question]);
        let tokens: usize = fresh.next.iter().flat_map(|passage| &passage.pieces).map(|it| text::tokens(it)).sum();
        if (1..=haste.fresh_tokens).contains(&tokens)
            && fresh.lacking <= haste.fresh_passages
            && let Ok((answered, vectors)) = self.models.index(&fresh.next, false).await
            && answered == model
        {
            let keys = fresh.next.iter().flat_map(|passage| passage.pieces.iter().map(|_| passage.key));
            keys.zip(&vectors).for_each(|(key, vector)| sense.add(key, vector));
            fresh.lacking = 0;
        }
        let coverage = Coverage::from(&fresh);
        Ok((sense, format!("{model}, with {coverage}")))
    }

    async fn in_time<T>(&self, job: Job, deadline: Instant, work: impl Future<Output = Result<T>>) -> Result<T> {
        let clock = &self.models.store.clock;
        let (failures, last) = lock(&self.failures).get(&job).copied().unwrap_or_default();
        ensure!(failures < 2 || clock.elapsed() > last + REST, "it has just failed twice");
        ensure!(Instant::now() < deadline, "there was no time left");
        let result = timeout_at(deadline, work).await.unwrap_or_else(|_| Err(anyhow!("it was too slow")));
        // What fails at once, such as a model that is still downloading, costs nothing to ask again.
        let is_costly = result.is_err() && Instant::now() >= deadline;
        lock(&self.failures).insert(job, (if is_costly { failures + 1 } else { 0 }, clock.elapsed()));
        result
    }
}

/// A long message is asked by its start and its end, where the request stands.
fn ends(message: &str) -> String {
    if text::tokens(message) <= QUESTION_TOKENS {
        return message.into();
    }
    let last = text::sentences(message.trim()).pop().unwrap_or_default();
    let start = message.trim().strip_suffix(last).unwrap_or_default();
    let start = text::clip(start, QUESTION_TOKENS - text::tokens(last).min(QUESTION_TOKENS / 2));
    format!("{start} {}", text::clip(last, QUESTION_TOKENS.saturating_sub(text::tokens(&start))))
}
