//! `crab doctor`.

use serde_json::Value;

use super::*;
use crate::support::nostr::*;
use crate::support::*;

/// Each finding that is not `ok`, as "level check: message".
#[track_caller]
fn faults(home: &Home, code: i32) -> Vec<String> {
    let findings: Vec<Value> = serde_json::from_str(&home.run(&["doctor", "--json"]).exits(code).out).unwrap();
    let faults = findings.iter().filter(|finding| finding["level"] != "ok" && finding["check"] != "sandbox");
    let line = |finding: &Value| {
        let [level, check, message, _] =
            ["level", "check", "message", "remedy"].map(|key| finding[key].as_str().unwrap());
        format!("{level} {check}: {message}")
    };
    faults.map(line).collect()
}

fn private(home: Home) -> Home {
    chmod(home.path(), 0o700);
    home.path().join("key").exists().then(|| chmod(&home.path().join("key"), 0o600));
    home
}

#[test]
fn a_sound_home_passes_and_its_gateway_ignores_the_test_message() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let home = private(home);
    let _gateway = listening(&home);
    home.run(&["memory", "add", "The spare key is under the pot"]).ok();
    home.write(
        "knowledge/Links.md",
        "[[soul|it]] [[#top]] `[[code]]`\n| [[knowledge/Links\\|x]] |\n```\n[[ -f x ]]\n```",
    );
    assert_eq!(faults(&home, 0), [""; 0]);
    assert_eq!(model.all().len(), 7);
    phone.ask(&relay, NIP17, "hello");
    assert_eq!((home.events("message").len(), relay.mail(&phone.keys).len()), (1, 1));
    assert_eq!(heard(&model), ["Say OK.", "hello"]);
    home.run(&["pause"]).ok();
    assert_eq!(
        (faults(&home, 0), model.asked("chat").len()),
        (vec!["warning models: crab is paused, so none was tried".into()], 2)
    );
}

#[test]
fn relays_that_fail_are_named_and_all_failing_is_an_error() {
    let good = Relay::with(|relay| relay.sign_in = SignIn::Always);
    let (model, mut other) = (Model::start(usual), Relay::start());
    let home = private(paired(&model, &[&good, &other]).0);
    other.kill();
    assert_says(&faults(&home, 0).join("\n"), &[&format!("warning nostr: {}", other.url), "warning gateway"]);
    good.refuse_over(10);
    assert_says(&faults(&home, 1).join("\n"), &["error nostr: no relay carried", "not that"]);
}

#[test]
fn each_fault_is_named_with_its_remedy_and_no_secret() {
    let model = Model::start(|asked| match asked.job.as_str() {
        "distill" | "chat" => Answer::Error(401, "the key hunter2hunter2 is wrong"),
        _ => usual(asked),
    });
    let mail = "{ address: a@b.c, password: \"file:secrets/key\", imap: \"imaps://127.0.0.1:1\", smtp: \"smtps://127.0.0.1:1\", verified_by: x }";
    let home = Home::new(&model, &format!("channels:\n  telegram: {{ url: \"http://127.0.0.1:1\" }}\n  email: {mail}"));
    home.reconfigure("kind: openai", "key: \"file:secrets/key\"");
    home.run(&["status"]).ok();
    std::fs::write(home.path().join("secrets/key"), "hunter2hunter2").unwrap();
    chmod(&home.path().join("secrets/key"), 0o644);
    home.run(&["agent", "-m", "hello"]).exits(1);
    home.write("memory/facts/Bad.md", "---\nid: a\ntags: [x\n---\nSee [[Nobody]].");
    home.write("reminders/Soon.md", "---\nat: whenever\n---\n");
    home.write("people/Photo.md", b"\xff\xd8\0");
    home.write("journal/2026-01-01.sync-conflict-20260101-101010-ABCDEFG.md", "");
    let expected = [
        "error permissions: other users may read",
        "error models: test/distill (for distill) does not answer",
        "error channels: channels.telegram.token cannot be used: TELEGRAM_BOT_TOKEN is not set",
        "error email: cannot read mail at 127.0.0.1:1",
        "warning email: it has no owner",
        "waits for a model",
        "warning backlog: 1 message to answer",
        "error notes: memory/facts/Bad.md: line",
        "error reminders: reminders/Soon.md",
        "Photo.md: it is not text",
        "warning links: memory/facts/Bad.md links to [[Nobody]]",
        "error conflicts: journal/2026-01-01.sync-conflict",
    ];
    assert_says(&faults(&home, 1).join("\n"), &expected);
    let shown = home.run(&["doctor"]).exits(1);
    assert_says(&shown.out, &["chmod 600", "test/journal (for journal) answers"]);
    assert!(!format!("{shown:?}").contains("hunter2"));
}

#[test]
fn a_broken_configuration_does_not_stop_the_other_checks() {
    let home = private(Home::with_config("workspace: vault\ntimezon: UTC\n"));
    home.write("../vault/people/Ana.md", "[[Nobody]]");
    assert_says(&faults(&home, 2).join("\n"), &["line 2: unknown key `timezon`", "links to [[Nobody]]"]);
    home.configure("jobs: [");
    assert_says(&faults(&home, 2)[0], &["error configuration"]);
}

#[test]
fn the_built_in_model_is_not_downloaded_for_a_check_but_missing_weights_fail() {
    let home = private(Home::with_config(""));
    assert_says(&faults(&home, 0).join("\n"), &["warning models: builtin", "not downloaded yet"]);
    home.configure("jobs: { chat: builtin//nowhere/model.gguf }");
    assert_says(&faults(&home, 1).join("\n"), &["error models", "is no file or folder"]);
}

#[test]
fn telegram_is_tried_with_its_token() {
    let (model, telegram) = (Model::start(usual), crate::support::telegram::Telegram::start());
    let home = telegram.home(&model);
    assert_says(&home.run(&["doctor"]).out, &["telegram: the login works"]);
    home.reconfigure(&telegram.url, "http://127.0.0.1:1");
    assert_says(&faults(&home, 1).join("\n"), &["error telegram: cannot reach Telegram"]);
}

#[test]
fn the_transcriber_is_sent_a_recording() {
    let hear = async |form: axum::body::Bytes| match form.windows(4).any(|bytes| bytes == b"WAVE") {
        true => r#"{"text": ""}"#,
        false => "{}",
    };
    let (url, _server) = telegram::serve(axum::Router::new().route("/audio/transcriptions", axum::routing::post(hear)));
    let home = Home::with_config(&format!("providers: {{ ears: {{ url: {url:?} }} }}\njobs: {{ transcribe: ears/x }}"));
    assert_says(&home.run(&["doctor"]).ok().out, &["ears/x (for transcribe) answers"]);
}

#[test]
fn a_secret_that_commands_could_read_is_a_fault_of_the_sandbox() {
    let home = Home::with_config("tools: { web: { search: { key: \"file:workspace/files/key\" } } }");
    home.write("files/key", "a-search-key");
    assert_says(&home.run(&["doctor"]).out, &["warning  sandbox:"]);
}
