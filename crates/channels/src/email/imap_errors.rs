//! An IMAP failure as a sentence. The library gives the server's words only inside a dump of its own types.

use std::sync::LazyLock;

use regex::Regex;

/// What a cause holds, and what to say in its place. A dump of an answer may hold a stranger's mail.
const CAUSES: [(&str, &str); 5] = [
    (" during parsing of ", "the server's answer is not IMAP"),
    ("corrupt message of type", "the server does not speak TLS on that port; for STARTTLS, write imap://"),
    ("close_notify", "the server closed the connection"),
    ("info: None", "the server refused, and gave no reason"),
    ("information: None", "the server refused, and gave no reason"),
];

pub fn in_words(error: &anyhow::Error) -> String {
    static SAID: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"info(?:rmation)?: Some\((".*")\)"#).expect("a valid pattern"));
    let reword = |cause: String| match CAUSES.iter().find(|(mark, _)| cause.contains(mark)) {
        Some((_, words)) => (*words).into(),
        None => SAID.captures(&cause).map_or_else(
            || cause.clone(),
            |said| {
                format!("the server says: {}", serde_json::from_str(&said[1]).unwrap_or_else(|_| said[1].to_owned()))
            },
        ),
    };
    // The library's error for input and output only repeats its source.
    let causes = error.chain().filter(|cause| !matches!(cause.downcast_ref(), Some(async_imap::error::Error::Io(_))));
    causes.map(|cause| reword(cause.to_string())).collect::<Vec<_>>().join(": ")
}
