//! The owner's own notes that hold the words. They are named and left, since crab did not write them.

use crab_store::vault::Vault;

use super::Survey;

pub fn look(survey: &mut Survey<'_>) {
    let (workspace, phrases) = (&survey.store.workspace, &survey.words.phrases);
    let Ok(vault) = Vault::open(workspace) else {
        return survey.findings.unsearched.extend(workspace.vault().map(|it| it.root.display().to_string()));
    };
    let mut paths = vault.notes_in(vault.root());
    paths.sort();
    for path in paths {
        let name = vault.inside(&path).display().to_string();
        if phrases.is_in(&name) || vault.text(&path).is_ok_and(|text| phrases.is_in(&text)) {
            survey.findings.is_outside |= vault.read(&path).is_ok_and(|page| page.is_outside);
            survey.findings.in_vault.push((name.clone(), phrases.blank(&name)));
        }
    }
}
