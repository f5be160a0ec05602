//! Learning with a small model, which cannot be trusted to paraphrase or to compare.
//!
//! Code picks the sentences, and the model only sorts those whose wording leaves a doubt. A note is the
//! owner's own words, and only plain cases are reconciled. `crab learn --again` lets a better model do more.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::patterns::pattern;
use super::piece::prompt;
use super::sift::{self, Statement};
use super::{Piece, distill, reconcile};
use crate::config::Job;
use crate::memory::{Draft, Kind, Note};
use crate::model::{Message, Profile, Request, Schema};
use crate::notebook::{self, Intent, NoteRef, Person, Relation};
use crate::recall::{Query, fold};
use crate::session::Quote;

/// Sentences in one call, so that the answer fits the output limit.
const AT_ONCE: usize = 10;
const TOPICS: [&str; 8] = ["job", "family", "health", "home", "likes", "habits", "plans", "chat"];

#[derive(Deserialize, JsonSchema)]
struct Labels {
    items: Vec<Label>,
}

#[derive(Deserialize, JsonSchema)]
struct Label {
    quote: String,
    #[serde(default)]
    topic: String,
}

pub(super) async fn distill(piece: &Piece<'_>, open: &[Note]) -> Result<(String, Vec<Intent>)> {
    let (mut intents, mut told): (Vec<Intent>, Vec<&str>) =
        finished(piece, open).into_iter().chain(contacts(piece)).unzip();
    told.extend(sift::lessons(piece.owners_words()));
    let mut statements = sift::statements(piece.owners_words());
    // A sentence that ended a task, logged a call or gave an order is no fact besides.
    statements
        .retain(|statement| statement.kind.is_some() || !told.iter().any(|words| words.contains(&statement.words)));
    let unsure: Vec<&str> = statements
        .iter()
        .filter(|statement| statement.kind.is_none())
        .map(|statement| statement.words.as_str())
        .collect();
    let mut lasting = Vec::new();
    for sentences in unsure.chunks(AT_ONCE) {
        let labels = label(piece, sentences).await?;
        lasting.extend(labels.into_iter().filter(|label| label.topic != "chat").map(|label| label.quote));
    }
    for Statement { words, kind } in &statements {
        let draft = match kind {
            Some(kind) => verbatim(piece, *kind, words).map(by_rules),
            None => verbatim(piece, Kind::Fact, words).filter(|_| lasting.contains(words)),
        };
        intents.extend(draft.map(|draft| Intent::Note {
            draft: Box::new(draft),
            people: sift::people(words),
            relation: Relation::New,
        }));
    }
    reconcile_plainly(piece, &mut intents).await?;
    Ok((piece.first_model.id.clone(), intents))
}

/// Asks no model: shown a conversation, a small one finds a lesson in anything.
pub(super) fn reflect(piece: &Piece<'_>) -> Result<(String, Vec<Intent>)> {
    let drafts =
        sift::lessons(piece.owners_words()).into_iter().filter_map(|words| verbatim(piece, Kind::Reflection, words));
    let mut intents = drafts.map(by_rules).map(Intent::note).collect();
    reconcile::by_quote(piece, &mut intents)?;
    Ok((piece.first_model.id.clone(), intents))
}

fn by_rules(draft: Draft) -> Draft {
    Draft { learned_by: draft.learned_by.as_ref().map(|model| format!("rules, in place of {model}")), ..draft }
}

fn verbatim(piece: &Piece<'_>, kind: Kind, words: &str) -> Option<Draft> {
    let words = crate::text::one_line(words);
    piece.draft(piece.first_model, kind, &Quote { sentence: words.clone(), ..piece.find(&words)? }, None)
}

/// The schema spells out each sentence, so the model has nothing to write but its topic.
async fn label(piece: &Piece<'_>, sentences: &[&str]) -> Result<Vec<Label>> {
    let item = |quotes: &[&str]| json!({ "type": "object", "properties": { "quote": { "type": "string", "enum": quotes }, "topic": { "type": "string", "enum": TOPICS } } });
    let build = |model: &Profile| {
        let mut items = json!({ "type": "array", "items": item(sentences), "minItems": sentences.len(), "maxItems": sentences.len() });
        if model.id.starts_with("builtin") {
            // Not every server takes this keyword.
            items["prefixItems"] = sentences.iter().map(|sentence| item(&[sentence])).collect();
        }
        Ok(Request {
            system: prompt(piece.services, "distill-small", ())?,
            messages: vec![Message::user(sentences.join("\n"))],
            schema: Some(Schema {
                name: Job::Distill.to_string(),
                json: json!({ "type": "object", "properties": { "items": items } }),
            }),
            ..Request::default()
        })
    };
    Ok(piece.services.router.structured::<Labels>(Job::Distill, &build, piece.watch).await?.value.items)
}

