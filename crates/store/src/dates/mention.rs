//! A day, or a run of days, that a text speaks of.

use std::ops::Range;

use jiff::civil::Date;

/// How to read a bare "Tuesday" or "in March".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lean {
    Past,
    Future,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// Its bytes in the text. A preposition is left out, except in "in three weeks".
    pub span: Range<usize>,
    pub first: Date,
    pub last: Date,
    /// On another day the same words would mean other days.
    pub relative: bool,
    /// It names a month and no year, so the year is a guess.
    pub yearless: bool,
}
