//! Who is meant by "my son": from a person's aliases, and from sentences such as "my son Tomé".

use anyhow::Result;

use super::item::Item;
use super::language::Language;
use super::words::{self, Word};
use super::{Number, Store, flag};

/// A word may stand for several people, but past a few it stands for nobody.
const MOST_MEANINGS: usize = 3;

/// Two ways to call the same person, pet or thing.
pub struct Link {
    /// The first word of `called`.
    pub word: String,
    pub called: String,
    pub name: String,
}

/// Folded, and without "my" and "the".
pub fn plain(text: &str) -> String {
    let words = words::split(text);
    let language = words::language_of(&words);
    let telling =
        words.iter().filter(|word| words.len() == 1 || !(word.listed.possessive || word.is_function(language)));
    telling.map(Word::folded).collect::<Vec<_>>().join(" ")
}

pub fn links(item: &Item, body: &[Word], language: Language) -> Vec<Link> {
    let mut pairs = Vec::new();
    if let [name, aliases @ ..] = item.called.as_slice() {
        pairs.extend(aliases.iter().map(|alias| (plain(alias), plain(name))));
    }
    // Another speaker's "my son" is not the owner's.
    if !item.by_assistant && !item.hit.outside && item.speaker.is_none() {
        pairs
            .extend(body.chunk_by(|a, b| a.sentence == b.sentence).flat_map(|sentence| introduced(sentence, language)));
    }
    let both_ways = pairs.into_iter().filter(|(a, b)| a != b).flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]);
    let link =
        |(called, name): (String, String)| Some(Link { word: called.split_whitespace().next()?.into(), called, name });
    both_ways.filter_map(link).collect()
}

/// "My son Tomé", "my son is called Tomé", "Tomé is the owner's son", "Tomé, my eldest son, …".
fn introduced(sentence: &[Word], language: Language) -> Vec<(String, String)> {
    const JOINING: [&str; 15] =
        ["is", "the", "called", "named", "name", "es", "é", "o", "a", "est", "ist", "heisst", "è", "зовут", "это"];
    let is_joining = |word: &&Word| JOINING.contains(&word.lower.as_str());
    let is_noun = |word: &&Word| !word.is_function(language) && !word.listed.general && !is_joining(word);
    let is_name = |word: &&Word| word.capital && is_noun(word);
    let mut pairs = Vec::new();
    for at in (0..sentence.len()).filter(|&at| sentence[at].listed.possessive && !sentence[at].asked) {
        let (before, after) = (&sentence[..at], &sentence[at + 1..]);
        let length = after
            .iter()
            .take(2)
            .enumerate()
            .take_while(|(at, word)| is_noun(word) && (*at == 0 || !word.capital))
            .count();
        let following = after[length..].iter().find(|word| !is_joining(word)).filter(is_name);
        // Every sentence starts with a capital, so a first word is a name only before "is" or "the".
        let preceding =
            before.iter().rev().find(|word| !is_joining(word)).filter(|word| is_name(word) && before.len() > 1);
        if let Some(name) = following.or(preceding) {
            pairs.extend(after[..length].iter().map(|noun| (noun.folded(), name.folded())));
        }
    }
    pairs
}

/// What else the words that start at `words[0]` are called, newest first.
pub fn other_names(store: &Store, words: &[String]) -> Result<Vec<String>> {
    let select = "SELECT number, called, name FROM links WHERE word = ? ORDER BY rowid DESC LIMIT 200";
    let links: Vec<(Number, String, String)> =
        store.rows(select, [&words[0]], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
    let mut names = Vec::new();
    for (number, called, name) in links {
        let card = store.cards.get(number);
        let holds = card.has(flag::LIVE) && !card.has(flag::PROPOSED | flag::SUPERSEDED);
        let is_said = called.split(' ').all(|word| words.iter().any(|said| said == word));
        if holds && is_said && !names.contains(&name) {
            names.push(name);
        }
    }
    names.truncate(MOST_MEANINGS);
    Ok(names)
}
