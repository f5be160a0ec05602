//! Everyday English words that stand for one another: people ask about "pets" and tell of their dog.
//!
//! A note's cues do this for what was learned. This table does it for raw talk.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::language::ENGLISH;
use super::words;

/// A question with a word before the colon also looks for the words after it. In a row without a
/// colon, each word stands for the others.
const ROWS: &str = "
pet animal: pet dog cat puppy pup kitten rabbit hamster parrot turtle snake lizard horse
family relative: mother father parent sister brother son daughter child wife husband grandmother grandfather aunt uncle cousin
child: son daughter baby toddler boy girl
parent: mother father
sibling: brother sister
partner spouse married relationship: wife husband girlfriend boyfriend partner wedding married dating single divorce breakup
instrument: guitar piano violin drums cello flute clarinet saxophone trumpet ukulele bass
music musician band: song band album concert singer jazz rock pop rap classical
sport: football soccer basketball tennis baseball golf hockey volleyball swimming cycling running skiing surfing boxing karate climbing
exercise workout fitness: gym yoga running swimming weights pilates cycling boxing training workout exercise
hobby pastime activity: hobby painting drawing reading writing hiking camping cooking baking gardening knitting photography gaming dancing fishing swimming running yoga
outdoor: hiking camping fishing climbing kayaking surfing picnic beach mountain trail
art artwork: painting drawing sketch sculpture pottery photography
food meal dish eat: breakfast lunch dinner recipe cook pizza pasta soup salad chicken fish rice curry sushi sandwich
snack food eat meal cook: allergy vegetarian vegan gluten lactose
dessert sweet: cake cookie pie chocolate pudding tart brownie cream
drink beverage: coffee tea beer wine juice soda cocktail
health illness medical: doctor hospital sick pain injury surgery diagnosed allergy flu medication
injury: hurt injured sprained twisted broke
job career profession occupation: job work career hired company
education study: school college university degree course class
vehicle: car truck bike motorcycle van
clothes clothing wear: shirt dress jacket coat shoes jeans hoodie hat
book: novel read author
travel trip visit vacation holiday: trip travel visit vacation holiday flight
country: america usa canada mexico brazil argentina england uk britain ireland scotland france spain portugal italy germany netherlands sweden norway poland greece turkey russia egypt india china japan korea thailand vietnam australia
city: york chicago boston francisco angeles seattle miami toronto london paris berlin rome madrid barcelona lisbon amsterdam tokyo beijing sydney dubai
language: english spanish french german italian portuguese russian chinese mandarin japanese korean arabic
color: red blue green yellow orange purple pink black white grey brown
religion religious: church faith god pray mosque temple
event: party festival conference concert wedding parade workshop competition fair
live: moved home apartment
feel emotion: happy sad excited proud nervous anxious scared angry grateful lonely stressed
cost price: paid spent dollars euros
dog puppy pup
cat kitten
movie film
buy purchase
start begin
finish complete
die death passed
photo picture photograph
friend buddy pal
colleague coworker
gift present
house home apartment
shop store
phone mobile
doctor physician gp
recommend suggest
problem issue trouble
fix repair
deadline due
goal aim dream
competition contest tournament
award prize trophy
enjoy love favorite
birthday born
";

/// The terms that may stand for an English term.
pub fn to(term: &str) -> &'static [String] {
    static RELATED: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
        let terms = |list: &str| words::split(list).iter().flat_map(|word| word.terms(ENGLISH)).collect::<Vec<_>>();
        let mut related: HashMap<String, Vec<String>> = HashMap::new();
        for row in ROWS.lines() {
            let (asked, told) = row.split_once(':').unwrap_or((row, row));
            let told = terms(told);
            for term in terms(asked) {
                related.entry(term.clone()).or_default().extend(told.iter().filter(|other| **other != term).cloned());
            }
        }
        related
    });
    RELATED.get(term).map_or(&[], Vec::as_slice)
}
