//! A model's reading of a piece, as items that are yet to be checked. A model that takes many messages at once lists
//! them in one answer. One that takes a message at a time is asked for each part of an item in turn.

use anyhow::Result;
use crab_model::{object, one_of, or_null, schema_for, words_of};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

use super::transcript::{Line, Voice};
use super::{Piece, reconcile};
use crate::notebook::listing::PROFILE_PARTS;

const WORTH_KEEPING: [&str; 5] = ["fact", "plan", "task", "done", "feedback"];
/// A longer message is read in parts, so that each answer fits a low output limit.
const PART_TOKENS: usize = 100;
const MOST_FROM_A_SENTENCE: usize = 5;
/// How sure a model must be to put a note in every prompt, and to drop what it has just written down.
const SURE_OF_PROFILE: f32 = 0.5;
const SURE_TO_DROP: f32 = 0.5;

/// The classes of `prompts/sort.md`, each with the kind of item and the part of the profile that it means.
const CLASSES: [(&str, ItemKind, Option<&str>); 14] = [
    ("fact", ItemKind::Fact, None),
    ("about_someone_else", ItemKind::Fact, None),
    ("self_introduction", ItemKind::Fact, Some("name")),
    ("residence", ItemKind::Fact, Some("place")),
    ("occupation", ItemKind::Fact, Some("work")),
    ("household", ItemKind::Fact, Some("household")),
    ("languages", ItemKind::Fact, Some("languages")),
    ("preference", ItemKind::Fact, Some("preference")),
    ("birthday", ItemKind::Fact, None),
    ("decision", ItemKind::Decision, None),
    ("goal", ItemKind::Goal, None),
    ("task", ItemKind::Task, None),
    ("completed", ItemKind::Done, None),
    ("meeting", ItemKind::Contact, None),
];
const TRIVIAL: &str = "trivial";

