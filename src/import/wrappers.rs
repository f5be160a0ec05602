//! Taking what a program wrote out of the messages that it logged in the user's name.

use regex::{Captures, Regex};

/// Wrappers come in stacks, and some can be seen only once those outside them are gone.
const ROUNDS: usize = 6;

/// Each is a pattern for a program's own words, in which a dot also matches a line's end. What it matches is
/// removed, apart from these groups:
///
/// - `own` is the user's, and stays.
/// - `outside` is somebody else's, and is kept beside the message.
/// - `seen` goes too, but it may be retold in the replies.
pub(super) struct Wrappers(Vec<Regex>);

#[derive(Default)]
pub(super) struct Unwrapped {
    pub own: String,
    pub outside: Vec<String>,
    pub has_seen_outside: bool,
}

impl Wrappers {
    pub fn new(patterns: &[&str]) -> Self {
        Self(patterns.iter().map(|pattern| Regex::new(&format!("(?s){pattern}")).expect("a valid pattern")).collect())
    }

    pub fn remove(&self, text: &str) -> Unwrapped {
        let mut parts = Unwrapped { own: text.into(), ..Unwrapped::default() };
        for _ in 0..ROUNDS {
            let length = parts.own.len();
            for wrapper in &self.0 {
                let rest = wrapper.replace_all(&parts.own, |found: &Captures<'_>| {
                    parts.outside.extend(found.name("outside").map(|it| it.as_str().trim().to_owned()));
                    parts.has_seen_outside |= found.name("seen").is_some();
                    found.name("own").map_or("", |own| own.as_str()).to_owned()
                });
                parts.own = rest.trim().into();
            }
            if parts.own.len() == length {
                break;
            }
        }
        parts.outside.retain(|text| !text.is_empty());
        parts
    }
}
