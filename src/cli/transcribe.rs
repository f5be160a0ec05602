//! `crab transcribe`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crab_model::Recording;
use crab_store::document::{self, MAX_BYTES, UNKNOWN_TYPE};

use super::screen::{Screen, print, printable, tell};
use crate::api::Client;
use crate::notebook::known_names;
use crate::runtime::with_progress;

#[derive(clap::Args)]
pub struct Args {
    /// Opus in Ogg or WebM, AAC in MP4, MP3 or WAV
    file: PathBuf,
}

pub async fn run(Args { file }: Args, client: &Client) -> Result<()> {
    let transcribing = async {
        ensure!(file.metadata()?.len() <= MAX_BYTES as u64, "it is over the limit of {} MiB", MAX_BYTES >> 20);
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let media_type = document::type_of(&extension).unwrap_or(UNKNOWN_TYPE).into();
        let recording =
            Recording { extension, media_type, bytes: std::fs::read(&file)?, names: known_names(&client.memory) };
        let (sender, mut progress) = tokio::sync::mpsc::unbounded_channel();
        let watch = |progress| drop(sender.send(progress));
        Ok(with_progress(&mut progress, &mut Screen::new(), client.router.transcribe(&recording, &watch)).await?.value)
    };
    let words = transcribing.await.with_context(|| format!("cannot transcribe {}", file.display()))?;
    if words.trim().is_empty() {
        tell("No words were heard in it.");
        return Ok(());
    }
    print(&printable(words.trim()))
}
