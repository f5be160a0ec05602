//! Whisper's network: an encoder that hears 30 seconds, and a decoder that scores the next token.

use std::io::Write;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::dense::Dense;
use super::spectrum::FRAMES;
use crate::Kernel;
use crate::encoder::attention::{add_times, attend, soften};
use crate::encoder::layer::{Norm, gelu};
use crate::encoder::linear::{Linear, Rounded};
use crate::encoder::tensors::Tensors;
use crate::network::cores::{add, dot};

const HEAD: usize = 64;
const MOMENTS: usize = FRAMES / 2;
/// So many of the encoder's moments stay in a core's cache from step to step.
const BLOCK: usize = 126;
const TOKENS: &str = "decoder.embed_tokens";

#[derive(Deserialize)]
pub struct Config {
    d_model: usize,
    encoder_attention_heads: usize,
    encoder_layers: usize,
    decoder_layers: usize,
    encoder_ffn_dim: usize,
    pub num_mel_bins: usize,
    pub vocab_size: usize,
}

/// Gives the matrix with a name, and so many rows and columns.
type Source<'a, M> = &'a mut dyn FnMut(&str, [usize; 2]) -> Result<M>;

struct Attention<M> {
    norm: Norm,
    query: M,
    key: M,
    value: M,
    output: M,
}

struct Layer<M> {
    own: Attention<M>,
    /// The decoder's, to what the encoder heard.
    cross: Option<Attention<M>>,
    norm: Norm,
    up: M,
    down: M,
}

struct Stack<M> {
    layers: Vec<Layer<M>>,
    norm: Norm,
}

/// The encoder, the decoder and the tokens' table, with their matrices always in the same order.
fn parts<M>(tensors: &Tensors, config: &Config, matrix: Source<'_, M>) -> Result<(Stack<M>, Stack<M>, M)> {
    let (width, wide) = (config.d_model, config.encoder_ffn_dim);
    ensure!(width == HEAD * config.encoder_attention_heads && wide.is_multiple_of(HEAD), "its sizes are not Whisper's");
    let norm = |name: String| Norm::load(tensors, &name, width, 1e-5);
    let attention = |name: String, matrix: Source<'_, M>| {
        let [query, key, value, output] =
            ["q", "k", "v", "out"].map(|it| matrix(&format!("{name}.{it}_proj"), [width; 2]));
        anyhow::Ok(Attention {
            norm: norm(name + "_layer_norm")?,
            query: query?,
            key: key?,
            value: value?,
            output: output?,
        })
    };
    let mut stack = |side: &str, count: usize| {
        let layers = (0..count).map(|index| {
            let name = |part: &str| format!("{side}.layers.{index}.{part}");
            Ok(Layer {
                own: attention(name("self_attn"), matrix)?,
                cross: (side == "decoder").then(|| attention(name("encoder_attn"), matrix)).transpose()?,
                norm: norm(name("final_layer_norm"))?,
                up: matrix(&name("fc1"), [wide, width])?,
                down: matrix(&name("fc2"), [width, wide])?,
            })
        });
        anyhow::Ok(Stack { layers: layers.collect::<Result<_>>()?, norm: norm(format!("{side}.layer_norm"))? })
    };
    let (encoder, decoder) = (stack("encoder", config.encoder_layers)?, stack("decoder", config.decoder_layers)?);
    Ok((encoder, decoder, matrix(TOKENS, [config.vocab_size, width])?))
}

/// A head's keys and values, token after token.
type Head = [Vec<f32>; 2];

/// What the decoder looks at: for each layer, the heads of the sound and those of its own tokens.
pub struct Hearing {
    layers: Vec<[Vec<Head>; 2]>,
    length: usize,
}

impl Hearing {
    pub fn forget_tokens(&mut self) {
        self.layers.iter_mut().flat_map(|[_, own]| own).flatten().for_each(Vec::clear);
        self.length = 0;
    }
}

pub struct Network {
    kernel: Kernel,
    tensors: Tensors,
    width: usize,
    convolutions: [(Dense, Vec<f32>); 2],
    encoder: Stack<Linear>,
    decoder: Stack<Linear>,
    scores: Linear,
}

