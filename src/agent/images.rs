//! The images of a message or a tool's result, as a model is sent them.

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_model::Image;
use crab_store::session::Attachment;
use crab_store::text;
use crab_store::workspace::Workspace;

/// In base64 this is just under the 5 MB that the strictest provider takes.
const MAX_IMAGE_BYTES: u64 = 3_700_000;
const MAX_IMAGES: usize = 10;

/// Each image among `files` as a model is sent it, or why it is not. They may take this many `tokens`.
pub(super) fn of<'a>(
    workspace: &'a Workspace,
    files: &'a [Attachment],
    tokens: usize,
) -> impl Iterator<Item = (&'a Attachment, Result<Image>)> {
    let most = (tokens / Image::TOKENS).clamp(1, MAX_IMAGES);
    let load = move |at: usize, file: &Attachment| {
        ensure!(at < most, "this model is shown {} at a time", text::count(most, "image"));
        let path = workspace.path(&file.path);
        ensure!(path.metadata()?.len() <= MAX_IMAGE_BYTES, "it is over 3.7 MB; send a smaller copy");
        let bytes = std::fs::read(path)?;
        // Providers refuse an image that is not of the type stated, and senders often state it wrongly.
        let media_type = match bytes.as_slice() {
            [0xff, 0xd8, ..] => "image/jpeg",
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [b'G', b'I', b'F', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => bail!("models take only JPEG, PNG, GIF and WebP"),
        };
        Ok(Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) })
    };
    let images = files.iter().filter(|file| file.media_type.starts_with("image/"));
    images.enumerate().map(move |(at, file)| (file, load(at, file)))
}