pattern! { DONE = r"\b(?:done|finished|sorted|paid|bought|sent|got|did|rang|[a-z]{3,}ed)\b" }
pattern! { NOT_DONE = r"\b(?:not|never|yet|still|need|have~to|must|gotta|should|will|forgot|tried|if|when)\b|n'?t\b|\?" }
pattern! { MET = r"^(?:{I}~)?(?:met|saw|called|rang|visited|spoke~(?:to|with)|talked~(?:to|with)|had~[a-z]+~with)~" }
pattern! { HOME = r"^{I}~(?:live|living|moved)~(?:in|to)~" }
pattern! { JOB = r"^(?:{I}~work(?:ing)?~(?:at|for)|(?:{I}~)?started~(?:work(?:ing)?~|a~new~job~)?at)~(?-i:\p{Lu})" }
pattern! { OWN = r"^my~(?:new~)?(?<slot>dentist|doctor|boss|manager|landlord|address|name|birthday|(?:phone~)?number|favou?rite~[a-z]+)~is~" }
pattern! { ALLERGY = r"^(?<who>.*?)(?:'m|~am|~is|'s)(?:~actually)?~allergic~to~(?<what>[a-z]+)(?:.*\bnot~(?:to~)?(?<not>[a-z]+))?" }

/// The stems of the words that say what a task is, without those that say that it is one.
fn gist(text: &str) -> BTreeSet<String> {
    const FRAME: &str = "need have must gotta remind forget want still also that this before tomorrow next week month with from about really just";
    let words = fold(text);
    let telling = words
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| word.len() > 3 && !crate::text::is_among(word, FRAME));
    telling.map(|word| word.chars().take(4).collect()).collect()
}

/// A task is done when a sentence in the past tense has all of its words, up to its deadline.
fn finished<'a>(piece: &'a Piece<'_>, open: &[Note]) -> Vec<(Intent, &'a str)> {
    let reports: Vec<&str> = piece
        .owners_words()
        .flat_map(crate::text::sentences)
        .filter(|words| DONE.is_match(words) && !NOT_DONE.is_match(words))
        .collect();
    let each = open.iter().filter(|note| note.kind == Kind::Task).filter_map(|task| {
        let statement = task.statement();
        let wanted = gist(
            [" by ", " before ", " on "]
                .iter()
                .fold(statement.as_str(), |rest, word| rest.split(word).next().unwrap_or(rest)),
        );
        let report = reports.iter().find(|words| wanted.len() >= 2 && wanted.is_subset(&gist(words)))?;
        Some((distill::finish(piece, task, report)?, *report))
    });
    each.collect()
}

fn contacts<'a>(piece: &'a Piece<'_>) -> Vec<(Intent, &'a str)> {
    let meetings = piece
        .owners_words()
        .flat_map(crate::text::sentences)
        .map(str::trim)
        .filter(|words| MET.is_match(words) && !words.ends_with('?'));
    let each = meetings.flat_map(|words| {
        let known = notebook::named_in(&piece.services.workspace, words)
            .into_iter()
            .map(|name| Person { name, relation: None });
        known
            .chain(sift::people(words))
            .filter_map(move |person| Some((distill::contact(piece, person, words, None)?, words)))
    });
    each.collect()
}

/// What a sentence gives the one current value of, if anything: the owner's home, job or dentist.
fn slot(words: &str) -> Option<String> {
    let fixed = [(&HOME, "home"), (&JOB, "job")]
        .into_iter()
        .find(|(pattern, _)| pattern.is_match(words))
        .map(|(_, name)| name.to_owned());
    fixed.or_else(|| Some(OWN.captures(words)?["slot"].to_lowercase()))
}

/// "Ana is allergic to cashews, not peanuts" corrects a note that Ana is allergic to peanuts.
fn corrects_allergy(new: &str, old: &str) -> bool {
    let corrects = |(new, old): (regex::Captures<'_>, regex::Captures<'_>)| {
        let last_word = |found: &regex::Captures<'_>| found["who"].split(' ').next_back().map(fold);
        last_word(&new) == last_word(&old)
            && new.name("not").is_some_and(|not| fold(not.as_str()) == fold(&old["what"]))
    };
    ALLERGY.captures(new).zip(ALLERGY.captures(old)).is_some_and(corrects)
}

async fn reconcile_plainly(piece: &Piece<'_>, intents: &mut Vec<Intent>) -> Result<()> {
    piece.services.current_index().await?;
    reconcile::by_quote(piece, intents)?;
    for intent in intents {
        let Intent::Note { draft, relation: relation @ Relation::New, .. } = intent else { continue };
        let slot = slot(&draft.body);
        let other_wordings = match slot.as_deref() {
            Some("home") => "live moved",
            Some("job") => "work started",
            _ => "",
        };
        let query = Query {
            text: format!("{} {other_wordings}", draft.body),
            limit: 30,
            kinds: vec![draft.kind.to_string()],
            ..Query::default()
        };
        let near = piece.services.active_notes(&query)?;
        // A note by a stronger model is in its words, and its quote in the owner's.
        let wordings = |note: &Note| [note.statement(), note.text("quote").unwrap_or_default().to_owned()];
        let is_repeat =
            |note: &&Note| wordings(note).iter().any(|words| plain_words(words) == plain_words(&draft.body));
        let is_outdated = |note: &&Note| {
            wordings(note)
                .iter()
                .any(|words| (slot.is_some() && self::slot(words) == slot) || corrects_allergy(&draft.body, words))
        };
        let outdated: Vec<NoteRef> = near.iter().filter(is_outdated).map(NoteRef::from).collect();
        *relation = match near.iter().find(is_repeat) {
            Some(note) => Relation::Repeats(note.into()),
            None if outdated.is_empty() => Relation::New,
            None => Relation::Supersedes(outdated),
        };
    }
    Ok(())
}

fn plain_words(text: &str) -> Vec<String> {
    let words = fold(text);
    words
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !["", "still", "really", "just", "a", "the"].contains(word))
        .map(String::from)
        .collect()
}
