//! `crab agent`: one message, piped messages, or the REPL.

use std::io::IsTerminal;

use anyhow::Result;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::task::AbortOnDropHandle;

use super::asking::ask;
use super::chat::{complain, is_exit, say};
use super::screen::{Reported, aside, tell};
use super::{learn, repl};
use crate::api::{self, Client, Interrupted};
use crate::meaning::keep_up;
use crate::runtime::MAX_MESSAGE_BYTES;

#[derive(clap::Args)]
pub struct Args {
    /// Take one turn in the terminal's open session, and print only the answer
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let memory = client.memory.clone();
    // Without a gateway, passages get their vectors while the chat lasts. `crab doctor` names any fault.
    let _indexing = (memory.meaning.models.has_any() && !client.has_gateway().await).then(|| {
        AbortOnDropHandle::new(tokio::spawn(async move { keep_up(&memory.meaning.models, aside, |_| ()).await }))
    });
    match args.message {
        Some(text) => {
            say(client, text).await?;
            catch_up(client).await
        }
        None if std::io::stdin().is_terminal() => repl::run(client).await,
        None => piped(client).await,
    }
}

/// After the answer, what a gateway would have done meanwhile.
async fn catch_up(client: &Client) -> Result<()> {
    ask(client, api::Poll).await?;
    learn::learn(client, api::CatchUp).await.map(drop)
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
