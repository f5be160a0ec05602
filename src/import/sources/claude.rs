//! Claude's export.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use crab_store::memory::{Kind, Note, Property};
use crab_store::text;
use serde_json::Value;

use crate::import::lines::parse;
use crate::import::transcripts::{ABANDONED, NO_TEXT, Transcript, Turn, items, text_of};
use crate::import::{Form, Reader, Source, export, markdown};
use crate::notebook::Page;

pub(super) const SOURCE: Source =
    Source { name: "claude", help: "Claude's export, in the same forms", form: Form::Export, wrappers: &[], read };

/// The parent of a conversation's first message.
const ROOT: &str = "00000000-0000-4000-8000-000000000000";

fn read(reader: &mut Reader<'_>) -> Result<()> {
    export::read(reader, &["conversations", "memories", "projects", "manifest"], |reader, record, shown| {
        let record: Value = parse(record)?;
        let has = |fields: &[&str]| fields.iter().any(|field| record.get(field).is_some());
        if has(&["conversations_memory", "project_memories", "memory_files"]) {
            memories(reader, &record, shown);
            Ok(())
        } else if has(&["prompt_template", "docs"]) {
            project(reader, &record, shown)
        } else if has(&["data_files"]) {
            bail!("it only links to the export's ZIPs; download them all, and name the folder that holds them")
        } else {
            conversation(reader, &record, shown)
        }
    })
}

fn conversation(reader: &mut Reader<'_>, record: &Value, shown: &str) -> Result<()> {
    let all = record["chat_messages"].as_array().context("not a conversation of Claude")?;
    let (mut transcript, kept) = (Transcript::new(reader, reader.time(&record["created_at"])), branch(reader, all));
    transcript.leave_out(all.len() - kept.len(), "message", ABANDONED);
    for message in kept {
        // Where there are blocks, a reply's `text` runs the reasoning and the answer together.
        let is_typed = message["sender"] == "human" && !text_of(&message["text"]).is_empty();
        let has_blocks = match is_typed {
            true => !text_of(&message["content"]).is_empty(),
            false => !items(&message["content"]).is_empty(),
        };
        // A long paste becomes an attachment like any file, so nothing shows whose words it holds.
        let (read, unread): (Vec<&Value>, Vec<_>) =
            items(&message["attachments"]).iter().partition(|it| !text_of(&it["extracted_content"]).is_empty());
        let is_other =
            |file: &&Value| items(&message["attachments"]).iter().all(|it| it["file_name"] != file["file_name"]);
        let files = ["files", "files_v2"].map(|name| items(&message[name]).iter().filter(is_other).count());
        let pasted =
            read.iter().map(|it| text_of(&[it["file_name"].clone(), it["extracted_content"].clone()].to_vec().into()));
        transcript.add(Turn {
            id: message["uuid"].as_str(),
            role: &message["sender"],
            content: &message[if has_blocks { "content" } else { "text" }],
            pasted: pasted.collect(),
            files: unread.len() + files[0].max(files[1]),
            ..Turn::of(message, reader.time(&message["created_at"]))
        });
    }
    transcript.finish(reader, record["uuid"].as_str(), shown);
    Ok(())
}

/// The messages that lead to the newest. One that names no known parent follows the one before it.
fn branch<'a>(reader: &Reader<'_>, all: &'a [Value]) -> Vec<&'a Value> {
    let places: HashMap<&str, usize> =
        all.iter().zip(0..).filter_map(|(it, at)| Some((it["uuid"].as_str()?, at))).collect();
    let parent = |at: usize| places.get(all[at]["parent_message_uuid"].as_str()?).copied();
    if (0..all.len()).all(|at| parent(at).is_none()) {
        return all.iter().collect();
    }
    let newest = (0..all.len()).max_by_key(|&at| reader.time(&all[at]["created_at"]));
    let before = |&at: &usize| parent(at).or(at.checked_sub(1).filter(|_| all[at]["parent_message_uuid"] != ROOT));
    let mut is_kept = vec![false; all.len()];
    let upwards = std::iter::successors(newest, before).take_while(|&at| !std::mem::replace(&mut is_kept[at], true));
    let mut kept: Vec<&Value> = upwards.map(|at| &all[at]).collect();
    kept.reverse();
    kept
}

fn page(reader: &Reader<'_>, title: &str, prose: &str, shown: &str) -> Page {
    Page { from: shown.into(), ..markdown::note(reader, &reader.root, Kind::Knowledge, title, prose) }
}

fn memories(reader: &mut Reader<'_>, record: &Value, shown: &str) {
    let projects = &record["project_memories"];
    let each = projects.as_object().into_iter().flat_map(|projects| projects.values()).chain([projects]);
    let titled = each.map(|prose| ("What Claude remembered of a project", prose));
    for (title, prose) in [("What Claude remembered", &record["conversations_memory"])].into_iter().chain(titled) {
        if let Some(prose) = Some(text_of(prose)).filter(|prose| !prose.is_empty()) {
            reader.page(page(reader, title, &prose, shown));
        }
    }
    for file in items(&record["memory_files"]) {
        let path = file["path"].as_str().unwrap_or("What Claude remembered");
        let note = Note::parse(path.as_ref(), Kind::Knowledge, &text_of(&file["content"]));
        let prose = [note.text("description").unwrap_or_default(), &note.body].join("\n\n");
        if prose.trim().is_empty() {
            reader.skipped.add_within(1, "memory file", shown, NO_TEXT);
            continue;
        }
        let title = note.text("name").map_or_else(|| note.name(), String::from);
        let page = page(reader, &title, &prose, shown).with("aliases", note.property("aliases"));
        reader.page(page.with("created", reader.day(reader.time(&file["updated_at"]))));
    }
}

fn project(reader: &mut Reader<'_>, record: &Value, shown: &str) -> Result<()> {
    ensure!(record["is_starter_project"] != true, "it is Claude's own example of a project");
    let name = record["name"].as_str().filter(|name| !name.trim().is_empty()).unwrap_or("A project in Claude");
    let prose = text_of(&["description", "prompt_template"].map(|field| record[field].clone()).to_vec().into());
    ensure!(!prose.is_empty() || !items(&record["docs"]).is_empty(), "the project has nothing but a name");
    let dated = |reader: &Reader<'_>, page: Page, of: &Value| {
        page.with_id(of["uuid"].as_str()).with("created", reader.day(reader.time(&of["created_at"])))
    };
    if !prose.is_empty() {
        reader.page(dated(reader, page(reader, name, &prose, shown), record));
    }
    for document in items(&record["docs"]) {
        let prose = text::with_lf(&text_of(&document["content"]));
        if prose.is_empty() {
            reader.skipped.add_within(1, "document", shown, NO_TEXT);
            continue;
        }
        let title = document["filename"].as_str().unwrap_or(name).trim_end_matches(".md");
        // Anyone may have written it.
        let page = page(reader, title, &prose, shown).with(Note::MARK, Some(Property::Checkbox(true)));
        reader.page(dated(reader, page.with("project", Some(Property::text(name))), document));
    }
    Ok(())
}
