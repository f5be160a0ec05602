//! A page per person: what they are called, how they are related, and when the owner was in touch.

use anyhow::{Context, Result};
use crab_recall::{fold, folded_words as words};
use crab_store::dates::{self, Lean};
use crab_store::memory::{Draft, Kind, Note, Property, Status, title};
use crab_store::text;
use crab_store::vault::{Vault, journal_page};
use crab_store::workspace::stem;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::names::free_path;
use super::supersede::{ensure_editable, is_editable};
use super::{Edit, Memory, Notebook, Op};

pub(super) const HISTORY: &str = "## History";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Person {
    pub name: String,
    /// To the owner, such as sister or dentist
    pub relation: Option<String>,
}

/// What the `person` tool may add to a page.
#[derive(Default)]
pub struct PersonEdit {
    pub aliases: Vec<String>,
    pub birthday: Option<String>,
    pub follow_up: Option<Date>,
    pub contact: Option<(Date, String)>,
}

pub(super) fn pages(memory: &Memory) -> Vec<Note> {
    let pages = Note::all_of(&memory.store.workspace, Kind::Person);
    let mut pages: Vec<Note> = pages.filter(|page| page.status() == Status::Active).collect();
    let mut owners = memory.vault_people();
    owners.retain(|own| pages.iter().all(|page| fold(&page.name()) != fold(&own.name())));
    pages.extend(owners);
    pages.sort_by(|a, b| a.path.cmp(&b.path));
    pages
}

/// A page in the owner's vault is linked to, and changed only when they ask.
fn is_crabs(page: &Note) -> bool {
    page.path.is_relative()
}

/// A page's title without the "(colleague)" that tells it from another's, and its aliases.
pub(super) fn names(page: &Note) -> Vec<String> {
    let title = page.name().split(" (").next().unwrap_or_default().to_owned();
    [title].into_iter().chain(page.list("aliases").into_iter().map(String::from)).collect()
}

impl Person {
    /// Will and May are words too, and only the capital tells them apart.
    pub fn is_also_a_word(name: &str) -> bool {
        text::is_among(&fold(name), "will may mark bill june april rose sue max")
    }
}

/// What people are called, those whose pages changed last first.
pub fn known_names(memory: &Memory) -> Vec<String> {
    let mut pages = pages(memory);
    let changed = |page: &Note| memory.store.workspace.path(&page.path).metadata().and_then(|it| it.modified()).ok();
    pages.sort_by_cached_key(|page| std::cmp::Reverse(changed(page)));
    pages.iter().flat_map(names).collect()
}

/// The pages of the people whom a text names. A name that several pages go by counts for none.
pub fn named_in(memory: &Memory, text: &str) -> Vec<String> {
    let (pages, said) = (pages(memory), words(text));
    let is_said = |name: &str| match words(name) {
        parts if parts.len() == 1 && Person::is_also_a_word(&parts[0]) => {
            text.split(|character: char| !character.is_alphanumeric()).skip(1).any(|word| word == name)
        }
        parts if fold(name).chars().all(|letter| letter >= '\u{2e80}') => {
            !parts.is_empty() && fold(text).contains(&fold(name))
        }
        parts => !parts.is_empty() && said.windows(parts.len()).any(|window| window == parts),
    };
    let called = |page: &Note| {
        let names = names(page);
        let first_name = names[0].split(' ').next().filter(|first| !first.ends_with('.')).map(String::from);
        names.into_iter().chain(first_name).collect::<Vec<_>>()
    };
    let is_unique = |name: &str| {
        pages.iter().filter(|page| called(page).iter().any(|other| fold(other) == fold(name))).count() == 1
    };
    let is_named = |page: &&Note| called(page).iter().any(|name| is_said(name) && is_unique(name));
    pages.iter().filter(is_named).map(Note::name).collect()
}

