//! Making an owner's letter into a message for the log, or into the reason why it cannot be read.

use crab_store::session::{Conversation, Incoming, MessageKind, Response};
use crab_store::{Store, text};
use sha2::{Digest, Sha256};

use super::envelope::{Letter, Route};
use super::shape::Shape;
use super::{earlier, file};
use crate::attachment;

const QUOTED_TOKENS: usize = 1000;
const REACTION: &str = "That reaction does not answer my question. Use 👍 or 👎, or write yes or no.";
const DELETION: &str = "Deleting a message in your app does not erase it here. Send /forget with its words for that.";
const GROUP: &str = "I do not read or answer groups. Please write to me alone.";

/// Which of a message's choices a reaction stands for: yes or done, and no or later. A skin tone may follow it.
fn place_of(sign: &str) -> Option<usize> {
    let first = sign.trim().chars().next()?;
    ["+👍✅👌", "-👎❌⏰"].iter().position(|signs| signs.contains(first))
}

/// Nothing if it calls for no answer.
pub async fn of(store: &Store, chat: Conversation, letter: &Letter) -> Option<Incoming> {
    let earlier = letter.target().and_then(|id| earlier::find(store, chat, id));
    let mut message = Incoming {
        id: letter.id.to_hex(),
        written: Some(letter.written),
        route: serde_json::to_value(Route { protocol: letter.protocol }).ok(),
        ..Incoming::default()
    };
    let (notice, seconds) = match &letter.shape {
        Shape::Message { text, uploads } => {
            message.text.clone_from(text);
            // A quotation is outside content, so one that adds nothing is left out.
            let is_for_code = text.starts_with('/') || Response::read(MessageKind::Speech, text).is_some();
            if let Some(earlier) = earlier.filter(|it| !it.is_at_hand && !is_for_code) {
                let quoted = text::clip(earlier.text.trim(), QUOTED_TOKENS);
                attachment::add_outside(&mut message, &format!("The message replies to:\n{quoted}"));
            }
            file::attach_all(store, uploads, &mut message).await;
            return Some(message);
        }
        Shape::Reaction(sign) if let Some(choice) = earlier.as_ref().and_then(|it| it.choices.get(place_of(sign)?)) => {
            return Some(Incoming { text: choice.says.clone(), ..message });
        }
        Shape::Reaction(_) if earlier.as_ref().is_some_and(|it| it.is_question) => (REACTION, 60),
        Shape::Deletion if earlier.is_some_and(|it| it.is_owners) => (DELETION, 60),
        Shape::Reaction(_) | Shape::Deletion | Shape::Signal => return None,
        Shape::Group => (GROUP, 86_400),
        Shape::Unreadable(notice) => (notice.as_str(), 60),
    };
    // Those of one span share an id and are answered once, or an app that sends receipts would be answered for ever.
    let span = letter.written.as_second() / seconds;
    let id = hex::encode(Sha256::digest(format!("{} {span} {notice}", letter.author)));
    Some(Incoming { id, left_out: vec![notice.into()], ..message })
}
