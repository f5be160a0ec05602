//! A reply as HTML. Tags that a model wrote stay text, and an image is a link, so that opening it fetches nothing.

use html_escape::{encode_double_quoted_attribute, encode_text};

use super::edits::read;
use super::tree::{Node, Style, cells};

/// Makes HTML of the words between the marks.
pub type WriteText<'a> = &'a dyn Fn(&str) -> String;

pub fn html(markdown: &str) -> String {
    format!("<div style=\"white-space:pre-wrap\">{}</div>", write(&read(markdown), &escaped))
}

/// Not every mail program heeds `white-space`.
fn escaped(text: &str) -> String {
    encode_text(text).replace('\n', "<br>")
}

fn write(nodes: &[Node], text: WriteText<'_>) -> String {
    nodes.iter().map(|node| write_one(node, text)).collect()
}

pub(super) fn write_one(node: &Node, text: WriteText<'_>) -> String {
    let (style, children) = match node {
        Node::Text(words) => return text(words),
        Node::Marks(_) => return String::new(),
        Node::Span(style, children) => (style, children),
    };
    let (tag, text): (_, WriteText<'_>) = match style {
        Style::Bold => ("strong", text),
        Style::Italic => ("em", text),
        Style::Struck => ("del", text),
        Style::Code => ("code", &escaped),
        Style::Fixed => ("pre", &escaped),
        Style::Quote => ("blockquote", text),
        Style::Address => {
            let texts = children.iter().filter_map(|it| if let Node::Text(text) = it { Some(&**text) } else { None });
            let address = encode_double_quoted_attribute(&texts.collect::<String>()).into_owned();
            return format!("<a href=\"{address}\">{}</a>", write(children, &escaped));
        }
        Style::Table | Style::Row | Style::Cell => return table(children, text),
    };
    format!("<{tag}>{}</{tag}>", write(children, text))
}

fn table(rows: &[Node], text: WriteText<'_>) -> String {
    let rows = cells(rows).enumerate().map(|(at, row)| {
        let tag = if at == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>", row.map(|cell| format!("<{tag}>{}</{tag}>", write(cell, text))).collect::<String>())
    });
    format!("<table cellpadding=\"4\">{}</table>", rows.collect::<String>())
}
