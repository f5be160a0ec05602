//! The network computes what the textbook does.

use std::path::Path;

use candle_core::quantized::GgmlDType::*;
use crab::model::builtin::{Gguf, Network};

use super::*;

/// Rounding inputs to eight bits costs about this share of the logits' size.
const TOLERANCE: f64 = 0.04;

/// More than one block of the attention cache, and no multiple of what the kernels take at once.
fn tokens() -> Vec<u32> {
    (0..19).map(|position| position * 37 % 256).collect()
}

fn load(path: &Path) -> Network {
    Network::load(&Gguf::open(path).unwrap()).unwrap()
}

fn logits(network: &Network, tokens: &[u32]) -> Vec<f32> {
    network.logits(&network.read(tokens, &mut network.cache()).unwrap()).unwrap()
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
        let tokens = &tokens()[..if kind == Q4K { 19 } else { 5 }];
        let difference = difference(&logits(&load(path), tokens), &tiny.reference(tokens));
        assert!(difference < TOLERANCE, "{kind:?} is off by {difference}");
    }
}

#[tokio::test]
async fn safetensors_in_shards_match_the_reference() {
    for tiny in [Tiny::llama(), Tiny::qwen()] {
        let machine = Machine::new();
        tiny.write_safetensors(&machine.path("model"));
        ask(&machine.local("model"), &say("hi")).await;
        let [quantised] = &machine.quantised()[..] else { panic!("not one quantised file") };

        let (logits, mut reordered) = (logits(&load(quantised), &tokens()), tokens());
        let off = difference(&logits, &tiny.reference(&tokens()));
        assert!(off < TOLERANCE, "off by {off}");
        reordered[..18].reverse();
        let off = difference(&logits, &tiny.reference(&reordered));
        assert!(off > 2.0 * TOLERANCE, "the comparison is blind to positions: {off}");
    }
}

#[test]
fn a_reused_cache_gives_the_very_same_numbers() {
    let machine = Machine::new().with_qwen("tiny.gguf");
    let (network, tokens) = (load(&machine.path("tiny.gguf")), tokens());
    let expected = Vec::from_iter(logits(&network, &tokens).into_iter().map(f64::from));
    // On Arm, candle reads a batch and a single token with different kernels.
    let allowed = if cfg!(target_arch = "x86_64") { 0.0 } else { TOLERANCE };
    for shared in [0, 7, 16, 17] {
        let mut cache = network.cache();
        network.read(&[&tokens[..shared], &[1, 2, 3]].concat(), &mut cache).unwrap();
        let copy = cache.start(shared);
        cache.truncate(shared);
        for (mut cache, batch) in [(cache, 1), (copy, 5)] {
            let states = tokens[shared..].chunks(batch).map(|batch| network.read(batch, &mut cache).unwrap());
            let state = Vec::from_iter(states).pop().unwrap();
            let off = difference(&network.logits(&state).unwrap(), &expected);
            assert!(off <= allowed, "off by {off} after {shared} tokens, {batch} at a time");
        }
    }
}
