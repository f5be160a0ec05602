//! Telling a stale copy of a Markdown file from what the owner has written since, and blanking it again.
//!
//! A line is known only by its shape, which a new door code shares with the old one. So a file must also show that it
//! is from before: a note with an `id` by lacking the erasure's marker, and any other by the time it was saved.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cut::{Cut, Spans, blank, merged, shape};
use crate::memory::properties::{FrontMatter, Property, set_property, split_front_matter};
use crate::text::BLANK;
use crate::workspace::stem;

/// The property that lists the erasures that a note has been through.
const MARKER: &str = "erasures";

#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    known_by: KnownBy,
    is_deleted: bool,
    /// A sync tool may have added to it.
    name: Cut,
    passages: Vec<Passage>,
}

/// A line, or as many as the words run over.
#[derive(Debug, Serialize, Deserialize)]
struct Passage {
    lines: usize,
    /// How many of the same shape come before it.
    after: usize,
    cut: Cut,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KnownBy {
    Id(String),
    /// A name that crab gave, which holds nobody's words, and the second in which it was saved.
    OwnName(String, i64),
    /// The shape of its folder, and that second.
    Saved(String, i64),
}

/// A file as the erasures leave it.
#[derive(Debug, PartialEq)]
pub struct Restored {
    pub path: PathBuf,
    /// Nothing if it is deleted.
    pub text: Option<String>,
}

/// Where each run of so many lines stands, without the space that ends it.
fn runs(text: &str, lines: usize) -> impl Iterator<Item = (usize, &str)> {
    let starts: Vec<usize> = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    (0..starts.len()).filter_map(move |at| {
        let run = text.get(starts[at]..starts.get(at + lines).copied().unwrap_or(text.len()))?;
        Some((starts[at], run.trim_end()))
    })
}

fn looks_like(text: &str, other: &str) -> bool {
    text.len() == other.len() && shape(text) == shape(other)
}

impl Passage {
    /// `spans` are in order, and each starts in the line in which the one before it ends.
    fn of(text: &str, spans: &[Range<usize>]) -> Option<Self> {
        let start = text.get(..spans.first()?.start)?.rfind('\n').map_or(0, |end| end + 1);
        let lines = text.get(start..spans.last()?.end)?.matches('\n').count() + 1;
        let own = runs(text, lines).find(|(at, _)| *at == start)?.1;
        let after = runs(text, lines).filter(|(at, run)| *at < start && looks_like(run, own)).count();
        let spans = spans.iter().map(|span| span.start - start..span.end - start).collect();
        Some(Self { lines, after, cut: Cut::new(own, spans) })
    }

    fn spans_in(&self, text: &str) -> Spans {
        let start = runs(text, self.lines).filter(|(_, run)| self.cut.fits(run)).nth(self.after).map(|(at, _)| at);
        start.into_iter().flat_map(|at| self.cut.spans.iter().map(move |span| at + span.start..at + span.end)).collect()
    }
}

fn folder_shape(path: &Path) -> String {
    shape(&path.parent().unwrap_or(path).to_string_lossy())
}

/// Whether a file has an id, and properties that can be added to.
fn can_be_marked(text: &str) -> bool {
    FrontMatter::read(text).text("id").is_some()
        && set_property(text, MARKER, Some(&Property::List(vec![BLANK.into()]))).is_ok()
}

impl Page {
    /// `saved` is the file's modification time. `in_name` and `in_text` are what is blanked.
    pub fn new(path: &Path, text: &str, saved: i64, in_name: Spans, in_text: &Spans, is_deleted: bool) -> Self {
        let name = stem(path);
        let is_named_by_crab = path.starts_with("scratchpads") || name.parse::<jiff::civil::Date>().is_ok();
        let known_by = match FrontMatter::read(text).text("id").filter(|_| is_deleted || can_be_marked(text)) {
            Some(id) => KnownBy::Id(id.into()),
            None if is_named_by_crab && !is_deleted => KnownBy::OwnName(name.clone(), saved),
            None => KnownBy::Saved(folder_shape(path), saved),
        };
        let in_one_line =
            |a: &Range<usize>, b: &Range<usize>| text.get(a.end..b.start).is_some_and(|gap| !gap.contains('\n'));
        let passages = in_text.chunk_by(in_one_line).filter_map(|spans| Passage::of(text, spans)).collect();
        Self { known_by, is_deleted, name: Cut::new(&name, in_name), passages }
    }

