//! Text to tokens and back, from what a GGUF file says. Text can never become a special token.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};

use crate::Gguf;
use crate::merges::Merges;

/// GGUF's kinds of token.
pub const ORDINARY: i32 = 1;
pub const CONTROL: i32 = 3;
/// Such as `<tool_call>`: special when read, but written out as text.
pub const MARKUP: i32 = 4;

pub struct Vocabulary {
    /// Knows the ordinary tokens only.
    merges: Merges,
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
        let (mut ordinary, mut special) = (HashMap::with_capacity(tokens.len()), HashMap::new());
        let mut spellings = Vec::new();
        for ((&token, &kind), id) in tokens.iter().zip(&kinds).zip(0..) {
            if kind == ORDINARY {
                ordinary.insert(token, id);
                spellings.push(token.chars().filter_map(|letter| *alphabet.get(letter as usize)?).collect());
            } else {
                special.insert(token.to_owned(), id);
                spellings.push([&[TokTrie::SPECIAL_TOKEN_MARKER], token.as_bytes()].concat());
            }
        }
        let end = file.count("tokenizer.ggml.eos_token_id")?;
        ensure!(end < tokens.len(), "its end token is not among its tokens");
        let splitting = file.text("tokenizer.ggml.pre").unwrap_or("default");
        let merges = file.texts("tokenizer.ggml.merges")?;
        let (merges, trie) = rayon::join(
            || Merges::new(splitting, &ordinary, &merges),
            || TokTrie::from(&TokRxInfo::new(tokens.len() as u32, end as u32), &spellings),
        );
        Ok(Self { merges: merges.context("its tokenizer cannot be used")?, special, kinds, trie })
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        let whole = |bytes: &[u8]| self.trie.token_id(bytes).filter(|&token| self.kinds[token as usize] == ORDINARY);
        self.merges.encode(text, whole)
    }

    pub(crate) fn special(&self) -> &HashMap<String, u32> {
        &self.special
    }

    /// What a token adds to an answer, or nothing if it ends the answer.
    pub(crate) fn spelling(&self, token: u32) -> Option<&[u8]> {
        match self.kinds[token as usize] {
            _ if token == self.trie.eos_token() => None,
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
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }
}

/// Byte-level BPE spells a visible byte as itself, and the others as the characters from U+0100 on.
/// This is the byte for each character.
pub(crate) fn alphabet() -> Vec<Option<u8>> {
    let is_visible = |byte: &u8| matches!(byte, 33..=126 | 161..=172 | 174..);
    let visible = (0..=255).map(|byte| Some(byte).filter(is_visible));
    visible.chain((0..=255).filter(|byte| !is_visible(byte)).map(Some)).collect()
}
