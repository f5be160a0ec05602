//! The text of a web page, a PDF or a text file.
//!
//! Pages and PDFs are strangers' work, so `crab extract` reads them in a process of its own, which
//! can crash, hang or swell without harm to the gateway.

mod html;

use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::text;

pub const MAX_BYTES: usize = 20 << 20;
pub const PDF: &str = "application/pdf";
const HTML: [&str; 2] = ["text/html", "application/xhtml+xml"];
const TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Document {
    pub title: Option<String>,
    pub text: String,
}

/// Whether [`read`] makes text of this type.
pub fn is_readable(media_type: &str) -> bool {
    media_type == PDF
        || media_type.starts_with("text/")
        || ["/json", "/xml", "+json", "+xml"].iter().any(|end| media_type.ends_with(end))
}

/// `program` is the crab binary, and `address` is where a page came from.
pub async fn read(program: &Path, media_type: &str, bytes: &[u8], address: Option<&str>) -> Result<Document> {
    if media_type != PDF && !HTML.contains(&media_type) {
        let text = text::decode(bytes)?;
        ensure!(!text.contains('\0'), "it is not text");
        return Ok(Document { title: None, text });
    }
    let mut command = tokio::process::Command::new(program);
    command.args(["extract", media_type]).args(address).env_clear().kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let reading = async {
        child.stdin.take().context("it has no input")?.write_all(bytes).await?;
        anyhow::Ok(child.wait_with_output().await?)
    };
    let output = tokio::time::timeout(TIME, reading).await.context("reading it took too long")??;
    let fault = if media_type == PDF { "the PDF is damaged or locked" } else { "the page cannot be read" };
    let document: Document = serde_json::from_slice(&output.stdout).ok().context(fault)?;
    ensure!(media_type != PDF || !document.text.is_empty(), "the PDF holds pictures and no text");
    Ok(document)
}

/// A file on this machine, whose name tells its type.
pub async fn read_file(program: &Path, path: &Path) -> Result<Document> {
    let file = path.metadata()?;
    ensure!(file.is_file(), "it is not a file");
    ensure!(file.len() <= MAX_BYTES as u64, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    let is_pdf = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"));
    read(program, if is_pdf { PDF } else { "text/plain" }, &tokio::fs::read(path).await?, None).await
}

/// `crab extract`: from standard input to standard output.
pub fn extract(media_type: &str, address: Option<&str>) -> Result<()> {
    let most = Some(2 << 30);
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::As,
        rustix::process::Rlimit { current: most, maximum: most },
    );
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let (title, text) = match media_type {
        PDF => (None, pdf_extract::extract_text_from_mem(&bytes)?),
        _ => html::read(&encoding_rs::UTF_8.decode(&bytes).0, address),
    };
    let visible = |text: String| text.replace(text::is_invisible, "").trim().to_owned();
    Ok(serde_json::to_writer(std::io::stdout().lock(), &Document { title: title.map(visible), text: visible(text) })?)
}