/// The pages that a name may mean. "Ana" is "Ana Silva" unless the two stand differently to the owner.
fn find(memory: &Memory, person: &Person) -> Vec<Note> {
    let wanted = words(&person.name);
    let relation = person.relation.as_deref().map(words).unwrap_or_default();
    let its_relation = |page: &Note| words(page.text("relation").unwrap_or_default());
    let is_related = |page: &Note| its_relation(page).iter().any(|word| relation.contains(word));
    let is_exact = |page: &Note| {
        words(&page.name()) == wanted || (wanted.len() > 1 && names(page).iter().any(|name| words(name) == wanted))
    };
    let mut fitting = pages(memory);
    fitting.retain(|page| {
        let fullest = names(page).iter().map(|name| words(name)).max_by_key(Vec::len).unwrap_or_default();
        let is_named = is_exact(page)
            || names(page).iter().any(|name| words(name).starts_with(&wanted))
            || wanted.starts_with(&fullest);
        let is_other_person = !relation.is_empty() && !its_relation(page).is_empty() && !is_related(page);
        is_named && (!is_other_person || (wanted.len() > 1 && is_exact(page)))
    });
    for narrower in [&is_related as &dyn Fn(&Note) -> bool, &is_exact] {
        if fitting.iter().any(narrower) {
            fitting.retain(narrower);
        }
    }
    fitting
}

/// A birthday as its property is written, from a day such as "9 January". It has a year only if `said` has that year.
pub fn birthday(day: &str, said: &str) -> Option<String> {
    // Read as of a leap year, in which every birthday exists.
    let [found] = dates::find(day, jiff::civil::date(2000, 1, 1), Lean::Future).try_into().ok()?;
    let is_certain = found.first == found.last && (found.yearless || !found.relative);
    let has_year = !found.yearless && text::numbers(said).contains(&found.first.year().unsigned_abs().into());
    is_certain.then(|| found.first.strftime(if has_year { "%Y-%m-%d" } else { "%m-%d" }).to_string())
}

/// The day of something that happened, told of on `today`, from a day such as "yesterday".
pub fn happened(day: &str, today: Date) -> Date {
    let mentions = dates::find(day, today, Lean::Past);
    mentions.iter().find(|it| it.first == it.last && it.first <= today).map_or(today, |mention| mention.first)
}

pub fn person(memory: &Memory, name: &str) -> Option<Note> {
    let [only] = find(memory, &Person { name: name.into(), relation: None }).try_into().ok()?;
    Some(only)
}

/// The person's page as it will be, with the ops that make or complete it added to `ops`.
fn page_for(memory: &Memory, person: &Person, day: Date, ops: &mut Vec<Op>) -> Option<Note> {
    let name = text::one_line(&person.name);
    let relation = person.relation.as_deref().map(text::one_line).filter(|relation| !relation.is_empty());
    match find(memory, person).as_slice() {
        _ if words(&name).is_empty() => None,
        // Linking the wrong one is worse than linking none.
        [_, _, ..] => None,
        [page] => {
            if is_editable(page) && is_crabs(page) {
                let is_fuller = names(page).iter().all(|known| words(known).len() < words(&name).len());
                ops.extend(Op::extend(page, "aliases", &[name]).filter(|_| is_fuller));
                let relation = relation.filter(|_| page.text("relation").is_none());
                ops.extend(relation.and_then(|relation| Op::set(page, "relation", Property::Text(relation))));
            }
            Some(page.clone())
        }
        [] => {
            let is_taken =
                stem(&free_path(&memory.store.workspace, Kind::Person, &name, ops)) != title::from_text(&name);
            let wanted =
                relation.as_ref().filter(|_| is_taken).map_or(name, |relation| format!("{} ({relation})", person.name));
            let mut draft = Draft::new(Kind::Person, "", day);
            draft.more.extend(relation.map(|relation| ("relation".into(), Property::Text(relation))));
            let path = free_path(&memory.store.workspace, Kind::Person, &wanted, ops);
            ops.push(Op::create(&path, &draft));
            Some(Note::parse(&path, Kind::Person, &draft.render()))
        }
    }
}

