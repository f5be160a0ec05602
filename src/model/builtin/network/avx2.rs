//! Matrix multiplication for x86. candle's own is scalar for several common types unless the whole
//! binary is compiled for AVX2, and keeps a second copy of the weights for the others.
//!
//! Weights are repacked into tiles of 16 rows, each a run of blocks of 32 columns. A vector of a
//! block holds four columns of eight rows, so multiplying it by four inputs, repeated eight times,
//! advances eight results at once and nothing is ever summed across a vector.
//!
//! | Block | Vectors of 32 bytes |
//! |---|---|
//! | 4 bits | 8 of weights (rows 0–7 in the low halves of the bytes), 16 `f16` offsets, 16 `f16` scales |
//! | 8 bits | 16 of weights (rows 0–7 and 8–15 in turn), 16 `f16` scales |

use std::arch::x86_64::*;
use std::ops::Range;

use anyhow::Result;
use bytemuck::{cast, cast_mut, cast_slice, cast_slice_mut, pod_read_unaligned};
use candle_core::quantized::GgmlDType;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::cores;
use crate::model::builtin::gguf::Stored;

const ROWS: usize = 16;
const COLUMNS: usize = 32;
/// Tiles that a core takes at a time.
const SHARE: usize = 4;
/// Tokens that share one pass over a block: as many as there are registers for.
const TOKENS: usize = 4;
/// Vectors in a block of 4 bits, and of 8.
const NARROW: usize = 10;
const WIDE: usize = 17;
/// Vectors by which prefetching leads.
const AHEAD: usize = 64;

type Vector = __m256i;

pub struct Packed {
    /// Q4_K and Q4_0 stay `NARROW`. Every other type is rounded to `WIDE`.
    size: usize,
    /// Blocks in a tile.
    blocks: usize,
    memory: MmapMut,
}

/// 32 values, rounded to eight bits.
#[derive(Clone, Copy, Default)]
pub struct Rounded {
    fours: [i32; 8],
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

impl Rounded {
    #[inline(always)]
    fn new(floats: &[f32; COLUMNS]) -> Self {
        // Without their signs, floats order as their bits do.
        let scale = f32::from_bits(floats.iter().fold(0, |most, float| most.max(float.abs().to_bits()))) / 127.0;
        let inverse = if scale.is_normal() { scale.recip() } else { 0.0 };
        let mut values = [0i8; COLUMNS];
        for (value, float) in values.iter_mut().zip(floats) {
            *value = (float * inverse + cores::ROUNDER).to_bits() as i8;
        }
        Self {
            fours: cast(values),
            scale,
            sum: scale * values.iter().map(|&value| i32::from(value)).sum::<i32>() as f32,
        }
    }
}

impl Packed {
    /// Nothing, if this CPU or the matrix's shape does not suit.
    pub fn load(stored: &Stored) -> Result<Option<Self>> {
        if !available() || !stored.rows.is_multiple_of(ROWS) || !stored.columns.is_multiple_of(COLUMNS) {
            return Ok(None);
        }
        let size = if matches!(stored.kind, GgmlDType::Q4K | GgmlDType::Q4_0) { NARROW } else { WIDE };
        let blocks = stored.columns / COLUMNS;
        let mut memory = MmapMut::map_anon(stored.rows / ROWS * blocks * size * size_of::<Vector>())?;
        // Only advice: large pages are quicker to fill and to stream.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        cast_slice_mut::<_, Vector>(&mut memory).par_chunks_mut(blocks * size).enumerate().try_for_each(
            |(index, tile)| {
                // SAFETY: the CPU has the features.
                unsafe { pack(stored, index * ROWS..(index + 1) * ROWS, size, tile) }
            },
        )?;
        Ok(Some(Self { size, blocks, memory }))
    }

    /// Prepares an input for any matrix of this width: the first block of every token, then the second, and so on.
    pub fn round(&self, input: &[f32]) -> Vec<Rounded> {
        let (input, tokens) = (input.as_chunks().0, input.len() / COLUMNS / self.blocks);
        let mut rounded = vec![Rounded::default(); input.len()];
        let blocks = (256 / tokens).max(1);
        cores::share(
            rounded.chunks_mut(blocks * tokens).enumerate(),
            #[inline(always)]
            |(index, rounded)| {
                for (rounded, block) in rounded.chunks_exact_mut(tokens).zip(index * blocks..) {
                    for (token, rounded) in rounded.iter_mut().enumerate() {
                        *rounded = Rounded::new(&input[token * self.blocks + block]);
                    }
                }
            },
        );
        rounded
    }

