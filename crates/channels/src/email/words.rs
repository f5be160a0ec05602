//! Whose each of a mail's words is. It is the sender's only where nothing in the mail says otherwise.

use std::collections::HashSet;

use crab_store::text;
use mail_parser::{Message, MessagePart, MimeHeaders};
use unicode_segmentation::UnicodeSegmentation;

use super::marks::first_address;
use super::quotes::{self, Body};
use super::thread::{Place, Setting};
use super::{markup, write};

#[derive(Debug, Default)]
pub struct Words {
    pub own: String,
    pub others: Vec<String>,
    /// What could not be read, each as a sentence for the owner.
    pub left_out: Vec<String>,
}

impl Words {
    pub fn of(mail: &Message<'_>, own_address: &str) -> Self {
        let (setting, mut words) = (Setting::of(mail, own_address), Self::default());
        let mut body = words.body(mail, &setting);
        let is_attached = mail.attachments().any(is_mail);
        if setting.place == Place::Forward && !is_attached && body.others().iter().all(|it| it.is_empty()) {
            // Nothing shows where a comment ends and the forwarded mail begins.
            body.enclosed = std::mem::take(&mut body.own);
        }
        // The session already holds what was said between the owner and crab. Any other history is news.
        let is_news =
            |quoted: &&str| setting.place == Place::Forward || body.own.is_empty() || !is_from(own_address, quoted);
        let below = [&*body.history, &body.enclosed].into_iter().filter(|quoted| !quoted.is_empty());
        let below: Vec<&str> = below.filter(is_news).collect();

        let subject = text::one_line(mail.subject().unwrap_or_default());
        let is_copied = mail.attachments().filter(|part| is_mail(part)).any(|part| match part.message() {
            Some(inner) => inner.subject().is_some_and(|theirs| subject.contains(&text::one_line(theirs))),
            None => true,
        });
        let is_others = setting.place == Place::Forward || is_copied || !below.is_empty();
        words.others.extend((is_others && !subject.is_empty()).then(|| format!("Subject: {subject}")));
        words.others.extend([&*body.answered].into_iter().chain(below).filter(|it| !it.is_empty()).map(String::from));
        let is_own_subject = !is_others && setting.place == Place::First && !body.own.starts_with('/');
        words.own = if is_own_subject { format!("{subject}\n\n{}", body.own).trim().into() } else { body.own };

        for inner in mail.attachments().filter_map(MessagePart::message) {
            let from = inner.from().and_then(|from| from.first()?.address()).unwrap_or("someone");
            let (subject, body) = (inner.subject().unwrap_or_default(), words.body(inner, &Setting::default()));
            let said = format!("{}\n{}", body.own, body.others().join("\n"));
            words.others.push(format!("An attached mail from {from}\nSubject: {subject}\n\n{}", said.trim()));
        }
        words
    }

    /// The plain text, unless the HTML shows some of it to be quoted.
    fn body(&mut self, mail: &Message<'_>, setting: &Setting) -> Body {
        let plain = mail.text_bodies().filter(|part| !part.is_text_html()).filter_map(text_in);
        let html = mail.html_bodies().filter(|part| part.is_text_html()).filter_map(text_in);
        let (plain, html) = (plain.collect::<Vec<_>>().join("\n"), html.collect::<String>());
        let as_plain = quotes::split(&plain, setting);
        if html.is_empty() {
            return as_plain;
        }
        match markup::split(&html, setting) {
            Ok(as_html) if plain.trim().is_empty() || claims_more(&as_plain, &as_html) => as_html,
            Ok(_) => as_plain,
            Err(error) => {
                self.left_out.push(format!("I could not read the mail's HTML: {error}."));
                let is_marked = as_plain.others().iter().any(|others| !others.is_empty());
                if is_marked { as_plain } else { Body { enclosed: as_plain.own, ..Body::default() } }
            }
        }
    }
}

fn text_in<'a>(part: &'a MessagePart<'_>) -> Option<&'a str> {
    part.text_contents().filter(|_| part.is_text())
}

fn is_mail(part: &MessagePart<'_>) -> bool {
    part.is_message() || part.attachment_name().is_some_and(|name| name.ends_with(".eml") || name.ends_with(".msg"))
}

/// Whether `one` reading gives the sender a word that the `other` gives only to someone else.
fn claims_more(one: &Body, other: &Body) -> bool {
    let own: HashSet<&str> = other.own.unicode_words().collect();
    let others: HashSet<&str> = other.others().into_iter().flat_map(|text| text.unicode_words()).collect();
    one.own.unicode_words().any(|word| others.contains(word) && !own.contains(word))
}

/// Whether the lines that introduce a quotation name crab as its writer.
fn is_from(own_address: &str, quoted: &str) -> bool {
    let lines = quoted.lines().filter(|line| line.contains(char::is_alphanumeric));
    let lines: Vec<String> = lines.take(2).map(str::to_lowercase).collect();
    match first_address(&lines.join(" ")) {
        Some(address) => address == own_address,
        // "On 2 March, crab wrote:", or "From: crab".
        None => lines.first().is_some_and(|line| {
            let mut words = line.unicode_words();
            words.next_back() == Some(write::NAME) || (line.ends_with(':') && words.next_back() == Some(write::NAME))
        }),
    }
}
