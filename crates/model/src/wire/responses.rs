//! OpenAI's `/responses`, where its newer models can both reason and call tools.

use crab_store::config::Service;
use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::history;
use super::http::Address;
use super::json::{cost, items, list, number, text};
use super::{Format, Remote, openai};
use crate::{Message, Request, Usage};

pub const FORMAT: Format = Format {
    address: Address::bearer(|base, _| format!("{}/responses", base.trim_end_matches("/responses"))),
    write,
    read,
    places_options: false,
    takes_tasks: true,
};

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
        "input": list(history(request).iter().flat_map(write_items)),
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

fn write_items(message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, images } => {
            let images = images.iter().map(|image| json!({"type": "input_image", "image_url": image.data_url()}));
            vec![json!({"role": "user", "content": list(images.chain([json!({"type": "input_text", "text": text})]))})]
        }
        Message::Assistant { text, calls, reasoning } => {
            let thoughts = reasoning.iter().flat_map(|kept| items(&kept["encrypted"]));
            let thoughts =
                thoughts.map(|sealed| json!({"type": "reasoning", "summary": [], "encrypted_content": sealed}));
            let said = (!text.is_empty()).then(|| json!({"role": "assistant", "content": text}));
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

fn read(draft: &mut Draft, event: &Value) {
    let (item, response) = (&event["item"], &event["response"]);
    match (text(&event["type"]), text(&item["type"])) {
        ("response.output_text.delta", _) => draft.text += text(&event["delta"]),
        ("response.refusal.delta" | "response.refusal.done", _) => draft.decline("refusal"),
        ("response.output_item.done", "function_call") => {
            draft.calls.push(DraftCall::whole(&item["call_id"], &item["name"], &item["arguments"]));
        }
        ("response.output_item.done", "reasoning") if item["encrypted_content"].is_string() => {
            draft.kept("encrypted").push(item["encrypted_content"].clone());
        }
        ("response.completed" | "response.incomplete", _) => {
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
