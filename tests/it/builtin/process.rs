//! The life of the child process.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, getpgid, kill_process, test_kill_process};
use serde_json::json;
use tokio::sync::Notify;

use super::*;

/// Only so that a failure does not hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// A machine that notes the id of each child that it starts.
pub(super) fn machine() -> Machine {
    let mut machine = Machine::new().with_qwen("tiny.gguf");
    let (wrapper, crab) = (machine.path("wrapper"), machine.host.program.display());
    let script = format!("#!/bin/sh\necho $$ >> \"$0.children\"\nexec '{crab}' \"$@\"\n");
    // A file that this process had open for writing could be held by another test's fork, and fail to run.
    let install = r#"printf %s "$1" > "$0" && chmod +x "$0""#;
    assert!(Command::new("sh").args(["-c", install]).arg(&wrapper).arg(script).status().unwrap().success());
    machine.host.program = wrapper;
    machine
}

pub(super) fn children(machine: &Machine) -> Vec<Pid> {
    let ids = std::fs::read_to_string(machine.path("wrapper.children")).unwrap();
    ids.lines().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect()
}

pub(super) async fn gone(child: Pid) {
    let gone = async {
        while test_kill_process(child).is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, gone).await.expect("the child is still there");
}

/// A model and a request that together would write for hours.
fn endless(machine: &Machine) -> (Builtin, Request) {
    let settings = NamedModel { context: Some(900_000), max_tokens: Some(800_000), ..machine.settings("tiny.gguf") };
    (machine.model(settings), structured("go on", json!({"type": "string", "pattern": "^[a-z]{500000}$"})))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_is_a_passing_error_and_the_next_call_starts_again() {
    let machine = machine();
    let (model, request) = endless(&machine);
    let kill = |progress| {
        if matches!(progress, Progress::Text(_)) {
            let _ = kill_process(children(&machine)[0], Signal::KILL);
        }
    };
    let error = model.complete(&request, &kill).await.unwrap_err();
    assert!(matches!(&error, ModelError::Passing { cause, .. } if cause.contains("SIGKILL")), "{error:?}");
    assert_eq!(ask(&machine.local("tiny.gguf"), &say("hi")).await.usage.output, 8);

    // A death between calls is not even noticed.
    kill_process(children(&machine)[1], Signal::KILL).unwrap();
    gone(children(&machine)[1]).await;
    assert_eq!(ask(&machine.local("tiny.gguf"), &say("hi")).await.usage.output, 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_child_ends_and_its_successor_does_not_quantise_again() {
    let mut machine = machine();
    machine.host.idle = Duration::from_millis(1);
    Tiny::qwen().write_safetensors(&machine.path("model"));
    for (child, first) in [(0, true), (1, false)] {
        let (reply, heard) = watched(&machine.local("model"), &say("hi")).await;
        assert_eq!(reply.unwrap().usage.cached, 0);
        assert_eq!(heard.iter().any(|heard| matches!(heard, Progress::Status(it) if it.contains("quantising"))), first);
        gone(children(&machine)[child]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_call_stops_it_and_keeps_the_model_loaded() {
    let machine = machine();
    let ((model, request), writing) = (endless(&machine), Notify::new());
    let watch = |progress| {
        if matches!(progress, Progress::Text(text) if text != "\"") {
            writing.notify_one();
        }
    };
    tokio::select! {
        result = model.complete(&request, &watch) => panic!("it ended by itself: {result:?}"),
        () = writing.notified() => {}
    }
    let next = tokio::time::timeout(PATIENCE, ask(&machine.local("tiny.gguf"), &say("go on"))).await.unwrap();
    assert_eq!((next.usage.cached + 1, next.usage.output), (next.usage.input, 8));
    assert_eq!(children(&machine).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_overtakes_background_work_which_then_starts_again() {
    let machine = machine();
    let (model, request) = endless(&machine);
    let (request, (told, mut heard)) =
        (Request { is_background: true, ..request }, tokio::sync::mpsc::unbounded_channel());
    let watch = |progress| drop(told.send(progress));
    let overtake = async {
        while !matches!(heard.recv().await, Some(Progress::Text(text)) if text != "\"") {}
        assert_eq!(ask(&machine.local("tiny.gguf"), &say("hi")).await.usage.output, 8);
        while heard.recv().await != Some(Progress::Restart) {}
        assert_eq!(heard.recv().await, Some(Progress::Text("\"".into())));
    };
    tokio::select! {
        result = model.complete(&request, &watch) => panic!("it ended by itself: {result:?}"),
        overtaken = tokio::time::timeout(PATIENCE, overtake) => overtaken.unwrap(),
    }
    assert_eq!(children(&machine).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_names_share_one_child_which_is_deaf_to_the_terminal() {
    let machine = machine();
    std::os::unix::fs::symlink("tiny.gguf", machine.path("link.gguf")).unwrap();
    let (by_file, by_link, request) = (machine.local("tiny.gguf"), machine.local("link.gguf"), say("hi"));
    let (one, other) = tokio::join!(ask(&by_file, &request), ask(&by_link, &request));
    assert_eq!(one.text, other.text);
    let [child] = children(&machine)[..] else { panic!("not one child") };
    assert_eq!(getpgid(Some(child)).unwrap(), child);
}

/// All that a child sees of its parent's `kill -9` is the end of its input.
#[tokio::test(flavor = "multi_thread")]
async fn a_busy_child_ends_with_its_input() {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    let machine = machine();
    let mut command = tokio::process::Command::new(&machine.host.program);
    let mut child =
        command.arg("infer").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let order = json!({"Perform": {
        "assets": machine.host.hub.assets, "private": machine.path("private"), "is_background": false,
        "work": {"Chat": [
            {"Gguf": machine.path("tiny.gguf")},
            {"request": endless(&machine).1, "context": 900_000, "max_tokens": 800_000, "temperature": 0},
        ]},
    }});
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    input.write_all(format!("{order}\n").as_bytes()).await.unwrap();
    while !output.next_line().await.unwrap().unwrap().contains("Text") {}
    drop(input);
    assert!(tokio::time::timeout(PATIENCE, child.wait()).await.unwrap().unwrap().success());
}
