//! The model: what the owner has been promised so far, and the checks that it still holds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::*;

#[derive(Default)]
pub struct Ledger {
    /// The id of each message that was ever answered, and the word that it is about.
    answered: BTreeMap<String, Option<String>>,
    /// The words of the messages that crab took, or that wait at Telegram.
    pub accepted: BTreeSet<String>,
    /// Every recorded change, in the order in which they really happened.
    changes: Vec<Value>,
    pub undos_asked: usize,
    /// The files that a command was to destroy.
    pub doomed: Vec<String>,
    /// Words that the owner has asked to forget, and those of them for which that has ended well.
    pub to_forget: BTreeSet<String>,
    pub forgotten: BTreeSet<String>,
}

/// The made-up word that a text is about.
pub fn word_in(text: &str) -> Option<String> {
    text.split(|it: char| !it.is_alphanumeric()).find(|word| word.starts_with("zorb")).map(String::from)
}

fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

impl Ledger {
    /// The words that crab is known to hold.
    pub fn known_words(&self) -> Vec<String> {
        let noted = self.changes.iter().filter_map(|change| word_in(text(change, "summary")));
        self.answered.values().flatten().cloned().chain(noted).filter(|word| !self.to_forget.contains(word)).collect()
    }

    /// Takes note of what a step did.
    pub fn observe(&mut self, home: &Home, model: &Model) {
        let messages = home.events("message");
        for turn in home.events("ended") {
            if let Some(message) = messages.iter().find(|message| message["id"] == turn["message"]) {
                self.answered.entry(text(message, "id").into()).or_insert(word_in(text(message, "text")));
            }
        }
        let earlier = self.changes.len();
        let mut new = home.state("changes");
        new.sort_by_key(|it| it["sequence"].as_str().unwrap_or(text(it, "time")).parse::<jiff::Timestamp>().unwrap());
        for change in new {
            if self.changes.iter().all(|known| known["id"] != change["id"]) {
                self.check_undo(&change, earlier);
                self.changes.push(change);
            }
        }
        for asked in model.all() {
            assert!(
                self.forgotten.iter().all(|word| !asked.raw.contains(word)),
                "{:?} in {}",
                self.forgotten,
                asked.raw
            );
        }
        model.forget_requests();
    }

    /// An undo takes back one run, and no run that stood from an earlier step may be later than that.
    fn check_undo(&self, undo: &Value, earlier: usize) {
        let Some(at) = self.changes.iter().position(|change| change["id"] == undo["undoes"]) else { return };
        let run_of = |undo: &Value| self.changes.iter().find(|it| it["id"] == undo["undoes"]).map(|it| &it["run"]);
        if let Some(begun) = self.changes.iter().find(|change| change["run"] == undo["run"]) {
            return assert_eq!(run_of(begun), run_of(undo), "one undo took back two runs");
        }
        let stands =
            |it: &&Value| it["undoes"].is_null() && self.changes.iter().all(|other| other["undoes"] != it["id"]);
        let later = self.changes[..earlier].iter().skip(at + 1).rfind(stands);
        assert!(later.is_none_or(|later| Some(&later["run"]) == run_of(undo)), "{undo} passed over {later:?}");
    }

    /// For when all has come to rest.
    pub fn check(&self, home: &Home, sent: &[String]) {
        self.check_messages(home, sent);
        self.check_changes(home);
        for word in &self.forgotten {
            let places = home.places_holding(word);
            assert!(places.is_empty(), "{word} is back in {places:?}");
        }
    }

    fn check_messages(&self, home: &Home, sent: &[String]) {
        assert_eq!(home.files("sessions/open"), [] as [String; 0]);
        let [messages, ended, replies, delivered] =
            ["message", "ended", "assistant", "delivered"].map(|it| home.events(it));
        let count = |events: &[Value], field: &str, id: &str| events.iter().filter(|it| it[field] == id).count();
        for id in self.answered.keys().map(String::as_str).chain(messages.iter().map(|message| text(message, "id"))) {
            assert_eq!((count(&messages, "id", id), count(&ended, "message", id)), (1, 1), "message {id}");
        }
        for reply in replies.iter().chain(&home.events("notice")).filter(|reply| reply["text"] != "") {
            assert_eq!(count(&delivered, "reply", text(reply, "id")), 1, "{reply}");
        }
        let notices = home.events("notice");
        for word in self.accepted.difference(&self.to_forget) {
            let message = messages.iter().find(|it| word_in(text(it, "text")).as_ref() == Some(word));
            let message = message.unwrap_or_else(|| panic!("the message about {word} is in no log"));
            let answer = format!("Echo: {}", text(message, "text"));
            let has_failed = ended.iter().any(|it| it["message"] == message["id"] && it["outcome"] == "failed");
            let answers = if has_failed {
                count(&notices, "message", text(message, "id"))
            } else {
                count(&replies, "text", &answer)
            };
            assert_eq!(answers, 1, "answers to {message}");
            assert!(has_failed || message["written"].is_null() || sent.contains(&answer), "{answer} was never sent");
            let is_learned = |change: &Value| text(change, "summary").contains(&format!("Keeps {word}"));
            assert!(self.changes.iter().any(is_learned), "{word} was not learned");
        }
    }

    fn check_changes(&self, home: &Home) {
        let undos: BTreeSet<&str> =
            self.changes.iter().filter(|it| it["undoes"].is_string()).map(|it| text(it, "run")).collect();
        assert!(undos.len() <= self.undos_asked, "{undos:?}");
        let last_ops: BTreeMap<&str, (&Value, &Value)> = (self.changes.iter())
            .flat_map(|change| change["ops"].as_array().unwrap().iter().map(move |op| (text(op, "path"), (change, op))))
            .collect();
        let is_kept = |path: &str| word_in(path).is_some_and(|word| !self.to_forget.contains(&word));
        let notes = last_ops.iter().filter(|(path, (_, op))| path.starts_with("memory") && op["type"] != "remove");
        let notes: BTreeMap<&str, &Value> =
            notes.filter(|(path, _)| is_kept(path)).map(|(path, (_, op))| (*path, *op)).collect();
        let found = home.files("memory");
        assert_eq!(found.iter().filter(|path| is_kept(path)).collect::<Vec<_>>(), notes.keys().collect::<Vec<_>>());
        for (path, op) in notes {
            assert!(op["type"] != "create" || home.read(path) == text(op, "text"), "{path} is not as recorded");
            assert!(!path.ends_with(").md"), "{path} was learned twice");
        }
        for path in &self.doomed {
            let is_whole = std::fs::read(home.workspace().join(path)).is_ok_and(|bytes| bytes == b"precious");
            let is_destroyed = last_ops.get(path.as_str()).is_some_and(|(change, _)| change["undoes"].is_null());
            assert_eq!(is_whole, !is_destroyed, "{path}");
        }
    }
}
