//! Reading a backup of either kind. An encrypted one is decrypted as it is read, and never copied.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

use anyhow::{Context, Result, anyhow, ensure};
use crab_store::workspace::{self, files};
use secrecy::SecretString;
use zip::ZipArchive;

use super::backup::{FORMAT, HOME, SEALED, Sealed, WORK_FACTOR, WORKSPACE};
use super::make_folder;

const AGE_HEADER: &[u8] = b"age-encryption.org/";
const MAX_HOME_BYTES: u64 = 64 << 20;
/// Always the same name, so that what a killed restore left there goes with the next.
const STAGING: &str = ".crab-restore";

trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

pub struct Archive(ZipArchive<Box<dyn Source>>);

impl Archive {
    /// Returns the settings and secrets too, if it holds them.
    pub fn open(path: &Path, passphrase: impl FnOnce() -> Result<SecretString>) -> Result<(Self, Option<Sealed>)> {
        let cannot_read = || format!("cannot read {}", path.display());
        let not_a_backup = || format!("{} is not a whole backup made by crab", path.display());
        let mut file = BufReader::new(File::open(path).with_context(cannot_read)?);
        let decrypt = |encrypted: Box<dyn Source>| {
            let decryptor = age::Decryptor::new_buffered(BufReader::new(encrypted)).with_context(not_a_backup)?;
            let mut identity = age::scrypt::Identity::new(passphrase()?);
            identity.set_max_work_factor(WORK_FACTOR + 3);
            decryptor.decrypt(std::iter::once(&identity as _)).map_err(|error| match error {
                age::DecryptError::DecryptionFailed => anyhow!("the passphrase is wrong"),
                other => anyhow!(other).context(not_a_backup()),
            })
        };
        let open = |source: Box<dyn Source>| ZipArchive::new(source).map(Self).with_context(not_a_backup);
        let (archive, json) = if file.fill_buf().with_context(cannot_read)?.starts_with(AGE_HEADER) {
            let mut archive = open(Box::new(decrypt(Box::new(file))?))?;
            let json = archive.entry(HOME).with_context(not_a_backup)?;
            (archive, json)
        } else {
            let mut archive = open(Box::new(file))?;
            if archive.0.index_for_name(SEALED).is_none() {
                ensure!(archive.0.index_for_name(&format!("{WORKSPACE}/state/format.jsonl")).is_some(), not_a_backup());
                return Ok((archive, None));
            }
            let (sealed, mut json) = (archive.entry(SEALED).with_context(not_a_backup)?, Vec::new());
            decrypt(Box::new(std::io::Cursor::new(sealed)))?.read_to_end(&mut json).with_context(not_a_backup)?;
            (archive, json)
        };
        // The parser's own words might quote a secret.
        let sealed = serde_json::from_slice::<Sealed>(&json).ok().filter(|sealed| sealed.format <= FORMAT);
        Ok((archive, Some(sealed.context("a later version of crab made this backup; upgrade crab")?)))
    }

    fn entry(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.by_name(name)?.take(MAX_HOME_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Places the workspace's files once all have been read. Returns how many.
    pub fn unpack(&mut self, root: &Path) -> Result<usize> {
        make_folder(root)?;
        let _ = std::fs::remove_dir_all(root.join(STAGING));
        let (staging, mut names) = (
            tempfile::Builder::new()
                .prefix(STAGING)
                .rand_bytes(0)
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(root)?,
            Vec::new(),
        );
        for index in 0..self.0.len() {
            let mut entry = self.0.by_index(index)?;
            let whole = entry.name()?.into_owned();
            if [HOME, SEALED].contains(&whole.as_str()) || entry.is_dir() {
                continue;
            }
            let name =
                Path::new(&whole).strip_prefix(WORKSPACE).ok().filter(|name| is_inside(name) && !entry.is_symlink());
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
}

fn system_time(time: zip::DateTime) -> Option<std::time::SystemTime> {
    format!("{time}Z").parse::<jiff::Timestamp>().ok()?.try_into().ok()
}

/// Whether a path stays under the folder that it is joined to.
pub fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
