//! Changing some lines of a note, and no other byte.

use crab_store::content::Words;
use crab_store::vault::Page;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Splice {
    /// Counted from 0. If the owner has moved `before`, the nearest such lines are meant.
    line: usize,
    #[schemars(with = "Words")]
    before: Vec<String>,
    #[schemars(with = "Words")]
    after: Vec<String>,
    /// How often the owner had the same lines elsewhere, as `before` and as `after`. Those are never meant.
    twins: (usize, usize),
}

/// Each line, and what ends it.
fn lines_of(text: &str) -> Vec<(&str, &str)> {
    text.split_inclusive('\n').map(|line| line.split_at(line.trim_end_matches(['\r', '\n']).len())).collect()
}

impl Splice {
    pub(super) fn new(page: &Page, line: usize, before: Vec<String>, after: Vec<String>) -> Self {
        Self::among(&Vec::from_iter(page.outline.lines()), line, before, after)
    }

    /// The one stretch of lines in which two texts differ. Nothing if there is none.
    pub(super) fn between(old: &str, new: &str) -> Option<Self> {
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
        let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
        let [before, after] =
            [&old, &new].map(|lines| lines[start..lines.len() - end].iter().map(|line| line.to_string()).collect());
        (old != new).then(|| Self::among(&old, start, before, after))
    }

    fn among(lines: &[&str], line: usize, before: Vec<String>, after: Vec<String>) -> Self {
        let elsewhere = [lines.get(..line), lines.get(line + before.len()..)].into_iter().flatten();
        let twins = elsewhere.flat_map(|lines| lines.windows(after.len().max(1))).filter(|it| *it == after).count();
        Self { line, twins: (0, twins), before, after }
    }

    pub(super) fn inverse(self) -> Self {
        Self { line: self.line, before: self.after, after: self.before, twins: (self.twins.1, self.twins.0) }
    }

    /// Nothing if it has been made already, or its lines are gone.
    fn place(&self, lines: &[(&str, &str)]) -> Option<usize> {
        let is_at = |wanted: &[String], at: usize| {
            lines.get(at..at + wanted.len()).is_some_and(|found| found.iter().map(|(line, _)| line).eq(wanted))
        };
        let is_made = !self.after.is_empty() && is_at(&self.after, self.line);
        let places = (0..=lines.len()).filter(|&at| !is_made && is_at(&self.before, at));
        places.clone().nth(self.twins.0).and(places.min_by_key(|at| at.abs_diff(self.line)))
    }

    pub(super) fn made_in(&self, text: &str) -> Option<String> {
        let mut lines = lines_of(text);
        let at = self.place(&lines)?;
        let last_end = lines.last().map_or("\n", |(_, end)| end);
        let newline = lines.iter().take(at + 1).map(|(_, end)| *end).rfind(|end| !end.is_empty()).unwrap_or("\n");
        lines.splice(at..at + self.before.len(), self.after.iter().map(|line| (line.as_str(), newline)));
        let ended = lines.iter().enumerate().flat_map(|(number, &(line, end))| match end {
            _ if last_end.is_empty() && number + 1 == lines.len() => [line, ""],
            "" => [line, newline],
            _ => [line, end],
        });
        Some(ended.collect())
    }
}
