//! One writer at a time. The system frees the lock when its process ends, however that happens.

use std::fs::{File, TryLockError};

use anyhow::{Context, Result};
use crab_store::config::Home;

pub struct WriterLock {
    _file: File,
}

impl WriterLock {
    /// Nothing if another process has it.
    pub fn try_take(home: &Home) -> Result<Option<Self>> {
        let path = home.run().join("lock");
        let cannot_lock = || format!("cannot lock {}", path.display());
        let file = File::options().create(true).append(true).open(&path).with_context(cannot_lock)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot_lock),
        }
    }
}
