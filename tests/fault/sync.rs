//! A library that tests preload into crab, to break its Nth durable write and to set its clock.
//!
//! `CRAB_FAULT` is `N kill`, `N fail`, `N full`, which fails from then on, or `N tear BYTES`, which also cuts an append
//! short as a power cut would. `CRAB_CLOCK` names a file that holds the seconds by which the wall clock is ahead.

use std::ffi::{c_char, c_int, c_long, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

static WRITES: AtomicUsize = AtomicUsize::new(0);
const SIGKILL: c_int = 9;
const ENOSPC: c_int = 28;
const SEEK_END: c_int = 2;
const CLOCK_REALTIME: c_int = 0;
const RTLD_NEXT: isize = -1;

type GetTime = extern "C" fn(c_int, &mut [c_long; 2]) -> c_int;

unsafe extern "C" {
    safe fn raise(signal: c_int) -> c_int;
    safe fn lseek(file: c_int, offset: c_long, whence: c_int) -> c_long;
    safe fn ftruncate(file: c_int, length: c_long) -> c_int;
    fn dlsym(handle: isize, name: *const c_char) -> *const c_void;
    safe fn __errno_location() -> *mut c_int;
}

/// Nothing is really synced, since the page cache outlives a process.
fn sync(file: c_int, is_append: bool) -> c_int {
    let fault = std::env::var("CRAB_FAULT").unwrap_or_default();
    let words: Vec<&str> = fault.split(' ').collect();
    let (number, broken) = (WRITES.fetch_add(1, Ordering::SeqCst) + 1, words[0].parse().unwrap_or(usize::MAX));
    match words[1..] {
        [how @ ("full" | "fail")] if number == broken || (how == "full" && number > broken) => {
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

#[unsafe(no_mangle)]
pub extern "C" fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int {
    // SAFETY: the C library has this function, with this signature.
    static REAL: LazyLock<GetTime> =
        LazyLock::new(|| unsafe { std::mem::transmute(dlsym(RTLD_NEXT, c"clock_gettime".as_ptr())) });
    let result = REAL(clock, time);
    if let Some(file) = (clock == CLOCK_REALTIME).then(|| std::env::var_os("CRAB_CLOCK")).flatten() {
        time[0] += std::fs::read_to_string(file).ok().and_then(|ahead| ahead.parse::<c_long>().ok()).unwrap_or(0);
    }
    result
}
