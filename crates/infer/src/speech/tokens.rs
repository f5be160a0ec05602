//! Whisper's tokens: pieces of words, then orders, then a time for each fiftieth of a second.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::merges::Merges;
use crate::once::read_json;
use crate::vocabulary::alphabet;

/// As `generation_config.json` has them.
#[derive(Deserialize)]
pub struct Orders {
    #[serde(rename = "decoder_start_token_id")]
    pub start: u32,
    /// All before it are pieces of words.
    #[serde(rename = "eos_token_id")]
    pub end: u32,
    #[serde(rename = "prev_sot_token_id")]
    pub earlier: u32,
    #[serde(rename = "no_timestamps_token_id")]
    no_times: u32,
    #[serde(rename = "lang_to_id")]
    pub languages: HashMap<String, u32>,
    #[serde(rename = "task_to_id")]
    pub tasks: Tasks,
    /// Such as the brackets around "[music]".
    #[serde(rename = "suppress_tokens")]
    pub unspoken: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Tasks {
    pub transcribe: u32,
}

impl Orders {
    pub fn no_speech(&self) -> u32 {
        self.no_times - 1
    }

    pub fn first_time(&self) -> u32 {
        self.no_times + 1
    }
}

#[derive(Deserialize)]
struct Saved {
    model: Model,
}

#[derive(Deserialize)]
struct Model {
    vocab: HashMap<String, u32>,
    merges: Vec<String>,
}

pub struct Pieces {
    spellings: HashMap<u32, Vec<u8>>,
    bytes: HashMap<u8, u32>,
    merges: Merges,
}

impl Pieces {
    pub fn load(path: &Path) -> Result<Self> {
        let (Model { vocab, merges }, alphabet) = (read_json::<Saved>(path)?.model, alphabet());
        let spelled = |token: &str| Vec::from_iter(token.chars().filter_map(|letter| *alphabet.get(letter as usize)?));
        let spellings: HashMap<u32, Vec<u8>> = vocab.iter().map(|(token, id)| (*id, spelled(token))).collect();
        let bytes = spellings.iter().filter(|(_, bytes)| bytes.len() == 1).map(|(id, bytes)| (bytes[0], *id)).collect();
        let tokens = vocab.iter().map(|(token, id)| (token.as_str(), *id)).collect();
        let merges = Merges::new("gpt-2", &tokens, &Vec::from_iter(merges.iter().map(String::as_str)));
        Ok(Self { spellings, bytes, merges: merges.context("its tokenizer cannot be used")? })
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        self.merges.encode(text, |bytes| self.bytes.get(bytes.first()?).copied().filter(|_| bytes.len() == 1))
    }

    pub fn decode(&self, tokens: &[u32]) -> String {
        let bytes = Vec::from_iter(tokens.iter().flat_map(|token| self.spellings.get(token)).flatten().copied());
        String::from_utf8_lossy(&bytes).trim().into()
    }
}
