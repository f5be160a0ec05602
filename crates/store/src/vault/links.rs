//! Links in a line of Obsidian's Markdown.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::memory::title;

static SPANS: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"`[^`\n]*`",
        r"!?\[\[(?<wiki>[^\[\]\n]+)\]\]",
        r"!?\[(?<label>[^\[\]\n]*)\]\(<?(?<file>[^():\n]+?\.md)(?:#[^()\n]*)?>?\)",
        // A pasted picture's bytes, and a block's id.
        r"(?<noise>data:[a-z]+/[a-z+.-]+;base64,[A-Za-z0-9+/=]+| \^[A-Za-z0-9-]+ *$)",
    ];
    Regex::new(&parts.join("|")).expect("a valid pattern")
});

pub struct Link {
    /// The name of the note that it leads to.
    pub target: String,
    /// What stands in its place.
    pub shown: String,
}

/// The line as a person would read it out. Its links are added to `links`.
pub fn readable(line: &str, links: &mut Vec<Link>) -> String {
    let each = |span: &Captures<'_>| {
        let (place, label) = match (span.name("wiki"), span.name("file")) {
            (Some(wiki), _) => {
                let (place, label) = wiki.as_str().split_once('|').unwrap_or((wiki.as_str(), ""));
                // In a table the bar is escaped.
                (place.trim_end_matches('\\').into(), label)
            }
            (_, Some(file)) => {
                (percent_encoding::percent_decode_str(file.as_str()).decode_utf8_lossy(), &span["label"])
            }
            _ => return if span.name("noise").is_some() { String::new() } else { span[0].into() },
        };
        let target = title::link_target(&title::link(&place)).to_owned();
        let heading = place.split_once('#').map(|(_, heading)| heading).filter(|it| !it.starts_with('^'));
        let name = [&*target, heading.unwrap_or_default()].join(" ").trim().to_owned();
        // After a picture, a number is its width.
        let is_other = label.contains(char::is_alphabetic) && !label.eq_ignore_ascii_case(&name);
        let shown = if is_other { format!("{label} ({name})") } else { name };
        links.extend((!target.is_empty()).then(|| Link { target, shown: shown.clone() }));
        shown
    };
    SPANS.replace_all(line, each).into()
}
