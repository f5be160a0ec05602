//! The blocks of a rich message, which is how long or pasted text comes. Every text in a block is read unless its
//! field is known to hold no words, so a new kind of block loses none.

use serde_json::Value;

use super::content::Content;

/// Fields that say how a thing looks, or that name it for a program.
const UNWORDED: &str = "type align valign style language anchor_name reference_name user custom_emoji_id \
                        date_time_format callback_data location";
/// Fields that are read first.
const LEADING: [&str; 4] = ["label", "title", "summary", "text"];
/// Those and these are passages, in which a list is one run of text.
const TRAILING: [&str; 2] = ["caption", "credit"];
/// A cell that claims to span more is not believed.
const MOST_COLUMNS: u64 = 20;

pub fn read<'a>(content: &mut Content<'a>, message: &'a Value) {
    Reader { content, is_quoted: false, depth: 0 }.node(message, false);
}

struct Reader<'r, 'a> {
    content: &'r mut Content<'a>,
    is_quoted: bool,
    /// How many lists are open.
    depth: usize,
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl<'a> Reader<'_, 'a> {
    fn push(&mut self, words: &str) {
        self.content.push(words, self.is_quoted);
    }

    fn next_block(&mut self) {
        self.content.separate(if self.depth == 0 { "\n\n" } else { "\n" });
    }

    fn node(&mut self, node: &'a Value, is_running: bool) {
        match node {
            Value::String(words) => self.push(words),
            Value::Array(parts) => {
                for (at, part) in parts.iter().enumerate() {
                    if at > 0 && !is_running {
                        self.next_block();
                    }
                    self.node(part, is_running);
                }
            }
            Value::Object(_) => self.object(node),
            _ => {}
        }
    }

    fn object(&mut self, node: &'a Value) {
        let (kind, was_quoted) = (node["type"].as_str().unwrap_or_default(), self.is_quoted);
        self.is_quoted |= kind.contains("quot");
        // Without these, 10² would be 102.
        let (opening, closing) = match kind {
            "superscript" => ("^(", ")"),
            "subscript" => ("_(", ")"),
            "strikethrough" => ("~~", "~~"),
            "divider" => ("---", ""),
            _ => ("", ""),
        };
        self.push(opening);
        self.fields(node, kind);
        self.push(closing);
        self.is_quoted = was_quoted;
    }

    fn fields(&mut self, node: &'a Value, kind: &str) {
        let start = self.content.whole.len();
        let file = self.content.add_media(node, self.is_quoted);
        let leading = LEADING.into_iter().filter_map(|name| Some((name, node.get(name)?)));
        let others = node.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        let others = others.filter(|(name, _)| {
            let is_anchor = *name == "name" && ["anchor", "reference"].contains(&kind);
            !LEADING.contains(name) && file != Some(*name) && !is_anchor && !crab_store::text::is_among(name, UNWORDED)
        });
        for (name, value) in leading.chain(others) {
            let is_passage = LEADING.contains(&name) || TRAILING.contains(&name);
            let written = self.content.whole.get(start..).unwrap_or_default();
            match value {
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
                // Such as a link's address, if its text does not show that.
                Value::String(more) if !written.is_empty() && !is_passage => {
                    if !written.contains(more.as_str()) {
                        self.push(&format!(" ({more})"));
                    }
                }
                _ => {
                    if !written.is_empty() {
                        self.content.separate("\n");
                    }
                    match (kind, name) {
                        ("list", "items") => self.list(value),
                        ("table", "cells") => self.table(value),
                        _ => self.node(value, is_passage),
                    }
                }
            }
        }
    }

    fn list(&mut self, items: &'a Value) {
        self.depth += 1;
        for item in each(items) {
            self.content.separate("\n");
            let label = item["label"].as_str().filter(|label| !label.is_empty()).unwrap_or("-");
            let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
                (_, true) => "[x] ",
                (true, _) => "[ ] ",
                _ => "",
            };
            self.push(&format!("{}{label} {checkbox}", "  ".repeat(self.depth - 1)));
            self.node(item.get("blocks").unwrap_or(item), false);
        }
        self.depth -= 1;
    }

    /// A cell that spans several is followed by empty ones, so that the others stay in their columns.
    fn table(&mut self, rows: &'a Value) {
        // For each column, the first row that no earlier cell covers.
        let mut free_from: Vec<u64> = Vec::new();
        for (row, cells) in (0u64..).zip(each(rows)) {
            self.content.separate("\n");
            self.push("|");
            let mut column = 0;
            for cell in each(cells) {
                while free_from.get(column).is_some_and(|free| *free > row) {
                    self.push(" |");
                    column += 1;
                }
                self.push(" ");
                self.node(cell, true);
                let span = |name: &str| cell[name].as_u64().unwrap_or(1).max(1);
                let end = column + span("colspan").min(MOST_COLUMNS) as usize;
                self.push(&" |".repeat(end - column));
                free_from.resize(free_from.len().max(end), 0);
                free_from[column..end].fill(row.saturating_add(span("rowspan")));
                column = end;
            }
        }
    }
}
