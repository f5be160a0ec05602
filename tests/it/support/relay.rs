//! A Nostr relay inside the test, which can be killed and whose store can be read and written directly.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::{SinkExt, StreamExt};
use nostr::prelude::*;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

use super::{free_port, listen_on};

const CHALLENGE: &str = "who goes there";
const MAX_SUBSCRIPTIONS: usize = 8;

/// What a client must sign in for.
#[derive(Clone, Copy, PartialEq)]
pub enum SignIn {
    Never,
    ToWrite,
    ToReadMessages,
    Always,
}

/// How a relay that takes messages keeps them from readers.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    /// It answers as if it had none.
    Silent,
    /// As nostr-rs-relay: silent until the challenge that it opens with is answered.
    SilentUntilSignedIn,
    /// As strfry with `serviceUrl` set.
    Strfry,
    /// As strfry comes, which can accept no sign-in.
    StockStrfry,
    /// It demands a sign-in, and sends no challenge.
    NoChallenge,
}

pub struct State {
    /// The most stored events that one request gets.
    pub page: usize,
    pub sign_in: SignIn,
    /// The kinds that are gated. Even a client that has signed in gets only its own.
    pub gates: HashMap<Kind, Gate>,
    /// As a personal inbox, it takes messages for this key alone.
    pub only_for: Option<PublicKey>,
    /// Each event that a client has sent.
    pub offered: Vec<Event>,
    /// The first release sent no User-Agent.
    pub takes_nameless: bool,
    max_bytes: usize,
    /// Newest first.
    events: BTreeSet<Event>,
    clients: Vec<mpsc::UnboundedSender<Event>>,
}

impl State {
    fn put(&mut self, event: &Event) {
        if event.kind.is_replaceable() {
            let is_rival = |held: &Event| (held.kind, held.pubkey) == (event.kind, event.pubkey);
            if self.events.iter().any(|held| is_rival(held) && held < event) {
                return;
            }
            self.events.retain(|held| !is_rival(held));
        }
        self.events.insert(event.clone());
        self.clients.retain(|client| client.send(event.clone()).is_ok());
    }

    fn query(&self, filter: &Filter) -> impl Iterator<Item = Event> {
        self.events.iter().filter(|event| matches(filter, event)).take(filter.limit.unwrap_or(usize::MAX)).cloned()
    }
}

fn matches(filter: &Filter, event: &Event) -> bool {
    filter.match_event(event, MatchEventOptions::new())
}

pub struct Relay {
    pub url: String,
    port: u16,
    state: Arc<Mutex<State>>,
    running: Option<tokio::runtime::Runtime>,
}

impl Relay {
    pub fn start() -> Self {
        Self::with(|_| ())
    }

    pub fn gated(gate: Gate, kinds: &[Kind]) -> Self {
        Self::with(|relay| relay.gates = kinds.iter().map(|kind| (*kind, gate)).collect())
    }

    pub fn with(set_up: impl FnOnce(&mut State)) -> Self {
        let mut state = State {
            page: 500,
            sign_in: SignIn::Never,
            gates: HashMap::new(),
            only_for: None,
            offered: Vec::new(),
            takes_nameless: false,
            max_bytes: 65_536,
            events: BTreeSet::new(),
            clients: Vec::new(),
        };
        set_up(&mut state);
        let (port, state) = (free_port(), Arc::new(Mutex::new(state)));
        let mut relay = Self { url: format!("ws://127.0.0.1:{port}"), port, state, running: None };
        relay.restart();
        relay
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Its connections are cut, and its store stays.
    pub fn kill(&mut self) {
        self.running = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (listener, state, url) = (listen_on(self.port), self.state.clone(), RelayUrl::parse(&self.url).unwrap());
        listener.set_nonblocking(true).unwrap();
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                let (state, url) = (state.clone(), url.clone());
                tokio::spawn(Client { state, url, signed_in: None, following: HashMap::new() }.attend(stream));
            }
        });
        self.running = Some(runtime);
    }

    pub fn refuse_over(&self, bytes: usize) {
        self.state().max_bytes = bytes;
    }

    /// Stores an event unchecked, and passes it on to those who follow.
    pub fn put(&self, event: &Event) {
        self.state().put(event);
    }

    pub fn holds(&self, filter: Filter) -> Vec<Event> {
        self.state().query(&filter).collect()
    }

    pub fn of_kind(&self, kind: Kind) -> Vec<Event> {
        self.holds(Filter::new().kind(kind))
    }

    /// The messages for a key, unopened.
    pub fn mail(&self, to: &Keys) -> Vec<Event> {
        self.holds(Filter::new().kinds([Kind::GiftWrap, Kind::EncryptedDirectMessage]).pubkey(to.public_key()))
    }
}

struct Client {
    state: Arc<Mutex<State>>,
    url: RelayUrl,
    signed_in: Option<PublicKey>,
    following: HashMap<SubscriptionId, Filter>,
}

