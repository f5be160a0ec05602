//! Unpacks a backup into a home that has not been used, or that has lost its workspace.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_store::config::{Config, Home, edit};
use crab_store::secret::SecretSource;
use crab_store::workspace::{self, files};
use secrecy::SecretString;

use super::archive::{Archive, is_inside};
use super::backup::{Report, Sealed};
use super::{make_folder, secrets, settings};

/// `wanted` is where the workspace goes, in place of where the backup had it.
pub fn run(
    home: &Home,
    source: &Path,
    wanted: Option<&Path>,
    passphrase: impl FnOnce() -> Result<SecretString>,
) -> Result<Report> {
    let usual = home.workspace_path(&Config::default())?;
    let in_use = |place: &Path| {
        format!(
            "{} is in use, and a restore overwrites nothing; move it away, or set CRAB_HOME to a new folder",
            place.display()
        )
    };
    let is_new = home.is_unconfigured() && is_unused(&usual);
    let own = if is_new { usual.clone() } else { lost_workspace(home).with_context(|| in_use(home.path()))? };
    let (mut archive, sealed) = Archive::open(source, passphrase)?;
    let mut unpack = |root: &Path| {
        ensure!(is_unused(root), "{} has files in it; give --workspace a new folder", root.display());
        archive.unpack(root).with_context(|| format!("cannot restore {}", source.display()))
    };
    let Some(Sealed { config: mut yaml, secrets: kept, .. }) = sealed.filter(|_| is_new) else {
        let root = wanted.map_or(Ok(own.clone()), std::path::absolute)?;
        let files = unpack(&root)?;
        if root != own {
            edit::set(&home.config_path(), &["workspace"], &root.to_string_lossy())?;
        }
        let why = if is_new {
            "The backup holds no settings or secrets."
        } else {
            "This home keeps its settings and secrets."
        };
        return Ok(Report { files, secrets: None, remarks: vec![why.into()] });
    };
    let config = Config::parse(&yaml, crab_channels::sections)
        .context("the backup's config.yaml does not suit this version of crab")?;
    let kept: Vec<(PathBuf, Vec<u8>)> =
        kept.into_iter().map(|(path, secret)| Ok((path, BASE64_STANDARD.decode(secret)?))).collect::<Result<_>>()?;
    let (inside, outside): (Vec<_>, Vec<_>) = kept.iter().partition(|(path, _)| is_inside(path));
    for (path, secret) in &inside {
        let place = home.path().join(path);
        ensure!(!place.exists() || std::fs::read(&place)? == *secret, in_use(&place));
    }

    let mut remarks = Vec::new();
    let before = home.workspace_path(&config)?;
    let is_portable = config.workspace.as_ref().is_none_or(|path| path.starts_with("~") || is_inside(path));
    let root = match wanted {
        Some(wanted) => std::path::absolute(wanted)?,
        None if is_unused(&before)
            && (is_portable || before.parent().is_some_and(Path::is_dir))
            && make_folder(&before).is_ok() =>
        {
            before.clone()
        }
        None => {
            remarks.push(format!("The workspace was at {}, which is missing or in use here.", before.display()));
            usual
        }
    };
    if root != before {
        yaml = edit::with_value(&yaml, &["workspace"], &root.to_string_lossy())?;
    }
    let count = unpack(&root)?;

    for (path, secret) in inside {
        home.create_private(&home.path().join(path), secret)?;
    }
    for (path, secret) in outside {
        let stored = secrets::store(home, &path.file_name().unwrap_or_default().to_string_lossy(), secret)?;
        remarks.push(format!("The secret that was in {} is now {stored}.", path.display()));
        yaml = secrets::renamed(&yaml, &SecretSource::File(path.clone()), &stored)?;
    }
    let unset = secrets::variables(&config, &yaml).into_iter().filter(|name| std::env::var_os(name).is_none());
    remarks.extend(unset.map(|name| format!("Set {name}: a backup holds no secret from the environment.")));
    files::update(&home.config_path(), |_| Ok(Some(yaml.clone())))?;
    Ok(Report { files: count, secrets: Some(kept.len()), remarks })
}

/// Where the workspace was, if this home has had one and nothing is there now.
fn lost_workspace(home: &Home) -> Option<PathBuf> {
    let root = home.workspace_path(&settings::load(home).ok()?).ok()?;
    let is_gone = !root.join("state").exists() && is_unused(&root);
    (is_gone && home.workspace_mark().exists()).then_some(root)
}

/// Whether a folder is missing, or holds only the template and hidden files, such as a sync tool's.
fn is_unused(root: &Path) -> bool {
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')).flatten().all(|entry| {
        entry.file_type().is_dir()
            || entry.path().strip_prefix(root).is_ok_and(|name| workspace::is_untouched(root, name))
    })
}
