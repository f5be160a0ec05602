//! Finds the tools that are not in the prompt. The model then calls one through `call_tool`.

use anyhow::Result;
use crab_model::ToolSpec;
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::catalog::fit;
use crate::tool::{About, Call, Effect, Output, Permit, Role, Tool, skills};

const SHOWN_IN_FULL: usize = 4;

pub struct FindTool;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(default)]
    query: String,
}

#[async_trait::async_trait]
impl Tool for FindTool {
    fn about(&self) -> About {
        let description = "More tools: plans, people, brief, time zone, scratchpad, subagents, send files, documents, skills, identity, services.";
        About { role: Some(Role::FindsTools), only_reads: true, ..About::new::<Arguments>("find_tool", description) }
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let query = call.parse::<Arguments>()?.query;
        let (remote, mut lines) = call.servers.all(call.store).await;
        let remote = remote.into_iter().map(|tool| tool.spec);
        let mut specs: Vec<ToolSpec> = call.catalog.on_demand(call.model).chain(remote).collect();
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
