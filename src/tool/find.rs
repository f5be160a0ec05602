//! `find_tool` and `call_tool`: the fixed pair through which all other tools are loaded on demand.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use unicode_segmentation::UnicodeSegmentation;

use super::{Call, Effect, Output, Permit, Tool, skills, spec};
use crab_model::ToolSpec;
use crab_recall::fold;
use crab_store::session::CALL_TOOL;
use crab_store::text;

pub(super) const NAME: &str = "find_tool";
const SHOWN_IN_FULL: usize = 4;

#[derive(JsonSchema)]
#[expect(dead_code, reason = "`ToolCall::tool` reads it")]
struct Wrapped {
    name: String,
    // Text, since some vendors refuse an object whose properties are not listed.
    /// A JSON object
    arguments: String,
}

pub(super) fn call_spec() -> ToolSpec {
    spec::<Wrapped>(CALL_TOOL, "Call a tool from find_tool.")
}

pub struct FindTool;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(default)]
    query: String,
}

/// How many of the query's words a tool has, those in its name counting double.
pub(super) fn fit(query: &str, name: &str, description: &str) -> usize {
    let (name, description) = (fold(name), fold(description));
    let stems =
        query.unicode_words().filter(|word| word.len() > 2).map(|word| fold(word).chars().take(5).collect::<String>());
    stems.map(|stem| 2 * usize::from(name.contains(&stem)) + usize::from(description.contains(&stem))).sum()
}

#[async_trait::async_trait]
impl Tool for FindTool {
    fn spec(&self) -> ToolSpec {
        let description = "Find more tools: people, time zone, scratchpad, subagents, messages, documents, skills, identity, services.";
        spec::<Arguments>(NAME, description)
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let query = call.parse::<Arguments>()?.query;
        let (remote, mut lines) = call.tools.mcp.all(call.store).await;
        let own = call.tools.own.iter().filter(|(offered, _)| !offered.to(call.model)).map(|(_, tool)| tool.clone());
        let mut specs: Vec<ToolSpec> = own.chain(remote).map(|tool| tool.spec()).collect();
        specs.sort_by_cached_key(|spec| std::cmp::Reverse(fit(&query, &spec.name, &spec.description)));
        let best = specs.iter().take(SHOWN_IN_FULL).take_while(|spec| fit(&query, &spec.name, &spec.description) > 0);
        let (best, others) = specs.split_at(best.count());
        lines.extend(
            best.iter().map(|it| format!("{}: {}\n{}", it.name, text::clip(&it.description, 200), it.parameters)),
        );
        let skills =
            skills::all(&call.store.workspace).into_iter().filter(|it| fit(&query, &it.name, &it.description) > 0);
        lines.extend(skills.map(|it| format!("Skill {} (load it with `skill`): {}", it.name, it.description)));
        lines.push(format!("Others: {}", others.iter().map(|spec| spec.name.as_str()).collect::<Vec<_>>().join(", ")));
        Ok(lines.join("\n").into())
    }
}
