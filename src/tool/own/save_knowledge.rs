//! Keeps a page or a document in `knowledge/`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::knowledge::{drafted, is_link};
use crate::tool::{About, Call, Effect, Output, Permit, Scope, Tool, paths, quoted, web};

pub struct SaveKnowledge;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// A link, or the path of a document or attachment
    source: String,
}

#[async_trait::async_trait]
impl Tool for SaveKnowledge {
    fn about(&self) -> About {
        About {
            opens: |arguments| arguments["source"].as_str().filter(|source| is_link(source)),
            ..About::new::<Arguments>("save_knowledge", "Save a page or document, so that search_memory finds it.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let source = call.parse::<Arguments>()?.source;
        let reading = match is_link(&source) {
            true => web::effect(call, &source)?,
            false => paths::locate(call, &source).map(|_| Effect::Read)?,
        };
        Ok(vec![reading, call.arranging()])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("read {} and keep it in knowledge/", quoted(&call.parse::<Arguments>()?.source)))
    }

    fn scope(&self, call: &Call<'_>) -> Option<Scope> {
        web::scope(&Some(call.parse::<Arguments>().ok()?.source).filter(|source| is_link(source))?)
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let source = call.parse::<Arguments>()?.source;
        let file = if is_link(&source) { Default::default() } else { paths::locate(call, &source)?.0 };
        let (mut draft, gaps) = drafted(call.store, &source, &file, permit.is_standing()).await?;
        // A model can have written the file, and so its title.
        if call.has_read_outside && !is_link(&source) {
            draft.title = call.disarmer().phrase(&draft.title);
        }
        let text = crate::notebook::keep(&call.notebook().await?, &draft)?.receipt + &gaps;
        Ok(Output { is_receipt: call.has_read_outside, ..Output::marked(text, true) })
    }
}
