//! A note's YAML front matter: read as it was typed, and changed one property at a time.

use std::ops::Range;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError};

use crate::content::{Structure, Words};

/// The properties that decide what crab does with a note.
const STEERING: [&str; 8] = ["status", "origin", "id", "type", "due", "at", "every", "cron"];

/// One top-level property. Values stay text, so `id: 0123` and `title: 1984` are what they look like.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Field {
    /// In lower case.
    pub name: String,
    pub values: Vec<String>,
    pub is_list: bool,
    /// Its lines in the file, counted from 0.
    pub lines: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct FrontMatter {
    pub fields: Vec<Field>,
    /// The lines that it takes up, both fences included.
    pub length: usize,
    pub problem: Option<String>,
    /// Some of it could not be read, even as it was meant.
    pub has_gaps: bool,
}

impl FrontMatter {
    pub fn parse(text: &str) -> Self {
        let is_fence = |line: &str| line.trim_end() == "---";
        let opening = text
            .lines()
            .position(|line| !line.trim().is_empty())
            .filter(|&at| text.lines().nth(at).is_some_and(is_fence));
        let Some(first) = opening.map(|at| at + 1) else { return Self::default() };
        let is_property = |line: &str| {
            let name = line.split_once(':').map(|(name, _)| name.to_lowercase());
            name.is_some_and(|name| STEERING.contains(&&*name))
        };
        let unread = |cause: &str| {
            let line = text.lines().nth(first).filter(|line| is_property(line));
            let problem = line.map(|_| format!("line {}: {cause}", first + 1));
            Self { has_gaps: problem.is_some(), problem, ..Self::default() }
        };
        let Some(count) = text.lines().skip(first).position(|line| is_fence(line) || line.trim_end() == "...") else {
            return unread("the properties are not valid YAML: no line of `---` ends them");
        };
        let lines: Vec<&str> = text.lines().skip(first).take(count).collect();
        let length = first + count + 1;
        match fields(&lines, first) {
            Ok(Some(fields)) => Self { fields, length, ..Self::default() },
            // Two rules around a paragraph, unless that starts like a property.
            Ok(None) => unread("the properties are not valid YAML: a space must follow each colon"),
            Err(error) => {
                // The sound properties still count: one typo must not make a proposed note active.
                let mut at = first;
                let blocks = lines.chunk_by(|_, next| next.starts_with([' ', '\t', '-']));
                let each = blocks.map(|block| {
                    let start = at;
                    at += block.len();
                    fields(block, start).ok().flatten().or_else(|| as_typed(block, start))
                });
                let each: Vec<Option<Vec<Field>>> = each.collect();
                let problem = format!(
                    "line {}: the properties are not valid YAML: {}",
                    first + error.marker().line(),
                    error.info()
                );
                let has_gaps = each.contains(&None);
                Self {
                    fields: each.into_iter().flatten().flatten().collect(),
                    length,
                    problem: Some(problem),
                    has_gaps,
                }
            }
        }
    }

    /// Whatever ends the text's lines.
    pub fn read(text: &str) -> Self {
        Self::parse(&crate::text::with_lf(text))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.field(name)?.values.first().map(String::as_str)
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        let Some(field) = self.field(name) else { return Vec::new() };
        let values = field.values.iter().flat_map(|value| match field.is_list || value.matches("[[").count() == 1 {
            true => vec![value.as_str()],
            false => value.split(',').collect(),
        });
        values.map(str::trim).filter(|value| !value.is_empty()).collect()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().rfind(|field| field.name == name)
    }
}

/// A line such as `title: Call Bob: the roof`, which is no YAML and yet has one meaning.
fn as_typed(block: &[&str], at: usize) -> Option<Vec<Field>> {
    let [line] = block else { return None };
    let (name, value) = line.split_once(": ").map(|(name, value)| (name.trim().to_lowercase(), value.trim()))?;
    let is_text = !value.starts_with(['"', '\'', '[', '{']) || (value.starts_with("[[") && value.ends_with("]]"));
    // `status: proposed due: May` may be two lines that ran together.
    (is_text && !STEERING.contains(&name.as_str()))
        .then(|| vec![Field { name, values: vec![value.into()], is_list: false, lines: at..at + 1 }])
}

/// The line with its value in quotes if that is a `[[link]]`, which YAML would take for a list in a list.
fn with_link_quoted(line: &str) -> String {
    let link = line.find("[[").map(|at| line.trim_end().split_at(at)).filter(|(start, link)| {
        let is_value = start.trim() == "-" || start.split_once(':').is_some_and(|(_, gap)| gap == " ");
        is_value && link.ends_with("]]") && link.matches(['[', ']']).count() == 4
    });
    link.map_or(line.into(), |(start, link)| format!("{start}{}", scalar(link)))
}

