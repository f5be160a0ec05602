//! The text of a page, a document or a text file, wherever its bytes came from.
//!
//! Such files are strangers' work, so `crab extract` reads them in a process of its own, which
//! can crash, hang or swell without harm to the gateway.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::text;

pub const MAX_BYTES: usize = 20 << 20;
pub const MAX_MEMORY: u64 = 1 << 30;
const SECONDS: u64 = 30;

pub const DAMAGED: &str = "it is damaged";
pub const LOCKED: &str = "it is locked with a password";

pub const PDF: &str = "application/pdf";
pub const UNKNOWN_TYPE: &str = "application/octet-stream";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Document {
    pub title: Option<String>,
    pub text: String,
    /// What could not be read, in crab's own words. The text starts by saying the same.
    pub gaps: Vec<String>,
}

impl From<String> for Document {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Or anything else.
    Text,
    Page,
    Pdf,
    Archive,
    /// Microsoft's older container.
    Compound,
    RichText,
}

impl Kind {
    /// Senders and servers often state a wrong type, so the first bytes count for more.
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        let stated = media_type.split(';').next().unwrap_or_default().trim();
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_lowercase();
        let start = start.trim_start_matches('\u{feff}').trim_start();
        match bytes {
            [b'P', b'K', 3, 4, ..] => Self::Archive,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Compound,
            _ if start.starts_with("%pdf-") || (stated == PDF && start.contains("%pdf-")) => Self::Pdf,
            _ if start.starts_with("{\\rtf") => Self::RichText,
            _ if ["text/html", "application/xhtml+xml"].contains(&stated) => Self::Page,
            _ if stated.starts_with("text/") || stated.ends_with("xml") => Self::Text,
            _ if ["<!doctype html", "<html", "<table"].iter().any(|tag| start.starts_with(tag)) => Self::Page,
            _ if stated == PDF => Self::Pdf,
            _ if stated == "application/zip"
                || stated.contains("officedocument")
                || stated.contains("opendocument") =>
            {
                Self::Archive
            }
            _ => Self::Text,
        }
    }
}

/// Whether a file of this type is seen or heard, and not read.
pub fn is_media(media_type: &str) -> bool {
    ["image/", "audio/", "video/"].iter().any(|start| media_type.starts_with(start)) && !media_type.contains("+xml")
}

/// The type of a file whose name ends so.
pub fn type_of(extension: &str) -> Option<&'static str> {
    TYPES.iter().find(|row| row.0.eq_ignore_ascii_case(extension)).map(|row| row.1)
}

/// The first row with an extension gives its type, and the first row with a type gives its extension.
pub const TYPES: [(&str, &str); 33] = [
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("png", "image/png"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("ogg", "audio/ogg"),
    ("oga", "audio/ogg"),
    ("opus", "audio/ogg"),
    ("mp3", "audio/mpeg"),
    ("m4a", "audio/mp4"),
    ("m4a", "audio/x-m4a"),
    ("aac", "audio/aac"),
    ("wav", "audio/wav"),
    ("webm", "audio/webm"),
    ("mp4", "video/mp4"),
    ("pdf", PDF),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ("pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"),
    ("odt", "application/vnd.oasis.opendocument.text"),
    ("ods", "application/vnd.oasis.opendocument.spreadsheet"),
    ("odp", "application/vnd.oasis.opendocument.presentation"),
    ("doc", "application/msword"),
    ("xls", "application/vnd.ms-excel"),
    ("json", "application/json"),
    ("txt", "text/plain"),
    ("md", "text/markdown"),
    ("csv", "text/csv"),
    ("ics", "text/calendar"),
    ("html", "text/html"),
    ("htm", "text/html"),
    ("xhtml", "application/xhtml+xml"),
    ("eml", "message/rfc822"),
];

/// `program` is the crab binary, `media_type` may name a charset, and `address` is where a page came from.
pub async fn read(program: &Path, media_type: &str, bytes: &[u8], address: Option<&str>) -> Result<Document> {
    let needs_no_work = Kind::of(media_type, bytes) == Kind::Text && !media_type.contains("charset");
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| needs_no_work && !text::is_binary(text)) {
        return Ok(text.trim_start_matches('\u{feff}').to_owned().into());
    }
    let mut command = tokio::process::Command::new(program);
    command.args(["extract", "--", media_type]).args(address).env_clear().kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let reading = async {
        child.stdin.take().context("it has no input")?.write_all(bytes).await?;
        anyhow::Ok(child.wait_with_output().await?)
    };
    let output = tokio::time::timeout(Duration::from_secs(SECONDS), reading).await;
    let output = output.with_context(|| format!("reading it takes more than the limit of {SECONDS} seconds"))??;
    match serde_json::from_slice::<Result<Document, String>>(&output.stdout) {
        Ok(answer) => answer.map_err(|cause| anyhow!(cause)),
        Err(_) if output.status.signal().is_some() => {
            bail!("reading it takes more than the limit of {} GiB of memory", MAX_MEMORY >> 30)
        }
        Err(_) => bail!(DAMAGED),
    }
}

/// A file on this machine. With `as_source`, a page keeps its markup.
pub async fn read_file(program: &Path, path: &Path, as_source: bool) -> Result<Document> {
    let file = path.metadata()?;
    ensure!(file.is_file(), "it is not a file");
    ensure!(file.len() <= MAX_BYTES as u64, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    let media_type = match path.extension().map(|extension| type_of(&extension.to_string_lossy())) {
        Some(Some(known)) if !as_source => known,
        None if !as_source => UNKNOWN_TYPE,
        _ => "text/plain",
    };
    read(program, media_type, &tokio::fs::read(path).await?, None).await
}
