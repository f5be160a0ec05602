//! The journal: a page per day, and on it a section per session.
//!
//! ```markdown
//! ## 15:25 Planning Ana's visit
//! <!-- session: 2026-12-25-1525-nostr-q4xk -->
//! The owner asked …
//! ```

use std::path::PathBuf;

use jiff::civil::{Date, DateTime};

use super::title;
use crate::text::{self, BLANK};

const LONGER: &str = " crab";
const MARK: &str = "<!-- session: ";
const OUTSIDE_MARK: &str = " outside";
const PEOPLE: &str = "People: ";
/// Ends an entry that was written after something was forgotten, with the number of times that has happened.
const ROUND: &str = " <!-- after forgetting: ";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    /// Without the `##`. Empty for what stands above the first heading.
    pub heading: String,
    pub text: String,
    /// Nothing in a section that the owner wrote.
    pub session: Option<String>,
    /// Written after reading outside content.
    pub outside: bool,
}

pub fn path(day: Date) -> PathBuf {
    format!("journal/{day}.md").into()
}

/// For a page that must not have the name of the owner's daily note.
pub fn longer_path(day: Date) -> PathBuf {
    format!("journal/{day}{LONGER}.md").into()
}

/// The day of a page of either name.
pub fn day_named(name: &str) -> Option<Date> {
    name.trim_end_matches(LONGER).parse().ok()
}

/// The comment that ties a section to its session.
pub fn mark(session: &str, outside: bool) -> String {
    format!("{MARK}{session}{} -->", if outside { OUTSIDE_MARK } else { "" })
}

/// A model's text may hold no heading or comment, or it could end its own section or unmark it, and no HTML that
/// would load an address.
fn tame(line: &str) -> String {
    title::without_links(line.trim_start_matches(['#', ' '])).replace('<', "&lt;")
}

/// An entry as it stands on the page. `round` is how often words of its session have been forgotten.
pub fn entry_lines(entry: &str, round: usize) -> Vec<String> {
    match round {
        0 => entry.trim().lines().map(tame).collect(),
        _ => vec![format!("{}{ROUND}{round} -->", tame(&text::one_line(entry)))],
    }
}

pub fn people_line(names: &[String]) -> String {
    format!("{PEOPLE}{}", names.iter().map(|name| title::link(name)).collect::<Vec<_>>().join(", "))
}

pub fn section(started: DateTime, heading: &str, mark: &str, entry: &str, round: usize) -> String {
    let (time, heading) = (started.strftime("%H:%M"), tame(&text::one_line(heading)));
    format!("## {time} {heading}\n{mark}\n{}", entry_lines(entry, round).join("\n"))
}

/// The line that stands for an entry from forgetting until it is written again.
pub fn gap(round: usize) -> String {
    entry_lines(BLANK, round).concat()
}

fn round_of(line: &str) -> Option<usize> {
    line.trim_end().strip_suffix(" -->")?.rsplit_once(ROUND)?.1.parse().ok()
}

/// The lines that follow a session's mark, up to the next heading.
fn lines_of(lines: &[&str], session: &str) -> Option<std::ops::Range<usize>> {
    let marks = [false, true].map(|outside| mark(session, outside));
    let start = lines.iter().position(|line| marks.iter().any(|mark| mark == line.trim()))? + 1;
    Some(start..start + lines[start..].iter().take_while(|line| !line.starts_with("## ")).count())
}

/// The page with a [`gap`] for a session's entry, unless that was written in `round` or later. crab's lines are known
/// by their `lengths`, so that the owner's stay. If they have been edited, nobody can tell whose a line is.
pub fn cleared(page: &str, session: &str, round: usize, lengths: &[usize]) -> Option<String> {
    let lines: Vec<&str> = page.split_inclusive('\n').collect();
    let own = lines_of(&lines, session)?;
    let mut rest = lines[own.clone()].to_vec();
    let written = rest.iter().filter_map(|line| round_of(line)).min();
    if written >= Some(round) {
        return None;
    }
    rest.retain(|line| round_of(line).is_none() && !line.starts_with(PEOPLE));
    let mut take = |length: &usize| rest.iter().position(|it| it.trim_end().len() == *length).map(|at| rest.remove(at));
    if written.is_none() && (lengths.is_empty() || !lengths.iter().all(|length| take(length).is_some())) {
        rest.retain(|line| line.trim().is_empty());
    }
    rest.dedup_by(|a, b| a.trim().is_empty() && b.trim().is_empty());
    let newline = if page.contains("\r\n") { "\r\n" } else { "\n" };
    let start = lines[..own.start].concat();
    Some([start.trim_end(), newline, &gap(round), newline, &rest.concat(), &lines[own.end..].concat()].concat())
}

/// The page with `entry` in place of a session's [`gap`], if it has one.
pub fn filled(page: &str, session: &str, round: usize, entry: &str) -> Option<String> {
    let mut lines: Vec<&str> = page.split_inclusive('\n').collect();
    let at = lines_of(&lines, session)?.find(|at| lines[*at].trim_end() == gap(round))?;
    let line = lines[at].replace(&gap(round), entry);
    lines[at] = &line;
    Some(lines.concat())
}

/// What must stay of a comment, so that no section is joined to another or loses its mark.
fn boundaries(comment: &str) -> String {
    let kept = comment.lines().filter_map(|line| match line.starts_with("## ") {
        true => Some("\n## \n".into()),
        false => line.trim().starts_with(MARK).then(|| format!("\n{line}\n")),
    });
    kept.collect()
}

/// Without the page's comments.
pub fn sections(page: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut current = Section::default();
    for line in text::replace_comments(page, boundaries).lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            sections.push(std::mem::replace(
                &mut current,
                Section { heading: heading.trim().into(), ..Section::default() },
            ));
        } else if let Some(mark) = line.trim().strip_prefix(MARK).and_then(|rest| rest.strip_suffix(" -->")) {
            current.outside = mark.ends_with(OUTSIDE_MARK);
            current.session = Some(mark.trim_end_matches(OUTSIDE_MARK).into());
        } else {
            current.text.extend([line, "\n"]);
        }
    }
    sections.push(current);
    for section in &mut sections {
        section.text = section.text.trim().to_owned();
    }
    sections.retain(|section| *section != Section::default());
    sections
}
