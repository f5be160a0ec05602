//! What a reader makes of another assistant's note, reminder or skill.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use crab_store::memory::{Kind, Property, Status, title};
use crab_store::secret::Masker;
use crab_store::text;
use crab_store::workspace::stem;
use jiff::civil::Date;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

pub(super) static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\[(.+?)\]\]").expect("a valid pattern"));

/// Anything but a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// Its id at the source, or else the file or folder that it shares with others there.
    pub key: String,
    /// Without an id of its own, it is known by its words.
    pub has_id: bool,
    /// The file or record that holds it, by which it is named without repeating its words.
    pub from: String,
    /// It is not wanted, and only shows which earlier import brought it.
    pub is_left_out: bool,
    pub place: Place,
    pub title: String,
    /// What else a link at the source may call it.
    pub old_name: Option<String>,
    pub properties: Vec<(String, Property)>,
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Place {
    Note(Kind),
    Reminder {
        is_over: bool,
    },
    /// The body is its `SKILL.md`.
    Skill(Vec<SkillFile>),
    /// The end of `SOUL.md` or `USER.md`.
    Identity(PathBuf),
    Journal(Date),
    /// A line in the history of the person whom the title names.
    Contact,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SkillFile {
    pub path: PathBuf,
    pub text: String,
    pub is_program: bool,
}

impl Page {
    pub fn new(key: &str, place: Place, title: &str, body: &str) -> Self {
        let (key, title, body) = (key.into(), title.into(), body.trim().into());
        Self {
            key,
            has_id: false,
            from: String::new(),
            is_left_out: false,
            place,
            title,
            old_name: None,
            properties: Vec::new(),
            body,
        }
    }

    pub fn with_id(self, id: Option<&str>) -> Self {
        match id {
            Some(id) => Self { key: format!("{}/{id}", self.key), has_id: true, ..self },
            None => self,
        }
    }

    /// Sets a property, if there is a value for it.
    pub fn with(mut self, name: &str, value: Option<Property>) -> Self {
        if let Some(value) = value.filter(|value| !value.values().is_empty()) {
            self.properties.retain(|(known, _)| known != name);
            self.properties.push((name.into(), value));
        }
        self
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.properties.iter().find(|(known, _)| known == name)?.1.values().first().map(ToString::to_string)
    }

    /// As a note that waits for review. Nothing for what cannot be one.
    pub(super) fn proposed(&self) -> Option<Self> {
        let (kind, title, changes) = match &self.place {
            Place::Note(kind) => (*kind, &self.title, None),
            Place::Identity(file) => (Kind::Fact, &self.body, Some(Property::Text(title::link(&stem(file))))),
            Place::Journal(_) => (Kind::Knowledge, &format!("Journal of {}", self.title), None),
            Place::Reminder { .. } | Place::Skill(_) | Place::Contact => return None,
        };
        let page = Self { place: Place::Note(kind), title: title.clone(), ..self.clone() };
        let reason = "It was imported from the same place as something that you had crab forget.";
        let page = page.with("status", Some(Property::text(Status::Proposed))).with("changes", changes);
        Some(page.with("reason", Some(Property::text(reason))))
    }

    pub fn mask(&mut self, masker: &Masker) {
        self.title = masker.mask(&self.title);
        self.properties.iter_mut().for_each(|(_, value)| *value = mapped(value, |text| masker.mask(text)));
        if let Place::Skill(files) = &mut self.place {
            files.iter_mut().for_each(|file| file.text = masker.mask_code(&file.text));
            self.body = masker.mask_code(&self.body);
        } else {
            self.body = masker.mask(&self.body);
        }
    }

    pub(super) fn noun(&self) -> String {
        match &self.place {
            Place::Note(kind) => kind.to_string(),
            Place::Reminder { .. } => "reminder".into(),
            Place::Skill(_) => "skill".into(),
            Place::Identity(_) => "identity".into(),
            Place::Journal(_) => Kind::Journal.to_string(),
            Place::Contact => "contact".into(),
        }
    }

    pub(super) fn summary(&self) -> String {
        format!("Imported {}: {}", self.noun(), title::from_text(&self.title))
    }
}

pub(super) fn mapped(value: &Property, change: impl Fn(&str) -> String) -> Property {
    match value {
        Property::Text(text) => Property::Text(change(text)),
        Property::List(items) => Property::List(items.iter().map(|item| change(item)).collect()),
        other => other.clone(),
    }
}

/// Points links at the files that their targets became. `paths` is by normalised name at the source.
pub(super) fn relinked(text: &str, paths: &HashMap<String, PathBuf>) -> String {
    let relink = |link: &Captures<'_>| {
        let inside = &link[1];
        // A title at the source may itself hold a `#` or a `|`.
        let ends = [inside.len()].into_iter().chain(inside.rmatch_indices(['|', '#']).map(|(at, _)| at));
        let mut found = ends
            .map(|at| inside.split_at(at))
            .filter_map(|(target, rest)| Some(title::link(&(stem(paths.get(&text::normalize(target))?) + rest))));
        found.next().unwrap_or_else(|| link[0].into())
    };
    LINK.replace_all(text, relink).into_owned()
}
