//! What the REPL and piped input do alike.

use anyhow::Result;
use crab_store::session::Outcome;

use super::asking::ask_on;
use super::screen::{Reported, Screen, tell};
use crate::api::{self, Client, Interrupted};

pub async fn say(client: &Client, text: String) -> Result<()> {
    match ask_on(Screen::for_turn(), client, api::Say(text)).await? {
        Outcome::Answered | Outcome::Limited | Outcome::Asked => Ok(()),
        Outcome::Stopped => Err(Interrupted.into()),
        Outcome::Failed => Err(Reported.into()),
    }
}

pub fn is_exit(line: &str) -> bool {
    ["/exit", "/quit"].contains(&line.trim().to_lowercase().as_str())
}

/// Shows an error that does not end the chat.
pub fn complain(error: &anyhow::Error) {
    if !error.is::<Reported>() {
        tell(&format!("crab: {error:#}"));
    }
}
