//! crab's logs as forgetting reads them: as JSON, so that it reaches an entry or a field of any type.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crab_recall::message_key;
use crab_store::Store;
use crab_store::memory::erasure::{Turns, entries};
use crab_store::text::is_among;
use crab_store::workspace::{Workspace, stem};

/// Under these names stand somebody's words. Any other string with a space in it is taken for words too.
const CONTENT: &str = "text outside context system summary cause result title body quote cues what section names relation \
                       said task before after left_out path tasks list name";
/// Under these stand only settings and ids.
const STRUCTURE: &str = "route rule recalled shown errand reasoning payload model property key mark choices effects";

pub struct RawLog {
    /// Relative to the workspace.
    pub path: PathBuf,
    pub header: Value,
    /// Each with the id of the message whose turn it belongs to.
    pub entries: Vec<(Option<String>, Value)>,
}

impl RawLog {
    pub fn read(workspace: &Workspace, path: &Path) -> Option<Self> {
        let bytes = std::fs::read(workspace.path(path)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut lines, mut turns) = (entries(&text).peekable(), Turns::default());
        let header = lines.next_if(|first| first.get("format").is_some()).unwrap_or_default();
        Some(Self { path: path.into(), header, entries: lines.map(|entry| (turns.of(&entry), entry)).collect() })
    }

    /// Its session's id, or its folder under `state/`.
    pub fn name(&self) -> String {
        match self.header["session"].as_str() {
            _ if self.path.starts_with("state") => self.path.iter().take(2).collect::<PathBuf>().display().to_string(),
            Some(session) if stem(&self.path).starts_with(session) => session.into(),
            _ => stem(&self.path),
        }
    }

    pub fn key(&self, message: &str) -> String {
        message_key(&self.name(), message)
    }

    /// Each message's id with the entries of its turn, in order.
    pub fn turns(&self) -> Vec<(&str, Vec<&Value>)> {
        let (mut turns, mut places) = (Vec::<(&str, Vec<&Value>)>::new(), std::collections::HashMap::new());
        for (turn, entry) in self.entries.iter().filter_map(|(turn, entry)| Some((turn.as_deref()?, entry))) {
            let at = *places.entry(turn).or_insert(turns.len());
            turns.extend((at == turns.len()).then(|| (turn, Vec::new())));
            turns[at].1.push(entry);
        }
        turns
    }

    /// How a preview names a message or the answer to it: by its time, and by four signs that tell it from others.
    pub fn label(&self, store: &Store, noun: &str, message: &str, first: &Value) -> String {
        let time = first["written"].as_str().or(first["time"].as_str()).and_then(|time| time.parse().ok());
        let time = store.clock.local(time.unwrap_or_default()).strftime("%Y-%m-%d %H:%M");
        format!("{noun} of {time} ({:04x})", crab_recall::digest(&self.key(message)) as u16)
    }
}

pub fn is(entry: &Value, types: &str) -> bool {
    entry["type"].as_str().is_some_and(|own| is_among(own, types))
}

pub fn text<'a>(entry: &'a Value, name: &str) -> &'a str {
    entry[name].as_str().unwrap_or_default()
}

pub fn list<'a>(entry: &'a Value, name: &str) -> &'a [Value] {
    entry[name].as_array().map_or(&[], Vec::as_slice)
}

/// A string that holds somebody's words.
pub struct Content<'a> {
    pub pointer: String,
    /// Of the field or list that holds it.
    pub name: &'a str,
    pub text: &'a str,
}

pub fn contents(value: &Value) -> Vec<Content<'_>> {
    fn walk<'a>(value: &'a Value, pointer: String, name: &'a str, found: &mut Vec<Content<'a>>) {
        let is_argument = pointer.contains("/arguments");
        match value {
            _ if !is_argument && is_among(name, STRUCTURE) => {}
            Value::String(text)
                if is_argument || pointer.is_empty() || text.contains(' ') || is_among(name, CONTENT) =>
            {
                found.push(Content { pointer, name, text });
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| walk(item, format!("{pointer}/{at}"), name, found));
            }
            Value::Object(fields) => {
                let names_tool = fields.contains_key("arguments") || value["type"] == "model";
                for (name, inner) in fields.iter().filter(|(name, _)| !names_tool || *name != "name") {
                    walk(inner, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), name, found);
                }
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    walk(value, String::new(), "", &mut found);
    found
}
