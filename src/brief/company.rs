//! What crab remembers of the people in the day's events.

use anyhow::Result;
use crab_calendar::{Entry, Guest};
use crab_recall::{Query, fold, subjects};
use crab_store::memory::{Kind, Note, Origin};
use crab_store::text;

use super::Line;
use crate::notebook::{self, Directory, Known, Memory};

const MOST_NOTES: usize = 3;
const NOTE_TOKENS: usize = 40;

/// An address tells namesakes apart. Without one, only a whole name will do.
fn is_guest(person: &Known<'_>, guest: &Guest) -> bool {
    let is_whole = |name: &String| name.contains(' ') && person.names().iter().any(|own| fold(own) == fold(name));
    let emails = person.emails();
    emails.contains(&guest.address) || emails.is_empty() && guest.name.as_ref().is_some_and(is_whole)
}

/// "Lunch with Ana" is not with Ana Silva if another Ana is invited, and nor is "Lunch with Ana Costa".
fn is_namesake(person: &Known<'_>, entry: &Entry) -> bool {
    let own: Vec<String> = subjects(&person.names().join(" ")).into_iter().map(|(word, _)| word).collect();
    let is_other_guest = |guest: &&Guest| {
        let first = guest.name.iter().flat_map(|name| subjects(name)).next();
        first.is_some_and(|(first, _)| own.first() == Some(&first)) && !is_guest(person, guest)
    };
    let has_other_name = |pair: &[&str]| {
        let (first, next) = (fold(pair[0]), fold(pair[1].trim_matches(|it: char| !it.is_alphabetic())));
        own.len() > 1 && own[0] == first && pair[1].starts_with(char::is_uppercase) && !own.contains(&next)
    };
    let title: Vec<&str> = entry.details().title.split_whitespace().collect();
    entry.others().iter().any(is_other_guest) || title.windows(2).any(has_other_name)
}

fn about(memory: &Memory, page: &Note) -> Result<Option<Line>> {
    let (name, kinds) = (page.name(), Kind::ATOMIC.map(|kind| kind.to_string()).into());
    let mut notes = memory.active_notes(&Query { person: Some(name.clone()), kinds, limit: 30, ..Query::default() })?;
    notes.retain(|note| match &note.links("about")[..] {
        _ if note.is_marked() => false,
        [] => notebook::named_in(memory, &note.statement()).contains(&name),
        linked => linked.iter().any(|it| fold(it) == fold(&name)),
    });
    notes.sort_by_key(|note| std::cmp::Reverse((note.is_pinned(), note.dated())));
    let prose = page.prose();
    let own = prose.lines().take_while(|line| !line.starts_with("## ")).map(|line| line.trim_matches(['-', '*', ' ']));
    let own = own.filter(|line| !line.is_empty() && !line.starts_with('#') && !line.contains(Note::ITEM_MARK)).take(1);
    let said = own.map(String::from).chain(notes.iter().take(MOST_NOTES).map(Note::statement));
    let said = said.map(|it| text::clip(text::one_line(&it).trim_end_matches('.'), NOTE_TOKENS));
    let parts: Vec<String> =
        said.chain(page.date("last_contact").map(|day| format!("last in touch on {day}"))).collect();
    let who = page.text("relation").map_or(name.clone(), |relation| format!("{name} ({relation})"));
    Ok((!parts.is_empty()).then(|| format!("{who}: {}", parts.join("; ")).into()))
}

pub(super) fn remembered(memory: &Memory, directory: &Directory, entries: &[Entry]) -> Result<Vec<Line>> {
    let (mut met, mut lines) = (Vec::new(), Vec::new());
    for entry in entries.iter().take(60) {
        let named = notebook::named_in(memory, &entry.details().title);
        for (person, page) in directory.everyone().filter_map(|it| Some((it, it.page?))) {
            let is_met = entry.others().iter().any(|guest| is_guest(&person, guest))
                || named.contains(&page.name()) && !is_namesake(&person, entry);
            if is_met && page.origin() != Origin::Outside && !met.contains(&&page.path) {
                met.push(&page.path);
                lines.extend(about(memory, page)?);
            }
        }
    }
    Ok(lines)
}
