//! nanobot's home.

use anyhow::Result;
use crab_store::workspace::stem;

use crate::import::reader::files;
use crate::import::{Form, Reader, Source, jobs, markdown, transcripts};

pub(super) const SOURCE: Source =
    Source { name: "nanobot", help: "nanobot's home, usually ~/.nanobot", form: Form::Home, read };

fn read(reader: &mut Reader<'_>) -> Result<()> {
    markdown::all(reader);
    let history = reader.workspace().join("memory/history.jsonl");
    for entry in reader.lines(&history).iter().filter(|entry| !entry.is_null()) {
        match (reader.time(&entry["timestamp"]).map(|time| reader.clock.local(time)), entry["content"].as_str()) {
            (Some(time), Some(words)) => {
                markdown::add_journal(reader, time.date(), &format!("## {} nanobot\n{words}", time.strftime("%H:%M")))
            }
            _ => reader.skip(format!("an entry of {}", reader.shown(&history)), "it lacks a time or its content"),
        }
    }
    let job_file = reader.in_both("cron/jobs.json").into_iter().find(|path| path.exists());
    job_file.iter().for_each(|path| jobs::file(reader, path, None, &[]));
    for path in reader.in_both("sessions").iter().flat_map(|folder| files(folder, ".jsonl")) {
        transcripts::session_file(reader, &path, Some(&stem(&path)));
    }
    Ok(())
}
