//! `person` and `checklist`: read a page, or add to it.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Output, Permit, Tool};
use crate::memory::{Kind, Note, Origin};
use crate::model::{Profile, ToolSpec};
use crate::notebook::{self, ListEdit, Person, PersonEdit};
use crate::recall::Query;

fn effect(writes: bool) -> Effect {
    if writes { Effect::WriteMemory { in_owners_words: false } } else { Effect::Read }
}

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
}

impl PersonArguments {
    fn writes(&self) -> bool {
        [&self.relation, &self.birthday, &self.contact].iter().any(|value| value.is_some())
            || self.aliases.as_ref().is_some_and(|aliases| !aliases.is_empty())
    }
}

#[async_trait::async_trait]
impl Tool for People {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        (!model.small).then(|| super::spec::<PersonArguments>("person", "Read a person's page, or add to it."))
    }

    fn effect(&self, call: &Call<'_>) -> Result<Effect> {
        Ok(effect(call.parse::<PersonArguments>()?.writes()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let arguments: PersonArguments = call.parse()?;
        let (notebook, clock) = (call.notebook().await?, &call.services.clock);
        let mut name = arguments.name.clone();
        if arguments.writes() {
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
            let contact = arguments
                .contact
                .map(|what| (notebook::happened(&what, clock.today()), notebook::beside_dates(&what, clock.today())));
            let edit =
                PersonEdit { aliases: arguments.aliases.unwrap_or_default(), birthday: arguments.birthday, contact };
            name = notebook.update_person(&Person { name, relation: arguments.relation }, &edit)?;
        }
        let page = notebook.person(&name).with_context(|| format!("no one page is {name}'s; search memory instead"))?;
        let query = Query {
            person: Some(page.name()),
            kinds: Kind::ATOMIC.map(|kind| kind.to_string()).into(),
            limit: 20,
            ..Query::default()
        };
        let notes = call.services.index.search(&query)?;
        let properties = ["relation", "aliases", "birthday"]
            .into_iter()
            .filter(|name| page.text(name).is_some())
            .map(|name| format!("{name}: {}", page.list(name).join(", ")));
        let lines: Vec<String> = [page.name()]
            .into_iter()
            .chain(properties)
            .chain([page.body.clone()])
            .chain(notes.iter().map(|hit| hit.line(clock)))
            .collect();
        Ok(Output { text: lines.join("\n"), outside: page.origin() == Origin::Outside })
    }
}

pub struct Checklist;

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    /// Leave out to see which lists exist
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
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        (!model.small).then(|| super::spec::<ListArguments>("checklist", "Read or change a list, such as Shopping."))
    }

    fn effect(&self, call: &Call<'_>) -> Result<Effect> {
        Ok(effect(call.parse::<ListArguments>()?.edit().is_some()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (arguments, notebook) = (call.parse::<ListArguments>()?, call.notebook().await?);
        if let Some(edit) = arguments.edit() {
            notebook.update_list(arguments.name.as_deref().context("nothing was changed: name the list")?, &edit)?;
        }
        let workspace = &call.services.workspace;
        Ok(match arguments.name.map(|name| notebook.list(&name)).transpose()?.flatten() {
            Some(list) => {
                Output { text: format!("{}\n{}", list.name(), list.body), outside: list.origin() == Origin::Outside }
            }
            None => {
                let lists =
                    workspace.files_in(Kind::List.folder(), "md").filter_map(|path| Note::read(workspace, &path).ok());
                format!(
                    "The lists are: {:?}",
                    lists.filter(|list| !list.is_forgotten).map(|list| list.name()).collect::<Vec<_>>()
                )
                .into()
            }
        })
    }
}
