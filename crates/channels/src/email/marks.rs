//! The marks that mail programs put above someone else's words, known by their shape in any language.

use std::sync::LazyLock;

use regex::Regex;

use super::thread::{Place, Setting};

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $source:literal;)+) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($source).expect("a valid pattern"));
    )+};
}
patterns! {
    /// Words between two long rows of dashes. Yahoo puts that in the middle of a line.
    BANNER = r"-{4,} ?\pL[^\n]{0,60}?[\pL.] ?-{4,}";
    RULE = r"^[-_=─—*]{2,}(.{0,60}[-_=─—*]{2,})?$";
    /// A label of up to three words, and its value.
    FIELD = r"^\**\pL[\pL\pM().-]{0,19}(?:\s[\pL\pM().-]{1,19}){0,2}\s*\**[:：]\**\s*(.*)$";
    ADDRESS = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*";
    BRACKETED = r"[<\[(（]\s*(?:mailto:)?[\w.+-]+@[\w.-]+\s*[>\])）<]";
    DAY = r"\d{1,4}[./-] ?\d{1,2}[./-] ?\d{2,4}|\d\D{1,20}(?:19|20|25)\d\d|(?:19|20)\d\d\D{1,20}\d";
    TIME = r"\d[:：]\d\d|\s\d\d?[.h]\d\d(?:\s|[,:]|$)";
}

const MOST_FIELDS: usize = 8;
const MOST_INTRODUCING_WORDS: usize = 5;
/// A mail program wraps an attribution over so many lines at most.
const ATTRIBUTION_LINES: usize = 3;

/// The text with each banner at the start of a line.
pub fn with_banners_apart(text: &str) -> String {
    let apart = |line: &str| match BANNER.find(line).map(|banner| line.split_at(banner.start())) {
        Some((before, rest)) if !is_quoted(before) && !before.trim().is_empty() => format!("{before}\n{rest}"),
        _ => line.into(),
    };
    text.lines().map(apart).collect::<Vec<_>>().join("\n")
}

pub fn is_quoted(line: &str) -> bool {
    line.trim_start().starts_with('>')
}

pub fn first_address(text: &str) -> Option<&str> {
    ADDRESS.find(text).map(|address| address.as_str())
}

fn is_stamped(text: &str) -> bool {
    DAY.is_match(text) && TIME.is_match(text)
}

fn ends_in_colon(line: &str) -> bool {
    line.ends_with([':', '：'])
}

/// A mail's lines, trimmed and without invisible characters.
pub struct Marks<'a> {
    pub lines: Vec<String>,
    pub setting: &'a Setting,
}

