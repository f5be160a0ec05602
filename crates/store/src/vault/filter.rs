//! A rule that leaves files out. Paths start at the vault, and letter case does not count.

use anyhow::Result;
use fancy_regex::{Regex, escape};
use unicode_normalization::UnicodeNormalization;

#[derive(Clone, Debug)]
pub struct Filter {
    pattern: Regex,
    /// If it matches a folder, it matches all that is in it.
    covers_folders: bool,
}

fn between_slashes(typed: &str) -> Option<&str> {
    typed.strip_prefix('/')?.strip_suffix('/').filter(|pattern| !pattern.is_empty())
}

impl Filter {
    fn new(pattern: &str, covers_folders: bool) -> Result<Self> {
        Ok(Self { pattern: Regex::new(&format!("(?i){}", pattern.nfc()))?, covers_folders })
    }

    /// One of Obsidian's excluded files: the start of a path, or a `/regular expression/`.
    pub fn of_obsidian(typed: &str) -> Result<Self> {
        match between_slashes(typed.trim()) {
            Some(pattern) => Self::new(pattern, !pattern.contains("(?!") && !pattern.contains('$')),
            None => Self::new(&format!("^{}", escape(typed.trim())), true),
        }
    }

    /// A note or folder at any depth, or with `/` before it at the top. It may have wildcards, or be a regular
    /// expression as above.
    pub fn of_crab(typed: &str) -> Result<Self> {
        let typed = typed.trim();
        if between_slashes(typed).is_some() {
            return Self::of_obsidian(typed);
        }
        let start = if typed.starts_with('/') { "^" } else { "(?:^|/)" };
        let name = typed.replace('\\', "/");
        let name = escape(name.trim_start_matches("./").trim_matches('/'));
        let name = name.replace(r"\*\*/", "(?:.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*");
        Self::new(&format!(r"{start}{name}(?:/|(?:\.md)?$)"), true)
    }

    /// A pattern that takes too long to answer hides the file.
    pub fn hides(&self, path: &str, is_folder: bool) -> bool {
        let path: String = path.nfc().chain(is_folder.then_some('/')).collect();
        (self.covers_folders || !is_folder) && self.pattern.is_match(&path).unwrap_or(true)
    }
}
