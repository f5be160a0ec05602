//! What counts as an address in a text, and how one is broken.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use crab_store::text;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use url::Url;

const MAX_ADDRESS_BYTES: usize = 2048;
const OPENING: [char; 11] = ['(', '[', '<', '*', '_', '~', '"', '\'', '`', '|', '“'];
pub const CLOSING: [char; 17] = [')', ']', '>', '*', '_', '~', '"', '\'', '`', '|', '”', '.', ',', ';', ':', '!', '?'];
const MOST_CLOSING: usize = 6;
/// Scripts that have no spaces end an address with one of these.
const WIDE_MARKS: &str = "，。、；：！？（）「」";
/// Each parts the labels of a host. The first also ends sentences that no space follows.
pub const DOTS: [char; 6] = ['。', '.', '．', '｡', '․', '﹒'];

macro_rules! pattern {
    ($name:ident, $source:expr) => {
        pub static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($source).expect("a valid pattern"));
    };
}

pattern!(SCHEME, r"(?i)://|\b(?:https?|mailto|tg|nostr|sms):.*\w|[(=]//\w");
// A name of two labels and no path, such as `main.py`, has no room for anything that its holder does not know.
pattern!(
    HOST,
    r"(?x) [\w\p{So}-] [.@] [\w\p{So}-]+ \. \pL{2}
         | (?: [\w\p{So}-] \. \pL [\w-]+ | \d\.\d+\.\d+\.\d+ ) \.? (?::\d*)? [/?\#] (?: .*\w | .{4} )"
);
// It holds the address of a relay, which an app then asks.
pattern!(NOSTR_POINTER, r"(?i)(n(?:profile|event|addr))(1[a-z0-9]{20})");
pattern!(ENTITY, r"&(?:amp;)*(#?\w+;)");
pattern!(WIDE_DOT, r"([[:alnum:]])。([[:alnum:]])");
pattern!(IMAGE, r"(^|\W)!+\[");
pattern!(UNSPACED, &format!("(https?://[^{WIDE_MARKS}]+)([{WIDE_MARKS}])"));
// What rendering drops from the middle of a word.
pattern!(MARKUP, r#"[\p{Cf}\\*_~`\[\]<>"'^]"#);

/// Without its fragment, which is never sent.
pub fn parse(link: &str) -> Result<Url> {
    let link = if link.contains("://") { link.trim().to_owned() } else { format!("https://{}", link.trim()) };
    let mut url = Url::parse(&link).context("that is not a web address")?;
    url.set_fragment(None);
    Ok(url)
}

/// What stands before the address in a word, and each place at which the address may end.
pub fn readings(word: &str) -> (&str, impl Iterator<Item = &str>) {
    let start = ["https://", "http://"].iter().filter_map(|scheme| word.find(scheme)).min();
    let (before, rest) = word.split_at(start.unwrap_or(word.len() - word.trim_start_matches(OPENING).len()));
    (before, std::iter::successors(Some(rest), |rest| rest.strip_suffix(CLOSING)).take(MOST_CLOSING + 1))
}

pub fn addresses(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| it.is_whitespace() || "<>\"“”".contains(it) || WIDE_MARKS.contains(it));
    let words = words.flat_map(|word| word.split("](")).filter(|word| word.len() <= MAX_ADDRESS_BYTES);
    words.filter(|word| word.contains(['.', '/', ':']) || word.starts_with('n')).flat_map(|word| {
        // Text may follow a Markdown link with no space.
        let links = word.match_indices(')').take(2).filter_map(|(at, _)| readings(word.get(..at)?).1.next());
        readings(word).1.chain(links)
    })
}

/// One may turn into a dot or a letter, if only at a second rendering.
fn has_entity(bare: &str) -> bool {
    let mut found = ENTITY.captures_iter(bare).map(|found| format!("&{}", &found[1]));
    found.any(|entity| entity != "&amp;" && rendered(&entity).0.trim() != entity)
}

/// Whether any app could make a link of some part of a word.
pub fn is_address(word: &str) -> bool {
    let bare = MARKUP.replace_all(word, "").replace(&DOTS[1..], ".");
    let bare = WIDE_DOT.replace_all(&bare, "$1.$2");
    // A note's title drops these too.
    let is_host = HOST.is_match(&bare) || HOST.is_match(&bare.replace(['?', '#'], ""));
    is_host || SCHEME.is_match(&bare) || NOSTR_POINTER.is_match(&bare) || has_entity(&bare)
}

/// Still readable, and no address to any program.
pub fn broken(text: &str) -> String {
    let body = text.trim_end_matches(['.', ':', ',', '。']);
    let mut broken = body.replace(DOTS, "·").replace(':', "∶").replace('/', "⁄");
    let bare = MARKUP.replace_all(body, "");
    if has_entity(&bare) {
        broken = broken.replace('&', "⅋");
    }
    if NOSTR_POINTER.is_match(&bare) {
        broken = broken.replace('1', "·1");
    }
    broken + text.strip_prefix(body).unwrap_or_default()
}

/// Without the markup that can join two words into one, or load something.
pub fn flat(text: &str) -> String {
    text.replace('`', "'").replace('[', "(").replace(']', ")").replace('<', "‹")
}

/// A channel would drop them, and so join what stands on each side.
pub fn without_controls(text: &str) -> String {
    text.replace(|it: char| text::is_invisible(it) || (it.is_control() && !matches!(it, '\n' | '\t')), "")
}

/// The text that a channel makes of Markdown, the targets of its links, and whether it has HTML that could load something.
pub fn rendered(markdown: &str) -> (String, Vec<String>, bool) {
    let (mut text, mut targets, mut open, mut loads) = (String::new(), Vec::new(), Vec::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::Html(part) | Event::InlineHtml(part) => {
                loads |= part.contains('=');
                text += &part;
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => open.push((text.len(), dest_url)),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let Some((start, target)) = open.pop() else { continue };
                match text.get(start..) {
                    Some("") => text += &target,
                    Some(label) if label == &*target => {}
                    _ => text += &format!(" ({target})"),
                }
                targets.push(target.to_string());
            }
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {}
            _ => text.push('\n'),
        }
    }
    (text, targets, loads)
}
