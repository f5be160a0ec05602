//! OpenClaw's home.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::import::database::{Database, object};
use crate::import::lines::{self, files, parse};
use crate::import::transcripts::{Transcript, Turn, id_of, items, text_of};
use crate::import::{Form, Reader, Source, jobs, markdown};

pub(super) const SOURCE: Source = Source {
    name: "openclaw",
    help: "OpenClaw's home, usually ~/.openclaw",
    form: Form::Home,
    wrappers: WRAPPERS,
    read,
};

const WRAPPERS: &[&str] = &[
    // Whole turns.
    r"\A(?:\[(?:OpenClaw |cron:|Inter-session message\]|Subagent |System(?: Message)?\]|Internal task completion|Post-compaction)|OpenClaw runtime context).*",
    r"\A(?:Read HEARTBEAT\.md|Follow the heartbeat monitor|Run the following periodic tasks|A scheduled reminder has been triggered|An async command (?:you|the user|did not)).*",
    r"\A(?:A new session was started via /new|Pre-compaction memory flush|You are running a boot check|Continue the OpenClaw runtime|\(session bootstrap\)|__openclaw_).*",
    r"\A(?:/[\w-]+|Use the \S+ skill for this request\.)\z",
    // Other people's words.
    r"(?m)^(?:Forwarded message context[^\n]*\n```json\n.*?\n```|(?:\[[^\]\n]*\] )?\[Forwarded from [^\n]*\])(?<outside>.*)",
    r"(?:SECURITY NOTICE: .*?)?<<<EXTERNAL_UNTRUSTED_CONTENT(?<seen>.*?)(?:<<<END_EXTERNAL_UNTRUSTED_CONTENT[^>]*>>>|\z)",
    r"\A\[(?:Chat messages since|Recent chat messages|Thread history|Thread starter)(?<seen>.*?)(?:\[Current message - respond to this\]|\z)",
    r"(?m)^\[(?:Replying to|Quoting) (?<seen>.*?)\[/(?:Replying|Quoting)\]|^\[Replying to: [^\n]*\]$",
    // Headers, in their older and newer form, and what follows a message.
    r"(?m)^(?:Untrusted context \(metadata[^\n]*|Context: ⟦openclaw:ctx⟧)$(?<seen>.*)",
    r"(?m)^(?:Conversation info|Sender)(?: \(untrusted metadata\):|: ⟦openclaw:ctx⟧)\s*```json.*?```",
    r"(?m)^[^\n]*(?:\(untrusted[^\n]*\):|⟦openclaw:ctx⟧)\n(?<seen>```json.*?```|.*?(?:\n\n|\z))",
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?<seen>.*?)(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\z)",
    r"(?:Context:\n)?<(?:active_memory_plugin|relevant-memories)>.*?</(?:active_memory_plugin|relevant-memories)>",
    r"\ASystem(?: \(untrusted\))?: \[(?<seen>[^\n]*(?:\nSystem[^\n]*)*)",
    r"\A\[[^\]\n]*\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]*\]",
    r"\A(?:Use the \S+ skill for this request\.\s+User input:|Use the following explicitly referenced skills.*?\nUser request:)",
    r"\A\[Startup context loaded by runtime\].*",
    r"(?m)^(?:\[(?:message_id:|from:|media attached|Queued |Retry after the previous)[^\n]*\]|(?:---\n)?Queued #\d+[^\n]*|<media:\w+>[^\n]*)$",
    r"(?m)^(?:To send an image back, prefer|Delivery: (?:to send a message|Final assistant text|No visible reply))[^\n]*",
];

/// How the `declarationKey` starts of a job that OpenClaw sets for itself.
const HOUSEKEEPING: [&str; 3] = ["memory-core:", "skill-collection-review:", "heartbeat:"];
/// In the key of a session that a job, a subagent or a webhook had to itself.
const UNATTENDED_KEYS: [&str; 5] = [":cron:", ":subagent:", ":hook:", ":heartbeat:", ":dreaming-"];
const DELETED: &str = "the chat was deleted in OpenClaw";

fn read(reader: &mut Reader<'_>) -> Result<()> {
    markdown::all(reader);
    scheduled(reader);
    let mut agents: Vec<PathBuf> =
        reader.root.join("agents").read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    agents.sort();
    for agent in agents {
        session_files(reader, &agent.join("sessions"));
        let path = agent.join("agent/openclaw-agent.sqlite");
        reader.attempt(&path, |reader| database(reader, &path));
    }
    Ok(())
}

