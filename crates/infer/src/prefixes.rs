//! Which attention caches are kept, in memory and on disk, and which one a prompt starts from.

use std::path::Path;

use anyhow::Result;

use crate::shelf::Shelf;
use crate::{Cache, Prompt, Shelves, Task, once};

/// Change it when the same tokens would give a different file.
const VERSION: &str = "1";
const MOST_IN_MEMORY: usize = 32;
/// A shorter start is not worth a file.
const SHORTEST_SAVED: usize = 32;
/// About how many tokens come from disk in the time that it takes to read one.
const LOADED_PER_READ: usize = 64;

pub struct Prefixes {
    model: String,
    empty: Cache,
    /// The most recently used is last.
    kept: Vec<Kept>,
}

struct Kept {
    cache: Cache,
    /// So many of its tokens are on disk too.
    saved: usize,
}

impl Prefixes {
    pub fn new(weights: &Path, empty: Cache) -> Result<Self> {
        Ok(Self { model: once::identity(VERSION, [weights])?, empty, kept: Vec::new() })
    }

    /// A cache with as much of the start of `prompt` as any holds. Others are dropped until, with the prompt read,
    /// all together take room for at most `budget` tokens, so several cost no more than one.
    pub fn longest(&mut self, prompt: &[u32], shelves: &Shelves, budget: usize) -> Cache {
        // The last token is always read, since that is what yields the first choice.
        let shared = |tokens: &[u32]| common(tokens, &prompt[..prompt.len() - 1]);
        let caches = self.kept.iter().map(|kept| &kept.cache);
        let mut best = caches.max_by_key(|cache| shared(cache.tokens())).unwrap_or(&self.empty).clone();
        best.truncate(shared(best.tokens()));
        let shelves = [false, true].into_iter().map(|is_private| self.shelf(shelves, is_private));
        let saved = shelves.flat_map(|shelf| shelf.list()).map(|saved| (shared(&saved.tokens), saved));
        let saved = saved.max_by_key(|(length, _)| *length);
        let saved = saved.filter(|(length, _)| length - length / LOADED_PER_READ > best.tokens().len());
        best = saved.and_then(|(length, saved)| saved.load(self.empty.clone(), length)).unwrap_or(best);
        let unread = prompt.len() - best.tokens().len();
        let room = |kept: &[Kept]| Cache::room(kept.iter().map(|kept| &kept.cache).chain([&best])) + unread;
        while !self.kept.is_empty() && (self.kept.len() >= MOST_IN_MEMORY || room(&self.kept) > budget) {
            self.kept.remove(self.least_missed());
        }
        best
    }

    pub fn keep(&mut self, cache: Cache, prompt: &Prompt, task: &Task) {
        let is_worth_saving = (SHORTEST_SAVED..=cache.tokens().len()).contains(&prompt.fixed);
        let shelf = self.shelf(&task.shelves, task.is_private);
        // A full disk costs only time.
        let saved = if is_worth_saving && shelf.put(&cache, prompt.fixed).is_ok() { prompt.fixed } else { 0 };
        // One that shares most of its own part with the newcomer was an earlier turn of the same conversation.
        self.kept.retain(|old| 2 * common(old.cache.tokens(), cache.tokens()) < old.saved + old.cache.tokens().len());
        self.kept.push(Kept { cache, saved });
    }

    /// What would have to be read again counts for a cache, and its age against it. So a long chat outlasts the
    /// short calls between its turns.
    fn least_missed(&self) -> usize {
        let worth = |index: &usize| {
            let Kept { cache, saved } = &self.kept[*index];
            (cache.tokens().len() - saved + saved / LOADED_PER_READ) * MOST_IN_MEMORY / (self.kept.len() - index)
        };
        (0..self.kept.len()).min_by_key(worth).unwrap_or_default()
    }

    fn shelf<'a>(&'a self, shelves: &'a Shelves, is_private: bool) -> Shelf<'a> {
        let folder = if is_private { &shelves.private } else { &shelves.shared };
        Shelf { folder, model: &self.model, is_private }
    }
}

pub fn common(left: &[u32], right: &[u32]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}
