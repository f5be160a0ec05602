//! One writer at a time, and the socket by which commands reach it.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn commands_go_through_a_running_gateway_which_stops_cleanly() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let gateway = home.gateway();
    let socket = home.path().join("run/gateway.sock");
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(home.run(&["gateway"]).exits(1).err.contains("already running"));

    // Only the gateway still knows where the model is.
    home.reconfigure(&model.url, "http://127.0.0.1:1/v1");
    home.run(&["memory", "add", "The canoe is green"]).ok();
    assert_eq!(home.chat("what colour is the canoe?\n").ok().out, "Echo: what colour is the canoe?\n");
    assert!(model.last("chat").last().contains("green"));
    assert_eq!(home.run(&["status", "--json"]).json()["gateway_running"], true);

    let stopped = gateway.signal(Signal::TERM).ok();
    assert!(!socket.exists() && !stopped.err.contains("canoe"));
}

#[test]
fn a_turn_cut_by_the_gateways_end_is_finished_by_the_next() {
    for signal in [Signal::TERM, Signal::KILL] {
        let model = Model::start(|_| Answer::Hang("Hm"));
        let home = Home::new(&model, "");
        let gateway = home.gateway();
        let turn = home.start(&["agent", "-m", "hello"]);
        eventually("the model was asked", || model.all().len() == 1);
        gateway.signal(signal);
        assert!(turn.wait().exits(1).err.contains("gateway stopped"));

        model.script(usual);
        let _gateway = home.gateway();
        eventually("it was answered", || home.events("ended").len() == 1);
        assert!(home.run(&["agent", "-m", "again"]).ok().err.contains("Echo: hello"));
    }
}

#[test]
fn an_open_chat_does_not_keep_the_gateway_from_starting() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let mut chat = home.start(&["agent"]);
    chat.type_in("one\n");
    eventually("it answered", || chat.out().contains("Echo: one"));
    let _gateway = home.gateway();
    chat.type_in("two\n");
    assert_eq!(chat.wait().ok().out, "Echo: one\nEcho: two\n");
    assert_eq!(model.jobs(), ["chat", "chat", "journal", "distill", "reflect"]);
}

#[test]
fn commands_started_at_once_each_get_their_own_answer() {
    for with_gateway in [false, true] {
        let model = Model::start(usual);
        let home = Home::new(&model, "");
        let _gateway = with_gateway.then(|| home.gateway());
        let turns: Vec<Running> =
            (0..6).map(|number| home.start(&["agent", "-m", &format!("number {number}")])).collect();
        for (number, turn) in turns.into_iter().enumerate() {
            assert_eq!(turn.wait().ok().out, format!("Echo: number {number}\n"));
        }
        assert_eq!((home.files("sessions").len(), model.all().len()), (1, 6));
    }
}

#[test]
fn a_gateway_that_is_dropped_leaves_no_socket() {
    let home = Home::with_config("");
    let (crab, socket) = (InProcess::at(&home, "2026-03-10T09:00:00Z"), home.path().join("run/gateway.sock"));
    crab.serve();
    assert!(socket.exists());
    drop(crab);
    assert!(!socket.exists());
}

#[test]
fn a_home_leaves_other_homes_sessions_alone_unless_asked() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    InProcess::at(&home, "2020-01-01T09:00:00Z").say("hello");
    let (theirs, copy) = (home.files("sessions").remove(0), home.copy());
    copy.say("hi");
    assert_eq!(copy.read(&theirs), home.read(&theirs));
    copy.run(&["learn"]).ok();
    assert_eq!((model.asked("journal").len(), copy.files("sessions/open").len()), (2, 0));
}

#[test]
fn a_gateway_that_was_taken_over_from_serves_again_only_when_told() {
    let model = Model::start(usual);
    let old = Home::new(&model, "");
    old.gateway().signal(Signal::TERM).ok();
    let new = old.copy();
    new.gateway().signal(Signal::TERM).ok();
    new.files("state").iter().for_each(|file| old.write(file, new.read(file)));
    assert!(old.run(&["gateway"]).exits(1).err.contains("--take-over"));
    let again = old.start(&["gateway", "--take-over"]);
    eventually("it served", || again.err().contains("serving"));
}

#[test]
fn the_gateway_answers_a_kept_message_once_the_model_works_again() {
    let model = Model::start(|_| Answer::Error(401, "bad key"));
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    assert!(crab.ask(crab::api::Say("hello".into())).is_err());
    model.script(usual);
    eventually("it was answered", || {
        crab.pass_minutes(1);
        home.events("assistant").len() == 1
    });
}

#[test]
fn a_command_that_is_killed_stops_nothing_and_its_reply_waits_for_the_next() {
    let (answer, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let model = Model::start(move |asked| {
        let _ = held.lock().unwrap().recv();
        usual(asked)
    });
    let home = Home::new(&model, "");
    let _gateway = home.gateway();
    let turn = home.start(&["agent", "-m", "hello"]);
    eventually("the turn began", || home.events("turn").len() == 1);
    turn.signal(Signal::KILL);
    drop(answer);
    eventually("it was answered", || home.events("ended").len() == 1);
    assert!(home.events("delivered").is_empty());
    assert_eq!(home.run(&["agent", "-m", "again"]).ok().err.matches("Echo: hello").count(), 1);
    assert!(!home.run(&["agent", "-m", "once more"]).ok().err.contains("Echo: hello"));
}

#[test]
fn a_gateway_of_another_version_is_named_as_the_cause() {
    use std::io::{BufRead, BufReader, Write};
    for answer in ["{\"failed\":\"unknown request\"}\n", "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n"] {
        let home = Home::with_config("");
        std::fs::create_dir_all(home.path().join("run")).unwrap();
        let socket = std::os::unix::net::UnixListener::bind(home.path().join("run/gateway.sock")).unwrap();
        let command = home.start(&["pause"]);
        let (mut stream, _) = socket.accept().unwrap();
        BufReader::new(&stream).read_line(&mut String::new()).unwrap();
        stream.write_all(answer.as_bytes()).unwrap();
        assert!(command.wait().exits(1).err.contains("another version of crab; restart it"));
    }
}
