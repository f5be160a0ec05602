//! Joining two copies of one log, such as a sync tool leaves, so that nothing is lost and nothing forgotten returns.

use std::collections::HashMap;

use serde_json::Value;

use super::jsonl;
use crate::text::BLANK;

pub struct Union {
    pub bytes: Vec<u8>,
    /// Each copy had lines that the other lacked.
    pub is_fork: bool,
}

struct Line<'a> {
    bytes: &'a [u8],
    /// With the number of lines before it that have the same.
    identity: (String, usize),
    kind: String,
    blanks: usize,
}

fn lines(bytes: &[u8]) -> Vec<Line<'_>> {
    let mut counts = HashMap::<String, usize>::new();
    let lines = jsonl::lines(bytes).filter_map(|line| {
        let (text, mut value) = (String::from_utf8_lossy(line), serde_json::from_slice::<Value>(line).ok());
        let name = match &mut value {
            Some(value) => {
                // One time can be written in several ways.
                if let Some(Value::String(time)) = value.get_mut("time") {
                    *time = time.parse::<jiff::Timestamp>().map(|time| time.to_string()).unwrap_or_default();
                }
                jsonl::identity(value)
            }
            None => jsonl::is_whole(line).then(|| text.to_string())?,
        };
        let count = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        let kind = value.and_then(|value| value["type"].as_str().map(String::from)).unwrap_or_default();
        Some(Line { bytes: line, identity: (name, count), kind, blanks: text.matches(BLANK).count() })
    });
    lines.collect()
}

/// What it means that a copy lacks a line although it has later ones.
#[derive(Clone, Copy, Default)]
pub struct Gaps {
    /// Lines of these types were taken out by forgetting.
    pub erased: &'static [&'static str],
    /// Whatever `base` lacks or has otherwise is meant, and only its end may be missing.
    pub is_base_meant: bool,
}

/// The lines of `base`, then those that only `other` has. Of two forms of a line, the more forgotten one stays.
pub fn union(base: &[u8], other: &[u8], gaps: Gaps) -> Union {
    let (base, other) = (lines(base), lines(other));
    let [in_base, in_other] =
        [&base, &other].map(|lines| lines.iter().map(|line| (&line.identity, line)).collect::<HashMap<_, _>>());
    let twin = |line: &Line<'_>| in_other.get(&line.identity).copied();
    let is_erasable = |line: &Line<'_>| gaps.erased.contains(&line.kind.as_str());
    let shared_end = base.iter().rposition(|line| twin(line).is_some()).unwrap_or_default();
    let kept = base.iter().enumerate().filter_map(|(at, line)| match twin(line) {
        Some(twin) => Some(if twin.blanks > line.blanks && !gaps.is_base_meant { twin } else { line }),
        None => (at >= shared_end || !is_erasable(line)).then_some(line),
    });
    let kept: Vec<&Line<'_>> = kept.collect();
    let shared_end = other.iter().rposition(|line| in_base.contains_key(&line.identity)).unwrap_or_default();
    let added = other.iter().enumerate().filter(|(at, line)| {
        !in_base.contains_key(&line.identity) && (*at >= shared_end || !(gaps.is_base_meant || is_erasable(line)))
    });
    let added: Vec<&Line<'_>> = added.map(|(_, line)| line).collect();

    let is_fork = !added.is_empty() && kept.iter().any(|line| twin(line).is_none());
    // A copy that lost its first line gets the other's.
    let (head, rest): (Vec<_>, Vec<_>) =
        kept.into_iter().chain(added).partition(|it| it.bytes.starts_with(b"{\"format\""));
    let whole = head.into_iter().take(1).chain(rest).flat_map(|line| [line.bytes.trim_ascii_end(), b"\n"]);
    Union { bytes: whole.collect::<Vec<_>>().concat(), is_fork }
}
