//! Renders Markdown as it streams. A line is final once it ends; a table, once all its rows are in.

use crab_channels::markdown::{self, Look, Style, Styled};

/// Longer lines are tiring to read.
const MAX_WIDTH: usize = 100;
const CODE: (&str, &str) = ("\x1b[36m", "\x1b[39m");

#[derive(Default)]
pub struct LiveMarkdown {
    has_colour: bool,
    line: String,
    table: String,
    /// The marks that opened the block of code that is under way.
    fence: Option<String>,
}

impl LiveMarkdown {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, ..Self::default() }
    }

    /// Takes more text. Returns the lines that are now final, and how the rest looks so far.
    pub fn push(&mut self, text: &str) -> (String, String) {
        let mut finished = String::new();
        for part in text.split_inclusive('\n') {
            self.line.push_str(part);
            if part.ends_with('\n') {
                finished += &self.end_line();
            }
        }
        let line = if self.fence.is_some() { self.code(&self.line) } else { self.prose(&self.line) };
        (finished, (self.render(&self.table, "") + &line).trim_end().to_owned())
    }

    /// The rest, as final lines.
    pub fn finish(&mut self) -> String {
        let last = if self.line.is_empty() { String::new() } else { self.end_line() };
        let table = std::mem::take(&mut self.table);
        self.fence = None;
        last + &self.render(&table, "")
    }

    fn end_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        if let Some(opening) = &self.fence {
            let closes = markdown::fence(&line).is_some_and(|marks| marks == line.trim() && marks.starts_with(opening));
            self.fence.take_if(|_| closes);
            return if closes { String::new() } else { self.code(&line) };
        }
        if line.trim_start().starts_with('|') {
            self.table.push_str(line.trim_start());
            return String::new();
        }
        let table = std::mem::take(&mut self.table);
        self.fence = markdown::fence(&line).map(String::from);
        self.render(&table, "") + &if self.fence.is_some() { String::new() } else { self.prose(&line) }
    }

    /// Neither wrapped nor indented, so that it can be copied.
    fn code(&self, line: &str) -> String {
        let (on, off) = if self.has_colour { CODE } else { ("", "") };
        format!("{on}{}{off}\n", line.trim_end())
    }

    /// Its indent and a dash stay as they are, since what they mean depends on other lines.
    fn prose(&self, line: &str) -> String {
        let words = line.trim_start();
        let (lead, words) = line.split_at(line.len() - words.strip_prefix("- ").unwrap_or(words).len());
        if words.trim().is_empty() { format!("{}\n", line.trim_end()) } else { self.render(words, lead) }
    }

    fn render(&self, markdown: &str, lead: &str) -> String {
        let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(80, |size| size.ws_col);
        let width = usize::from(columns).clamp(21, MAX_WIDTH + 1) - 1;
        let styled = markdown::lay_out(markdown, Look { keeps_marks: true, grid_width: width });
        let text = if self.has_colour { painted(&styled) } else { styled.text };
        let indent = " ".repeat(lead.len());
        // A word is never broken, so that an address can be copied.
        let whole_words = textwrap::Options::new(width).break_words(false);
        let options = whole_words.word_splitter(textwrap::WordSplitter::NoHyphenation);
        let options = options.initial_indent(lead).subsequent_indent(&indent);
        text.lines().map(|line| textwrap::fill(line, &options) + "\n").collect()
    }
}

fn painted(styled: &Styled) -> String {
    let switches = styled.spans.iter().filter_map(|(style, span)| {
        let (on, off) = match style {
            Style::Bold => ("\x1b[1m", "\x1b[22m"),
            Style::Italic => ("\x1b[3m", "\x1b[23m"),
            Style::Struck => ("\x1b[9m", "\x1b[29m"),
            Style::Code => CODE,
            _ => return None,
        };
        Some([(span.start, on), (span.end, off)])
    });
    let mut switches: Vec<_> = switches.flatten().collect();
    switches.sort_by_key(|(at, _)| *at);
    let mut text = styled.text.clone();
    switches.into_iter().rev().for_each(|(at, switch)| text.insert_str(at, switch));
    text
}
