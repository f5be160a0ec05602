//! Matrix multiplication for x86. candle's own is scalar for several common types unless the whole
//! binary is compiled for AVX2, and keeps a second copy of the weights for the others.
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
use bytemuck::{cast, cast_mut, cast_slice, cast_slice_mut, pod_read_unaligned};
use candle_core::quantized::GgmlDType;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::cores::{self, Aligned, Kernel};
use super::{avx2, avx512};
use crate::gguf::Stored;

pub const ROWS: usize = 16;
const COLUMNS: usize = 32;
/// Tiles that are multiplied together.
pub const PAIR: usize = 2;
/// Pairs that a core takes at a time.
const SHARE: usize = 4;
/// Vectors in a block of 4 bits, and of 8.
const NARROW: usize = 10;
pub const WIDE: usize = 17;
/// Vectors by which prefetching leads.
const AHEAD: usize = 64;

pub type Vector = __m256i;
/// One token's results for a pair of tiles.
pub type Totals = [[f32; ROWS]; PAIR];

pub struct Packed {
    kernel: Kernel,
    /// Q4_K and Q4_0 stay `NARROW`. Every other type is rounded to `WIDE`.
    size: usize,
    /// Blocks in a tile.
    blocks: usize,
    memory: MmapMut,
}

/// 32 values, rounded to eight bits.
#[derive(Clone, Copy, Default)]
pub struct Rounded {
    pub fours: [i32; 8],
    pub scale: f32,
    pub sum: f32,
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
    /// Nothing, if the kernel or the matrix's shape does not suit.
    pub fn load(stored: &Stored, kernel: Kernel) -> Result<Option<Self>> {
        if kernel == Kernel::Portable
            || !stored.rows.is_multiple_of(PAIR * ROWS)
            || !stored.columns.is_multiple_of(COLUMNS)
        {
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
        Ok(Some(Self { kernel, size, blocks, memory }))
    }

    /// Prepares an input for any matrix of this width: the first block of every token, then the second, and so on.
    pub fn round(&self, input: &[f32]) -> Vec<Rounded> {
        let (input, tokens) = (input.as_chunks().0, input.len() / COLUMNS / self.blocks);
        let mut rounded = vec![Rounded::default(); input.len()];
        let blocks = (256 / tokens).max(16);
        self.kernel.share(
            rounded.chunks_mut(blocks * tokens).enumerate(),
            #[inline(always)]
            |(index, rounded)| {
                for (token, input) in input.chunks_exact(self.blocks).enumerate() {
                    for (rounded, floats) in rounded.chunks_exact_mut(tokens).zip(&input[index * blocks..]) {
                        rounded[token] = Rounded::new(floats);
                    }
                }
            },
        );
        rounded
    }

    pub fn apply(&self, input: &[Rounded]) -> Vec<f32> {
        let tokens = input.len() / self.blocks;
        let mut output = vec![[0.0; PAIR * ROWS]; tokens * self.pairs()];
        // A share of the tiles comes with its strip of every token's output.
        let mut strips: Vec<_> = output.chunks_mut(self.pairs()).map(|row| row.chunks_mut(SHARE)).collect();
        let strips = std::iter::repeat_with(|| strips.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>());
        self.kernel.share(
            (0..self.pairs()).step_by(SHARE).zip(strips),
            #[inline(always)]
            |(first, mut strips)| {
                let totals = self.multiply(first..first + strips[0].len(), input);
                for (token, strip) in strips.iter_mut().enumerate() {
                    for (pair, output) in strip.iter_mut().enumerate() {
                        *output = cast(totals[pair * tokens + token].0);
                    }
                }
            },
        );
        output.into_flattened()
    }

    /// The product with `self`, gating that with `up`, and rounded for the next matrix. A pair of tiles yields
    /// exactly one block, so the floats in between never leave the core.
    pub fn gate(&self, up: &Self, input: &[Rounded]) -> Vec<Rounded> {
        let tokens = input.len() / self.blocks;
        let mut rounded = vec![Rounded::default(); tokens * self.pairs()];
        self.kernel.share(
            rounded.chunks_mut(SHARE * tokens).zip((0..).step_by(SHARE)),
            #[inline(always)]
            |(rounded, first)| {
                let pairs = first..first + rounded.len() / tokens;
                let (mut gates, ups) = (self.multiply(pairs.clone(), input), up.multiply(pairs, input));
                for ((rounded, gates), ups) in rounded.iter_mut().zip(&mut gates).zip(&ups) {
                    cores::gate(std::hint::black_box(gates.0.as_flattened_mut()), ups.0.as_flattened());
                    *rounded = Rounded::new(&cast(gates.0));
                }
            },
        );
        rounded
    }

    fn pairs(&self) -> usize {
        self.memory.len() / (PAIR * self.blocks * self.size * size_of::<Vector>())
    }

    /// The first pair's results for every token, then the second's, and so on.
    fn multiply(&self, pairs: Range<usize>, input: &[Rounded]) -> Vec<Aligned<Totals>> {
        let multiply = match (self.kernel, self.size) {
            (Kernel::Avx512, WIDE) => avx512::multiply::<WIDE>,
            (Kernel::Avx512, _) => avx512::multiply::<NARROW>,
            (_, WIDE) => avx2::multiply::<WIDE>,
            _ => avx2::multiply::<NARROW>,
        };
        let (tokens, tile_size) = (input.len() / self.blocks, self.blocks * self.size);
        let mut totals = vec![Aligned::default(); pairs.len() * tokens];
        let tiles = cast_slice::<_, Vector>(&self.memory).chunks_exact(PAIR * tile_size).skip(pairs.start);
        for (pair, totals) in tiles.zip(totals.chunks_exact_mut(tokens)) {
            // SAFETY: a network is loaded only with a kernel that the CPU has.
            unsafe { multiply(pair.split_at(tile_size).into(), input, totals) };
        }
        totals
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
fn pack(stored: &Stored, rows: Range<usize>, size: usize, tile: &mut [Vector]) -> Result<()> {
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
