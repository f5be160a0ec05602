//! What each vendor refuses.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{KEY, Wire};

pub const THOUGHT: &str = "Let me think it over.";
pub const SIGNATURE: &str = "c2lnbmVk";

type Verdict = Result<(), String>;

fn need(holds: bool, refusal: &str) -> Verdict {
    if holds { Ok(()) } else { Err(refusal.into()) }
}

fn all(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Only these fields, none of them null or an empty list.
fn only(object: &Value, known: &str) -> Verdict {
    object.as_object().ok_or("an object was expected")?.iter().try_for_each(|(key, value)| {
        let fine = known.split(' ').any(|known| known == key) && !value.is_null() && *value != json!([]);
        need(fine, &format!("bad field {key}: {value}"))
    })
}

fn legal(name: &Value) -> Verdict {
    let name = name.as_str().unwrap_or_default();
    let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    need(plain && (1..=64).contains(&name.len()), &format!("bad id or name `{name}`"))
}

fn strict(schema: &Value, refused: &[&str]) -> Verdict {
    let names: Value = schema["properties"].as_object().ok_or("no properties")?.keys().cloned().collect();
    need(schema["required"] == names && schema["additionalProperties"] == false, "the schema is not strict")?;
    need(!refused.iter().any(|keyword| schema.to_string().contains(&format!("\"{keyword}\""))), "unsupported keyword")
}

/// Calls that wait for their results.
#[derive(Default)]
struct Pending(Vec<Value>);

impl Pending {
    fn call(&mut self, id: &Value, name: &Value) -> Verdict {
        self.0.push(id.clone());
        legal(id).and(legal(name))
    }

    fn result(&mut self, id: &Value) -> Verdict {
        self.0.remove(self.0.iter().position(|waiting| waiting == id).ok_or("a result has no call")?);
        Ok(())
    }

    fn none(&self) -> Verdict {
        need(self.0.is_empty(), "a call has no result")
    }
}

pub fn check(wire: Wire, uri: &str, headers: &HeaderMap, body: &Value) -> Verdict {
    let bearer = ("authorization", format!("Bearer {KEY}"));
    let (path, (name, key), verdict) = match wire {
        Wire::Anthropic => {
            need(headers.get("anthropic-version").is_some_and(|version| version == "2023-06-01"), "no version")?;
            ("/v1/messages", ("x-api-key", KEY.into()), anthropic(body))
        }
        Wire::Gemini => {
            ("/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse", ("x-goog-api-key", KEY.into()), gemini(body))
        }
        Wire::Ollama => ("/api/chat", bearer, ollama(body)),
        Wire::Responses => ("/v1/responses", bearer, responses(body)),
        Wire::Generic if body.get("input").is_some() => ("/v1/embeddings", bearer, only(body, "model input")),
        Wire::Generic if body.get("query").is_some() => ("/v1/rerank", bearer, only(body, "model query documents")),
        _ => ("/v1/chat/completions", bearer, chat(wire, body)),
    };
    need(uri == path, &format!("no such path: {uri}"))?;
    need(headers.get(name).map_or(wire == Wire::Generic, |given| *given == key), "wrong or missing key")?;
    verdict
}

fn chat(wire: Wire, body: &Value) -> Verdict {
    let (fields, replayed) = match wire {
        Wire::OpenAi => ("max_completion_tokens reasoning_effort response_format", ""),
        Wire::DeepSeek => ("max_tokens temperature thinking reasoning_effort", "reasoning_content"),
        Wire::OpenRouter => {
            ("max_tokens temperature response_format provider reasoning cache_control", "reasoning_details")
        }
        _ => ("max_tokens temperature response_format reasoning_effort seed", ""),
    };
    only(body, &format!("model messages tools stream stream_options {fields}"))?;
    need(body["stream"] == true && body["stream_options"]["include_usage"] == true, "no stream with usage")?;
    let tools = body.get("tools").is_some();
    need(
        wire != Wire::OpenAi || !tools || body["reasoning_effort"] == "none",
        "tools and reasoning do not go together",
    )?;
    if let Some(format) = body.get("response_format") {
        legal(&format["json_schema"]["name"])?;
        strict(&format["json_schema"]["schema"], if wire == Wire::Generic { &[] } else { &["maxLength"] })?;
        need(wire != Wire::OpenRouter || body["provider"]["require_parameters"] == true, "it may be ignored")?;
    }
    let mut pending = Pending::default();
    for message in all(&body["messages"]) {
        only(message, &format!("role content tool_calls tool_call_id {replayed}"))?;
        if message["role"] == "tool" { pending.result(&message["tool_call_id"]) } else { pending.none() }?;
        need(message["content"] != "" || message.get("tool_calls").is_some(), "an empty message")?;
        let owes_thought = wire == Wire::DeepSeek && tools && message["role"] == "assistant";
        need(!owes_thought || message["reasoning_content"].is_string(), "reasoning_content must be passed back")?;
        let signed = json!([{"type": "reasoning.text", "index": 0, "text": THOUGHT, "signature": SIGNATURE}]);
        need(message.get("reasoning_details").is_none_or(|details| *details == signed), "the details were changed")?;
        for call in all(&message["tool_calls"]) {
            pending.call(&call["id"], &call["function"]["name"])?;
            need(call["function"]["arguments"].as_str().is_some_and(is_json_object), "arguments are not JSON")?;
        }
    }
    pending.none()
}

fn is_json_object(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|value| value.is_object())
}

