//! Compares what was said with the notes nearest to it. An item is new, a repeat, or takes a note's place, and a task
//! may be done. A wrong change costs more than a missed one, so in doubt nothing changes.

use anyhow::Result;
use crab_model::{Asking, object, one_of};
use crab_recall::Query;
use crab_store::memory::{Draft, Kind, Note, Property};
use crab_store::session::Quote;
use crab_store::text;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::json;

use super::Piece;
use crate::notebook::{self, Intent, Memory, NoteRef, Person, Relation};
use crate::schedule;
use crate::tool::is_task_done;

const NEAREST: usize = 4;
/// How sure a model must be of a verdict that changes a note.
const SURE: f32 = 0.75;
const MOST_PAIRS: usize = 30;

/// The verdicts of `prompts/compare.md` and `prompts/finished.md`. The first of each changes nothing.
const STANCES: [&str; 3] = ["both", "same", "replaces"];
const STATES: [&str; 3] = ["unrelated", "open", "done"];

#[derive(Deserialize)]
struct Verdicts {
    verdicts: Vec<Verdict>,
}

#[derive(Deserialize)]
struct Verdict {
    pair: usize,
    verdict: String,
}

/// A verdict on each pair of a note and what was said since, in as few calls as the model can take.
async fn judge(
    model: &Asking<'_>,
    name: &str,
    pairs: &[(String, String)],
    choices: &[&'static str],
) -> Result<Vec<&'static str>> {
    let mut all = Vec::new();
    for batch in pairs.chunks(model.profile.batch.min(MOST_PAIRS).min(model.profile.room() / 400).max(1)) {
        let lines: Vec<_> = batch.iter().map(|(note, said)| (line(note), line(said))).collect();
        let pair = json!({ "type": "integer", "minimum": 1, "maximum": batch.len() });
        let verdict = object(json!({ "pair": pair, "verdict": one_of(choices.iter().copied()) }));
        let verdicts = json!({ "type": "array", "items": verdict, "minItems": batch.len(), "maxItems": batch.len() });
        let question = model.question(name, json!({ "pairs": lines }))?;
        let answer = model.held_to::<Verdicts>(question, object(json!({ "verdicts": verdicts }))).await?;
        all.extend((1..=batch.len()).map(|number| {
            let given = answer.value.verdicts.iter().find(|it| it.pair == number && answer.sureness >= SURE);
            *choices.iter().find(|choice| given.is_some_and(|given| given.verdict == **choice)).unwrap_or(&choices[0])
        }));
    }
    Ok(all)
}

/// Whether a note that was replaced had to be.
pub(super) async fn conflicts(model: &Asking<'_>, old: &Note, new: &Note) -> Result<bool> {
    let pair = [(old.statement(), new.statement())];
    Ok(match judge(model, "compare", &pair, &STANCES).await?[0] {
        "replaces" => is_outdated(model, &pair[0].0, &pair[0].1).await?,
        stance => stance == "same",
    })
}

/// A second opinion before a note is replaced. Asked in another way, a model makes other mistakes.
async fn is_outdated(model: &Asking<'_>, old: &str, new: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Opinion {
        old_note: String,
    }
    let detail = json!({ "type": "string", "maxLength": 80 });
    let schema = object(json!({ "old": detail, "new": detail, "old_note": one_of(["still true", "outdated"]) }));
    let question = model.question("confirm", json!({ "old": line(old), "new": line(new) }))?;
    Ok(model.held_to::<Opinion>(question, schema).await?.value.old_note == "outdated")
}

fn line(words: &str) -> String {
    text::clip(&text::one_line(words), 70)
}

#[derive(Deserialize, schemars::JsonSchema)]
pub(super) struct Timing {
    pub is_future: bool,
    /// Such as "1 March"
    pub day: Option<String>,
}

/// When `said` puts `subject`.
pub(super) async fn timing(model: &Asking<'_>, subject: &str, said: &str) -> Result<Timing> {
    let question = model.question("when", json!({ "subject": subject, "said": text::clip(said, 200) }))?;
    Ok(model.structured(question).await?.value)
}

