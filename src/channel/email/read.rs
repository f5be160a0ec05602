//! A mail's content as a message to crab.

use anyhow::Result;
use mail_parser::{Message, MessagePart, MimeHeaders};

use super::quotes;
use crate::channel::attachment::{self, File, add_outside};
use crate::services::Services;
use crate::session::Incoming;
use crate::text;

const MAX_FILES: usize = 30;
const REPLY_PREFIXES: [&str; 8] = ["re", "aw", "sv", "res", "antw", "odp", "回复", "回覆"];
const FORWARD_PREFIXES: [&str; 9] = ["fwd", "fw", "wg", "tr", "rv", "enc", "fs", "转发", "転送"];

fn has_prefix(subject: &str, prefixes: &[&str]) -> bool {
    subject.split_once([':', '：']).is_some_and(|(prefix, _)| prefixes.contains(&prefix.trim().to_lowercase().as_str()))
}

pub fn is_reply(subject: &str) -> bool {
    has_prefix(subject, &REPLY_PREFIXES)
}

pub async fn fill(services: &Services, incoming: &mut Incoming, mail: &Message<'_>, own_address: &str) -> Result<()> {
    let body = quotes::split(&text_of(mail, incoming));
    let subject = text::one_line(mail.subject().unwrap_or_default());
    // The session already holds what was said between the owner and crab. Any other history is news.
    let is_only_to_crab = mail.cc().is_none() && mail.to().is_some_and(|to| to.iter().count() == 1);
    let introduction = body.below.lines().take(2).collect::<String>().to_lowercase();
    let may_be_others =
        introduction.starts_with('>') || introduction.contains('@') || introduction.contains("forwarded");
    let is_known = introduction.contains(own_address) || is_reply(&subject) && is_only_to_crab && !may_be_others;
    let below = if is_known && !body.own.is_empty() { "" } else { &body.below };

    let is_others = has_prefix(&subject, &FORWARD_PREFIXES) || !below.is_empty();
    if is_others && !subject.is_empty() {
        add_outside(incoming, &format!("Subject: {subject}"));
    }
    [&body.answered, below]
        .into_iter()
        .filter(|words| !words.is_empty())
        .for_each(|words| add_outside(incoming, words));
    let is_own_subject = !is_others && !is_reply(&subject) && !body.own.starts_with('/');
    incoming.text = if is_own_subject { format!("{subject}\n\n{}", body.own).trim().into() } else { body.own };

    let is_signature = |part: &&MessagePart<'_>| media_type(part).is_some_and(|kind| kind.ends_with("-signature"));
    let parts: Vec<&MessagePart<'_>> = mail.attachments().filter(|part| !is_signature(part)).collect();
    if parts.len() > MAX_FILES {
        incoming.left_out.push(format!("I kept only the first {MAX_FILES} of {} files.", parts.len()));
    }
    for part in parts.into_iter().take(MAX_FILES) {
        if let Some(inner) = part.message() {
            let from = inner.from().and_then(|from| from.first()?.address()).unwrap_or("someone");
            let (subject, words) = (inner.subject().unwrap_or_default(), text_of(inner, incoming));
            add_outside(incoming, &format!("An attached mail from {from}\nSubject: {subject}\n\n{words}"));
        }
        let name = part.attachment_name().map(String::from);
        let file = File { name, media_type: media_type(part), bytes: part.contents().into(), is_own_voice: false };
        attachment::attach(services, incoming, file).await?;
    }
    if incoming.text.is_empty() && incoming.outside.is_none() && incoming.attachments.is_empty() {
        incoming.left_out.push("I found nothing to read in that mail.".into());
    }
    Ok(())
}

fn media_type(part: &MessagePart<'_>) -> Option<String> {
    part.content_type().and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)))
}

/// The plain text where the mail has it, and else its HTML as text.
fn text_of(mail: &Message<'_>, incoming: &mut Incoming) -> String {
    let mut read = |part: &MessagePart<'_>| match part.text_contents().filter(|_| part.is_text())? {
        html if part.is_text_html() => attachment::html_as_text(html)
            .inspect_err(|error| incoming.left_out.push(format!("I could not read the mail's HTML: {error}.")))
            .ok(),
        plain => Some(plain.to_owned()),
    };
    let plain = mail.text_bodies().filter_map(&mut read).collect::<Vec<_>>().join("\n");
    if plain.trim().is_empty() { mail.html_bodies().filter_map(read).collect() } else { plain }
}
