//! A note's kind, status and origin.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// What a note is follows from the folder that it lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Fact,
    Decision,
    Goal,
    Task,
    Reflection,
    Person,
    List,
    Knowledge,
    Journal,
    /// In the owner's vault.
    Note,
    /// A past one on the owner's calendars.
    Event,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::Fact,
        Self::Decision,
        Self::Goal,
        Self::Task,
        Self::Reflection,
        Self::Person,
        Self::List,
        Self::Knowledge,
        Self::Journal,
        Self::Note,
        Self::Event,
    ];

    /// The kinds under `memory/`, whose notes each say one thing.
    pub const ATOMIC: [Self; 5] = [Self::Fact, Self::Decision, Self::Goal, Self::Task, Self::Reflection];

    /// The folders that hold notes, with their subfolders.
    pub const ROOTS: [&str; 5] = ["memory", "people", "lists", "knowledge", "journal"];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Fact => "memory/facts",
            Self::Decision => "memory/decisions",
            Self::Goal => "memory/goals",
            Self::Task => "memory/tasks",
            Self::Reflection => "memory/reflections",
            Self::Person => "people",
            Self::List => "lists",
            Self::Knowledge => "knowledge",
            Self::Journal => "journal",
            Self::Note => "notes",
            Self::Event => "events",
        }
    }

    /// The kind of the file at a path in the workspace. Anything else under `memory/` is a fact.
    pub fn of(path: &Path) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| !matches!(kind, Self::Note | Self::Event) && path.starts_with(kind.folder()))
            .or(path.starts_with("memory").then_some(Self::Fact))
    }

    /// From its name, in the singular or as its folder is called.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        Self::ALL.into_iter().find(|kind| kind.to_string() == name || kind.folder().rsplit('/').next() == Some(&name))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Active,
    /// Waits for review, and is never recalled.
    Proposed,
    Superseded,
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Owner,
    Assistant,
    Import,
    Outside,
}

macro_rules! display_as_stored {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(out)
            }
        }
    )+};
}
display_as_stored!(Kind, Status, Origin);
