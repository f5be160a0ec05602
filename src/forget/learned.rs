//! What learning made of the messages and notes that go: the journal's entries, people's pages, and conclusions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crab_recall::{note_key, section_keys};
use crab_store::memory::{Kind, Note, journal, title};
use crab_store::session::Log;
use crab_store::text::numbers;
use serde_json::Value;

use super::lineage::files_of;
use super::logs::{RawLog, field, is, list};
use super::survey::Source;
use super::view::folded;
use super::words::{TELLING, follows_from, stems};
use super::{Survey, files};

/// The lines and birthdays that learning put on people's pages.
pub fn follow_learning(survey: &mut Survey<'_>, log: &RawLog) {
    let session = log.name();
    let intents = log.entries.iter().flat_map(|(_, entry)| list(entry, "result"));
    for intent in intents.filter(|intent| is(intent, "contact birthday")) {
        // An earlier release did not note the message.
        let named = intent["message"].as_str().map(|id| log.key(id));
        let is_its = |key: &String| named.as_ref().map_or(key.starts_with(&session), |named| named == key);
        let mut sources = survey.sources.iter().filter(|(key, source)| is_its(key) && !source.is_request);
        let made = field(intent, if is(intent, "contact") { "what" } else { "day" });
        let is_lost = |(_, source): (_, &Source)| match is(intent, "contact") {
            true => !follows_from(made, &source.after, TELLING),
            false => numbers(&source.after) != numbers(&source.before),
        };
        if sources.any(is_lost) {
            survey.changes.insert(field(intent, "id").into());
            survey.lineage.add_text(made);
            let pages = files_of(&survey.paths, Kind::Person.folder(), field(&intent["person"], "name"));
            pages.for_each(|page| survey.local.add(page, made));
        }
    }
}

/// `is_first` while only the sessions in which it was told are known.
pub fn follow_journal(survey: &mut Survey<'_>, is_first: bool) {
    let (workspace, words) = (&survey.store.workspace, survey.in_copies());
    for path in survey.paths.iter().filter(|it| it.starts_with(Kind::Journal.folder())) {
        let Some((page, _)) = files::page(workspace, path) else { continue };
        for section in journal::sections(&page) {
            let Some(session) = section.session.clone() else { continue };
            let is_ours = || Log::find(workspace, &session).is_ok();
            let goes = survey.lineage.journal.contains(&session) || (words.are_in(&section.text) && is_ours());
            if !goes || survey.sections.contains_key(&session) {
                continue;
            }
            let label = format!("{}, {}", path.display(), section.heading);
            let label = format!("{label} ({})", session.rsplit('-').next().unwrap_or_default());
            let goes = survey.findings.offer(&label, "written again without it");
            survey.sections.insert(session.clone(), goes);
            if goes {
                survey.lineage.journal.insert(session);
                let told = section.text.lines().filter(|line| !line.starts_with("People: "));
                told.for_each(|line| survey.lineage.add_text(line));
                let keys = if is_first { &mut survey.lineage.told } else { &mut survey.lineage.retold };
                keys.extend(section_keys(&section));
            }
        }
    }
    survey.lineage.journal.retain(|session| survey.sections.get(session) != Some(&false));
}

/// The notes that name no message: what tidying concluded, and a page that was made for a note that goes.
pub fn follow_notes(survey: &mut Survey<'_>) {
    let (workspace, made_with) = (&survey.store.workspace, pages_made(survey));
    for note in survey.all_notes() {
        let is_concluded = note.text("reason").is_some() && note.text("learned_by").is_some();
        let says = format!("{} {}", note.statement(), note.text("reason").unwrap_or_default());
        let retells = is_concluded && !stems(&says, TELLING).is_disjoint(&survey.lineage.telling);
        let is_as_made = |made| workspace.read(&note.path).ok().flatten().as_ref() == Some(made);
        let is_bare = made_with.get(&note.path).is_some_and(is_as_made);
        if retells || (is_bare && !is_still_named(survey, &folded(&note.name()))) {
            let (key, statement) = (note_key(&note), note.statement());
            if survey.offer_deletion(note) && retells {
                ["SOUL.md", "USER.md"].into_iter().for_each(|page| survey.local.add(page, &statement));
            }
            survey.lineage.retold.insert(key);
        }
    }
}

/// Whether what is left of a message names a page, or a note or an entry in the journal that stays links to it.
fn is_still_named(survey: &Survey<'_>, name: &str) -> bool {
    let stays = |it: &journal::Section| it.session.as_ref().is_none_or(|id| !survey.lineage.journal.contains(id));
    let is_linked = |other: Note| {
        let mut text: String = journal::sections(&other.body).into_iter().filter(stays).map(|it| it.text).collect();
        text.extend(other.list("about"));
        survey.notes.iter().all(|gone| gone.path != other.path) && title::linked_in(&text).any(|it| folded(it) == name)
    };
    survey.sources.values().any(|source| folded(&source.after).contains(name)) || survey.all_notes().any(is_linked)
}

/// Read a file at a time.
fn changes<'a>(survey: &'a Survey<'_>) -> impl Iterator<Item = Value> + 'a {
    let paths = survey.paths.iter().filter(|path| path.starts_with("state/changes"));
    let logs = paths.filter_map(|path| RawLog::read(&survey.store.workspace, path));
    logs.flat_map(|log| log.entries).map(|(_, change)| change)
}

/// The people's pages that were made along with a note that goes, as they were made.
fn pages_made(survey: &Survey<'_>) -> BTreeMap<PathBuf, String> {
    let mut made = BTreeMap::new();
    for change in changes(survey) {
        let ops = list(&change, "ops");
        if ops.first().is_some_and(|op| survey.is_deleted(field(op, "path"), field(op, "key"))) {
            let pages = ops.iter().filter(|op| is(op, "create") && field(op, "path").starts_with("people/"));
            made.extend(pages.map(|op| (field(op, "path").into(), field(op, "text").into())));
        }
    }
    made
}

/// For each session whose entry goes, the lengths of the lines that crab wrote in the journal.
pub fn journal_lines(survey: &Survey<'_>) -> BTreeMap<String, Vec<usize>> {
    let mut lengths: BTreeMap<_, _> = survey.lineage.journal.iter().map(|it| (it.clone(), Vec::new())).collect();
    for change in changes(survey) {
        let session = field(&change, "id").strip_prefix("journal-");
        let Some(own) = session.and_then(|it| lengths.get_mut(it)) else { continue };
        let written = journal::sections(field(&change["ops"][0], "after")).pop().unwrap_or_default().text;
        *own = written.lines().map(|line| line.trim_end().len()).filter(|length| *length > 0).collect();
    }
    lengths
}
