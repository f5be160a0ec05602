//! A mail's content as a message to crab.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use crab_store::Store;
use crab_store::session::Incoming;
use crab_store::text;
use mail_parser::{MessageParser, MessagePart, MimeHeaders};
use regex::bytes::Regex;

use super::Words;
use crate::attachment::{self, File, MAX_OUTSIDE_TOKENS, add_outside};

const MAX_FILES: usize = 30;
/// Mails within mails take stack.
const MAX_PARTS: usize = 1000;

/// A mail that cannot be read becomes a message that says so.
pub async fn fill(store: &Store, incoming: &mut Incoming, raw: Vec<u8>, own_address: &str) {
    let own_address = own_address.to_owned();
    // On a thread of its own, where neither a slow parse nor a panic holds up the channel.
    let parsed = tokio::task::spawn_blocking(move || parse(&raw, &own_address)).await;
    let (words, files) = match parsed.ok().context("it is malformed").flatten() {
        Ok(parsed) => parsed,
        Err(cause) => return refuse(incoming, &cause.to_string()),
    };
    incoming.text = words.own;
    incoming.left_out.extend(words.left_out);
    let others = words.others.join("\n\n");
    if text::tokens(&others) > MAX_OUTSIDE_TOKENS {
        incoming.left_out.push(format!("I read only the first {MAX_OUTSIDE_TOKENS} tokens of what that mail quotes."));
    }
    if !others.is_empty() {
        add_outside(incoming, &others);
    }
    if files.len() > MAX_FILES {
        incoming.left_out.push(format!("I kept only the first {MAX_FILES} of {} files.", files.len()));
    }
    incoming.left_out.iter().for_each(|notice| tracing::warn!("email: {notice}"));
    for file in files.into_iter().take(MAX_FILES) {
        attachment::attach(store, incoming, file).await;
    }
    if incoming.text.is_empty() && incoming.outside.is_none() && incoming.attachments.is_empty() {
        incoming.left_out.push("I found nothing to read in that mail.".into());
    }
}

pub fn refuse(incoming: &mut Incoming, cause: &str) {
    tracing::warn!("email: a mail was not read: {cause}");
    incoming.left_out.push(format!("I did not read that mail: {cause}."));
}

fn parse(raw: &[u8], own_address: &str) -> Result<(Words, Vec<File>)> {
    static PART: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?im-u)^content-type").expect("a valid pattern"));
    ensure!(PART.find_iter(raw).nth(MAX_PARTS).is_none(), "it has more than {MAX_PARTS} parts");
    let mail = MessageParser::new().parse(raw).context("it is malformed")?;
    let files = mail.attachments().map(|part| File {
        name: part.attachment_name().map(String::from),
        media_type: media_type(part),
        bytes: as_sent(raw, part).unwrap_or_else(|| part.contents().into()),
        is_own_voice: false,
    });
    let files = files.filter(|file| !file.media_type.as_ref().is_some_and(|kind| kind.ends_with("-signature")));
    Ok((Words::of(&mail, own_address), files.collect()))
}

/// The bytes of a text file that the parser spoiled, as it does when the mail names no charset for it.
pub fn as_sent(raw: &[u8], part: &MessagePart<'_>) -> Option<Vec<u8>> {
    part.text_contents().filter(|text| part.is_text() && text.contains(char::REPLACEMENT_CHARACTER))?;
    let body = raw.get(part.offset_body as usize..part.offset_end as usize)?;
    match part.encoding {
        mail_parser::Encoding::Base64 => mail_parser::decoders::base64::base64_decode(body),
        mail_parser::Encoding::QuotedPrintable => {
            mail_parser::decoders::quoted_printable::quoted_printable_decode(body)
        }
        mail_parser::Encoding::None => Some(body.into()),
    }
}

fn media_type(part: &MessagePart<'_>) -> Option<String> {
    part.content_type().and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)))
}
