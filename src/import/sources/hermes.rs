//! Hermes's home.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use crab_recall::digest;
use crab_store::memory::Kind;
use regex::Regex;
use serde_json::Value;

use crate::import::database::{Database, object};
use crate::import::lines::{self, parse};
use crate::import::transcripts::{self, Transcript, Turn, id_of};
use crate::import::{Form, Reader, Source, jobs, markdown};

pub(super) const SOURCE: Source =
    Source { name: "hermes", help: "Hermes's home, usually ~/.hermes", form: Form::Home, wrappers: WRAPPERS, read };

const WRAPPERS: &[&str] = &[
    // In a shared session, a speaker's name stands before all else.
    r"\A\[[^\]\n]{1,40}\] (?<own>\[IMPORTANT: .*)",
    // A skill's whole text, with what was typed after its name.
    r"\A\[IMPORTANT: The user has invoked the [^\n]* skill bundle,.*?\nUser instruction: (?<own>.*?)(?:\n\n\[Loaded as part of .*|\z)",
    r"\A\[IMPORTANT: The user has invoked the .*instruction alongside the skill invocation: (?<own>.*?)(?:\n\n\[Runtime note:.*|\z)",
    // Nothing marks the end of one that a channel loads by itself, so only its closing lines are sure.
    r#"\A\[IMPORTANT: The "[^\n]* skill is auto-loaded.*(?:using the absolute path\.|/scripts/foo\.js`\)\.)(?:\s*\[Skill (?:config|setup).*?\]\n)*"#,
    r"\A\[/learn\].*?THE REQUEST:\n(?<own>.*?)\n\nThe request is open-ended.*",
    // Whole turns.
    r"\A\[(?:IMPORTANT: |SYSTEM: |System: |CONTEXT (?:COMPACTION|SUMMARY)|PRIOR CONTEXT|Your active task list|Continuing toward |ASYNC DELEGATION |Cron delivery: |Background process |Session was just handed off).*",
    r"\A(?:You just executed tool calls but|You've reached the maximum number of tool|Continue from the compressed conversation|\(The user sent a message with no text).*",
    r"\n\n\[Your active task list was preserved.*",
    // Other people's words. Nothing marks the end of a file's either.
    r"(?m)^\[Content of [^\n]*\]:\n(?<outside>.*)",
    r"\n\n--- (?:Context Warnings|Attached Context) ---\n(?<outside>.*)",
    r"\A\[(?:Recent channel messages|Observed Telegram group context)(?<seen>.*?)(?:\n\[(?:New|Current addressed) message[^\n]*\n|\z)",
    r"\A\[Thread context(?<seen>.*?)(?:\[End of thread context\]|\z)",
    r#"\A\[Replying to[^:\n]*: "(?<seen>.*?)"\]\n\n"#,
    // Notes for the model.
    r"\A\[(?:The user (?:sent|attached|attempted|shared)|User (?:sent|attached)|If you need a closer look)(?<seen>.*?)\](?:\n|\z)",
    r"\A\[(?:System note: |Note: model was|Triggering message id|Voice (?:input|channel)|voice message could not).*?\](?:\s|\z)",
    r"(?m)^\[(?:Image attached[^\n]*|screenshot)\]$",
    r"<memory-context>.*?</memory-context>",
];

fn read(reader: &mut Reader<'_>) -> Result<()> {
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
    jobs::listed(reader, &root.join("cron/jobs.json")).iter().for_each(|job| jobs::add(reader, job, zone));
    let path = root.join("state.db");
    reader.attempt(&path, |reader| sessions(reader, &path));
    Ok(())
}

fn sessions(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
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
        let (mut transcript, mut retired) = (Transcript::new(reader, None), HashSet::new());
        transcript.is_unattended = transcripts::is_unattended(session["source"].as_str().unwrap_or_default())
            || !object(&session["model_config"])["_delegate_from"].is_null();
        for row in database.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY rowid", [&id])? {
            // Compaction retires rows and writes some again, with their old time or a new one.
            let content = row["content"].as_str().unwrap_or_default();
            let said = digest(&format!("{} {content}", row["role"]));
            let is_repeat = !seen.insert((said, row["timestamp"].to_string())) || retired.contains(&said);
            retired.extend((row["active"] == 0 && content.len() > TELLING).then_some(said));
            if is_repeat {
                transcript.leave_out(1, "message", "compaction made a copy");
            } else {
                let blocks = content.strip_prefix("\0json:").and_then(|blocks| parse::<Value>(blocks).ok());
                let typed =
                    (row["role"] == "user" && session["source"] != "cli").then(|| reader.wrappers.remove(content).own);
                let named = typed.as_ref().and_then(|typed| speaker.captures(typed).or(speaker.captures(content)));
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
