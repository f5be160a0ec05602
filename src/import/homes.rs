//! The homes of OpenClaw, nanobot and Hermes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::export::parse;
use super::reader::files;
use super::transcripts::{self, Database, Transcript, Turn, id_of, text_of};
use super::{Reader, jobs, lines, markdown};
use crab_recall::digest;
use crab_store::memory::Kind;
use crab_store::workspace::stem;

/// The path may name a home, or the workspace in it.
fn workspace(reader: &Reader<'_>) -> PathBuf {
    Some(reader.root.join("workspace")).filter(|folder| folder.is_dir()).unwrap_or(reader.root.clone())
}

/// The same path under the workspace and under the home, once if those are the same.
fn in_both(reader: &Reader<'_>, path: &str) -> Vec<PathBuf> {
    let mut paths = vec![workspace(reader).join(path), reader.root.join(path)];
    paths.dedup();
    paths
}

fn markdown_files(reader: &mut Reader<'_>) {
    let workspace = workspace(reader);
    markdown::identity(reader, &workspace);
    markdown::memory_file(reader, &workspace.join("MEMORY.md"));
    markdown::daily_notes(reader, &workspace.join("memory"));
    in_both(reader, "skills").iter().for_each(|folder| markdown::skills(reader, folder));
}

pub(super) fn openclaw(reader: &mut Reader<'_>) {
    markdown_files(reader);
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
            openclaw_session(reader, &stem(&path), &events);
        }
        let path = agent.join("agent/openclaw-agent.sqlite");
        reader.attempt(&path, |reader| openclaw_database(reader, &path));
    }
}

fn openclaw_database(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    let database = Database::open(path)?;
    for session in database.rows("SELECT DISTINCT session_id FROM transcript_events", [])? {
        let id = id_of(&session["session_id"]).unwrap_or_default();
        let mut events = Vec::new();
        for row in database.rows("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", [&id])? {
            match parse(row["event_json"].as_str().or(row["event_zstd"].as_str()).unwrap_or_default()) {
                Ok(event) => events.push(event),
                Err(_) => {
                    reader.skip(format!("event {} of session {id}", row["seq"]), "not a JSON object");
                    events.push(Value::Null);
                }
            }
        }
        openclaw_session(reader, &id, &events);
    }
    Ok(())
}

fn openclaw_session(reader: &mut Reader<'_>, id: &str, events: &[Value]) {
    let mut transcript = Transcript::new(events.first().and_then(|head| reader.time(&head["timestamp"])));
    for event in events.iter().filter(|event| event["type"] == "message" || event.is_null()) {
        let message = &event["message"];
        let time = reader.time(&event["timestamp"]).or(reader.time(&message["timestamp"]));
        let name = openclaw_sender(message);
        transcript.add(Turn { id: event["id"].as_str(), name: name.as_deref(), ..Turn::of(message, time) });
    }
    transcript.finish(reader, Some(id), id);
}

/// Newer versions name a group's speaker beside the message, and older ones in a header before its text.
fn openclaw_sender(message: &Value) -> Option<String> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?ms)^Sender \(untrusted metadata\):\s*```json(.*?)```").expect("a valid pattern")
    });
    let envelope = &message["__openclaw"];
    let in_header = || id_of(&parse::<Value>(&HEADER.captures(&text_of(&message["content"]))?[1]).ok()?["name"]);
    let name = ["senderName", "senderUsername", "senderId"].into_iter().find_map(|key| id_of(&envelope[key]));
    name.or_else(in_header).filter(|_| envelope["senderIsOwner"] != true)
}

