//! Confined commands that go on in the background.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crab_store::mutex::lock;
use crab_store::{Store, text};
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::running::{End, Launch, Running};

const MOST_RUNNING: usize = 4;
/// So many that have ended can still be read.
const MOST_ENDED: usize = 16;
const LONGEST: Duration = Duration::from_hours(24);
const MOST_WRITTEN: usize = 64 << 20;
const KEPT_BYTES: usize = 64 << 10;

pub struct Process {
    pub name: String,
    input: tokio::sync::Mutex<ChildStdin>,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// The inner one is nothing if it was stopped from outside.
    end: watch::Receiver<Option<Option<Arc<End>>>>,
    stop: CancellationToken,
}

impl Process {
    /// `held` is kept for as long as it runs. It ends when this is dropped.
    pub fn start(
        store: &Store,
        command: &str,
        folder: PathBuf,
        takes_input: bool,
        held: impl Send + 'static,
    ) -> Result<Self> {
        let launch = Launch { command, folder, is_confined: true, time: LONGEST, most_bytes: MOST_WRITTEN };
        let (running, input) = Running::start(store, launch, takes_input)?;
        let (output, stop, (ended, end)) =
            (Arc::<Mutex<VecDeque<u8>>>::default(), CancellationToken::new(), watch::channel(None));
        let tail = output.clone();
        let following = stop.clone().run_until_cancelled_owned(running.follow(move |bytes| {
            let mut tail = lock(&tail);
            tail.extend(bytes);
            let over = tail.len().saturating_sub(KEPT_BYTES);
            tail.drain(..over);
        }));
        tokio::spawn(async move {
            let end = following.await.and_then(Result::ok);
            drop(held);
            ended.send_replace(Some(end.map(Arc::new)));
        });
        Ok(Self { name: text::random_id(5), input: input.into(), output, end, stop })
    }

    /// As much of the end of what it has written as fits so many tokens.
    pub fn output(&self, store: &Store, tokens: usize) -> String {
        // Masked first, since half a secret is not recognised.
        let kept = store.masker.mask(&String::from_utf8_lossy(lock(&self.output).make_contiguous()));
        let reversed = |text: &str| text.chars().rev().collect::<String>();
        reversed(&text::clip(&reversed(kept.trim_end()), tokens))
    }

    pub async fn write(&self, text: &str) -> Result<()> {
        ensure!(!self.has_ended(), "it has ended");
        Ok(self.input.lock().await.write_all(text.as_bytes()).await?)
    }

    pub fn has_ended(&self) -> bool {
        self.end.borrow().is_some()
    }

    /// Waits for it. Nothing if it was stopped from outside.
    pub async fn end(&self) -> Option<Arc<End>> {
        self.end.clone().wait_for(Option::is_some).await.ok()?.clone()?
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Those that sessions have started, oldest first.
#[derive(Default)]
pub struct Processes(Mutex<Vec<Arc<Process>>>);

impl Processes {
    pub fn add(&self, start: impl FnOnce() -> Result<Process>) -> Result<Arc<Process>> {
        let mut all = lock(&self.0);
        let running = all.iter().filter(|it| !it.has_ended()).count();
        ensure!(running < MOST_RUNNING, "{MOST_RUNNING} commands are running in the background already");
        let surplus = (all.len() - running).saturating_sub(MOST_ENDED);
        all.extract_if(.., |it| it.has_ended()).take(surplus).for_each(drop);
        let process = Arc::new(start()?);
        all.push(process.clone());
        Ok(process)
    }

    pub fn get(&self, name: &str) -> Result<Arc<Process>> {
        lock(&self.0).iter().find(|it| it.name == name).cloned().with_context(|| format!("there is no process {name}"))
    }

    pub fn stop_all(&self) {
        lock(&self.0).iter().for_each(|it| it.stop());
    }
}
