//! Locking that outlives a panic, and holds up no async task.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one task must not stop the others. The holder may be waiting for the disk, as in `files::sync`.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let wait = || mutex.lock().unwrap_or_else(PoisonError::into_inner);
    mutex.try_lock().unwrap_or_else(|_| tokio::task::block_in_place(wait))
}
