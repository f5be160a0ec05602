//! Whether what CommonMark takes for markup was meant so. In doubt it was not, since a stray mark does less harm
//! than a lost one.

/// A stretch of the text that parses as inline markup, and the text on each side.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub before: &'a str,
    pub source: &'a str,
    pub after: &'a str,
}

const DELIMITERS: [char; 3] = ['*', '_', '~'];
/// How far back the start of an address is looked for.
const LONGEST_ADDRESS: usize = 500;

/// Scripts from here on, and Thai, put no space before a stressed word.
fn is_unspaced(character: char) -> bool {
    character >= '\u{2e80}' || ('\u{e00}'..'\u{f00}').contains(&character)
}

impl Found<'_> {
    /// Stress stands around whole words. `width` is that of its marks, and `is_inner` says that other stress holds it.
    pub fn is_stress(self, width: usize, is_inner: bool) -> bool {
        let words = self.source.get(width..self.source.len() - width).unwrap_or_default();
        let (Some(first), Some(last)) = (words.chars().next(), words.chars().next_back()) else { return false };
        let outer: &[char] = if is_inner { &DELIMITERS } else { &[] };
        let before = self.before.trim_end_matches(outer).chars().next_back();
        let mut after = self.after.trim_start_matches(outer).chars();
        let is_double = width == 2;
        let parts_words = |character: char, marks: &str| match character.is_ascii() {
            true => character.is_whitespace() || marks.contains(character) || (is_double && "\"'/".contains(character)),
            false => !character.is_alphanumeric() || (is_double && is_unspaced(character)),
        };
        let is_opened = before.is_none_or(|it| parts_words(it, "([>|-") && it != first);
        let is_closed = match after.next() {
            Some('.' | ':') => !after.next().is_some_and(|it| it.is_ascii_alphanumeric()),
            next => next.is_none_or(|it| parts_words(it, ",;!?)]<|-'")),
        };
        // `COUNT(*), SUM(*)`, `**/src/**`, `2 *3* 4` and `__init__`.
        let is_operand =
            "),;]}=^".contains(first) || "([{=".contains(last) || ("/.".contains(first) && "/.".contains(last));
        let is_worded = words.contains(|it: char| it.is_alphabetic() || !it.is_ascii())
            || (is_double && words.contains(char::is_numeric));
        let is_name =
            self.source.starts_with('_') && (is_double || words.contains('_')) && !words.contains(char::is_whitespace);
        is_opened && is_closed && is_worded && !is_operand && !is_name && !self.is_in_address()
    }

    /// Not so in "don`t, can`t".
    pub fn is_code(self) -> bool {
        !self.follows_name() && !self.after.starts_with(|it: char| it.is_ascii_alphanumeric()) && !self.is_in_address()
    }

    /// Not so in `handlers[0](event)`.
    pub fn is_link(self, target: &str) -> bool {
        target.contains([':', '/', '.']) && !self.follows_name() && !self.before.ends_with([']', '`'])
    }

    /// Whether the brackets around an address can go without joining it to a word.
    pub fn stands_apart(self) -> bool {
        let is_gap = |it: char| it.is_whitespace() || "(),.;".contains(it);
        self.before.chars().next_back().is_none_or(is_gap)
            && self.after.chars().take_while(|it| !it.is_whitespace()).all(is_gap)
    }

    /// Whether nothing but these `marks` stands before it on its line.
    pub fn opens_line(self, marks: &[char]) -> bool {
        matches!(self.before.trim_end_matches(marks).chars().next_back(), None | Some('\n'))
    }

    fn follows_name(self) -> bool {
        self.before.trim_end_matches('_').ends_with(|it: char| it.is_ascii_alphanumeric())
    }

    fn is_in_address(self) -> bool {
        let word = self.before.bytes().rev().take(LONGEST_ADDRESS).take_while(u8::is_ascii_graphic).count();
        self.before.get(self.before.len() - word..).is_some_and(|word| word.contains("://"))
    }
}

/// The marks of a line that opens or closes a block of code, and has at most a language's name after them.
pub fn fence(line: &str) -> Option<&str> {
    let line = line.trim();
    let mark = line.chars().next().filter(|it| matches!(it, '`' | '~'))?;
    let (marks, language) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    let is_name = language.trim().chars().all(|it| it.is_ascii_alphanumeric() || "+#-_".contains(it));
    (marks.len() >= 3 && is_name && !language.trim().starts_with(|it: char| !it.is_alphabetic())).then_some(marks)
}

/// Whether the text after `marks` makes them a heading's. Not so in "# of guests: 4".
pub fn is_heading(marks: usize, title: &str) -> bool {
    marks > 1 && !title.is_empty() || marks == 1 && title.starts_with(|it: char| !it.is_lowercase() && it != '=')
}

/// Whether the line after a `-` or `*` makes it a bullet. Not so in a column of figures, or in `* * * * * job`.
pub fn is_item(line: &str) -> bool {
    line.contains(char::is_alphabetic) && !line.trim_start().starts_with("* ")
}

/// Whether the lines are all marked as a quotation, and not as in ">= 3", "> 5 kg" or ">>> print(a)".
pub fn is_quotation(source: &str) -> bool {
    let opens = source.strip_prefix("> ").is_some_and(|words| !words.starts_with(|it: char| it.is_ascii_digit()));
    opens && source.lines().all(|line| line.trim_start().starts_with('>'))
}