impl Client {
    async fn attend(mut self, stream: TcpStream) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let mut is_named = false;
        #[allow(clippy::result_large_err, reason = "the library sets the type")]
        let note_name = |request: &Request, response: Response| {
            is_named = request.headers().contains_key("user-agent");
            Ok(response)
        };
        let mut socket = tokio_tungstenite::accept_hdr_async(stream, note_name).await?;
        anyhow::ensure!(
            is_named || self.state.lock().unwrap().takes_nameless,
            "the proxies of some relays turn such a client away"
        );
        if self.state.lock().unwrap().gates.values().any(|gate| *gate == Gate::SilentUntilSignedIn) {
            socket.send(Message::text(RelayMessage::auth(CHALLENGE).as_json())).await?;
        }
        let (sender, mut news) = mpsc::unbounded_channel();
        self.state.lock().unwrap().clients.push(sender);
        loop {
            let answers: Vec<RelayMessage<'static>> = tokio::select! {
                biased;
                Some(event) = news.recv() => {
                    let may_read = self.may_read(&self.state.lock().unwrap(), &event);
                    let following = self.following.iter().filter(|(_, filter)| may_read && matches(filter, &event));
                    following.map(|(id, _)| RelayMessage::event(id.clone(), event.clone())).collect()
                }
                frame = socket.next() => match frame.transpose()? {
                    Some(Message::Text(json)) => self.answer(ClientMessage::from_json(json.as_str())?),
                    Some(_) => Vec::new(),
                    None => return Ok(()),
                },
            };
            for answer in answers {
                socket.send(Message::text(answer.as_json())).await?;
            }
        }
    }

    fn may_read(&self, state: &State, event: &Event) -> bool {
        let is_party = |key| event.pubkey == key || event.tags.public_keys().any(|named| named == key);
        state.gates.get(&event.kind).is_none_or(|gate| *gate != Gate::Silent && self.signed_in.is_some_and(is_party))
    }

    fn answer(&mut self, message: ClientMessage<'_>) -> Vec<RelayMessage<'static>> {
        let mut state = self.state.lock().unwrap();
        let sign_in = if self.signed_in.is_some() { SignIn::Never } else { state.sign_in };
        match message {
            ClientMessage::Auth(proof) if state.gates.values().any(|gate| *gate == Gate::StockStrfry) => {
                vec![RelayMessage::ok(
                    proof.id,
                    false,
                    "error: relay needs serviceUrl to be configured before AUTH can work",
                )]
            }
            ClientMessage::Auth(proof) => {
                let is_sound = proof.verify().is_ok() && is_valid_auth_event(&proof, &self.url, CHALLENGE);
                self.signed_in = is_sound.then_some(proof.pubkey);
                vec![RelayMessage::ok(proof.id, is_sound, "")]
            }
            ClientMessage::Event(event) => {
                let refuse = |reason| RelayMessage::ok(event.id, false, reason);
                state.offered.push((*event).clone());
                if matches!(sign_in, SignIn::ToWrite | SignIn::Always) {
                    vec![RelayMessage::auth(CHALLENGE), refuse("auth-required: sign in")]
                } else if event.verify().is_err() {
                    vec![refuse("invalid: a bad signature")]
                } else if event.as_json().len() > state.max_bytes
                    || state.only_for.is_some_and(|key| event.tags.public_keys().all(|it| it != key))
                {
                    vec![refuse("blocked: not that")]
                } else {
                    state.put(&event);
                    vec![RelayMessage::ok(event.id, true, "")]
                }
            }
            ClientMessage::Req { subscription_id, mut filters } => {
                let (id, filter) = (subscription_id.into_owned(), filters.remove(0).into_owned());
                let is_for_messages = filter.kinds.as_ref().is_none_or(|kinds| kinds.contains(&Kind::GiftWrap));
                if sign_in == SignIn::Always || (sign_in == SignIn::ToReadMessages && is_for_messages) {
                    return vec![RelayMessage::closed(id, "auth-required: sign in"), RelayMessage::auth(CHALLENGE)];
                } else if self.following.len() >= MAX_SUBSCRIPTIONS {
                    return vec![RelayMessage::closed(id, "rate-limited: too many subscriptions")];
                }
                let refusal =
                    RelayMessage::closed(id.clone(), "ERROR: auth-required: requested filter requires authentication");
                let gates: Option<Vec<&Gate>> =
                    filter.kinds.iter().flatten().map(|kind| state.gates.get(kind)).collect();
                match gates.unwrap_or_default().first().filter(|_| self.signed_in.is_none()) {
                    Some(Gate::Strfry | Gate::StockStrfry) => return vec![RelayMessage::auth(CHALLENGE), refusal],
                    Some(Gate::NoChallenge) => return vec![refusal],
                    _ => {}
                }
                let stored = state.query(&filter).filter(|event| self.may_read(&state, event));
                let stored = stored.take(state.page).map(|event| RelayMessage::event(id.clone(), event));
                let answers = stored.chain([RelayMessage::eose(id.clone())]).collect();
                self.following.insert(id, filter);
                answers
            }
            ClientMessage::Close(id) => {
                self.following.remove(&*id);
                Vec::new()
            }
            _ => vec![RelayMessage::notice("unsupported")],
        }
    }
}
