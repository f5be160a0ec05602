//! Measuring, cutting and comparing text in any script.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, IBM866, UTF_8, WINDOWS_1252};
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// What stands where `forget` took something out. It is plain text in YAML, file names and links.
pub const BLANK: &str = "(forgotten)";

/// Reads a text file that a person may have saved, in any common encoding.
pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    decode(&bytes).with_context(|| format!("cannot read {}", path.display()))
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, used, malformed) = encoding(bytes).decode(bytes);
    ensure!((used == UTF_8 && !malformed) || !is_binary(&text), "it is not text");
    ensure!(!malformed, "its text is damaged; save it again as UTF-8");
    if used != UTF_8 {
        // One stray byte in UTF-8 would garble every other accent, and the next update would save that.
        let sound = bytes.utf8_chunks().flat_map(|it| it.valid().chars()).filter(|it| !it.is_ascii()).count();
        let stray = bytes.utf8_chunks().filter(|it| !it.invalid().is_empty()).count();
        ensure!(sound <= stray || Encoding::for_bom(bytes).is_some(), "it mixes encodings; save it again as UTF-8");
    }
    Ok(text.into_owned())
}

/// Whether it holds control characters that neither a text file nor a terminal's log does.
pub fn is_binary(text: &str) -> bool {
    let controls = text.bytes().filter(|byte| matches!(byte, 1..=6 | 0x0e..=0x19)).count();
    text.contains('\0') || controls * 100 > text.len()
}

/// `text` in the encoding of the file that held `before`, since the program that wrote that will read it again. If that
/// would not read back the same, it is UTF-8 with a byte-order mark, by which Excel and browsers know it.
pub fn encode_like(before: &[u8], text: &str) -> Vec<u8> {
    let bytes = encoding(before).encode(text).0;
    let is_sound = Encoding::for_bom(before).is_none() && decode(&bytes).is_ok_and(|read| read == text);
    if is_sound { bytes.into() } else { format!("\u{feff}{text}").into() }
}

/// What a browser would take these bytes for, unless they start with a byte-order mark.
fn encoding(bytes: &[u8]) -> &'static Encoding {
    // The detector is slow, and has nothing to add about UTF-8 or a picture.
    if str::from_utf8(bytes).is_ok() || bytes.contains(&0) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // It weighs only letters. Unaided, it reads the prices £3 as Polish Ł3, and 3 € with a no-break space as DOS Cyrillic.
    let has_pounds = bytes.windows(2).any(|pair| matches!(pair, [0xa3, b'0'..=b'9' | b')']));
    let guess = detector.guess(has_pounds.then_some(b"uk"), Utf8Detection::Allow);
    if guess == IBM866 && bytes.windows(3).all(|three| three.iter().any(u8::is_ascii)) { WINDOWS_1252 } else { guess }
}

/// Ends every line in LF, whether it ended in CRLF or in CR alone.
pub fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Applies an edit that knows LF and CRLF to a text whose lines may all end in CR alone.
pub fn edit_lines(text: &str, edit: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    match text.contains('\r') && !text.contains('\n') {
        true => Ok(edit(&with_lf(text))?.replace('\n', "\r")),
        false => edit(text),
    }
}

/// What a character costs, in twelfths of a token. Set a little high, so that estimates fit.
fn weight(character: char) -> usize {
    match character {
        'a'..='z' | 'A'..='Z' | ' ' => 3,
        '0'..='9' | '\n' => 12,
        _ if character.is_ascii() => 9,
        _ => 6 * character.len_utf8(),
    }
}

/// Estimates a text's tokens without knowing the model's tokenizer.
pub fn tokens(text: &str) -> usize {
    text.chars().map(weight).sum::<usize>().div_ceil(12)
}

/// The longest start of `text` within `budget` tokens, and the rest.
fn split_at_tokens(text: &str, budget: usize) -> (&str, &str) {
    let mut spent = 0;
    let over = text.grapheme_indices(true).find(|(_, grapheme)| {
        spent += grapheme.chars().map(weight).sum::<usize>();
        spent > budget * 12
    });
    text.split_at(over.map_or(text.len(), |(at, _)| at))
}

/// `text`, cut to about `budget` tokens with an ellipsis if it was longer.
pub fn clip(text: &str, budget: usize) -> String {
    match split_at_tokens(text, budget) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{}…", start.trim_end()),
    }
}

