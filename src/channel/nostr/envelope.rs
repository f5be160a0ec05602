//! NIP-17: a message as a rumor, in a seal, in a gift wrap.

use anyhow::Result;
use nostr_sdk::prelude::*;

use crate::session::Incoming;

/// The message in a wrap and its author, if it is a text from one of `owners` to crab alone.
pub async fn open(keys: &Keys, owners: &[PublicKey], wrap: &Event) -> Option<(PublicKey, Incoming)> {
    // This checks the seal's signature, and that the rumor names the seal's author.
    let UnwrappedGift { sender, mut rumor } = UnwrappedGift::from_gift_wrap(keys, wrap).await.ok()?;
    let is_private = rumor.tags.public_keys().all(|party| [keys.public_key(), sender].contains(party));
    if !owners.contains(&sender)
        || rumor.kind != Kind::PrivateDirectMessage
        || !is_private
        || rumor.content.trim().is_empty()
    {
        return None;
    }
    // The id that a rumor claims is not signed for, so it is worked out again.
    rumor.id = None;
    let written = jiff::Timestamp::from_second(rumor.created_at.as_secs().try_into().ok()?).ok();
    Some((sender, Incoming { id: rumor.id().to_hex(), text: rumor.content, written, ..Incoming::default() }))
}

pub async fn wrap(keys: &Keys, to: PublicKey, text: &str, time: Timestamp) -> Result<Event> {
    let rumor = EventBuilder::private_msg_rumor(to, text).custom_created_at(time).build(keys.public_key());
    Ok(EventBuilder::gift_wrap(keys, &to, rumor, []).await?)
}
