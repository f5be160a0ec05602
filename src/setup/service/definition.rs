//! A service as a file, whichever manager reads it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use crab_store::workspace::files;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It runs, or its manager is trying to run it.
    Started,
    /// Its manager has given up.
    Failed,
    Stopped,
}

pub struct Definition {
    /// As its manager knows it.
    pub name: String,
    pub path: PathBuf,
    pub(super) text: String,
    /// The parts of `text` that name the home and the program.
    pub(super) home_mark: String,
    pub(super) program_mark: String,
    /// The command that shows its log.
    pub log: String,
}

impl Definition {
    pub fn write(&self) -> Result<()> {
        files::update(&self.path, |old| {
            ensure!(
                old.is_none_or(|old| old.contains(&self.home_mark)),
                "{} serves another home; remove it, or keep this home in ~/.crab-NAME to run both",
                self.path.display()
            );
            Ok(Some(self.text.clone()))
        })
    }

    /// Whether its file names this program, for whichever home.
    pub fn runs_program(&self) -> bool {
        self.holds(&self.program_mark)
    }

    pub fn is_installed(&self) -> bool {
        self.runs_program() && self.holds(&self.home_mark)
    }

    fn holds(&self, mark: &str) -> bool {
        crab_store::text::read(&self.path).is_ok_and(|text| text.contains(mark))
    }
}