    pub fn apply(&self, input: &[Rounded]) -> Vec<f32> {
        let (tokens, tile_size) = (input.len() / self.blocks, self.blocks * self.size);
        let vectors: &[Vector] = cast_slice(&self.memory);
        let multiply = if self.size == WIDE { multiply::<WIDE> } else { multiply::<NARROW> };
        let tiles = vectors.len() / tile_size;
        let mut output = vec![[0.0; ROWS]; tokens * tiles];
        // A share of the tiles comes with its strip of every token's output.
        let mut strips: Vec<_> = output.chunks_mut(tiles).map(|row| row.chunks_mut(SHARE)).collect();
        let strips = std::iter::repeat_with(|| strips.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>());
        cores::share(vectors.chunks(SHARE * tile_size).zip(strips), |(tiles, mut strips)| {
            for (index, tile) in tiles.chunks_exact(tile_size).enumerate() {
                let mut totals = vec![[0.0; ROWS]; tokens];
                // SAFETY: a `Packed` is made only where the CPU has the features.
                unsafe { multiply(tile, input, &mut totals) };
                strips.iter_mut().zip(totals).for_each(|(strip, totals)| strip[index] = totals);
            }
        });
        output.into_flattened()
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn pack(stored: &Stored, rows: Range<usize>, size: usize, tile: &mut [Vector]) -> Result<()> {
    if size == WIDE {
        for (row, floats) in stored.floats(rows)?.chunks_exact(stored.columns).enumerate() {
            for (block, floats) in tile.as_chunks_mut::<WIDE>().0.iter_mut().zip(floats.as_chunks().0) {
                let Rounded { fours, scale, .. } = Rounded::new(floats);
                put(&mut block[row / 8..], 2, row, cast(fours), 0);
                put_half(&mut block[16], row, scale);
            }
        }
        return Ok(());
    }
    for (row, bytes) in stored.bytes(rows)?.chunks_exact(stored.row_bytes()).enumerate() {
        for (index, block) in tile.as_chunks_mut::<NARROW>().0.iter_mut().enumerate() {
            let (fours, scale, offset) = four_bits(stored.kind, bytes, index);
            put(block, 1, row, fours, row / 8 * 4);
            put_half(&mut block[8], row, offset);
            put_half(&mut block[9], row, scale);
        }
    }
    Ok(())
}

/// Spreads a row's weights over every `step`th vector of a block.
#[inline]
fn put(block: &mut [Vector], step: usize, row: usize, fours: [u32; 8], shift: usize) {
    for (index, four) in fours.into_iter().enumerate() {
        cast_mut::<_, [u32; 8]>(&mut block[index * step])[row % 8] |= four << shift;
    }
}

#[inline]
#[target_feature(enable = "f16c")]
fn put_half(vector: &mut Vector, row: usize, value: f32) {
    cast_mut::<_, [u16; ROWS]>(vector)[row] = _mm_cvtsi128_si32(_mm_cvtps_ph::<0>(_mm_set_ss(value))) as u16;
}

/// A row's `index`th 32 weights as GGUF stores them, four to a word: each is `value * scale - offset`.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn four_bits(kind: GgmlDType, row: &[u8], index: usize) -> ([u32; 8], f32, f32) {
    let nibbles = |bytes: Vector| cast(_mm256_and_si256(bytes, _mm256_set1_epi8(15)));
    let half =
        |bytes: &[u8]| _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(pod_read_unaligned::<u16>(&bytes[..2]).into())));
    if kind == GgmlDType::Q4_0 {
        let block = &row[index * 18..][..18];
        let bytes = pod_read_unaligned(&block[2..]);
        return (nibbles(cast([bytes, _mm_srli_epi16::<4>(bytes)])), half(block), 8.0 * half(block));
    }
    // Eight of them share 144 bytes: two factors, sixteen 6-bit multipliers, and the values.
    let (block, part) = (&row[index / 8 * 144..][..144], index % 8);
    let six_bits = |first: usize, shift: u8| match part {
        0..4 => block[first + part] & 63,
        _ => block[8 + part] >> shift & 15 | block[first + part - 4] >> 6 << 4,
    };
    let bytes = pod_read_unaligned(&block[16 + part / 2 * 32..][..COLUMNS]);
    let values = nibbles(if part % 2 == 0 { bytes } else { _mm256_srli_epi16::<4>(bytes) });
    (values, half(block) * f32::from(six_bits(4, 0)), half(&block[2..]) * f32::from(six_bits(8, 4)))
}

