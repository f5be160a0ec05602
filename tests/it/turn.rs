//! One turn: what is sent, what tools do, and how it ends.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn one_message_prints_only_the_answer() {
    let model = Model::start(usual);
    let output = Home::new(&model, "").run(&["agent", "-m", "hello"]).ok();
    assert_eq!((output.out.as_str(), output.err.as_str()), ("Echo: hello\n", ""));
    assert_eq!(model.jobs(), ["chat"]);
    assert!(model.last("chat").raw.len() <= 8000, "{} bytes", model.last("chat").raw.len());
}

#[test]
fn each_request_extends_the_one_before() {
    let model = Model::start(|asked| match asked.words() {
        "look it up" => Answer::Call("search_memory", json!({ "query": "bicycle" })),
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    home.say("hello");
    home.run(&["memory", "add", "--pin", "The bicycle is at the repair shop"]).ok();
    home.write("SOUL.md", "You are a lobster.");
    home.say("where is my bicycle?");
    home.say("look it up");
    let requests = model.asked("chat");
    assert_eq!(requests.len(), 4);
    for pair in requests.windows(2) {
        assert_eq!(pair[0].messages(), &pair[1].messages()[..pair[0].messages().len()]);
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
    }
    assert!(requests[1].last().contains("repair shop"));
    assert!(requests[3].last().contains("repair shop"));
}

#[test]
fn context_shows_what_a_turn_then_sends_and_calls_no_model() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.run(&["memory", "add", "Ana is allergic to peanuts"]).ok();
    let shown = home.run(&["context", "what is Ana allergic to?"]).ok().out;
    assert!(model.all().is_empty() && home.files("sessions").is_empty());
    home.say("what is Ana allergic to?");
    let sent = model.last("chat");
    assert!(shown.contains(sent.system()));
    assert!(shown.contains(sent.last().lines().find(|line| line.contains("peanuts")).unwrap()));
    assert!(shown.contains("=== Why these memories\nfact Ana is allergic to peanuts"), "{shown}");
}

#[test]
fn a_cycle_of_tool_calls_is_broken() {
    let calls = AtomicUsize::new(0);
    let model = Model::start(move |_| {
        Answer::Call("search_memory", json!({ "query": (["a", "b"][calls.fetch_add(1, SeqCst) % 2]) }))
    });
    let output = Home::new(&model, "").run(&["agent", "-m", "go"]).ok();
    assert!(output.err.contains("repeating the same tool calls"), "{output:?}");
    assert_eq!(model.all().len(), 6);
}

#[test]
fn a_turn_at_its_step_limit_can_be_continued() {
    let model = Model::start(|asked| match asked.messages().len() {
        length @ ..12 => Answer::Call("scratchpad", json!({ "add": format!("step {length}") })),
        _ => Answer::text("Finished."),
    });
    let home = Home::new(&model, "session: { max_steps: 3 }");
    assert!(home.run(&["agent", "-m", "work"]).ok().err.contains("stopped after 3 steps"));
    assert_eq!(home.say("continue"), "Finished.");
    assert_eq!(home.text_of("scratchpads"), "step 2\nstep 4\nstep 6\nstep 9\nstep 11\n");
}

#[test]
fn a_turn_ends_at_its_time_limit() {
    let model = Model::start(|_| Answer::Hang("Well"));
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    let told = std::thread::scope(|scope| {
        let turn = scope.spawn(|| crab.say("think hard"));
        eventually("the model was asked", || !model.all().is_empty());
        crab.pass_minutes(11);
        turn.join().unwrap()
    });
    assert!(told.contains("ran out of time"), "{told}");
}

#[test]
fn passing_errors_are_retried_and_never_remembered() {
    let calls = AtomicUsize::new(0);
    let model =
        Model::start(
            move |asked| if calls.fetch_add(1, SeqCst) < 2 { Answer::Error(503, "overloaded") } else { usual(asked) },
        );
    let home = Home::new(&model, "");
    assert_eq!(InProcess::at(&home, "2026-03-10T09:00:00Z").say("hello"), "Echo: hello");
    assert_eq!(home.events("assistant").len(), 1);
}

#[test]
fn a_message_that_found_no_model_is_kept_and_answered_later() {
    let model = Model::start(|_| Answer::Error(401, "bad key"));
    let home = Home::new(&model, "");
    let failed = home.run(&["agent", "-m", "first"]).exits(1);
    assert!(failed.out.is_empty() && failed.err.contains("bad key") && failed.err.contains("is kept"), "{failed:?}");
    assert_eq!(home.run(&["status", "--json"]).json()["unanswered"], 1);

    model.script(usual);
    let later = home.run(&["agent", "-m", "second"]).ok();
    assert_eq!(later.out, "Echo: second\n");
    assert!(later.err.contains("Echo: first"));
    assert!(!model.last("chat").raw.contains("bad key"));
}

#[test]
fn an_unreachable_model_is_named() {
    let (model, port) = (Model::start(usual), free_port());
    let home = Home::new(&model, "");
    home.reconfigure(&model.url, &format!("http://127.0.0.1:{port}/v1"));
    let error =
        InProcess::at(&home, "2026-03-10T09:00:00Z").ask(crab::api::Say("hello".into())).unwrap_err().to_string();
    assert!(error.contains(&format!("127.0.0.1:{port}")) && error.contains("is kept"), "{error}");
}

#[test]
fn a_request_that_the_model_rejects_does_not_block_the_next() {
    let model =
        Model::start(|asked| if asked.words() == "poison" { Answer::Error(400, "not allowed") } else { usual(asked) });
    let home = Home::new(&model, "");
    assert!(home.run(&["agent", "-m", "poison"]).exits(1).err.contains("not allowed"));
    assert_eq!(home.say("next"), "Echo: next");
}

#[test]
fn remember_saves_only_what_the_owner_said_and_nothing_cut_off_or_malformed() {
    let said = "Take 2 tablets daily but never with alcohol";
    let call = |arguments| Answer::Call("remember", arguments);
    for (answer, result, notes) in [
        (call(json!({ "quote": "I own a yacht", "text": "The owner has a yacht." })), "nothing was saved", 0),
        (Answer::CutOff(Box::new(call(json!({ "quote": "Take 2 tablets daily but never with" })))), "cut off", 0),
        (call(json!("{\"quote\": \"Take 2 tablets daily but never with")), "not a valid JSON", 0),
        (Answer::Call("launch", json!({})), "no tool named launch", 0),
        (call(json!({ "quote": "take 2 TABLETS" })), "Remembered fact: Take 2 tablets daily but never with alcohol", 1),
    ] {
        let model =
            Model::start(move |asked| if asked.follows_tool() { Answer::text("Done.") } else { answer.clone() });
        let home = Home::new(&model, "");
        home.say(said);
        assert!(model.last("chat").last().contains(result), "{}", model.last("chat").last());
        assert_eq!(home.files("memory").len(), notes);
    }
}

#[test]
fn ctrl_c_stops_a_turn_with_or_without_a_gateway() {
    for with_gateway in [false, true] {
        let model = Model::start(|asked| if asked.words() == "long" { Answer::Hang("Once") } else { usual(asked) });
        let home = Home::new(&model, "");
        let _gateway = with_gateway.then(|| home.gateway());
        let turn = home.start(&["agent", "-m", "long"]);
        eventually("the model was asked", || !model.all().is_empty());
        turn.signal(Signal::INT).exits(130);
        assert_eq!(home.say("short"), "Echo: short");
        assert_eq!(model.all().len(), 2);
    }
}

#[test]
fn credentials_are_masked_before_they_are_logged() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    std::fs::write(home.path().join("key"), "plain-words-as-a-key\n").unwrap();
    home.reconfigure("kind: openai,", "kind: openai, key: \"file:key\",");
    let token = format!("ghp_{}", "a1B2".repeat(9));
    home.chat(&format!(
        "use {token} or plain-words-as-a-key; my wifi password is Tr0ub4dor.\n/remember the pin is 4821\n"
    ))
    .exits(1);
    for secret in [token.as_str(), "plain-words-as-a-key", "Tr0ub4dor", "is 4821"] {
        assert!(
            home.places_holding(secret).iter().all(|place| place.ends_with("key"))
                && !model.all().iter().any(|asked| asked.raw.contains(secret)),
            "{secret}"
        );
    }
    assert!(home.files("memory").is_empty());
    assert_eq!(home.say("the password is written on the router"), "Echo: the password is written on the router");
}

