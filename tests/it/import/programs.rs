//! What a program logged in the user's name is never the owner's words.

use std::io::Write;

use rusqlite::params;
use serde_json::{Value, json};

use crate::import_homes::{Old, holds, home, said};
use crate::support::*;

/// What is stored as a person's own words.
fn typed(home: &Home) -> Vec<String> {
    let texts = home.events("message").into_iter().map(|message| message["text"].as_str().unwrap().to_owned());
    texts.filter(|text| !text.is_empty()).collect()
}

fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

fn with(mut record: Value, name: &str, value: Value) -> Value {
    record[name] = value;
    record
}

fn timed(records: &[Value]) -> impl Iterator<Item = Value> {
    records.iter().zip(1_700_000_000..).map(|(record, time): (_, u32)| with(record.clone(), "timestamp", time.into()))
}

fn lines(records: impl Iterator<Item = Value>) -> String {
    records.map(|record| format!("{record}\n")).collect()
}

fn events(messages: &[Value]) -> String {
    lines(timed(messages).map(|message| json!({ "type": "message", "message": message })))
}

const HEADER: &str = "Conversation info (untrusted metadata):\n```json\n{\"message_id\": \"7\"}\n```\n\n";

#[test]
fn openclaws_own_turns_and_headers_are_left_out_and_counted() {
    let messages = [
        user(&format!("{HEADER}I keep bees")),
        user(
            "Conversation info: ⟦openclaw:ctx⟧\n```json\n{}\n```\n\n[Mon 2026-01-05 10:00 UTC] I row\n[message_id: 8]",
        ),
        user("System: [2026-01-05 10:01] Exec ended\nSystem: code 0\n\nSystem: Debian is what I run"),
        user("[OpenClaw heartbeat poll]"),
        json!({ "role": "assistant", "content": "HEARTBEAT_OK" }),
        user("System: [2026-01-05 10:02] Cron\n\nRead HEARTBEAT.md and act"),
        with(user("I am another session"), "provenance", json!({ "kind": "inter_session" })),
        user("A new session was started via /new or /reset. Greet."),
        user("Forwarded message context (untrusted metadata):\n```json\n{}\n```\n\nI am a stranger"),
    ];
    let old = Old::with(&[
        ("agents/main/sessions/a.jsonl.reset.2026-01-06T04-00-00.000Z", &events(&messages)),
        ("agents/main/sessions/b.jsonl.deleted.2026-01-06T04-00-00.000Z", &events(&[user("Deleted")])),
        ("agents/main/sessions/c.jsonl", &events(&[user("I am a task")])),
        ("agents/main/sessions/sessions.json", r#"{"agent:main:subagent:1": {"sessionId": "c"}}"#),
    ]);
    let packed = events(&[with(user("I swim"), "provenance", json!({ "kind": "external_user" }))]);
    let packed = ruzstd::encoding::compress_to_vec(packed.as_bytes(), ruzstd::encoding::CompressionLevel::Fastest);
    old.write("agents/main/sessions/d.jsonl.reset.2026-01-07T04-00-00.000Z.zst", packed);
    let tables = "CREATE TABLE transcript_events (session_id, seq, event_json);
                  CREATE TABLE session_windows AS SELECT 'e' AS session_id, 'agent:main:hook:1' AS session_key";
    old.database("agents/main/agent/openclaw-agent.sqlite", tables)
        .execute("INSERT INTO transcript_events VALUES ('e', 1, ?)", [events(&[user("I am a webhook")])])
        .unwrap();
    let home = home();
    let told = old.import(&home, "openclaw").err;
    holds(
        &told,
        &["5 messages in a: a program", "was deleted in OpenClaw", "subagent:1, agent:main:hook:1: the assistant"],
    );
    let mut typed = typed(&home);
    typed.sort();
    assert_eq!(typed, ["I keep bees", "I row", "I swim", "System: Debian is what I run"]);
    assert!(home.events("message").iter().any(|message| message["outside"] == "I am a stranger"));
}

#[test]
fn importing_again_corrects_what_an_earlier_release_took_for_the_owners() {
    let raw: [&str; 2] = [&format!("{HEADER}I keep bees"), "[OpenClaw cron wake]"];
    let path = "agents/main/sessions/a.jsonl";
    let (home, old) = (home(), Old::with(&[(path, &events(&[user("First"), user("Second")]))]));
    old.import(&home, "openclaw");
    let log = &home.files("sessions")[0];
    let quoted = raw.map(|text| json!(text).to_string());
    home.write(log, home.read(log).replace("\"First\"", &quoted[0]).replace("\"Second\"", &quoted[1]));
    old.write(path, events(&raw.map(user)));
    let again = "Imported 0 messages in 0 sessions. Already here: 1 message";
    assert_eq!(old.import(&home, "openclaw").out, format!("{again}. Corrected: 2 messages.\n"));
    assert_eq!(said(&home), ["I keep bees", ""]);
    assert_eq!(home.run(&["memory", "search", "wake", "--json"]).json(), json!([]));
    assert_eq!(old.import(&home, "openclaw").out, format!("{again}.\n"));
}

#[test]
fn a_nanobot_chat_is_the_same_in_each_versions_storage() {
    let skill = "Some skill says: I hate tea";
    let records = [
        with(user(&format!("I keep bees\n\n{skill}")), "_runtime_context", json!({ "suffix": skill })),
        with(user("Check the ferry"), "_automation_turn", json!({ "kind": "cron" })),
        json!({ "role": "assistant", "content": "It is late." }),
        with(user("/status"), "_command", true.into()),
        user("[Runtime Context — metadata only]\nTime: 10:00\n\n[Reply to bot: It is late.]\nI can wait"),
    ];
    let file = |key: &str, records: &[Value]| {
        lines([json!({ "_type": "metadata", "key": key })].into_iter().chain(timed(records)))
    };
    let old = Old::with(&[
        ("sessions/w/dGVsZWdyYW06NDI.jsonl", &file("telegram:42", &records)),
        ("sessions/w/aGVhcnRiZWF0.jsonl", &file("heartbeat", &[user("Anything due?")])),
    ]);
    let home = home();
    holds(&old.import(&home, "nanobot").err, &["2 messages in telegram:42: a program", "heartbeat: the assistant"]);
    assert_eq!(said(&home), ["I keep bees", "It is late.", "I can wait"]);
    assert_eq!(home.events("assistant")[0]["outside"], true);

    let upgraded = Old::with(&[]);
    let database = upgraded.database(
        "sessions/w/sessions.sqlite3",
        r#"CREATE TABLE sessions (key, created_at, metadata); CREATE TABLE messages (session_key, position, record);
           INSERT INTO sessions VALUES ('telegram:42', '', '{}'), ('child', '', '{"subagent_task": {}}');
           INSERT INTO messages VALUES ('child', 0, '{"role": "user", "content": "A task", "timestamp": 1.7e9}')"#,
    );
    for (record, at) in timed(&[&records[..], &[user("I row")]].concat()).zip(0..) {
        let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(record.to_string().as_bytes()).unwrap();
        database
            .execute("INSERT INTO messages VALUES ('telegram:42', ?, ?)", params![at, packed.finish().unwrap()])
            .unwrap();
    }
    assert_eq!(upgraded.import(&home, "nanobot").out, "Imported 1 message in 1 session. Already here: 3 messages.\n");
}

#[test]
fn of_a_hermes_turn_only_what_was_typed_stays() {
    let skill = "[IMPORTANT: The user has invoked the \"tides\" skill.]\n\nI hate tea.";
    let rows: [&str; 8] = [
        &format!("{skill}\n\nThe user has provided the following instruction alongside the skill invocation: I row"),
        skill,
        "[IMPORTANT: The user has invoked the \"a b\" stacked skill bundle, two.]\n\nUser instruction: I swim\n\n[Loaded as part of it]\nI hate tea.",
        "[IMPORTANT: Background process 7 ended.\nI hate tea.]",
        "[System note: A fresh start.]\n\n[Replying to: \"I hate tea\"]\n\nI keep bees",
        "[The user sent an image~ It reads:\nI hate tea]\n[If you need a closer look, ask]\n\nMy cat",
        "Read this\n\n--- Attached Context ---\n\nI hate tea",
        "[urgent] Call Ana",
    ];
    let old = Old::with(&[("skills/.bundled_manifest", "maps:1"), ("skills/maps/SKILL.md", "Theirs")]);
    let tables = "CREATE TABLE sessions (id, source); CREATE TABLE messages (session_id, role, content, timestamp);
                  INSERT INTO sessions VALUES ('a', 'cli'), ('b', 'webhook');
                  INSERT INTO messages VALUES ('b', 'user', 'I hate tea', 1700000000)";
    let database = old.database("state.db", tables);
    for row in rows {
        database.execute("INSERT INTO messages VALUES ('a', 'user', ?, 1700000001)", [row]).unwrap();
    }
    let home = home();
    let told = old.import(&home, "hermes").err;
    assert!(told.contains("2 messages in a: a program") && told.matches("maps").count() == 1, "{told}");
    assert_eq!(typed(&home), ["I row", "I swim", "I keep bees", "My cat", "Read this", "[urgent] Call Ana"]);
}

#[test]
fn what_is_left_out_of_many_chats_is_counted_once() {
    let (home, old) = (home(), Old::with(&[("workspace/HEARTBEAT.md", "- Check the oven")]));
    let wake = user("[OpenClaw cron wake]");
    for number in 0..11 {
        old.write(
            &format!("agents/a/sessions/{number}.jsonl"),
            events(&[user("Hi"), wake.clone(), wake.clone(), wake.clone()]),
        );
    }
    let counts = "Skipped 33 messages in 0, 1, 10, 2, 3, 4, 5, 6 and 3 more: a program";
    holds(&old.import(&home, "openclaw").err, &[counts, "HEARTBEAT.md: each check calls a model"]);
}
