//! Letters at their places, as lines of text. Lines keep the order in which they were drawn, which is nearly always
//! the order of reading. Distances are in multiples of the letters' size.

use hayro_interpret::kurbo::{Point, Vec2};
use unicode_bidi::{BidiClass, BidiInfo, Level, bidi_class};
use unicode_normalization::UnicodeNormalization;

const SAME_LINE: f64 = 0.6;
const SAME_PARAGRAPH: f64 = 1.6;
/// Lines of this many letters are one paragraph even when they are double-spaced.
const PROSE_LETTERS: usize = 40;
const WORD_GAP: f64 = 0.1;
const COLUMN_GAP: f64 = 1.5;
/// The points of a page that one character of a table's row stands for.
const COLUMN_POINTS: f64 = 5.0;
const MOST_COLUMNS: f64 = 200.0;
/// Bounds the searches among a page's lines and a line's letters.
const MOST_COMPARED: usize = 500;
/// TeX draws an accent, and then the letter under it.
const ACCENTS: [(&str, char); 8] = [
    ("`", '\u{300}'),
    ("´", '\u{301}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("˚", '\u{30a}'),
    ("¨", '\u{308}'),
    ("ˇ", '\u{30c}'),
    ("¸", '\u{327}'),
];

/// Measured along and across the direction of its own writing.
#[derive(Clone)]
pub struct Letter {
    pub text: String,
    pub direction: Vec2,
    pub start: f64,
    pub end: f64,
    pub baseline: f64,
    pub size: f64,
}

impl Letter {
    pub fn new(text: String, origin: Point, direction: Vec2, width: f64, size: f64) -> Self {
        let (start, baseline) = (direction.dot(origin.to_vec2()), direction.cross(origin.to_vec2()));
        Self { text, direction, start, end: start + width, baseline, size }
    }

    fn is_near(&self, other: &Self, most: f64) -> bool {
        self.direction.dot(other.direction) > 0.99
            && (self.baseline - other.baseline).abs() < most * self.size.max(other.size)
    }

    /// Bold is sometimes made by drawing a letter twice.
    fn repeats(&self, other: &Self) -> bool {
        (self.start - other.start).abs() <= (self.end - self.start) / 4.0
            && self.text == other.text
            && self.is_near(other, 0.1)
    }

    fn is_level(&self) -> bool {
        self.direction.x > 0.99
    }

    fn is_right_to_left(&self) -> bool {
        self.text.chars().any(|it| matches!(bidi_class(it), BidiClass::R | BidiClass::AL))
    }
}

/// Never empty.
type Line = Vec<Letter>;

pub fn text(letters: Vec<Letter>, annotations: Vec<Letter>) -> String {
    let mut lines = with_strays_in_place(lines(letters));
    for annotation in annotations {
        let distance = |line: &Line| {
            let along = line.iter().map(|it| (it.start - annotation.start).abs()).fold(f64::MAX, f64::min);
            along.hypot(20.0 * (line[0].baseline - annotation.baseline))
        };
        let beside = lines.iter_mut().filter(|line| line[0].is_near(&annotation, 1.0));
        match beside.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            Some(line) => line.push(annotation),
            None => {
                let height = |line: &Line| line[0].baseline - annotation.baseline;
                let above = lines.iter().enumerate().filter(|(_, line)| height(line) > 0.0);
                let place = above.min_by(|a, b| height(a.1).total_cmp(&height(b.1))).map_or(0, |(at, _)| at + 1);
                lines.insert(place, vec![annotation]);
            }
        }
    }
    let margin = lines.iter().filter(|line| line[0].is_level()).map(|line| line[0].start).fold(f64::MAX, f64::min);
    let mut text = String::new();
    for (at, line) in lines.iter().enumerate() {
        text += written(line, margin).trim();
        text +=
            if lines.get(at + 1).is_some_and(|next| next[0].is_near(&line[0], SAME_PARAGRAPH)) { "\n" } else { "\n\n" };
    }
    text.trim_end().nfc().collect()
}

fn lines(letters: Vec<Letter>) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for mut letter in letters {
        let goes_on = |line: &&mut Line| [0, line.len() - 1].iter().any(|at| line[*at].is_near(&letter, SAME_LINE));
        let Some(line) = lines.last_mut().filter(goes_on) else {
            lines.push(vec![letter]);
            continue;
        };
        let last = &line[line.len() - 1];
        let is_over = (letter.start..letter.end).contains(&last.start.midpoint(last.end));
        if let Some((_, accent)) = ACCENTS.iter().find(|row| is_over && row.0 == last.text) {
            letter.text = format!("{}{accent}", letter.text.replace('ı', "i"));
            line.pop();
        }
        if !line.iter().rev().take(MOST_COMPARED).any(|earlier| letter.repeats(earlier)) {
            line.push(letter);
        }
    }
    lines.retain(|line| line.iter().any(|letter| !letter.text.trim().is_empty()));
    lines
}

