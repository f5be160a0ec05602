//! A shell command, in the sandbox unless the owner allows more.

use anyhow::Result;
use crab_model::object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::sandbox::{self, Launch};
use crate::tool::inert::Pages;
use crate::tool::{About, Call, Confinement, Effect, Form, Output, Permit, Tool, form, quoted};

const MAX_OUTPUT_BYTES: usize = 1 << 20;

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
        let (command, time) = (&call.parse::<Arguments>()?.command, call.store.config.tools.timeout);
        let is_confined = !permit.covers(Effect::Run(Confinement::Unconfined));
        let running = call.notebook().await?.watch_files()?;
        let pages = call.has_read_outside.then(|| Pages::now(&call.store.workspace));
        let launch = Launch { command, folder: call.folder(), is_confined, time, most_bytes: MAX_OUTPUT_BYTES };
        let ran = sandbox::run(call.store, launch).await;
        pages.map(|pages| call.tell(pages.make_inert(&call.store.workspace, || call.disarmer())?)).transpose()?;
        let notebook = call.notebook().await?;
        drop(running);
        call.tell(notebook.record_files()?)?;
        let (printed, end) = ran?;
        let end = if end.is_success() { String::new() } else { format!("{end}\n") };
        // It may have read any file that was ever saved.
        Ok(Output::marked(call.part_of(&(end + &printed), None)?, !printed.is_empty()))
    }
}
