//! Servers that answer as if all were well when the context is full. Their counts of tokens give them away.

use std::time::Duration;

use super::http::{Address, Endpoint, api_root};
use super::json::{items, text};
use crate::{Message, Reply, Request};

static LOADED: Address = Address::bearer(|base, _| format!("{}/api/ps", api_root(base).trim_end_matches("/v1")));
const TIMEOUT: Duration = Duration::from_secs(3);
/// llama-server's context is a multiple of this.
const PADDING: usize = 256;
const LEAST_CONTEXT: usize = 1024;

#[derive(Default)]
pub struct Signs {
    /// The server's real context, if it showed.
    pub context: Option<usize>,
    /// The answer was written without part of the prompt, or had no room.
    pub overflowed: bool,
}

/// Over `/v1`, Ollama drops the oldest messages until the rest fit, and cannot be told not to.
pub async fn at_ollama(server: &Endpoint, model: &str, request: &Request, reply: &Reply) -> Signs {
    let (sent, read) = (request.tokens(), reply.usage.input as usize);
    let is_far_short = read > 0 && read * 5 < sent * 3;
    let context = loaded_context(server, model).await;
    let overflowed = match context {
        // A prompt that was trimmed a message at a time ends up just under the context.
        Some(context) if read > context / 8 * 7 && has_earlier_turns(request) => true,
        Some(context) => sent > context || read >= context || is_far_short && sent > context / 2,
        None => is_far_short && read >= LEAST_CONTEXT,
    };
    Signs { context, overflowed }
}

/// Others stop the answer where the context ends, short of the `limit` that they were given, or write nothing.
pub fn elsewhere(request: &Request, reply: &Reply, limit: usize, assumed_context: usize) -> Signs {
    let (read, written) = (reply.usage.input as usize, reply.usage.output as usize);
    let whole = (read + written + 1) / PADDING * PADDING;
    let is_at_end = reply.cut_off && written + 1 < limit && whole >= LEAST_CONTEXT && read + written <= whole + 1;
    let is_empty = reply.text.is_empty() && reply.calls.is_empty() && written == 0;
    let overflowed = is_at_end && read > whole / 4 * 3 && has_earlier_turns(request)
        || is_empty && (read > assumed_context || reply.cut_off && read >= LEAST_CONTEXT);
    Signs { context: is_at_end.then_some(whole), overflowed }
}

/// Whether compaction can shorten it.
fn has_earlier_turns(request: &Request) -> bool {
    let asked = request.messages.iter().filter(|message| matches!(message, Message::User { .. }));
    !request.is_background && request.examples.is_none() && request.schema.is_none() && asked.count() > 1
}

async fn loaded_context(server: &Endpoint, model: &str) -> Option<usize> {
    let loaded = server.at(&LOADED);
    let answer = tokio::time::timeout(TIMEOUT, loaded.ask_once(|client, url| client.get(url))).await.ok()?.ok()?;
    let is_it = |name: &str| [name, name.trim_end_matches(":latest")].iter().any(|it| it.eq_ignore_ascii_case(model));
    let row = items(&answer["models"]).iter().find(|row| is_it(text(&row["name"])))?;
    row["context_length"].as_u64().filter(|tokens| *tokens > 0)?.try_into().ok()
}
