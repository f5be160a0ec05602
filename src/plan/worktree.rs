//! A plan's copy of a repository, and bringing what changed there to the owner's checkout.
//!
//! A model can write anything in the copy, and git runs outside the sandbox. So git is always told where its own
//! folder is, and never finds another inside the copy, whose settings could name a program.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use crab_store::config::{Home, expand_tilde, launcher};
use crab_store::workspace::files;
use tokio::io::AsyncWriteExt;

const SETTINGS: &str = "-c core.hooksPath=/dev/null -c core.fsmonitor=false -c submodule.recurse=false";
const DIFF: &str = "diff-tree -r --no-ext-diff --no-textconv --find-renames";

pub struct Repository<'a> {
    home: &'a Home,
    pub top: PathBuf,
}

impl<'a> Repository<'a> {
    pub async fn at(home: &'a Home, typed: &str) -> Result<Self> {
        let given = Self { home, top: expand_tilde(typed.trim().as_ref())? };
        ensure!(given.top.is_absolute() && given.top.is_dir(), "{typed} is not the whole path of a folder");
        let top =
            given.line("rev-parse --show-toplevel", &[]).await.with_context(|| format!("{typed} cannot be used"))?;
        given.line("rev-parse --verify HEAD", &[]).await.with_context(|| format!("{typed} has no commit yet"))?;
        Ok(Self { home, top: top.into() })
    }

    async fn git(&self, before: &[&OsStr], words: &str, more: &[&OsStr], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = launcher(self.home, "git", &Default::default())?;
        command.args(SETTINGS.split(' ')).args(before).args(words.split(' ')).args(more).current_dir(&self.top);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context("cannot start git")?;
        let (mut stdin, input) = (child.stdin.take().context("git has no input")?, input.to_vec());
        tokio::spawn(async move { stdin.write_all(&input).await });
        let output = child.wait_with_output().await?;
        ensure!(
            output.status.success(),
            "git says: {}",
            crab_store::text::label(&String::from_utf8_lossy(&output.stderr), 100)
        );
        Ok(output.stdout)
    }

    async fn line(&self, words: &str, more: &[&OsStr]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.git(&[], words, more, &[]).await?).trim_end().into())
    }

    pub async fn files(&self) -> Result<String> {
        self.line("ls-tree -r --name-only HEAD", &[]).await
    }

    /// Where git keeps what it knows of a plan's worktree.
    async fn records(&self, plan: &str) -> Result<PathBuf> {
        let common = self.line("rev-parse --path-format=absolute --git-common-dir", &[]).await?;
        Ok(Path::new(&common).join("worktrees").join(plan))
    }

    /// Returns the commit that it starts at.
    pub async fn add_worktree(&self, plan: &str) -> Result<String> {
        self.remove_worktree(plan).await?;
        let (folder, base) = (self.home.worktree(plan), self.line("rev-parse HEAD", &[]).await?);
        files::make_folder(&folder)?;
        self.line("worktree add --detach", &[folder.as_ref(), base.as_ref()]).await.map(|_| base)
    }

    pub async fn remove_worktree(&self, plan: &str) -> Result<()> {
        let folders = [self.home.worktree(plan), self.records(plan).await?];
        Ok(folders.iter().filter(|folder| folder.exists()).try_for_each(std::fs::remove_dir_all)?)
    }

    /// The name of a tree with all that the worktree holds now, apart from what the repository ignores.
    pub async fn snapshot(&self, plan: &str) -> Result<String> {
        let (folder, records) = (self.home.worktree(plan), self.records(plan).await?);
        let entries = walkdir::WalkDir::new(&folder).min_depth(2).contents_first(true).into_iter().flatten();
        for nested in entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(".git")) {
            if nested.file_type().is_dir() {
                std::fs::remove_dir_all(nested.path())
            } else {
                std::fs::remove_file(nested.path())
            }?;
        }
        // Only this process uses that index, so a lock on it is from a crash.
        let _ = std::fs::remove_file(records.join("index.lock"));
        let place =
            ["-C".as_ref(), folder.as_ref(), "--work-tree=.".as_ref(), "--git-dir".as_ref(), records.as_os_str()];
        self.git(&place, "add --all -- . :!.tmp-*", &[], &[]).await?;
        Ok(String::from_utf8(self.git(&place, "write-tree", &[], &[]).await?)?.trim().into())
    }

    pub async fn summary(&self, base: &str, tree: &str) -> Result<String> {
        self.line(&format!("{DIFF} --stat=90 --summary"), &[base.as_ref(), tree.as_ref()]).await
    }

    pub async fn diff(&self, base: &str, tree: &str) -> Result<Vec<u8>> {
        self.git(&[], &format!("{DIFF} --patch --binary"), &[base.as_ref(), tree.as_ref()], &[]).await
    }

    /// Of the checkout's own versions of the files that differ between these two.
    pub async fn digest_of_changed(&self, base: &str, tree: &str) -> Result<String> {
        let names = self.git(&[], "diff-tree -r -z --name-only", &[base.as_ref(), tree.as_ref()], &[]).await?;
        let each = names.split(|byte| *byte == 0).map(|name| {
            let content = std::fs::read(self.top.join(OsStr::from_bytes(name)));
            content.map(|bytes| crab_recall::digest(&bytes.escape_ascii().to_string())).ok()
        });
        Ok(format!("{:x}", crab_recall::digest(&format!("{:?}", Vec::from_iter(each)))))
    }

    /// Changes the checkout's files, all or none, and commits nothing.
    pub async fn apply(&self, diff: &[u8]) -> Result<()> {
        self.git(&[], "apply --whitespace=nowarn", &[], diff).await.map(drop)
    }

    /// Fails unless the checkout has all of these changes.
    pub async fn holds(&self, diff: &[u8]) -> Result<()> {
        self.git(&[], "apply --reverse --check --whitespace=nowarn", &[], diff).await.map(drop)
    }
}
