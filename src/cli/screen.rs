//! Shows a request's progress and replies. Answers go to standard output, and all else to standard error.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use crab_model::Progress;
use indicatif::{ProgressBar, ProgressStyle};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};

use super::live::LiveMarkdown;
use crate::runtime::{Listener, Update};

/// Unlike `println!`, this does not panic when the reader of a pipe has gone.
pub fn print(text: &str) -> Result<()> {
    if !text.is_empty() {
        writeln!(std::io::stdout(), "{text}")?;
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as JSON if that was asked for, and otherwise `text`.
    pub fn print(&self, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<()> {
        print(&if self.json { serde_json::to_string_pretty(value)? } else { printable(&text()) })
    }
}

/// The failure has been described already, so only the exit status is left to give.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
pub struct Reported;

pub fn has_colour() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Text from a model or a note may not move the cursor or retitle the window.
pub fn printable(text: &str) -> String {
    text.chars().filter(|character| !character.is_control() || matches!(character, '\n' | '\t')).collect()
}

pub fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(message));
}

/// A remark that should not compete with the conversation.
pub fn aside(message: &str) {
    let (dim, normal) = if has_colour() && std::io::stderr().is_terminal() { ("\x1b[2m", "\x1b[0m") } else { ("", "") };
    let _ = writeln!(std::io::stderr(), "{dim}{}{normal}", printable(message));
}

/// A job in the background is stopped if it changes the terminal's settings.
fn is_in_foreground() -> bool {
    rustix::termios::tcgetpgrp(std::io::stdin()) == Ok(rustix::process::getpgrp())
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}

/// Shows a bar while a large part of the index is built.
pub fn reindex_progress() -> Arc<dyn Fn(usize, usize) + Send + Sync> {
    const WORTH_SHOWING: usize = 500;
    let shown: OnceLock<ProgressBar> = OnceLock::new();
    Arc::new(move |done, total| {
        if total < WORTH_SHOWING {
            return;
        }
        let bar = shown.get_or_init(|| {
            if !std::io::stderr().is_terminal() {
                tell(&format!("Indexing {total} files."));
            }
            ProgressBar::no_length().with_style(style("Indexing [{wide_bar}] {pos}/{len} files"))
        });
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        if done >= total {
            bar.finish_and_clear();
        }
    })
}

pub struct Screen {
    /// The bottom of the terminal: a spinner, a download, or the line being written. Hidden in a pipe.
    bar: ProgressBar,
    /// Only on a terminal: a pipe gets whole replies, since streamed text may be taken back.
    live: Option<LiveMarkdown>,
    /// Without white space, to tell which replies have been shown already.
    streamed: String,
    is_downloading: bool,
    /// Whether a pipe is told each step. A turn's steps are not worth a line.
    tells_steps: bool,
    /// The terminal's settings, to be put back.
    echoing: Option<Termios>,
}

impl Screen {
    pub fn new() -> Self {
        let bar = ProgressBar::no_length();
        let live = (std::io::stdout().is_terminal() && !bar.is_hidden()).then(|| LiveMarkdown::new(has_colour()));
        // An echoed key, or "^C", would move the cursor from where the bar left it.
        let echoing = tcgetattr(std::io::stdin()).ok().filter(|_| !bar.is_hidden() && is_in_foreground());
        if let Some(mut silent) = echoing.clone() {
            silent.local_modes.remove(LocalModes::ECHO);
            let _ = tcsetattr(std::io::stdin(), OptionalActions::Now, &silent);
        }
        Self { echoing, bar, live, streamed: String::new(), is_downloading: false, tells_steps: true }
    }

    pub fn for_turn() -> Self {
        let mut screen = Self::new();
        screen.tells_steps = false;
        screen.wait("thinking");
        screen
    }

    fn wait(&mut self, doing: &str) {
        if !self.bar.is_hidden() {
            self.bar.set_style(style("{spinner} {msg} {elapsed}"));
            self.bar.set_message(printable(doing));
            self.bar.enable_steady_tick(Duration::from_millis(100));
        } else if self.tells_steps && !doing.is_empty() {
            tell(doing);
        }
    }

    fn stream(&mut self, text: &str) -> Result<()> {
        let Some(live) = &mut self.live else { return Ok(()) };
        let (finished, pending) = live.push(&printable(text));
        self.bar.disable_steady_tick();
        self.bar.set_style(style("{msg}"));
        self.bar.set_message(pending);
        if !finished.is_empty() {
            self.bar.suspend(|| write!(std::io::stdout(), "{finished}"))?;
        }
        Ok(())
    }

    /// Ends the text that is being streamed, so that something else can follow it.
    fn settle(&mut self) -> Result<()> {
        let rest = self.live.as_mut().map(LiveMarkdown::finish).unwrap_or_default();
        self.bar.disable_steady_tick();
        self.bar.set_style(style("{msg}"));
        self.bar.set_message("");
        Ok(self.bar.suspend(|| write!(std::io::stdout(), "{rest}"))?)
    }

    fn progress(&mut self, progress: Progress) -> Result<()> {
        match progress {
            Progress::Text(text) => {
                self.streamed.extend(text.split_whitespace());
                self.stream(&text)?;
            }
            Progress::Restart => {
                self.settle()?;
                if self.live.is_some() && !self.streamed.is_empty() {
                    self.bar.suspend(|| aside("The answer broke off, and starts again."));
                }
                self.wait("trying again");
            }
            Progress::Status(doing) => {
                self.settle()?;
                self.wait(&doing);
            }
            Progress::Notice(notice) => {
                self.settle()?;
                self.bar.suspend(|| aside(&notice));
                self.wait("");
            }
            Progress::Download { name, done, total } => {
                if !std::mem::replace(&mut self.is_downloading, done < total) && self.bar.is_hidden() && done < total {
                    tell(&format!("Downloading {name} ({}).", indicatif::HumanBytes(total)));
                }
                self.bar.set_style(style("{msg} [{wide_bar}] {bytes}/{total_bytes}, {eta} left"));
                self.bar.set_message(name);
                self.bar.set_length(total);
                self.bar.set_position(done);
            }
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Listener for Screen {
    async fn hear(&mut self, update: Update) -> Result<()> {
        if !matches!(update, Update::Progress(_)) {
            self.settle()?;
        }
        match update {
            Update::Progress(progress) => self.progress(progress)?,
            Update::Logged => {}
            Update::Late { reply, question } => {
                self.bar.suspend(|| tell(&format!("In answer to your earlier “{question}”:\n{reply}\n")))
            }
            Update::Unprompted(text) => self.bar.suspend(|| tell(&text)),
            Update::Answer(text) => self.bar.suspend(|| print(&printable(&text)))?,
            Update::Reply(reply) if self.live.is_none() => self.bar.suspend(|| print(&printable(&reply)))?,
            // What was masked for the log differs from what was streamed, and only there.
            Update::Reply(reply)
                if reply
                    .split(crab_store::secret::MASK)
                    .all(|part| self.streamed.contains(&part.split_whitespace().collect::<String>())) => {}
            Update::Reply(reply) => {
                self.stream(&reply)?;
                self.settle()?;
            }
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.settle();
        self.bar.finish_and_clear();
        let _ = self.echoing.take().map(|settings| tcsetattr(std::io::stdin(), OptionalActions::Now, &settings));
    }
}
