//! No imported job spends until the owner starts it.

use serde_json::{Value, json};

use crate::import_homes::{Old, holds, home};
use crate::support::*;

fn running(home: &Home) -> Vec<String> {
    let all = home.run(&["remind", "list", "--json"]).json();
    all.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
}

fn start(home: &Home, name: &str) {
    let path = format!("reminders/{name}.md");
    home.write(&path, home.read(&path).replace("status: paused", "status: active"));
}

fn job(name: &str, more: Value) -> Value {
    let mut job = json!({ "id": name, "name": name, "schedule": { "kind": "cron", "expr": "* * * * *" } });
    job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    job
}

#[test]
fn hermes_jobs_arrive_paused_with_their_reason_and_their_end() {
    let daily = json!({ "kind": "interval", "minutes": 1440 });
    let jobs = [
        job("Disk", json!({ "no_agent": true, "script": "disk.sh", "prompt": "" })),
        job("Brief", json!({ "prompt": "Say [SILENT] if quiet", "skills": ["tides"] })),
        job(
            "Pills",
            json!({ "prompt": "Ask", "schedule": daily, "next_run_at": "2099-10-24T08:00:00", "repeat": { "times": 5, "completed": 2 } }),
        ),
        job("Twice", json!({ "prompt": "Ask", "repeat": { "times": 2, "completed": 0 } })),
        job("Spent", json!({ "prompt": "Ask", "repeat": { "times": 2, "completed": 2 } })),
    ];
    let (home, old) = (home(), Old::with(&[("cron/jobs.json", &json!({ "jobs": jobs }).to_string())]));
    let told = old.import(&home, "hermes").err;
    holds(
        &told,
        &["Paused reminders/Disk.md: it only ran a script", "Twice.md: each run calls a model", "status: active"],
    );
    assert!(running(&home).is_empty() && !home.read("reminders/Disk.md").contains("job: true"));
    holds(&home.read("reminders/Disk.md"), &["status: paused", "reason: ", "script: disk.sh"]);
    holds(&home.read("reminders/Brief.md"), &["Say [SILENT] if quiet\n\nSkill: tides"]);
    holds(&home.read("reminders/Pills.md"), &["2099-10-26T08:00"]);
    holds(&home.read("reminders/Twice.md"), &["until: "]);
    holds(&home.read("reminders/done/Spent.md"), &["status: done"]);
    ["Disk", "Pills"].iter().for_each(|name| start(&home, name));
    old.import(&home, "hermes");
    assert_eq!(running(&home), ["Disk", "Pills"]);
}

#[test]
fn openclaws_housekeeping_stays_out_and_run_times_come_from_its_state() {
    let (turn, event) =
        (json!({ "kind": "agentTurn", "message": "Do" }), json!({ "kind": "systemEvent", "text": "Call" }));
    let rows = [
        (job("Dreams", json!({ "declarationKey": "memory-core:x", "payload": turn })), json!({})),
        (job("Review", json!({ "declarationKey": "skill-collection-review:main", "payload": turn })), json!({})),
        (job("Beat", json!({ "declarationKey": "heartbeat:main", "payload": event })), json!({})),
        (job("Task", json!({ "declarationKey": "heartbeat-task:1", "payload": event })), json!({})),
        (job("Probe", json!({ "payload": { "kind": "command", "argv": ["df", "-h"] } })), json!({})),
        (
            job("Ran", json!({ "schedule": { "kind": "at", "at": 1.7e12 }, "payload": event })),
            json!({ "lastRunAtMs": 1.7e12 }),
        ),
        (
            job("Call", json!({ "schedule": { "kind": "every", "everyMs": 36e5 }, "payload": event })),
            json!({ "nextRunAtMs": 4_102_444_800_000_u64 }),
        ),
    ];
    let (home, old) = (home(), Old::with(&[]));
    let database = old.database("state/openclaw.sqlite", "CREATE TABLE cron_jobs (job_json, state_json)");
    for (job, state) in rows {
        database.execute("INSERT INTO cron_jobs VALUES (?, ?)", [job.to_string(), state.to_string()]).unwrap();
    }
    holds(
        &old.import(&home, "openclaw").err,
        &["job “Dreams”, job “Review”, job “Beat”: it is the other assistant's own"],
    );
    assert_eq!(
        home.files("reminders"),
        ["Call", "Probe", "Task", "done/Ran"].map(|name| format!("reminders/{name}.md"))
    );
    assert_eq!(running(&home), ["Call"]);
    holds(&home.read("reminders/Call.md"), &["2100-01-01T00:00"]);
}

#[test]
fn nanobots_jobs_include_those_that_no_gateway_has_taken_up() {
    let jobs = [
        job("dream", json!({ "payload": { "kind": "system_event", "message": "" } })),
        job("Dropped", json!({ "payload": { "message": "Do" } })),
    ];
    let added = job(
        "New",
        json!({ "schedule": { "kind": "at", "at_ms": 4_102_444_800_000_u64 }, "payload": { "message": "Do" } }),
    );
    let actions =
        [json!({ "action": "add", "params": added }), json!({ "action": "del", "params": { "job_id": "Dropped" } })];
    let old = Old::with(&[
        ("workspace/cron/jobs.json", &json!({ "jobs": jobs }).to_string()),
        ("workspace/cron/action.jsonl", &actions.map(|action| action.to_string()).join("\n")),
    ]);
    let home = home();
    holds(&old.import(&home, "nanobot").err, &["job “dream”: it is the other assistant's own"]);
    assert_eq!(home.files("reminders"), ["reminders/New.md"]);
}

#[test]
fn importing_again_pauses_once_what_an_earlier_release_set_running() {
    let file = |key: &str| {
        let job = |name| job(name, json!({ "declarationKey": key, "payload": { "message": "Do" } }));
        json!({ "jobs": [job("Dreams"), job("Edited")] }).to_string()
    };
    let (home, old) = (home(), Old::with(&[("cron/jobs.json", &file(""))]));
    old.import(&home, "openclaw");
    for path in [home.files("reminders"), home.files("state/changes")].concat() {
        home.write(&path, home.read(&path).replace("status: paused", "status: active"));
    }
    home.write("reminders/Edited.md", home.read("reminders/Edited.md") + "And be brief.\n");
    old.write("cron/jobs.json", file("memory-core:x"));
    holds(&old.import(&home, "openclaw").err, &["Paused reminders/Dreams.md: each run"]);
    assert_eq!(running(&home), ["Edited"]);
    start(&home, "Dreams");
    old.write("workspace/MEMORY.md", "- Likes tea");
    old.import(&home, "openclaw");
    assert_eq!(running(&home).len(), 2);
}
