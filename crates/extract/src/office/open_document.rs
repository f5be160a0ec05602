//! OpenDocument text and slides as HTML, which they resemble element for element.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use crab_store::document::DAMAGED;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

/// Tracked deletions are kept under the first.
const UNSEEN: &str = "text:tracked-changes text:note-citation table:covered-table-cell office:binary-data office:forms \
    svg:title svg:desc dc:creator dc:date meta:creator-initials meta:date-string text:page-number text:page-count";
const ASIDES: [&str; 2] = ["text:note", "office:annotation"];
const ELEMENTS: [(&str, &str, &str); 11] = [
    ("text:p", "<div>", "</div>"),
    ("text:list-header", "<div>", "</div>"),
    ("text:note", " (Note:", ") "),
    ("office:annotation", " (Comment:", ") "),
    ("text:line-break", "<br>", ""),
    ("text:s", " ", ""),
    ("text:tab", " ", ""),
    ("text:number", "", " "),
    ("text:ruby-text", "(", ")"),
    ("table:table", "<table>", "</table>"),
    ("table:table-row", "<tr>", "</tr>"),
];

#[derive(Default)]
struct Writer {
    html: String,
    /// Each open element's name, and the HTML that ends it.
    open: Vec<(String, String)>,
    /// The style whose definition is being read.
    defined: String,
    hidden: HashSet<String>,
    raised: HashSet<String>,
    /// The list styles and levels that have numbers, and the last number of each.
    numbered: HashMap<(String, usize), usize>,
    lists: Vec<String>,
}

/// `styles` also holds the headers and footers.
pub fn to_html(styles: &str, content: &str) -> Result<String> {
    let mut writer = Writer::default();
    [styles, content].iter().try_for_each(|xml| writer.write(xml)).context(DAMAGED)?;
    Ok(writer.html)
}

fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    element.try_get_attribute(name).ok().flatten().map(|it| it.value.replace('"', "&quot;")).unwrap_or_default()
}

impl Writer {
    fn write(&mut self, xml: &str) -> Result<()> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        // Each part has automatic styles of its own, under the same names.
        (self.hidden, self.raised) = Default::default();
        loop {
            let is_shown = self.is_within(&[
                "office:body",
                "style:header",
                "style:footer",
                "style:header-first",
                "style:footer-first",
            ]);
            match reader.read_event()? {
                Event::Start(element) => {
                    let name = element.name().0.to_owned();
                    if crab_store::text::is_among(&name, UNSEEN)
                        || self.hidden.contains(&attribute(&element, "text:style-name"))
                    {
                        reader.read_to_end(element.name())?;
                        continue;
                    }
                    self.note_style(&element);
                    let (start, end) = if is_shown { self.tags(&element) } else { Default::default() };
                    self.html += &start;
                    self.open.push((name, end));
                }
                Event::End(element) => {
                    self.html += &self.open.pop().unwrap_or_default().1;
                    self.lists.pop_if(|_| element.name().0 == "text:list");
                }
                // XML's escapes are also HTML's.
                Event::Text(text) if is_shown => self.html += &text,
                Event::GeneralRef(name) if is_shown => self.html += &format!("&{};", &*name),
                Event::Eof => break,
                _ => {}
            }
        }
        ensure!(self.open.is_empty());
        Ok(())
    }

    fn is_within(&self, names: &[&str]) -> bool {
        self.open.iter().any(|(name, _)| names.contains(&name.as_str()))
    }

    fn note_style(&mut self, element: &BytesStart<'_>) {
        let value = |name| attribute(element, name);
        match element.name().0 {
            "style:style" | "text:list-style" => self.defined = value("style:name"),
            "text:list-level-style-number" if !value("style:num-format").is_empty() => {
                self.numbered.insert((self.defined.clone(), value("text:level").parse().unwrap_or(1)), 0);
            }
            "style:text-properties" if self.is_within(&["style:style"]) && !self.defined.is_empty() => {
                self.hidden.extend((value("text:display") == "none").then(|| self.defined.clone()));
                self.raised.extend(value("style:text-position").starts_with("super").then(|| self.defined.clone()));
            }
            _ => {}
        }
    }

    fn tags(&mut self, element: &BytesStart<'_>) -> (String, String) {
        let value = |name| attribute(element, name);
        let number = |name| value(name).parse::<usize>().unwrap_or(1);
        let pair = |name: &str, attributes: String| (format!("<{name} {attributes}>"), format!("</{name}>"));
        match element.name().0 {
            "text:p" | "text:h" if self.is_within(&ASIDES) => (" ".into(), String::new()),
            "text:h" => pair(&format!("h{}", number("text:outline-level").clamp(1, 6)), String::new()),
            "text:a" => pair("a", format!("href=\"{}\"", value("xlink:href"))),
            "text:span" if self.raised.contains(&value("text:style-name")) => pair("sup", String::new()),
            "table:table-cell" => {
                let spans = format!(
                    "colspan={} rowspan={}",
                    number("table:number-columns-spanned"),
                    number("table:number-rows-spanned")
                );
                (format!("<td {spans}>"), "<td>".repeat(number("table:number-columns-repeated").clamp(1, 64) - 1))
            }
            "text:list" => {
                let own = Some(value("text:style-name")).filter(|style| !style.is_empty());
                self.lists.push(own.or(self.lists.last().cloned()).unwrap_or_default());
                let goes_on = value("text:continue-numbering") == "true" || !value("text:continue-list").is_empty();
                let last = self.last_number().map(|last| *last = if goes_on { *last } else { 0 });
                pair(if last.is_some() { "ol" } else { "ul" }, String::new())
            }
            "text:list-item" => {
                let Some(last) = self.last_number() else { return pair("li", String::new()) };
                *last = value("text:start-value").parse().unwrap_or(last.saturating_add(1));
                pair("li", format!("value={last}"))
            }
            name => {
                ELEMENTS.iter().find(|row| row.0 == name).map(|row| (row.1.into(), row.2.into())).unwrap_or_default()
            }
        }
    }

    fn last_number(&mut self) -> Option<&mut usize> {
        self.numbered.get_mut(&(self.lists.last()?.clone(), self.lists.len()))
    }
}
