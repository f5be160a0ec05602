//! Files that are made from a model's once, and kept.

use std::fs::File;
use std::io::BufWriter;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// A short name that changes when `version` or any of the files does.
pub fn identity(version: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<String> {
    let mut identity = Sha256::new_with_prefix(version);
    for path in paths {
        let (path, file) = (path.as_ref(), path.as_ref().metadata()?);
        identity.update(format!("{path:?} {} {} {}", file.len(), file.mtime(), file.mtime_nsec()));
    }
    Ok(hex::encode(&identity.finalize()[..8]))
}

/// The file `name` in `folder`, which `make` writes unless it is there. Files of one `kind` are made one at a time.
pub fn made(
    folder: &Path,
    kind: &str,
    name: &str,
    make: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<PathBuf> {
    let (path, cannot_write) = (folder.join(name), |path: &Path| format!("cannot write {}", path.display()));
    if path.exists() {
        return Ok(path);
    }
    let lock = std::fs::create_dir_all(folder).and_then(|()| File::create(folder.join(format!("{kind}.lock"))));
    let lock = lock.with_context(|| cannot_write(folder))?;
    lock.lock()?;
    if !path.exists() {
        // One name for all models, so that what an interrupted run left behind is written over.
        let part = folder.join(format!("{kind}.incomplete"));
        let write = || {
            let mut file = BufWriter::new(File::create(&part).with_context(|| cannot_write(&part))?);
            make(&mut file)?;
            #[expect(clippy::disallowed_methods, reason = "this crate has no async threads")]
            file.into_inner()?
                .sync_all()
                .and_then(|()| std::fs::rename(&part, &path))
                .with_context(|| cannot_write(&path))
        };
        write().inspect_err(|_| drop(std::fs::remove_file(&part)))?;
    }
    Ok(path)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read(path)?).with_context(|| format!("cannot understand {}", path.display()))
}

pub fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
