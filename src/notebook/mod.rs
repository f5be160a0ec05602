//! The one way in which crab changes memory. Each change is planned, logged, and then made, so it
//! can be finished after a crash, listed, and undone.

mod change;
mod checklist;
pub mod damage;
mod import;
mod intent;
mod kept;
pub mod listing;
pub mod marked;
mod memory;
mod mirror;
mod names;
mod neighbours;
mod people;
mod review;
mod rewrite;
mod save;
mod settle;
mod splice;
mod supersede;
mod undo;
mod unfinished;
mod vault_notes;
mod vault_tasks;
mod why;
mod wording;
mod writer;

use change::all_changes;
pub use change::{Change, Edit, NoteRef, Op, changes, new_change_id, new_import_run, written_from};
pub use checklist::{ListEdit, list_named, lists, open_items, update_list};
pub use import::{Added, Page, PagePlan, Place, SPENDS, SkillFile, add_pages, expect_sessions};
pub use intent::{Intent, carry_out, finish_now};
pub use memory::{Memory, Progress};
pub use mirror::forget_mirror;
pub use people::{Person, PersonEdit, birthday, happened, named_in, person, update_person};
pub use review::{proposal_line, proposed, review};
pub use rewrite::rewrite;
pub use save::{Relation, Saved, keep, save};
pub use settle::{keep_forgotten, settle};
pub use undo::undo;
pub use unfinished::{has_unfinished, unfinished};
pub use vault_notes::{add_to_day, add_to_note, make_note, new_note_path, vault_note};
pub use vault_tasks::{move_task, task_meant, tasks_near, tick_task, update_vault_list, vault_list, vault_tasks};
pub use why::{why_answer, why_note, why_words};
pub use wording::{ItemKind, adds_no_number, is_unfit, quoted, with_deadline};
pub use writer::Notebook;
