//! `person` and `checklist`: read a page, or add to it.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::given;
use super::question::{and, quoted_all};
use super::{Call, Effect, Form, Output, Permit, Tool, menu, quoted};
use crate::notebook::Memory;
use crate::notebook::marked::Marked;
use crate::notebook::{self, ListEdit, Person, PersonEdit, listing};
use crab_model::{ToolSpec, object, one_of, words_of};
use crab_recall::Query;
use crab_store::memory::{Kind, Note, Origin};
use serde_json::json;

pub struct People;

#[derive(Deserialize, JsonSchema)]
struct PersonArguments {
    name: String,
    /// To the owner
    relation: Option<String>,
    aliases: Option<Vec<String>>,
    /// YYYY-MM-DD or MM-DD
    birthday: Option<String>,
    /// A meeting or call to log, and when
    contact: Option<String>,
    /// YYYY-MM-DD
    follow_up: Option<String>,
}

impl PersonArguments {
    fn of(call: &Call<'_>) -> Result<Self> {
        let Self { name, relation, aliases, birthday, contact, follow_up } = call.parse()?;
        let [relation, birthday, contact, follow_up] = [relation, birthday, contact, follow_up].map(given);
        Ok(Self { name, relation, aliases, birthday, contact, follow_up })
    }

    /// What it adds, each with what it is.
    fn additions(&self) -> Vec<(&'static str, &str)> {
        let single = [
            ("relation", &self.relation),
            ("birthday", &self.birthday),
            ("contact", &self.contact),
            ("follow-up", &self.follow_up),
        ];
        let single = single.into_iter().filter_map(|(what, value)| Some((what, value.as_deref()?)));
        single.chain(self.aliases.iter().flatten().map(|alias| ("alias", alias.as_str()))).collect()
    }
}

#[async_trait::async_trait]
impl Tool for People {
    fn spec(&self) -> ToolSpec {
        super::spec::<PersonArguments>("person", "Read a person's page, or add to it.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let arguments = PersonArguments::of(call)?;
        let texts: Vec<&str> = arguments.additions().into_iter().map(|(_, text)| text).collect();
        Ok(vec![if texts.is_empty() {
            Effect::Read
        } else {
            call.writing(texts.into_iter().chain([&*arguments.name]))
        }])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let arguments = PersonArguments::of(call)?;
        let added =
            and(arguments.additions().into_iter().map(|(what, text)| Some(format!("the {what} {}", quoted(text)))));
        let page = format!("the page of {}", quoted(&arguments.name));
        Ok(added.map_or(format!("read {page}"), |added| format!("add {added} to {page}")))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let arguments = PersonArguments::of(call)?;
        let (notebook, clock) = (call.notebook().await?, &call.store.clock);
        let mut name = arguments.name.clone();
        let writes = !arguments.additions().is_empty();
        if writes {
            // In a leap year, every birthday exists.
            let is_date = |day: &String| {
                [day.clone(), format!("2000-{day}")]
                    .iter()
                    .any(|date| date.len() == 10 && date.parse::<jiff::civil::Date>().is_ok())
            };
            ensure!(
                arguments.birthday.as_ref().is_none_or(is_date),
                "nothing was changed: `birthday` must be YYYY-MM-DD or MM-DD"
            );
            let contact = arguments.contact.map(|what| (notebook::happened(&what, clock.today()), what));
            let follow_up = arguments.follow_up.map(|day| day.parse()).transpose().context("`follow_up` is no date")?;
            let edit = PersonEdit {
                aliases: arguments.aliases.unwrap_or_default(),
                birthday: arguments.birthday,
                follow_up,
                contact,
            };
            name = notebook::update_person(&notebook, &Person { name, relation: arguments.relation }, &edit)?;
        }
        let page = notebook::person(&call.store.workspace, &name)
            .with_context(|| format!("no one page is {name}'s; search memory instead"))?;
        let query = Query {
            person: Some(page.name()),
            kinds: Kind::ATOMIC.map(|kind| kind.to_string()).into(),
            limit: 20,
            ..Query::default()
        };
        let notes = call.memory.index.search(&query)?;
        let properties = ["relation", "aliases", "birthday", "follow_up"]
            .into_iter()
            .filter(|name| page.text(name).is_some())
            .map(|name| format!("{name}: {}", page.list(name).join(", ")));
        let lines: Vec<String> = [page.name()]
            .into_iter()
            .chain(properties)
            .chain([page.body.clone()])
            .chain(notes.iter().map(|hit| hit.line(clock)))
            .collect();
        // The owner is to see each change that is made after outside content.
        if writes && call.has_read_outside {
            return Ok(Output::receipt(format!("Updated: {}", page.name())));
        }
        Ok(Output::marked(lines.join("\n"), page.origin() == Origin::Outside || notes.iter().any(|hit| hit.outside)))
    }
}

pub struct Checklist;

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    /// Leave out to see which lists exist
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
    fn spec(&self) -> ToolSpec {
        super::spec::<ListArguments>("checklist", "Read or change a list, such as Shopping.")
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let lists = notebook::lists(&memory.store.workspace);
        let names: Vec<String> = lists.iter().map(Note::name).collect();
        let mut shapes = vec![object(json!({ "new_list": menu::text(), "add": menu::some(words_of(said)) }))];
        shapes.push(object(json!({ "show": if names.is_empty() { menu::text() } else { one_of(&names) } })));
        shapes.extend(
            (!names.is_empty()).then(|| object(json!({ "name": one_of(&names), "add": menu::some(words_of(said)) }))),
        );
        for list in lists.iter().filter(|list| !notebook::open_items(list).is_empty()) {
            let (name, items) = (one_of([list.name()]), menu::some(one_of(notebook::open_items(list))));
            shapes.extend(["tick", "remove"].map(|act| object(json!({ "name": name, act: items }))));
        }
        Ok(Form::any_of(shapes, menu::listed("Lists", &names, &Marked::read(&memory.store))))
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
        Ok(call.shown_if_chosen(Output::marked(listing::list(workspace, &name)?, is_outside)))
    }
}
