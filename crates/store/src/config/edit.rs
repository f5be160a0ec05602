//! Changes one value or list in `config.yaml`, and leaves every other character of the file as it is.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::Config;
use crate::workspace::files;

/// A YAML value and its bytes in the file. A mapping's children are its keys and values in turn.
#[derive(Default)]
struct Node {
    span: Range<usize>,
    /// Nothing for a collection, and empty for a null.
    text: Option<String>,
    children: Vec<Node>,
    is_flow: bool,
    is_mapping: bool,
}

impl Node {
    fn parse(yaml: &str) -> Result<Self> {
        let mut open = vec![Self::default()];
        for parsed in Parser::new_from_str(yaml) {
            let (event, span) = parsed?;
            let span = span.byte_range().unwrap_or_default();
            let mut node = match &event {
                Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                    let is_mapping = matches!(event, Event::MappingStart { .. });
                    open.push(Self { span, is_flow: *style == StructureStyle::Flow, is_mapping, ..Self::default() });
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    let mut node = open.pop().unwrap_or_default();
                    node.span.end = node.children.last().filter(|_| !node.is_flow).map_or(span.end, |it| it.span.end);
                    node
                }
                Event::Scalar { value, style, .. } => {
                    let is_null = matches!(style, ScalarStyle::Plain { .. }) && ["~", "null"].contains(&&**value);
                    Self {
                        span,
                        text: Some(if is_null { String::new() } else { value.to_string() }),
                        ..Self::default()
                    }
                }
                Event::Alias { .. } => Self { span, ..Self::default() },
                _ => continue,
            };
            let Some(parent) = open.last_mut() else { break };
            // A value that is left out has no place of its own, and belongs right after its key's colon.
            let is_left_out =
                node.is_null() && !matches!(yaml.get(node.span.clone()), Some("~" | "null" | "''" | "\"\""));
            if let Some(key) = parent.children.last().filter(|_| is_left_out) {
                let colon = yaml.get(key.span.end..).and_then(|rest| rest.find(':')).map_or(0, |at| at + 1);
                node.span = key.span.end + colon..key.span.end + colon;
            }
            parent.children.push(node);
        }
        Ok(open.pop().and_then(|stream| stream.children.into_iter().next()).unwrap_or_default())
    }

    fn is_null(&self) -> bool {
        self.text.as_deref() == Some("")
    }

    /// The deepest value on the way down `keys`, its key, and the keys that are missing under it.
    fn find<'k>(&self, key: Option<&Self>, keys: &'k [&'k str]) -> (&Self, Option<usize>, &'k [&'k str]) {
        let entry =
            keys.first().and_then(|name| self.children.chunks(2).find(|it| it[0].text.as_deref() == Some(name)));
        match entry {
            Some([key, value]) => value.find(Some(key), &keys[1..]),
            _ => (self, key.map(|key| key.span.start), keys),
        }
    }

    fn collect_values(&self, keys: &mut Vec<String>, found: &mut Vec<(Vec<String>, String)>) {
        found.extend(self.text.clone().map(|text| (keys.clone(), text)));
        for [key, value] in self.children.as_chunks().0.iter().filter(|_| self.is_mapping) {
            keys.push(key.text.clone().unwrap_or_default());
            value.collect_values(keys, found);
            keys.pop();
        }
    }

    fn items(&self) -> Vec<String> {
        let texts = std::iter::once(self).chain(&self.children).filter_map(|node| node.text.as_deref());
        texts.flat_map(|text| text.split(',')).map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect()
    }
}

/// The list under `keys`, which is empty if they are missing.
pub fn list(yaml: &str, keys: &[&str]) -> Result<Vec<String>> {
    let root = Node::parse(yaml)?;
    let (node, _, missing) = root.find(None, keys);
    Ok(if missing.is_empty() { node.items() } else { Vec::new() })
}

