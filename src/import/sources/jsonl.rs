//! crab's own import format: a message on each line.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crab_store::clock::Clock;
use crab_store::session::Speaker;
use crab_store::text;
use jiff::Timestamp;
use jiff::civil::DateTime;
use serde_json::{Map, Value};

use crate::import::exposure::{Exposure, shows_outside};
use crate::import::transcripts::{NO_TEXT, WORKING};
use crate::import::{Chat, Form, Message, Reader, Source, lines};

pub(super) const SOURCE: Source = Source {
    name: "jsonl",
    help: "A message on each line: id, session, time, role, text and an optional name",
    form: Form::Messages,
    wrappers: &[],
    read: add,
};

fn add(reader: &mut Reader<'_>) -> Result<()> {
    let (chats, problems) = read(&reader.root, &reader.clock)?;
    reader.skipped.lines = problems;
    let shown = reader.root.display().to_string();
    for mut chat in chats {
        for unspoken in chat.messages.extract_if(.., |message| message.is_empty()) {
            let why = if unspoken.speaker == Speaker::Other { WORKING } else { NO_TEXT };
            reader.skipped.add_within(1, "message", &shown, why);
        }
        reader.chat(chat);
    }
    Ok(())
}

/// The chats in a file, and what is wrong with each line that was left out. What is not speech has no text.
pub fn read(path: &Path, clock: &Clock) -> Result<(Vec<Chat>, Vec<String>)> {
    let (mut chats, mut problems) = (HashMap::<String, Vec<Line>>::new(), Vec::new());
    let mut seen = HashMap::new();
    let file = std::fs::File::open(path);
    let read = file.map_err(Into::into).and_then(|file| {
        lines::each(file, |number, line| match line.and_then(|line| parse(line, clock)) {
            Err(fault) => problems.push(format!("line {number}: {fault:#}")),
            Ok((session, line)) if !line.is_speech => chats.entry(session).or_default().push(line),
            Ok((session, line)) => {
                let (lines, message) = (chats.entry(session.clone()).or_default(), &line.message);
                let (first, at) = *seen.entry((session, message.id.clone())).or_insert((number, lines.len()));
                match lines.get(at).map(|line| &line.message) {
                    None => lines.push(line),
                    Some(same) if same.text == message.text && same.time == message.time => {}
                    Some(_) => problems.push(format!(
                        "line {number}: line {first} of the same session has the id `{}` too",
                        message.id
                    )),
                }
            }
        })
    });
    read.with_context(|| format!("cannot read {}", path.display()))?;
    let mut chats: Vec<Chat> =
        chats.into_iter().map(|(name, lines)| Chat { name, aliases: Vec::new(), messages: spoken(lines) }).collect();
    chats.sort_by_cached_key(|chat| (chat.messages.first().map(|message| message.time), chat.name.clone()));
    Ok((chats, problems))
}

struct Line {
    message: Message,
    /// It is neither empty nor a tool's output.
    is_speech: bool,
    /// It is a tool's output, or shows that outside content was read.
    exposes: bool,
}

fn spoken(mut lines: Vec<Line>) -> Vec<Message> {
    lines.sort_by_key(|line| line.message.time);
    let mut exposure = Exposure::default();
    let spoken = lines.into_iter().map(|Line { message, is_speech, exposes }| {
        exposure.begin_if(exposes);
        let text = if is_speech { message.text } else { String::new() };
        Message { outside: exposure.marks(message.speaker, &text), text, ..message }
    });
    spoken.collect()
}

fn parse(line: &str, clock: &Clock) -> Result<(String, Line)> {
    let object: Map<String, Value> = lines::parse(line).map_err(|fault| {
        if fault.line() == 0 {
            return fault.into();
        }
        let cause =
            if fault.is_eof() { "it ends too soon".into() } else { format!("see column {}", fault.column().max(1)) };
        anyhow!("it is not one JSON object; {cause}")
    })?;
    let optional = |name: &str| match object.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone())),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        Some(_) => bail!("`{name}` is not text"),
    };
    let field = |name: &str| optional(name)?.with_context(|| format!("`{name}` is missing"));
    let speaker = match field("role")?.trim().to_lowercase().as_str() {
        "user" => Some(Speaker::Owner),
        "assistant" => Some(Speaker::Assistant),
        "tool" | "function" => None,
        other => bail!("`role` is `{}`, not user or assistant", text::clip(other, 10)),
    };
    let name = optional("name")?.map(|name| text::one_line(&name)).filter(|name| !name.is_empty());
    let (id, time, text) = (field("id")?, time(field("time")?.trim(), clock)?, field("text")?);
    ensure!(!id.trim().is_empty(), "`id` is empty");
    let (session, is_speech) = (field("session")?, speaker.is_some() && !text.trim().is_empty());
    let exposes = speaker.is_none() || shows_outside(&object.into());
    let message = Message {
        id,
        time,
        speaker: speaker.unwrap_or(Speaker::Other),
        name,
        text,
        outside: false,
        pasted: None,
        logged: None,
    };
    Ok((session, Line { message, is_speech, exposes }))
}

/// A time without an offset is the owner's local time.
fn time(written: &str, clock: &Clock) -> Result<Timestamp> {
    let local = || written.parse::<DateTime>().ok()?.to_zoned_datetime(clock.zone()).ok().map(|time| time.timestamp());
    let time = written
        .parse::<Timestamp>()
        .ok()
        .or_else(local)
        .filter(|time| (1000..9999).contains(&clock.local(*time).year()));
    time.with_context(|| format!("`time` is `{}`; write it as 2023-05-08T13:56:02Z", text::clip(written, 40)))
}
