//! Markdown by dom_query, which knows few elements and runs the text of the others together.

use anyhow::Result;
use dom_query::{Document as Dom, NodeRef};
use regex::{Captures, Regex};

use super::tables;

const BLOCKS: &str = "address, aside, center, dd, details, dialog, dt, fieldset, figcaption, figure, footer, form, \
    header, hgroup, legend, main, menu, nav, noscript, search, summary, textarea";
/// What is laid out apart from its neighbours, and so needs no space in the markup.
const APART: &str = "div, p, li, br, h1, h2, h3, h4, h5, h6, section, article, button, label, option, input, svg text, \
    a + a, a :is(td, th), :is(.flex, .inline-flex, .grid, .d-flex, [style*=flex], [style*=grid]) > *, .block, [style*=block]";
const MARKED: [(&str, &str, &str); 3] = [("sup", "^", ""), ("del, s, strike", "~~", "~~"), ("rt", "(", ")")];

pub fn of(dom: &Dom) -> Result<String> {
    let text = |text: &str| dom.tree.new_text(text);
    dom.select(BLOCKS).rename("div");
    dom.select("a:not([href])").rename("span");
    dom.select("a[title]").remove_attr("title");
    for field in dom.select("input:not([type=hidden i], [type=password i])").nodes() {
        let tick =
            field.is("[type=checkbox], [type=radio]").then(|| if field.has_attr("checked") { "☒" } else { "☐" });
        field.set_text(tick.map_or(field.attr_or("value", ""), Into::into));
    }
    for (selector, before, after) in MARKED {
        for node in dom.select(selector).nodes().iter().filter(|node| node.normalized_char_count() > 0) {
            node.prepend_child(&text(before));
            node.append_child(&text(after));
        }
    }
    for node in dom.select(APART).filter(":not(pre *, code *)").nodes() {
        node.insert_before(&text(" "));
        node.insert_after(&text(" "));
    }
    // Styles in another file usually part two such labels, as a name and its price.
    for label in dom.select("span + span[class], span[class] + span").filter(":not(pre *, code *)").nodes() {
        let is_word = |node: &NodeRef<'_>| node.is_element() && node.normalized_char_count() > 1;
        if is_word(label) && label.prev_sibling().as_ref().is_some_and(is_word) {
            label.insert_before(&text(" "));
        }
    }
    tables::make_plain(dom)?;
    Ok(plain(&dom.md(Some(&["head", "img"]))))
}

/// Without the escapes that would spoil an address, a name or a sum for a reader who is not a Markdown parser.
fn plain(markdown: &str) -> String {
    // Of each match, only the group is kept, if it has one.
    let pattern = r"(?x) (?s:```.*?```) | `[^`\n]*` | \\!\[
        | \\([_*~.!()\#+=>-] | \\\w) | \\.
        | (\[)\ | (\n\n)\n+
        | \ ?(?<link>\]\(\S+)
        | (?m:^\|(?<rule>(?:\ -+\ \|)+)$)";
    let tidied = |found: &Captures<'_>| match (found.name("link"), found.name("rule")) {
        (Some(link), _) => link.as_str().replace("&amp;", "&"),
        (_, Some(rule)) => format!("|{}", " --- |".repeat(rule.as_str().matches('|').count())),
        _ => found.iter().flatten().last().map(|kept| kept.as_str().to_owned()).unwrap_or_default(),
    };
    Regex::new(pattern).expect("a valid pattern").replace_all(markdown, tidied).trim().to_owned()
}
