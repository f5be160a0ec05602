//! Byte-pair encoding: text is cut into words, and each word's bytes are merged in the order that the model learned.
//! The `tokenizers` crate would do it too, but building its tables takes longer than loading the weights.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// Merging takes the square of a word's length, so longer ones are cut.
const LONGEST_WORD: usize = 1024;

pub struct Merges {
    words: Regex,
    style: Style,
    /// For two tokens that merge, how early they do, and what they become.
    pairs: HashMap<(u32, u32), (u32, u32)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Gpt2,
    /// As GPT-2, between digits that each stand alone.
    SmolLm,
    /// Composes accents first.
    Qwen,
    /// A word that is a token is never merged from its bytes.
    Llama,
}

impl Merges {
    /// `splitting` is GGUF's name for the way that text is cut into words.
    pub fn new(splitting: &str, tokens: &HashMap<&str, u32>, merges: &[&str]) -> Result<Self> {
        let older = r"'(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+".to_owned();
        let newer = |digits| {
            format!(
                r"(?i:'(?:s|t|re|ve|m|ll|d))|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+"
            )
        };
        let (style, words) = match splitting {
            "gpt-2" | "default" => (Style::Gpt2, older),
            "smollm" => (Style::SmolLm, older),
            "qwen2" => (Style::Qwen, newer("")),
            "llama-bpe" | "smaug-bpe" => (Style::Llama, newer("{1,3}")),
            other => bail!("it splits text in a way that crab does not know (`{other}`)"),
        };
        let (mut pairs, mut joined) = (HashMap::with_capacity(merges.len()), String::new());
        for (merge, rank) in merges.iter().zip(0..) {
            let mut add = || {
                let (left, right) = merge.split_once(' ')?;
                joined.clear();
                joined.extend([left, right]);
                pairs.insert((*tokens.get(left)?, *tokens.get(right)?), (rank, *tokens.get(joined.as_str())?));
                Some(())
            };
            add().with_context(|| format!("it merges tokens that it lacks (`{merge}`)"))?;
        }
        Ok(Self { words: Regex::new(&format!("^(?:{words})"))?, style, pairs })
    }

    /// `token` finds the token that spells exactly these bytes.
    pub fn encode(&self, text: &str, token: impl Fn(&[u8]) -> Option<u32>) -> Vec<u32> {
        let text = if self.style == Style::Qwen { Cow::Owned(text.nfc().collect()) } else { Cow::Borrowed(text) };
        let mut tokens = Vec::new();
        for word in self.split(&text).into_iter().flat_map(|word| word.as_bytes().chunks(LONGEST_WORD)) {
            match token(word).filter(|_| self.style == Style::Llama) {
                Some(whole) => tokens.push(whole),
                None => tokens.extend(self.merge(word.chunks(1).filter_map(&token).collect())),
            }
        }
        tokens
    }

    fn split<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let stands_alone = |letter: char| self.style == Style::SmolLm && letter.is_numeric();
        let mut words = Vec::new();
        for run in text.split_inclusive(stands_alone) {
            let (mut rest, digit) = run.split_at(run.strip_suffix(stands_alone).unwrap_or(run).len());
            while let Some(found) = self.words.find(rest) {
                let word = found.as_str();
                let ends_line = matches!(self.style, Style::Qwen | Style::Llama) && word.ends_with(['\r', '\n']);
                // The last of several spaces goes with the word that follows.
                let shorter = word.strip_suffix(char::is_whitespace).filter(|shorter| !shorter.is_empty());
                let word = shorter.filter(|_| !ends_line && word.len() < rest.len()).unwrap_or(word);
                words.push(word);
                rest = rest.split_at(word.len()).1;
            }
            words.push(digit);
        }
        words
    }

    fn merge(&self, mut tokens: Vec<u32>) -> Vec<u32> {
        let merge_at = |tokens: &[u32], at: usize| self.pairs.get(&(tokens[at], *tokens.get(at + 1)?)).copied();
        let mut merges: Vec<_> = (0..tokens.len()).map(|at| merge_at(&tokens, at)).collect();
        while let Some(((_, merged), at)) = merges.iter().zip(0..).filter_map(|(merge, at)| Some(((*merge)?, at))).min()
        {
            tokens.splice(at..at + 2, [merged]);
            merges.remove(at);
            (at.saturating_sub(1)..=at).for_each(|at| merges[at] = merge_at(&tokens, at));
        }
        tokens
    }
}
