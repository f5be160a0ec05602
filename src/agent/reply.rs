//! The answer of a model that chooses its tools: told what kind is wanted, and checked before it stands.

use anyhow::Result;
use crab_model::{Asking, ModelError, Progress, Reply};
use crab_store::session::{Act, Event};
use crab_store::text;
use serde_json::json;
use unicode_segmentation::UnicodeSegmentation;

use super::Exchange;
use crate::tool::{CATALOG, Role};

/// The intent of a message that asks for nothing.
pub(super) const STATEMENT: &str = "statement";
/// A shorter message, such as a greeting, may well be answered in kind.
const LEAST_ECHOED_WORDS: usize = 4;
const COPIED_RUN: usize = 6;
const SURE_OF_CLAIM: f32 = 0.6;
const CHECKED_TOKENS: usize = 150;

#[derive(serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Fault {
    /// It is the owner's message again.
    Echo,
    /// It tells of an act that no tool did.
    Claim,
}

/// `manner` names a part of `prompts/steer.md`. An answer with a fault is asked for once more.
pub(super) async fn checked(
    exchange: &Exchange<'_>,
    model: &Asking<'_>,
    manner: Option<&str>,
) -> Result<Reply, ModelError> {
    let mut steering = None;
    if let Some(manner) = manner {
        let language = model.language_of(&exchange.words()).await?;
        steering = Some(json!({ "manner": manner, "language": language }));
    }
    let (is_statement, mut is_second) = (manner == Some(STATEMENT), false);
    loop {
        if let Some(values) = steering {
            exchange.session.append([Event::Steer { text: exchange.store.workspace.prompt("steer", values)? }])?;
        }
        let reply = model.complete(exchange.request(&model.profile)?).await?;
        let Some(fault) = fault(exchange, model, &reply.text, is_statement).await? else { return Ok(reply) };
        model.tell(Progress::Restart);
        if std::mem::replace(&mut is_second, true) {
            let words = match fault {
                Fault::Echo => "Noted.",
                Fault::Claim => "I have not done anything about that. /help lists what I can do.",
            };
            return Ok(by_code(exchange, words)?);
        }
        steering = Some(json!({ "manner": fault }));
    }
}

/// Code's words in place of an answer. An errand has nobody to show them to, and reports them as its own.
pub(super) fn by_code(exchange: &Exchange<'_>, words: &str) -> Result<Reply> {
    if exchange.is_errand() {
        return Ok(Reply { text: words.into(), ..Reply::default() });
    }
    // An error may repeat the call's arguments.
    let words = exchange.disarmer().map_or(words.into(), |mut it| it.text(words));
    exchange.session.append([exchange.notice(words)]).map(|()| Reply::default())
}

async fn fault(
    exchange: &Exchange<'_>,
    model: &Asking<'_>,
    reply: &str,
    is_statement: bool,
) -> Result<Option<Fault>, ModelError> {
    if is_statement && is_echo(&exchange.words(), reply) {
        return Ok(Some(Fault::Echo));
    }
    let is_act = |act: &Act<'_>| act.has_worked() && CATALOG.role(act.call.tool()) != Some(Role::Recalls);
    if Act::all_in(&exchange.session.log(), &exchange.message.id).iter().any(is_act) {
        return Ok(None);
    }
    let values = json!({ "reply": text::clip(&text::one_line(reply), CHECKED_TOKENS) });
    let verdict = model.choose(model.question("claim", values)?, "reply", &["talk", "action"]).await?;
    Ok((verdict.value == "action" && verdict.sureness >= SURE_OF_CLAIM).then_some(Fault::Claim))
}

/// Whether the reply is mostly the message's words again, or copies a long run of them.
fn is_echo(message: &str, reply: &str) -> bool {
    let words = |text: &str| text::normalize(text).unicode_words().map(String::from).collect::<Vec<_>>();
    let (message, reply) = (words(message), words(reply));
    let shared = reply.iter().filter(|word| message.contains(word)).count();
    let has_run = reply.windows(COPIED_RUN).any(|run| message.windows(COPIED_RUN).any(|own| own == run));
    message.len() >= LEAST_ECHOED_WORDS && (has_run || (reply.len() >= 3 && shared * 10 >= reply.len() * 7))
}
