//! From a request to an answer: reuse what was read before, read the rest, and choose token after token.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::gguf::Gguf;
use super::network::{Cache, Network};
use super::template::Template;
use super::vocabulary::Vocabulary;
use super::worker::Task;
use crate::model::{ModelError, Progress, Reply, Usage, Watch};
use crate::text;

/// Tokens read at once. A stop is noticed between batches.
const BATCH: usize = 64;
/// Prompts whose attention caches are kept, so that learning and a chat do not evict each other.
const CACHES: usize = 4;
/// No text averages more bytes a token, so a longer request is refused without being tokenised.
const BYTES_PER_TOKEN: usize = 32;
/// A token is never drawn if it is less likely than this share of the best one.
const MIN_P: f32 = 0.05;
/// An answer is looping when its end is one phrase this often, and at least this many tokens long.
const LOOP_REPEATS: usize = 3;
const LOOP_TOKENS: usize = 48;

pub struct Engine {
    network: Network,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    /// Made on the first structured request.
    grammars: Option<ParserFactory>,
    /// The most recently used is last.
    caches: Vec<Cache>,
}

impl Engine {
    pub fn load(path: &Path) -> Result<Self> {
        let file = Gguf::open(path)?;
        let (network, vocabulary) = rayon::join(|| Network::load(&file), || Vocabulary::load(&file));
        let (network, vocabulary) = (network?, Arc::new(vocabulary?));
        let template = Template::of(&file, &vocabulary);
        Ok(Self { network, vocabulary, template, grammars: None, caches: Vec::new() })
    }

    pub fn answer(&mut self, task: &Task, stop: &AtomicBool, watch: Watch<'_>) -> Result<Reply, ModelError> {
        self.try_answer(task, stop, watch)
            .map_err(|error| error.downcast().unwrap_or_else(|error| ModelError::Rejected(format!("{error:#}"))))
    }

    fn try_answer(&mut self, task: &Task, stop: &AtomicBool, watch: Watch<'_>) -> Result<Reply> {
        let context = task.context.min(self.network.context());
        let prompt = self.prompt(task, context)?;
        let limit = task.max_tokens.min(context - prompt.len());
        let mut grammar = task.request.schema.as_ref().map(|schema| self.grammar(&schema.json)).transpose()?;
        let temperature = if grammar.is_some() { 0.0 } else { task.temperature };
        let cached = self.choose_cache(&prompt, context - limit);

        let mut unread = prompt[cached..].to_vec();
        let mut written = Vec::new();
        let mut reply = Reply::default();
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        reply.cut_off = 'writing: loop {
            if grammar.as_ref().is_some_and(Matcher::is_stopped) {
                break false;
            }
            // A schema bounds its own answer, in which like items may well follow each other.
            if written.len() >= limit || (grammar.is_none() && is_looping(&written)) {
                break true;
            }
            // Tokens that the schema dictates need no choosing, and are read in one batch with the next.
            let mut next = grammar.as_mut().map(Matcher::compute_ff_tokens).unwrap_or_default();
            next.truncate(limit - written.len());
            if next.is_empty() {
                let mut logits = self.read(&std::mem::take(&mut unread), stop, watch)?;
                if let Some(grammar) = &mut grammar {
                    let allowed = grammar.compute_mask()?;
                    let forbidden = logits.iter_mut().zip(0..).filter(|(_, token)| !allowed.is_allowed(*token));
                    forbidden.for_each(|(logit, _)| *logit = f32::NEG_INFINITY);
                }
                next.push(draw(&logits, temperature, fastrand::f32())?);
            }
            for &token in &next {
                let Some(bytes) = self.vocabulary.spelling(token) else { break 'writing false };
                // The decoder holds back a character until its last byte has come.
                let mut piece = String::with_capacity(3 * bytes.len() + 16);
                let _ = decoder.decode_to_string(bytes, &mut piece, false);
                if !piece.is_empty() {
                    reply.text += &piece;
                    watch(Progress::Text(piece));
                }
            }
            grammar.as_mut().map_or(Ok(()), |grammar| grammar.consume_tokens(&next))?;
            written.extend(&next);
            unread.extend(next);
        };
        let [input, cached, output] = [prompt.len(), cached, written.len()].map(|tokens| tokens as u64);
        reply.usage = Usage { input, cached, output, cost: Some(0.0), ..Usage::default() };
        Ok(reply)
    }

