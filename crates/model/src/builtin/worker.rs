//! The child process. It reads orders and writes reports, as a line of JSON each.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use crab_infer::{Encoder, EncoderFiles, Engine, Kernel, Role, Shelves, Sound, Whisper, WhisperFiles};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::source::Weights;
use crate::{Message, ModelError, Progress, Reply, Request, Usage};

#[derive(Serialize, Deserialize)]
pub enum Order {
    Perform(Box<Task>),
    /// Give up the latest task. It still ends with `Done`.
    Stop,
}

/// All the tasks that one process gets name the same weights.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub work: Work,
    pub is_background: bool,
    pub assets: PathBuf,
    /// The folder for attention caches that may hold the owner's words.
    pub private: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Work {
    /// Answered with a `Reply`.
    Chat(Weights, Box<Chat>),
    Encode(EncoderFiles, Texts),
    Transcribe(WhisperFiles, Spoken),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Spoken {
    pub base64: String,
    pub names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Chat {
    pub request: Request,
    pub context: usize,
    pub max_tokens: usize,
    pub temperature: f32,
}

/// Answered with a score for each text if there is a question, and else with a vector for each.
#[derive(Clone, Serialize, Deserialize)]
pub struct Texts {
    pub question: Option<String>,
    pub texts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Progress(Progress),
    Done(Result<Value, ModelError>),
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

    let (mut engine, mut encoder, mut whisper) = (None, None, None);
    for order in queue {
        let (task, stop) = order.context("cannot understand the request; if crab was upgraded, restart it")?;
        let result = match &task.work {
            Work::Chat(weights, chat) => loaded(&mut engine, || load(weights, &task))
                .and_then(|engine| answer(engine, &plain(chat, &task), &stop).map(|reply| json!(reply))),
            Work::Encode(files, texts) => {
                loaded(&mut encoder, || load_encoder(files, &task)).and_then(|encoder| encode(encoder, texts, &stop))
            }
            Work::Transcribe(files, spoken) => {
                let load = || Whisper::load(files, &task.assets, Kernel::fastest()).context("cannot load the model");
                loaded(&mut whisper, load).and_then(|whisper| transcribe(whisper, spoken, &stop))
            }
        };
        report(&Report::Done(result))?;
    }
    Ok(())
}

fn loaded<T>(model: &mut Option<T>, load: impl FnOnce() -> Result<T>) -> Result<&mut T, ModelError> {
    let loaded = model.take().map_or_else(load, Ok)?;
    Ok(model.insert(loaded))
}

fn load_encoder(files: &EncoderFiles, task: &Task) -> Result<Encoder> {
    if task.is_background {
        // The threads that do the work start later, and inherit it.
        rustix::process::setpriority_process(None, 19)?;
    }
    Encoder::load(files, &task.assets, Kernel::fastest()).context("cannot load the model")
}

fn encode(encoder: &Encoder, Texts { question, texts }: &Texts, stop: &AtomicBool) -> Result<Value, ModelError> {
    Ok(match question {
        Some(question) => json!(encoder.score(question, texts, stop)?),
        None => json!(encoder.embed(texts, stop)?),
    })
}

fn transcribe(whisper: &Whisper, spoken: &Spoken, stop: &AtomicBool) -> Result<Value, ModelError> {
    let bytes = BASE64_STANDARD.decode(&spoken.base64).context("the recording is garbled")?;
    // A decoder that panics would do so at each retry.
    let sound =
        std::panic::catch_unwind(|| Sound::decode(bytes)).unwrap_or_else(|_| Err(anyhow::anyhow!("it is damaged")));
    let sound = sound.map_err(|error| ModelError::Rejected(error.to_string()))?;
    Ok(json!(whisper.transcribe(&sound, &spoken.names, stop, &progress)?))
}

fn load(weights: &Weights, task: &Task) -> Result<Engine> {
    let path = match weights {
        Weights::Gguf(path) => path.clone(),
        Weights::Safetensors(files) => files.converted(&task.assets, &progress).context("cannot quantise the model")?,
    };
    progress(crab_infer::Progress::Status("loading the model".into()));
    Engine::load(&path).with_context(|| format!("cannot load the model {}", path.display()))
}

fn answer(engine: &mut Engine, task: &crab_infer::Task, stop: &AtomicBool) -> Result<Reply, ModelError> {
    let answer = engine.answer(task, stop, &progress).map_err(|error| match error {
        crab_infer::Error::Overflow { .. } => ModelError::Overflow(error.to_string()),
        crab_infer::Error::Damaged => ModelError::Unavailable(error.to_string()),
        crab_infer::Error::Other(_) => ModelError::Rejected(error.to_string()),
    })?;
    let [input, cached, output] = [answer.prompt_tokens, answer.cached_tokens, answer.written_tokens].map(|n| n as u64);
    let usage = Usage { input, cached, output, cost: Some(0.0), ..Usage::default() };
    Ok(Reply { text: answer.text, cut_off: answer.cut_off, sureness: answer.sureness, usage, ..Reply::default() })
}

/// The task as the engine knows it. The adapter has already written tools and their calls as text.
fn plain(chat: &Chat, task: &Task) -> crab_infer::Task {
    let request = &chat.request;
    let system = Some((Role::System, request.system.clone())).filter(|(_, text)| !text.is_empty());
    let fixed = usize::from(system.is_some()) + request.examples.unwrap_or(0);
    let turns = request.messages.iter().map(|message| match message {
        Message::User { text, images } => {
            (Role::User, text.clone() + &"\n[An image, which you cannot see.]".repeat(images.len()))
        }
        Message::Assistant { text, .. } => (Role::Assistant, text.clone()),
        Message::Result { text, .. } => (Role::User, text.clone()),
    });
    crab_infer::Task {
        messages: system.into_iter().chain(turns).map(|(role, text)| crab_infer::Message { role, text }).collect(),
        fixed,
        is_private: request.examples.is_none(),
        shelves: Shelves { shared: task.assets.join("prefixes"), private: task.private.clone() },
        schema: request.schema.as_ref().map(|schema| schema.json.clone()),
        context: chat.context,
        max_tokens: chat.max_tokens,
        temperature: chat.temperature,
    }
}

fn progress(progress: crab_infer::Progress) {
    let progress = match progress {
        crab_infer::Progress::Text(text) => Progress::Text(text),
        crab_infer::Progress::Status(status) => Progress::Status(status),
    };
    // It fails only when the parent is gone, which the reading thread deals with.
    let _ = report(&Report::Progress(progress));
}

fn report(report: &Report) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{}", serde_json::to_string(report)?)?)
}
