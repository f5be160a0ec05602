//! Trying a model before it is chosen: a tool call and a structured answer, with nothing of the owner's.

use crab_store::config::{Job, Offer};
use crab_store::session::ToolCall;
use serde_json::json;

use super::{Asking, Message, ModelError, Request, Router, ToolSpec, object, one_of};

const COLOURS: [&str; 2] = ["red", "blue"];
/// A weak model may ramble.
const LONGEST_ANSWER: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum Shortfall {
    #[error("does not answer: {0}")]
    NoAnswer(ModelError),
    #[error("answers, but did not call a tool when asked to")]
    NoCall,
    #[error("answers, but gave no structured answer: {0}")]
    NoStructure(ModelError),
}

/// The key or its plan may be new, so what earlier refusals taught is learned afresh.
pub async fn trial(router: &Router, name: &str) -> Result<(), Shortfall> {
    router.forget_lessons(name);
    let tried = router.attempt(Job::Chat, Some(name), &|_| (), |model| async move { Ok(both(&model).await) }).await;
    tried.map_err(|failure| Shortfall::NoAnswer(failure.error))?.value
}

async fn both(model: &Asking<'_>) -> Result<(), Shortfall> {
    let parameters = object(json!({ "colour": one_of(COLOURS) }));
    let tool = ToolSpec { name: "set_lamp".into(), description: "Sets the lamp's colour.".into(), parameters };
    let request = |tools: Vec<ToolSpec>| -> Result<Request, Shortfall> {
        let prompt = model.workspace.prompt("model-trial", json!({ "tool": tools.first().map(|tool| &tool.name) }));
        let messages = vec![Message::user(prompt.map_err(|error| Shortfall::NoAnswer(error.into()))?)];
        Ok(Request { messages, tools, max_tokens: Some(LONGEST_ANSWER), ..Request::default() })
    };
    let is_call = |call: &ToolCall| call.name == tool.name && call.arguments.is_object();
    match model.complete(request(vec![tool.clone()])?).await {
        Ok(reply) if reply.calls.iter().any(is_call) => {}
        // A small model's calls are made of structured answers, so it need make none by itself.
        Ok(_) | Err(ModelError::Rejected(_)) if model.profile.tools == Offer::Chosen => {}
        Ok(_) => return Err(Shortfall::NoCall),
        Err(error) => return Err(Shortfall::NoAnswer(error)),
    }
    model.choose(request(Vec::new())?, "colour", &COLOURS).await.map(drop).map_err(|error| match error {
        ModelError::Rejected(_) => Shortfall::NoStructure(error),
        _ => Shortfall::NoAnswer(error),
    })
}
