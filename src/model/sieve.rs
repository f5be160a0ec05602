//! Separates what a model says to the owner from the reasoning and tool calls that it writes as text.

use super::text_calls::{self, Found};
use super::{Progress, Reply, Request, ToolSpec, Watch};
use crate::session::ToolCall;

const REASONING_TAGS: [(&str, &str); 7] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];
/// Some templates open the reasoning themselves, so that only its end is seen.
const LONE_END: &str = "</think>\n";

#[derive(Default)]
pub struct Sieve<'a> {
    tools: &'a [ToolSpec],
    /// In JSON a tag is somebody's words, unless it comes first.
    structured: bool,
    /// What cannot be judged until more has come.
    held: String,
    text: String,
    calls: Vec<ToolCall>,
    in_fence: bool,
    /// What the watcher has been given.
    shown: String,
}

impl<'a> Sieve<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { tools: &request.tools, structured: request.schema.is_some(), ..Self::default() }
    }

    /// Takes more of the stream, and passes on what is certainly meant for the owner.
    pub fn pour(&mut self, more: &str, watch: Watch<'_>) {
        if !more.is_empty() {
            self.held.push_str(more);
            self.sift(false);
            self.show(watch);
        }
    }

    /// Sifts the whole reply, and leaves the watcher with exactly its text.
    pub fn finish(&mut self, mut reply: Reply, watch: Watch<'_>) -> Reply {
        // A model that has made real calls only mentions those in its text.
        let tools = if reply.calls.is_empty() { self.tools } else { &[] };
        let shown = std::mem::take(&mut self.shown);
        *self = Self { tools, structured: self.structured, held: reply.text, shown, ..Self::default() };
        self.sift(true);
        self.show(watch);
        reply.text = self.shown.clone();
        reply.calls.append(&mut self.calls);
        reply
    }

    pub fn retract(&mut self, watch: Watch<'_>) {
        if !std::mem::take(&mut self.shown).is_empty() {
            watch(Progress::Restart);
        }
    }

    fn show(&mut self, watch: Watch<'_>) {
        if !self.text.trim().starts_with(&self.shown) {
            self.retract(watch);
        }
        if let Some(more) = self.text.trim().strip_prefix(&self.shown).filter(|more| !more.is_empty()) {
            watch(Progress::Text(more.into()));
            self.shown.push_str(more);
        }
    }

    fn sift(&mut self, ended: bool) {
        let held = std::mem::take(&mut self.held);
        let mut rest = held.as_str();
        while !rest.is_empty() {
            let (plain, marked) = rest.split_at(rest.find(['<', '[', '{', '`']).unwrap_or(rest.len()));
            self.keep(plain);
            rest = marked;
            match self.step(marked, ended) {
                Some(after) => rest = after,
                None => break,
            }
        }
        self.held = rest.into();
    }

    /// What follows a call was written without its result, so it is invented.
    fn keep(&mut self, plain: &str) {
        if self.calls.is_empty() {
            self.text.push_str(plain);
        }
    }

    /// Deals with what `rest` starts with and returns what follows, or nothing if it is too early to tell.
    fn step<'t>(&mut self, rest: &'t str, ended: bool) -> Option<&'t str> {
        let tags = REASONING_TAGS.iter().map(|(open, _)| *open).chain([LONE_END, "```"]);
        if rest.is_empty() || !ended && tags.into_iter().any(|tag| tag.len() > rest.len() && tag.starts_with(rest)) {
            return None;
        }
        let line = self.text.rsplit('\n').next().unwrap_or_default().trim();
        let (starts_line, introduced) = (line.is_empty(), line.ends_with(':'));
        let in_code = self.in_fence || line.replace("```", "").matches('`').count() % 2 == 1;
        let first = self.text.trim().is_empty();
        if !in_code {
            if let Some(after) = rest.strip_prefix(LONE_END) {
                self.text.clear();
                self.calls.clear();
                return Some(after);
            }
            let opened = REASONING_TAGS.iter().find(|(open, _)| rest.starts_with(open) && (first || !self.structured));
            match opened.map(|(_, close)| rest.split_once(close)) {
                Some(Some((_, after))) => return Some(after),
                Some(None) if !ended => return None,
                Some(None) if starts_line => return Some(""),
                _ => {}
            }
            match text_calls::find(rest, self.tools, starts_line || introduced, ended) {
                Found::Calls(calls, after) => {
                    self.calls.extend(calls);
                    return Some(after);
                }
                Found::TooEarly => return None,
                Found::Nothing => {}
            }
        }
        let (mark, after) = rest.split_at(if rest.starts_with("```") { 3 } else { 1 });
        self.in_fence ^= mark == "```" && (starts_line || self.in_fence);
        self.keep(mark);
        Some(after)
    }
}
