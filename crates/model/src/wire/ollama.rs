//! Ollama's own `/api/chat`, the only way to tell it how long the context is.

use serde_json::{Value, json};

use super::draft::{Draft, DraftCall};
use super::history::history;
use super::http::Address;
use super::json::{extend, items, list, merge, number, text, without_nulls};
use super::{Format, Remote, openai};
use crate::{Message, Request};

pub const FORMAT: Format = Format {
    address: Address::bearer(|base, _| format!("{}/api/chat", root(base))),
    models: Address::bearer(|base, _| format!("{}/api/tags", root(base))),
    write,
    read,
    places_options: true,
    takes_tasks: false,
    embeddings: Some(Address::bearer(|base, _| format!("{}/v1/embeddings", root(base)))),
};

fn root(base: &str) -> &str {
    base.trim_end_matches("/chat").trim_end_matches("/api").trim_end_matches("/v1")
}

fn write(remote: &Remote, request: &Request) -> Value {
    let system = (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let think = remote.effort().map(|effort| match (remote.name.contains("gpt-oss"), effort) {
        (true, "none" | "minimal") => json!("low"),
        (true, "xhigh" | "max") => json!("high"),
        (true, level) => json!(level),
        (false, effort) => json!(effort != "none"),
    });
    let mut own = remote.settings.options.clone();
    let keep_alive = own.shift_remove("keep_alive");
    // A narrow question gets the likeliest answer, as it does from the built-in model.
    let temperature = request.examples.map(|_| 0.0).or(remote.settings.temperature);
    let mut options = json!({"num_predict": remote.limit(request), "temperature": temperature});
    merge(&mut options, own.into());
    options["num_ctx"] = remote.profile.context.into();
    json!({
        "model": remote.name,
        "messages": list(system.into_iter().chain(history(request).iter().map(write_message))),
        "tools": list(request.tools.iter().map(openai::write_tool)),
        "format": remote.schema(request),
        "think": think,
        "options": options,
        "keep_alive": keep_alive,
        // Or it would silently drop the oldest messages of a prompt that is too long.
        "truncate": false,
        "stream": true,
    })
}

fn write_message(message: &Message) -> Value {
    let fields = match message {
        Message::User { text, images } => {
            json!({"role": "user", "content": text, "images": list(images.iter().map(|image| json!(image.base64)))})
        }
        Message::Assistant { text, calls, reasoning } => {
            let calls = calls.iter().map(|call| json!({"function": {"name": call.name, "arguments": call.arguments}}));
            let thinking = reasoning.as_ref().map(|kept| &kept["thought"]);
            json!({"role": "assistant", "content": text, "thinking": thinking, "tool_calls": list(calls)})
        }
        Message::Result { name, text, .. } => json!({"role": "tool", "tool_name": name, "content": text}),
    };
    without_nulls(fields)
}

fn read(draft: &mut Draft, event: &Value) {
    let message = &event["message"];
    draft.text += text(&message["content"]);
    if let Some(thought) = message["thinking"].as_str().filter(|thought| !thought.is_empty()) {
        extend(draft.reasoning.entry("thought").or_insert(Value::Null), thought);
    }
    for call in items(&message["tool_calls"]) {
        draft.calls.push(DraftCall::whole(&call["id"], &call["function"]["name"], &call["function"]["arguments"]));
    }
    if event["done"] == true {
        draft.stop(&event["done_reason"]);
        draft.last = true;
        draft.usage.input = number(&event["prompt_eval_count"]);
        draft.usage.output = number(&event["eval_count"]);
    }
}
