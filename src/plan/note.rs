//! Plans as files in `plans/`. One that has ended moves to `plans/done/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crab_store::memory::{Kind, Note, Property, set_property, title};
use crab_store::workspace::{Workspace, files, stem};
use crab_store::{Store, text};
use serde::Serialize;

use super::steps::{self, Step, TIME_FORM, with_line};

pub const FOLDER: &str = "plans";
const DONE_FOLDER: &str = "plans/done";
const MAX_BYTES: u64 = 256 << 10;
/// Each step may be tried, tried again, and tried another way.
const TRIES_A_STEP: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Proposed,
    Active,
    Paused,
    Done,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// Empty in one that the owner wrote, until it starts.
    pub id: String,
    pub status: Status,
    pub goal: String,
    pub steps: Vec<Step>,
    /// US dollars.
    pub budget: f64,
    /// How many tries its steps may take in all.
    pub max_steps: usize,
    pub repository: Option<String>,
    /// The channel for its messages.
    pub to: Option<String>,
    /// A model wrote it after reading outside content.
    pub outside: bool,
}

#[derive(Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub id: String,
    pub cause: String,
}

/// Of the plans that have not been put away. A copy has a longer name than its original, and so comes after it.
pub fn paths(workspace: &Workspace) -> Vec<PathBuf> {
    let mut paths = workspace.pages_outside(FOLDER, DONE_FOLDER);
    paths.sort_by_key(|path| path.as_os_str().len());
    paths
}

pub fn read_all(store: &Store) -> Vec<Result<Plan, Unreadable>> {
    paths(&store.workspace).iter().filter_map(|path| Plan::read(store, path).transpose()).collect()
}

/// The path of the plan with this name or id, or of the only one whose name holds these words. One that has ended comes last.
pub fn find(store: &Store, name: &str) -> Result<PathBuf> {
    let (wanted, current) = (text::normalize(name.trim().trim_matches(['"', '“', '”', '`'])), paths(&store.workspace));
    let done: Vec<PathBuf> = store.workspace.files_in(DONE_FOLDER, "md").collect();
    let own = |path: &PathBuf| text::normalize(&stem(path));
    let tests: [&dyn Fn(&&PathBuf) -> bool; 3] =
        [&|path| own(path) == wanted, &|path| own(path).contains(&wanted), &|path| {
            Plan::read(store, path).is_ok_and(|plan| plan.is_some_and(|plan| plan.id == wanted))
        }];
    for (test, paths) in tests.into_iter().flat_map(|test| [(test, &current), (test, &done)]) {
        match paths.iter().filter(test).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(only.clone()),
            [one, other, ..] => bail!("Which plan do you mean, “{}” or “{}”? Give its name.", stem(one), stem(other)),
        }
    }
    ensure!(!wanted.is_empty(), "There are no plans.");
    bail!("No plan is called “{}”.", name.trim())
}

fn split_outside_comments(line: &str, at: char) -> Option<(&str, &str)> {
    line.split_at_checked(text::replace_comments(line, |comment| " ".repeat(comment.len())).find(at)?)
}

impl Plan {
    /// Nothing for one that is gone, or for the empty file that an editor starts with.
    pub fn read(store: &Store, path: &Path) -> Result<Option<Self>, Unreadable> {
        let whole = store.workspace.path(path);
        let read = || {
            ensure!(whole.metadata()?.len() <= MAX_BYTES, "it is over the limit of {} KiB", MAX_BYTES >> 10);
            text::read(&whole)
        };
        let unreadable =
            |id, error: anyhow::Error| Unreadable { path: path.into(), id, cause: error.root_cause().to_string() };
        let content = files::unless_gone(read()).map_err(|error| unreadable(String::new(), error))?.unwrap_or_default();
        let id = || Note::parse(path, Kind::Task, &content).id().unwrap_or_default().to_owned();
        (!content.trim().is_empty())
            .then(|| Self::parse(store, path, &content))
            .transpose()
            .map_err(|it| unreadable(id(), it))
    }

    /// The same where it must be there.
    pub fn at(store: &Store, path: &Path) -> Result<Self> {
        let plan = Self::read(store, path)
            .map_err(|it| anyhow::anyhow!("{} cannot be understood: {}", path.display(), it.cause))?;
        plan.with_context(|| format!("{} is empty or gone", path.display()))
    }

    /// For stopping a plan whose steps cannot be understood.
    pub fn without_steps(store: &Store, path: &Path) -> Result<Self> {
        Self::with_steps(store, path, &text::read(&store.workspace.path(path))?, || Ok(Default::default()))
    }

    pub fn parse(store: &Store, path: &Path, content: &str) -> Result<Self> {
        Self::with_steps(store, path, content, || steps::read(content, &store.clock))
    }

