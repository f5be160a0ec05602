//! crab's logs as forgetting reads them: as JSON, so that it reaches an entry or a field of any type.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crab_recall::message_key;
use crab_store::Store;
use crab_store::content::Shape;
use crab_store::memory::erasure::{Turns, entries};
use crab_store::session::{Event, ToolCall};
use crab_store::text::is_among;
use crab_store::workspace::{Workspace, stem};
use serde_json::Value;

use crate::notebook::{Intent, Op};
use crate::plan::course;
use crate::schedule::{self, beats};
use crate::tool::permissions;

pub static OP: LazyLock<Shape> = LazyLock::new(Shape::of::<Op>);
pub static INTENT: LazyLock<Shape> = LazyLock::new(Shape::of::<Intent>);

/// The logs under `state/` whose entries have marks of their own. Any other is still searched for sentences.
static MARKED_LOGS: LazyLock<[(&str, Shape); 4]> = LazyLock::new(|| {
    [
        (schedule::TOPIC, Shape::of::<schedule::Entry>()),
        (permissions::TOPIC, Shape::of::<permissions::Entry>()),
        (course::TOPIC, Shape::of::<course::Entry>()),
        (beats::CHANNEL, Shape::of::<beats::Beat>()),
    ]
});
static UNMARKED: LazyLock<Shape> = LazyLock::new(Shape::default);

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

    pub fn shape(&self) -> &'static Shape {
        let Ok(path) = self.path.strip_prefix("state") else { return Event::shape() };
        MARKED_LOGS.iter().find(|(topic, _)| path.starts_with(topic)).map_or(&UNMARKED, |(_, shape)| shape)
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

pub fn field<'a>(entry: &'a Value, name: &str) -> &'a str {
    entry[name].as_str().unwrap_or_default()
}

pub fn list<'a>(entry: &'a Value, name: &str) -> &'a [Value] {
    entry[name].as_array().map_or(&[], Vec::as_slice)
}

pub fn calls<'a>(entries: impl IntoIterator<Item = &'a Value>) -> impl Iterator<Item = ToolCall> {
    let calls = entries.into_iter().flat_map(|entry| list(entry, "calls"));
    calls.filter_map(|call| serde_json::from_value(call.clone()).ok())
}

/// What the sender typed or spoke.
pub fn said<'a>(turn: &[&'a Value]) -> &'a str {
    turn.iter().rfind(|entry| is(entry, "message transcribed")).map_or("", |entry| field(entry, "text"))
}
