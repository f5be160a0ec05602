//! Saves a new skill. Later sessions obey it, so this always asks.

use anyhow::{Result, ensure};
use crab_store::memory::{Property, set_property};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::notebook::{Edit, Op};
use crate::tool::{About, Call, Effect, Output, Permit, Place, Tool, quoted};

pub struct DraftSkill;

#[derive(Deserialize, JsonSchema)]
struct Skill {
    /// Lower-case letters, digits and hyphens
    name: String,
    /// What it does, and when to use it
    description: String,
    /// The steps, in Markdown
    instructions: String,
}

impl Skill {
    fn path(&self) -> String {
        format!("skills/{}/SKILL.md", self.name)
    }
}

#[async_trait::async_trait]
impl Tool for DraftSkill {
    fn about(&self) -> About {
        About::new::<Skill>("draft_skill", "Save how to do work that you have just done as a new skill.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let skill: Skill = call.parse()?;
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
        ensure!(skill.name.len() <= 64 && skill.name.split('-').all(is_word), "`name` must be such as weekly-report");
        ensure!(
            (1..=1024).contains(&skill.description.trim().chars().count()),
            "`description` needs 1 to 1024 characters"
        );
        ensure!(!call.store.workspace.path(skill.path()).exists(), "a skill of that name exists");
        Ok(vec![Effect::Write(Place::Instructions)])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Skill { name, description, instructions } = call.parse()?;
        let (name, description, steps) = (quoted(&name), quoted(&description), quoted(instructions.trim()));
        Ok(format!("save the steps {steps} as the skill {name}, which later sessions follow for {description}"))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let skill: Skill = call.parse()?;
        let mut text = format!("---\n---\n{}\n", skill.instructions.trim());
        for (property, value) in [("name", &skill.name), ("description", &skill.description)] {
            text = set_property(&text, property, Some(&Property::Text(text::one_line(value))))?;
        }
        let op = Op { path: skill.path().into(), key: None, edit: Edit::Create { text } };
        Ok(call.notebook().await?.apply(format!("New skill: {}", skill.name), op)?.into())
    }
}
