//! A reply as HTML. Tags that a model wrote stay text, and an image is a link, so that opening it fetches nothing.

use html_escape::{encode_double_quoted_attribute, encode_text};

use super::edits::read;
use super::tree::{Node, Style, cells};

pub fn html(markdown: &str) -> String {
    format!("<div style=\"white-space:pre-wrap\">{}</div>", write(&read(markdown)))
}

fn write(nodes: &[Node]) -> String {
    nodes.iter().map(write_one).collect()
}

fn write_one(node: &Node) -> String {
    let (style, children) = match node {
        // Not every mail program heeds `white-space`.
        Node::Text(text) => return encode_text(text).replace('\n', "<br>"),
        Node::Marks(_) => return String::new(),
        Node::Span(style, children) => (style, children),
    };
    let tag = match style {
        Style::Bold => "strong",
        Style::Italic => "em",
        Style::Struck => "del",
        Style::Code => "code",
        Style::Fixed => "pre",
        Style::Quote => "blockquote",
        Style::Address => {
            let texts = children.iter().filter_map(|it| if let Node::Text(text) = it { Some(&**text) } else { None });
            let address = encode_double_quoted_attribute(&texts.collect::<String>()).into_owned();
            return format!("<a href=\"{address}\">{}</a>", write(children));
        }
        Style::Table | Style::Row | Style::Cell => return table(children),
    };
    format!("<{tag}>{}</{tag}>", write(children))
}

fn table(rows: &[Node]) -> String {
    let rows = cells(rows).enumerate().map(|(at, row)| {
        let tag = if at == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>", row.map(|cell| format!("<{tag}>{}</{tag}>", write(cell))).collect::<String>())
    });
    format!("<table cellpadding=\"4\">{}</table>", rows.collect::<String>())
}
