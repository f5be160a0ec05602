//! All that is looked for: the text, and the words of what goes with it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crab_store::memory::erasure::{Spans, merged};
use crab_store::memory::{journal, split_front_matter, title};
use crab_store::text::{self, BLANK, is_among};
use crab_store::workspace::is_own_name;

use super::Phrases;
use super::phrases::is_distinctive;
use super::view::folded;

/// Among a note's properties, these are crab's own structure unless they hold a space.
const OWN_PROPERTIES: &str = "id session message learned_by judged_by profile timezone pinned to model";
/// These are, whatever they hold.
const SETTINGS: &str = "at every cron times except until erasures";
/// These are while they hold a date, or one of crab's own words.
const TYPED_PROPERTIES: &str =
    "type status origin created confirmed completed due source valid_from valid_until last_contact follow_up";
const OWN_WORDS: &str = "fact decision goal task reflection person list knowledge journal reminder job active proposed \
                         superseded done cancelled owner assistant import outside";
/// How many of a word's first letters say that it is the same word in another form.
const STEM: usize = 4;
/// A word this long is seldom mere grammar.
pub const TELLING: usize = 6;

pub fn is_structure(property: &str, value: &str) -> bool {
    let value = title::link_target(value.trim().trim_matches(['"', '\''])).to_lowercase();
    let is_typed = is_among(&value, OWN_WORDS) || journal::day_named(&value).is_some();
    is_among(property, SETTINGS)
        || (is_among(property, OWN_PROPERTIES) && !value.contains(' '))
        || (is_among(property, TYPED_PROPERTIES) && is_typed)
}

/// The first `length` letters of each word that has as many.
pub fn stems(text: &str, length: usize) -> BTreeSet<String> {
    let words = folded(&text.replace(BLANK, " "));
    let long = words.split(' ').filter(|word| word.chars().count() >= length && *word != "owner");
    long.map(|word| word.chars().take(length).collect()).collect()
}

/// Whether a model's wording can have come from `said` alone, going by its words of `length` letters or more.
pub fn follows_from(wording: &str, said: &str, length: usize) -> bool {
    let (known, is_quoted) = (stems(said, STEM), folded(said).contains(&folded(wording)));
    let is_known = |word: &String| known.contains(&word.chars().take(STEM).collect::<String>());
    is_quoted || (stems(wording, STEM).iter().any(is_known) && stems(wording, length).iter().all(is_known))
}

/// A property's name, and where its value stands.
pub struct Field {
    pub name: String,
    pub value: std::ops::Range<usize>,
}

/// The properties that hold somebody's words.
pub fn content_fields(text: &str) -> Vec<Field> {
    let lines: Vec<&str> = split_front_matter(text).0.split_inclusive('\n').collect();
    let mut end = 0;
    // A value may go on over several lines.
    let blocks = lines.chunk_by(|_, next| next.starts_with([' ', '\t']) || next.starts_with("- "));
    let fields = blocks.map(<[&str]>::concat).filter_map(|block| {
        end += block.len();
        let (name, value) = block.split_once(':').filter(|_| !block.starts_with('#')).unwrap_or(("", &block));
        let name = name.to_lowercase();
        // A name of several words is the owner's, and may be what is forgotten.
        let start = end - if name.contains(' ') { block.len() } else { value.len() };
        (!is_structure(&name, value) && block.trim() != "---").then_some(Field { name, value: start..end })
    });
    fields.collect()
}

#[derive(Clone, Default)]
pub struct Words {
    pub phrases: Phrases,
    /// Those of the notes that go, whose links go too.
    pub names: Vec<String>,
}

impl Words {
    pub fn and<S: AsRef<str>>(&self, more: impl IntoIterator<Item = S>) -> Self {
        Self { phrases: self.phrases.clone().and(more), names: self.names.clone() }
    }

    pub fn in_text(&self, text: &str) -> Spans {
        let links = text.match_indices("[[").filter_map(|(at, _)| {
            let link = text.get(at..)?.split_inclusive([']', '\n']).next()?;
            let link = text.get(at..=at + link.len()).filter(|link| link.ends_with("]]"))?;
            let target = text::normalize(title::link_target(link));
            self.names.iter().any(|name| text::normalize(name) == target).then(|| at..at + link.len())
        });
        merged(links.chain(self.phrases.places(text)).collect())
    }

    pub fn are_in(&self, text: &str) -> bool {
        !self.in_text(text).is_empty()
    }

    pub fn in_markdown(&self, text: &str) -> Spans {
        let parts = content_fields(text).into_iter().map(|field| field.value);
        let parts = parts.chain(Some(split_front_matter(text).0.len()..text.len()));
        let found = parts.flat_map(|part| {
            let spans = self.in_text(text.get(part.clone()).unwrap_or_default()).into_iter();
            spans.map(move |span| part.start + span.start..part.start + span.end)
        });
        found.collect()
    }

    /// Where they stand in those parts of a path in the workspace that crab did not choose.
    pub fn in_path(&self, path: &str) -> Spans {
        let top = path.split('/').next().unwrap_or_default();
        if is_among(top, "sessions state scratchpads prompts .obsidian") || path.starts_with('/') {
            return Spans::new();
        }
        let fixed = match top {
            "memory" => 2.min(path.matches('/').count()),
            _ => usize::from(top.starts_with('.') || is_own_name(top)),
        };
        let extension = Path::new(path).extension().map_or(0, |extension| extension.len() + 1);
        let mut start = 0;
        let parts = path.split_at(path.len() - extension).0.split('/').enumerate().flat_map(|(number, part)| {
            let (at, spans) = (start, if number < fixed { Spans::new() } else { self.phrases.places(part) });
            start += part.len() + 1;
            spans.into_iter().map(move |span| at + span.start..at + span.end)
        });
        parts.collect()
    }
}

/// Words that were made from a forgotten message, and the file, folder or session in which they stand.
#[derive(Default)]
pub struct Local(Vec<(PathBuf, String)>);

impl Local {
    pub fn add(&mut self, place: impl Into<PathBuf>, words: &str) {
        let (place, title) = (place.into(), Some(title::from_text(words)).filter(|_| is_distinctive(words)));
        self.0.extend(words.lines().chain(title.as_deref()).map(|it| (place.clone(), it.into())));
    }

    pub fn at<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(move |(place, _)| path.starts_with(place)).map(|(_, words)| words)
    }

    pub fn distinctive(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(_, words)| words).filter(|words| is_distinctive(words))
    }
}
