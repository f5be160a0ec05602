//! crab's own tools: a file for each, and a row in the table.

mod agenda;
mod brief;
mod change_identity;
mod checklist;
mod contacts;
mod draft_skill;
mod edit_file;
mod event;
mod event_alert;
mod exec;
mod find_tool;
mod finish;
mod forget;
mod list_dir;
mod mail;
mod message;
mod note;
mod person;
mod plan;
mod process;
mod read_file;
mod remember;
mod remind;
mod save_knowledge;
mod scratchpad;
mod search_memory;
mod send_file;
mod skill;
mod spawn;
mod subagents;
mod task;
mod time_zone;
pub(super) mod undo;
mod web_fetch;
mod web_search;
mod why;
mod write_file;
mod write_mail;

use std::sync::{Arc, LazyLock};

use super::Tool;
use super::catalog::Offered::{self, Always, OnDemand, WithRoom};
use super::catalog::{Catalog, Row};

/// In the order in which a model is shown them. The number orders their intents, and is 0 for a tool that has none.
fn table() -> Vec<(Offered, u8, Arc<dyn Tool>)> {
    vec![
        (Always, 0, Arc::new(search_memory::SearchMemory)),
        (Always, 5, Arc::new(remember::Remember)),
        (WithRoom, 1, Arc::new(remind::Remind)),
        (WithRoom, 2, Arc::new(task::Tasks)),
        (WithRoom, 3, Arc::new(finish::Finish)),
        (WithRoom, 4, Arc::new(checklist::Checklist)),
        (WithRoom, 6, Arc::new(forget::Forget)),
        (WithRoom, 7, Arc::new(why::Why)),
        (WithRoom, 8, Arc::new(undo::Undo)),
        (WithRoom, 11, Arc::new(read_file::ReadFile)),
        (WithRoom, 10, Arc::new(write_file::WriteFile)),
        (WithRoom, 0, Arc::new(edit_file::EditFile)),
        (WithRoom, 12, Arc::new(list_dir::ListDir)),
        (WithRoom, 13, Arc::new(exec::Exec)),
        (WithRoom, 14, Arc::new(web_search::Search)),
        (WithRoom, 15, Arc::new(web_fetch::Fetch)),
        (Always, 0, Arc::new(find_tool::FindTool)),
        (OnDemand, 4, Arc::new(note::OwnNote)),
        (OnDemand, 4, Arc::new(agenda::Agenda)),
        (OnDemand, 4, Arc::new(event::Events)),
        (OnDemand, 4, Arc::new(event_alert::EventAlert)),
        (OnDemand, 4, Arc::new(brief::DailyBrief)),
        (OnDemand, 4, Arc::new(contacts::Contacts)),
        (OnDemand, 4, Arc::new(mail::Mail)),
        (OnDemand, 4, Arc::new(write_mail::WriteMail)),
        (OnDemand, 0, Arc::new(person::People)),
        (OnDemand, 0, Arc::new(scratchpad::Scratchpad)),
        (OnDemand, 9, Arc::new(time_zone::MoveZone)),
        (OnDemand, 0, Arc::new(save_knowledge::SaveKnowledge)),
        (OnDemand, 0, Arc::new(message::Message)),
        (OnDemand, 12, Arc::new(send_file::SendFile)),
        (OnDemand, 0, Arc::new(spawn::Spawn)),
        (OnDemand, 0, Arc::new(subagents::Subagents)),
        (OnDemand, 16, Arc::new(plan::Plans)),
        (OnDemand, 0, Arc::new(process::Background)),
        (OnDemand, 0, Arc::new(skill::LoadSkill)),
        (OnDemand, 0, Arc::new(draft_skill::DraftSkill)),
        (OnDemand, 0, Arc::new(change_identity::ChangeIdentity)),
    ]
}

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let rows = table().into_iter().map(|(offered, intents_at, tool)| Row { offered, intents_at, about: tool.about() });
    Catalog(rows.collect())
});

pub(super) fn named(name: &str) -> Option<Arc<dyn Tool>> {
    let at = CATALOG.0.iter().position(|row| row.about.spec.name == name)?;
    Some(table().swap_remove(at).2)
}
