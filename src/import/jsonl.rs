//! crab's own import format: a message on each line.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{Timestamp, civil::DateTime};
use serde_json::{Map, Value};

use super::{Chat, Message};
use crate::clock::Clock;
use crate::session::Speaker;
use crate::text;

/// The chats in a file, and what is wrong with each line that was left out.
pub fn read(path: &Path, clock: &Clock) -> Result<(Vec<Chat>, Vec<String>)> {
    let file = text::read(path)?;
    let (mut chats, mut problems) = (HashMap::<String, Vec<Message>>::new(), Vec::new());
    let mut seen = HashMap::new();
    let lines = file.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches('\u{feff}').trim());
    for (line, number) in lines.zip(1..).filter(|(line, _)| !line.is_empty()) {
        match parse(line, clock) {
            Err(fault) => problems.push(format!("line {number}: {fault:#}")),
            Ok((_, message)) if message.text.trim().is_empty() => {}
            Ok((session, message)) => {
                let messages = chats.entry(session.clone()).or_default();
                let (first, at) = *seen.entry((session, message.id.clone())).or_insert((number, messages.len()));
                match messages.get(at) {
                    None => messages.push(message),
                    Some(same) if same.text == message.text && same.time == message.time => {}
                    Some(_) => problems.push(format!(
                        "line {number}: line {first} of the same session has the id `{}` too",
                        message.id
                    )),
                }
            }
        }
    }
    let mut chats: Vec<Chat> = chats.into_iter().map(|(name, messages)| Chat { name, messages }).collect();
    chats.iter_mut().for_each(|chat| chat.messages.sort_by_key(|message| message.time));
    chats.sort_by_cached_key(|chat| (chat.messages.first().map(|message| message.time), chat.name.clone()));
    Ok((chats, problems))
}

fn parse(line: &str, clock: &Clock) -> Result<(String, Message)> {
    let object: Map<String, Value> = serde_json::from_str(line).map_err(|fault| {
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
        "user" => Speaker::Owner,
        "assistant" => Speaker::Assistant,
        other => bail!("`role` is `{}`, not user or assistant", text::clip(other, 10)),
    };
    let name = optional("name")?.map(|name| text::one_line(&name)).filter(|name| !name.is_empty());
    let message =
        Message { id: field("id")?, time: time(field("time")?.trim(), clock)?, speaker, name, text: field("text")? };
    ensure!(!message.id.trim().is_empty(), "`id` is empty");
    Ok((field("session")?, message))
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
