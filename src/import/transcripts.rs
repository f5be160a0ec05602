//! Telling what people said from everything else in a conversation's records.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crab_store::session::Speaker;
use crab_store::text;
use jiff::Timestamp;
use serde_json::Value;

use super::exposure::{Exposure, shows_outside};
use super::lines::{MAX_LINE_BYTES, TooLong};
use super::wrappers::Wrappers;
use super::{Chat, Form, Message, Reader};

/// How the prompts start that a home's program wrote, and its answers to itself. These take up no id, so adding to
/// them would renumber messages that are imported already: a source's own wrappers are the place for more.
const MACHINERY: [&str; 5] = ["[cron:", "Read HEARTBEAT.md", "HEARTBEAT_OK", "NO_REPLY", COMPACTION];
const COMPACTION: &str = "[CONTEXT COMPACTION";
/// The first word of the name or the source of a session that nobody attended.
const UNATTENDED_NAMES: &str = "cron heartbeat dream subagent webhook msgraph homeassistant kanban curator tool";
/// Words in the type of a message's part.
const WORKING_PARTS: [&str; 6] = ["tool", "function", "thinking", "reasoning", "token_budget", "injected_prompt"];
const FILE_PARTS: [&str; 6] = ["image", "audio", "video", "file", "document", "asset_pointer"];

pub(super) const UNATTENDED: &str = "the assistant was talking to itself";
pub(super) const WORKING: &str = "tool calls, reasoning and hidden prompts are not kept";
pub(super) const ABANDONED: &str = "an edit or a retry came later";
pub(super) const NO_TEXT: &str = "there is no text";
const BY_PROGRAM: &str = "a program's words are not yours";
const NO_FILES: &str = "pictures, recordings and other files are not copied";

/// What was said, in order.
pub(super) struct Transcript {
    messages: Vec<Message>,
    /// For a message that has no time of its own.
    last: Option<Timestamp>,
    uses: HashMap<String, usize>,
    /// How many were left out, by what they are and why.
    left_out: BTreeMap<(&'static str, String), usize>,
    wrappers: Rc<Wrappers>,
    is_from_home: bool,
    has_program_turn: bool,
    /// The source says that it is a job's or a subagent's.
    pub is_unattended: bool,
    /// See [`Chat::aliases`].
    pub aliases: Vec<String>,
    pub exposure: Exposure,
}

/// A message as its source has it.
pub(super) struct Turn<'a> {
    /// Without one, a message is known by its time, which stays when older ones are trimmed away.
    pub id: Option<&'a str>,
    pub role: &'a Value,
    /// Who wrote it, where several people can.
    pub name: Option<&'a str>,
    pub time: Option<Timestamp>,
    pub content: &'a Value,
    /// Its text, where the source knows better than `content`.
    pub cleaned: Option<String>,
    /// Text that came with it, and may be anyone's.
    pub pasted: Vec<String>,
    /// How many files came with it, whether or not `content` names them too.
    pub files: usize,
    /// Its record says that no person or model wrote it.
    pub is_by_program: bool,
    pub shows_outside: bool,
}

impl<'a> Turn<'a> {
    /// A record with the usual `role` and `content`. One that could not be read is null, and may be a tool's output.
    pub fn of(record: &'a Value, time: Option<Timestamp>) -> Self {
        Self {
            id: None,
            role: &record["role"],
            name: None,
            time,
            content: &record["content"],
            cleaned: None,
            pasted: Vec::new(),
            files: items(&record["media"]).len(),
            is_by_program: false,
            shows_outside: record.is_null() || shows_outside(record),
        }
    }
}

impl Transcript {
    pub fn new(reader: &Reader<'_>, start: Option<Timestamp>) -> Self {
        let (messages, uses, left_out, aliases, exposure) = Default::default();
        Self {
            messages,
            last: start,
            uses,
            left_out,
            wrappers: reader.wrappers.clone(),
            is_from_home: reader.source.form == Form::Home,
            has_program_turn: false,
            is_unattended: false,
            aliases,
            exposure,
        }
    }

    pub fn leave_out(&mut self, number: usize, noun: &'static str, why: &str) {
        *self.left_out.entry((noun, why.into())).or_default() += number;
    }

