//! A note as it was read from its file. Every property is optional.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::civil::Date;

use super::erasure::Erasures;
use super::properties::FrontMatter;
use super::{Kind, Origin, Property, Status, tombstone};
use crate::text::BLANK;
use crate::workspace::{Workspace, stem};

const DATE_PROPERTIES: [&str; 6] = ["confirmed", "created", "due", "follow_up", "valid_from", "valid_until"];

#[derive(Clone, Debug)]
pub struct Note {
    /// Relative to the workspace.
    pub path: PathBuf,
    pub kind: Kind,
    /// What follows the properties, with `\n` line ends.
    pub body: String,
    /// A stale copy of a note that was forgotten. It reads as empty, and is never recalled.
    pub is_forgotten: bool,
    front: FrontMatter,
}

impl Note {
    /// The property of a task or reminder that a model worded after reading outside content.
    pub const MARK: &str = "outside";
    /// The same, at the end of a list's item.
    pub const ITEM_MARK: &str = " #outside";

    pub fn read(workspace: &Workspace, path: &Path) -> Result<Self> {
        let kind = Kind::of(path).with_context(|| format!("{} is not in a folder of notes", path.display()))?;
        let whole = workspace.path(path);
        let text = crate::text::read(&whole)?;
        // A stale copy reads as the next sweep will leave it.
        let saved = || whole.metadata().map_or(0, |file| file.mtime());
        let mut note = Self::parse(path, kind, &text);
        let restored = Erasures::of(workspace).restored(path, &text, saved);
        if let Some(text) = restored.as_ref().and_then(|it| it.text.as_ref()) {
            note = Self::parse(path, kind, text);
        }
        if restored.is_some_and(|it| it.text.is_none() || it.path != path) || note.has_tombstone(workspace) {
            note.front.fields.retain(|field| field.name == "id");
            (note.body, note.is_forgotten) = (String::new(), true);
        }
        Ok(note)
    }

    /// Whether crab wrote it before its id was forgotten. Any other with that id is a new one.
    fn has_tombstone(&self, workspace: &Workspace) -> bool {
        let Some(last_day) = self.id().and_then(|id| tombstone::last_day(workspace, id)) else { return false };
        let is_from_then = self.date("created").is_some_and(|created| created <= last_day);
        self.origin() == Origin::Import || (self.text("origin").is_some() && is_from_then)
    }

    pub fn parse(path: &Path, kind: Kind, text: &str) -> Self {
        let text = &crate::text::with_lf(text);
        let front = FrontMatter::parse(text);
        let body = text.lines().skip(front.length).collect::<Vec<_>>().join("\n").trim().to_owned();
        Self { path: path.to_owned(), kind, body, is_forgotten: false, front }
    }

    /// The path of every note in the workspace, in no order.
    pub fn paths(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
        Kind::ROOTS.into_iter().flat_map(|root| workspace.files_in(root, "md"))
    }

    /// Every note that can be read, in no order.
    pub fn all(workspace: &Workspace) -> impl Iterator<Item = Self> {
        Self::paths(workspace).filter_map(|path| Self::read(workspace, &path).ok())
    }

    /// The same, from one kind's folder.
    pub fn all_of(workspace: &Workspace, kind: Kind) -> impl Iterator<Item = Self> {
        workspace.files_in(kind.folder(), "md").filter_map(|path| Self::read(workspace, &path).ok())
    }

    /// Its title, which is its file's name.
    pub fn name(&self) -> String {
        stem(&self.path)
    }

    /// How many lines of its file the properties take.
    pub fn body_line(&self) -> usize {
        self.front.length
    }

    /// The body without its comments, which are for the owner's eyes.
    pub fn prose(&self) -> String {
        crate::text::without_comments(&self.body)
    }

    /// The same of a page that is no note, such as `USER.md`.
    pub fn prose_of(page: &str) -> String {
        Self::parse(Path::new(""), Kind::Knowledge, page).prose()
    }

    /// What it says: its prose, or the title of a note that has none.
    pub fn statement(&self) -> String {
        Some(self.prose()).filter(|prose| !prose.is_empty()).unwrap_or_else(|| self.name())
    }

