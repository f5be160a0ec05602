//! The marks that a model was trained to put around its calls. A server that does not know them passes them on as text.
//! Unless they are quoted or spoken of, they are never shown, even if no call can be read from them.

use std::sync::LazyLock;

use crab_store::session::ToolCall;
use regex::Regex;
use serde_json::Value;

use super::text_calls::{self, Found};
use super::{ToolSpec, call_literals};

/// As [`plain`] spells them.
#[rustfmt::skip]
const OPENINGS: [&str; 25] = [
    // DeepSeek, Kimi, Gemma, LFM and Step.
    "<|dsml|", "</|dsml|", "<dsml", "<|tool_calls_", "<|tool_call_", "<|tool_call>", "<|open|>tools", "<|open|>call",
    "<start_function_call>", "```tool_code",
    // gpt-oss.
    "<|channel|>commentaryto=", "<|start|>assistant<|channel|>commentaryto=", "<|start|>assistantto=",
    // Others.
    "<minimax:tool_call>", "<seed:tool_call>", "<longcat_tool_call>", "<dots_function_call>", "<iquest_tool_call>",
    "<ifm|tool_call", "<toolcall>", "<|start_action|>", "<|action_start|>", "<|tools_prefix|>", "[tool_call]", "[tool_request]",
];
/// Characters that are enough to tell any opening.
const HEAD: usize = 64;
const INVOKE: &str = "<invoke name=\"";

/// Each vendor's marks, and the same in the one form that is read. `¦` is a bar in any of its spellings.
#[rustfmt::skip]
const SPELLINGS: [(&str, &str); 8] = [
    ("<(/?)¦DSML¦", "<$1"),
    (r#"<\|open\|>(?:tools)?call tool=("[^"]*")[^<]*<\|sep\|>"#, "<invoke name=$1>"),
    (r#"<\|open\|>argument key=([^<]*)<\|sep\|>"#, "<parameter name=$1>"),
    (r"<\|close\|>argument<\|sep\|>", "</parameter>"),
    (r"<¦tool.call.begin¦>\s*function\s*<¦tool.sep¦>\s*([A-Za-z0-9_./-]+)\s*(?:```(?:json)?)?", r#"<invoke name="$1">"#),
    (r"<¦tool.call.begin¦>\s*([A-Za-z0-9_./-]+)(?::[0-9]+)?\s*<¦tool.(?:sep|call.argument.begin)¦>", r#"<invoke name="$1">"#),
    (r"(?:<\|channel\|>commentary|<\|start\|>assistant) ?to=([A-Za-z0-9_./-]+)[^{]*?<\|message\|>", r#"<invoke name="$1">"#),
    (r"(?:```\s*)?<¦tool.call.end¦>|<\|close\|>call<\|sep\|>|<\|call\|>", "</invoke>"),
];
static RESPELLINGS: LazyLock<[(Regex, &str); 8]> = LazyLock::new(|| {
    SPELLINGS.map(|(marks, form)| (Regex::new(&marks.replace('¦', "[|｜‖ ]*")).expect("tested"), form))
});

/// Nothing, unless `text` starts with such marks or may yet. A call with no marks counts only `apart` from a sentence.
pub fn find(text: &str, tools: &[ToolSpec], apart: bool, ended: bool) -> Option<Found<'static>> {
    let head = plain(text);
    let unmarked = tools.iter().filter(|_| apart).flat_map(|ToolSpec { name, .. }| {
        [format!("[{name}("), format!("call:{name}{{"), format!("call:default_api:{name}{{")]
    });
    let unmarked = Vec::from_iter(unmarked);
    let (marked, unmarked) = (OPENINGS.map(|it| (it, head.as_str())), unmarked.iter().map(|it| (it.as_str(), text)));
    let mut openings = marked.into_iter().chain(unmarked);
    if !openings.clone().any(|(opening, text)| text.starts_with(opening)) {
        let may_yet = !ended && text.chars().nth(HEAD).is_none() && openings.any(|(it, text)| it.starts_with(text));
        return may_yet.then_some(Found::TooEarly);
    }
    Some(match ended.then(|| read(text, tools)) {
        None => Found::TooEarly,
        Some(calls) if calls.is_empty() || tools.is_empty() => Found::Garbled,
        Some(calls) => Found::Calls(calls, ""),
    })
}

/// The start of `text` in one spelling, since servers and models vary the bars, the spaces and the case.
fn plain(text: &str) -> String {
    let plain = text.chars().take(HEAD).filter(|it| *it != ' ').map(|it| match it {
        '｜' | '‖' => '|',
        '▁' => '_',
        other => other.to_ascii_lowercase(),
    });
    plain.collect::<String>().replace("||", "|")
}

/// A call of a tool that was not offered is kept, so that the model is told as it would be after a real call.
fn read(text: &str, tools: &[ToolSpec]) -> Vec<ToolCall> {
    let respelled =
        RESPELLINGS.iter().fold(text.to_owned(), |text, (marks, form)| marks.replace_all(&text, *form).into());
    if respelled.contains(INVOKE) {
        return respelled
            .split(INVOKE)
            .skip(1)
            .map(|call| invoked(call, tools))
            .collect::<Option<_>>()
            .unwrap_or_default();
    }
    let as_json = || {
        text_calls::from_json(
            &text_calls::leading_json(text.get(1 + text.get(1..)?.find(['{', '['])?..)?).ok()?.0,
            tools,
            true,
        )
    };
    let as_function = || match text_calls::find(text.get(text.find("<function=")?..)?, tools, true, true) {
        Found::Calls(calls, _) => Some(calls),
        _ => None,
    };
    Some(call_literals::read(text))
        .filter(|calls| !calls.is_empty())
        .or_else(as_function)
        .or_else(as_json)
        .unwrap_or_default()
}

/// From what follows [`INVOKE`].
fn invoked(text: &str, tools: &[ToolSpec]) -> Option<ToolCall> {
    let (name, rest) = text.split_once('"')?;
    let (name, inside) = (name.trim_start_matches("functions."), rest.split_once('>')?.1.trim_start());
    let tool = tools.iter().find(|tool| tool.name == name);
    let arguments = match (text_calls::leading_json(inside), inside.split_once("</invoke>")) {
        (Ok((object @ Value::Object(_), _)), _) => object,
        (_, Some((inside, _))) => {
            text_calls::elements(inside.trim(), tool).map_or_else(|| inside.into(), Value::Object)
        }
        _ => inside.into(),
    };
    let is_name = !name.is_empty() && name.len() <= 64 && !name.contains(char::is_whitespace);
    is_name.then(|| ToolCall { id: String::new(), name: name.into(), arguments })
}
