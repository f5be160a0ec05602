//! `/chat/completions`, as OpenAI and most others speak it.

use crab_store::config::Dialect;
use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::{UNSIGNED, history};
use super::http::{Address, MODELS};
use super::json::{cost, extend, items, list, merge, number, text, without_nulls};
use super::{Format, Remote};
use crate::{Message, Request, ToolSpec, Usage};

pub const FORMAT: Format = Format {
    address: Address::bearer(|base, _| format!("{}/chat/completions", base.trim_end_matches("/chat/completions"))),
    models: MODELS,
    write,
    read,
    places_options: false,
    takes_tasks: true,
    embeddings: Some(super::http::EMBEDDINGS),
};

fn write(remote: &Remote, request: &Request) -> Value {
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let history = history(request);
    let messages = system.into_iter().chain(history.iter().map(|message| write_message(remote, message)));
    let schema = remote.schema(request).zip(request.schema.as_ref()).map(|(json, schema)| {
        json!({"type": "json_schema", "json_schema": {"name": schema.name, "strict": true, "schema": json}})
    });
    let mut body = json!({
        "model": remote.name,
        "messages": list(messages),
        "tools": list(request.tools.iter().map(write_tool)),
        "response_format": schema,
        "temperature": remote.settings.temperature,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    body[if reasons(&remote.name) { "max_completion_tokens" } else { "max_tokens" }] = remote.limit(request).into();
    let effort = remote.effort();
    let particular = match remote.vendor.dialect {
        Dialect::OpenRouter => json!({
            "reasoning": effort.map(|effort| json!({"effort": effort})),
            "provider": schema.map(|_| json!({"require_parameters": true})),
            "cache_control": remote.name.starts_with("anthropic/").then(|| json!({"type": "ephemeral"})),
        }),
        Dialect::DeepSeek if effort == Some("none") => json!({"thinking": {"type": "disabled"}}),
        Dialect::Template if effort == Some("none") => json!({"chat_template_kwargs": {"enable_thinking": false}}),
        // These refuse tools and reasoning together here.
        _ if gpt_generation(&remote.name) >= (5, 4) && !request.tools.is_empty() => json!({"reasoning_effort": "none"}),
        _ => json!({"reasoning_effort": effort}),
    };
    merge(&mut body, particular);
    body
}

/// Whether this is one of OpenAI's reasoning models.
pub fn reasons(name: &str) -> bool {
    gpt_generation(name) >= (5, 0)
}

/// `(5, 4)` for `gpt-5.4-mini`. The o-series counts as the first of generation 5, and other makers' models as none.
pub fn gpt_generation(name: &str) -> (u32, u32) {
    let version = name.strip_prefix("gpt-").and_then(|rest| rest.split('-').next()).unwrap_or_default();
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    match name.as_bytes() {
        [b'o', b'1'..=b'9', ..] => (5, 0),
        // Azure writes 3.5 as 35.
        _ => (major.parse().ok().filter(|major| *major != 35).unwrap_or(0), minor.parse().unwrap_or(0)),
    }
}

pub fn write_tool(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": tool})
}

fn write_message(remote: &Remote, message: &Message) -> Value {
    match message {
        Message::User { text, images } if images.is_empty() => json!({"role": "user", "content": text}),
        Message::User { text, images } => {
            let images =
                images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
            json!({"role": "user", "content": list(images.chain([json!({"type": "text", "text": text})]))})
        }
        Message::Result { call, text, .. } => json!({"role": "tool", "tool_call_id": call, "content": text}),
        Message::Assistant { text, calls, reasoning } => {
            let kept = reasoning.as_ref().unwrap_or(&Value::Null);
            let calls = calls.iter().enumerate().map(|(index, call)| {
                let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
                let mut call = json!({"id": call.id, "type": "function", "function": function});
                let unsigned =
                    remote.name.starts_with("gemini").then(|| json!({"google": {"thought_signature": UNSIGNED}}));
                if let Some(signature) = kept.get("extra_content").cloned().or(unsigned).filter(|_| index == 0) {
                    call["extra_content"] = signature;
                }
                call
            });
            // DeepSeek wants this field even on what another model wrote.
            let wanted =
                (remote.vendor.dialect == Dialect::DeepSeek || remote.name.starts_with("deepseek-v")).then_some("");
            without_nulls(json!({
                "role": "assistant",
                "content": text,
                "tool_calls": list(calls),
                "reasoning_content": kept["reasoning_content"].as_str().or(wanted),
                "reasoning_details": kept["reasoning_details"],
            }))
        }
    }
}

fn read(draft: &mut Draft, event: &Value) {
    let choice = &event["choices"][0];
    let delta =
        [&choice["delta"], &choice["message"]].into_iter().find(|part| part.is_object()).unwrap_or(&Value::Null);
    draft.text += text(&delta["content"]);
    draft.text.extend(items(&delta["content"]).iter().map(|part| text(&part["text"])));
    items(&delta["tool_calls"]).iter().for_each(|part| read_call(draft, part));
    if let Some(thought) = delta["reasoning_content"].as_str().filter(|thought| !thought.is_empty()) {
        extend(draft.reasoning.entry("reasoning_content").or_insert(Value::Null), thought);
    }
    items(&delta["reasoning_details"]).iter().for_each(|detail| read_detail(draft, detail));
    if !text(&delta["refusal"]).is_empty() {
        draft.decline("refusal");
    }
    draft.is_from_ollama |= event["system_fingerprint"] == "fp_ollama";
    draft.stop(&choice["finish_reason"]);
    draft.last = choice["message"].is_object() && choice["delta"].is_null();
    if let Some(usage) = [&event["usage"], &event["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
        let (input, details) = (number(&usage["prompt_tokens"]), &usage["prompt_tokens_details"]);
        draft.usage = Usage {
            input,
            cached: number(&details["cached_tokens"]).max(number(&usage["prompt_cache_hit_tokens"])),
            cache_writes: number(&details["cache_write_tokens"]).max(number(&details["cache_creation_input_tokens"])),
            // Some count the reasoning only in the total.
            output: number(&usage["completion_tokens"]).max(number(&usage["total_tokens"]).saturating_sub(input)),
            cost: cost(usage),
        };
    }
}

/// A whole call or a fragment of one. Servers leave out `index`, or give every call the same one or the same id.
fn read_call(draft: &mut Draft, part: &Value) {
    let (id, name) = (text(&part["id"]), text(&part["function"]["name"]));
    let (index, arguments) = (part["index"].as_u64(), &part["function"]["arguments"]);
    let open = draft.calls.iter().rposition(|call| index.is_none() || call.index == index);
    let continued = open.filter(|open| {
        let call = &draft.calls[*open];
        let whole = || {
            call.arguments.trim_end().ends_with('}')
                && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
        };
        let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
        let starts_anew = id.is_empty() || !(arguments.is_null() || arguments == "");
        name.is_empty() || call.name.is_empty() || !(other_id || name != call.name || starts_anew && whole())
    });
    let at = continued.unwrap_or_else(|| {
        draft.calls.push(DraftCall { index, ..Default::default() });
        draft.calls.len() - 1
    });
    let call = &mut draft.calls[at];
    for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
        if field.is_empty() {
            *field = value.into();
        }
    }
    match arguments {
        Value::Null => {}
        Value::String(fragment) => call.arguments += fragment,
        whole => call.arguments = whole.to_string(),
    }
    if let Some(signature) = part.get("extra_content") {
        draft.reasoning.entry("extra_content").or_insert(signature.clone());
    }
}

/// OpenRouter streams a block of reasoning in pieces, and wants it back whole.
fn read_detail(draft: &mut Draft, piece: &Value) {
    let details = draft.kept("reasoning_details");
    let same = |last: &&mut Value| last["type"] == piece["type"] && last["index"] == piece["index"];
    match (details.last_mut().filter(same), piece.as_object()) {
        (Some(last @ Value::Object(_)), Some(fields)) if piece.get("data").is_none() => {
            for (key, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
                match key.as_str() {
                    "text" | "summary" => extend(&mut last[key], text(value)),
                    _ => last[key] = value.clone(),
                }
            }
        }
        _ => details.push(piece.clone()),
    }
}
