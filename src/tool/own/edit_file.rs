//! Replaces one piece of a file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use crab_store::document::Kind;
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::paths::{Zone, rewrite, writable};
use crate::tool::{About, Call, Effect, Output, Permit, Place, Tool, inert, quoted};

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
struct Editing {
    path: String,
    old_text: String,
    new_text: String,
}

#[async_trait::async_trait]
impl Tool for EditFile {
    fn about(&self) -> About {
        About::new::<Editing>("edit_file", "Replace text that occurs once.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let editing: Editing = call.parse()?;
        Ok(match writable(call, &editing.path)? {
            // The whole page counts, since one edit can write an address and the next make an image of it.
            (path, Zone::Files) => inert::effects_of_writing(call, &path, || {
                text::decode(&editing.made_in(Some(&*path).filter(|it| it.exists()))?)
            })?,
            (_, Zone::Worktree) => vec![Effect::Write(Place::Scratch)],
            (_, Zone::Vault(_)) => vec![Effect::Write(Place::Memory)],
            _ => vec![Effect::Write(Place::Folder)],
        })
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Editing { path, old_text, new_text } = call.parse()?;
        let path = quoted(&writable(call, &path)?.0.to_string_lossy());
        Ok(format!("replace {} with {} in {path}", quoted(&old_text), quoted(&new_text)))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let editing: Editing = call.parse()?;
        let path = &editing.path;
        rewrite(call, path, |copy| editing.made_in(copy)).await?;
        Ok(call.shown_if_chosen(format!("Changed {path}.").into()))
    }
}

impl Editing {
    fn made_in(&self, file: Option<&Path>) -> Result<Vec<u8>> {
        let Self { path, old_text, new_text } = self;
        let bytes = std::fs::read(file.with_context(|| format!("there is no file {path}"))?)?;
        let text = text::decode(&bytes).with_context(|| format!("cannot edit {path}"))?;
        ensure!(Kind::of("text/plain", &bytes) != Kind::Pdf, "cannot edit {path}: it is a PDF");
        let as_in_file = |part: &str| match text.contains("\r\n") {
            true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
            false => part.to_owned(),
        };
        let found = text.matches(&as_in_file(old_text)).count();
        ensure!(found == 1, "nothing was changed: old_text occurs {}", text::count(found, "time"));
        Ok(text::encode_like(&bytes, &text.replace(&as_in_file(old_text), &as_in_file(new_text))))
    }
}