/// A form's values are often drawn after all its labels. Lines of a paragraph are left, since those beside them are
/// another column.
fn with_strays_in_place(lines: Vec<Line>) -> Vec<Line> {
    let follows = |at: usize| {
        let Some([before, line]) = lines.get(at.wrapping_sub(1)..=at) else { return false };
        let is_prose = before.len().min(line.len()) >= PROSE_LETTERS;
        line[0].is_near(&before[0], SAME_PARAGRAPH + f64::from(u8::from(is_prose)))
    };
    let alone: Vec<bool> =
        (0..lines.len()).map(|at| lines[at][0].is_level() && !follows(at) && !follows(at + 1)).collect();
    let mut placed: Vec<(Line, bool)> = Vec::new();
    for (line, is_alone) in lines.into_iter().zip(alone) {
        let mut earlier = placed.iter_mut().rev().take(MOST_COMPARED);
        match earlier.find(|(other, is_too)| is_alone && *is_too && other[0].is_near(&line[0], SAME_LINE)) {
            Some((other, _)) => other.extend(line),
            None => placed.push((line, is_alone)),
        }
    }
    for strays in placed.chunk_by_mut(|a, b| a.1 && b.1) {
        strays.sort_by(|a, b| b.0[0].baseline.total_cmp(&a.0[0].baseline));
    }
    placed.into_iter().map(|(line, _)| line).collect()
}

fn written(line: &Line, margin: f64) -> String {
    let has_right_to_left = line.iter().any(Letter::is_right_to_left);
    // Small steps back stay in their order, as for a vowel sign.
    let is_run = |a: &Letter, b: &Letter| !has_right_to_left && (a.start - a.size..a.end + a.size).contains(&b.start);
    let mut runs: Vec<&[Letter]> = line.chunk_by(is_run).collect();
    runs.sort_by(|a, b| a[0].start.total_cmp(&b[0].start));
    let mut letters: Vec<Letter> = Vec::new();
    for letter in runs.into_iter().flatten() {
        // A mark stays after its letter when the line is turned around.
        let is_mark = has_right_to_left && letter.text.starts_with(|it| bidi_class(it) == BidiClass::NSM);
        match letters.last_mut().filter(|last| is_mark && letter.start < last.end && last.is_right_to_left()) {
            Some(last) => last.text += &letter.text,
            None => letters.push(letter.clone()),
        }
    }
    let (word_gap, margin) =
        (WORD_GAP + tracking(&letters), if line[0].is_level() { margin } else { letters[0].start });
    let column = |letter: &Letter| ((letter.start - margin) / COLUMN_POINTS).clamp(0.0, MOST_COLUMNS) as usize;

    let (mut pieces, mut width, mut end) = (Vec::<String>::new(), 0, f64::MIN);
    let (mut last, mut has_space) = (None::<&Letter>, false);
    for letter in &letters {
        if letter.text.trim().is_empty() {
            has_space |= !letter.text.is_empty();
            continue;
        }
        let before = last.map_or(String::new(), |last| match (letter.start - end) / letter.size.max(last.size) {
            // Cells keep their columns, so that an empty one shows.
            gap if gap > COLUMN_GAP => " ".repeat(column(letter).saturating_sub(width).max(2)),
            _ if last.text.ends_with(' ') || letter.text.starts_with(' ') => String::new(),
            gap if gap > word_gap || has_space => " ".into(),
            // Or else 10 to the 2nd would read as 102.
            _ if letter.baseline - last.baseline > last.size / 4.0
                && letter.size < last.size * 0.9
                && letter.text.starts_with(char::is_numeric) =>
            {
                "^".into()
            }
            _ => String::new(),
        });
        width += before.len() + letter.text.chars().count();
        pieces.extend([before, letter.text.clone()].into_iter().filter(|piece| !piece.is_empty()));
        (last, has_space, end) = (Some(letter), false, end.max(letter.end));
    }
    if has_right_to_left { in_reading_order(&pieces) } else { pieces.concat() }
}

/// The even spacing of a heading's letters. Where spaces are not drawn, a wide one can only part words.
fn tracking(letters: &[Letter]) -> f64 {
    let in_words = letters.windows(2).filter(|pair| pair.iter().all(|it| it.text.starts_with(char::is_alphabetic)));
    let mut gaps: Vec<f64> = in_words.map(|pair| (pair[1].start - pair[0].end) / pair[0].size).collect();
    gaps.sort_by(f64::total_cmp);
    let most = if letters.iter().any(|letter| letter.text == " ") { 0.6 } else { 0.21 };
    gaps.get(gaps.len() / 3).copied().filter(|gap| gaps.len() > 2 && (0.0..most).contains(gap)).unwrap_or(0.0)
}

/// Pieces stand from left to right. Ordering them for display once more undoes that.
fn in_reading_order(pieces: &[String]) -> String {
    let firsts: String = pieces.iter().filter_map(|piece| piece.chars().next()).collect();
    let count = |classes: &[BidiClass]| firsts.chars().filter(|it| classes.contains(&bidi_class(*it))).count();
    let level =
        if count(&[BidiClass::R, BidiClass::AL]) >= count(&[BidiClass::L]) { Level::rtl() } else { Level::ltr() };
    let levels = BidiInfo::new(&firsts, Some(level)).levels;
    let levels: Vec<Level> = firsts.char_indices().map(|(at, _)| levels[at]).collect();
    BidiInfo::reorder_visual(&levels).into_iter().map(|at| pieces[at].as_str()).collect()
}
