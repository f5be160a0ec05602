//! A page as Markdown, without what a reader would not see: that is where instructions to a model are hidden.

use dom_query::{Document as Dom, Selection};
use dom_smoothie::{Config, Readability, TextMode};
use regex::Regex;

const NEVER_SHOWN: &str =
    "script, style, template, noscript, iframe, svg, [hidden], [aria-hidden=true], input[type=hidden]";
const HIDING: &str = r"(?ix) (?:^|[;\s]) (?:
      display \s*:\s* none | visibility \s*:\s* (?:hidden|collapse) | color \s*:\s* transparent
    | (?:opacity|font-size|max-height|height|width) \s*:\s* 0 (?:\.0+)? [a-z%]* \s* (?:;|!|$)
    | font-size \s*:\s* (?:1|0?\.\d+) (?:px|pt) | (?:left|top|text-indent) \s*:\s* -\d{3,} | clip \s*:\s* rect\(\s*[01] )";

/// Its title and its text.
pub fn read(html: &str, address: Option<&str>) -> (Option<String>, String) {
    let dom = Dom::from(html);
    remove_hidden(&dom);
    let title = Some(crate::text::one_line(&dom.select("title").text())).filter(|title| !title.is_empty());
    let whole = dom.md(Some(&["head", "img"])).to_string();
    let config = Config { text_mode: TextMode::Markdown, ..Config::default() };
    let article = Readability::with_document(dom, address, Some(config)).and_then(|mut page| page.parse());
    // A page of listings or figures has no article to find.
    let article =
        article.ok().map(|article| article.text_content.to_string()).filter(|text| text.len() * 5 >= whole.len());
    let escapes = Regex::new(r"\\([.!()#+{}|-])").expect("a valid pattern");
    (title, escapes.replace_all(&article.unwrap_or(whole), "$1").into_owned())
}

fn remove_hidden(dom: &Dom) {
    let hiding = Regex::new(HIDING).expect("a valid pattern");
    let remove = |found: Selection<'_>| found.filter(":not(html, body)").remove();
    // Rules under @media hold only for some screens.
    let conditional = Regex::new(r"(?s)/\*.*?\*/|@[^{;]*\{(?:[^{}]*\{[^{}]*\})*[^{}]*\}").expect("a valid pattern");
    let sheet = dom.select("style").text();
    for (selector, declarations) in
        conditional.replace_all(&sheet, "").split('}').filter_map(|rule| rule.split_once('{'))
    {
        if hiding.is_match(declarations) {
            selector.split(',').filter_map(|one| dom.try_select(one.trim())).for_each(remove);
        }
    }
    dom.select("[style]").iter().filter(|it| hiding.is_match(&it.attr_or("style", ""))).for_each(remove);
    remove(dom.select(NEVER_SHOWN));
    remove(dom.select("img"));
    dom.select("a[title]").remove_attr("title");
}
