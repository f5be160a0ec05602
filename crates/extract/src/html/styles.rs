//! What a page's styles do to its text. They set words apart, and they hide some, such as instructions to a model.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use dom_query::{Document as Dom, Matcher, NodeRef};
use regex::Regex;

const NEVER_SHOWN: &str = "script, style, template, title, iframe, noembed, noframes, img, datalist, rp, \
    audio, video, dialog:not([open]), svg :is(desc, defs, metadata, symbol), [hidden]:not([hidden=until-found]), \
    semantics:has(> annotation) > :not(annotation)";
const MAX_RULE_DEPTH: usize = 16;
const ZERO: &str = r"^0(\.0+)?[a-z%]*$";
const FAR_OFF: &str = r"^-\d{3,}";
/// A property, the values by which it hides, and the properties that show that the value has another purpose.
const HIDING: [(&str, &str, &[&str]); 12] = [
    ("display", "^none", &[]),
    ("visibility", "^(hidden|collapse)", &[]),
    ("color", "^transparent", &["background-clip", "-webkit-background-clip"]),
    ("opacity", ZERO, &["transform", "animation", "animation-name"]),
    ("font-size", r"^0(\.0+)?[a-z%]*$|^(1|0?\.\d+)(px|pt)", &[]),
    ("height", ZERO, &["padding-bottom", "padding-top", "min-height", "flex", "flex-grow"]),
    ("width", ZERO, &["min-width", "flex", "flex-grow"]),
    ("max-height", ZERO, &[]),
    ("left", FAR_OFF, &[]),
    ("top", FAR_OFF, &[]),
    ("text-indent", FAR_OFF, &[]),
    ("clip", r"^rect\(\s*[01]", &[]),
];
static VALUES: LazyLock<[Regex; 12]> = LazyLock::new(|| HIDING.map(|row| pattern(row.1)));
/// Tailwind's and Bootstrap's classes for showing at some width, whose rules may be in another file.
static RESPONSIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|\s)((max-)?(sm|md|lg|\d?xl):|d-(sm|md|lg|x?xl)-)(block|flex|grid|inline|table|contents)")
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

struct Declaration {
    property: String,
    value: String,
    hides: bool,
    is_important: bool,
}

struct Rule {
    selector: Matcher,
    /// How many ids, and how many classes and the like, it names.
    specificity: [usize; 2],
    declarations: Vec<Declaration>,
}

pub fn apply(dom: &Dom) {
    let sheets = dom.select("style:not([media=print], noscript *)");
    let rules: Vec<Rule> = sheets.nodes().iter().flat_map(|sheet| rules(&sheet.text())).collect();
    let boxes = boxes(dom, &rules);
    remove_hidden(dom, &rules);
    boxes.iter().for_each(|node| node.add_class("block"));
}

/// The inline elements that a rule lays out as boxes.
fn boxes<'a>(dom: &'a Dom, rules: &[Rule]) -> Vec<NodeRef<'a>> {
    let laid_out = |rule: &Rule| match rule.declarations.iter().rfind(|it| it.property == "display")?.value.as_str() {
        "flex" | "inline-flex" | "grid" => Some(dom.select_matcher(&rule.selector).children()),
        "block" | "table-cell" => Some(dom.select_matcher(&rule.selector)),
        _ => None,
    };
    rules.iter().filter_map(laid_out).flat_map(|found| found.nodes().to_vec()).collect()
}

fn remove_hidden(dom: &Dom, rules: &[Rule]) {
    let hiding = rules.iter().filter(|rule| rule.declarations.iter().any(|it| it.hides));
    let mut suspects: Vec<_> = hiding.flat_map(|rule| dom.select_matcher(&rule.selector).nodes().to_vec()).collect();
    suspects.extend(dom.select("[style]").nodes().iter().filter(|it| own_style(it).iter().any(|it| it.hides)));
    suspects.sort_by_key(|node| node.id);
    suspects.dedup_by_key(|node| node.id);
    let mut hidden = HashSet::new();
    suspects.retain(|node| {
        let is_open = !node.is("html, body") && !node.ancestors_it(None).any(|above| hidden.contains(&above.id));
        is_open && is_hidden(node, rules) && hidden.insert(node.id)
    });
    for node in suspects {
        // A cell that is only invisible still holds its column.
        let holds_column = node.is("td, th") && style(&node, rules).get("display") != Some(&true);
        if holds_column { node.remove_children() } else { node.remove_from_parent() }
    }
    dom.select(NEVER_SHOWN).filter(":not(html, body)").remove();

    // Some forums put all their content here, for readers like crab. Elsewhere nobody sees it.
    let unscripted = dom.select("body noscript");
    let length: usize = unscripted.nodes().iter().map(NodeRef::normalized_char_count).sum();
    if length < 200 || dom.root().normalized_char_count() > 2 * length {
        unscripted.remove();
    }
}

