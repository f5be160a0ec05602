//! One of an encoder's layers. States are plain vectors, a row for each token.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::attention;
use super::linear::{Linear, Rounded};
use super::tensors::Tensors;
use crate::network::cores::{self, Kernel, add};

#[derive(Deserialize)]
pub struct Config {
    pub model_type: String,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: f32,
    pub hidden_act: String,
}

impl Config {
    pub fn check(&self) -> Result<()> {
        ensure!(self.hidden_act == "gelu", "its activation is `{}`, not `gelu`", self.hidden_act);
        let sizes = [self.hidden_size, self.intermediate_size, self.head_size()];
        let fit = sizes.iter().all(|size| *size > 0 && size.is_multiple_of(attention::LANES));
        ensure!(fit && self.num_hidden_layers > 0, "its sizes are not multiples of {}", attention::LANES);
        Ok(())
    }

    fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads.max(1)
    }

    /// A layer's matrices, with their rows and columns.
    pub fn matrices(&self, layer: usize) -> [(String, [usize; 2]); 6] {
        let (width, wide) = (self.hidden_size, self.intermediate_size);
        let parts = [
            ("attention.self.query", [width, width]),
            ("attention.self.key", [width, width]),
            ("attention.self.value", [width, width]),
            ("attention.output.dense", [width, width]),
            ("intermediate.dense", [wide, width]),
            ("output.dense", [width, wide]),
        ];
        parts.map(|(part, shape)| (format!("encoder.layer.{layer}.{part}"), shape))
    }
}

pub struct Layer {
    head_size: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    output_norm: Norm,
}

impl Layer {
    /// Takes its matrices from the start of `packed`.
    pub fn load(tensors: &Tensors, packed: &mut &'static [u8], index: usize, config: &Config) -> Result<Self> {
        let [query, key, value, output, up, down] =
            config.matrices(index).map(|(_, shape)| Linear::take(packed, shape));
        let norm = |part| {
            Norm::load(
                tensors,
                &format!("encoder.layer.{index}.{part}.LayerNorm"),
                config.hidden_size,
                config.layer_norm_eps,
            )
        };
        Ok(Self {
            head_size: config.head_size(),
            query: query?,
            key: key?,
            value: value?,
            attention_output: output?,
            attention_norm: norm("attention.output")?,
            up: up?,
            down: down?,
            output_norm: norm("output")?,
        })
    }

    /// Only the first `kept` tokens' states are carried on.
    #[inline(always)]
    pub fn apply(&self, states: &mut Vec<f32>, kept: usize, kernel: Kernel) {
        let width = self.query.columns;
        let input = Rounded::new(states, width);
        let (keys, values) = (self.key.apply(&input, kernel), self.value.apply(&input, kernel));
        states.truncate(kept * width);
        let queries = self.query.apply(&input.first(kept), kernel);
        let mixed = attention::attend([&queries, &keys, &values], width, self.head_size, kernel);
        add(states, &self.attention_output.apply(&Rounded::new(&mixed, width), kernel));
        self.attention_norm.apply(states);

        let mut wide = self.up.apply(&Rounded::new(states, width), kernel);
        gelu(&mut wide);
        add(states, &self.down.apply(&Rounded::new(&wide, self.down.columns), kernel));
        self.output_norm.apply(states);
    }
}

/// By its approximation with tanh.
#[inline(always)]
pub fn gelu(values: &mut [f32]) {
    for value in values {
        *value /= 1.0 + cores::exp(-1.595_769 * *value * (1.0 + 0.044_715 * *value * *value));
    }
}

pub struct Norm {
    weights: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(tensors: &Tensors, name: &str, width: usize, epsilon: f32) -> Result<Self> {
        let vector = |part| tensors.whole(&format!("{name}.{part}"), 1, width);
        Ok(Self { weights: vector("weight")?, bias: vector("bias")?, epsilon })
    }

    #[inline(always)]
    pub fn apply(&self, states: &mut [f32]) {
        let width = self.weights.len() as f32;
        for state in states.chunks_exact_mut(self.weights.len()) {
            let mean = cores::reduce(state, 0.0, |value| value, |a, b| a + b) / width;
            let variance = cores::reduce(state, 0.0, |value| (value - mean) * (value - mean), |a, b| a + b) / width;
            let scale = (variance + self.epsilon).sqrt().recip();
            for ((value, weight), bias) in state.iter_mut().zip(&self.weights).zip(&self.bias) {
                *value = (*value - mean) * scale * weight + bias;
            }
        }
    }
}