    /// A property's value, or the first of a list.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.front.text(name)
    }

    /// A list, one value, or values between commas.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.front.list(name)
    }

    /// A property as it could be written again.
    pub fn property(&self, name: &str) -> Option<Property> {
        let field = self.front.field(name)?;
        Some(match field.values.as_slice() {
            [only] if !field.is_list => {
                only.parse().ok().filter(|_| only.len() == 10).map_or_else(|| Property::text(only), Property::Date)
            }
            values => Property::List(values.to_vec()),
        })
    }

    pub fn property_names(&self) -> impl Iterator<Item = &str> {
        self.front.fields.iter().map(|field| field.name.as_str())
    }

    /// The names of the notes that a property links to.
    pub fn links(&self, name: &str) -> Vec<&str> {
        self.list(name).into_iter().map(super::title::link_target).collect()
    }

    pub fn date(&self, name: &str) -> Option<Date> {
        parse_date(self.text(name)?)
    }

    /// The day from which it holds. A journal page is named after its day.
    pub fn dated(&self) -> Option<Date> {
        self.date("valid_from").or_else(|| self.date("created")).or_else(|| super::journal::day_named(&self.name()))
    }

    /// The day on which it was said, which may be before it holds.
    pub fn told(&self) -> Option<Date> {
        self.dated().into_iter().chain(self.date("created")).min()
    }

    /// "due 2027-03-01", "until 2027-03-01", or for a change that was told ahead, "from 2027-03-01".
    pub fn time_limit(&self) -> Option<String> {
        let start = self.date("valid_from").filter(|start| Some(*start) > self.told());
        let limits = [("due", self.date("due")), ("until", self.date("valid_until")), ("from", start)];
        limits.into_iter().find_map(|(word, day)| Some(format!("{word} {}", day?)))
    }

    pub fn id(&self) -> Option<&str> {
        self.text("id")
    }

    /// A person's, in the year 2000 if no year is given.
    pub fn birthday(&self) -> Option<Date> {
        let typed = self.text("birthday")?.trim_start_matches('-');
        let is_month_first = typed.len() == "MM-DD".len() && typed.contains('-');
        parse_date(typed)
            .or_else(|| parse_date(&if is_month_first { format!("2000-{typed}") } else { format!("{typed} 2000") }))
    }

    pub fn is_pinned(&self) -> bool {
        self.is_checked("pinned")
    }

    pub fn is_marked(&self) -> bool {
        self.is_checked(Self::MARK)
    }

    pub fn is_checked(&self, name: &str) -> bool {
        self.text(name)
            .is_some_and(|value| ["true", "yes", "y", "on", "1", "x"].contains(&value.to_lowercase().as_str()))
    }

    pub fn status(&self) -> Status {
        if self.is_forgotten { Status::Proposed } else { self.known_status().unwrap_or_default() }
    }

    fn known_status(&self) -> Option<Status> {
        match super::title::link_target(self.text("status").unwrap_or("active")).to_lowercase().as_str() {
            "active" | "accepted" | "open" | "todo" => Some(Status::Active),
            "proposed" => Some(Status::Proposed),
            "superseded" => Some(Status::Superseded),
            "done" | "complete" | "completed" | "cancelled" | "canceled" => Some(Status::Done),
            _ => None,
        }
    }

    pub fn origin(&self) -> Origin {
        self.known_origin().unwrap_or_default()
    }

    fn known_origin(&self) -> Option<Origin> {
        serde_json::from_value(self.text("origin").unwrap_or("owner").to_lowercase().into()).ok()
    }

    /// Why some of its properties cannot be read, if that is so.
    pub fn yaml_problem(&self) -> Option<&str> {
        self.front.problem.as_deref().filter(|_| self.front.has_gaps)
    }

    /// What looks like a slip, each with its line. `status: Published` and `origin: Peru` are the owner's own properties.
    pub fn problems(&self) -> Vec<String> {
        let faults = self.front.fields.iter().filter_map(|field| {
            let value = field.values.first().filter(|value| !value.contains(BLANK))?;
            let is_near = |known: [&str; 4]| {
                let typed = value.to_lowercase();
                known
                    .iter()
                    .any(|word| word.get(..1) == typed.get(..1) && strsim::damerau_levenshtein(word, &typed) <= 1)
            };
            let cause = match field.name.as_str() {
                "status" if self.known_status().is_none() && is_near(["active", "proposed", "superseded", "done"]) => {
                    "is not active, proposed, superseded or done, so it counts as active"
                }
                "origin" if self.known_origin().is_none() && is_near(["owner", "assistant", "import", "outside"]) => {
                    "is not owner, assistant, import or outside, so it counts as owner"
                }
                "birthday" if self.birthday().is_none() => "is not one certain date; write it as 1990-12-25 or 12-25",
                _ if ["true", "false"].contains(&value.as_str()) => return None,
                name if DATE_PROPERTIES.contains(&name) && parse_date(value).is_none() => {
                    "is not one certain date; write it as 2026-12-25"
                }
                _ => return None,
            };
            Some(format!("line {}: `{}: {value}` {cause}", field.lines.start + 1, field.name))
        });
        self.front.problem.clone().into_iter().chain(faults).collect()
    }
}

/// A date in any common spelling that has one reading. `03/04/2026` has two.
fn parse_date(text: &str) -> Option<Date> {
    let text = super::title::link_target(text);
    if let Some(date) = text.get(..10).and_then(|start| start.parse().ok()) {
        return Some(date);
    }
    let words = text.split([' ', ',', '.', '/', '-']).filter(|word| !word.is_empty() && !word.contains(':'));
    let words = words
        .map(|word| if word.starts_with(char::is_numeric) { word.trim_end_matches(char::is_alphabetic) } else { word });
    let plain = words.collect::<Vec<_>>().join(" ");
    let formats = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y"];
    let mut readings =
        formats.iter().filter_map(|format| Date::strptime(format, &plain).ok()).filter(|date| date.year() >= 1000);
    let first = readings.next()?;
    readings.all(|other| other == first).then_some(first)
}
