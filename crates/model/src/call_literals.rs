//! Calls that are written as code: Python's `weather(city="Faro")`, and Gemma's `call:weather{city:<|"|>Faro<|"|>}`.

use std::sync::LazyLock;

use crab_store::session::ToolCall;
use regex::{Captures, Regex};
use serde_json::Value;

/// The parts that JSON spells otherwise. A quoted text is matched whole, so that nothing in it is taken for one.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    let texts =
        r#"<\|"\|>(?<raw>.*?)<\|"\|>|<escape>(?<escaped>.*?)<escape>|"(?:\\.|[^"\\])*"|'(?<single>(?:\\.|[^'\\])*)'"#;
    Regex::new(&format!(r"(?s){texts}|(?<key>[A-Za-z_][A-Za-z0-9_-]*) *[:=]|True|False|None|[()]")).expect("tested")
});
/// What may stand before a call's name, and the name.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:<[^>]*>|```[a-z_]*|[\s\[\],}]|print\{|"[a-z_]+":|[a-z_]+\.)*([A-Za-z0-9_/-]+)\{"#)
        .expect("tested")
});

/// The calls that `text` starts with. One that is broken keeps the text as its arguments, and so is refused.
pub fn read(text: &str) -> Vec<ToolCall> {
    let json = PART.replace_all(text, as_json);
    let (mut calls, mut rest) = (Vec::new(), &*json);
    while let Some(name) = HEAD.captures(rest).and_then(|head| head.get(1)) {
        let arguments = rest.split_at(name.end()).1;
        let mut values = serde_json::Deserializer::from_str(arguments).into_iter::<Value>();
        let read = values.next().and_then(Result::ok);
        rest = if read.is_some() { arguments.split_at(values.byte_offset()).1 } else { "" };
        calls.push(ToolCall { id: String::new(), name: name.as_str().into(), arguments: read.unwrap_or(text.into()) });
    }
    calls
}

fn as_json(part: &Captures<'_>) -> String {
    if let Some(raw) = part.name("raw").or(part.name("escaped")) {
        return Value::from(raw.as_str()).to_string();
    }
    if let Some(single) = part.name("single") {
        let pieces =
            single.as_str().split(r"\\").map(|it| it.replace(r"\'", "'").replace("\\\"", "\"").replace('"', "\\\""));
        return format!("\"{}\"", Vec::from_iter(pieces).join(r"\\"));
    }
    match (part.name("key"), &part[0]) {
        (Some(key), _) => format!("\"{}\":", key.as_str()),
        (_, "(") => "{".into(),
        (_, ")") => "}".into(),
        (_, "None") => "null".into(),
        (_, word @ ("True" | "False")) => word.to_lowercase(),
        (_, quoted) => quoted.into(),
    }
}
