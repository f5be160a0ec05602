//! How each vendor streams an answer and words its errors.

use serde_json::{Value, json};

use super::rules::{SIGNATURE, THOUGHT, binding};
use super::{Fault, KEY, Said, Wire};

pub fn answer(wire: Wire, said: &Said, request: &Value) -> Vec<Value> {
    match wire {
        Wire::Anthropic => anthropic(said, request),
        Wire::Gemini => gemini(said),
        Wire::Ollama => ollama(said),
        Wire::Responses => responses(said),
        _ => chat(wire, said),
    }
}

fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(3).map(String::from_iter).collect()
}

fn chat(wire: Wire, said: &Said) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    match wire {
        Wire::DeepSeek => deltas.extend(pieces(THOUGHT).iter().map(|piece| json!({"reasoning_content": piece}))),
        Wire::OpenRouter => {
            let detail = |key: &str, value: &str| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, key: value}]});
            deltas.extend(pieces(THOUGHT).iter().map(|piece| detail("text", piece)));
            deltas.push(detail("signature", SIGNATURE));
        }
        _ => {}
    }
    deltas.extend(pieces(&said.text).iter().map(|piece| json!({"content": piece})));
    let mut fragments = Vec::new();
    for (index, arguments) in said.calls.iter().map(Value::to_string).enumerate() {
        if wire == Wire::Generic {
            // Whole calls, with neither an index nor an id.
            deltas.push(json!({"tool_calls": [{"id": "", "function": {"name": "weather", "arguments": arguments}}]}));
            continue;
        }
        let function = json!({"name": "weather", "arguments": ""});
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": format!("functions.weather:{index}"), "function": function}]}),
        );
        fragments.extend(pieces(&arguments).into_iter().enumerate().map(|(place, piece)| (place, index, piece)));
    }
    // Interleaves the calls.
    fragments.sort();
    deltas.extend(
        fragments
            .iter()
            .map(|(_, index, piece)| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})),
    );
    let chunk = |delta, reason: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": null});
    let mut usage =
        json!({"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}});
    match wire {
        Wire::OpenRouter => usage["cost"] = json!(0.25),
        Wire::DeepSeek => {
            usage = json!({"prompt_tokens": 1000, "completion_tokens": 50, "prompt_cache_hit_tokens": 600})
        }
        _ => {}
    }
    let end = [
        chunk(json!({}), Some(if said.cut_off { "length" } else { "stop" })),
        json!({"choices": [], "usage": usage}),
        json!("[DONE]"),
    ];
    deltas.into_iter().map(|delta| chunk(delta, None)).chain(end).collect()
}

fn responses(said: &Said) -> Vec<Value> {
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let mut events = vec![json!({"type": "response.created", "response": {"error": null}})];
    events.push(done(json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE})));
    events.extend(pieces(&said.text).iter().map(|piece| json!({"type": "response.output_text.delta", "delta": piece})));
    events.extend(said.calls.iter().map(|arguments| {
        done(json!({"type": "function_call", "call_id": "call_sameForBothCalls0", "name": "weather", "arguments": arguments.to_string()}))
    }));
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 600}, "output_tokens": 50});
    let kind = if said.cut_off { "response.incomplete" } else { "response.completed" };
    let details = said.cut_off.then(|| json!({"reason": "max_output_tokens"}));
    events.push(json!({"type": kind, "response": {"error": null, "incomplete_details": details, "usage": usage}}));
    events
}

fn anthropic(said: &Said, request: &Value) -> Vec<Value> {
    let deltas = |kind: &str, key: &str, text: &str| {
        Vec::from_iter(pieces(text).iter().map(|piece| json!({"type": kind, key: piece})))
    };
    let signature = json!({"type": "signature_delta", "signature": binding(request, usize::MAX)});
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": ""}),
            [deltas("thinking_delta", "thinking", THOUGHT), vec![signature]].concat(),
        ),
        (json!({"type": "redacted_thinking", "data": SIGNATURE}), vec![]),
        (json!({"type": "text", "text": ""}), deltas("text_delta", "text", &said.text)),
    ];
    blocks.extend(said.calls.iter().enumerate().map(|(index, arguments)| {
        let block =
            json!({"type": "tool_use", "id": format!("toolu_01A09q90qw90lq9{index}"), "name": "weather", "input": {}});
        (block, deltas("input_json_delta", "partial_json", &arguments.to_string()))
    }));
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if said.cut_off { "max_tokens" } else { "end_turn" };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 50}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(said: &Said) -> Vec<Value> {
    let mut parts = vec![json!({"text": THOUGHT, "thought": true})];
    parts.extend(pieces(&said.text).iter().map(|piece| json!({"text": piece})));
    parts.extend(said.calls.iter().enumerate().map(|(index, arguments)| {
        match json!({"id": format!("own{index}"), "name": "weather", "args": arguments}) {
            call if index == 0 => json!({"functionCall": call, "thoughtSignature": SIGNATURE}),
            call => json!({"functionCall": call}),
        }
    }));
    let usage = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 20, "thoughtsTokenCount": 30});
    let end = json!({"candidates": [{"finishReason": if said.cut_off { "MAX_TOKENS" } else { "STOP" }}], "usageMetadata": usage});
    parts
        .iter()
        .map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}))
        .chain([end])
        .collect()
}

