//! Keeping the files that come with a message, under `files/`.

use crab_store::Store;
use crab_store::document::{self, TYPES, UNKNOWN_TYPE};
use crab_store::memory::title;
use crab_store::session::{Attachment, Incoming};
use crab_store::text;
use crab_store::workspace::files;
use sha2::{Digest, Sha256};

pub const MAX_BYTES: usize = document::MAX_BYTES;
/// How much of a message's documents is logged with it. The files hold the rest.
pub const MAX_OUTSIDE_TOKENS: usize = 30_000;

/// A file as its sender described it.
#[derive(Default)]
pub struct File {
    pub name: Option<String>,
    pub media_type: Option<String>,
    pub bytes: Vec<u8>,
    /// A voice note that the sender recorded, not one that they forwarded.
    pub is_own_voice: bool,
}

/// Saves a file and adds it to `message`, whose `id` and `written` must be set: the same message gives the same
/// path. A document's text goes into `outside`. A file that cannot be kept is left out, so that it holds up no message.
pub async fn attach(store: &Store, message: &mut Incoming, file: File) {
    if file.bytes.len() > MAX_BYTES {
        return leave_out(message, file.name.as_deref(), &too_large());
    }
    let name = store.masker.mask(file.name.as_deref().unwrap_or_default());
    let (stem, extension, media_type) = describe(&name, file.media_type.as_deref());
    let month = crab_store::workspace::month(message.written.unwrap_or_else(|| store.clock.now()));
    let mark = hex::encode(&Sha256::digest(format!("{} {}", message.id, message.attachments.len()))[..4]);
    let path = format!("files/{month}/{stem}-{mark}.{extension}");
    if let Err(error) = files::create(&store.workspace.path(&path), &file.bytes) {
        let name = Some(name.as_str()).filter(|name| !name.is_empty());
        return leave_out(message, name, &format!("it could not be saved ({})", error.root_cause()));
    }

    if !document::is_media(&media_type) {
        match document::read(&store.home.program, &media_type, &file.bytes, None).await {
            Ok(read) if read.text.trim().is_empty() => {
                message.left_out.push(format!("I kept {path}, but it is empty."))
            }
            Ok(read) => {
                add_outside(message, &format!("{path}:\n{}", read.text.trim()));
                let gaps = read.gaps.join("; ");
                message.left_out.extend((!gaps.is_empty()).then(|| format!("I could not read all of {path}: {gaps}.")));
            }
            Err(error) => message.left_out.push(format!("I kept {path}, but could not read it: {error}.")),
        }
    }
    let is_own_voice = file.is_own_voice && media_type.starts_with("audio/");
    message.attachments.push(Attachment { path, media_type, is_own_voice });
}

/// Has the owner told that a file was not kept. `cause` is such as "it could not be fetched".
pub fn leave_out(message: &mut Incoming, name: Option<&str>, cause: &str) {
    tracing::warn!("a file was not kept: {cause}");
    let name = name.map_or("a file".into(), title::from_text);
    message.left_out.push(format!("I did not keep {name}: {cause}."));
}

/// The cause to give `leave_out` for a file that is known to be over the limit before it is fetched.
pub fn too_large() -> String {
    format!("it is over the limit of {} MiB", MAX_BYTES >> 20)
}

/// Adds someone else's words to a message.
pub fn add_outside(message: &mut Incoming, words: &str) {
    let all = [message.outside.as_deref().unwrap_or_default(), words].join("\n\n");
    message.outside = Some(text::clip(all.trim(), MAX_OUTSIDE_TOKENS));
}

/// A safe stem and extension, and the media type, from whichever of the name and the type were given.
fn describe(name: &str, stated_type: Option<&str>) -> (String, String, String) {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim();
    let is_extension = |end: &str| (1..=8).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let (stem, extension) = name.rsplit_once('.').filter(|(_, end)| is_extension(end)).unwrap_or((name, ""));
    let extension = extension.to_lowercase();

    let stated = stated_type.and_then(|stated| stated.split(';').next()).unwrap_or_default().trim().to_lowercase();
    let is_plain = stated.len() < 100 && stated.bytes().all(|byte| byte.is_ascii_graphic());
    let media_type = match is_plain && stated.contains('/') && !stated.ends_with("/octet-stream") {
        true => stated.as_str(),
        false => document::type_of(&extension).unwrap_or(UNKNOWN_TYPE),
    };
    let extension = match extension.as_str() {
        "" => TYPES.iter().find(|row| row.1 == media_type).map_or("bin", |row| row.0),
        given => given,
    };
    let general = media_type.split('/').next().filter(|kind| ["image", "audio", "video"].contains(kind));
    let stem = title::from_text(if stem.is_empty() { general.unwrap_or("file") } else { stem });
    (stem, extension.into(), media_type.into())
}
