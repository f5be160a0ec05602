//! A child process, as its parent sees it.

use std::io;
use std::path::Path;
use std::process::Stdio;

use crab_store::text;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::worker::{Order, Report};
use crate::{ModelError, Trouble};

pub struct Process {
    pub child: Child,
    /// The child ends when this closes, however its parent went.
    orders: ChildStdin,
    reports: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.arg("infer").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own it does not hear the Ctrl-C that stops a turn.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (orders, reports) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, orders, reports: BufReader::new(reports).lines() })
    }

    /// Dropping the future loses nothing.
    pub async fn report(&mut self) -> io::Result<Report> {
        Ok(serde_json::from_str(&self.reports.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?)?)
    }

    pub async fn order(&mut self, order: &Order) -> io::Result<()> {
        self.orders.write_all((serde_json::to_string(order)? + "\n").as_bytes()).await
    }

    pub async fn cause_of_death(mut self) -> ModelError {
        let _ = self.child.start_kill();
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        let mut last_words = String::new();
        if let Some(mut errors) = self.child.stderr.take() {
            let _ = errors.read_to_string(&mut last_words).await;
        }
        let why = match text::one_line(&last_words) {
            words if words.is_empty() => "the machine may be out of memory".into(),
            words => text::clip(&words, 100),
        };
        Trouble::Breakdown.error(format!("the built-in model stopped with {status}: {why}"))
    }
}
