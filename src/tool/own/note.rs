//! Adds to a note in the owner's vault, or makes one.

use anyhow::{Context, Result, bail};
use crab_model::{object, one_of, words_of};
use crab_recall::Query;
use crab_store::dates::{self, Lean};
use crab_store::memory::Kind;
use crab_store::text;
use crab_store::vault::Vault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::{self, Memory};
use crate::tool::{About, Call, Effect, Form, Output, Permit, Place, Settles, Tool, form, given, notes, quoted};

const PASSAGES_LOOKED_AT: usize = 100;

pub struct OwnNote;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    /// A note that exists
    name: Option<String>,
    /// Or the title of a note to make
    new_note: Option<String>,
    /// Or the daily note of a day: today, YYYY-MM-DD
    day: Option<String>,
    /// Markdown
    add: String,
    /// Under which to add it
    heading: Option<String>,
}

impl Arguments {
    fn of(call: &Call<'_>) -> Result<Self> {
        let Self { name, new_note, day, add, heading } = call.parse()?;
        let [name, new_note, day, heading] = [name, new_note, day, heading].map(given);
        Ok(Self { name, new_note, day, add, heading })
    }
}

/// The names of the owner's notes that `said` may mean, those that it names first.
fn near(memory: &Memory, said: &str) -> Result<Vec<String>> {
    let kinds = [Kind::Note, Kind::Person].map(|kind| kind.to_string()).into();
    let hits =
        memory.index.search(&Query { text: said.into(), limit: PASSAGES_LOOKED_AT, kinds, ..Query::default() })?;
    let mut names = Vec::new();
    for hit in hits.into_iter().filter(|hit| hit.is_in_vault() && !hit.outside) {
        names.extend(Some(hit.id).filter(|name| !names.contains(name)));
    }
    names
        .sort_by_cached_key(|name| std::cmp::Reverse(100 * text::overlap(name, said) / text::stems(name).len().max(1)));
    names.truncate(notes::MOST_NEAR);
    Ok(names)
}

#[async_trait::async_trait]
impl Tool for OwnNote {
    fn about(&self) -> About {
        About {
            intents: &[("edit_note", &[])],
            needs: |store| store.workspace.vault().is_some(),
            settles: Settles::TasksNamed,
            ..About::new::<Arguments>("note", "Add to a note or daily note in the owner's Obsidian vault, or make one.")
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let names = near(memory, said)?;
        let known = (!names.is_empty()).then(|| ("name", one_of(&names)));
        let places = known.into_iter().chain([("new_note", words_of(said)), ("day", form::text())]);
        let shapes = places.map(|(key, which)| object(json!({ key: which, "add": words_of(said) })));
        Ok(Form::any_of(shapes.collect(), memory, "Notes", &names))
    }

    /// A title or a heading cannot be marked.
    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Arguments { new_note, heading, .. } = Arguments::of(call)?;
        let is_theirs = new_note.iter().chain(&heading).all(|words| call.is_said(words));
        Ok(vec![if is_theirs { call.arranging() } else { Effect::Write(Place::Memory) }])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Arguments { name, new_note, day, add, heading } = Arguments::of(call)?;
        let note = if new_note.is_some() { "the new note" } else { "your note" };
        let under = heading.map(|heading| format!(", under {}", quoted(&heading))).unwrap_or_default();
        Ok(format!("add {} to {note} {}{under}", quoted(&add), quoted(&new_note.or(name).or(day).unwrap_or_default())))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Arguments { name, new_note, day, add, heading } = Arguments::of(call)?;
        let (notebook, vault) = (call.notebook().await?, Vault::open(&call.store.workspace)?);
        let ((text, is_marked), heading) = (call.kept_in_vault(&add), heading.as_deref());
        let receipt = match (new_note, name, day) {
            (Some(new), ..) => notebook::make_note(&notebook, &notebook::new_note_path(&vault, &new)?, &text)?,
            (_, Some(name), _) => match notebook::vault_note(call.memory, &vault, &name)? {
                Some(path) => notebook::add_to_note(&notebook, &path, heading, &text)?,
                None => {
                    bail!("nothing was changed: no note is named “{name}”. Near it: {:?}", near(call.memory, &name)?)
                }
            },
            (.., Some(day)) => {
                let found = dates::find(&day, call.store.clock.today(), Lean::Past);
                let found =
                    found.iter().find(|it| it.first == it.last).with_context(|| format!("“{day}” is no day"))?;
                notebook::add_to_day(&notebook, found.first, heading, &text)?
            }
            _ => bail!("nothing was changed: give `name`, `new_note` or `day`"),
        };
        Ok(Output::receipts(vec![receipt], is_marked))
    }
}
