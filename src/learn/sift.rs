//! What code can tell about the owner's sentences before a small model sees them.

use super::patterns::*;
use crate::memory::Kind;
use crate::notebook::Person;
use crate::text;

/// A sentence longer than this, in words, is several that were never punctuated.
const RUN_ON_WORDS: usize = 24;
const MOST_WORDS: usize = 45;
const LEAST_BYTES: usize = 14;

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// As the owner wrote them.
    pub words: String,
    /// What its wording shows it to be, if anything.
    pub kind: Option<Kind>,
}

/// The owner's own part of each message, up to any game of pretending.
fn own_words<'a>(messages: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let real = messages.take_while(|message| !PLAY.is_match(message));
    real.map(|message| message.split_at(PASTE.find(message).map_or(message.len(), |paste| paste.start())).0)
}

/// The sentences that might say something lasting: no questions, requests, guesses, moods or pasted text.
pub fn statements<'a>(messages: impl Iterator<Item = &'a str>) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    for message in own_words(messages).filter(|message| !SARCASM.is_match(message)) {
        let mut before = "";
        for clause in text::sentences(message).into_iter().flat_map(clauses) {
            if RETRACTION.is_match(clause) {
                statements.pop();
                continue;
            }
            let words = clause
                .trim()
                .split_at(FILLER.find(clause.trim()).map_or(0, |filler| filler.end()))
                .1
                .trim_end_matches([',', ';', ' ']);
            let subject = std::mem::replace(&mut before, words);
            match (is_plain_statement(words), POINTS_BACK.is_match(words) && !INTRODUCES.is_match(words)) {
                (false, false) => statements.extend(asides(words)),
                (true, false) => {
                    let found = statement(words);
                    let is_ordered = ORDER_TO_REMEMBER.is_match(clause.trim());
                    statements.push(Statement { kind: found.kind.or(is_ordered.then_some(Kind::Fact)), ..found });
                }
                (_, true) => {
                    // "My nephew is coming. He is coeliac." stands alone only as a pair.
                    let pair = message
                        .find(subject)
                        .zip(message.rfind(words))
                        .and_then(|(start, end)| message.get(start..end + words.len()));
                    if let Some(pair) = pair.filter(|pair| HAS_SUBJECT.is_match(subject) && is_plain_statement(pair)) {
                        statements.retain(|earlier| earlier.words != subject);
                        statements.push(statement(pair));
                    }
                }
            }
        }
    }
    statements.retain(|statement| statement.kind.is_some() || !SLIGHT.is_match(&statement.words));
    statements
}

fn clauses(sentence: &str) -> Vec<&str> {
    let is_long = sentence.split_whitespace().count() > RUN_ON_WORDS;
    let found = BREAK.captures_iter(sentence).chain(RUN_ON.captures_iter(sentence).filter(|_| is_long));
    let mut cuts: Vec<(usize, usize)> = found
        .filter_map(|found| Some((found.get(0)?.start(), found.iter().skip(1).flatten().next()?.start())))
        .collect();
    cuts.sort_unstable();
    let mut start = 0;
    let bounds = cuts.into_iter().chain([(sentence.len(), 0)]);
    bounds.filter_map(|(end, next)| sentence.get(std::mem::replace(&mut start, next)..end)).collect()
}

/// What a request says in passing. Only wording that leaves no doubt counts here.
fn asides(words: &str) -> Option<Statement> {
    let starts = ASIDE.captures_iter(words).filter(|_| !DOUBT.is_match(words)).filter_map(|found| found.name("next"));
    let rests = starts.filter_map(|start| words.get(start.start()..)).filter(|rest| is_plain_statement(rest));
    rests.map(statement).find(|found| found.kind.is_some())
}

fn is_plain_statement(words: &str) -> bool {
    let count = words.split_whitespace().count();
    let has_length = words.len() >= LEAST_BYTES && count <= MOST_WORDS && (count >= 3 || !words.is_ascii());
    let is_momentary = UNDER_WAY.captures(words).is_some_and(|found| !LONG_UNDER_WAY.is_match(&found["verb"]));
    (has_length || DIET.is_match(words))
        && !is_momentary
        && ![&CODE, &REQUEST, &DOUBT, &PASSING].iter().any(|pattern| pattern.is_match(words))
}

fn statement(words: &str) -> Statement {
    let kinds = [
        (&TASK, Kind::Task),
        (&DECISION, Kind::Decision),
        (&GOAL, Kind::Goal),
        (&FACT, Kind::Fact),
        (&DIET, Kind::Fact),
    ];
    let kind = kinds.iter().find(|(pattern, _)| pattern.is_match(words)).map(|(_, kind)| *kind);
    Statement { words: words.into(), kind }
}

/// The sentences in which the owner says how crab should answer from now on.
pub fn lessons<'a>(messages: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let sentences = own_words(messages).flat_map(text::sentences).map(str::trim);
    let bare = sentences.map(|sentence| sentence.split_at(FILLER.find(sentence).map_or(0, |filler| filler.end())).1);
    bare.filter(|words| {
        LESSON.is_match(words)
            && ADDRESSED.is_match(words)
            && !CODE.is_match(words)
            && words.split_whitespace().count() <= MOST_WORDS
    })
    .collect()
}

/// "my sister Ana", "Ana is my sister".
pub(super) fn people(words: &str) -> Vec<Person> {
    let each = NAMED.captures_iter(words).filter_map(|found| {
        let (name, relation) =
            found.name("name").or(found.name("first")).zip(found.name("relation").or(found.name("then")))?;
        let is_name = !POINTS_BACK.is_match(&format!("{} ", name.as_str()))
            && crate::dates::find(name.as_str(), jiff::civil::Date::ZERO, crate::dates::Lean::Future).is_empty();
        is_name.then(|| Person { name: name.as_str().into(), relation: Some(relation.as_str().to_lowercase()) })
    });
    each.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_owners_own_plain_statements_are_left() {
        for (messages, left) in [
            (vec!["By the way, my son is allergic to nuts, what can I pack?"], vec!["my son is allergic to nuts"]),
            (vec!["No more meat for me from here on."], vec!["No more meat for me from here on."]),
            (vec!["Can you fix this:\nI live in Swindon."], vec![]),
            (vec!["Let's pretend.", "I live in a castle."], vec![]),
            (vec!["If I lived in Rome I would walk.", "I'm tired today.", "Where do I live?"], vec![]),
            (vec!["I've decided to sell the boat.", "Actually no, scratch that."], vec![]),
            (vec!["My nephew Kofi is coming. He's coeliac."], vec!["My nephew Kofi is coming. He's coeliac."]),
            (vec!["Find a restaurant, I am vegan."], vec!["I am vegan."]),
            (vec!["She has grown orchids for years."], vec![]),
        ] {
            let found: Vec<String> =
                statements(messages.iter().copied()).into_iter().map(|found| found.words).collect();
            assert_eq!(found, left);
        }
    }

    #[test]
    fn people_and_lessons_are_known_by_their_wording() {
        let person = |name: &str, relation: &str| Person { name: name.into(), relation: Some(relation.into()) };
        assert_eq!(
            people("Inês is my boss, and my little brother Tomé Silva is nine"),
            [person("Inês", "boss"), person("Tomé Silva", "brother")]
        );
        assert_eq!(people("She is my sister. I see my dentist Tuesday, and my son is nine"), []);
        assert_eq!(
            lessons(["No, always use metric units.", "Never been to Rome."].into_iter()),
            ["always use metric units."]
        );
    }
}
