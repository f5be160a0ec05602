//! Using every core and its vector units, from a binary that was compiled for no CPU in particular.

use std::sync::{Mutex, PoisonError};

/// The instructions that the arithmetic is done with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// With VNNI, which multiplies and adds bytes in one instruction.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Kernel {
    /// Those that this CPU has, the fastest last.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c") {
            let is_wide = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni");
            return [Self::Portable, Self::Avx2].into_iter().chain(is_wide.then_some(Self::Avx512)).collect();
        }
        vec![Self::Portable]
    }

    pub fn fastest() -> Self {
        Self::available().pop().unwrap_or(Self::Portable)
    }

    /// Whether multiplying and adding is one instruction.
    pub(crate) fn fuses(self) -> bool {
        self != Self::Portable || cfg!(target_arch = "aarch64")
    }

    /// About what one more token adds to the time of reading a single one, which is bound by memory.
    pub(crate) fn cost_of_a_token(self) -> f32 {
        match self {
            Self::Portable => 0.6,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => 0.2,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => 0.1,
        }
    }

    /// Hands `items` out to all cores. Mark `work`, and what it calls, `#[inline(always)]`: only then is
    /// it compiled for this kernel's instructions.
    pub(crate) fn share<T>(self, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let items = Mutex::new(items);
        let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
        // Its threads spin between calls. A token makes hundreds, so waking a thread for each would show.
        candle_core::utils::barrier_pool().execute(|_| {
            while let Some(item) = next() {
                self.run(
                    #[inline(always)]
                    || work(item),
                );
            }
        });
    }

    /// Does `work` on this core. It must be marked as for [`Self::share`].
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Portable => work(),
            // SAFETY, of both: a network is loaded only with a kernel that the CPU has.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => unsafe { with_avx2(work) },
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Starts a cache line, so that no vector in it straddles two.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Aligned<T>(pub T);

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

#[inline(always)]
pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    let ((ones, rest), (others, others_rest), mut lanes) = (one.as_chunks::<16>(), other.as_chunks::<16>(), [0.0; 16]);
    for (one, other) in ones.iter().zip(others) {
        for (lane, (a, b)) in lanes.iter_mut().zip(one.iter().zip(other)) {
            *lane += a * b;
        }
    }
    let quarters: [f32; 4] = std::array::from_fn(|at| lanes[at] + lanes[at + 4] + (lanes[at + 8] + lanes[at + 12]));
    quarters.into_iter().chain(rest.iter().zip(others_rest).map(|(a, b)| a * b)).sum()
}

#[inline(always)]
pub fn add(values: &mut [f32], others: &[f32]) {
    for (value, other) in values.iter_mut().zip(others) {
        *value += other;
    }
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

/// Lets each of `ups` through as far as its gate is open, by the function called SiLU.
#[inline(always)]
pub fn gate(gates: &mut [f32], ups: &[f32]) {
    for (gate, up) in gates.iter_mut().zip(ups) {
        *gate *= up / (1.0 + exp(-*gate));
    }
}

#[test]
fn exp_is_right_to_five_digits() {
    for x in (-600..=600).map(|tenths| tenths as f32 / 10.0) {
        assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
    }
}
