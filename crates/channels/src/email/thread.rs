//! What a mail's header says of its place among other mails.

use std::sync::LazyLock;

use crab_store::text::{self, is_among};
use mail_parser::{HeaderValue, Message};
use regex::Regex;
use serde::{Deserialize, Serialize};

/// What mail programs put before a subject. One that is in neither list is judged by the mail's other headers.
const REPLY_PREFIXES: &str = "re aw sv res antw odp r ynt vá απ отв ответ 回复 回覆 答复 返信 답장 회신";
const FORWARD_PREFIXES: &str =
    "fwd fw wg tr rv enc fs vs vb vl pd i doorst redir videresend i̇lt ilt továbbítás πρθ пересл 转发 轉寄 転送 전달";
/// The length of the ids that crab gives its own mails.
pub const OWN_ID_LENGTH: usize = 24;
const MAX_REFERENCES: usize = 20;

static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:\[[^\]]{1,30}\]\s*|\[)?([\pL\pM]{1,12})\.?(?:\[\d+\]|\(\d+\))?\s?[:：]\s*")
        .expect("a valid pattern")
});

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
    #[default]
    First,
    Reply,
    Forward,
}

#[derive(Default)]
pub struct Setting {
    pub place: Place,
    /// The subject without its prefix, which a header block in the body repeats. Empty if it has none.
    pub topic: String,
}

/// A message's route. The subject is the owner's text, so it stays on the server until a reply needs it.
#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    pub validity: u32,
    pub uid: u32,
    pub references: Vec<String>,
}

/// The ids that a reply to `mail` refers to: the thread's first, its latest, and last the mail's own.
pub fn references(mail: &Message<'_>) -> Vec<String> {
    let Some(own) = mail.message_id() else { return Vec::new() };
    let earlier = [mail.references(), mail.in_reply_to()].into_iter().find_map(HeaderValue::as_text_list);
    let is_legal =
        |id: &&str| id.len() < 250 && id.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte));
    let ids = earlier.unwrap_or_default().iter().map(|id| &**id).chain([own]);
    let mut ids: Vec<String> = ids.filter(is_legal).map(String::from).collect();
    if ids.len() > MAX_REFERENCES {
        ids.drain(1..=ids.len() - MAX_REFERENCES);
    }
    ids
}

fn prefix(subject: &str) -> Option<String> {
    Some(PREFIX.captures(subject)?[1].to_lowercase())
}

pub fn is_reply(subject: &str) -> bool {
    prefix(subject).is_some_and(|prefix| is_among(&prefix, REPLY_PREFIXES))
}

impl Setting {
    pub fn of(mail: &Message<'_>, own_address: &str) -> Self {
        let subject = text::one_line(mail.subject().unwrap_or_default());
        let prefix = prefix(&subject);
        let parents = [mail.in_reply_to(), mail.references()].into_iter().find_map(|ids| ids.as_text_list());
        let parent = parents.and_then(|ids| ids.last());
        let answers_crab = parent
            .and_then(|id| id.split_once('@'))
            .is_some_and(|(id, domain)| id.len() == OWN_ID_LENGTH && own_address.rsplit('@').next() == Some(domain));
        let is_passed_on = mail.headers().iter().any(|header| {
            let name = header.name().to_lowercase();
            name == "x-forwarded-message-id" || name.starts_with("resent-")
        });
        let place = match prefix.as_deref() {
            _ if is_passed_on => Place::Forward,
            _ if answers_crab || is_reply(&subject) => Place::Reply,
            Some(prefix) if parent.is_some() || is_among(prefix, FORWARD_PREFIXES) => Place::Forward,
            None if parent.is_some() => Place::Reply,
            _ => Place::First,
        };
        Self { place, topic: prefix.map(|_| PREFIX.replace(&subject, "").into()).unwrap_or_default() }
    }
}
