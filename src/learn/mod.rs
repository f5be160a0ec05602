//! What follows a session: journal, distil, reflect, archive the scratchpad.
//!
//! Each step asks its model about one piece of the transcript at a time and logs the checked
//! result. Only then does it write to the workspace, which it can do twice without harm. So a crash
//! repeats at most the piece that was under way.

mod distill;
mod estimate;
mod journal;
mod mend;
mod piece;
mod reading;
mod reconcile;
mod reflect;
mod rewrite;
mod tidy;
mod transcript;

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

pub use estimate::Estimate;
pub use mend::mend;
pub use rewrite::rewrite_journal;
pub use tidy::tidy;

use crate::notebook::Memory;
use crate::notebook::{self, Intent, Notebook};
use crab_model::Router;
use crab_model::{Asking, ModelError, Progress, Watch};
use crab_store::Store;
use crab_store::config::Job;
use crab_store::memory::erasure::Erasures;
use crab_store::session::{Event, Log, OPEN_FOLDER, Session, Step};
use crab_store::workspace::Workspace;
use crab_store::workspace::files;
use piece::Piece;

/// The wait after each failure. After the last, only `crab learn` tries again.
const RETRY_AFTER: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_mins(2),
    Duration::from_mins(15),
    Duration::from_hours(1),
    Duration::from_hours(6),
    Duration::from_hours(24),
];

const MOST_TOLD: usize = 6;

/// When learning this session may next be tried unasked.
pub fn next_try(log: &Log) -> Option<Timestamp> {
    let failures = log.learning_failures();
    match failures.last() {
        Some((time, _)) => RETRY_AFTER.get(failures.len() - 1).map(|wait| *time + *wait),
        None => Some(Timestamp::MIN),
    }
}

/// Does the steps that are left. After an error the rest is still owed.
pub async fn learn(memory: &Memory, router: &Router, session: &Session, watch: Watch<'_>) -> Result<()> {
    let quiet = |progress| {
        if !matches!(progress, Progress::Text(_) | Progress::Restart) {
            watch(progress);
        }
    };
    let steps = [Step::Journal, Step::Distill, Step::Reflect, Step::Archive];
    while let Some(step) = steps.into_iter().find(|step| !session.log().is_applied(*step)) {
        if let Err(error) = take_step(memory, router, session, step, &quiet).await {
            // On a full disk this fails too, and the first cause is the one to tell.
            let _ = session.append([Event::LearnFailed { step, cause: format!("{error:#}") }]);
            return Err(error);
        }
    }
    if let Err(error) = rewrite_journal(memory, router, &|entry| entry.into(), &quiet).await {
        tracing::warn!("the journal was not written again: {error:#}");
    }
    Ok(())
}

/// One step, to its end. It does not count if a copy of the log brings more messages meanwhile.
async fn take_step(memory: &Memory, router: &Router, session: &Session, step: Step, watch: Watch<'_>) -> Result<()> {
    let (makes_notes, round) = (memory.store.config.memory.distill, session.log().learning_round());
    let is_current = |log: &Log| log.learning_round() == round;
    match step {
        Step::Journal => {
            ask_each_piece(memory, router, session, step, Job::Journal, watch).await?;
            let entry = journal::entry(&memory.store, &session.log());
            carry_out(memory, session, entry.as_slice()).await?;
        }
        Step::Distill if makes_notes => ask_each_piece(memory, router, session, step, Job::Distill, watch).await?,
        Step::Reflect if makes_notes && reflect::is_worthwhile(&session.log()) => {
            ask_each_piece(memory, router, session, step, Job::Reflect, watch).await?
        }
        Step::Distill | Step::Reflect => {}
        Step::Archive => {
            let people = journal::people(&memory.store, &session.log());
            carry_out(memory, session, people.as_slice()).await?;
            let pad = memory.store.workspace.scratchpad(&session.id);
            if pad.exists() {
                files::rename(&pad, &memory.store.workspace.path(format!("scratchpads/archive/{}.md", session.id)))?;
            }
            let news = news(&memory.store, &session.log())?;
            return session.append_if(is_current, news.into_iter().chain([Event::Applied { step }])).map(drop);
        }
    }
    session.append_if(is_current, [Event::Applied { step }]).map(drop)
}

/// The message that tells the owner's phone what was learned. In the terminal, the command that learns says it.
fn news(store: &Store, log: &Log) -> Result<Option<Event>> {
    let id = format!("learned-{}", log.id());
    let is_old = log.events().any(|event| match event {
        Event::Announcement { id: told, .. } => *told == id,
        event => matches!(event, Event::Relearn),
    });
    if is_old || !store.config.memory.tell || store.config.channels.named(&log.header.conversation.channel).is_err() {
        return Ok(None);
    }
    let mut lines = Report::of(&store.workspace, log)?.0;
    lines.retain(|line| !["Journal", "Confirmed", "Contact"].iter().any(|slight| line.starts_with(slight)));
    let more = lines.len().saturating_sub(MOST_TOLD);
    lines.truncate(MOST_TOLD);
    lines.extend((more > 0).then(|| format!("and {more} more, which /learned lists")));
    let route = log.messages().next_back().and_then(|(_, message)| message.route.clone());
    // A note that waits for review is named after somebody else's words.
    let text = format!("{}\n/undo takes this back.", lines.join("\n"));
    let outside = log.messages().any(|(_, message)| message.outside.is_some())
        || notebook::marked::Marked::read(store).is_in(&text);
    Ok((!lines.is_empty()).then_some(Event::Announcement {
        id,
        text,
        route,
        outside,
        is_last_resort: false,
        choices: Vec::new(),
    }))
}