    fn with_steps(
        store: &Store,
        path: &Path,
        content: &str,
        read: impl Fn() -> Result<(String, Vec<Step>)>,
    ) -> Result<Self> {
        ensure!(content.len() as u64 <= MAX_BYTES, "it is over the limit of {} KiB", MAX_BYTES >> 10);
        let note = Note::parse(path, Kind::Task, content);
        if let Some(problem) = note.yaml_problem() {
            bail!("{problem}");
        }
        let status = match note.text("status").unwrap_or("proposed").to_lowercase().as_str() {
            "proposed" => Status::Proposed,
            "active" | "approved" => Status::Active,
            "paused" => Status::Paused,
            "done" => Status::Done,
            "cancelled" | "canceled" => Status::Cancelled,
            other => bail!("`status: {other}` is not proposed, active, paused, done or cancelled"),
        };
        let id = note.id().unwrap_or_default();
        ensure!(
            id.len() <= 32 && id.bytes().all(|it| it.is_ascii_alphanumeric()),
            "its `id` is not crab's; delete that line"
        );
        let number = |name: &str| {
            let read = |typed: &str| {
                typed.trim_start_matches('$').parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)
            };
            note.text(name)
                .map(|typed| read(typed).with_context(|| format!("`{name}: {typed}` is no number")))
                .transpose()
        };
        let (goal, steps) = if status == Status::Cancelled { read().unwrap_or_default() } else { read()? };
        Ok(Self {
            path: path.into(),
            id: id.into(),
            status,
            goal: if goal.is_empty() { stem(path) } else { goal },
            budget: number("budget")?.unwrap_or(store.config.plans.budget),
            max_steps: number("max_steps")?.map_or(steps.len() * TRIES_A_STEP, |most| most as usize),
            steps,
            repository: note.text("repository").map(String::from),
            to: note.text("to").map(str::to_lowercase),
            outside: note.is_marked(),
        })
    }

    /// The text of a new note.
    pub fn render(&self, store: &Store) -> String {
        let properties = [
            ("id", Some(Property::text(&self.id))),
            ("status", Some(Property::text(self.status))),
            ("created", Some(Property::Date(store.clock.today()))),
            ("budget", Some(Property::text(crab_model::dollars(self.budget)))),
            ("repository", self.repository.clone().map(Property::Text)),
            ("to", self.to.clone().map(Property::Text)),
            (Note::MARK, self.outside.then_some(Property::Checkbox(true))),
        ];
        let lines: Vec<String> =
            properties.into_iter().filter_map(|(name, it)| Some(it?.lines(name))).flatten().collect();
        // As a quotation, so that no line of it can pass for a step.
        let goal: String = title::without_links(&self.goal).lines().map(|line| format!("> {line}\n")).collect();
        let steps: String = self.steps.iter().map(|step| step.render(&self.steps, &store.clock)).collect();
        format!("---\n{}\n---\n{goal}\n{steps}", lines.join("\n"))
    }

    /// Saves it under a free name like `wanted`. Returns it as it reads back.
    pub fn create(&self, store: &Store, wanted: &str) -> Result<Self> {
        let content = store.masker.mask(&self.render(store));
        for name in title::numbered(wanted) {
            let plan = Self::parse(store, &Path::new(FOLDER).join(format!("{name}.md")), &content)?;
            let is_free = !store.workspace.path(DONE_FOLDER).join(format!("{name}.md")).exists();
            if is_free && files::create(&store.workspace.path(&plan.path), &content)? {
                return Ok(plan);
            }
        }
        unreachable!("the names never end")
    }

    pub fn name(&self) -> String {
        stem(&self.path)
    }

    /// What it says of the goal, without the marks of a quotation.
    pub fn aim(&self) -> String {
        self.goal.lines().map(|line| line.trim_start_matches(['>', ' '])).collect::<Vec<_>>().join("\n")
    }

    fn edit(&self, store: &Store, change: impl Fn(&str) -> Result<Option<String>>) -> Result<()> {
        files::update_as_saved(&store.workspace.path(&self.path), |content| content.map_or(Ok(None), &change))
    }

    pub fn set(&self, store: &Store, name: &str, value: impl ToString) -> Result<()> {
        let value = Property::Text(value.to_string());
        self.edit(store, |content| set_property(content, name, Some(&value)).map(Some))
    }

    /// Changes a line of this step as the file has it now, if it still has the step.
    fn edit_step(
        &self,
        store: &Store,
        step: &Step,
        line: fn(&Step) -> Option<usize>,
        change: impl Fn(&str) -> String,
    ) -> Result<()> {
        self.edit(store, |content| {
            let now = steps::read(content, &store.clock)?.1.into_iter().find(|it| it.key() == step.key());
            now.as_ref().and_then(line).map(|number| with_line(content, number, &change)).transpose()
        })
    }

    /// Puts `x` in a step's box if it is done, and `-` if it is left out.
    pub fn mark(&self, store: &Store, step: &Step, mark: char) -> Result<()> {
        self.edit_step(
            store,
            step,
            |it| Some(it.line),
            |line| {
                let parts =
                    split_outside_comments(line, '[').and_then(|(start, rest)| Some((start, rest.split_once(']')?.1)));
                parts.map_or(line.into(), |(start, rest)| format!("{start}[{mark}]{rest}"))
            },
        )
    }

    /// Writes a step's time as the date that it means now.
    pub fn pin_time(&self, store: &Store, step: &Step) -> Result<()> {
        let time = store.clock.local(step.at.unwrap_or_default()).strftime(TIME_FORM).to_string();
        self.edit_step(
            store,
            step,
            |it| it.loose_time,
            |line| format!("{}: {time}", split_outside_comments(line, ':').unwrap_or_default().0),
        )
    }

    pub fn is_put_away(&self) -> bool {
        self.path.starts_with(DONE_FOLDER)
    }

    pub fn put_away(&self, store: &Store) -> Result<()> {
        let wanted = store.workspace.path(DONE_FOLDER).join(self.path.file_name().unwrap_or_default());
        crab_store::memory::erasure::move_aside(&store.workspace.path(&self.path), &wanted).map(drop)
    }

    /// Where its change to a repository is kept.
    pub fn diff_path(&self) -> PathBuf {
        Path::new(FOLDER).join("diffs").join(format!("{}.diff", self.id))
    }
}
