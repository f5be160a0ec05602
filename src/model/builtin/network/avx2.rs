//! Matrix multiplication for x86. candle's own is scalar for several common types unless the whole
//! binary is compiled for AVX2, and keeps a second copy of the weights for the others.
//!
//! Weights are repacked into tiles of 16 rows, each a run of blocks of 32 columns. A vector of a
//! block holds four columns of eight rows, so multiplying it by four inputs, repeated eight times,
//! advances eight results at once and nothing is ever summed across a vector.
//!
//! | Block | Vectors of 32 bytes |
//! |---|---|
//! | 4 bits | 8 of weights (rows 0–7 in the low halves of the bytes), 16 `f16` scales, 16 `f16` offsets |
//! | 8 bits | 16 of weights (rows 0–7 and 8–15 in turn), 16 `f16` scales |

use std::arch::x86_64::*;

use anyhow::Result;
use candle_core::quantized::GgmlDType;
use half::f16;
use rayon::prelude::*;

use super::cores;
use crate::model::builtin::gguf::Stored;

const ROWS: usize = 16;
const COLUMNS: usize = 32;
/// Tokens that share one pass over a tile: as many as there are registers for.
const TOKENS: usize = 4;
/// Tiles that a core takes at a time.
const SHARE: usize = 4;

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Vector([u8; 32]);

pub struct Packed {
    /// Q4_K and Q4_0 keep their four bits. Every other type is rounded to eight.
    wide: bool,
    /// Blocks in a tile.
    blocks: usize,
    vectors: Vec<Vector>,
}

/// 32 values, rounded to eight bits.
#[derive(Clone, Copy, Default)]
pub struct Rounded {
    values: [i8; COLUMNS],
    scale: f32,
    sum: f32,
}

pub fn available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// Calls `work` from a function into which it can be inlined with these features on.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn call<T>(work: &impl Fn(T), item: T) {
    work(item);
}

pub fn round(input: &[f32]) -> Vec<Rounded> {
    let (input, _) = input.as_chunks();
    let mut rounded = vec![Rounded::default(); input.len()];
    cores::share(
        rounded.chunks_mut(256).zip(input.chunks(256)),
        #[inline(always)]
        |(rounded, input)| {
            for (rounded, values) in rounded.iter_mut().zip(input) {
                *rounded = Rounded::new(values);
            }
        },
    );
    rounded
}

impl Rounded {
    #[inline(always)]
    fn new(floats: &[f32; COLUMNS]) -> Self {
        // Without their signs, floats order as their bits do.
        let scale = f32::from_bits(floats.iter().fold(0, |most, float| most.max(float.abs().to_bits()))) / 127.0;
        let inverse = if scale.is_normal() { scale.recip() } else { 0.0 };
        let mut values = [0; COLUMNS];
        for (value, float) in values.iter_mut().zip(floats) {
            *value = (float * inverse + cores::ROUNDER).to_bits() as i8;
        }
        Self { values, scale, sum: scale * values.iter().map(|&value| i32::from(value)).sum::<i32>() as f32 }
    }
}

const fn block_vectors(wide: bool) -> usize {
    if wide { 17 } else { 10 }
}

