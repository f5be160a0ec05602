//! What waits to be delivered.

use jiff::Timestamp;
use serde_json::Value;

use super::message::Choice;

/// A reply or a notice that has not reached the owner.
#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    pub id: String,
    pub text: String,
    pub is_notice: bool,
    /// The message that it answers.
    pub answers: Option<String>,
    /// That of the message that it answers.
    pub route: Option<Value>,
    pub choices: Vec<Choice>,
    pub payload: Option<Value>,
    /// When the payload was made.
    pub prepared: Option<Timestamp>,
    pub attempts: usize,
}
