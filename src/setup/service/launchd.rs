//! A launchd agent, for macOS.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::definition::Definition;
use crate::setup::{output_of, quoted};

pub fn describe(
    user: &Path,
    home: &Path,
    person: Option<&str>,
    program: &Path,
    variables: &[(&str, String)],
) -> Definition {
    let name = person.map_or("crab".into(), |person| format!("crab.{person}"));
    let log = user.join(format!("Library/Logs/{name}.log"));
    let string = |text: &str| format!("<string>{}</string>", html_escape::encode_text(text));
    let entry = |key: &str, text: &str| format!("<key>{key}</key>{}", string(text));
    let (home, program) = (entry("CRAB_HOME", &home.to_string_lossy()), string(&program.to_string_lossy()));
    let variables: String = variables.iter().map(|(key, value)| format!("\n    {}", entry(key, value))).collect();
    let (label, errors) = (entry("Label", &name), entry("StandardErrorPath", &log.to_string_lossy()));
    let text = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  {label}
  <key>ProgramArguments</key><array>{program}<string>gateway</string></array>
  <key>EnvironmentVariables</key>
  <dict>
    {home}{variables}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>30</integer>
  <key>Umask</key><integer>63</integer>
  {errors}
</dict>
</plist>
"#
    );
    Definition {
        path: user.join(format!("Library/LaunchAgents/{name}.plist")),
        text,
        home_mark: home,
        program_mark: program,
        log: format!("tail {}", quoted(&log)),
        name,
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn control(arguments: &[&str]) -> Result<()> {
    let output = output_of(Command::new("launchctl").args(arguments));
    output.map(drop).with_context(|| format!("`launchctl {}` failed", arguments.join(" ")))
}

pub fn is_loaded(name: &str) -> bool {
    control(&["print", &format!("{}/{name}", domain())]).is_ok()
}

/// Unloading is the only way to have a changed file read.
pub fn restart(name: &str, path: &Path) -> Result<()> {
    let path = path.to_string_lossy();
    is_loaded(name).then(|| control(&["bootout", &domain(), &path])).transpose()?;
    control(&["bootstrap", &domain(), &path])
}