    pub fn add(&mut self, turn: Turn<'_>) {
        self.last = turn.time.or(self.last);
        let (logged, role) = (text_of(turn.content), turn.role.as_str().unwrap_or_default().trim().to_lowercase());
        let speaker = match role.as_str() {
            "user" | "human" => Some(Speaker::Owner),
            "assistant" => Some(Speaker::Assistant),
            _ => None,
        };
        let is_prompt = ["system", "developer"].contains(&&*role);
        // A summary of earlier turns has lost the tools that they used.
        let is_summary = logged.starts_with(COMPACTION);
        self.exposure.begin_if(turn.shows_outside || (speaker.is_none() && !is_prompt) || is_summary);
        if is_prompt || ["tool", "toolresult", "function", "custom"].contains(&&*role) {
            return self.leave_out(1, "message", WORKING);
        }
        let Some(speaker) = speaker else {
            // A record that could not be read has been named already.
            let number = usize::from(!turn.role.is_null() || !logged.is_empty());
            return self.leave_out(number, "message", "a message is neither the user's nor the assistant's");
        };
        let has_other_parts = self.count_parts(&turn);
        if logged.is_empty() && turn.pasted.is_empty() {
            let why = if turn.shows_outside { WORKING } else { NO_TEXT };
            return self.leave_out(usize::from(!has_other_parts), "message", why);
        } else if self.is_from_home && MACHINERY.iter().any(|start| logged.starts_with(start)) {
            self.has_program_turn |= speaker == Speaker::Owner;
            return self.leave_out(1, "message", BY_PROGRAM);
        }
        if logged.len() + turn.pasted.iter().map(String::len).sum::<usize>() > MAX_LINE_BYTES {
            return self.leave_out(1, "message", &TooLong(MAX_LINE_BYTES).to_string());
        }
        let outside = self.exposure.marks(speaker, &logged);
        let Some(time) = self.last else {
            return self.leave_out(1, "message", "a message has no time that can be read");
        };
        let id = turn.id.map_or_else(|| format!("t{}", time.as_millisecond()), String::from);
        let uses = *self.uses.entry(id.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        let id = if uses == 1 { id } else { format!("{id}-{uses}") };
        let name = turn.name.map(text::one_line).filter(|name| !name.is_empty() && speaker == Speaker::Owner);
        let (text, pasted) = self.words(speaker, &logged, turn);
        let logged = Some(logged).filter(|logged| *logged != text);
        self.messages.push(Message { id, time, speaker, name, text, outside, pasted, logged });
    }

    /// The speaker's own, and other people's that came with them.
    fn words(&mut self, speaker: Speaker, logged: &str, turn: Turn<'_>) -> (String, Option<String>) {
        let (mut own, mut pasted) = (turn.cleaned.unwrap_or_else(|| logged.into()), turn.pasted);
        if turn.is_by_program {
            own.clear();
        } else if speaker == Speaker::Owner {
            let parts = self.wrappers.remove(&own);
            self.exposure.begin_if(parts.has_seen_outside || !parts.outside.is_empty());
            own = parts.own;
            pasted.extend(parts.outside);
        }
        if own.is_empty() && pasted.is_empty() {
            self.leave_out(1, "message", BY_PROGRAM);
            self.has_program_turn |= speaker == Speaker::Owner;
            // It may carry a subagent's result or a webhook's payload. Only a bare command carries nothing.
            self.exposure.begin_if(speaker == Speaker::Owner && !logged.starts_with('/'));
        }
        (own, (!pasted.is_empty()).then(|| pasted.join("\n\n")))
    }

    /// Accounts for all that is not text. Returns whether there is any.
    fn count_parts(&mut self, turn: &Turn<'_>) -> bool {
        let others: Vec<&Value> = parts(turn.content).iter().filter(|it| !it.is_null() && !is_text(it)).collect();
        let mut files = 0;
        for part in &others {
            let kind = part["type"].as_str().or(part["content_type"].as_str()).unwrap_or("unnamed");
            if WORKING_PARTS.iter().any(|word| kind.contains(word)) {
                self.leave_out(1, "part", WORKING);
            } else if FILE_PARTS.iter().any(|word| kind.contains(word)) {
                files += 1;
            } else {
                self.leave_out(1, "part", &format!("crab cannot read the kind `{}`", text::clip(kind, 20)));
            }
        }
        self.leave_out(turn.files.max(files), "attachment", NO_FILES);
        !others.is_empty() || turn.files > 0
    }

    /// Without an id, a chat is known by when it began.
    pub fn finish(mut self, reader: &mut Reader<'_>, id: Option<&str>, shown: &str) {
        let has_person = self.messages.iter().any(|it| it.speaker == Speaker::Owner && !it.is_empty());
        if self.is_unattended || (self.has_program_turn && !has_person) {
            reader.skip(shown, UNATTENDED);
            self.messages.iter_mut().for_each(Message::withdraw);
        } else {
            for ((noun, why), number) in self.left_out {
                reader.skipped.add_within(number, noun, shown, why);
            }
        }
        let start = self.messages.first().map(|first| first.time.as_millisecond().to_string());
        let name = id.map(String::from).or(start).unwrap_or_default();
        reader.chat(Chat { name, aliases: self.aliases, messages: self.messages });
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn parts(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

fn is_text(part: &Value) -> bool {
    part.is_string() || (part["text"].is_string() && part["type"].as_str().is_none_or(|kind| kind.ends_with("text")))
}

/// Content is a string, or a list of strings and blocks.
pub(super) fn text_of(content: &Value) -> String {
    let texts = parts(content).iter().filter(|it| is_text(it)).filter_map(|it| it.as_str().or(it["text"].as_str()));
    texts.map(str::trim).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// By a session's name or source.
pub(super) fn is_unattended(name: &str) -> bool {
    name.split(|it: char| !it.is_alphanumeric()).next().is_some_and(|first| text::is_among(first, UNATTENDED_NAMES))
}

/// An id that may be text or a number.
pub(super) fn id_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or(value.as_number().map(ToString::to_string)).filter(|id| !id.is_empty())
}
