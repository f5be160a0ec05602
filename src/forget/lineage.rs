//! The answers that were made from the messages and notes that go, and what their tools wrote.
//!
//! The logs say what each turn was given. They cannot say what an answer took from that, so one that was only
//! in the same conversation or prompt goes if it has the marks of a retelling.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::Survey;
use super::findings::excerpt_at;
use super::logs::{RawLog, contents, is, list, text as field};
use super::phrases::is_distinctive;
use super::sources::{asks_to_forget, calls, said};
use super::view::folded;
use super::words::{TELLING, Words, follows_from, stems};
use crab_recall::note_key;
use crab_store::memory::Kind;
use crab_store::memory::erasure::is_answer;
use crab_store::workspace::without_boilerplate;

/// The letters by whose start a copy of a text is known, however it was clipped.
const OPENING: usize = 80;
/// Where each tool keeps the text that it is given.
const WRITERS: [(&str, &str, &str); 4] = [
    ("scratchpad", "add", "scratchpads"),
    ("remind", "text", "reminders"),
    ("checklist", "add", "lists"),
    ("person", "contact", "people"),
];

#[derive(Default)]
pub struct Lineage {
    /// The keys of what told it: the messages and notes, their answers, and the journal's entries.
    pub told: BTreeSet<String>,
    /// The keys of the answers that retold it.
    pub retold: BTreeSet<String>,
    /// By session, the messages whose answer goes whole.
    pub turns: BTreeMap<String, BTreeSet<String>>,
    /// The keys of the messages whose answer only loses the words.
    pub mentions: BTreeSet<String>,
    /// The sessions in which a model was given it.
    pub sessions: BTreeSet<String>,
    /// The ids of the calls, questions and parcels of the turns that go.
    pub handed_on: BTreeSet<String>,
    /// The sessions whose entry in the journal goes.
    pub journal: BTreeSet<String>,
    openings: BTreeSet<String>,
    echo: Option<Regex>,
    /// The long words of what told it, less those that crab has used without knowing of it.
    pub telling: BTreeSet<String>,
}

impl Lineage {
    pub fn add_text(&mut self, text: &str) {
        self.openings.extend(is_distinctive(text).then(|| folded(text).chars().take(OPENING).collect()));
    }

    fn compile(&mut self) {
        let pattern = self.openings.iter().map(|it| regex::escape(it)).collect::<Vec<_>>().join("|");
        self.echo = RegexBuilder::new(&pattern).size_limit(usize::MAX).build().ok().filter(|_| !pattern.is_empty());
    }

    /// Whether a text quotes something that goes whole.
    pub fn is_echoed_in(&self, text: &str) -> bool {
        let cited = text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        cited.into_iter().any(|key| self.has_key(key))
            || self.echo.as_ref().is_some_and(|it| it.is_match(&folded(text)))
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.told.contains(key) || self.retold.contains(key)
    }

    pub fn is_in_prefix(&self, prefix: &Value, words: &Words) -> bool {
        let system = &without_boilerplate("system", field(prefix, "system"));
        let shown = list(prefix, "shown").iter().filter_map(Value::as_str);
        shown.into_iter().any(|key| self.has_key(key)) || words.are_in(system) || self.is_echoed_in(system)
    }

    /// Whether the turn was handed it for this very message, and whether it was handed it in any form.
    fn exposure(&self, turn: &[&Value], words: &Words) -> (bool, bool) {
        let (mut is_direct, mut is_given) = (false, false);
        for entry in turn {
            let (keys, text) = (list(entry, "recalled").iter().map(|it| field(it, "key")), field(entry, "text"));
            is_direct |= keys.clone().any(|key| self.told.contains(key))
                || words.are_in(field(entry, "context"))
                || self.handed_on.contains(field(entry, "question"))
                || (is(entry, "tool_result") && (words.are_in(text) || self.is_echoed_in(text)));
            is_given |= keys.clone().any(|key| self.has_key(key)) || self.is_echoed_in(field(entry, "context"));
        }
        (is_direct, is_direct || is_given)
    }
}

/// The files in a folder that go by `name`, or by a fuller or shorter form of it.
pub fn files_of<'a>(paths: &'a [PathBuf], folder: &'a str, name: &str) -> impl Iterator<Item = &'a PathBuf> + use<'a> {
    let name = folded(name);
    paths.iter().filter(move |path| path.starts_with(folder)).filter(move |path| {
        let own = folded(&crab_store::workspace::stem(path));
        own.starts_with(&name) || name.starts_with(&own)
    })
}

fn replies<'a>(turn: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    turn.iter().copied().filter(|entry| is(entry, "assistant") && !field(entry, "text").is_empty())
}

