//! Installing, onboarding, the service, the keychain, updates, backups and `crab doctor`.

mod backup;
mod doctor;
mod install;
mod keychain;
mod onboard;
mod service;
mod settings;
mod update;
mod watch;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn chmod(path: &Path, mode: u32) {
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

#[track_caller]
fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Puts a `systemctl` in `folder` that only notes its arguments, in `systemctl.log` beside it.
fn stand_in_for_systemctl(folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("systemctl"), "#!/bin/sh\necho \"$*\" >> \"$0.log\"\n").unwrap();
    chmod(&folder.join("systemctl"), 0o755);
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}"));
}
