//! What passes between crab and any program.

use std::path::Path;

use reqwest::StatusCode;
use serde_json::json;

use crate::{Image, ModelError, Reply, wire};

/// One request, as any program is given it.
pub(super) struct Asked<'a> {
    /// Empty, private, and gone after the request.
    pub folder: &'a Path,
    pub model: &'a str,
    pub effort: Option<&'a str>,
    pub system: &'a str,
    pub prompt: String,
    pub images: Vec<&'a Image>,
}

/// What one line of a program's output says.
pub(super) enum Heard {
    Text(String),
    /// Its `text`, if it has any, stands for all that came before.
    End(Reply),
    Failure(ModelError),
    Nothing,
}

/// The error that a server would have given with this status and these words.
pub(super) fn failure(status: u16, words: &str) -> ModelError {
    let (status, body) = (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY), json!(words).to_string());
    wire::errors::of_response(status, &Default::default(), body.as_bytes(), "its provider").error
}
