//! Attention, over a cache that can be cut back to any earlier token.

use half::bf16;

use super::cores;

pub const LANES: usize = 16;
/// Queries that share one pass over the cache.
const QUERIES: usize = 4;

/// Half the memory of `f32`, the precision that these models were trained in, and widened by a shift.
type Lanes = [bf16; LANES];

/// What has been read so far.
#[derive(Clone)]
pub struct Cache {
    tokens: Vec<u32>,
    /// Layer after layer.
    heads: Vec<Head>,
}

/// Keys and values, laid out so that scoring and mixing are the same loop: `weigh`.
#[derive(Clone)]
pub struct Head {
    size: usize,
    length: usize,
    /// For every `LANES` positions, an entry for each dimension.
    keys: Vec<Lanes>,
    /// For every `LANES` dimensions, an entry for each position.
    values: Vec<Vec<Lanes>>,
}

impl Cache {
    pub(super) fn new(heads: usize, size: usize) -> Self {
        let head = Head { size, length: 0, keys: Vec::new(), values: vec![Vec::new(); size / LANES] };
        Self { tokens: Vec::new(), heads: vec![head; heads] }
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// A copy of what the first `length` tokens left.
    pub fn start(&self, length: usize) -> Self {
        Self {
            tokens: self.tokens[..length].to_vec(),
            heads: self.heads.iter().map(|head| head.start(length)).collect(),
        }
    }

    pub fn truncate(&mut self, length: usize) {
        if length < self.tokens.len() {
            self.tokens.truncate(length);
            self.heads.iter_mut().for_each(|head| head.truncate(length));
        }
    }

    /// Notes `tokens` as read. The caller adds their keys and values to each head.
    pub(super) fn extend(&mut self, tokens: &[u32]) -> &mut [Head] {
        self.tokens.extend(tokens);
        &mut self.heads
    }
}

impl Head {
    fn start(&self, length: usize) -> Self {
        let keys = self.keys[..length.div_ceil(LANES) * self.size].to_vec();
        Self {
            size: self.size,
            length,
            keys,
            values: self.values.iter().map(|strip| strip[..length].to_vec()).collect(),
        }
    }

    fn truncate(&mut self, length: usize) {
        self.length = length;
        self.keys.truncate(length.div_ceil(LANES) * self.size);
        self.values.iter_mut().for_each(|strip| strip.truncate(length));
    }

    #[inline(always)]
    fn push(&mut self, key: &[f32], value: &[f32]) {
        let (block, lane) = (self.length / LANES * self.size, self.length % LANES);
        self.keys.resize(block + self.size, [bf16::ZERO; LANES]);
        self.keys[block..].iter_mut().zip(key).for_each(|(lanes, key)| lanes[lane] = bf16::from_f32(*key));
        for (strip, value) in self.values.iter_mut().zip(value.as_chunks::<LANES>().0) {
            strip.push(value.map(bf16::from_f32));
        }
        self.length += 1;
    }

    /// Each query comes with the number of positions that it may see, in rising order.
    #[inline(always)]
    fn answer<const N: usize>(&self, queries: &[(&[f32], usize); N], answers: &mut Vec<f32>) {
        let seen = queries[N - 1].1;
        let mut scores = [(); N].map(|()| vec![[0.0; LANES]; seen.div_ceil(LANES)]);
        for (block, keys) in self.keys.chunks_exact(self.size).take(seen.div_ceil(LANES)).enumerate() {
            for (scores, sums) in scores.iter_mut().zip(weigh(queries.map(|(query, _)| query), keys)) {
                scores[block] = sums;
            }
        }
        let scale = (self.size as f32).sqrt().recip();
        let mut totals = [0.0; N];
        for ((scores, total), (_, visible)) in scores.iter_mut().zip(&mut totals).zip(queries) {
            let (visible, hidden) = scores.as_flattened_mut().split_at_mut(*visible);
            let best = cores::reduce(visible, f32::NEG_INFINITY, |score| score, cores::larger);
            for score in visible.iter_mut() {
                *score = cores::exp((*score - best) * scale);
            }
            hidden.fill(0.0);
            *total = cores::reduce(visible, 0.0, |score| score, |a, b| a + b);
        }
        let first = answers.len();
        answers.resize(first + N * self.size, 0.0);
        for (strip, values) in self.values.iter().enumerate() {
            let mixed = weigh(scores.each_ref().map(|scores| scores.as_flattened()), &values[..seen]);
            for (query, (mixed, total)) in mixed.iter().zip(totals).enumerate() {
                let answer = &mut answers[first + query * self.size + strip * LANES..][..LANES];
                answer.copy_from_slice(&mixed.map(|value| value / total));
            }
        }
    }
}

/// Adds new tokens' keys and values to one layer's heads, and answers the last tokens' queries.
/// `group` query heads share each cached one.
pub fn attend(heads: &mut [Head], queries: &[f32], keys: &[f32], values: &[f32], group: usize) -> Vec<f32> {
    let (count, size) = (heads.len(), heads[0].size);
    let asking = queries.len() / (count * group * size);
    let mut answers = vec![Vec::new(); count];
    cores::share(
        heads.iter_mut().zip(&mut answers).enumerate(),
        #[inline(always)]
        |(index, (head, answers))| {
            for (key, value) in keys.chunks_exact(size).zip(values.chunks_exact(size)).skip(index).step_by(count) {
                head.push(key, value);
            }
            let own = queries.chunks_exact(group * size).skip(index).step_by(count).zip(head.length + 1 - asking..);
            let own: Vec<_> =
                own.flat_map(|(own, visible)| own.chunks_exact(size).map(move |q| (q, visible))).collect();
            let (together, alone) = own.as_chunks::<QUERIES>();
            for queries in together {
                head.answer(queries, answers);
            }
            for query in alone {
                head.answer(&[*query], answers);
            }
        },
    );
    let mut mixed = Vec::with_capacity(queries.len());
    for token in 0..asking {
        answers.iter().for_each(|answers| mixed.extend_from_slice(&answers[token * group * size..][..group * size]));
    }
    mixed
}

/// For each list of weights, the weighted sum of `rows`.
#[inline(always)]
fn weigh<const N: usize>(weights: [&[f32]; N], rows: &[Lanes]) -> [[f32; LANES]; N] {
    let mut sums = [[0.0; LANES]; N];
    for (index, row) in rows.iter().enumerate() {
        let mut wide = [0.0; LANES];
        for lane in 0..LANES {
            wide[lane] = f32::from_bits(u32::from(row[lane].to_bits()) << 16);
        }
        for query in 0..N {
            let weight = weights[query][index];
            for lane in 0..LANES {
                sums[query][lane] += weight * wide[lane];
            }
        }
    }
    sums
}
