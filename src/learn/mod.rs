//! What follows a session: journal, distil, reflect, archive the scratchpad.
//!
//! Each step asks its model about one piece of the transcript at a time and logs the checked
//! result. Only then does it write to the workspace, which it can do twice without harm. So a crash
//! repeats at most the one call that was under way.

mod distill;
mod journal;
mod reflect;
mod sift;
mod transcript;

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::config::Job;
use crate::memory::{Draft, Kind};
use crate::model::{Profile, Progress, Watch};
use crate::notebook;
use crate::services::Services;
use crate::session::{Event, Log, Session, Step};
use crate::workspace::files;
use transcript::Line;

/// The wait after each failure. After the last, only `crab learn` tries again.
const RETRY_AFTER: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_mins(2),
    Duration::from_mins(15),
    Duration::from_hours(1),
    Duration::from_hours(6),
    Duration::from_hours(24),
];

/// When learning this session may next be tried unasked.
pub fn next_try(log: &Log) -> Option<Timestamp> {
    let failures = log.learning_failures();
    match failures.last() {
        Some((time, _)) => RETRY_AFTER.get(failures.len() - 1).map(|wait| *time + *wait),
        None => Some(Timestamp::MIN),
    }
}

/// What a step is given to look at.
struct Piece<'a> {
    services: &'a Services,
    session: &'a Session,
    lines: &'a [Line],
    watch: Watch<'a>,
}

/// Does the steps that are left. After an error the rest is still owed.
pub async fn learn(services: &Services, session: &Session, watch: Watch<'_>) -> Result<()> {
    let quiet = |progress| {
        if !matches!(progress, Progress::Text(_) | Progress::Restart) {
            watch(progress);
        }
    };
    for step in [Step::Journal, Step::Distill, Step::Reflect, Step::Archive] {
        if session.log().is_applied(step) {
            continue;
        }
        let done = async {
            ask(services, session, step, &quiet).await?;
            apply(services, session, step).await?;
            session.append([Event::Applied { step }])
        };
        if let Err(error) = done.await {
            // On a full disk this fails too, and the first cause is the one to tell.
            let _ = session.append([Event::LearnFailed { step, cause: format!("{error:#}") }]);
            return Err(error);
        }
    }
    Ok(())
}

async fn ask(services: &Services, session: &Session, step: Step, watch: Watch<'_>) -> Result<()> {
    let (job, doing) = match step {
        Step::Journal => (Job::Journal, "writing the journal"),
        Step::Distill => (Job::Distill, "distilling notes"),
        Step::Reflect if reflect::is_worthwhile(&session.log()) => (Job::Reflect, "reflecting"),
        Step::Reflect | Step::Archive => return Ok(()),
    };
    // Only the journal may see text written after outside content, and its entry is marked for that.
    let lines = transcript::lines(&session.log(), &services.clock, step == Step::Journal);
    let mut done = session
        .log()
        .events()
        .rev()
        .find_map(|event| match event {
            Event::Learned { step: logged, through, .. } if *logged == step => Some(*through),
            _ => None,
        })
        .unwrap_or_default();
    while done < lines.len() {
        let room = services.router.profiles(job, None)?.iter().map(Profile::room).min().unwrap_or_default();
        let through = done + transcript::fitting(&lines[done..], room);
        let part =
            if through - done < lines.len() { format!(" ({}%)", done * 100 / lines.len()) } else { String::new() };
        watch(Progress::Status(format!("{doing}{part}")));
        let piece = Piece { services, session, lines: &lines[done..through], watch };
        let (model, result) = match step {
            Step::Journal => logged(journal::ask(&piece).await?)?,
            Step::Distill => logged(distill::ask(&piece).await?)?,
            _ => logged(reflect::ask(&piece).await?)?,
        };
        session.append([Event::Learned { step, through, model, result }])?;
        done = through;
    }
    Ok(())
}

fn logged<T: Serialize>((model, result): (String, T)) -> Result<(String, serde_json::Value)> {
    Ok((model, serde_json::to_value(result)?))
}

async fn apply(services: &Services, session: &Session, step: Step) -> Result<()> {
    match step {
        Step::Journal => journal::write(services, &session.log()),
        Step::Distill | Step::Reflect => {
            let drafts = drafts(&session.log(), step);
            for draft in drafts {
                notebook::save(services, &draft).await?;
            }
            Ok(())
        }
        Step::Archive => match services.workspace.scratchpad(&session.id) {
            pad if pad.exists() => {
                files::rename(&pad, &services.workspace.path(format!("scratchpads/archive/{}.md", session.id)))
            }
            _ => Ok(()),
        },
    }
}

fn results<T: DeserializeOwned>(log: &Log, wanted: Step) -> Vec<T> {
    let results = log.events().filter_map(|event| match event {
        Event::Learned { step, result, .. } if *step == wanted => T::deserialize(result).ok(),
        _ => None,
    });
    results.collect()
}

fn drafts(log: &Log, step: Step) -> Vec<Draft> {
    results::<Vec<Draft>>(log, step).concat()
}

impl Piece<'_> {
    /// A draft, if the owner really said `quote`. A small model's `wording` is not used.
    fn draft(&self, model: &Profile, kind: Kind, quote: &str, wording: (&str, &str)) -> Option<Draft> {
        let log = self.session.log();
        let quote = log.find_quote(quote)?;
        let draft = notebook::quoted(self.services, log.id(), kind, &quote, (!model.small).then_some(wording));
        Some(Draft {
            source: Some(self.services.clock.local(log.header.time).date()),
            learned_by: Some(model.id.clone()),
            ..draft
        })
    }

    /// Drops the drafts that hold a secret or say what a note or another draft says.
    async fn keep_new(&self, drafts: Vec<Draft>) -> Result<Vec<Draft>> {
        let mut kept = self::drafts(&self.session.log(), Step::Distill);
        let earlier = kept.len();
        for draft in drafts {
            let is_repeat = kept.iter().any(|other| other.body == draft.body)
                || notebook::repeat_of(self.services, &draft).await?.is_some();
            if !is_repeat && !notebook::holds_secret(self.services, &draft) {
                kept.push(draft);
            }
        }
        Ok(kept.split_off(earlier))
    }
}

/// What came of learning one session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub session: String,
    /// The journal's page.
    pub journal: Option<std::path::PathBuf>,
    pub notes: Vec<(Kind, String)>,
}

impl Report {
    pub fn of(services: &Services, log: &Log) -> Self {
        let steps = [Step::Distill, Step::Reflect].into_iter().filter(|step| log.is_applied(*step));
        let has_entry = log.is_applied(Step::Journal) && log.speech().next().is_some();
        Self {
            session: log.id().into(),
            journal: has_entry.then(|| crate::memory::journal::path(services.clock.local(log.header.time).date())),
            notes: steps.flat_map(|step| drafts(log, step)).map(|draft| (draft.kind, draft.title)).collect(),
        }
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let page = self.journal.as_ref().map(|page| format!("Wrote {}. ", page.display())).unwrap_or_default();
        write!(out, "{page}{}", if self.notes.is_empty() { "No new notes." } else { "Learned:" })?;
        self.notes.iter().try_for_each(|(kind, title)| write!(out, "\n- {kind}: {title}"))
    }
}
