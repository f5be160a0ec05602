//! A backup is a ZIP file: the workspace as plain files, and the rest of the home encrypted with age.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::secrets;
use super::snapshot::Snapshot;
use crate::config::UsageError;
use crate::services::Services;
use crate::workspace::files::cannot_write;

pub(super) const FORMAT: u32 = 1;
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

pub struct Report {
    pub files: usize,
    pub secrets: usize,
    /// What the owner should know.
    pub remarks: Vec<String>,
}

pub fn write(services: &Services, target: &Path, passphrase: impl FnOnce() -> Result<SecretString>) -> Result<Report> {
    let (home, root, target) = (&services.home, services.workspace.root(), &std::path::absolute(target)?);
    ensure!(!target.exists(), "{} exists already; choose another name", target.display());
    let folder = target.parent().unwrap_or(target).canonicalize().with_context(|| cannot_write(target))?;
    ensure!(!folder.starts_with(root), UsageError("a backup belongs outside the workspace".into()));
    let mut recipient = age::scrypt::Recipient::new(passphrase()?);
    recipient.set_work_factor(WORK_FACTOR);

    let config = crate::text::read(&home.config_path())?;
    let variables = secrets::variables(&services.config, &config);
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
    let encrypted = age::encrypt(&recipient, &serde_json::to_vec(&sealed)?)?;
    let snapshot = Snapshot::take(root, &places, &home.cache())?;
    pack(&snapshot, &encrypted, &folder, target).with_context(|| cannot_write(target))?;
    let remarks = left_out.iter().chain(&snapshot.left_out).map(|what| format!("Left out: {what}."));
    Ok(Report { files: snapshot.files.len(), secrets: sealed.secrets.len(), remarks: remarks.collect() })
}

/// The file appears whole or not at all, and only its user can read it.
fn pack(snapshot: &Snapshot, encrypted: &[u8], folder: &Path, target: &Path) -> Result<()> {
    let staged = tempfile::Builder::new().prefix(".crab-").suffix(".tmp").tempfile_in(folder)?;
    let mut zip = ZipWriter::new(BufWriter::new(staged.as_file()));
    zip.start_file(SEALED, SimpleFileOptions::default())?;
    zip.write_all(encrypted)?;
    for (name, file) in &snapshot.files {
        let options = SimpleFileOptions::default()
            .unix_permissions(file.metadata.mode())
            .last_modified_time(zip_time(file.metadata.mtime()).unwrap_or_default())
            .large_file(file.metadata.len() >= 1 << 31);
        zip.start_file(format!("{WORKSPACE}/{name}"), options)?;
        std::io::copy(&mut snapshot.content(file)?, &mut zip)?;
    }
    zip.finish()?.flush()?;
    staged.as_file().sync_all()?;
    Ok(staged.persist_noclobber(target).map(drop)?)
}

/// In UTC. A note with no date of its own is dated by its file.
fn zip_time(second: i64) -> Option<zip::DateTime> {
    let time = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::from_second(second).ok()?);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::cast_unsigned);
    zip::DateTime::from_date_and_time(time.year().try_into().ok()?, month, day, hour, minute, second).ok()
}
