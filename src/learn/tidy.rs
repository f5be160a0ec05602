//! A look over memory as a whole, once enough has changed. It makes one call. Apart from merging
//! repeats, all that it finds waits for the owner's review. A model that cannot take that many notes at once is not asked.

use anyhow::Result;
use crab_model::{Answer, Message, Profile, Progress, Request, Router, Watch};
use crab_store::config::Job;
use crab_store::memory::{Draft, Kind, Note, Origin, Property, Status, journal, title};
use crab_store::workspace::{StateLog, Workspace};
use crab_store::{Store, text};
use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::reconcile::nearest;
use crate::notebook::{self, Edit, Intent, Memory, Notebook, Relation};

/// New notes since the last pass that make another worth its cost.
const ENOUGH_NOTES: usize = 20;
const MOST_TOKENS: usize = 6000;
/// Of each sort of finding, so that one pass cannot flood the review queue.
const MOST_FINDINGS: usize = 5;

/// A line of `state/tidy`. A pass is logged before its call, so that one which fails is not tried for ever.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Pass {
    Started,
    Decided { run: String, intents: Vec<Intent> },
    Applied,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Findings {
    repeats: Vec<Pair>,
    contradictions: Vec<Pair>,
    patterns: Vec<Pattern>,
    identity: Vec<IdentityChange>,
}

