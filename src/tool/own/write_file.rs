//! Writes a whole file, in `files/` or a folder that the owner added.

use anyhow::Result;
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::paths::{Zone, rewrite, writable};
use crate::tool::{About, Call, Effect, Output, Permit, Place, Tool, inert, quoted};

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
struct Writing {
    path: String,
    content: String,
}

#[async_trait::async_trait]
impl Tool for WriteFile {
    fn about(&self) -> About {
        About {
            intents: &[("write_file", &[])],
            ..About::new::<Writing>("write_file", "Write a text file, under files/.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Writing { path, content } = call.parse()?;
        Ok(match writable(call, &path)? {
            (path, Zone::Files) => inert::effects_of_writing(call, &path, || Ok(content))?,
            (_, Zone::Worktree) => vec![Effect::Write(Place::Scratch)],
            (path, zone) => [Effect::Write(if zone == Zone::Folder { Place::Folder } else { Place::Memory })]
                .into_iter()
                .chain(path.exists().then_some(Effect::Destroy))
                .collect(),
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
        if let (new, Zone::Vault(_)) = writable(call, &path)?
            && !new.exists()
        {
            return Ok(Output::receipt(crate::notebook::make_note(&call.notebook().await?, &new, &content)?));
        }
        rewrite(call, &path, |_| Ok(content.clone())).await?;
        Ok(call.shown_if_chosen(format!("Wrote {} to {path}.", text::count(content.len(), "byte")).into()))
    }
}
