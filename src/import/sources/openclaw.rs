//! OpenClaw's home.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use crab_store::workspace::stem;
use regex::Regex;
use serde_json::Value;

use crate::import::lines::parse;
use crate::import::reader::files;
use crate::import::transcripts::{Database, Transcript, Turn, id_of, text_of};
use crate::import::{Form, Reader, Source, jobs, markdown};

pub(super) const SOURCE: Source =
    Source { name: "openclaw", help: "OpenClaw's home, usually ~/.openclaw", form: Form::Home, read };

fn read(reader: &mut Reader<'_>) -> Result<()> {
    markdown::all(reader);
    let root = reader.root.clone();
    let state = root.join("state/openclaw.sqlite");
    let rows = reader.attempt(&state, |_| Database::open(&state)?.rows("SELECT * FROM cron_jobs ORDER BY rowid", []));
    let mut moved = Vec::new();
    for row in rows.into_iter().flatten() {
        match parse::<Value>(row["job_json"].as_str().unwrap_or_default()) {
            Ok(job) => {
                moved.extend(id_of(&job["id"]));
                jobs::add(reader, &job, None);
            }
            Err(_) => reader.skip("a row of cron_jobs", "not a JSON object"),
        }
    }
    jobs::file(reader, &root.join("cron/jobs.json"), None, &moved);

    let mut agents: Vec<PathBuf> =
        root.join("agents").read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    agents.sort();
    for agent in agents {
        for path in files(&agent.join("sessions"), ".jsonl") {
            let events = reader.lines(&path);
            add_session(reader, &stem(&path), &events);
        }
        let path = agent.join("agent/openclaw-agent.sqlite");
        reader.attempt(&path, |reader| database(reader, &path));
    }
    Ok(())
}

fn database(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    let database = Database::open(path)?;
    for session in database.rows("SELECT DISTINCT session_id FROM transcript_events", [])? {
        let id = id_of(&session["session_id"]).unwrap_or_default();
        let mut events = Vec::new();
        for row in database.rows("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", [&id])? {
            let event = parse::<Value>(row["event_json"].as_str().or(row["event_zstd"].as_str()).unwrap_or_default());
            if event.is_err() {
                reader.skip(format!("event {} of session {id}", row["seq"]), "not a JSON object");
            }
            events.push(event.unwrap_or_default());
        }
        add_session(reader, &id, &events);
    }
    Ok(())
}

fn add_session(reader: &mut Reader<'_>, id: &str, events: &[Value]) {
    let mut transcript = Transcript::new(events.first().and_then(|head| reader.time(&head["timestamp"])));
    for event in events.iter().filter(|event| event["type"] == "message" || event.is_null()) {
        let message = &event["message"];
        let time = reader.time(&event["timestamp"]).or(reader.time(&message["timestamp"]));
        let name = sender(message);
        transcript.add(Turn { id: event["id"].as_str(), name: name.as_deref(), ..Turn::of(message, time) });
    }
    transcript.finish(reader, Some(id), id);
}

/// Newer versions name a group's speaker beside the message, and older ones in a header before its text.
fn sender(message: &Value) -> Option<String> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?ms)^Sender \(untrusted metadata\):\s*```json(.*?)```").expect("a valid pattern")
    });
    let envelope = &message["__openclaw"];
    let in_header = || id_of(&parse::<Value>(&HEADER.captures(&text_of(&message["content"]))?[1]).ok()?["name"]);
    let name = ["senderName", "senderUsername", "senderId"].into_iter().find_map(|key| id_of(&envelope[key]));
    name.or_else(in_header).filter(|_| envelope["senderIsOwner"] != true)
}