#[derive(Deserialize, JsonSchema)]
struct Pair {
    first: usize,
    second: usize,
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct Pattern {
    statement: String,
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct IdentityChange {
    file: IdentityFile,
    line: String,
    instead_of: Option<String>,
    reason: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum IdentityFile {
    Soul,
    User,
}

/// Returns a line for each change, and none if no pass was due.
pub async fn tidy(memory: &Memory, router: &Router, watch: Watch<'_>) -> Result<Vec<String>> {
    let Store { workspace, clock, config, .. } = &*memory.store;
    let passes = StateLog::<Pass>::new(workspace, "tidy");
    let last = passes.last(|_| true)?;
    let since = last.as_ref().map_or(Timestamp::MIN, |last| last.time);
    let (run, intents) = match last.map(|last| last.value) {
        Some(Pass::Decided { run, intents }) => (run, intents),
        _ => {
            let models = router.profiles(Job::Reflect, None)?;
            if models[0].batch < ENOUGH_NOTES || !config.memory.distill {
                return Ok(Vec::new());
            }
            let fresh = fresh_notes(workspace, since)?;
            if fresh.len() < ENOUGH_NOTES {
                return Ok(Vec::new());
            }
            watch(Progress::Status("tidying memory".into()));
            passes.append(clock.now(), Pass::Started)?;
            let budget = MOST_TOKENS.min(Profile::least_room(&models) * 2 / 5);
            let (run, intents) = (format!("tidy-{}", text::random_id(4)), decide(memory, router, fresh, budget).await?);
            passes.append(clock.now(), Pass::Decided { run: run.clone(), intents: intents.clone() })?;
            (run, intents)
        }
    };
    notebook::carry_out(&Notebook::open(memory).await?.in_run(&run), &intents, since)?;
    passes.append(clock.now(), Pass::Applied)?;
    let changes = notebook::changes(workspace).since(since)?.into_iter().map(|record| record.value);
    Ok(changes.filter(|change| change.run == run).map(|change| change.summary).collect())
}

/// The active notes made after `since`, newest first.
fn fresh_notes(workspace: &Workspace, since: Timestamp) -> Result<Vec<Note>> {
    let changes = notebook::changes(workspace).since(since)?.into_iter().rev().filter(|record| record.time > since);
    let created = changes.flat_map(|record| record.value.ops).filter(|op| matches!(op.edit, Edit::Create { .. }));
    let notes = created.filter_map(|op| Note::read(workspace, &op.path).ok());
    Ok(notes.filter(|note| Kind::ATOMIC.contains(&note.kind) && note.status() == Status::Active).take(200).collect())
}

async fn decide(memory: &Memory, router: &Router, fresh: Vec<Note>, budget: usize) -> Result<Vec<Intent>> {
    memory.current_index().await?;
    let workspace = &memory.store.workspace;
    let line = |note: &Note| {
        let statement = text::clip(&text::one_line(&note.statement()), 60);
        format!("{}, {}: {statement}", note.dated().unwrap_or_default(), note.kind)
    };
    let (mut notes, mut spent) = (Vec::<Note>::new(), 0);
    for note in fresh {
        let near = nearest(memory, note.kind, &note.statement())?;
        for note in [note].into_iter().chain(near.into_iter().take(3)) {
            if spent < budget && !note.is_marked() && notes.iter().all(|other| other.path != note.path) {
                spent += text::tokens(&line(&note));
                notes.push(note);
            }
        }
    }
    let own_file =
        |name: &str| anyhow::Ok(text::clip(&Note::prose_of(&workspace.read(name)?.unwrap_or_default()), budget / 6));
    let values = json!({
        "notes": notes.iter().map(line).collect::<Vec<_>>(),
        "journal": text::clip(&recent_journal(workspace), budget / 2),
        "soul": own_file("SOUL.md")?,
        "user": own_file("USER.md")?,
    });
    let build = |_: &Profile| {
        Ok(Request { messages: vec![Message::user(workspace.prompt("tidy", &values)?)], ..Request::default() })
    };
    let Answer { value, profile } = router.structured::<Findings>(Job::Reflect, &build, &|_| ()).await?;
    let is_able = profile.batch >= ENOUGH_NOTES;
    Ok(if is_able { intents(memory.store.clock.today(), &profile, &notes, value) } else { Vec::new() })
}

/// Newest first, without what was written after reading outside content.
fn recent_journal(workspace: &Workspace) -> String {
    let mut pages: Vec<_> = workspace.files_in(Kind::Journal.folder(), "md").collect();
    pages.sort();
    let pages = pages.iter().rev().take(14).filter_map(|path| Note::read(workspace, path).ok());
    let sections = pages.flat_map(|page| {
        let sections = journal::sections(&page.body).into_iter().filter(|section| !section.outside);
        sections.map(move |section| format!("{}: {}\n", page.name(), text::clip(&text::one_line(&section.text), 80)))
    });
    sections.collect()
}

fn intents(today: Date, model: &Profile, notes: &[Note], findings: Findings) -> Vec<Intent> {
    let by_age = |pair: &Pair| {
        let [first, second] = [pair.first, pair.second].map(|number| notes.get(number.checked_sub(1)?));
        let (first, second) = first.zip(second).filter(|_| pair.first != pair.second)?;
        Some(if first.dated() <= second.dated() { (first, second) } else { (second, first) })
    };
    let proposal = |kind: Kind, body: &str, reason: &str| Draft {
        status: Status::Proposed,
        origin: Origin::Assistant,
        learned_by: Some(model.id.clone()),
        more: vec![("reason".into(), Property::Text(text::one_line(reason)))],
        ..Draft::new(kind, &title::without_links(&text::one_line(body)), today)
    };
    let merges = findings.repeats.iter().filter_map(by_age).map(|(older, newer)| Intent::Merge {
        id: notebook::new_change_id(),
        keep: older.into(),
        repeat: newer.into(),
    });
    // Accepting it keeps the newer statement alone. The owner may edit it first, or reject it and keep both.
    let contradictions = findings.contradictions.iter().filter_map(|pair| {
        let (older, newer) = by_age(pair)?;
        let mut draft = proposal(newer.kind, &newer.statement(), &pair.reason);
        draft.quote = newer.text("quote").map(String::from);
        let relation = Relation::Supersedes(vec![older.into(), newer.into()]);
        Some(Intent::Note { draft: Box::new(draft), people: Vec::new(), relation })
    });
    let patterns = findings.patterns.iter().map(|pattern| proposal(Kind::Fact, &pattern.statement, &pattern.reason));
    let identity = findings.identity.iter().map(|change| {
        let mut draft = proposal(Kind::Reflection, &change.line, &change.reason);
        let file = if matches!(change.file, IdentityFile::Soul) { "SOUL" } else { "USER" };
        draft.more.push(("changes".into(), Property::Text(title::link(file))));
        let old = change.instead_of.as_deref().map(str::trim).filter(|old| !old.is_empty());
        draft.more.extend(old.map(|old| ("instead_of".into(), Property::text(old))));
        draft
    });
    let proposals =
        patterns.take(MOST_FINDINGS).chain(identity.take(MOST_FINDINGS)).filter(|draft| !draft.body.is_empty());
    merges.chain(contradictions.take(MOST_FINDINGS)).chain(proposals.map(Intent::note)).collect()
}
