//! `person` and `checklist`: read a page, or add to it.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::given;
use super::{Call, Effect, Output, Permit, Place, Tool};
use crate::memory::{Kind, Note, Origin, title};
use crate::model::{Profile, ToolSpec};
use crate::notebook::{self, ListEdit, Person, PersonEdit};
use crate::recall::Query;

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

    fn writes(&self) -> bool {
        [&self.relation, &self.birthday, &self.contact, &self.follow_up].iter().any(|value| value.is_some())
            || self.aliases.as_ref().is_some_and(|aliases| !aliases.is_empty())
    }
}

#[async_trait::async_trait]
impl Tool for People {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        super::spec_unless_small::<PersonArguments>(model, "person", "Read a person's page, or add to it.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![if PersonArguments::of(call)?.writes() { Effect::Write(Place::Memory) } else { Effect::Read }])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let arguments = PersonArguments::of(call)?;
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
            let follow_up = arguments.follow_up.map(|day| day.parse()).transpose().context("`follow_up` is no date")?;
            let edit = PersonEdit {
                aliases: arguments.aliases.unwrap_or_default(),
                birthday: arguments.birthday,
                follow_up,
                contact,
            };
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
        Ok(Output::marked(lines.join("\n"), page.origin() == Origin::Outside))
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
        super::spec_unless_small::<ListArguments>(model, "checklist", "Read or change a list, such as Shopping.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let arguments: ListArguments = call.parse()?;
        let Some(ListEdit { add, tick, remove }) = arguments.edit() else { return Ok(vec![Effect::Read]) };
        let name = arguments.name.unwrap_or_default();
        let is_new =
            !call.services.workspace.path(Kind::List.folder()).join(format!("{}.md", title::from_text(&name))).exists();
        Ok(vec![
            call.writing(add.iter().chain(&tick).chain(&remove).chain(is_new.then_some(&name)).map(String::as_str)),
        ])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (arguments, notebook) = (call.parse::<ListArguments>()?, call.notebook().await?);
        if let Some(edit) = arguments.edit() {
            notebook.update_list(arguments.name.as_deref().context("nothing was changed: name the list")?, &edit)?;
        }
        let workspace = &call.services.workspace;
        Ok(match arguments.name.map(|name| notebook.list(&name)).transpose()?.flatten() {
            Some(list) => Output::marked(format!("{}\n{}", list.name(), list.body), list.origin() == Origin::Outside),
            None => {
                let lists = Note::all_of(workspace, Kind::List);
                format!(
                    "The lists are: {:?}",
                    lists.filter(|list| !list.is_forgotten).map(|list| list.name()).collect::<Vec<_>>()
                )
                .into()
            }
        })
    }
}
