//! The journal: a page per day, and on it a section per session.
//!
//! ```markdown
//! ## 15:25 Planning Ana's visit
//! <!-- session: 2026-12-25-1525-nostr-q4xk -->
//! The owner asked …
//! ```

use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::{Date, DateTime};

use super::title;
use crate::text;
use crate::workspace::{Workspace, files};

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

/// Adds a session's section to its day, unless it is there.
pub fn add(
    workspace: &Workspace,
    started: DateTime,
    session: &str,
    heading: &str,
    entry: &str,
    outside: bool,
) -> Result<()> {
    // A model's text may hold no heading or comment, or it could end its own section or unmark it.
    let tame = |text: &str| title::without_links(text).replace("<!--", "<\\!--");
    let entry: Vec<String> = entry.trim().lines().map(|line| tame(line.trim_start_matches(['#', ' ']))).collect();
    let mark = if outside { OUTSIDE_MARK } else { "" };
    let heading = format!("## {} {}", started.strftime("%H:%M"), tame(&text::one_line(heading)));
    let section = format!("{}\n<!-- session: {session}{mark} -->\n{}\n", heading.trim_end(), entry.join("\n"));
    files::update(&workspace.path(path(started.date())), |page| {
        let page = page.unwrap_or_default();
        let is_there = sections(page).iter().any(|section| section.session.as_deref() == Some(session));
        let gap = match page {
            "" => "",
            _ if page.ends_with('\n') => "\n",
            _ => "\n\n",
        };
        Ok((!is_there).then(|| format!("{page}{gap}{section}")))
    })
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
