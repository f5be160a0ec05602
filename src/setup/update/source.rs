//! Where a new crab comes from. `install.sh` fetches, checks and compiles it, as it did the first.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use crab_store::config::UsageError;
use crab_store::text;

use super::slots::Slots;

const INSTALLER: &str = include_str!("../../../install.sh");

/// What the owner `named`, or else where this copy came from.
pub fn choose(slots: &Slots, named: Option<&str>) -> Result<String> {
    let Some(named) = named else {
        let recorded = text::read(&slots.source).ok().map(|source| source.trim_end_matches('\n').into());
        let unknown = "this copy does not know where it came from; name an archive, a folder or a git URL with --from";
        return Ok(recorded.or_else(|| noted_by_cargo(&slots.program)).ok_or(UsageError(unknown.into()))?);
    };
    ensure!(!named.trim().is_empty(), UsageError("--from is empty".into()));
    Ok(if Path::new(named).exists() { std::path::absolute(named)?.to_string_lossy().into() } else { named.into() })
}

/// `cargo install` leaves a line such as `"crab 0.2.0 (git+URL#COMMIT)" = ["crab"]` above `bin/`.
fn noted_by_cargo(program: &Path) -> Option<String> {
    let installed = text::read(&program.parent()?.with_file_name(".crates.toml")).ok()?;
    let source =
        installed.lines().find_map(|line| line.strip_prefix("\"crab ")?.split_once(" (")?.1.split_once(")\""))?.0;
    match source.split_once('+')? {
        ("git", url) if !url.contains('?') => Some(url.split('#').next()?.into()),
        ("path", url) => Some(url::Url::parse(url).ok()?.to_file_path().ok()?.to_str()?.into()),
        _ => None,
    }
}

/// Makes the program in `source` the candidate.
pub fn fetch(slots: &Slots, source: &str) -> Result<()> {
    let mut installer = Command::new("/bin/sh");
    installer.args(["-c", INSTALLER, "install.sh", "--output"]).arg(&slots.candidate).args(["--", source]);
    let status = installer.stdout(Stdio::from(std::io::stderr())).status().context("cannot run /bin/sh")?;
    ensure!(status.success(), "no new crab could be had");
    Ok(())
}
