//! Providers that keep crab waiting, and messages that they cannot answer.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::support::*;

const HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";
const HALF: &str = "data: {\"choices\": [{\"delta\": {\"content\": \"Half\"}}]}\n\n";
const THOUGHT: &str = "data: {\"choices\": [{\"delta\": {\"reasoning\": \"Hm.\"}}]}\n\n";
const WHOLE: &str = "data: {\"choices\": [{\"delta\": {\"content\": \"Whole.\"}, \"finish_reason\": \"stop\"}]}\n\n";
const DONE: &str = "data: [DONE]\n\n";
const KEEP_ALIVES: &str =
    ": wait\n\ndata: {\"type\": \"ping\"}\n\ndata: {\"choices\": [{\"delta\": {\"content\": \" \"}}]}\n\n";

/// Sends the parts a twentieth of a second apart, and then holds the line. Returns its address and its count of calls.
fn dripping(parts: Vec<&'static str>) -> (String, Arc<AtomicUsize>) {
    let (listener, calls) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, counted) = (format!("http://{}/v1", listener.local_addr().unwrap()), calls.clone());
    std::thread::spawn(move || {
        for mut line in listener.incoming().flatten() {
            counted.fetch_add(1, SeqCst);
            let parts = parts.clone();
            std::thread::spawn(move || {
                for part in parts {
                    std::thread::sleep(Duration::from_millis(50));
                    line.write_all(part.as_bytes())?;
                }
                std::io::copy(&mut line, &mut std::io::sink())
            });
        }
    });
    (url, calls)
}

fn silences() -> [Vec<&'static str>; 4] {
    [vec![], vec![HEAD], vec![HEAD, HALF], [vec![HEAD], vec![KEEP_ALIVES; 100_000]].concat()]
}

fn home(first: &str, second: &str, yaml: &str) -> Home {
    Home::with_config(&format!("providers: {{ a: {{ url: '{first}' }}, b: {{ url: '{second}' }} }}\n{yaml}"))
}

#[test]
fn the_next_model_stands_in_for_a_silent_one_which_is_then_left_alone() {
    let model = Model::start(usual);
    for parts in silences() {
        let (url, calls) = dripping(parts);
        let home =
            home(&url, &model.url, "models: { m: { model: a/x, patience: 500ms } }\njobs: { chat: [m, b/chat] }");
        let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
        let told = crab.say("one");
        assert!(told.contains("standing in for a/x: it said nothing") && told.ends_with("Echo: one"), "{told}");
        assert_eq!((crab.say("two").as_str(), calls.load(SeqCst)), ("Echo: two", 1));
        crab.pass_minutes(3);
        assert_eq!((crab.say("three").as_str(), calls.load(SeqCst)), ("Echo: three", 2));
    }
}

#[test]
fn with_only_silent_models_the_message_stays_owed_and_the_owner_hears_before_the_turn_runs_out() {
    let (model, [first, .., second]) = (Model::start(usual), silences().map(|parts| dripping(parts).0));
    let home = home(&first, &second, "session: { max_time: 12s }\njobs: { chat: [a/chat, b/chat] }");
    let told = home.run(&["agent", "-m", "first"]).exits(1).err;
    assert!(told.matches("said nothing").count() == 2 && told.contains("is kept"), "{told}");
    home.reconfigure(&first, &model.url);
    assert!(home.run(&["agent", "-m", "second"]).ok().err.contains("Echo: first"));
}

#[test]
fn a_model_that_reasons_aloud_is_waited_for_and_so_is_a_slow_one_if_no_other_works() {
    let nobody = format!("http://127.0.0.1:{}", free_port());
    let (url, _) = dripping([vec![HEAD], vec![THOUGHT; 80], vec![WHOLE, DONE]].concat());
    assert_eq!(
        home(&url, &nobody, "models: { m: { model: a/x, patience: 2s } }\njobs: { chat: m }").say("hi"),
        "Whole."
    );

    // Among ten models its share of the time is 3 seconds, and it takes 4.
    let (url, calls) = dripping([vec![""; 80], vec![HEAD, WHOLE, DONE]].concat());
    let others: String = (1..10).map(|number| format!(", b/{number}")).collect();
    let slow = home(&url, &nobody, &format!("session: {{ max_time: 40s }}\njobs: {{ chat: [a/x{others}] }}"));
    slow.reconfigure("b: {", "b: { key: 'file:missing',");
    assert_eq!((slow.say("hi").as_str(), calls.load(SeqCst)), ("Whole.", 2));
}

#[test]
fn a_message_on_which_a_working_model_always_fails_costs_only_its_own_turn() {
    for (answer, cause) in [
        (Answer::text(""), "its reply was empty"),
        (Answer::text("<think>Only this.</think>"), "its reply was empty"),
        (Answer::Error(400, "tool_use_failed"), "tool_use_failed"),
        (Answer::Error(500, "template error"), "fails on this one: template error"),
        (Answer::Error(502, "bad gateway"), "fails on this one"),
    ] {
        let model = Model::start(move |asked| if asked.words() == "poison" { answer.clone() } else { usual(asked) });
        // A second model that cannot be used at all is no reason to wait.
        let home = home(&model.url, &model.url, "jobs: { chat: [a/chat, b/chat] }");
        home.reconfigure("b: {", "b: { key: 'file:missing',");
        let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
        let _ = crab.ask(crab::api::Say("poison".into()));
        let told = home.events("notice")[0]["text"].to_string();
        assert!(told.contains("could not answer") && told.contains(cause), "{told}");
        assert_eq!(crab.say("next"), "Echo: next");
    }
}

#[test]
fn a_message_stays_owed_while_the_model_fails_on_everything() {
    let model = Model::start(|_| Answer::Error(500, "internal error"));
    let home = Home::new(&model, "");
    assert!(home.run(&["agent", "-m", "first"]).exits(1).err.contains("is kept"));
    model.script(usual);
    assert!(home.run(&["agent", "-m", "second"]).ok().err.contains("Echo: first"));
}
