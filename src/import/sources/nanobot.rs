//! nanobot's home.

use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crab_store::workspace::stem;
use serde_json::Value;

use crate::import::database::{Database, object};
use crate::import::lines::files;
use crate::import::transcripts::{UNATTENDED, is_unattended};
use crate::import::{Form, Reader, Source, jobs, markdown, sessions};

pub(super) const SOURCE: Source = Source {
    name: "nanobot",
    help: "nanobot's home, usually ~/.nanobot",
    form: Form::Home,
    wrappers: sessions::WRAPPERS,
    read,
};

fn read(reader: &mut Reader<'_>) -> Result<()> {
    markdown::all(reader);
    history(reader);
    if let Some(folder) = reader.in_both("cron").into_iter().find(|folder| folder.is_dir()) {
        scheduled(reader, &folder);
    }
    for folder in reader.in_both("sessions") {
        for path in files(&folder, "sessions.sqlite3") {
            reader.attempt(&path, |reader| database(reader, &path));
        }
        for path in files(&folder, ".jsonl") {
            let (records, name) = (reader.lines(&path), stem(&path));
            let head = records.first().unwrap_or(&Value::Null);
            let decoded = BASE64_URL_SAFE_NO_PAD.decode(&name).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let key = head["key"].as_str().or(decoded.as_deref()).unwrap_or(&name);
            add_session(reader, key, Some(name.clone()), head, &records);
        }
    }
    Ok(())
}

fn history(reader: &mut Reader<'_>) {
    let path = reader.workspace().join("memory/history.jsonl");
    let shown = reader.shown(&path);
    for entry in reader.lines(&path).iter().filter(|entry| !entry.is_null()) {
        match (reader.time(&entry["timestamp"]).map(|time| reader.clock.local(time)), entry["content"].as_str()) {
            _ if entry["session_key"].as_str().is_some_and(is_unattended) => {
                reader.skipped.add_within(1, "line", &shown, UNATTENDED)
            }
            (Some(time), Some(words)) => {
                markdown::add_journal(reader, time.date(), &format!("## {} nanobot\n{words}", time.strftime("%H:%M")))
            }
            _ => reader.skipped.add_within(1, "line", &shown, "it lacks a time or its content"),
        }
    }
}

/// What was added, changed or removed while no gateway ran is only in `action.jsonl`.
fn scheduled(reader: &mut Reader<'_>, folder: &Path) {
    let mut all = jobs::listed(reader, &folder.join("jobs.json"));
    for action in reader.lines(&folder.join("action.jsonl")).iter().filter(|action| action["params"].is_object()) {
        let job = &action["params"];
        all.retain(|known| known["id"] != *job.get("job_id").unwrap_or(&job["id"]));
        all.extend((action["action"] != "del").then(|| job.clone()));
    }
    for job in all {
        match job["payload"]["kind"] == "system_event" && job["payload"]["message"] == "" {
            true => jobs::skip_housekeeping(reader, &job),
            false => jobs::add(reader, &job, None),
        }
    }
}

fn database(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    let database = Database::open(path)?;
    for mut head in database.rows("SELECT key, created_at, metadata FROM sessions ORDER BY rowid", [])? {
        head["metadata"] = object(&head["metadata"]);
        let key = head["key"].as_str().unwrap_or_default();
        let rows = database.rows("SELECT record FROM messages WHERE session_key = ? ORDER BY position", [key])?;
        let records: Vec<Value> = rows.iter().map(|row| object(&row["record"])).collect();
        let damaged = records.iter().filter(|record| record.is_null()).count();
        reader.skipped.add_within(damaged, "message", key, "not a JSON object");
        add_session(reader, key, None, &head, &records);
    }
    Ok(())
}

/// Each version of nanobot has named a session's file in its own way, and it is the same chat under all of them.
fn add_session(reader: &mut Reader<'_>, key: &str, file: Option<String>, head: &Value, records: &[Value]) {
    let mut transcript = sessions::transcript(reader, key, head, records);
    transcript.aliases = file.into_iter().chain([BASE64_URL_SAFE_NO_PAD.encode(key)]).collect();
    transcript.finish(reader, Some(&key.replace(':', "_")), key);
}
