//! Reminders as files in `reminders/`. A finished one moves to `reminders/done/`, which is not read again.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note, Property, erasure, set_property};
use crab_store::text;
use crab_store::workspace::{Workspace, files, stem};
use jiff::{Timestamp, tz::TimeZone};

use super::{Alert, Rule, properties};

/// That of a job's conversation.
pub const CHANNEL: &str = "schedule";
pub const FOLDER: &str = "reminders";
const DONE_FOLDER: &str = "reminders/done";

/// What happens when a reminder is due. All but the first need a gateway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Does {
    Remind,
    /// Its text is a prompt, to be run as a turn.
    Job,
    Brief,
}

impl Does {
    pub fn job_if(is_job: bool) -> Self {
        if is_job { Self::Job } else { Self::Remind }
    }
}

#[derive(Clone, Debug)]
pub struct Reminder {
    /// Relative to the workspace.
    pub path: PathBuf,
    pub id: Option<String>,
    pub text: String,
    pub rule: Rule,
    pub to: Option<String>,
    pub does: Does,
    /// With one, its rule has no runs.
    pub alert: Option<Alert>,
    /// A model wrote it after reading outside content, so its text is outside content too.
    pub outside: bool,
    /// When its file was last saved.
    pub saved: Timestamp,
    /// The start of the day on which it was made, which a copy of the file keeps.
    pub created: Option<Timestamp>,
}

#[derive(Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub cause: String,
}

/// The active reminders by path, and the files that cannot be understood.
pub fn read_all(workspace: &Workspace, zone: &TimeZone) -> (Vec<Reminder>, Vec<Unreadable>) {
    let paths = || workspace.pages_outside(FOLDER, DONE_FOLDER);
    loop {
        let (listed, mut reminders, mut unreadable) = (paths(), Vec::new(), Vec::new());
        for path in &listed {
            match files::unless_gone(Reminder::read(workspace, path, zone)) {
                Ok(reminder) => reminders.extend(reminder.flatten()),
                Err(error) => {
                    unreadable.push(Unreadable { path: path.clone(), cause: format!("{:#}", error.root_cause()) })
                }
            }
        }
        // One that was renamed meanwhile must not pass for deleted, or it would lose track of its runs.
        if reminders.len() + unreadable.len() == listed.len() || paths() == listed {
            return (reminders, unreadable);
        }
    }
}

pub(super) fn saved(workspace: &Workspace, path: &Path) -> Result<Timestamp> {
    Ok(workspace.path(path).metadata()?.modified()?.try_into()?)
}

impl Reminder {
    /// Nothing for one that is finished, or for the empty file that an editor starts with.
    fn read(workspace: &Workspace, path: &Path, zone: &TimeZone) -> Result<Option<Self>> {
        let Some(content) = workspace.read(path)?.filter(|content| !content.trim().is_empty()) else { return Ok(None) };
        let note = Note::parse(path, Kind::Task, &content);
        if let Some(problem) = note.yaml_problem() {
            bail!("{problem}{}", if content.contains(": *") { " (put the value of `cron` in quotes)" } else { "" });
        }
        match note.text("status").unwrap_or("active").to_lowercase().as_str() {
            "active" | "open" | "todo" => {}
            "done" | "cancelled" | "canceled" | "paused" => return Ok(None),
            other => bail!("`status: {other}` is not active, paused, done or cancelled"),
        }
        let alert = Alert::of(&note)?;
        let rule = if alert.is_some() { Rule::new(None, None, zone) } else { properties::rule_in(&note, zone)? };
        let saved = saved(workspace, path)?;
        let endless = Rule { until: None, ..rule.clone() };
        ensure!(rule.repeat.is_none() || endless.after(saved).is_some(), "its time never comes");
        let to = note.text("to").map(str::to_lowercase);
        let channels = [crab_channels::names(), vec!["terminal"]].concat();
        ensure!(to.as_deref().is_none_or(|to| channels.contains(&to)), "`to` is not one of {}", channels.join(", "));
        Ok(Some(Self {
            path: path.into(),
            id: note.id().map(String::from),
            text: note.statement(),
            rule,
            to,
            does: if note.is_checked("brief") { Does::Brief } else { Does::job_if(note.is_checked("job")) },
            alert,
            outside: note.is_checked("outside"),
            saved,
            created: note.date("created").and_then(|day| Some(day.to_zoned_datetime(zone.clone()).ok()?.timestamp())),
        }))
    }

    pub fn name(&self) -> String {
        stem(&self.path)
    }

    /// Whether its file has been saved or moved since this was read.
    pub fn is_outdated(&self, workspace: &Workspace) -> bool {
        saved(workspace, &self.path).ok() != Some(self.saved)
    }

    /// Gives it its last status, and moves it out of the way. Returns where to.
    pub fn finish(&self, workspace: &Workspace, status: &str) -> Result<PathBuf> {
        refile(workspace, &self.path, status, &Path::new(DONE_FOLDER).join(self.path.file_name().unwrap_or_default()))
    }
}

/// Brings back one that was finished too early, unless the owner has removed it or changed its status.
pub(super) fn reopen(workspace: &Workspace, done: &Path, active: &Path) -> Result<()> {
    let Ok(Some(content)) = workspace.read(done) else { return Ok(()) };
    // One that is active was being brought back at a crash.
    if matches!(Note::parse(done, Kind::Task, &content).text("status"), Some("done" | "active")) {
        refile(workspace, done, "active", active)?;
    }
    Ok(())
}

/// Makes the reminder of this name in `reminders/done` active again.
pub fn bring_back(workspace: &Workspace, name: &str) -> Result<()> {
    let done = workspace.files_in(DONE_FOLDER, "md").find(|path| stem(path) == name);
    let Some(done) = done else { bail!("no finished reminder is called “{name}”") };
    refile(workspace, &done, "active", &Path::new(FOLDER).join(format!("{name}.md"))).map(drop)
}

/// Sets a file's status and moves it to `wanted`, with a number if that name is taken. Returns where it lies.
fn refile(workspace: &Workspace, from: &Path, status: &str, wanted: &Path) -> Result<PathBuf> {
    let (from, status) = (workspace.path(from), Property::text(status));
    files::update(&from, |text| text.map(|text| set_property(text, "status", Some(&status))).transpose())?;
    let moved = erasure::move_aside(&from, &workspace.path(wanted))?;
    Ok(wanted.with_file_name(moved.file_name().unwrap_or_default()))
}

/// Cancels the reminder with this name or id. Returns the receipt.
pub fn cancel(workspace: &Workspace, clock: &Clock, name: &str) -> Result<String> {
    let all = read_all(workspace, &clock.zone()).0;
    let is_named =
        |it: &&Reminder| it.id.as_deref() == Some(name) || text::normalize(&it.name()) == text::normalize(name);
    let [only] = all.iter().filter(is_named).collect::<Vec<_>>()[..] else {
        let names: Vec<String> = all.iter().map(Reminder::name).collect();
        bail!("“{name}” is not one reminder's name. They are: {names:?}");
    };
    only.finish(workspace, "cancelled").map(|_| format!("Cancelled: {}", only.name()))
}
