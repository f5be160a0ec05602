//! Tool calls and reasoning that a model writes as text.

use serde_json::Value;

use super::*;

const CALL: &str = r#"{"name": "weather", "arguments": {"city": "Faro"}}"#;

/// `<CALL>` in `written` stands for a call as JSON. Returns what the owner reads, and each call's arguments.
async fn sift(written: &str) -> (String, Vec<Value>) {
    let server = StandIn::start(Wire::Generic, [say(&written.replace("<CALL>", CALL))]).await;
    let rig = Rig::of(&server);
    let reply = rig.chat(&ask("Weather?")).await.unwrap();
    let retracted = rig.heard.lock().unwrap().contains(&Progress::Restart);
    assert_eq!(retracted, written.starts_with("Unopened"), "only what is meant for the owner is streamed: {written}");
    (reply.text, reply.calls.into_iter().map(|call| call.arguments).collect())
}

#[tokio::test(flavor = "multi_thread")]
async fn known_forms_of_a_call_are_parsed_and_an_invented_receipt_dropped() {
    for (written, text, calls) in [
        ("<tool_call>\n<CALL>\n</tool_call>", "", 1),
        ("<tool_call>[<CALL>, <CALL>]</tool_call>", "", 2),
        ("<tool_call><CALL></tool_call>\n<tool_call><CALL>", "", 2),
        ("<CALL>\nDone! It is sunny.", "", 1),
        ("[<CALL>]", "", 1),
        ("I will look: <CALL>", "I will look:", 1),
        ("One moment.\n```json\n<CALL>\n```\nDone.", "One moment.", 1),
        ("```\n<CALL>\n```", "", 1),
        ("<think>Maybe <tool_call><CALL></tool_call></think><tool_call><CALL></tool_call>", "", 1),
        ("[TOOL_CALLS] [<CALL>]", "", 1),
        (r#"[TOOL_CALLS]weather[ARGS]{"city": "Faro"}"#, "", 1),
        (r#"<|python_tag|>{"name": "weather", "parameters": {"city": "Faro"}}"#, "", 1),
        (r#"{"tool_calls": [{"function": {"name": "weather", "arguments": "{\"city\": \"Faro\"}"}}]}"#, "", 1),
        (r#"<tool_call>{"name": "weather", "city": "Faro"}</tool_call>"#, "", 1),
        (r#"<function=weather>{"city": "Faro"}</function>"#, "", 1),
        ("<tool_call>\n<function=weather>\n<parameter=city>\nFaro\n</parameter>\n</function>\n</tool_call>", "", 1),
        ("<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Faro</arg_value>\n</tool_call>", "", 1),
        (
            r#"<function_calls><invoke name="weather"><parameter name="city">Faro</parameter></invoke></function_calls>"#,
            "",
            1,
        ),
    ] {
        assert_eq!(sift(written).await, (text.into(), vec![json!({"city": "Faro"}); calls]), "{written}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_in_a_models_own_markup_are_run_and_never_shown() {
    let arguments = json!({"city": "Faro (PT): it's {1}", "days": 2});
    let dsml = r#"<¦invoke name="weather">
<¦parameter name="city" string="true">CITY</¦parameter>
<¦parameter name="days" string="false">2</¦parameter>
</¦invoke>"#;
    let bars = |mark: &str| format!("<¦tool_calls>\n{dsml}\n{dsml}\n</¦tool_calls>").replace('¦', mark);
    let kimi = "<|tool_call_begin|>functions.weather:0<|tool_call_argument_begin|>ARGS<|tool_call_end|>";
    let gemma = r#"<|tool_call>call:weather{city:<|"|>CITY<|"|>,days:2}<tool_call|>"#;
    for (written, calls) in [
        (&*bars("｜DSML｜"), 2),
        (&bars("｜｜DSML｜｜"), 2),
        (&bars(" | DSML | "), 2),
        (
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n```json\nARGS\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
            1,
        ),
        (
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>weather<｜tool▁sep｜>ARGS<｜tool▁call▁end｜><｜tool▁calls▁end｜>Done!",
            1,
        ),
        (&format!("<|tool_calls_section_begin|>{kimi}{kimi}<|tool_calls_section_end|>"), 2),
        (
            r#"<|open|>tools<|sep|><|open|>call tool="weather" index="1"<|sep|><|open|>argument key="city" type="string"<|sep|>CITY<|close|>argument<|sep|><|open|>argument key="days" type="number"<|sep|>2<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>"#,
            1,
        ),
        (&gemma.repeat(2), 2),
        ("<start_function_call>call:weather{city:<escape>CITY<escape>,days:2}<end_function_call>", 1),
        ("```tool_code\nprint(default_api.weather(city=\"CITY\", days=2))\n```", 1),
        ("```tool_code\n{\"name\": \"weather\", \"arguments\": ARGS}\n```", 1),
        (r#"<|tool_call_start|>[weather(city='Faro (PT): it\'s {1}', days=2)]<|tool_call_end|>"#, 1),
        (r#"[weather(city="CITY", days=2), weather(days=2, city="CITY")]"#, 2),
        (
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary to=functions.weather <|constrain|>json<|message|>ARGS<|call|>",
            1,
        ),
        (&format!("<minimax:tool_call>\n{}\n</minimax:tool_call>", dsml.replace('¦', "")), 1),
        (
            "<seed:tool_call><function=weather><parameter=city>CITY</parameter><parameter=days>2</parameter></function></seed:tool_call>",
            1,
        ),
        (r#"<|START_ACTION|>[{"tool_name": "weather", "parameters": ARGS}]<|END_ACTION|>"#, 1),
        (r#"[TOOL_REQUEST]{"name": "weather", "arguments": ARGS}[END_TOOL_REQUEST]"#, 1),
    ] {
        let written =
            written.replace("ARGS", &arguments.to_string()).replace("CITY", arguments["city"].as_str().unwrap());
        assert_eq!(
            sift(&format!("One moment.\n{written}")).await,
            ("One moment.".into(), vec![arguments.clone(); calls]),
            "{written}"
        );
    }
    assert_eq!(sift(r#"call:weather{city:"Faro"}"#).await, (String::new(), vec![json!({"city": "Faro"})]));
    for broken in [
        r#"<|tool_call>call:weather{city:<|"|>Fa"#,
        r#"<｜DSML｜invoke name="weather"><｜DSML｜parameter name="city">Fa"#,
    ] {
        assert!(matches!(sift(broken).await, (text, calls) if text.is_empty() && calls[0].is_string()), "{broken}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn markup_that_gives_no_call_is_asked_for_again() {
    let call = r#"<|tool_call>call:weather{}<tool_call|>"#;
    for (written, tools) in [("Looking. <｜DSML｜tool_calls>\nhm", ask("").tools), (call, Vec::new())] {
        let server = StandIn::start(Wire::Generic, [say(written), say("Sunny.")]).await;
        assert_eq!(Rig::of(&server).chat(&Request { tools, ..ask("Weather?") }).await.unwrap().text, "Sunny.");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn arguments_keep_their_types_and_are_never_repaired() {
    let typed = "<function=weather><parameter=city>1984</parameter><parameter=days>2</parameter></function>";
    assert_eq!(sift(typed).await.1, [json!({"city": "1984", "days": 2})]);
    let tagged = r#"<tool_call>{"name": "weather", "arguments": {"city": "</tool_call>"}}</tool_call>"#;
    assert_eq!(sift(tagged).await.1, [json!({"city": "</tool_call>"})]);
    let broken = r#"{"name": "weather", "arguments": {"city": "never with"#;
    assert_eq!(sift(&format!("<tool_call>{broken}")).await, (String::new(), vec![json!(broken)]));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_only_looks_like_a_call_or_a_tag_is_left_alone() {
    for written in [
        r#"{"name": "exec", "arguments": {"command": "ls"}}"#,
        r#"<tool_call>{"name": "exec", "arguments": {}}</tool_call>"#,
        r#"{"name": "weather", "version": "1.0"}"#,
        r#"A call such as {"name": "weather", "arguments": {}} would do."#,
        "Models write `<think>` and `</think>` around their reasoning.",
        "```html\n<think>kept</think>\n```\n[a link](x), [[Ana]], 1 < 2, {braces} and []",
        "```json\n{\"a\": [1, 2]}\n```\nThat is the file.",
        "It ends with <thi",
        "[weather (optional)] Kimi puts <|tool_call_begin|> before each call.",
        "call me when the <final> round is over, or see [weather](x)",
        "Kimi writes `<|tool_call_begin|>`, and Gemini `<final>a</final>`.",
        "The <think> tag is never closed here.",
    ] {
        assert_eq!(sift(written).await, (written.into(), vec![]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reasoning_is_kept_out_of_replies() {
    for written in [
        "<think>\nThe owner wants…\n</think>\n\nIt is sunny.",
        "\n<thinking>a</thinking><reasoning>b</reasoning>It is sunny.",
        "[THINK]a[/THINK]It is <think>b</think>sunny.",
        "Unopened, as the template did that.\n</think>\n\nIt is sunny.",
        "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>It is sunny.",
        "It is sunny.\n<think>And then",
        "<think>a</think>\n<final>\nIt is sunny.\n</final>",
        "It is <final>sunny.</final>",
        "<final>It is sunny.",
        "<|open|>think<|sep|>a<|close|>think<|sep|><|open|>response<|sep|>It is sunny.<|close|>response<|sep|><|close|>message<|sep|>",
    ] {
        assert_eq!(sift(written).await, ("It is sunny.".into(), vec![]), "{written}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_mixture_of_marks_streams_as_it_ends() {
    let marks = [
        "<think>",
        "</think>\n",
        "<tool_call>",
        "</tool_call>",
        CALL,
        "```",
        "```json",
        "`",
        "\n",
        "{",
        "[",
        "<",
        "é ",
        "<function=",
        "weather",
        ">",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let server = StandIn::start(Wire::Generic, []).await;
    let rig = Rig::of(&server);
    let mut request = ask("Weather?");
    let call = crab_store::session::ToolCall { id: "a".into(), name: "weather".into(), arguments: json!({}) };
    follow(&mut request, &Reply { calls: vec![call], ..Reply::default() });
    for _ in 0..100 {
        server.then([say(&(0..8).map(|_| marks[random.usize(..marks.len())]).collect::<String>())]);
        let reply = rig.chat(&request).await.unwrap();
        assert!(reply.text == rig.shown() && reply.calls.iter().all(|call| call.name == "weather"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_reply_is_shown_in_few_pieces_and_any_run_of_marks_is_only_text() {
    for unit in ["Some [plain] words.\n", "```\n", "<tool_call>", "a <think> "] {
        let written = format!("Start {}end", unit.repeat(400_000 / unit.len()));
        let pieces = written.as_bytes().chunks(100).map(|piece| str::from_utf8(piece).unwrap());
        let events = pieces.map(|piece| format!("data: {}\n\n", json!({"choices": [{"delta": {"content": piece}}]})));
        let body = events.collect::<String>() + "data: [DONE]";
        let server =
            StandIn::start(Wire::Generic, [Step::Raw(200, ("content-type", "text/event-stream".into()), body)]).await;
        let rig = Rig::of(&server);
        assert!(rig.hello().await.unwrap() == written, "{unit}");
        assert!(rig.heard.lock().unwrap().len() < 400);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_past_the_limit_is_refused() {
    let server = StandIn::start(
        Wire::Generic,
        [Step::Raw(200, ("content-type", "text/event-stream".into()), "a".repeat(65 << 20))],
    )
    .await;
    let failure = Rig::of(&server).hello().await.unwrap_err();
    assert!(matches!(&failure.error, crab_model::ModelError::Rejected(cause) if cause.contains("over 64 MiB")));
}
