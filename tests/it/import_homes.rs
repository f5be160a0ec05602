//! `crab import` from the homes of other assistants.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::{Home, InProcess, Model, Output, eventually, usual};

/// Another assistant's folder.
pub struct Old(tempfile::TempDir);

impl Old {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let old = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| old.write(path, text));
        old
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(self.path().join(path), content).unwrap();
    }

    pub fn database(&self, path: &str, tables: &str) -> Connection {
        self.write(path, "");
        let database = Connection::open(self.path().join(path)).unwrap();
        database.execute_batch(&format!("PRAGMA journal_mode = WAL; {tables}")).unwrap();
        database
    }

    #[track_caller]
    pub fn import(&self, home: &Home, source: &str) -> Output {
        home.run(&["import", source, self.path().to_str().unwrap()]).ok()
    }
}

pub fn home() -> Home {
    Home::with_config("timezone: Europe/Lisbon")
}

/// What was said in all sessions, oldest session first.
pub fn said(home: &Home) -> Vec<String> {
    let logs = home.text_of("sessions");
    logs.lines().filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["text"].as_str()?.into())).collect()
}

#[track_caller]
pub fn holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

/// Every file apart from the logs of changes, with its text.
fn contents(home: &Home) -> Vec<(String, String)> {
    home.files("").into_iter().filter(|path| !path.starts_with("state")).map(|path| (home.read(&path), path)).collect()
}

