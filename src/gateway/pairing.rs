//! The gateway's part in `crab pair`: listening for the code, and greeting whoever sent it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::client::Writer;
use super::core::Core;
use super::request::{Request, Unheard};
use super::serve::Purpose;
use super::unprompted::Contact;
use super::{serve, socket, takeover};
use crate::services::Services;
use crab_channels as channel;
use crab_channels::code::{Offer, State};
use crab_store::session::{Conversation, Log};

const GREETING: &str = "Hello! This is crab, and you are now its owner. Tell me anything, or send /help.";
const POLL: Duration = Duration::from_millis(100);

impl Core {
    /// Starts the channel if it was configured only after this gateway began.
    pub(super) fn start_pairing(&self, name: &str) -> Result<()> {
        if self.channels.get(name).is_none() {
            self.channels.add(channel::for_pairing(&self.services.store, name)?);
        }
        self.channels.changed.notify_one();
        self.changed.notify_one();
        Ok(())
    }

    /// Greets the sender of a code that was used, and returns when there may be more to do.
    pub(super) async fn tend_pairing(&self) {
        let offer = Offer::read(&self.services.store.home);
        if let Some(Err(error)) = offer.as_ref().map(|offer| self.greet(offer)) {
            tracing::warn!("cannot greet the new owner: {error:#}");
        }
        let is_open = offer.is_some_and(|offer| offer.is_open(self.services.store.clock.now()));
        tokio::select! {
            () = self.channels.changed.notified() => {}
            () = tokio::time::sleep(POLL), if is_open => {}
        }
    }

    fn greet(&self, offer: &Offer) -> Result<()> {
        let State::Used(owner) = &offer.state else { return Ok(()) };
        let to = Contact { conversation: Conversation::new(&offer.channel, owner), route: None, is_last_resort: false };
        self.announce(&to, &greeting_id(offer), GREETING, false)?;
        offer.advance(&self.services.store.home, State::Greeted(owner.clone()))
    }
}

fn greeting_id(offer: &Offer) -> String {
    format!("{}{}", crab_store::session::GREETING_ID_START, offer.id)
}

pub fn is_greeting_delivered(services: &Services, offer: &Offer) -> bool {
    let is_waiting = |log: &Log| log.undelivered().iter().any(|reply| reply.id == greeting_id(offer));
    matches!(offer.state, State::Greeted(_)) && !Log::read_open(&services.store.workspace).0.iter().any(is_waiting)
}

/// Sees to it that the channel is listened to until `stop`: by the running gateway, or else from this
/// process. `ready` is told, each time that this is so, whether a gateway does it.
pub async fn listen_for_pairing(
    services: &Arc<Services>,
    name: &str,
    stop: &CancellationToken,
    mut ready: impl FnMut(bool) -> Result<()>,
) -> Result<()> {
    while let Some(writer) = stop.run_until_cancelled(Writer::reach(&services.store.home)).await {
        match writer? {
            Writer::Gateway(stream) => {
                socket::ask(stream, &Request::Pair(name.into()), &mut Unheard, &CancellationToken::new()).await?;
                ready(true)?;
                stop.run_until_cancelled(tokio::time::sleep(POLL * 5)).await;
            }
            Writer::Here(lock) => {
                ensure!(
                    takeover::other_home(services)?.is_none(),
                    "another home serves this workspace: run `crab pair` there, or start `crab gateway` here first"
                );
                let channel = channel::for_pairing(&services.store, name)?;
                ready(false)?;
                return serve::serve_with(Core::open(services.clone(), lock)?, vec![channel], Purpose::Pairing, stop)
                    .await;
            }
        }
    }
    Ok(())
}
