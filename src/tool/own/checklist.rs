//! Reads or changes a list.

use anyhow::{Context, Result};
use crab_model::{object, one_of, words_of};
use crab_store::memory::{Note, Origin};
use crab_store::workspace::stem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::{self, ListEdit, Memory, listing};
use crate::tool::{
    About, Call, Effect, Form, Keeps, KeptIn, Links, Output, Permit, Settles, Tool, and, form, given, notes, quoted,
    quoted_all,
};

pub struct Checklist;

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    /// Leave out to see all lists
    #[serde(alias = "new_list", alias = "show")]
    name: Option<String>,
    add: Option<Vec<String>>,
    tick: Option<Vec<String>>,
    remove: Option<Vec<String>>,
}

impl ListArguments {
    fn edit(&self) -> Option<ListEdit> {
        let [add, tick, remove] = [&self.add, &self.tick, &self.remove].map(|items| items.clone().unwrap_or_default());
        (add.len() + tick.len() + remove.len() > 0).then_some(ListEdit { add, tick, remove })
    }
}

#[async_trait::async_trait]
impl Tool for Checklist {
    fn about(&self) -> About {
        About {
            intents: &[("edit_list", &["add", "tick", "remove"]), ("open_list", &["show"])],
            names_notes: true,
            links: Links::InNotes,
            settles: Settles::TasksNamed,
            keeps: Some(Keeps { argument: "add", folder: "lists", file: KeptIn::Any }),
            ..About::new::<ListArguments>("checklist", "Read or change a list, such as Shopping.")
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let lists = notebook::lists(&memory.store.workspace);
        let mut names: Vec<String> = lists.iter().map(Note::name).collect();
        let mut shapes = vec![object(json!({ "new_list": form::text(), "add": form::some(words_of(said)) }))];
        shapes.push(object(json!({ "show": if names.is_empty() { form::text() } else { one_of(&names) } })));
        if !names.is_empty() {
            shapes.push(object(json!({ "name": one_of(&names), "add": form::some(words_of(said)) })));
        }
        for list in lists.iter().filter(|list| !notebook::open_items(list).is_empty()) {
            let (name, items) = (one_of([list.name()]), form::some(one_of(notebook::open_items(list))));
            shapes.extend(["tick", "remove"].map(|act| object(json!({ "name": name, act: items }))));
        }
        for task in notebook::tasks_near(memory, said, notes::MOST_NEAR)? {
            let note = stem(&task.path);
            shapes.push(object(json!({ "name": one_of([&note]), "tick": form::some(one_of([task.text])) })));
            names.extend(Some(note).filter(|note| !names.contains(note)));
        }
        Ok(Form::any_of(shapes, memory, "Lists", &names))
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![call.parse::<ListArguments>()?.edit().map_or(Effect::Read, |_| call.arranging())])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let arguments: ListArguments = call.parse()?;
        let ListEdit { add, tick, remove } = arguments.edit().unwrap_or_default();
        let parts = [("add", add), ("tick", tick), ("remove", remove)];
        let changes =
            and(parts.map(|(verb, items)| (!items.is_empty()).then(|| format!("{verb} {}", quoted_all(&items)))));
        let list = given(arguments.name).map_or("your lists".into(), |name| format!("the list {}", quoted(&name)));
        Ok(changes.map_or(format!("read {list}"), |changes| format!("{changes} on {list}")))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (arguments, workspace) = (call.parse::<ListArguments>()?, &call.store.workspace);
        let (edit, name) = (arguments.edit(), given(arguments.name));
        if let Some(mut edit) = edit {
            let name = name.context("nothing was changed: name the list")?;
            let is_new = notebook::list_named(workspace, &name).is_none();
            if is_new && let Some(list) = notebook::vault_list(call.memory, &name)? {
                let kept: Vec<(String, bool)> = edit.add.iter().map(|item| call.kept_in_vault(item)).collect();
                let is_marked = kept.iter().any(|(_, is_marked)| *is_marked);
                edit.add = kept.into_iter().map(|(item, _)| item).collect();
                let receipt = notebook::update_vault_list(&call.notebook().await?, &list, &edit)?;
                return Ok(Output::receipts(vec![receipt], is_marked));
            }
            let (name, mut is_marked) = if is_new { call.kept(&name) } else { (name, false) };
            let origin = if is_marked { Origin::Outside } else { Origin::Owner };
            for item in edit.add.iter_mut().filter(|item| !item.trim().is_empty()) {
                if let (words, true) = call.kept(item) {
                    (*item, is_marked) = (words + Note::ITEM_MARK, true);
                }
            }
            let receipt = notebook::update_list(&call.notebook().await?, &name, origin, &edit)?;
            return Ok(Output::receipts(vec![receipt], is_marked));
        }
        let name = name.unwrap_or_default();
        let is_outside = notebook::list_named(workspace, &name).is_some_and(|list| list.origin() == Origin::Outside);
        Ok(call.shown_if_chosen(Output::marked(listing::list(call.memory, &name)?, is_outside)))
    }
}