/// Tasks are compared with tasks only, and lessons with lessons.
fn peers(kind: Kind) -> Vec<Kind> {
    match kind {
        Kind::Task | Kind::Reflection => vec![kind],
        _ => vec![Kind::Fact, Kind::Decision, Kind::Goal],
    }
}

fn search(memory: &Memory, kinds: &[Kind], words: &str) -> Result<Vec<Note>> {
    let kinds = kinds.iter().map(Kind::to_string).collect();
    memory.active_notes(&Query { text: words.into(), limit: NEAREST, kinds, ..Query::default() })
}

/// The current notes nearest to these words.
pub(super) fn nearest(memory: &Memory, kind: Kind, words: &str) -> Result<Vec<Note>> {
    search(memory, &peers(kind), words)
}

/// A new home may share no word with the old one, but it is in the same part of the profile.
fn rivals(memory: &Memory, draft: &Draft, people: &[Person], standing: &[Note]) -> Result<Vec<Note>> {
    let words = [&draft.body, &draft.cues.join(" "), draft.quote.as_deref().unwrap_or_default()].join(" ");
    let mut near = nearest(memory, draft.kind, &words)?;
    let is_rival = |note: &&Note| {
        let is_same_part =
            draft.property("profile").is_some_and(|part| note.property("profile").as_ref() == Some(part));
        is_same_part && near.iter().all(|other| other.path != note.path)
    };
    let same_part: Vec<Note> = standing.iter().filter(is_rival).take(NEAREST).cloned().collect();
    near.extend(same_part);
    // What is said of the dentist changes nothing about the wife, though they have one name.
    let relations: Vec<&str> = people.iter().filter_map(|person| person.relation.as_deref()).collect();
    let pages = |note: &Note| {
        note.links("about").into_iter().flat_map(|name| memory.index.notes_named(name)).flatten().collect::<Vec<_>>()
    };
    let is_other =
        |page: &Note| page.text("relation").is_some_and(|its| relations.iter().all(|own| text::overlap(own, its) == 0));
    near.retain(|note| relations.is_empty() || pages(note).is_empty() || !pages(note).iter().all(is_other));
    Ok(near)
}

fn open_items(intents: &mut [Intent]) -> impl Iterator<Item = (&mut Draft, &[Person], &mut Relation)> {
    intents.iter_mut().filter_map(|intent| match intent {
        Intent::Note { draft, people, relation } if *relation == Relation::New => {
            Some((&mut **draft, &people[..], relation))
        }
        _ => None,
    })
}

/// Words that already became a note, by a tool or an earlier learning, make no second one. If the owner has since
/// removed that note, they make none at all.
fn by_quote(piece: &Piece<'_>, intents: &mut Vec<Intent>) -> Result<()> {
    let (store, memory, start) = (piece.store, piece.memory, piece.session.log().header.time);
    let written = notebook::written_from(&store.workspace, &piece.session.id, start)?;
    let mut unwanted = Vec::new();
    for (draft, _, relation) in open_items(intents) {
        let quote = text::normalize(draft.quote.as_deref().unwrap_or_default());
        let same = written.iter().filter(|note| {
            let its = text::normalize(note.text("quote").unwrap_or_default());
            let is_lesson_too = draft.kind == Kind::Reflection && note.text("profile") == Some("preference");
            (peers(draft.kind).contains(&note.kind) || is_lesson_too) && !its.is_empty() && its.contains(&quote)
        });
        if let Some(id) = same.max_by_key(|note| text::overlap(&note.body, &draft.body)).and_then(Note::id) {
            match memory.index.notes_named(id)?.pop() {
                Some(note) => *relation = Relation::Repeats(NoteRef::from(&note)),
                None => unwanted.push(draft.id.clone()),
            }
        }
    }
    intents.retain(|intent| !unwanted.iter().any(|id| id == intent.id()));
    Ok(())
}

