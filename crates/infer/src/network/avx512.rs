//! Multiplying packed weights, and squares of the attention cache, with AVX-512.

use std::arch::x86_64::*;

use bytemuck::Pod;

use super::cache::{SIDE, Square, Weights};
use super::cores::Aligned;
use super::tile::{PAIR, Rounded, Totals, Vector, WIDE, prefetch_after};

/// Tokens whose sums advance together, which hides the time that each addition takes.
const TOKENS: usize = 4;

/// A block, unpacked. Two of them stay in registers while all the tokens pass.
struct Block {
    /// Unsigned, as the instruction wants them.
    steps: [__m512i; 8],
    scales: __m512,
    offsets: __m512,
}

/// A pair of tiles times every token.
#[target_feature(enable = "avx512bw,avx512vnni")]
pub fn multiply<const SIZE: usize>(tiles: [&[Vector]; PAIR], input: &[Rounded], totals: &mut [Aligned<Totals>]) {
    let blocks = tiles[0].as_chunks::<SIZE>().0.iter().zip(tiles[1].as_chunks::<SIZE>().0);
    for ((first, second), input) in blocks.zip(input.chunks_exact(totals.len())) {
        let blocks = [unpack(first), unpack(second)];
        let (inputs, last_inputs) = input.as_chunks::<TOKENS>();
        let (totals, last_totals) = totals.as_chunks_mut::<TOKENS>();
        for (inputs, totals) in inputs.iter().zip(totals) {
            add_blocks(&blocks, inputs, totals);
        }
        for (input, totals) in last_inputs.iter().zip(last_totals) {
            add_blocks(&blocks, std::array::from_ref(input), std::array::from_mut(totals));
        }
    }
}

#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn unpack<const SIZE: usize>(block: &[Vector; SIZE]) -> Block {
    prefetch_after(block);
    let mut steps = [_mm512_setzero_si512(); 8];
    let (stored, scales) = (block.as_chunks::<2>().0, _mm512_cvtph_ps(block[SIZE - 1]));
    if SIZE == WIDE {
        for step in 0..8 {
            steps[step] = _mm512_xor_si512(integers(stored[step]), _mm512_set1_epi8(i8::MIN));
        }
        return Block { steps, scales, offsets: _mm512_mul_ps(scales, _mm512_set1_ps(128.0)) };
    }
    for step in 0..4 {
        let (both, low_bits) = (integers(stored[step]), _mm512_set1_epi8(15));
        steps[step] = _mm512_and_si512(both, low_bits);
        steps[step + 4] = _mm512_and_si512(_mm512_srli_epi16::<4>(both), low_bits);
    }
    Block { steps, scales, offsets: _mm512_cvtph_ps(block[SIZE - 2]) }
}

#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn add_blocks<const N: usize>(blocks: &[Block; PAIR], inputs: &[Rounded; N], totals: &mut [Aligned<Totals>; N]) {
    let mut dots = [[_mm512_setzero_si512(); PAIR]; N];
    for step in 0..8 {
        for token in 0..N {
            let four = _mm512_set1_epi32(inputs[token].fours[step]);
            for tile in 0..PAIR {
                dots[token][tile] = pinned(_mm512_dpbusd_epi32(dots[token][tile], blocks[tile].steps[step], four));
            }
        }
    }
    for token in 0..N {
        let (scale, sum) = (_mm512_set1_ps(inputs[token].scale), _mm512_set1_ps(inputs[token].sum));
        for (tile, block) in blocks.iter().enumerate() {
            let total = &mut totals[token].0[tile];
            let dot = _mm512_mul_ps(_mm512_cvtepi32_ps(dots[token][tile]), scale);
            *total = lanes(_mm512_fmadd_ps(dot, block.scales, _mm512_fnmadd_ps(block.offsets, sum, floats(*total))));
        }
    }
}

/// Keeps the compiler from reordering the steps above, which makes it run out of registers.
#[inline]
#[target_feature(enable = "avx512f")]
fn pinned(mut vector: __m512i) -> __m512i {
    // SAFETY: it holds no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(zmm_reg) vector, options(nomem, nostack, preserves_flags)) };
    vector
}

/// For each list of weights, adds the weighted sum of the square's rows. `next` is fetched meanwhile.
#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
#[expect(clippy::needless_range_loop, reason = "counted loops are unrolled, which keeps `held` in registers")]
pub fn weigh<const N: usize>(weights: &Weights<N>, square: &Square, next: &Square, sums: &mut Weights<N>) {
    let mut held = [[_mm512_setzero_ps(); 2]; N];
    for query in 0..N {
        let halves = sums.0[query].as_chunks().0;
        held[query] = [floats(halves[0]), floats(halves[1])];
    }
    for row in 0..SIDE {
        _mm_prefetch::<_MM_HINT_T1>(next.0[row].as_ptr().cast());
        let both = integers(square.0[row]);
        let halves = [_mm512_slli_epi32::<16>(both), _mm512_and_si512(both, _mm512_set1_epi32(-1 << 16))];
        for query in 0..N {
            let weight = _mm512_set1_ps(weights.0[query][row]);
            for half in 0..2 {
                held[query][half] = _mm512_fmadd_ps(weight, _mm512_castsi512_ps(halves[half]), held[query][half]);
            }
        }
    }
    for query in 0..N {
        sums.0[query] = bytemuck::cast([lanes(held[query][0]), lanes(held[query][1])]);
    }
}

#[inline(always)]
fn integers(bytes: impl Pod) -> __m512i {
    // SAFETY, here and below: any 64 bytes are a vector, and any vector is 16 floats.
    unsafe { std::mem::transmute::<[u32; 16], __m512i>(bytemuck::cast(bytes)) }
}

#[inline(always)]
fn floats(lanes: [f32; 16]) -> __m512 {
    unsafe { std::mem::transmute::<[f32; 16], __m512>(lanes) }
}

#[inline(always)]
fn lanes(vector: __m512) -> [f32; 16] {
    unsafe { std::mem::transmute::<__m512, [f32; 16]>(vector) }
}