/// Removes the items that `drop` accepts from the list under `keys`, and adds `new`. Missing keys are made.
pub fn change_list(path: &Path, keys: &[&str], drop: impl Fn(&str) -> bool, new: &[String]) -> Result<()> {
    let change = |yaml: Option<&str>| changed(yaml.unwrap_or_default(), keys, &drop, new).map(Some);
    files::update(path, change).with_context(|| format!("cannot change {} in {}", keys.join("."), path.display()))
}

/// Every value that is not in a list, with the keys that lead to it.
pub fn values(yaml: &str) -> Result<Vec<(Vec<String>, String)>> {
    let mut found = Vec::new();
    Node::parse(yaml)?.collect_values(&mut Vec::new(), &mut found);
    Ok(found)
}

/// Sets the value under `keys`. Missing keys are made.
pub fn set(path: &Path, keys: &[&str], value: &str) -> Result<()> {
    files::update(path, |yaml| with_value(yaml.unwrap_or_default(), keys, value).map(Some))
}

/// What [`set`] would make of the file.
pub fn with_value(yaml: &str, keys: &[&str], value: &str) -> Result<String> {
    let change = || {
        let root = Node::parse(yaml)?;
        match root.find(None, keys) {
            (node, _, []) if node.text.as_deref() == Some(value) => Ok(yaml.to_owned()),
            (node, _, []) if !node.children.is_empty() => changed(yaml, keys, &|_| true, &[value.into()]),
            _ => checked(apply(yaml, put(yaml, &root, keys, scalar(value))), |result| {
                Node::parse(result).is_ok_and(|root| root.find(None, keys).0.text.as_deref() == Some(value))
            }),
        }
    };
    change().with_context(|| format!("cannot set {} in config.yaml", keys.join(".")))
}

type Edit = (Range<usize>, String);

fn changed(yaml: &str, keys: &[&str], drop: &dyn Fn(&str) -> bool, new: &[String]) -> Result<String> {
    let mut wanted = list(yaml, keys)?;
    wanted.retain(|item| !drop(item));
    wanted.extend_from_slice(new);
    let root = Node::parse(yaml)?;
    let (node, _, missing) = root.find(None, keys);
    let (newline, start) = (newline(yaml), |at| line_start(yaml, at));
    let edits = match (missing, node.children.last()) {
        ([], Some(last)) if start(node.span.start) != start(last.span.start) || !node.is_flow => {
            // An item to a line, each of which may have a comment.
            let dropped = node.children.iter().filter(|item| item.text.as_deref().is_some_and(drop));
            let removals = dropped.map(|item| {
                (start(item.span.start).saturating_sub(newline.len())..line_end(yaml, item.span.end), String::new())
            });
            let lead = yaml.get(start(last.span.start)..last.span.start).unwrap_or_default();
            let (at, comma) = if node.is_flow { (node.span.start, ",") } else { (last.span.end, "") };
            let lines = new.iter().map(|item| format!("{newline}{lead}{}{comma}", scalar(item)));
            removals.chain([insert(line_end(yaml, at), lines.collect())]).collect()
        }
        _ => {
            let items: Vec<String> = wanted.iter().map(|item| scalar(item)).collect();
            put(yaml, &root, keys, format!("[{}]", items.join(", ")))
        }
    };
    wanted.sort();
    checked(apply(yaml, edits), |result| {
        let mut found = list(result, keys).unwrap_or_default();
        found.sort();
        found == wanted
    })
}

/// The edits that put one line's worth of YAML under `keys`, in place of what is there.
fn put(yaml: &str, root: &Node, keys: &[&str], value: String) -> Vec<Edit> {
    let (node, key, missing) = root.find(None, keys);
    let nested = |keys: &[&str]| keys.iter().rev().fold(value.clone(), |value, key| format!("{{ {key}: {value} }}"));
    let is_in_flow = (0..keys.len() - missing.len()).any(|depth| root.find(None, &keys[..depth]).0.is_flow);
    match missing {
        [first, rest @ ..] if node.is_flow => vec![insert(node.span.start + 1, format!(" {first}: {},", nested(rest)))],
        _ if missing.is_empty() || (is_in_flow && node.children.is_empty()) => {
            vec![(node.span.clone(), format!("{}{}", if node.span.is_empty() { " " } else { "" }, nested(missing)))]
        }
        _ => {
            let (newline, column) = (newline(yaml), |at: usize| at - line_start(yaml, at));
            let indent = node.children.first().map(|it| column(it.span.start)).or(key.map(|key| column(key) + 2));
            let lines = missing.iter().zip((indent.unwrap_or(0)..).step_by(2));
            let lines: String = lines.map(|(key, indent)| format!("{newline}{}{key}:", " ".repeat(indent))).collect();
            let at = if key.is_some() { line_end(yaml, node.span.end) } else { yaml.trim_end().len() };
            let null = (key.is_some() && node.children.is_empty()).then(|| (node.span.clone(), String::new()));
            null.into_iter().chain([insert(at, format!("{lines} {value}"))]).collect()
        }
    }
}

