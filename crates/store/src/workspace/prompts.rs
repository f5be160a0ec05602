//! Prompts are templates in `prompts/`. A file of the same name in the workspace replaces one.

use anyhow::{Context, Result};
use minijinja::{Environment, syntax::SyntaxConfig, value::Serde};

use super::embedded::PROMPTS;

/// What starts a case in a question's template, and what starts its answer.
const CASE: &str = "\nQ:";
const ANSWER: &str = "\nA:";

/// A prompt in three parts. Only the last may hold the owner's words.
pub struct Question {
    pub instructions: String,
    /// Cases with their answers.
    pub examples: Vec<(String, String)>,
    pub case: String,
    pub is_built_in: bool,
}

/// `own` is the workspace's template. One that has no `Q:` takes the case from crab's.
pub(super) fn question(name: &str, own: Option<&str>, values: impl serde::Serialize) -> Result<Question> {
    let usual = built_in(name)?.rsplit_once(CASE).with_context(|| format!("{name} is no question"))?;
    // It is cut before it is rendered, so that nobody's words can pass for an example.
    let (fixed, case) = own.map_or(usual, |own| own.rsplit_once(CASE).unwrap_or((own, usual.1)));
    let fixed = render(name, fixed, &values)?;
    let mut parts = fixed.split(CASE);
    let instructions = parts.next().unwrap_or_default().trim().into();
    let examples = parts.map(|part| {
        let (case, answer) = part.split_once(ANSWER).with_context(|| format!("a Q: in prompts/{name}.md has no A:"))?;
        Ok((case.trim().into(), answer.trim().into()))
    });
    let (examples, case) = (examples.collect::<Result<_>>()?, render(name, case, &values)?);
    Ok(Question { instructions, examples, case, is_built_in: own.is_none() })
}

/// A rendered prompt without the lines that stand in crab's own template just so.
pub fn without_boilerplate(name: &str, rendered: &str) -> String {
    let template = built_in(name).unwrap_or_default();
    rendered.split_inclusive('\n').filter(|line| !template.contains(line.trim())).collect()
}

pub(super) fn built_in(name: &str) -> Result<&'static str> {
    let found = PROMPTS.iter().find(|(file, _)| file.strip_suffix(".md") == Some(name));
    found.map(|(_, template)| *template).with_context(|| format!("there is no prompt named {name}"))
}

pub(super) fn render(name: &str, template: &str, values: &impl serde::Serialize) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    let file = format!("{name}.md");
    let rendered = templates.render_named_str(&file, template, Serde(values));
    Ok(rendered.with_context(|| format!("prompts/{file} is not a valid template"))?.trim().to_owned())
}
