//! Reads a person's page, or adds to it.

use anyhow::{Context, Result, ensure};
use crab_recall::Query;
use crab_store::memory::{Kind, Origin};
use crab_store::vault::MARK;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::notebook::{self, Directory, Person, PersonEdit};
use crate::tool::{About, Call, Effect, Keeps, KeptIn, Links, Output, Permit, Tool, and, given, quoted};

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
    fn about(&self) -> About {
        About {
            links: Links::InNotes,
            keeps: Some(Keeps { argument: "contact", folder: "people", file: KeptIn::NamedBy("name") }),
            ..About::new::<PersonArguments>("person", "Read a person's page, or add to it.")
        }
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
            let aliases = arguments.aliases.unwrap_or_default();
            let edit = PersonEdit { aliases, birthday: arguments.birthday, follow_up, contact };
            name = notebook::update_person(&notebook, &Person { name, relation: arguments.relation }, &edit)?;
        }
        let page = notebook::person(call.memory, &name)
            .with_context(|| format!("no one page is {name}'s; search memory instead"))?;
        // The owner is to see each change that is made after outside content, or to a note of their own.
        if writes && (call.has_read_outside || page.path.is_absolute()) {
            return Ok(Output::receipt(format!("Updated: {}", page.name())));
        }
        let kinds = Kind::ATOMIC.map(|kind| kind.to_string()).into();
        let notes =
            call.memory.index.search(&Query { person: Some(page.name()), kinds, limit: 20, ..Query::default() })?;
        let mut lines = vec![page.name()];
        for name in ["relation", "aliases", "birthday", "follow_up"] {
            lines.extend(page.text(name).map(|_| format!("{name}: {}", page.list(name).join(", "))));
        }
        // A slow server must not hold up every write to memory.
        drop(notebook);
        call.memory.diary.contacts.refresh(crate::diary::KEPT).await;
        let directory = Directory::read(call.memory);
        let card =
            directory.everyone().find(|it| it.page.is_some_and(|own| own.path == page.path)).and_then(|it| it.card);
        lines.extend(card.map(|card| format!("In the contacts: {card}")));
        lines.push(page.prose());
        lines.extend(notes.iter().map(|hit| hit.line(clock)));
        Ok(Output::marked(
            lines.join("\n"),
            page.origin() == Origin::Outside || page.body.contains(MARK) || notes.iter().any(|hit| hit.outside),
        ))
    }
}