/// Cuts `text` into pieces of at most `budget` tokens, between sentences where it can.
pub fn pieces(text: &str, budget: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, after) = first_piece(rest, budget);
        pieces.push(piece);
        rest = after;
    }
    pieces
}

/// The first of [`pieces`], and the rest.
pub fn first_piece(text: &str, budget: usize) -> (&str, &str) {
    let (fits, over) = split_at_tokens(text, budget);
    let last_sentence = fits.split_sentence_bound_indices().last().map(|(at, _)| at);
    text.split_at(match last_sentence {
        Some(at) if at > 0 && !over.is_empty() => at,
        _ => fits.len().max(text.graphemes(true).next().map_or(0, str::len)),
    })
}

/// The sentences of a text with the space between them, so that they add up to it.
pub fn sentences(text: &str) -> Vec<&str> {
    const ABBREVIATIONS: [&str; 12] =
        ["dr.", "dra.", "mr.", "mrs.", "ms.", "prof.", "sr.", "sra.", "st.", "vs.", "e.g.", "i.e."];
    let mut sentences = Vec::new();
    let mut start = 0;
    for (at, part) in text.split_sentence_bound_indices() {
        let end = at + part.len();
        let last_word = part.split_whitespace().last().unwrap_or_default().to_lowercase();
        if end == text.len() || !ABBREVIATIONS.contains(&last_word.as_str()) {
            sentences.extend(text.get(start..end));
            start = end;
        }
    }
    sentences
}

/// Markdown without its `<!-- comments -->` and Obsidian's `%% comments %%`.
pub fn without_comments(markdown: &str) -> String {
    replace_comments(markdown, |_| String::new()).trim().to_owned()
}

/// Code holds no comment. One that is never closed runs to the end if it starts a line, and is otherwise text.
pub fn replace_comments(markdown: &str, by: impl Fn(&str) -> String) -> String {
    static SPANS: LazyLock<Regex> = LazyLock::new(|| {
        let code = r"```.*?(?:```|\z)|~~~.*?(?:~~~|\z)|`[^`\n]*`";
        let comment = r"(?<comment>(?m:^)(?:<!--.*?(?:-->|\z)|%%.*?(?:%%|\z))|<!--.*?-->|%%.*?%%)|<!--.*";
        Regex::new(&format!("(?s){code}|{comment}")).expect("a valid pattern")
    });
    if !markdown.contains("<!--") && !markdown.contains("%%") {
        return markdown.into();
    }
    let each = |span: &Captures<'_>| span.name("comment").map_or_else(|| span[0].into(), |it| by(it.as_str()));
    SPANS.replace_all(markdown, each).into_owned()
}

/// Someone's name or title for a thing as one line of at most `budget` tokens, with no control characters.
pub fn label(text: &str, budget: usize) -> String {
    clip(&one_line(&text.replace(char::is_control, " ")), budget)
}

/// Every run of white space as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The form in which two spellings of the same words compare equal: Unicode compatibility forms,
/// case, spacing and typographic quotes are levelled. Accents are kept.
pub fn normalize(text: &str) -> String {
    let levelled = text.nfkc().map(|character| match character {
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' | '„' => '"',
        '‐' | '–' | '—' => '-',
        other => other,
    });
    one_line(&caseless::default_case_fold_str(&levelled.collect::<String>()))
}

/// A random name of letters and digits. It starts with a letter, so YAML never takes it for a number.
pub fn random_id(length: usize) -> String {
    const LETTERS: &str = "abcdefghjkmnpqrstuvwxyz";
    let first = fastrand::choice(LETTERS.as_bytes());
    let symbols = [LETTERS, "23456789"].concat().into_bytes();
    let rest = (1..length).filter_map(|_| fastrand::choice(&symbols));
    first.into_iter().chain(rest).map(|&byte| char::from(byte)).collect()
}

/// "1 note", "2 notes".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Characters that show as nothing or turn text around, so that a model reads what a person does not.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{7f}'..='\u{9f}' | '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// Whether a word is in a list that is written with spaces between its words.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The whole numbers that a text writes in digits.
pub fn numbers(text: &str) -> Vec<u64> {
    normalize(text)
        .split(|character: char| !character.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

/// The starts of a text's words, by which two wordings can be compared in any language.
pub fn stems(text: &str) -> std::collections::HashSet<String> {
    normalize(text).unicode_words().map(|word| word.chars().take(5).collect()).collect()
}

/// How many stems two texts share.
pub fn overlap(one: &str, other: &str) -> usize {
    stems(one).intersection(&stems(other)).count()
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