/// The fields of a YAML mapping whose first line is the file's line `offset`, or nothing if it is no mapping.
fn fields(lines: &[&str], offset: usize) -> Result<Option<Vec<Field>>, ScanError> {
    let yaml: String = lines.iter().map(|line| with_link_quoted(line) + "\n").collect();
    let mut fields: Vec<Field> = Vec::new();
    let (mut depth, mut expects_name) = (0, true);
    for parsed in Parser::new_from_str(&yaml) {
        let (event, span) = parsed?;
        let line = offset + span.start.line() - 1;
        let end = offset + span.end.line() - usize::from(span.end.col() == 0);
        match (&event, fields.last_mut()) {
            (Event::MappingStart { .. }, _) if depth == 0 => depth = 1,
            (Event::Scalar { .. } | Event::SequenceStart { .. }, _) if depth == 0 => return Ok(None),
            (Event::Scalar { .. }, _) if depth == 1 && expects_name => {
                let name = event.scalar().map(|(name, _)| name.trim().to_lowercase()).unwrap_or_default();
                fields.push(Field { name, lines: line..line + 1, ..Field::default() });
                expects_name = false;
            }
            (Event::Scalar { .. } | Event::Alias { .. }, Some(field)) => {
                let is_empty = |(text, style): &(&str, ScalarStyle)| {
                    text.trim().is_empty()
                        || (matches!(style, ScalarStyle::Plain { .. }) && ["~", "null", "Null", "NULL"].contains(text))
                };
                field
                    .values
                    .extend(event.scalar().filter(|scalar| !is_empty(scalar)).map(|(text, _)| text.trim().to_owned()));
                field.lines.end = field.lines.end.max(if span.is_empty() { 0 } else { end });
                expects_name = depth == 1;
            }
            (Event::SequenceStart { .. } | Event::MappingStart { .. }, Some(field)) => {
                field.is_list = true;
                depth += 1;
            }
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, Some(field)) => {
                // Only a closing bracket has a width; the end of an indented block has none.
                field.lines.end = field.lines.end.max(if span.is_empty() { 0 } else { end });
                depth -= 1;
                expects_name = depth == 1;
            }
            _ => {}
        }
    }
    // A block of text takes in the blank lines after it, which are not its own.
    for field in &mut fields {
        let own =
            field.lines.clone().rfind(|line| lines.get(line - offset).is_some_and(|line| !line.trim().is_empty()));
        field.lines.end = own.map_or(field.lines.end, |last| last + 1);
    }
    Ok(Some(fields))
}

/// A value that crab writes, in one of the types that Obsidian knows.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Property {
    Text(#[schemars(with = "Words")] String),
    List(#[schemars(with = "Words")] Vec<String>),
    Date(#[schemars(with = "Structure")] jiff::civil::Date),
    Checkbox(bool),
}

impl Property {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn links<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        Self::List(names.into_iter().map(|name| super::title::link(name)).collect())
    }

    /// Its values as they read back.
    pub fn values(&self) -> Vec<String> {
        match self {
            Self::Text(text) => vec![text.clone()],
            Self::List(items) => items.clone(),
            Self::Date(date) => vec![date.to_string()],
            Self::Checkbox(checked) => vec![checked.to_string()],
        }
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        match self {
            Self::Text(text) => vec![format!("{name}: {}", scalar(text))],
            Self::Date(date) => vec![format!("{name}: {date}")],
            Self::Checkbox(checked) => vec![format!("{name}: {checked}")],
            Self::List(items) => [format!("{name}:")]
                .into_iter()
                .chain(items.iter().map(|item| format!("  - {}", scalar(item))))
                .collect(),
        }
    }
}

/// Text on one line, in quotes unless every YAML reader takes it for text without them.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && text.chars().all(|character| character.is_alphanumeric() || " .,'/()-_".contains(character))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".into(),
        _ if character.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(character) => {
            format!("\\u{:04x}", character as u32)
        }
        _ => character.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A note's text with one property set, or removed. Every other line stays as it is.
pub fn set_property(text: &str, name: &str, value: Option<&Property>) -> Result<String> {
    crate::text::edit_lines(text, |text| set_in_lines(text, name, value))
}

fn set_in_lines(text: &str, name: &str, value: Option<&Property>) -> Result<String> {
    // A reader takes a lone CR for the end of a line, and the edit below does not.
    let (before, as_read) = (FrontMatter::parse(text), FrontMatter::read(text));
    ensure!(
        before.fields == as_read.fields && before.length == as_read.length,
        "some of its lines end in CR alone; save it with LF or CRLF"
    );
    ensure!(!before.has_gaps, "{}", before.problem.unwrap_or_default());
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut new = value.map(|value| value.lines(name)).unwrap_or_default();
    let replaced = match before.field(name) {
        Some(field) => field.lines.clone(),
        None if before.length > 0 => before.length - 1..before.length - 1,
        None if new.is_empty() => 0..0,
        None => {
            new = [vec!["---".into()], new, vec!["---".into()]].concat();
            0..0
        }
    };
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let old = lines.get(replaced.start).filter(|_| !replaced.is_empty());
    if let (Some(comment), Some(first)) = (old.and_then(|line| trailing_comment(line)), new.first_mut()) {
        first.push_str(comment);
    }
    lines.splice(replaced, new.into_iter().map(|line| line + newline));
    let changed = lines.concat();

    let after = FrontMatter::parse(&changed);
    let others = |front: &FrontMatter| {
        front
            .fields
            .iter()
            .filter(|field| field.name != name)
            .map(|field| (field.name.clone(), field.values.clone()))
            .collect::<Vec<_>>()
    };
    ensure!(
        !after.has_gaps && others(&before) == others(&after),
        "`{name}` cannot be changed without touching other properties; put each on a line of its own"
    );
    Ok(changed)
}

/// The ` # comment` that ends a property's line. A `#` inside quotes is none.
fn trailing_comment(line: &str) -> Option<&str> {
    let line = line.trim_end();
    line.match_indices(" #")
        .map(|(at, _)| line.split_at(at))
        .find(|(property, _)| fields(&[property], 0).is_ok())
        .map(|(_, comment)| comment)
}

/// A file's front matter with its fences, and the rest.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    text.split_at(text.split_inclusive('\n').take(FrontMatter::parse(text).length).map(str::len).sum())
}
