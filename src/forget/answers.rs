//! The answers that were made from the messages and notes that go, and what their tools wrote.
//!
//! The logs say what each turn was given. They cannot say what an answer took from that, so one that was only
//! in the same conversation or prompt goes if it has the marks of a retelling.

use std::collections::BTreeSet;

use crab_recall::note_key;
use crab_store::memory::Kind;
use serde_json::Value;

use super::Survey;
use super::findings::excerpt_at;
use super::learned::{follow_journal, follow_learning};
use super::lineage::files_of;
use super::logs::{RawLog, calls, field, is, list, said};
use super::words::{TELLING, Words, follows_from, stems};
use crate::tool::{Keeps, KeptIn};

fn replies<'a>(turn: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    turn.iter().copied().filter(|entry| is(entry, "assistant") && !field(entry, "text").is_empty())
}

pub fn follow(survey: &mut Survey<'_>) {
    survey.lineage.told.extend(survey.notes.iter().map(note_key).chain(survey.sources.keys().cloned()));
    for note in survey.notes.iter().filter(|note| Kind::ATOMIC.contains(&note.kind)) {
        survey.lineage.telling.extend(stems(&note.statement(), TELLING));
        survey.lineage.add_text(&note.statement());
    }
    for log in survey.session_logs() {
        for (id, turn) in log.turns() {
            if survey.sources.contains_key(&log.key(id)) {
                erase_answer(survey, &log, id, &turn);
            }
        }
        follow_learning(survey, &log);
    }
    follow_journal(survey, true);
    let rest: BTreeSet<_> = survey.sources.values().flat_map(|source| stems(&source.after, TELLING)).collect();
    survey.lineage.telling.retain(|stem| !rest.contains(stem));
    let words = survey.in_copies();
    // The first round also learns which words tell nothing.
    for round in 0.. {
        let before = survey.lineage.turns.values().map(BTreeSet::len).sum::<usize>();
        survey.lineage.compile();
        survey.session_logs().for_each(|log| follow_session(survey, &log, &words, round > 0));
        follow_journal(survey, false);
        let is_still = before == survey.lineage.turns.values().map(BTreeSet::len).sum::<usize>();
        if is_still && (round > 0 || survey.lineage.sessions.is_empty()) {
            break;
        }
    }
    survey.lineage.compile();
}

fn follow_session(survey: &mut Survey<'_>, log: &RawLog, words: &Words, knows_telling: bool) {
    let (session, is_spawned) = (log.name(), survey.lineage.handed_on.contains(field(&log.header, "chat")));
    let mut prefixes = log.entries.iter().map(|(_, entry)| entry).filter(|entry| is(entry, "prefix"));
    let mut is_given = prefixes.any(|prefix| survey.lineage.is_in_prefix(prefix, words));
    let mut follows_it = false;
    for (id, turn) in log.turns() {
        let key = log.key(id);
        if survey.kept_turns.contains(&key) || survey.asks_to_forget(&turn) || turn[0]["kind"] == "command" {
            continue;
        }
        if survey.lineage.turns.get(&session).is_some_and(|turns| turns.contains(id)) {
            (is_given, follows_it) = (true, survey.sources.contains_key(&key));
            continue;
        }
        let (is_direct, is_handed) = survey.lineage.exposure(&turn, words);
        is_given |= is_handed;
        let answer = turn.iter().filter(|entry| is(entry, "assistant")).flat_map(|entry| log.shape().strings(entry));
        let answer = answer.map(|it| it.text).collect::<Vec<_>>().join("\n");
        let (used, asked) = (stems(&answer, TELLING), said(&turn));
        let is_under_way = turn.iter().any(|it| is(it, "turn")) && !turn.iter().any(|it| is(it, "ended stalled"));
        let shares_words = || used.difference(&stems(asked, TELLING)).any(|it| survey.lineage.telling.contains(it));
        // An answer that takes up nothing of its own message is about the one before.
        let looks_back = follows_it && !stems(&answer, 4).is_empty() && stems(&answer, 4).is_disjoint(&stems(asked, 4));
        let is_alone = calls(turn.iter().copied()).next().is_none();
        let retells =
            is_under_way || words.are_in(&answer) || (knows_telling && shares_words()) || (looks_back && is_alone);
        follows_it = false;
        let label = log.label(survey.store, "The answer", id, turn[0]);
        if is_spawned || ((is_direct || (is_given && retells)) && (is_under_way || !answer.is_empty())) {
            // What was put on the list in an earlier round as a mention now goes whole.
            survey.findings.choice.items.retain(|item| !item.starts_with(&label));
            let shown = replies(&turn).last().map_or(answer.as_str(), |reply| field(reply, "text"));
            let what = format!("erased, since it drew on this, {}", excerpt_at(shown, None));
            if offer_answer(survey, &label, &what, key, &turn) {
                erase_answer(survey, log, id, &turn);
            }
        } else if words.are_in(&answer) && survey.lineage.mentions.insert(key.clone()) {
            let what = format!("blanked, {}", excerpt_at(&answer, words.in_text(&answer).first()));
            if offer_answer(survey, &label, &what, key, &turn) {
                survey.lineage.journal.insert(session.clone());
            }
        } else if !is_given && !knows_telling {
            survey.lineage.telling.retain(|stem| !used.contains(stem));
        }
    }
    survey.lineage.sessions.extend(is_given.then_some(session));
}

fn offer_answer(survey: &mut Survey<'_>, label: &str, what: &str, key: String, turn: &[&Value]) -> bool {
    let goes = survey.findings.offer(label, what);
    survey.findings.is_outside |= turn.iter().any(|entry| entry["outside"] == true);
    survey.kept_turns.extend((!goes).then_some(key));
    goes
}

fn erase_answer(survey: &mut Survey<'_>, log: &RawLog, id: &str, turn: &[&Value]) {
    let (source, lineage) = (survey.sources.get(&log.key(id)), &mut survey.lineage);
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
    let handing = turn.iter().filter(|entry| is(entry, "asked parcel"));
    let ids = handing.flat_map(|entry| [&entry["call"]["id"], &entry["id"]]);
    lineage.handed_on.extend(ids.filter_map(Value::as_str).map(String::from));
    let asked = source.map_or(said(turn), |source| &source.after);
    for call in calls(turn.iter().copied()) {
        let Some(Keeps { argument, folder, file }) = survey.catalog.get(call.tool()).and_then(|it| it.keeps) else {
            continue;
        };
        let arguments = call.tool_arguments();
        let texts = list(&arguments, argument).iter().chain([&arguments[argument]]).filter_map(Value::as_str);
        let made = texts.filter(|text| file == KeptIn::SessionsOwn || !follows_from(text, asked, TELLING));
        let own = match file {
            KeptIn::SessionsOwn => log.name(),
            KeptIn::NamedBy(name) => field(&arguments, name).into(),
            KeptIn::Any => String::new(),
        };
        for file in files_of(&survey.paths, folder, &own) {
            made.clone().for_each(|text| survey.local.add(file, text));
        }
    }
}
