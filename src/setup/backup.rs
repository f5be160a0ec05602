//! A backup is a ZIP file of the workspace and the rest of the home, encrypted with age as it is written.
//! In a plain one, only the rest of the home is encrypted.

use std::collections::BTreeMap;
use std::io::{BufWriter, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_store::Store;
use crab_store::config::UsageError;
use crab_store::secret::SecretSource;
use crab_store::workspace::files::cannot_write;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::secrets;
use super::snapshot::Snapshot;

pub(super) const FORMAT: u32 = 1;
pub(super) const HOME: &str = "home.json";
/// The same, in a plain backup.
pub(super) const SEALED: &str = "home.json.age";
pub(super) const WORKSPACE: &str = "workspace";
/// scrypt at 128 MiB. Left to itself, age suits the cost to this machine, and a smaller one might not open it.
pub(super) const WORK_FACTOR: u8 = 17;

/// The configuration is sealed too: it says where keys are sent, and its addresses may hold one.
#[derive(Serialize, Deserialize)]
pub(super) struct Sealed {
    pub format: u32,
    pub config: String,
    /// In Base64, by their paths as the configuration has them.
    pub secrets: BTreeMap<PathBuf, String>,
}

impl Sealed {
    /// The next machine may have no keychain, so its secrets come back as files. Returns those that it lacks.
    fn take_from_keychain(&mut self, store: &Store) -> Result<Vec<String>> {
        let mut missing = Vec::new();
        for source in &secrets::in_keychain(&store.config) {
            let Ok(secret) = source.read(store.home.path()) else {
                missing.push(format!("{source}, which is in no keychain that this command can reach"));
                continue;
            };
            let mut paths = (1..).map(|number| PathBuf::from(format!("secrets/from-keychain.{number}")));
            let path = paths.find(|path| !self.secrets.contains_key(path)).unwrap_or_default();
            self.config = secrets::renamed(&self.config, source, &SecretSource::File(path.clone()))?;
            self.secrets.insert(path, BASE64_STANDARD.encode(secret.expose_secret()));
        }
        Ok(missing)
    }
}

pub struct Report {
    pub files: usize,
    /// Nothing, if the settings and secrets were left out.
    pub secrets: Option<usize>,
    /// What the owner should know.
    pub remarks: Vec<String>,
}

/// What the passphrase protects.
pub enum Protection {
    Everything(SecretString),
    /// The workspace is plain. Without a passphrase, the settings and secrets are left out.
    Secrets(Option<SecretString>),
}

/// `protection` may ask the owner, so it is called only once the target is known to be usable.
pub fn write(store: &Store, target: &Path, protection: impl FnOnce() -> Result<Protection>) -> Result<Report> {
    let (home, root, target) = (&store.home, store.workspace.root(), &std::path::absolute(target)?);
    ensure!(!target.exists(), "{} exists already; choose another name", target.display());
    let folder = target.parent().unwrap_or(target).canonicalize().with_context(|| cannot_write(target))?;
    ensure!(!folder.starts_with(root), UsageError("a backup belongs outside the workspace".into()));
    let protection = protection()?;

    let config = crab_store::text::read(&home.config_path())?;
    let variables = secrets::variables(&store.config, &config);
    let mut left_out: Vec<String> = variables
        .iter()
        .map(|name| format!("the secret in the variable {name}, so set it on the new machine"))
        .collect();
    let paths = secrets::files(home, &config);
    let places: Vec<PathBuf> = paths.iter().map(|path| home.path().join(path)).collect();
    let mut sealed = Sealed { format: FORMAT, config, secrets: BTreeMap::new() };
    for (path, place) in paths.into_iter().zip(&places) {
        match std::fs::read(place) {
            Ok(secret) => drop(sealed.secrets.insert(path, BASE64_STANDARD.encode(secret))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                left_out.push(format!("{}, which does not exist", place.display()))
            }
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", place.display())),
        }
    }
    if !matches!(protection, Protection::Secrets(None)) {
        secrets::ensure_unlocked(home, &store.config)?;
        left_out.extend(sealed.take_from_keychain(store)?);
    }
    let snapshot = Snapshot::take(root, &[places, vec![home.config_path()]].concat(), &home.cache())?;
    save(&snapshot, &serde_json::to_vec(&sealed)?, &protection, &folder, target)
        .with_context(|| cannot_write(target))?;
    let secrets = (!matches!(protection, Protection::Secrets(None))).then_some(sealed.secrets.len());
    let left_out = left_out.iter().filter(|_| secrets.is_some()).chain(&snapshot.left_out);
    Ok(Report {
        files: snapshot.files.len(),
        secrets,
        remarks: left_out.map(|what| format!("Left out: {what}.")).collect(),
    })
}

/// The file appears whole or not at all, and only its user can read it.
fn save(snapshot: &Snapshot, home: &[u8], protection: &Protection, folder: &Path, target: &Path) -> Result<()> {
    let recipient = |passphrase: &SecretString| {
        let mut recipient = age::scrypt::Recipient::new(passphrase.clone());
        recipient.set_work_factor(WORK_FACTOR);
        recipient
    };
    let staged = tempfile::Builder::new().prefix(".crab-").suffix(".tmp").tempfile_in(folder)?;
    let mut out = BufWriter::new(staged.as_file());
    match protection {
        Protection::Everything(passphrase) => {
            let encryptor = age::Encryptor::with_recipients(std::iter::once(&recipient(passphrase) as _))?;
            let mut encrypted = encryptor.wrap_output(&mut out)?;
            pack(ZipWriter::new_stream(&mut encrypted), Some((HOME, home)), snapshot)?;
            encrypted.finish()?;
        }
        Protection::Secrets(passphrase) => {
            let sealed = passphrase.as_ref().map(|it| age::encrypt(&recipient(it), home)).transpose()?;
            pack(ZipWriter::new(&mut out), sealed.as_deref().map(|sealed| (SEALED, sealed)), snapshot)?;
        }
    }
    crab_store::workspace::files::sync(out.into_inner().map_err(|error| error.into_error())?)?;
    Ok(staged.persist_noclobber(target).map(drop)?)
}

fn pack(mut zip: ZipWriter<impl Write + Seek>, home: Option<(&str, &[u8])>, snapshot: &Snapshot) -> Result<()> {
    if let Some((name, content)) = home {
        zip.start_file(name, SimpleFileOptions::default().unix_permissions(0o600))?;
        zip.write_all(content)?;
    }
    for (name, file) in &snapshot.files {
        let options = SimpleFileOptions::default()
            .unix_permissions(file.metadata.mode())
            .last_modified_time(zip_time(file.metadata.mtime()).unwrap_or_default())
            .large_file(file.metadata.len() >= 1 << 31);
        zip.start_file(format!("{WORKSPACE}/{name}"), options)?;
        std::io::copy(&mut snapshot.content(file)?, &mut zip)?;
    }
    Ok(zip.finish().map(drop)?)
}

/// In UTC. A note with no date of its own is dated by its file.
fn zip_time(second: i64) -> Option<zip::DateTime> {
    let time = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::from_second(second).ok()?);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::cast_unsigned);
    zip::DateTime::from_date_and_time(time.year().try_into().ok()?, month, day, hour, minute, second).ok()
}
