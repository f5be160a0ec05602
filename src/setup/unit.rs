//! The systemd user unit for a home, made from the files in `systemd/`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use crab_store::config::{Home, expand_tilde};
use crab_store::workspace::files;

const PLAIN: &str = include_str!("../../systemd/crab.service");
const TEMPLATE: &str = include_str!("../../systemd/crab@.service");
/// A service has none of the shell's variables. These hold no secret, and say where programs and models are.
const PASSED_ON: [&str; 5] = ["PATH", "OLLAMA_HOST", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"];

pub struct Unit {
    /// As `systemctl` knows it.
    pub name: String,
    pub path: PathBuf,
}

/// `~/.crab-NAME` gets `crab@NAME.service`, and any other home `crab.service`.
pub fn install(home: &Home, program: &Path) -> Result<Unit> {
    let user_folder = expand_tilde(Path::new("~"))?;
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    let below = home.path().strip_prefix(&user_folder).ok().and_then(Path::to_str);
    let (name, file, text) = match below.and_then(|folder| folder.strip_prefix(".crab-")).filter(is_name) {
        Some(person) => (format!("crab@{person}.service"), "crab@.service", TEMPLATE.to_owned()),
        None if below == Some(".crab") => ("crab.service".into(), "crab.service", PLAIN.to_owned()),
        None => {
            let own = word(&format!("CRAB_HOME={}", home.path().display()));
            ("crab.service".into(), "crab.service", PLAIN.replace("CRAB_HOME=%h/.crab", &own))
        }
    };
    let variables = PASSED_ON.iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
    let variables: String = variables.map(|variable| format!("Environment={}\n", word(&variable))).collect();
    let start = format!("{variables}ExecStart={}", word(&program.to_string_lossy()));
    let text = text.replace("ExecStart=%h/.local/bin/crab", &start);

    let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty());
    let path = settings.map_or(user_folder.join(".config"), PathBuf::from).join("systemd/user").join(file);
    let home_line = |unit: &str| unit.lines().find(|line| line.contains("CRAB_HOME=")).map(String::from);
    files::update(&path, |old| {
        ensure!(
            old.is_none_or(|old| home_line(old) == home_line(&text)),
            "{} serves another home; remove it, or keep this home in ~/.crab-NAME to run both",
            path.display()
        );
        Ok(Some(text.clone()))
    })?;
    Ok(Unit { name, path })
}

/// Text that systemd takes as one word, and as it is.
fn word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('\n', r"\n"))
}

pub fn systemctl(arguments: &[&str]) -> Result<()> {
    let output = Command::new("systemctl").arg("--user").args(arguments).output().context("cannot run systemctl")?;
    let words = crab_store::text::one_line(&String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "`systemctl --user {}` failed: {words}", arguments.join(" "));
    Ok(())
}
