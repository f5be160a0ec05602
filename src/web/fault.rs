//! An error that says which status it is answered with.

use axum::http::StatusCode;
use crab_store::config::UsageError;

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Fault(pub StatusCode, pub String);

impl Fault {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(status, cause.to_string())
    }

    pub fn missing(cause: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub fn malformed(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    /// `usual` is the status of an error that names none.
    pub fn of(error: anyhow::Error, usual: StatusCode) -> Self {
        let status = if error.is::<UsageError>() { StatusCode::BAD_REQUEST } else { usual };
        error.downcast().unwrap_or_else(|error| Self(status, format!("{error:#}")))
    }
}
