//! Multiplying by an encoder's weights, in bytes.
//!
//! A chat model waits for memory, and `network` suits that. An encoder waits for arithmetic, so here a whole row of
//! weights shares one scale, as does a whole token, and the inner loop has no floats.

use std::io::Write;

use anyhow::{Context, Result};
use bytemuck::cast_slice;

use super::tensors::Tensors;
use crate::network::cores::{self, Kernel};

/// Rows and tokens that are multiplied together: as many as there are registers for.
const ROWS: usize = 16;
const TOKENS: usize = 3;
/// Seven bits, so that the products with unsigned bytes can be added in sixteen.
const LARGEST_WEIGHT: f32 = 63.0;

/// Twice four columns of each of a tile's rows.
type Step = [[[i8; 4]; ROWS]; 2];
type Dots = [[i32; ROWS]; TOKENS];

pub struct Linear {
    pub columns: usize,
    /// Every kernel gives the same sums, which makes one of them slower.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only the AVX2 kernel has a capped form"))]
    is_exact: bool,
    /// Tile after tile.
    steps: &'static [Step],
    /// For each tile: its rows' scales, the sums of their rounded weights, and their biases.
    factors: &'static [[[f32; ROWS]; 3]],
}

/// Tokens as unsigned bytes, padded to whole groups.
pub struct Rounded {
    fours: Vec<i32>,
    /// What each token's 0 stands for, and each step from it.
    ranges: Vec<(f32, f32)>,
}

impl Rounded {
    #[inline(always)]
    pub fn new(floats: &[f32], columns: usize) -> Self {
        let (mut fours, mut ranges) = (vec![0; floats.len().next_multiple_of(TOKENS * columns) / 4], Vec::new());
        for (bytes, token) in
            bytemuck::cast_slice_mut::<_, u8>(&mut fours).chunks_exact_mut(columns).zip(floats.chunks_exact(columns))
        {
            let least = -cores::reduce(token, f32::MIN, |value| -value, cores::larger);
            let most = cores::reduce(token, f32::MIN, |value| value, cores::larger);
            // Counted from the end that is nearer to zero, most bytes are small.
            let (start, end) = if -least < most { (least, most) } else { (most, least) };
            let step = (end - start) / 255.0;
            let inverse = if step.is_normal() { step.recip() } else { 0.0 };
            for (byte, value) in bytes.iter_mut().zip(token) {
                *byte = ((value - start) * inverse + cores::ROUNDER).to_bits() as u8;
            }
            ranges.push((start, step));
        }
        Self { fours, ranges }
    }

    pub fn first(mut self, tokens: usize) -> Self {
        self.ranges.truncate(tokens);
        self
    }
}

impl Linear {
    /// Writes the weights `name` as [`Self::take`] reads them. Rows of zeros fill the last tile.
    pub fn pack(tensors: &Tensors, name: &str, [rows, columns]: [usize; 2], to: &mut impl Write) -> Result<()> {
        let (mut factors, mut tile) = (Vec::new(), vec![Step::default(); columns / 8]);
        let bias = Some(format!("{name}.bias")).filter(|bias| tensors.has(bias));
        let mut biases = bias.map_or(Ok(Vec::new()), |bias| tensors.whole(&bias, 1, rows))?;
        biases.resize(rows.next_multiple_of(ROWS), 0.0);
        for (index, bias) in biases.as_chunks().0.iter().enumerate() {
            let floats =
                tensors.rows(&format!("{name}.weight"), index * ROWS..rows.min((index + 1) * ROWS), columns)?;
            let (mut scales, mut sums) = ([0.0; ROWS], [0.0; ROWS]);
            for (row, floats) in floats.chunks_exact(columns).enumerate() {
                scales[row] = cores::reduce(floats, f32::EPSILON, f32::abs, cores::larger) / LARGEST_WEIGHT;
                for (rows, four) in tile.as_flattened_mut().iter_mut().zip(floats.as_chunks::<4>().0) {
                    rows[row] = four.map(|float| (float / scales[row] + cores::ROUNDER).to_bits() as i8);
                    sums[row] += rows[row].into_iter().map(f32::from).sum::<f32>();
                }
            }
            to.write_all(cast_slice(&tile))?;
            factors.push([scales, sums, *bias]);
        }
        Ok(to.write_all(cast_slice(&factors))?)
    }

    pub fn take(packed: &mut &'static [u8], [rows, columns]: [usize; 2]) -> Result<Self> {
        let rows = rows.next_multiple_of(ROWS);
        let mut next = |length| packed.split_off(..length).context("its prepared weights are cut short");
        let (steps, factors) = (next(rows * columns)?, next(rows * size_of::<[f32; 3]>())?);
        Ok(Self { columns, is_exact: false, steps: cast_slice(steps), factors: cast_slice(factors) })
    }

    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// As `apply` for a few tokens, with the rows shared among all cores.
    pub fn apply_on_all(&self, input: &Rounded, kernel: Kernel) -> Vec<f32> {
        let tiles = self.factors.len().div_ceil(candle_core::utils::get_num_threads());
        let parts = self.steps.chunks(tiles * self.columns / 8).zip(self.factors.chunks(tiles));
        let mut outputs = vec![Vec::new(); parts.len()];
        kernel.share(
            parts.zip(&mut outputs),
            #[inline(always)]
            |((steps, factors), output)| *output = Self { steps, factors, ..*self }.apply(input, kernel),
        );
        let tokens = input.ranges.len();
        let rows =
            (0..tokens).flat_map(|at| outputs.iter().filter_map(move |part| part.chunks(part.len() / tokens).nth(at)));
        Vec::from_iter(rows).concat()
    }

