//! Imported conversations as finished sessions.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_recall::digest;
use crab_store::clock::Clock;
use crab_store::secret::Masker;
use crab_store::session::{CloseReason, Conversation, Entry, Event, Header, Incoming, Log, Said, Speaker};
use crab_store::text::BLANK;
use crab_store::workspace::{Workspace, files, jsonl::FORMAT};
use jiff::Timestamp;
use serde_json::Value;

use super::{Chat, Message, People};

const CHANNEL: &str = "import";

/// What a chat has gained since an earlier import becomes a session of its own.
#[derive(Default)]
pub struct Plan {
    /// In memory only.
    pub new: Vec<Log>,
    /// How many those hold.
    pub messages: usize,
    /// Messages that an earlier import brought.
    pub known: usize,
    /// Those of them whose words are amended.
    pub corrected: usize,
    /// The sessions that hold those, and have not been learned.
    pub unlearned: Vec<Log>,
    /// What those sessions' messages lack of what is known now, by file and id.
    amendments: Vec<(PathBuf, HashMap<String, Amendment>)>,
    pub people: People,
}

/// Fields and their values. An earlier import may have kept neither a reply's mark, a speaker's name nor pasted text,
/// and may have taken a program's words for a person's.
type Amendment = Vec<(&'static str, Value)>;

/// Adds the messages that are not there yet, with no way to undo it.
pub fn store(workspace: &Workspace, chats: Vec<Chat>, masker: &Masker, clock: &Clock) -> Result<()> {
    Plan::of(workspace, chats, masker, clock)?.write()
}

impl Plan {
    pub fn of(workspace: &Workspace, chats: Vec<Chat>, masker: &Masker, clock: &Clock) -> Result<Self> {
        let mut earlier: HashMap<String, Vec<PathBuf>> = HashMap::new();
        for path in workspace.files_in("sessions", "jsonl") {
            if let Some(mark) = mark_of(&path) {
                earlier.entry(mark).or_default().push(workspace.path(path));
            }
        }
        let mut plan = Self::default();
        for Chat { name, aliases, mut messages } in chats {
            messages.iter_mut().flat_map(Message::texts).for_each(|text| *text = masker.mask(text));
            // A chat's name may be a title, which is no safe file name and may have to be forgotten.
            let marked = |name: &String| format!("{:08x}", digest(name) as u32);
            let (mark, mut known) = (marked(&name), HashSet::new());
            let marks: HashSet<String> = aliases.iter().chain([&name]).map(marked).collect();
            for path in marks.iter().filter_map(|mark| earlier.get(mark)).flatten() {
                let planned = plan.new.iter().find(|log| log.path() == path).cloned();
                let is_stored = planned.is_none();
                let log = planned.map_or_else(|| Log::read(path), Ok)?;
                if is_same_chat(&log, &messages) {
                    known.extend(stored(&log).into_keys());
                    if is_stored {
                        plan.add_earlier(log, &messages);
                    }
                }
            }
            messages.retain(|message| !message.is_empty());
            plan.known +=
                messages.extract_if(.., |message| known.contains(&(message.id.clone(), message.time))).count();
            let (Some(first), Some(last)) = (messages.first(), messages.last()) else { continue };
            let namesakes = earlier.entry(mark.clone()).or_default();
            plan.messages += messages.len();
            let start = clock.local(first.time).strftime("%Y-%m-%d-%H%M").to_string();
            let session = (1..)
                .map(|number| format!("{start}-{CHANNEL}-{mark}-{number}"))
                .find(|id| !namesakes.iter().any(|path| path.ends_with(format!("{id}.jsonl"))))
                .unwrap_or_default();
            let path = Log::finished_path(workspace, &session);
            let conversation = Conversation::new(CHANNEL, &mark);
            let header =
                Header { format: FORMAT, session, time: first.time, home: workspace.home_id().into(), conversation };
            let closed = Entry { time: last.time, event: Event::Closed { reason: CloseReason::Imported } };
            let mut log = Log::at(path.clone(), header);
            messages.into_iter().map(entry).chain([closed]).for_each(|entry| log.suppose(entry.time, entry.event));
            plan.people.add(&log);
            plan.new.push(log);
            namesakes.push(path);
        }
        Ok(plan)
    }

    fn add_earlier(&mut self, stored: Log, messages: &[Message]) {
        let messages: HashMap<&str, &Message> = messages.iter().map(|message| (&*message.id, message)).collect();
        let (mut log, mut amendments) = (Log::at(stored.path().into(), stored.header.clone()), HashMap::new());
        let has_forgotten = self::stored(&stored).values().any(|text| text.contains(BLANK));
        for Entry { time, mut event } in stored.entries().iter().cloned() {
            let (mut fields, mut is_corrected) = (Amendment::new(), false);
            let again = match &mut event {
                Event::Assistant(Said { id, text, .. }) | Event::Message(Incoming { id, text, .. }) => {
                    messages.get(id.as_str()).filter(|message| message.time == time).map(|message| (*message, text))
                }
                _ => None,
            };
            let Some((message, text)) = again else {
                log.suppose(time, event);
                continue;
            };
            if message.logged.as_ref() == Some(text) {
                (*text, is_corrected) = (message.text.clone(), true);
                fields.push(("text", text.as_str().into()));
            }
            match &mut event {
                Event::Assistant(said) if !said.outside && message.outside => {
                    said.outside = true;
                    fields.push(("outside", true.into()));
                }
                // One that was emptied or blanked gains nothing.
                Event::Message(said) if is_corrected || !(said.text.is_empty() || said.text.contains(BLANK)) => {
                    if said.name.is_none() && !message.is_empty() {
                        said.name = message.name.clone();
                        fields.extend(said.name.clone().map(|name| ("name", name.into())));
                    }
                    // What was forgotten in this chat may stand in the pasted text too.
                    if said.outside.is_none() && message.pasted.is_some() && (is_corrected || !has_forgotten) {
                        (said.outside, is_corrected) = (message.pasted.clone(), true);
                        fields.push(("outside", said.outside.clone().into()));
                    }
                }
                _ => {}
            }
            self.corrected += usize::from(is_corrected);
            amendments.extend((!fields.is_empty()).then(|| (message.id.clone(), fields)));
            log.suppose(time, event);
        }
        self.amendments.extend((!amendments.is_empty()).then(|| (log.path().into(), amendments)));
        self.people.add(&log);
        if !log.is_learned() && log.speech().next().is_some() {
            self.unlearned.push(log);
        }
    }

    pub fn write(&self) -> Result<()> {
        for (path, amendments) in &self.amendments {
            let amended =
                |text: &str| text.lines().map(|line| amended(line, amendments).unwrap_or(line.into()) + "\n").collect();
            files::update(path, |text| Ok(text.map(amended)))?;
        }
        let write = |log: &Log| Log::at(log.path().into(), log.header.clone()).append_entries(log.entries().to_vec());
        self.new.iter().try_for_each(write)
    }
}

/// Nothing for a line that stays as it is.
fn amended(line: &str, amendments: &HashMap<String, Amendment>) -> Option<String> {
    let mut entry: Value = serde_json::from_str(line).ok()?;
    for (field, value) in amendments.get(entry["id"].as_str()?)? {
        entry[*field] = value.clone();
    }
    Some(entry.to_string())
}

fn mark_of(path: &Path) -> Option<String> {
    let (_, after) = path.file_stem()?.to_str()?.split_once(&format!("-{CHANNEL}-"))?;
    after.split('-').next().map(String::from)
}

/// A log's texts by id and time, those that forgetting has blanked included.
fn stored(log: &Log) -> HashMap<(String, Timestamp), &str> {
    let texts = log.entries().iter().filter_map(|entry| match &entry.event {
        Event::Message(Incoming { id, text, .. }) | Event::Assistant(Said { id, text, .. }) => {
            Some(((id.clone(), entry.time), text.as_str()))
        }
        _ => None,
    });
    texts.collect()
}

/// Two files may both have a chat "s1" with a message "1" at nine o'clock. They are the same chat
/// unless most such messages differ. One that was blanked, whole or in part, does not differ.
fn is_same_chat(log: &Log, messages: &[Message]) -> bool {
    let stored = stored(log);
    let shared =
        messages.iter().filter_map(|message| Some((message, *stored.get(&(message.id.clone(), message.time))?)));
    let (same, different): (Vec<_>, Vec<_>) = shared.partition(|(message, text)| {
        message.text == *text || message.logged.as_deref() == Some(text) || text.is_empty() || text.contains(BLANK)
    });
    !same.is_empty() && same.len() >= different.len()
}

fn entry(Message { id, time, speaker, name, text, outside, pasted, .. }: Message) -> Entry {
    let event = match speaker {
        Speaker::Owner | Speaker::Other => {
            Event::Message(Incoming { id, text, name, outside: pasted, ..Incoming::default() })
        }
        Speaker::Assistant => Event::Assistant(Said { id, text, outside, ..Said::default() }),
    };
    Entry { time, event }
}
