//! A note at once, rather than when the session ends.

use anyhow::{Context, Result};
use crab_model::{object, words_of};
use crab_store::memory::{Kind, Property};
use crab_store::session::Quote;
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::{self, ItemKind, Memory, NoteRef, Relation};
use crate::tool::{About, Call, Effect, Form, Output, Permit, Place, Tool, given, notes, quoted};

pub struct Remember;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The exact words, from this conversation
    quote: Option<String>,
    /// One stand-alone sentence
    text: Option<String>,
    kind: Option<ItemKind>,
    /// Text of the note it corrects
    replaces: Option<String>,
    /// Keep in every prompt
    pinned: Option<bool>,
}

fn source(call: &Call<'_>, words: Option<&str>, text: Option<&str>) -> Result<Quote> {
    let Some(words) = words.filter(|words| !words.trim().is_empty()) else {
        return call.source_of(text.context("nothing was saved: give `quote`")?);
    };
    let log = call.session.log();
    let quote = Quote::in_owners_words(&log, words).or_else(|| Quote::in_outside_content(&log, words));
    quote.context("nothing was saved: `quote` must be words that the owner wrote in this session")
}

/// The model's wording, unless it has a number that nobody said.
fn wording(call: &Call<'_>, quote: &Quote, text: Option<String>) -> Option<String> {
    let said = format!("{}\n{}", quote.sentence, call.recent_words().join("\n"));
    given(text).filter(|text| notebook::adds_no_number(text, &said))
}

#[async_trait::async_trait]
impl Tool for Remember {
    fn about(&self) -> About {
        About {
            intents: &[("memorize_fact", &[])],
            names_notes: true,
            ..About::new::<Arguments>("remember", "Save or correct a note if asked. The rest is learned later.")
        }
    }

    /// A model that chooses its tools leaves finding the quote to code, and correcting to learning.
    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "text": words_of(said) }))))
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Arguments { quote, text, replaces, pinned, .. } = call.parse()?;
        let (text, replaces) = (given(text), given(replaces));
        Ok(vec![match source(call, quote.as_deref(), text.as_deref())? {
            quote if quote.is_outside => Effect::Write(Place::Review),
            _ if replaces.is_some() || pinned == Some(true) => Effect::Write(Place::Memory),
            // The owner's sentence is what is kept, so a rewording only has to be about it.
            quote => call.writing(
                [&*quote.sentence]
                    .into_iter()
                    .chain(text.as_deref().filter(|it| text::overlap(it, &quote.sentence) == 0)),
            ),
        }])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Arguments { quote, text, kind, replaces, pinned } = call.parse()?;
        let quote = source(call, quote.as_deref(), text.as_deref())?;
        let is_verbatim = call.has_read_outside && self.effects(call)? == [Effect::Write(Place::OwnersWords)];
        let says = wording(call, &quote, text).filter(|_| !is_verbatim).unwrap_or(quote.sentence);
        let old = given(replaces).map(|old| format!(" in place of {}", quoted(&old))).unwrap_or_default();
        let pin = if pinned == Some(true) { ", and keep it in every prompt" } else { "" };
        Ok(format!("remember the {} {}{old}{pin}", Kind::from(kind.unwrap_or_default()), quoted(&says)))
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let Arguments { quote, text, kind, replaces, pinned } = call.parse()?;
        let (mut quote, mut text) = (source(call, quote.as_deref(), text.as_deref())?, text);
        // A model can have written the file that it quotes, and a review shows the note.
        if quote.is_outside {
            for words in [&mut quote.words, &mut quote.sentence].into_iter().chain(&mut text) {
                *words = call.kept(words).0;
            }
        }
        let relation = match replaces.filter(|old| !old.trim().is_empty()) {
            Some(old) => Relation::Supersedes(vec![NoteRef::from(&notes::meant(call, &old, &Kind::ATOMIC).await?)]),
            None => Relation::New,
        };
        // Part of a sentence can say the opposite of the whole, so without approval the whole is kept.
        let may_reword = !call.has_read_outside || !permit.covers(Effect::Write(Place::OwnersWords));
        let wording = wording(call, &quote, text).filter(|_| may_reword);
        let kind = kind.unwrap_or_default().into();
        let mut draft = notebook::quoted(call.store, &call.session.id, kind, &quote, wording.as_deref());
        draft.pinned = pinned == Some(true) && !quote.is_outside;
        draft.learned_by = Some(call.model.id.clone());
        draft.more.extend((relation != Relation::New).then(|| ("judged_by".into(), Property::text(&call.model.id))));
        Ok(Output::receipt(notebook::save(&call.notebook().await?, &draft, &[], &relation)?.receipt))
    }
}