fn responses(body: &Value) -> Verdict {
    only(body, "model instructions input tools text max_output_tokens reasoning store include stream")?;
    need(all(&body["tools"]).iter().all(|tool| tool["name"].is_string() && tool["strict"] == false), "bad tool")?;
    body.get("text").map_or(Ok(()), |text| strict(&text["format"]["schema"], &["maxLength"]))?;
    let mut pending = Pending::default();
    all(&body["input"]).iter().try_for_each(|item| match item["type"].as_str() {
        _ if item.get("id").is_some() => Err("items are not kept when store is false".into()),
        Some("reasoning") => {
            need(item["encrypted_content"] == SIGNATURE && item["summary"].is_array(), "bad reasoning")
        }
        Some("function_call") => {
            need(item["arguments"].as_str().is_some_and(is_json_object), "arguments are not JSON")?;
            pending.call(&item["call_id"], &item["name"])
        }
        Some("function_call_output") => pending.result(&item["call_id"]),
        _ => pending.none().and(only(item, "type role content phase")),
    })?;
    pending.none()
}

/// The signature of thinking that follows the first `messages` messages of this request.
pub fn binding(body: &Value, messages: usize) -> String {
    let before = json!([body["tools"], body["system"], Vec::from_iter(all(&body["messages"]).iter().take(messages))]);
    let mut hasher = DefaultHasher::new();
    before.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "").hash(&mut hasher);
    hasher.finish().to_string()
}