impl Packed {
    /// Nothing, if this CPU or the matrix's shape does not suit.
    pub fn load(stored: &Stored) -> Result<Option<Self>> {
        if !available() || !stored.rows.is_multiple_of(ROWS) || !stored.columns.is_multiple_of(COLUMNS) {
            return Ok(None);
        }
        let wide = !matches!(stored.kind, GgmlDType::Q4K | GgmlDType::Q4_0);
        let (blocks, size) = (stored.columns / COLUMNS, block_vectors(wide));
        let mut vectors = vec![Vector([0; 32]); stored.rows / ROWS * blocks * size];
        vectors.par_chunks_mut(blocks * size).enumerate().try_for_each(|(index, tile)| {
            let rows = index * ROWS..(index + 1) * ROWS;
            if wide {
                for (row, floats) in stored.floats(rows)?.chunks_exact(stored.columns).enumerate() {
                    for (block, floats) in tile.chunks_exact_mut(size).zip(floats.as_chunks().0) {
                        let Rounded { values, scale, .. } = Rounded::new(floats);
                        put(block.iter_mut().skip(row / 8).step_by(2), row, values.map(i8::cast_unsigned));
                        put_half(&mut block[16], row, scale);
                    }
                }
            } else {
                for (row, bytes) in stored.bytes(rows)?.chunks_exact(stored.row_bytes()).enumerate() {
                    for (index, block) in tile.chunks_exact_mut(size).enumerate() {
                        let (values, scale, offset) = four_bits(stored.kind, bytes, index);
                        put(block.iter_mut(), row, values.map(|value| value << (row / 8 * 4)));
                        put_half(&mut block[8], row, scale);
                        put_half(&mut block[9], row, offset);
                    }
                }
            }
            anyhow::Ok(())
        })?;
        Ok(Some(Self { wide, blocks, vectors }))
    }

    pub fn apply(&self, input: &[Rounded]) -> Vec<f32> {
        let inputs: Vec<_> = input.chunks_exact(self.blocks).collect();
        let (tokens, tile_size) = (inputs.len(), self.blocks * block_vectors(self.wide));
        let mut by_tile = vec![[0.0; ROWS]; self.vectors.len() / tile_size * tokens];
        cores::share(self.vectors.chunks(SHARE * tile_size).zip(by_tile.chunks_mut(SHARE * tokens)), |(tiles, out)| {
            for (tile, out) in tiles.chunks_exact(tile_size).zip(out.chunks_exact_mut(tokens)) {
                for (inputs, out) in inputs.chunks(TOKENS).zip(out.chunks_mut(TOKENS)) {
                    let kernels = if self.wide { kernels::<true>() } else { kernels::<false>() };
                    // SAFETY: a `Packed` is made only where the CPU has the features.
                    unsafe { kernels[inputs.len() - 1](tile, inputs, out) };
                }
            }
        });
        if tokens == 1 {
            return by_tile.into_flattened();
        }
        let mut by_token = Vec::with_capacity(by_tile.len());
        (0..tokens).for_each(|token| by_token.extend(by_tile[token..].iter().step_by(tokens)));
        Vec::<[f32; ROWS]>::into_flattened(by_token)
    }
}

fn put<'a>(vectors: impl Iterator<Item = &'a mut Vector>, row: usize, values: [u8; COLUMNS]) {
    for (four, Vector(bytes)) in values.as_chunks::<4>().0.iter().zip(vectors) {
        let place = &mut bytes.as_chunks_mut::<4>().0[row % 8];
        *place = (u32::from_ne_bytes(*place) | u32::from_ne_bytes(*four)).to_ne_bytes();
    }
}

fn put_half(Vector(bytes): &mut Vector, row: usize, value: f32) {
    bytes.as_chunks_mut().0[row] = f16::from_f32(value).to_le_bytes();
}

/// A row's `index`th 32 weights as GGUF stores them: each is `value * scale - offset`.
fn four_bits(kind: GgmlDType, row: &[u8], index: usize) -> ([u8; COLUMNS], f32, f32) {
    let half = |bytes: &[u8]| f16::from_le_bytes([bytes[0], bytes[1]]).to_f32();
    if kind == GgmlDType::Q4_0 {
        let block = &row[index * 18..][..18];
        return (std::array::from_fn(|at| block[2 + at % 16] >> (at / 16 * 4) & 15), half(block), 8.0 * half(block));
    }
    // Eight of them share 144 bytes: two factors, sixteen 6-bit multipliers, and the values.
    let (block, part) = (&row[index / 8 * 144..][..144], index % 8);
    let six_bits = |first: usize, shift: u8| match part {
        0..4 => block[first + part] & 63,
        _ => block[8 + part] >> shift & 15 | block[first + part - 4] >> 6 << 4,
    };
    let values = &block[16 + part / 2 * 32..][..COLUMNS];
    let values = std::array::from_fn(|at| values[at] >> (part % 2 * 4) & 15);
    (values, half(block) * f32::from(six_bits(4, 0)), half(&block[2..]) * f32::from(six_bits(8, 4)))
}

