//! Recall by meaning, against a stand-in for the models. `real::meaning` runs the real ones.

mod finding;
mod indexing;
mod stand_in;

use serde_json::{Value, json};

use self::stand_in::Provider;
use crate::support::*;

const THINNER: &str = "Mi madre toma un anticoagulante.";
const NOTES: [&str; 4] =
    [THINNER, "Tomé is allergic to hazelnuts.", "The boiler was serviced in March.", "The mechanic is Rui."];

fn texts(hits: &Value) -> Vec<String> {
    hits.as_array().unwrap().iter().map(|hit| hit["text"].as_str().unwrap().into()).collect()
}

fn found(home: &Home, query: &str) -> Vec<String> {
    texts(&home.run(&["memory", "search", query, "--json"]).json())
}

fn recalled(home: &Home, message: &str) -> Vec<String> {
    texts(&home.run(&["context", message, "--json"]).json()["recalled"])
}

fn coverage(home: &Home) -> Value {
    home.run(&["status", "--json"]).json()["meaning"].clone()
}

fn doctor(home: &Home) -> String {
    let findings: Vec<Value> = serde_json::from_str(&home.run(&["doctor", "--json"]).out).unwrap();
    let own = findings.iter().filter(|finding| finding["check"] == "meaning");
    own.map(|it| format!("{} {}\n", it["level"].as_str().unwrap(), it["message"].as_str().unwrap())).collect()
}

#[test]
fn the_jobs_are_on_with_the_built_in_model_and_off_with_any_other() {
    let (on, off) = (json!(["builtin"]), Value::Null);
    for (yaml, embed, rerank) in [
        ("", &on, &on),
        ("models: { m: { model: builtin/a/b } }\njobs: { chat: [m, ollama/x] }", &on, &on),
        ("jobs: { chat: [ollama/x, builtin] }", &off, &off),
        ("jobs: { chat: ollama/x, embed: builtin }", &on, &off),
        ("jobs: { rerank: off }", &on, &off),
        ("jobs: { embed: false, rerank: 'Off' }", &off, &off),
    ] {
        let jobs = crab_store::config::Config::parse(yaml, crab_channels::sections).unwrap().jobs;
        let all = json!(std::collections::BTreeMap::from_iter(jobs.all()));
        assert_eq!([&all["embed"], &all["rerank"]], [embed, rerank], "{yaml}");
    }
    assert!(Home::with_config("jobs: { chat: off }").run(&["status"]).exits(2).err.contains("jobs.chat"));
}

#[test]
fn with_the_jobs_off_nothing_is_embedded_or_kept() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &[], &NOTES);
    home.run(&["memory", "reindex"]).ok();
    home.say("Can my mum take ibuprofen?");
    assert!(!model.last("chat").last().contains(THINNER) && provider.state().embedded.is_empty());
    assert!(!home.path().join("cache/vectors").exists() && coverage(&home).is_null());
    assert!(doctor(&home).starts_with("ok it is off"));
}

#[test]
fn a_model_that_cannot_be_had_leaves_keywords_and_is_named() {
    let home = Home::with_config("");
    home.run(&["memory", "add", NOTES[2]]).ok();
    assert!(home.run(&["memory", "reindex"]).ok().err.contains("recall by meaning is not ready"));
    assert_eq!(found(&home, "boiler"), [NOTES[2]]);
    assert!(home.run(&["context", "when was the boiler serviced?"]).ok().out.contains("keywords alone"));
    let told = doctor(&home);
    assert!(told.contains("recall is by keywords alone") && told.contains("not downloaded yet"), "{told}");
    home.configure("jobs: { embed: builtin }");
    assert!(home.run(&["memory", "reindex"]).exits(1).err.contains("cannot download the model"));
}
