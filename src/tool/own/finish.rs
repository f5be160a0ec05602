//! Ends a task or a goal.

use anyhow::Result;
use crab_model::{Asking, object, one_of};
use crab_store::memory::Kind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::notebook::{self, Memory};
use crate::tool::notes::ToDo;
use crate::tool::{About, Call, Effect, Form, Output, Permit, Tool, notes, quoted};

pub struct Finish;

#[derive(Deserialize, JsonSchema)]
struct Finished {
    /// Its title or text
    task: String,
}

#[async_trait::async_trait]
impl Tool for Finish {
    fn about(&self) -> About {
        About {
            intents: &[("complete_task", &[])],
            names_notes: true,
            ..About::new::<Finished>("finish", "Mark a task or goal as done.")
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let open = notes::open_names(memory, &[Kind::Task, Kind::Goal], said)?;
        let shape = (!open.is_empty()).then(|| object(json!({ "task": one_of(&open) })));
        Ok(Form::any_of(Vec::from_iter(shape), memory, "Open tasks", &open).or_none())
    }

    async fn is_meant(&self, model: &Asking<'_>, arguments: &Value, said: &str) -> Result<bool> {
        let Some(task) = arguments["task"].as_str() else { return Ok(true) };
        notes::is_task_done(model, task, said).await
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![call.arranging()])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("mark {} as done", quoted(&call.parse::<Finished>()?.task)))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let task = notes::to_do(call, &call.parse::<Finished>()?.task).await?;
        let notebook = call.notebook().await?;
        Ok(Output::receipt(match task {
            ToDo::Note(task) => notebook::finish_now(&notebook, &task)?,
            ToDo::InVault(task) => notebook::tick_task(&notebook, &task)?,
        }))
    }
}