type Kernel = unsafe fn(&[Vector], &[&[Rounded]], &mut [[f32; ROWS]]);

const fn kernels<const WIDE: bool>() -> [Kernel; TOKENS] {
    [multiply::<WIDE, 1>, multiply::<WIDE, 2>, multiply::<WIDE, 3>, multiply::<WIDE, 4>]
}

/// One tile times `N` tokens.
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply<const WIDE: bool, const N: usize>(tile: &[Vector], inputs: &[&[Rounded]], out: &mut [[f32; ROWS]]) {
    // SAFETY: these types have the same size, and any bits are valid in each.
    let whole = |vector: Vector| unsafe { std::mem::transmute::<Vector, __m256i>(vector) };
    let halves = |vector: Vector| unsafe { std::mem::transmute::<Vector, [__m128i; 2]>(vector) };
    let floats = |vectors: [__m256; 2]| unsafe { std::mem::transmute::<[__m256; 2], [f32; ROWS]>(vectors) };

    let (low_bits, ones) = (_mm256_set1_epi8(15), _mm256_set1_epi16(1));
    let blocks = tile.chunks_exact(block_vectors(WIDE));
    let inputs: [_; N] = std::array::from_fn(|token| &inputs[token][..blocks.len()]);
    let mut totals = [[_mm256_setzero_ps(); 2]; N];
    for (index, block) in blocks.enumerate() {
        let mut dots = [[_mm256_setzero_si256(); 2]; N];
        for step in 0..8 {
            let weights = if WIDE {
                [whole(block[2 * step]), whole(block[2 * step + 1])]
            } else {
                let both = whole(block[step]);
                [_mm256_and_si256(both, low_bits), _mm256_and_si256(_mm256_srli_epi16::<4>(both), low_bits)]
            };
            for (dots, input) in dots.iter_mut().zip(inputs) {
                let four = input[index].values.as_chunks::<4>().0[step].map(i8::cast_unsigned);
                let four = _mm256_set1_epi32(i32::from_ne_bytes(four));
                for (dot, weights) in dots.iter_mut().zip(weights) {
                    *dot = if WIDE {
                        // The instruction wants one side unsigned, so the weights' signs move to the inputs.
                        let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), _mm256_sign_epi8(four, weights));
                        _mm256_add_epi32(*dot, _mm256_madd_epi16(pairs, ones))
                    } else {
                        // Sixteen products of at most 15 × 127 fit in 16 bits.
                        _mm256_add_epi16(*dot, _mm256_maddubs_epi16(weights, four))
                    };
                }
            }
        }
        for side in 0..2 {
            let scales = _mm256_cvtph_ps(halves(block[if WIDE { 16 } else { 8 }])[side]);
            let offsets = _mm256_cvtph_ps(halves(block[9])[side]);
            for ((totals, dots), input) in totals.iter_mut().zip(&dots).zip(inputs) {
                let dot = _mm256_cvtepi32_ps(if WIDE { dots[side] } else { _mm256_madd_epi16(dots[side], ones) });
                let scale = _mm256_mul_ps(scales, _mm256_set1_ps(input[index].scale));
                totals[side] = _mm256_fmadd_ps(dot, scale, totals[side]);
                if !WIDE {
                    totals[side] = _mm256_fnmadd_ps(offsets, _mm256_set1_ps(input[index].sum), totals[side]);
                }
            }
        }
    }
    out.iter_mut().zip(totals).for_each(|(out, totals)| *out = floats(totals));
}
