//! `task` and `finish`: what the owner has to do, from the moment that they say it.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::call::given;
use super::question::and;
use super::remember::meant;
use super::{Call, Effect, Form, Output, Permit, Tool, menu, quoted, spec};
use crate::notebook::Memory;
use crate::notebook::marked::{self, Marked};
use crate::notebook::{self, Intent, NoteRef, Relation, listing};
use crate::schedule;
use crab_model::{Asking, ToolSpec, object, one_of, or_null, words_of};
use crab_store::memory::{Draft, Kind, Note, Origin, Property, Status, title};

/// A model that chooses is shown no more open tasks than this.
const MOST_SHOWN: usize = 40;

fn open_names(memory: &Memory, kinds: &[Kind]) -> Result<Vec<String>> {
    let mut open = memory.index.standing()?;
    open.extend(marked::tasks(&memory.store.workspace));
    open.retain(|note| kinds.contains(&note.kind));
    open.sort_by_key(|note| std::cmp::Reverse(note.dated()));
    Ok(open.iter().take(MOST_SHOWN).map(Note::name).collect())
}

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
    let text = crab_store::text::capitalised(&text);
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
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>("task", "Add whatever the owner says they have to do. Move one to `due`, or list them.")
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let open = open_names(memory, &[Kind::Task])?;
        let add = object(
            json!({ "add": menu::some(object(json!({ "text": words_of(said), "due": or_null(menu::text()) }))) }),
        );
        let moving = (!open.is_empty()).then(|| object(json!({ "move": one_of(&open), "due": menu::text() })));
        let shapes = [add, object(json!({}))].into_iter().chain(moving);
        Ok(Form::any_of(shapes, menu::listed("Open tasks", &open, &Marked::read(&memory.store))).or_none())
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
            let task = meant(call, &name, &[Kind::Task, Kind::Goal]).await?;
            let when = deadline_words(call, due)?.context("To which day should I move it?")?;
            let day = schedule::deadline(&when, store.clock.today())?;
            receipts.push(notebook::damage::set_deadline(&call.notebook().await?, &task, Some((&when, day)))?);
        }
        for NewTask { text, due } in add.unwrap_or_default() {
            let ((draft, is_marked), due) = (drafted(call, &text)?, deadline_words(call, due).unwrap_or_default());
            let draft =
                Draft { learned_by: Some(call.model.id.clone()), ..notebook::with_deadline(draft, due.as_deref()) };
            receipts.push(notebook::save(&call.notebook().await?, &draft, &[], &Relation::New)?.receipt);
            has_marked |= is_marked;
        }
        Ok(match receipts.is_empty() {
            true => call.shown_if_chosen(listing::tasks(memory).await?.into()),
            false => Output::receipts(receipts, has_marked),
        })
    }
}

/// A second opinion before a task is ended. Asked what happened, a model notices that trying is not doing.
pub async fn is_task_done(model: &Asking<'_>, task: &str, said: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Outcome {
        still_to_do: bool,
    }
    let schema =
        object(json!({ "happened": { "type": "string", "maxLength": 80 }, "still_to_do": { "type": "boolean" } }));
    let question = model.question("outcome", json!({ "task": task, "said": crab_store::text::clip(said, 200) }))?;
    Ok(!model.held_to::<Outcome>(question, schema).await?.value.still_to_do)
}

pub struct Finish;

#[derive(Deserialize, JsonSchema)]
struct Finished {
    /// Its title or text
    task: String,
}

#[async_trait::async_trait]
impl Tool for Finish {
    fn spec(&self) -> ToolSpec {
        spec::<Finished>("finish", "Mark a task or goal as done.")
    }

    fn form(&self, memory: &Memory, _: &str) -> Result<Form> {
        let open = open_names(memory, &[Kind::Task, Kind::Goal])?;
        let shape = (!open.is_empty()).then(|| object(json!({ "task": one_of(&open) })));
        Ok(Form::any_of(shape, menu::listed("Open tasks", &open, &Marked::read(&memory.store))).or_none())
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![call.arranging()])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("mark {} as done", quoted(&call.parse::<Finished>()?.task)))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let task = meant(call, &call.parse::<Finished>()?.task, &[Kind::Task, Kind::Goal]).await?;
        let clock = &call.store.clock;
        let intent = Intent::Finish { id: notebook::new_change_id(), note: NoteRef::from(&task), day: clock.today() };
        notebook::carry_out(&call.notebook().await?, &[intent], clock.now())?;
        let is_done = Note::read(&call.store.workspace, &task.path)?.status() == Status::Done;
        ensure!(is_done, "nothing was changed: the properties of {} cannot be edited", task.path.display());
        Ok(Output::receipt(format!("Done: {}", task.name())))
    }
}
