//! Commands in the background.
#![cfg(target_os = "linux")]

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Returns the process's name.
fn start(home: &Home, command: &str) -> String {
    let said = home.call("process", json!({ "start": command }));
    assert!(said.contains("is running"), "{said}");
    said.split(' ').nth(1).unwrap().into()
}

fn start_family(home: &Home) -> String {
    let name = start(home, "sleep 600 & echo $! > child; echo $$ > parent; wait");
    eventually("it had a child", || home.files("files").len() == 2 && home.read("files/parent").ends_with('\n'));
    name
}

fn await_deaths(home: &Home) {
    eventually("both died", || ["files/child", "files/parent"].iter().all(|path| !is_running(home.read(path).trim())));
}

fn wakings(home: &Home) -> Vec<String> {
    home.events("message").iter().filter(|it| it["kind"] == "errand").map(|it| it.to_string()).collect()
}

#[test]
fn it_is_written_to_and_read_and_wakes_the_chat_when_it_ends() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    assert!(home.call("process", json!({ "start": "true" })).contains("only `crab gateway`"));
    let _gateway = home.gateway();
    let name = start(&home, "read line; echo got $line; cat ../SOUL.md; read line; seq 200000; exit 3");
    home.call("process", json!({ "name": name, "write": "hello" }));
    eventually("it answered", || {
        home.call("process", json!({ "name": name })).contains("got hello\ncat: ../SOUL.md: Permission denied")
    });
    assert!(home.say("/agents").contains(&format!("{name}: $ read line")));
    // The session has read its output, and so is marked.
    assert!(home.call("process", json!({ "name": name, "write": "more" })).starts_with("May I write `more`"));
    let last = home.say("yes");
    if !last.contains("is over") {
        eventually("the chat was woken", || model.last("chat").words().contains("is over"));
    }
    let shown = model.last("chat").raw;
    assert!(shown.contains("exit status: 3") && shown.contains("200000") && !shown.contains("\\n100000\\n"));
}

#[test]
fn its_end_gets_a_turn_that_is_not_learned_from() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    let _gateway = home.gateway();
    start(&home, "while ! test -e go; do sleep 0.1; done; yes");
    home.say("/new");
    home.write("files/go", "");
    eventually("the chat was woken", || model.last("chat").words().contains("stopped after 65536 KiB of output"));
    assert!(wakings(&home).len() == 1 && wakings(&home)[0].len() < 3000);
}

#[test]
fn stopping_pausing_and_the_gateways_death_leave_no_orphan() {
    for how in ["tool", "agents", "pause", "term", "kill"] {
        let model = Model::start(obedient);
        let home = Home::new(&model, "");
        let mut gateway = home.gateway();
        let name = start_family(&home);
        match how {
            "tool" => drop(home.call("process", json!({ "name": name, "stop": true }))),
            "agents" => drop(home.say(&format!("/agents cancel {name}"))),
            "pause" => drop(home.run(&["pause"]).ok()),
            _ => {
                gateway.signal(if how == "term" { Signal::TERM } else { Signal::KILL });
                await_deaths(&home);
                gateway = home.gateway();
            }
        }
        await_deaths(&home);
        home.run(&["resume"]).ok();
        eventually("it was passed on", || home.events("passed").len() == 1);
        assert!(
            how == "tool"
                || wakings(&home).iter().filter(|it| it.contains("is unknown")).count() == usize::from(how != "agents"),
            "{how}"
        );
        drop(gateway);
    }
}

#[test]
fn what_is_forgotten_while_a_command_runs_is_not_kept_for_undo() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("files/tenants.txt", "The rent goes to Kovacs");
    std::fs::create_dir_all(home.path().join("worktrees/p1")).unwrap();
    let _gateway = home.gateway();
    start(&home, "until [ -e stop ]; do sleep 0.1; done");
    assert!(home.run(&["memory", "forget", "Kovacs", "--yes"]).ok().out.contains("worktrees/p1"));
    home.write("files/stop", "");
    eventually("it ended", || !wakings(&home).is_empty());
    home.call("exec", json!({ "command": "true" }));
    assert_eq!(home.places_holding("Kovacs"), Vec::<std::path::PathBuf>::new());
}