#[inline(always)]
fn normed(states: &[f32], norm: &Norm, width: usize) -> Rounded {
    let mut states = states.to_vec();
    norm.apply(&mut states);
    Rounded::new(&states, width)
}

/// One head's part of each row.
fn column<'a>(rows: impl IntoIterator<Item = &'a Vec<f32>>, head: usize, width: usize) -> Vec<f32> {
    Vec::from_iter(rows.into_iter().flat_map(|rows| rows.chunks(width)).map(|row| &row[head * HEAD..][..HEAD])).concat()
}

/// These rows of all heads, side by side.
fn joined(heads: &[Vec<f32>], rows: std::ops::Range<usize>) -> Vec<f32> {
    Vec::from_iter(rows.flat_map(|row| heads.iter().map(move |head| &head[row * HEAD..][..HEAD]))).concat()
}

impl Network {
    pub fn pack(tensors: &Tensors, config: &Config, to: &mut impl Write) -> Result<()> {
        parts(tensors, config, &mut |name, shape| Linear::pack(tensors, name, shape, to)).map(drop)
    }

    pub fn load(tensors: Tensors, config: &Config, mut packed: &'static [u8], kernel: Kernel) -> Result<Self> {
        let (encoder, decoder, scores) =
            parts(&tensors, config, &mut |_, shape| Linear::take(&mut packed, shape).map(Linear::exact))?;
        let width = config.d_model;
        let convolution = |name: &str, inputs: usize| {
            let weights = tensors.whole(&format!("encoder.{name}.weight"), width, 3 * inputs)?;
            let dense =
                Dense::new(width, 3 * inputs, |row, at| weights[(row * inputs + at % inputs) * 3 + at / inputs]);
            anyhow::Ok((dense, tensors.whole(&format!("encoder.{name}.bias"), 1, width)?))
        };
        let convolutions = [convolution("conv1", config.num_mel_bins)?, convolution("conv2", width)?];
        Ok(Self { kernel, tensors, width, convolutions, encoder, decoder, scores })
    }

    /// Works out each of so many things on some core. Mark `work` as for [`Kernel::share`].
    fn each<T: Default + Clone + Send>(&self, count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let mut results = vec![T::default(); count];
        self.kernel.share(
            results.iter_mut().enumerate(),
            #[inline(always)]
            |(at, result)| *result = work(at),
        );
        results
    }

    pub fn hear(&self, spectrum: Vec<f32>) -> Result<Hearing> {
        let Self { kernel, width, .. } = *self;
        let mut states = spectrum;
        for ((dense, bias), step) in self.convolutions.iter().zip([1, 2]) {
            let edge = vec![0.0; states.len() / FRAMES];
            states = dense.slide(&[&edge[..], &states, &edge].concat(), step * edge.len(), kernel);
            kernel.share(
                states.chunks_mut(BLOCK * width),
                #[inline(always)]
                |block| {
                    block.chunks_mut(width).for_each(|state| add(state, bias));
                    gelu(block);
                },
            );
        }
        add(&mut states, &self.tensors.whole("encoder.embed_positions.weight", MOMENTS, width)?);
        let (blocks, heads) = (MOMENTS.div_ceil(BLOCK), width / HEAD);
        let rows = |block: usize| block * BLOCK..MOMENTS.min((block + 1) * BLOCK);
        for Layer { own, norm, up, down, .. } in &self.encoder.layers {
            let projected = self.project(&states, &own.norm, &[&own.query, &own.key, &own.value]);
            let mixed = self.each(
                heads,
                #[inline(always)]
                |head| {
                    let [queries, keys, values] =
                        [0, 1, 2].map(|at| column(projected.iter().map(|it| &it[at]), head, width));
                    attend([&queries, &keys, &values], HEAD, HEAD, kernel)
                },
            );
            kernel.share(
                states.chunks_mut(BLOCK * width).zip(0..blocks),
                #[inline(always)]
                |(states, block)| {
                    add(states, &own.output.apply(&Rounded::new(&joined(&mixed, rows(block)), width), kernel));
                    let mut wide = up.apply(&normed(states, norm, width), kernel);
                    gelu(&mut wide);
                    add(states, &down.apply(&Rounded::new(&wide, down.columns), kernel));
                },
            );
        }
        let layers = self.decoder.layers.iter().flat_map(|layer| &layer.cross).map(|cross| {
            let projected = self.project(&states, &self.encoder.norm, &[&cross.key, &cross.value]);
            let heard =
                self.each(heads, |head| [0, 1].map(|at| column(projected.iter().map(|it| &it[at]), head, width)));
            [heard, vec![Head::default(); heads]]
        });
        Ok(Hearing { layers: layers.collect(), length: 0 })
    }

