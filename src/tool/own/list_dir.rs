//! Lists what the tools may reach in a folder.

use std::path::PathBuf;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::paths::{Zone, is_trusted, locate};
use crate::tool::{About, Call, Effect, Output, Permit, Tool};

const MAX_ENTRIES: usize = 500;

pub struct ListDir;

#[derive(Deserialize, JsonSchema)]
struct Listing {
    #[serde(default)]
    path: String,
}

#[async_trait::async_trait]
impl Tool for ListDir {
    fn about(&self) -> About {
        About {
            intents: &[("folder_contents", &[])],
            only_reads: true,
            ..About::new::<Listing>("list_dir", "List a folder.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        locate(call, &call.parse::<Listing>()?.path).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let typed = call.parse::<Listing>()?.path;
        let entries = std::fs::read_dir(locate(call, &typed)?.0).with_context(|| format!("cannot list {typed}"))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let (mut lines, mut outside) = (Vec::new(), false);
        for path in paths.iter().take(MAX_ENTRIES) {
            let Ok((_, zone)) = locate(call, &path.to_string_lossy()) else { continue };
            // A name is text too.
            outside |= !is_trusted(&call.store.workspace, &zone)
                && (matches!(zone, Zone::Vault(_)) || !typed.trim_matches(['.', '/']).is_empty());
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            lines.push(if path.is_dir() { format!("{name}/") } else { name.into() });
        }
        lines.extend((paths.len() > MAX_ENTRIES).then(|| format!("and {} more", paths.len() - MAX_ENTRIES)));
        Ok(Output::marked(call.part_of(&lines.join("\n"), None)?, outside))
    }
}
