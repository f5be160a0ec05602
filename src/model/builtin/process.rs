//! Minds the child processes, one for each set of weights: starts them, queues for them, lets them go.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::{LazyLock, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Host;
use super::source::Weights;
use super::worker::{Order, Report, Task};
use crate::model::{ModelError, Reply, Watch};
use crate::mutex::lock;
use crate::text;

/// Shared by the whole process, so that no two `Builtin`s load the same weights.
static QUEUES: LazyLock<Mutex<HashMap<Weights, UnboundedSender<Job>>>> = LazyLock::new(Mutex::default);

struct Job {
    task: Task,
    /// Closes when the caller stops listening.
    reports: UnboundedSender<Report>,
}

pub async fn run(host: &Host, task: Task, watch: Watch<'_>) -> Result<Reply, ModelError> {
    let (reports, mut heard) = unbounded_channel();
    // If this fails the job is dropped, which ends the loop below.
    let _ = queue(host, &task.weights).send(Job { task, reports });
    while let Some(report) = heard.recv().await {
        match report {
            Report::Progress(progress) => watch(progress),
            Report::Done(result) => return result,
        }
    }
    Err(ModelError::passing("the built-in model was shut down"))
}

fn queue(host: &Host, weights: &Weights) -> UnboundedSender<Job> {
    let mut queues = lock(&QUEUES);
    queues.retain(|_, queue| !queue.is_closed());
    let start = || {
        let (queue, jobs) = unbounded_channel();
        tokio::spawn(mind(host.clone(), jobs));
        queue
    };
    queues.entry(weights.clone()).or_insert_with(start).clone()
}

async fn mind(host: Host, mut jobs: UnboundedReceiver<Job>) {
    let mut running: Option<Process> = None;
    loop {
        let job = match &mut running {
            None => jobs.recv().await,
            Some(process) => tokio::select! {
                biased;
                _ = tokio::time::timeout(host.idle, process.child.wait()) => {
                    let _ = process.child.kill().await;
                    running = None;
                    continue;
                }
                job = jobs.recv() => job,
            },
        };
        let Some(Job { task, reports }) = job else { return };
        if reports.is_closed() {
            continue;
        }
        let result = match running.take().map_or_else(|| Process::start(&host), Ok) {
            Err(error) => Err(ModelError::Unavailable(format!("cannot start {}: {error}", host.program.display()))),
            Ok(mut process) => match process.perform(task, &reports).await {
                Ok(result) => {
                    running = Some(process);
                    result
                }
                Err(_) => Err(process.cause_of_death().await),
            },
        };
        let _ = reports.send(Report::Done(result));
    }
}

struct Process {
    child: Child,
    /// The child ends when this closes, however its parent went.
    orders: ChildStdin,
    reports: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn start(host: &Host) -> io::Result<Self> {
        let mut command = Command::new(&host.program);
        command.arg("infer").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own it does not hear the Ctrl-C that stops a turn.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (orders, reports) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, orders, reports: BufReader::new(reports).lines() })
    }

    /// Sees a task to its end, also when the caller has gone, so that the next one starts in step.
    async fn perform(
        &mut self,
        task: Task,
        reports: &UnboundedSender<Report>,
    ) -> io::Result<Result<Reply, ModelError>> {
        self.order(&Order::Perform(Box::new(task))).await?;
        let mut stopped = false;
        loop {
            let line = tokio::select! {
                line = self.reports.next_line() => line?.ok_or(io::ErrorKind::UnexpectedEof)?,
                () = reports.closed(), if !stopped => {
                    stopped = true;
                    self.order(&Order::Stop).await?;
                    continue;
                }
            };
            match serde_json::from_str(&line)? {
                Report::Done(result) => return Ok(result),
                progress => drop(reports.send(progress)),
            }
        }
    }

    async fn order(&mut self, order: &Order) -> io::Result<()> {
        self.orders.write_all((serde_json::to_string(order)? + "\n").as_bytes()).await
    }

    async fn cause_of_death(mut self) -> ModelError {
        let _ = self.child.start_kill();
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        let mut last_words = String::new();
        if let Some(mut errors) = self.child.stderr.take() {
            let _ = errors.read_to_string(&mut last_words).await;
        }
        let why = match text::one_line(&last_words) {
            words if words.is_empty() => "the machine may be out of memory".into(),
            words => text::clip(&words, 100),
        };
        ModelError::passing(format!("the built-in model stopped with {status}: {why}"))
    }
}
