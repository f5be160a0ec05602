//! The commands. This layer builds everything else and passes it down.

mod agent;
mod amend;
mod asking;
mod audit;
mod chat;
mod context;
mod day;
mod gateway;
mod help;
mod import;
mod learn;
pub mod live;
mod logging;
mod mcp;
mod memory;
mod pair;
mod permissions;
mod plan;
mod reindex;
mod remind;
mod repl;
mod screen;
mod setup;
mod share;
mod status;
mod transcribe;
mod usage;
mod web;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use crab_store::config::{Home, UsageError};
use tracing::Level;

use crate::api::{self, Client, Interrupted};
use asking::{ask, open};
use screen::{Reported, print};

/// A personal assistant that you run yourself, and that remembers in plain Markdown.
#[derive(Parser)]
#[command(name = "crab", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Chat in the terminal
    Agent(agent::Args),
    /// Serve the channels until stopped
    Gateway(gateway::Args),
    /// Open the page: chat, what crab knows and why, your day, and its status
    Web(web::Args),
    /// Link a phone with a one-time code, or list and revoke owners
    Pair(pair::Args),
    /// End the open sessions and do all pending learning now
    Learn(learn::Args),
    /// Add, search, question, correct and erase notes
    #[command(subcommand)]
    Memory(memory::Command),
    /// Print what a turn would send, and why each memory was chosen, without calling the chat model
    Context(context::Args),
    /// Bring in notes, reminders, skills and conversations from another assistant
    Import(import::Args),
    /// Show the models, the size of memory and what is waiting
    Status(status::Args),
    /// Show tokens and cost by day, job and model
    Usage(usage::Args),
    /// Set, list and cancel reminders and scheduled jobs
    #[command(subcommand)]
    Remind(remind::Command),
    /// Draft, approve and follow work of many steps
    #[command(subcommand)]
    Plan(plan::Command),
    /// Print a recording's words
    Transcribe(transcribe::Args),
    /// List the events on your calendars
    Agenda(day::AgendaArgs),
    /// Print your day's brief, or have it sent each morning
    Brief(day::BriefArgs),
    /// Show what tools were allowed, asked about, refused and run
    Audit(audit::Args),
    /// List what crab may do without asking, and take it back
    Permissions(permissions::Args),
    /// Stop all model and tool activity; what arrives is kept
    Pause,
    /// Go on after a pause
    Resume,
    /// Let other assistants search your memory and propose notes, as an MCP server on standard input and output
    Mcp,
    #[command(flatten)]
    Setup(setup::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Writes the manual's pages and the completions under a `share` folder
    #[command(hide = true)]
    Share { folder: std::path::PathBuf },
    /// The built-in model's worker process
    #[command(hide = true)]
    Infer,
    /// Supervises a tool's command, in the sandbox if a workspace is named
    #[command(hide = true)]
    Confine {
        #[arg(long)]
        workspace: Option<std::path::PathBuf>,
        #[arg(long)]
        input: bool,
        command: String,
    },
    /// Reads a page or a document from standard input
    #[command(hide = true)]
    Extract { media_type: String, address: Option<String> },
}

pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&help::added_to(Cli::command()).get_matches()).unwrap_or_else(|error| error.exit());
    let Err(error) = run(cli.command) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() && !error.is::<Interrupted>() {
        screen::tell(&format!("crab: {error:#}"));
    }
    ExitCode::from(match () {
        () if error.is::<Interrupted>() => 130,
        () if error.is::<UsageError>() => 2,
        () => 1,
    })
}

fn run(command: Command) -> Result<()> {
    logging::start(if matches!(command, Command::Gateway(_)) { Level::INFO } else { Level::WARN });
    let command = match command {
        Command::Infer => return crab_model::builtin::serve(),
        Command::Confine { workspace, input, command } => {
            return crate::sandbox::confine(workspace.as_deref(), input, &command);
        }
        Command::Extract { media_type, address } => {
            return crab_extract::serve(&media_type, address.as_deref());
        }
        Command::Setup(command) => return setup::run(command, threads()?),
        Command::Completions { shell } => return print(share::completions(Cli::command(), shell)?.trim_end()),
        Command::Share { folder } => return share::write(help::added_to(Cli::command()), &folder),
        other => other,
    };
    let home = Home::from_environment()?;
    let client = if let Command::Gateway(args) = &command { gateway::open(args, &home) } else { open(&home) }?;

    crate::runtime::heap::configure();
    let runtime = threads()?;
    let result = runtime.block_on(dispatch(command, &client));
    runtime.shutdown_background();
    result
}

/// crab mostly waits, so one worker serves on any machine. It is replaced whenever it waits for the disk.
fn threads() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

async fn dispatch(command: Command, client: &Client) -> Result<()> {
    match command {
        Command::Agent(args) => agent::run(args, client).await,
        Command::Gateway(args) => gateway::run(args, client).await,
        Command::Web(args) => web::run(args, client).await,
        Command::Import(args) => import::run(args, client).await,
        Command::Pair(args) => pair::run(args, client).await,
        Command::Learn(args) => learn::run(args, client).await,
        Command::Memory(command) => memory::run(command, client).await,
        Command::Context(args) => context::run(args, client).await,
        Command::Usage(args) => usage::run(args, client),
        Command::Status(args) => status::run(args, client).await,
        Command::Remind(command) => remind::run(command, client).await,
        Command::Plan(command) => plan::run(command, client).await,
        Command::Transcribe(args) => transcribe::run(args, client).await,
        Command::Agenda(args) => day::agenda(args, client).await,
        Command::Brief(args) => day::brief(args, client).await,
        Command::Audit(args) => audit::run(args, client),
        Command::Permissions(args) => permissions::run(args, client).await,
        Command::Pause => print(&ask(client, api::SetPaused(true)).await?),
        Command::Resume => print(&ask(client, api::SetPaused(false)).await?),
        Command::Mcp => mcp::run(client).await,
        Command::Infer
        | Command::Confine { .. }
        | Command::Extract { .. }
        | Command::Setup(_)
        | Command::Share { .. }
        | Command::Completions { .. } => {
            unreachable!("these are run before a home is opened")
        }
    }
}
