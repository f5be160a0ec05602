//! What days, months and small numbers are called.

use std::collections::HashMap;
use std::sync::LazyLock;

const MONTHS: [&str; 12] = [
    "january jan enero janeiro janvier januar gennaio januari январь января январе",
    "february feb febrero fevereiro février fevrier februar febbraio februari февраль февраля феврале",
    "march mar marzo março mars märz maart март марта марте",
    "april apr abril avril aprile апрель апреля апреле",
    "may mayo maio mai maggio mei май мая мае",
    "june jun junio junho juin juni giugno июнь июня июне",
    "july jul julio julho juillet juli luglio июль июля июле",
    "august aug agosto août aout augustus август августа августе",
    "september sep sept septiembre setembro septembre settembre сентябрь сентября сентябре",
    "october oct octubre outubro octobre oktober ottobre октябрь октября октябре",
    "november nov noviembre novembro novembre ноябрь ноября ноябре",
    "december dec diciembre dezembro décembre decembre dezember dicembre декабрь декабря декабре",
];

const WEEKDAYS: [&str; 7] = ["monday", "tuesday tues", "wednesday", "thursday thurs", "friday", "saturday", "sunday"];

/// From the day before yesterday to the day after tomorrow.
const NEAR_DAYS: [&str; 5] = [
    "anteayer anteontem vorgestern eergisteren позавчера 前天 그저께",
    "yesterday ayer ontem hier gestern ieri gisteren вчера 昨天 昨日 어제",
    "today tonight hoy hoje aujourd'hui heute oggi vandaag сегодня 今天 今日 오늘",
    "tomorrow mañana amanhã amanha demain morgen domani завтра 明天 明日 내일",
    "übermorgen dopodomani overmorgen послезавтра 后天 모레",
];

const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                       sixteen seventeen eighteen nineteen twenty";

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Month(i8),
    /// Monday is 0.
    Weekday(i8),
    /// Days from today.
    Near(i8),
    Number(i8),
}

impl Name {
    pub fn month(self) -> Option<i8> {
        if let Self::Month(month) = self { Some(month) } else { None }
    }

    pub fn weekday(self) -> Option<i8> {
        if let Self::Weekday(weekday) = self { Some(weekday) } else { None }
    }
}

pub fn name(word: &str) -> Option<Name> {
    static NAMES: LazyLock<HashMap<&str, Name>> = LazyLock::new(|| {
        let rows = (MONTHS.into_iter().zip((1..).map(Name::Month)))
            .chain(WEEKDAYS.into_iter().zip((0..).map(Name::Weekday)))
            .chain(NEAR_DAYS.into_iter().zip((-2..).map(Name::Near)))
            .chain(NUMBERS.split(' ').zip((1..).map(Name::Number)));
        rows.flat_map(|(words, name)| words.split(' ').map(move |word| (word, name))).collect()
    });
    NAMES.get(word).copied()
}

/// After these a month's name is a month, and not a person or a verb.
pub const BEFORE_MONTH: &str = "in during since until till by before after from through of early late mid en em im \
                                seit bis desde hasta até depuis nel в с до";
/// After these a weekday is a habit.
pub const BEFORE_HABIT: &str = "every each other any per";
/// After these the Spanish and German for tomorrow mean morning.
pub const BEFORE_MORNING: &str = "la esta una cada guten am heute jeden gestern der den";
/// `hier` is yesterday among these, and "here" in German and Dutch.
pub const FRENCH: &str = "je le la les est et que ai j'ai qu'est nous vous avec soir matin fait quoi";
