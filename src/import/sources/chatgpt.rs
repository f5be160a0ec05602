//! ChatGPT's export.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::import::lines::parse;
use crate::import::transcripts::{ABANDONED, Transcript, Turn, WORKING, id_of, items, text_of};
use crate::import::{Form, Reader, Source, export, markdown};

pub(super) const SOURCE: Source = Source {
    name: "chatgpt",
    help: "ChatGPT's export: its ZIPs, a folder that holds them or what they unpack to, or conversations.json",
    form: Form::Export,
    wrappers: &[],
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
    // These go first and apart from other marks, since an earlier import may have stored the text without just these.
    let citation = Regex::new("\u{e200}(?:file)?cite[^\u{e201}]*\u{e201}").expect("a valid pattern");
    let mut profile: Option<(Option<Timestamp>, Value)> = None;
    export::read(reader, &["conversations"], |reader, record, shown| {
        let conversation = match parse::<Conversation>(record) {
            // A fault with no place in the text is a limit's.
            Err(fault) if fault.line() == 0 => return Err(fault.into()),
            parsed => parsed.ok().filter(|it| !it.mapping.is_empty()).context("not a conversation of ChatGPT")?,
        };
        ensure!(conversation.is_do_not_remember != true, "it is marked “do not remember”");
        let start = reader.time(&conversation.create_time);
        let (mut transcript, kept) = (Transcript::new(reader, start), branch(reader, &conversation));
        let all = conversation.mapping.values().filter(|node| node.message.is_some()).count();
        transcript.leave_out(all - kept.len(), "message", ABANDONED);
        for (id, said) in kept {
            let is_hidden = said.metadata.as_ref().and_then(|it| it.is_visually_hidden_from_conversation) == Some(true);
            transcript.exposure.begin_if(said.shows_outside());
            match said.content["content_type"].as_str() {
                Some("user_editable_context") if profile.as_ref().is_none_or(|(since, _)| *since < start) => {
                    profile = Some((start, said.content.clone()));
                }
                Some("thoughts" | "reasoning_recap") => transcript.leave_out(1, "message", WORKING),
                _ if is_hidden || said.recipient.as_deref().is_some_and(|to| to != "all") => {
                    transcript.leave_out(1, "message", WORKING)
                }
                _ => {
                    // Content without parts is one part, of its own kind.
                    let whole = || json!({ "content_type": said.content["content_type"] });
                    let mut content = said.content.get("parts").cloned().unwrap_or_else(whole);
                    for part in content.as_array_mut().into_iter().flatten().filter(|part| part.is_string()) {
                        *part = citation.replace_all(&text_of(part), "").into_owned().into();
                    }
                    transcript.add(Turn {
                        id: Some(id),
                        name: said.author["name"].as_str(),
                        content: &content,
                        cleaned: Some(without_marks(&text_of(&content))),
                        files: said.metadata.iter().flat_map(|it| &it.attachments).map(Vec::len).sum(),
                        ..Turn::of(&said.author, reader.time(&said.create_time))
                    });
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

/// A mark is U+E200, its kind, its arguments each after U+E202, and U+E201. It becomes what the screen showed of it.
fn without_marks(text: &str) -> String {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("\u{e200}(\\w+)(?:\u{e202}([^\u{e200}\u{e201}]*))?(?:\u{e201}|\\z)|[\u{e203}\u{e204}\u{e206}]|【[\\d:]+†[^】\n]*】")
            .expect("a valid pattern")
    });
    let shown = |mark: &Captures<'_>| {
        let (kind, arguments) = (mark.get(1)?.as_str(), mark.get(2)?.as_str());
        let first = arguments.split('\u{e202}').next()?;
        let json = parse::<Value>(first).unwrap_or_default();
        // A thing is a list of its category or id, its name, and more.
        let name = |thing: &Value| id_of(&thing[1]).or(id_of(&thing[0]));
        match kind {
            "products" => Some(items(&json["selections"]).iter().filter_map(name).collect::<Vec<_>>().join(", ")),
            "genui" => id_of(&json.as_object()?.values().next()?["content"]),
            "url" | "link_title" | "video" | "navlist" => Some(first.into()),
            _ if !kind.contains("entity") && kind != "product" => None,
            _ if json.is_array() => name(&json),
            _ if json.is_object() => id_of(&json["name"]),
            // The reply was cut off inside the list.
            _ if first.starts_with('[') => first.split('"').nth(3).map(String::from),
            _ => Some(first.into()),
        }
    };
    MARK.replace_all(text, |mark: &Captures<'_>| shown(mark).unwrap_or_default()).trim().into()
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
