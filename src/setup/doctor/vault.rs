//! Whether the owner's vault is read, and which parts of it cannot be.

use crab_store::Store;
use crab_store::vault::{self, Standing, Vault};

use super::Finding;

const CHECK: &str = "vault";
const MOST_LISTED: usize = 20;

pub fn check(store: &Store) -> Vec<Finding> {
    let Some(Standing { says, remedy }) = vault::standing(store) else { return Vec::new() };
    let mut findings = vec![remedy.map_or(Finding::ok(CHECK, &says), |remedy| Finding::warning(CHECK, &says, remedy))];
    let Ok(vault) = Vault::open(&store.workspace) else { return findings };
    findings.extend(vault.settings.invalid.iter().map(|pattern| {
        let message = format!("the excluded file {pattern} is no valid pattern, so it excludes nothing");
        Finding::warning(CHECK, message, "Correct it in Obsidian, under Files and links.")
    }));
    vault.visit(vault.root(), |step| {
        let (path, kind) = (step.dir_entry().path(), step.dir_entry().file_type());
        if kind.is_symlink() && (path.is_dir() || vault::is_note(path)) {
            let message = format!("{} is a symbolic link, which crab does not follow", path.display());
            findings.push(Finding::warning(
                CHECK,
                message,
                "Move the notes into the vault, or add it to `vault_ignore`.",
            ));
        } else if let Some(Err(error)) = (kind.is_file() && vault::is_note(path)).then(|| vault.text(path)) {
            findings.push(Finding::warning(
                CHECK,
                format!("{error:#}"),
                "Put that right, or add it to `vault_ignore`.",
            ));
        }
    });
    findings.truncate(MOST_LISTED);
    findings
}
