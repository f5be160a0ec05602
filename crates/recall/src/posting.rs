//! Where a term occurs.

use super::cards::Number;

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Told,
    Asked,
    Label,
    Cue,
}

/// One occurrence of a term.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub number: Number,
    /// Two bits of field, and fourteen of position.
    place: u16,
}

impl Posting {
    const LAST_POSITION: u16 = (1 << 14) - 1;

    pub fn new(number: Number, field: Field, position: usize) -> Self {
        Self { number, place: (position.min(Self::LAST_POSITION.into()) as u16) << 2 | field as u16 }
    }

    pub fn field(self) -> Field {
        [Field::Told, Field::Asked, Field::Label, Field::Cue][usize::from(self.place & 3)]
    }

    /// Counted in words that are not function words.
    pub fn position(self) -> u16 {
        self.place >> 2
    }

    pub fn encode(self, bytes: &mut Vec<u8>) {
        bytes.extend(self.number.to_le_bytes().into_iter().chain(self.place.to_le_bytes()));
    }

    pub fn decode(&[a, b, c, d, e, f]: &[u8; 6]) -> Self {
        Self { number: u32::from_le_bytes([a, b, c, d]), place: u16::from_le_bytes([e, f]) }
    }
}

/// Cuts an ordered list into each item's part.
pub fn by_item(postings: &[Posting]) -> impl Iterator<Item = &[Posting]> {
    postings.chunk_by(|a, b| a.number == b.number)
}

/// One item's part of an ordered list.
pub fn within(postings: &[Posting], number: Number) -> &[Posting] {
    let rest = &postings[postings.partition_point(|posting| posting.number < number)..];
    &rest[..rest.partition_point(|posting| posting.number == number)]
}
