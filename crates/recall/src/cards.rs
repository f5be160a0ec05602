//! What ranking needs to know of every item without reading it, kept in memory.

use std::collections::HashMap;

use crab_store::memory::Kind;
use jiff::civil::Date;

/// An item's place in the index. Numbers only grow, and 0 is no item.
pub type Number = u32;

/// Days since 1970.
pub type Day = i32;

type Packed = [[i32; 6]; 2];

pub fn day(date: Date) -> Day {
    (date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24) as Day
}

pub mod flag {
    /// Its file still holds it.
    pub const LIVE: u16 = 1;
    pub const BY_ASSISTANT: u16 = 1 << 1;
    pub const OUTSIDE: u16 = 1 << 2;
    pub const PROPOSED: u16 = 1 << 3;
    pub const SUPERSEDED: u16 = 1 << 4;
    pub const DONE: u16 = 1 << 5;
    pub const STANDING: u16 = 1 << 6;
    /// It says when something happened or will happen.
    pub const TELLS_TIME: u16 = 1 << 7;
    /// It holds a number.
    pub const COUNTS: u16 = 1 << 8;
    /// It is part of an attachment, of a text pasted into an imported chat, or of a subagent's report.
    pub const DOCUMENT: u16 = 1 << 9;
    /// Its day is only that on which its file was saved, as a sync or a change of one word does.
    pub const UNDATED: u16 = 1 << 10;
}

#[derive(Clone, Copy, Default)]
pub struct Card {
    pub flags: u16,
    /// Nothing for a message.
    pub kind: Option<Kind>,
    pub file: u32,
    /// Its neighbours in its file.
    pub previous: Number,
    pub next: Number,
    /// In words that are not function words.
    pub length: u32,
    /// A place in [`Cards::speakers`], from 1.
    pub speaker: u32,
    pub day: Day,
    /// The first and last day that it speaks of, or else its own.
    pub told: (Day, Day),
    pub until: Option<Day>,
    /// The key of its vectors, or 0.
    pub passage: i64,
}

impl Card {
    pub fn has(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    /// A few words, such as "noted".
    pub fn is_brief(&self) -> bool {
        self.length <= 5
    }

    /// Items are long or short only beside their like: people's messages, the assistant's, notes, passages.
    fn class(&self) -> usize {
        match self.kind {
            None if self.has(flag::DOCUMENT) => 2,
            None => usize::from(self.has(flag::BY_ASSISTANT)),
            Some(Kind::Knowledge | Kind::Journal | Kind::Note) => 2,
            Some(_) => 3,
        }
    }
}

#[derive(Default)]
pub struct Cards {
    /// By number.
    pub all: Vec<Card>,
    pub speakers: HashMap<String, u32>,
    /// More than any card's `file`.
    pub files: usize,
    /// Items and their words, by class.
    totals: [(i64, i64); 4],
}

impl Cards {
    pub fn get(&self, number: Number) -> &Card {
        &self.all[number as usize]
    }

    pub fn put(&mut self, number: Number, mut card: Card, speaker: Option<String>) {
        let next_speaker = self.speakers.len() as u32 + 1;
        card.speaker = speaker.map_or(0, |name| *self.speakers.entry(name).or_insert(next_speaker));
        self.place(number, card);
    }

    fn place(&mut self, number: Number, card: Card) {
        self.all.resize(self.all.len().max(number as usize + 1), Card::default());
        self.files = self.files.max(card.file as usize + 1);
        let old = std::mem::replace(&mut self.all[number as usize], card);
        for (card, sign) in [(old, -1), (card, 1)].into_iter().filter(|(card, _)| card.has(flag::LIVE)) {
            let (items, words) = &mut self.totals[card.class()];
            (*items, *words) = (*items + sign, *words + sign * i64::from(card.length));
            if card.previous != 0 {
                self.all[card.previous as usize].next = if sign > 0 { number } else { 0 };
            }
        }
    }

    /// All cards as one block of numbers, which loads many times faster than their rows do.
    pub fn pack(&self) -> Vec<u8> {
        let rows = self.all.iter().map(|card| {
            let [low, high]: [u32; 2] = bytemuck::cast(card.passage);
            let unsigned = [card.flags.into(), card.file, card.previous, card.length, card.speaker, low];
            let (kind, until) = (card.kind.map_or(-1, |kind| kind as i32), card.until.unwrap_or(Day::MIN));
            [unsigned.map(u32::cast_signed), [kind, card.day, card.told.0, card.told.1, until, high.cast_signed()]]
        });
        bytemuck::cast_slice(&rows.collect::<Vec<_>>()).into()
    }

    pub fn unpack(packed: &[u8], speakers: HashMap<String, u32>) -> Self {
        let rows = packed.as_chunks::<{ size_of::<Packed>() }>().0;
        let mut cards = Self { all: Vec::with_capacity(rows.len() * 2), speakers, ..Self::default() };
        for (row, number) in rows.iter().zip(0..) {
            let [unsigned, [kind, day, first, last, until, high]]: Packed = bytemuck::pod_read_unaligned(row);
            let [flags, file, previous, length, speaker, low] = unsigned.map(i32::cast_unsigned);
            let (kind, until) = (Kind::ALL.get(kind as usize).copied(), Some(until).filter(|day| *day != Day::MIN));
            let (flags, told, passage) = (flags as u16, (first, last), bytemuck::cast([low, high.cast_unsigned()]));
            cards.place(
                number,
                Card { flags, kind, file, previous, next: 0, length, speaker, day, told, until, passage },
            );
        }
        cards
    }

    pub fn live(&self) -> usize {
        self.totals.iter().map(|(items, _)| *items as usize).sum()
    }

    /// Its length over the mean of its class.
    pub fn relative_length(&self, card: &Card) -> f32 {
        let (items, words) = self.totals[card.class()];
        (card.length + 1) as f32 * items as f32 / (words + items).max(1) as f32
    }
}
