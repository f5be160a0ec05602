//! What is learned from a refusal: of a field, of the output limit, or of a request that is too large.

use std::time::Duration;

use crab_model::ModelError;
use serde_json::Value;
use tokio::task::block_in_place;

use super::*;

const HOUR: Duration = Duration::from_hours(1);

fn refuse(status: u16, message: &str) -> Step {
    Step::json(status, json!({"error": {"message": message}}))
}

/// The configuration of one model at the stand-in, with more `settings`.
fn config(server: &StandIn, settings: &str) -> String {
    let (model, provider) = (server.wire.model(), server.wire.model().split('/').next().unwrap());
    configuration(
        &[(provider, server)],
        &format!("models: {{ m: {{ model: '{model}', {settings} }} }}\njobs: {{ chat: m }}"),
    )
}

/// As a new process would find the same home.
fn restart(rig: &mut Rig, yaml: &str) {
    rig.router = router(rig.folder.path(), rig.folder.path(), yaml, &rig.clock);
}

fn limits(server: &StandIn) -> Vec<u64> {
    let places = ["/max_tokens", "/max_completion_tokens", "/max_output_tokens", "/generationConfig/maxOutputTokens"];
    let limit = |sent: &Value| places.iter().chain(&["/options/num_predict"]).find_map(|it| sent.pointer(it)?.as_u64());
    server.requests().iter().map(|sent| limit(sent).unwrap_or_default()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_field_is_left_out_by_later_processes_for_a_day() {
    use Wire::*;
    let (off, high, warm) = ("reasoning: none, temperature: 1", "reasoning: high", "temperature: 1, reasoning: low");
    let thinking = "/generationConfig/thinkingConfig";
    for (wire, settings, place, refusal) in [
        (Anthropic, "reasoning: none", "/thinking", r#""thinking.type.disabled" is not supported for this model."#),
        (Anthropic, high, "/output_config", "This model does not support the effort parameter."),
        (
            Anthropic,
            "",
            "/messages/0/content/0/cache_control",
            "system.0.cache_control: Extra inputs are not permitted",
        ),
        (OpenRouter, off, "/reasoning", "Reasoning is mandatory for this endpoint and cannot be disabled."),
        (OpenRouter, "", "/cache_control", "Unknown field cache_control"),
        (Gemini, off, thinking, "Thinking level MINIMAL is not supported for this model."),
        (Gemini, off, thinking, "Budget 0 is invalid. This model only works in thinking mode."),
        (Gemini, warm, "/generationConfig/temperature", "temperature cannot be set while thinking"),
        (Responses, high, "/reasoning", "Unsupported parameter: 'reasoning.effort'"),
        (Responses, high, "/include", "Encrypted content is not supported with this model."),
        (Responses, "", "/max_output_tokens", "Unsupported parameter: max_output_tokens"),
        (Groq, off, "/reasoning_effort", "`reasoning_effort` must be one of `low`, `medium`, or `high`"),
        (DeepSeek, off, "/thinking", "unknown field `thinking`"),
        (Generic, high, "/reasoning_effort", r#""smol" does not support thinking"#),
        (Generic, warm, "/temperature", "Only the default (1) value is supported for 'temperature'"),
        (Generic, "options: { seed: 7 }", "/seed", "property 'seed' is unsupported"),
        (Ollama, high, "/think", r#""smol" does not support thinking"#),
    ] {
        let server = StandIn::start(wire, [refuse(400, refusal)].into_iter().chain(vec![say("Yes."); 3])).await;
        let (yaml, mut rig) = (config(&server, settings), Rig::with_config(&config(&server, settings)));
        for wait in [0, 23, 1] {
            rig.clock.advance(wait * HOUR);
            assert_eq!(rig.hello().await.unwrap(), "Yes.");
            restart(&mut rig, &yaml);
        }
        let sent = server.requests();
        assert_eq!(
            Vec::from_iter(sent.iter().map(|it| it.pointer(place).is_some())),
            [true, false, false, true],
            "{refusal}"
        );
        assert!(settings != off || sent[1].to_string().contains("temperature"), "only that field goes: {refusal}");
    }
}

/// Takes any request but one that `refusal` has an error for.
fn picky(
    refusal: fn(&Value) -> Option<(u16, Value)>,
) -> (crate::support::Home, std::sync::Arc<Mutex<Vec<Value>>>, impl Sized) {
    let asked = std::sync::Arc::new(Mutex::new(Vec::new()));
    let seen = asked.clone();
    let chat = async move |axum::Json(body): axum::Json<Value>| {
        seen.lock().unwrap().push(body.clone());
        let answer = json!({"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}]});
        let (status, body) = refusal(&body).unwrap_or((200, answer));
        (axum::http::StatusCode::from_u16(status).unwrap(), axum::Json(body))
    };
    let (url, server) =
        crate::support::telegram::serve(axum::Router::new().route("/chat/completions", axum::routing::post(chat)));
    let yaml = format!(
        "providers: {{ p: {{ url: '{url}' }} }}\nmodels: {{ m: {{ model: p/x, temperature: 0 }} }}\njobs: {{ chat: m }}"
    );
    (crate::support::Home::with_config(&yaml), asked, server)
}

#[test]
fn several_refusals_are_learned_at_once_shown_by_doctor_and_forgotten_with_the_cache() {
    let (home, asked, _server) = picky(|body| match () {
        () if body.get("stream_options").is_some() => Some((
            422,
            json!({"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"], "input": body}]}),
        )),
        () if body.get("max_tokens").is_some() => Some((
            400,
            json!({"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}}),
        )),
        () if body["max_completion_tokens"].as_u64() > Some(3000) => {
            Some((400, json!({"error": "max_tokens: 8192 > 3000"})))
        }
        () => None,
    });
    let requests = |text| (home.say(text), std::mem::take(&mut *asked.lock().unwrap()));
    let (answer, sent) = requests("one");
    assert_eq!((answer.as_str(), sent.len()), ("Yes.", 4));
    assert!(sent[3]["max_completion_tokens"] == 3000 && sent[3]["temperature"] == 0.0);
    assert_eq!(requests("two").1.len(), 1);
    std::fs::remove_dir_all(home.path().join("cache")).unwrap();
    assert_eq!(requests("three").1.len(), 4);
    let doctor = home.run(&["doctor"]).out;
    assert!(
        doctor.contains("leaves out stream_options") && doctor.contains("keeps answers to 3000 tokens"),
        "{doctor}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_that_no_change_cures_ends_soon_and_teaches_nothing() {
    for (status, refusal, requests) in [
        (400, "bad temperature or reasoning_effort", 3),
        (400, "max_tokens is wrong", 3),
        (400, "Request contains an invalid argument.", 3),
        (400, "That is against our rules", 1),
        (402, "You requested up to 8192 tokens, but can only afford 3919.", 2),
        (402, "Use fewer max_tokens. You requested up to 8192 tokens, but can only afford 12.", 1),
        (429, "Rate limit reached on output tokens per minute (OTPM): Limit 1000, Used 997, Requested 300.", 4),
    ] {
        let server = StandIn::start(Wire::Generic, vec![refuse(status, refusal); requests]).await;
        let rig = Rig::with_config(&config(&server, "reasoning: low, temperature: 1"));
        let failure = rig.hello().await.unwrap_err().to_string();
        assert!(failure.contains(refusal) && failure.contains("is spent") == (status == 402), "{failure}");
        server.then([say("Yes.")]);
        rig.hello().await.unwrap();
        assert_eq!(server.requests()[requests..], server.requests()[..1], "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_output_limit_is_lowered_in_every_format() {
    let wordings = [
        (400, "max_tokens: 6000 > 4096, which is the maximum allowed for claude-3-haiku-20240307", 4096),
        (400, "`max_tokens` must be less than or equal to `4096`, which is less than the `context_window`", 4096),
        (400, "Range of max_tokens should be [1,2000]", 2000),
        (400, "max_completion_tokens is too large: 6000.This model supports at most 4096 completion tokens.", 4096),
        (400, "it has a maxOutputTokens value of 6000 but the range is from 1 (inclusive) to 4097 (exclusive)", 4096),
        (400, "max_tokens too large", 1500),
        (
            402,
            "This request requires more credits, or fewer max_tokens. You requested up to 6000 tokens, but can only afford 4000.",
            3000,
        ),
        (429, "Request too large for model `x` on output tokens per minute (OTPM): Limit 1000, Requested 6000.", 1000),
        (
            413,
            "Request too large for model `x` on tokens per minute (TPM): Limit 4000, Requested 32979, please reduce",
            2000,
        ),
    ];
    for (wire, (status, refusal, limit)) in Wire::ALL.into_iter().flat_map(|wire| wordings.map(|row| (wire, row))) {
        let server = StandIn::start(wire, [refuse(status, refusal), say("Yes."), say("Yes."), say("Yes.")]).await;
        let yaml = config(&server, "max_tokens: 6000, context: 30000");
        let mut rig = Rig::with_config(&yaml);
        for wait in [0, 0, 24] {
            rig.clock.advance(wait * HOUR);
            rig.hello().await.unwrap();
            restart(&mut rig, &yaml);
        }
        assert_eq!(limits(&server), [6000, limit, limit, 6000], "{wire:?} {refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_gets_what_the_prompt_leaves_of_the_context() {
    for refusal in [
        "This model's maximum context length is 8000 tokens. However, you requested 15192 tokens (7000 in the messages, 8192 in the completion).",
        "Requested token count exceeds the model's maximum context length of 8000 tokens. You requested a total of 15192 tokens: 7000 tokens from the input messages",
        "'max_tokens' is too large: 8192. This model's maximum context length is 8000 tokens and your request has 7000 input tokens",
        "This endpoint's maximum context length is 8000 tokens. However, you requested about 15192 tokens (7000 of text input, 8192 in the output).",
        "input length and `max_tokens` exceed context limit: 7000 + 8192 > 8000, decrease input length",
        "`inputs` tokens + `max_new_tokens` must be <= 8000. Given: 7000 `inputs` tokens and 8192 `max_new_tokens`",
    ] {
        let server = StandIn::start(Wire::Generic, [refuse(400, refusal), say("Yes."), say("Yes.")]).await;
        let rig = Rig::of(&server);
        assert_eq!([rig.hello().await.unwrap(), rig.hello().await.unwrap()], ["Yes."; 2]);
        assert_eq!(limits(&server), [8192, 936, 2000], "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_context_is_known_in_each_servers_words_and_its_size_learned() {
    for (status, refusal, context) in [
        (400, "The input (9000 tokens) is longer than the model's context length (4096 tokens).", 4096),
        (400, "Input length (9000 tokens) exceeds the maximum allowed length (4090 tokens). Use a shorter input", 4090),
        (
            400,
            "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens",
            4096,
        ),
        (200, "Cannot truncate prompt with n_keep (9000) >= n_ctx (4096)", 4096),
        (200, "Context size has been exceeded.", 32_768),
        (400, "The number of tokens to keep from the initial prompt is greater than the context length", 32_768),
        (
            500,
            "Reached context length of 4096 tokens with model (arch: x) that does not support mid-generation context overflow",
            4096,
        ),
        (400, "request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it", 4096),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 4096.", 4096),
        (
            400,
            "This model's maximum context length is 4096 tokens. However, your messages resulted in 9000 tokens.",
            4096,
        ),
        (400, "This model's maximum prompt length is 4096 but the request contains 9000 tokens.", 4096),
        (400, "Current length is 9000 while limit is 8192", 8192),
        (400, "Range of input length should be [1, 6000]", 6000),
        (400, "invalid params, context window exceeds limit", 32_768),
        (
            413,
            "Request too large for model `x` on input tokens per minute (ITPM): Limit 7,000, Requested 9,000, please",
            7000,
        ),
    ] {
        let server = StandIn::start(Wire::Generic, [refuse(status, refusal)]).await;
        let failure = Rig::of(&server).hello().await.unwrap_err();
        assert!(matches!(failure.error, ModelError::Overflow(_)), "{failure:?}");
        assert_eq!((failure.profile.unwrap().context, server.requests().len()), (context, 1), "{refusal}");
    }
}

#[test]
fn a_long_chat_and_its_learning_fit_an_allowance_that_counts_the_output_limit() {
    use crate::support::{Answer, Asked, Home, Model, usual};
    let size = |asked: &Asked| asked.raw.len() / 4 + asked.body["max_tokens"].as_u64().unwrap() as usize;
    let model = Model::start(move |asked| match size(asked) {
        size @ 6001.. => Answer::Error(
            413,
            format!("Request too large on tokens per minute (TPM): Limit 6000, Requested {size}, sorry").leak(),
        ),
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    for turn in 0..8 {
        assert!(
            home.say(&format!("Part {turn} of my story. {}", "It went on and on. ".repeat(150))).starts_with("Echo")
        );
    }
    home.run(&["learn"]).ok();
    assert!(home.events("compacted")[0]["summary"] == "They talked at length.");
    assert!(model.asked("chat").iter().filter(|asked| size(asked) > 6000).count() <= 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_ability_is_remembered_but_not_one_odd_schema() {
    for (refusal, is_remembered) in [
        ("This model does not support response format `json_schema`", true),
        ("Invalid schema for response_format", false),
    ] {
        let facts = say(r#"{"quotes": []}"#);
        let server = StandIn::start(Wire::Groq, [refuse(400, refusal), facts.clone(), facts]).await;
        let mut rig = Rig::with_config(&config(&server, ""));
        rig.facts().await.unwrap();
        restart(&mut rig, &config(&server, ""));
        rig.facts().await.unwrap();
        assert_eq!(server.requests()[2].get("response_format").is_none(), is_remembered);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_show_a_context_that_was_full_in_silence() {
    let answer = |fingerprint: &str, finish: &str, read: u64, written: u64| {
        let choice = json!({"message": {"content": "Half"}, "finish_reason": finish});
        let usage = json!({"prompt_tokens": read, "completion_tokens": written});
        Step::json(200, json!({"system_fingerprint": fingerprint, "choices": [choice], "usage": usage}))
    };
    let messages = vec![Message::user("word ".repeat(5000)), Message::assistant("Yes."), Message::user("And?")];
    for (step, context, overflowed) in [
        (answer("fp_ollama", "stop", 900, 5), 4096, true),
        (answer("b1", "length", 8150, 42), 8192, true),
        (answer("b1", "length", 5000, 3192), 8192, false),
        (answer("b1", "stop", 900, 5), 32_768, false),
    ] {
        let server = StandIn::start(Wire::Generic, [step]).await;
        let rig = Rig::of(&server);
        let result = rig.chat(&Request { messages: messages.clone(), ..ask("") }).await;
        assert_eq!(result.is_err_and(|failure| matches!(failure.error, ModelError::Overflow(_))), overflowed);
        assert_eq!(rig.router.profiles(Job::Chat, None).unwrap()[0].context, context);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_without_quota_for_a_model_is_not_waited_for() {
    let refusal =
        "You exceeded your current quota.\n* Quota exceeded for metric: free_tier_requests, limit: 0, model: x";
    let server = StandIn::start(Wire::Gemini, [refuse(429, refusal)]).await;
    let home = home(&[("gemini", &server)], "jobs: { chat: gemini/gemini-3-pro }");
    let said = block_in_place(|| home.run(&["doctor"]).exits(1).out);
    assert!(said.contains("plan has no quota for it") && server.requests().len() == 1, "{said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_wish_that_nothing_be_stored_is_left_out_only_where_it_is_unknown() {
    for (refusal, stores) in [
        ("Items are not persisted when `store` is set to false.", vec![false]),
        ("Unknown parameter: 'store'", vec![false, true]),
    ] {
        let server = StandIn::start(Wire::Responses, [refuse(400, refusal), say("Yes.")]).await;
        let _ = Rig::with_config(&config(&server, "")).hello().await;
        assert_eq!(Vec::from_iter(server.requests().iter().map(|sent| sent["store"] != false)), stores);
    }
}
