//! The interactive chat.

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Cmd, Editor, KeyCode, KeyEvent, Modifiers};
use tokio_util::sync::CancellationToken;

use super::asking::ask;
use super::chat::{complain, is_exit, say};
use super::learn;
use super::screen::{self, tell};
use crate::api::{self, Client, Interrupted, Learning};
use crate::runtime::{Listener, Update, slash::COMMANDS};

const POLL: std::time::Duration = std::time::Duration::from_secs(2);

type LineEditor = Editor<Commands, FileHistory>;

pub async fn run(client: &Client) -> Result<()> {
    let mut editor = editor(client)?;
    screen::aside(&format!("crab {}. /help lists the commands; Ctrl-D leaves.", env!("CARGO_PKG_VERSION")));
    if !client.memory.current_index().await?.knows_more_than("".as_ref())? {
        tell("Hello! Tell me your name and a little about your life, and I will remember.");
    }
    ask(client, api::Attach).await.unwrap_or_else(|error| complain(&error));
    let mut was_interrupted = false;
    loop {
        let mut above = AbovePrompt(Box::new(editor.create_external_printer()?));
        let mut reading = tokio::task::spawn_blocking(move || (editor.readline("> "), editor));
        let mut learned = Vec::new();
        let line;
        (line, editor) = tokio::select! {
            read = &mut reading => read?,
            _ = async { tokio::join!(learn_meanwhile(client, &mut learned), poll(client, &mut above)) } => reading.await?,
        };
        learned.iter().for_each(learn::report);
        let line = match line {
            Ok(line) if is_exit(&line) || ["exit", "quit"].contains(&line.trim()) => break,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Interrupted) if was_interrupted => break,
            Err(ReadlineError::Interrupted) => {
                was_interrupted = true;
                screen::aside("Ctrl-C again, or Ctrl-D, leaves.");
                continue;
            }
            line => line?,
        };
        was_interrupted = false;
        if line.trim().is_empty() {
            continue;
        }
        editor.add_history_entry(client.store.masker.mask_prose(&line))?;
        // The history is a convenience, and the message must go out even if it cannot be saved.
        let _ = editor.append_history(&client.store.home.history_path());
        let is_new = line.trim().eq_ignore_ascii_case("/new");
        let erasures = || crab_store::memory::erasure::Erasures::of(&client.store.workspace).count();
        let erased = erasures();
        let turn = async {
            say(client, line).await?;
            if is_new {
                learn::learn(client, api::Leave).await?;
            }
            anyhow::Ok(())
        };
        match turn.await {
            Err(error) if error.is::<Interrupted>() => screen::aside("Stopped."),
            Err(error) => complain(&error),
            Ok(()) => {}
        }
        if erasures() != erased {
            // The file has lost its lines; what the arrow keys bring back must lose them too.
            editor = self::editor(client)?;
        }
        tell("");
    }
    learn::complete(&learn::learn(client, api::Leave).await?)
}

/// While the prompt waits, does the learning that is due, and again once the silence ends the session.
async fn learn_meanwhile(client: &Client, learned: &mut Vec<Learning>) {
    let crab_store::Store { clock, config, .. } = &*client.store;
    for due in [clock.now(), clock.now() + config.session.idle] {
        clock.reach(due).await;
        learned.extend(client.ask_quietly(api::CatchUp).await);
    }
}

/// Shows reminders and word from the background without disturbing the line being typed.
struct AbovePrompt(Box<dyn rustyline::ExternalPrinter + Send>);

#[async_trait::async_trait]
impl Listener for AbovePrompt {
    async fn hear(&mut self, update: Update) -> Result<()> {
        if let Update::Unprompted(text) | Update::Late { reply: text, .. } = update {
            self.0.print(format!("{}\n\n", screen::printable(&text)))?;
        }
        Ok(())
    }
}

async fn poll(client: &Client, above: &mut AbovePrompt) {
    loop {
        let _ = client.ask(api::Poll, above, &CancellationToken::new()).await;
        tokio::time::sleep(POLL).await;
    }
}

fn editor(client: &Client) -> Result<LineEditor> {
    let config =
        rustyline::Config::builder().max_history_size(1000)?.completion_type(rustyline::CompletionType::List).build();
    let mut editor = LineEditor::with_config(config)?;
    editor.set_helper(Some(Commands));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    // There is none on the first run.
    let _ = editor.load_history(&client.store.home.history_path());
    Ok(editor)
}

/// Completes slash commands, and makes the prompt stand out.
struct Commands;

impl rustyline::completion::Completer for Commands {
    type Candidate = String;

    fn complete(&self, line: &str, _: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let names = COMMANDS.iter().map(|(name, _)| *name).chain(["/exit"]);
        Ok((0, names.filter(|name| line.starts_with('/') && name.starts_with(line)).map(String::from).collect()))
    }
}

impl rustyline::hint::Hinter for Commands {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Commands {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> std::borrow::Cow<'b, str> {
        if screen::has_colour() { format!("\x1b[1;36m{prompt}\x1b[0m").into() } else { prompt.into() }
    }
}

impl rustyline::validate::Validator for Commands {}
impl rustyline::Helper for Commands {}
