//! What is done to each file, and doing it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::Store;
use crab_store::memory::erasure::{self, Erasure, Erasures, KEPT_FOLDER, Page, Spans, is_leftover, merged};
use crab_store::memory::{Kind, Note, Property, journal, set_property, split_front_matter};
use crab_store::text;
use crab_store::workspace::{self, stem};

use super::findings::excerpt_at;
use super::logs::RawLog;
use super::words::{Words, content_fields};
use super::{Choice, Findings, Survey, copies, files, learned};
use crate::notebook::{Memory, Notebook, keep_forgotten};

const OWN_RECORDS: &str = "crab's own records";

pub struct Plan<'a> {
    store: &'a Store,
    memory: &'a Memory,
    pub findings: Findings,
    erasure: Erasure,
    deleted: Vec<PathBuf>,
    /// The files that lose words or are renamed.
    edited: Vec<Edited>,
    /// Files that stay, and would be taken for a stale copy of one with the same id.
    twins: Vec<PathBuf>,
    /// The REPL's history as it will be.
    history: Option<String>,
    /// Whether the backups that updates made go too.
    drops_backups: bool,
}

struct Edited {
    path: PathBuf,
    words: Words,
    has_places: bool,
    is_recorded: bool,
}

/// The text of each line, and of each value, with the signs of YAML around it left standing.
fn lines_in(text: &str, part: std::ops::Range<usize>, signs: &[char]) -> Spans {
    let mut start = part.start;
    let lines = text.get(part).unwrap_or_default().split_inclusive('\n').map(|line| {
        let own = line.trim_matches(|character: char| character.is_whitespace() || signs.contains(&character));
        let at = start + line.find(own).unwrap_or_default();
        start += line.len();
        at..at + own.len()
    });
    lines.filter(|line| !line.is_empty()).collect()
}

fn values_in(text: &str, wanted: impl Fn(&str) -> bool) -> Spans {
    let fields = content_fields(text).into_iter().filter(|field| wanted(&field.name));
    fields.flat_map(|field| lines_in(text, field.value, &['-'])).collect()
}

impl<'a> Plan<'a> {
    pub(super) async fn of(mut survey: Survey<'a>) -> Result<Self> {
        learned::follow_notes(&mut survey);
        let (store, memory) = (survey.store, survey.memory);
        let mut plan = Self {
            store,
            memory,
            findings: Findings::default(),
            erasure: Erasure::default(),
            deleted: Vec::new(),
            edited: Vec::new(),
            twins: Vec::new(),
            history: None,
            drops_backups: false,
        };
        plan.erasure.journal = learned::journal_lines(&survey);
        let (words, mut ids) = (survey.in_copies(), BTreeSet::new());
        for path in survey.paths.clone().iter().filter(|path| !files::holds_no_words(path)) {
            if is_leftover(path) {
                plan.deleted.push(path.clone());
            } else if !files::is_log(path) {
                ids.extend(plan.look_at_file(&mut survey, path).await);
            }
        }
        for path in survey.paths.iter().filter(|path| files::is_log(path) && !files::holds_no_words(path)) {
            let Some(log) = RawLog::read(&store.workspace, path) else { continue };
            let Some(blanks) = copies::blanks_in(&survey, &log, &words) else { continue };
            let all = plan.erasure.logs.entry(log.name()).or_default();
            all.turns.extend(blanks.turns);
            all.entries.extend(blanks.entries);
            survey.findings.logs.insert(path.display().to_string());
        }
        let is_touched = |path: &PathBuf| plan.deleted.contains(path) || plan.edited.iter().any(|it| it.path == *path);
        let has_id = |path: &&PathBuf| {
            let page = files::page(&store.workspace, path).filter(|_| !is_touched(path));
            page.is_some_and(|(text, _)| Note::parse(path, Kind::Fact, &text).id().is_some_and(|id| ids.contains(id)))
        };
        plan.twins = survey.paths.iter().filter(|_| !ids.is_empty()).filter(has_id).cloned().collect();
        plan.history = history_without(&survey, &words);

        let mut findings = survey.findings;
        let has_copies = !findings.logs.is_empty() || plan.history.is_some();
        if has_copies && !findings.has_items() && findings.choice.kept.is_empty() {
            findings.offer(OWN_RECORDS, "blanked, such as stored prompts, the history of changes, and this request");
        }
        let backups = Some(store.home.backups()).filter(|folder| folder.exists());
        let backups = backups.map(|folder| folder.display().to_string());
        if findings.has_items() {
            let what = "deleted, since the backups that `crab update` made there may hold the words";
            plan.drops_backups = backups.is_some_and(|folder| findings.offer(&folder, what));
        } else {
            findings.logs.clear();
            findings.unsearched.extend(backups);
        }
        (findings.notes, findings.files) = (survey.notes.len(), plan.edited.len());
        Ok(Self { findings, ..plan })
    }

