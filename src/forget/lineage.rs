//! What was made from the messages and notes that go, by which its copies are known.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crab_store::workspace::without_boilerplate;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::logs::{field, is, list};
use super::phrases::is_distinctive;
use super::view::folded;
use super::words::Words;

/// The letters by whose start a copy of a text is known, however it was clipped.
const OPENING: usize = 80;

#[derive(Default)]
pub struct Lineage {
    /// The keys of what told it: the messages and notes, their answers, and the journal's entries.
    pub told: BTreeSet<String>,
    /// The keys of the answers that retold it.
    pub retold: BTreeSet<String>,
    /// By session, the messages whose answer goes whole.
    pub turns: BTreeMap<String, BTreeSet<String>>,
    /// The keys of the messages whose answer only loses the words.
    pub mentions: BTreeSet<String>,
    /// The sessions in which a model was given it.
    pub sessions: BTreeSet<String>,
    /// The ids of the calls, questions and parcels of the turns that go.
    pub handed_on: BTreeSet<String>,
    /// The sessions whose entry in the journal goes.
    pub journal: BTreeSet<String>,
    openings: BTreeSet<String>,
    echo: Option<Regex>,
    /// The long words of what told it, less those that crab has used without knowing of it.
    pub telling: BTreeSet<String>,
}

impl Lineage {
    pub fn add_text(&mut self, text: &str) {
        self.openings.extend(is_distinctive(text).then(|| folded(text).chars().take(OPENING).collect()));
    }

    pub fn compile(&mut self) {
        let pattern = self.openings.iter().map(|it| regex::escape(it)).collect::<Vec<_>>().join("|");
        self.echo = RegexBuilder::new(&pattern).size_limit(usize::MAX).build().ok().filter(|_| !pattern.is_empty());
    }

    /// Whether a text quotes something that goes whole.
    pub fn is_echoed_in(&self, text: &str) -> bool {
        let cited = text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        cited.into_iter().any(|key| self.has_key(key))
            || self.echo.as_ref().is_some_and(|it| it.is_match(&folded(text)))
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.told.contains(key) || self.retold.contains(key)
    }

    pub fn is_in_prefix(&self, prefix: &Value, words: &Words) -> bool {
        let system = &without_boilerplate("system", field(prefix, "system"));
        let shown = list(prefix, "shown").iter().filter_map(Value::as_str);
        shown.into_iter().any(|key| self.has_key(key)) || words.are_in(system) || self.is_echoed_in(system)
    }

    /// Whether the turn was handed it for this very message, and whether it was handed it in any form.
    pub fn exposure(&self, turn: &[&Value], words: &Words) -> (bool, bool) {
        let (mut is_direct, mut is_given) = (false, false);
        for entry in turn {
            let (keys, text) = (list(entry, "recalled").iter().map(|it| field(it, "key")), field(entry, "text"));
            is_direct |= keys.clone().any(|key| self.told.contains(key))
                || words.are_in(field(entry, "context"))
                || self.handed_on.contains(field(entry, "question"))
                || (is(entry, "tool_result") && (words.are_in(text) || self.is_echoed_in(text)));
            is_given |= keys.clone().any(|key| self.has_key(key)) || self.is_echoed_in(field(entry, "context"));
        }
        (is_direct, is_direct || is_given)
    }
}

/// The files in a folder that go by `name`, or by a fuller or shorter form of it.
pub fn files_of<'a>(paths: &'a [PathBuf], folder: &'a str, name: &str) -> impl Iterator<Item = &'a PathBuf> + use<'a> {
    let name = folded(name);
    paths.iter().filter(move |path| path.starts_with(folder)).filter(move |path| {
        let own = folded(&crab_store::workspace::stem(path));
        own.starts_with(&name) || name.starts_with(&own)
    })
}
