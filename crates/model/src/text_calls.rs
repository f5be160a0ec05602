//! The forms in which models write a tool call as text. Only a call of an offered tool counts.

use crab_store::session::ToolCall;
use serde_json::{Map, Value};

use super::{ToolSpec, call_literals};

/// What opens a call and what, if anything, closes it.
const TAGS: [(&str, &str); 9] = [
    ("<tool_call>", "</tool_call>"),
    ("<tool_calls>", "</tool_calls>"),
    ("<function_call>", "</function_call>"),
    ("<function_calls>", "</function_calls>"),
    ("<function=", "</function>"),
    ("<invoke name=", "</invoke>"),
    ("<|python_tag|>", "<|eom_id|>"),
    ("<|tool_call|>", "<|/tool_call|>"),
    ("[TOOL_CALLS]", "[/TOOL_CALLS]"),
];
const FENCES: [&str; 4] = ["```json", "```tool_call", "```xml", "```\n"];
const NAME_KEYS: [&str; 4] = ["name", "tool", "function", "tool_name"];
const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "input", "params"];
/// Of tags and fences within each other.
const DEEPEST: usize = 6;

pub enum Found<'a> {
    /// With the text that follows them.
    Calls(Vec<ToolCall>, &'a str),
    TooEarly,
    /// A call's tag, with no call in it.
    FalseTag,
    /// Markup that can only be meant as a call, and cannot be read.
    Garbled,
    Nothing,
}

/// Reads the calls that `text` starts with. JSON with no tag counts only where it stands `apart` from a sentence.
pub fn find<'a>(text: &'a str, tools: &[ToolSpec], apart: bool, ended: bool) -> Found<'a> {
    find_within(text, tools, apart, ended, 0)
}

fn find_within<'a>(text: &'a str, tools: &[ToolSpec], apart: bool, ended: bool, depth: usize) -> Found<'a> {
    let undecided = if ended { Found::Nothing } else { Found::TooEarly };
    if tools.is_empty() || depth > DEEPEST {
        return Found::Nothing;
    }
    if TAGS.iter().map(|(open, _)| open).chain(&FENCES).any(|open| open.starts_with(text)) {
        return undecided;
    }
    if let Some((inside, close)) = TAGS.iter().find_map(|(open, close)| Some((text.strip_prefix(open)?, close))) {
        // JSON is read first, since a string in it may hold the closing tag.
        if let Ok((value, after)) = leading_json(inside)
            && let Some(calls) = from_json(&value, tools, true)
        {
            return Found::Calls(calls, after.trim_start().strip_prefix(close).unwrap_or(after));
        }
        if !ended {
            return Found::TooEarly;
        }
        let (inside, after) = inside.split_once(close).unwrap_or((inside, ""));
        return from_markup(inside, tools, depth).map_or(Found::FalseTag, |calls| Found::Calls(calls, after));
    }
    if let Some(inside) = FENCES.iter().find_map(|fence| text.strip_prefix(fence)) {
        return match find_within(inside.trim_start(), tools, true, ended, depth + 1) {
            Found::Calls(calls, after) => Found::Calls(calls, after.trim_start().trim_start_matches("```")),
            other => other,
        };
    }
    match (apart && text.starts_with(['{', '['])).then(|| leading_json(text)) {
        Some(Ok((value, after))) => {
            from_json(&value, tools, false).map_or(Found::Nothing, |calls| Found::Calls(calls, after))
        }
        Some(Err(error)) if error.is_eof() => undecided,
        _ => Found::Nothing,
    }
}

pub fn leading_json(text: &str) -> serde_json::Result<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, text.split_at(values.byte_offset()).1))
}

