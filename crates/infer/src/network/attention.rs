//! Attention: each query scores the keys before it, and takes a mixture of their values.

use super::Shape;
use super::cache::{Cache, SIDE, Square, Weights};
use super::cores::{self, Aligned, Kernel};

/// Queries that share one pass over the cache, so that a square is fetched once for all of them.
const SHARE: usize = 32;

struct Query<'a> {
    values: &'a [f32],
    /// The positions that it may see.
    visible: usize,
    answer: &'a mut [f32],
}

/// Answers the queries of the tokens from position `first` on, whose keys and values `cache` already holds.
pub fn attend(cache: &Cache, layer: usize, queries: &[f32], first: usize, shape: &Shape) -> Vec<f32> {
    let mut answers = vec![0.0; queries.len()];
    let mut by_head = Vec::from_iter((0..shape.cached_heads).map(|_| Vec::new()));
    let all = queries.chunks_exact(shape.head_size).zip(answers.chunks_exact_mut(shape.head_size));
    for (index, (values, answer)) in all.enumerate() {
        let query = Query { values, visible: first + index / shape.heads + 1, answer };
        by_head[index % shape.heads / (shape.heads / shape.cached_heads)].push(query);
    }
    let heads = by_head.iter_mut().zip(layer * shape.cached_heads..);
    shape.kernel.share(
        heads.flat_map(|(queries, head)| queries.chunks_mut(SHARE).map(move |queries| (head, queries))),
        #[inline(always)]
        |(head, queries)| match shape.kernel {
            // SAFETY: a network is loaded only with a kernel that the CPU has.
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512 => unsafe { answer_with_avx512(cache, head, queries) },
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => answer::<2>(cache, head, queries, weigh::<2, true>),
            Kernel::Portable => answer::<2>(cache, head, queries, weigh::<2, { cfg!(target_arch = "aarch64") }>),
        },
    );
    answers
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn answer_with_avx512(cache: &Cache, head: usize, queries: &mut [Query]) {
    use super::avx512::weigh;
    match queries.len() {
        ..=4 => answer::<4>(cache, head, queries, |weights, square, next, sums| weigh(weights, square, next, sums)),
        _ => answer::<8>(cache, head, queries, |weights, square, next, sums| weigh(weights, square, next, sums)),
    }
}

/// The queries come in the order of their tokens, and are taken in groups of `N`.
#[inline(always)]
fn answer<const N: usize>(
    cache: &Cache,
    head: usize,
    queries: &mut [Query],
    weigh: impl Fn(&Weights<N>, &Square, &Square, &mut Weights<N>),
) {
    let (size, groups) = (queries[0].values.len(), queries.len().div_ceil(N));
    let pages: Vec<_> = cache.head(head).take(queries[queries.len() - 1].visible.div_ceil(SIDE)).collect();
    let (strips, blank) = (size / SIDE, Aligned([[0.0; SIDE]; N]));
    let mut asked = vec![blank; groups * strips];
    for (index, query) in queries.iter().enumerate() {
        for (strip, values) in query.values.as_chunks::<SIDE>().0.iter().enumerate() {
            asked[index / N * strips + strip].0[index % N] = *values;
        }
    }
    let mut scores = vec![blank; groups * pages.len()];
    for (page, (keys, values)) in pages.iter().enumerate() {
        let next = pages.get(page + 1).map_or(*values, |(keys, _)| *keys);
        for (group, asked) in asked.chunks_exact(strips).enumerate() {
            for strip in 0..strips {
                weigh(&asked[strip], &keys[strip], &next[strip], &mut scores[group * pages.len() + page]);
            }
        }
    }
    let mut totals = [0.0; SHARE];
    for (index, query) in queries.iter().enumerate() {
        let scores = &mut scores[index / N * pages.len()..][..pages.len()];
        totals[index] = soften(scores, index % N, query.visible, (size as f32).sqrt().recip());
    }
    let mut mixed = vec![blank; groups * strips];
    for (page, (_, values)) in pages.iter().enumerate() {
        let next = pages.get(page + 1).map_or(*values, |(_, values)| *values);
        for (group, mixed) in mixed.chunks_exact_mut(strips).enumerate() {
            for strip in 0..strips {
                weigh(&scores[group * pages.len() + page], &values[strip], &next[strip], &mut mixed[strip]);
            }
        }
    }
    for (index, query) in queries.iter_mut().enumerate() {
        for (strip, answer) in query.answer.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            for (answer, mixed) in answer.iter_mut().zip(&mixed[index / N * strips + strip].0[index % N]) {
                *answer = mixed / totals[index];
            }
        }
    }
}

/// Turns one query's scores into odds, of which those past `visible` are nil, and returns their sum.
#[inline(always)]
fn soften<const N: usize>(pages: &mut [Weights<N>], query: usize, visible: usize, scale: f32) -> f32 {
    let (whole, rest) = (visible / SIDE, visible % SIDE);
    let hide = |pages: &mut [Weights<N>], value| {
        for (index, page) in pages[whole..].iter_mut().enumerate() {
            page.0[query][if index == 0 { rest } else { 0 }..].fill(value);
        }
    };
    hide(pages, f32::NEG_INFINITY);
    let best = fold_lanes(pages, query, f32::NEG_INFINITY, cores::larger);
    for page in pages.iter_mut() {
        for score in &mut std::hint::black_box(page).0[query] {
            *score = cores::exp((*score - best) * scale);
        }
    }
    hide(pages, 0.0);
    fold_lanes(pages, query, 0.0, |a, b| a + b)
}

#[inline(always)]
fn fold_lanes<const N: usize>(pages: &[Weights<N>], query: usize, start: f32, fold: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [start; SIDE];
    for page in pages {
        for (lane, score) in lanes.iter_mut().zip(&page.0[query]) {
            *lane = fold(*lane, *score);
        }
    }
    std::hint::black_box(lanes).into_iter().fold(start, fold)
}

/// For each list of weights, adds the weighted sum of the square's rows. `FUSED` is for CPUs that multiply and add
/// in one instruction.
#[inline(always)]
fn weigh<const N: usize, const FUSED: bool>(weights: &Weights<N>, square: &Square, _: &Square, sums: &mut Weights<N>) {
    let mut held = sums.0;
    for (row, words) in square.0.iter().enumerate() {
        let mut wide = [0.0; SIDE];
        for (column, word) in words.iter().enumerate() {
            wide[column] = f32::from_bits(word << 16);
            wide[column + SIDE / 2] = f32::from_bits(word & 0xffff_0000);
        }
        for (held, weights) in held.iter_mut().zip(&weights.0) {
            for (sum, value) in held.iter_mut().zip(&wide) {
                *sum = if FUSED { weights[row].mul_add(*value, *sum) } else { weights[row] * value + *sum };
            }
        }
    }
    sums.0 = held;
}
