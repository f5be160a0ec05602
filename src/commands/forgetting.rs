//! `/forget`. The first shows what it found. The very next message may take items off that list, or erase it.

use anyhow::{Result, ensure};
use crab_store::memory::erasure::Erasures;
use crab_store::session::{Incoming, Session};

use crate::forget::{self, Answer, Choice};
use crate::runtime::{Keeper, previews};

pub async fn forget(keeper: &Keeper, session: &Session, message: &Incoming, words: &str) -> Result<String> {
    ensure!(!words.is_empty(), "Say what to forget: /forget and then a note's title, or any words");
    let show = async |choice: Choice| {
        anyhow::Ok(forget::survey(&keeper.memory, &crate::tool::CATALOG, &choice).await?.findings.question())
    };
    let before = session.log().messages_before(&message.id).next().map(|(_, before)| before.clone());
    let shown = before.as_ref().and_then(|before| previews::shown_for(&session.log(), before));
    let is_erased = |before: &Incoming| Erasures::of(&keeper.memory.store.workspace).has_turn(&session.id, &before.id);
    match (Answer::read(words), shown) {
        (Some(Answer::Yes), Some(choice)) => Ok(match keeper.forget(&choice, true).await? {
            Some(findings) => findings.receipt(),
            None => format!("There is more than when you looked.\n{}", show(choice).await?),
        }),
        (Some(Answer::Keep(numbers)), Some(mut choice)) => match choice.keep(&numbers) {
            Ok(()) => show(choice).await,
            Err(error) => Ok(format!("Nothing was changed: {error}.\n{}", show(choice).await?)),
        },
        // A crash came between the erasing and its receipt.
        (Some(Answer::Yes), None) if before.as_ref().is_some_and(is_erased) => {
            drop(keeper.notebook().await?);
            Ok("Forgotten.".into())
        }
        _ => {
            let first = "First send /forget and what to forget, so that you can see what would go.";
            ensure!(!words.eq_ignore_ascii_case("yes"), first);
            show(Choice::of(words)).await
        }
    }
}
