//! Setting a reminder: its file, and the receipt for the owner.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crab_store::clock::Clock;
use crab_store::memory::{Property, set_property, title};
use crab_store::text;
use crab_store::workspace::{Workspace, files, stem};
use jiff::Timestamp;

use super::{Alert, Does, FOLDER, Rule, properties, read_all, repetition, shown};

/// The text of a reminder that sends the brief.
pub const BRIEF: &str = "Daily brief";
const NO_GATEWAY: &str = "\nNo gateway is running. Start `crab gateway`, or it may come late.";

/// A reminder that is yet to be written.
pub struct Wish {
    pub text: String,
    pub rule: Rule,
    pub to: Option<String>,
    pub does: Does,
    /// It is written after outside content was read.
    pub outside: bool,
}

impl Wish {
    /// Its next run, and the properties that say when it runs.
    pub(super) fn settle(&mut self, clock: &Clock) -> Result<(Timestamp, Vec<(&'static str, Property)>)> {
        ensure!(!self.text.trim().is_empty(), "a reminder needs a text");
        let past = |start| format!("{} has passed, so no reminder was set", shown(clock, start));
        let never = || self.rule.start().map_or("that time never comes".into(), past);
        let next = self.rule.after(clock.now()).with_context(never)?;
        // Runs before now were never asked for.
        if self.rule.start().is_none_or(|start| start <= clock.now()) {
            self.rule.at = Some(self.rule.local(next));
        }
        let own_zone = self.rule.zone.iana_name().filter(|_| self.rule.is_pinned).map(|name| ("timezone", name.into()));
        let values = properties::of(&self.rule).into_iter().chain(own_zone);
        Ok((next, values.map(|(name, it)| (name, Property::Text(it))).collect()))
    }

    /// Returns the receipt. With an `id`, saving it again adds nothing.
    pub fn save(mut self, workspace: &Workspace, clock: &Clock, id: Option<&str>, has_gateway: bool) -> Result<String> {
        let (next, mut values) = self.settle(clock)?;
        let (owners, own_zone) = (clock.zone(), self.rule.zone.iana_name().filter(|_| self.rule.is_pinned));
        values.extend(self.to.as_ref().map(|to| ("to", Property::text(to))));
        let marks = [("job", self.does == Does::Job), ("brief", self.does == Does::Brief), ("outside", self.outside)];
        values.extend(marks.into_iter().filter(|mark| mark.1).map(|(name, _)| (name, Property::Checkbox(true))));
        if id.is_none() || read_all(workspace, &owners).0.iter().all(|known| known.id.as_deref() != id) {
            create(workspace, clock, id, &self.text, values)?;
        }
        let there = self.rule.local(next);
        let elsewhere = own_zone.filter(|_| there != clock.local(next).datetime());
        let repeats = match (repetition(&self.rule, &owners), elsewhere) {
            (Some(how), _) if self.rule.repeat.is_some() => format!(", then {how}"),
            (Some(how), _) => format!(", {how}"),
            (None, Some(name)) => format!(", which is {} in {name}", there.strftime("%H:%M")),
            (None, None) => String::new(),
        };
        let zone = owners.iana_name().unwrap_or("local time");
        let warning = if has_gateway { "" } else { NO_GATEWAY };
        let (kind, text) = (if self.does != Does::Remind { "Job" } else { "Reminder" }, text::one_line(&self.text));
        Ok(format!("{kind} set for {} ({zone}){repeats}: {text}{warning}", shown(clock, next)))
    }
}

/// Writes a new reminder's file, which is named after its text.
fn create(
    workspace: &Workspace,
    clock: &Clock,
    id: Option<&str>,
    text: &str,
    values: Vec<(&str, Property)>,
) -> Result<()> {
    let new_id = format!("r{}", text::random_id(8));
    let own = [("id", id.unwrap_or(&new_id)), ("type", "reminder"), ("status", "active")];
    let own = own.into_iter().map(|(name, it)| (name, Property::text(it)));
    let mut content = format!("---\n---\n{}\n", text.trim());
    for (name, value) in own.chain(values).chain([("created", Property::Date(clock.today()))]) {
        content = set_property(&content, name, Some(&value))?;
    }
    for name in title::numbered(text) {
        let is_taken = |path: PathBuf| text::normalize(&stem(&path)) == text::normalize(&name);
        if !workspace.files_in(FOLDER, "md").any(is_taken)
            && files::create(&workspace.path(format!("{FOLDER}/{name}.md")), &content)?
        {
            break;
        }
    }
    Ok(())
}

/// Returns the receipt. Saving it again adds nothing.
pub fn save_alert(
    alert: &Alert,
    workspace: &Workspace,
    clock: &Clock,
    to: Option<&str>,
    has_gateway: bool,
) -> Result<String> {
    let values = [("before", Some(alert.before())), ("event", alert.event.clone()), ("to", to.map(String::from))];
    let values = values.into_iter().filter_map(|(name, value)| Some((name, Property::Text(value?))));
    if read_all(workspace, &clock.zone()).0.iter().all(|known| known.alert.as_ref() != Some(alert)) {
        create(workspace, clock, None, &alert.to_string(), values.collect())?;
    }
    let warning = if has_gateway { "" } else { NO_GATEWAY };
    Ok(format!("I will tell you {alert}. /reminders lists this, and cancels it.{warning}"))
}
