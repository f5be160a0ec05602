//! What code can tell about the owner's sentences before a small model sees them. The patterns are
//! nearly all English; what they miss is left to the model.

use std::sync::LazyLock;

use regex::Regex;

use crate::memory::Kind;
use crate::notebook::Person;
use crate::text;

/// A pattern that ignores case. `~` stands for a space, and `{name}` for one of the lists below.
macro_rules! pattern {
    ($(#[$doc:meta])* $name:ident = $source:literal) => {
        $(#[$doc])*
        pub(super) static $name: LazyLock<Regex> = LazyLock::new(|| $crate::learn::sift::compile($source));
    };
}
pub(super) use pattern;

const LISTS: [(&str, &str); 4] = [
    (
        "{I}",
        r"(?:i|we)(?:'?m|'?re|'?ve|~am|~are|~have)?(?:~(?:just|also|still|really|actually|finally|now|only|recently|both|currently))*",
    ),
    (
        "{PERSON}",
        r"(?:wife|husband|hubby|partner|girlfriend|boyfriend|fianc[eé]e?|[a-z]+-in-law|son|daughter|mother|mum|mom|father|dad|sister|brother
          |aunt|uncle|cousin|niece|nephew|grand(?:ma|pa|mother|father|son|daughter|ad)|friend|boss|manager|colleague|coworker|neighbou?r
          |landlord|landlady|flatmate|roommate|dentist|doctor|therapist|accountant)",
    ),
    (
        "{ASK}",
        r"(?:what'?s?|how|which~(?:one|is~b)|where~(?:should|do|can)|when~(?:should|do|is|can)|why|any~(?:ideas?|tips|advice|suggestions|thoughts|good)
          |(?:can|could|would|will)~(?:you|u|i|we)|(?:should|do|shall)~(?:i|we|you|u)|is~(?:it|that|there|this)|are~there|does
          |please|pls|help~me|give~me|tell~me|suggest|recommend)\b",
    ),
    (
        "{WHEN}",
        r"(?:the~end|next|spring|summer|autumn|fall|winter|christmas|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|20[0-9])",
    ),
];

pub(super) fn compile(source: &str) -> Regex {
    let whole = LISTS.iter().fold(source.to_owned(), |source, (name, list)| source.replace(name, list));
    // Word edges in ASCII keep the automata small.
    Regex::new(&format!("(?xi){}", whole.replace('~', r"\x20").replace('\'', "['’]").replace(r"\b", r"(?-u:\b)")))
        .expect("a valid pattern")
}

