//! Tells providers' errors apart. Their status codes mislead, so their words come first.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};
use serde_json::Value;

use super::json::items;
use crate::wordings::{Meaning, Words};
use crate::{ModelError, Trouble};

const LONGEST_REST: Duration = Duration::from_hours(1);

/// An error, with the provider's own words if it has any.
pub struct Fault {
    pub error: ModelError,
    pub words: Words,
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        Self { error, words: Words::default() }
    }
}

pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &[u8], place: &str) -> Fault {
    let json: Value = serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into());
    let json = items(&json).first().unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let is_page = error.as_str().is_some_and(|text| text.trim().is_empty() || text.trim().starts_with('<'));
    let words = if is_page { status.canonical_reason().unwrap_or("no reason given").into() } else { message(error) };
    let code = status.as_u16();
    let cause = match code {
        300..400 => format!("{place} redirects, and crab follows no redirect with a key or a prompt; correct the url"),
        404 | 405 => format!("{words} (HTTP {code} from {place})"),
        _ => format!("{words} (HTTP {code})"),
    };
    classify(code, error, cause, retry_after(headers))
}

/// An error inside an answer that began as a success.
pub fn of_event(event: &Value) -> Option<Fault> {
    let event = items(event).first().unwrap_or(event);
    let places = [&event["error"], &event["choices"][0]["error"], &event["response"]["error"]];
    let bare = (event["type"] == "error" || event["object"] == "error").then_some(event);
    let error = places.into_iter().find(|error| error.is_object() || error.is_string()).or(bare)?;
    let code =
        error["code"].as_u64().and_then(|code| code.try_into().ok()).or_else(|| error["code"].as_str()?.parse().ok());
    let usual = if error["type"] == "invalid_request_error" { 400 } else { 500 };
    Some(classify(code.filter(|code| (400..600).contains(code)).unwrap_or(usual), error, message(error), None))
}

fn message(error: &Value) -> String {
    let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
    let said = said.map_or_else(|| error.to_string(), String::from);
    let unnamed = error["param"].as_str().filter(|field| !said.contains(field));
    let said = unnamed.map_or_else(|| said.clone(), |field| format!("{said} ({field})"));
    // OpenRouter keeps there what the provider behind it said.
    error["metadata"]["raw"].as_str().map_or_else(|| said.clone(), |raw| format!("{said}: {raw}"))
}

/// Every part of an error, without JSON's quotes and escapes. Some quote the request as `input`.
fn flattened(error: &Value) -> String {
    match error {
        Value::String(text) => text.clone(),
        Value::Array(all) => Vec::from_iter(all.iter().map(flattened)).join(": "),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(key, _)| !["input", "failed_generation"].contains(&key.as_str()));
            Vec::from_iter(fields.map(|(key, value)| format!("{key}: {}", flattened(value)))).join("; ")
        }
        other => other.to_string(),
    }
}

fn classify(code: u16, error: &Value, cause: String, retry_after: Option<Duration>) -> Fault {
    let words = Words::new(&flattened(error));
    let says = |meaning| words.mean(meaning);
    // Gemini gives its delay in the body.
    let delay = items(&error["details"])
        .iter()
        .find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0));
    let retry_after = retry_after.or(delay);
    let passing = |cause, trouble| ModelError::Passing { cause, retry_after, trouble };
    let error = match code {
        _ if says(Meaning::Slip) => passing(cause, Trouble::Blunder),
        _ if says(Meaning::Busy) => passing(cause, Trouble::Outage),
        402.. if says(Meaning::NoQuota) => {
            ModelError::Unavailable(format!("the key's plan has no quota for it: {cause}"))
        }
        _ if code == 402 || says(Meaning::Spent) => {
            ModelError::Unavailable(format!("its quota or credit is spent: {cause}"))
        }
        _ if code == 401 || says(Meaning::RefusedKey) => ModelError::refused_key(&cause),
        _ if says(Meaning::AnswerTooLong) => ModelError::Rejected(cause),
        413 | 429 if says(Meaning::OverAllowance) => ModelError::Overflow(cause),
        _ if code == 413 || code != 429 && says(Meaning::Full) => ModelError::Overflow(cause),
        408 | 409 | 425 | 429 | 498 | 503 | 529 => passing(cause, Trouble::Outage),
        _ if says(Meaning::Unusable) => ModelError::Unavailable(cause),
        500.. => passing(cause, if says(Meaning::Overloaded) { Trouble::Outage } else { Trouble::Breakdown }),
        403 if says(Meaning::Flagged) => ModelError::Rejected(cause),
        300..400 | 403..=405 | 407 | 410 => ModelError::Unavailable(cause),
        _ => ModelError::Rejected(cause),
    };
    Fault { error, words }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let date = |name: &str| Some(jiff::fmt::rfc2822::parse(header(name)?).ok()?.timestamp());
    // Measured by the server's own clock, which may differ from this one.
    let now = date(DATE.as_str()).unwrap_or_else(jiff::Timestamp::now);
    let until = || date(RETRY_AFTER.as_str())?.duration_since(now).try_into().ok();
    let stated = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    stated.or_else(|| seconds(header(RETRY_AFTER.as_str())?, 1.0)).or_else(|| Some(LONGEST_REST.min(until()?)))
}

fn seconds(text: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64((text.trim().parse::<f64>().ok()? * unit).min(LONGEST_REST.as_secs_f64())).ok()
}
