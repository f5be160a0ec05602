//! Models that read a text whole, as BERT does: to a vector that stands for its meaning, or to a score for how well
//! it answers a question. Each core takes a text of its own.

pub(crate) mod attention;
pub(crate) mod layer;
pub(crate) mod linear;
mod pieces;
pub(crate) mod tensors;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::layer::{Config, Layer, Norm};
use self::linear::Linear;
use self::pieces::Pieces;
use self::tensors::Tensors;
use crate::Kernel;
use crate::network::cores::{add, dot};
use crate::once::{self, read_json};

/// Change it when the same model would be prepared differently.
const VERSION: &str = "1";

/// A model's files, as sentence-transformers saves them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EncoderFiles {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
    /// Without it, a text's vector is the mean of its tokens'.
    pub pooling: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Pooling {
    pooling_mode_cls_token: bool,
}

pub struct Encoder {
    kernel: Kernel,
    pieces: Pieces,
    /// The embeddings stay on disk: a token needs one row of each.
    tensors: Tensors,
    width: usize,
    /// The rows of the table of positions that are used.
    positions: std::ops::Range<usize>,
    norm: Norm,
    layers: Vec<Layer>,
    /// The first token's state stands for the text.
    pools_first: bool,
}

impl Encoder {
    /// The first load leaves a file in `folder` that later ones only map. It stays mapped until the process ends.
    pub fn load(files: &EncoderFiles, folder: &Path, kernel: Kernel) -> Result<Self> {
        ensure!(Kernel::available().contains(&kernel), "this CPU cannot run the kernel {kernel:?}");
        let kind = read_json::<serde_json::Value>(&files.config)?["model_type"].take();
        ensure!(kind == "bert" || kind == "xlm-roberta", "it is a {kind} model, not \"bert\" or \"xlm-roberta\"");
        let config: Config = read_json(&files.config)?;
        config.check()?;
        let (tensors, layers) = (Tensors::open(&files.weights)?, 0..config.num_hidden_layers);
        let name = once::identity(VERSION, [&files.config, &files.tokenizer, &files.weights])? + ".encoder";
        let prepared = once::made(folder, "prepare", &name, |file| {
            let mut matrices = layers.clone().flat_map(|layer| config.matrices(layer));
            matrices.try_for_each(|(name, shape)| Linear::pack(&tensors, &name, shape, file))?;
            Pieces::pack(&files.tokenizer, file)
        })?;
        // SAFETY: the file is replaced whole and never changed.
        let prepared = unsafe { memmap2::MmapOptions::new().populate().map(&File::open(prepared)?) }?;
        let mut packed: &[u8] = Box::leak(Box::new(prepared));
        let layers = layers.map(|index| Layer::load(&tensors, &mut packed, index, &config)).collect::<Result<_>>()?;
        let pooling = files.pooling.as_deref().map(read_json::<Pooling>).transpose()?;
        Ok(Self {
            kernel,
            pieces: Pieces::take(packed)?,
            layers,
            width: config.hidden_size,
            positions: if config.model_type == "bert" { 0 } else { 2 }..config.max_position_embeddings,
            norm: Norm::load(&tensors, "embeddings.LayerNorm", config.hidden_size, config.layer_norm_eps)?,
            pools_first: pooling.is_some_and(|pooling| pooling.pooling_mode_cls_token),
            tensors,
        })
    }

    /// The tokens that the model reads for a text, or for a question and a text. What does not fit is cut off.
    pub fn tokens(&self, first: &str, second: Option<&str>) -> Vec<(u32, usize)> {
        self.pieces.frame(first, second, self.positions.len())
    }

    /// A vector of length 1 for each text.
    pub fn embed(&self, texts: &[String], stop: &AtomicBool) -> Result<Vec<Vec<f32>>> {
        let embed = |text: &String| {
            let mut vector = vec![0.0; self.width];
            for state in self.read(&self.tokens(text, None), self.pools_first, stop)?.chunks_exact(self.width) {
                add(&mut vector, state);
            }
            let length = dot(&vector, &vector).sqrt();
            ensure!(length.is_normal(), crate::Error::Damaged);
            Ok(vector.into_iter().map(|value| value / length).collect())
        };
        texts.par_iter().with_max_len(1).map(embed).collect()
    }

    /// For each text, the log of the odds that it answers the question.
    pub fn score(&self, question: &str, texts: &[String], stop: &AtomicBool) -> Result<Vec<f32>> {
        let dense = |name: &str, rows| {
            let weights = self.tensors.whole(&format!("{name}.weight"), rows, self.width)?;
            anyhow::Ok((weights, self.tensors.whole(&format!("{name}.bias"), 1, rows)?))
        };
        let [hidden, output] = match self.tensors.has("classifier.dense.weight") {
            true => ["classifier.dense", "classifier.out_proj"],
            false => ["pooler.dense", "classifier"],
        };
        let (hidden, output) = (dense(hidden, self.width), dense(output, 1));
        let (hidden, output) = hidden.and_then(|hidden| Ok((hidden, output?))).context("it is no cross-encoder")?;
        let score = |text: &String| {
            let state = self.read(&self.tokens(question, Some(text)), true, stop)?;
            let rows = hidden.0.chunks_exact(self.width).zip(&hidden.1);
            let summary: Vec<f32> = rows.map(|(row, bias)| (dot(row, &state) + bias).tanh()).collect();
            Some(dot(&output.0, &summary) + output.1[0]).filter(|it| it.is_finite()).context(crate::Error::Damaged)
        };
        texts.par_iter().with_max_len(1).map(score).collect()
    }

    /// Every token's last state, or the first token's only.
    fn read(&self, tokens: &[(u32, usize)], first_only: bool, stop: &AtomicBool) -> Result<Vec<f32>> {
        ensure!(!stop.load(Ordering::Relaxed), "stopped");
        let rows = |table, rows| self.tensors.rows(&format!("embeddings.{table}_embeddings.weight"), rows, self.width);
        let mut states = rows("position", self.positions.start..self.positions.start + tokens.len())?;
        for (state, &(token, part)) in states.chunks_exact_mut(self.width).zip(tokens) {
            add(state, &rows("word", token as usize..token as usize + 1)?);
            add(state, &rows("token_type", part..part + 1)?);
        }
        Ok(self.kernel.run(
            #[inline(always)]
            || {
                self.norm.apply(&mut states);
                for (layer, index) in self.layers.iter().zip(1..) {
                    let kept = if first_only && index == self.layers.len() { 1 } else { tokens.len() };
                    layer.apply(&mut states, kept, self.kernel);
                }
                states
            },
        ))
    }
}
