//! One scenario, broken at each of its durable writes in turn.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::nostr::{NIP17, Relay, paired};
use crate::support::*;

fn script(asked: &Asked) -> Answer {
    let call =
        |name, arguments| if asked.follows_tool() { Answer::text("Done.") } else { Answer::Call(name, arguments) };
    match asked.job.as_str() {
        "chat" if asked.follows_tool() || asked.words().starts_with("yes") => Answer::text("Done."),
        "chat" if asked.words().starts_with("I keep") => call("scratchpad", json!({ "add": "a line" })),
        "chat" => call("exec", json!({ "command": "echo once >> ran", "unsandboxed": true })),
        "journal" if asked.raw.contains("Kovacs") => Answer::text("They spoke of Kovacs."),
        "journal" => Answer::text("They spoke."),
        "distill" if !asked.raw.contains("about to save") => {
            Answer::items([item("fact", "I keep bees", "Keeps bees"), item("fact", "I see Kovacs", "Sees Kovacs")])
        }
        "distill" => Answer::text("{}"),
        _ => usual(asked),
    }
}

const MESSAGES: [&str; 3] = ["I keep bees. I see Kovacs.", "run it", "yes"];
const STEPS: [&[&str]; 6] = [
    &["agent", "-m", MESSAGES[0]],
    &["agent", "-m", MESSAGES[1]],
    &["agent", "-m", MESSAGES[2]],
    // A reminder falls due before this one.
    &["agent", "-m", "/tasks"],
    &["learn"],
    &["memory", "forget", "Kovacs", "--yes"],
];

/// The same home, id and all, in another folder.
fn clone_of(home: &Home) -> Home {
    let clone = home.copy();
    for name in ["id", "audit-head"].into_iter().filter(|name| home.path().join(name).exists()) {
        std::fs::copy(home.path().join(name), clone.path().join(name)).unwrap();
    }
    clone
}

fn run(home: &Home, step: usize, fault: &str) -> Output {
    if step == 3 && home.files("reminders").is_empty() {
        let_a_reminder_fall_due(home);
    }
    home.start_broken(STEPS[step], fault).wait()
}

fn let_a_reminder_fall_due(home: &Home) {
    home.write_old("reminders/Tea.md", "---\nat: 2020-01-01T16:00\n---\n");
}

/// What the owner would do after the step broke: say it again only if crab never took it.
fn recover(home: &Home, step: usize) {
    let was_taken = MESSAGES.get(step).is_some_and(|text| home.events("message").iter().any(|it| it["text"] == *text));
    if was_taken {
        InProcess::at(home, &jiff::Timestamp::now().to_string()).ask(crab::api::Attach).unwrap();
    } else {
        run(home, step, "").ok();
    }
}

#[track_caller]
fn check(home: &Home, step: usize, at: &str) {
    let count =
        |kind: &str, wanted: &dyn Fn(&Value) -> bool| home.events(kind).iter().filter(|event| wanted(event)).count();
    for message in home.events("message") {
        assert_eq!(count("ended", &|it| it["message"] == message["id"]), 1, "{at}");
    }
    for reply in [home.events("assistant"), home.events("notice"), home.events("announcement")].concat() {
        assert_eq!(
            count("delivered", &|it| it["reply"] == reply["id"]),
            usize::from(reply["text"] != ""),
            "{at}: {reply}"
        );
    }
    assert_eq!(count("message", &|it| it["kind"].is_null()), (step + 1).min(3), "{at}");
    // A call that was cut short may not have run, and then the model is told that its result is unknown.
    let has_result = |text: &str| count("tool_result", &|it| it["text"] == text) == 1;
    let in_pad = if step < 5 { "a line\n" } else { "(forgotten)\n" };
    for (written, once, result) in
        [(home.text_of("scratchpads"), in_pad, "Added."), (home.text_of("files"), "once\n", "(empty)")]
    {
        assert!(written == once || (written.is_empty() && !has_result(result)), "{at}: {written}");
    }
    if step >= 3 {
        let is_reminder = |it: &Value| it["text"].as_str().unwrap().contains("Tea");
        assert_eq!((count("announcement", &is_reminder), home.files("reminders").len()), (1, 1), "{at}");
        assert!(home.text_of("reminders").contains("status: done"), "{at}");
    }
    if step >= 4 {
        let notes = ["memory/facts/Keeps bees.md", "memory/facts/Sees Kovacs.md"];
        assert_eq!(home.files("memory"), notes[..6 - step], "{at}");
        assert_eq!(
            (home.text_of("journal").matches("They spoke").count(), home.files("sessions/open").len()),
            (1, 0),
            "{at}"
        );
    }
    assert!(step < 5 || home.places_holding("Kovacs").is_empty(), "{at}: {:?}", home.places_holding("Kovacs"));
    home.run(&["audit", "verify"]).ok();
}

fn break_each_write(mut fault: impl FnMut() -> String) {
    let model = Model::start(script);
    let (before, mut writes) = (Home::new(&model, ""), 0);
    for step in 0..STEPS.len() {
        for write in 1.. {
            let (home, fault) = (clone_of(&before), format!("{write} {}", fault()));
            let broken = run(&home, step, &fault);
            if broken.code == Some(0) && !broken.err.contains("the disk is full") {
                assert!(write > 3);
                break;
            }
            assert!(
                broken.code.is_none() || broken.code == Some(0) || broken.err.contains("No space left"),
                "{broken:?}"
            );
            recover(&home, step);
            check(&home, step, &format!("step {step}, write {fault}"));
            writes += 1;
        }
        run(&before, step, "").ok();
        check(&before, step, "unbroken");
    }
    assert_eq!(before.text_of("files"), "once\n");
    println!("{writes} writes were broken");
}