#[derive(Deserialize, JsonSchema)]
struct Listed {
    items: Vec<Item>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Item {
    pub quote: String,
    #[serde(default)]
    pub statement: String,
    #[serde(default)]
    pub kind: ItemKind,
    pub topic: Option<String>,
    pub day: Option<String>,
    #[serde(default)]
    pub people: Vec<Named>,
    #[serde(default)]
    pub cues: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum ItemKind {
    #[default]
    Fact,
    Decision,
    Goal,
    Task,
    Done,
    Contact,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    pub name: String,
    pub relation: Option<String>,
    pub birthday: Option<String>,
}

pub(super) async fn items(piece: &Piece<'_>) -> Result<Vec<Item>> {
    if !piece.sorts().await?.iter().any(|sort| WORTH_KEEPING.contains(sort)) {
        return Ok(Vec::new());
    }
    if piece.model.profile.batch > 1 || piece.is_outside() {
        return at_once(piece).await;
    }
    let line = |part: &str| Line { voice: Voice::Owner, speaker: "Owner".into(), text: part.trim().into() };
    let parts: Vec<Line> = piece.owners_words().flat_map(|words| text::pieces(words, PART_TOKENS)).map(line).collect();
    let mut stated = Vec::new();
    for at in (0..parts.len()).filter(|at| !parts[*at].text.is_empty()) {
        let before = if at == 0 { piece.before } else { &parts[at - 1..at] };
        let part = Piece { before, lines: &parts[at..=at], ..*piece };
        let found = statements(&part).await?;
        // What came before can make a new subject look like old news.
        let is_missed = found.is_empty() && !before.is_empty();
        stated.extend(if is_missed { statements(&Piece { before: &[], ..part }).await? } else { found });
    }
    let mut items: Vec<Item> = Vec::new();
    for mut item in standing_alone(piece, stated).await? {
        let choices: Vec<&str> = CLASSES.iter().map(|(class, ..)| *class).chain([TRIVIAL]).collect();
        let question = piece.model.question("sort", json!({ "note": item.statement }))?;
        let class = piece.model.choose(question, "class", &choices).await?;
        if class.value != TRIVIAL || class.sureness < SURE_TO_DROP {
            let (_, kind, part) = *CLASSES.iter().find(|(name, ..)| *name == class.value).unwrap_or(&CLASSES[0]);
            (item.kind, item.topic) = (kind, part.filter(|_| class.sureness >= SURE_OF_PROFILE).map(String::from));
            items.push(item);
        }
    }
    for item in items.iter_mut().filter(|item| item.kind != ItemKind::Done) {
        complete(piece, item).await?;
    }
    Ok(items)
}

fn word() -> Value {
    json!({ "type": "string", "minLength": 1, "maxLength": 30 })
}

fn list(items: Value, most: usize) -> Value {
    json!({ "type": "array", "items": items, "maxItems": most })
}

async fn at_once(piece: &Piece<'_>) -> Result<Vec<Item>> {
    let mut schema = schema_for::<Listed>();
    let properties = &mut schema["properties"]["items"]["items"]["properties"];
    properties["quote"] = piece.quote_schema();
    properties["topic"] = one_of(["other"].into_iter().chain(PROFILE_PARTS));
    let question = piece.question(if piece.is_outside() { "propose" } else { "distill" })?;
    Ok(piece.model.structured::<Listed>(question.with_schema(schema)).await?.value.items)
}

/// What a message states, as sentences that stand alone. If they stray from its words, mostly into another language,
/// they are asked for again in those words alone.
async fn statements(piece: &Piece<'_>) -> Result<Vec<Item>> {
    #[derive(Deserialize)]
    struct Parts {
        items: Vec<Part>,
    }
    #[derive(Deserialize)]
    struct Part {
        quote: String,
        statements: Vec<String>,
    }
    let ask = async |statement: Value| {
        let part = |quote: Value| {
            object(json!({ "quote": quote, "statements": list(statement.clone(), MOST_FROM_A_SENTENCE) }))
        };
        // Each sentence has its place, or the model stops after the first.
        let each: Vec<Value> = piece.sentences().into_iter().map(|sentence| part(one_of([sentence]))).collect();
        let mut items = list(part(piece.quote_schema()), each.len());
        (items["minItems"], items["prefixItems"]) = (each.len().into(), each.into());
        let schema = object(json!({ "language": word(), "items": items }));
        let parts = piece.model.held_to::<Parts>(piece.question("statements")?, schema).await?.value.items;
        let items = parts.into_iter().flat_map(|Part { quote, statements }| {
            statements.into_iter().map(move |statement| Item { quote: quote.clone(), statement, ..Item::default() })
        });
        anyhow::Ok(items.collect::<Vec<Item>>())
    };
    let (context, message) = (piece.text(), piece.owners_words().collect::<Vec<_>>().join("\n"));
    let strays = |item: &Item| text::overlap(&item.statement, &context) * 3 < text::stems(&item.statement).len();
    let mut items = ask(json!({ "type": "string", "minLength": 1, "maxLength": 300 })).await?;
    if items.iter().any(strays) {
        items = ask(words_of(&message)).await?;
    }
    // A statement must take up a word of the message that no other has, nor the message before, which has been read.
    let words = |text: &str| text::normalize(text).unicode_words().map(String::from).collect::<Vec<_>>();
    let earlier: Vec<String> =
        piece.earlier().filter(|line| line.voice == Voice::Owner).flat_map(|line| words(&line.text)).collect();
    let mut new: Vec<String> = words(&message).into_iter().filter(|word| !earlier.contains(word)).collect();
    items.retain(|item| {
        let own = words(&item.statement);
        !item.statement.ends_with(['?', '？']) && new.extract_if(.., |word| own.contains(word)).count() > 0
    });
    items.iter_mut().for_each(|item| item.statement = text::capitalised(item.statement.trim_end_matches('.')));
    Ok(items)
}

/// Joins a statement such as "She is five" to the one before it, which says who that is.
async fn standing_alone(piece: &Piece<'_>, statements: Vec<Item>) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = Vec::new();
    for item in statements {
        if let Some(last) = items.last_mut() {
            let question = piece.model.question("alone", json!({ "note": item.statement }))?;
            if piece.model.choose(question, "subject", &["the writer", "named", "unclear"]).await?.value == "unclear" {
                last.statement += &format!(". {}", item.statement);
                continue;
            }
        }
        items.push(item);
    }
    Ok(items)
}

/// Adds whom an item names, its cues and, if its kind has one, its day.
async fn complete(piece: &Piece<'_>, item: &mut Item) -> Result<()> {
    #[derive(Deserialize)]
    struct Details {
        people: Vec<Named>,
        cues: Vec<String>,
    }
    // The statement may have left out who a name is.
    let quote = Some(&item.quote).filter(|quote| text::stems(quote).len() > text::stems(&item.statement).len());
    // A name is written with a capital, where the script has them.
    let names = item.statement.split([' ', '\'', '’']).filter(|word| !word.starts_with(char::is_lowercase));
    let name = words_of(&names.collect::<Vec<_>>().join(" "));
    let person = object(json!({ "name": name, "relation": or_null(word()), "birthday": or_null(word()) }));
    let schema = object(json!({ "people": list(person, 4), "cues": list(word(), 3) }));
    let question = piece.model.question("details", json!({ "note": item.statement, "quote": quote }))?;
    let Details { people, cues } = piece.model.held_to(question, schema).await?.value;
    item.cues = cues;
    // The sentence's first word has a capital too, and is "I" or "My" more often than a name.
    let first = item.statement.split(' ').next().unwrap_or_default();
    let is_named = |named: &Named| named.name != first || named.relation.is_some() && first.chars().count() > 2;
    item.people = people.into_iter().filter(|named| item.topic.as_deref() != Some("name") && is_named(named)).collect();
    if !matches!(item.kind, ItemKind::Fact | ItemKind::Decision) {
        item.day = reconcile::timing(piece.model, &item.statement, &item.quote).await?.day;
    }
    Ok(())
}
