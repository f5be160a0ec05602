//! What each slash command does. Code answers them, in every channel, without waiting for a turn.

mod background;
mod day;
mod forgetting;
mod memory;
mod plans;
mod reminders;
mod undo;

use anyhow::{Result, bail};
use crab_model::Router;
use crab_store::config::{Config, Job, suggest};
use crab_store::session::{Conversation, Event, Incoming, MessageKind, Outcome, Session};
use crab_store::{Store, text};
use futures_util::future::BoxFuture;

pub use self::plans::steer_plan;
use crate::notebook::listing;
use crate::runtime::Runtime;
use crate::runtime::slash::{self, COMMANDS};
use crate::schedule;

/// Answers the commands that wait in a conversation.
pub fn obey<'a>(runtime: &'a Runtime, conversation: &'a Conversation) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        for session in runtime.sessions.of(conversation) {
            let waiting: Vec<Incoming> = session.log().unanswered().into_iter().cloned().collect();
            for message in waiting.iter().filter(|message| message.kind == MessageKind::Command) {
                // A crash can tear a write between the answer's line and the line that ends the command.
                if session.log().notices(&message.id).next().is_some() {
                    session.append([Event::ended(&message.id, Outcome::Answered)])?;
                    continue;
                }
                let (answer, outcome) = match answer(runtime, &session, message).await {
                    Ok(answer) => (answer, Outcome::Answered),
                    Err(error) => (format!("{error:#}"), Outcome::Failed),
                };
                session.append([Event::notice(Some(&message.id), answer), Event::ended(&message.id, outcome)])?;
            }
        }
        Ok(())
    })
}

async fn answer(runtime: &Runtime, session: &Session, message: &Incoming) -> Result<String> {
    let Runtime { store, memory, keeper, ledger, .. } = runtime;
    let Store { workspace, clock, .. } = &**store;
    // The one command that has no slash is the answer to a preview of forgetting.
    let (name, rest) = slash::split(&message.text).unwrap_or(("/forget".into(), &message.text));
    let setter = reminders::Setter { store, session, message, is_served: runtime.serving.is_here() };
    match name.as_str() {
        "/new" if rest.is_empty() => Ok("New session.".into()),
        "/new" => Ok("New session. The text after /new was not sent: please send it again.".into()),
        // It acted before it was logged, and a crash tore its answer off.
        "/stop" => Ok("Stopped.".into()),
        "/remember" => memory::remember(keeper, session, message, rest).await,
        "/forget" => forgetting::forget(keeper, session, message, rest).await,
        "/why" => memory::why(memory, session, rest).await,
        "/undo" => undo::undo(keeper, session, message, rest).await,
        "/review" => memory::review(keeper, rest).await,
        "/learned" => memory::last_learned(workspace, session),
        "/search" => listing::search(memory, rest).await,
        "/profile" => listing::profile(memory).await,
        "/tasks" => listing::tasks(memory, rest).await,
        "/list" => listing::list(memory, rest),
        "/agenda" => day::agenda(memory, rest).await,
        "/brief" => Ok(store.masker.mask(&crate::brief::gather(memory).await.to_string())),
        "/remind" => setter.remind(rest),
        "/reminders" => reminders::list_or_cancel(workspace, clock, rest),
        "/snooze" => setter.snooze(ledger, rest),
        "/done" => reminders::done(keeper, ledger, session, rest).await,
        "/timezone" if rest.is_empty() => Ok(schedule::whereabouts(clock)),
        "/timezone" => schedule::move_to(workspace, clock, rest),
        "/permissions" => background::permissions(store, rest),
        "/plans" => plans::plans(runtime, rest),
        "/agents" => background::agents(&runtime.errands, workspace, rest),
        "/pause" | "/resume" => runtime.pause.set(name == "/pause"),
        "/model" => choose_model(&store.config, &runtime.router, session, rest),
        "/status" => Ok(runtime.status().await?.to_string()),
        "/help" => Ok(COMMANDS.iter().map(|(name, does)| format!("- {name}: {does}")).collect::<Vec<_>>().join("\n")),
        _ => bail!("There is no command {name}{}", suggest(&name, COMMANDS.iter().map(|(name, _)| *name))),
    }
}

fn choose_model(config: &Config, router: &Router, session: &Session, name: &str) -> Result<String> {
    if !name.is_empty() {
        let name = (name != "default").then(|| text::one_line(name));
        name.as_deref().map(|name| config.model(name)).transpose()?;
        session.append([Event::Model { name }])?;
    }
    let chosen = session.log().chosen_model().map(String::from);
    let models: Vec<String> =
        router.profiles(Job::Chat, chosen.as_deref())?.into_iter().map(|model| model.id).collect();
    let names: Vec<&str> = config.models.keys().map(String::as_str).chain(["provider/model", "default"]).collect();
    let how = format!("\nTo change it, send /model and one of: {}.", names.join(", "));
    Ok(format!("This session uses {}.{}", models.join(", then "), if name.is_empty() { &how } else { "" }))
}
