//! Setting a reminder: its file, and the receipt for the owner.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crab_store::clock::Clock;
use crab_store::memory::{Property, set_property, title};
use crab_store::text;
use crab_store::workspace::{Workspace, files, stem};

use super::{FOLDER, Rule, properties, read_all, repetition, shown};

/// A reminder that is yet to be written.
pub struct Wish {
    pub text: String,
    pub rule: Rule,
    pub to: Option<String>,
    pub is_job: bool,
    /// It is written after outside content was read.
    pub outside: bool,
}

impl Wish {
    /// Returns the receipt. With an `id`, saving it again adds nothing.
    pub fn save(mut self, workspace: &Workspace, clock: &Clock, id: Option<&str>, has_gateway: bool) -> Result<String> {
        ensure!(!self.text.trim().is_empty(), "a reminder needs a text");
        let past = |start| format!("{} has passed, so no reminder was set", shown(clock, start));
        let never = || self.rule.start().map_or("that time never comes".into(), past);
        let next = self.rule.after(clock.now()).with_context(never)?;
        // Runs before now were never asked for.
        if self.rule.start().is_none_or(|start| start <= clock.now()) {
            self.rule.at = Some(self.rule.local(next));
        }
        let (owners, own_zone) = (clock.zone(), self.rule.zone.iana_name().filter(|_| self.rule.is_pinned));
        let new_id = format!("r{}", text::random_id(8));
        let own = [("id", id.unwrap_or(&new_id)), ("type", "reminder"), ("status", "active")];
        let mut values = Vec::from(own.map(|(name, it)| (name, Property::text(it))));
        values.extend(properties::of(&self.rule).into_iter().map(|(name, it)| (name, Property::Text(it))));
        values.extend(own_zone.map(|name| ("timezone", Property::text(name))));
        values.extend(self.to.as_ref().map(|to| ("to", Property::text(to))));
        values.push(("created", Property::Date(clock.today())));
        values.extend(self.is_job.then_some(("job", Property::Checkbox(true))));
        values.extend(self.outside.then_some(("outside", Property::Checkbox(true))));
        let mut content = format!("---\n---\n{}\n", self.text.trim());
        for (name, value) in values {
            content = set_property(&content, name, Some(&value))?;
        }
        if id.is_none() || read_all(workspace, &owners).0.iter().all(|known| known.id.as_deref() != id) {
            for name in title::numbered(&self.text) {
                let is_taken = |path: PathBuf| text::normalize(&stem(&path)) == text::normalize(&name);
                if !workspace.files_in(FOLDER, "md").any(is_taken)
                    && files::create(&workspace.path(format!("{FOLDER}/{name}.md")), &content)?
                {
                    break;
                }
            }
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
        let warning =
            if has_gateway { "" } else { "\nNo gateway is running. Start `crab gateway`, or it may come late." };
        let (kind, text) = (if self.is_job { "Job" } else { "Reminder" }, text::one_line(&self.text));
        Ok(format!("{kind} set for {} ({zone}){repeats}: {text}{warning}", shown(clock, next)))
    }
}
