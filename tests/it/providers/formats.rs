//! The same scenarios for every vendor, and then what is particular to some.

use std::collections::HashSet;

use crab_model::{Image, ModelError};
use crab_store::session::ToolCall;
use serde_json::Value;

use super::rules::{SIGNATURE, THOUGHT};
use super::*;

async fn rig(wire: Wire, script: impl IntoIterator<Item = Step>) -> (StandIn, Rig) {
    println!("{wire:?}");
    let server = StandIn::start(wire, script).await;
    let rig = Rig::of(&server);
    (server, rig)
}

fn conversation(request: &Value) -> String {
    let messages = ["messages", "contents", "input"].iter().find_map(|key| request.get(key)).unwrap();
    messages.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

#[tokio::test(flavor = "multi_thread")]
async fn text_is_streamed_and_counted() {
    for wire in Wire::ALL {
        let (_server, rig) = rig(wire, [say("Olá, 世界! 🦀 It is sunny.")]).await;
        assert_eq!(rig.hello().await.unwrap(), "Olá, 世界! 🦀 It is sunny.");
        assert!(rig.heard.lock().unwrap().len() > 4);
        let tally = &rig.tallies()[0];
        let cached = if wire == Wire::Ollama { 0 } else { 600 };
        assert_eq!((tally.input, tally.cached, tally.output, tally.estimated_calls), (1000, cached, 50, 0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_calls_are_joined_and_each_request_extends_the_last() {
    for wire in Wire::ALL {
        let (server, rig) = rig(wire, [two_calls(), two_calls(), say("")]).await;
        let mut request = ask("Weather?");
        let mut ids = HashSet::new();
        for _ in 0..2 {
            let reply = rig.chat(&request).await.unwrap();
            let arguments: Vec<_> = reply.calls.iter().map(|call| call.arguments.clone()).collect();
            assert_eq!(arguments, [json!({"city": "Setúbal"}), json!({"city": "東京", "days": 2})]);
            assert!(reply.calls.iter().all(|call| call.name == "weather" && ids.insert(call.id.clone())));
            follow(&mut request, &reply);
        }
        assert_eq!(rig.chat(&request).await.unwrap().text, "", "silence after results is an answer");
        let sent: Vec<_> = server.requests().iter().map(conversation).collect();
        assert!(sent.windows(2).all(|pair| pair[1].starts_with(pair[0].strip_suffix(']').unwrap())));
        let replayed = match wire {
            Wire::DeepSeek | Wire::Ollama => THOUGHT,
            Wire::OpenRouter | Wire::Responses | Wire::Anthropic | Wire::Gemini => SIGNATURE,
            _ => "Looking.",
        };
        assert_eq!(sent[2].matches(replayed).count(), 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_stream_is_taken_back_and_paid_for() {
    for wire in Wire::ALL {
        for fault in [Fault::InStream, Fault::Cut, Fault::Short] {
            let (_server, rig) = rig(wire, [Step::Fail(fault), say("Whole.")]).await;
            assert_eq!(rig.hello().await.unwrap(), "Whole.");
            assert!(rig.heard.lock().unwrap().contains(&Progress::Restart), "{fault:?}");
            let tally = &rig.tallies()[0];
            assert!((tally.calls, tally.estimated_calls) == (2, 1) && tally.input > 1000 && tally.output > 50);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_is_waited_out_and_an_empty_reply_asked_again() {
    for wire in Wire::ALL {
        let (_server, rig) = rig(wire, [Step::Fail(Fault::RateLimit { seconds: 7 }), say(" \n"), say("Now.")]).await;
        let start = rig.clock.now();
        assert_eq!(rig.hello().await.unwrap(), "Now.");
        assert_eq!(rig.clock.now().duration_since(start).as_secs(), 7 + 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_are_told_apart_and_hold_no_key() {
    for wire in Wire::ALL {
        for fault in [Fault::Quota, Fault::Key, Fault::Overflow, Fault::Busy] {
            let (server, rig) = rig(wire, fail(fault, 9)).await;
            let failure = rig.hello().await.unwrap_err();
            let (tries, right) = match (fault, &failure.error) {
                (Fault::Quota, ModelError::Unavailable(cause)) => (1, cause.contains("quota or credit is spent")),
                (Fault::Key, ModelError::Unavailable(cause)) => (1, cause.contains("key was refused")),
                (Fault::Overflow, ModelError::Overflow(_)) => (1, true),
                (Fault::Busy, ModelError::Passing { cause, .. }) => (4, cause.contains("Overloaded")),
                _ => (0, false),
            };
            assert!(right && !failure.to_string().contains(KEY), "{fault:?}: {failure:?}");
            assert_eq!(failure.profile.unwrap().id, wire.model());
            assert_eq!((server.requests().len(), rig.tallies().len()), (tries, 0));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_provider_carries_on_from_any_other() {
    for first in Wire::ALL {
        let (_server, before) = rig(first, [two_calls()]).await;
        let mut request = ask("Weather?");
        let reply = before.chat(&request).await.unwrap();
        follow(&mut request, &Reply { reasoning: None, ..reply });
        for second in Wire::ALL {
            let (server, after) = rig(second, [say("Sunny in both.")]).await;
            assert_eq!(after.chat(&request).await.unwrap().text, "Sunny in both.");
            assert_eq!(conversation(&server.requests()[0]).matches("Sunny").count(), 2);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_untidy_history_with_an_image_is_accepted() {
    let (id, name) = ("functions.get weather:0", "get.weather");
    let call = ToolCall { id: id.into(), name: name.into(), arguments: r#"{"city": "Por"#.into() };
    let image = Image { media_type: "image/png".into(), base64: "aW1hZ2U=".into() };
    let messages = vec![
        Message::assistant("Reminder: call Ana."),
        Message::user("Thanks"),
        Message::assistant(" "),
        Message::user("Weather?"),
        Message::Assistant { text: String::new(), calls: vec![call], reasoning: None },
        Message::Result { call: id.into(), name: name.into(), text: String::new(), error: true },
        Message::User { text: String::new(), images: vec![image] },
        Message::assistant("A reminder again."),
    ];
    for wire in Wire::ALL {
        let (server, rig) = rig(wire, [say("Fine.")]).await;
        assert_eq!(rig.chat(&Request { messages: messages.clone(), ..ask("") }).await.unwrap().text, "Fine.");
        assert!(conversation(&server.requests()[0]).contains("aW1hZ2U="));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_off_structured_answer_is_asked_for_again_though_it_parses() {
    let cut =
        Said { text: r#"{"quotes": ["Take 2 tablets daily but never with"]}"#.into(), cut_off: true, calls: vec![] };
    for wire in Wire::ALL {
        let whole = say("```json\n{\"quotes\": [\"<think>ok</think>\"], \"mood\": null}\n```");
        let (server, rig) = rig(wire, [Step::Say(cut.clone()), whole]).await;
        assert_eq!(rig.facts().await.unwrap(), Facts { quotes: vec!["<think>ok</think>".into()], mood: None });
        let requests = server.requests();
        assert!(requests[0].to_string().contains("quotes") && conversation(&requests[1]).contains("shorter"));
        assert_eq!(
            conversation(&requests[0]).contains("quotes"),
            wire == Wire::DeepSeek,
            "the schema is in the prompt"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_reach_each_vendor_in_its_own_words() {
    for (wire, model, more, expected) in [
        (
            Wire::Generic,
            "big",
            "temperature: 0.5, options: { seed: 7 }",
            json!({"/max_tokens": 4000, "/temperature": 0.5, "/seed": 7, "/reasoning_effort": "high"}),
        ),
        (Wire::OpenAi, "gpt-5.6", "", json!({"/max_completion_tokens": 4000, "/reasoning_effort": "none"})),
        (
            Wire::Responses,
            "gpt-5.6",
            "",
            json!({"/max_output_tokens": 4000, "/reasoning/effort": "high", "/store": false}),
        ),
        (Wire::OpenRouter, "anthropic/x", "", json!({"/reasoning/effort": "high", "/cache_control/type": "ephemeral"})),
        (
            Wire::Anthropic,
            "claude-opus-5-5",
            "",
            json!({"/thinking/type": "adaptive", "/output_config/effort": "high", "/system/0/cache_control/type": "ephemeral", "/messages/0/content/0/cache_control/type": "ephemeral"}),
        ),
        (Wire::Anthropic, "claude-haiku-4-5", "", json!({"/thinking/budget_tokens": 3000})),
        (Wire::Gemini, "gemini-3-pro", "", json!({"/generationConfig/thinkingConfig/thinkingLevel": "high"})),
        (
            Wire::Ollama,
            "qwen3:8b",
            "options: { seed: 7, keep_alive: 1h }",
            json!({"/options": {"num_predict": 4000, "seed": 7, "num_ctx": 8192}, "/think": true, "/keep_alive": "1h"}),
        ),
    ] {
        let server = StandIn::start(wire, [say("Yes.")]).await;
        let provider = wire.model().split('/').next().unwrap();
        let yaml = format!(
            "models:\n  m: {{ model: \"{provider}/{model}\", max_tokens: 4000, reasoning: High, {more} }}\njobs: {{ chat: m }}"
        );
        // The lower limit is not passed on, since reasoning would use it up.
        Rig::new(&[(provider, &server)], &yaml).chat(&Request { max_tokens: Some(100), ..ask("Hi") }).await.unwrap();
        for (path, value) in expected.as_object().unwrap() {
            assert_eq!(server.requests()[0].pointer(path), Some(value), "{wire:?} {path}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn thinking_bound_to_another_prefix_is_dropped() {
    let (server, rig) = rig(Wire::Anthropic, [two_calls(), say("Sunny.")]).await;
    let mut request = ask("Weather?");
    let reply = rig.chat(&request).await.unwrap();
    follow(&mut request, &reply);
    request.system += " Be brief.";
    assert_eq!(rig.chat(&request).await.unwrap().text, "Sunny.");
    assert_eq!(server.take_refusals(), ["it is bound to a different conversation"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_may_need_no_key_and_not_stream() {
    let call = |city| json!({"id": "1", "function": {"name": "weather", "arguments": {"city": city}}});
    let message = json!({"content": "Here.", "tool_calls": [call("Porto"), call("Faro")]});
    let server = StandIn::start(Wire::Generic, [Step::json(200, json!({"choices": [{"message": message}]}))]).await;
    let url = format!("{}/v1/chat/completions", server.url);
    let rig = Rig::with_config(&format!("providers: {{ own: {{ url: \"{url}\" }} }}\njobs: {{ chat: own/x }}"));
    let reply = rig.chat(&ask("Weather?")).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("Here.", 2));
    assert_eq!(reply.calls[1].arguments, json!({"city": "Faro"}));
    let tally = &rig.tallies()[0];
    assert!(tally.estimated_calls == 1 && tally.input > 0 && tally.output > 0 && tally.unpriced_tokens == 0);
}

fn refuse(message: &str) -> Step {
    Step::json(400, json!({"error": message}))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_without_tools_is_given_them_as_text() {
    let written = say(r#"<tool_call>{"name": "weather", "arguments": {"city": "Faro"}}</tool_call>"#);
    let (server, rig) = rig(Wire::Ollama, [refuse("gemma does not support tools"), written, say("Sunny.")]).await;
    let mut request = ask("Weather?");
    let reply = rig.chat(&request).await.unwrap();
    assert_eq!(reply.calls[0].arguments, json!({"city": "Faro"}));
    follow(&mut request, &reply);
    assert_eq!(rig.chat(&request).await.unwrap().text, "Sunny.");
    let last = &server.requests()[2];
    assert!(last.get("tools").is_none() && last["messages"][0]["content"].as_str().unwrap().contains("The forecast"));
    assert_eq!(last["messages"][3], json!({"role": "user", "content": "<tool_response>\nSunny\n</tool_response>"}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_schema_image_or_field_is_done_without() {
    let script = [refuse("response_format json_schema is not supported"), say(r#"{"quotes": []}"#)];
    let (server, rig) = rig(Wire::Groq, script).await;
    assert_eq!(rig.facts().await.unwrap().quotes, [""; 0]);
    assert!(
        server.requests()[1].get("response_format").is_none() && conversation(&server.requests()[1]).contains("quotes")
    );

    server.then([refuse("unknown variant `image_url`"), say("I cannot see it.")]);
    let images = vec![Image { media_type: "image/png".into(), base64: "aW1hZ2U=".into() }];
    rig.chat(&Request { messages: vec![Message::User { text: "Look".into(), images }], ..ask("") }).await.unwrap();
    assert!(conversation(&server.requests()[3]).contains("cannot see") && rig.notices()[0].contains("image"));

    let server = StandIn::start(Wire::Generic, [refuse("`temperature` is deprecated"), say("One."), say("Two.")]).await;
    let rig = Rig::new(&[("p", &server)], "models: { m: { model: p/x, temperature: 0 } }\njobs: { chat: m }");
    assert_eq!([rig.hello().await.unwrap(), rig.hello().await.unwrap()], ["One.", "Two."]);
    assert_eq!(
        server.requests().iter().map(|sent| sent.get("temperature").is_some()).collect::<Vec<_>>(),
        [true, false, false]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_low_limit_is_lifted_for_a_model_that_turns_out_to_think() {
    let thought = Step::Say(Said { text: "<think>Hm".into(), cut_off: true, calls: vec![] });
    let (server, rig) = rig(Wire::Generic, [thought, say("Short.")]).await;
    assert_eq!(rig.chat(&Request { max_tokens: Some(100), ..ask("Hi") }).await.unwrap().text, "Short.");
    assert_eq!(server.requests().iter().map(|sent| sent["max_tokens"].clone()).collect::<Vec<_>>(), [100, 8192]);
}

#[tokio::test(flavor = "multi_thread")]
async fn gemini_gets_its_own_ids_back_and_none_where_they_are_refused() {
    let (server, rig) = rig(Wire::Gemini, [two_calls(), say("Sunny.")]).await;
    let mut request = ask("Weather?");
    let reply = rig.chat(&request).await.unwrap();
    follow(&mut request, &reply);
    rig.chat(&request).await.unwrap();
    let contents = &server.requests()[1]["contents"];
    assert_eq!(
        [&contents[1]["parts"][2]["functionCall"]["id"], &contents[2]["parts"][1]["functionResponse"]["id"]],
        ["own1"; 2]
    );

    // The stand-in has only a model that wants ids, so it refuses these.
    let has_ids = || conversation(server.requests().last().unwrap()).contains(r#""id""#);
    rig.call(Job::Chat, Some("gemini/gemini-2.5-flash"), &request).await.unwrap_err();
    assert!(!has_ids());
    server.then([refuse(r#"Unknown name "id" at 'contents[1].parts[1].function_call': Cannot find field."#)]);
    rig.chat(&request).await.unwrap_err();
    assert!(!has_ids() && server.take_refusals().len() >= 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn responses_gets_each_message_back_with_its_phase_and_cache_writes_are_paid_for() {
    let message =
        |phase, text| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let usage =
        json!({"input_tokens": 1_000_000, "input_tokens_details": {"cache_write_tokens": 400_000}, "output_tokens": 1});
    let output = [message("commentary", "Let me see."), message("final_answer", "Sunny.")];
    let whole = Step::json(200, json!({"object": "response", "output": output, "usage": usage}));
    let server = StandIn::start(Wire::Responses, [whole, two_calls(), say("Done.")]).await;
    let yaml = "models: { m: { model: p/gpt-5.6, price: { input: 1, output: 0 } } }\njobs: { chat: m }";
    let (rig, mut request) = (Rig::new(&[("p", &server)], yaml), ask("Weather?"));
    let reply = rig.chat(&request).await.unwrap();
    assert!(reply.text == "Let me see.\n\nSunny." && (rig.tallies()[0].cost - 1.1).abs() < 1e-9);
    follow(&mut request, &reply);
    let reply = rig.chat(&request).await.unwrap();
    follow(&mut request, &reply);
    rig.chat(&request).await.unwrap();
    let sent = server.requests().pop().unwrap();
    let said = sent["input"].as_array().unwrap().iter().filter(|item| item["role"] == "assistant");
    let expected = json!([["Let me see.", "commentary"], ["Sunny.", "final_answer"], ["Looking.", "commentary"]]);
    assert_eq!(Value::from_iter(said.map(|item| json!([item["content"], item["phase"]]))), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_cannot_stop_thinking_is_not_told_to() {
    for (model, think) in [("qwen3:4b", Value::Null), ("qwen3:8b", json!(false))] {
        let server = StandIn::start(Wire::Ollama, [say("Yes.")]).await;
        let yaml = format!("models: {{ m: {{ model: 'ollama/{model}', reasoning: none }} }}\njobs: {{ chat: m }}");
        Rig::new(&[("ollama", &server)], &yaml).hello().await.unwrap();
        assert_eq!(server.requests()[0]["think"], think);
    }
}
