//! Blanks words in each kind of file, leaving it valid and its ids in place.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::phrases::Phrases;
use crate::memory::{split_front_matter, title};
use crate::notebook::BLANK;
use crate::text::is_among;
use crate::workspace::is_own_name;

/// In a log, the values under these keys are crab's own structure, unless they hold a space.
const STRUCTURE: &str = "answers call channel chat checkbox created date day due home id job keep_from kind mark media_type message model \
                         origin outcome property reason relay reply run session source started status step time type undoes written";
/// The same, among a note's properties.
const OWN_PROPERTIES: &str = "id session message learned_by judged_by profile timezone";
/// These are structure while they hold a date, or one of crab's own words.
const TYPED_PROPERTIES: &str = "type status origin created confirmed completed due source valid_from valid_until at";
const OWN_WORDS: &str = "fact decision goal task reflection person list knowledge journal reminder active proposed \
                         superseded done cancelled owner assistant import outside";

pub struct Scrubber {
    pub phrases: Phrases,
    /// Words too short to look for everywhere, with the session in which they were a note's source.
    pub in_session: Vec<(String, Vec<String>)>,
    /// Those of the notes that go, whose links go too.
    pub names: Vec<String>,
    /// The ids, keys and paths by which logs refer to the notes that go.
    pub marks: BTreeSet<String>,
}

fn is_structure(property: &str, value: &str) -> bool {
    let value = title::link_target(value.trim().trim_matches(['"', '\''])).to_lowercase();
    let is_typed = is_among(&value, OWN_WORDS) || value.parse::<jiff::civil::Date>().is_ok();
    (is_among(property, OWN_PROPERTIES) && !value.contains(' ')) || (is_among(property, TYPED_PROPERTIES) && is_typed)
}

impl Scrubber {
    /// The file's new text, if it changes. `path` is relative to the workspace.
    pub fn file(&self, path: &Path, text: &str) -> Option<String> {
        let is_log = path.starts_with("sessions") || path.starts_with("state");
        let scrubbed = match path.extension().and_then(|extension| extension.to_str()) {
            // It holds nobody's words, and a change would break its chain.
            _ if path.starts_with("state/audit") => return None,
            _ if is_log => self.log(path, text),
            Some("md") => self.markdown(text),
            Some("json" | "canvas") => self.json_file(text),
            // A view's YAML is crab's or Obsidian's, and a word blanked in it would break it.
            Some("base") => return None,
            _ => self.text(text),
        };
        (scrubbed != text).then_some(scrubbed)
    }

    /// The REPL's history has a message on each line, with its line ends escaped.
    pub fn history(&self, text: &str) -> Option<String> {
        let kept: String =
            text.split_inclusive('\n').filter(|line| !self.phrases.is_in(&line.replace("\\n", " "))).collect();
        (kept != text).then_some(kept)
    }

    /// Where a file belongs whose name, or whose folder's name, holds the words.
    pub fn renamed(&self, path: &Path) -> Option<PathBuf> {
        let is_named_by_crab =
            ["sessions", "state", "journal", "scratchpads", "prompts"].iter().any(|folder| path.starts_with(folder));
        let top = path.iter().next()?.to_string_lossy();
        let fixed = if top == "memory" { 2 } else { usize::from(top.starts_with('.') || is_own_name(&top)) };
        if is_named_by_crab || path.is_absolute() || path.iter().count() <= fixed {
            return None;
        }
        let stem = path.with_extension("");
        let parts = stem.iter().enumerate().map(|(at, part)| {
            if at < fixed { part.to_owned() } else { self.phrases.blank(&part.to_string_lossy()).into() }
        });
        Some(parts.collect::<PathBuf>())
            .filter(|blanked| *blanked != stem)
            .map(|blanked| blanked.with_added_extension(path.extension().unwrap_or_default()))
    }