pub fn from_json(value: &Value, tools: &[ToolSpec], tagged: bool) -> Option<Vec<ToolCall>> {
    if let Value::Array(all) = value {
        let calls: Option<Vec<_>> = all.iter().map(|one| from_json(one, tools, tagged)).collect();
        return Some(calls?.concat()).filter(|calls| !calls.is_empty());
    }
    let mut wrapped = ["tool_calls", "tool_call", "function", "function_call"].iter().map(|key| &value[key]);
    if let Some(inner) = wrapped.find(|inner| inner.is_object() || inner.is_array()) {
        return from_json(inner, tools, tagged);
    }
    let name = NAME_KEYS.iter().find_map(|key| value[key].as_str())?;
    let tool = tools.iter().find(|tool| tool.name == name.trim_start_matches("functions."))?;
    let arguments = match ARGUMENT_KEYS.iter().find_map(|key| value.get(key)) {
        // A tool's description, recited.
        Some(_) if value.get("description").is_some() && !tagged => return None,
        Some(Value::String(text)) => arguments(text),
        Some(Value::Null) => arguments(""),
        Some(given) => given.clone(),
        None if tagged => {
            let beside = value.as_object()?.iter().filter(|(_, field)| *field != name);
            beside.map(|(key, field)| (key.clone(), field.clone())).collect()
        }
        None => return None,
    };
    Some(vec![call(tool, arguments)])
}

/// A name and then its arguments, as JSON or an element each. A call that is broken or cut off keeps its
/// text as its arguments, so that it is refused and asked for again instead of being shown.
fn from_markup(inside: &str, tools: &[ToolSpec], depth: usize) -> Option<Vec<ToolCall>> {
    let inside = inside.trim();
    if inside.starts_with(['{', '[']) {
        let named = inside.split_once("name")?.1.split(['"', '\'']).nth(2)?;
        let tool = tools.iter().find(|tool| tool.name == named)?;
        return Some(vec![call(tool, inside.into())]);
    }
    if inside.starts_with(['<', '`']) {
        let mut all = Vec::new();
        let mut rest = inside;
        while let Found::Calls(calls, after) = find_within(rest, tools, true, true, depth + 1) {
            all.extend(calls);
            rest = after.trim_start();
        }
        return Some(all).filter(|all| !all.is_empty());
    }
    let is_offered = |call: &ToolCall| tools.iter().any(|tool| tool.name == call.name);
    if inside.split_once('(').is_some_and(|(name, _)| tools.iter().any(|tool| tool.name == name)) {
        return Some(call_literals::read(inside)).filter(|calls| !calls.is_empty() && calls.iter().all(is_offered));
    }
    let (name, rest) = inside.split_at(inside.find(['>', '<', '[', '{', '\n']).unwrap_or(inside.len()));
    let tool = tools.iter().find(|tool| tool.name == name.trim().trim_matches('"'))?;
    let rest = rest.trim_start_matches('>').trim_start_matches("[ARGS]").trim();
    let elements = if rest.starts_with('<') { elements(rest, Some(tool)) } else { None };
    Some(vec![call(tool, elements.map_or_else(|| arguments(rest), Value::Object))])
}

/// `<parameter=key>value</parameter>`, `<parameter name="key">…` or `<arg_key>key</arg_key><arg_value>…`.
pub fn elements(mut rest: &str, tool: Option<&ToolSpec>) -> Option<Map<String, Value>> {
    let mut given = Map::new();
    while !rest.is_empty() {
        let (key, (text, after)) = match rest.strip_prefix("<arg_key>") {
            Some(pair) => {
                let (key, value) = pair.split_once("</arg_key>")?;
                (key, value.trim_start().strip_prefix("<arg_value>")?.split_once("</arg_value>")?)
            }
            None => {
                let (key, value) = rest.strip_prefix("<parameter")?.split_once('=')?.1.split_once('>')?;
                (key.trim_start_matches('"'), value.split_once("</parameter>")?)
            }
        };
        let text = text.strip_prefix('\n').and_then(|text| text.strip_suffix('\n')).unwrap_or(text);
        let (key, attributes) = key.split_once('"').unwrap_or((key, ""));
        let is_text = ["string=\"true\"", "type=\"string\""].iter().any(|mark| attributes.contains(mark))
            || tool.is_some_and(|tool| tool.parameters["properties"][key]["type"].to_string().contains("string"));
        given.insert(key.into(), serde_json::from_str(text).ok().filter(|_| !is_text).unwrap_or_else(|| text.into()));
        rest = after.trim_start();
    }
    Some(given)
}

/// An object, or the text as it is if it is not one.
pub fn arguments(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(Value::Object(object)) => Value::Object(object),
        _ if matches!(text.trim(), "" | "null") => Value::Object(Map::new()),
        _ => text.into(),
    }
}

fn call(tool: &ToolSpec, arguments: Value) -> ToolCall {
    ToolCall { id: String::new(), name: tool.name.clone(), arguments }
}
