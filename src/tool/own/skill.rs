//! Loads a skill's instructions.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::skills::{self, Skill};
use crate::tool::{About, Call, Effect, Links, Output, Permit, Role, Tool};

pub struct LoadSkill;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    name: String,
    part: Option<usize>,
}

#[async_trait::async_trait]
impl Tool for LoadSkill {
    fn about(&self) -> About {
        About {
            role: Some(Role::LoadsSkills),
            links: Links::InNotes,
            only_reads: true,
            ..About::new::<Arguments>("skill", "Load a skill's instructions.")
        }
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Arguments { name, part }, skills) = (call.parse()?, skills::all(&call.store.workspace));
        let names = || format!("the skills are: {:?}", skills.iter().map(|skill| &skill.name).collect::<Vec<_>>());
        let Skill { name, body, .. } =
            skills.iter().find(|it| it.name.eq_ignore_ascii_case(name.trim())).with_context(names)?;
        let whole = format!("Its files are in skills/{name}/, which is ../skills/{name}/ for exec.\n\n{body}");
        Ok(call.part_of(&whole, part)?.into())
    }
}
