//! Text to an encoder's tokens, by SentencePiece's unigrams or by WordPiece. Text can never become a special token.
//! The `tokenizers` crate would do it too, but takes longer to build its tables than recall may take in all.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde::Deserialize;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// No piece of the usual vocabularies has more characters.
const LONGEST_PIECE: usize = 20;
/// WordPiece gives up on a longer word.
const LONGEST_WORD: usize = 100;
/// Less likely than any piece.
const UNKNOWN_SCORE: f32 = -30.0;
/// What the table says of the tokenizer itself. No piece holds a space.
const FRAME: [&str; 3] = [" start", " end", " unknown"];
const UNIGRAM: &str = " unigram";
const UNCASED: &str = " uncased";

#[derive(Deserialize)]
struct File {
    added_tokens: Vec<Added>,
    normalizer: serde_json::Value,
    model: Model,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

#[derive(Deserialize)]
struct Model {
    vocab: Listed,
    merges: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listed {
    Scored(Vec<(String, f32)>),
    Numbered(HashMap<String, u32>),
}

/// The two halves of a piece's hash, its token, and the log of its probability.
type Row = [u32; 4];

/// FNV-1a, which stays the same from one build to the next.
fn hash(piece: &str) -> [u32; 2] {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytemuck::cast(piece.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}

fn find(table: &[Row], piece: &str) -> Option<(u32, f32)> {
    let [_, _, token, score] = table[table.binary_search_by_key(&hash(piece), |row| [row[0], row[1]]).ok()?];
    Some((token, f32::from_bits(score)))
}

enum Style {
    Unigram,
    WordPiece { words: Regex, is_uncased: bool },
}

pub struct Pieces {
    style: Style,
    table: &'static [Row],
    start: u32,
    end: u32,
    unknown: u32,
}

impl Pieces {
    /// Writes a tokenizer.json as the sorted table that [`Self::take`] reads.
    pub fn pack(path: &Path, to: &mut impl Write) -> Result<()> {
        let File { added_tokens, normalizer, model } = crate::once::read_json(path)?;
        let (mut pieces, frame, mark): (Vec<_>, _, _) = match model.vocab {
            Listed::Scored(listed) => {
                let pieces = listed.into_iter().zip(0..).map(|((piece, score), token)| (piece, token, score));
                (pieces.collect(), ["<s>", "</s>", "<unk>"], Some(UNIGRAM))
            }
            Listed::Numbered(listed) if model.merges.is_none() => {
                let pieces = listed.into_iter().map(|(piece, token)| (piece, token, 0.0));
                (pieces.collect(), ["[CLS]", "[SEP]", "[UNK]"], (normalizer["lowercase"] == true).then_some(UNCASED))
            }
            Listed::Numbered(_) => bail!("its tokenizer is neither Unigram nor WordPiece"),
        };
        pieces.retain(|(_, token, _)| added_tokens.iter().all(|added| added.id != *token));
        pieces.extend(mark.map(|mark| (mark.into(), 0, 0.0)));
        for (role, name) in FRAME.into_iter().zip(frame) {
            let added = added_tokens.iter().find(|added| added.content == name);
            pieces.push((role.into(), added.with_context(|| format!("its tokenizer has no {name}"))?.id, 0.0));
        }
        let rows = pieces.iter().map(|(piece, token, score)| [hash(piece), [*token, score.to_bits()]]);
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable();
        Ok(to.write_all(bytemuck::cast_slice(&rows))?)
    }

    pub fn take(packed: &'static [u8]) -> Result<Self> {
        let table = bytemuck::try_cast_slice(packed).unwrap_or_default();
        let [start, end, unknown] = FRAME.map(|role| find(table, role).context("its prepared weights are cut short"));
        let style = match find(table, UNIGRAM) {
            Some(_) => Style::Unigram,
            None => {
                let words = Regex::new(r"[^\s\p{Han}\p{P}[:punct:]]+|\S")?;
                Style::WordPiece { words, is_uncased: find(table, UNCASED).is_some() }
            }
        };
        Ok(Self { style, table, start: start?.0, end: end?.0, unknown: unknown?.0 })
    }

    /// At most `limit` tokens, each with the part that it belongs to, as the model was taught to see them.
    pub fn frame(&self, first: &str, second: Option<&str>, limit: usize) -> Vec<(u32, usize)> {
        let room = limit.saturating_sub(4) / if second.is_some() { 2 } else { 1 };
        let first = [self.start].into_iter().chain(self.encode(first, room)).chain([self.end]);
        let mut tokens: Vec<_> = first.map(|token| (token, 0)).collect();
        if let Some(second) = second {
            let is_unigram = matches!(self.style, Style::Unigram);
            tokens.extend(is_unigram.then_some((self.end, 0)));
            let second = self.encode(second, limit.saturating_sub(tokens.len() + 1));
            tokens.extend(second.into_iter().chain([self.end]).map(|token| (token, usize::from(!is_unigram))));
        }
        tokens
    }

    fn encode(&self, text: &str, limit: usize) -> Vec<u32> {
        let letters = text.chars().take(limit * LONGEST_PIECE).filter(|it| it.is_whitespace() || !it.is_control());
        match &self.style {
            Style::Unigram => {
                let text: String = letters.nfkc().collect();
                text.split_whitespace().flat_map(|word| self.likeliest(&format!("▁{word}"))).take(limit).collect()
            }
            Style::WordPiece { words, is_uncased } => {
                let text: String = match is_uncased {
                    true => letters.nfd().filter(|it| !is_combining_mark(*it)).flat_map(char::to_lowercase).collect(),
                    false => letters.collect(),
                };
                let cut = |word: regex::Match<'_>| self.longest_first(word.as_str()).unwrap_or(vec![self.unknown]);
                words.find_iter(&text).flat_map(cut).take(limit).collect()
            }
        }
    }

    /// The pieces that spell a word with the highest probability in all.
    fn likeliest(&self, word: &str) -> Vec<u32> {
        let bounds: Vec<usize> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        // For each bound: the best score up to it, and the last piece's start and token.
        let mut best = vec![(0.0, 0, self.unknown)];
        for end in 1..bounds.len() {
            let pieces = (end.saturating_sub(LONGEST_PIECE)..end).filter_map(|start| {
                let (token, score) = find(self.table, word.get(bounds[start]..bounds[end])?)?;
                Some((best[start].0 + score, start, token))
            });
            let unknown = (best[end - 1].0 + UNKNOWN_SCORE, end - 1, self.unknown);
            best.push(pieces.fold(unknown, |best, other| if other.0 > best.0 { other } else { best }));
        }
        let ends = std::iter::successors(Some(bounds.len() - 1), |&end| Some(best[end].1).filter(|&start| start > 0));
        let mut tokens: Vec<u32> = ends.map(|end| best[end].2).collect();
        tokens.reverse();
        tokens.dedup_by(|a, b| a == b && *a == self.unknown);
        tokens
    }

    /// Nothing, if some part of the word is in no piece.
    fn longest_first(&self, word: &str) -> Option<Vec<u32>> {
        let (mut tokens, mut rest) = (Vec::new(), Some(word).filter(|word| word.chars().count() <= LONGEST_WORD)?);
        while !rest.is_empty() {
            let mark = if tokens.is_empty() { "" } else { "##" };
            let mut cuts = (1..=rest.len()).rev().filter_map(|length| rest.split_at_checked(length));
            let (token, after) =
                cuts.find_map(|(piece, after)| Some((find(self.table, &format!("{mark}{piece}"))?.0, after)))?;
            tokens.push(token);
            rest = after;
        }
        Some(tokens)
    }
}
