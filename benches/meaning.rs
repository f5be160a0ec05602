//! What recall by meaning adds to a turn at 100,000 passages, and how fast passages are indexed.
//!
//! `cargo bench --bench meaning [-- PASSAGES]`
//!
//! Each passage is a message of three everyday notes. Embedding them all would take an hour, so a passage's vector is
//! the sum of its notes' real ones. The turns are the real binary's, with the real models and a scripted chat model.

mod support;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crab::import::{self, Chat, Message};
use crab_store::Store;
use crab_store::session::Speaker;
use support::{Home, InProcess, Model, eventually, usual};

const BETWEEN: &str = " | ";
const SESSION_LENGTH: usize = 20;
const TURNS: usize = 25;
const JOBS: &str = "  embed: builtin\n  rerank: builtin\n";

fn fill(store: &Store, notes: &[&str], size: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let chats = (0..size / SESSION_LENGTH).map(|session| {
        let message = |at: usize| Message {
            id: at.to_string(),
            time: store.clock.now() - Duration::from_secs(1500 * (size - session * SESSION_LENGTH - at) as u64),
            speaker: Speaker::Owner,
            name: None,
            text: [(); 3].map(|()| notes[random.usize(..notes.len())]).join(BETWEEN),
            outside: false,
            pasted: None,
            logged: None,
        };
        Chat { name: session.to_string(), aliases: Vec::new(), messages: (0..SESSION_LENGTH).map(message).collect() }
    });
    import::store(&store.workspace, chats.collect(), &Default::default(), &store.clock)
}

async fn index(crab: &InProcess, notes: &[&str]) -> Result<()> {
    let (index, models) = (crab.client.memory.current_index().await?, &crab.client.memory.meaning.models);
    for job in crab_store::config::Job::OF_RECALL {
        models.fetch(job, &|_| ()).await?;
    }
    let (model, start) = (models.measure(true).await?, Instant::now());
    let vectors: HashMap<&str, Vec<f32>> = notes.iter().copied().zip(models.embed(notes, true).await?.1).collect();
    println!("{model} embeds {:.0} notes a second", notes.len() as f64 / start.elapsed().as_secs_f64());
    let sum = |piece: &String| {
        let parts = piece.split(BETWEEN).filter_map(|note| vectors.get(note));
        parts.fold(vec![0.0; vectors[notes[0]].len()], |sum, more| sum.iter().zip(more).map(|(a, b)| a + b).collect())
    };
    for batch in index.backlog(|_| false, true, usize::MAX)?.next.chunks(1000) {
        index.keep_vectors(
            &model,
            batch,
            &Vec::from_iter(batch.iter().flat_map(|passage| &passage.pieces).map(sum)),
        )?;
    }
    Ok(())
}

fn turns(home: &Home, what: &str, questions: &mut impl Iterator<Item = String>) -> Result<()> {
    let mut times = Vec::new();
    for question in questions.take(TURNS) {
        let start = Instant::now();
        let turn = home.start_with_hub(&["agent", "-m", &question]).wait();
        times.push(start.elapsed());
        ensure!(turn.code == Some(0), "{}", turn.err);
    }
    times.sort();
    println!("  {what:<28}median {:.0?}, slowest {:.0?}", times[times.len() / 2], times[times.len() - 1]);
    Ok(())
}

fn main() -> Result<()> {
    let size = std::env::args().skip(1).find_map(|word| word.parse().ok()).unwrap_or(100_000);
    let notes: Vec<&str> = include_str!("everyday/notes.txt").lines().collect();
    let model = Model::start(usual);
    let home = Home::new(&model, JOBS);
    let crab = InProcess::at(&home, &jiff::Timestamp::now().to_string());
    fill(&crab.client.store, &notes, size)?;
    crab.runtime.block_on(index(&crab, &notes))?;
    drop(crab);

    let pairs = include_str!("everyday/questions.jsonl").lines().map(serde_json::from_str::<serde_json::Value>);
    let mut questions = pairs.filter_map(|pair| Some(pair.ok()?["question"].as_str()?.to_owned()));
    for what in ["with meaning", "with keywords alone"] {
        println!("A turn at {size} passages, {what}");
        turns(&home, "without a gateway", &mut questions)?;
        let gateway = home.start_with_hub(&["gateway"]);
        eventually("the gateway served", || gateway.err().contains("serving"));
        home.start_with_hub(&["memory", "search", "warm"]).wait().ok();
        turns(&home, "in a gateway", &mut questions)?;
        println!("  {:<28}{:.0} MiB", "the gateway's memory", support::resident_mib(&gateway));
        home.configure(&std::fs::read_to_string(home.path().join("config.yaml"))?.replace(JOBS, ""));
    }
    Ok(())
}