/// Sets each new item's relation to the notes. No model is asked if no note is near.
pub(super) async fn with_notes(piece: &Piece<'_>, intents: &mut Vec<Intent>) -> Result<()> {
    if intents.is_empty() {
        return Ok(());
    }
    let (memory, model) = (piece.memory, piece.model);
    let standing = memory.current_index().await?.standing()?;
    by_quote(piece, intents)?;
    let mut items = Vec::new();
    for (draft, people, relation) in open_items(intents) {
        items.push((rivals(memory, draft, people, &standing)?, draft, relation));
    }
    let pairs =
        items.iter().flat_map(|(notes, draft, _)| notes.iter().map(|note| (note.statement(), draft.body.clone())));
    let mut verdicts = judge(model, "compare", &pairs.collect::<Vec<_>>(), &STANCES).await?.into_iter();
    for (notes, draft, relation) in items {
        let judged: Vec<_> = notes.iter().zip(verdicts.by_ref()).collect();
        let with = |stance| judged.iter().filter(move |(_, given)| *given == stance).map(|(note, _)| *note);
        let mut olds = Vec::new();
        for old in with("replaces").collect::<Vec<_>>() {
            olds.extend(is_outdated(model, &old.statement(), &draft.body).await?.then(|| NoteRef::from(old)));
        }
        if olds.is_empty() {
            *relation = with("same").next().map_or(Relation::New, |note| Relation::Repeats(note.into()));
            continue;
        }
        *relation = Relation::Supersedes(olds);
        draft.more.push(("judged_by".into(), Property::text(&model.profile.id)));
        let start = start(piece, draft).await?;
        draft.more.extend(start.map(|day| ("valid_from".into(), Property::Date(day))));
    }
    Ok(())
}

/// The day from which a change holds, if it was told ahead.
async fn start(piece: &Piece<'_>, draft: &Draft) -> Result<Option<Date>> {
    let quote = draft.quote.as_deref().and_then(|words| piece.find(words));
    let Some(quote) = quote.filter(|_| matches!(draft.kind, Kind::Fact | Kind::Decision)) else { return Ok(None) };
    let Timing { is_future, day } = timing(piece.model, &draft.body, &quote.sentence).await?;
    let day = day.filter(|_| is_future);
    Ok(day.and_then(|day| schedule::first_day(&day, draft.created).ok()).filter(|day| *day > draft.created))
}

/// The open tasks and goals that these words end. Each comes with the model's statement of it.
pub(super) async fn finished(piece: &Piece<'_>, endings: &[(Quote, String)]) -> Result<Vec<Intent>> {
    const KINDS: [Kind; 2] = [Kind::Task, Kind::Goal];
    let mut candidates = Vec::new();
    for (quote, statement) in endings {
        let mut near = search(piece.memory, &KINDS, &format!("{} {statement}", quote.sentence))?;
        if near.is_empty() {
            // They may have been told in another language.
            near = piece.memory.index.standing()?.into_iter().filter(|note| KINDS.contains(&note.kind)).collect();
            near.sort_by_key(|note| std::cmp::Reverse(note.dated()));
        }
        candidates.extend(near.into_iter().take(NEAREST).map(|task| (task, quote, statement)));
    }
    let pairs: Vec<_> = candidates.iter().map(|(task, quote, _)| (task.statement(), quote.sentence.clone())).collect();
    let verdicts = judge(piece.model, "finished", &pairs, &STATES).await?;
    let mut done = Vec::new();
    for ((task, quote, statement), state) in candidates.iter().zip(verdicts) {
        // The sentence may tell of other tasks too, which the statement leaves out.
        let said = if statement.is_empty() { &quote.sentence } else { statement };
        if state == "done" && is_task_done(piece.model, &task.statement(), said).await? {
            let day = piece.store.clock.local(quote.time).date();
            done.push(Intent::Finish { id: notebook::new_change_id(), note: NoteRef::from(task), day });
        }
    }
    Ok(done)
}
