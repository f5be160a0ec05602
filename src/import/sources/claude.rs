//! Claude's export.

use anyhow::{Context, Result};
use crab_store::memory::Kind;
use serde_json::Value;

use crate::import::export::{self, Holds};
use crate::import::lines::parse;
use crate::import::transcripts::{Transcript, Turn, text_of};
use crate::import::{Form, Reader, Source, markdown};

pub(super) const SOURCE: Source =
    Source { name: "claude", help: "Claude's export, in the same forms", form: Form::Export, read };

fn read(reader: &mut Reader<'_>) -> Result<()> {
    export::read(reader, |reader, holds, record, shown| {
        let record: Value = parse(record).unwrap_or_default();
        if holds == Holds::Memories {
            let mut add = |title: &str, prose: &Value| {
                if let Some(prose) = Some(text_of(prose)).filter(|prose| !prose.is_empty()) {
                    markdown::add_note(reader, &reader.root.clone(), Kind::Knowledge, title, &prose);
                }
            };
            add("What Claude remembered", &record["conversations_memory"]);
            let projects = &record["project_memories"];
            let each = projects.as_object().into_iter().flat_map(|projects| projects.values());
            each.chain([projects]).for_each(|prose| add("What Claude remembered of a project", prose));
            return Ok(());
        }
        let mut transcript = Transcript::new(reader.time(&record["created_at"]));
        for message in record["chat_messages"].as_array().context("not a conversation of Claude")? {
            // Where there are blocks, `text` runs the reasoning and the answer together.
            let has_blocks = message["content"].as_array().is_some_and(|blocks| !blocks.is_empty());
            let content = &message[if has_blocks { "content" } else { "text" }];
            let turn = Turn::of(message, reader.time(&message["created_at"]));
            transcript.add(Turn { id: message["uuid"].as_str(), role: &message["sender"], content, ..turn });
        }
        transcript.finish(reader, record["uuid"].as_str(), shown);
        Ok(())
    })
}
