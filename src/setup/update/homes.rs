//! The homes that an update bears on.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use crab_store::config::{Home, expand_tilde};

use crate::setup::service::{Manager, Service, State};

pub struct Served {
    pub home: Home,
    pub service: Service,
    /// As it was before the update.
    pub state: State,
}

/// The `own` home, and the others whose service runs the same program.
pub fn served(own: &Home) -> Result<Vec<Served>> {
    let user = expand_tilde(Path::new("~"))?;
    let is_other_home = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name == ".crab" || name.starts_with(".crab-")) && path != own.path() && path.join("id").exists()
    };
    let others = user.read_dir()?.flatten().map(|entry| entry.path()).filter(is_other_home);
    let mut homes = Vec::new();
    for path in [own.path().to_owned()].into_iter().chain(others) {
        let service = Service::of(Manager::HERE, &path, &own.program)?;
        let is_installed = service.file.is_installed();
        if is_installed || homes.is_empty() {
            let state = if is_installed { service.state() } else { State::Stopped };
            homes.push(Served { home: Home::open(&path)?, service, state });
        }
    }
    let plain = Service::of(Manager::HERE, &user.join(".crab"), &own.program)?.file;
    ensure!(
        !plain.runs_program()
            || homes.iter().any(|it| it.service.file.path == plain.path && it.service.file.is_installed()),
        "{} runs this program for another home; set CRAB_HOME to that home, and run this again",
        plain.path.display()
    );
    Ok(homes)
}