    fn text(&self, text: &str) -> String {
        let mut parts = text.split("[[");
        let mut unlinked = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let leads_nowhere = |(inside, _): &(&str, &str)| {
                let target = crate::text::normalize(title::link_target(&title::link(inside)));
                self.names.iter().any(|name| crate::text::normalize(name) == target)
            };
            unlinked
                .extend(part.split_once("]]").filter(leads_nowhere).map_or(["[[", part], |(_, rest)| [BLANK, rest]));
        }
        self.phrases.blank(&unlinked)
    }

    fn markdown(&self, text: &str) -> String {
        let (front, body) = split_front_matter(text);
        // A value may go on over several lines.
        let front: Vec<&str> = front.split_inclusive('\n').collect();
        let blocks = front.chunk_by(|_, next| next.starts_with([' ', '\t']) || next.starts_with("- "));
        let properties = blocks.map(<[&str]>::concat).map(|block| match block.split_once(':') {
            Some((name, value)) if is_structure(&name.to_lowercase(), value) => block.clone(),
            Some((name, value)) => format!("{}:{}", self.phrases.blank(name), self.text(value)),
            None => self.text(&block),
        });
        // The comment that ties a journal's section to its session is structure too.
        let lines: Vec<&str> = body.split_inclusive('\n').collect();
        let is_mark = |line: &str| line.starts_with("<!-- session: ");
        let runs = lines
            .chunk_by(|a, b| !is_mark(a) && !is_mark(b))
            .map(|run| if is_mark(run[0]) { run.concat() } else { self.text(&run.concat()) });
        properties.chain(runs).collect()
    }

    fn json_file(&self, text: &str) -> String {
        let Ok(before) = serde_json::from_str::<Value>(text) else { return self.text(text) };
        let mut after = before.clone();
        self.json(&mut after, &|text| self.text(text), false);
        if after == before { text.into() } else { format!("{after:#}") }
    }

    fn log(&self, path: &Path, text: &str) -> String {
        let is_this =
            |(session, _): &&(String, Vec<String>)| path.file_stem().is_some_and(|stem| stem == session.as_str());
        let local =
            Phrases::new(self.in_session.iter().filter(is_this).flat_map(|(_, words)| words).map(String::as_str));
        let blank = |text: &str| local.blank(&self.text(text));
        let mut has_changed = false;
        let mut lines: Vec<Result<Value, String>> = Vec::new();
        for line in text.split_inclusive('\n') {
            let before = serde_json::from_str::<Value>(line).map_err(|_| line.to_owned());
            let mut after = before.clone().map_err(|torn| blank(&torn));
            after.iter_mut().for_each(|value| self.json(value, &blank, true));
            has_changed |= after != before;
            lines.push(after);
        }
        if !has_changed {
            return text.into();
        }
        // Encoded copies cannot be searched, so they go whole. Without its prefix, a session gets a fresh one.
        let kept = lines.into_iter().filter_map(|line| match line {
            Ok(value) if ["payload", "prefix"].iter().any(|dropped| value["type"] == *dropped) => None,
            Ok(mut value) => {
                value.as_object_mut().and_then(|fields| fields.shift_remove("reasoning"));
                // A passage is known by a hash of its text, from which the words could be guessed.
                let is_hash = |item: &Value| {
                    item["key"].as_str().and_then(|key| key.strip_prefix("note:")).is_some_and(|name| name.len() == 16)
                };
                value
                    .get_mut("recalled")
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|items| items.retain(|item| !is_hash(item)));
                Some(format!("{value}\n"))
            }
            Err(torn) => Some(torn),
        });
        kept.collect()
    }

    fn json(&self, value: &mut Value, blank: &dyn Fn(&str) -> String, is_crabs: bool) {
        match value {
            Value::String(text) => *text = blank(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item, blank, is_crabs)),
            Value::Object(fields) => {
                let refers =
                    |name: &str| fields.get(name).and_then(Value::as_str).is_some_and(|mark| self.marks.contains(mark));
                // A draft, an edit or a reference of a note that goes is blanked whole.
                let is_of_note = is_crabs && ["id", "key", "path"].into_iter().any(refers);
                let is_tool_call = fields.contains_key("arguments");
                if is_of_note && fields.contains_key("ops") {
                    // Undoing it must not bring back what the note replaced, nor half of anything.
                    fields.insert("ops".into(), Value::Array(Vec::new()));
                }
                for (name, inner) in fields.iter_mut() {
                    let is_structure = is_among(name, STRUCTURE) || (is_tool_call && name == "name");
                    match inner {
                        Value::String(text) if is_crabs && is_structure && !text.contains(' ') => {}
                        _ if name == "arguments" => self.json(inner, blank, false),
                        _ if is_of_note => self.json(inner, &|_| BLANK.into(), true),
                        _ => self.json(inner, blank, is_crabs),
                    }
                }
            }
            _ => {}
        }
    }
}
