//! What a model can do, and the gate that every call goes through.

mod gate;
mod pages;
mod remember;
mod scratchpad;
mod search;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use gate::{Effect, Permit};

use crate::model::{Profile, ToolSpec, schema_for};
use crate::notebook::Notebook;
use crate::services::Services;
use crate::session::{Session, ToolCall, ToolResult};

#[async_trait::async_trait]
pub trait Tool: Send + Sync {
    /// How it is offered to this model, if it is.
    fn spec(&self, model: &Profile) -> Option<ToolSpec>;

    /// What the call would do. It does nothing yet.
    fn effect(&self, call: &Call<'_>) -> Result<Effect>;

    /// An error is for the model to read, and does not end the turn.
    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output>;
}

pub struct Call<'a> {
    pub services: &'a Services,
    pub session: &'a Session,
    /// The model that made the call.
    pub model: &'a Profile,
    pub arguments: &'a Value,
}

impl Call<'_> {
    async fn notebook(&self) -> Result<Notebook<'_>> {
        Ok(Notebook::open(self.services).await?.for_session(&self.session.id))
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        anyhow::ensure!(self.arguments.is_object(), "the arguments were not a valid JSON object, so nothing was done");
        T::deserialize(self.arguments).context("the arguments do not fit the tool, so nothing was done")
    }
}

#[derive(Debug, Default)]
pub struct Output {
    pub text: String,
    /// It holds outside content, which marks the session.
    pub outside: bool,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, outside: false }
    }
}

fn spec<Arguments: schemars::JsonSchema>(name: &str, description: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: schema_for::<Arguments>() }
}

pub struct Tools(Vec<Box<dyn Tool>>);

impl Default for Tools {
    fn default() -> Self {
        Self(vec![
            Box::new(search::SearchMemory),
            Box::new(remember::Remember),
            Box::new(remember::Finish),
            Box::new(pages::People),
            Box::new(pages::Checklist),
            Box::new(scratchpad::Scratchpad),
        ])
    }
}

impl Tools {
    pub fn specs(&self, model: &Profile) -> Vec<ToolSpec> {
        self.0.iter().filter_map(|tool| tool.spec(model)).collect()
    }

    pub async fn call(&self, services: &Services, session: &Session, model: &Profile, asked: &ToolCall) -> ToolResult {
        let call = Call { services, session, model, arguments: &asked.arguments };
        let run = async {
            let tool = self.0.iter().find(|tool| tool.spec(model).is_some_and(|spec| spec.name == asked.name));
            let tool = tool.with_context(|| format!("there is no tool named {}", asked.name))?;
            let permit = gate::admit(tool.effect(&call)?, session)?;
            tool.run(&call, permit).await
        };
        let (output, error) = match run.await {
            Ok(output) => (output, false),
            Err(error) => (format!("{error:#}").into(), true),
        };
        ToolResult { call: asked.id.clone(), text: services.masker.mask(&output.text), error, outside: output.outside }
    }
}
