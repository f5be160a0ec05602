//! The child process. It reads orders and writes reports, as a line of JSON each.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::convert;
use super::generate::Engine;
use super::source::Weights;
use crate::model::{ModelError, Progress, Reply, Request};

#[derive(Serialize, Deserialize)]
pub enum Order {
    Perform(Box<Task>),
    /// Give up the latest task. It still ends with `Done`.
    Stop,
}

/// All the tasks that one process gets name the same weights.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub weights: Weights,
    pub assets: PathBuf,
    pub request: Request,
    pub context: usize,
    pub max_tokens: usize,
    pub temperature: f32,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Progress(Progress),
    Done(Result<Reply, ModelError>),
}

/// What `crab infer` runs.
pub fn serve() -> Result<()> {
    let (tasks, queue) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stop = Arc::new(AtomicBool::new(false));
        for line in std::io::stdin().lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(Order::Stop) => stop.store(true, Ordering::Relaxed),
                Ok(Order::Perform(task)) => {
                    stop = Arc::default();
                    let _ = tasks.send(Ok((task, stop.clone())));
                }
                Err(error) => return drop(tasks.send(Err(error))),
            }
        }
        // The parent is gone, and nobody wants what the main thread is computing.
        std::process::exit(0);
    });

    let mut engine = None;
    for order in queue {
        let (task, stop) = order.context("cannot understand the request; if crab was upgraded, restart it")?;
        let result = match engine.take().map_or_else(|| load(&task), Ok) {
            Ok(loaded) => engine.insert(loaded).answer(&task, &stop, &progress),
            Err(error) => Err(ModelError::Unavailable(format!("{error:#}"))),
        };
        report(&Report::Done(result))?;
    }
    Ok(())
}

fn load(task: &Task) -> Result<Engine> {
    let path = match &task.weights {
        Weights::Gguf(path) => path.clone(),
        Weights::Safetensors { config, tokenizer, shards } => {
            convert::once(config, tokenizer, shards, &task.assets, &progress).context("cannot quantise the model")?
        }
    };
    let warning = if cfg!(debug_assertions) { " (far too slow in a debug build: use --release)" } else { "" };
    progress(Progress::Status(format!("loading the model{warning}")));
    Engine::load(&path).with_context(|| format!("cannot load the model {}", path.display()))
}

fn progress(progress: Progress) {
    // It fails only when the parent is gone, which the reading thread deals with.
    let _ = report(&Report::Progress(progress));
}

fn report(report: &Report) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{}", serde_json::to_string(report)?)?)
}
