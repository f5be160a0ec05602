//! OpenAI's `/responses`, where its newer models can both reason and call tools.

use crab_store::config::Service;
use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::history;
use super::http::{Address, MODELS};
use super::json::{cost, items, list, number, text, without_nulls};
use super::{Format, Remote, openai};
use crate::{Message, Request, Usage};

pub const FORMAT: Format = Format {
    address: Address::bearer(|base, _| format!("{}/responses", base.trim_end_matches("/responses"))),
    models: MODELS,
    write,
    read,
    places_options: false,
    takes_tasks: true,
    embeddings: Some(super::http::EMBEDDINGS),
};

/// Stands between the messages of one answer.
const BREAK: &str = "\n\n";

/// Whether a provider of kind `openai` is spoken to in this way after all.
pub fn is_needed(service: &Service, model: &str) -> bool {
    service.usual_url && service.vendor.name == "openai" && openai::reasons(model)
}

fn write(remote: &Remote, request: &Request) -> Value {
    // Strict is the default here, and would make every optional parameter required.
    let tools = request.tools.iter().map(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
    });
    let format = remote.schema(request).zip(request.schema.as_ref()).map(|(json, schema)| {
        json!({"format": {"type": "json_schema", "name": schema.name, "strict": true, "schema": json}})
    });
    json!({
        "model": remote.name,
        "instructions": (!request.system.is_empty()).then_some(&request.system),
        "tools": list(tools),
        "input": list(history(request).iter().flat_map(|message| write_items(remote, message))),
        "text": format,
        "max_output_tokens": remote.limit(request),
        "temperature": remote.settings.temperature,
        "reasoning": remote.effort().map(|effort| json!({"effort": effort})),
        // The conversation is not left with OpenAI, so its reasoning has to travel with it.
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "stream": true,
    })
}

fn write_items(remote: &Remote, message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, images } => {
            let images = images.iter().map(|image| json!({"type": "input_image", "image_url": image.data_url()}));
            vec![json!({"role": "user", "content": list(images.chain([json!({"type": "input_text", "text": text})]))})]
        }
        Message::Assistant { text, calls, reasoning } => {
            let thoughts = reasoning.iter().flat_map(|kept| items(&kept["encrypted"]));
            let thoughts =
                thoughts.map(|sealed| json!({"type": "reasoning", "summary": [], "encrypted_content": sealed}));
            // These models stop early if what they said on the way looks like a final answer.
            let usual = if calls.is_empty() { "final_answer" } else { "commentary" };
            let usual = (openai::gpt_generation(&remote.name) >= (5, 3)).then_some(usual);
            let said = phases(text, reasoning.as_ref().map_or(&[], |kept| items(&kept["phases"]))).into_iter();
            let said = said.filter(|(text, _)| !text.is_empty()).map(|(text, phase)| {
                without_nulls(
                    json!({"type": "message", "role": "assistant", "content": text, "phase": phase.or(usual)}),
                )
            });
            let calls = calls.iter().map(|call| {
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments.to_string()})
            });
            thoughts.chain(said).chain(calls).collect()
        }
        Message::Result { call, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call, "output": text})]
        }
    }
}

/// The messages that an answer was joined from, each with its phase. If the text has changed since, they stay joined.
fn phases<'a>(mut rest: &'a str, kept: &'a [Value]) -> Vec<(&'a str, Option<&'a str>)> {
    let (mut messages, mut start) = (Vec::new(), 0);
    for message in kept.split_last().map_or(&[][..], |(_, earlier)| earlier) {
        let length = (number(&message["end"]) as usize).saturating_sub(start);
        let Some((said, after)) = rest.split_at_checked(length) else { break };
        let Some(after) = after.strip_prefix(BREAK) else { break };
        messages.push((said, message["phase"].as_str()));
        (rest, start) = (after, start + length + BREAK.len());
    }
    messages.push((rest, kept.last().and_then(|last| last["phase"].as_str())));
    messages
}

fn read_item(draft: &mut Draft, item: &Value) {
    match text(&item["type"]) {
        "function_call" => draft.calls.push(DraftCall::whole(&item["call_id"], &item["name"], &item["arguments"])),
        "reasoning" if item["encrypted_content"].is_string() => {
            draft.kept("encrypted").push(item["encrypted_content"].clone())
        }
        "message" if item["phase"].is_string() => {
            let end = draft.text.len();
            draft.kept("phases").push(json!({"phase": item["phase"], "end": end}));
        }
        _ => {}
    }
}

fn add_text(draft: &mut Draft, more: &str) {
    let ended = draft.reasoning.get("phases").and_then(|phases| items(phases).last());
    if !more.is_empty() && ended.is_some_and(|last| last["end"] == draft.text.len() && !draft.text.is_empty()) {
        draft.text += BREAK;
    }
    draft.text += more;
}

fn read(draft: &mut Draft, event: &Value) {
    let is_unstreamed = event["object"] == "response";
    let response = if is_unstreamed { event } else { &event["response"] };
    for item in items(&event["output"]) {
        let parts = items(&item["content"]).iter().filter(|part| part["type"] == "output_text");
        parts.for_each(|part| add_text(draft, text(&part["text"])));
        read_item(draft, item);
    }
    match text(&event["type"]) {
        "response.output_text.delta" => add_text(draft, text(&event["delta"])),
        "response.refusal.delta" | "response.refusal.done" => draft.decline("refusal"),
        "response.output_item.done" => read_item(draft, &event["item"]),
        kind if is_unstreamed || ["response.completed", "response.incomplete"].contains(&kind) => {
            draft.stop(&response["incomplete_details"]["reason"]);
            draft.last = true;
            let counts = &response["usage"];
            draft.usage = Usage {
                input: number(&counts["input_tokens"]),
                cached: number(&counts["input_tokens_details"]["cached_tokens"]),
                cache_writes: number(&counts["input_tokens_details"]["cache_write_tokens"]),
                output: number(&counts["output_tokens"]),
                cost: cost(counts),
            };
        }
        _ => {}
    }
}
