//! A network's sizes, and the arithmetic that needs nothing else.

use anyhow::{Result, ensure};

use super::cache::SIDE;
use super::cores::{self, Kernel};
use crate::Gguf;

/// What a model that states none uses.
pub const ROPE_BASE: f32 = 10_000.0;

pub struct Shape {
    pub kernel: Kernel,
    pub qwen: bool,
    pub context: usize,
    pub width: usize,
    pub feed_forward: usize,
    pub heads: usize,
    pub cached_heads: usize,
    pub head_size: usize,
    epsilon: f32,
    /// The angle by which each pair of a head's values turns from one position to the next.
    speeds: Vec<f64>,
}

impl Shape {
    pub fn read(file: &Gguf, architecture: &str, kernel: Kernel) -> Result<Self> {
        let count = |key: &str| file.count(&format!("{architecture}.{key}"));
        let number = |key: &str| anyhow::Ok(file.value(&format!("{architecture}.{key}"))?.to_f32()?);
        let (width, heads) = (count("embedding_length")?, count("attention.head_count")?);
        let cached_heads = count("attention.head_count_kv").unwrap_or(heads);
        let head_size = count("attention.key_length").unwrap_or(width / heads.max(1));
        ensure!(
            heads > 0
                && heads.is_multiple_of(cached_heads)
                && (1..=1024).contains(&head_size)
                && head_size.is_multiple_of(SIDE),
            "its attention ({heads} heads of {head_size}, sharing {cached_heads}) is not supported"
        );
        let base = f64::from(number("rope.freq_base").unwrap_or(ROPE_BASE));
        let divisors = match file.tensor_names().find(|name| *name == "rope_freqs.weight") {
            Some(name) => file.tensor(name, 1, head_size / 2)?.floats(0..1)?,
            None => vec![1.0; head_size / 2],
        };
        let speed = |(pair, divisor)| base.powf(-2.0 * pair as f64 / head_size as f64) / f64::from(divisor);
        Ok(Self {
            kernel,
            qwen: architecture == "qwen3",
            context: count("context_length")?,
            width,
            feed_forward: count("feed_forward_length")?,
            heads,
            cached_heads,
            head_size,
            epsilon: number("attention.layer_norm_rms_epsilon")?,
            speeds: divisors.into_iter().enumerate().map(speed).collect(),
        })
    }

    /// Scales each run of `weights.len()` values to a root mean square of one, and weighs it.
    pub fn normalise(&self, values: &[f32], weights: &[f32]) -> Vec<f32> {
        let mut values = values.to_vec();
        for row in values.chunks_exact_mut(weights.len()) {
            let squares = cores::reduce(row, 0.0, |value| value * value, |a, b| a + b);
            let scale = (squares / row.len() as f32 + self.epsilon).sqrt().recip();
            row.iter_mut().zip(weights).for_each(|(value, weight)| *value *= scale * weight);
        }
        values
    }

    /// For each position, the sine and cosine by which it turns each pair of a head's values.
    pub fn turns(&self, first: usize, count: usize) -> Vec<Vec<(f32, f32)>> {
        let at = |position| self.speeds.iter().map(move |speed| (position as f64 * speed).sin_cos());
        (first..first + count)
            .map(|position| at(position).map(|(sin, cos)| (sin as f32, cos as f32)).collect())
            .collect()
    }

    /// Marks every head of queries or keys with its token's position.
    pub fn place(&self, mut values: Vec<f32>, norm: Option<&[f32]>, turns: &[Vec<(f32, f32)>]) -> Vec<f32> {
        if let Some(norm) = norm {
            values = self.normalise(&values, norm);
        }
        let (step, partner) = if self.qwen { (1, self.head_size / 2) } else { (2, 1) };
        let width = values.len() / turns.len();
        for (row, turns) in values.chunks_exact_mut(width).zip(turns) {
            for head in row.chunks_exact_mut(self.head_size) {
                for (pair, (sin, cos)) in turns.iter().enumerate() {
                    let (x, y) = (pair * step, pair * step + partner);
                    (head[x], head[y]) = (head[x] * cos - head[y] * sin, head[x] * sin + head[y] * cos);
                }
            }
        }
        values
    }
}