fn is_hidden(node: &NodeRef<'_>, rules: &[Rule]) -> bool {
    let own = style(node, rules);
    let mut hiding = HIDING.iter().filter(|(property, ..)| own.get(*property) == Some(&true));
    hiding.any(|&(property, _, excuses)| match property {
        "display" => !RESPONSIVE.is_match(&node.attr_or("class", "")),
        // These are inherited, and what is inside can set its own.
        "font-size" | "visibility" => {
            !node.descendants_it().any(|it| it.is_element() && style(&it, rules).get(property) == Some(&false))
        }
        _ => !excuses.iter().any(|excuse| own.contains_key(*excuse)),
    })
}

/// For each property that is set, whether the value that wins is one that hides.
fn style(node: &NodeRef<'_>, rules: &[Rule]) -> HashMap<String, bool> {
    let own = own_style(node);
    let matching = rules.iter().filter(|rule| node.is_match(&rule.selector));
    let sources = matching.map(|rule| (rule.specificity, &rule.declarations)).chain([([usize::MAX; 2], &own)]);
    let mut all: Vec<_> = sources.flat_map(|(rank, all)| all.iter().map(move |it| (rank, it))).collect();
    all.sort_by_key(|(rank, it)| (it.is_important, *rank));
    all.into_iter().map(|(_, it)| (it.property.clone(), it.hides)).collect()
}

fn own_style(node: &NodeRef<'_>) -> Vec<Declaration> {
    declarations(&node.attr_or("style", ""))
}

/// Only those that bear on hiding.
fn declarations(block: &str) -> Vec<Declaration> {
    let read = |(property, value): (&str, &str)| {
        let (property, plain) = (property.trim(), value.split('!').next().unwrap_or_default().trim());
        let hides = HIDING.iter().zip(&*VALUES).any(|(row, values)| row.0 == property && values.is_match(plain));
        let matters = HIDING.iter().any(|row| row.0 == property || row.2.contains(&property));
        matters.then(|| Declaration {
            property: property.into(),
            value: plain.into(),
            hides,
            is_important: value.contains('!'),
        })
    };
    block.to_lowercase().split(';').filter_map(|it| it.split_once(':')).filter_map(read).collect()
}

/// A rule that holds only for some screens can show, but cannot hide.
fn rules(sheet: &str) -> Vec<Rule> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)/\*.*?\*/"));
    let (sheet, mut open, mut rules) = (COMMENT.replace_all(sheet, ""), Vec::new(), Vec::new());
    for piece in sheet.split_inclusive(['{', '}']) {
        if open.len() > MAX_RULE_DEPTH {
            break;
        }
        let (block, next) = match piece.strip_suffix('{') {
            Some(start) => start.rsplit_once(';').map_or(("", Some(start)), |(block, next)| (block, Some(next))),
            None => (piece.trim_end_matches('}'), None),
        };
        let (conditions, selectors): (Vec<&str>, Vec<&str>) =
            open.iter().copied().partition(|it: &&str| it.starts_with('@'));
        let is_conditional = conditions.iter().any(|it| !it.starts_with("@layer"));
        let is_for_screens = !conditions.iter().any(|it| it.contains("keyframes") || it.ends_with(" print"));
        if let ([selectors], true) = (selectors.as_slice(), is_for_screens) {
            rules.extend(selectors.split(',').filter_map(|selector| {
                let mut declarations = declarations(block);
                declarations.retain(|it| !(it.hides && is_conditional));
                let specificity = [selector.matches('#').count(), selector.matches(['.', '[', ':']).count()];
                let selector = (!declarations.is_empty()).then(|| Matcher::new(selector.trim()).ok())??;
                Some(Rule { selector, specificity, declarations })
            }));
        }
        match next {
            Some(next) => open.push(next.trim()),
            None => drop(open.pop()),
        }
    }
    rules
}
