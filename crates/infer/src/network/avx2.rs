//! Multiplying packed weights with AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::cores::Aligned;
use super::tile::{PAIR, Rounded, Totals, Vector, WIDE, prefetch_after};

/// Tokens that share one pass over a block: as many as there are registers for.
const TOKENS: usize = 4;

/// A pair of tiles times every token.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn multiply<const SIZE: usize>(tiles: [&[Vector]; PAIR], input: &[Rounded], totals: &mut [Aligned<Totals>]) {
    for (tile, blocks) in tiles.into_iter().enumerate() {
        for (block, input) in blocks.as_chunks::<SIZE>().0.iter().zip(input.chunks_exact(totals.len())) {
            prefetch_after(block);
            let (inputs, last_inputs) = input.as_chunks::<TOKENS>();
            let (totals, last_totals) = totals.as_chunks_mut::<TOKENS>();
            for (inputs, totals) in inputs.iter().zip(totals) {
                add_block(block, inputs, totals, tile);
            }
            for (input, totals) in last_inputs.iter().zip(last_totals) {
                add_block(block, std::array::from_ref(input), std::array::from_mut(totals), tile);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn add_block<const SIZE: usize, const N: usize>(
    block: &[Vector; SIZE],
    inputs: &[Rounded; N],
    totals: &mut [Aligned<Totals>; N],
    tile: usize,
) {
    let wide = SIZE == WIDE;
    let (low_bits, ones) = (_mm256_set1_epi8(15), _mm256_set1_epi16(1));
    let mut dots = [[_mm256_setzero_si256(); 2]; N];
    for step in 0..8 {
        let weights = if wide {
            [block[2 * step], block[2 * step + 1]]
        } else {
            let both = [pinned(block[step % 4 * 2]), pinned(block[step % 4 * 2 + 1])];
            let half = |both| _mm256_and_si256(if step < 4 { both } else { _mm256_srli_epi16::<4>(both) }, low_bits);
            [half(both[0]), half(both[1])]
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
            let total = &mut totals.0[tile].as_chunks_mut::<8>().0[side];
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