    #[inline(always)]
    pub fn apply(&self, input: &Rounded, kernel: Kernel) -> Vec<f32> {
        let tiles = self.factors.len();
        let mut output = vec![[0.0; ROWS]; input.ranges.len() * tiles];
        for (index, (tile, [scales, sums, bias])) in self.steps.chunks(self.columns / 8).zip(self.factors).enumerate() {
            let groups = input.fours.chunks_exact(TOKENS * self.columns / 4).zip(input.ranges.chunks(TOKENS));
            for ((group, ranges), output) in groups.zip(output.chunks_mut(TOKENS * tiles)) {
                let dots = match kernel {
                    Kernel::Portable => multiply(tile, group),
                    // SAFETY, of each: a model is loaded only with a kernel that the CPU has.
                    #[cfg(target_arch = "x86_64")]
                    Kernel::Avx2 if self.is_exact => unsafe { multiply_with_avx2::<true>(tile, group) },
                    #[cfg(target_arch = "x86_64")]
                    Kernel::Avx2 => unsafe { multiply_with_avx2::<false>(tile, group) },
                    #[cfg(target_arch = "x86_64")]
                    Kernel::Avx512 => unsafe { multiply_with_avx512(tile, group) },
                };
                for (token, (dots, (start, step))) in dots.iter().zip(ranges).enumerate() {
                    let mut products = [0.0; ROWS];
                    for (row, product) in products.iter_mut().enumerate() {
                        *product = (dots[row] as f32 * step + sums[row] * start) * scales[row] + bias[row];
                    }
                    output[token * tiles + index] = products;
                }
            }
        }
        output.into_flattened()
    }
}

fn multiply(tile: &[Step], group: &[i32]) -> Dots {
    let mut dots = Dots::default();
    for (dots, token) in dots.iter_mut().zip(group.chunks_exact(group.len() / TOKENS)) {
        for (rows, four) in tile.as_flattened().iter().zip(token) {
            for (dot, weights) in dots.iter_mut().zip(rows) {
                *dot += (0..4).map(|at| i32::from(weights[at]) * i32::from(four.to_ne_bytes()[at])).sum::<i32>();
            }
        }
    }
    dots
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn multiply_with_avx2<const IS_EXACT: bool>(tile: &[Step], group: &[i32]) -> Dots {
    use std::arch::x86_64::*;

    let (first, rest) = group.as_chunks::<2>().0.split_at(tile.len());
    let (second, third) = rest.split_at(tile.len());
    let mut dots = [[_mm256_setzero_si256(); 2]; TOKENS];
    for (((step, first), second), third) in tile.iter().zip(first).zip(second).zip(third) {
        // Weights are used once for each text, so they come from memory.
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(step).wrapping_add(tile.len()).cast());
        let [low, high]: [[__m256i; 2]; 2] = bytemuck::cast(*step);
        for (dots, fours) in dots.iter_mut().zip([first, second, third]) {
            let (left, right) = (_mm256_set1_epi32(fours[0]), _mm256_set1_epi32(fours[1]));
            for (side, dot) in dots.iter_mut().enumerate() {
                let (one, other) = (_mm256_maddubs_epi16(left, low[side]), _mm256_maddubs_epi16(right, high[side]));
                let ones = _mm256_set1_epi16(1);
                let sums = match IS_EXACT {
                    true => _mm256_add_epi32(_mm256_madd_epi16(one, ones), _mm256_madd_epi16(other, ones)),
                    // Four products overflow only if all are near their largest, and then their sum is merely capped.
                    false => _mm256_madd_epi16(_mm256_adds_epi16(one, other), ones),
                };
                *dot = _mm256_add_epi32(*dot, sums);
            }
        }
    }
    bytemuck::cast(dots)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn multiply_with_avx512(tile: &[Step], group: &[i32]) -> Dots {
    use std::arch::x86_64::*;

    let (first, rest) = group.as_chunks::<2>().0.split_at(tile.len());
    let (second, third) = rest.split_at(tile.len());
    // Two sums for each token, so that no addition waits for the one before.
    let mut dots = [[_mm512_setzero_si512(); 2]; TOKENS];
    for (((step, first), second), third) in tile.iter().zip(first).zip(second).zip(third) {
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(step).wrapping_add(tile.len()).cast());
        // SAFETY, here and below: both types are plain integers, of one size.
        let weights = unsafe { std::mem::transmute::<Step, [__m512i; 2]>(*step) };
        for (dots, fours) in dots.iter_mut().zip([first, second, third]) {
            for side in 0..2 {
                dots[side] = _mm512_dpbusd_epi32(dots[side], _mm512_set1_epi32(fours[side]), weights[side]);
            }
        }
    }
    let mut sums = Dots::default();
    for (sum, [left, right]) in sums.iter_mut().zip(dots) {
        *sum = unsafe { std::mem::transmute::<__m512i, [i32; ROWS]>(_mm512_add_epi32(left, right)) };
    }
    sums
}
