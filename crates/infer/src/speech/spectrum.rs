//! How loud a sound is in each band of pitch, a hundred times a second.

use std::f32::consts::TAU;

use super::dense::Dense;
use super::sound::RATE;
use crate::Kernel;
use crate::network::cores::dot;

pub const HOP: usize = 160;
/// What the model hears at once: 30 seconds.
pub const FRAMES: usize = 3000;
const SPAN: usize = 400;
const BINS: usize = SPAN / 2 + 1;
/// Syllables lift a voice this far over its pauses, as a power of ten. Hum, hiss and wind stay under it.
const LEAST_SWING: f32 = 0.35;

pub struct Spectrum {
    fourier: Dense,
    bands: Dense,
    count: usize,
}

/// Slaney's scale, which is even up to 1 kHz and logarithmic above.
fn pitch_of(mel: f32) -> f32 {
    if mel < 15.0 { mel * 200.0 / 3.0 } else { 1000.0 * 6.4f32.powf((mel - 15.0) / 27.0) }
}

impl Spectrum {
    pub fn new(count: usize) -> Self {
        let turn = |steps: usize| TAU * (steps % SPAN) as f32 / SPAN as f32;
        let fourier = Dense::new(2 * BINS, SPAN, |row, at| {
            let (sine, cosine) = turn(row / 2 * at).sin_cos();
            [cosine, sine][row % 2] * (0.5 - 0.5 * turn(at).cos())
        });
        let highest = 15.0 + 27.0 * 8f32.log(6.4);
        let bands = Dense::new(count, BINS, |band, bin| {
            let [low, peak, high] = [0, 1, 2].map(|edge| pitch_of(highest * (band + edge) as f32 / (count + 1) as f32));
            let pitch = (bin * RATE / SPAN) as f32;
            ((pitch - low) / (peak - low)).min((high - pitch) / (high - peak)).max(0.0) * 2.0 / (high - low)
        });
        Self { fourier, bands, count }
    }

    /// Nothing if the samples, of 30 seconds at most, cannot be speech.
    pub fn of(&self, samples: &[f32], kernel: Kernel) -> Option<Vec<f32>> {
        let mut padded = vec![0.0; (FRAMES - 1) * HOP + SPAN];
        padded[SPAN / 2..][..samples.len()].copy_from_slice(samples);
        let parts = self.fourier.slide(&padded, HOP, kernel);
        let mut bands = self.bands.slide(&Vec::from_iter(parts.chunks(2).map(|it| dot(it, it))), BINS, kernel);
        bands.iter_mut().for_each(|power| *power = power.max(1e-10).log10());
        let floor = bands.iter().copied().fold(f32::MIN, f32::max) - 8.0;
        bands.iter_mut().for_each(|level| *level = level.max(floor));
        self.swings(&bands[..samples.len() / HOP * self.count])
            .then(|| bands.iter().map(|it| (it + 4.0) / 4.0).collect())
    }

    /// Compares tenths of a second, in the lower half of the bands, where vowels are.
    fn swings(&self, bands: &[f32]) -> bool {
        let mean = |tenth: &[f32]| {
            2.0 * tenth.chunks(self.count).flat_map(|frame| &frame[..self.count / 2]).sum::<f32>() / tenth.len() as f32
        };
        let mut levels = Vec::from_iter(bands.chunks_exact(10 * self.count).map(mean));
        levels.sort_by(f32::total_cmp);
        // The second loudest, since one click is no word.
        levels.len() > 1 && levels[levels.len() - 2] - levels[levels.len() / 10] > LEAST_SWING
    }
}

#[test]
fn steady_sounds_are_no_speech_and_a_pulsing_one_may_be() {
    let (spectrum, mut random) = (Spectrum::new(80), fastrand::Rng::with_seed(21));
    let hiss = Vec::from_iter((0..3 * RATE).map(|_| random.f32() - 0.5));
    let pulses = Vec::from_iter(hiss.iter().enumerate().map(|(at, it)| it * (1 + at / 4000 % 2 * 9) as f32));
    let heard = [&[][..], &[0.0; RATE], &hiss, &pulses].map(|sound| spectrum.of(sound, Kernel::fastest()).is_some());
    assert_eq!(heard, [false, false, false, true]);
}
