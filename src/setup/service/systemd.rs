//! A systemd user unit, made from the files in `systemd/`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::definition::{Definition, State};
use crate::setup::output_of;

const PLAIN: &str = include_str!("../../../systemd/crab.service");
const TEMPLATE: &str = include_str!("../../../systemd/crab@.service");
const USUAL_HOME: &str = "CRAB_HOME=%h/.crab";

pub fn describe(
    user: &Path,
    home: &Path,
    person: Option<&str>,
    program: &Path,
    variables: &[(&str, String)],
) -> Definition {
    let (name, file, text, home) = match person {
        Some(person) => {
            (format!("crab@{person}.service"), "crab@.service", TEMPLATE.into(), format!("{USUAL_HOME}-%i"))
        }
        None => {
            let own = || word(&format!("CRAB_HOME={}", home.display()));
            let home = if home == user.join(".crab") { USUAL_HOME.into() } else { own() };
            ("crab.service".into(), "crab.service", PLAIN.replace(USUAL_HOME, &home), home)
        }
    };
    let variables = variables.iter().map(|(name, value)| format!("Environment={}\n", word(&format!("{name}={value}"))));
    let start = format!("ExecStart={}", word(&program.to_string_lossy()));
    let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty());
    Definition {
        path: settings.map_or(user.join(".config"), PathBuf::from).join("systemd/user").join(file),
        text: text.replace("ExecStart=%h/.local/bin/crab", &(variables.collect::<String>() + &start)),
        home_mark: format!("Environment={home}\n"),
        program_mark: start,
        log: format!("journalctl --user -u {name}"),
        name,
    }
}

/// Text that systemd takes as one word, and as it is.
fn word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('\n', r"\n"))
}

pub fn control(arguments: &[&str]) -> Result<String> {
    let output = output_of(Command::new("systemctl").arg("--user").args(arguments));
    output.with_context(|| format!("`systemctl --user {}` failed", arguments.join(" ")))
}

pub fn state(name: &str) -> State {
    match control(&["show", "--property=ActiveState", "--value", name]).as_deref() {
        Ok("active" | "activating") => State::Started,
        Ok("failed") => State::Failed,
        _ => State::Stopped,
    }
}

pub fn restart(name: &str) -> Result<()> {
    // A unit that has failed too often refuses to start.
    let _ = control(&["reset-failed", name]);
    control(&["restart", name]).map(drop)
}

/// A service is on the user's own bus. One that lingers starts at boot, before any login has unlocked the keychain.
pub fn shares_this_login() -> bool {
    let variable = |name| std::env::var(name).ok();
    let is_own_bus = |folder: String| {
        let own = format!("unix:path={folder}/bus");
        variable("DBUS_SESSION_BUS_ADDRESS").is_none_or(|address| address.split(',').next() == Some(&own))
    };
    variable("XDG_RUNTIME_DIR").is_some_and(is_own_bus)
        && variable("USER").is_none_or(|user| !Path::new("/var/lib/systemd/linger").join(user).exists())
}
