//! One connection to one relay, with NIP-42 sign-in.
//!
//! nostr-sdk's pool hands events on through a broadcast channel, which drops them when its reader is
//! slow. Here the socket is read only as fast as events are handled, so a flood loses nothing.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crab_store::text;
use futures_util::{SinkExt, StreamExt};
use nostr::prelude::{
    ClientAuthentication, ClientMessage, Event, EventId, Filter, FinalizeEvent, Keys, RelayMessage, RelayUrl,
    SubscriptionId,
};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message, protocol::WebSocketConfig};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::Refused;

/// The proxies in front of some servers turn away a client that does not name itself.
pub const USER_AGENT: &str = concat!("crab/", env!("CARGO_PKG_VERSION"));
/// How long a relay may take to answer.
const PATIENCE: Duration = Duration::from_secs(15);
/// Some relays accept a sign-in without saying so.
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(3);
const PING_AFTER: Duration = Duration::from_secs(45);
const MAX_SIGN_INS: usize = 20;
/// strfry repeats its challenge with each refusal, even if no sign-in can succeed there.
const MAX_FAILED_SIGN_INS: usize = 2;
const MAX_FRAME_BYTES: usize = 8 << 20;

/// What was asked before the sign-in may have been refused or silently withheld, and is to be asked again.
#[derive(Debug, thiserror::Error)]
#[error("it asked for a sign-in")]
pub struct SignedIn;

/// The relay turned a request down, and the connection lives on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Declined(String);

/// The relay let a request go unanswered.
#[derive(Debug, thiserror::Error)]
#[error("it did not answer{0}")]
pub struct Silent(String);

/// Nothing more can be read on the connection.
#[derive(Debug, thiserror::Error)]
#[error("it sent an event of more than {} MiB", MAX_FRAME_BYTES >> 20)]
pub struct Oversized;

pub struct Link {
    socket: WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>,
    url: RelayUrl,
    keys: Keys,
    /// The sign-in that the relay has yet to answer.
    signing_in: Option<EventId>,
    sign_ins: usize,
    failed_sign_ins: usize,
    /// The relay has asked for a sign-in, and has yet to give the challenge for it.
    owes_challenge: bool,
    requests: usize,
    /// The subscriptions that are meant to stay open.
    following: Vec<SubscriptionId>,
    /// The relay's last word on why it might stay silent.
    remark: Option<String>,
}

/// A relay's own words, fit for a log line.
fn quote(reason: &str) -> String {
    text::clip(&text::one_line(reason).replace(char::is_control, ""), 40)
}

/// Gives a whole exchange with a relay a time limit.
pub async fn in_time<T>(exchange: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(PATIENCE * 2, exchange).await.ok().context("it did not answer").flatten()
}

impl Link {
    pub async fn open(url: &RelayUrl, keys: &Keys) -> Result<Self> {
        let limits =
            WebSocketConfig::default().max_message_size(Some(MAX_FRAME_BYTES)).max_frame_size(Some(MAX_FRAME_BYTES));
        let request = ClientRequestBuilder::new(url.as_str().parse()?).with_header("User-Agent", USER_AGENT);
        let connecting = Box::pin(tokio_tungstenite::connect_async_with_config(request, Some(limits), true));
        let connected = timeout(PATIENCE, connecting).await.context("cannot connect")?;
        let (socket, _) = connected.map_err(|error| anyhow!("cannot connect: {error}"))?;
        let (url, keys) = (url.clone(), keys.clone());
        Ok(Self {
            socket,
            url,
            keys,
            signing_in: None,
            sign_ins: 0,
            failed_sign_ins: 0,
            owes_challenge: false,
            requests: 0,
            following: Vec::new(),
            remark: None,
        })
    }

    pub async fn send(&mut self, message: ClientMessage<'_>) -> Result<()> {
        self.write(Message::text(message.as_json())).await
    }

