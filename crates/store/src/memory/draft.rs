//! A note that is about to be written.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, Origin, Property, Status, title};
use crate::content::{Structure, Words};
use crate::text;

/// Learning logs drafts before it writes them, so this is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    pub id: String,
    #[schemars(with = "Structure")]
    pub kind: Kind,
    #[schemars(with = "Words")]
    pub title: String,
    #[schemars(with = "Words")]
    pub body: String,
    #[schemars(with = "Structure")]
    pub status: Status,
    #[schemars(with = "Structure")]
    pub origin: Origin,
    #[schemars(with = "Structure")]
    pub created: Date,
    /// The owner's words that it rests on.
    #[schemars(with = "Words")]
    pub quote: Option<String>,
    /// The journal page that tells of its session.
    #[schemars(with = "Structure")]
    pub source: Option<Date>,
    pub session: Option<String>,
    pub message: Option<String>,
    #[schemars(with = "Words")]
    pub cues: Vec<String>,
    #[schemars(with = "Structure")]
    pub due: Option<Date>,
    pub pinned: bool,
    pub learned_by: Option<String>,
    /// Further properties, such as links to other notes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub more: Vec<(String, Property)>,
}

impl Draft {
    /// An active note in the owner's words, titled by its start.
    pub fn new(kind: Kind, body: &str, created: Date) -> Self {
        Self {
            id: format!("n{}", text::random_id(8)),
            kind,
            title: title::from_text(body),
            body: body.trim().to_owned(),
            status: Status::Active,
            origin: Origin::Owner,
            created,
            quote: None,
            source: None,
            session: None,
            message: None,
            cues: Vec::new(),
            due: None,
            pinned: false,
            learned_by: None,
            more: Vec::new(),
        }
    }

    /// One of the further properties.
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.more.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// The day from which it holds.
    pub fn start(&self) -> Date {
        if let Some(Property::Date(day)) = self.property("valid_from") { *day } else { self.created }
    }

    pub fn render(&self) -> String {
        let text = |value: &Option<String>| value.clone().map(Property::Text);
        let properties = [
            ("id", Some(Property::text(&self.id))),
            ("type", Some(Property::text(self.kind))),
            ("status", Some(Property::text(self.status))),
            ("created", Some(Property::Date(self.created))),
            ("due", self.due.map(Property::Date)),
            ("pinned", self.pinned.then_some(Property::Checkbox(true))),
            ("origin", Some(Property::text(self.origin))),
            ("quote", text(&self.quote)),
            ("source", self.source.map(|day| Property::Text(title::link(&day.to_string())))),
            ("session", text(&self.session)),
            ("message", text(&self.message)),
            ("cues", (!self.cues.is_empty()).then(|| Property::List(self.cues.clone()))),
            ("learned_by", text(&self.learned_by)),
        ];
        let lines: Vec<String> = properties
            .into_iter()
            .chain(self.more.iter().map(|(name, value)| (name.as_str(), Some(value.clone()))))
            .filter_map(|(name, value)| Some(value?.lines(name)))
            .flatten()
            .collect();
        format!("---\n{}\n---\n{}\n", lines.join("\n"), self.body)
    }
}
