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

struct Case {
    name: &'static str,
    /// Tokens that were read before.
    depth: usize,
    tokens: usize,
    writes: bool,
}

const CASES: [Case; 4] = [
    Case { name: "Reads 512", depth: 0, tokens: 512, writes: false },
    Case { name: "Writes 32", depth: 0, tokens: 32, writes: true },
    Case { name: "Reads 64 after 1,024", depth: 1024, tokens: 64, writes: false },
    Case { name: "Writes 32 after 1,024", depth: 1024, tokens: 32, writes: true },
];

fn main() -> Result<()> {
    let weights = std::env::args().skip(1).find(|argument| argument != "--bench").context("name a GGUF file")?;
    let program = std::env::var("LLAMA_BENCH").context("set LLAMA_BENCH to the llama-bench program")?;
    let threads = candle_core::utils::barrier_pool().n_workers() + 1;
    let network = Network::load(&Gguf::open(weights.as_ref())?, Kernel::fastest())?;
    println!("{threads} threads, {:?} kernels, in tokens a second:\n", network.kernel());
    println!("| | crab | llama.cpp | Ratio |\n|---|---|---|---|");
    let (mut start, mut is_met) = (network.cache(), true);
    for case in CASES {
        read(&network, case.depth - start.tokens().len(), BATCH, &mut start)?;
        let ours = (0..ROUNDS).map(|_| run_crab(&network, &case, start.clone())).collect::<Result<_>>()?;
        let (ours, theirs) = (median(ours), run_llama(&program, &weights, threads, &case)?);
        println!("| {} | {ours:.1} | {theirs:.1} | {:.2} |", case.name, ours / theirs);
        is_met &= ours >= theirs;
    }
    ensure!(is_met, "a target is missed");
    Ok(())
}

fn read(network: &Network, count: usize, batch: usize, cache: &mut Cache) -> Result<()> {
    let tokens = Vec::from_iter((0..count).map(|_| fastrand::u32(..256)));
    tokens.chunks(batch).try_for_each(|batch| network.read(batch, 1, cache, &false.into()).map(drop))
}

fn run_crab(network: &Network, case: &Case, mut cache: Cache) -> Result<f64> {
    let start = Instant::now();
    read(network, case.tokens, if case.writes { 1 } else { BATCH }, &mut cache)?;
    Ok(case.tokens as f64 / start.elapsed().as_secs_f64())
}

/// Timed by llama.cpp itself, with flash attention and without. The faster counts.
fn run_llama(program: &str, weights: &str, threads: usize, case: &Case) -> Result<f64> {
    let (read, written) = if case.writes { (0, case.tokens) } else { (case.tokens, 0) };
    let settings = format!("-o json -fa 0,1 -t {threads} -r {ROUNDS} -d {} -p {read} -n {written}", case.depth);
    let output = Command::new(program).args(["-m", weights]).args(settings.split(' ')).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut fastest = 0.0f64;
    for run in serde_json::from_slice::<Vec<Value>>(&output.stdout)? {
        fastest = fastest.max(median(serde_json::from_value(run["samples_ts"].clone())?));
    }
    Ok(fastest)
}

fn median(mut speeds: Vec<f64>) -> f64 {
    speeds.sort_by(f64::total_cmp);
    speeds[speeds.len() / 2]
}
