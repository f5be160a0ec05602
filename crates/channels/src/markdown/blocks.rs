//! A text as HTML with paragraphs and lists, for a page that has a style sheet.

use super::edits::read;
use super::html::{WriteText, write_one};
use super::tree::{Node, Style};

#[derive(Default)]
struct Line {
    /// What it starts with, before any markup.
    start: String,
    html: String,
    style: Option<Style>,
}

/// `text` makes HTML of the words between the marks, and must escape them.
pub fn blocks(markdown: &str, text: WriteText<'_>) -> String {
    let (mut html, mut list) = (String::new(), None);
    for line in lines(&read(markdown), text) {
        let words = line.start.trim_start();
        let (marker, rest) = words.split_once(' ').unwrap_or_default();
        let number = marker.strip_suffix('.').and_then(|number| number.parse::<u32>().ok());
        let tag = number.map(|_| "ol").or((marker == "•").then_some("ul"));
        if words.is_empty() && line.html.trim().is_empty() {
            continue;
        } else if tag != list {
            html.extend(list.map(|tag| format!("</{tag}>")).into_iter().chain(tag.map(|tag| format!("<{tag}>"))));
            list = tag;
        }
        let depth = ((line.start.len() - words.len()) / 2).min(3);
        html += &match (tag, line.style) {
            (Some(_), _) => {
                // Each item keeps the number that it was written with.
                let value = number.map(|number| format!(" value=\"{number}\"")).unwrap_or_default();
                format!("<li class=\"depth{depth}\"{value}>{}{}</li>", text(rest), line.html)
            }
            (_, Some(Style::Fixed | Style::Table | Style::Quote)) => {
                format!("<div class=\"block\" tabindex=\"0\">{}{}</div>", text(words), line.html)
            }
            _ => format!("<p>{}{}</p>", text(&line.start), line.html),
        };
    }
    html + &list.map(|tag| format!("</{tag}>")).unwrap_or_default()
}

fn lines(nodes: &[Node], text: WriteText<'_>) -> Vec<Line> {
    let (mut lines, mut line, mut plain) = (Vec::new(), Line::default(), String::new());
    // Neighbouring texts are written as one, since a link may run through them.
    let settle = |line: &mut Line, plain: &mut String| match line.style {
        None => line.start = std::mem::take(plain),
        Some(_) => line.html += &text(&std::mem::take(plain)),
    };
    for node in nodes {
        match node {
            Node::Text(words) => {
                for part in words.split_inclusive('\n') {
                    plain += part.trim_end_matches('\n');
                    if part.ends_with('\n') {
                        settle(&mut line, &mut plain);
                        lines.push(std::mem::take(&mut line));
                    }
                }
            }
            Node::Span(style, _) => {
                settle(&mut line, &mut plain);
                line.style.get_or_insert(*style);
                line.html += &write_one(node, text);
            }
            Node::Marks(_) => {}
        }
    }
    settle(&mut line, &mut plain);
    lines.push(line);
    lines
}
