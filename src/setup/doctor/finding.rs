//! What a check comes to, and how long it may take.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// crab works in spite of it.
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub(super) fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, level: Level::Ok, message: message.into(), remedy: None }
    }

    pub(super) fn warning(check: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, level: Level::Warning, message: message.into(), remedy: Some(remedy.into()) }
    }

    pub(super) fn error(check: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Error, ..Self::warning(check, message, remedy) }
    }

    pub fn unusable_home(error: &anyhow::Error) -> Self {
        Self::error(
            "home",
            format!("{error:#}"),
            "Make that folder available and writable, or point CRAB_HOME or `workspace` at another.",
        )
    }
}

/// The findings, or else one that says that all is well.
pub(super) fn or_ok(findings: Vec<Finding>, check: &'static str, message: &str) -> Vec<Finding> {
    if findings.is_empty() { vec![Finding::ok(check, message)] } else { findings }
}

pub(super) async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work)
        .await
        .ok()
        .with_context(|| format!("no answer came in {} seconds", PATIENCE.as_secs()))?
}