/// The names of the pages that a new note is about: those of `people`, and of anyone known whom it names.
pub(super) fn pages_for(memory: &Memory, draft: &Draft, people: &[Person], ops: &mut Vec<Op>) -> Vec<String> {
    let mut about: Vec<String> = Vec::new();
    let mut firsts: Vec<String> = Vec::new();
    for person in people {
        let first = words(&person.name).into_iter().next().unwrap_or_default();
        if !firsts.contains(&first) {
            about.extend(page_for(memory, person, draft.created, ops).map(|page| page.name()));
            firsts.push(first);
        }
    }
    let is_settled = |name: &String| words(name).first().is_some_and(|first| firsts.contains(first));
    let mut named = named_in(memory, &draft.body);
    named.retain(|name| !is_settled(name) && !about.contains(name));
    [about, named].concat()
}

pub(super) fn contact(
    memory: &Memory,
    person: &Person,
    day: Date,
    what: &str,
    source: Option<Date>,
) -> (String, Vec<Op>) {
    let mut ops = Vec::new();
    let Some(page) = page_for(memory, person, day, &mut ops) else { return Default::default() };
    // One line a day is enough, and learning a session again adds none.
    if is_crabs(&page) && !page.body.lines().any(|line| line.starts_with(&format!("- {day}"))) {
        let source = source.map(|day| stem(&journal_page(&memory.store.workspace, day)));
        ops.extend(contact_ops(&page, day, what, source));
    }
    (format!("Contact: {}, {day}", page.name()), ops)
}

pub(super) fn set_birthday(memory: &Memory, person: &Person, day: &str, today: Date) -> (String, Vec<Op>) {
    let mut ops = Vec::new();
    let Some(page) = page_for(memory, person, today, &mut ops) else { return Default::default() };
    // A year that is known already is kept.
    if is_crabs(&page) && is_editable(&page) && page.text("birthday").is_none_or(|known| !known.ends_with(day)) {
        ops.extend(Op::set(&page, "birthday", Property::text(day)));
    }
    (format!("Birthday: {}, {day}", page.name()), ops)
}

/// Makes the page if need be. Returns its name.
pub fn update_person(notebook: &Notebook<'_>, person: &Person, edit: &PersonEdit) -> Result<String> {
    let mut ops = Vec::new();
    let page = page_for(notebook.memory, person, notebook.clock.today(), &mut ops)
        .context("several people go by that name; give the full name or the relation")?;
    ensure_editable(&page)?;
    if !is_crabs(&page) {
        Vault::open(notebook.workspace)?;
        let relation = person.relation.as_deref().filter(|_| page.text("relation").is_none());
        ops.extend(relation.and_then(|it| Op::set(&page, "relation", Property::Text(text::one_line(it)))));
    }
    let fuller = ops
        .extract_if(.., |op| matches!(&op.edit, Edit::Set { property, .. } if property == "aliases"))
        .map(|_| person.name.clone());
    let aliases: Vec<String> = fuller.chain(edit.aliases.iter().map(|alias| text::one_line(alias))).collect();
    ops.extend(Op::extend(&page, "aliases", &aliases));
    ops.extend(edit.birthday.as_ref().and_then(|birthday| Op::set(&page, "birthday", Property::text(birthday))));
    ops.extend(edit.follow_up.and_then(|day| Op::set(&page, "follow_up", Property::Date(day))));
    ops.extend(edit.contact.iter().flat_map(|(day, what)| contact_ops(&page, *day, what, None)));
    notebook.commit_new(format!("Updated: {}", page.name()), ops)?;
    Ok(page.name())
}

fn contact_ops(page: &Note, day: Date, what: &str, source: Option<String>) -> Vec<Op> {
    let told = source.map(|source| format!(" ({})", title::link(&source))).unwrap_or_default();
    let line = format!("- {day}: {}{told}", title::without_links(&text::one_line(what)));
    let lines =
        if page.body.lines().any(|line| line.trim() == HISTORY) { line } else { format!("\n{HISTORY}\n{line}") };
    let is_latest = page.date("last_contact") < Some(day) && is_editable(page);
    let last = Op::set(page, "last_contact", Property::Date(day)).filter(|_| is_latest);
    [Op::on(page, Edit::Lines { before: None, after: Some(lines) })].into_iter().chain(last).collect()
}
