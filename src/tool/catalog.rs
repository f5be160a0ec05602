//! What the tools say about themselves. The rest of crab asks here, and names none of them.

use crab_model::{Profile, ToolSpec, schema_for};
use crab_recall::fold;
use crab_store::Store;
use crab_store::config::Offer;
use crab_store::session::CALL_TOOL;
use schemars::JsonSchema;
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::browser::menu;

/// A model with less room is offered only the first few tools, and finds the others on demand.
const ROOM_FOR_ALL: usize = 5000;

pub struct About {
    pub spec: ToolSpec,
    /// What an owner often wants of it, as `prompts/choose.md` names that. Each intent takes the shapes of the tool's
    /// form that have one of its keys, or every shape if it has none. The key "" is for the shape with no arguments.
    pub intents: &'static [(&'static str, &'static [&'static str])],
    /// Whether the owner has what it works on. Only then are its intents offered.
    pub needs: fn(&Store) -> bool,
    /// What `prompts/source.md` calls it, if it holds answers that memory does not.
    pub source: Option<&'static str>,
    pub role: Option<Role>,
    /// It changes nothing, so a call that was cut short may be made again.
    pub only_reads: bool,
    /// Its receipts and errors name tasks, lists and reminders, some of which may be marked.
    pub names_notes: bool,
    /// The address among its arguments that it opens.
    pub opens: fn(&Value) -> Option<&str>,
    pub links: Links,
    pub settles: Settles,
    pub keeps: Option<Keeps>,
}

/// Where the text of an argument ends up, so that forgetting can follow it there.
#[derive(Clone, Copy)]
pub struct Keeps {
    pub argument: &'static str,
    pub folder: &'static str,
    pub file: KeptIn,
}

#[derive(Clone, Copy, PartialEq)]
pub enum KeptIn {
    Any,
    SessionsOwn,
    /// By this other argument.
    NamedBy(&'static str),
}

impl About {
    pub(super) fn new<Arguments: JsonSchema>(name: &str, description: &str) -> Self {
        Self::of(ToolSpec { name: name.into(), description: description.into(), parameters: schema_for::<Arguments>() })
    }

    pub(super) fn of(spec: ToolSpec) -> Self {
        let (links, settles) = (Links::Unknown, Settles::Nothing);
        Self {
            spec,
            intents: &[],
            needs: |_| true,
            source: None,
            role: None,
            only_reads: false,
            names_notes: false,
            opens: |_| None,
            links,
            settles,
            keeps: None,
        }
    }
}

/// A job for which other code relies on a tool.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It answers a question about the owner's life, and is no act.
    Recalls,
    /// Its receipt is a preview of forgetting, and the owner's yes must be the next thing said.
    Forgets,
    /// Its `text` becomes a reminder.
    Reminds,
    /// It loads the skill of a `name`.
    LoadsSkills,
    FindsTools,
    /// It sends the owner a message.
    Messages,
    /// What it does is in no log of changes, so "undo that" must not reach past it.
    Stands,
}

/// Where the links in a tool's result come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    /// A model may have made them up.
    Unknown,
    /// The owner's own notes, unless the result is marked.
    InNotes,
    /// The page that it opened.
    OnPage,
    /// The search engine, which was sent its `query`.
    Found,
}

/// What learning leaves out of a message that led to a call.
#[derive(Clone, Copy)]
pub enum Settles {
    Nothing,
    /// The tasks that share a word with its arguments.
    TasksNamed,
    /// Its tasks, if the call worked.
    Tasks,
    Everything,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Offered {
    Always,
    WithRoom,
    OnDemand,
}

impl Offered {
    fn to(self, model: &Profile) -> bool {
        self <= if model.room() >= ROOM_FOR_ALL { Self::WithRoom } else { Self::Always }
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "`ToolCall::tool` reads it")]
struct Wrapped {
    name: String,
    // Text, since some vendors refuse an object whose properties are not listed.
    /// A JSON object
    arguments: String,
}

pub struct Catalog(pub(super) Vec<Row>);

pub(super) struct Row {
    pub offered: Offered,
    pub intents_at: u8,
    pub about: About,
}

impl Catalog {
    fn all(&self) -> impl Iterator<Item = &About> {
        self.0.iter().map(|row| &row.about)
    }

    pub fn get(&self, name: &str) -> Option<&About> {
        self.all().find(|about| about.spec.name == name)
    }

    pub fn role(&self, name: &str) -> Option<Role> {
        self.get(name)?.role
    }

    pub fn only_reads(&self, name: &str) -> bool {
        self.get(name).map_or_else(|| menu::reads(name), |about| about.only_reads)
    }

    pub fn name_of(&self, role: Role) -> Option<&str> {
        self.all().find(|about| about.role == Some(role)).map(|about| about.spec.name.as_str())
    }

    /// The tools in the prompt. They depend on the model alone, so they never change under it.
    pub fn specs(&self, model: &Profile) -> Vec<ToolSpec> {
        let offered = self.0.iter().filter(|row| row.offered.to(model)).map(|row| row.about.spec.clone());
        match model.tools {
            Offer::Listed => {
                offered.chain([About::new::<Wrapped>(CALL_TOOL, "Call a tool from find_tool.").spec]).collect()
            }
            Offer::Chosen => Vec::new(),
        }
    }

    /// Those that the model has to find.
    pub(super) fn on_demand(&self, model: &Profile) -> impl Iterator<Item = ToolSpec> {
        self.0.iter().filter(|row| !row.offered.to(model)).map(|row| row.about.spec.clone())
    }

    pub fn intents(&self, store: &Store) -> Vec<&str> {
        let mut rows: Vec<&Row> = self.0.iter().filter(|row| (row.about.needs)(store)).collect();
        rows.sort_by_key(|row| row.intents_at);
        rows.iter().flat_map(|row| row.about.intents).map(|(name, _)| *name).collect()
    }

    /// The sources that this owner has, each with the intent that reads it.
    pub fn sources(&self, store: &Store) -> Vec<(&str, &str)> {
        let held = self.all().filter(|about| (about.needs)(store));
        held.filter_map(|about| Some((about.source?, about.intents.first()?.0))).collect()
    }

    /// The tool that an intent leads to, and the intent's keys.
    pub(super) fn for_intent(&self, intent: &str) -> Option<(&str, &[&str])> {
        self.all().find_map(|about| Some((&*about.spec.name, about.intents.iter().find(|it| it.0 == intent)?.1)))
    }

    /// The tools that no intent leads to. A model that chooses has no need to find tools. In an errand it would word a
    /// message without having seen what came with its task, and its answer is sent in any case.
    pub fn without_intent(&self, is_errand: bool) -> Vec<ToolSpec> {
        let is_needless = |role| role == Role::FindsTools || (is_errand && role == Role::Messages);
        let others = self.all().filter(|about| about.intents.is_empty() && !about.role.is_some_and(is_needless));
        others.map(|about| about.spec.clone()).collect()
    }
}

/// How many of the query's words a tool has, those in its name counting double.
pub(super) fn fit(query: &str, name: &str, description: &str) -> usize {
    let (name, description) = (fold(name), fold(description));
    let stems =
        query.unicode_words().filter(|word| word.len() > 2).map(|word| fold(word).chars().take(5).collect::<String>());
    stems.map(|stem| 2 * usize::from(name.contains(&stem)) + usize::from(description.contains(&stem))).sum()
}
