//! Finding the owner's Obsidian vault, and asking whether crab may read it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use crab_store::config::{Config, Home, Job, UsageError, VaultChoice, edit, expand_tilde};
use crab_store::vault;
use crab_store::workspace::is_workspace;
use inquire::{Confirm, Select};
use serde::Deserialize;

use crate::cli::screen::tell;
use crate::setup::settings;

const OFF: &str = "off";
/// Where Obsidian keeps its list: as installed by hand, as a Flatpak, as a snap, and on macOS.
const SETTINGS_FOLDERS: [&str; 4] = [
    "~/.config",
    "~/.var/app/md.obsidian.Obsidian/config",
    "~/snap/obsidian/current/.config",
    "~/Library/Application Support",
];

/// The vaults that Obsidian has opened on this machine, the latest first, but for crab's own workspaces.
pub fn known() -> Vec<PathBuf> {
    #[derive(Deserialize)]
    struct List {
        vaults: BTreeMap<String, Opened>,
    }
    #[derive(Deserialize)]
    struct Opened {
        path: PathBuf,
        #[serde(default)]
        ts: u64,
    }
    let usual = SETTINGS_FOLDERS.iter().filter_map(|folder| expand_tilde(folder.as_ref()).ok());
    let folders = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).into_iter().chain(usual);
    let lists = folders.filter_map(|folder| crab_store::text::read(&folder.join("obsidian/obsidian.json")).ok());
    let lists = lists.filter_map(|list| serde_json::from_str::<List>(&list).ok());
    let mut opened: Vec<Opened> = lists.flat_map(|list| list.vaults.into_values()).collect();
    opened.sort_by_key(|vault| std::cmp::Reverse(vault.ts));
    let mut seen = BTreeSet::new();
    opened
        .into_iter()
        .map(|vault| vault.path)
        .filter(|path| path.is_dir() && !is_workspace(path) && seen.insert(path.clone()))
        .collect()
}

/// A workspace that was only opened in Obsidian is the least likely to be meant.
fn candidates(workspace: &Path) -> Vec<PathBuf> {
    match vault::around(workspace) {
        Some(vault) if vault != workspace => vec![vault.into()],
        itself => known().into_iter().chain(itself.map(PathBuf::from)).collect(),
    }
}

fn set(home: &Home, value: &str) -> Result<()> {
    edit::set(&home.config_path(), &["vault"], value)
}

fn load(home: &Home) -> Result<(Config, PathBuf)> {
    let config = settings::load(home)?;
    let workspace = home.workspace_path(&config)?;
    Ok((config, workspace.canonicalize().unwrap_or(workspace)))
}

/// `--vault`.
pub fn take(home: &Home, typed: &str) -> Result<()> {
    if typed == OFF {
        return set(home, OFF);
    }
    let path = std::path::absolute(expand_tilde(typed.as_ref())?)?;
    ensure!(path.is_dir(), UsageError(format!("--vault takes a folder or `off`, and {} is no folder", path.display())));
    set(home, &if typed.starts_with('~') { typed.into() } else { path.to_string_lossy() })
}

/// An owner who stops before they are asked has not agreed.
pub fn hold_back(home: &Home) -> Result<()> {
    let (config, workspace) = load(home)?;
    let is_at_stake = config.vault == VaultChoice::Unsaid && vault::around(&workspace).is_some();
    if is_at_stake { set(home, OFF) } else { Ok(()) }
}

/// Who would see the vault's text.
fn readers(config: &Config) -> String {
    let providers = |wanted: &dyn Fn(Job) -> bool| {
        let names = config.jobs.all().into_iter().filter(|(job, _)| wanted(*job)).flat_map(|(_, names)| names);
        let each = names.filter_map(|name| {
            let model = config.model(&name).ok()?.model;
            let provider = model.split_once('/')?.0;
            if let Ok(Some(program)) = config.providers.program(provider) {
                return Some(format!("{provider} (through {})", program.command));
            }
            let service = config.providers.service(provider).ok().filter(|_| provider != "builtin")?;
            Some(format!("{provider} ({})", service.url.host_str()?))
        });
        Vec::from_iter(each.collect::<BTreeSet<_>>()).join(" and ")
    };
    let sent = [
        ("Passages that bear on a message, and notes that the model opens, go to", providers(&Job::suits_chat_models)),
        ("For the job `embed`, the text of every note goes to", providers(&|job| job == Job::Embed)),
        ("For the job `rerank`, passages that may bear on a message go to", providers(&|job| job == Job::Rerank)),
    ];
    let lines = sent.iter().filter(|(_, whom)| !whom.is_empty()).map(|(what, whom)| format!("{what} {whom}."));
    let built_in = "Only the built-in model sees the notes, so their text stays on this machine.";
    lines.reduce(|all, next| all + "\n" + &next).unwrap_or(built_in.into())
}

/// `before` is what the owner had chosen when they began.
pub fn ask(home: &Home, before: &VaultChoice) -> Result<()> {
    let (config, workspace) = load(home)?;
    let set_already = home.vault_path(&config, &workspace)?;
    let found = set_already.clone().map_or_else(|| candidates(&workspace), |it| vec![it]);
    let shown = |path: &Path| path.display().to_string();
    let Some(first) = found.first() else { return Ok(()) };
    tell(
        "crab can answer from your own notes. It skips Obsidian's excluded files, and changes a note only if you ask.",
    );
    tell(&readers(&config));
    let is_off = *before == VaultChoice::Off;
    let chosen = if found.len() == 1 {
        let question = format!("May crab read the vault {}?", shown(first));
        Confirm::new(&question).with_default(!is_off).prompt()?.then_some(first)
    } else {
        let options = found.iter().map(|path| shown(path)).chain(["None".into()]).collect();
        let question = Select::new("Which vault may crab read?", options);
        found.get(question.with_starting_cursor(if is_off { found.len() } else { 0 }).raw_prompt()?.index)
    };
    match chosen {
        Some(_) if set_already.is_some() => Ok(()),
        Some(path) => set(home, &shown(path)),
        None => set(home, OFF),
    }
}

/// For an owner who was not asked: who sees the vault that is read, or how to have one read.
pub fn explain(home: &Home) -> Result<()> {
    let (config, workspace) = load(home)?;
    if home.vault_path(&config, &workspace)?.is_some() {
        tell(&format!("{}\nTo keep crab out of the vault, run `crab onboard --yes --vault off`.", readers(&config)));
    } else if let Some(found) = candidates(&workspace).first()
        && config.vault == VaultChoice::Unsaid
    {
        let found = crate::setup::quoted(found);
        tell(&format!("To let crab read your vault, run `crab onboard --yes --vault {found}`. {}", readers(&config)));
    }
    Ok(())
}
