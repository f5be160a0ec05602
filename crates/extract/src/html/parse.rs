//! Parsing HTML up to a depth. The parser's time grows with its square, so it is checked on the way.

use std::cell::Cell;

use anyhow::{Result, ensure};
use dom_query::{Document as Dom, NodeId};
use html5ever::ParseOpts;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};

use crate::limits::MAX_HTML_DEPTH;

#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.update(|count| count + 1);
    }
}

pub fn parse(mut html: &str) -> Result<Dom> {
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let mut parser = html5ever::parse_document(Dom::default(), ParseOpts { tree_builder, ..Default::default() });
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.floor_char_boundary(1024));
        parser.process(piece.into());
        let open = OpenElements::default();
        parser.tokenizer.sink.trace_handles(&open);
        ensure!(open.0.get() <= MAX_HTML_DEPTH, "its markup is nested past the limit of {MAX_HTML_DEPTH} levels");
        html = rest;
    }
    Ok(parser.finish())
}