    /// Callers estimate tokens, so a prompt may take up to half of what is kept for the answer.
    fn prompt(&self, task: &Task, context: usize) -> Result<Vec<u32>> {
        let room = context.saturating_sub(task.max_tokens.div_ceil(2).min(context / 2));
        let overflow =
            |size| ModelError::Overflow(format!("the prompt has {size}, and the model has room for {room} tokens"));
        let prompt = self.template.lay_out(&task.request);
        ensure!(prompt.bytes() / BYTES_PER_TOKEN <= room, overflow(text::count(prompt.bytes(), "byte")));
        let tokens = prompt.encode(&self.vocabulary)?;
        ensure!(tokens.len() <= room, overflow(text::count(tokens.len(), "token")));
        Ok(tokens)
    }

    fn grammar(&mut self, schema: &Value) -> Result<Matcher> {
        let factory = match &mut self.grammars {
            Some(factory) => factory,
            none => none.insert(ParserFactory::new_simple(&(self.vocabulary.clone() as TokEnv))?),
        };
        let mut schema = schema.as_object().context("the schema is not a JSON object")?.clone();
        schema.insert("x-guidance".into(), json!({"whitespace_flexible": false, "coerce_one_of": true}));
        let parser = factory.quiet().create_parser(TopLevelGrammar::from_json_schema(schema.into()));
        Ok(Matcher::new(Ok(parser.context("the schema cannot be enforced")?)))
    }

    /// Puts last a cache that holds as much of the start of `prompt` as any does, and says how much.
    /// With the prompt read, all caches together hold at most `budget` tokens, so several cost no more than one.
    fn choose_cache(&mut self, prompt: &[u32], budget: usize) -> usize {
        // The last token is always read, since that is what yields the first choice.
        let start = &prompt[..prompt.len() - 1];
        let shared = |cache: &Cache| cache.tokens().iter().zip(start).take_while(|(a, b)| a == b).count();
        let best = self.caches.iter().map(shared).enumerate().max_by_key(|&(_, shared)| shared);
        let chosen = match best {
            // Most of it belongs to another conversation, which may go on.
            Some((index, shared)) if shared < self.caches[index].tokens().len() / 2 => self.caches[index].start(shared),
            Some((index, shared)) => {
                let mut cache = self.caches.remove(index);
                cache.truncate(shared);
                cache
            }
            None => self.network.cache(),
        };
        let held = |caches: &[Cache]| caches.iter().map(|cache| cache.tokens().len()).sum::<usize>();
        while self.caches.len() >= CACHES || (!self.caches.is_empty() && held(&self.caches) + prompt.len() > budget) {
            self.caches.remove(0);
        }
        self.caches.push_mut(chosen).tokens().len()
    }

    /// Adds tokens to the chosen cache, and scores every token that could follow.
    fn read(&mut self, tokens: &[u32], stop: &AtomicBool, watch: Watch<'_>) -> Result<Vec<f32>> {
        // Out of the list meanwhile, so that a batch that fails halfway leaves no crooked cache behind.
        let mut cache = self.caches.pop().context("no attention cache")?;
        let mut state = Vec::new();
        for (index, batch) in tokens.chunks(BATCH).enumerate().take_while(|_| !stop.load(Ordering::Relaxed)) {
            if tokens.len() > BATCH {
                watch(Progress::Status(format!("reading: {} of {} tokens", index * BATCH, tokens.len())));
            }
            state = self.network.read(batch, &mut cache)?;
        }
        self.caches.push(cache);
        ensure!(!stop.load(Ordering::Relaxed), "stopped");
        self.network.logits(&state)
    }
}

/// Chooses a token. `chance` is a random number below 1.
fn draw(logits: &[f32], temperature: f32, chance: f32) -> Result<u32> {
    let best = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    ensure!(best.is_finite(), ModelError::Unavailable("the model computes nonsense: its weights are damaged".into()));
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
    fn tokens_are_drawn_by_their_odds_and_unlikely_ones_never() {
        let logits = [-9.0, 0.0, 3f32.ln(), f32::NEG_INFINITY];
        let drawn = |temperature, chance| draw(&logits, temperature, chance).unwrap();
        assert_eq!([0.0, 0.24, 0.26, 0.999].map(|chance| drawn(1.0, chance)), [1, 1, 2, 2]);
        assert_eq!([0.09, 0.11].map(|chance| drawn(0.5, chance)), [1, 2]);
        assert_eq!([0.0, 0.999].map(|chance| drawn(0.0, chance)), [2, 2]);
        assert!(draw(&[f32::NAN], 0.0, 0.0).is_err());
    }
}