impl Survey<'_> {
    pub(super) fn follow_lineage(&mut self) {
        self.lineage.told.extend(self.notes.iter().map(note_key).chain(self.sources.keys().cloned()));
        for note in self.notes.iter().filter(|note| Kind::ATOMIC.contains(&note.kind)) {
            self.lineage.telling.extend(stems(&note.statement(), TELLING));
            self.lineage.add_text(&note.statement());
        }
        for log in self.session_logs() {
            for (id, turn) in
                log.turns().into_iter().filter(|(id, _)| self.sources.contains_key(&log.key(id))).collect::<Vec<_>>()
            {
                self.erase_answer(&log, id, &turn);
            }
            self.follow_learning(&log);
        }
        self.follow_journal(true);
        let rest: BTreeSet<_> = self.sources.values().flat_map(|source| stems(&source.after, TELLING)).collect();
        self.lineage.telling.retain(|stem| !rest.contains(stem));
        let words = self.in_copies();
        // The first round also learns which words tell nothing.
        for round in 0.. {
            let before = self.lineage.turns.values().map(BTreeSet::len).sum::<usize>();
            self.lineage.compile();
            self.session_logs().for_each(|log| self.follow_session(&log, &words, round > 0));
            self.follow_journal(false);
            let is_still = before == self.lineage.turns.values().map(BTreeSet::len).sum::<usize>();
            if is_still && (round > 0 || self.lineage.sessions.is_empty()) {
                break;
            }
        }
        self.lineage.compile();
    }

    fn follow_session(&mut self, log: &RawLog, words: &Words, knows_telling: bool) {
        let (session, is_spawned) = (log.name(), self.lineage.handed_on.contains(field(&log.header, "chat")));
        let mut prefixes = log.entries.iter().map(|(_, entry)| entry).filter(|entry| is(entry, "prefix"));
        let mut is_given = prefixes.any(|prefix| self.lineage.is_in_prefix(prefix, words));
        let mut follows_it = false;
        for (id, turn) in log.turns() {
            let key = log.key(id);
            if self.kept_turns.contains(&key) || asks_to_forget(&turn) || turn[0]["kind"] == "command" {
                continue;
            }
            if self.lineage.turns.get(&session).is_some_and(|turns| turns.contains(id)) {
                (is_given, follows_it) = (true, self.sources.contains_key(&key));
                continue;
            }
            let (is_direct, is_handed) = self.lineage.exposure(&turn, words);
            is_given |= is_handed;
            let answer = turn.iter().filter(|entry| is(entry, "assistant")).flat_map(|entry| contents(entry));
            let answer = answer.map(|it| it.text).collect::<Vec<_>>().join("\n");
            let (used, asked) = (stems(&answer, TELLING), said(&turn));
            let is_under_way = turn.iter().any(|it| is(it, "turn")) && !turn.iter().any(|it| is(it, "ended stalled"));
            let shares_words = || used.difference(&stems(asked, TELLING)).any(|it| self.lineage.telling.contains(it));
            // An answer that takes up nothing of its own message is about the one before.
            let looks_back =
                follows_it && !stems(&answer, 4).is_empty() && stems(&answer, 4).is_disjoint(&stems(asked, 4));
            let is_alone = calls(turn.iter().copied()).next().is_none();
            let retells =
                is_under_way || words.are_in(&answer) || (knows_telling && shares_words()) || (looks_back && is_alone);
            follows_it = false;
            let label = log.label(self.store, "The answer", id, turn[0]);
            if is_spawned || ((is_direct || (is_given && retells)) && (is_under_way || !answer.is_empty())) {
                // What was put on the list in an earlier round as a mention now goes whole.
                self.findings.choice.items.retain(|item| !item.starts_with(&label));
                let shown = replies(&turn).last().map_or(answer.as_str(), |reply| field(reply, "text"));
                if self.offer_answer(
                    &label,
                    &format!("erased, since it drew on this, {}", excerpt_at(shown, None)),
                    key,
                    &turn,
                ) {
                    self.erase_answer(log, id, &turn);
                }
            } else if words.are_in(&answer) && self.lineage.mentions.insert(key.clone()) {
                let what = format!("blanked, {}", excerpt_at(&answer, words.in_text(&answer).first()));
                if self.offer_answer(&label, &what, key, &turn) {
                    self.lineage.journal.insert(session.clone());
                }
            } else if !is_given && !knows_telling {
                self.lineage.telling.retain(|stem| !used.contains(stem));
            }
        }
        self.lineage.sessions.extend(is_given.then_some(session));
    }

    fn offer_answer(&mut self, label: &str, what: &str, key: String, turn: &[&Value]) -> bool {
        let goes = self.findings.offer(label, what);
        self.findings.is_outside |= turn.iter().any(|entry| entry["outside"] == true);
        self.kept_turns.extend((!goes).then_some(key));
        goes
    }

    fn erase_answer(&mut self, log: &RawLog, id: &str, turn: &[&Value]) {
        let (source, lineage) = (self.sources.get(&log.key(id)), &mut self.lineage);
        lineage.turns.entry(log.name()).or_default().insert(id.into());
        lineage.journal.extend((turn[0]["kind"] != "command").then(|| log.name()));
        for reply in replies(turn) {
            lineage.add_text(field(reply, "text"));
            let key = log.key(field(reply, "id"));
            if source.is_some_and(|source| !source.is_request) {
                lineage.telling.extend(stems(field(reply, "text"), TELLING));
                lineage.told.insert(key);
            } else {
                lineage.retold.insert(key);
            }
        }
        for entry in turn.iter().filter(|entry| is_answer(entry) && is(entry, "asked parcel")) {
            lineage
                .handed_on
                .extend([&entry["call"]["id"], &entry["id"]].into_iter().flat_map(Value::as_str).map(String::from));
        }
        let asked = source.map_or(said(turn), |source| &source.after);
        for call in calls(turn.iter().copied()) {
            let arguments = call.tool_arguments();
            for (tool, name, place) in WRITERS.into_iter().filter(|(tool, ..)| *tool == call.tool()) {
                let texts = list(&arguments, name).iter().chain([&arguments[name]]).filter_map(Value::as_str);
                let made = texts.filter(|text| tool == "scratchpad" || !follows_from(text, asked, TELLING));
                let own = match tool {
                    "scratchpad" => log.name(),
                    "person" => field(&arguments, "name").into(),
                    _ => String::new(),
                };
                for file in files_of(&self.paths, place, &own) {
                    made.clone().for_each(|text| self.local.add(file, text));
                }
            }
        }
    }
}
