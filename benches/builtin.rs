//! The engine beside llama.cpp, on the same GGUF file and threads. Build llama.cpp for this CPU, and run:
//!
//!     LLAMA_BENCH=/path/to/llama-bench cargo bench --profile dev --bench builtin -- MODEL.gguf
//!
//! Both read arbitrary tokens, and write by reading one token at a time and scoring what could follow it. So
//! guessing ahead plays no part. It fails if crab is slower at anything.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use crab_infer::{BATCH, Cache, Gguf, Kernel, Network};
use serde_json::Value;

const ROUNDS: usize = 3;
const WRITTEN: usize = 16;
/// Tokens that were read before, and tokens to read: a new prompt, and a short call after cached examples.
const CASES: [(usize, usize); 2] = [(0, 256), (1024, 64)];

fn main() -> Result<()> {
    let weights = std::env::args().skip(1).find(|argument| argument != "--bench").context("name a GGUF file")?;
    let program = std::env::var("LLAMA_BENCH").context("set LLAMA_BENCH to the llama-bench program")?;
    let threads = candle_core::utils::barrier_pool().n_workers() + 1;
    let network = Network::load(&Gguf::open(weights.as_ref())?, Kernel::fastest())?;
    println!("{threads} threads, {:?} kernels, in tokens a second:\n", network.kernel());
    println!("| | crab | llama.cpp | Ratio |\n|---|---|---|---|");
    let mut is_met = true;
    for (depth, count) in CASES {
        let mut start = network.cache();
        read(&network, depth, BATCH, &mut start)?;
        let theirs = run_llama(&program, &weights, &format!("-t {threads} -d {depth} -p {count}"))?;
        for ((verb, count, batch), theirs) in [("Reads", count, BATCH), ("Writes", WRITTEN, 1)].into_iter().zip(theirs)
        {
            let ours = (0..ROUNDS).map(|_| read(&network, count, batch, &mut start.clone()));
            let ours = median(ours.collect::<Result<_>>()?);
            println!("| {verb} {count} after {depth} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
            is_met &= ours >= theirs;
        }
    }
    ensure!(is_met, "a target is missed");
    Ok(())
}

/// Returns the speed.
fn read(network: &Network, count: usize, batch: usize, cache: &mut Cache) -> Result<f64> {
    let (tokens, start) = (Vec::from_iter((0..count).map(|_| fastrand::u32(..256))), Instant::now());
    tokens.chunks(batch).try_for_each(|batch| network.read(batch, 1, cache, &false.into()).map(drop))?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// Its speeds of reading and writing, timed by itself with flash attention and without. The faster counts.
fn run_llama(program: &str, weights: &str, settings: &str) -> Result<[f64; 2]> {
    let settings = format!("{settings} -n {WRITTEN} -r {ROUNDS} -fa 0,1 --no-warmup -o json");
    let output = Command::new(program).args(["-m", weights]).args(settings.split(' ')).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut speeds = [0.0f64; 2];
    for run in serde_json::from_slice::<Vec<Value>>(&output.stdout)? {
        let fastest = &mut speeds[usize::from(run["n_gen"] != 0)];
        *fastest = fastest.max(median(serde_json::from_value(run["samples_ts"].clone())?));
    }
    Ok(speeds)
}

fn median(mut speeds: Vec<f64>) -> f64 {
    speeds.sort_by(f64::total_cmp);
    speeds[speeds.len() / 2]
}
