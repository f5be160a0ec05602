//! `/agenda`.

use anyhow::{Result, ensure};

use crate::diary::listing::{self, NO_CALENDAR};
use crate::notebook::Memory;
use crate::schedule;

const MOST_EVENTS: usize = 100;

pub async fn agenda(memory: &Memory, words: &str) -> Result<String> {
    let store = &memory.store;
    ensure!(!store.config.calendars.is_empty(), NO_CALENDAR);
    let (from, to) = words.split_once(" to ").map_or((words, None), |(from, to)| (from, Some(to)));
    let (first, last) = schedule::days_between(Some(from).filter(|it| !it.is_empty()), to, store.clock.today())?;
    let agenda = memory.diary.look_at(first, last).await;
    Ok(store.masker.mask(&listing::text(&store.clock, &agenda, (first, last), MOST_EVENTS, false)))
}
