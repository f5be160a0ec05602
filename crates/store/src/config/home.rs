//! `CRAB_HOME`: what belongs to this machine rather than to the workspace.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::tilde::expand_tilde;
use super::{Config, UsageError, VaultChoice};
use crate::vault::{self, VaultPlace};
use crate::workspace::{Workspace, files};

const STARTER_CONFIG: &str = include_str!("../../config.example.yaml");

#[derive(Clone, Debug)]
pub struct Home {
    path: PathBuf,
    id: String,
    /// The crab binary, which also runs the built-in model, commands and document readers.
    pub program: PathBuf,
}

impl Home {
    /// Opens `CRAB_HOME`, or `~/.crab`.
    pub fn from_environment() -> Result<Self> {
        let named = std::env::var_os("CRAB_HOME").filter(|path| !path.is_empty());
        Self::open(&expand_tilde(&named.map_or_else(|| "~/.crab".into(), PathBuf::from))?)
    }

    /// Creates what is missing and replaces nothing.
    pub fn open(path: &Path) -> Result<Self> {
        let mut home = Self { path: std::path::absolute(path)?, id: String::new(), program: std::env::current_exe()? };
        for folder in [home.path.join("secrets"), home.cache(), home.run()] {
            files::make_folder(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        home.create_private(&home.config_path(), STARTER_CONFIG)?;
        let id_path = home.path.join("id");
        home.create_private(&id_path, format!("{}\n", crate::text::random_id(6)))?;
        home.id = crate::text::read(&id_path)?.trim().to_owned();
        Ok(home)
    }

    /// Writes a file that only its user can read, whole or not at all, unless it exists.
    pub fn create_private(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        if path.exists() { Ok(()) } else { files::create(path, content).map(drop) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tells this home's logs from those of other homes that share the workspace.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn config_path(&self) -> PathBuf {
        self.path.join("config.yaml")
    }

    /// Whether `config.yaml` is empty or still as crab made it.
    pub fn is_unconfigured(&self) -> bool {
        crate::text::read(&self.config_path()).is_ok_and(|yaml| yaml.trim().is_empty() || yaml == STARTER_CONFIG)
    }

    /// What was typed at the REPL.
    pub fn history_path(&self) -> PathBuf {
        self.path.join("history")
    }

    /// May be deleted at any time.
    pub fn cache(&self) -> PathBuf {
        self.path.join("cache")
    }

    /// What `crab update` keeps of the workspace.
    pub fn backups(&self) -> PathBuf {
        self.path.join("backups")
    }

    /// Holds the writer's lock and the gateway's socket.
    pub fn run(&self) -> PathBuf {
        self.path.join("run")
    }

    /// Where a plan works on a repository. No sync or other session reaches it there.
    pub fn worktree(&self, plan: &str) -> PathBuf {
        self.path().join("worktrees").join(plan)
    }

    /// Holds the address at which the page is served, and is locked by the process that serves it.
    pub fn page_mark(&self) -> PathBuf {
        self.run().join("page")
    }

    /// Nothing unless a process serves the page.
    pub fn page_address(&self) -> Option<std::net::SocketAddr> {
        let mark = std::fs::File::open(self.page_mark()).ok().filter(|mark| mark.try_lock_shared().is_err())?;
        std::io::read_to_string(mark).ok()?.strip_suffix('\n')?.parse().ok()
    }

    /// Holds the path of a workspace outside the home, once that has been opened.
    pub fn workspace_mark(&self) -> PathBuf {
        self.path.join("workspace-seen")
    }

    /// Makes the workspace if it is new. One outside the home that was there before, and is not now, is an error.
    pub fn open_workspace(&self, config: &Config) -> Result<Workspace> {
        let (root, mark) = (self.workspace_path(config)?, self.workspace_mark());
        let (seen, name) = (files::read(&mark)?, root.as_os_str().as_bytes());
        let was_seen = seen.as_deref() == Some(name);
        ensure!(
            !was_seen || Workspace::is_at(&root),
            "the workspace is gone from {}. If it is on a drive, mount that; if it has moved, correct `workspace` in \
             config.yaml; if it is lost, run `crab restore`. To start an empty one there, delete {}",
            root.display(),
            mark.display()
        );
        if seen.is_none() && !Workspace::is_at(&root) && !Workspace::is_at(&self.path.join("workspace")) {
            self.create_private(&self.vault_mark(), "")?;
        }
        let workspace = Workspace::open(&root, self.id())?;
        if !was_seen && workspace.root() != self.path.canonicalize()?.join("workspace") {
            files::replace(&mark, seen.as_deref(), name)?;
        }
        let Some(vault) = self.vault_path(config, workspace.root())? else { return Ok(workspace) };
        let place = VaultPlace::new(&vault, &self.path, &config.vault_ignore);
        Ok(workspace.with_vault(place.map_err(|error| UsageError(format!("vault_ignore: {error:#}")))?))
    }

    /// Made with a home's first workspace. A home without it has never been told that a vault is read by default.
    fn vault_mark(&self) -> PathBuf {
        self.path.join("vault-by-default")
    }

    /// The vault that crab may read, given where the workspace really is.
    pub fn vault_path(&self, config: &Config, workspace: &Path) -> Result<Option<PathBuf>> {
        Ok(match &config.vault {
            VaultChoice::At(path) => Some(self.path.join(expand_tilde(path)?)),
            VaultChoice::Unsaid if self.vault_mark().exists() => vault::around(workspace).map(PathBuf::from),
            VaultChoice::Unsaid | VaultChoice::Off => None,
        })
    }

    pub fn workspace_path(&self, config: &Config) -> Result<PathBuf> {
        Ok(self.path.join(expand_tilde(config.workspace.as_deref().unwrap_or(Path::new("workspace")))?))
    }
}
