//! Keeping glibc from holding on to memory that crab has freed, by which a gateway would grow for days.

/// Call it before any other thread runs.
pub fn configure() {
    // SAFETY: `mallopt` takes two numbers.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        // Threads would get a heap each, and each keeps the most that it ever held.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        // Left to itself this limit rises, and large buffers then leave holes in the heap.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Gives the heap's free pages back to the system.
pub fn trim() {
    // SAFETY: it touches no memory that is in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
