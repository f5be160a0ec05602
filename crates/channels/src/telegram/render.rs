//! Markdown as Telegram's text and entities. No markup is sent, so none can be crossed or injected.

use std::ops::Range;

use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

use crate::markdown::{Look, Style, lay_out};

/// Of a message, in UTF-16 units, as entities are.
pub const MAX_LENGTH: usize = 4096;
/// Telegram drops any more in silence.
const MAX_ENTITIES: usize = 100;
const LOOK: Look = Look { keeps_marks: false, grid_width: 60 };

fn entity(style: Style) -> Option<&'static str> {
    Some(match style {
        Style::Bold => "bold",
        Style::Italic => "italic",
        Style::Struck => "strikethrough",
        Style::Code => "code",
        Style::Fixed => "pre",
        Style::Quote => "blockquote",
        // Telegram makes a link of an address by itself.
        _ => return None,
    })
}

/// The messages that `markdown` takes, each with `text` and `entities`.
pub fn parts(markdown: &str) -> Vec<Value> {
    let mut styled = lay_out(markdown, LOOK);
    if styled.text.trim().is_empty() {
        (styled.text, styled.spans) = (markdown.into(), Vec::new());
    }
    let spans: Vec<_> = styled.spans.iter().filter_map(|(style, span)| Some((entity(*style)?, span.clone()))).collect();
    let length = |bytes: Range<usize>| styled.text.get(bytes).map_or(0, |text| text.encode_utf16().count());
    let part = |part: Range<usize>| {
        let entities = spans.iter().filter_map(|(kind, span)| {
            let (start, end) = (span.start.max(part.start), span.end.min(part.end));
            (start < end)
                .then(|| json!({"type": kind, "offset": length(part.start..start), "length": length(start..end)}))
        });
        json!({"text": styled.text.get(part.clone()), "entities": entities.collect::<Vec<_>>()})
    };
    split(&styled.text, &spans).into_iter().map(part).collect()
}

/// Cuts between paragraphs, lines or words where one is near the limit, and leaves out blank parts.
fn split(text: &str, spans: &[(&str, Range<usize>)]) -> Vec<Range<usize>> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (start, mut units) = (text.len() - rest.len(), 0);
        let too_long = rest.char_indices().find(|(_, character)| {
            units += character.len_utf16();
            units > MAX_LENGTH
        });
        let too_many = spans.iter().filter(|(_, span)| span.end > start).nth(MAX_ENTITIES);
        let limits = [too_long.map(|(at, _)| at), too_many.map(|(_, span)| span.start.saturating_sub(start))];
        let end = limits.into_iter().flatten().filter(|limit| *limit > 0).min().map_or(rest.len(), |limit| {
            let fits = rest.split_at(limit).0;
            let gap = |gap: &str| fits.rfind(gap).filter(|at| *at > limit / 2).map(|at| at + gap.len());
            let any_gap = || fits.rfind([' ', '\n']).map(|at| at + 1);
            let grapheme = || fits.grapheme_indices(true).next_back().map(|(at, _)| at).filter(|at| *at > 0);
            ["\n\n", "\n", " ", "。"].into_iter().find_map(gap).or_else(any_gap).or_else(grapheme).unwrap_or(limit)
        });
        let (part, after) = rest.split_at(end);
        parts.extend((!part.trim().is_empty()).then(|| start..start + part.trim_end().len()));
        rest = after;
    }
    parts
}