pattern! {
    /// From here on, the first person is somebody made up.
    PLAY = r"\b(?:let'?s~(?:play|pretend)|role-?play|pretend|in~character|(?:for~a|my)~character|creative~writing|first-person|fictional|textbook|made-up|a~fake
             |(?:write|tell)~(?:me~)?a~(?:[a-z]+~)?(?:story|poem|song|monologue))\b"
}
pattern! {
    /// What follows was pasted.
    PASTE = r#"\b(?:this|these|following|below|it|reply|draft|text|email|message|says|said|wrote|translate|proofread|rewrite|summari[sz]e|fix|check|for~me)\b
               [^:\n.]{0,30}:\s|\n\s*\n|```|[:\n]\s*["“>]"#
}
pattern! {
    /// What came just before is taken back.
    RETRACTION = r"\b(?:scratch~that|never~?mind|ignore~that|forget~(?:that|it|(?:what~)?i~said)|i~was~wrong|not~true|hang~on,?~it'?s|just~kidding|jk|actually,?~no|no,?~wait|wait,?~no|sorry,?~(?:it'?s|i~was)|i~meant)\b"
}
pattern! {
    /// Where a statement ends and a question, or another statement, runs on from it.
    BREAK = r"(?:[,;:—–]|~-|~(?:so|and|but))\s+(?<ask>{ASK})|~(?<bare>any~(?:ideas?|tips)|(?:can|could)~(?:you|u)~|what~should|how~do~i)
              |[.!]~+(?<lower>(?-i:[a-z]))|~(?<aside>btw|oh~and)~[a-z]"
}
pattern! { RUN_ON = r"~(?:and|so|but|because)~(?<next>(?:i|we|my|our)\b)" }
pattern! {
    /// "No" and "well" are fillers only before a comma: "no more meat" must keep its "no".
    FILLER = r"^(?:(?:ok(?:ay)?|k|so|oh|ooh|ah+|and|also|but|yeah|yes|yep|hm+|ugh|anyway|btw|by~the~way|fyi|hi|hey|hello|thanks|thx|ty|alright|actually
               |just~so~you~know|for~context|(?:please~)?(?:remember|note)~that)\b[\s,.:!-]*
               |(?:no|nope|nah|well|right|cool|good|great|sorry|update|plus|remember|note|big~news)[,.:!]\s*)+"
}
pattern! { CODE = r#"[{}<>=|\\`?？"“]|^\$|::|//|--|[a-z]\(|[a-z]_[a-z]|/[a-z]+/"# }
pattern! {
    /// Where a request may go on with a statement: "book a table, I am vegan".
    ASIDE = r"(?:[,;]|~(?:and|but|as|because|since|bc|cos|cause))~+(?:(?:as|because|since)~)?(?<next>(?:i|im|ive|we|my|our)\b)"
}
pattern! { ORDER_TO_REMEMBER = r"^(?:[a-z]+,~)?(?:please~)?(?:remember|note)(?:~that~|:)" }
pattern! {
    REQUEST = r"^(?:{ASK}|(?:who|when|where|which|is|are|am|do|did|can|could|should|would|will|was|has|write|make|give|tell|show|find|list|explain|add|set|put|keep|use
                |start|try|let'?s?|say|send|draft|translate|check|fix|stop|go|look|suppose|imagine|best)(?:~|$))
                |\b(?:ideas?|tips|recipe|help|ajuda|ayuda|hilfe|aide|aiuto|erinnere?)\b|\bwant~(?:it|that|this)\b|(?:て|ください|ありがとう)。?$|\b(?:you|your|u|ur)\b|\bi~(?:need|want)~(?:an?|some|something|help|to~(?:know|ask|write|say|understand))\b|^i(?:~shall|~will|'?ll)~(?:try|have|mull|think|look|check|read|do|give|see|let|leave)\b"
}
pattern! {
    DOUBT = r"\b(?:if|would|might|maybe|perhaps|probably|wish|suppose|imagine|hypothetical(?:ly)?|could|thinking|wonder(?:ing)?|someday|considering|not~sure|idk|dunno
              |i~think|thought|i~guess|lol|lmao|(?:ha){2,}|kidding|obviously|apparently|(?:i|we|he|she)'d|id)\b"
}
pattern! {
    PASSING = r"\b(?:today|tonight|right~now|rn|atm|at~the~moment|this~(?:morning|afternoon|evening)|in~a~(?:minute|sec|bit)|tired|knackered|exhausted|starving|hungry
                |bored|stressed|sleepy|excited|annoyed|feel|feeling|so~bad|sounds|i'?m~(?:in~(?:a|the)|at~(?:a|the)|on~(?:my~way|the))|estou|estoy|grad|gerade|hoje|heute|hoy|aujourd'hui|oggi)\b|今日|今天|сегодня"
}
pattern! {
    /// It leans on an earlier sentence.
    POINTS_BACK = r"^(?:he|she|it|they|that|this|his|her|their|there)(?:'?s|'?re|'?ll)?~"
}
pattern! { INTRODUCES = r"^[a-z]+(?:'?s|~is)~(?:my|our)~.*(?-i:\p{Lu})" }
pattern! { SARCASM = r"\b(?:oh|just)~(?:great|joy|wonderful|perfect)\b|\bjust~(?-i:LOVE)|\byeah~right\b|/s$" }
pattern! { UNDER_WAY = r"^(?:i|we)(?:'?m|'?re|~am|~are)(?:~just|~still)?~(?<verb>[a-z]+ing)\b" }
pattern! { LONG_UNDER_WAY = r"^(?:moving|living|working|training|saving|studying|learning|getting|flying|starting|retiring|expecting|going|taking|aiming|renting|selling|buying)$" }
pattern! {
    /// Too little to go on, unless its wording says what it is.
    SLIGHT = r"^the~|^not~|\b(?:now|later|want|jetzt|agora|ahora)\b|^[\x21-\x7e]+(?:~[\x21-\x7e]+){0,2}$|~[0-9]{1,2}\.$"
}
pattern! { HAS_SUBJECT = r"\b(?:my|our)~" }
pattern! {
    TASK = r"\bremind~me~to\b|\bdon'?t~let~me~forget\b|\bmustn'?t~forget\b|\b(?:on|to)~my~(?:to-?do~)?list\b|\bi~(?:promised|owe)\b|\bto~my~to-?dos\b
             |\b(?:need~to|have~to|got~to|gotta|must)\b(?:.*\b(?:by|before|tomorrow)\b
                |~(?:book|renew|call|ring|pay|cancel|order|buy|submit|file|return|register|schedule|send|set~up|sort|apply|pick~up)\b)"
}
pattern! { DECISION = r"\b(?:decided|settled~on|going~with|went~with|chose|opted|we~agreed|that'?s~settled|from~here~on|switching~to|sticking~with)\b" }
pattern! {
    GOAL = r"\b(?:goal|aim(?:ing)?~(?:is|to|for)|training~for|saving~(?:up|for)|(?:trying~to|tryna)~(?:save|quit|lose|learn)|quitting|signed~up~for|resolution
             |want\b.*\bby~{WHEN})"
}
pattern! {
    /// Ways of saying something that lasts.
    FACT = r"\b{I}~(?:live|lived|living|work(?:ing)?~(?:at|for|as|in|from|nights|remotely|part)|moved?|moving|grew~up|was~born|own|drive|ride|speak|study|studying|teach|play
                |keep|take|rent|commute|never|always|usually|prefer|run~an?|(?:don'?t|do~not|can'?t|cannot)~(?:eat|drink|drive|own|stand|have~an?)
                |got~(?:married|engaged)|adopted|retired|graduated)\b
             |\b(?:i'?m|i~am|^as)~an?~(?:[a-z-]+~){0,2}[a-z]+(?:er|or|ist|ian|ant|ent|urse|ect|ef)\b|\bi'?m~(?:from~|[0-9]{2}\b|married|retired|divorced)
             |\b(?:my|our)~(?:[a-z]+~)?(?:{PERSON}|kids?|twins|youngest|eldest|oldest|parents|supervisor|dog|cat|puppy)\b|\bmy~(?:name|birthday|address|job|favou?rite|blood)
             |allerg|intoleran|vegan|vegetarian|diabet|asthma|co?eliac|pregnant|diagnosed|colou?r.?blind|dyslexi|\b(?:deaf|adhd|autistic|epilepsy|arthritis|sober|wheelchair|moved~here|(?:got|are|were)~married|separated|divorced)\b|left.handed|\bstarted~(?:at|as)\b
             |\bevery~(?:[a-z]+day|week|morning|year)\b|\bfor~[a-z0-9]+~(?:years|yrs)\b|\bsince~(?:uni|college|19|20)|\bcall~me~"
}
pattern! {
    /// An order about how to answer, which is meant to hold.
    LESSON = r"^(?:please~|pls~)?(?:always|never|from~now~on|in~(?:the~)?future|going~forward|stop~[a-z]+ing|(?:don'?t|do~not)~(?:use|call~me|say|ask|give~me|apologi[sz]e)
               |keep~(?:your~|ur~)?(?:answers|replies))\b|\bi~(?:prefer|want|like)~(?:you~to|[a-z]+~(?:answers|replies))\b"
}
pattern! { ADDRESSED = r"\b(?:you|your|ur|me|answers?|repl(?:y|ies)|respond|use|using|say(?:ing)?|ask(?:ing)?|apologi[sz][a-z]+)\b" }
pattern! {
    NAMED = r"\b(?:my|our)~(?:[a-z]+~)?(?<relation>{PERSON})(?:'s~name~is|~is~called|,)?~(?<name>(?-i:\p{Lu}\p{Ll}+(?:~\p{Lu}\p{Ll}+)?))
              |(?<first>(?-i:\p{Lu}\p{Ll}+))~is~(?:my|our)~(?:[a-z]+~)?(?<then>{PERSON})\b"
}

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
    has_length && !is_momentary && ![&CODE, &REQUEST, &DOUBT, &PASSING].iter().any(|pattern| pattern.is_match(words))
}

fn statement(words: &str) -> Statement {
    let kinds = [(&TASK, Kind::Task), (&DECISION, Kind::Decision), (&GOAL, Kind::Goal), (&FACT, Kind::Fact)];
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