    /// Returns the id under which it was recorded, if it was.
    async fn look_at_file(&mut self, survey: &mut Survey<'_>, path: &Path) -> Option<String> {
        let (workspace, name) = (&self.store.workspace, path.display().to_string());
        let page = files::page(workspace, path);
        let id = page.as_ref().and_then(|(text, _)| Note::parse(path, Kind::Fact, text).id().map(String::from));
        if survey.notes.iter().any(|note| note.path == path) {
            let (text, saved) = page?;
            let body = lines_in(&text, split_front_matter(&text).0.len()..text.len(), &[]);
            let spans = [values_in(&text, |_| true), body].concat();
            let whole_name = std::iter::once(0..stem(path).len()).collect();
            self.record(survey, path, Page::new(path, &text, saved, whole_name, &spans, true));
            self.deleted.push(path.into());
            return id;
        }
        if workspace::is_untouched(workspace.root(), path) {
            return None;
        }
        if survey.recordings.contains(path) {
            self.deleted.extend(
                survey.findings.offer(&name, "deleted, as the words were heard or seen in it").then(|| path.into()),
            );
            return None;
        }
        let is_kept_copy = path.starts_with(KEPT_FOLDER);
        let words = survey.words.and(survey.local.at(path)).and(survey.local.distinctive().filter(|_| is_kept_copy));
        let found = files::search(self.store, path, &words).await;
        survey.findings.unsearched.extend(found.is_none().then(|| name.clone()));
        let mut found = found.unwrap_or_default();
        if is_kept_copy {
            if (found.is_left || found.places > 0) && survey.findings.offer(&name, "deleted, a copy kept for undo") {
                self.erasure.kept.insert(stem(path));
            }
            return None;
        }
        let renamed = files::renamed(path, &words).filter(|_| !found.is_code);
        if found.is_left || (found.places > 0 && files::is_linked_out(workspace, path)) {
            found.places = if files::is_linked_out(workspace, path) { 0 } else { found.places };
            survey.findings.left.push((name.clone(), renamed.as_deref().unwrap_or(path).display().to_string()));
        }
        let page = page.filter(|_| !found.is_code).map(|(text, saved)| (self.after_journal(&text), saved));
        let mut spans = Spans::new();
        if let Some((text, _)) = &page {
            let longer = words.phrases.longer_words(split_front_matter(text).1);
            survey.findings.longer_words.extend(longer.into_iter().map(str::to_lowercase));
            spans = words.in_markdown(text);
            (found.places, found.excerpt) = (spans.len(), excerpt_at(text, spans.last()));
        }
        let what = match found.places {
            0 => renamed.as_ref().map(|_| "renamed".into())?,
            places => format!("blanked in {}, {}", text::count(places, "place"), found.excerpt),
        };
        survey.findings.offer(&name, &what).then_some(())?;
        survey.findings.is_outside |= Kind::of(path).is_none_or(|kind| matches!(kind, Kind::Knowledge | Kind::Journal));
        let stays_in_folder = renamed.as_ref().is_none_or(|renamed| renamed.parent() == path.parent());
        let is_recorded = page.filter(|_| stays_in_folder).is_some_and(|(text, saved)| {
            // A model chose them for the note as it was.
            let cues = values_in(&text, |name| name == "cues" && words.are_in(split_front_matter(&text).1));
            let in_name = if renamed.is_some() { words.phrases.places(&stem(path)) } else { Spans::new() };
            self.record(survey, path, Page::new(path, &text, saved, in_name, &merged([spans, cues].concat()), false))
        });
        self.edited.push(Edited { path: path.into(), words, has_places: found.places > 0, is_recorded });
        id
    }

