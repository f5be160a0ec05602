//! Replacing the program: fetch, back up, try on a copy, swap, restart, and go back unless all is well.

mod homes;
mod slots;
mod source;
mod trial;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use crab_store::config::Home;
use crab_store::workspace::files;

use super::service::{Manager, State};
use super::{output_of, secrets, settings};
use homes::Served;
use slots::Slots;

/// An update that may go ahead. No other can while this lives.
pub struct Update<'a> {
    slots: Slots,
    homes: Vec<Served>,
    tell: &'a dyn Fn(&str),
    _lock: std::fs::File,
}

impl<'a> Update<'a> {
    pub fn begin(home: &Home, tell: &'a dyn Fn(&str)) -> Result<Self> {
        ensure!(!is_started_by_crab(), "only the owner can update crab, and not a command or a program that crab runs");
        let slots = Slots::beside(&home.program);
        let lock = slots.try_lock()?.context("another update is under way")?;
        slots.tidy()?;
        Ok(Self { homes: homes::served(home)?, slots, tell, _lock: lock })
    }

    /// Ends an update that was cut short. If that fails, what the owner asked for now may no longer be what they want.
    pub fn finish_last(&self) -> Result<()> {
        if !self.slots.is_on_probation() {
            return Ok(());
        }
        (self.tell)("The last update was cut short, so it is finished first.");
        self.settle()
    }

    /// Makes a candidate of what is at the `named` source or the last one. Returns which that was, or nothing if it
    /// holds this very program.
    pub fn fetch(&self, named: Option<&str>) -> Result<Option<String>> {
        let source = source::choose(&self.slots, named)?;
        source::fetch(&self.slots, &source)?;
        match self.slots.is_the_program(&self.slots.candidate)? {
            true => self.slots.note_source(&source).map(|()| None),
            false => Ok(Some(source)),
        }
    }

    /// Makes a candidate of the program before this one.
    pub fn fetch_previous(&self) -> Result<()> {
        ensure!(self.slots.previous.exists(), "there is no update to undo");
        self.ensure_way_back(&self.slots.previous)?;
        files::copy(&self.slots.previous, &self.slots.candidate)
    }

    pub fn version(&self) -> Result<String> {
        output_of(Command::new(&self.slots.program).arg("--version"))
    }

    /// Changes nothing but the backups.
    pub fn try_candidate(&self) -> Result<()> {
        for Served { home, .. } in &self.homes {
            let config = settings::load(home)?;
            // A gateway that runs has read its secrets, and no other could start.
            secrets::ensure_unlocked(home, &config)?;
            let backup = trial::back_up(&settings::open(home.clone(), config)?)?;
            (self.tell)(&format!("Backed up the workspace to {}. Trying the update on a copy.", backup.display()));
            trial::on_copy(&self.slots.candidate, home, &backup).context("the update failed its trial")?;
        }
        Ok(())
    }

    pub fn install(&self, source: Option<&str>) -> Result<()> {
        self.slots.swap(source)?;
        self.settle()
    }

    /// Ends the probation, one way or the other.
    fn settle(&self) -> Result<()> {
        let restart_running = || self.that_were(State::Started).try_for_each(|it| self.restart(it));
        let Err(fault) = restart_running() else { return self.slots.confirm().map(|()| self.follow_up()) };
        (self.tell)(&format!("That failed: {fault:#}."));
        if let Err(barred) = self.ensure_way_back(&self.slots.fallback) {
            self.slots.confirm()?;
            return Err(barred);
        }
        self.slots.fall_back()?;
        restart_running().context("crab went back to the program that it had, and that does not start either")?;
        Err(anyhow!("the gateway was not healthy after the update, so crab went back to {}", self.version()?))
    }

    /// What is no reason to go back if it fails.
    fn follow_up(&self) {
        let program = &self.slots.program;
        for fault in self.that_were(State::Failed).filter_map(|it| self.restart(it).err()) {
            (self.tell)(&format!("It had failed before the update too: {fault:#}."));
        }
        for Served { home, .. } in
            self.that_were(State::Stopped).filter(|it| trial::answers(program, it.home.path()).is_ok())
        {
            (self.tell)(&format!("The gateway of {} is not a service, so restart it yourself.", home.path().display()));
        }
        // Only a copy that `install.sh` placed has a manual and completions.
        let share = program.parent().unwrap_or(Path::new("/")).with_file_name("share");
        if share.join("man/man1/crab.1").exists()
            && let Err(fault) = output_of(Command::new(program).arg("share").arg(share))
        {
            (self.tell)(&format!("The manual and the completions are still the old ones: {fault:#}"));
        }
    }

    fn that_were(&self, state: State) -> impl Iterator<Item = &Served> {
        self.homes.iter().filter(move |it| it.state == state)
    }

    fn restart(&self, Served { home, service, .. }: &Served) -> Result<()> {
        (self.tell)(&format!("Restarting {}.", service.file.name));
        // systemd has waited until it was ready, and launchd has not.
        let is_starting = || Manager::HERE == Manager::Launchd;
        let health = service.restart().and_then(|()| trial::is_healthy(&self.slots.program, home.path(), is_starting));
        health.with_context(|| format!("{} is not healthy, and `{}` may say why", service.file.name, service.file.log))
    }

    fn ensure_way_back(&self, earlier: &Path) -> Result<()> {
        self.homes.iter().try_for_each(|Served { home, .. }| {
            trial::opens(earlier, home).map_err(|fault| {
                anyhow!(
                    "crab cannot go back, because the earlier version no longer opens {}. It says: {fault:#}. The workspace \
                     as it was before the update is in {}, and the earlier version can restore that into a new home",
                    home.path().display(),
                    home.backups().display()
                )
            })
        })
    }
}

impl Drop for Update<'_> {
    fn drop(&mut self) {
        let _ = self.slots.tidy();
    }
}

/// Whether this program is also among this process's ancestors, as it is for all that a model can start.
fn is_started_by_crab() -> bool {
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    let program = |process: String| {
        let path = std::fs::read_link(format!("/proc/{process}/exe")).ok()?;
        Some(path.file_name()?.to_string_lossy().trim_end_matches(" (deleted)").to_owned())
    };
    let mut programs = std::iter::successors(Some("self".to_owned()), parent).map(program);
    programs.next().flatten().is_some_and(|own| programs.flatten().any(|other| other == own))
}

pub fn is_on_probation(home: &Home) -> bool {
    Slots::beside(&home.program).is_on_probation()
}

/// For a gateway that starts. If an update was killed before it knew this program to be healthy, nobody is left to
/// watch over it, so the earlier one takes its place and this process.
pub fn go_back_if_abandoned(home: &Home) -> Result<()> {
    let slots = Slots::beside(&home.program);
    let Some(lock) = slots.is_on_probation().then(|| slots.try_lock()).transpose()?.flatten() else { return Ok(()) };
    // The update may have ended just before the lock was taken.
    if !slots.is_on_probation() {
        return Ok(());
    }
    if trial::opens(&slots.fallback, home).is_err() {
        // If neither can, as when the workspace is not mounted yet, nothing is known.
        return trial::opens(&slots.program, home).map_or(Ok(()), |()| slots.confirm());
    }
    tracing::warn!("an update was cut short, so crab goes back to the version that it had; repeat the update");
    slots.fall_back()?;
    drop(lock);
    Err(Command::new(&slots.program).args(std::env::args_os().skip(1)).exec().into())
}
