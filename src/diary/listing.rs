//! Events in words, and as `crab agenda --json` gives them.

use crab_calendar::{Agenda, Entry, Times, Trouble};
use crab_store::clock::Clock;
use crab_store::text;
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

pub const NO_CALENDAR: &str = "No calendar is connected. `crab onboard` connects one.";
/// End the lines that someone else may have worded.
pub const MARKS: [&str; 2] = ["(invitation)", "(outside content)"];
const MOST_GUESTS: usize = 4;
const MOST_FAULTS: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub start: String,
    /// Of whole days, the day after the last.
    pub end: String,
    pub title: String,
    pub calendar: String,
    /// When the copy that it comes from was made, if the calendar cannot be reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
}

pub fn listed(clock: &Clock, agenda: &Agenda, entry: &Entry) -> Listed {
    let exact = |time| clock.local(time).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
    let (start, end) = match entry.event.times {
        Times::Days(first, end) => (first.to_string(), end.to_string()),
        Times::Between(start, end) => (exact(start), exact(end)),
    };
    let as_of = agenda.troubles.iter().find(|it| it.source == entry.source()).and_then(|it| it.copied);
    Listed { start, end, title: entry.details().title.clone(), calendar: entry.calendar().into(), as_of }
}

pub fn day_name(day: Date) -> String {
    day.strftime("%A %Y-%m-%d").to_string()
}

pub fn days_name(first: Date, last: Date) -> String {
    if first == last {
        format!("on {}", day_name(first))
    } else {
        format!("from {} to {}", day_name(first), day_name(last))
    }
}

/// The hours, as seen from `day`. Other days are named.
pub fn hours(clock: &Clock, times: Times, day: Option<Date>) -> String {
    let on =
        |own: Date, seen_from: Option<Date>| if seen_from == Some(own) { String::new() } else { day_name(own) + " " };
    match times {
        Times::Days(first, end) => match end.yesterday().unwrap_or(first) {
            last if last == first => format!("{}all day", on(first, day)),
            last if day.is_some_and(|day| day >= first) => format!("all day, until {}", day_name(last)),
            last => format!("{} to {}", day_name(first), day_name(last)),
        },
        Times::Between(start, end) => {
            let (from, to) = (clock.local(start), clock.local(end));
            let begins = format!("{}{}", on(from.date(), day), from.strftime("%H:%M"));
            if start == end {
                begins
            } else {
                format!("{begins}–{}{}", on(to.date(), Some(from.date())), to.strftime("%H:%M"))
            }
        }
    }
}

pub fn title(entry: &Entry) -> &str {
    Some(&*entry.details().title).filter(|title| !title.is_empty()).unwrap_or("(no title)")
}

/// For a text that must hold nobody else's words.
pub fn own_title(entry: &Entry) -> &str {
    match entry.is_outside() {
        true if entry.is_invitation() => "an invitation",
        true => "an event",
        false => title(entry),
    }
}

/// Its title, its place and who else comes.
pub fn what(entry: &Entry) -> String {
    let others = entry.others();
    let more = others.len().checked_sub(MOST_GUESTS + 1).map(|more| format!("{} more", more + 1));
    let names: Vec<String> = others.iter().take(MOST_GUESTS).map(ToString::to_string).chain(more).collect();
    let parts = [("at", entry.details().location.clone()), ("with", names.join(", "))];
    let parts = parts.iter().filter(|part| !part.1.is_empty()).map(|(word, it)| format!(", {word} {it}"));
    format!("{}{}", title(entry), parts.collect::<String>())
}

pub fn line(clock: &Clock, entry: &Entry, day: Option<Date>) -> String {
    let declined = if entry.is_declined() { ", declined" } else { "" };
    let mark = entry.is_outside().then(|| format!(" {}", MARKS[usize::from(!entry.is_invitation())]));
    format!("{} {}{declined}{}", hours(clock, entry.event.times, day), what(entry), mark.unwrap_or_default())
}

/// The same for a model that is not to read outside content.
pub fn own_line(clock: &Clock, entry: &Entry, day: Option<Date>) -> String {
    match entry.is_outside() {
        true => format!("{} {}", hours(clock, entry.event.times, day), own_title(entry)),
        false => line(clock, entry, day),
    }
}

pub fn trouble(clock: &Clock, trouble: &Trouble) -> String {
    let Trouble { source, cause, copied } = trouble;
    let Some(copied) = *copied else { return format!("“{source}” is left out: {cause}.") };
    let age = match clock.now().duration_since(copied).as_mins().max(0) as usize {
        minutes @ ..120 => text::count(minutes, "minute"),
        minutes @ ..2880 => text::count(minutes / 60, "hour"),
        minutes => text::count(minutes / 1440, "day"),
    };
    format!(
        "“{source}” is shown from a copy that is {age} old, of {}: {cause}.",
        clock.local(copied).strftime("%Y-%m-%d %H:%M")
    )
}

/// What the owner must know to trust a listing. With `is_own`, no line quotes anyone else.
pub fn remarks(clock: &Clock, agenda: &Agenda, is_own: bool) -> Vec<String> {
    let faults = agenda.faults.iter().filter(|it| !(is_own && it.is_outside)).take(MOST_FAULTS);
    let mut faults: Vec<String> = faults
        .map(|it| if it.is_outside { format!("{} {}", it.sentence, MARKS[1]) } else { it.sentence.clone() })
        .collect();
    let unnamed = agenda.faults.len() - faults.len();
    faults.extend(
        (unnamed > 0)
            .then(|| format!("Left out or cut off: {}. `crab doctor` says why.", text::count(unnamed, "other event"))),
    );
    agenda.troubles.iter().map(|it| trouble(clock, it)).chain(faults).collect()
}

/// Each event under the day on which it starts. One that began before the `first` stands under that.
pub fn by_day(clock: &Clock, entries: &[Entry], first: Date, last: Date) -> Vec<String> {
    let day_of = |entry: &Entry| clock.local(entry.start).date().max(first);
    let has_several = entries.iter().any(|entry| entry.calendar() != entries[0].calendar());
    let days = entries.chunk_by(|a, b| day_of(a) == day_of(b)).flat_map(|entries| {
        let day = day_of(&entries[0]);
        let lines = entries.iter().map(move |entry| match has_several {
            true => format!("- {} [{}]", line(clock, entry, Some(day)), entry.calendar()),
            false => format!("- {}", line(clock, entry, Some(day))),
        });
        [day_name(day)].into_iter().chain(lines)
    });
    days.chain(entries.is_empty().then(|| format!("Nothing is on the calendar {}.", days_name(first, last)))).collect()
}

/// `most` events at most, and the remarks.
pub fn text(clock: &Clock, agenda: &Agenda, (first, last): (Date, Date), most: usize, is_own: bool) -> String {
    let (shown, more) = agenda.entries.split_at(agenda.entries.len().min(most));
    let more =
        (!more.is_empty()).then(|| format!("and {} more, from {} on", more.len(), clock.local(more[0].start).date()));
    // An empty day would be a claim about what could not be read.
    let is_unknown = shown.is_empty() && agenda.troubles.iter().any(|it| it.copied.is_none());
    let lines = if is_unknown { Vec::new() } else { by_day(clock, shown, first, last) };
    lines.into_iter().chain(more).chain(remarks(clock, agenda, is_own)).collect::<Vec<_>>().join("\n")
}