#[test]
fn a_message_past_the_limit_is_refused() {
    let model = Model::start(usual);
    let refused = Home::new(&model, "").chat(&"x".repeat(300 * 1024)).exits(1);
    assert!(refused.err.contains("the limit is 256 KiB") && model.all().is_empty());
}

#[test]
fn slash_commands_call_no_model() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    assert!(home.say("/help").contains("/remember"));
    assert_eq!(home.say("/Remember The spare key is in the shed"), "Remembered fact: The spare key is in the shed");
    assert!(home.say("/status").contains("1 fact"));
    assert_eq!(home.say("/stop"), "There is nothing to stop.");
    assert!(home.run(&["agent", "-m", "/stauts"]).exits(1).err.contains("did you mean `/status`?"));
    assert!(home.run(&["agent", "-m", "/bogus"]).exits(1).err.ends_with("There is no command /bogus\n"));
    home.run(&["learn"]).ok();
    assert!(model.all().is_empty());
    assert_eq!(home.say("/etc/hosts is broken"), "Echo: /etc/hosts is broken");
}

#[test]
fn the_model_can_be_changed_for_one_session() {
    let model = Model::start(usual);
    let home = Home::new(&model, "models:\n  other: { model: test/other }");
    home.run(&["agent", "-m", "/model nonesuch"]).exits(1);
    home.chat("one\n/model other\ntwo\n/new\nthree\n").ok();
    assert!(model.last("other").raw.contains("Echo: one"));
    assert_eq!(model.asked("chat").iter().map(Asked::words).collect::<Vec<_>>(), ["one", "three"]);
}
