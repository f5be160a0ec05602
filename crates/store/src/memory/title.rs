//! Titles, which are file names and link targets at once.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

const MAX_CHARACTERS: usize = 70;
/// Leaves room under the usual 255 for a number, the extension and a sync tool's suffix.
const MAX_BYTES: usize = 180;

/// A readable title that is legal on Windows and Android and does not break a `[[link]]`.
pub fn from_text(text: &str) -> String {
    let legal = text.nfc().filter_map(|character| match character {
        '"' | '?' | '*' | '^' | '#' => None,
        '[' | '<' => Some('('),
        ']' | '>' => Some(')'),
        '/' | '\\' | '|' => Some('-'),
        _ if character == ':' || character.is_control() => Some(' '),
        _ => Some(character),
    });
    let whole = crate::text::one_line(&legal.collect::<String>().replace("%%", "% %"));
    let mut title = String::new();
    for grapheme in whole.graphemes(true) {
        if title.chars().count() >= MAX_CHARACTERS || title.len() + grapheme.len() > MAX_BYTES {
            let last_space = title.rfind(' ').filter(|&at| at > title.len() / 2);
            title.truncate(last_space.unwrap_or(title.len()));
            break;
        }
        title.push_str(grapheme);
    }
    let title = title.trim_start_matches(['.', '~', ' ']).trim_end_matches(['.', ',', ';', '!', '。', ' ']);
    match title {
        "" => "Note".into(),
        _ if is_device_name(title) => format!("Note {title}"),
        // Such a name would be skipped as a sync tool's copy.
        _ => crate::workspace::unlike_conflict_copy(title),
    }
}

/// The names that a note tries in turn: `Title`, `Title (2)`, `Title (3)`.
pub fn numbered(title: &str) -> impl Iterator<Item = String> + use<> {
    let title = from_text(title);
    (1..).map(move |number| if number == 1 { title.clone() } else { format!("{title} ({number})") })
}

fn is_device_name(title: &str) -> bool {
    let stem = title.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let numbered = |device: &str| {
        stem.strip_prefix(device).is_some_and(|rest| rest.len() == 1 && rest.starts_with(char::is_numeric))
    };
    ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str()) || numbered("COM") || numbered("LPT")
}

pub fn link(name: &str) -> String {
    format!("[[{name}]]")
}

/// The note's name in `[[folder/Name#heading|shown]]`.
pub fn link_target(link: &str) -> &str {
    let Some(inside) = link.trim().strip_prefix("[[").and_then(|rest| rest.strip_suffix("]]")) else {
        return link.trim();
    };
    let path = inside.split(['|', '#']).next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default().trim_end_matches(".md").trim()
}

/// The names of the notes that a text links to.
pub fn linked_in(text: &str) -> impl Iterator<Item = &str> {
    let links = text.match_indices("[[").filter_map(|(at, _)| text.get(at..)?.split_inclusive("]]").next());
    links.filter(|link| link.ends_with("]]")).map(link_target)
}

/// Text for a Markdown body, in which marks that it happens to hold make no link, embed or comment.
pub fn without_links(text: &str) -> String {
    text.replace("[[", "[\\[")
        .replace("![", "!\\[")
        .replace("<!--", "<\\!--")
        .replace("%%", "%\\%")
        .replace("%%", "%\\%")
}
