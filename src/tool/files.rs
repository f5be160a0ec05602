//! `read_file`, `write_file`, `edit_file` and `list_dir`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paths::{Zone, is_trusted, locate};
use super::{Call, Effect, Output, Permit, Place, Tool, spec};
use crate::document;
use crate::memory::Note;
use crate::model::ToolSpec;
use crate::workspace::files;

const MAX_ENTRIES: usize = 500;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
struct Reading {
    path: String,
    part: Option<usize>,
}

#[async_trait::async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        spec::<Reading>("read_file", "Read text or a PDF. Paths start at the workspace.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        locate(call.services, &call.parse::<Reading>()?.path).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Reading { path: typed, part }, services) = (call.parse()?, call.services);
        let (path, zone) = locate(services, &typed)?;
        if let Zone::Workspace(inside) = &zone {
            ensure!(!Note::read(&services.workspace, inside).is_ok_and(|note| note.is_forgotten), "it was forgotten");
        }
        let read =
            document::read_file(&services.program, &path).await.with_context(|| format!("cannot read {typed}"))?;
        Ok(Output::marked(call.part_of(&read.text, part)?, !is_trusted(services, &zone)))
    }
}

/// Where a write would go, and whether that is in `files/`.
fn writable(call: &Call<'_>, typed: &str) -> Result<(PathBuf, bool)> {
    match locate(call.services, typed)? {
        (_, Zone::Workspace(_)) => {
            bail!("write under files/. Notes, logs, identity, skills and reminders change only through their own tools")
        }
        (path, zone) => Ok((path, zone == Zone::Files)),
    }
}

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
struct Writing {
    path: String,
    content: String,
}

#[async_trait::async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        spec::<Writing>("write_file", "Write a text file, under files/.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(match writable(call, &call.parse::<Writing>()?.path)? {
            (_, true) => vec![Effect::Write(Place::Scratch)],
            (path, false) => {
                [Effect::Write(Place::Folder)].into_iter().chain(path.exists().then_some(Effect::Destroy)).collect()
            }
        })
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Writing { path, content } = call.parse()?;
        files::update(&writable(call, &path)?.0, |_| Ok(Some(content.clone())))?;
        Ok(call.shown_if_chosen(format!("Wrote {} to {path}.", crate::text::count(content.len(), "byte")).into()))
    }
}

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
struct Editing {
    path: String,
    old_text: String,
    new_text: String,
}

#[async_trait::async_trait]
impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        spec::<Editing>("edit_file", "Replace text that occurs once.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let (_, is_in_files) = writable(call, &call.parse::<Editing>()?.path)?;
        Ok(vec![Effect::Write(if is_in_files { Place::Scratch } else { Place::Folder })])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Editing { path, old_text, new_text } = call.parse()?;
        files::update(&writable(call, &path)?.0, |text| {
            let text = text.with_context(|| format!("there is no file {path}"))?;
            let as_in_file = |part: &str| match text.contains("\r\n") {
                true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
                false => part.to_owned(),
            };
            let found = text.matches(&as_in_file(&old_text)).count();
            ensure!(found == 1, "nothing was changed: old_text occurs {}", crate::text::count(found, "time"));
            Ok(Some(text.replace(&as_in_file(&old_text), &as_in_file(&new_text))))
        })?;
        Ok(call.shown_if_chosen(format!("Changed {path}.").into()))
    }
}

pub struct ListDir;

#[derive(Deserialize, JsonSchema)]
struct Listing {
    #[serde(default)]
    path: String,
}

#[async_trait::async_trait]
impl Tool for ListDir {
    fn spec(&self) -> ToolSpec {
        spec::<Listing>("list_dir", "List a folder.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        locate(call.services, &call.parse::<Listing>()?.path).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let typed = call.parse::<Listing>()?.path;
        let entries =
            std::fs::read_dir(locate(call.services, &typed)?.0).with_context(|| format!("cannot list {typed}"))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let (mut lines, mut outside) = (Vec::new(), false);
        for path in paths.iter().take(MAX_ENTRIES) {
            let Ok((_, zone)) = locate(call.services, &path.to_string_lossy()) else { continue };
            // A name is text too.
            outside |= !is_trusted(call.services, &zone) && !typed.trim_matches(['.', '/']).is_empty();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            lines.push(if path.is_dir() { format!("{name}/") } else { name.into() });
        }
        lines.extend((paths.len() > MAX_ENTRIES).then(|| format!("and {} more", paths.len() - MAX_ENTRIES)));
        Ok(Output::marked(call.part_of(&lines.join("\n"), None)?, outside))
    }
}