    /// For each block of states, its product with each matrix.
    fn project(&self, states: &[f32], norm: &Norm, matrices: &[&Linear]) -> Vec<Vec<Vec<f32>>> {
        let blocks = Vec::from_iter(states.chunks(BLOCK * self.width));
        self.each(
            blocks.len(),
            #[inline(always)]
            |block| {
                let (input, mut products) = (normed(blocks[block], norm, self.width), Vec::new());
                for matrix in matrices {
                    products.push(matrix.apply(&input, self.kernel));
                }
                products
            },
        )
    }

    /// Reads these tokens after the earlier ones, and scores each that could follow.
    pub fn read(&self, hearing: &mut Hearing, tokens: &[u32]) -> Result<Vec<f32>> {
        let Self { kernel, width, .. } = *self;
        let places = hearing.length..hearing.length + tokens.len();
        let mut states = self.tensors.rows("decoder.embed_positions.weight", places.clone(), width)?;
        for (state, &token) in states.chunks_mut(width).zip(tokens) {
            add(state, &self.tensors.rows(&format!("{TOKENS}.weight"), token as usize..token as usize + 1, width)?);
        }
        for (layer, [heard, own]) in self.decoder.layers.iter().zip(&mut hearing.layers) {
            let input = normed(&states, &layer.own.norm, width);
            for (at, matrix) in [&layer.own.key, &layer.own.value].into_iter().enumerate() {
                let product = matrix.apply_on_all(&input, kernel);
                own.iter_mut().enumerate().for_each(|(head, kept)| kept[at].extend(column([&product], head, width)));
            }
            add(&mut states, &self.look(&layer.own, &input, own, |token| places.start + token + 1));
            for cross in layer.cross.iter() {
                let input = normed(&states, &cross.norm, width);
                add(&mut states, &self.look(cross, &input, heard, |_| MOMENTS));
            }
            let mut wide = layer.up.apply_on_all(&normed(&states, &layer.norm, width), kernel);
            gelu(&mut wide);
            add(&mut states, &layer.down.apply_on_all(&Rounded::new(&wide, layer.down.columns), kernel));
        }
        hearing.length = places.end;
        Ok(self.scores.apply_on_all(&normed(&states[states.len() - width..], &self.decoder.norm, width), kernel))
    }

    /// Each token looks at as many keys as it `sees`.
    fn look(
        &self,
        by: &Attention<Linear>,
        input: &Rounded,
        heads: &[Head],
        sees: impl Fn(usize) -> usize + Sync,
    ) -> Vec<f32> {
        let queries = by.query.apply_on_all(input, self.kernel);
        let mixed = self.each(
            heads.len(),
            #[inline(always)]
            |head| {
                let ([keys, values], mut mixed) =
                    (heads[head].each_ref().map(|it| it.as_chunks::<HEAD>().0), Vec::new());
                for (token, query) in column([&queries], head, self.width).as_chunks::<HEAD>().0.iter().enumerate() {
                    let (mut odds, mut sum) = (vec![0.0; sees(token)], [0.0; HEAD]);
                    for (score, key) in odds.iter_mut().zip(keys) {
                        *score = dot(query, key) / (HEAD as f32).sqrt();
                    }
                    let total = soften(&mut odds, sees(token));
                    for (odds, value) in odds.iter().zip(values) {
                        sum = add_times(sum, *value, *odds, false);
                    }
                    mixed.extend(sum.map(|sum| sum / total));
                }
                mixed
            },
        );
        by.output.apply_on_all(&Rounded::new(&joined(&mixed, 0..queries.len() / self.width), self.width), self.kernel)
    }
}
