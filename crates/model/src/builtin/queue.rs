//! One queue for each set of weights. It starts the child, decides whose turn it is, and lets the child go.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use crab_infer::{EncoderFiles, WhisperFiles};
use crab_store::mutex::lock;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};

use super::host::{Host, private_caches};
use super::process::Process;
use super::source::Weights;
use super::worker::{Order, Report, Task, Work};
use crate::{ModelError, Progress, Trouble, Watch};

/// How long background work holds back after other work, because a turn is several calls in a row.
const RESPITE: Duration = Duration::from_secs(2);

/// Shared by the whole process, so that no two `Builtin`s load the same weights.
static QUEUES: LazyLock<Mutex<HashMap<Child, UnboundedSender<Arrival>>>> = LazyLock::new(Mutex::default);

#[derive(PartialEq, Eq, Hash)]
enum Child {
    Chat(Weights),
    Speech(WhisperFiles),
    /// Its weights are mapped and so shared, and the child for background work has the lowest priority.
    Encoder {
        files: EncoderFiles,
        is_background: bool,
    },
}

enum Arrival {
    Job(Job),
    /// Names a folder of private caches.
    Forget(PathBuf),
}

struct Job {
    task: Box<Task>,
    /// Closes when the caller stops listening.
    reports: UnboundedSender<Report>,
}

/// `T` is what the child answers such work with.
pub async fn run<T: DeserializeOwned>(
    host: &Host,
    work: Work,
    is_background: bool,
    watch: Watch<'_>,
) -> Result<T, ModelError> {
    let child = match &work {
        Work::Chat(weights, _) => Child::Chat(weights.clone()),
        Work::Transcribe(files, _) => Child::Speech(files.clone()),
        Work::Encode(files, _) => Child::Encoder { files: files.clone(), is_background },
    };
    let task = Task { work, is_background, assets: host.hub.assets.clone(), private: private_caches(&host.home) };
    let (reports, mut heard) = unbounded_channel();
    // If this fails the job is dropped, which ends the loop below.
    let _ = queue(host, child).send(Arrival::Job(Job { task: Box::new(task), reports }));
    while let Some(report) = heard.recv().await {
        match report {
            Report::Progress(progress) => watch(progress),
            Report::Done(result) => return Ok(serde_json::from_value(result?).map_err(anyhow::Error::from)?),
        }
    }
    Err(Trouble::Outage.error("the built-in model was shut down"))
}

/// Before its next task, each child that was given this folder is ended, and what it saved meanwhile is removed.
pub fn forget(private: &Path) {
    lock(&QUEUES).values().for_each(|queue| drop(queue.send(Arrival::Forget(private.into()))));
}

fn queue(host: &Host, child: Child) -> UnboundedSender<Arrival> {
    let mut queues = lock(&QUEUES);
    queues.retain(|_, queue| !queue.is_closed());
    let start = || {
        let (queue, arrivals) = unbounded_channel();
        tokio::spawn(mind(host.clone(), Waiting { arrivals, jobs: VecDeque::new(), forgotten: Vec::new() }));
        queue
    };
    queues.entry(child).or_insert_with(start).clone()
}

struct Waiting {
    arrivals: UnboundedReceiver<Arrival>,
    jobs: VecDeque<Job>,
    forgotten: Vec<PathBuf>,
}

impl Waiting {
    async fn admit(&mut self) {
        match self.arrivals.recv().await {
            Some(Arrival::Job(job)) => self.jobs.push_back(job),
            Some(Arrival::Forget(folder)) => self.forgotten.push(folder),
            None => std::future::pending().await,
        }
    }

    fn first_in_foreground(&self) -> Option<usize> {
        self.jobs.iter().position(|job| !job.task.is_background)
    }
}

async fn mind(host: Host, mut waiting: Waiting) {
    let (mut running, mut served) = (None::<Process>, HashSet::new());
    let mut quiet_from = Instant::now();
    loop {
        for folder in waiting.forgotten.drain(..).filter(|folder| served.contains(folder)) {
            // Ending it leaves nothing in its memory, and the shared caches come back from disk.
            end(&mut running).await;
            let _ = std::fs::remove_dir_all(folder);
        }
        waiting.jobs.retain(|job| !job.reports.is_closed());
        let next = waiting.first_in_foreground();
        let due = if next.is_some() { Instant::now() } else { quiet_from };
        let turn = async {
            if due > Instant::now() {
                sleep_until(due).await;
            }
        };
        let has_jobs = !waiting.jobs.is_empty();
        tokio::select! {
            biased;
            () = waiting.admit() => continue,
            () = gone_or_idle(&mut running, if has_jobs { Duration::MAX } else { host.idle }) => {
                end(&mut running).await;
                continue;
            }
            () = turn, if has_jobs => {}
        }
        let Some(job) = waiting.jobs.remove(next.unwrap_or(0)) else { continue };
        served.insert(job.task.private.clone());
        let result = match running.take().map_or_else(|| Process::start(&host.program), Ok) {
            Err(error) => {
                Some(Err(ModelError::Unavailable(format!("cannot start {}: {error}", host.program.display()))))
            }
            Ok(mut process) => match perform(&mut process, &job, &mut waiting).await {
                Ok(result) => {
                    running = Some(process);
                    result
                }
                Err(_) => Some(Err(process.cause_of_death().await)),
            },
        };
        if !job.task.is_background {
            quiet_from = Instant::now() + RESPITE;
        }
        match result {
            Some(result) => drop(job.reports.send(Report::Done(result))),
            None => waiting.jobs.push_front(job),
        }
    }
}

async fn gone_or_idle(running: &mut Option<Process>, idle: Duration) {
    match running {
        Some(process) => drop(timeout(idle, process.child.wait()).await),
        None => std::future::pending().await,
    }
}

async fn end(running: &mut Option<Process>) {
    if let Some(mut process) = running.take() {
        let _ = process.child.kill().await;
    }
}

/// Sees a task to its end, also when it is stopped, so that the next one starts in step. Nothing, if it gave way.
async fn perform(
    process: &mut Process,
    job: &Job,
    waiting: &mut Waiting,
) -> io::Result<Option<Result<Value, ModelError>>> {
    process.order(&Order::Perform(job.task.clone())).await?;
    let (mut stopped, mut streamed) = (false, false);
    loop {
        let must_stop = tokio::select! {
            report = process.report() => match report? {
                Report::Done(Err(_)) if stopped => break,
                Report::Done(result) => return Ok(Some(result)),
                progress => {
                    streamed |= matches!(progress, Report::Progress(Progress::Text(_)));
                    job.reports.send(progress).is_err()
                }
            },
            () = job.reports.closed(), if !stopped => true,
            () = waiting.admit() => job.task.is_background && waiting.first_in_foreground().is_some(),
        };
        if must_stop && !std::mem::replace(&mut stopped, true) {
            process.order(&Order::Stop).await?;
        }
    }
    if streamed {
        let _ = job.reports.send(Report::Progress(Progress::Restart));
    }
    Ok(None)
}
