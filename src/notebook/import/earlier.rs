//! What earlier imports brought, and how a page is known again, even one that was forgotten.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crab_store::memory::erasure::Erasures;
use crab_store::memory::{split_front_matter, title, tombstone};
use crab_store::text::{self, BLANK};
use crab_store::workspace::Workspace;

use super::page::{LINK, Page, Place};
use crate::notebook::people::HISTORY;
use crate::notebook::{Change, Edit};

/// What an earlier import made of a page.
#[derive(Default)]
pub(super) struct Earlier {
    pub id: String,
    pub run: String,
    pub summary: String,
    pub body: String,
    pub wording: String,
    pub path: PathBuf,
    pub is_undone: bool,
    pub is_forgotten: bool,
    pub is_matched: bool,
}

impl Earlier {
    /// Whether a page without an id is this one, which was forgotten, or cannot be told from it. The words are gone,
    /// so it goes by the outline that an erasure keeps of a name and a line, or else by the words around the blanks.
    pub fn may_be(&self, page: &Page, erasures: &Erasures) -> bool {
        if matches!(page.place, Place::Skill(_)) {
            return self.summary.contains(BLANK) || self.summary == page.summary();
        }
        let own: Vec<_> = erasures.pages().filter(|erased| erased.is_about(&self.path, Some(&self.id))).collect();
        let has_words = |line: &&str| line.split(BLANK).any(|rest| rest.contains(char::is_alphanumeric));
        let remains: Vec<&str> = self.body.lines().filter(|line| line.contains(BLANK)).filter(has_words).collect();
        let has_trace = !own.is_empty() || !remains.is_empty();
        let name = title::from_text(&page.title);
        let has_its_name = matches!(page.place, Place::Note(_)) && own.iter().any(|erased| erased.outlines_name(&name));
        // The owner may have edited a line before it was erased, and then its outline is of other words.
        let mut unoutlined = remains.iter().filter(|line| !own.iter().any(|erased| erased.may_have_left(line)));
        !has_trace
            || has_its_name
            || wording("", &self.body) == wording("", &page.body)
            || erasures.pages().any(|erased| erased.outlines_part_of(&page.body))
            || unoutlined.any(|blanked| fills(&page.body, blanked.trim()))
    }
}

/// Whether a line of `text` is `blanked` with something in each blank.
fn fills(text: &str, blanked: &str) -> bool {
    let pattern = blanked.split(BLANK).map(regex::escape).collect::<Vec<_>>().join(".+");
    regex::Regex::new(&format!(r"(?m)^\s*{pattern}\s*$")).ok().is_none_or(|pattern| pattern.is_match(text))
}

/// By the start of their ids.
pub(super) fn earlier(workspace: &Workspace, all: &[Change]) -> HashMap<String, Vec<Earlier>> {
    let undone: HashSet<&String> = all.iter().filter_map(Change::takes_back).collect();
    let mut earlier = HashMap::<String, Vec<Earlier>>::new();
    for change in all.iter().filter(|change| change.is_import()) {
        let Some((origin, _)) = change.id.split_once('-') else { continue };
        let text = match change.ops.first().map(|op| &op.edit) {
            Some(Edit::Create { text }) => split_front_matter(text).1,
            Some(Edit::Lines { after: Some(text), .. }) => text,
            _ => "",
        };
        earlier.entry(origin.into()).or_default().push(Earlier {
            id: change.id.clone(),
            run: change.run.clone(),
            summary: change.summary.clone(),
            body: text.into(),
            wording: wording(&change.summary, text),
            path: change.ops.first().map(|op| op.path.clone()).unwrap_or_default(),
            is_undone: undone.contains(&change.id),
            is_forgotten: change.is_forgotten() || tombstone::exists(workspace, &change.id),
            is_matched: false,
        });
    }
    earlier
}

/// A page's words, without what importing changes in them.
pub(super) fn wording(summary: &str, body: &str) -> String {
    let body = LINK.replace_all(split_front_matter(body).1, "").replace(HISTORY, "");
    text::one_line(&format!("{summary} {body}"))
}
