//! Matrix multiplication for x86. candle's own is scalar for several common types unless the whole
//! binary is compiled for AVX2, and keeps a second copy of the weights for the others.

use std::ops::Range;

use anyhow::Result;
use bytemuck::{cast, cast_slice, cast_slice_mut};
use candle_core::quantized::GgmlDType;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::cores::{self, Aligned, Kernel};
use super::tile::{COLUMNS, NARROW, PAIR, ROWS, Rounded, Totals, Vector, WIDE, pack};
use super::{avx2, avx512};
use crate::gguf::Stored;

/// Pairs of tiles that a core takes at a time.
const SHARE: usize = 4;

pub struct Packed {
    kernel: Kernel,
    /// Q4_K and Q4_0 stay `NARROW`. Every other type is rounded to `WIDE`.
    size: usize,
    /// Blocks in a tile.
    blocks: usize,
    memory: MmapMut,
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