/// One tile times every token.
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply<const SIZE: usize>(tile: &[Vector], input: &[Rounded], totals: &mut [[f32; ROWS]]) {
    for (block, input) in tile.as_chunks::<SIZE>().0.iter().zip(input.chunks_exact(totals.len())) {
        // The CPU's own prefetching stops at every page, and writing is bound by memory.
        for line in 0..SIZE.div_ceil(2) {
            _mm_prefetch::<_MM_HINT_T0>(block.as_ptr().wrapping_add(AHEAD + 2 * line).cast());
        }
        let (inputs, last_inputs) = input.as_chunks::<TOKENS>();
        let (totals, last_totals) = totals.as_chunks_mut::<TOKENS>();
        for (inputs, totals) in inputs.iter().zip(totals) {
            add_block(block, inputs, totals);
        }
        for (input, totals) in last_inputs.iter().zip(last_totals) {
            add_block(block, std::array::from_ref(input), std::array::from_mut(totals));
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn add_block<const SIZE: usize, const N: usize>(
    block: &[Vector; SIZE],
    inputs: &[Rounded; N],
    totals: &mut [[f32; ROWS]; N],
) {
    let wide = SIZE == WIDE;
    let (low_bits, ones) = (_mm256_set1_epi8(15), _mm256_set1_epi16(1));
    let mut dots = [[_mm256_setzero_si256(); 2]; N];
    for step in 0..8 {
        let weights = if wide {
            [block[2 * step], block[2 * step + 1]]
        } else {
            let both = pinned(block[step]);
            [_mm256_and_si256(both, low_bits), _mm256_and_si256(_mm256_srli_epi16::<4>(both), low_bits)]
        };
        for (dots, input) in dots.iter_mut().zip(inputs) {
            let four = _mm256_set1_epi32(input.fours[step]);
            for (dot, weights) in dots.iter_mut().zip(weights) {
                *dot = pinned(if wide {
                    // The instruction wants one side unsigned, so the weights' signs move to the inputs.
                    let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), _mm256_sign_epi8(four, weights));
                    _mm256_add_epi32(*dot, _mm256_madd_epi16(pairs, ones))
                } else {
                    // Sixteen products of at most 15 × 127 fit in 16 bits.
                    _mm256_add_epi16(*dot, _mm256_maddubs_epi16(weights, four))
                });
            }
        }
    }
    for side in 0..2 {
        let scales = _mm256_cvtph_ps(cast::<_, [_; 2]>(block[SIZE - 1])[side]);
        let offsets = _mm256_cvtph_ps(cast::<_, [_; 2]>(block[SIZE - 2])[side]);
        for ((totals, dots), input) in totals.iter_mut().zip(&dots).zip(inputs) {
            let dot = _mm256_cvtepi32_ps(if wide { dots[side] } else { _mm256_madd_epi16(dots[side], ones) });
            let total = &mut totals.as_chunks_mut::<8>().0[side];
            let before =
                if wide { cast(*total) } else { _mm256_fnmadd_ps(offsets, _mm256_set1_ps(input.sum), cast(*total)) };
            *total = cast(_mm256_fmadd_ps(dot, _mm256_mul_ps(scales, _mm256_set1_ps(input.scale)), before));
        }
    }
}

/// Keeps the compiler from reordering the steps above, which makes it run out of registers.
#[inline]
#[target_feature(enable = "avx2")]
fn pinned(mut vector: Vector) -> Vector {
    // SAFETY: it holds no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) vector, options(nomem, nostack, preserves_flags)) };
    vector
}
