//! Gemini's own `streamGenerateContent`.

use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::{UNSIGNED, history, turns};
use super::http::Address;
use super::json::{items, list, number, text};
use super::{Format, Remote};
use crate::{Message, Request, Usage};

pub const FORMAT: Format = Format {
    address: Address {
        path: |base, model| {
            let base = base.trim_end_matches("/openai").trim_end_matches("/v1beta");
            format!("{base}/v1beta/models/{}:streamGenerateContent?alt=sse", model.trim_start_matches("models/"))
        },
        key_header: ("x-goog-api-key", ""),
        headers: &[],
    },
    write,
    read,
    places_options: false,
    takes_tasks: false,
};

fn write(remote: &Remote, request: &Request) -> Value {
    let contents = turns(&history(request), parts).into_iter();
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

fn parts(message: &Message) -> Vec<Value> {
    let said = |text: &str| (!text.is_empty()).then(|| json!({"text": text}));
    match message {
        Message::User { text, images } => {
            let images =
                images.iter().map(|image| json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}}));
            images.chain(said(text)).collect()
        }
        Message::Assistant { text, calls, reasoning } => {
            let mut calls: Vec<_> =
                calls.iter().map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}})).collect();
            if let Some(first) = calls.first_mut() {
                let signature = reasoning.as_ref().and_then(|kept| kept["signature"].as_str());
                first["thoughtSignature"] = signature.unwrap_or(UNSIGNED).into();
            }
            said(text).into_iter().chain(calls).collect()
        }
        Message::Result { name, text, error, .. } => {
            vec![
                json!({"functionResponse": {"name": name, "response": {if *error { "error" } else { "output" }: text}}}),
            ]
        }
    }
}

fn read(draft: &mut Draft, event: &Value) {
    let candidate = &event["candidates"][0];
    for part in items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true) {
        draft.text += text(&part["text"]);
        if let Some(call) = part.get("functionCall") {
            draft.calls.push(DraftCall::whole(&call["id"], &call["name"], &call["args"]));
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
