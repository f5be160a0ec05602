//! Looks someone up in the owner's address book.

use std::time::Duration;

use anyhow::{Result, ensure};
use crab_model::{object, words_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::diary::listing;
use crate::notebook::{Directory, Memory};
use crate::tool::{About, Call, Effect, Form, Links, Output, Permit, Tool};

const MOST_CARDS: usize = 8;

pub struct Contacts;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Or what they are to the owner, such as dentist
    name: String,
}

#[async_trait::async_trait]
impl Tool for Contacts {
    fn about(&self) -> About {
        let description = "Look up a phone number, email address, street address or birthday in the owner's contacts.";
        About {
            intents: &[("contact_details", &[])],
            source: Some("phone_or_address"),
            needs: |store| store.config.contacts.is_some(),
            links: Links::InNotes,
            only_reads: true,
            ..About::new::<Arguments>("contacts", description)
        }
    }

    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "name": words_of(said) }))))
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        ensure!(call.store.config.contacts.is_some(), "No contacts are connected. `crab onboard` connects them.");
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Arguments { name }, contacts) = (call.parse()?, &call.memory.diary.contacts);
        contacts.refresh(Duration::ZERO).await;
        let directory = Directory::read(call.memory);
        let called = directory.called(&name);
        let mut cards: Vec<_> = called.iter().filter_map(|it| it.card).collect();
        // "My sister" may have a page that no card is joined to. Those who share her name are shown as what they are.
        let namesakes =
            called.iter().filter(|_| cards.is_empty()).flat_map(|it| directory.called(&it.names().swap_remove(0)));
        let namesakes: Vec<_> = namesakes.filter_map(|it| it.card).collect();
        let doubt = (!namesakes.is_empty()).then(|| "No card is surely theirs. These have the name:".to_owned());
        cards.extend(namesakes);
        let mut lines: Vec<String> =
            doubt.into_iter().chain(cards.iter().take(MOST_CARDS).map(|card| format!("- {card}"))).collect();
        lines.extend((cards.len() > MOST_CARDS).then(|| format!("and {} more", cards.len() - MOST_CARDS)));
        lines.extend(cards.is_empty().then(|| "Nobody among the contacts goes by that.".into()));
        lines.extend(contacts.trouble().map(|trouble| listing::trouble(&call.store.clock, &trouble)));
        // Memory may know what the address book does not, so the model then gets to answer.
        let output = Output::from(lines.join("\n"));
        Ok(if cards.is_empty() { output } else { call.shown_if_chosen(output) })
    }
}
