//! What was said in a session, and by whom.

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Speaker {
    Owner,
    Assistant,
    /// A person who is named in an imported conversation, and is not known to be the owner.
    Other,
}

/// Something that was said, as opposed to commands, notices, tool traffic and recalled text.
#[derive(Clone, Debug)]
pub struct Utterance<'a> {
    pub id: &'a str,
    pub time: Timestamp,
    pub speaker: Speaker,
    pub name: Option<&'a str>,
    pub text: &'a str,
    /// Written after reading outside content. The owner's words never are.
    pub outside: bool,
}

impl Utterance<'_> {
    pub fn is_owners(&self) -> bool {
        self.speaker == Speaker::Owner
    }
}
