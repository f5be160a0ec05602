//! A note in the workspace: whole, in passages, or by the journal's sections.

use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note, Origin, Status, journal, title};
use crab_store::secret::Masker;
use crab_store::text::{self, BLANK};
use jiff::Timestamp;

use crate::item::{Handle, Item, PASSAGE_TOKENS, boxes_in_words, handle_of, message_key, noon, note_key, passage_key};

fn headed(section: &journal::Section) -> String {
    if section.heading.is_empty() { section.text.clone() } else { format!("{}\n{}", section.heading, section.text) }
}

/// The keys under which a section of the journal is recalled.
pub fn section_keys(section: &journal::Section) -> Vec<String> {
    text::pieces(&headed(section), PASSAGE_TOKENS).into_iter().map(passage_key).collect()
}

pub fn of_note(note: &Note, modified: Timestamp, clock: &Clock, masker: &Masker) -> Vec<Item> {
    let (name, key, status) = (note.name(), note_key(note), note.status());
    let time = note.dated().and_then(|day| noon(day, clock)).unwrap_or(modified);
    let values = note.property_names().flat_map(|name| note.list(name));
    let linked: Vec<&str> = values.flat_map(title::linked_in).chain(note.links("about")).collect();
    let aliases = [note.list("aliases"), note.list("alias"), note.list("title")].concat();
    let called = [vec![name.as_str()], aliases.clone(), note.list("relation")].concat();
    let sections = match note.kind {
        Kind::Journal => journal::sections(&note.body),
        Kind::List if note.body.contains(Note::ITEM_MARK) => {
            let whole = self_contained(note, &called);
            let (marked, own): (Vec<_>, Vec<_>) = whole.lines().partition(|line| line.contains(Note::ITEM_MARK));
            let part =
                |lines: Vec<&str>, outside| journal::Section { text: lines.join("\n"), outside, ..Default::default() };
            vec![part(own, false), part(marked, true)]
        }
        _ => vec![journal::Section { text: self_contained(note, &called), ..Default::default() }],
    };
    let mut items = Vec::new();
    for section in sections.iter().filter(|section| section.text != BLANK) {
        // The journal was masked when it was written, and its passages are known by their text.
        let text = if section.session.is_some() { headed(section) } else { masker.mask(&headed(section)) };
        for passage in text::pieces(&text, PASSAGE_TOKENS) {
            let key = if items.is_empty() && note.kind != Kind::Journal { key.clone() } else { passage_key(passage) };
            let mut item = Item::new(Some(note.kind), &note.path, &name, key, time, passage);
            // Making a note active under memory/ is how the owner accepts it.
            let is_accepted = note.path.starts_with("memory");
            item.hit.outside =
                section.outside || note.is_marked() || (note.origin() == Origin::Outside && !is_accepted);
            item.hit.origin = section.session.as_ref().map_or(note.origin(), |_| Origin::Assistant).to_string();
            item.hit.state = state(note);
            (item.status, item.until, item.due) = (status, note.date("valid_until"), note.date("due"));
            if note.kind != Kind::Journal {
                item.labels = [called.clone(), note.links("about")].concat().join("\n");
            }
            item.cues = [note.list("cues"), note.list("tags"), note.list("quote")].concat().join("\n");
            item.link_to(linked.iter().copied().chain(title::linked_in(passage)));
            items.push(item);
        }
    }
    if let Some(first) = items.first_mut() {
        let always = matches!(note.kind, Kind::Reflection | Kind::Goal | Kind::Task);
        let is_marked = note.is_pinned() || ["profile", "superseded_by"].iter().any(|name| note.text(name).is_some());
        first.standing = status == Status::Active && (always || is_marked);
        let names = aliases.iter().copied().chain([name.as_str()]).chain(note.id());
        first.handles.extend(names.map(|name| (Handle::Name, handle_of(name))));
        first.handles.extend(note.links("supersedes").into_iter().map(|old| (Handle::Supersedes, handle_of(old))));
        let quoted = note.text("session").zip(note.text("message"));
        first.handles.extend(quoted.map(|(session, id)| (Handle::Quotes, message_key(session, id))));
        if note.kind == Kind::Person && status == Status::Active && !first.hit.outside {
            first.called = called.iter().map(|&name| name.into()).collect();
        }
    }
    items
}

/// A note's text, with its title where the body alone would not say what it is about.
fn self_contained(note: &Note, called: &[&str]) -> String {
    let (name, statement) = (note.name(), note.statement());
    let statement = if note.kind == Kind::List { boxes_in_words(&statement) } else { statement };
    if let Some(born) = note.birthday().filter(|_| note.kind == Kind::Person) {
        let has_year = born.year() != 2000 || note.text("birthday").is_some_and(|typed| typed.contains("2000"));
        let year = if has_year { format!(" {}", born.year()) } else { String::new() };
        return format!("{}. Birthday: {}{year}. {}", called.join(", "), born.strftime("%-d %B"), note.prose());
    }
    match called {
        [_, others @ ..] if note.kind == Kind::Person && !others.is_empty() => {
            format!("{name} ({}). {}", others.join(", "), note.prose())
        }
        _ if matches!(note.kind, Kind::Person | Kind::List | Kind::Knowledge) || note.id().is_none() => {
            let is_said = text::normalize(&title::from_text(&statement)).contains(&text::normalize(&name));
            if is_said { statement } else { format!("{name}: {statement}") }
        }
        _ => statement,
    }
}

fn state(note: &Note) -> Option<String> {
    let status = match note.status() {
        Status::Active if note.kind == Kind::Task => "open".into(),
        Status::Active => return note.time_limit(),
        other => other.to_string(),
    };
    Some(note.date("due").map_or(status.clone(), |due| format!("{status}, due {due}")))
}
