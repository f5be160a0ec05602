//! Where a turn stands, as the narrow questions about it need to know.

use crab_store::session::{Act, Event, Log, Recalled, ToolCall};
use crab_store::{Store, text};
use serde_json::{Value, json};

use crate::notebook::marked::Marked;

const MESSAGE_TOKENS: usize = 400;
const BRIEFING_TOKENS: usize = 700;
const FEW_WORDS: usize = 3;
const EARLIER_TOKENS: usize = 50;

pub(super) struct Standing {
    /// The start of the owner's message.
    pub words: String,
    pub calls: Vec<ToolCall>,
    /// The best of what was recalled for it.
    pub recalled: Option<Recalled>,
    /// Nothing but receipts came of its calls, so there may be nothing to add.
    pub is_all_shown: bool,
    /// What the last call failed with.
    pub failure: Option<String>,
    /// It was told how to answer before a crash or a fallback.
    pub is_steered: bool,
    /// The owner's message before this one, and crab's last words.
    earlier: Option<String>,
    told: Option<String>,
    is_told_by_code: bool,
    /// What a step of a plan has to work from.
    briefing: Option<String>,
    files: Vec<String>,
    done: Vec<String>,
}

impl Standing {
    pub fn of(store: &Store, log: &Log, id: &str) -> Self {
        let (acts, message) = (Act::all_in(log, id), log.current_message());
        let short = |words: &str| text::clip(&text::one_line(words), EARLIER_TOKENS);
        let mut so_far =
            log.events().rev().skip_while(|it| !matches!(it, Event::Turn { message, .. } if message == id));
        let recalled = match so_far.next() {
            Some(Event::Turn { recalled, .. }) => recalled.first().cloned(),
            _ => None,
        };
        let words = text::clip(message.map_or("", |message| log.words(message)), MESSAGE_TOKENS);
        let told = so_far.find_map(|event| match event {
            Event::Assistant(said) if !said.text.is_empty() => Some(&said.text),
            Event::Notice { text, message, .. } if message.as_deref() != Some(id) => Some(text),
            Event::Announcement { text, .. } => Some(text),
            _ => None,
        });
        // What a slash command showed the owner may be marked, though the session is not.
        let is_reply = |told: &str| log.speech().rev().any(|said| !said.is_owners() && said.text == told);
        let is_safe = |told: &&String| log.has_read_outside() || is_reply(told) || !Marked::read(store).is_in(told);
        let last_step = log.turn_of(id).rfind(|event| matches!(event, Event::Steer { .. } | Event::ToolResult(_)));
        // Only a receipt is shown to the next question, so that a page cannot ask for anything.
        let outcome = |act: &Act<'_>| match act.result.filter(|result| act.is_shown && !result.outside) {
            Some(result) => short(&result.text),
            None => short(&format!("{} {}", act.call.name, act.call.arguments)),
        };
        Self {
            is_told_by_code: log.messages_before(id).next().is_none_or(|(_, before)| log.is_obeyed(&before.id)),
            words,
            calls: acts.iter().map(|act| act.call.clone()).collect(),
            recalled,
            is_all_shown: !acts.is_empty() && acts.iter().all(|act| act.is_shown) && log.errand().is_none(),
            failure: acts.last().and_then(|act| act.result).filter(|it| it.error).map(|it| text::clip(&it.text, 100)),
            is_steered: matches!(last_step, Some(Event::Steer { .. })),
            earlier: log.messages_before(id).next().map(|(_, message)| short(log.words(message))),
            told: told.filter(|_| acts.is_empty()).filter(is_safe).map(|told| short(told)),
            briefing: message.and_then(|it| {
                let parts = [Some(it.briefing.as_deref()?), it.outside.as_deref()].into_iter().flatten();
                Some(parts.map(|part| text::clip(part, BRIEFING_TOKENS)).collect::<Vec<_>>().join("\n"))
            }),
            files: message.into_iter().flat_map(|message| &message.attachments).map(|file| file.path.clone()).collect(),
            done: acts.iter().map(outcome).collect(),
        }
    }

    /// Whether crab's last words help to say what `words` mean. Its small talk only misleads, unless they are very few.
    pub fn leans_on_told(&self, words: &str) -> bool {
        self.is_told_by_code || words.split_whitespace().count() <= FEW_WORDS
    }

    /// The words from which an argument may be copied.
    pub fn said(&self, words: &str) -> String {
        let all = [Some(words), self.earlier.as_deref(), self.told.as_deref()];
        all.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    /// What a question about `words` is given, with `more` of its own.
    pub fn values(&self, words: &str, mut more: Value) -> Value {
        more["message"] = json!(words);
        more["earlier"] = json!(self.earlier);
        more["told"] = json!(self.told);
        more["briefing"] = json!(self.briefing);
        more["files"] = json!(self.files);
        more["done"] = json!(self.done);
        more
    }
}
