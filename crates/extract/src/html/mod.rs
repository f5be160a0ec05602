//! A page as Markdown: all that a reader would see, and nothing else.

mod markdown;
mod parse;
mod streamed;
mod styles;
mod tables;

use anyhow::{Result, ensure};
use crab_store::document::Document;
use crab_store::text;
use dom_query::Document as Dom;
use url::Url;

/// A page with scripts and less text than this has probably not shown its content yet.
const SHELL_CHARACTERS: usize = 40;
/// More than this around a page's main part would fill a small model's first reading.
const LONG_SURROUNDINGS: usize = 1000;

pub fn read(html: &str, address: Option<&str>) -> Result<Document> {
    let dom = parse::parse(html)?;
    let title = text::one_line(&dom.select_single("title:not(svg title)").text());
    let has_scripts = dom.select("script:not([type*=json])").exists();
    resolve_links(&dom, address);
    streamed::assemble(&dom);
    styles::apply(&dom);
    put_content_first(&dom);
    let text = markdown::of(&dom)?;
    ensure!(!(text.is_empty() && has_scripts), "the page shows no text without JavaScript, which crab does not run");
    let is_shell = has_scripts && text.chars().count() < SHELL_CHARACTERS;
    let gaps = is_shell.then(|| "its JavaScript, which crab does not run, may add more".into()).into_iter().collect();
    Ok(Document { title: Some(title).filter(|title| !title.is_empty()), text, gaps })
}

/// For HTML that was made from another kind of document.
pub fn to_markdown(html: &str) -> Result<String> {
    markdown::of(&parse::parse(html)?)
}

fn resolve_links(dom: &Dom, address: Option<&str>) {
    let own = address.and_then(|address| Url::parse(address).ok());
    let stated = dom.select_single("base[href]").attr("href");
    let base = stated.and_then(|base| Url::options().base_url(own.as_ref()).parse(&base).ok()).or(own);
    for link in dom.select("a[href]").nodes() {
        let written = link.attr_or("href", "");
        match Url::options().base_url(base.as_ref()).parse(&written) {
            Ok(url) if !written.starts_with('#') && !["javascript", "data"].contains(&url.scheme()) => {
                link.set_attr("href", url.as_str());
            }
            _ => link.remove_attr("href"),
        }
    }
}

/// Menus are moved and not dropped, since any guess at what is the article loses some pages' content.
fn put_content_first(dom: &Dom) {
    let Some(body) = dom.body() else { return };
    let (main, length) = (dom.select("body :is(main, [role=main])"), body.normalized_char_count());
    if let Some(main) = main.nodes().first().filter(|main| length > main.normalized_char_count() + LONG_SURROUNDINGS) {
        body.prepend_child(main);
    }
    for menu in dom.select("body :is(nav, [role=navigation]):not(td *, li *)").nodes() {
        body.append_child(menu);
    }
}
