//! Telling what the sender wrote from what their mail program quoted, in HTML.

use anyhow::{Result, ensure};
use dom_query::{Document, NodeRef};

use super::quotes::{self, Body};
use super::thread::Setting;

/// What mail programs wrap a mail in, or put just above it. A `blockquote` needs no entry: its lines get a `>`.
const ENCLOSURES: &str = ".gmail_quote, [class*=yahoo_quoted], [id*=yahoo_quoted], .moz-forward-container, \
    [id$=divRplyFwdMsg], [id$=appendonsend], [id$=mail-editor-reference-message-container], #OLK_SRC_BODY_SECTION, \
    .OutlookMessageHeader, .protonmail_quote, .zmail_extra, #zwchr, [data-marker=__QUOTED_TEXT__], [name=quote], \
    [name=messageReplySection], .ms-outlook-mobile-reference-message";
/// Stands in the text where the first of those starts.
const CUT: &str = "\u{fffc}\u{fffc}\u{fffc}";
/// Parsing takes the square of the depth in time, and laying out takes stack.
const MOST_TAGS: usize = 50_000;
const DEEPEST: usize = 400;

pub fn split(html: &str, setting: &Setting) -> Result<Body> {
    ensure!(html.matches('<').count() <= MOST_TAGS, "it has more than {MOST_TAGS} tags");
    let page = Document::from(html.replace(CUT, ""));
    let is_shallow = |node: NodeRef<'_>| node.ancestors_it(None).nth(DEEPEST).is_none();
    ensure!(page.root().descendants_it().all(is_shallow), "it is nested more than {DEEPEST} deep");
    // In a reply the sender may answer between the quotations that such a wrapper holds.
    let is_reply = |node: &NodeRef<'_>| {
        let mut near = node.children_it(false).chain([*node]).chain(node.ancestors_it(None));
        near.any(|node| node.has_name("blockquote"))
    };
    if let Some(first) = page.select(ENCLOSURES).nodes().iter().find(|node| !is_reply(node)) {
        first.before_html(format!("<div>{CUT}</div>"));
    }
    let layout = html2text::config::plain_no_decorate().raw_mode(true).allow_width_overflow();
    let text = layout.string_from_read(str::as_bytes(&page.html()), 10_000)?;
    let (above, enclosed) = text.split_once(CUT).unwrap_or((&text, ""));
    let body = quotes::split(above, setting);
    Ok(Body { enclosed: format!("{}\n{enclosed}", body.enclosed).trim().into(), ..body })
}
