//! A reply as a mail, in text and HTML.

use anyhow::Result;
use crab_store::text;
use jiff::Timestamp;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use lettre::{Address, Message};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::thread::{OWN_ID_LENGTH, is_reply};
use crate::plain::plain;

/// Who crab's mails say that they are from.
pub const NAME: &str = "crab";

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
        let mail = mail.multipart(MultiPart::alternative_plain_html(words, html(self.markdown)))?;
        Ok(String::from_utf8(mail.formatted())?)
    }
}

/// Markup that a model wrote stays text, and an image becomes a link, so that opening the mail fetches nothing.
fn html(markdown: &str) -> String {
    let events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(|event| match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::SoftBreak => Event::HardBreak,
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let is_safe = link_type == pulldown_cmark::LinkType::Email
                    || ["https://", "http://", "mailto:"].iter().any(|scheme| dest_url.starts_with(scheme));
                Event::Start(Tag::Link { link_type, dest_url: if is_safe { dest_url } else { "".into() }, title, id })
            }
            Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
            other => other,
        });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_models_markup_runs_and_loads_nothing() {
        assert_eq!(
            super::html("**a** <script>b</script> ![c](https://x.example/?d) [e](javascript:f)"),
            "<p><strong>a</strong> &lt;script&gt;b&lt;/script&gt; <a href=\"https://x.example/?d\">c</a> <a href=\"\">e</a></p>\n"
        );
    }
}