pub(super) fn nanobot(reader: &mut Reader<'_>) {
    markdown_files(reader);
    let history = workspace(reader).join("memory/history.jsonl");
    for entry in reader.lines(&history).iter().filter(|entry| !entry.is_null()) {
        match (reader.time(&entry["timestamp"]).map(|time| reader.clock.local(time)), entry["content"].as_str()) {
            (Some(time), Some(words)) => {
                markdown::add_journal(reader, time.date(), &format!("## {} nanobot\n{words}", time.strftime("%H:%M")))
            }
            _ => reader.skip(format!("an entry of {}", reader.shown(&history)), "it lacks a time or its content"),
        }
    }
    let job_file = in_both(reader, "cron/jobs.json").into_iter().find(|path| path.exists());
    job_file.iter().for_each(|path| jobs::file(reader, path, None, &[]));
    for path in in_both(reader, "sessions").iter().flat_map(|folder| files(folder, ".jsonl")) {
        transcripts::session_file(reader, &path, Some(&stem(&path)));
    }
}

pub(super) fn hermes(reader: &mut Reader<'_>) {
    let root = reader.root.clone();
    markdown::identity(reader, &root);
    markdown::skills(reader, &root.join("skills"));
    for (name, is_about_owner) in [("MEMORY.md", false), ("USER.md", true)] {
        let path = root.join("memories").join(name);
        let file = reader.text(&path).unwrap_or_default();
        let lines: Vec<&str> = file.lines().collect();
        for entry in lines.split(|line| line.trim() == "§").map(|entry| entry.join("\n")) {
            match entry.trim() {
                "" => {}
                entry if is_about_owner => markdown::add_identity(reader, "memories", "USER.md", entry),
                entry => markdown::add_note(reader, &path, Kind::Fact, entry, entry),
            }
        }
    }
    let settings =
        lines::whole(&root.join("config.yaml")).ok().and_then(|it| serde_saphyr::from_str::<Value>(&it).ok());
    let zone = settings.as_ref().and_then(|it| it["timezone"].as_str()).filter(|zone| !zone.is_empty());
    jobs::file(reader, &root.join("cron/jobs.json"), zone, &[]);
    let path = root.join("state.db");
    reader.attempt(&path, |reader| hermes_database(reader, &path));
}

fn hermes_database(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    /// Shorter messages, such as "yes", really are said again.
    const TELLING: usize = 20;
    let database = Database::open(path)?;
    let mut seen = HashSet::new();
    let sessions = database.rows("SELECT * FROM sessions ORDER BY rowid", [])?;
    let mut users = HashMap::<String, HashSet<String>>::new();
    for session in &sessions {
        users.entry(session["source"].to_string()).or_default().extend(id_of(&session["user_id"]));
    }
    // In a session that people share, each message starts with its speaker's name.
    let speaker = Regex::new(r"^\[([^\]\n]{1,40})\] ").expect("a valid pattern");
    for session in sessions {
        let user = id_of(&session["user_id"]).filter(|_| users[&session["source"].to_string()].len() > 1);
        let id = id_of(&session["id"]).unwrap_or_default();
        if transcripts::is_unattended(session["source"].as_str().unwrap_or_default()) {
            reader.skip(id, transcripts::UNATTENDED);
            continue;
        }
        let (mut transcript, mut retired) = (Transcript::new(None), HashSet::new());
        for row in database.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY rowid", [&id])? {
            // Compaction retires rows and writes some again, with their old time or a new one.
            let content = row["content"].as_str().unwrap_or_default();
            let said = digest(&format!("{} {content}", row["role"]));
            let is_repeat = !seen.insert((said, row["timestamp"].to_string())) || retired.contains(&said);
            retired.extend((row["active"] == 0 && content.len() > TELLING).then_some(said));
            if !is_repeat {
                let blocks = content.strip_prefix("\0json:").and_then(|blocks| parse::<Value>(blocks).ok());
                let named = speaker.captures(content).filter(|_| session["source"] != "cli");
                let name = named.as_ref().map(|named| &named[1]).or(user.as_deref());
                let mut record = row.clone();
                record["content"] = blocks.unwrap_or(record["content"].take());
                transcript.add(Turn { name, ..Turn::of(&record, reader.time(&row["timestamp"])) });
            }
        }
        transcript.finish(reader, Some(&id), &id);
    }
    Ok(())
}
