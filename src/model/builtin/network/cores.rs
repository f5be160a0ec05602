//! Using every core and its vector units, from a binary that was compiled for no CPU in particular.

use std::sync::Mutex;

use crate::mutex::lock;

/// Hands `items` out to all cores. Mark `work`, and what it calls, `#[inline(always)]`: only then is
/// it compiled a second time for AVX2.
pub fn share<T>(items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    // Its threads spin between calls. A token makes hundreds, so waking a thread for each would show.
    candle_core::utils::barrier_pool().execute(|_| {
        while let Some(item) = next() {
            #[cfg(target_arch = "x86_64")]
            if super::avx2::available() {
                // SAFETY: the CPU has the features.
                unsafe { super::avx2::call(&work, item) };
                continue;
            }
            work(item);
        }
    });
}

/// Maps and folds in sixteen independent lanes, which the compiler may not do to floats unasked.
#[inline(always)]
pub fn reduce(values: &[f32], start: f32, map: impl Fn(f32) -> f32, fold: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [start; 16];
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane = fold(*lane, map(*value));
        }
    }
    lanes.into_iter().chain(rest.iter().copied().map(map)).fold(start, fold)
}

/// `max` without the care for NaN that keeps it from being one instruction.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Adding this to a small float leaves the nearest integer in the sum's lowest bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// `f32::exp` to five digits, in a form that vectorises.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // The floor keeps results, and their products, clear of subnormal numbers, which are slow.
    let x = x.clamp(-60.0, 60.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[test]
fn exp_is_right_to_five_digits() {
    for x in (-600..=600).map(|tenths| tenths as f32 / 10.0) {
        assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
    }
}
