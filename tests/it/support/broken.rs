//! The real binary with one of its writes broken, or on a clock that is wrong. See `tests/fault/sync.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Home, Running};

pub const YEAR: i64 = 365 * 24 * 3600;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libfault.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fault/sync.rs");
    // Several test processes may build it at once.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let own = folder.path().join("libfault.so");
    let built = Command::new("rustc").args(["--edition=2024", "--crate-type=cdylib", source, "-o"]).arg(&own).status();
    assert!(built.unwrap().success());
    std::fs::rename(own, &library).unwrap();
    library
});

impl Home {
    /// Its clock is the one that [`Self::set_clock_ahead`] sets.
    pub fn start_broken(&self, args: &[&str], fault: &str) -> Running {
        let mut command = self.command(args);
        command.env("LD_PRELOAD", &*LIBRARY).env("CRAB_FAULT", fault).env("CRAB_CLOCK", self.path().join("clock"));
        Running::start(command)
    }

    pub fn set_clock_ahead(&self, seconds: i64) {
        std::fs::write(self.path().join("clock.new"), seconds.to_string()).unwrap();
        std::fs::rename(self.path().join("clock.new"), self.path().join("clock")).unwrap();
    }

    /// Another home on this very workspace.
    pub fn neighbour(&self) -> Self {
        let yaml = std::fs::read_to_string(self.path().join("config.yaml")).unwrap();
        let own = yaml.split("channels:").next().unwrap();
        Self::with_config(&format!("workspace: {}\n{own}", self.workspace().display()))
    }

    /// The records of one topic under `state/`, by file.
    pub fn state(&self, topic: &str) -> Vec<serde_json::Value> {
        let text = self.text_of(&format!("state/{topic}"));
        let lines = text.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        lines.filter(|line| line["time"].is_string()).collect()
    }
}
