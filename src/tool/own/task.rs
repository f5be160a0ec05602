//! What the owner has to do, from the moment that they say it.

use anyhow::{Context, Result};
use crab_model::{object, one_of, or_null, words_of};
use crab_store::memory::{Draft, Kind, Note, Origin, Property, title};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::{self, Memory, Relation, listing};
use crate::schedule;
use crate::tool::notes::ToDo;
use crate::tool::{About, Call, Effect, Form, Output, Permit, Settles, Tool, and, form, given, notes, quoted};

pub struct Tasks;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    add: Option<Vec<NewTask>>,
    r#move: Option<String>,
    due: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct NewTask {
    text: String,
    /// In English, as "this month"
    due: Option<String>,
}

/// A task keeps the words that gave its deadline, unless a model wrote them after outside content.
fn deadline_words(call: &Call<'_>, when: Option<String>) -> Result<Option<String>> {
    let Some(when) = given(when) else { return Ok(None) };
    let is_kept = !call.has_read_outside || call.is_said(&when);
    Ok(Some(if is_kept { when } else { schedule::deadline(&when, call.store.clock.today())?.to_string() }))
}

/// The task, and whether it is marked.
fn drafted(call: &Call<'_>, text: &str) -> Result<(Draft, bool)> {
    let (store, (text, is_marked)) = (call.store, call.kept(text.trim()));
    let text = text::capitalised(&text);
    if is_marked {
        let draft = Draft::new(Kind::Task, &title::without_links(&text), store.clock.today());
        let (session, more) = (Some(call.session.id.clone()), vec![(Note::MARK.into(), Property::Checkbox(true))]);
        let message = call.session.log().current_message().map(|message| message.id.clone());
        return Ok((Draft { origin: Origin::Outside, session, message, more, ..draft }, true));
    }
    let said = call.recent_words().join("\n");
    let wording = Some(text.as_str()).filter(|text| notebook::adds_no_number(text, &said));
    Ok((notebook::quoted(store, &call.session.id, Kind::Task, &call.source_of(&text)?, wording), false))
}

#[async_trait::async_trait]
impl Tool for Tasks {
    fn about(&self) -> About {
        About {
            intents: &[("add_task", &["add"]), ("reschedule_task", &["move"]), ("view_tasks", &[""])],
            names_notes: true,
            settles: Settles::Tasks,
            ..About::new::<Arguments>(
                "task",
                "Add what the owner says they have to do. Move one to `due`, or list them.",
            )
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let open = notes::open_names(memory, &[Kind::Task], said)?;
        let task = object(json!({ "text": words_of(said), "due": or_null(form::text()) }));
        let moving = (!open.is_empty()).then(|| object(json!({ "move": one_of(&open), "due": form::text() })));
        let shapes = [object(json!({ "add": form::some(task) })), object(json!({}))].into_iter().chain(moving);
        Ok(Form::any_of(shapes.collect(), memory, "Open tasks", &open).or_none())
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Arguments { add, r#move, .. } = call.parse()?;
        let changes = add.is_some_and(|add| !add.is_empty()) || given(r#move).is_some();
        Ok([Effect::Read].into_iter().chain(changes.then(|| call.arranging())).collect())
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Arguments { add, r#move, due } = call.parse()?;
        let by = |due| given(due).map(|due| format!(" for {}", quoted(&due))).unwrap_or_default();
        let moving = given(r#move).map(|task| format!("set the task {}{}", quoted(&task), by(due)));
        let adding =
            add.into_iter().flatten().map(|it| Some(format!("add the task {}{}", quoted(&it.text), by(it.due))));
        Ok(and([moving].into_iter().chain(adding)).unwrap_or("list your tasks".into()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Arguments { add, r#move, due }, store, memory) = (call.parse()?, call.store, call.memory);
        let (mut receipts, mut has_marked) = (Vec::new(), false);
        if let Some(name) = given(r#move) {
            let task = notes::to_do(call, &name).await?;
            let when = deadline_words(call, due)?.context("To which day should I move it?")?;
            let day = schedule::deadline(&when, store.clock.today())?;
            let notebook = call.notebook().await?;
            receipts.push(match task {
                ToDo::Note(task) => notebook::damage::set_deadline(&notebook, &task, Some((&when, day)))?,
                ToDo::InVault(task) => notebook::move_task(&notebook, &task, day)?,
            });
        }
        for NewTask { text, due } in add.unwrap_or_default() {
            let ((draft, is_marked), due) = (drafted(call, &text)?, deadline_words(call, due).unwrap_or_default());
            let draft =
                Draft { learned_by: Some(call.model.id.clone()), ..notebook::with_deadline(draft, due.as_deref()) };
            receipts.push(notebook::save(&call.notebook().await?, &draft, &[], &Relation::New)?.receipt);
            has_marked |= is_marked;
        }
        Ok(match receipts.is_empty() {
            true => call.shown_if_chosen(call.part_of(&listing::tasks(memory, "").await?, None)?.into()),
            false => Output::receipts(receipts, has_marked),
        })
    }
}
