//! Renders Markdown as it streams. A line is final once it ends; a table, once all its rows are in.

use termimad::{Alignment, MadSkin, crossterm::style::Color};

/// Longer lines are tiring to read.
const MAX_WIDTH: usize = 100;

pub struct LiveMarkdown {
    skin: MadSkin,
    has_colour: bool,
    line: String,
    table: String,
    is_in_code: bool,
}

impl LiveMarkdown {
    pub fn new(has_colour: bool) -> Self {
        let mut skin = MadSkin::no_style();
        if has_colour {
            // The default's greys suit only a dark background.
            let default = MadSkin::default();
            (skin.bold, skin.italic, skin.strikeout) = (default.bold, default.italic, default.strikeout);
            skin.inline_code.set_fg(Color::DarkCyan);
            skin.headers.iter_mut().for_each(|header| header.compound_style = skin.bold);
        }
        skin.headers.iter_mut().for_each(|header| header.align = Alignment::Left);
        Self { skin, has_colour, line: String::new(), table: String::new(), is_in_code: false }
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
        let pending =
            if self.is_in_code { self.code(&self.line) } else { self.render(&format!("{}{}", self.table, self.line)) };
        (finished, pending.trim_end().to_owned())
    }

    /// The rest, as final lines.
    pub fn finish(&mut self) -> String {
        let last = if self.line.is_empty() { String::new() } else { self.end_line() };
        let table = std::mem::take(&mut self.table);
        self.is_in_code = false;
        last + &self.render(&table)
    }

    fn end_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        if !self.is_in_code && line.trim_start().starts_with('|') {
            self.table.push_str(&line);
            return String::new();
        }
        let table = std::mem::take(&mut self.table);
        let is_fence = line.trim_start().starts_with("```");
        self.is_in_code ^= is_fence;
        self.render(&table)
            + &match () {
                () if is_fence => String::new(),
                () if self.is_in_code => self.code(&line),
                () => self.render(&line),
            }
    }

    /// Neither wrapped nor indented, so that it can be copied.
    fn code(&self, line: &str) -> String {
        let (on, off) = if self.has_colour { ("\x1b[36m", "\x1b[0m") } else { ("", "") };
        format!("{on}{}{off}\n", line.trim_end())
    }

    fn render(&self, markdown: &str) -> String {
        let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(80, |size| size.ws_col);
        let width = usize::from(columns).clamp(21, MAX_WIDTH + 1) - 1;
        self.skin.text(markdown, Some(width)).to_string()
    }
}
