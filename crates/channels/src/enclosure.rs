//! A file on its way to the owner. It is checked each time that it is read, since it may have changed while it waited.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use crab_store::document::{self, UNKNOWN_TYPE};
use crab_store::secret::Masker;
use crab_store::{Store, text};

use crate::Refused;
use crate::attachment::{MAX_BYTES, too_large};

pub struct Enclosure {
    pub name: String,
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Enclosure {
    /// `path` is whole, and has no link in it. The error is a [`Refused`].
    pub async fn read(store: &Store, path: &str) -> Result<Self> {
        Self::checked(store, path.as_ref()).await.map_err(|error| Refused(error.to_string()).into())
    }

    async fn checked(store: &Store, path: &Path) -> Result<Self> {
        let is_there = path.canonicalize().is_ok_and(|real| real == path && real.is_file());
        ensure!(is_there && !store.private_paths().iter().any(|it| path.starts_with(it)), "it is no longer there");
        ensure!(path.metadata()?.len() <= MAX_BYTES as u64, too_large());
        let bytes = tokio::fs::read(path).await?;
        ensure!(!bytes.is_empty(), "it is empty");
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let media_type = document::type_of(&extension).unwrap_or(UNKNOWN_TYPE);
        let name = text::one_line(&path.file_name().context("it has no name")?.to_string_lossy());
        // An office document packs its text.
        let read = match document::is_media(media_type) {
            true => None,
            false => document::read(&store.home.program, media_type, &bytes, None).await.ok(),
        };
        // Among compressed bytes, `://a:b@` turns up by chance.
        let is_noise = |it: char| it == char::REPLACEMENT_CHARACTER || it.is_control();
        let texts = [
            String::from_utf8_lossy(&bytes).replace(is_noise, "\n"),
            read.map(|it| it.text).unwrap_or_default(),
            name.clone(),
        ];
        let mask = if media_type == UNKNOWN_TYPE { Masker::mask_code } else { Masker::mask };
        ensure!(texts.iter().all(|text| mask(&store.masker, text) == *text), "it holds a key or a password");
        Ok(Self { name, media_type, bytes })
    }
}
