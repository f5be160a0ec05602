//! Ending a try: running its command if it has one, and finding out whether its checks hold.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use crab_model::{Asking, charged_to, object};
use crab_store::config::Job;
use crab_store::session::{Act, Event, ForPlan, Log, Outcome};
use crab_store::text;
use crab_store::workspace::Workspace;
use crab_store::workspace::files::Stamp;
use serde::Deserialize;
use serde_json::json;

use super::desk::Plans;
use crate::agent::unknown_act;
use crate::notebook::Notebook;
use crate::plan::course::{End, Entry, Try, Verdict};
use crate::plan::{Does, Standing, Step};
use crate::sandbox::{self, Process};
use crate::tool::{CATALOG, Disarmer, Pages, quoted};

const OUTPUT_TOKENS: usize = 500;
const RESULT_TOKENS: usize = 8000;
const ACT_TOKENS: usize = 60;
/// A command may take a day, and a test this long.
const TEST_TIME: Duration = Duration::from_mins(30);
const SWEEP_GAP: Duration = Duration::from_secs(5);

pub(super) struct Concluding<'a> {
    pub plans: &'a Plans,
    pub standing: &'a Standing,
    pub attempt: &'a Try,
}

/// What a try did, before any check.
struct Done {
    /// It is `Held` if nothing speaks against that so far.
    end: End,
    /// The calls that it made, and how each went.
    calls: Vec<String>,
}

fn void(end: End) -> End {
    End { verdict: Verdict::Void, text: String::new(), ..end }
}

/// Disarms the pages that a command writes, however the wait for it ends.
struct Sweep<'a>(Pages, &'a Workspace);

impl Sweep<'_> {
    fn now(&self) {
        if let Err(error) = self.0.make_inert(self.1, Disarmer::default) {
            tracing::warn!("a command's pages were not checked: {}", error.root_cause());
        }
    }
}

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        self.now();
    }
}

