//! Work of many steps.

mod code;
mod crashes;
mod drafting;
mod notes;
mod running;
mod steering;

use serde_json::json;

use crate::support::*;

/// A subagent told "do X" adds X to `files/acts` and writes `files/X`. A check holds unless the answer says "bad".
fn script(asked: &Asked) -> Answer {
    match asked.job.as_str() {
        _ if asked.wants("holds") => {
            Answer::text(json!({ "found": "it looked", "holds": !asked.last().contains("Answer: bad") }))
        }
        _ if asked.wants("instead") => Answer::text(json!({ "instead": "say better" })),
        _ if asked.wants("it") => {
            Answer::text(json!({ "it": if asked.last().contains("weather") { "other" } else { "answers" } }))
        }
        "subagent" if asked.follows_tool() => Answer::text("I did it."),
        "subagent" => match asked.words().split_once(' ') {
            Some(("do", name)) => {
                Answer::Call("exec", json!({ "command": format!("echo {name} >> acts; echo x > {name}") }))
            }
            Some(("say", words)) => Answer::text(words),
            Some(("hang", _)) => Answer::Hang(""),
            _ => obedient(asked),
        },
        _ => obedient(asked),
    }
}

fn write_plan(home: &Home, properties: &str, steps: &str) {
    home.write_old("plans/Heat.md", &format!("---\nstatus: active\n{properties}---\nGet a heat pump.\n\n{steps}"));
}

fn told(home: &Home) -> Vec<String> {
    let mut all = home.events("announcement");
    all.sort_by_key(|it| it["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    all.iter().map(|it| it["text"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn await_word(home: &Home, words: &str) -> String {
    let found = || told(home).into_iter().rfind(|text| text.contains(words));
    eventually(&format!("the owner was told “{words}”"), || found().is_some());
    found().unwrap()
}

#[track_caller]
fn await_end(home: &Home) -> String {
    eventually("the plan was put away", || !home.files("plans/done").is_empty());
    home.text_of("plans/done")
}

fn acts(home: &Home) -> Vec<String> {
    std::fs::read_to_string(home.workspace().join("files/acts")).unwrap_or_default().lines().map(String::from).collect()
}

/// The request for the step whose text this is.
fn asked_for(model: &Model, text: &str) -> Vec<Asked> {
    model.asked("subagent").into_iter().filter(|asked| !asked.follows_tool() && asked.words() == text).collect()
}
