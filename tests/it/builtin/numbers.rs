//! The network computes what the textbook does.

use std::path::Path;

use candle_core::quantized::GgmlDType::*;
use crab_infer::{Cache, Gguf, Kernel, Network};

use super::*;

/// Rounding inputs to eight bits costs about this share of the logits' size.
const TOLERANCE: f64 = 0.04;

/// More than one page of the attention cache, and no multiple of what the kernels take at once.
fn tokens() -> Vec<u32> {
    (0..43).map(|position| position * 37 % 256).collect()
}

/// One for each kernel that this CPU has.
fn load(path: &Path) -> Vec<Network> {
    Kernel::available().into_iter().map(|kernel| Network::load(&Gguf::open(path).unwrap(), kernel).unwrap()).collect()
}

fn read(network: &Network, tokens: &[u32], cache: &mut Cache) -> Vec<f32> {
    network.read(tokens, 1, cache, &false.into()).unwrap().remove(0)
}

fn logits(network: &Network, tokens: &[u32]) -> Vec<f32> {
    read(network, tokens, &mut network.cache())
}

fn difference(logits: &[f32], reference: &[f64]) -> f64 {
    assert_eq!(logits.len(), reference.len());
    let wrong: f64 = logits.iter().zip(reference).map(|(&got, want)| (f64::from(got) - want).powi(2)).sum();
    (wrong / reference.iter().map(|want| want * want).sum::<f64>()).sqrt()
}

#[test]
fn qwen3_in_every_usual_gguf_type_matches_the_reference() {
    let machine = Machine::new();
    let path = &machine.path("tiny.gguf");
    for kind in [Q4K, Q6K, Q8_0, Q4_0, Q4_1, Q5K, Q5_0, Q3K, Q2K, F16, BF16] {
        let mut tiny = Tiny::qwen().roughened();
        tiny.write_gguf(path, kind);
        let tokens = &tokens()[..if kind == Q4K { 43 } else { 5 }];
        let reference = tiny.reference(tokens);
        for network in load(path) {
            let off = difference(&logits(&network, tokens), &reference);
            assert!(off < TOLERANCE, "{kind:?} with {:?} is off by {off}", network.kernel());
        }
    }
}

#[test]
fn every_architecture_in_safetensors_matches_the_reference() {
    for tiny in [Tiny::llama(), Tiny::llama().untied(), Tiny::qwen(), Tiny::smollm3()] {
        let (machine, mut reordered) = (Machine::new(), tokens());
        reordered[..42].reverse();
        let reference = tiny.reference(&tokens());
        for network in load(&tiny.converted(&machine.path("model"))) {
            let off = difference(&logits(&network, &tokens()), &reference);
            assert!(off < TOLERANCE, "{:?} is off by {off}", network.kernel());
            let off = difference(&logits(&network, &reordered), &reference);
            assert!(off > 2.0 * TOLERANCE, "the comparison is blind to positions: {off}");
        }
    }
}

#[test]
fn a_reused_cache_and_a_batch_of_guesses_give_the_very_same_numbers() {
    let (machine, tokens) = (Machine::new().with_qwen("tiny.gguf"), tokens());
    for network in load(&machine.path("tiny.gguf")) {
        let expected = Vec::from_iter(logits(&network, &tokens).into_iter().map(f64::from));
        // candle reads a batch and a single token with different kernels.
        let allowed = if network.kernel() == Kernel::Portable { TOLERANCE } else { 0.0 };
        let mut whole = network.cache();
        let scores = network.read(&[&tokens[..], &[1, 2, 3]].concat(), 4, &mut whole, &false.into()).unwrap();
        assert!(difference(&scores[0], &expected) <= allowed);
        for (shared, batch) in [(0, 5), (7, 1), (32, 5), (33, 1)] {
            // A copy that goes another way leaves the pages that it shared as they were.
            let (mut cache, mut other) = (whole.clone(), whole.clone());
            cache.truncate(shared);
            other.truncate(shared / 2);
            read(&network, &[1, 2, 3], &mut other);
            let scores = Vec::from_iter(tokens[shared..].chunks(batch).map(|batch| read(&network, batch, &mut cache)));
            let off = difference(scores.last().unwrap(), &expected);
            assert!(off <= allowed, "off by {off} after {shared} tokens, {batch} at a time");
        }
    }
}
