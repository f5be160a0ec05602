//! A mail's text and its attachments, each fetched by itself.

use anyhow::{Context, Result, ensure};
use async_imap::imap_proto::{BodyParams, BodyStructure, ContentEncoding, SectionPath};
use crab_store::{document, text};
use mail_parser::{Message, MessageParser, MimeHeaders};

use super::link::Link;
use crate::email::thread::Setting;
use crate::email::{markup, quotes};

/// HTML takes so many times the bytes of its words.
const MARKUP: usize = 10;
const MOST_BODIES: usize = 20;

pub struct Content {
    pub text: String,
    /// The same without the earlier mails that it quotes.
    pub news: String,
    /// Their names.
    pub attachments: Vec<String>,
}

struct Part {
    path: Vec<u32>,
    /// Its header, made again from what the server says of it, so that the mail parser decodes its name and body.
    header: String,
    media_type: String,
    name: Option<String>,
    bytes: usize,
}

fn parameters(all: &BodyParams<'_>) -> String {
    let written = |(name, value): &(_, std::borrow::Cow<'_, str>)| {
        format!("; {name}=\"{}\"", value.replace(['"', '\r', '\n'], " "))
    };
    all.iter().flatten().map(written).collect()
}

fn parsed(raw: &[u8]) -> Message<'_> {
    MessageParser::new().parse(raw).unwrap_or_default()
}

fn collect(body: &BodyStructure<'_>, path: Vec<u32>, parts: &mut Vec<Part>) {
    let (common, single) = match body {
        BodyStructure::Multipart { bodies, common, .. } => {
            let mut inner = Vec::new();
            bodies.iter().zip(1..).for_each(|(body, at)| collect(body, [&path[..], &[at]].concat(), &mut inner));
            let has_plain = inner.iter().any(|part| part.is_body() && !part.is_html() && part.bytes > 2);
            if has_plain && common.ty.subtype.eq_ignore_ascii_case("alternative") {
                inner.retain(|part| !(part.is_body() && part.is_html()));
            }
            return parts.extend(inner);
        }
        BodyStructure::Basic { common, other, .. }
        | BodyStructure::Text { common, other, .. }
        | BodyStructure::Message { common, other, .. } => (common, other),
    };
    let media_type = format!("{}/{}", common.ty.ty, common.ty.subtype).to_lowercase();
    let encoding = match single.transfer_encoding {
        ContentEncoding::Base64 => "base64",
        ContentEncoding::QuotedPrintable => "quoted-printable",
        _ => "8bit",
    };
    let disposition = common.disposition.as_ref().map(|it| parameters(&it.params)).unwrap_or_default();
    let header = format!(
        "Content-Type: {media_type}{}\r\nContent-Disposition: inline{disposition}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n",
        parameters(&common.ty.params)
    );
    let named = MessageParser::new().parse_headers(header.as_bytes());
    let name = named.and_then(|it| Some(text::clip(&text::one_line(it.attachment_name()?), 30)));
    parts.push(Part {
        path: if path.is_empty() { vec![1] } else { path },
        header,
        media_type,
        name,
        bytes: single.octets as usize,
    });
}

impl Part {
    fn is_body(&self) -> bool {
        self.name.is_none() && ["text/plain", "text/html"].contains(&self.media_type.as_str())
    }

    fn is_html(&self) -> bool {
        self.media_type == "text/html"
    }

    /// With its header.
    async fn fetch(&self, link: &mut Link, uid: u32, most_bytes: usize) -> Result<Vec<u8>> {
        let path: Vec<String> = self.path.iter().map(u32::to_string).collect();
        let fetched = link.fetch(&[uid], &format!("BODY.PEEK[{}]<0.{most_bytes}>", path.join("."))).await?;
        let body = fetched.iter().find_map(|mail| mail.section(&SectionPath::Part(self.path.clone(), None)));
        let body = body.or((self.bytes == 0).then_some(&[])).context("the server did not give the mail")?;
        // A cut within an encoded line would spoil all of it.
        let end = body.iter().rposition(|byte| *byte == b'\n').filter(|_| self.bytes > most_bytes);
        Ok([self.header.as_bytes(), &body[..end.map_or(body.len(), |at| at + 1)]].concat())
    }
}

