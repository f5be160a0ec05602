//! The tools as a model is offered them that first chooses one, and then gives its arguments.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Tools, find};
use crate::notebook::Memory;
use crate::notebook::marked::Marked;
use crab_model::ToolSpec;
use crab_store::Store;

/// Of a server's tools, a model is shown this many to choose among.
const MOST_REMOTE: usize = 12;

/// Something that an owner often wants, and the tool that does it. `prompts/choose.md` explains each.
pub struct Intent {
    pub name: &'static str,
    tool: &'static str,
    /// It takes the shapes of the tool's arguments that have one of these. Without any, it takes every shape.
    keys: &'static [&'static str],
}

const fn intent(name: &'static str, tool: &'static str, keys: &'static [&'static str]) -> Intent {
    Intent { name, tool, keys }
}

/// The key of the shape that has no arguments.
const NOTHING: &str = "";

/// A tool that is not named here is among the [`Tools::other_menu`].
pub const INTENTS: [Intent; 19] = [
    intent("set_reminder", "remind", &["when"]),
    intent("manage_reminders", "remind", &["show", "cancel"]),
    intent("add_task", "task", &["add"]),
    intent("reschedule_task", "task", &["move"]),
    intent("view_tasks", "task", &[NOTHING]),
    intent("complete_task", "finish", &[]),
    intent("edit_list", "checklist", &["add", "tick", "remove"]),
    intent("open_list", "checklist", &["show"]),
    intent("memorize_fact", "remember", &[]),
    intent("forget", "forget", &[]),
    intent("explain_source", "why", &[]),
    intent("undo", "undo", &[]),
    intent("time_zone", "time_zone", &[]),
    intent("write_file", "write_file", &[]),
    intent("read_file", "read_file", &[]),
    intent("folder_contents", "list_dir", &[]),
    intent("shell_command", "exec", &[]),
    intent("search_web", "web_search", &[]),
    intent("fetch_url", "web_fetch", &[]),
];

/// A tool's arguments, narrowed to those that can work now.
#[derive(Default)]
pub struct Form {
    /// The schemas that they may have.
    pub shapes: Vec<Value>,
    /// Lines that tell the model what there is, such as the open tasks.
    pub known: Vec<String>,
    /// The model may find that the tool does not fit after all.
    pub may_decline: bool,
}

impl Form {
    pub(super) fn of(schema: Value) -> Self {
        Self { shapes: vec![schema], ..Self::default() }
    }

    pub(super) fn any_of(shapes: impl IntoIterator<Item = Value>, known: Vec<String>) -> Self {
        Self { shapes: Vec::from_iter(shapes), known, may_decline: false }
    }

    pub(super) fn or_none(self) -> Self {
        Self { may_decline: true, ..self }
    }
}

pub(super) fn text() -> Value {
    json!({"type": "string", "minLength": 1})
}

pub(super) fn some(item: Value) -> Value {
    json!({"type": "array", "items": item, "minItems": 1, "maxItems": 20})
}

/// A line of [`Form::known`], unless there is nothing to list. A marked name can be chosen, but is not shown.
pub(super) fn listed(heading: &str, names: &[String], marked: &Marked) -> Vec<String> {
    let names: Vec<&str> = names.iter().map(String::as_str).filter(|name| !marked.is_in(name)).collect();
    Vec::from_iter((!names.is_empty()).then(|| format!("{heading}: {}", names.join("; "))))
}

impl Tools {
    /// crab's own tools that no intent leads to. A model that chooses has no need to find tools.
    pub fn other_menu(&self) -> Vec<ToolSpec> {
        let specs = self.own.iter().map(|(_, tool)| tool.spec());
        specs.filter(|spec| spec.name != find::NAME && INTENTS.iter().all(|intent| intent.tool != spec.name)).collect()
    }

    /// Those of a server's tools that best fit a request.
    pub async fn remote_menu(&self, store: &Store, server: &str, request: &str) -> Result<Vec<ToolSpec>> {
        let mut specs: Vec<ToolSpec> = self.mcp.of(store, server).await?.iter().map(|tool| tool.spec()).collect();
        specs.sort_by_cached_key(|spec| std::cmp::Reverse(find::fit(request, &spec.name, &spec.description)));
        specs.truncate(MOST_REMOTE);
        Ok(specs)
    }

    /// `choice` is an intent or a tool. An argument that is copied is made of the words of `said`.
    pub async fn form(&self, memory: &Memory, choice: &str, said: &str) -> Result<(ToolSpec, Form)> {
        let intent = INTENTS.iter().find(|intent| intent.name == choice);
        let tool = self.named(&memory.store, intent.map_or(choice, |intent| intent.tool)).await?;
        let (mut form, keys) = (tool.form(memory, said)?, intent.map_or(&[][..], |intent| intent.keys));
        let has = |shape: &Value, key: &str| match shape["properties"].as_object() {
            Some(properties) if key == NOTHING => properties.is_empty(),
            properties => properties.is_some_and(|properties| properties.contains_key(key)),
        };
        form.shapes.retain(|shape| keys.is_empty() || keys.iter().any(|key| has(shape, key)));
        Ok((tool.spec(), form))
    }
}
