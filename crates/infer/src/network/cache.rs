//! The keys and values of the tokens read so far, in pages that copies share until one of them writes.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::bf16;

use super::cores::Aligned;

/// The tokens in a page, and the dimensions of a head that are handled together.
pub const SIDE: usize = 32;

/// Keys have a row for each dimension and values a row for each token, so scoring and mixing are the same loop.
/// Numbers are `bf16`: the precision that these models were trained in, and widened by a shift. A word holds a
/// column of the left half in its low bits, and one of the right half in its high bits.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Square(pub [[u32; SIDE / 2]; SIDE]);

// SAFETY, of both: it is integers, and its size is a multiple of its alignment.
unsafe impl Zeroable for Square {}
unsafe impl Pod for Square {}

impl Square {
    fn set(&mut self, row: usize, column: usize, value: f32) {
        let (word, shift) = (&mut self.0[row][column % (SIDE / 2)], column / (SIDE / 2) * 16);
        *word = *word & !(0xffff << shift) | u32::from(bf16::from_f32(value).to_bits()) << shift;
    }
}

/// For each of the queries that are in registers together, a number for each row or column of a square.
pub type Weights<const N: usize> = Aligned<[[f32; SIDE]; N]>;

#[derive(Clone)]
pub struct Cache {
    /// Of all layers.
    heads: usize,
    /// Squares that a head's keys take in a page, as do its values.
    strips: usize,
    tokens: Vec<u32>,
    /// Each holds the first head's keys, then its values, then the next head's.
    pages: Vec<Arc<Vec<Square>>>,
}

impl Cache {
    pub(super) fn new(heads: usize, head_size: usize) -> Self {
        Self { heads, strips: head_size / SIDE, tokens: Vec::new(), pages: Vec::new() }
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.pages.truncate(self.tokens.len().div_ceil(SIDE));
    }

    /// The tokens that these caches take room for together.
    pub(crate) fn room<'a>(caches: impl Iterator<Item = &'a Self>) -> usize {
        let pages = caches.flat_map(|cache| &cache.pages).map(Arc::as_ptr);
        pages.collect::<std::collections::HashSet<_>>().len() * SIDE
    }

    /// One head's keys and values, page by page.
    pub(super) fn head(&self, head: usize) -> impl Iterator<Item = (&[Square], &[Square])> {
        self.pages.iter().map(move |page| page[2 * head * self.strips..][..2 * self.strips].split_at(self.strips))
    }

    /// Stores the keys and values that these heads have for the next tokens.
    pub(super) fn write(&mut self, heads: Range<usize>, keys: &[f32], values: &[f32]) {
        let (strips, size) = (self.strips, self.page_size());
        let rows = keys.chunks(heads.len() * strips * SIDE).zip(values.chunks(heads.len() * strips * SIDE));
        for ((keys, values), position) in rows.zip(self.tokens.len()..) {
            if position / SIDE == self.pages.len() {
                self.pages.push(Arc::new(vec![Square::zeroed(); size]));
            }
            let page = &mut Arc::make_mut(&mut self.pages[position / SIDE])[2 * heads.start * strips..];
            let runs = keys.as_chunks::<SIDE>().0.iter().zip(values.as_chunks::<SIDE>().0);
            for (run, (keys, values)) in runs.enumerate() {
                let at = run / strips * 2 * strips + run % strips;
                for dimension in 0..SIDE {
                    page[at].set(dimension, position % SIDE, keys[dimension]);
                    page[at + strips].set(position % SIDE, dimension, values[dimension]);
                }
            }
        }
    }

    /// Notes `tokens` as read, once every head has been written.
    pub(super) fn commit(&mut self, tokens: &[u32]) {
        self.tokens.extend(tokens);
    }

    /// Writes the pages of the first `length` tokens, each with a checksum, and no trace of the later ones.
    pub(crate) fn save(&self, length: usize, to: &mut impl Write) -> Result<()> {
        let mut start = self.clone();
        start.truncate(length);
        let blank = vec![0.0; length.next_multiple_of(SIDE).saturating_sub(length) * self.heads * self.strips * SIDE];
        start.write(0..self.heads, &blank, &blank);
        for (page, tokens) in start.pages.iter().zip(start.tokens.chunks(SIDE)) {
            to.write_all(cast_slice(page))?;
            to.write_all(&checksum(page, tokens).to_le_bytes())?;
        }
        Ok(())
    }

    /// Fills an empty cache with the first `length` of the `tokens` that `save` wrote.
    pub(crate) fn restore(mut self, tokens: &[u32], length: usize, from: &mut impl Read) -> Result<Self> {
        for tokens in tokens.chunks(SIDE).take(length.div_ceil(SIDE)) {
            let (mut page, mut sum) = (vec![Square::zeroed(); self.page_size()], [0; 8]);
            from.read_exact(cast_slice_mut(&mut page))?;
            from.read_exact(&mut sum)?;
            ensure!(sum == checksum(&page, tokens).to_le_bytes(), "the cache is damaged");
            self.pages.push(Arc::new(page));
        }
        self.commit(&tokens[..length]);
        Ok(self)
    }

    fn page_size(&self) -> usize {
        2 * self.heads * self.strips
    }
}

/// Fletcher's, in eight lanes, which keeps up with memory. It is there for damage, not for forgery.
fn checksum(page: &[Square], tokens: &[u32]) -> u64 {
    let (mut sums, mut running) = ([1u64; 8], [0u64; 8]);
    for words in cast_slice::<_, [u64; 8]>(page) {
        for lane in 0..8 {
            sums[lane] = sums[lane].wrapping_add(words[lane]);
            running[lane] = running[lane].wrapping_add(sums[lane]);
        }
    }
    let parts = sums.into_iter().chain(running).chain(tokens.iter().map(|&token| token.into()));
    parts.fold(0, |all: u64, part| (all.rotate_left(23) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
