//! What the owner is told of a learning.

use anyhow::Result;
use crab_store::Store;
use crab_store::session::{Conversation, Event, Log};
use crab_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::journal;
use super::logged::run_of;
use crate::notebook;
use crate::notebook::marked::Marked;

const MOST_TOLD: usize = 6;

/// What came of learning one session: a line for each change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report(pub Vec<String>);

impl Report {
    pub fn of(workspace: &Workspace, log: &Log) -> Result<Self> {
        let (run, start) = run_of(log);
        let changes = notebook::changes(workspace).lately(start)?.into_iter().map(|record| record.value);
        let own = changes.filter(|change| change.run == run && change.id != journal::people_id(log));
        Ok(Self(own.map(|change| change.summary).collect()))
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

/// The message that tells the owner's phone or page what was learned. In the terminal, the command that learns says it.
pub(super) fn news(store: &Store, log: &Log) -> Result<Option<Event>> {
    let id = format!("learned-{}", log.id());
    let is_old = log.events().any(|event| match event {
        Event::Announcement { id: told, .. } => *told == id,
        event => matches!(event, Event::Relearn),
    });
    let conversation = &log.header.conversation;
    let is_heard = *conversation == Conversation::page() || store.config.channels.named(&conversation.channel).is_ok();
    if is_old || !store.config.memory.tell || !is_heard {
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
    let outside = log.messages().any(|(_, message)| message.outside.is_some()) || Marked::read(store).is_in(&text);
    let news = Event::Announcement { id, text, route, outside, is_last_resort: false, choices: Vec::new(), file: None };
    Ok((!lines.is_empty()).then_some(news))
}
