//! What the owner has set in Obsidian and its common plugins.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::daily::DailyNotes;
use super::filter::Filter;
use super::place::SETTINGS;

const FILES: [&str; 5] = [
    "app.json",
    "templates.json",
    "plugins/templater-obsidian/data.json",
    "daily-notes.json",
    "plugins/periodic-notes/data.json",
];

/// Whether a change to this path can change which notes are read, and how.
pub fn is_settings(path: &Path) -> bool {
    path.ends_with(SETTINGS) || FILES.iter().any(|name| path.ends_with(Path::new(SETTINGS).join(name)))
}

pub struct Settings {
    pub(super) excluded: Vec<Filter>,
    /// Excluded files that are no valid pattern, which Obsidian passes over too.
    pub invalid: Vec<String>,
    pub(super) has_templates: bool,
    pub daily: DailyNotes,
    /// Where Obsidian puts a new note, from the top of the vault.
    pub new_notes: PathBuf,
}

fn read(root: &Path, name: &str) -> Result<Value> {
    let path = root.join(SETTINGS).join(name);
    let Some(bytes) = crate::workspace::files::read(&path)? else { return Ok(Value::Null) };
    let parse = || anyhow::Ok(serde_json::from_str(&crate::text::decode(&bytes)?)?);
    parse().with_context(|| format!("cannot read {}", path.display()))
}

fn path_in(value: &Value) -> Option<&str> {
    value.as_str().map(|path| path.trim().trim_matches('/')).filter(|path| !path.is_empty() && *path != ".")
}

impl Settings {
    /// Fails if the excluded files cannot be known.
    pub(super) fn read(root: &Path) -> Result<Self> {
        let [app, others @ ..] = FILES;
        let app = read(root, app)?;
        let [templates, templater, daily, periodic] = others.map(|name| read(root, name).unwrap_or_default());
        let daily = if periodic["daily"]["enabled"] == true { &periodic["daily"] } else { &daily };
        let (mut excluded, mut invalid) = (Vec::new(), Vec::new());
        let typed = app["userIgnoreFilters"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for typed in typed.filter(|typed| !typed.trim().is_empty()) {
            match Filter::of_obsidian(typed) {
                Ok(filter) => excluded.push(filter),
                Err(_) => invalid.push(typed.into()),
            }
        }
        let folders = [&templates["folder"], &templater["templates_folder"]].map(path_in);
        let template = path_in(&daily["template"]).map(|path| format!("{}.md", path.trim_end_matches(".md")));
        for start in folders.iter().flatten().map(|folder| format!("{folder}/")).chain(template.clone()) {
            excluded.push(Filter::of_obsidian(&start)?);
        }
        let new_notes = path_in(&app["newFileFolderPath"]).filter(|_| app["newFileLocation"] == "folder");
        Ok(Self {
            excluded,
            invalid,
            has_templates: folders.iter().any(Option::is_some),
            daily: DailyNotes::new(path_in(&daily["folder"]), path_in(&daily["format"]), template, !daily.is_null())?,
            new_notes: new_notes.unwrap_or_default().into(),
        })
    }
}
