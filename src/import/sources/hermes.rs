//! Hermes's home.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use crab_recall::digest;
use crab_store::memory::Kind;
use regex::Regex;
use serde_json::Value;

use crate::import::lines::{self, parse};
use crate::import::transcripts::{self, Database, Transcript, Turn, id_of};
use crate::import::{Form, Reader, Source, jobs, markdown};

pub(super) const SOURCE: Source =
    Source { name: "hermes", help: "Hermes's home, usually ~/.hermes", form: Form::Home, read };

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
    jobs::file(reader, &root.join("cron/jobs.json"), zone, &[]);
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
