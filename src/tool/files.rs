//! `read_file`, `write_file`, `edit_file` and `list_dir`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paths::{Zone, is_trusted, locate};
use super::{Address, Call, Effect, Output, Permit, Place, Tool, inert, quoted, spec};
use crab_model::ToolSpec;
use crab_store::document;
use crab_store::memory::Note;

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
        locate(call.store, &call.parse::<Reading>()?.path).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Reading { path: typed, part }, store) = (call.parse()?, call.store);
        let (path, zone) = locate(store, &typed)?;
        if let Zone::Workspace(inside) = &zone {
            ensure!(!Note::read(&store.workspace, inside).is_ok_and(|note| note.is_forgotten), "it was forgotten");
        }
        let read =
            document::read_file(&store.home.program, &path).await.with_context(|| format!("cannot read {typed}"))?;
        Ok(Output::marked(call.part_of(&read.text, part)?, !is_trusted(&store.workspace, &zone)))
    }
}

/// Where a write would go, and whether that is in `files/`.
fn writable(call: &Call<'_>, typed: &str) -> Result<(PathBuf, bool)> {
    match locate(call.store, typed)? {
        (_, Zone::Workspace(_)) => {
            bail!("write under files/. Notes, logs, identity, skills and reminders change only through their own tools")
        }
        (path, zone) => Ok((path, zone == Zone::Files)),
    }
}

/// Writing `more` to a file in `files/`.
fn in_files(call: &Call<'_>, path: &Path, more: &str) -> Vec<Effect> {
    let leaks = call.has_read_outside && inert::is_page(path) && inert::may_leak(call, more);
    [Effect::Write(Place::Scratch)].into_iter().chain(leaks.then_some(Effect::Network(Address::Chosen))).collect()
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
        let Writing { path, content } = call.parse()?;
        Ok(match writable(call, &path)? {
            (path, true) => in_files(call, &path, &content),
            (path, false) => {
                [Effect::Write(Place::Folder)].into_iter().chain(path.exists().then_some(Effect::Destroy)).collect()
            }
        })
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Writing { path, content } = call.parse()?;
        let path = writable(call, &path)?.0;
        let how = if path.exists() { "in place of all that is in" } else { "to the new file" };
        Ok(format!("write {} {how} {}", quoted(&content), quoted(&path.to_string_lossy())))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Writing { path, content } = call.parse()?;
        call.tell(crate::notebook::rewrite(&call.notebook().await?, &writable(call, &path)?.0, |_| {
            Ok(content.clone())
        })?)?;
        Ok(call.shown_if_chosen(format!("Wrote {} to {path}.", crab_store::text::count(content.len(), "byte")).into()))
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
        let Editing { path, new_text, .. } = call.parse()?;
        let (path, is_in_files) = writable(call, &path)?;
        Ok(if is_in_files { in_files(call, &path, &new_text) } else { vec![Effect::Write(Place::Folder)] })
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Editing { path, old_text, new_text } = call.parse()?;
        let path = quoted(&writable(call, &path)?.0.to_string_lossy());
        Ok(format!("replace {} with {} in {path}", quoted(&old_text), quoted(&new_text)))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Editing { path, old_text, new_text } = call.parse()?;
        let receipt = crate::notebook::rewrite(&call.notebook().await?, &writable(call, &path)?.0, |copy| {
            let bytes = std::fs::read(copy.with_context(|| format!("there is no file {path}"))?)?;
            let text = crab_store::text::decode(&bytes).with_context(|| format!("cannot edit {path}"))?;
            let as_in_file = |part: &str| match text.contains("\r\n") {
                true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
                false => part.to_owned(),
            };
            let found = text.matches(&as_in_file(&old_text)).count();
            ensure!(found == 1, "nothing was changed: old_text occurs {}", crab_store::text::count(found, "time"));
            Ok(text.replace(&as_in_file(&old_text), &as_in_file(&new_text)))
        })?;
        call.tell(receipt)?;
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
        locate(call.store, &call.parse::<Listing>()?.path).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let typed = call.parse::<Listing>()?.path;
        let entries =
            std::fs::read_dir(locate(call.store, &typed)?.0).with_context(|| format!("cannot list {typed}"))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let (mut lines, mut outside) = (Vec::new(), false);
        for path in paths.iter().take(MAX_ENTRIES) {
            let Ok((_, zone)) = locate(call.store, &path.to_string_lossy()) else { continue };
            // A name is text too.
            outside |= !is_trusted(&call.store.workspace, &zone) && !typed.trim_matches(['.', '/']).is_empty();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            lines.push(if path.is_dir() { format!("{name}/") } else { name.into() });
        }
        lines.extend((paths.len() > MAX_ENTRIES).then(|| format!("and {} more", paths.len() - MAX_ENTRIES)));
        Ok(Output::marked(call.part_of(&lines.join("\n"), None)?, outside))
    }
}