    pub(super) fn is_deletion_of(&self, id: &str) -> bool {
        self.is_deleted && matches!(&self.known_by, KnownBy::Id(own) if own == id)
    }

    /// Whether another file, which has no id, would be taken for a stale copy of this one.
    pub fn could_be(&self, path: &Path, saved: impl Fn() -> i64) -> bool {
        matches!(self.known_by, KnownBy::Saved(_, then) if self.is_about(path, None) && saved() == then)
    }

    /// Nothing unless its name looks like this page's.
    fn renamed(&self, path: &Path) -> Option<PathBuf> {
        let name = stem(path);
        let (own, added) = name.split_at_checked(self.name.length)?;
        let blanked = self.name.made_in(own).filter(|_| !added.starts_with(char::is_alphanumeric))?;
        Some(path.with_file_name(blanked + added).with_added_extension(path.extension().unwrap_or_default()))
    }

    pub fn is_about(&self, path: &Path, id: Option<&str>) -> bool {
        match &self.known_by {
            KnownBy::Id(own) => id == Some(own),
            KnownBy::OwnName(name, _) => stem(path).starts_with(name),
            KnownBy::Saved(folder, _) => self.renamed(path).is_some() && *folder == folder_shape(path),
        }
    }

    pub fn outlines_name(&self, name: &str) -> bool {
        self.name.fits(name)
    }

    /// Whether some of a text's lines look like those from which words were erased.
    pub fn outlines_part_of(&self, text: &str) -> bool {
        self.passages.iter().any(|passage| runs(text, passage.lines).any(|(_, run)| passage.cut.fits(run)))
    }

    /// Whether a line with blanks is as long as one that the erasure left.
    pub fn may_have_left(&self, line: &str) -> bool {
        self.passages.iter().any(|Passage { cut, .. }| {
            line.len() + cut.spans.iter().map(Range::len).sum::<usize>() == cut.length + cut.spans.len() * BLANK.len()
        })
    }

    fn blanked(&self, text: &str) -> String {
        blank(text, &merged(self.passages.iter().flat_map(|passage| passage.spans_in(text)).collect()))
    }
}

/// Carries out the erasure `id`, whose `pages` these are, on one file.
pub(super) fn restore(
    id: &String,
    pages: &[Page],
    file: &mut Restored,
    saved: i64,
    has_old_section: bool,
) -> Option<()> {
    let front = FrontMatter::read(file.text.as_ref()?);
    let mut markers: Vec<String> = front.list(MARKER).into_iter().map(String::from).collect();
    let is_stale = |page: &&Page| match page.known_by {
        _ if !page.is_about(&file.path, front.text("id")) => false,
        KnownBy::Id(_) => !markers.contains(id),
        KnownBy::OwnName(_, then) => saved == then || has_old_section || file.path.starts_with("scratchpads"),
        KnownBy::Saved(_, then) => saved == then,
    };
    let (pages, mut wants_marker) = (pages.iter().filter(is_stale).collect::<Vec<_>>(), false);
    for page in pages {
        let before = file.text.take()?;
        let (after, renamed) = (page.blanked(&before), page.renamed(&file.path));
        let body = split_front_matter(&after).1;
        let is_all_gone = body.lines().all(|line| [BLANK, ""].contains(&line.trim()));
        let is_the_one = if body.trim().is_empty() { renamed.is_some() } else { after != before };
        if page.is_deleted && is_all_gone && is_the_one {
            return None;
        }
        // One that shares nothing with a deleted note but its id is another note.
        if after != before || !page.is_deleted {
            wants_marker |= matches!(page.known_by, KnownBy::Id(_));
            file.path = renamed.unwrap_or(file.path.clone());
        }
        file.text = Some(after);
    }
    markers.push(id.clone());
    let marked = set_property(file.text.as_ref().filter(|_| wants_marker)?, MARKER, Some(&Property::List(markers)));
    file.text = Some(marked.ok()?);
    Some(())
}
