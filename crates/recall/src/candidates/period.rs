//! The days that a question asks about, and how well an item fits them.

use crab_store::dates::Mention;
use jiff::{Span, civil::Date};

use crate::cards::{self, Card, Day};

/// Things are told in the days after they happen, and seldom before.
const DAYS_BEFORE: Day = 3;
const DAYS_AFTER: Day = 8;
/// "In March" may mean any of so many years, though most likely the nearest.
const YEARS: i16 = 10;
const OTHER_YEAR: f32 = 0.7;

#[derive(Default)]
pub struct Period {
    start: Day,
    /// For each day from `start`: how well it fits as the day of telling, and as the day told of.
    fits: Vec<(f32, f32)>,
    longest: Day,
}

impl Period {
    pub fn of(mentions: &[Mention]) -> Self {
        let readings = mentions.iter().flat_map(|mention| {
            (0..if mention.yearless { YEARS } else { 1 }).map(|years| {
                let back = |date: Date| cards::day(date.saturating_sub(Span::new().years(years)));
                (back(mention.first), back(mention.last), if years == 0 { 1.0 } else { OTHER_YEAR })
            })
        });
        let start = readings.clone().map(|(first, ..)| first - DAYS_BEFORE).min().unwrap_or(0);
        let end = readings.clone().map(|(_, last, _)| last + DAYS_AFTER).max().unwrap_or(0);
        let mut period = Self { start, fits: vec![(0.0, 0.0); (end - start) as usize], longest: 7 };
        for (first, last, likelihood) in readings {
            period.longest = period.longest.max(last - first);
            for day in first - DAYS_BEFORE..last + DAYS_AFTER {
                let fading = ((first - day) as f32 / DAYS_BEFORE as f32).max((day - last) as f32 / DAYS_AFTER as f32);
                let (telling, told) = &mut period.fits[(day - start) as usize];
                *telling = telling.max(likelihood * (1.0 - fading).min(1.0));
                *told = told.max(if fading <= 0.0 { likelihood } else { 0.0 });
            }
        }
        period
    }

    pub fn is_named(&self) -> bool {
        !self.fits.is_empty()
    }

    /// From 0 to 1. "Last year" in an item does not make it about each day of that year.
    pub fn fit(&self, card: &Card) -> f32 {
        let on = |day: Day| self.fits.get((day - self.start) as usize).copied().unwrap_or_default();
        let (first, last) = card.told;
        let told =
            if last - first <= self.longest { on(first).1.max(on((first + last) / 2).1).max(on(last).1) } else { 0.0 };
        match card.has(cards::flag::UNDATED) {
            true if !card.has(cards::flag::TELLS_TIME) => 0.0,
            true => told,
            false => on(card.day).0.max(told),
        }
    }
}
