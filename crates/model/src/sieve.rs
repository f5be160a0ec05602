//! Separates what a model says to the owner from the reasoning and tool calls that it writes as text.

use crab_store::session::ToolCall;

use super::text_calls::{self, Found};
use super::{ModelError, Progress, Reply, Request, ToolSpec, Trouble, Watch, native_markup};

const REASONING_TAGS: [(&str, &str); 11] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|end|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
];
/// What some models put around the answer itself.
const ANSWER_TAGS: [(&str, &str); 7] = [
    ("<final>", "</final>"),
    ("<final_answer>", "</final_answer>"),
    ("<|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("<|channel|>final<|message|>", "<|end|>"),
    ("<|open|>response<|sep|>", "<|close|>response<|sep|>"),
    ("<|open|>message<|sep|>", "<|close|>message<|sep|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
];
/// Some templates open the reasoning themselves, so that only its end is seen.
const LONE_END: &str = "</think>\n";
/// Past this size a reply is sifted and shown only when it has grown by a share, so that what is done with all of it
/// each time, here and by the watcher, adds up to a few passes.
const LONG: usize = 32 << 10;
const SHARE: usize = 8;
/// Finding that a tag opens nothing may take a pass over the rest. After this many, tags are only text.
const MOST_FALSE_TAGS: usize = 32;

/// What the text so far ends with.
#[derive(Clone, Copy, Default)]
struct Line {
    /// The last character of the line that is not white space.
    last: Option<char>,
    in_code: bool,
}

#[derive(Default)]
pub struct Sieve<'a> {
    tools: &'a [ToolSpec],
    /// In JSON a tag is somebody's words, unless it comes first.
    structured: bool,
    /// What cannot be judged until more has come.
    held: String,
    text: String,
    calls: Vec<ToolCall>,
    is_garbled: bool,
    in_answer_tag: bool,
    in_fence: bool,
    line: Line,
    false_tags: usize,
    /// Bytes poured in all, and by the time of the last sifting.
    poured: usize,
    sifted: usize,
    /// What the watcher has been given.
    shown: String,
}

impl<'a> Sieve<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { tools: &request.tools, structured: request.schema.is_some(), ..Self::default() }
    }

    /// Takes more of the stream, and passes on what is certainly meant for the owner.
    pub fn pour(&mut self, more: &str, watch: Watch<'_>) {
        self.held.push_str(more);
        self.poured += more.len();
        if self.poured > self.sifted + if self.poured > LONG { self.sifted / SHARE } else { 0 } {
            self.sifted = self.poured;
            self.sift(false);
            self.show(watch);
        }
    }

    /// Sifts the whole reply, and leaves the watcher with exactly its text.
    pub fn finish(&mut self, mut reply: Reply, watch: Watch<'_>) -> Result<Reply, ModelError> {
        // A model that has made real calls only mentions those in its text.
        let tools = if reply.calls.is_empty() { self.tools } else { &[] };
        let shown = std::mem::take(&mut self.shown);
        *self = Self { tools, structured: self.structured, held: reply.text, shown, ..Self::default() };
        self.sift(true);
        if self.is_garbled && reply.calls.is_empty() && self.calls.is_empty() {
            return Err(Trouble::Blunder.error("it wrote a tool call as text that cannot be read"));
        }
        self.show(watch);
        reply.text = self.shown.clone();
        reply.calls.append(&mut self.calls);
        Ok(reply)
    }

    pub fn retract(&mut self, watch: Watch<'_>) {
        if !std::mem::take(&mut self.shown).is_empty() {
            watch(Progress::Restart);
        }
    }

    fn show(&mut self, watch: Watch<'_>) {
        if !self.text.trim_end().starts_with(&self.shown) {
            self.retract(watch);
        }
        if let Some(more) = self.text.trim_end().strip_prefix(&self.shown).filter(|more| !more.is_empty()) {
            watch(Progress::Text(more.into()));
            self.shown.push_str(more);
        }
    }

    fn sift(&mut self, ended: bool) {
        let held = std::mem::take(&mut self.held);
        let mut rest = held.as_str();
        while !rest.is_empty() {
            // A server may have taken the marks from around Gemma's `call:`.
            let bare = rest
                .find(|it: char| !it.is_whitespace())
                .filter(|at| self.text.is_empty() && rest.as_bytes()[*at] == b'c');
            let (plain, marked) = rest.split_at(bare.or_else(|| rest.find(['<', '[', '{', '`'])).unwrap_or(rest.len()));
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
        if !self.calls.is_empty() {
            return;
        }
        self.text.push_str(if self.text.is_empty() { plain.trim_start() } else { plain });
        if plain.contains('\n') {
            self.line = Line::default();
        }
        let end = plain.rsplit('\n').next().unwrap_or_default();
        self.line.last = end.trim_end().chars().next_back().or(self.line.last);
        self.line.in_code ^= plain == "`";
    }

    /// Deals with what `rest` starts with and returns what follows, or nothing if it is too early to tell.
    fn step<'t>(&mut self, rest: &'t str, ended: bool) -> Option<&'t str> {
        let answer_tags = ANSWER_TAGS.iter().flat_map(|(open, close)| [*open, *close]);
        let mut tags = REASONING_TAGS.iter().map(|(open, _)| *open).chain(answer_tags).chain([LONE_END, "```"]);
        if rest.is_empty() || !ended && tags.any(|tag| tag.len() > rest.len() && tag.starts_with(rest)) {
            return None;
        }
        let (starts_line, introduced, first) =
            (self.line.last.is_none(), self.line.last == Some(':'), self.text.is_empty());
        if !self.in_fence && !self.line.in_code && self.false_tags < MOST_FALSE_TAGS {
            if let Some(after) = rest.strip_prefix(LONE_END) {
                self.text.clear();
                self.calls.clear();
                self.line = Line::default();
                return Some(after);
            }
            let opened = REASONING_TAGS.iter().find(|(open, _)| rest.starts_with(open) && (first || !self.structured));
            match opened.map(|(_, close)| rest.split_once(close)) {
                Some(Some((_, after))) => return Some(after),
                Some(None) if !ended => return None,
                Some(None) if starts_line => return Some(""),
                Some(None) => self.false_tags += 1,
                None => {}
            }
            for (open, close) in ANSWER_TAGS.iter().filter(|_| !self.structured) {
                // In the middle of a sentence, a tag with no partner is only spoken of.
                let (after, is_tag) = match (rest.strip_prefix(open), rest.strip_prefix(close)) {
                    (Some(after), _) => (after, starts_line || after.contains(close)),
                    (_, Some(after)) => (after, self.in_answer_tag || ended && after.trim().is_empty()),
                    _ => continue,
                };
                if is_tag {
                    self.in_answer_tag = rest.starts_with(open);
                    return Some(after);
                } else if !ended {
                    return None;
                }
                self.false_tags += 1;
            }
            let apart = starts_line || introduced;
            let native = (first || !self.structured).then(|| native_markup::find(rest, self.tools, apart, ended));
            match native.flatten().unwrap_or_else(|| text_calls::find(rest, self.tools, apart, ended)) {
                // After a word, the marks are spoken of.
                Found::Garbled if self.line.last.is_some_and(char::is_alphanumeric) => self.false_tags += 1,
                Found::Garbled => {
                    self.is_garbled = true;
                    return Some("");
                }
                Found::Calls(calls, after) => {
                    self.calls.extend(calls);
                    return Some(after);
                }
                Found::TooEarly => return None,
                Found::FalseTag => self.false_tags += 1,
                Found::Nothing => {}
            }
        }
        let (mark, after) = rest.split_at(if rest.starts_with("```") { 3 } else { 1 });
        self.in_fence ^= mark == "```" && (starts_line || self.in_fence);
        self.keep(mark);
        Some(after)
    }
}
