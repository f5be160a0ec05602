//! A mail in the owner's name. It is plain text, so the owner can be shown all that there is.

use anyhow::{Context, Result, ensure};
use crab_store::text;
use jiff::Timestamp;
use lettre::Message;
use lettre::message::{Mailbox, header::ContentType};

use super::Person;

const MOST_RECIPIENTS: usize = 20;

pub struct Letter {
    /// Bare addresses.
    pub to: Vec<String>,
    pub subject: String,
    pub text: String,
    pub references: Vec<String>,
    pub time: Timestamp,
}

impl Letter {
    pub fn recipients(&self) -> Result<Vec<lettre::Address>> {
        ensure!(
            (1..=MOST_RECIPIENTS).contains(&self.to.len()),
            "a mail goes to between 1 and {MOST_RECIPIENTS} people"
        );
        let bare = "each recipient must be a bare address, such as ana@example.org";
        self.to.iter().map(|address| address.trim().parse().ok().context(bare)).collect()
    }

    pub(super) fn written(&self, from: &Person) -> Result<Message> {
        let address: lettre::Address = from.address.parse().context("mailbox.address is no mail address")?;
        let mut mail = Message::builder()
            .message_id(Some(format!("<{}@{}>", text::random_id(20), address.domain())))
            .from(Mailbox::new(from.name.as_deref().map(text::one_line), address))
            .subject(text::one_line(&self.subject))
            .date(self.time.try_into()?);
        for address in self.recipients()? {
            mail = mail.to(Mailbox::new(None, address));
        }
        let ids: Vec<String> = self.references.iter().map(|id| format!("<{id}>")).collect();
        if let Some(parent) = ids.last() {
            mail = mail.in_reply_to(parent.clone()).references(ids.join(" "));
        }
        Ok(mail.header(ContentType::TEXT_PLAIN).body(self.text.clone())?)
    }
}
