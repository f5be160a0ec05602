//! What the owner is told of their vault.

use super::{Vault, VaultPlace, around};
use crate::config::VaultChoice;
use crate::store::Store;
use crate::text::count;

pub struct Standing {
    pub says: String,
    /// What the owner can do, if all is not well.
    pub remedy: Option<String>,
}

/// Nothing if no vault is set, and none waits for the owner's word.
pub fn standing(store: &Store) -> Option<Standing> {
    if store.workspace.vault().is_some() {
        return Some(match Vault::open(&store.workspace) {
            Ok(vault) => {
                let notes = count(vault.notes_in(vault.root()).len(), "note");
                Standing { says: format!("{}, {notes}", vault.root().display()), remedy: None }
            }
            Err(error) => Standing {
                says: format!("{error:#}"),
                remedy: Some(
                    "Put that right, or correct `vault` in config.yaml. Meanwhile crab uses what it last read.".into(),
                ),
            },
        });
    }
    let root = around(store.workspace.root()).filter(|_| store.config.vault == VaultChoice::Unsaid)?;
    let supposed = store.workspace.clone().with_vault(VaultPlace::new(root, store.home.path(), &[]).ok()?);
    let notes = Some(Vault::open(&supposed).ok()?.notes_in(root).len()).filter(|notes| *notes > 0)?;
    let root = root.display();
    Some(Standing {
        says: format!("{root} has {} that crab does not read", count(notes, "note")),
        remedy: Some(format!("Run `crab onboard`, or set `vault: {root}` or `vault: off` in config.yaml.")),
    })
}