impl Concluding<'_> {
    /// Nothing if only its checks are left, and the plan is paused. An error means that no model or disk could be had,
    /// and that this is to be tried again.
    pub async fn end(&self) -> Result<Option<End>> {
        let Self { plans, standing, attempt } = *self;
        let (plan, number) = (&standing.plan, attempt.number);
        let step = standing.step_of(attempt).filter(|_| standing.is_wanted(attempt));
        let Done { mut end, calls } = match &attempt.session {
            Some(session) => self.of_session(session)?,
            None => Done { end: End::new(Verdict::Held, ""), calls: Vec::new() },
        };
        let has_command = standing.step_of(attempt).is_some_and(|step| step.does == Does::Run);
        if let Some(worked) = &attempt.worked {
            end = worked.clone();
        } else if attempt.is_launched {
            let text = "Its command was cut short, and I cannot tell how far it got.".into();
            end = End { verdict: Verdict::Blocked, text, ..end };
        } else if end.verdict == Verdict::Held && has_command {
            let Some(step) = step.filter(|_| !attempt.is_halted) else { return Ok(Some(void(end))) };
            plans.record(plan, Entry::Launched { number })?;
            let (is_success, text) = self.run(&step.text, None).await?;
            let verdict = if is_success { Verdict::Held } else { Verdict::Failed };
            end = End { verdict, outside: end.outside || !text.is_empty(), text, ..end };
            plans.record(plan, Entry::Worked { number, end: end.clone() })?;
        } else if end.verdict == Verdict::Held && standing.is_only_paused(attempt) {
            return plans.record(plan, Entry::Worked { number, end }).map(|()| None);
        }
        Ok(Some(match (step, end.verdict) {
            (Some(step), Verdict::Held) => match self.fault(step, &end, &calls).await? {
                Some((text, outside)) => End { verdict: Verdict::Failed, text, outside: end.outside || outside, ..end },
                None => end,
            },
            (Some(_), Verdict::Failed) if !attempt.is_halted => end,
            (_, Verdict::Blocked) => end,
            _ => void(end),
        }))
    }

    fn of_session(&self, session: &str) -> Result<Done> {
        let workspace = &self.plans.store.workspace;
        // A crash came between logging the try and starting it.
        if !Log::open_path(workspace, session).exists() && !Log::finished_path(workspace, session).exists() {
            return Ok(Done { end: End::new(Verdict::Void, ""), calls: Vec::new() });
        }
        let log = Log::find(workspace, session)?;
        let safe = |words: &str| if log.has_read_outside() { Disarmer::default().literal(words) } else { words.into() };
        let named = |act: &Act<'_>| {
            safe(&format!("{} {}", act.call.tool(), text::clip(&act.call.tool_arguments().to_string(), ACT_TOKENS)))
        };
        let all: Vec<Act<'_>> = log.messages().flat_map(|(_, message)| Act::all_in(&log, &message.id)).collect();
        let may_have_changed =
            |act: &&Act<'_>| !CATALOG.only_reads(act.call.tool()) && act.result.is_none_or(|it| !it.error);
        let calls =
            all.iter().map(|act| format!("{}: {}", named(act), if act.has_worked() { "worked" } else { "failed" }));
        let last = log.messages().next_back().map_or("", |(_, message)| &message.id);
        let answer = log
            .turn_of(last)
            .rev()
            .find_map(|it| if let Event::Assistant(said) = it { Some(&*said.text) } else { None });
        let (verdict, text) = match log.outcome(last) {
            _ if let Some(act) = unknown_act(&log) => (
                Verdict::Blocked,
                format!("I was cut off during {}, and cannot tell whether that took effect.", quoted(&safe(&act))),
            ),
            Some(Outcome::Answered) => (Verdict::Held, text::clip(answer.unwrap_or_default(), RESULT_TOKENS)),
            Some(Outcome::Stopped) if self.attempt.is_halted => (Verdict::Void, String::new()),
            Some(Outcome::Stopped) => (Verdict::Blocked, "It was stopped, or refused what it asked for.".into()),
            _ if self.standing.is_out_of_money() => (Verdict::Void, String::new()),
            _ => (
                Verdict::Failed,
                log.notices(last).next_back().unwrap_or("It did not finish.").split(" Say \"").take(1).collect(),
            ),
        };
        let acts = all.iter().filter(may_have_changed).map(named).collect();
        Ok(Done { end: End { verdict, text, acts, outside: log.has_read_outside() }, calls: calls.collect() })
    }

    fn folder(&self) -> PathBuf {
        let store = &self.plans.store;
        if self.standing.course.base.is_some() {
            store.home.worktree(&self.standing.plan.id)
        } else {
            store.workspace.path("files")
        }
    }

    /// Returns whether it succeeded, and the end of its output.
    async fn run(&self, command: &str, limit: Option<Duration>) -> Result<(bool, String)> {
        let (Plans { store, memory, .. }, Standing { plan, course, .. }) = (self.plans, self.standing);
        let is_marked = plan.outside || course.tries.iter().filter_map(|it| it.end.as_ref()).any(|end| end.outside);
        let sweep = (course.base.is_none() && (is_marked || self.attempt.session.is_some()))
            .then(|| Sweep(Pages::now(&store.workspace), &store.workspace));
        let watched = Notebook::open(memory).await?.watch_files()?;
        let process =
            match sandbox::check(store).and_then(|()| Process::start(store, command, self.folder(), false, watched)) {
                Ok(process) => process,
                Err(error) => return Ok((false, format!("{} cannot be run: {error:#}", quoted(command)))),
            };
        let deadline = limit.map_or(jiff::Timestamp::MAX, |limit| store.clock.now() + limit);
        let end = loop {
            tokio::select! {
                end = process.end() => break end,
                () = store.clock.reach(deadline) => break None,
                () = tokio::time::sleep(SWEEP_GAP), if sweep.is_some() => sweep.iter().for_each(Sweep::now),
            }
        };
        // It may print what a model made up, which must not pass for an address that was read somewhere.
        let output = Some(process.output(store, OUTPUT_TOKENS)).filter(|output| !output.is_empty());
        let output = output.map(|output| Disarmer::default().literal(&quoted(&output))).unwrap_or_default();
        Ok(match end {
            Some(end) if end.is_success() => (true, output),
            end => {
                let how = end.map_or("It did not end in time.".into(), |end| end.to_string());
                (false, format!("I ran {}. {how} {output}", quoted(command)))
            }
        })
    }

    fn file(&self, step: &Step, typed: &str) -> Result<PathBuf> {
        let path = Path::new(typed);
        ensure!(
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            "is outside its folder"
        );
        let inside =
            if self.standing.course.base.is_some() { path } else { path.strip_prefix("files").unwrap_or(path) };
        let (path, top) =
            (self.folder().join(inside).canonicalize().unwrap_or_default(), self.folder().canonicalize()?);
        ensure!(path.starts_with(top) && path.is_file(), "does not exist");
        let file = path.metadata()?;
        ensure!(file.len() > 0, "is empty");
        // A command such as make may rightly leave it alone.
        let is_new = step.does == Does::Run || Stamp::from(file).changed() >= self.standing.course.begun_on_disk;
        ensure!(is_new, "has not been written since the plan began");
        Ok(path)
    }

    /// Why the step's checks do not hold, and whether those words are outside content.
    async fn fault(&self, step: &Step, end: &End, calls: &[String]) -> Result<Option<(String, bool)>> {
        let (store, mut files) = (&self.plans.store, Vec::new());
        for typed in &step.files {
            match self.file(step, typed) {
                Ok(path) => files.push((typed, path)),
                Err(cause) => return Ok(Some((format!("The file {} {cause}.", quoted(typed)), false))),
            }
        }
        for test in &step.tests {
            if let (false, cause) = self.run(test, Some(TEST_TIME)).await? {
                return Ok(Some((cause, true)));
            }
        }
        // A step that states no check is held to its own words, and never to its subagent's.
        let is_unchecked = step.does == Does::Work && step.files.is_empty() && step.tests.is_empty();
        let Some(check) = step.check.as_ref().or(is_unchecked.then_some(&step.text)) else { return Ok(None) };
        let mut contents = Vec::new();
        for (typed, path) in files {
            let read = crab_store::document::read_file(&store.home.program, &path, false).await;
            contents.push((typed, store.masker.mask(&read.map(|it| it.text).unwrap_or_default())));
        }
        let outside = end.outside || !contents.is_empty();
        let contents = &contents;
        let values = |room: usize| {
            let share = room / (2 * (contents.len() + 2));
            let files: Vec<_> = contents.iter().map(|(name, text)| (name, text::clip(text.trim(), share))).collect();
            let (calls, answer) = (text::clip(&calls.join("\n"), share), text::clip(&end.text, share));
            json!({ "task": step.text, "check": check, "calls": calls, "files": files, "answer": answer })
        };
        let (values, quiet) = (&values, |_| ());
        let ask = |model| async move {
            let model: Asking<'_> = model;
            let schema =
                object(json!({ "found": { "type": "string", "maxLength": 300 }, "holds": { "type": "boolean" } }));
            let question = model.question("plan-check", values(model.profile.room()))?;
            Ok(model.held_to::<Finding>(question, schema).await?.value)
        };
        // Work that is paid for is checked, whatever is left.
        let account = ForPlan { budget: f64::INFINITY, ..self.standing.account() };
        match charged_to(Some(account), self.plans.router.attempt(Job::Subagent, None, &quiet, ask))
            .await
            .map(|it| it.value)
        {
            Ok(Finding { holds: true, .. }) => Ok(None),
            Ok(Finding { found, .. }) => {
                let found = if outside { Disarmer::default().phrase(&found) } else { found };
                Ok(Some((format!("Its check, “{}”, does not hold: {found}", text::label(check, 60)), outside)))
            }
            Err(failure) if failure.error.may_pass() => Err(failure.into()),
            Err(failure) => Ok(Some((format!("It could not be checked: {failure}"), false))),
        }
    }
}

#[derive(Deserialize)]
struct Finding {
    found: String,
    holds: bool,
}
