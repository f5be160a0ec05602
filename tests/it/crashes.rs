//! Kills, torn lines and full disks lose no message and repeat no finished step.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

fn full_session(asked: &Asked) -> Answer {
    match asked.job.as_str() {
        "chat" if asked.words() == "I keep bees" => Answer::Call("scratchpad", json!({ "add": "bees" })),
        "distill" => {
            Answer::items([item("fact", "I keep bees", "Keeps bees"), item("goal", "sell honey", "Sell honey")])
        }
        "reflect" => {
            Answer::text(json!({ "lessons": [{ "quote": "be brief", "title": "Brief", "lesson": "Be brief." }] }))
        }
        _ => usual(asked),
    }
}

const LINES: &str = "I keep bees\nI want to sell honey, and be brief\n";

#[test]
fn a_kill_during_a_turn_loses_nothing_and_runs_no_tool_twice() {
    let model = Model::start(|asked| if asked.follows_tool() { Answer::Hang("So") } else { full_session(asked) });
    let home = Home::new(&model, "");
    let turn = home.start(&["agent", "-m", "I keep bees"]);
    eventually("the tool ran", || model.all().len() == 2);
    turn.signal(Signal::KILL);

    model.script(full_session);
    let next = home.run(&["agent", "-m", "hello"]).ok();
    assert!(next.err.contains("“I keep bees”:\nEcho: Added."), "{next:?}");
    assert_eq!((next.out.as_str(), home.text_of("scratchpads").as_str()), ("Echo: hello\n", "bees\n"));
}

#[test]
fn a_kill_or_ctrl_c_in_any_learning_step_repeats_only_that_call() {
    for (step, signal) in
        [("journal", Signal::KILL), ("distill", Signal::KILL), ("reflect", Signal::KILL), ("distill", Signal::INT)]
    {
        let model = Model::start(move |asked| if asked.job == step { Answer::Hang("") } else { full_session(asked) });
        let home = Home::new(&model, "");
        let mut chat = home.start(&["agent"]);
        chat.type_in(&format!("{LINES}/exit\n"));
        eventually("the step began", || model.asked(step).len() == 1);
        assert_eq!(chat.signal(signal).code, (signal == Signal::INT).then_some(130));

        model.script(full_session);
        home.run(&["learn"]).ok();
        for job in ["journal", "distill", "reflect"] {
            assert_eq!(model.asked(job).len(), if job == step { 2 } else { 1 }, "{job} after a kill in {step}");
        }
        assert_eq!((home.files("memory").len(), home.text_of("journal").matches("They talked.").count()), (3, 1));
    }
}

/// A crash leaves some start of the log, perhaps with a torn line, and perhaps the files that came of it.
#[test]
fn work_resumes_from_every_line_of_a_log() {
    let model = Model::start(full_session);
    let whole = Home::new(&model, "");
    whole.chat(LINES).ok();
    let path = whole.files("sessions").remove(0);
    let log = whole.read(&path);
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let is_logged = |kept: &str, step: &str| kept.contains(&format!("\"type\":\"learned\",\"step\":\"{step}\""));
    for length in 2..lines.len() {
        let kept = lines[..length].concat();
        let home = Home::new(&model, "");
        home.write(&format!("sessions/open/{}", path.rsplit('/').next().unwrap()), format!("{kept}{{\"time\":\"20"));
        for (step, folder) in [
            ("journal", "journal"),
            ("distill", "memory/facts"),
            ("distill", "memory/goals"),
            ("reflect", "memory/reflections"),
        ] {
            let is_applied = kept.contains(&format!("\"type\":\"applied\",\"step\":\"{step}\""));
            if is_applied || (is_logged(&kept, step) && folder != "memory/goals") {
                whole.files(folder).iter().for_each(|file| home.write(file, whole.read(file)));
            }
        }
        let before = model.all().len();
        home.run(&["learn"]).ok();

        let asked = &model.all()[before..];
        assert!(asked.iter().all(|asked| !is_logged(&kept, &asked.job)), "after line {length}");
        let messages = home.events("message").len();
        assert_eq!(
            (home.events("ended").len(), home.events("delivered").len()),
            (messages, messages),
            "after line {length}"
        );
        assert_eq!(home.files("memory").len(), if messages == 2 { 3 } else { 1 }, "after line {length}");
        assert_eq!(home.text_of("journal").matches("They talked.").count(), 1);
        if lines[length - 1].contains("\"calls\"") {
            assert!(asked[0].last().contains("unknown") && home.files("scratchpads").is_empty());
        }
    }
}

/// A limit on the size of files makes writes fail part-way, as a full disk does.
#[test]
fn a_write_that_fails_names_the_file_and_leaves_the_log_whole() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.say("first");
    let before = home.text_of("sessions");
    let crab = home.command(&[]);
    let mut limited = std::process::Command::new("/bin/sh");
    limited.env_clear().envs(crab.get_envs().map(|(name, value)| (name, value.unwrap())));
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 100; exec \"$0\" agent -m \"$1\""])
        .arg(crab.get_program())
        .arg("word ".repeat(24_000));
    let failed = Running::start(limited).wait().exits(1);
    assert!(failed.err.contains("cannot write") && failed.err.contains("sessions/open"), "{}", failed.err);
    assert_eq!(home.text_of("sessions"), before);
    assert_eq!(home.say("second"), "Echo: second");
}

#[test]
fn a_log_of_a_newer_format_is_named_and_left_untouched() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let newer = "{\"format\":99}\n{\"new\":true}\n";
    home.write("sessions/open/2030-01-01-0900-terminal-abcd.jsonl", newer);
    assert!(home.run(&["agent", "-m", "hello"]).ok().err.contains("upgrade crab"));
    assert_eq!(home.read("sessions/open/2030-01-01-0900-terminal-abcd.jsonl"), newer);
}