fn ollama(said: &Said) -> Vec<Value> {
    let mut messages = vec![json!({"content": "", "thinking": THOUGHT})];
    messages.extend(pieces(&said.text).iter().map(|piece| json!({"content": piece})));
    messages.extend(
        said.calls
            .iter()
            .map(|arguments| json!({"tool_calls": [{"function": {"name": "weather", "arguments": arguments}}]})),
    );
    let end = json!({"done": true, "done_reason": if said.cut_off { "length" } else { "stop" }, "prompt_eval_count": 1000, "eval_count": 50});
    messages.iter().map(|message| json!({"message": message, "done": false})).chain([end]).collect()
}

pub fn late_error(wire: Wire) -> Value {
    let error = json!({"code": 502, "message": "Overloaded"});
    match wire {
        Wire::OpenRouter => json!({"error": error, "choices": [{"delta": {"content": ""}, "finish_reason": "error"}]}),
        Wire::Responses => {
            json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Overloaded"}}})
        }
        _ => self::error(wire, Fault::Busy).1,
    }
}

pub fn error(wire: Wire, fault: Fault) -> (u16, Value) {
    let refused_key = format!("Incorrect API key provided: {KEY}");
    let (status, kind, message, details) = match (fault, wire) {
        (Fault::Busy, Wire::Anthropic) => (529, "overloaded_error", "Overloaded", Value::Null),
        (Fault::RateLimit { seconds }, Wire::Gemini) => {
            let details =
                json!([{"violations": [{"quotaId": "RequestsPerMinute"}]}, {"retryDelay": format!("{seconds}s")}]);
            (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota", details)
        }
        (Fault::RateLimit { .. }, _) => (429, "rate_limit_error", "Rate limit reached", Value::Null),
        (Fault::Quota, Wire::OpenAi | Wire::Responses) => {
            (429, "insufficient_quota", "You exceeded your current quota", Value::Null)
        }
        (Fault::Quota, Wire::Anthropic) => {
            (400, "invalid_request_error", "Your credit balance is too low", Value::Null)
        }
        (Fault::Quota, Wire::Gemini) => (
            429,
            "RESOURCE_EXHAUSTED",
            "You exceeded your current quota",
            json!([{"violations": [{"quotaId": "RequestsPerDay"}]}]),
        ),
        (Fault::Quota, _) => (402, "", "Insufficient balance", Value::Null),
        (Fault::Key, Wire::Gemini) => {
            (400, "INVALID_ARGUMENT", refused_key.as_str(), json!([{"reason": "API_KEY_INVALID"}]))
        }
        (Fault::Key, _) => (401, "", refused_key.as_str(), Value::Null),
        (Fault::Overflow, Wire::Generic) => (400, "exceed_context_size_error", "Try increasing it", Value::Null),
        (Fault::Overflow, Wire::Anthropic) => {
            (400, "invalid_request_error", "prompt is too long: 210000 tokens", Value::Null)
        }
        (Fault::Overflow, Wire::Gemini) => {
            (400, "INVALID_ARGUMENT", "The input token count exceeds the maximum", Value::Null)
        }
        (Fault::Overflow, Wire::Ollama) => (400, "", "the input length exceeds the context length", Value::Null),
        (Fault::Overflow, Wire::OpenRouter | Wire::DeepSeek) => {
            (400, "", "The maximum context length is 65536 tokens", Value::Null)
        }
        (Fault::Overflow, _) => (400, "context_length_exceeded", "Your input is too large", Value::Null),
        _ => (503, "server_error", "Overloaded", Value::Null),
    };
    let body = match wire {
        Wire::Ollama => json!({"error": message}),
        Wire::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Wire::Gemini => json!([{"error": {"code": status, "status": kind, "message": message, "details": details}}]),
        _ => json!({"error": {"message": message, "type": kind, "code": null}}),
    };
    (status, body)
}
