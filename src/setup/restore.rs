//! Unpacks a backup into a home that has not been used. Nothing is placed until all of it has been read.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use zip::ZipArchive;

use super::backup::{FORMAT, Report, SEALED, Sealed, WORK_FACTOR, WORKSPACE};
use super::secrets;
use crate::config::{Config, Home, edit};
use crate::secret::SecretSource;
use crate::workspace::{self, files};

type Archive = ZipArchive<BufReader<File>>;

/// `wanted` is where the workspace goes, in place of where the backup had it.
pub fn run(
    home: &Home,
    source: &Path,
    wanted: Option<&Path>,
    passphrase: impl FnOnce() -> Result<SecretString>,
) -> Result<Report> {
    let file = File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
    let not_a_backup = || format!("{} is not a whole backup made by crab", source.display());
    let mut archive = ZipArchive::new(BufReader::new(file)).with_context(not_a_backup)?;
    let mut encrypted = Vec::new();
    archive.by_name(SEALED).and_then(|mut file| Ok(file.read_to_end(&mut encrypted)?)).with_context(not_a_backup)?;

    let usual = home.workspace_path(&Config::default())?;
    let in_use = |place: &Path| {
        format!(
            "{} is in use, and a restore overwrites nothing; move it away, or set CRAB_HOME to a new folder",
            place.display()
        )
    };
    ensure!(home.is_unconfigured() && is_unused(&usual), in_use(home.path()));
    let Sealed { config: mut yaml, secrets: kept, .. } = unseal(&encrypted, passphrase()?)?;
    let config = Config::parse(&yaml).context("the backup's config.yaml does not suit this version of crab")?;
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
    ensure!(is_unused(&root), "{} has files in it; give --workspace a new folder", root.display());
    if root != before {
        yaml = edit::with_value(&yaml, &["workspace"], &root.to_string_lossy())?;
    }
    let count = unpack(&mut archive, &root).with_context(|| format!("cannot restore {}", source.display()))?;

    for (path, secret) in inside {
        let place = home.path().join(path);
        make_folder(place.parent().unwrap_or(home.path()))?;
        home.create_private(&place, secret)?;
    }
    for (path, secret) in outside {
        let stored = secrets::store(home, &path.file_name().unwrap_or_default().to_string_lossy(), secret)?;
        remarks.push(format!("The secret that was in {} is now {stored}.", path.display()));
        for (keys, _) in secrets::named(&yaml).iter().filter(|(_, source)| *source == SecretSource::File(path.clone()))
        {
            yaml = edit::with_value(&yaml, &Vec::from_iter(keys.iter().map(String::as_str)), &stored.to_string())?;
        }
    }
    let unset = secrets::variables(&config, &yaml).into_iter().filter(|name| std::env::var_os(name).is_none());
    remarks.extend(unset.map(|name| format!("Set {name}: a backup holds no secret from the environment.")));
    files::update(&home.config_path(), |_| Ok(Some(yaml.clone())))?;
    Ok(Report { files: count, secrets: kept.len(), remarks })
}

fn unseal(encrypted: &[u8], passphrase: SecretString) -> Result<Sealed> {
    let mut identity = age::scrypt::Identity::new(passphrase);
    identity.set_max_work_factor(WORK_FACTOR + 3);
    let json = age::decrypt(&identity, encrypted).map_err(|error| match error {
        age::DecryptError::DecryptionFailed => anyhow!("the passphrase is wrong"),
        other => anyhow!("the backup's secrets are damaged: {other}"),
    })?;
    // The parser's own words might quote a secret.
    let sealed = serde_json::from_slice::<Sealed>(&json).ok().filter(|sealed| sealed.format <= FORMAT);
    sealed.context("a later version of crab made this backup; upgrade crab")
}

/// Whether a path stays under the folder that it is joined to.
fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Whether a folder is missing, or holds only the template and hidden files, such as a sync tool's.
fn is_unused(root: &Path) -> bool {
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')).flatten().all(|entry| {
        entry.file_type().is_dir()
            || entry.path().strip_prefix(root).is_ok_and(|name| workspace::is_untouched(root, name))
    })
}

fn make_folder(path: &Path) -> Result<()> {
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot create {}", path.display()))
}

fn unpack(archive: &mut Archive, root: &Path) -> Result<usize> {
    make_folder(root)?;
    let (staging, mut names) = (tempfile::Builder::new().prefix(".crab-").tempdir_in(root)?, Vec::new());
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let whole = entry.name()?.into_owned();
        if whole == SEALED || entry.is_dir() {
            continue;
        }
        let name = Path::new(&whole).strip_prefix(WORKSPACE).ok().filter(|name| is_inside(name) && !entry.is_symlink());
        let name = name.with_context(|| format!("it holds {whole:?}, which is not a file inside the workspace"))?;
        let staged = staging.path().join(name);
        make_folder(staged.parent().unwrap_or(root))?;
        let mode = 0o600 | (entry.unix_mode().unwrap_or_default() & 0o755);
        let mut file = File::options().write(true).create_new(true).mode(mode).open(&staged)?;
        std::io::copy(&mut entry, &mut file).with_context(|| format!("cannot unpack {whole}"))?;
        entry.last_modified().and_then(system_time).map(|time| file.set_modified(time)).transpose()?;
        names.push(name.to_owned());
    }
    // Only hidden files can be there already, such as Obsidian's settings, and they stay.
    names.retain(|name| root.join(name).symlink_metadata().is_err() || workspace::is_untouched(root, name));
    for name in &names {
        let place = root.join(name);
        make_folder(place.parent().unwrap_or(root))?;
        std::fs::rename(staging.path().join(name), &place).with_context(|| files::cannot_write(&place))?;
    }
    Ok(names.len())
}

fn system_time(time: zip::DateTime) -> Option<std::time::SystemTime> {
    format!("{time}Z").parse::<jiff::Timestamp>().ok()?.try_into().ok()
}
