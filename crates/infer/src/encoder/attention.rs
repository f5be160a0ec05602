//! Attention in an encoder, where every token sees every other and nothing is cached.

use crate::network::cores::{self, Kernel};

pub const LANES: usize = 32;
pub type Lanes = [f32; LANES];

/// For each query, a mixture of the values, head by head.
#[inline(always)]
pub fn attend([queries, keys, values]: [&[f32]; 3], width: usize, head_size: usize, kernel: Kernel) -> Vec<f32> {
    let (tokens, asking) = (keys.len() / width, queries.len() / width);
    let (pages, scale) = (tokens.div_ceil(LANES), (head_size as f32).sqrt().recip());
    let is_fused = kernel.fuses();
    let mut mixed = vec![0.0; queries.len()];
    // One head's keys with a lane for each token, and two queries' odds.
    let mut turned = vec![[0.0; LANES]; pages * head_size];
    let mut odds = [vec![[0.0; LANES]; pages], vec![[0.0; LANES]; pages]];
    for head in (0..width).step_by(head_size) {
        for (token, key) in keys.chunks_exact(width).enumerate() {
            for (lanes, value) in turned[token / LANES * head_size..].iter_mut().zip(&key[head..head + head_size]) {
                lanes[token % LANES] = value * scale;
            }
        }
        for first in (0..asking).step_by(2) {
            let pair = [first, (first + 1).min(asking - 1)].map(|token| token * width + head);
            for (page, keys) in turned.chunks_exact(head_size).enumerate() {
                [odds[0][page], odds[1][page]] = weigh(pair.map(|at| &queries[at..]), keys.iter(), is_fused);
            }
            let totals = [soften(odds[0].as_flattened_mut(), tokens), soften(odds[1].as_flattened_mut(), tokens)];
            for strip in (0..head_size).step_by(LANES) {
                let rows = values.as_chunks().0[(head + strip) / LANES..].iter().step_by(width / LANES);
                let sums = weigh([odds[0].as_flattened(), odds[1].as_flattened()], rows, is_fused);
                for ((at, sums), total) in pair.into_iter().zip(sums).zip(totals) {
                    for (mixed, sum) in mixed[at + strip..][..LANES].iter_mut().zip(sums) {
                        *mixed = sum / total;
                    }
                }
            }
        }
    }
    mixed
}

/// Two weighted sums of the same rows, which is as many as there are registers for.
#[inline(always)]
pub fn weigh<'a>([firsts, seconds]: [&[f32]; 2], rows: impl Iterator<Item = &'a Lanes>, is_fused: bool) -> [Lanes; 2] {
    let (mut one, mut other) = ([0.0f32; LANES], [0.0f32; LANES]);
    for ((&row, &first), &second) in rows.zip(firsts).zip(seconds) {
        (one, other) = (add_times(one, row, first, is_fused), add_times(other, row, second, is_fused));
    }
    [one, other]
}

/// All by value: only then does the compiler keep the sums in vector registers.
#[inline(always)]
pub fn add_times<const N: usize>(mut sums: [f32; N], row: [f32; N], weight: f32, is_fused: bool) -> [f32; N] {
    for lane in 0..N {
        sums[lane] = if is_fused { weight.mul_add(row[lane], sums[lane]) } else { weight * row[lane] + sums[lane] };
    }
    sums
}

/// Turns the scores of so many tokens into odds, and returns their sum.
#[inline(always)]
pub fn soften(scores: &mut [f32], tokens: usize) -> f32 {
    scores[tokens..].fill(f32::MIN);
    let best = cores::reduce(scores, f32::MIN, |score| score, cores::larger);
    for score in scores.iter_mut() {
        *score = cores::exp(*score - best);
    }
    cores::reduce(scores, 0.0, |odds| odds, |a, b| a + b)
}
