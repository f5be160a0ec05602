//! Text to tokens and back, from what a GGUF file says. Text can never become a special token.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{SplitDelimiterBehavior, Tokenizer};

use super::gguf::Gguf;
use super::template::{END, START};

/// GGUF's kinds of token.
pub const ORDINARY: i32 = 1;
pub const CONTROL: i32 = 3;
/// Such as `<tool_call>`: special when read, but written out as text.
pub const MARKUP: i32 = 4;

pub struct Vocabulary {
    /// Knows the ordinary tokens only.
    tokenizer: Tokenizer,
    special: HashMap<String, u32>,
    kinds: Vec<i32>,
    trie: TokTrie,
}

impl Vocabulary {
    pub fn load(file: &Gguf) -> Result<Self> {
        let model = file.text("tokenizer.ggml.model")?;
        ensure!(model == "gpt2", "its tokenizer is `{model}`, and crab reads only byte-level BPE");
        let tokens = file.texts("tokenizer.ggml.tokens")?;
        let kinds = file.value("tokenizer.ggml.token_type")?.to_vec()?.iter().map(|kind| kind.to_i32());
        let kinds: Vec<_> = kinds.collect::<Result<_, _>>()?;
        ensure!(kinds.len() == tokens.len(), "its lists of tokens and of their types differ in length");

        let alphabet = alphabet();
        let (mut ordinary, mut special, mut spellings) = (Vocab::default(), HashMap::new(), Vec::new());
        for ((&token, &kind), id) in tokens.iter().zip(&kinds).zip(0..) {
            if kind == ORDINARY {
                ordinary.insert(token.to_owned(), id);
                spellings.push(token.chars().filter_map(|letter| alphabet.get(&letter).copied()).collect());
            } else {
                special.insert(token.to_owned(), id);
                spellings.push([&[TokTrie::SPECIAL_TOKEN_MARKER], token.as_bytes()].concat());
            }
        }
        let end = special.get(START).and(special.get(END));
        let end =
            *end.with_context(|| format!("it does not chat in ChatML ({START}), the only format that crab writes"))?;
        let merges = file.texts("tokenizer.ggml.merges")?.into_iter().filter_map(|merge| merge.split_once(' '));
        let merges = merges.map(|(left, right)| (left.to_owned(), right.to_owned())).collect();
        let tokenizer = tokenizer(file.text("tokenizer.ggml.pre").unwrap_or("default"), ordinary, merges)?;
        let trie = TokTrie::from(&TokRxInfo::new(tokens.len() as u32, end), &spellings);
        Ok(Self { tokenizer, special, kinds, trie })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(|error| anyhow!(error))?.get_ids().to_vec())
    }

    pub(super) fn special(&self, name: &str) -> Option<u32> {
        self.special.get(name).copied()
    }

    /// What a token adds to an answer, or nothing if it ends the answer.
    pub(super) fn spelling(&self, token: u32) -> Option<&[u8]> {
        match self.kinds[token as usize] {
            ORDINARY => Some(self.trie.token(token)),
            MARKUP => self.trie.token(token).get(1..),
            _ => None,
        }
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode = |text: &str| self.encode(text).unwrap_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()));
        self.trie.tokenize_with_greedy_fallback(bytes, encode)
    }
}

fn tokenizer(splitting: &str, vocab: Vocab, merges: Vec<(String, String)>) -> Result<Tokenizer> {
    let failed = |error| anyhow!("its tokenizer is damaged: {error}");
    let words = |digits: &str| {
        let pattern = format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        let split =
            Split::new(SplitPattern::Regex(pattern), SplitDelimiterBehavior::Isolated, false).map_err(failed)?;
        anyhow::Ok(vec![split.into(), ByteLevel::new(false, false, false).into()])
    };
    let steps = match splitting {
        "smollm" => vec![Digits::new(true).into(), ByteLevel::new(false, false, true).into()],
        "gpt-2" | "default" => vec![ByteLevel::new(false, false, true).into()],
        "qwen2" => words("")?,
        "llama-bpe" => words("{1,3}")?,
        other => bail!("its tokenizer splits text in a way that crab does not know (`{other}`)"),
    };
    let pairs = BPE::builder().vocab_and_merges(vocab, merges).ignore_merges(splitting == "llama-bpe");
    let mut tokenizer = Tokenizer::new(pairs.build().map_err(failed)?);
    tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
    if splitting == "qwen2" {
        tokenizer.with_normalizer(Some(tokenizers::normalizers::NFC)).map_err(failed)?;
    }
    Ok(tokenizer)
}

/// Byte-level BPE spells a visible byte as itself, and the others as the characters from U+0100 on.
fn alphabet() -> HashMap<char, u8> {
    let (visible, hidden): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    visible.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(hidden)).collect()
}
