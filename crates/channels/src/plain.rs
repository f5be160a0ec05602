//! Markdown as plain text that reads well on a phone.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
struct Writer {
    out: String,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Where each open link, quotation or cell began in `out`, with a link's address.
    open: Vec<(usize, String)>,
    columns: Vec<String>,
    cells: Vec<String>,
    /// Nothing has followed the last bullet yet.
    is_at_bullet: bool,
}

pub fn plain(markdown: &str) -> String {
    let markdown: String = markdown.chars().filter(|it| !it.is_control() || matches!(it, '\n' | '\t')).collect();
    let mut writer = Writer::default();
    for (event, span) in Parser::new_ext(&markdown, Options::ENABLE_TABLES).into_offset_iter() {
        let (before, after) = (markdown.get(..span.start).unwrap_or(""), markdown.get(span.end..).unwrap_or(""));
        // The marks in `2*3*4` and `__init__.py` are part of the word.
        let is_in_word = before.ends_with(|it: char| it.is_ascii_alphanumeric() || it == '/')
            || after.trim_start_matches('.').starts_with(|it: char| it.is_ascii_alphanumeric());
        let mark = markdown.get(span.start..=span.start).filter(|_| is_in_word).unwrap_or("");
        writer.write(event, mark);
    }
    if writer.out.trim().is_empty() { markdown.trim() } else { writer.out.trim() }.to_owned()
}

impl Writer {
    fn write(&mut self, event: Event<'_>, mark: &str) {
        let gap = if self.lists.is_empty() { "\n\n" } else { "\n" };
        match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => self.push(&text),
            Event::SoftBreak | Event::HardBreak => self.push("\n"),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.push(mark),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.push(&mark.repeat(2)),
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Table(_)) => {
                self.separate(gap)
            }
            Event::Start(Tag::List(first)) => {
                self.separate(gap);
                self.lists.push(first);
            }
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Item) => {
                self.is_at_bullet = false;
                self.separate("\n");
                let indent = "   ".repeat(self.lists.len().saturating_sub(1));
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        self.out += &format!("{indent}{number}. ");
                        *number += 1;
                    }
                    _ => self.out += &format!("{indent}• "),
                }
                self.is_at_bullet = true;
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.open.push((self.out.len(), dest_url.to_string()))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match self.close() {
                (label, address) if label.is_empty() || label == address => self.push(&address),
                (label, address) => self.push(&format!("{label} ({address})")),
            },
            Event::Start(Tag::BlockQuote(_)) => {
                self.separate(gap);
                self.open.push((self.out.len(), String::new()));
            }
            Event::End(TagEnd::BlockQuote(_)) => {
                let lines: Vec<String> = self.close().0.trim().lines().map(|line| format!("> {line}")).collect();
                self.push(&lines.join("\n"));
            }
            Event::Start(Tag::TableCell) => self.open.push((self.out.len(), String::new())),
            Event::End(TagEnd::TableCell) => {
                let (cell, _) = self.close();
                self.cells.push(cell);
            }
            Event::End(TagEnd::TableHead) => self.columns = std::mem::take(&mut self.cells),
            // Columns do not line up in a phone's font, so each row becomes a paragraph.
            Event::End(TagEnd::TableRow) => {
                let cells = self.columns.iter().zip(self.cells.drain(..)).filter(|(_, cell)| !cell.is_empty());
                let lines = cells.map(|(name, cell)| if name.is_empty() { cell } else { format!("{name}: {cell}") });
                let row = lines.collect::<Vec<_>>().join("\n");
                self.separate("\n\n");
                self.push(&row);
            }
            _ => {}
        }
    }

    fn push(&mut self, text: &str) {
        self.is_at_bullet = false;
        self.out += text;
    }

    /// Ends what came before with `gap`, unless it ends with as much already.
    fn separate(&mut self, gap: &str) {
        while !self.is_at_bullet && !self.out.is_empty() && !self.out.ends_with(gap) {
            self.out.push('\n');
        }
    }

    fn close(&mut self) -> (String, String) {
        let (start, address) = self.open.pop().unwrap_or_default();
        (self.out.split_off(start), address)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn marks_go_and_words_stay() {
        let cases = [
            ("# Plan\n**Buy** *milk* and `eggs`.\nToday.", "Plan\n\nBuy milk and eggs.\nToday."),
            ("Do:\n\n3. one\n\n4. two\n   - é\n\nDone", "Do:\n\n3. one\n4. two\n   • é\n\nDone"),
            ("[map](https://a.example) <https://b.example>", "map (https://a.example) https://b.example"),
            ("```py\nif a:\n    b**2\n```\nSo.", "if a:\n    b**2\n\nSo."),
            ("|Day|Dish|\n|-|-|\n|Mon|Soup|\n|Tue||", "Day: Mon\nDish: Soup\n\nDay: Tue"),
            ("She said:\n> one\n> two", "She said:\n\n> one\n> two"),
            (
                "2*3*4 in __init__.py, Vec<T>, [[Ana]] and 日本**語**",
                "2*3*4 in __init__.py, Vec<T>, [[Ana]] and 日本語",
            ),
            ("---", "---"),
        ];
        cases.into_iter().for_each(|(markdown, text)| assert_eq!(super::plain(markdown), text));
    }
}
