//! How a wrong setting is reported.

/// A fault in the configuration or the command line. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// The parser's own rendering quotes the file, which may hold a pasted secret.
pub fn explain(error: &serde_saphyr::Error) -> UsageError {
    UsageError(match error.without_snippet() {
        serde_saphyr::Error::SerdeUnknownField { field, expected, location } => {
            format!("line {}: unknown key `{field}`{}", location.line(), suggest(field, expected.iter().copied()))
        }
        other => other.to_string(),
    })
}

/// "; did you mean `x`?", for the known name nearest to a mistyped one, if any is near.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), name);
    let nearest =
        known.into_iter().filter(|name| likeness(name) > 0.75).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