fn anthropic(body: &Value) -> Verdict {
    only(body, "model max_tokens tools system messages thinking output_config stream")?;
    need(body["max_tokens"].is_u64(), "max_tokens is required")?;
    need(body.to_string().matches("cache_control").count() <= 4, "at most 4 blocks with cache_control")?;
    let is_old = body["model"] == "claude-haiku-4-5";
    need(body["thinking"]["type"] != if is_old { "adaptive" } else { "enabled" }, "wrong kind for this model")?;
    body.get("output_config").map_or(Ok(()), |config| only(config, "effort format"))?;
    let schema = body["output_config"]["format"].get("schema");
    schema.map_or(Ok(()), |schema| strict(schema, &["maxLength", "maxItems", "minimum"]))?;
    all(&body["tools"]).iter().try_for_each(|tool| only(tool, "name description input_schema"))?;
    let messages = all(&body["messages"]);
    need(messages.len() % 2 == 1, "prefill is not supported")?;
    let mut pending = Pending::default();
    for (index, message) in messages.iter().enumerate() {
        need(message["role"] == ["user", "assistant"][index % 2], "roles must alternate")?;
        need(!all(&message["content"]).is_empty(), "empty content")?;
        let unthought = message["content"][0]["type"] == "tool_use" && index + 2 == messages.len();
        need(!unthought || body["thinking"]["type"] != "enabled", "the turn must start with a thought")?;
        all(&message["content"]).iter().enumerate().try_for_each(|(place, block)| match block["type"].as_str() {
            Some("thinking") => {
                need(place == 0 && block["thinking"] == THOUGHT, "the block was modified")?;
                need(block["signature"] == binding(body, index), "it is bound to a different conversation")
            }
            Some("redacted_thinking") => need(place == 1 && block["data"] == SIGNATURE, "the block was modified"),
            Some("tool_use") => {
                need(block["input"].is_object(), "bad input").and(pending.call(&block["id"], &block["name"]))
            }
            Some("tool_result") => {
                need(block["content"] != "", "empty result").and(pending.result(&block["tool_use_id"]))
            }
            Some("image") => pending.none().and(only(&block["source"], "type media_type data")),
            _ => pending
                .none()
                .and(need(block["text"].as_str().is_some_and(|text| !text.trim().is_empty()), "empty text")),
        })?;
    }
    pending.none()
}

fn gemini(body: &Value) -> Verdict {
    only(body, "systemInstruction tools contents generationConfig")?;
    let config = &body["generationConfig"];
    only(config, "maxOutputTokens temperature thinkingConfig responseMimeType responseJsonSchema")?;
    need(config["responseJsonSchema"].is_null() || config["responseMimeType"] == "application/json", "no MIME type")?;
    let declarations = all(&body["tools"][0]["functionDeclarations"]);
    declarations.iter().try_for_each(|tool| only(tool, "name description parametersJsonSchema"))?;
    let mut pending = Pending::default();
    for (index, content) in all(&body["contents"]).iter().enumerate() {
        need(content["role"] == ["user", "model"][index % 2], "roles must alternate")?;
        for part in all(&content["parts"]) {
            if let Some(call) = part.get("functionCall") {
                let signed = [SIGNATURE, "skip_thought_signature_validator"]
                    .iter()
                    .any(|valid| part["thoughtSignature"] == *valid);
                need(signed || !pending.0.is_empty(), "the call is missing a thought_signature")?;
                need(call["args"].is_object(), "bad args").and(pending.call(&call["id"], &call["name"]))?;
            } else if let Some(result) = part.get("functionResponse") {
                need(result["response"].is_object(), "bad response").and(pending.result(&result["id"]))?;
            } else {
                need(part["text"] != "", "empty text").and(only(part, "text inlineData")).and(pending.none())?;
            }
        }
    }
    pending.none()
}

fn ollama(body: &Value) -> Verdict {
    only(body, "model messages tools format think options keep_alive truncate stream")?;
    only(&body["options"], "num_ctx num_predict temperature seed")?;
    need(body["options"]["num_ctx"].is_u64() && body["truncate"] == false, "old messages would be dropped")?;
    body.get("format").map_or(Ok(()), |schema| strict(schema, &[]))?;
    let mut pending = Pending::default();
    for message in all(&body["messages"]) {
        only(message, "role content thinking images tool_calls tool_name")?;
        need(message["content"].is_string(), "content is not a string")?;
        if message["role"] == "tool" { pending.result(&message["tool_name"]) } else { pending.none() }?;
        for function in all(&message["tool_calls"]).iter().map(|call| &call["function"]) {
            need(function["arguments"].is_object(), "bad arguments")
                .and(pending.call(&function["name"], &function["name"]))?;
        }
    }
    pending.none()
}
