//! Gemini's own `streamGenerateContent`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::{UNSIGNED, history, turns};
use super::http::Address;
use super::json::{items, list, number, text};
use super::{Format, Remote};
use crate::{Message, Request, Usage};

pub const FORMAT: Format = Format {
    address: address(|base, model| {
        format!("{}/{}:streamGenerateContent?alt=sse", models(base), model.trim_start_matches("models/"))
    }),
    models: address(|base, _| format!("{}?pageSize=1000", models(base))),
    write,
    read,
    places_options: false,
    takes_tasks: false,
    embeddings: None,
};

/// Their models refuse an id on a call. Later ones match each result to its call by it.
const WITHOUT_IDS: [&str; 2] = ["gemini-1", "gemini-2"];

const fn address(path: fn(&str, &str) -> String) -> Address {
    Address { path, key_header: ("x-goog-api-key", ""), headers: &[] }
}

fn models(base: &str) -> String {
    format!("{}/v1beta/models", base.trim_end_matches("/openai").trim_end_matches("/v1beta"))
}

fn write(remote: &Remote, request: &Request) -> Value {
    let mut history = history(request);
    restore_ids(&mut history, !WITHOUT_IDS.iter().any(|old| remote.name.contains(old)));
    let contents = turns(&history, parts).into_iter();
    let contents =
        contents.map(|(by_model, parts)| json!({"role": if by_model { "model" } else { "user" }, "parts": parts}));
    let tools = request.tools.iter().map(
        |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}),
    );
    let thinking = remote.effort().map(|effort| match effort {
        _ if remote.name.contains("gemini-2") => json!({"thinkingBudget": remote.thinking_budget(request)}),
        "none" => json!({"thinkingLevel": "minimal"}),
        "xhigh" | "max" => json!({"thinkingLevel": "high"}),
        level => json!({"thinkingLevel": level}),
    });
    json!({
        "systemInstruction": (!request.system.is_empty()).then(|| json!({"parts": [{"text": request.system}]})),
        "tools": (!request.tools.is_empty()).then(|| json!([{"functionDeclarations": list(tools)}])),
        "contents": list(contents),
        "generationConfig": {
            "maxOutputTokens": remote.limit(request),
            "temperature": remote.settings.temperature,
            "thinkingConfig": thinking,
            "responseMimeType": request.schema.as_ref().map(|_| "application/json"),
            "responseJsonSchema": remote.schema(request),
        },
    })
}

/// Gives calls and results the ids that the model made, where crab has replaced them, or none if none is `wanted`.
fn restore_ids(history: &mut [Message], wanted: bool) {
    let mut own_ids = HashMap::new();
    for message in history {
        match message {
            Message::Assistant { calls, reasoning, .. } => {
                for (place, call) in calls.iter_mut().enumerate() {
                    let own =
                        reasoning.as_ref().and_then(|kept| kept["ids"][place].as_str()).filter(|id| !id.is_empty());
                    let id = if wanted { own.unwrap_or(&call.id).to_owned() } else { String::new() };
                    own_ids.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
            }
            Message::Result { call, .. } => *call = own_ids.remove(call).unwrap_or_default(),
            Message::User { .. } => {}
        }
    }
}

fn parts(message: &Message) -> Vec<Value> {
    let identified = |id: &str, mut fields: Value| {
        if !id.is_empty() {
            fields["id"] = id.into();
        }
        fields
    };
    let said = |text: &str| (!text.is_empty()).then(|| json!({"text": text}));
    match message {
        Message::User { text, images } => {
            let images =
                images.iter().map(|image| json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}}));
            images.chain(said(text)).collect()
        }
        Message::Assistant { text, calls, reasoning } => {
            let mut calls: Vec<_> =
                calls.iter().map(|call| json!({"functionCall": identified(&call.id, json!({"name": call.name, "args": call.arguments}))})).collect();
            if let Some(first) = calls.first_mut() {
                let signature = reasoning.as_ref().and_then(|kept| kept["signature"].as_str());
                first["thoughtSignature"] = signature.unwrap_or(UNSIGNED).into();
            }
            said(text).into_iter().chain(calls).collect()
        }
        Message::Result { call, name, text, error } => {
            let result = json!({"name": name, "response": {if *error { "error" } else { "output" }: text}});
            vec![json!({"functionResponse": identified(call, result)})]
        }
    }
}

fn read(draft: &mut Draft, event: &Value) {
    let candidate = &event["candidates"][0];
    for part in items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true) {
        draft.text += text(&part["text"]);
        if let Some(call) = part.get("functionCall") {
            draft.calls.push(DraftCall::whole(&call["id"], &call["name"], &call["args"]));
            draft.kept("ids").push(call["id"].clone());
            if let Some(signature) = part.get("thoughtSignature") {
                draft.reasoning.entry("signature").or_insert(signature.clone());
            }
        }
    }
    draft.stop(&candidate["finishReason"]);
    if let Some(why) = event["promptFeedback"]["blockReason"].as_str() {
        draft.decline(why);
    }
    if let Some(counts) = event.get("usageMetadata") {
        draft.usage = Usage {
            input: number(&counts["promptTokenCount"]),
            cached: number(&counts["cachedContentTokenCount"]),
            output: number(&counts["candidatesTokenCount"]) + number(&counts["thoughtsTokenCount"]),
            ..Usage::default()
        };
    }
}
