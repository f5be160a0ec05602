//! The built-in model beside Ollama, on the same GGUF file and the same prompts.
//!
//!     OLLAMA=/path/to/ollama cargo bench --bench builtin -- MODEL.gguf
//!
//! It starts an Ollama of its own, on loopback and with an empty store. It fails if a target is missed.

use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crab::config::NamedModel;
use crab::model::builtin::{self, Builtin};
use crab::model::{Message, Model, Progress, Request};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const ROUNDS: usize = 3;
const ANSWER_TOKENS: usize = 64;
/// The least that crab's speed may be, as a multiple of Ollama's.
const READING_TARGET: f64 = 1.0;
const WRITING_TARGET: f64 = 0.7;

struct Run {
    prompt_tokens: u64,
    /// Tokens a second.
    reading: f64,
    writing: f64,
    text: String,
}

fn main() -> Result<()> {
    match std::env::args().nth(1).filter(|argument| argument != "--bench").as_deref() {
        Some("infer") => builtin::serve(),
        weights => compare(&Path::new(weights.context("name a GGUF file")?).canonicalize()?),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn compare(weights: &Path) -> Result<()> {
    let ollama = Ollama::start(weights).await?;
    let settings = NamedModel {
        model: format!("builtin/{}", weights.display()),
        temperature: Some(0.0),
        max_tokens: Some(ANSWER_TOKENS),
        ..NamedModel::default()
    };
    let crab = Builtin::new(&settings, std::env::current_exe()?);
    // Loading is not measured.
    run_crab(&crab, "Say hello.").await?;
    ollama.run("Say hello.").await?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        ours.push(run_crab(&crab, &prompt(round)).await?);
        theirs.push(ollama.run(&prompt(round)).await?);
        for (name, Run { prompt_tokens, reading, writing, text }) in
            [("crab", &ours[round]), ("Ollama", &theirs[round])]
        {
            println!("{name:6} read {prompt_tokens} tokens at {reading:.1}/s and wrote at {writing:.1}/s: {text:?}");
        }
        ensure!(ours[round].prompt_tokens == theirs[round].prompt_tokens, "the two read different prompts");
    }
    let median = |runs: &[Run], speed: fn(&Run) -> f64| {
        let mut speeds: Vec<_> = runs.iter().map(speed).collect();
        speeds.sort_by(f64::total_cmp);
        speeds[ROUNDS / 2]
    };
    let speeds = |runs| (median(runs, |run| run.reading), median(runs, |run| run.writing));
    let (ours, theirs) = (speeds(&ours), speeds(&theirs));
    let (reading, writing) = (ours.0 / theirs.0, ours.1 / theirs.1);
    println!("\n| | Reads, tokens/s | Writes, tokens/s | Resident memory, GB |\n|---|---|---|---|");
    println!("| crab | {:.1} | {:.1} | {:.1} |", ours.0, ours.1, child_memory(Some(std::process::id()), "infer")?);
    println!("| Ollama | {:.1} | {:.1} | {:.1} |", theirs.0, theirs.1, child_memory(ollama.server.id(), "runner")?);
    println!("| Ratio | {reading:.2} | {writing:.2} | |");
    ensure!(reading >= READING_TARGET && writing >= WRITING_TARGET, "a target is missed");
    Ok(())
}

/// About 500 tokens. Each round's differs from its first word on, so no cache helps.
fn prompt(round: usize) -> String {
    let places = ["harbour", "market", "library", "orchard", "station", "bakery", "bridge"];
    let day = |day: usize| {
        let (from, to) = (places[(day + round) % 7], places[(day * 3 + 1) % 7]);
        format!(
            "{from} to {to}: on day {day} I walked slowly, met an old friend, and we talked until the rain stopped.\n"
        )
    };
    (0..19).map(day).collect::<String>() + "Write a long story about these walks."
}

/// Timed from outside, so tokenising and the pipe to the child count against crab.
async fn run_crab(model: &Builtin, text: &str) -> Result<Run> {
    let request = Request { messages: vec![Message::user(text)], ..Request::default() };
    let (start, first) = (Instant::now(), OnceLock::new());
    let watch = |progress| {
        if matches!(progress, Progress::Text(_)) {
            first.get_or_init(Instant::now);
        }
    };
    let reply = model.complete(&request, &watch).await?;
    let first = *first.get().context("crab wrote nothing")?;
    Ok(Run {
        prompt_tokens: reply.usage.input,
        reading: (reply.usage.input - reply.usage.cached) as f64 / (first - start).as_secs_f64(),
        writing: (reply.usage.output - 1) as f64 / first.elapsed().as_secs_f64(),
        text: reply.text,
    })
}

struct Ollama {
    server: Child,
    address: String,
    client: reqwest::Client,
    _store: tempfile::TempDir,
}

impl Ollama {
    async fn start(weights: &Path) -> Result<Self> {
        let program = std::env::var("OLLAMA").context("set OLLAMA to the ollama program")?;
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let store = tempfile::tempdir()?;
        let command = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            command.args(arguments).current_dir(&store).stdout(Stdio::null()).stderr(Stdio::null());
            command.env("OLLAMA_HOST", &address).env("OLLAMA_NO_CLOUD", "1");
            command.env("HOME", store.path()).env("OLLAMA_MODELS", store.path());
            command
        };
        let mut server = command(&["serve"]).spawn().with_context(|| format!("cannot run {program}"))?;
        while !command(&["list"]).status().await?.success() {
            ensure!(server.try_wait()?.is_none(), "Ollama did not start");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        std::fs::write(store.path().join("Modelfile"), format!("FROM {}\n", weights.display()))?;
        let created = command(&["create", "same"]).status().await?.success();
        crab::tls::install();
        let ollama = Self { server, address, client: reqwest::Client::new(), _store: store };
        ensure!(created, "Ollama cannot import {}", weights.display());
        Ok(ollama)
    }

    /// Timed by Ollama itself.
    async fn run(&self, text: &str) -> Result<Run> {
        let threads = candle_core::utils::barrier_pool().n_workers() + 1;
        let request = json!({
            "model": "same", "raw": true, "stream": false,
            "prompt": format!("<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"),
            "options": {
                "temperature": 0, "repeat_penalty": 1, "num_predict": ANSWER_TOKENS, "num_ctx": 4096,
                "num_thread": threads, "num_gpu": 0,
            },
        });
        let response = self.client.post(format!("http://{}/api/generate", self.address)).json(&request).send().await?;
        let reply: Value = response.json().await?;
        let number = |key: &str| reply[key].as_f64().with_context(|| format!("Ollama answered {reply}"));
        Ok(Run {
            prompt_tokens: number("prompt_eval_count")? as u64,
            reading: number("prompt_eval_count")? / number("prompt_eval_duration")? * 1e9,
            writing: number("eval_count")? / number("eval_duration")? * 1e9,
            text: reply["response"].as_str().unwrap_or_default().into(),
        })
    }
}

impl Drop for Ollama {
    /// Asked, not killed, so that it takes its runner along.
    fn drop(&mut self) {
        if let Some(id) = self.server.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())) {
            let _ = rustix::process::kill_process(id, rustix::process::Signal::TERM);
        }
    }
}

/// The gigabytes that `parent`'s child running the subcommand `word` holds.
fn child_memory(parent: Option<u32>, word: &str) -> Result<f64> {
    let listing = std::process::Command::new("ps").args(["-Aww", "-o", "ppid=,rss=,args="]).output()?.stdout;
    let kibibytes = String::from_utf8_lossy(&listing).lines().find_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        (fields.first()?.parse().ok() == parent && fields.contains(&word)).then(|| fields[1].parse::<f64>().ok())?
    });
    Ok(kibibytes.with_context(|| format!("no `{word}` process runs"))? * 1024.0 / 1e9)
}
