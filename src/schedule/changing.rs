//! Giving a reminder another text or time.

use anyhow::{Context, Result, ensure};
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note, set_property, title};
use crab_store::text;
use crab_store::workspace::{Workspace, files};

use super::{Reminder, Rule, Wish, shown};

pub const CHANGED_MEANWHILE: &str = "that reminder was changed meanwhile, so it was left as it is";
const TIMING: [&str; 7] = ["at", "every", "cron", "times", "except", "until", "timezone"];

/// Without a `rule`, it runs when it did. Returns the receipt.
pub fn change(workspace: &Workspace, clock: &Clock, old: &Reminder, words: &str, rule: Option<Rule>) -> Result<String> {
    let words = words.trim();
    ensure!(!words.is_empty(), "a reminder needs a text");
    let wish = rule.map(|rule| Wish { text: words.into(), rule, to: None, does: old.does, outside: old.outside });
    let timing = wish.map(|mut wish| wish.settle(clock)).transpose()?;
    let path = workspace.path(&old.path);
    files::update(&path, |saved| {
        let mut content = saved.context("that reminder has gone")?.to_owned();
        let note = Note::parse(&old.path, Kind::Task, &content);
        ensure!(note.statement() == old.text, CHANGED_MEANWHILE);
        if words != old.text {
            let head = text::with_lf(&content).lines().take(note.body_line()).collect::<Vec<_>>().join("\n");
            let comments = note.body.strip_prefix(&old.text).unwrap_or_default();
            content = format!("{head}\n{words}{comments}\n");
        }
        for name in TIMING {
            let Some((_, values)) = &timing else { break };
            content = set_property(&content, name, values.iter().find(|it| it.0 == name).map(|it| &it.1))?;
        }
        Ok(Some(content))
    })?;
    let (name, wanted) = (old.name(), title::from_text(words));
    let renamed = path.with_file_name(format!("{wanted}.md"));
    // Its id tells the schedule that it is the same one.
    if old.id.is_some() && name == title::from_text(&old.text) && name != wanted && !renamed.exists() {
        files::rename(&path, &renamed)?;
    }
    let next = timing.map(|(next, _)| format!(", next on {}", shown(clock, next)));
    Ok(format!("Changed: {}{}", text::one_line(words), next.unwrap_or_default()))
}