fn hermitcrab(folder: &str) -> Old {
    let old = Old::with(&[("config.json", r#"{"providers": {"apiKey": "plain7looking7value"}}"#)]);
    let note = |path: &str, properties: &str, body: &str| {
        old.write(&format!("{folder}/{path}.md"), format!("---\n{}\n---\n\n{body}", properties.replace("; ", "\n")))
    };
    note(
        "memory/facts/1-facts-coffee",
        "id: 449752e5; title: 'Coffee: short'; created_at: 2025-06-30T23-30-00; journal: '[[2025-07-01]]'; mood: calm",
        "Likes a bica. See [[Tomé]].",
    );
    note("memory/facts/2-facts-key", "id: 0123; title: Gateway", "Uses plain7looking7value there.");
    note(
        "memory/decisions/1-d",
        "id: 11; title: Take the train; status: active; created_at: 2025-01-01T10-00-00",
        "By train.",
    );
    note(
        "memory/decisions/2-d",
        "id: 12; title: Cycle; supersedes: 11; rationale: Buses are late.; created_at: 2025-02-01T10-00-00",
        "By bicycle.",
    );
    note("memory/tasks/1-t", "id: 13; title: Passport; status: open; deadline: '2027-02-15'", "Renew it.");
    note(
        "people/profiles/tomé",
        "title: Tomé; role: child; created_at: '2025-01-01T10:00:00.1+00:00'",
        "Loves dinosaurs.",
    );
    note("people/interactions/1", "person_name: Tomé; occurred_at: '2025-03-02T10:30:00'", "Went to the zoo.");
    note("people/interactions/2", "person_name: Zoë; occurred_at: '2025-03-03T10:30:00'", "Agreed on olives.");
    note("lists/groceries", "title: Groceries", "- [ ] pão");
    note("journal/2025-07-01", "date: 2025-07-01", "## 15:25 UTC\n\nSaved [[Coffee: short]] and [[Tomé|him]].");
    note(
        "reminders/dentist",
        "title: Dentist; schedule_kind: at; at: '2099-01-12T14:15:00'; cron_job_id: twin",
        "See the dentist.",
    );
    note(
        "reminders/ferns",
        "title: Ferns; schedule_kind: every; every_seconds: 259200; next_due_at: '2099-07-01T08:00:00+00:00'",
        "Water.",
    );
    note("reminders/gym", "title: Gym; schedule_kind: at; at: '2099-01-20T09:00:00'; enabled: false", "Cancel.");
    note("reminders/odd", "title: Odd; schedule_kind: cron; cron_expr: often", "Never.");
    old.write(&format!("{folder}/memory/tasks/empty.md"), "");
    old.write(&format!("{folder}/SOUL.md"), "Be playful.");
    old.write(&format!("{folder}/memory/facts/bad.md"), b"\xff\xd8\0");
    let job = |id| json!({ "id": id, "name": "Brief", "schedule": { "kind": "cron", "expr": "30 7 * * 1-5", "tz": "Asia/Tokyo" }, "payload": { "kind": "agent_turn", "message": "Write my brief." } });
    old.write("cron/jobs.json", json!({ "jobs": [job("twin"), job("own")] }).to_string());
    let messages = [("user", "I swim on Thursdays"), ("tool", "Saved"), ("assistant", "Noted.")];
    let time = "2025-07-01T14:25:00.731133+00:00";
    if folder == "workspace" {
        let lines =
            messages.map(|(role, text)| json!({ "role": role, "content": text, "timestamp": time }).to_string());
        old.write(
            "workspace/sessions/archive/cli.jsonl",
            format!("{{\"_type\": \"metadata\"}}\n{{cut\n{}", lines.join("\n")),
        );
    } else {
        let tables = "CREATE TABLE sessions (key); INSERT INTO sessions VALUES ('cli');
                      CREATE TABLE messages (created_at, content, role, session_key, sequence)";
        let database = old.database("identities/owner/sessions/sessions.sqlite3", tables);
        for ((role, text), at) in messages.into_iter().zip(1..) {
            database.execute("INSERT INTO messages VALUES (?, ?, ?, 'cli', ?)", params![time, text, role, at]).unwrap();
        }
    }
    old
}

#[test]
fn both_layouts_of_hermitcrab_come_in_whole_once_and_can_be_undone() {
    for folder in ["workspace", "identities/owner"] {
        let (home, old) = (home(), hermitcrab(folder));
        home.run(&["memory", "list"]).ok();
        home.write("people/Tomé.md", "A colleague.");
        home.write("journal/2025-07-01.md", "## Mine\nA hot day.\n");
        let listing = || walkdir::WalkDir::new(old.path()).into_iter().count();
        let (before, old_files) = (contents(&home), listing());
        let dry = home.run(&["import", "hermitcrab", old.path().to_str().unwrap(), "--dry-run"]).ok();
        assert_eq!((contents(&home), home.files("state").len()), (before.clone(), 1));

        let output = old.import(&home, "hermitcrab");
        let all = "2 messages in 1 session, 2 contacts, 2 decisions, 2 facts, 1 identity section, 1 journal section, \
                   1 list, 2 person pages, 4 reminders, 1 task.\n";
        assert_eq!((output.out, dry.out), (format!("Imported {all}"), format!("Would import {all}")));
        holds(&output.err, &["bad.md: it is not text", "odd.md: `often` is not a cron", "config.json: settings"]);
        assert_eq!(listing(), old_files);
        let coffee =
            ["origin: import", "created: 2025-07-01", "mood: calm", "[[Tomé (2)]]", "source: \"[[2025-07-01]]\""];
        holds(&home.read("memory/facts/Coffee short.md"), &coffee);
        holds(&home.read("journal/2025-07-01.md"), &["A hot day.", "[[Coffee short]] and [[Tomé (2)|him]]"]);
        let replaced = ["status: superseded", "superseded_by: \"[[Cycle]]\"", "valid_until: 2025-02-01"];
        holds(&home.read("memory/decisions/Take the train.md"), &replaced);
        holds(&home.read("memory/decisions/Cycle.md"), &["[[Take the train]]", "Why: Buses are late."]);
        holds(&home.read("memory/tasks/Passport.md"), &["status: active", "due: 2027-02-15"]);
        holds(&home.read("people/Tomé (2).md"), &["relation: child", "## History\n- 2025-03-02: Went to the zoo."]);
        holds(&home.read("people/Zoë.md"), &["- 2025-03-03: Agreed on olives."]);
        holds(&home.read("SOUL.md"), &["You are crab", "\nBe playful."]);
        holds(&home.read("reminders/Dentist.md"), &["2099-01-12T14:15", "See the dentist."]);
        holds(&home.read("reminders/Ferns.md"), &["2099-07-01T09:00", "3 days"]);
        holds(&home.read("reminders/Brief.md"), &["cron: \"30 7 * * 1-5\"", "timezone: Asia/Tokyo", "job: true"]);
        holds(&home.read("reminders/done/Gym.md"), &["status: cancelled"]);
        assert_eq!(said(&home), ["I swim on Thursdays", "Noted."]);
        assert!(home.places_holding("plain7looking7value").is_empty() && !home.text_of("state").contains("Thursdays"));
        assert_eq!(home.run(&["memory", "search", "swim", "--json"]).json()[0]["text"], "I swim on Thursdays");

        let (after, again) = (contents(&home), old.import(&home, "hermitcrab"));
        assert_eq!(again.out, "Imported 0 messages in 0 sessions. Already here: 2 messages and 16 other items.\n");
        assert_eq!(contents(&home), after);
        assert_eq!(home.run(&["memory", "undo"]).ok().out, "Undid the import of 1 session and 16 other items\n");
        assert_eq!(contents(&home), before);
        assert_eq!(old.import(&home, "hermitcrab").out, format!("Imported {all}"));
    }
}

#[test]
fn imported_reminders_fire_and_so_does_a_job_once_it_is_started() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    hermitcrab("workspace").import(&home, "hermitcrab");
    home.write("reminders/Brief.md", home.read("reminders/Brief.md").replace("status: paused", "status: active"));
    let crab = InProcess::at(&home, "2099-07-01T07:59:00Z");
    crab.serve();
    crab.pass_minutes(2);
    let mut told = String::new();
    eventually("all three came", || {
        told += &crab.ask(crab::api::Poll).unwrap().1;
        ["See the dentist.", "Water.", "Write my brief."].iter().all(|words| told.contains(words))
    });
    assert!(!told.contains("Cancel."), "{told}");
}

#[test]
fn undoing_spares_an_edited_note_and_what_it_links_to() {
    let (home, old) = (home(), hermitcrab("workspace"));
    old.import(&home, "hermitcrab");
    home.write("memory/decisions/Cycle.md", home.read("memory/decisions/Cycle.md") + "Unless it rains.\n");
    holds(&home.run(&["memory", "undo"]).ok().out, &["Left memory/decisions/Cycle.md as it is"]);
    assert_eq!(home.files("memory"), ["memory/decisions/Cycle.md", "memory/decisions/Take the train.md"]);
    old.import(&home, "hermitcrab");
    assert_eq!(home.files("memory/decisions").len(), 2);
}

#[test]
fn nothing_forgotten_returns_even_after_it_moved_or_the_import_was_undone() {
    let line = |text| json!({ "role": "user", "content": text, "timestamp": "2025-01-01T10:00:00" }).to_string();
    let old = Old::with(&[
        ("workspace/memory/MEMORY.md", "- Has a quokka tattoo\n- Likes tea\n"),
        ("workspace/USER.md", "Is called Sam. Owns a quokka."),
        ("sessions/a/cli.jsonl", &[line("My quokka bit me"), line("It rains")].join("\n")),
    ]);
    let home = home();
    old.import(&home, "nanobot");
    home.run(&["memory", "forget", "quokka", "--yes"]).ok();
    old.write("workspace/memory/MEMORY.md", "- Likes tea\n- Has a quokka tattoo\n");
    holds(&old.import(&home, "nanobot").out, &["Imported 0 messages in 0 sessions. Already", "forget: 2 items"]);
    home.run(&["memory", "undo"]).ok();
    assert!(home.places_holding("Likes tea").iter().all(|path| !path.starts_with(home.workspace().join("memory"))));
    holds(&old.import(&home, "nanobot").out, &["Imported 1 message in 1 session, 1 fact."]);
    assert_eq!(home.places_holding("quokka"), [] as [&Path; 0]);
}

#[test]
fn a_note_that_a_crash_kept_from_being_written_comes_with_the_next_import() {
    let (home, old) = (home(), Old::with(&[("memories/MEMORY.md", "Likes tea")]));
    old.import(&home, "hermes");
    let remove_note = || std::fs::remove_file(home.workspace().join("memory/facts/Likes tea.md")).unwrap();
    remove_note();
    std::fs::remove_dir_all(home.workspace().join("state/imports")).unwrap();
    old.import(&home, "hermes");
    // One that the owner deleted stays deleted.
    remove_note();
    old.import(&home, "hermes");
    assert!(home.files("memory").is_empty());
}

#[test]
fn openclaw_brings_memories_skills_jobs_and_both_kinds_of_transcript() {
    let event = |id: &str, role: &str, content: Value| {
        json!({ "type": "message", "id": id, "timestamp": "2026-01-05T10:00:00Z", "message": { "role": role, "content": content } }).to_string()
    };
    let memory = "\u{feff}# Memory\r\n\r\n## Ana\r\n- Allergic to nuts\r\n  - and sesame\r\n*\u{a0}Lives in Porto\r\n\r\n\
                  ## Promoted From Short-Term Memory (2026-01-06)\r\n- ok thanks\r\n";
    let user = "<!-- observed: 2026-01-02 | status: superseded -->\n- Works nights\n<!-- observed: 2026-02-02 | status: active -->\n- Works days\n";
    let script = "token = os.environ[\"TOKEN\"]\napi_key=args.key\npassword = Hunter22x\n";
    let old = Old::with(&[
        ("workspace/MEMORY.md", memory),
        ("workspace/USER.md", user),
        ("workspace/DREAMS.md", "Electric sheep"),
        ("workspace/memory/.dreams/a.md", "Electric sheep"),
        ("workspace/memory/2026-01-05.md", "# 2026-01-05\n- Fixed the boiler\n"),
        ("workspace/skills/tides/SKILL.md", "---\nname: tides\n---\nRun it.\n"),
        ("workspace/skills/tides/scripts/run.py", script),
        ("workspace/skills/tides/token.json", "\"opensesame\""),
        ("agents/main/sessions/s1.jsonl", &event("a", "user", "Old chat".into())),
        (
            "cron/jobs.json",
            r#"{"jobs": [{"id": "j", "schedule": {"kind": "cron", "expr": "* * * * *"}, "payload": {"text": "Stale"}}]}"#,
        ),
    ]);
    std::fs::set_permissions(
        old.path().join("workspace/skills/tides/scripts/run.py"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    // It stays open, so its rows are only in the WAL file.
    let chats = old.database(
        "agents/main/agent/openclaw-agent.sqlite",
        "CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)",
    );
    let blocks = json!([{ "type": "thinking", "thinking": "hm" }, { "type": "text", "text": "Packed reply" }]);
    let packed = ruzstd::encoding::compress_to_vec(
        event("b", "assistant", blocks).as_bytes(),
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    let insert = "INSERT INTO transcript_events VALUES ('s1', 1, ?, NULL), ('s1', 2, NULL, ?), ('s1', 3, '{', NULL)";
    chats.execute(insert, params![event("a", "user", "Old chat".into()), packed]).unwrap();
    let job = json!({ "id": "j", "name": "Call", "schedule": { "kind": "at", "at": "2099-07-01T08:00:00Z" }, "payload": { "kind": "systemEvent", "text": "Call Ana" } });
    old.database("state/openclaw.sqlite", "CREATE TABLE cron_jobs (job_json)")
        .execute("INSERT INTO cron_jobs VALUES (?)", [job.to_string()])
        .unwrap();

    let home = home();
    home.write("skills/tides/SKILL.md", "Mine");
    holds(&old.import(&home, "openclaw").err, &["Short-Term", "event 3 of session s1", "token.json", "DREAMS.md"]);
    let facts = ["Ana Allergic to nuts - and sesame", "Ana Lives in Porto", "Works nights"];
    assert_eq!(home.files("memory"), facts.map(|name| format!("memory/facts/{name}.md")));
    holds(&home.read("memory/facts/Works nights.md"), &["status: superseded", "created: 2026-01-02"]);
    assert!(home.read("USER.md").contains("- Works days") && !home.read("USER.md").contains("nights"));
    holds(&home.read("journal/2026-01-05.md"), &["- Fixed the boiler"]);
    assert_eq!(home.read("skills/tides-2/SKILL.md"), "---\nname: tides-2\n---\nRun it.\n");
    assert_eq!(home.read("skills/tides-2/scripts/run.py"), script.replace("Hunter22x", "[secret removed]"));
    assert_ne!(
        home.workspace().join("skills/tides-2/scripts/run.py").metadata().unwrap().permissions().mode() & 0o100,
        0
    );
    assert_eq!(home.files("reminders"), ["reminders/Call.md"]);
    assert!(
        home.read("reminders/Call.md").contains("2099-07-01T09:00") && !home.read("reminders/Call.md").contains("job")
    );
    assert_eq!(said(&home), ["Old chat", "Packed reply"]);
    assert!(home.places_holding("sheep").is_empty() && home.places_holding("opensesame").is_empty());

    old.write("workspace/MEMORY.md", memory.replace("## Ana", "- Has a boat\r\n## Ana"));
    holds(&old.import(&home, "openclaw").out, &["Imported 0 messages in 0 sessions, 1 fact. Already"]);
    home.run(&["memory", "undo"]).ok();
    home.run(&["memory", "undo"]).ok();
    assert!(home.read("skills/tides/SKILL.md") == "Mine" && !home.workspace().join("skills/tides-2").exists());
}

#[test]
fn nanobot_times_are_local_and_a_trimmed_session_adds_only_what_is_new() {
    let line = |minute, text| {
        json!({ "role": "user", "content": text, "timestamp": format!("2025-07-01T10:0{minute}:00") }).to_string()
            + "\n"
    };
    let every = json!({ "id": 1, "name": "Poll", "schedule": { "kind": "every", "everyMs": 5_400_000 }, "payload": { "message": "Poll" }, "createdAtMs": 1_700_000_000_000_u64 });
    let old = Old::with(&[
        ("workspace/memory/MEMORY.md", "# Long-term Memory\n\nThis file stores things.\n\n(Facts about the user)\n"),
        ("workspace/memory/history.jsonl", r#"{"timestamp": "2025-07-01 10:05", "content": "Planned a trip."}"#),
        ("workspace/cron/jobs.json", &json!({ "jobs": [every] }).to_string()),
        ("workspace/sessions/cli.jsonl", &(line(1, "One") + &line(2, "Two"))),
        ("workspace/sessions/heartbeat.jsonl", &line(1, "Anything due?")),
    ]);
    let (home, start) = (home(), jiff::Timestamp::now());
    old.import(&home, "nanobot");
    old.write("workspace/sessions/cli.jsonl", line(2, "Two") + &line(3, "Three"));
    old.import(&home, "nanobot");
    assert_eq!(said(&home), ["One", "Two", "Three"]);
    assert_eq!(home.events("message")[0]["time"], "2025-07-01T09:01:00Z");
    assert!(home.files("memory").is_empty());
    holds(&home.read("journal/2025-07-01.md"), &["## 10:05 nanobot\nPlanned a trip."]);
    let poll =
        crab_store::memory::Note::parse("".as_ref(), crab_store::memory::Kind::Fact, &home.read("reminders/Poll.md"));
    assert_eq!(poll.text("every"), Some("90 minutes"));
    assert!(poll.text("at").unwrap() >= start.strftime("%Y-%m-%dT%H:%M").to_string().as_str());
}

#[test]
fn hermes_rows_that_compaction_repeats_come_once() {
    let job =
        |id, schedule, state| json!({ "id": id, "name": id, "prompt": "Look", "schedule": schedule, "state": state });
    let jobs = [
        job("Daily", json!({ "kind": "cron", "expr": "0 9 * * *" }), "scheduled"),
        job("Once", json!({ "kind": "once", "run_at": "2025-01-01T09:00:00+00:00" }), "completed"),
    ];
    let old = Old::with(&[
        ("memories/MEMORY.md", "Uses § 12 often\n§\nHas two cats\nand a dog\n§\n"),
        ("memories/USER.md", "Is called Sam\n§\nLikes brevity"),
        ("config.yaml", "timezone: Asia/Tokyo\n"),
        ("cron/jobs.json", &json!({ "jobs": jobs }).to_string()),
        ("skills/home/lamps/SKILL.md", "Dim them."),
    ]);
    old.database(
        "state.db",
        "CREATE TABLE sessions (id, source); CREATE TABLE messages (session_id, role, content, timestamp, active);
         INSERT INTO sessions VALUES ('a', 'cli'), ('b', 'cron');
         INSERT INTO messages VALUES ('a', 'user', 'Plan my trip to the Azores', 1700000000.5, 0), ('a', 'user', 'yes', 1700000001, 0),
           ('a', 'user', 'Plan my trip to the Azores', 1700000050, 1), ('a', 'user', 'yes', 1700000001, 1),
           ('a', 'user', 'yes', 1700000060, 1), ('b', 'user', 'Look', 1700000070, 1)",
    );
    let home = home();
    holds(&old.import(&home, "hermes").err, &["Skipped b: the assistant was talking to itself"]);
    assert_eq!(said(&home), ["Plan my trip to the Azores", "yes", "yes"]);
    assert_eq!(home.files("memory"), ["memory/facts/Has two cats and a dog.md", "memory/facts/Uses § 12 often.md"]);
    holds(&home.read("USER.md"), &["Is called Sam\n\nLikes brevity"]);
    holds(&home.read("reminders/Daily.md"), &["timezone: Asia/Tokyo", "job: true"]);
    holds(&home.read("reminders/done/Once.md"), &["status: done"]);
    assert_eq!(home.read("skills/lamps/SKILL.md"), "Dim them.");
    let wrong = home.run(&["import", "hermes", Old::with(&[]).path().to_str().unwrap()]).exits(1);
    holds(&wrong.err, &["holds nothing that can be imported"]);
}
