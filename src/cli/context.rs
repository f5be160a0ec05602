//! `crab context`.

use anyhow::Result;
use crab_model::Message;
use crab_store::session::{CloseReason, Conversation, Event, Log};

use super::screen::Format;
use crate::agent::{self, Preview};
use crate::api::Client;

#[derive(clap::Args)]
pub struct Args {
    /// The message, as you would send it
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let (workspace, clock) = (&client.store.workspace, &client.store.clock);
    let is_current = |log: &Log| {
        log.header.conversation == Conversation::terminal()
            && log.home() == client.store.home.id()
            && log.closed().is_none()
    };
    let mut open = Log::read_open(workspace).0.into_iter().rfind(is_current);
    let mut overdue = open.take_if(|log| {
        log.idle_deadline(client.store.config.session.idle).is_some_and(|deadline| deadline <= clock.now())
    });
    overdue.iter_mut().for_each(|log| log.suppose(clock.now(), Event::Closed { reason: CloseReason::Idle }));
    let log = open.unwrap_or_else(|| Log::new(workspace, Conversation::terminal(), clock));

    let message = crate::runtime::slash::message(&client.store.masker.mask_prose(&args.text));
    let Preview { model, request, recalled, meaning } =
        agent::preview(&client.memory, &client.router, log, message).await?;
    let tokens = request.tokens();
    let json = serde_json::json!({ "model": model.id, "estimated_tokens": tokens, "request": request, "recalled": recalled, "meaning": meaning });
    args.format.print(&json, || {
        let mut parts = vec![
            format!("=== To {}: about {tokens} tokens of {}", model.id, model.room()),
            format!("=== System\n{}", request.system),
        ];
        parts.extend(
            request
                .tools
                .iter()
                .map(|tool| format!("=== Tool {}\n{}\n{}", tool.name, tool.description, tool.parameters)),
        );
        parts.extend(request.messages.iter().map(|message| match message {
            Message::User { text, .. } => format!("=== Owner\n{text}"),
            Message::Assistant { text, calls, .. } => {
                calls.iter().fold(format!("=== Assistant\n{text}"), |shown, call| {
                    format!("{shown}\n{}({})", call.name, call.arguments)
                })
            }
            Message::Result { name, text, .. } => format!("=== Result of {name}\n{text}"),
        }));
        let reasons: Vec<String> = recalled
            .iter()
            .map(|hit| format!("{} {} (score {:.1}): {}", hit.kind, hit.place(), hit.score, hit.why.join("; ")))
            .collect();
        parts.push(format!(
            "=== Why these memories\n{}",
            if reasons.is_empty() { "None was relevant.".into() } else { reasons.join("\n") }
        ));
        parts.extend((!meaning.is_empty()).then(|| format!("=== Recall by meaning\n{}", meaning.join("\n"))));
        parts.join("\n\n")
    })
}
