//! The owner's daily notes, whose names follow a format of Moment.js.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use regex::{Captures, Regex};

const USUAL_FORMAT: &str = "YYYY-MM-DD";

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[[^\]]*\]|YYYY|YY|gggg|GGGG|M{1,4}|DDDD|Do|DD?|d{3,4}|WW?|ww?|Q|HH|mm|.").expect("a valid pattern")
});

pub struct DailyNotes {
    /// From the top of the vault, as the template is.
    pub folder: PathBuf,
    pub format: String,
    pub template: Option<PathBuf>,
    /// The owner has opened their settings.
    pub is_set_up: bool,
    /// Matches the end of a path, with a group for each of `fields`.
    pattern: Regex,
    fields: Vec<&'static str>,
}

/// What `strftime` calls a token.
fn specifier(token: &str) -> Option<&'static str> {
    Some(match token {
        "YYYY" => "%Y",
        "YY" => "%y",
        "GGGG" => "%G",
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DDDD" => "%j",
        "DD" => "%d",
        "D" | "Do" => "%-d",
        "dddd" => "%A",
        "ddd" => "%a",
        "WW" => "%V",
        "W" => "%-V",
        "HH" => "%H",
        "mm" => "%M",
        _ => return None,
    })
}

fn written(format: &str, time: DateTime) -> String {
    // Moment's own weeks end on a Saturday, and belong to its year.
    let saturday = time.date().saturating_add(i64::from(6 - time.weekday().to_sunday_zero_offset()).days());
    let week = (saturday.day_of_year() + 6) / 7;
    let each = |token: &Captures<'_>| match (&token[0], time.day()) {
        ("Do", day @ (1 | 21 | 31)) => format!("{day}st"),
        ("Do", day @ (2 | 22)) => format!("{day}nd"),
        ("Do", day @ (3 | 23)) => format!("{day}rd"),
        ("Do", day) => format!("{day}th"),
        ("gggg", _) => saturday.year().to_string(),
        ("ww", _) => format!("{week:02}"),
        ("w", _) => week.to_string(),
        ("Q", _) => ((time.month() + 2) / 3).to_string(),
        (token, _) => {
            specifier(token).map_or(token.trim_matches(['[', ']']).into(), |it| time.strftime(it).to_string())
        }
    };
    TOKEN.replace_all(format, each).into()
}

impl DailyNotes {
    pub(super) fn new(
        folder: Option<&str>,
        format: Option<&str>,
        template: Option<String>,
        is_set_up: bool,
    ) -> Result<Self> {
        let format = format.unwrap_or(USUAL_FORMAT).trim_end_matches(".md");
        // A note that was moved to another subfolder is still the day's.
        let name = format.rsplit('/').next().filter(|name| name.contains('Y') && name.contains('D')).unwrap_or(format);
        let (mut pattern, mut fields) = (String::new(), Vec::new());
        for token in TOKEN.find_iter(name).map(|token| token.as_str()) {
            let (part, is_field) = match token {
                "YYYY" => ("([0-9]{4})", true),
                "YY" | "MM" | "DD" => ("([0-9]{2})", true),
                "M" | "D" => ("([0-9]{1,2})", true),
                "Do" => ("([0-9]{1,2})[^/ ,]{0,3}?", true),
                "MMM" | "MMMM" if !TOKEN.find_iter(name).any(|it| ["M", "MM"].contains(&it.as_str())) => {
                    ("([A-Za-z]+)", true)
                }
                "gggg" | "ww" | "w" | "Q" => ("[0-9]+", false),
                // Names of days and months are in the owner's language.
                _ if specifier(token).is_some() => ("[^/]+?", false),
                _ => (&*regex::escape(token.trim_matches(['[', ']'])), false),
            };
            pattern += part;
            fields.extend(specifier(token).filter(|_| is_field));
        }
        Ok(Self {
            folder: folder.unwrap_or_default().into(),
            format: format.into(),
            template: template.map(PathBuf::from),
            is_set_up,
            pattern: Regex::new(&format!(r"(?:^|/){pattern}\.md$"))?,
            fields,
        })
    }

    /// Where Obsidian would make a day's note, from the top of the vault.
    pub fn path(&self, day: Date) -> PathBuf {
        self.folder.join(format!("{}.md", written(&self.format, day.into())))
    }

    /// The day of the note at a path from the top of the vault. `2026-12-25.md` is a daily note anywhere.
    pub fn day_of(&self, path: &Path) -> Option<Date> {
        let by_format = || {
            let found = self.pattern.captures(path.strip_prefix(&self.folder).ok()?.to_str()?)?;
            let values: Vec<&str> = found.iter().skip(1).flatten().map(|value| value.as_str()).collect();
            Date::strptime(self.fields.join(" "), values.join(" ")).ok()
        };
        by_format().or_else(|| path.file_stem()?.to_str().filter(|name| name.len() == USUAL_FORMAT.len())?.parse().ok())
    }

    /// A template with its `{{date}}`, `{{time}}` and `{{title}}` filled in.
    pub fn filled(&self, template: &str, title: &str, time: DateTime) -> String {
        let variable = Regex::new(r"(?i)\{\{\s*(date|time|title)\s*(?::([^}]+))?\}\}").expect("a valid pattern");
        let each = |found: &Captures<'_>| match (found[1].to_lowercase().as_str(), found.get(2)) {
            (_, Some(format)) => written(format.as_str().trim(), time),
            ("time", None) => written("HH:mm", time),
            _ => title.into(),
        };
        variable.replace_all(template, each).into()
    }
}
