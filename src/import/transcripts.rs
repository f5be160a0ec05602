//! Conversations in JSON Lines files and SQLite tables.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use crab_store::session::Speaker;
use crab_store::text;
use crab_store::workspace::stem;
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, Params, types::ValueRef};
use serde_json::Value;

use super::export::MAX_RECORD_BYTES;
use super::exposure::{Exposure, shows_outside};
use super::{Chat, Message, Reader, lines};

/// How the prompts start that a program wrote in the user's name, and its answers to itself.
const MACHINERY: [&str; 5] = ["[cron:", "Read HEARTBEAT.md", "HEARTBEAT_OK", "NO_REPLY", COMPACTION];
const COMPACTION: &str = "[CONTEXT COMPACTION";

pub(super) const UNATTENDED: &str = "the assistant was talking to itself";

/// What was said, in order. Tool traffic, system prompts and reasoning are no part of it.
#[derive(Default)]
pub(super) struct Transcript {
    messages: Vec<Message>,
    /// For a message that has no time of its own.
    last: Option<Timestamp>,
    uses: HashMap<String, usize>,
    /// Why each message was left out that may have been speech.
    faults: Vec<&'static str>,
    pub exposure: Exposure,
}

/// A message as its source has it.
pub(super) struct Turn<'a> {
    /// Without one, a message is known by its time, which stays when older ones are trimmed away.
    pub id: Option<&'a str>,
    pub role: &'a Value,
    /// Who wrote it, where several people can.
    pub name: Option<&'a str>,
    pub time: Option<Timestamp>,
    pub content: &'a Value,
    pub shows_outside: bool,
}

impl<'a> Turn<'a> {
    /// A record with the usual `role` and `content`. One that could not be read is null, and may be a tool's output.
    pub fn of(record: &'a Value, time: Option<Timestamp>) -> Self {
        let shows_outside = record.is_null() || shows_outside(record);
        Self { id: None, role: &record["role"], name: None, time, content: &record["content"], shows_outside }
    }
}

impl Transcript {
    pub fn new(start: Option<Timestamp>) -> Self {
        Self { last: start, ..Self::default() }
    }

    pub fn add(&mut self, Turn { id, role, name, time, content, shows_outside }: Turn<'_>) {
        self.last = time.or(self.last);
        let (text, role) = (text_of(content), role.as_str().unwrap_or_default().trim().to_lowercase());
        let speaker = match role.as_str() {
            "user" | "human" => Some(Speaker::Owner),
            "assistant" => Some(Speaker::Assistant),
            _ => None,
        };
        let is_prompt = ["system", "developer"].contains(&&*role);
        // A summary of earlier turns has lost the tools that they used.
        self.exposure.begin_if(shows_outside || (speaker.is_none() && !is_prompt) || text.starts_with(COMPACTION));
        let is_tool = ["tool", "toolresult", "function"].contains(&&*role);
        if text.is_empty() || is_prompt || is_tool || MACHINERY.iter().any(|start| text.starts_with(start)) {
            return;
        }
        let Some(speaker) = speaker else {
            return self.faults.push("a message is neither the user's nor the assistant's");
        };
        let outside = self.exposure.marks(speaker, &text);
        let name = name.map(text::one_line).filter(|name| !name.is_empty() && speaker == Speaker::Owner);
        let Some(time) = self.last else { return self.faults.push("a message has no time that can be read") };
        let id = id.map_or_else(|| format!("t{}", time.as_millisecond()), String::from);
        let uses = *self.uses.entry(id.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        let id = if uses == 1 { id } else { format!("{id}-{uses}") };
        self.messages.push(Message { id, time, speaker, name, text, outside });
    }

    /// Without an id, a chat is known by when it began.
    pub fn finish(self, reader: &mut Reader<'_>, id: Option<&str>, shown: &str) {
        self.faults.iter().for_each(|why| reader.skip(shown, why));
        let start = self.messages.first().map(|first| first.time.as_millisecond().to_string());
        reader.chat(Chat { name: id.map(String::from).or(start).unwrap_or_default(), messages: self.messages });
    }
}

/// Content is a string, or a list of strings and blocks.
pub(super) fn text_of(content: &Value) -> String {
    let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice).iter().filter_map(|part| {
        let is_text = part["type"].as_str().is_none_or(|kind| kind.ends_with("text"));
        part.as_str().or(part["text"].as_str().filter(|_| is_text)).map(str::trim).filter(|text| !text.is_empty())
    });
    parts.collect::<Vec<_>>().join("\n\n")
}

/// By a session's name or source.
pub(super) fn is_unattended(name: &str) -> bool {
    ["cron", "heartbeat", "dream", "subagent"].iter().any(|start| name.starts_with(start))
}

/// A session file of nanobot or HermitCrab.
pub(super) fn session_file(reader: &mut Reader<'_>, path: &Path, id: Option<&str>) {
    if is_unattended(&stem(path)) {
        return reader.skip_file(path, UNATTENDED);
    }
    let lines = reader.lines(path);
    let mut transcript = Transcript::new(lines.first().and_then(|head| reader.time(&head["created_at"])));
    for line in lines.iter().filter(|line| line["_type"].is_null()) {
        transcript.add(Turn { name: line["name"].as_str(), ..Turn::of(line, reader.time(&line["timestamp"])) });
    }
    transcript.finish(reader, id, &reader.shown(path));
}

pub(super) struct Database(Connection);

impl Database {
    /// Even a reader makes files beside a database in WAL mode, unless told that nobody writes to it.
    pub fn open(path: &Path) -> Result<Self> {
        let mut address = url::Url::from_file_path(path.canonicalize()?).map_err(|()| anyhow!("not a path"))?;
        let is_in_use = Path::new(&format!("{}-wal", path.display())).exists();
        address.set_query((!is_in_use).then_some("immutable=1"));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Ok(Self(Connection::open_with_flags(address.as_str(), flags)?))
    }

    /// Each row as an object, so that columns are found by name. A blob is text, which zstd may have packed.
    pub fn rows(&self, select: &str, values: impl Params) -> Result<Vec<Value>> {
        let mut statement = self.0.prepare(select)?;
        let names: Vec<String> = statement.column_names().map(String::from).collect();
        let rows = statement.query_map(values, |row| {
            names.iter().enumerate().map(|(at, name)| Ok((name.clone(), cell(row.get_ref(at)?)))).collect()
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => match ruzstd::decoding::StreamingDecoder::new(bytes) {
            Ok(packed) => {
                lines::within(packed, MAX_RECORD_BYTES).ok().and_then(|bytes| String::from_utf8(bytes).ok()).into()
            }
            Err(_) => String::from_utf8_lossy(bytes).into(),
        },
    }
}

/// An id that may be text or a number.
pub(super) fn id_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or(value.as_number().map(ToString::to_string)).filter(|id| !id.is_empty())
}
