//! A text with its markup found.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Bold,
    Italic,
    Struck,
    Code,
    /// A block of code, or anything else whose columns must line up.
    Fixed,
    Quote,
    /// A link's web address.
    Address,
    Table,
    Row,
    Cell,
}

pub enum Node {
    Text(String),
    /// Marks that say something, and so are shown wherever their style cannot be.
    Marks(String),
    Span(Style, Vec<Node>),
}

/// What becomes of a stretch of the source.
pub enum Edit {
    Open(Style),
    Close,
    Put(String),
    Marks,
}

/// Whatever no edit covers is text.
pub fn build(source: &str, mut edits: Vec<(Range<usize>, Edit)>) -> Vec<Node> {
    edits.sort_by_key(|(range, _)| range.start);
    let part = |range: Range<usize>| source.get(range).unwrap_or_default().to_owned();
    let (mut nodes, mut outer, mut at) = (Vec::new(), Vec::new(), 0);
    for (range, edit) in edits {
        nodes.push(Node::Text(part(at..range.start)));
        match edit {
            Edit::Open(style) => outer.push((style, std::mem::take(&mut nodes))),
            Edit::Close => {
                if let Some((style, siblings)) = outer.pop() {
                    let children = std::mem::replace(&mut nodes, siblings);
                    nodes.push(Node::Span(style, children));
                }
            }
            Edit::Put(text) => nodes.push(Node::Text(text)),
            Edit::Marks => nodes.push(Node::Marks(part(at.max(range.start)..range.end))),
        }
        at = at.max(range.end);
    }
    nodes.push(Node::Text(part(at..source.len())));
    nodes
}

/// A table's cells, row by row.
pub fn cells(rows: &[Node]) -> impl Iterator<Item = impl Iterator<Item = &[Node]>> {
    fn spans(nodes: &[Node]) -> impl Iterator<Item = &[Node]> {
        nodes.iter().filter_map(|node| if let Node::Span(_, children) = node { Some(&children[..]) } else { None })
    }
    spans(rows).map(spans)
}