async fn ask_each_piece<'a>(
    memory: &'a Memory,
    router: &'a Router,
    session: &Session,
    step: Step,
    job: Job,
    watch: Watch<'a>,
) -> Result<()> {
    let (mut lines, mut erasures) = (Vec::new(), None);
    let round = session.log().learning_round();
    let erasures_now = || Some(Erasures::of(&memory.store.workspace).count());
    loop {
        if erasures != erasures_now() {
            erasures = erasures_now();
            lines = current_lines(memory, session, step).await?;
        }
        // Written before the next piece is read, so that it is compared with these notes too.
        let intents = results::<Vec<Intent>>(&session.log(), step).pop().unwrap_or_default();
        carry_out(memory, session, &intents).await?;
        let done = progress(&session.log(), step);
        if done >= lines.len() {
            return Ok(());
        }
        let part = if done > 0 { format!(" ({}%)", done * 100 / lines.len()) } else { String::new() };
        let doing = match step {
            Step::Journal => "writing the journal",
            Step::Distill => "distilling notes",
            _ => "reflecting",
        };
        watch(Progress::Status(format!("{doing}{part}")));
        let (before, rest) = lines.split_at(done);
        let ask = |model: Asking<'a>| async move {
            let lines = &rest[..transcript::fitting(rest, &model.profile, step)];
            let piece = Piece { store: &memory.store, memory, session, before, lines, model: &model };
            let result = match step {
                Step::Journal => json!(journal::ask(&piece).await?),
                Step::Distill => json!(distill::ask(&piece).await?),
                _ => json!(reflect::ask(&piece).await?),
            };
            Ok::<_, ModelError>(Event::Learned {
                step,
                through: done + lines.len(),
                model: model.profile.id.clone(),
                result,
            })
        };
        let learned = router.attempt(job, None, watch, ask).await?.value;
        // Another home may have forgotten what the model was reading. The piece is then read again.
        if erasures == erasures_now() && !session.append_if(|log| log.learning_round() == round, [learned])? {
            return Ok(());
        }
    }
}

/// The transcript, without what any home has forgotten so far.
async fn current_lines(memory: &Memory, session: &Session, step: Step) -> Result<Vec<transcript::Line>> {
    if Erasures::of(&memory.store.workspace).name_log(&std::path::Path::new(OPEN_FOLDER).join(&session.id)) {
        notebook::keep_forgotten(&Notebook::open(memory).await?)?;
        session.refresh()?;
    }
    Ok(transcript::lines(&session.log(), step))
}

async fn carry_out(memory: &Memory, session: &Session, intents: &[Intent]) -> Result<()> {
    if intents.is_empty() {
        return Ok(());
    }
    let (run, start) = run_of(&session.log());
    notebook::carry_out(&Notebook::open(memory).await?.for_session(&session.id).in_run(&run), intents, start)
}

/// The name under which `undo` knows this learning, and a time before any of its changes.
fn run_of(log: &Log) -> (String, Timestamp) {
    let again = log.events().filter(|event| matches!(event, Event::Relearn)).count();
    let run = if again == 0 { log.id().into() } else { format!("{}+{again}", log.id()) };
    let first_result = log.entries().iter().find(|entry| matches!(entry.event, Event::Learned { .. }));
    // A day's margin, in case the clock was set back meanwhile.
    (run, first_result.map_or(log.header.time, |entry| entry.time) - Duration::from_hours(24))
}

/// How many lines of the transcript a step has results for.
fn progress(log: &Log, wanted: Step) -> usize {
    let through = log.this_learning().iter().rev().find_map(|entry| match entry.event {
        Event::Learned { step, through, .. } if step == wanted => Some(through),
        _ => None,
    });
    through.unwrap_or_default()
}

fn results<T: DeserializeOwned>(log: &Log, wanted: Step) -> Vec<T> {
    let results = log.this_learning().iter().filter_map(|entry| match &entry.event {
        Event::Learned { step, result, .. } if *step == wanted => T::deserialize(result).ok(),
        _ => None,
    });
    results.collect()
}

/// What came of learning one session: a line for each change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report(pub Vec<String>);

impl Report {
    pub fn of(workspace: &Workspace, log: &Log) -> Result<Self> {
        let (run, start) = run_of(log);
        let changes = notebook::changes(workspace).lately(start)?.into_iter().map(|record| record.value);
        Ok(Self(
            changes
                .filter(|change| change.run == run && change.id != journal::people_id(log))
                .map(|change| change.summary)
                .collect(),
        ))
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let has_notes = self.0.iter().any(|line| !line.starts_with("Journal"));
        let lines: Vec<&str> =
            self.0.iter().map(String::as_str).chain((!has_notes).then_some("No new notes.")).collect();
        out.write_str(&lines.join("\n"))
    }
}
