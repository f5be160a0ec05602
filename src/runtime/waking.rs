//! The parcels that take time: a plan to draft, an answer for one, and a command whose end a session waits for.

use anyhow::Result;
use crab_store::session::{Event, Incoming, MessageKind, Parcel, Session};

use super::Runtime;
use super::plans::{self, Order};
use crate::agent::LOST;
use crate::tool::{Disarmer, quoted};

const OUTPUT_TOKENS: usize = 600;

pub async fn pass_on(runtime: &Runtime, session: &Session, id: &str) -> Result<()> {
    let parcel = session.log().parcels().into_iter().find(|(own, _)| own == id);
    match parcel.map(|(_, parcel)| parcel) {
        Some(Parcel::Process { command }) => return wake(runtime, session, id, &command).await,
        Some(Parcel::Plan { goal }) => {
            // The proposal must be crab's last word, for a yes to answer it.
            drop(runtime.lanes.claim(&session.conversation).await);
            plans::propose(&runtime.plans, id, &goal, &(&session.conversation).into(), "").await?;
        }
        Some(Parcel::Answer { plan, text }) => {
            let path = crate::plan::find(&runtime.store, &plan);
            if let Err(error) = path.and_then(|path| plans::steer(&runtime.plans, &path, Order::Answer(text), None)) {
                session.append([Event::notice(None, format!("{error:#}"))])?;
            }
        }
        _ => return Ok(()),
    }
    session.append([Event::Passed { id: id.into() }])
}

/// Gives the session a turn once the command has ended. One that this process did not start ended with the last.
async fn wake(runtime: &Runtime, session: &Session, name: &str, command: &str) -> Result<()> {
    let (process, conversation) = (runtime.tools.processes.get(name).ok(), &session.conversation);
    let end = if let Some(process) = &process { process.end().await } else { None };
    let _ = runtime.pause.watch().wait_for(|is_on| !is_on).await;
    // A turn that is under way may see the end for itself.
    let _turn = runtime.lanes.claim(conversation).await;
    if session.log().processes().all(|(own, _)| own != name) {
        return Ok(());
    }
    let how = end.as_ref().map_or("It was cut short, and how far it got is unknown.".into(), |end| end.to_string());
    let output = process.map(|process| process.output(&runtime.store, OUTPUT_TOKENS)).unwrap_or_default();
    let is_errand = session.log().errand().is_some();
    let route = session.log().messages().rev().find_map(|(_, it)| it.route.clone());
    let next = if is_errand { "Go on with your task." } else { "Tell me how it went." };
    let message = Incoming {
        kind: MessageKind::Errand,
        // It may print what a model made up, which must not pass for an address that was read somewhere.
        outside: Some(Disarmer::default().literal(&format!("{}\n{output}", quoted(command)))),
        route,
        ..Incoming::new(
            &format!("{name}-{}", if end.is_some() { "ended" } else { LOST }),
            &format!("The process {name} is over. {how} {next}"),
        )
    };
    let mut held = runtime.sessions.hold();
    if !held.has_seen(&message)? {
        let events = vec![Event::Message(message)];
        if is_errand { session.append(events) } else { held.append(conversation, events).map(drop) }?;
    }
    session.append([Event::Passed { id: name.into() }])
}
