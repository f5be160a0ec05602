//! A reply as text and the styles of its parts, for whatever has no tables of its own.

use std::ops::Range;

use textwrap::core::display_width;

use super::edits::read;
use super::tree::{Node, Style, cells};

#[derive(Clone, Copy)]
pub struct Look {
    /// The marks of a quotation or of struck words stay, for want of a style that shows them.
    pub keeps_marks: bool,
    /// A table that needs more columns than this gets a paragraph for each row.
    pub grid_width: usize,
}

#[derive(Default)]
pub struct Styled {
    pub text: String,
    /// Bytes of `text`, outer ones first.
    pub spans: Vec<(Style, Range<usize>)>,
}

const COLUMN_GAP: &str = " | ";

pub fn lay_out(markdown: &str, look: Look) -> Styled {
    let mut styled = Styled::default();
    styled.add(&read(markdown), look);
    styled
}

impl Styled {
    fn add(&mut self, nodes: &[Node], look: Look) {
        for node in nodes {
            match node {
                Node::Marks(_) if !look.keeps_marks => {}
                Node::Text(text) | Node::Marks(text) => self.text += text,
                Node::Span(Style::Table, rows) => self.add_table(rows, look),
                Node::Span(style, children) => self.add_span(*style, |styled| styled.add(children, look)),
            }
        }
    }

    fn add_span(&mut self, style: Style, fill: impl FnOnce(&mut Self)) {
        let at = self.spans.len();
        self.spans.push((style, self.text.len()..self.text.len()));
        fill(self);
        self.spans[at].1.end = self.text.len();
    }

    fn add_table(&mut self, rows: &[Node], look: Look) {
        let plain = |cell: &[Node]| {
            let mut styled = Self::default();
            styled.add(cell, Look { keeps_marks: true, ..look });
            styled.text
        };
        let rows: Vec<Vec<String>> = cells(rows).map(|row| row.map(plain).collect()).collect();
        let Some((names, records)) = rows.split_first() else { return };
        let width = |column: usize| rows.iter().filter_map(|row| Some(display_width(row.get(column)?))).max();
        let widths: Vec<usize> = (0..names.len()).filter_map(width).collect();
        let is_narrow = widths.iter().map(|width| width + COLUMN_GAP.len()).sum::<usize>() <= look.grid_width;
        if is_narrow || records.is_empty() {
            let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width - display_width(cell)));
            let line = |row: &Vec<String>| row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(COLUMN_GAP);
            let grid: Vec<String> = rows.iter().map(|row| line(row).trim_end().into()).collect();
            return self.add_span(Style::Fixed, |styled| styled.text += &grid.join("\n"));
        }
        let field = |(name, cell): (&String, &String)| match name.is_empty() {
            true => cell.clone(),
            false => format!("{name}: {cell}").trim_end().into(),
        };
        let missing = String::new();
        let paragraph = |row: &Vec<String>| {
            names.iter().zip(row.iter().chain(std::iter::repeat(&missing))).map(field).collect::<Vec<_>>().join("\n")
        };
        self.text += &records.iter().map(paragraph).collect::<Vec<_>>().join("\n\n");
    }
}
