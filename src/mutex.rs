//! Locking that outlives a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A task that panicked while it held the mutex must not take every other task with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