fn apply(yaml: &str, mut edits: Vec<Edit>) -> String {
    let mut result = yaml.to_owned();
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    edits.into_iter().rev().for_each(|(span, text)| result.replace_range(span, &text));
    result
}

fn checked(result: String, is_as_wanted: impl Fn(&str) -> bool) -> Result<String> {
    ensure!(is_as_wanted(&result), "it is laid out in an unusual way; please change it by hand");
    Config::parse(&result, |_| Ok(Default::default()))?;
    Ok(result)
}

fn insert(at: usize, text: String) -> Edit {
    (at..at, text)
}

fn newline(yaml: &str) -> &'static str {
    if yaml.contains("\r\n") { "\r\n" } else { "\n" }
}

fn line_start(yaml: &str, at: usize) -> usize {
    yaml.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1)
}

fn line_end(yaml: &str, at: usize) -> usize {
    at + yaml.get(at..).map_or(0, |rest| rest.find(['\r', '\n']).unwrap_or(rest.len()))
}

fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|character| character.is_ascii_alphanumeric());
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::changed;

    #[test]
    fn only_the_list_changes() {
        let cases = [
            ("# é\n", "# é\nchannels:\n  nostr:\n    owners: [new]\n"),
            ("timezone: UTC # z", "timezone: UTC # z\nchannels:\n  nostr:\n    owners: [new]"),
            ("channels: # c\n#  x\n", "channels: # c\n  nostr:\n    owners: [new]\n#  x\n"),
            ("channels:\r\n    nostr:\r\n", "channels:\r\n    nostr:\r\n      owners: [new]\r\n"),
            (
                "channels:\n  nostr:\n   relays:\n   - a # é\n\ntimezone: UTC\n",
                "channels:\n  nostr:\n   relays:\n   - a # é\n   owners: [new]\n\ntimezone: UTC\n",
            ),
            ("channels:\n  nostr:\n    owners: # c\n", "channels:\n  nostr:\n    owners: [new] # c\n"),
            ("channels:\n  nostr:\n    owners: a, old # c\n", "channels:\n  nostr:\n    owners: [a, new] # c\n"),
            ("channels:\n  nostr:\n    owners: [old, 'a'] # c\n", "channels:\n  nostr:\n    owners: [a, new] # c\n"),
            (
                "channels:\n  nostr:\n    owners:\n      - a # é\n      - \"old\" # gone\n",
                "channels:\n  nostr:\n    owners:\n      - a # é\n      - new\n",
            ),
            (
                "channels:\n  nostr:\n    owners: [\n      old,\n      a # é\n    ]\n",
                "channels:\n  nostr:\n    owners: [\n      new,\n      a # é\n    ]\n",
            ),
            ("channels: { nostr: { relays: [a] } }", "channels: { nostr: { owners: [new], relays: [a] } }"),
            ("channels: { nostr: null }", "channels: { nostr: { owners: [new] } }"),
            ("channels: {}", "channels: { nostr: { owners: [new] },}"),
        ];
        for (before, after) in cases {
            let result = changed(before, &["channels", "nostr", "owners"], &|item| item == "old", &["new".into()]);
            assert_eq!(result.map_err(|error| format!("{before}: {error:#}")).unwrap(), after);
        }
    }
}
