//! Blanking a log's entries by their ids. Every entry stays valid, and stays in its place.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cut::{Cut, shape};
use crate::session::Event;
use crate::text::{BLANK, is_among};
use crate::workspace::jsonl;

/// The types of entry that make up crab's answer to a message.
const ANSWERS: &str = "assistant tool_result asked steer parcel notice compacted";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Blanks {
    /// The messages whose answer goes whole, the part that is written later included.
    pub turns: BTreeSet<String>,
    /// By [`entry_key`], and then by JSON pointer.
    pub entries: BTreeMap<String, BTreeMap<String, Erase>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Erase {
    Whole,
    Words(Cut),
}

/// A log's lines. One that is damaged is a string.
pub fn entries(text: &str) -> impl Iterator<Item = Value> {
    let parsed = |line: &str| serde_json::from_str(line).ok().filter(Value::is_object).unwrap_or_else(|| line.into());
    text.split_inclusive('\n').map(parsed)
}

/// Names an entry in every copy of its log.
pub fn entry_key(entry: &Value) -> String {
    entry.as_str().map_or_else(|| jsonl::identity(entry), shape)
}

pub fn is_answer(entry: &Value) -> bool {
    entry["type"].as_str().is_some_and(|kind| is_among(kind, ANSWERS))
}

/// Follows a session's log, to tell whose turn each entry belongs to.
#[derive(Default)]
pub struct Turns {
    current: Option<String>,
    /// An imported conversation has none, and a reply there answers the message before it.
    are_logged: bool,
}

impl Turns {
    /// The id of that message.
    pub fn of(&mut self, entry: &Value) -> Option<String> {
        let kind = entry["type"].as_str()?;
        let named = entry[if kind == "message" { "id" } else { "message" }].as_str().map(String::from);
        if kind == "turn" || (kind == "message" && !self.are_logged) {
            (self.current, self.are_logged) = (named.clone(), kind == "turn");
        }
        named.or_else(|| self.current.clone().filter(|_| kind != "notice" && (is_answer(entry) || kind == "decided")))
    }
}

pub(super) fn without<'a>(text: &str, all: impl Iterator<Item = &'a Blanks>) -> Option<String> {
    let all: Vec<&Blanks> = all.collect();
    let (mut turns, mut gone_replies, mut rest) = (Turns::default(), Vec::new(), String::new());
    for (line, before) in text.split_inclusive('\n').zip(entries(text)) {
        let (mut entry, key) = (before.clone(), entry_key(&before));
        for (pointer, erase) in all.iter().filter_map(|blanks| blanks.entries.get(&key)).flatten() {
            erase.make(&mut entry, pointer);
        }
        let turn = turns.of(&before).filter(|_| is_answer(&before));
        if turn.is_some_and(|turn| all.iter().any(|blanks| blanks.turns.contains(&turn))) {
            empty_answer(&mut entry);
            gone_replies.push(before["id"].clone());
        }
        match entry {
            _ if before["type"] == "payload" && gone_replies.contains(&before["reply"]) => {}
            Value::Null => {}
            _ if entry == before => rest += line,
            Value::String(damaged) => rest += &damaged,
            entry => rest += &format!("{entry}\n"),
        }
    }
    (rest != text).then_some(rest)
}

fn empty_answer(entry: &mut Value) {
    let pointers: Vec<String> = Event::shape().fields(entry).into_iter().map(|field| field.pointer).collect();
    pointers.iter().for_each(|pointer| Erase::Whole.make(entry, pointer));
}

impl Erase {
    fn make(&self, entry: &mut Value, pointer: &str) {
        let has_id = entry.get("id").or(entry.get("message")).is_some();
        if pointer == "/reasoning" {
            return drop(entry.as_object_mut().map(|fields| fields.shift_remove("reasoning")));
        }
        let Some(value) = entry.pointer_mut(pointer) else { return };
        let list = pointer.rsplit_once('/').map(|(list, _)| list);
        *value = match (self, &*value) {
            (Self::Words(cut), Value::String(text)) => match cut.made_in(text) {
                Some(blanked) => blanked.into(),
                // Another home blanked other words in it meanwhile, so where these stand is unknown.
                None if has_id && text.matches(BLANK).count() < cut.blanks => BLANK.into(),
                None => return,
            },
            (Self::Words(_), _) => return,
            _ if pointer.is_empty() => Value::Null,
            // An edit and an intent that do nothing.
            _ if list == Some("/ops") => {
                json!({ "path": BLANK, "type": "set", "property": BLANK, "before": null, "after": null })
            }
            _ if matches!(list, Some("/result" | "/intents")) => json!({ "type": "forgotten", "id": BLANK }),
            (_, Value::String(text)) if !text.is_empty() => BLANK.into(),
            (_, Value::Array(_)) => json!([]),
            (_, Value::Object(_)) => json!({}),
            _ => return,
        };
    }
}
