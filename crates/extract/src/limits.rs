//! How much a file may hold.

pub const MAX_HTML_DEPTH: usize = 1000;
pub const MAX_CELLS: usize = 2_000_000;
/// For an office document, and for a page of a PDF.
pub const MAX_UNPACKED: u64 = 128 << 20;

pub fn too_large() -> String {
    format!("it unpacks to more than the limit of {} MiB", MAX_UNPACKED >> 20)
}
