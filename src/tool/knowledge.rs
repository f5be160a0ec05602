//! `save_knowledge`: a page or a document, kept in `knowledge/` with its source.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Disarmer, Effect, Output, Permit, Scope, Tool, paths, quoted, spec, web};
use crab_model::ToolSpec;
use crab_store::Store;
use crab_store::document::{self, Document};
use crab_store::memory::{Draft, Kind, Origin, Property, title};
use crab_store::workspace::stem;

pub(super) const NAME: &str = "save_knowledge";
const MAX_TEXT_BYTES: usize = 4 << 20;

pub fn is_link(source: &str) -> bool {
    source.contains("://")
}

/// Reads `source`, which is a link or else stands for `file`. Its title is its own, so no model words any of it.
pub async fn draft(store: &Store, source: &str, file: &Path) -> Result<Draft> {
    drafted(store, source, file, false).await
}

async fn drafted(store: &Store, source: &str, file: &Path, keeps_host: bool) -> Result<Draft> {
    let read = async {
        if is_link(source) {
            web::fetch(store, source, keeps_host).await
        } else {
            document::read_file(&store.home.program, file).await
        }
    };
    let Document { title, text } = read.await.with_context(|| format!("cannot read {source}"))?;
    ensure!(!text.trim().is_empty(), "{source} holds no text");
    ensure!(text.len() <= MAX_TEXT_BYTES, "{source} has more than {} MiB of text", MAX_TEXT_BYTES >> 20);
    let mask = |text: &str| store.masker.mask(text);
    let name = title.unwrap_or_else(|| stem(Path::new(source)));
    Ok(Draft {
        title: title::from_text(&mask(&name)),
        origin: Origin::Outside,
        more: vec![("source".into(), Property::Text(mask(source)))],
        ..Draft::new(Kind::Knowledge, &title::without_links(&mask(&text)), store.clock.today())
    })
}

pub struct SaveKnowledge;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// A link, or the path of a PDF, text file or attachment
    source: String,
}

#[async_trait::async_trait]
impl Tool for SaveKnowledge {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>(NAME, "Save a page or document, so that search_memory finds it.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let source = call.parse::<Arguments>()?.source;
        let reading = match is_link(&source) {
            true => web::effect(call, &source)?,
            false => paths::locate(call.store, &source).map(|_| Effect::Read)?,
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
        let file = if is_link(&source) { Default::default() } else { paths::locate(call.store, &source)?.0 };
        let mut draft = drafted(call.store, &source, &file, permit.is_standing()).await?;
        // A model can have written the file, and so its title.
        if call.has_read_outside && !is_link(&source) {
            draft.title = Disarmer::new(call.memory, call.session).phrase(&draft.title);
        }
        let text = crate::notebook::keep(&call.notebook().await?, &draft)?.receipt;
        Ok(Output { text, outside: true, is_receipt: call.has_read_outside })
    }
}
