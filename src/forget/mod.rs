//! Erasing a phrase or a note from everything that the home holds.
//!
//! Content is blanked and ids are kept, so that nothing returns from a relay, an import or a stale
//! copy. Neither the phrase nor a hash of it is stored. An interrupted run is finished by running it
//! again, which is why the notes that it starts from go last.

mod findings;
mod phrases;
mod scrub;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use findings::{Findings, QUESTION};

use crate::config::UsageError;
use crate::memory::{Kind, Note, Property, set_property, title, tombstone};
use crate::recall::note_key;
use crate::services::Services;
use crate::text;
use crate::workspace::{files, stem};
use phrases::Phrases;
use scrub::Scrubber;

pub struct Forgetting<'a> {
    services: &'a Services,
    notes: Vec<Note>,
    /// Notes that stay and share an id with one that goes.
    twins: Vec<PathBuf>,
    scrubber: Scrubber,
    wordings: Vec<String>,
}

impl<'a> Forgetting<'a> {
    /// `text` is a note's title or id, or any words.
    pub fn of(services: &'a Services, text: &str) -> Result<Self> {
        let workspace = &services.workspace;
        let (is_link, text) = (text.trim().starts_with("[["), title::link_target(text));
        let typed = Phrases::new([text]);
        ensure!(typed.is_telling(), UsageError("name a note, or give at least three letters to forget".into()));
        let is_named = |note: &Note| {
            // A word such as "shopping" is not leave to delete a whole page of that name.
            let is_meant =
                is_link || Phrases::is_distinctive(text) || !matches!(note.kind, Kind::List | Kind::Knowledge);
            note.id() == Some(text)
                || (is_meant && phrases::folded(&note.name()) == phrases::folded(text))
                || note.path == Path::new(text)
        };
        // A note that says one thing is no use with a hole in it. A longer page is.
        let says_it = |note: &Note| {
            let is_atomic = Kind::ATOMIC.contains(&note.kind) && text::sentences(&note.body).len() <= 2;
            is_atomic
                && [&*note.name(), &note.body, note.text("quote").unwrap_or_default()]
                    .iter()
                    .any(|own| typed.is_in(own))
        };
        let all = Note::all(workspace);
        let (mut notes, others): (Vec<Note>, Vec<Note>) =
            all.partition(|note| is_named(note) || says_it(note) || note.is_forgotten);
        notes.sort_by(|a, b| a.path.cmp(&b.path));

        let is_reference = notes.iter().any(|note| note.id() == Some(text) || note.path == Path::new(text));
        let mut wordings: Vec<String> = (!is_reference).then(|| text.to_owned()).into_iter().collect();
        let mut in_session = Vec::new();
        for note in &notes {
            let own = [note.name()]
                .into_iter()
                .chain(text::sentences(&note.body).into_iter().map(String::from))
                .chain(note.text("quote").map(String::from));
            // A title such as "Car" is a word that much else holds too.
            let (long, short): (Vec<String>, Vec<String>) = own.partition(|words| {
                Phrases::is_distinctive(words) || (note.kind == Kind::Person && *words == note.name())
            });
            wordings
                .extend(long.into_iter().filter(|words| Kind::ATOMIC.contains(&note.kind) || *words == note.name()));
            in_session.extend(note.text("session").map(|session| (session.to_owned(), short)));
        }
        let mut seen = BTreeSet::new();
        wordings.retain(|words| seen.insert(phrases::folded(words)));

        let phrases = Phrases::new(wordings.iter().map(String::as_str));
        let ids: BTreeSet<String> = notes.iter().filter_map(|note| note.id().map(String::from)).collect();
        let twins = others
            .iter()
            .filter(|other| other.id().is_some_and(|id| ids.contains(id)))
            .map(|twin| twin.path.clone())
            .collect();
        let mut marks: BTreeSet<String> =
            notes.iter().flat_map(|note| [note_key(note), note.path.display().to_string()]).collect();
        marks.extend(ids);
        let scrubber = Scrubber { phrases, in_session, names: notes.iter().map(Note::name).collect(), marks };
        Ok(Self { services, notes, twins, scrubber, wordings })
    }

