//! How weights and inputs lie in memory for the x86 kernels.
//!
//! Weights are repacked into tiles of 16 rows, each a run of blocks of 32 columns. A step of a block is four
//! columns of all its rows, so multiplying it by four inputs, repeated for each row, advances every row's result
//! at once and nothing is ever summed across a vector.
//!
//! | Block | Vectors of 32 bytes, each for eight rows |
//! |---|---|
//! | 4 bits | 8 of weights (steps 0–3 in the low halves of the bytes), 16 `f16` offsets, 16 `f16` scales |
//! | 8 bits | 16 of weights, 16 `f16` scales |

use std::arch::x86_64::*;
use std::ops::Range;

use anyhow::Result;
use bytemuck::{cast, cast_mut, pod_read_unaligned};
use candle_core::quantized::GgmlDType;

use super::cores;
use crate::gguf::Stored;

pub const ROWS: usize = 16;
pub const COLUMNS: usize = 32;
/// Tiles that are multiplied together.
pub const PAIR: usize = 2;
/// Vectors in a block of 4 bits, and of 8.
pub const NARROW: usize = 10;
pub const WIDE: usize = 17;
/// Vectors by which prefetching leads.
const AHEAD: usize = 64;

pub type Vector = __m256i;
/// One token's results for a pair of tiles.
pub type Totals = [[f32; ROWS]; PAIR];

/// 32 values, rounded to eight bits.
#[derive(Clone, Copy, Default)]
pub struct Rounded {
    pub fours: [i32; 8],
    pub scale: f32,
    pub sum: f32,
}

impl Rounded {
    #[inline(always)]
    pub fn new(floats: &[f32; COLUMNS]) -> Self {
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

/// The CPU's own prefetching stops at every page, and writing is bound by memory.
#[inline]
#[target_feature(enable = "sse")]
pub fn prefetch_after<const SIZE: usize>(block: &[Vector; SIZE]) {
    for line in 0..SIZE.div_ceil(2) {
        _mm_prefetch::<_MM_HINT_T1>(block.as_ptr().wrapping_add(AHEAD + 2 * line).cast());
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn pack(stored: &Stored, rows: Range<usize>, size: usize, tile: &mut [Vector]) -> Result<()> {
    if stored.kind == GgmlDType::Q8_0 {
        for (row, bytes) in stored.bytes(rows)?.chunks_exact(stored.row_bytes()).enumerate() {
            for (block, bytes) in tile.as_chunks_mut::<WIDE>().0.iter_mut().zip(bytes.as_chunks::<34>().0) {
                put::<8>(block, row, pod_read_unaligned(&bytes[2..]));
                cast_mut::<_, [u16; ROWS]>(&mut block[16])[row] = pod_read_unaligned(&bytes[..2]);
            }
        }
        return Ok(());
    }
    if size == WIDE {
        for (row, floats) in stored.floats(rows)?.chunks_exact(stored.columns).enumerate() {
            for (block, floats) in tile.as_chunks_mut::<WIDE>().0.iter_mut().zip(floats.as_chunks().0) {
                let Rounded { fours, scale, .. } = Rounded::new(floats);
                put(block, row, cast::<_, [u32; 8]>(fours));
                put_half(&mut block[16], row, scale);
            }
        }
        return Ok(());
    }
    for (row, bytes) in stored.bytes(rows)?.chunks_exact(stored.row_bytes()).enumerate() {
        for (index, block) in tile.as_chunks_mut::<NARROW>().0.iter_mut().enumerate() {
            let (fours, scale, offset) = four_bits(stored.kind, bytes, index);
            let [low, high]: [__m128i; 2] = cast(fours);
            put::<4>(block, row, cast(_mm_or_si128(low, _mm_slli_epi32::<4>(high))));
            put_half(&mut block[8], row, offset);
            put_half(&mut block[9], row, scale);
        }
    }
    Ok(())
}

/// Spreads a row's weights over the steps of a block.
#[inline]
fn put<const STEPS: usize>(block: &mut [Vector], row: usize, fours: [u32; STEPS]) {
    for (step, four) in fours.into_iter().enumerate() {
        cast_mut::<_, [u32; 8]>(&mut block[2 * step + row / 8])[row % 8] = four;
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
