//! A note in the owner's vault, as passages under its headings. Each starts with where it stands.

use std::path::Path;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Origin};
use crab_store::secret::Masker;
use crab_store::text;
use crab_store::vault::{Link, MARK, Page, Vault, readable};
use jiff::Timestamp;

use crate::item::{Handle, Hit, Item, PASSAGE_TOKENS, UNDER, boxes_in_words, handle_of, noon, passage_key};

const HEADING_TOKENS: usize = 30;

/// What stands under one heading, and is by one author.
#[derive(Default)]
struct Part {
    heading: Option<String>,
    lines: Vec<String>,
    links: Vec<Link>,
    is_marked: bool,
}

/// The first is for what stands above any heading but the note's own title. Some are empty.
fn parts(page: &Page) -> Vec<Part> {
    let (mut parts, name) = (vec![Part::default()], handle_of(&page.note.name()));
    for section in page.outline.sections() {
        let (mut own, mut marked) = (Part::default(), Part { is_marked: true, ..Part::default() });
        let headings = section.headings.iter().map(|it| text::clip(&readable(it, &mut own.links), HEADING_TOKENS));
        let headings: Vec<String> = headings.filter(|it| !it.is_empty() && handle_of(it) != name).collect();
        own.heading = (!headings.is_empty()).then(|| headings.join(UNDER));
        marked.heading = own.heading.clone();
        for (line, is_code) in page.outline.shown(&section) {
            let part = if line.contains(MARK) { &mut marked } else { &mut own };
            part.lines.push(match is_code {
                true => line.into(),
                false => boxes_in_words(&readable(line, &mut part.links)),
            });
        }
        if own.heading.is_none() && parts.len() == 1 {
            parts[0].lines.append(&mut own.lines);
            parts[0].links.append(&mut own.links);
        } else {
            parts.push(own);
        }
        parts.extend((!marked.lines.is_empty()).then_some(marked));
    }
    parts
}

pub fn of_vault(
    vault: &Vault<'_>,
    path: &Path,
    modified: Timestamp,
    clock: &Clock,
    masker: &Masker,
) -> Result<Vec<Item>> {
    let page = vault.read(path)?;
    let (note, name) = (&page.note, text::one_line(&page.note.name()));
    let time = page.day.and_then(|day| noon(day, clock)).unwrap_or(modified);
    let (mut parts, mut linked) = (parts(&page), Vec::new());
    let properties = readable(&page.properties(), &mut linked);
    parts[0].lines.splice(..0, (!properties.is_empty()).then(|| format!("{properties}.")));
    let item = |part: &Part, passage: &str| {
        let place = Hit { id: name.clone(), heading: part.heading.clone(), ..Hit::default() }.place();
        let text = if passage.is_empty() { place } else { format!("{place}: {}", passage.trim()) };
        let mut item = Item::new(Some(note.kind), path, &name, passage_key(&text), time, &text);
        (item.hit.heading, item.is_undated) = (part.heading.clone(), page.day.is_none());
        if page.is_outside || part.is_marked {
            (item.hit.outside, item.hit.origin) = (true, Origin::Outside.to_string());
        }
        let is_here = |link: &&Link| text.contains(&link.shown);
        item.link_to(linked.iter().chain(part.links.iter().filter(is_here)).map(|link| link.target.as_str()));
        item
    };
    let mut items = Vec::new();
    for part in &parts {
        items.extend(
            text::pieces(&masker.mask(&part.lines.join("\n")), PASSAGE_TOKENS).into_iter().map(|it| item(part, it)),
        );
    }
    // The first item stands for the note, so it must be the owner's if the note is.
    if items.first().is_none_or(|first| first.hit.outside != page.is_outside) {
        items.insert(0, item(&parts[0], ""));
    }

    let (first, aliases) = (&mut items[0], [note.list("aliases"), note.list("alias"), note.list("title")].concat());
    let names = [vec![name.as_str()], aliases].concat();
    first.labels = names.join("\n");
    first.handles.extend(names.iter().map(|name| (Handle::Name, handle_of(name))));
    let folders = vault.inside(path).parent().unwrap_or(path).to_str().filter(|_| note.kind != Kind::Journal);
    let bare_headings = parts.iter().filter(|part| part.lines.is_empty()).filter_map(|part| part.heading.as_deref());
    first.cues = folders.into_iter().chain(bare_headings).collect::<Vec<_>>().join("\n");
    if !page.is_outside && note.kind != Kind::Journal {
        let relations = ["relation", "relationship"].iter().filter(|_| note.kind == Kind::Person);
        first.called = names.into_iter().chain(relations.flat_map(|name| note.links(name))).map(String::from).collect();
    }
    items.last_mut().into_iter().for_each(|last| last.tasks = page.tasks());
    Ok(items)
}
