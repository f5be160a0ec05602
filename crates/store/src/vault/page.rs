//! One of the owner's notes. Its `status`, `pinned` and the like are theirs, and mean nothing to crab.

use std::path::Path;

use jiff::civil::Date;

use super::outline::Outline;
use super::sort;
use super::task::Task;
use crate::memory::{Kind, Note};

/// These say how a note looks or when it was saved, and nothing of its subject.
const UNTOLD: &str = "id uid uuid cssclass cssclasses position publish permalink banner cover image icon created \
                      modified updated excalidraw-plugin kanban-plugin";

pub struct Page {
    pub note: Note,
    pub outline: Outline,
    /// The day that it is about, or on which it says that it was written.
    pub day: Option<Date>,
    pub is_outside: bool,
}

impl Page {
    /// `day` is that of a daily note.
    pub(super) fn parse(path: &Path, inside: &Path, day: Option<Date>, text: &str) -> Self {
        let mut note = Note::parse(path, Kind::Note, text);
        let is_outside = sort::is_clipping(&note, inside);
        note.kind = match day {
            _ if is_outside => Kind::Note,
            Some(_) => Kind::Journal,
            None if sort::is_person(&note, inside) => Kind::Person,
            None => Kind::Note,
        };
        let in_name = || note.name().get(..10)?.parse().ok();
        let day = day.or_else(in_name).or_else(|| ["date", "created"].iter().find_map(|name| note.date(name)));
        let is_drawing = note.text("excalidraw-plugin").is_some() || note.name().ends_with(".excalidraw");
        Self { outline: Outline::of(text, is_drawing), note, day, is_outside }
    }

    /// As `director: [[Agnès Varda]]; year: 1962`.
    pub fn properties(&self) -> String {
        let names = self.note.property_names().filter(|name| !crate::text::is_among(name, UNTOLD));
        let each = names.filter_map(|name| {
            let values = self.note.property(name)?.values();
            (!values.is_empty()).then(|| format!("{name}: {}", values.join(", ")))
        });
        each.collect::<Vec<_>>().join("; ")
    }

    /// Its open boxes. Those in a clipping are not the owner's to do.
    pub fn tasks(&self) -> Vec<Task> {
        let lines = self.outline.prose().filter(|_| !self.is_outside);
        lines.filter_map(|(number, line)| Task::open_in(&self.note.path, number, line)).collect()
    }
}
