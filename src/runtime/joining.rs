//! Making one message of several that came together, so that they get one turn.

use crab_channels::Part;
use crab_store::session::{Incoming, Joined};

const GAP: &str = "\n\n";

/// A message that `stands_alone` is joined only by the rest of its own text. None grows past `most_bytes`.
pub fn join(parts: Vec<Part>, most_bytes: usize, stands_alone: impl Fn(&Incoming) -> bool) -> Vec<Incoming> {
    let (mut messages, mut last_cut, mut is_open) = (Vec::<Incoming>::new(), None, false);
    for Part { message, cut } in parts {
        let is_alone = stands_alone(&message);
        let is_continued = last_cut.is_some() && !message.text.is_empty();
        let fits = |last: &Incoming| message_bytes(last) + message_bytes(&message) + GAP.len() * 2 <= most_bytes;
        match messages.last_mut() {
            Some(last) if !is_alone && (is_open || is_continued) && fits(last) => add(last, message, last_cut),
            _ => {
                messages.push(message);
                is_open = !is_alone;
            }
        }
        last_cut = cut;
    }
    messages
}

pub fn message_bytes(message: &Incoming) -> usize {
    message.text.len() + message.outside.as_ref().map_or(0, String::len)
}

/// The owner's words go with the owner's, and other people's with theirs.
fn add(message: &mut Incoming, next: Incoming, cut: Option<&str>) {
    message.joined.push(Joined { id: next.id, written: next.written });
    if !message.text.is_empty() && !next.text.is_empty() {
        message.text += cut.unwrap_or(GAP);
    }
    message.text += &next.text;
    message.outside = message.outside.take().into_iter().chain(next.outside).reduce(|all, more| all + GAP + &more);
    message.attachments.extend(next.attachments);
    message.left_out.extend(next.left_out);
    message.left_out.dedup();
}
