//! A step of a turn as narrow questions, for a model that does badly at one open task: what the owner wants, then the
//! arguments of the tool that does it, then whether they wanted anything else.

use crab_model::{Asking, ModelError, Reply, ToolSpec, object, or_null, words_of};
use crab_recall::MENTION;
use crab_store::session::{MessageKind, ToolCall};
use crab_store::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, STATEMENT};
use super::standing::Standing;
use super::{Exchange, second_look};
use crate::tool::{CATALOG, Role, skills};

const PERSONAL: &str = "personal_question";
const GENERAL: &str = "general_question";
/// The intents that need no tool. `prompts/choose.md` explains each, and `prompts/steer.md` says how it is answered.
const TALK: [&str; 4] = [STATEMENT, GENERAL, PERSONAL, "book_buy_or_call"];
const OTHER_TOOL: &str = "other_tool";
/// Starts the intent of loading a skill, whose name follows.
const SKILL: &str = "skill:";

/// Less sure than this, the model does not act.
const SURE_TO_ACT: f32 = 0.35;
const MOST_ACTS: usize = 4;
/// A shorter message asks for one thing.
const LEAST_WORDS_FOR_TWO: usize = 6;
const MOST_SKILLS: usize = 20;

/// A call, an answer, or nothing if code's words have said it all.
pub(super) async fn step(exchange: &Exchange<'_>, model: &Asking<'_>) -> Result<Reply, ModelError> {
    let standing = Standing::of(exchange.store, &exchange.session.log(), &exchange.message.id);
    let is_step = exchange.session.log().plan().is_some();
    // Work in the background is no small talk.
    let is_task = |manner: &str| is_step || (manner == STATEMENT && exchange.is_errand());
    let answer = async |manner: Option<&str>| {
        reply::checked(exchange, model, manner.map(|it| if is_task(it) { "task" } else { it })).await
    };
    let conclude = async || match standing.calls.last() {
        _ if standing.is_all_shown => Ok(Reply::default()),
        None => answer(Some(STATEMENT)).await,
        Some(call) if CATALOG.role(&call.name) == Some(Role::Recalls) => answer(Some("searched")).await,
        Some(_) => answer(Some("result")).await,
    };
    if standing.is_steered {
        return answer(None).await;
    }
    if let Some(failure) = &standing.failure {
        return Ok(reply::by_code(exchange, &text::capitalised(failure))?);
    }
    // Word that a command has ended asks for no tool.
    if exchange.message.kind == MessageKind::Errand && exchange.message.errand.is_none() {
        return answer(Some("result")).await;
    }
    let Some(words) = request_left(model, &standing).await? else { return conclude().await };
    let recalling = CATALOG.name_of(Role::Recalls).filter(|_| standing.calls.is_empty());
    let chosen = intent(exchange, model, &standing, &words).await?;
    let intent = match (chosen.as_str(), recalling, &standing.recalled) {
        (PERSONAL, Some(tool), None) => tool,
        // A small model would answer from the mention itself.
        (PERSONAL | GENERAL, Some(tool), Some(best)) if best.kind == MENTION => {
            let call = ToolCall { id: text::random_id(9), name: tool.into(), arguments: json!({ "around": best.key }) };
            return Ok(Reply { calls: vec![call], ..Reply::default() });
        }
        (STATEMENT, ..) => return conclude().await,
        (talk, ..) if TALK.contains(&talk) => return answer(Some(talk)).await,
        (act, ..) => act,
    };
    let is_new =
        |call: &ToolCall| standing.calls.iter().all(|it| it.name != call.name || it.arguments != call.arguments);
    match call(exchange, model, &standing, &words, intent).await?.filter(is_new) {
        Some(call) => Ok(Reply { calls: vec![call], ..Reply::default() }),
        None => conclude().await,
    }
}

/// The words of the message that are still to be dealt with.
async fn request_left(model: &Asking<'_>, standing: &Standing) -> Result<Option<String>, ModelError> {
    #[derive(Deserialize)]
    struct Rest {
        another_request: Option<String>,
    }
    let (words, Some(last)) = (&standing.words, standing.calls.last()) else { return Ok(Some(standing.words.clone())) };
    let is_final =
        matches!(CATALOG.role(&last.name), Some(Role::Recalls | Role::Forgets)) || standing.calls.len() >= MOST_ACTS;
    if is_final || words.split_whitespace().count() < LEAST_WORDS_FOR_TWO {
        return Ok(None);
    }
    let question = model.question("rest", standing.values(words, json!({})))?;
    let rest: Rest =
        model.held_to(question, object(json!({ "another_request": or_null(words_of(words)) }))).await?.value;
    let done: String = standing.calls.iter().map(|call| call.arguments.to_string()).collect();
    let is_another =
        |rest: &String| rest.len() * 5 < words.len() * 4 && text::overlap(rest, &done) * 2 < text::stems(rest).len();
    Ok(rest.another_request.filter(is_another))
}