    async fn write(&mut self, frame: Message) -> Result<()> {
        let written = timeout(PATIENCE, self.socket.send(frame)).await.context("it stopped reading")?;
        written.map_err(|error| anyhow!("the connection ended: {error}"))
    }

    /// The next message. An idle connection is pinged, and one that owes an answer is not waited for long.
    async fn receive(&mut self, is_idle: bool) -> Result<RelayMessage<'static>> {
        let mut may_ping = is_idle;
        loop {
            let usual = if may_ping { PING_AFTER } else { PATIENCE };
            let patience = if self.signing_in.is_some() || self.owes_challenge { SIGN_IN_PATIENCE } else { usual };
            // A flood on one relay leaves time for the others. Once a frame is taken, no pause may drop it.
            tokio::task::yield_now().await;
            let frame = match timeout(patience, self.socket.next()).await {
                Ok(Some(Ok(Message::Close(_))) | None) => bail!("the connection ended"),
                Ok(Some(Err(tungstenite::Error::Capacity(_)))) => bail!(Oversized),
                Ok(Some(frame)) => frame.map_err(|error| anyhow!("the connection ended: {error}"))?,
                Err(_) if self.signing_in.take().is_some() => bail!(SignedIn),
                Err(_) if std::mem::take(&mut self.owes_challenge) => {
                    bail!(Declined(format!("it wants a sign-in and offers none{}", self.explanation())))
                }
                Err(_) if std::mem::take(&mut may_ping) => {
                    self.write(Message::Ping(Default::default())).await?;
                    continue;
                }
                Err(_) => bail!(Silent(self.explanation())),
            };
            may_ping = is_idle;
            match RelayMessage::from_json(frame.into_data()) {
                Ok(RelayMessage::Auth { .. }) if self.failed_sign_ins >= MAX_FAILED_SIGN_INS => {}
                Ok(RelayMessage::Auth { challenge }) => {
                    self.owes_challenge = false;
                    self.sign_ins += 1;
                    ensure!(self.sign_ins <= MAX_SIGN_INS, "it keeps asking for a sign-in{}", self.explanation());
                    let proof = ClientAuthentication::new(challenge, self.url.clone()).finalize(&self.keys)?;
                    self.signing_in = Some(proof.id);
                    self.send(ClientMessage::auth(proof)).await?;
                }
                Ok(RelayMessage::Ok { event_id, status, message }) if Some(event_id) == self.signing_in => {
                    self.signing_in = None;
                    self.remark = (!status).then(|| format!("sign-in failed: {}", quote(&message)));
                    self.failed_sign_ins += usize::from(!status);
                    bail!(SignedIn);
                }
                Ok(message) => return Ok(message),
                Err(_) => {}
            }
        }
    }

    fn explanation(&self) -> String {
        self.remark.as_ref().map(|remark| format!(": {remark}")).unwrap_or_default()
    }

    /// Fails, unless a sign-in will overtake the refusal. strfry puts `ERROR: ` before the prefix.
    fn bear(&mut self, refusal: &str) -> Result<()> {
        let wants_sign_in = refusal.contains("auth-required");
        if wants_sign_in && (self.signing_in.is_some() || self.sign_ins == 0) {
            (self.remark, self.owes_challenge) = (Some(quote(refusal)), self.sign_ins == 0);
            return Ok(());
        }
        let failure = self.remark.clone().filter(|_| wants_sign_in && self.failed_sign_ins > 0);
        bail!(Declined(failure.unwrap_or(quote(refusal))))
    }

    /// Passes on the stored events that match, and any that arrive meanwhile. With `follow`, new matches
    /// keep coming. Returns the time of the oldest match.
    pub async fn read(
        &mut self,
        filter: &Filter,
        follow: bool,
        take: &mut (dyn FnMut(&Event) -> Result<()> + Send),
    ) -> Result<Option<u64>> {
        self.requests += 1;
        let id = SubscriptionId::new(format!("crab{}", self.requests));
        self.send(ClientMessage::req(id.clone(), filter.clone())).await?;
        self.following.push(id.clone());
        let mut oldest = None;
        loop {
            match self.receive(false).await? {
                RelayMessage::Event { subscription_id, event } => {
                    let time = Some(event.created_at).filter(|time| filter.until.is_none_or(|until| *time <= until));
                    oldest = oldest.into_iter().chain(time.filter(|_| *subscription_id == id)).min();
                    take(&event)?;
                }
                RelayMessage::EndOfStoredEvents(ended) if *ended == id => break,
                RelayMessage::Closed { subscription_id, message } if *subscription_id == id => {
                    self.following.retain(|followed| *followed != id);
                    self.bear(&message)?;
                }
                other => self.heed(other)?,
            }
        }
        if !follow {
            self.following.pop();
            self.send(ClientMessage::close(id)).await?;
        }
        Ok(oldest.map(|time| time.as_secs()))
    }

    /// The next event of a subscription that is followed. To give up waiting loses none.
    pub async fn follow(&mut self) -> Result<Event> {
        loop {
            match self.receive(true).await? {
                RelayMessage::Event { event, .. } => return Ok(event.into_owned()),
                other => self.heed(other)?,
            }
        }
    }

    fn heed(&mut self, message: RelayMessage<'_>) -> Result<()> {
        match message {
            RelayMessage::Closed { subscription_id, message } if self.following.contains(&subscription_id) => {
                bail!("it ended the subscription: {}", quote(&message))
            }
            RelayMessage::Notice(notice) => self.remark = Some(quote(&notice)),
            _ => {}
        }
        Ok(())
    }

    pub async fn close_subscriptions(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.following) {
            self.send(ClientMessage::close(id)).await?;
        }
        Ok(())
    }

    /// `Ok` means that the relay has the event.
    pub async fn publish(&mut self, event: &Event) -> Result<()> {
        self.send(ClientMessage::event(event.clone())).await?;
        loop {
            match self.receive(false).await {
                Err(error) if error.is::<SignedIn>() => self.send(ClientMessage::event(event.clone())).await?,
                Ok(RelayMessage::Ok { event_id, status, message }) if event_id == event.id => {
                    let has = |prefixes: &[&str]| prefixes.iter().any(|prefix| message.contains(&format!("{prefix}:")));
                    if status || has(&["duplicate"]) {
                        return Ok(());
                    }
                    ensure!(!has(&["invalid", "pow", "blocked", "restricted", "mute"]), Refused(quote(&message)));
                    self.bear(&message)?;
                }
                // nostr-rs-relay says no more than this about an event that is too large.
                Ok(RelayMessage::Notice(notice)) if notice.contains("large") || notice.contains("size") => {
                    bail!(Refused(quote(&notice)))
                }
                other => self.heed(other?)?,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use nostr::prelude::{EventBuilder, Kind};

    use super::*;

    #[tokio::test]
    async fn no_event_is_lost_wherever_the_wait_for_it_is_given_up() {
        let (keys, listener) = (Keys::generate(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = RelayUrl::parse(&format!("ws://{}", listener.local_addr().unwrap())).unwrap();
        let relay = async { tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap() };
        let (link, mut relay) = tokio::join!(Link::open(&url, &keys), relay);
        let mut link = link.unwrap();
        for polls in 1..4 {
            let [first, second] =
                ["1", "2"].map(|text| EventBuilder::new(Kind::TextNote, text).finalize(&keys).unwrap());
            for event in [&first, &second] {
                let message = RelayMessage::event(SubscriptionId::new("crab1"), event.clone());
                relay.send(Message::text(message.as_json())).await.unwrap();
            }
            link.socket.get_ref().get_ref().readable().await.unwrap();
            let mut waiting = Box::pin(link.follow());
            let mut taken =
                Vec::from_iter((0..polls).find_map(|_| waiting.as_mut().now_or_never()).map(Result::unwrap));
            drop(waiting);
            while taken.last() != Some(&second) {
                taken.push(link.follow().await.unwrap());
            }
            assert_eq!(taken, [first, second]);
        }
    }
}