    /// A page as it will be once its entries have gone.
    fn after_journal(&self, page: &str) -> String {
        let erasures = Erasures::of(&self.store.workspace);
        let sessions = journal::sections(page).into_iter().filter_map(|section| section.session);
        sessions.fold(page.into(), |page, session| {
            let Some(lengths) = self.erasure.journal.get(&session) else { return page };
            journal::cleared(&page, &session, erasures.of_journal(&session) + 1, lengths).unwrap_or(page)
        })
    }

    /// Returns false, and records nothing, if another file would be taken for this one.
    fn record(&mut self, survey: &Survey<'_>, path: &Path, page: Page) -> bool {
        let saved = |other: &Path| files::page(&self.store.workspace, other).map_or(0, |(_, saved)| saved);
        let is_unique = !survey.paths.iter().any(|other| other != path && page.could_be(other, || saved(other)));
        self.erasure.pages.extend(is_unique.then_some(page));
        is_unique
    }

    /// Whether the owner was shown every item.
    pub fn is_within(&self, shown: &Choice) -> bool {
        let shown: BTreeSet<&String> = shown.items.iter().collect();
        self.findings.choice.items.iter().all(|item| shown.contains(item))
    }

    /// Nothing else may write to the workspace meanwhile.
    pub fn erase(self, notebook: &Notebook<'_>) -> Result<Findings> {
        let Self { store, memory, findings, erasure, deleted, edited, twins, history, drops_backups } = self;
        let Store { workspace, home, .. } = store;
        // A run that was cut short may have left a file as it was before.
        let leftovers = deleted.iter().filter(|path| is_leftover(path)).map(|path| workspace.path(path));
        leftovers.filter(|path| path.exists()).try_for_each(|path| workspace::files::remove(&path))?;
        if !findings.has_items() {
            return Ok(findings);
        }
        drops_backups.then(|| std::fs::remove_dir_all(home.backups())).transpose()?;
        for twin in twins.iter().map(|twin| workspace.path(twin)) {
            let id = Property::text(format!("n{}", text::random_id(8)));
            workspace::files::update(&twin, |text| Ok(text.and_then(|text| set_property(text, "id", Some(&id)).ok())))?;
        }
        history.map(|kept| workspace::files::update(&home.history_path(), |_| Ok(Some(kept.clone())))).transpose()?;
        let edit = |file: &Edited| {
            if workspace.path(&file.path).exists() {
                file.has_places.then(|| files::blank_in(workspace, &file.path, &file.words)).transpose()?;
                files::rename(workspace, &file.path, &file.words)?;
            }
            anyhow::Ok(())
        };
        let delete = |path: &PathBuf| {
            let whole = workspace.path(path);
            if whole.exists() { erasure::remove_with_target(&whole) } else { Ok(()) }
        };
        deleted.iter().filter(|path| Kind::of(path).is_none()).try_for_each(delete)?;
        edited.iter().filter(|file| !file.is_recorded).try_for_each(edit)?;
        erasure.record(workspace)?;
        keep_forgotten(notebook)?;
        // What the record could not name, or what was saved since the survey.
        let words_remain = |file: &&Edited| {
            files::page(workspace, &file.path).is_some_and(|(text, _)| !file.words.in_markdown(&text).is_empty())
        };
        let late: Vec<&Edited> = edited.iter().filter(|file| file.is_recorded).filter(words_remain).collect();
        let unrecorded: Vec<&PathBuf> = deleted.iter().filter(|path| workspace.path(path).exists()).collect();
        late.iter().copied().try_for_each(edit)?;
        unrecorded.iter().copied().try_for_each(delete)?;
        if !late.is_empty() || !unrecorded.is_empty() {
            memory.index.rebuild(&*memory.on_reindex)?;
        }
        Ok(findings)
    }
}

/// The REPL's history has a message on each line, with its line ends escaped.
fn history_without(survey: &Survey<'_>, words: &Words) -> Option<String> {
    let history = text::read(&survey.store.home.history_path()).ok()?;
    let is_source = |line: &str| survey.sources.values().any(|it| it.before != it.after && it.before == line.trim());
    let kept: String = history.split_inclusive('\n').filter(|line| !words.are_in(line) && !is_source(line)).collect();
    (kept != history).then_some(kept)
}
