//! Finding out whether a program can serve a home.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crab_store::config::Home;
use crab_store::{Store, text};

use crate::setup::archive::Archive;
use crate::setup::backup::{self, Protection};
use crate::setup::{make_folder, output_of};

const BACKUPS_KEPT: usize = 3;
/// As long as systemd gives it.
const TO_START: Duration = Duration::from_mins(5);
/// A gateway may answer, and then fall over its first piece of work.
const TO_SETTLE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(200);
/// No channel, account, vault or model for recall, so the copy reaches nothing but itself.
const SEALED_OFF: &str = "vault: off\njobs: { embed: off, rerank: off }\n";

/// Runs a command that every version of crab has.
fn ask(program: &Path, home: &Path, arguments: &[&str]) -> Result<String> {
    output_of(Command::new(program).args(arguments).env("CRAB_HOME", home))
}

/// Whether `program` reads the home's settings and knows its workspace's format. This needs no gateway.
pub fn opens(program: &Path, home: &Home) -> Result<()> {
    ask(program, home.path(), &["usage"]).map(drop)
}

/// An update changes no settings or secrets, so the backup needs no passphrase.
pub fn back_up(store: &Store) -> Result<PathBuf> {
    let folder = store.home.backups();
    make_folder(&folder)?;
    let name = store.clock.now().strftime("before-update-%Y-%m-%d-%H%M%S-%3f.zip").to_string();
    let mut older = Vec::from_iter(folder.read_dir()?.flatten().map(|entry| entry.path()));
    older.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("before-update-")));
    older.sort();
    backup::write(store, &folder.join(&name), || Ok(Protection::Secrets(None)))?;
    older.iter().rev().skip(BACKUPS_KEPT - 1).try_for_each(std::fs::remove_file)?;
    Ok(folder.join(name))
}

/// Has `program` read the real settings, and then index and serve what the backup holds.
pub fn on_copy(program: &Path, home: &Home, backup: &Path) -> Result<()> {
    ask(program, home.path(), &["config", "show"]).context("it refuses config.yaml")?;
    // Always the same name, so that what a killed update left there goes with the next.
    let _ = std::fs::remove_dir_all(home.backups().join("trial"));
    let copy = tempfile::Builder::new().prefix("trial").rand_bytes(0).tempdir_in(home.backups())?;
    let workspace = copy.path().join("workspace");
    Archive::open(backup, || bail!("it is encrypted"))?.0.unpack(&workspace)?;
    std::fs::write(copy.path().join("config.yaml"), SEALED_OFF)?;
    for command in [&["status"][..], &["remind", "list"], &["pause"]] {
        ask(program, copy.path(), command).context("it cannot open the workspace")?;
    }
    // These would be carried on, or undone, in the owner's vault and repositories.
    for unfinished in ["state/making", "state/changes", "plans"].map(|folder| workspace.join(folder)) {
        unfinished.exists().then(|| std::fs::remove_dir_all(unfinished)).transpose()?;
    }
    serve(program, copy.path())
}

/// `crab confine` ends the gateway when its input closes, which it does even if this process is killed.
fn serve(program: &Path, home: &Path) -> Result<()> {
    let (log, mut gateway) = (home.join("log"), Command::new(program));
    gateway.args(["confine", "--", r#"exec "$PROGRAM" gateway"#]).env("PROGRAM", program).env("CRAB_HOME", home);
    gateway.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(std::fs::File::create(&log)?).process_group(0);
    let mut gateway = gateway.spawn().context("cannot start it")?;
    let health = is_healthy(program, home, || matches!(gateway.try_wait(), Ok(None)));
    gateway.wait()?;
    let last_words = text::read(&log)?.lines().last().map(|line| format!(", and said “{line}”"));
    health.with_context(|| format!("its gateway failed{}", last_words.unwrap_or_default()))
}

/// Fails unless the home's gateway takes messages. The answer names its process.
pub fn answers(program: &Path, home: &Path) -> Result<String> {
    ask(program, home, &["gateway", "--check"])
}

/// Whether the home's gateway comes to take messages, and the same process still does a little later.
pub fn is_healthy(program: &Path, home: &Path, mut is_starting: impl FnMut() -> bool) -> Result<()> {
    let (check, start) = (|| answers(program, home), Instant::now());
    let first = loop {
        match check() {
            Err(_) if start.elapsed() < TO_START && is_starting() => std::thread::sleep(POLL),
            answer => break answer?,
        }
    };
    std::thread::sleep(TO_SETTLE);
    ensure!(check()? == first, "it ended soon after its start");
    Ok(())
}