impl Marks<'_> {
    /// Where a mail begins that is given whole. All from there on is someone else's.
    pub fn enclosure_start(&self) -> Option<usize> {
        let mut all = 0..self.lines.len();
        let sure = all.clone().find_map(|at| self.banner(at).or_else(|| self.header(at)).or_else(|| self.unmarked(at)));
        // A reply or a forward that shows no other sign of its history may have only a day above it.
        let is_doubtful = self.setting.place != Place::First && !self.lines.iter().any(|line| is_quoted(line));
        let is_dated = |at: &usize| ends_in_colon(&self.lines[*at]) && DAY.is_match(&self.lines[*at]);
        sure.or_else(|| all.find(|at| is_doubtful && is_dated(at)))
    }

    fn above(&self, at: usize) -> Option<usize> {
        self.lines[..at].iter().rposition(|line| !line.is_empty())
    }

    fn below(&self, at: usize) -> Option<&String> {
        self.lines[at + 1..].iter().find(|line| !line.is_empty())
    }

    /// Yahoo runs a whole header together on one line.
    fn banner(&self, at: usize) -> Option<usize> {
        let line = &self.lines[at];
        let is_run_together = || FIELD.is_match(line) && BRACKETED.is_match(line) && line.matches(':').count() > 3;
        let is_titled = || RULE.is_match(line) && line.contains(char::is_alphabetic);
        let is_short_banner = || self.setting.place == Place::Forward && is_titled();
        (!is_quoted(line) && (BANNER.is_match(line) || is_run_together() || is_short_banner())).then_some(at)
    }

    /// The start of a header block at this line, with what introduces it. In a quotation, only one at its top counts.
    fn header(&self, at: usize) -> Option<usize> {
        let quoted = is_quoted(&self.lines[at]);
        let fields = self.fields(at, quoted);
        // A line that ends in a colon, just above the sender's field, is a comment.
        if fields.len() < 2
            || (fields[0].is_empty() && ADDRESS.is_match(fields[1]) && FIELD.is_match(&self.lines[at + 1]))
        {
            return None;
        }
        let above = self.above(at);
        let rule = above.filter(|&above| RULE.is_match(&self.lines[above]) && self.lines[above] != "--");
        let with_address = fields.iter().filter(|value| ADDRESS.is_match(value)).count();
        let is_stamped = fields.iter().any(|value| is_stamped(value));
        let topic = &self.setting.topic;
        let signs = [
            ADDRESS.is_match(fields[0]) || with_address > 1 || (with_address > 0 && is_stamped),
            fields.iter().any(|value| BRACKETED.is_match(value)),
            is_stamped,
            fields.len() > 3,
            rule.is_some(),
            rule.is_some_and(|rule| self.lines[rule].len() > 10) && fields.len() > 2,
            self.setting.place == Place::Forward,
            !topic.is_empty() && fields.iter().any(|value| value.ends_with(topic)),
        ];
        // With one sign alone it may be an itinerary, or somebody's details.
        if signs.into_iter().filter(|sign| *sign).count() < 2 {
            return None;
        }
        let start = match quoted {
            true => self.top_of_quotation(at)?,
            false => rule.unwrap_or(at),
        };
        let is_introduced =
            rule.is_some() || self.lines[start..at].iter().any(|line| line.contains(char::is_alphabetic));
        Some(self.above(start).filter(|&above| !is_introduced && self.is_introduction(above, start)).unwrap_or(start))
    }

    /// The values of the fields from this line on. One that opens with an address may have empty lines in it.
    fn fields(&self, at: usize, quoted: bool) -> Vec<&str> {
        let lines = self.lines[at..].iter().take(MOST_FIELDS * 2).take_while(|line| quoted == is_quoted(line));
        let (mut values, mut was_field) = (Vec::<&str>::new(), false);
        for line in lines.map(|line| line.trim_start_matches(['>', ' '])) {
            let value = FIELD.captures(line).and_then(|field| field.get(1)).filter(|it| !it.as_str().starts_with("//"));
            let may_go_on = || match line {
                "" => ADDRESS.is_match(values[0]),
                wrapped => was_field && ADDRESS.is_match(wrapped),
            };
            match value {
                Some(value) => values.push(value.as_str()),
                None if !values.is_empty() && may_go_on() => {}
                None => break,
            }
            was_field = value.is_some();
        }
        values
    }

    /// Nothing if more than an introduction is quoted above this line.
    fn top_of_quotation(&self, at: usize) -> Option<usize> {
        let quoted = self.lines[..at].iter().rev().take(6).take_while(|line| is_quoted(line));
        let (count, worded) =
            (quoted.clone().count(), quoted.filter(|line| line.contains(char::is_alphabetic)).count());
        (worded <= 1 && count < 6).then_some(at - count)
    }

    /// A paragraph of a few words and a colon, as Apple Mail writes it above a forward.
    fn is_introduction(&self, at: usize, of: usize) -> bool {
        let line = &self.lines[at];
        let stands_apart = at + 1 < of && (at == 0 || self.lines[at - 1].is_empty());
        stands_apart && ends_in_colon(line) && line.split_whitespace().count() <= MOST_INTRODUCING_WORDS
    }

    /// The start of an attribution that ends at this line, above words that have no `>`.
    fn unmarked(&self, at: usize) -> Option<usize> {
        let line = &self.lines[at];
        if line.is_empty() || is_quoted(line) || self.below(at).is_none_or(|below| is_quoted(below)) {
            return None;
        }
        let is_threaded = self.setting.place != Place::First;
        if !ends_in_colon(line) {
            // The colon may be on the next line, and a few languages have none.
            let is_last = self.lines[at + 1].is_empty() || !ends_in_colon(&self.lines[at + 1]);
            return (is_threaded && is_last && BRACKETED.is_match(line) && is_stamped(line)).then_some(at);
        }
        self.attribution(at, |text| {
            BRACKETED.is_match(text) || (is_stamped(text) && (is_threaded || ADDRESS.is_match(text)))
        })
    }

    /// Where "On Monday at 9:00, Ana wrote:" begins above the quotation that starts at this line.
    pub fn attribution_above(&self, quotation: usize) -> Option<usize> {
        let last = self.above(quotation).filter(|&last| ends_in_colon(&self.lines[last]))?;
        self.attribution(last, |text| DAY.is_match(text) || TIME.is_match(text) || ADDRESS.is_match(text))
    }

    /// The first of the lines up to `last` that are one attribution: from its date on, or else the fewest that do.
    fn attribution(&self, last: usize, is_one: impl Fn(&str) -> bool) -> Option<usize> {
        let is_wrapped = |first: &usize| {
            let line = &self.lines[*first];
            *first == last || !(line.is_empty() || is_quoted(line) || line.ends_with(['.', '!', '?', '。']))
        };
        let mut firsts = (0..=last).rev().take(ATTRIBUTION_LINES).take_while(is_wrapped);
        let fewest = firsts.find(|&first| is_one(&self.lines[first..=last].join(" ")))?;
        let is_dated = |first: &usize| DAY.is_match(&self.lines[*first..=last].join(" "));
        Some(std::iter::once(fewest).chain(firsts).find(is_dated).unwrap_or(fewest))
    }
}
