//! Speech to text, with Whisper. A recording is heard 30 seconds at a time, each from where the last whole phrase ended.

mod dense;
mod layers;
mod sound;
mod spectrum;
mod tokens;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use self::layers::{Config, Hearing, Network};
use self::sound::RATE;
pub use self::sound::Sound;
use self::spectrum::{FRAMES, HOP, Spectrum};
use self::tokens::{Orders, Pieces};
use crate::encoder::tensors::Tensors;
use crate::network::cores;
use crate::once::{self, read_json};
use crate::{Kernel, Progress, Watch};

/// Change it when the same model would be prepared differently.
const VERSION: &str = "1";
const MOST_TOKENS: usize = 224;
const MOST_HINT_TOKENS: usize = 120;
/// The samples from one time to the next.
const TICK: usize = 2 * HOP;
/// The first phrase starts within a second.
const LATEST_START: usize = 50;
const SHORTEST_RETRY: usize = 8 * RATE;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WhisperFiles {
    pub config: PathBuf,
    pub generation: PathBuf,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

pub struct Whisper {
    kernel: Kernel,
    spectrum: Spectrum,
    network: Network,
    orders: Orders,
    pieces: Pieces,
    vocabulary: usize,
}

/// The log of the sum of the odds that these scores stand for.
fn together(scores: &[f32]) -> f32 {
    let best = cores::reduce(scores, f32::MIN, |score| score, cores::larger);
    best + cores::reduce(scores, 0.0, |score| cores::exp(score - best), |a, b| a + b).ln()
}

/// How many of these samples to hear at once: all, or those up to the quietest moment in the last fifth of `most`.
fn pause_before(samples: &[f32], most: usize) -> usize {
    const MOMENT: usize = RATE / 5;
    let loudness = |end: &usize| cores::dot(&samples[end - MOMENT..*end], &samples[end - MOMENT..*end]);
    let ends = (most - most / 5..=most).rev().step_by(MOMENT / 4).filter(|_| samples.len() > most);
    ends.min_by(|one, other| loudness(one).total_cmp(&loudness(other))).map_or(samples.len(), |end| end - MOMENT / 2)
}

/// How many tokens at the end only repeat those before, if so many that the model must be stuck.
fn looping(tokens: &[u32]) -> Option<usize> {
    (1..=tokens.len() / 4).find_map(|period| {
        let same = tokens.iter().rev().zip(tokens.iter().rev().skip(period)).take_while(|(a, b)| a == b).count();
        (same >= (3 * period).max(24)).then_some(same)
    })
}

impl Whisper {
    /// The first load leaves a file in `folder` that later ones only map. It stays mapped until the process ends.
    pub fn load(files: &WhisperFiles, folder: &Path, kernel: Kernel) -> Result<Self> {
        ensure!(Kernel::available().contains(&kernel), "this CPU cannot run the kernel {kernel:?}");
        let described =
            read_json::<Config>(&files.config).and_then(|config| Ok((config, read_json(&files.generation)?)));
        let (config, orders): (Config, Orders) = described.context("it is no multilingual Whisper model")?;
        let tensors = Tensors::open(&files.weights)?;
        let name = once::identity(VERSION, [&files.config, &files.weights])? + ".whisper";
        let prepared = once::made(folder, "prepare", &name, |file| Network::pack(&tensors, &config, file))?;
        // SAFETY: the file is replaced whole and never changed.
        let packed = unsafe { memmap2::MmapOptions::new().populate().map(&File::open(prepared)?) }?;
        let network = Network::load(tensors, &config, Box::leak(Box::new(packed)), kernel)?;
        let (spectrum, pieces) = (Spectrum::new(config.num_mel_bins), Pieces::load(&files.tokenizer)?);
        Ok(Self { kernel, spectrum, network, orders, pieces, vocabulary: config.vocab_size })
    }

    /// Empty if nobody speaks. As many of the `names` as fit guide the spelling.
    pub fn transcribe(&self, sound: &Sound, names: &[String], stop: &AtomicBool, watch: Watch<'_>) -> Result<String> {
        let (orders, mut hint) = (&self.orders, Vec::new());
        for (name, left) in names.iter().zip((0..names.len()).rev()) {
            let tokens = self.pieces.encode(&format!(" {name}{}", if left == 0 { '.' } else { ',' }));
            hint.extend(
                Some(tokens).filter(|tokens| hint.len() + tokens.len() <= MOST_HINT_TOKENS).unwrap_or_default(),
            );
        }
        hint.splice(..0, (!hint.is_empty()).then_some(orders.earlier));
        let (mut rest, mut words, mut language, mut span) = (&sound.0[..], Vec::new(), None, FRAMES * HOP);
        while !rest.is_empty() {
            let (window, after) = rest.split_at(pause_before(rest, std::mem::replace(&mut span, FRAMES * HOP)));
            if window.len() < sound.0.len() {
                let [done, all] = [sound.0.len() - rest.len(), sound.0.len()].map(|samples| samples / RATE);
                watch(Progress::Status(format!("transcribing: {done} of {all} seconds")));
            }
            let mut taken = window.len();
            if let Some(spectrum) = self.spectrum.of(window, self.kernel) {
                let mut hearing = self.network.hear(spectrum)?;
                let first = &self.network.read(&mut hearing, &[orders.start])?[..self.vocabulary];
                let silence = (first[orders.no_speech() as usize] - together(first)).exp();
                ensure!(silence.is_finite(), crate::Error::Damaged);
                let likeliest =
                    orders.languages.values().copied().max_by(|a, b| first[*a as usize].total_cmp(&first[*b as usize]));
                let spoken = language.or(likeliest).context("the model knows no language")?;
                hearing.forget_tokens();
                let prompt = [&hint[..], &[orders.start, spoken, orders.tasks.transcribe]].concat();
                let (mut tokens, sureness, has_ended) = self.write(&mut hearing, &prompt, stop)?;
                if is_speech(silence, sureness) {
                    // Unless one time ends them, the last phrase was cut off, and is heard again.
                    let is_time = |token: u32| token >= orders.first_time();
                    let is_whole = matches!(tokens[..], [.., word, time] if !is_time(word) && is_time(time));
                    let last = tokens.windows(2).rposition(|two| is_time(two[0]) && is_time(two[1]));
                    if !has_ended && last.is_none() && window.len() > SHORTEST_RETRY {
                        // It got stuck in its first phrase, and what follows that would be lost.
                        span = window.len() / 2;
                        continue;
                    } else if let Some(at) = last.filter(|_| !is_whole || !has_ended) {
                        taken = ((tokens[at] - orders.first_time()) as usize * TICK).clamp(1, window.len());
                        tokens.truncate(at);
                    }
                    words.extend(tokens.into_iter().filter(|token| *token < orders.end));
                    language = Some(spoken);
                }
            }
            rest = if taken == window.len() { after } else { &rest[taken..] };
        }
        Ok(self.pieces.decode(&words))
    }

    /// Phrases, each between two times, the mean log of their tokens' probabilities, and whether the model ended them.
    fn write(&self, hearing: &mut Hearing, prompt: &[u32], stop: &AtomicBool) -> Result<(Vec<u32>, f32, bool)> {
        let (mut tokens, mut words, mut sureness) = (Vec::new(), Vec::new(), Vec::new());
        let mut has_ended = false;
        while tokens.len() < MOST_TOKENS {
            ensure!(!stop.load(Ordering::Relaxed), "stopped");
            let mut scores = self.network.read(hearing, tokens.last().map_or(prompt, std::slice::from_ref))?;
            scores.truncate(self.vocabulary);
            self.rule_out(&mut scores, &tokens);
            let best = cores::reduce(&scores, f32::MIN, |score| score, cores::larger);
            let token = scores.iter().position(|score| *score == best).context(crate::Error::Damaged)? as u32;
            sureness.push(best - together(&scores));
            has_ended = token == self.orders.end;
            if has_ended {
                break;
            }
            tokens.push(token);
            words.extend((token < self.orders.end).then_some(token));
            if let Some(repeats) = looping(&words) {
                let places = tokens.iter().enumerate().filter(|(_, token)| **token < self.orders.end);
                let kept = places.map(|(at, _)| at).nth(words.len() - repeats).unwrap_or_default();
                tokens.truncate(kept);
                sureness.truncate(kept);
                break;
            }
        }
        Ok((tokens, sureness.iter().sum::<f32>() / sureness.len().max(1) as f32, has_ended))
    }

    /// Times come in pairs, and never go back.
    fn rule_out(&self, scores: &mut [f32], tokens: &[u32]) {
        let (end, first) = (self.orders.end as usize, self.orders.first_time());
        scores[end + 1..first as usize].fill(f32::MIN);
        self.orders.unspoken.iter().for_each(|token| scores[*token as usize] = f32::MIN);
        let (words, times) = scores.split_at_mut(first as usize);
        let is_time = |back: usize| tokens.iter().nth_back(back).is_none_or(|token| *token >= first);
        let has_closed = is_time(0) && !is_time(1);
        if tokens.is_empty() {
            words.fill(f32::MIN);
            times[LATEST_START + 1..].fill(f32::MIN);
        } else if has_closed {
            words[..end].fill(f32::MIN);
        } else if is_time(0) {
            times.fill(f32::MIN);
        }
        if let Some(last) = tokens.iter().rfind(|token| **token >= first) {
            times[..(last - first) as usize + usize::from(!has_closed)].fill(f32::MIN);
        }
        // Many times are nearly right, so they count as one.
        if together(times) > cores::reduce(words, f32::MIN, |score| score, cores::larger) {
            words.fill(f32::MIN);
        }
    }
}

/// `silence` is the model's own probability that nobody speaks. What it makes of noise, it also writes unsurely.
fn is_speech(silence: f32, sureness: f32) -> bool {
    silence < 0.2 || sureness > -0.5 || (silence < 0.7 && sureness > -1.2)
}

#[test]
fn a_loop_is_cut_and_a_refrain_is_not() {
    assert_eq!(looping(&[vec![9], [1, 2, 3].repeat(9)].concat()), Some(24));
    assert_eq!(looping(&[1, 2, 3].repeat(4)), None);
}
