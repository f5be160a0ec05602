//! A shell command, in the sandbox unless the owner allows more.

use anyhow::Result;
use crab_model::object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::sandbox::{self, End};
use crate::tool::inert::Pages;
use crate::tool::{About, Call, Confinement, Effect, Form, Output, Permit, Tool, form, quoted};

pub struct Exec;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// Asks the owner
    unsandboxed: Option<bool>,
}

#[async_trait::async_trait]
impl Tool for Exec {
    fn about(&self) -> About {
        About {
            intents: &[("shell_command", &[])],
            ..About::new::<Arguments>("exec", "Run sh in files/, with no network or other private files.")
        }
    }

    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "command": form::text() }))))
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let is_confined = call.parse::<Arguments>()?.unsandboxed != Some(true) && sandbox::check(call.store).is_ok();
        Ok(vec![Effect::Run(if is_confined { Confinement::Confined } else { Confinement::Unconfined })])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let is_confined = self.effects(call)? == [Effect::Run(Confinement::Confined)];
        let how = if is_confined { "in the sandbox" } else { "outside the sandbox, with all of your rights" };
        Ok(format!("run {} {how}", quoted(&call.parse::<Arguments>()?.command)))
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let (command, limit) = (call.parse::<Arguments>()?.command, call.store.config.tools.timeout);
        let is_confined = !permit.covers(Effect::Run(Confinement::Unconfined));
        let running = call.notebook().await?.watch_files()?;
        let pages = call.has_read_outside.then(|| Pages::now(call));
        let ran = sandbox::run(call.store, &command, is_confined, limit).await;
        pages.map(|pages| call.tell(pages.make_inert(call)?)).transpose()?;
        let notebook = call.notebook().await?;
        drop(running);
        call.tell(notebook.record_files()?)?;
        let (output, end) = ran?;
        let end = match end {
            End::Exited(status) if status.success() => String::new(),
            End::Exited(status) => format!("It failed, with {status}.\n"),
            End::OutOfTime => format!("It was stopped after {} seconds.\n", limit.as_secs()),
            End::OverLimit(limit) => format!("It was stopped for passing the limit of {limit}.\n"),
            End::TooMuchOutput => format!("It was stopped after {} KiB of output.\n", sandbox::MAX_OUTPUT_BYTES >> 10),
        };
        let printed = crab_store::text::decode(&output).unwrap_or_else(|_| String::from_utf8_lossy(&output).into());
        // It may have read any file that was ever saved.
        Ok(Output::marked(call.part_of(&(end + &printed), None)?, !output.is_empty()))
    }
}
