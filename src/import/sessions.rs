//! Sessions as nanobot keeps them, and HermitCrab, which grew out of it.

use serde_json::Value;

use super::Reader;
use super::transcripts::{Transcript, Turn, is_unattended, text_of};

pub(super) const WRAPPERS: &[&str] = &[
    r"\A(?:\[Subagent '|\[System: |\[Scheduled Task\]|Scheduled cron job triggered: |The scheduled time has arrived\.).*",
    r"\[Runtime Context[^\]\n]*\](?:.*?\[/Runtime Context\]|.*?(?:\n\n|\z))",
    r"\[Active Skills[^\]\n]*\].*\[/Active Skills\]",
    r"\A\[Reply to[^:\n]*: (?<seen>.*?)\](?:\n|\z)",
    r"(?m)^\[transcription: (?<own>.*?)\]$",
    r"(?mi)^\[(?:image|file|voice|audio|video|attachment)(?:: [^\n]*)?\]$",
];

/// The fields by which a record says that a job, a subagent, another session or a command made it.
const BY_PROGRAM: [&str; 6] =
    ["_automation_turn", "_cron_turn", "_hidden_history", "_command", "injected_event", "session_message"];

/// `head` describes the session, and `records` may have it among them.
pub(super) fn transcript(reader: &Reader<'_>, key: &str, head: &Value, records: &[Value]) -> Transcript {
    let mut transcript = Transcript::new(reader, reader.time(&head["created_at"]));
    transcript.is_unattended = is_unattended(key) || head["metadata"]["subagent_task"].is_object();
    for record in records.iter().filter(|record| record["_type"].is_null()) {
        let context = &record["_runtime_context"];
        let added = text_of(context.get("suffix").unwrap_or(&context["blocks"]));
        transcript.exposure.begin_if(!record["injected_event"].is_null());
        transcript.add(Turn {
            name: record["name"].as_str(),
            cleaned: text_of(&record["content"]).strip_suffix(&added).map(|own| own.trim().into()),
            is_by_program: BY_PROGRAM.iter().any(|field| !matches!(record[field], Value::Null | Value::Bool(false))),
            ..Turn::of(record, reader.time(&record["timestamp"]))
        });
    }
    transcript
}
