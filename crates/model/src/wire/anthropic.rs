//! Anthropic's `/v1/messages`.

use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::{history, turns};
use super::http::Address;
use super::json::{cost, extend, items, list, number, text};
use super::{Format, Remote};
use crate::{Message, Request};

pub const FORMAT: Format = Format {
    address: address(|base, _| format!("{}/messages", root(base))),
    models: address(|base, _| format!("{}/models?limit=1000", root(base))),
    write,
    read,
    places_options: false,
    takes_tasks: false,
    embeddings: None,
};

/// Models up to 4.5 think to a budget of tokens. Later ones refuse that, and take an effort.
const BUDGETED: [&str; 5] = ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];
const LEAST_BUDGET: usize = 1024;

const fn address(path: fn(&str, &str) -> String) -> Address {
    Address { path, key_header: ("x-api-key", ""), headers: &[("anthropic-version", "2023-06-01")] }
}

fn root(base: &str) -> String {
    format!("{}/v1", base.trim_end_matches("/messages").trim_end_matches("/v1"))
}

fn write(remote: &Remote, request: &Request) -> Value {
    let history = history(request);
    let mut turns = turns(&history, blocks);
    // A job's prompt is not sent twice, so caching it would only cost the surcharge.
    let cache = (!request.tools.is_empty() || history.len() > 1).then(|| json!({"type": "ephemeral"}));
    let mut system = json!({"type": "text", "text": request.system});
    if let Some(cache) = cache {
        system["cache_control"] = cache.clone();
        // The earlier mark is where the last request ended, however many blocks have come since.
        for (_, blocks) in turns.iter_mut().rev().filter(|(by_model, _)| !by_model).take(2) {
            blocks.last_mut().into_iter().for_each(|block| block["cache_control"] = cache.clone());
        }
    }
    let (thinking, effort) = thinking(remote, request, &history);
    let format = remote.schema(request).map(|schema| json!({"type": "json_schema", "schema": schema}));
    let tools = request
        .tools
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let messages = turns
        .into_iter()
        .map(|(by_model, blocks)| json!({"role": if by_model { "assistant" } else { "user" }, "content": blocks}));
    json!({
        "model": remote.name,
        "max_tokens": remote.limit(request),
        "tools": list(tools),
        "system": (!request.system.trim().is_empty()).then_some([system]),
        "messages": list(messages),
        "temperature": remote.settings.temperature,
        "thinking": thinking,
        "output_config": (effort.is_some() || format.is_some()).then(|| json!({"effort": effort, "format": format})),
        "stream": true,
    })
}

fn thinking<'a>(remote: &'a Remote, request: &Request, history: &[Message]) -> (Value, Option<&'a str>) {
    match remote.effort() {
        None => (Value::Null, None),
        Some("none") => (json!({"type": "disabled"}), None),
        Some(_) if BUDGETED.iter().any(|part| remote.name.contains(part)) => {
            // Thinking cannot start in a turn that began without it, as another model's did.
            let turn = history.rsplit(|message| matches!(message, Message::User { .. })).next().unwrap_or_default();
            let begun_without = matches!(turn.first(), Some(Message::Assistant { reasoning: None, .. }));
            let budget = remote.thinking_budget(request).max(LEAST_BUDGET);
            let possible = !begun_without && budget < remote.limit(request);
            (possible.then(|| json!({"type": "enabled", "budget_tokens": budget})).into(), None)
        }
        Some(effort) => (json!({"type": "adaptive"}), Some(if effort == "minimal" { "low" } else { effort })),
    }
}

fn blocks(message: &Message) -> Vec<Value> {
    let said = |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    match message {
        Message::User { text, images } => {
            let sources = images
                .iter()
                .map(|image| json!({"type": "base64", "media_type": image.media_type, "data": image.base64}));
            sources.map(|source| json!({"type": "image", "source": source})).chain(said(text)).collect()
        }
        Message::Assistant { text, calls, reasoning } => {
            let thinking = reasoning.iter().flat_map(|kept| items(&kept["thinking"])).cloned();
            let calls = calls
                .iter()
                .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}));
            thinking.chain(said(text)).chain(calls).collect()
        }
        Message::Result { call, text, error, .. } => {
            vec![json!({"type": "tool_result", "tool_use_id": call, "content": text, "is_error": error})]
        }
    }
}

fn read(draft: &mut Draft, event: &Value) {
    let delta = &event["delta"];
    match text(&event["type"]) {
        "message_start" => read_usage(draft, &event["message"]["usage"]),
        "content_block_start" => start_block(draft, &event["content_block"], event["index"].as_u64()),
        "content_block_delta" => {
            draft.text += text(&delta["text"]);
            if let Some(call) = draft.calls.iter_mut().find(|call| call.index == event["index"].as_u64()) {
                call.arguments += text(&delta["partial_json"]);
            }
            if let Some(block) = draft.reasoning.get_mut("thinking").and_then(|all| all.as_array_mut()?.last_mut()) {
                for field in ["thinking", "signature"].into_iter().filter(|field| delta[field].is_string()) {
                    extend(&mut block[field], text(&delta[field]));
                }
            }
        }
        "message_delta" => {
            draft.stop(&delta["stop_reason"]);
            read_usage(draft, &event["usage"]);
        }
        "message_stop" => draft.last = true,
        // A proxy that does not stream.
        "message" => {
            items(&event["content"]).iter().for_each(|block| start_block(draft, block, None));
            draft.stop(&event["stop_reason"]);
            read_usage(draft, &event["usage"]);
        }
        _ => {}
    }
}

fn start_block(draft: &mut Draft, block: &Value, index: Option<u64>) {
    match text(&block["type"]) {
        "text" => draft.text += text(&block["text"]),
        "thinking" | "redacted_thinking" => draft.kept("thinking").push(block.clone()),
        "tool_use" => {
            let given = block["input"].as_object().filter(|input| !input.is_empty());
            let arguments = given.map(|_| block["input"].to_string()).unwrap_or_default();
            let [id, name] = ["id", "name"].map(|field| text(&block[field]).into());
            draft.calls.push(DraftCall { index, id, name, arguments });
        }
        _ => {}
    }
}

/// The counts are running totals, and `input_tokens` leaves out what the cache read or wrote.
fn read_usage(draft: &mut Draft, counts: &Value) {
    let usage = &mut draft.usage;
    let fresh = (usage.input - usage.cached - usage.cache_writes).max(number(&counts["input_tokens"]));
    usage.cached = usage.cached.max(number(&counts["cache_read_input_tokens"]));
    usage.cache_writes = usage.cache_writes.max(number(&counts["cache_creation_input_tokens"]));
    usage.input = fresh + usage.cached + usage.cache_writes;
    usage.output = usage.output.max(number(&counts["output_tokens"]));
    usage.cost = cost(counts).or(usage.cost);
}
