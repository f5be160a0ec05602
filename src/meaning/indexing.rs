//! Giving every passage its vectors. What is left to do is read off the index, so a kill costs one batch at most.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crab_model::{Progress, Watch};
use crab_store::config::Job;
use crab_store::workspace::files;

use super::models::{Coverage, Models};

/// Passages between two looks at the index, and between two writes of vectors.
const ROUND: usize = 512;
const BATCH: usize = 16;
const LONGEST_ROUND: Duration = Duration::from_secs(10);
/// A backlog of this many is announced.
const WORTH_TELLING: usize = 200;
/// The vectors of texts that have changed or gone are dropped when one in so many is such.
const UNUSED_ONE_IN: usize = 50;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const MOST_BUSY_LOOKS: u32 = 30;
const LONGEST_WAIT: Duration = Duration::from_mins(10);

/// Runs for ever, and follows what the index is told of. `tell` hears each notice, and `failed` each new fault.
pub async fn keep_up(models: &Models, tell: fn(&str), failed: fn(&str)) {
    let watch = |progress| {
        if let Progress::Notice(notice) = progress {
            tell(&notice);
        }
    };
    let (mut seen, mut fault, mut wait) = (None, String::new(), LOOK_EVERY);
    let mut busy_looks = 0;
    while models.has_any() {
        let before = models.index.changes_told();
        tokio::time::sleep(wait).await;
        let told = Some(models.index.changes_told());
        // A change mostly starts a turn, whose recall needs every core for a moment.
        busy_looks = if told == Some(before) { 0 } else { busy_looks + 1 };
        if seen != told && busy_looks % MOST_BUSY_LOOKS == 0 {
            match catch_up(models, false, &watch).await {
                Ok(()) => (seen, fault, wait) = (told, String::new(), LOOK_EVERY),
                Err(error) => {
                    wait = (wait * 4).min(LONGEST_WAIT);
                    if std::mem::replace(&mut fault, format!("{error:#}")) != fault {
                        failed(&fault);
                    }
                }
            }
        }
    }
    std::future::pending().await
}

/// Downloads the models if need be, and returns once no passage lacks a vector. If `is_asked_for`, it also checks
/// that the model is the one that made the vectors so far.
pub async fn catch_up(models: &Models, is_asked_for: bool, watch: Watch<'_>) -> Result<()> {
    refresh(models).await?;
    // An empty home needs no model yet.
    if models.index.backlog(|_| true, true, 0)?.total == 0 {
        return models.index.drop_unused_vectors();
    }
    let embedded = async {
        if models.has(Job::Embed) {
            models.fetch(Job::Embed, watch).await?;
            let model = if is_asked_for { models.measure(true).await? } else { models.embedder()? };
            embed_backlog(models, model, watch).await?;
        }
        anyhow::Ok(())
    };
    let fetched = if models.has(Job::Rerank) { models.fetch(Job::Rerank, watch).await } else { Ok(()) };
    embedded.await.context("jobs.embed").and(fetched.context("jobs.rerank"))
}

async fn embed_backlog(models: &Models, mut model: String, watch: Watch<'_>) -> Result<()> {
    let (mut is_announced, mut percent) = (false, None);
    loop {
        let _alone = take_turn(models).await?;
        let (told, start) = (models.index.changes_told(), Instant::now());
        refresh(models).await?;
        let known = models.index.vectors.keys(&model)?;
        let backlog = models.index.backlog(|key| known.contains(&key), true, ROUND)?;
        let mut coverage = Coverage::from(&backlog);
        if backlog.next.is_empty() {
            is_announced.then(|| watch(Progress::Notice(format!("Recall by meaning: {coverage}."))));
            let has_unused = known.len() > backlog.total + backlog.total / UNUSED_ONE_IN;
            return if has_unused { models.index.drop_unused_vectors() } else { Ok(()) };
        }
        if backlog.lacking >= WORTH_TELLING && !std::mem::replace(&mut is_announced, true) {
            let notice = format!("Indexing {} passages by meaning. Keywords find them meanwhile.", backlog.lacking);
            watch(Progress::Notice(notice));
        }
        for batch in backlog.next.chunks(BATCH) {
            let now = Some(100 * coverage.indexed / coverage.passages);
            if std::mem::replace(&mut percent, now) != now {
                watch(Progress::Status(format!("recall by meaning: {coverage}")));
            }
            let (answered, _) = models.index(batch, true).await?;
            coverage.indexed += batch.len();
            // The owner may have excluded the rest meanwhile, and a model that stands in has a backlog of its own.
            let is_stale = models.index.changes_told() != told || start.elapsed() > LONGEST_ROUND;
            if std::mem::replace(&mut model, answered) != model || is_stale {
                break;
            }
        }
    }
}

async fn refresh(models: &Models) -> Result<()> {
    let index = models.index.clone();
    tokio::task::spawn_blocking(move || index.refresh(&|_, _| ())).await?
}

/// Several processes may be at it, and each passage should be embedded once.
async fn take_turn(models: &Models) -> Result<File> {
    let (cache, name) = (models.store.home.cache(), "embedding.lock");
    let file = files::make_folder(&cache).and_then(|()| File::create(cache.join(name)));
    let file = file.with_context(|| files::cannot_write(&cache))?;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
            locked => return Ok(locked.map(|()| file)?),
        }
    }
}
