//! A home whose recall runs the real built-in models, in the benchmark's own process.

use anyhow::Result;
use crab::meaning::{Haste, catch_up};
use crab_recall::Sense;

use super::{Home, InProcess};

pub struct Recaller {
    pub crab: InProcess,
    pub home: Home,
}

impl Recaller {
    /// `--embed` and `--rerank` turn a job on, and `--embed=MODEL` names its model.
    pub fn new(flags: &[String]) -> Self {
        let model = |job: &str| {
            let given = flags.iter().find_map(|flag| flag.strip_prefix("--")?.strip_prefix(job));
            given.map_or("off".into(), |name| format!("builtin{}", name.replacen('=', "/", 1)))
        };
        let (embed, rerank) = (model("embed"), model("rerank"));
        let home = Home::with_config(&format!("timezone: UTC\njobs: {{ embed: {embed}, rerank: {rerank} }}"));
        Self { crab: InProcess::at(&home, &jiff::Timestamp::now().to_string()), home }
    }

    /// Gives every passage its vectors, which are kept under `name` for the next run.
    pub fn index(&self, name: &str) -> Result<()> {
        let kept = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("vectors").join(name);
        std::fs::create_dir_all(&kept)?;
        std::fs::create_dir_all(self.home.path().join("cache"))?;
        std::os::unix::fs::symlink(kept, self.home.path().join("cache/vectors"))?;
        self.crab.runtime.block_on(catch_up(&self.crab.client.memory.meaning.models, false, &|_| ()))
    }

    pub fn find<T>(&self, question: &str, rank: impl Fn(&Sense) -> Result<T>) -> Result<T> {
        let found = self.crab.client.memory.meaning.find(question, Haste::SEARCH, rank);
        let (found, parts) = self.crab.runtime.block_on(found)?;
        anyhow::ensure!(parts.iter().all(|part| !part.contains("not used")), "{}", parts.join("; "));
        Ok(found)
    }
}