/// A mail's UID, its bodies, and its attachments.
async fn parts(link: &mut Link, id: &str) -> Result<(u32, Vec<Part>, Vec<Part>)> {
    let (uid, mut parts) = (link.find(id).await?.1, Vec::new());
    let fetched = link.fetch(&[uid], "BODYSTRUCTURE").await?;
    collect(
        fetched.iter().find_map(|mail| mail.bodystructure()).context("that mail has been moved or deleted")?,
        Vec::new(),
        &mut parts,
    );
    let (bodies, attachments) =
        parts.into_iter().filter(|it| !it.media_type.ends_with("-signature")).partition(Part::is_body);
    Ok((uid, bodies, attachments))
}

/// About the first `most_bytes` of its text.
pub async fn content(link: &mut Link, id: &str, most_bytes: usize) -> Result<Content> {
    let (uid, bodies, attachments) = parts(link, id).await?;
    let attachments = attachments.into_iter().map(|part| part.name.unwrap_or(part.media_type)).collect();
    let (mut texts, mut news, mut left) = (Vec::new(), Vec::new(), most_bytes);
    // Apple Mail starts a new part after each picture.
    for (at, part) in bodies.iter().enumerate() {
        let scale = if part.is_html() { MARKUP } else { 1 };
        let raw = part.fetch(link, uid, left * scale).await?;
        let (mail, setting) = (parsed(&raw), Setting::default());
        let text = text::with_lf(mail.body_text(0).unwrap_or_default().trim());
        let html = mail.body_html(0).filter(|_| part.is_html()).and_then(|html| markup::split(&html, &setting).ok());
        let split = html.unwrap_or_else(|| quotes::split(&text, &setting));
        news.extend([split.own, split.enclosed]);
        texts.push(text);
        if part.bytes / scale >= left || (at + 1 == MOST_BODIES && bodies.len() > MOST_BODIES) {
            texts.push("(The mail goes on.)".into());
            break;
        }
        left -= part.bytes / scale;
    }
    Ok(Content { text: texts.join("\n").trim().into(), news: news.join("\n").trim().into(), attachments })
}

/// The media type and the bytes of the attachment that has this name, or this number from 1.
pub async fn attachment(link: &mut Link, id: &str, which: &str) -> Result<(String, Vec<u8>)> {
    let ((uid, _, all), which) = (parts(link, id).await?, text::normalize(which));
    let named = all.iter().find(|part| text::normalize(part.name.as_ref().unwrap_or(&part.media_type)) == which);
    let numbered = || all.get(which.parse::<usize>().ok()?.checked_sub(1)?);
    let part = named
        .or_else(numbered)
        .with_context(|| format!("that mail has {}, and none is that one", text::count(all.len(), "attachment")))?;
    // Base64 takes four bytes for three, and a line end now and then.
    let most = document::MAX_BYTES / 10 * 14;
    ensure!(part.bytes <= most, "that attachment is over {} MiB", document::MAX_BYTES >> 20);
    let raw = part.fetch(link, uid, most).await?;
    let mail = parsed(&raw);
    let inner = mail.parts.first().context("that attachment is malformed")?;
    Ok(match inner.message() {
        Some(mail) => ("text/plain".into(), mail.body_text(0).unwrap_or_default().as_bytes().into()),
        None => {
            let by_name =
                part.name.as_deref().and_then(|name| document::type_of(&name.rsplit_once('.')?.1.to_lowercase()));
            let bytes = crate::email::read::as_sent(&raw, inner).unwrap_or_else(|| inner.contents().into());
            (by_name.map_or(part.media_type.clone(), String::from), bytes)
        }
    })
}
