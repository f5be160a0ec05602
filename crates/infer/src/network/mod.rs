//! The transformer that Llama, SmolLM3 and Qwen3 share. Activations are plain vectors, a row for each token.

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod cache;
pub(crate) mod cores;
mod matrix;
#[cfg(target_arch = "x86_64")]
mod packed;
mod shape;
#[cfg(target_arch = "x86_64")]
mod tile;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};

pub use self::cache::Cache;
pub use self::cores::Kernel;
use self::cores::add;
use self::matrix::Matrix;
pub use self::shape::ROPE_BASE;
use self::shape::Shape;
use crate::gguf::{Gguf, Stored};

/// SmolLM3 tells the last of every so many layers nothing of the tokens' positions.
pub const UNPLACED_EVERY: usize = 4;

pub struct Network {
    shape: Shape,
    /// Stays on disk: a token needs one row of it.
    embedding: Stored,
    layers: Vec<Layer>,
    output_norm: Vec<f32>,
    output: Matrix,
}

struct Layer {
    index: usize,
    is_placed: bool,
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    /// Qwen3 normalises each head of the query and of the key.
    query_norm: Option<Vec<f32>>,
    key_norm: Option<Vec<f32>>,
    attention_output: Matrix,
    feed_forward_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

pub fn check_architecture(name: &str) -> Result<()> {
    ensure!(
        matches!(name, "llama" | "qwen3" | "smollm3"),
        "it is a `{name}` model, and crab runs only `llama`, `qwen3` and `smollm3`"
    );
    Ok(())
}

impl Network {
    pub fn load(file: &Gguf, kernel: Kernel) -> Result<Self> {
        ensure!(Kernel::available().contains(&kernel), "this CPU cannot run the kernel {kernel:?}");
        let architecture = file.text("general.architecture")?;
        check_architecture(architecture)?;
        // Ignoring these would give a model that runs and is wrong.
        if let Some(name) = file.tensor_names().find(|name| name.ends_with(".bias") || name.starts_with("rope_factors"))
        {
            bail!("crab cannot run a model with the tensor {name}");
        }
        let scaling = file.text(&format!("{architecture}.rope.scaling.type")).unwrap_or("none");
        ensure!(scaling == "none", "its rope scaling ({scaling}) is not supported");

        let shape = Shape::read(file, architecture, kernel)?;
        let tokens = file.value("tokenizer.ggml.tokens")?.to_vec()?.len();
        let tied = file.tensor_names().all(|name| name != "output.weight");
        let output = if tied { "token_embd.weight" } else { "output.weight" };
        let layers = 0..file.count(&format!("{architecture}.block_count"))?;
        Ok(Self {
            embedding: file.tensor("token_embd.weight", tokens, shape.width)?,
            layers: layers.map(|index| Layer::load(file, index, &shape)).collect::<Result<_>>()?,
            output_norm: file.tensor("output_norm.weight", 1, shape.width)?.floats(0..1)?,
            output: Matrix::load(&file.tensor(output, tokens, shape.width)?, kernel)?,
            shape,
        })
    }

    /// The most tokens that it was trained to read.
    pub fn context(&self) -> usize {
        self.shape.context
    }

    pub fn kernel(&self) -> Kernel {
        self.shape.kernel
    }

    pub fn cache(&self) -> Cache {
        Cache::new(self.layers.len() * self.shape.cached_heads, self.shape.head_size)
    }

    /// Reads `tokens` after those in `cache`. For each of the last `scored`, returns a score for every token that
    /// could follow it. A read that fails or is stopped adds nothing to the cache.
    pub fn read(&self, tokens: &[u32], scored: usize, cache: &mut Cache, stop: &AtomicBool) -> Result<Vec<Vec<f32>>> {
        let shape = &self.shape;
        let rows = tokens.iter().map(|&token| self.embedding.floats(token as usize..token as usize + 1));
        let mut states = rows.collect::<Result<Vec<_>>>()?.concat();
        let turns = shape.turns(cache.tokens().len(), tokens.len());
        for layer in &self.layers {
            ensure!(!stop.load(Ordering::Relaxed), "stopped");
            let queries = layer.remember(&states, &turns, cache, shape)?;
            // Nothing reads what the last layer makes of a token that is not scored.
            let skipped = if layer.index + 1 == self.layers.len() { tokens.len() - scored } else { 0 };
            states.drain(..skipped * shape.width);
            if !states.is_empty() {
                let (queries, first) = (&queries[skipped * shape.heads * shape.head_size..], cache.tokens().len());
                let mixed = attention::attend(cache, layer.index, queries, first + skipped, shape);
                let [attended] = matrix::apply([&layer.attention_output], &mixed)?;
                add(&mut states, &attended);
                let input = shape.normalise(&states, &layer.feed_forward_norm);
                let thought = matrix::feed_forward([&layer.gate, &layer.up, &layer.down], &input)?;
                add(&mut states, &thought);
            }
        }
        let mut scores = Vec::new();
        if scored > 0 {
            [scores] = matrix::apply([&self.output], &shape.normalise(&states, &self.output_norm))?;
        }
        cache.commit(tokens);
        Ok(scores.chunks(self.embedding.rows).map(Vec::from).collect())
    }
}

impl Layer {
    fn load(file: &Gguf, index: usize, shape: &Shape) -> Result<Self> {
        let tensor = |name: &str, rows, columns| file.tensor(&format!("blk.{index}.{name}.weight"), rows, columns);
        let matrix = |name, rows, columns| Matrix::load(&tensor(name, rows, columns)?, shape.kernel);
        let vector = |name, length| tensor(name, 1, length)?.floats(0..1);
        let head_norm = |name| shape.qwen.then(|| vector(name, shape.head_size)).transpose();
        let &Shape { width, feed_forward, .. } = shape;
        let (queries, keys) = (shape.heads * shape.head_size, shape.cached_heads * shape.head_size);
        Ok(Self {
            index,
            is_placed: file.text("general.architecture")? != "smollm3" || !(index + 1).is_multiple_of(UNPLACED_EVERY),
            attention_norm: vector("attn_norm", width)?,
            query: matrix("attn_q", queries, width)?,
            key: matrix("attn_k", keys, width)?,
            value: matrix("attn_v", keys, width)?,
            query_norm: head_norm("attn_q_norm")?,
            key_norm: head_norm("attn_k_norm")?,
            attention_output: matrix("attn_output", width, queries)?,
            feed_forward_norm: vector("ffn_norm", width)?,
            gate: matrix("ffn_gate", feed_forward, width)?,
            up: matrix("ffn_up", feed_forward, width)?,
            down: matrix("ffn_down", width, feed_forward)?,
        })
    }

    /// Puts the tokens' keys and values in the cache, and returns their queries.
    fn remember(
        &self,
        states: &[f32],
        turns: &[Vec<(f32, f32)>],
        cache: &mut Cache,
        shape: &Shape,
    ) -> Result<Vec<f32>> {
        let input = shape.normalise(states, &self.attention_norm);
        let [mut queries, mut keys, values] = matrix::apply([&self.query, &self.key, &self.value], &input)?;
        if self.is_placed {
            queries = shape.place(queries, self.query_norm.as_deref(), turns);
            keys = shape.place(keys, self.key_norm.as_deref(), turns);
        }
        cache.write(self.index * shape.cached_heads..(self.index + 1) * shape.cached_heads, &keys, &values);
        Ok(queries)
    }
}
