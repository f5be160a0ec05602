//! Changes `SOUL.md` or `USER.md`. Later sessions obey them, so this always asks.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::notebook::Op;
use crate::tool::{About, Call, Effect, Output, Permit, Place, Tool, given, quoted};

pub struct ChangeIdentity;

#[derive(Deserialize, JsonSchema)]
enum File {
    #[serde(rename = "SOUL.md")]
    Soul,
    #[serde(rename = "USER.md")]
    User,
}

impl File {
    fn name(&self) -> &'static str {
        if let Self::Soul = self { "SOUL.md" } else { "USER.md" }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    /// SOUL.md is who you are, and USER.md who the owner is
    file: File,
    /// A line to add
    add: Option<String>,
    /// A whole line to take out, or to replace with `add`
    remove: Option<String>,
}

#[async_trait::async_trait]
impl Tool for ChangeIdentity {
    fn about(&self) -> About {
        About::new::<Change>("change_identity", "Change your personality, or the owner's profile.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        call.parse::<Change>().map(|_| vec![Effect::Write(Place::Instructions)])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Change { file, add, remove } = call.parse()?;
        let change = match [remove, add].map(|line| given(line).as_deref().map(quoted)) {
            [Some(old), Some(new)] => format!("replace {old} with {new} in"),
            [Some(old), None] => format!("take {old} out of"),
            [None, Some(new)] => format!("add {new} to"),
            [None, None] => anyhow::bail!("nothing was changed: give `add` or `remove`"),
        };
        Ok(format!("{change} {}, which later sessions follow", file.name()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Change { file, add, remove } = call.parse()?;
        let file = file.name();
        let op = Op::lines(file, given(remove), given(add));
        Ok(call.notebook().await?.apply(format!("Changed {file}"), op)?.into())
    }
}
