//! `crab extract`: a file's bytes in, its text out. `crab_store::document` runs it as a process of its own.
//!
//! The owner is shown the errors, so none of them repeats what the file says.

mod charset;
mod html;
mod limits;
mod office;
mod pdf;

use std::io::Read;

use anyhow::{Result, bail, ensure};
use crab_store::document::{Document, Kind, MAX_BYTES, MAX_MEMORY};
use crab_store::text;
use rustix::process::{Resource, Rlimit, setrlimit};

/// From standard input to standard output, where it writes the document or why there is none.
pub fn serve(media_type: &str, address: Option<&str>) -> Result<()> {
    for (resource, most) in [(Resource::As, MAX_MEMORY), (Resource::Core, 0)] {
        // This fails only if the limit is lower already.
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let answer = read(bytes, media_type, address).map_err(|error| error.to_string());
    Ok(serde_json::to_writer(std::io::stdout().lock(), &answer)?)
}

fn read(bytes: Vec<u8>, media_type: &str, address: Option<&str>) -> Result<Document> {
    let mut document = match Kind::of(media_type, &bytes) {
        Kind::Text => return Ok(finished(Document::from(charset::decode(&bytes, media_type, false)?))),
        Kind::Page => html::read(&charset::decode(&bytes, media_type, true)?, address)?,
        Kind::Pdf => pdf::read(bytes)?,
        Kind::Archive => office::read_archive(bytes)?.into(),
        Kind::Compound => office::read_compound(bytes)?.into(),
        Kind::RichText => bail!("it is RTF, which crab cannot read; save it as .docx or PDF"),
    };
    let visible = |text: String| text.replace(text::is_invisible, "").trim().to_owned();
    (document.title, document.text) = (document.title.map(visible), visible(document.text));
    ensure!(document.text.len() <= MAX_BYTES, "its text is over the limit of {} MiB", MAX_BYTES >> 20);
    ensure!(!document.text.is_empty(), "it holds no text, or only pictures of text");
    Ok(finished(document))
}

/// What is missing is said first, where no cut can remove it.
fn finished(mut document: Document) -> Document {
    let lost = document.text.matches(char::REPLACEMENT_CHARACTER).count();
    document
        .gaps
        .extend((lost > 0).then(|| format!("\u{fffd} stands for {}", text::count(lost, "unreadable character"))));
    if !document.gaps.is_empty() {
        document.text = format!("(Not all of it could be read: {}.)\n\n{}", document.gaps.join("; "), document.text);
    }
    document
}
