//! A reply as a mail, in text and HTML.

use anyhow::{Context, Result};
use crab_store::text;
use jiff::Timestamp;
use lettre::message::header::{ContentTransferEncoding, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart};
use lettre::{Address, Message};

use super::thread::{OWN_ID_LENGTH, is_reply};
use crate::enclosure::Enclosure;
use crate::markdown::{html, plain};

/// Who crab's mails say that they are from.
pub const NAME: &str = "crab";
const PLACE: &str = "(the file)";

pub struct Letter<'a> {
    pub from: &'a Address,
    pub to: Address,
    pub time: Timestamp,
    pub markdown: &'a str,
    /// The subject of the mail that it answers, if that is known.
    pub subject: Option<String>,
    /// The thread's ids, ending with that of the mail that it answers.
    pub references: &'a [String],
    pub is_answer: bool,
    /// Only its name and type are written. See [`with_content`].
    pub file: Option<&'a Enclosure>,
}

impl Letter<'_> {
    pub fn write(self) -> Result<String> {
        let words = plain(self.markdown);
        let subject = match self.subject.map(|subject| text::clip(&text::one_line(&subject), 200)) {
            Some(subject) if is_reply(&subject) => subject,
            Some(subject) => format!("Re: {subject}"),
            None => text::clip(&text::one_line(words.lines().next().unwrap_or_default()), 20),
        };
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
        let mut mail = Message::builder()
            .from(Mailbox::new(Some(NAME.into()), self.from.clone()))
            .to(Mailbox::new(None, self.to))
            .subject(subject)
            .date(std::time::UNIX_EPOCH + std::time::Duration::from_secs(self.time.as_second().try_into()?))
            .message_id(Some(format!("<{}@{}>", text::random_id(OWN_ID_LENGTH), self.from.domain())))
            .raw_header(header("Auto-Submitted", if self.is_answer { "auto-replied" } else { "auto-generated" }))
            .raw_header(header("X-Auto-Response-Suppress", "All"));
        let ids: Vec<String> = self.references.iter().map(|id| format!("<{id}>")).collect();
        if let Some(parent) = ids.last() {
            mail = mail.in_reply_to(parent.clone()).references(ids.join(" "));
        }
        let mut body = MultiPart::alternative_plain_html(words, html(self.markdown));
        if let Some(Enclosure { name, media_type, .. }) = self.file {
            let content = Body::dangerous_pre_encoded(PLACE.into(), ContentTransferEncoding::Base64);
            body = MultiPart::mixed()
                .multipart(body)
                .singlepart(Attachment::new(name.clone()).body(content, media_type.parse()?));
        }
        Ok(String::from_utf8(mail.multipart(body)?.formatted())?)
    }
}

/// A mail is logged without its file's content, which would make the log slow to read.
pub fn with_content(mail: &str, file: Enclosure) -> Result<Vec<u8>> {
    let (before, after) = mail.rsplit_once(PLACE).context("the stored mail has no place for its file")?;
    let content =
        Body::new_with_encoding(file.bytes, ContentTransferEncoding::Base64).ok().context("it is no Base64")?;
    Ok([before.as_bytes(), content.as_ref(), after.as_bytes()].concat())
}
