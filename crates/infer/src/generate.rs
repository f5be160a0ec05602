//! Writes an answer: reads what the cache lacks of the prompt, and chooses token after token.

use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use llguidance::Matcher;

use crate::prefixes::common;
use crate::{Answer, Cache, Error, Network, Progress, Vocabulary, Watch, guess};

/// Tokens read at once: more no longer fit the CPU's caches.
pub const BATCH: usize = 96;
/// A token is never drawn if it is less likely than this share of the best one.
const MIN_P: f32 = 0.05;
/// An answer is looping when its end is one phrase this often, and at least this many tokens long.
const LOOP_REPEATS: usize = 3;
const LOOP_TOKENS: usize = 48;

pub struct Writer<'a> {
    pub network: &'a Network,
    pub vocabulary: &'a Vocabulary,
    pub temperature: f32,
    /// The most tokens that it may write.
    pub limit: usize,
    pub stop: &'a AtomicBool,
    pub watch: Watch<'a>,
}

impl Writer<'_> {
    /// `cache` holds a start of `prompt`, short of its last token.
    pub fn write(&self, prompt: &[u32], mut grammar: Option<Matcher>, cache: &mut Cache) -> Result<Answer> {
        let (mut tokens, end) = (prompt.to_vec(), prompt.len() + self.limit);
        let mut answer = Answer { sureness: grammar.is_some().then_some(1.0), ..Answer::default() };
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        // What could follow each of the cache's last tokens, which may be guesses.
        let mut scores = Vec::new();
        answer.cut_off = 'writing: loop {
            if grammar.as_ref().is_some_and(Matcher::is_stopped) {
                break false;
            }
            // A schema bounds its own answer, in which like items may well follow each other.
            if tokens.len() >= end || (grammar.is_none() && is_looping(&tokens[prompt.len()..])) {
                break true;
            }
            // Tokens that the schema dictates need no choosing, and are read in one batch with the next.
            let mut next = grammar.as_mut().map(Matcher::compute_ff_tokens).unwrap_or_default();
            next.truncate(end - tokens.len());
            if next.is_empty() {
                if !cache.tokens().starts_with(&tokens) {
                    let cost = self.network.kernel().cost_of_a_token();
                    let guesses = guess::ahead(&tokens, grammar.as_ref(), cost, end - tokens.len() - 1);
                    scores = self.read(&tokens, &guesses, cache)?;
                }
                let at = scores.len() - 1 - (cache.tokens().len() - tokens.len());
                let logits = &mut scores[at];
                if let Some(grammar) = &mut grammar {
                    let allowed = grammar.compute_mask()?;
                    let forbidden = logits.iter_mut().zip(0..).filter(|(_, token)| !allowed.is_allowed(*token));
                    forbidden.for_each(|(logit, _)| *logit = f32::NEG_INFINITY);
                }
                next.push(draw(logits, self.temperature, fastrand::f32())?);
                answer.sureness = answer.sureness.map(|least| least.min(probability(logits, next[0])));
            }
            for &token in &next {
                let Some(bytes) = self.vocabulary.spelling(token) else { break 'writing false };
                // The decoder holds back a character until its last byte has come.
                let mut piece = String::with_capacity(3 * bytes.len() + 16);
                let _ = decoder.decode_to_string(bytes, &mut piece, false);
                if !piece.is_empty() {
                    answer.text += &piece;
                    (self.watch)(Progress::Text(piece));
                }
            }
            grammar.as_mut().map_or(Ok(()), |grammar| grammar.consume_tokens(&next))?;
            tokens.extend(next);
        };
        Ok(Answer { prompt_tokens: prompt.len(), written_tokens: tokens.len() - prompt.len(), ..answer })
    }

    /// Makes the cache hold `tokens` and `guesses`, and scores what could follow the last token and each guess.
    fn read(&self, tokens: &[u32], guesses: &[u32], cache: &mut Cache) -> Result<Vec<Vec<f32>>> {
        cache.truncate(common(cache.tokens(), tokens));
        let unread = &tokens[cache.tokens().len()..];
        let batches = unread.chunks(unread.len().div_ceil(unread.len().div_ceil(BATCH)));
        let (count, mut done, mut scores) = (batches.len(), 0, Vec::new());
        for batch in batches {
            if count > 1 {
                (self.watch)(Progress::Status(format!("reading: {done} of {} tokens", unread.len())));
            }
            done += batch.len();
            let (guesses, scored) = if done == unread.len() { (guesses, guesses.len() + 1) } else { (&[][..], 0) };
            scores = self.network.read(&[batch, guesses].concat(), scored, cache, self.stop)?;
        }
        Ok(scores)
    }
}

fn probability(logits: &[f32], token: u32) -> f32 {
    // The rest would not add a hundredth of a percent.
    let rivals = logits.iter().map(|logit| logit - logits[token as usize]).filter(|lead| *lead > -21.0);
    rivals.map(f32::exp).sum::<f32>().recip()
}

/// Chooses a token. `chance` is a random number below 1.
fn draw(logits: &[f32], temperature: f32, chance: f32) -> Result<u32> {
    let best = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    ensure!(best.is_finite(), Error::Damaged);
    let margin = if temperature > 0.0 { -MIN_P.ln() } else { 0.0 };
    let likely = (0..).zip(logits).filter(|(_, logit)| best - **logit <= margin);
    let mut total = 0.0;
    let mut add = |logit: f32| {
        total += ((logit - best) / temperature.max(f32::MIN_POSITIVE)).exp();
        total
    };
    let cumulative: Vec<_> = likely.map(|(token, logit)| (token, add(*logit))).collect();
    let point = if temperature > 0.0 { chance * total } else { 0.0 };
    Ok(cumulative.iter().find(|(_, sum)| *sum > point).unwrap_or(&cumulative[0]).0)
}

fn is_looping(tokens: &[u32]) -> bool {
    (1..=tokens.len() / LOOP_REPEATS).any(|period| {
        let tail = tokens.len().checked_sub(LOOP_TOKENS.max(period * LOOP_REPEATS)).map(|start| &tokens[start..]);
        tail.is_some_and(|tail| tail[period..] == tail[..tail.len() - period])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_a_long_phrase_thrice_or_a_short_one_many_times() {
        let answer = |phrase: u32, times: usize| [vec![900, 901], Vec::from_iter(0..phrase).repeat(times)].concat();
        for (phrase, times, looping) in [(20, 2, false), (20, 3, true), (1, 47, false), (1, 48, true), (4, 5, false)] {
            assert_eq!(is_looping(&answer(phrase, times)), looping, "{phrase} tokens, {times} times");
        }
    }

    #[test]
    fn a_probability_is_among_the_allowed_tokens() {
        assert!((probability(&[5.0, f32::NEG_INFINITY, 5.0 + 3f32.ln()], 2) - 0.75).abs() < 1e-5);
    }

    #[test]
    fn tokens_are_drawn_by_their_odds_and_unlikely_ones_never() {
        let logits = [-9.0, 0.0, 3f32.ln(), f32::NEG_INFINITY];
        let drawn = |temperature, chance| draw(&logits, temperature, chance).unwrap();
        assert_eq!([0.0, 0.24, 0.26, 0.999].map(|chance| drawn(1.0, chance)), [1, 1, 2, 2]);
        assert_eq!([0.09, 0.11].map(|chance| drawn(0.5, chance)), [1, 2]);
        assert_eq!([0.0, 0.999].map(|chance| drawn(0.0, chance)), [2, 2]);
        assert!(draw(&[f32::NAN], 0.0, 0.0).is_err());
    }
}
