//! Documents, slides and workbooks, told apart by the parts that they hold.

mod open_document;
mod sheets;

use std::io::{self, BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Ods, Xls, Xlsb, Xlsx};
use crab_store::document::{DAMAGED, LOCKED};
use office_oxide::cfb::CfbReader;
use office_oxide::doc::DocError;
use office_oxide::ppt::PptError;
use office_oxide::{DocumentFormat, OfficeError};
use quick_xml::events::Event;
use zip::ZipArchive;

use crate::html;
use crate::limits::{MAX_UNPACKED, too_large};

/// office_oxide leaves out what is deeper.
const MAX_XML_DEPTH: usize = 100;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Today's formats are ZIP archives of XML.
pub fn read_archive(bytes: Vec<u8>) -> Result<String> {
    let mut archive = ZipArchive::new(Cursor::new(&bytes[..])).context("it is damaged, or not a page or a document")?;
    let has = |name: &str| archive.index_for_name(name).is_some();
    let (is_office, is_open) = (has("[Content_Types].xml"), has("content.xml"));
    ensure!(is_office || is_open, "it is an archive, not a page or a document that crab can read");
    let declared = archive.decompressed_size().unwrap_or_default();
    ensure!(declared <= MAX_UNPACKED.into(), too_large());
    let mut part = |name: &str| {
        let mut text = String::new();
        archive.by_name(name).ok()?.take(MAX_UNPACKED).read_to_string(&mut text).ok().map(|_| text)
    };
    let types = part(if is_open { "META-INF/manifest.xml" } else { "[Content_Types].xml" }).unwrap_or_default();
    ensure!(!types.contains(":encryption-data"), LOCKED);
    check_limits(&mut ZipArchive::new(Cursor::new(&bytes[..]))?)?;
    if is_open {
        let content = part("content.xml").context(DAMAGED)?;
        return match content.contains("<office:spreadsheet") {
            true => sheets::read::<Ods<_>>(&bytes),
            false => html::to_markdown(&open_document::to_html(&part("styles.xml").unwrap_or_default(), &content)?),
        };
    }
    let is_in = |folder: &str| archive.index_for_name(folder).is_some() || types.contains(&format!("\"/{folder}"));
    match () {
        () if is_in("word/document.xml") || is_in("word/") => convert(bytes, DocumentFormat::Docx),
        () if is_in("ppt/presentation.xml") => convert(bytes, DocumentFormat::Pptx),
        () if is_in("xl/workbook.bin") => sheets::read::<Xlsb<_>>(&bytes),
        () if is_in("xl/workbook.xml") || is_in("xl/") => sheets::read::<Xlsx<_>>(&bytes),
        () => bail!("it is a kind of document that crab cannot read"),
    }
}

/// The formats from before 2007, and the wrapping of a newer file that has a password.
pub fn read_compound(bytes: Vec<u8>) -> Result<String> {
    let file = CfbReader::new(Cursor::new(&bytes[..])).context(DAMAGED)?;
    let streams = ["EncryptedPackage", "WordDocument", "PowerPoint Document", "Workbook", "Book"];
    match streams.into_iter().find(|name| file.has_stream(name)) {
        Some("EncryptedPackage") => bail!(LOCKED),
        Some("WordDocument") => convert(bytes, DocumentFormat::Doc),
        Some("PowerPoint Document") => convert(bytes, DocumentFormat::Ppt),
        Some(_) => sheets::read::<Xls<_>>(&bytes),
        None => bail!("it is a kind of document that crab cannot read"),
    }
}

fn convert(bytes: Vec<u8>, format: DocumentFormat) -> Result<String> {
    match office_oxide::Document::from_reader(Cursor::new(bytes), format) {
        Err(OfficeError::Doc(DocError::Encrypted) | OfficeError::Ppt(PptError::Encrypted)) => bail!(LOCKED),
        document => html::to_markdown(&document.context(DAMAGED)?.to_html()),
    }
}

/// Unpacks each part without keeping it, since the sizes that an archive states may be false. The readers pass over
/// malformed XML in silence, so that is refused here.
fn check_limits(archive: &mut Archive<'_>) -> Result<()> {
    let mut left = MAX_UNPACKED;
    for number in 0..archive.len() {
        let mut part = BufReader::new(archive.by_index(number).context(DAMAGED)?.take(left));
        let name = part.get_ref().get_ref().enclosed_name().unwrap_or_default();
        // Add-ins keep anything at all under customXml, and nothing here reads it.
        if name.extension().is_some_and(|it| it == "xml") && !name.starts_with("customXml") {
            let (mut reader, mut buffer, mut depth) = (quick_xml::Reader::from_reader(&mut part), Vec::new(), 0);
            loop {
                match reader.read_event_into(&mut buffer) {
                    Ok(Event::Start(_)) => depth += 1,
                    Ok(Event::End(_)) => depth -= 1,
                    Ok(Event::Eof) if depth == 0 => break,
                    // A part in UTF-16.
                    Err(quick_xml::Error::Encoding(_)) if depth == 0 => break,
                    Ok(Event::Eof) | Err(_) => bail!(DAMAGED),
                    Ok(_) => {}
                }
                ensure!(depth <= MAX_XML_DEPTH, "its XML is nested past the limit of {MAX_XML_DEPTH} levels");
                buffer.clear();
            }
        }
        io::copy(&mut part, &mut io::sink()).context(DAMAGED)?;
        left = part.get_ref().limit();
        ensure!(left > 0, too_large());
    }
    Ok(())
}
