//! The wordings by which `sift` judges a sentence. They are nearly all English; what they miss is left to the model.

use regex::Regex;

/// A pattern that ignores case. `~` stands for a space, and `{name}` for one of the lists below.
macro_rules! pattern {
    ($(#[$doc:meta])* $name:ident = $source:literal) => {
        $(#[$doc])*
        pub(super) static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::learn::patterns::compile($source));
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
pattern! {
    /// A fact in fewer letters than any other needs.
    DIET = r"^(?:i'?m|i~am)~(?:an?~)?(?:vegan|vegetarian|pescatarian|coeliac|celiac|diabetic|teetotal)\.?$"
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
