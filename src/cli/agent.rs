//! `crab agent`: one message, piped messages, or the REPL.

use std::io::IsTerminal;

use anyhow::Result;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};

use super::screen::{Screen, tell};
use super::{Reported, learn, repl};
use crate::api::{self, Client, Interrupted};
use crate::runtime::MAX_MESSAGE_BYTES;
use crab_store::session::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// Take one turn in the terminal's open session, and print only the answer
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match args.message {
        Some(text) => {
            say(client, text).await?;
            catch_up(client).await
        }
        None if std::io::stdin().is_terminal() => repl::run(client).await,
        None => piped(client).await,
    }
}

pub async fn say(client: &Client, text: String) -> Result<()> {
    match super::ask_on(Screen::for_turn(), client, api::Say(text)).await? {
        Outcome::Answered | Outcome::Limited | Outcome::Asked => Ok(()),
        Outcome::Stopped => Err(Interrupted.into()),
        Outcome::Failed => Err(Reported.into()),
    }
}

/// After the answer, what a gateway would have done meanwhile.
async fn catch_up(client: &Client) -> Result<()> {
    super::ask(client, api::Poll).await?;
    learn::learn(client, api::CatchUp).await.map(drop)
}

pub fn is_exit(line: &str) -> bool {
    ["/exit", "/quit"].contains(&line.trim().to_lowercase().as_str())
}

/// A line that fails does not stop those after it: each is logged, and so is not lost.
async fn piped(client: &Client) -> Result<()> {
    let mut input = BufReader::with_capacity(MAX_MESSAGE_BYTES, tokio::io::stdin());
    let mut has_failed = false;
    loop {
        let line = tokio::select! {
            line = next_line(&mut input, &mut has_failed) => line?,
            _ = tokio::signal::ctrl_c() => return Err(Interrupted.into()),
        };
        let said = match line.as_deref().map(crab_store::text::decode) {
            None => break,
            Some(Ok(line)) if is_exit(&line) => break,
            Some(Ok(line)) if line.trim().is_empty() => continue,
            Some(Ok(line)) => say(client, line).await,
            Some(Err(error)) => Err(error.context("a line of input was not sent")),
        };
        match said {
            Ok(()) => catch_up(client).await?,
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                has_failed = true;
                complain(&error);
            }
        }
    }
    let learning = learn::learn(client, api::Leave).await?;
    if has_failed { Err(Reported.into()) } else { learn::complete(&learning) }
}

/// The next line that fits a message. A longer one is refused as soon as it passes the limit, and is never held whole.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin), has_failed: &mut bool) -> Result<Option<Vec<u8>>> {
    let (mut line, mut is_refused) = (Vec::new(), false);
    loop {
        line.clear();
        let most = MAX_MESSAGE_BYTES + "\r\n".len();
        if input.take(most as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
        let is_whole = line.pop_if(|last| *last == b'\n').is_some() || line.len() < most;
        match (is_refused, is_whole) {
            (false, true) => return Ok(Some(line)),
            (false, false) => {
                *has_failed = true;
                tell(&format!("crab: That line is too long, and the limit is {} KiB.", MAX_MESSAGE_BYTES / 1024));
            }
            (true, _) => {}
        }
        is_refused = !is_whole;
    }
}

/// Shows an error that does not end the chat.
pub fn complain(error: &anyhow::Error) {
    if !error.is::<Reported>() {
        tell(&format!("crab: {error:#}"));
    }
}
