//! The pieces that several pages are made of.

use std::sync::LazyLock;

use crab_store::clock::Clock;
use crab_store::memory::title;
use jiff::Timestamp;
use jiff::civil::Date;
use maud::{Markup, PreEscaped, html};
use regex::Regex;

use super::icons::{self, icon};
use super::links;

/// Of the part of a page that grows with what it shows. The rest and the assets take a third as much.
pub const MOST_BYTES: usize = 80_000;

/// A link to a note, or a web address without the marks that end its sentence.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\[\[[^\[\]\n]+\]\]|\bhttps?://[^\s<>"]*(\([^\s<>"()]*\)|[^\s<>".,;:!?)\]”'])"#)
        .expect("a valid pattern")
});

/// Markdown, in which tags stay text and a picture is a link.
pub fn prose(markdown: &str) -> Markup {
    html! { div.prose dir="auto" { (PreEscaped(crab_channels::markdown::blocks(markdown, &|text| linked(text).0))) } }
}

pub fn linked(text: &str) -> Markup {
    let mut found = LINK.find_iter(text).map(|found| found.as_str());
    html! {
        @for between in LINK.split(text) {
            (between)
            @if let Some(link) = found.next() {
                @if link.starts_with("[[") {
                    a href=(links::named(title::link_target(link))) {
                        (link.trim_matches(['[', ']']).rsplit('|').next().unwrap_or_default())
                    }
                } @else {
                    a href=(link) { (link) }
                }
            }
        }
    }
}

/// As much of the start of a text as `render` makes at most so many bytes of, and the rest.
pub fn fitting(text: &str, most: usize, render: impl Fn(&str) -> Markup) -> (Markup, &str) {
    let mut tokens = most / 3;
    loop {
        let (start, rest) = crab_store::text::first_piece(text, tokens);
        match render(start) {
            markup if markup.0.len() <= most || tokens < 10 => return (markup, rest),
            _ => tokens /= 2,
        }
    }
}

/// The first of `items` that fit in so many bytes, and how many those are.
pub fn those_fitting(items: impl IntoIterator<Item = Markup>, most: usize) -> (Vec<Markup>, usize) {
    let mut bytes = 0;
    let fits = |item: &Markup| {
        let is_first = bytes == 0;
        bytes += item.0.len();
        is_first || bytes <= most
    };
    let items: Vec<Markup> = items.into_iter().take_while(fits).collect();
    let count = items.len();
    (items, count)
}

/// A form whose `fields` are fixed.
pub fn action(address: &str, fields: &[(&str, &str)], content: Markup) -> Markup {
    html! { form method="post" action=(address) { (hidden(fields)) (content) } }
}

pub fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! { @for (name, value) in fields { input type="hidden" name=(name) value=(value); } }
}

/// Stands where there is nothing yet, and says what to do.
pub fn empty(heading: &str, advice: &str) -> Markup {
    html! { div.empty { p { strong { (heading) } } p { (advice) } } }
}

pub fn tag(name: impl ToString) -> Markup {
    html! { span.tag { (name.to_string()) } }
}

pub fn outside_tag() -> Markup {
    html! { span.tag.warn title="Someone else may have worded this" { "outside content" } }
}

/// Links to the stretches before and after `shown` things, of `total`, that follow `skip` others.
pub fn paging(skip: usize, shown: usize, total: usize, step: usize, address: impl Fn(&str) -> String) -> Markup {
    let skip = skip.min(total);
    html! {
        @if shown < total {
            nav.paging aria-label="Pages" {
                span { @if skip > 0 { a.button href=(address(&skip.saturating_sub(step).to_string())) { "Previous" } } }
                span.faint { @if shown > 0 { (skip + 1) "–" (skip + shown) " of " (total) } }
                span { @if skip + shown < total { a.button href=(address(&(skip + shown).to_string())) { "Next" } } }
            }
        }
    }
}

/// "Today", or "3 May", with the year if it is another.
pub fn day(clock: &Clock, day: Date) -> String {
    match (day - clock.today()).get_days() {
        -1 => "Yesterday".into(),
        0 => "Today".into(),
        1 => "Tomorrow".into(),
        _ => day.strftime(if day.year() == clock.today().year() { "%-d %b" } else { "%-d %b %Y" }).to_string(),
    }
}

pub fn long_day(day: Date) -> String {
    day.strftime("%-d %B %Y").to_string()
}

pub fn moment(clock: &Clock, time: Timestamp) -> String {
    let local = clock.local(time);
    format!("{}, {}", day(clock, local.date()), local.strftime("%H:%M"))
}

/// A button that sends its form, and is a checkbox to the eye and the ear.
pub fn tick_box(label: &str, is_ticked: bool) -> Markup {
    html! { button.tick role="checkbox" aria-checked=(is_ticked) aria-label=(label) { (icon(icons::TICK)) } }
}
