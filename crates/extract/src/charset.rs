//! Text whose server or markup may name its encoding.

use anyhow::{Result, ensure};
use crab_store::text;
use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

pub fn decode(bytes: &[u8], media_type: &str, is_page: bool) -> Result<String> {
    let named = |before: &str, within: &[u8]| {
        let pattern = Regex::new(&format!(r#"(?i-u){before}\s*=\s*["']?([\w:-]+)"#)).expect("a valid pattern");
        Encoding::for_label_no_replacement(&pattern.captures(within)?[1])
    };
    let before = if is_page { r"(?:<meta\s[^>]*charset|\A<\?xml[^>]*encoding)" } else { r"\A<\?xml[^>]*encoding" };
    let stated =
        named("charset", media_type.as_bytes()).or_else(|| named(before, bytes).map(Encoding::output_encoding));
    // A label outlives a conversion, and no other encoding's accents are valid UTF-8 by chance.
    let is_utf8 = !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
    let text = match stated.filter(|stated| *stated != UTF_8 && !is_utf8) {
        Some(stated) => stated.decode(bytes).0.into_owned(),
        // Nothing is written back, so damaged text is worth having.
        None => text::decode(bytes).unwrap_or_else(|_| UTF_8.decode(bytes).0.into_owned()),
    };
    ensure!(
        !text::is_binary(&text) || (is_page && text.trim_start().starts_with('<') && !text.contains("<\0")),
        "it is not text, since it holds NUL or control bytes, nor a kind of document that crab can read"
    );
    Ok(text)
}
