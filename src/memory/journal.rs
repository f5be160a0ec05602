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
use crate::text;

const OUTSIDE_MARK: &str = " outside";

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

/// The comment that ties a section to its session.
pub fn mark(session: &str, outside: bool) -> String {
    format!("<!-- session: {session}{} -->", if outside { OUTSIDE_MARK } else { "" })
}

pub fn section(started: DateTime, heading: &str, mark: &str, entry: &str) -> String {
    // A model's text may hold no heading or comment, or it could end its own section or unmark it.
    let tame = |text: &str| title::without_links(text).replace("<!--", "<\\!--");
    let entry: Vec<String> = entry.trim().lines().map(|line| tame(line.trim_start_matches(['#', ' ']))).collect();
    format!("## {} {}\n{mark}\n{}", started.strftime("%H:%M"), tame(&text::one_line(heading)), entry.join("\n"))
}

pub fn sections(page: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut current = Section::default();
    for line in page.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            sections.push(std::mem::replace(
                &mut current,
                Section { heading: heading.trim().into(), ..Section::default() },
            ));
        } else if let Some(mark) = line.trim().strip_prefix("<!-- session: ").and_then(|rest| rest.strip_suffix(" -->"))
        {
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
