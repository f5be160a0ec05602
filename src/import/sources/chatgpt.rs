//! ChatGPT's export.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::import::lines::parse;
use crate::import::transcripts::{Transcript, Turn, id_of, text_of};
use crate::import::{Form, Reader, Source, export, markdown};

pub(super) const SOURCE: Source = Source {
    name: "chatgpt",
    help: "ChatGPT's export: the ZIP, the folder that it unpacks to, or conversations.json",
    form: Form::Export,
    read,
};

/// Only what is needed is kept, since search results and tool output make up most of a record.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Conversation {
    id: Value,
    conversation_id: Value,
    create_time: Value,
    current_node: Option<String>,
    is_do_not_remember: Value,
    mapping: HashMap<String, Node>,
}

#[derive(Deserialize)]
struct Node {
    parent: Option<String>,
    message: Option<Said>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Said {
    author: Value,
    create_time: Value,
    content: Value,
    /// Anything but `all` is a tool.
    recipient: Option<String>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    is_visually_hidden_from_conversation: Option<bool>,
    attachments: Option<Vec<IgnoredAny>>,
    citations: Option<Vec<IgnoredAny>>,
    content_references: Option<Vec<IgnoredAny>>,
    search_result_groups: Option<Vec<IgnoredAny>>,
}

impl Said {
    /// Whether it is a tool's, calls one, cites a source or brings a file. Newer exports keep only the citations.
    fn shows_outside(&self) -> bool {
        let lists = self.metadata.iter();
        let lists =
            lists.flat_map(|it| [&it.attachments, &it.citations, &it.content_references, &it.search_result_groups]);
        let is_foreign = |part: &Value| match part.as_str() {
            Some(text) => text.contains("\u{e202}turn") || (text.contains('【') && text.contains('†')),
            None => part["content_type"].as_str().is_none_or(|kind| !kind.contains("audio")),
        };
        self.author["role"] == "tool"
            || self.recipient.as_deref().is_some_and(|to| to != "all")
            || lists.flatten().any(|list| !list.is_empty())
            || self.content["parts"].as_array().is_some_and(|parts| parts.iter().any(is_foreign))
    }
}

fn read(reader: &mut Reader<'_>) -> Result<()> {
    // Marks for sources and widgets, between characters that only ChatGPT's own font shows.
    let citation = Regex::new("\u{e200}(?:file)?cite[^\u{e201}]*\u{e201}").expect("a valid pattern");
    let mut profile: Option<(Option<Timestamp>, Value)> = None;
    export::read(reader, |reader, _, record, shown| {
        let conversation = parse::<Conversation>(record).ok().filter(|it| !it.mapping.is_empty());
        let conversation = conversation.context("not a conversation of ChatGPT")?;
        ensure!(conversation.is_do_not_remember != true, "it is marked “do not remember”");
        let start = reader.time(&conversation.create_time);
        let mut transcript = Transcript::new(start);
        for (id, said) in branch(reader, &conversation) {
            let is_hidden = said.metadata.as_ref().and_then(|it| it.is_visually_hidden_from_conversation) == Some(true);
            transcript.exposure.begin_if(said.shows_outside());
            match said.content["content_type"].as_str() {
                Some("user_editable_context") if profile.as_ref().is_none_or(|(since, _)| *since < start) => {
                    profile = Some((start, said.content.clone()));
                }
                Some("thoughts" | "reasoning_recap") => {}
                _ if is_hidden || said.recipient.as_deref().is_some_and(|to| to != "all") => {}
                _ => {
                    let content = &citation.replace_all(&text_of(&said.content["parts"]), "").into();
                    let turn = Turn::of(&said.author, reader.time(&said.create_time));
                    transcript.add(Turn { id: Some(id), name: said.author["name"].as_str(), content, ..turn });
                }
            }
        }
        transcript.finish(reader, id_of(&conversation.conversation_id).or(id_of(&conversation.id)).as_deref(), shown);
        Ok(())
    })?;
    for name in ["user_profile", "user_instructions"] {
        let Some(words) = profile.as_ref().and_then(|(_, content)| content[name].as_str()) else { continue };
        // ChatGPT puts the user's words in a fence, after instructions of its own.
        let fenced = words.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```")).map(|(inside, _)| inside);
        markdown::add_identity(reader, name, "USER.md", fenced.unwrap_or(words));
    }
    Ok(())
}

/// The messages that were last on the screen, oldest first. Other branches are edits that were abandoned.
fn branch<'a>(reader: &Reader<'_>, conversation: &'a Conversation) -> Vec<(&'a str, &'a Said)> {
    let nodes = &conversation.mapping;
    let newest =
        || nodes.iter().max_by_key(|(id, node)| (node.message.as_ref().map(|it| reader.time(&it.create_time)), *id));
    let last = conversation.current_node.as_ref().and_then(|id| nodes.get_key_value(id)).or_else(newest);
    let mut visited = std::collections::HashSet::new();
    let upwards = std::iter::successors(last, |(_, node)| nodes.get_key_value(node.parent.as_ref()?));
    let said = upwards
        .take_while(|(id, _)| visited.insert(*id))
        .filter_map(|(id, it)| Some((id.as_str(), it.message.as_ref()?)));
    let mut said: Vec<_> = said.collect();
    said.reverse();
    said
}
