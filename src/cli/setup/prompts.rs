//! Asking the owner in the terminal.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use crab_store::config::UsageError;
use inquire::{Password, PasswordDisplayMode, validator::ValueRequiredValidator};

/// `otherwise` says what a script does instead.
pub fn ensure_terminal(otherwise: &str) -> Result<()> {
    ensure!(std::io::stdin().is_terminal(), UsageError(format!("there is no terminal to ask on; {otherwise}")));
    Ok(())
}

pub fn secret_prompt(question: &str) -> Password<'_> {
    Password::new(question)
        .with_display_mode(PasswordDisplayMode::Masked)
        .with_validator(ValueRequiredValidator::default())
}
