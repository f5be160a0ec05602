//! Changes one value or list in `config.yaml`, and leaves the rest of the file as it is.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use yaml_edit::{Mapping, Sequence, YamlFile, YamlNode};

use super::{Config, lenient};
use crate::workspace::files;

const UNUSUAL: &str = "it is laid out in an unusual way; please change it by hand";

fn read(yaml: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str::<Option<Value>>(yaml).map_err(|error| super::explain(&error))?.unwrap_or_default())
}

fn under<'a>(root: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().fold(root, |value, key| &value[key])
}

fn text_of(node: &YamlNode) -> Option<String> {
    node.as_scalar().map(|scalar| scalar.as_string())
}

/// The list under `keys`, which is empty if they are missing.
pub fn list(yaml: &str, keys: &[&str]) -> Result<Vec<String>> {
    let root = read(yaml)?;
    let value = under(&root, keys);
    let Some(items) = value.as_array() else { return Ok(lenient::list(value)?) };
    Ok(items.iter().map(lenient::list).collect::<Result<Vec<_>, _>>()?.concat())
}

/// Every value that is not in a list, with the keys that lead to it. The file need not be a valid configuration.
pub fn values(yaml: &str) -> Result<Vec<(Vec<String>, String)>> {
    fn collect(mapping: &Mapping, keys: &[String], found: &mut Vec<(Vec<String>, String)>) {
        for (key, value) in mapping.iter() {
            let keys = [keys, &[text_of(&key).unwrap_or_default()]].concat();
            value.as_mapping().inspect(|inner| collect(inner, &keys, found));
            found.extend(text_of(&value).map(|text| (keys, text)));
        }
    }
    let mut found = Vec::new();
    yaml.parse::<YamlFile>()?.document().and_then(|it| it.as_mapping()).inspect(|root| collect(root, &[], &mut found));
    Ok(found)
}

/// Removes the items that `drop` accepts from the list under `keys`, and adds `new`. Missing keys are made.
pub fn change_list(path: &Path, keys: &[&str], drop: impl Fn(&str) -> bool, new: &[String]) -> Result<()> {
    let change = |yaml: Option<&str>| changed(yaml.unwrap_or_default(), keys, &drop, new).map(Some);
    files::update(path, change).with_context(|| format!("cannot change {} in {}", keys.join("."), path.display()))
}

/// Sets the value under `keys`. Missing keys are made.
pub fn set(path: &Path, keys: &[&str], value: &str) -> Result<()> {
    files::update(path, |yaml| with_value(yaml.unwrap_or_default(), keys, value).map(Some))
}

/// What [`set`] would make of the file.
pub fn with_value(yaml: &str, keys: &[&str], value: &str) -> Result<String> {
    let change = || match under(&read(yaml)?, keys) {
        old if old == value => Ok(yaml.to_owned()),
        Value::Array(_) => changed(yaml, keys, &|_| true, &[value.into()]),
        _ => {
            let result = edited(yaml, keys, |parent, key| parent.set(key, value))?;
            ensure!(under(&read(&result)?, keys) == value, UNUSUAL);
            Ok(result)
        }
    };
    change().with_context(|| format!("cannot set {} in config.yaml", keys.join(".")))
}

fn changed(yaml: &str, keys: &[&str], drop: &dyn Fn(&str) -> bool, new: &[String]) -> Result<String> {
    let mut wanted = list(yaml, keys)?;
    wanted.retain(|item| !drop(item));
    wanted.extend_from_slice(new);
    let result = edited(yaml, keys, |parent, key| match parent.get_sequence(key) {
        // Item by item, since each may have a comment.
        Some(items) if !wanted.is_empty() => {
            let old = 0..items.len();
            new.iter().for_each(|item| items.push(item.as_str()));
            for at in old.rev().filter(|at| items.get(*at).as_ref().and_then(text_of).is_some_and(|it| drop(&it))) {
                items.remove(at);
            }
        }
        _ => {
            let items = Sequence::new_flow();
            wanted.iter().for_each(|item| items.push(item.as_str()));
            parent.set(key, items);
        }
    })?;
    ensure!(list(&result, keys)? == wanted, UNUSUAL);
    Ok(result)
}

/// `edit` is given the last key, and the mapping that holds it. Fails if any other setting would change.
fn edited(yaml: &str, keys: &[&str], edit: impl FnOnce(&Mapping, &str)) -> Result<String> {
    let (file, (last, parents)) = (yaml.parse::<YamlFile>()?, keys.split_last().context("no key was given")?);
    let mut mapping = file.ensure_document().as_mapping().context(UNUSUAL)?;
    let mut expected = read(yaml)?;
    let mut place = &mut expected;
    for key in parents {
        ensure!(place.is_null() || place.is_object(), UNUSUAL);
        if mapping.get_mapping(*key).is_none() {
            mapping.set(*key, Mapping::new());
        }
        (mapping, place) = (mapping.get_mapping(*key).context(UNUSUAL)?, &mut place[key]);
    }
    ensure!(place.is_null() || place.is_object(), UNUSUAL);
    edit(&mapping, last);
    let result = file.to_string();
    let found = read(&result).context(UNUSUAL)?;
    place[last] = under(&found, keys).clone();
    ensure!(found == expected, UNUSUAL);
    Config::without_channels(&result)?;
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::changed;

    #[test]
    fn only_the_list_changes() {
        let cases = [
            ("# é\n", "# é\nchannels:\n  nostr:\n    owners: [new]\n"),
            ("timezone: UTC # z", "timezone: UTC # z\nchannels:\n  nostr:\n    owners: [new]\n"),
            ("channels: # c\n#  x\n", "channels: # c\n  nostr:\n    owners: [new]\n#  x\n"),
            ("channels:\r\n    nostr:\r\n", "channels:\r\n    nostr:\r\n      owners: [new]\r\n"),
            (
                "channels:\n  nostr:\n   relays:\n   - a # é\n\ntimezone: UTC\n",
                "channels:\n  nostr:\n   relays:\n   - a # é\n   owners: [new]\n\ntimezone: UTC\n",
            ),
            ("channels:\n  nostr:\n    owners: # c\n", "channels:\n  nostr:\n    owners: [new] # c\n"),
            ("channels:\n  nostr:\n    owners: a, old # c\n", "channels:\n  nostr:\n    owners: [a, new] # c\n"),
            ("channels:\n  nostr:\n    owners: [old, 'a'] # c\n", "channels:\n  nostr:\n    owners: ['a', new] # c\n"),
            (
                "channels:\n  nostr:\n    owners:\n      - a # é\n      - \"old\" # gone\n",
                "channels:\n  nostr:\n    owners:\n      - a # é\n      - new\n",
            ),
            (
                "channels:\n  nostr:\n    owners: [\n      old,\n      a # é\n    ]\n",
                "channels:\n  nostr:\n    owners: [\n      a # é\n    , new]\n",
            ),
            ("channels: { nostr: { relays: [a] } }", "channels: { nostr: { relays: [a], owners: [new] } }"),
            ("channels: { nostr: null }", "channels: { nostr: {owners: [new]} }"),
            ("channels: {}", "channels: {nostr: {owners: [new]}}"),
        ];
        for (before, after) in cases {
            let result = changed(before, &["channels", "nostr", "owners"], &|item| item == "old", &["new".into()]);
            assert_eq!(result.map_err(|error| format!("{before}: {error:#}")).unwrap(), after);
        }
    }
}
