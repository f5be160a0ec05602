//! Markdown as Telegram's text and entities. No markup is sent, so none can be crossed or injected.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

/// In UTF-16 units, as entities are.
const MAX_LENGTH: usize = 4096;

#[derive(Default)]
struct Styled {
    text: String,
    /// An entity's type, and its bytes in `text`.
    spans: Vec<(&'static str, Range<usize>)>,
}

/// The messages that `markdown` takes, each with `text` and `entities`.
pub fn parts(markdown: &str) -> Vec<Value> {
    let mut styled = style(markdown);
    if styled.text.trim().is_empty() {
        styled = Styled { text: markdown.into(), spans: Vec::new() };
    }
    let length = |bytes: Range<usize>| styled.text.get(bytes).map_or(0, |text| text.encode_utf16().count());
    let part = |part: Range<usize>| {
        let entities = styled.spans.iter().filter_map(|(kind, span)| {
            let (start, end) = (span.start.max(part.start), span.end.min(part.end));
            (start < end)
                .then(|| json!({"type": kind, "offset": length(part.start..start), "length": length(start..end)}))
        });
        json!({"text": styled.text.get(part.clone()), "entities": entities.collect::<Vec<_>>()})
    };
    split(&styled.text).into_iter().map(part).collect()
}

/// Cuts between paragraphs, lines or words where one is near the limit, and leaves out blank parts.
fn split(text: &str) -> Vec<Range<usize>> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let mut units = 0;
        let over = rest.char_indices().find(|(_, character)| {
            units += character.len_utf16();
            units > MAX_LENGTH
        });
        let end = over.map_or(rest.len(), |(limit, _)| {
            let fits = rest.split_at(limit).0;
            let gap = |gap: &str| fits.rfind(gap).filter(|at| *at > limit / 2).map(|at| at + gap.len());
            let grapheme = || fits.grapheme_indices(true).next_back().map(|(at, _)| at).filter(|at| *at > 0);
            ["\n\n", "\n", " "].into_iter().find_map(gap).or_else(grapheme).unwrap_or(limit)
        });
        let (start, (part, after)) = (text.len() - rest.len(), rest.split_at(end));
        parts.extend((!part.trim().is_empty()).then(|| start..start + part.trim_end().len()));
        rest = after;
    }
    parts
}

fn style(markdown: &str) -> Styled {
    let mut out = Styled::default();
    let (mut starts, mut lists) = (Vec::new(), Vec::<Option<u64>>::new());
    // Where the last bullet or the start of a quotation ended. A block that starts there needs no gap.
    let mut opened = 0;
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut events = Parser::new_ext(markdown, options).into_offset_iter();
    while let Some((event, source)) = events.next() {
        let gap = match &event {
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. }) => "",
            Event::Start(_) | Event::Rule if lists.is_empty() => "\n\n",
            Event::Start(_) | Event::Rule => "\n",
            _ => "",
        };
        while out.text.len() != opened && !out.text.ends_with(gap) {
            out.text.push('\n');
        }
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => out.text += &text,
            Event::Code(code) => out.add("code", &code),
            Event::SoftBreak | Event::HardBreak => out.text.push('\n'),
            Event::Rule => out.text += "———",
            // Telegram has no tables, and in a fixed-width font the source reads as one.
            Event::Start(Tag::Table(_)) => {
                out.add("pre", markdown.get(source).unwrap_or_default().trim_end());
                events.find(|(event, _)| *event == Event::End(TagEnd::Table));
            }
            Event::Start(Tag::List(first)) => lists.push(first),
            Event::End(TagEnd::List(_)) => drop(lists.pop()),
            Event::Start(Tag::Item) => {
                out.text += &"    ".repeat(lists.len().saturating_sub(1));
                let number = lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                out.text += &number.map_or("• ".into(), |number| format!("{number}. "));
                opened = out.text.len();
            }
            Event::End(TagEnd::Item) => opened = 0,
            Event::Start(tag) => starts.push((out.text.len(), tag)),
            Event::End(_) => {
                if let Some((start, tag)) = starts.pop() {
                    let is_inner_quote = matches!(tag, Tag::BlockQuote(_))
                        && starts.iter().any(|(_, outer)| matches!(outer, Tag::BlockQuote(_)));
                    if !is_inner_quote {
                        out.close(start, tag);
                    }
                }
            }
            _ => {}
        }
    }
    out
}

impl Styled {
    fn add(&mut self, kind: &'static str, text: &str) {
        self.spans.push((kind, self.text.len()..self.text.len() + text.len()));
        self.text += text;
    }

    fn close(&mut self, start: usize, tag: Tag<'_>) {
        let kind = match tag {
            Tag::Strong | Tag::Heading { .. } => "bold",
            Tag::Emphasis => "italic",
            Tag::Strikethrough => "strikethrough",
            Tag::CodeBlock(_) => "pre",
            Tag::BlockQuote(_) => "blockquote",
            // A link never hides where it leads. Telegram makes the address itself a link.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if self.text.get(start..) != Some(&dest_url) => {
                return self.text += &format!(" ({dest_url})");
            }
            _ => return,
        };
        self.spans.push((kind, start..self.text.trim_end().len()));
    }
}
