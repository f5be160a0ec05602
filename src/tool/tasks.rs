//! `task` and `finish`: what the owner has to do, from the moment that they say it.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::call::given;
use super::remember::meant;
use super::{Call, Effect, Form, Output, Permit, Place, Tool, menu, spec};
use crate::memory::{Draft, Kind, Note, Status};
use crate::model::{Asking, ToolSpec, object, one_of, or_null, words_of};
use crate::notebook::{self, Intent, NoteRef, Relation, listing};
use crate::schedule;
use crate::services::Services;

/// A model that chooses is shown no more open tasks than this.
const MOST_SHOWN: usize = 40;

fn open_names(services: &Services, kinds: &[Kind]) -> Result<Vec<String>> {
    let mut open = services.index.standing()?;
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

#[async_trait::async_trait]
impl Tool for Tasks {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>("task", "Add whatever the owner says they have to do. Move one to `due`, or list them.")
    }

    fn form(&self, services: &Services, said: &str) -> Result<Form> {
        let open = open_names(services, &[Kind::Task])?;
        let add = object(
            json!({ "add": menu::some(object(json!({ "text": words_of(said), "due": or_null(menu::text()) }))) }),
        );
        let moving = (!open.is_empty()).then(|| object(json!({ "move": one_of(&open), "due": menu::text() })));
        let shapes = [add, object(json!({}))].into_iter().chain(moving);
        Ok(Form::any_of(shapes, menu::listed("Open tasks", &open)).or_none())
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Arguments { add, r#move, .. } = call.parse()?;
        let adding =
            add.filter(|add| !add.is_empty()).map(|add| call.writing(add.iter().map(|task| task.text.as_str())));
        Ok([Effect::Read]
            .into_iter()
            .chain(adding)
            .chain(given(r#move).map(|_| Effect::Write(Place::Memory)))
            .collect())
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Arguments { add, r#move, due }, services) = (call.parse()?, call.services);
        let mut receipts = Vec::new();
        if let Some(name) = given(r#move) {
            let (task, when) = (meant(call, &name, &[Kind::Task, Kind::Goal]).await?, given(due));
            let when = when.context("To which day should I move it?")?;
            let day = schedule::deadline(&when, services.clock.today())?;
            receipts.push(call.notebook().await?.set_deadline(&task, Some((&when, day)))?);
        }
        let said = call.recent_words().join("\n");
        for NewTask { text, due } in add.unwrap_or_default() {
            let text = crate::text::capitalised(text.trim());
            let wording = Some(text.as_str()).filter(|text| notebook::adds_no_number(text, &said));
            let draft = notebook::quoted(services, &call.session.id, Kind::Task, &call.source_of(&text)?, wording);
            let draft =
                Draft { learned_by: Some(call.model.id.clone()), ..notebook::with_deadline(draft, due.as_deref()) };
            receipts.push(call.notebook().await?.save(&draft, &[], &Relation::New)?.receipt);
        }
        Ok(match receipts.is_empty() {
            true => call.shown_if_chosen(listing::tasks(services).await?.into()),
            false => Output::receipt(receipts.join("\n")),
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
    let question = model.question("outcome", json!({ "task": task, "said": crate::text::clip(said, 200) }))?;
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

    fn form(&self, services: &Services, _: &str) -> Result<Form> {
        let open = open_names(services, &[Kind::Task, Kind::Goal])?;
        let shape = (!open.is_empty()).then(|| object(json!({ "task": one_of(&open) })));
        Ok(Form::any_of(shape, menu::listed("Open tasks", &open)).or_none())
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Write(Place::Memory)])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let task = meant(call, &call.parse::<Finished>()?.task, &[Kind::Task, Kind::Goal]).await?;
        let clock = &call.services.clock;
        let intent = Intent::Finish { id: notebook::new_change_id(), note: NoteRef::from(&task), day: clock.today() };
        call.notebook().await?.carry_out(&[intent], clock.now())?;
        let is_done = Note::read(&call.services.workspace, &task.path)?.status() == Status::Done;
        ensure!(is_done, "nothing was changed: the properties of {} cannot be edited", task.path.display());
        Ok(Output::receipt(format!("Done: {}", task.name())))
    }
}
