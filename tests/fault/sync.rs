//! A library that `tests/it/faults.rs` preloads into crab, to break its Nth durable write.
//!
//! `CRAB_FAULT` is `N kill`, `N full`, or `N tear BYTES`, which also cuts an append short as a power cut would.

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicUsize, Ordering};

static WRITES: AtomicUsize = AtomicUsize::new(0);
const SIGKILL: c_int = 9;
const ENOSPC: c_int = 28;
const SEEK_END: c_int = 2;

unsafe extern "C" {
    safe fn raise(signal: c_int) -> c_int;
    safe fn lseek(file: c_int, offset: c_long, whence: c_int) -> c_long;
    safe fn ftruncate(file: c_int, length: c_long) -> c_int;
    safe fn __errno_location() -> *mut c_int;
}

/// Nothing is really synced, since the page cache outlives a process.
fn sync(file: c_int, is_append: bool) -> c_int {
    let fault = std::env::var("CRAB_FAULT").unwrap_or_default();
    let words: Vec<&str> = fault.split(' ').collect();
    let (number, broken) = (WRITES.fetch_add(1, Ordering::SeqCst) + 1, words[0].parse().unwrap_or(usize::MAX));
    match words[1..] {
        ["full"] if number >= broken => {
            // SAFETY: the C library gives each thread a valid errno.
            unsafe { *__errno_location() = ENOSPC };
            eprintln!("the disk is full");
            -1
        }
        ["tear", bytes] if number == broken && is_append => {
            ftruncate(file, lseek(file, 0, SEEK_END) - bytes.parse::<c_long>().unwrap_or(0));
            raise(SIGKILL)
        }
        _ if number == broken => raise(SIGKILL),
        _ => 0,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn fsync(file: c_int) -> c_int {
    sync(file, false)
}

#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(file: c_int) -> c_int {
    sync(file, true)
}