    /// Every file that could hold the words, hidden ones and conflict copies too, apart from the notes that go.
    fn files(&self) -> Vec<PathBuf> {
        let workspace = &self.services.workspace;
        let walk =
            walkdir::WalkDir::new(workspace.root()).follow_links(true).sort_by_file_name().into_iter().filter_entry(
                |entry| {
                    // A link leads out of the workspace. It is followed only where crab itself reads and writes.
                    let is_memory = |path: &Path| {
                        Kind::of(path).is_some()
                            || ["sessions", "state", "reminders"].iter().any(|own| path.starts_with(own))
                    };
                    entry.file_name() != ".git" && (!entry.path_is_symlink() || is_memory(&self.shown(entry.path())))
                },
            );
        let paths =
            walk.filter_map(Result::ok).filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
        let stays = |path: &PathBuf| self.notes.iter().all(|note| workspace.path(&note.path) != *path);
        paths.filter(stays).chain(Some(self.services.home.history_path()).filter(|history| history.exists())).collect()
    }

    fn shown(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.services.workspace.root()).unwrap_or(path).to_owned()
    }

    fn scrubbed(&self, path: &Path, text: &str) -> Option<String> {
        match path == self.services.home.history_path() {
            true => self.scrubber.history(text),
            false => self.scrubber.file(&self.shown(path), text),
        }
    }

    /// Whether the preview that the owner agreed to names every note that would go now.
    pub fn is_covered_by(&self, preview: &str) -> bool {
        self.notes.iter().all(|note| preview.contains(&format!("- {}", note.path.display())))
    }

    /// Changes nothing.
    pub fn find(&self) -> Result<Findings> {
        let mut findings = Findings {
            notes: self.notes.iter().map(|note| note.path.clone()).collect(),
            wordings: self.wordings.clone(),
            has_unnamed_note: self.notes.iter().any(|note| note.id().is_none()),
            ..Findings::default()
        };
        for path in self.files() {
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let (text, shown) = (text::decode(&bytes).ok().filter(|text| !text.contains('\0')), self.shown(&path));
            let is_editable = text.is_some() && path.extension().is_none_or(|extension| extension != "base");
            if Kind::of(&shown).is_some() {
                let longer = text.iter().flat_map(|text| self.scrubber.phrases.longer_words(text));
                findings.longer_words.extend(longer.map(str::to_lowercase));
            }
            if !is_editable && self.scrubber.phrases.is_in(&String::from_utf8_lossy(&bytes)) {
                findings.unreadable.push(shown);
            } else if text.is_some_and(|text| self.scrubbed(&path, &text).is_some())
                || self.scrubber.renamed(&shown).is_some()
            {
                findings.files.push(shown);
            }
        }
        Ok(findings)
    }

    /// Nothing else may write to the workspace meanwhile.
    pub fn erase(&self) -> Result<Findings> {
        let (workspace, findings) = (&self.services.workspace, self.find()?);
        for twin in &self.twins {
            let id = Property::text(format!("n{}", text::random_id(8)));
            files::update(&workspace.path(twin), |text| {
                text.map(|text| set_property(text, "id", Some(&id))).transpose()
            })?;
        }
        for shown in findings.files.iter().chain(&findings.unreadable) {
            let path = workspace.path(shown);
            if text::read(&path).is_ok_and(|text| !text.contains('\0')) {
                files::update(&path, |text| Ok(text.and_then(|text| self.scrubbed(&path, text))))?;
            }
            if let Some(wanted) = self.scrubber.renamed(shown).map(|renamed| workspace.path(renamed)) {
                let numbered = |name: String| {
                    wanted.with_file_name(name).with_added_extension(wanted.extension().unwrap_or_default())
                };
                let free = title::numbered(&stem(&wanted)).map(numbered).find(|path| !path.exists());
                files::rename(&path, &free.unwrap_or_default())?;
                // A folder whose name held the words goes with its last file.
                path.ancestors()
                    .skip(1)
                    .take_while(|folder| self.scrubber.renamed(&self.shown(folder)).is_some())
                    .for_each(|folder| drop(std::fs::remove_dir(folder)));
            }
        }
        for note in &self.notes {
            note.id().map(|id| tombstone::add(workspace, id)).transpose()?;
            files::remove(&workspace.path(&note.path))?;
        }
        crate::model::builtin::forget(&self.services.home)?;
        self.services.index.rebuild(&*self.services.on_reindex)?;
        Ok(findings)
    }
}
