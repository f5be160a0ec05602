//! Where secrets come from, and how they are kept out of everything that is stored or shown.

pub mod keychain;
mod prose;
mod source;

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::util::{captures::Captures, syntax};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

pub use source::{SecretSource, credential, credentials_folder};

pub const MASK: &str = "[secret removed]";

/// Every command compiles these, which takes several times as long with Unicode classes or the optional engines.
fn pattern(pattern: &str) -> Regex {
    let config = Regex::config().auto_prefilter(false).onepass(false).dfa(false);
    Regex::builder()
        .configure(config)
        .syntax(syntax::Config::new().utf8(false))
        .build(pattern)
        .expect("a valid pattern")
}

/// Credentials that are known by their shape.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----[[:ascii:]]*?-----END[A-Z\ ]*PRIVATE\ KEY-----
        | \b(?: (?:nsec|ncryptsec)1[a-z0-9]{50,}
              | (?:sk|rk)[-_][A-Za-z0-9_-]*[0-9][A-Za-z0-9_-]{15,}
              | (?:gsk|hf|npm|gh[pousr]|github_pat)_[A-Za-z0-9_]{30,}
              | (?:xox[abprs]|glpat)-[A-Za-z0-9_-]{16,}
              | AIza[A-Za-z0-9_-]{30,}
              | (?i:crab)[-\ ]?[0-9]{5}[-\ ]?[0-9]{5}
              | (?:AKIA|ASIA)[A-Z0-9]{16}
              | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,} )
        | [0-9]{8,10}:[A-Za-z0-9_-]{35}",
    )
});

/// Credentials that are known by the words before them: "my wifi password is …", `user:…@host`.
static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          (?i: \b(?:password|passwd|passphrase|passcode|passwort|senha|mot\ de\ passe|(?<pin>pin(?:\ code)?)|api[\ _-]?key|token)\b
                 (?:\ (?:for|to|of|on|at)(?:\ [[:graph:]]+){1,4}?)?
                 (?:\ (?:is|was|ist|est)(?:\ now)?:?\ |\ ?[:=]\ ?) ) (?<value>[^\ \t\r\n]{4,})
        | ://[^\ \t\r\n/:@]+:(?<login>[^\ \t\r\n/@]+)@",
    )
});

/// Replaces the configured secrets, and anything else that is recognisably a credential.
#[derive(Clone, Default)]
pub struct Masker {
    configured: Vec<SecretString>,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        // Local servers take placeholder keys such as "none", which are ordinary words.
        Self { configured: secrets.into_iter().filter(|secret| secret.expose_secret().len() >= 8).collect() }
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_if(text, looks_chosen)
    }

    /// For what the owner says, and for notes. It also takes a word that only looks like a password, which in
    /// code, a page or a tool's output is too often something else.
    pub fn mask_prose(&self, text: &str) -> String {
        let mut text = self.mask(text);
        for password in prose::passwords(&text).into_iter().rev() {
            text.replace_range(password, MASK);
        }
        text
    }

    /// For scripts and their manuals, in which `token = args.token` gives nothing away.
    pub fn mask_code(&self, code: &str) -> String {
        self.mask_if(code, |value| value.contains(char::is_numeric) && !value.contains(['$', '(', '[', '{', '<']))
    }

    fn mask_if(&self, text: &str, is_secret: fn(&str) -> bool) -> String {
        let text =
            self.configured.iter().fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), MASK));
        let text =
            masked(&text, ANNOUNCED.captures_iter(&text).filter_map(|found| announced(&text, &found, is_secret)));
        masked(&text, TOKENS.find_iter(&text).map(|found| found.range()))
    }

    pub fn mask_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, item)| (name, self.mask_json(item))).collect(),
            other => other,
        }
    }
}

fn masked(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for secret in secrets {
        result.extend([text.get(done..secret.start).unwrap_or_default(), MASK]);
        done = secret.end;
    }
    result + text.split_at(done).1
}

/// Where the credential is, if what [`ANNOUNCED`] found has one.
fn announced(text: &str, found: &Captures, is_secret: fn(&str) -> bool) -> Option<Range<usize>> {
    let Some(span) = found.get_group_by_name("value") else { return Some(found.get_group_by_name("login")?.range()) };
    let (value, after) = (text.get(span.range())?.trim_end_matches(['.', ',', ';']), text.get(span.end..)?);
    let is_quantity = prose::is_measure(value) || (is_digits(value) && prose::starts_with_unit(after));
    let fits_cue = found.get_group_by_name("pin").is_none() || is_digits(value);
    // The colon of "the password at https://…" announces nothing.
    let is_address = value.starts_with("//") && !value.contains('@');
    let is_long = text.get(span.range())?.chars().count() >= 4;
    (is_long && is_secret(value) && fits_cue && !is_quantity && !is_address)
        .then_some(span.start..span.start + value.len())
}

/// Quotes and the marks of a sentence aside.
fn is_digits(value: &str) -> bool {
    let digits = value.trim_matches(|it: char| !it.is_alphanumeric());
    digits.len() >= 4 && digits.chars().all(|it| it.is_ascii_digit() || it == '-')
}

/// Tells "the password is hunter2" from "the password is written on the router".
fn looks_chosen(value: &str) -> bool {
    let word = value.trim_end_matches(['?', '!', ')']);
    let unusual = |character: char| character.is_uppercase() || !(character.is_alphabetic() || character == '\'');
    !MASK.starts_with(word) && word.chars().skip(1).any(unusual)
}