fn scheduled(reader: &mut Reader<'_>) {
    let (state, cron) = (reader.root.join("state/openclaw.sqlite"), reader.root.join("cron"));
    let mut all = jobs::listed(reader, &cron.join("jobs.json"));
    let states = reader.text(&cron.join("jobs-state.json")).map(|json| object(&json.into())).unwrap_or_default();
    for job in &mut all {
        let state = &states["jobs"][job["id"].as_str().unwrap_or_default()]["state"];
        job.as_object_mut().filter(|_| state.is_object()).map(|job| job.insert("state".into(), state.clone()));
    }
    let rows = reader.attempt(&state, |_| Database::open(&state)?.rows("SELECT * FROM cron_jobs ORDER BY rowid", []));
    for row in rows.into_iter().flatten() {
        let (mut job, state) = (object(&row["job_json"]), object(&row["state_json"]));
        if job.is_null() {
            reader.skipped.add_within(1, "row", "cron_jobs", "not a JSON object");
            continue;
        } else if state.is_object() {
            job["state"] = state;
        }
        all.retain(|known| known["id"] != job["id"] || job["id"].is_null());
        all.push(job);
    }
    for mut job in all {
        let starts = |field: &str, start: &str| job[field].as_str().is_some_and(|text| text.starts_with(start));
        if HOUSEKEEPING.iter().any(|start| starts("declarationKey", start))
            || starts("description", "[managed-by=memory-core")
            || job["payload"]["kind"] == "heartbeat"
        {
            jobs::skip_housekeeping(reader, &job);
            continue;
        }
        // A task from HEARTBEAT.md is an event for the model to act on, and no reminder.
        if starts("declarationKey", "heartbeat-task:") && job["payload"].is_object() {
            job["payload"]["kind"] = "agentTurn".into();
        }
        jobs::add(reader, &job, None);
    }
}

fn session_files(reader: &mut Reader<'_>, folder: &Path) {
    let index = lines::whole(&folder.join("sessions.json")).map(|json| object(&json.into())).unwrap_or_default();
    let entries = index.as_object().into_iter().flatten();
    let keys: HashMap<&str, &str> =
        entries.filter_map(|(key, entry)| Some((entry["sessionId"].as_str()?, key.as_str()))).collect();
    for path in files(folder, "") {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.split_once(".jsonl") {
            // Traces and snapshots of a chat that has its own file.
            Some((id, _)) if id.ends_with(".trajectory") || id.contains(".checkpoint.") => {}
            Some((_, ending)) if ending.starts_with(".deleted.") => reader.skip_file(&path, DELETED),
            Some((id, ending)) if ending.is_empty() || ending.starts_with(".reset.") => {
                let events = reader.lines(&path);
                add_session(reader, id, keys.get(id).copied(), &events);
            }
            _ => {}
        }
    }
}

fn database(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    let database = Database::open(path)?;
    // Each version has more tables.
    let optional = |select: &str| database.rows(select, []).unwrap_or_default();
    let windows = optional("SELECT session_id, session_key FROM session_windows");
    let keys: HashMap<_, _> =
        windows.iter().map(|it| (it["session_id"].as_str(), it["session_key"].as_str())).collect();
    for session in database.rows("SELECT DISTINCT session_id FROM transcript_events", [])? {
        let id = id_of(&session["session_id"]).unwrap_or_default();
        let mut events = Vec::new();
        for row in database.rows("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", [&id])? {
            let event = object(&row[if row["event_json"].is_null() { "event_zstd" } else { "event_json" }]);
            if event.is_null() {
                reader.skip(format!("event {} of session {id}", row["seq"]), "not a JSON object");
            }
            events.push(event);
        }
        add_session(reader, &id, keys.get(&Some(&*id)).copied().flatten(), &events);
    }
    for cold in optional("SELECT session_id FROM session_transcript_cold_archives") {
        reader.skip(id_of(&cold["session_id"]).unwrap_or_default(), "it is in cold storage; open it in OpenClaw first");
    }
    Ok(())
}

fn add_session(reader: &mut Reader<'_>, id: &str, key: Option<&str>, events: &[Value]) {
    let mut transcript = Transcript::new(reader, events.first().and_then(|head| reader.time(&head["timestamp"])));
    transcript.is_unattended =
        UNATTENDED_KEYS.iter().any(|part| format!(":{}:", key.unwrap_or_default()).contains(part));
    for event in events.iter().filter(|event| event["type"] == "message" || event.is_null()) {
        let message = &event["message"];
        let time = reader.time(&event["timestamp"]).or(reader.time(&message["timestamp"]));
        let (name, origin) = (sender(message), message["provenance"]["kind"].as_str());
        transcript.add(Turn {
            id: event["id"].as_str(),
            name: name.as_deref(),
            files: items(&message["__openclaw"]["media"]).len().max(items(&message["MediaPaths"]).len()),
            is_by_program: origin.is_some_and(|kind| kind != "external_user") || message["model"] == "gateway-injected",
            ..Turn::of(message, time)
        });
    }
    transcript.finish(reader, Some(id), key.unwrap_or(id));
}

/// Newer versions name a group's speaker beside the message, and older ones in or after its text.
fn sender(message: &Value) -> Option<String> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?ms)^(Sender|Conversation info)(?: \(untrusted metadata\):|: ⟦openclaw:ctx⟧)\s*```json(.*?)```|^\[from: ([^\n]+)\]$")
            .expect("a valid pattern")
    });
    let (envelope, text) = (&message["__openclaw"], text_of(&message["content"]));
    let named = |it: &Value| ["name", "label", "username", "e164", "id"].into_iter().find_map(|key| id_of(&it[key]));
    let in_text = HEADER.captures_iter(&text).filter_map(|found| {
        let Some(json) = found.get(2) else { return Some(found[3].to_owned()) };
        let header = parse::<Value>(json.as_str()).ok()?;
        let in_group =
            id_of(&header["sender"]).or(named(&header["sender"])).filter(|_| header["is_group_chat"] == true);
        if &found[1] == "Sender" { named(&header) } else { in_group }
    });
    let name = ["senderName", "senderUsername", "senderId"].into_iter().find_map(|key| id_of(&envelope[key]));
    name.or_else(|| in_text.last()).filter(|_| envelope["senderIsOwner"] != true)
}
