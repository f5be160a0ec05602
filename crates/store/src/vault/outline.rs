//! A note's lines as they are shown: without comments, under their headings, and with code told from prose.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::memory::split_front_matter;
use crate::text;

/// Blocks in these languages are queries or data, for which Obsidian shows something else.
const UNSHOWN: &str = "dataview dataviewjs tasks query base button compressed-json meta-bind-button";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Prose,
    Code,
    /// Of a level.
    Heading(usize),
    /// Fences, underlines and what is in an unshown block.
    Markup,
}

/// It has as many lines as the file. Those of properties and comments are empty.
pub struct Outline {
    lines: Vec<(Role, String)>,
    /// The first line after the properties.
    start: usize,
    /// The lines at whose end a comment is open.
    in_comments: Vec<usize>,
}

pub struct Section {
    /// From the outermost in. There are none above the first heading.
    pub headings: Vec<String>,
    /// Up to the next heading of any level.
    pub lines: Range<usize>,
}

impl Outline {
    /// Of an Excalidraw drawing, only the words in it are kept.
    pub(super) fn of(note: &str, is_drawing: bool) -> Self {
        let note = text::with_lf(note);
        let (front, mut body) = split_front_matter(&note);
        if is_drawing {
            body = body.split("# Drawing\n").next().unwrap_or_default().trim_end_matches('#');
        }
        let start = front.lines().count();
        let with_open_ends = text::replace_comments(body, |comment| "\0\n".repeat(comment.matches('\n').count()));
        let in_comments =
            with_open_ends.lines().zip(start..).filter(|(line, _)| line.ends_with('\0')).map(|(_, at)| at);
        let body = text::replace_comments(body, |comment| "\n".repeat(comment.matches('\n').count()));
        let is_notice = |line: &str| is_drawing && line.starts_with("==⚠");
        let lines = body.lines().map(|line| (if is_notice(line) { Role::Markup } else { Role::Prose }, line.into()));
        let mut lines: Vec<(Role, String)> = lines.collect();
        let ends: Vec<usize> = body.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |at: usize| ends.partition_point(|&end| end < at);
        for (event, range) in Parser::new(&body).into_offset_iter() {
            let Event::Start(tag @ (Tag::CodeBlock(_) | Tag::Heading { .. })) = event else { continue };
            let Some(block) = lines.get_mut(line_of(range.start)..=line_of(range.end - 1)) else { continue };
            match (tag, block) {
                (Tag::CodeBlock(CodeBlockKind::Fenced(language)), [(fence, _), code @ ..]) => {
                    let is_shown = |line: &str| {
                        !text::is_among(language.trim(), UNSHOWN) && !line.trim_matches(['`', '~', ' ']).is_empty()
                    };
                    *fence = Role::Markup;
                    code.iter_mut().for_each(|it| it.0 = if is_shown(&it.1) { Role::Code } else { Role::Markup });
                }
                // A heading names the owner's passages, so it cannot be somebody else's words.
                (_, [(_, line), ..]) if line.contains(super::MARK) => {}
                (Tag::Heading { level, .. }, [(role, line)]) if line.trim_start().starts_with('#') => {
                    *role = Role::Heading(level as usize);
                }
                (Tag::Heading { level, .. }, [(role, _), (underline, _)]) => {
                    (*role, *underline) = (Role::Heading(level as usize), Role::Markup);
                }
                _ => {}
            }
        }
        lines.splice(..0, vec![(Role::Prose, String::new()); start]);
        Self { lines, start, in_comments: in_comments.collect() }
    }

    pub fn sections(&self) -> Vec<Section> {
        let mut sections = Vec::new();
        let (mut open, mut start) = (Vec::<(usize, &str)>::new(), self.start);
        for at in self.start..=self.lines.len() {
            let next = match self.lines.get(at) {
                Some((Role::Heading(level), line)) => Some((*level, line.trim().trim_start_matches('#').trim())),
                Some(_) => continue,
                None => None,
            };
            sections.push(Section { headings: open.iter().map(|(_, it)| it.to_string()).collect(), lines: start..at });
            open.retain(|(level, _)| next.is_some_and(|(next, _)| *level < next));
            open.extend(next);
            start = at + 1;
        }
        sections
    }

    /// Each line that says something, and whether it is code.
    pub fn shown(&self, section: &Section) -> impl Iterator<Item = (&str, bool)> {
        let lines = self.lines[section.lines.clone()].iter();
        let lines = lines.filter(|(role, line)| *role != Role::Markup && !line.trim().is_empty());
        lines.map(|(role, line)| (line.as_str(), *role == Role::Code))
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|(_, line)| line.as_str())
    }

    /// The lines that are neither code nor headings, by their numbers from 0.
    pub(super) fn prose(&self) -> impl Iterator<Item = (usize, &str)> {
        self.lines.iter().enumerate().filter(|(_, (role, _))| *role == Role::Prose).map(|(at, (_, it))| (at, &**it))
    }

    /// Where a line would follow all that a section shows, and the line that it would follow.
    pub fn end_of(&self, section: &Section) -> (usize, Option<&str>) {
        let last = section.lines.clone().rfind(|&at| !self.lines[at].1.trim().is_empty());
        let mut line = last.map_or(section.lines.start, |last| last + 1);
        while line < self.lines.len() && line.checked_sub(1).is_some_and(|above| self.in_comments.contains(&above)) {
            line += 1;
        }
        (line, last.map(|last| self.lines[last].1.as_str()))
    }
}
