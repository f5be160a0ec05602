//! The text that iCalendar and vCard share. A line is kept as it was written, so a change leaves all others alone.

use crab_store::text;

const MOST_DEPTH: usize = 16;
const FOLDED_BYTES: usize = 74;

#[derive(Clone, Debug)]
pub struct Line {
    text: String,
    /// Where the parameters end.
    colon: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Component {
    /// In capitals.
    pub name: String,
    pub lines: Vec<Line>,
    pub parts: Vec<Component>,
    /// Its `END` line is missing.
    pub is_cut_off: bool,
}

/// Splits at each `mark` that is not between quotation marks.
fn split_unquoted(text: &str, mark: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |character| {
        is_quoted ^= character == '"';
        character == mark && !is_quoted
    })
}

impl Line {
    pub fn new(text: String) -> Self {
        // A stray quotation mark must not hide the value.
        let head = split_unquoted(&text, ':').next().filter(|head| head.len() < text.len());
        let colon = head.map(str::len).or(text.find(':')).unwrap_or(text.len());
        Self { text, colon }
    }

    /// A line whose value is a person's words.
    pub fn of_text(name: &str, words: &str) -> Self {
        let words = text::with_lf(words).replace(|it: char| it.is_control() && it != '\n', " ");
        let words = words.replace('\\', "\\\\").replace(';', "\\;").replace(',', "\\,").replace('\n', "\\n");
        Self::new(format!("{name}:{words}"))
    }

    /// Its name with its parameters.
    pub fn head(&self) -> &str {
        self.text.split_at(self.colon).0
    }

    /// Without the group that Apple puts before it, as in `item1.EMAIL`.
    pub fn name(&self) -> &str {
        self.head().split(';').next().unwrap_or_default().rsplit('.').next().unwrap_or_default().trim()
    }

    pub fn is(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name)
    }

    pub fn value(&self) -> &str {
        self.text.get(self.colon + 1..).unwrap_or_default().trim()
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut all = split_unquoted(self.head(), ';').skip(1).filter_map(|it| it.split_once('='));
        all.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
    }

    /// Android still exports names so.
    fn is_quoted_printable(&self) -> bool {
        self.head().to_ascii_uppercase().contains("QUOTED-PRINTABLE")
    }

    /// The parts of its value between semicolons, as words.
    pub fn fields(&self) -> Vec<String> {
        let decoded = self.is_quoted_printable().then(|| {
            text::decode(&mail_parser::decoders::quoted_printable::quoted_printable_decode(self.value().as_bytes())?)
                .ok()
        });
        let value = decoded.flatten().unwrap_or_else(|| self.value().into());
        let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), value.chars());
        while let Some(character) = characters.next() {
            match character {
                ';' => fields.push(std::mem::take(&mut field)),
                '\\' => field.extend(characters.next().map(|it| if matches!(it, 'n' | 'N') { '\n' } else { it })),
                other => field.push(other),
            }
        }
        fields.push(field);
        fields
    }

    pub fn words(&self) -> String {
        self.fields().join(";").trim().into()
    }
}

impl Component {
    pub fn new(name: &str, lines: impl IntoIterator<Item = String>) -> Self {
        Self { name: name.into(), lines: lines.into_iter().map(Line::new).collect(), ..Self::default() }
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().filter(move |line| line.is(name) && !line.value().is_empty())
    }

    pub fn line(&self, name: &str) -> Option<&Line> {
        self.lines.iter().find(|line| line.is(name) && !line.value().is_empty())
    }

    pub fn words(&self, name: &str) -> String {
        self.line(name).map(Line::words).unwrap_or_default()
    }

    /// Those of this name, itself or at any depth, since one may lie in another that was never ended.
    pub fn within(&self, name: &str) -> Vec<&Self> {
        let inner = self.parts.iter().flat_map(|part| part.within(name));
        Some(self).filter(|it| it.name == name).into_iter().chain(inner).collect()
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.lines.retain(|line| !names.iter().any(|name| line.is(name)));
    }

    /// Replaces all lines of its name.
    pub fn set(&mut self, line: String) {
        let line = Line::new(line);
        self.remove(&[line.name()]);
        self.lines.push(line);
    }

    /// With lines that are not folded, so that its words can be searched for.
    pub fn text(&self) -> String {
        let lines = self.lines.iter().map(|line| format!("{}\n", line.text));
        let inside: String = lines.chain(self.parts.iter().map(Self::text)).collect();
        format!("BEGIN:{0}\n{inside}END:{0}\n", self.name)
    }
}

/// As a server takes it.
pub fn folded(text: &str) -> String {
    let mut folded = String::new();
    for mut line in text.lines() {
        while line.len() > FOLDED_BYTES {
            let (start, rest) = line.split_at(line.floor_char_boundary(FOLDED_BYTES));
            folded.extend([start, "\r\n "]);
            line = rest;
        }
        folded.extend([line, "\r\n"]);
    }
    folded
}

/// Lines are folded by bytes, even within a letter, so they are joined before they are decoded. One event in another
/// encoding must not hide the rest.
pub fn decode(bytes: &[u8]) -> String {
    let (mut joined, is_utf16) = (Vec::with_capacity(bytes.len()), bytes.contains(&0));
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        match line {
            [b' ' | b'\t', rest @ ..] if rest.first().is_some_and(|byte| byte & 0xc0 == 0x80) && !is_utf16 => {
                while joined.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
                joined.extend(rest);
            }
            _ => joined.extend(line),
        }
    }
    text::decode(&joined).unwrap_or_else(|_| String::from_utf8_lossy(&joined).into())
}

fn unfolded(text: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for piece in text.trim_start_matches('\u{feff}').split(['\r', '\n']).filter(|piece| !piece.is_empty()) {
        match (lines.last_mut(), piece.strip_prefix([' ', '\t'])) {
            (Some(last), _) if last.text.ends_with('=') && last.is_quoted_printable() && !piece.starts_with("END:") => {
                last.text.pop();
                last.text.push_str(piece);
            }
            (Some(last), Some(rest)) => last.text.push_str(rest),
            _ => lines.push(Line::new(piece.trim_start().into())),
        }
    }
    lines.into_iter().map(|line| Line::new(line.text)).collect()
}

/// The outermost components. A missing `END` spoils only its own.
pub fn read(text: &str) -> Vec<Component> {
    fn close(open: &mut Vec<Component>, down_to: usize, has_end: bool) {
        while open.len() > down_to {
            let mut closed = open.pop().unwrap_or_default();
            closed.is_cut_off = !has_end || open.len() > down_to;
            if let Some(outer) = open.last_mut() {
                outer.parts.push(closed);
            }
        }
    }
    let mut open = vec![Component::default()];
    for line in unfolded(text) {
        let name = (line.is("BEGIN") || line.is("END")).then(|| line.value().to_ascii_uppercase());
        match name.filter(|name| !name.is_empty()) {
            Some(name) => {
                let misspelt = Some(open.len() - 1).filter(|at| line.is("END") && *at > 1);
                if let Some(at) = open.iter().position(|it| it.name == name).or(misspelt) {
                    close(&mut open, at, line.is("END"));
                }
                if line.is("BEGIN") && open.len() < MOST_DEPTH {
                    open.push(Component { name, ..Component::default() });
                }
            }
            None => open.last_mut().into_iter().for_each(|inner| inner.lines.push(line.clone())),
        }
    }
    close(&mut open, 1, false);
    open.swap_remove(0).parts
}
