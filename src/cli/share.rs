//! What is installed beside the program: completions, and a page of the manual for each command.

use std::path::Path;

use anyhow::{Context, Result};
use clap_complete::Shell;
use crab_store::workspace::files::cannot_write;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/crab"),
    (Shell::Fish, "fish/vendor_completions.d/crab.fish"),
    (Shell::Zsh, "zsh/site-functions/_crab"),
];

pub fn completions(mut command: clap::Command, shell: Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "crab", &mut script);
    Ok(String::from_utf8(script)?)
}

pub fn write(command: clap::Command, share: &Path) -> Result<()> {
    let write = || {
        for (shell, file) in COMPLETIONS.map(|(shell, file)| (shell, share.join(file))) {
            std::fs::create_dir_all(file.parent().unwrap_or(share))?;
            std::fs::write(file, completions(command.clone(), shell)?)?;
        }
        let pages = share.join("man/man1");
        std::fs::create_dir_all(&pages)?;
        anyhow::Ok(clap_mangen::generate_to(command.clone(), pages)?)
    };
    write().with_context(|| cannot_write(share))
}