async fn intent(
    exchange: &Exchange<'_>,
    model: &Asking<'_>,
    standing: &Standing,
    words: &str,
) -> Result<String, ModelError> {
    let skills = skills::all(&exchange.store.workspace).into_iter().take(MOST_SKILLS);
    let skills = skills.map(|it| (format!("{SKILL}{}", it.name), text::clip(&it.description, 20)));
    let servers = exchange.store.config.tools.mcp.keys().map(|name| (format!("{name}/"), String::new()));
    let more: Vec<(String, String)> = skills.chain(servers).collect();
    let offered = CATALOG.intents(exchange.store);
    let acts = offered.iter().copied().chain(more.iter().map(|(name, _)| name.as_str()));
    // Asked about a webhook's body, a small model reaches for any tool rather than read it.
    let is_about_text = exchange.is_errand() && exchange.message.outside.is_some();
    let choices: Vec<&str> = TALK.into_iter().chain(acts).chain((!is_about_text).then_some(OTHER_TOOL)).collect();
    let vault = exchange.store.workspace.vault().is_some();
    let values = json!({ "more": more, "leans": standing.leans_on_told(words), "vault": vault, "offered": offered });
    let question = model.question("choose", standing.values(words, values))?;
    let chosen = model.choose(question, "intent", &choices).await?;
    // Whatever is personal looks to a small model like a personal question.
    let asks = || model.question("asks", json!({ "message": words }));
    if chosen.value == PERSONAL && model.choose(asks()?, "it", &["asks", "tells"]).await?.value == "tells" {
        return Ok(STATEMENT.into());
    }
    let is_question = [PERSONAL, GENERAL].contains(&chosen.value.as_str());
    if let Some(better) = second_look::better(exchange, model, words, &chosen.value, is_question).await? {
        return Ok(better);
    }
    let is_taken = chosen.sureness >= SURE_TO_ACT || TALK.contains(&chosen.value.as_str());
    Ok(if is_taken { chosen.value } else { STATEMENT.into() })
}

/// One of these tools, unless none fits.
async fn pick(model: &Asking<'_>, words: &str, specs: &[ToolSpec]) -> Result<Option<String>, ModelError> {
    const NONE: &str = "none";
    let tools: Vec<_> = specs.iter().map(|it| (&it.name, text::clip(&text::one_line(&it.description), 30))).collect();
    let names: Vec<&str> = specs.iter().map(|spec| spec.name.as_str()).chain([NONE]).collect();
    let question = model.question("pick", json!({ "tools": tools, "message": words }))?;
    Ok(Some(model.choose(question, "tool", &names).await?.value).filter(|name| name != NONE))
}

/// Nothing if, on a closer look, no tool fits.
async fn call(
    exchange: &Exchange<'_>,
    model: &Asking<'_>,
    standing: &Standing,
    words: &str,
    intent: &str,
) -> Result<Option<ToolCall>, ModelError> {
    let made = |name: &str, arguments| Ok(Some(ToolCall { id: text::random_id(9), name: name.into(), arguments }));
    let server = intent.strip_suffix('/');
    let choice = match (intent.strip_prefix(SKILL).zip(CATALOG.name_of(Role::LoadsSkills)), server) {
        (Some((name, tool)), _) => return made(tool, json!({ "name": name })),
        (_, Some(server)) => match exchange.tools.remote_menu(exchange.store, server, words).await {
            Ok(specs) => pick(model, words, &specs).await?,
            // The call fails in the same way, and so tells the owner why.
            Err(_) => return made(intent, json!({})),
        },
        _ if intent == OTHER_TOOL => pick(model, words, &CATALOG.without_intent(exchange.is_errand())).await?,
        _ => Some(intent.into()),
    };
    let Some(choice) = choice else { return Ok(None) };
    let (tool, form) = exchange.tools.form(exchange.memory, &choice, &standing.said(words)).await?;
    let (spec, mut shapes) = (tool.about().spec, form.shapes);
    match &shapes[..] {
        [] => return Ok(None),
        [only] if only["properties"].as_object().is_some_and(|properties| properties.is_empty()) => {
            return made(&spec.name, json!({}));
        }
        _ => shapes.extend(form.may_decline.then(|| object(json!({ "none": { "const": true } })))),
    }
    let schema = if shapes.len() == 1 { shapes.remove(0) } else { json!({ "anyOf": shapes }) };
    let (about, parameters) = (&spec.description, spec.parameters.to_string());
    let values =
        json!({ "intent": choice, "tool": spec.name, "about": about, "schema": parameters, "known": form.known });
    let mut question = model.question("arguments", standing.values(words, values))?;
    // Which services the owner uses is their own business.
    question.examples.take_if(|_| server.is_some());
    let arguments: Value = model.held_to(question, schema).await?.value;
    let is_declined = arguments["none"] == true || !tool.is_meant(model, &arguments, words).await?;
    if is_declined { Ok(None) } else { made(&spec.name, arguments) }
}