#[test]
fn a_kill_at_any_write_loses_nothing_and_repeats_nothing() {
    break_each_write(|| "kill".into());
}

#[test]
fn nor_does_a_torn_last_line() {
    let mut random = fastrand::Rng::with_seed(10);
    break_each_write(|| format!("tear {}", random.usize(1..50)));
}

#[test]
fn nor_does_a_disk_that_is_full_from_any_write_on() {
    break_each_write(|| "full".into());
}

/// Plays the scenario from a phone, and starts the gateway again if `fault` ends it. Returns whether it did.
fn serve_through(fault: &str) -> bool {
    let (model, relay) = (Model::start(script), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let (mut gateway, mut was_broken) = (home.start_broken(&["gateway"], fault), false);
    let mut until = |what: &str, holds: &dyn Fn(&Running) -> bool| {
        eventually(&format!("{what}, with write {fault}"), || {
            if gateway.has_ended() {
                assert!(!std::mem::replace(&mut was_broken, true), "{}", gateway.err());
                gateway = home.start_broken(&["gateway"], "");
            }
            holds(&gateway)
        });
    };
    until("it listened", &|gateway| gateway.err().contains("listening on"));
    for (text, replies) in MESSAGES.into_iter().zip(1..) {
        phone.send(&relay, NIP17, text);
        until(text, &|_| relay.mail(&phone.keys).len() >= replies);
    }
    let_a_reminder_fall_due(&home);
    until("the reminder was done", &|_| home.text_of("reminders").contains("status: done"));
    phone.send(&relay, NIP17, "/new");
    until("the session was learned", &|_| home.files("sessions/open").is_empty());
    check(&home, 4, fault);
    until("it forgot", &|_| home.run(STEPS[5]).code == Some(0));
    until("it served", &|gateway| gateway.err().contains("listening on"));
    until("the journal was written again", &|_| home.text_of("journal").contains("They spoke"));
    check(&home, 5, fault);

    let texts = phone.texts(&relay);
    // A crash just before the question leaves the call undone, and the model is told that it was cut short.
    let was_asked = home.events("notice").iter().any(|notice| notice["text"].as_str().unwrap().contains("echo once"));
    assert!(was_asked || home.text_of("files").is_empty(), "{fault}");
    let expected =
        ["Done.", if was_asked { "echo once" } else { "Done." }, "Done.", "Tea", "New session.", "Keeps bees"];
    assert!(
        texts.len() == 6 && texts.iter().zip(expected).all(|(text, words)| text.contains(words)),
        "{fault}: {texts:?}"
    );
    was_broken
}

#[test]
#[ignore = "takes minutes; run by scripts/test-real.sh"]
fn a_gateway_stopped_at_any_write_sends_the_phone_each_reply_once() {
    let mut random = fastrand::Rng::with_seed(11);
    let faults = (1..).map(|write| format!("{write} tear {}", random.usize(..2) * random.usize(1..50)));
    let writes = faults.take_while(|fault| serve_through(fault)).count();
    println!("{writes} writes were broken");
    assert!(writes > 50);
}

#[test]
fn a_read_only_workspace_can_be_searched_and_refuses_a_message_by_name() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.run(&["memory", "add", "Keeps bees"]).ok();
    // Root may write anywhere, so it runs a copy of crab as nobody.
    let (is_root, program) = (rustix::process::geteuid().is_root(), home.path().join("crab"));
    // If this process wrote it, another test's child could hold it open, and it would not run.
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_crab")).arg(&program).status().unwrap().success());
    let set_modes = |mode: u32| {
        for entry in walkdir::WalkDir::new(home.path()).into_iter().flatten() {
            is_root.then(|| std::os::unix::fs::chown(entry.path(), Some(65534), None).unwrap());
            if entry.path().starts_with(home.workspace()) {
                std::fs::set_permissions(entry.path(), PermissionsExt::from_mode(mode)).unwrap();
            }
        }
    };
    let run = |args: &[&str]| {
        let mut command = Command::new(&program);
        command.args(args).env_clear().env("CRAB_HOME", home.path());
        is_root.then(|| command.uid(65534));
        Running::start(command).wait()
    };
    set_modes(0o555);
    let (found, refused) = (run(&["memory", "search", "bees"]), run(&["agent", "-m", "hello"]));
    set_modes(0o755);
    assert!(found.ok().out.contains("Keeps bees") && model.all().is_empty());
    let cause = refused.exits(1).err;
    assert!(cause.contains("sessions/open") && cause.contains("Permission denied"), "{cause}");
    assert_eq!(run(&["agent", "-m", "hello"]).ok().out, "Echo: hello\n");
}

#[test]
fn of_two_gateways_started_at_once_in_a_new_home_one_serves() {
    let home = Home::new(&Model::start(usual), "");
    let both = [home.start(&["gateway"]), home.start(&["gateway"])];
    let say = |words: &str| both.iter().filter(|gateway| gateway.err().contains(words)).count();
    eventually("one served and one left", || say("serving") == 1 && say("already running") == 1);
}
