//! Telling what the sender wrote from what their mail program quoted, in plain text.

use std::sync::LazyLock;

use crab_store::text;
use regex::Regex;

use super::marks::{self, Marks, is_quoted};
use super::thread::{Place, Setting};

/// The rest of a quoted line this long may have been wrapped onto a line with no `>`.
const WRAPPED_LENGTH: usize = 60;

static PHONE_SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(Sent from my (iPhone|iPad|Galaxy|phone)|Get Outlook for (iOS|Android).*)$").expect("a valid pattern")
});

#[derive(Default)]
pub struct Body {
    pub own: String,
    /// Quotations that the sender's words follow.
    pub answered: String,
    /// The quotation below the sender's last word.
    pub history: String,
    /// A mail that is given whole, and all after it.
    pub enclosed: String,
}

impl Body {
    pub fn others(&self) -> [&str; 3] {
        [&self.answered, &self.history, &self.enclosed]
    }
}

pub fn split(text: &str, setting: &Setting) -> Body {
    let text = marks::with_banners_apart(&text::with_lf(text));
    let lines: Vec<&str> = text.lines().collect();
    let bare = lines.iter().map(|line| line.replace(is_unseen, "").trim().to_owned());
    let marks = Marks { lines: bare.collect(), setting };
    let quoted = quoted_lines(&marks);
    // Nobody answers between the lines of a mail that they pass on.
    let forwarded = quoted.iter().position(|is_quoted| *is_quoted).filter(|_| setting.place == Place::Forward);
    let (lines, enclosed) =
        lines.split_at(marks.enclosure_start().into_iter().chain(forwarded).fold(lines.len(), usize::min));

    let (mut own, mut answered, mut history) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_signature = false;
    for (line, is_quoted) in lines.iter().zip(quoted) {
        is_signature = !is_quoted && (is_signature || *line == "-- ");
        if is_quoted {
            history.push(*line);
        } else if !is_signature && !PHONE_SIGNATURE.is_match(line.trim()) {
            if !line.trim().is_empty() {
                answered.append(&mut history);
            }
            own.push(line.trim_end());
        }
    }
    let [own, answered, history, enclosed] =
        [&own[..], &answered, &history, enclosed].map(|lines| lines.join("\n").trim().to_owned());
    Body { own, answered, history, enclosed }
}

/// Programs put marks of direction around a name or a date.
fn is_unseen(character: char) -> bool {
    text::is_invisible(character) || matches!(character, '\u{200e}' | '\u{200f}')
}

/// For each line, whether it belongs to a quotation or to the attribution above one.
fn quoted_lines(marks: &Marks<'_>) -> Vec<bool> {
    let lines = &marks.lines;
    let mut quoted: Vec<bool> = lines.iter().map(|line| is_quoted(line)).collect();
    for at in (1..lines.len()).filter(|&at| is_quoted(&lines[at]) && !is_quoted(&lines[at - 1])) {
        let is_wrapped = at > 1 && is_quoted(&lines[at - 2]) && lines[at - 2].chars().count() >= WRAPPED_LENGTH;
        let start = if is_wrapped { Some(at - 1) } else { marks.attribution_above(at) };
        quoted[start.unwrap_or(at)..at].fill(true);
    }
    quoted
}
