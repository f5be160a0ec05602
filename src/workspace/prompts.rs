//! Prompts are templates in `prompts/`. A file of the same name in the workspace replaces one.

use anyhow::{Context, Result};
use minijinja::{Environment, syntax::SyntaxConfig, value::Serde};

use super::{Workspace, embedded};

const PROMPTS: &[(&str, &str)] = embedded!("prompts":
    "compact.md",
    "distill-small.md",
    "distill.md",
    "heartbeat.md",
    "journal.md",
    "model-again.md",
    "model-schema.md",
    "model-tools.md",
    "reconcile.md", "reflect.md", "tidy.md", "propose.md",
    "system.md",
    "transcript.md",
    "turn.md",
);

impl Workspace {
    /// Renders `prompts/<name>.md`. The values are inserted as text and never evaluated.
    pub fn prompt(&self, name: &str, values: impl serde::Serialize) -> Result<String> {
        let file = format!("{name}.md");
        let own = self.read(format!("prompts/{file}"))?;
        let built_in = PROMPTS.iter().find(|(known, _)| *known == file).map(|(_, template)| *template);
        let template = own.as_deref().or(built_in).with_context(|| format!("there is no prompt named {name}"))?;
        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        let rendered = templates.render_named_str(&file, template, Serde(values));
        Ok(rendered.with_context(|| format!("prompts/{file} is not a valid template"))?.trim().to_owned())
    }
}
