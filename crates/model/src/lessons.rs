//! What a provider's refusals have taught about one model. It is kept in the cache, so that each process need not be
//! refused again, and for a short time only, since learning it again costs one request that is not billed.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use crab_store::clock::Clock;
use crab_store::config::{Home, NamedModel, Service};
use crab_store::mutex::lock;
use crab_store::workspace::files;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const DAY: Duration = Duration::from_hours(24);
/// For what the owner is likely to put right at once, such as low credit or their own server's context.
pub const HOUR: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lack {
    Tools,
    Schemas,
    Images,
    /// It no longer accepts the reasoning that it wrote.
    Replay,
    /// Its reasoning leaves nothing of a low output limit.
    Brevity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lesson {
    /// A field, by its name in the table of wordings.
    Without(String),
    /// `max_tokens` for `max_completion_tokens`, or the other way round.
    OtherLimitName,
    NoLimit,
    /// The most tokens of an answer.
    Answer(usize),
    /// The most tokens of prompt and answer together.
    Context(usize),
    Lacks(Lack),
}

impl std::fmt::Display for Lesson {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Without(field) => write!(out, "leaves out {field}"),
            Self::OtherLimitName => write!(out, "gives the output limit by its other name"),
            Self::NoLimit => write!(out, "leaves out the output limit"),
            Self::Answer(tokens) => write!(out, "keeps answers to {tokens} tokens"),
            Self::Context(tokens) => write!(out, "keeps requests to {tokens} tokens"),
            Self::Lacks(lack) => write!(out, "describes {} in the prompt", format!("{lack:?}").to_lowercase()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Kept {
    lesson: Lesson,
    from: Timestamp,
    until: Timestamp,
}

pub struct Lessons {
    file: PathBuf,
    clock: Clock,
    kept: Mutex<Vec<Kept>>,
}

impl Lessons {
    /// Another address or other settings start afresh.
    pub fn new(service: &Service, named: &NamedModel, home: &Home, clock: &Clock) -> Self {
        let name = hex::encode(&Sha256::digest(format!("{} {:?} {named:?}", service.url, service.vendor.kind))[..8]);
        let file = home.cache().join(format!("refusals/{name}.json"));
        let lessons = Self { file, clock: clock.clone(), kept: Mutex::default() };
        lessons.reload();
        lessons
    }

    /// Takes in what other processes have learned, or that the cache was deleted.
    pub fn reload(&self) {
        let read = std::fs::read(&self.file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        *lock(&self.kept) = read.unwrap_or_default();
    }

    /// Those that hold now. A clock that goes back ends them too.
    pub fn all(&self) -> Vec<Lesson> {
        let now = self.clock.now();
        lock(&self.kept).iter().filter(|it| (it.from..it.until).contains(&now)).map(|it| it.lesson.clone()).collect()
    }

    pub fn context(&self) -> Option<usize> {
        self.all().iter().filter_map(|it| if let Lesson::Context(tokens) = it { Some(*tokens) } else { None }).min()
    }

    pub fn learn(&self, lesson: Lesson, lasting: Duration) {
        let (from, mut kept) = (self.clock.now(), lock(&self.kept));
        kept.retain(|old| match (&old.lesson, &lesson) {
            (Lesson::Answer(_), Lesson::Answer(_)) | (Lesson::Context(_), Lesson::Context(_)) => false,
            _ => old.lesson != lesson && old.until > from,
        });
        kept.push(Kept { lesson, from, until: from + lasting });
        let json = serde_json::json!(*kept).to_string();
        let written =
            files::read(&self.file).and_then(|old| files::replace(&self.file, old.as_deref(), json.as_bytes()));
        if let Err(error) = written {
            tracing::warn!("a provider's refusal was not remembered: {error:#}");
        }
    }

    pub fn forget(&self) {
        // One that stays is still right, or soon ends.
        let _ = std::fs::remove_file(&self.file);
        self.reload();
    }
}
