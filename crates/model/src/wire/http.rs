//! Posting a request, and reading the answer as JSON events however it is framed.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crab_store::config::{Home, Service};
use crab_store::net::is_nearby;
use crab_store::secret::Masker;
use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::errors::{self, Fault};
use crate::{ModelError, Trouble};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// As it is sent, with each event's framing.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// Where on a server a request goes, and the headers that it carries.
pub struct Address {
    /// From the path of the configured URL and the model's name.
    pub path: fn(&str, &str) -> String,
    /// The header that carries the key, and what precedes the key in it.
    pub key_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
}

impl Address {
    pub const fn bearer(path: fn(&str, &str) -> String) -> Self {
        Self { path, key_header: ("authorization", "Bearer "), headers: &[] }
    }
}

/// What an OpenAI-style server's other addresses start with. The owner may have given the whole address of its chat.
pub fn api_root(base: &str) -> &str {
    base.trim_end_matches("/chat/completions").trim_end_matches("/responses")
}

pub const EMBEDDINGS: Address = Address::bearer(|base, _| format!("{}/embeddings", api_root(base)));
pub const MODELS: Address = Address::bearer(|base, _| format!("{}/models", api_root(base)));

#[derive(Clone)]
pub struct Endpoint {
    service: Service,
    address: &'static Address,
    model: String,
    home: PathBuf,
    client: Arc<OnceCell<Client>>,
}

pub enum End {
    /// The server said that it had finished.
    Marked,
    Closed,
}

impl Endpoint {
    pub fn new(service: Service, address: &'static Address, model: &str, home: &Home) -> Self {
        Self { service, address, model: model.into(), home: home.path().into(), client: Arc::default() }
    }

    /// Another address on the same server, over the same connections.
    pub fn at(&self, address: &'static Address) -> Self {
        Self { address, ..self.clone() }
    }

    fn url(&self) -> Url {
        let mut url = self.service.url.clone();
        let target = (self.address.path)(url.path().trim_end_matches('/'), &self.model);
        let (path, query) = target
            .split_once('?')
            .map_or((target.as_str(), self.service.url.query()), |(path, query)| (path, Some(query)));
        url.set_path(path);
        url.set_query(query);
        url
    }

    /// Gives `read` each event until it has had enough. An event that is an error ends the call.
    /// It waits for ever, so the caller sets a limit.
    pub async fn ask(
        &self,
        request: impl FnOnce(&Client, Url) -> RequestBuilder,
        read: impl FnMut(&Value) -> ControlFlow<()>,
    ) -> Result<End, Fault> {
        let key = self.key()?;
        let result = async { self.receive(self.send(request, key.as_ref()).await?, read).await }.await;
        // Providers quote the key that they refuse.
        result.map_err(|Fault { error, words }| {
            let cause = Masker::new(key).mask(&error.to_string());
            Fault { error: error.reworded(crab_store::text::clip(&crab_store::text::one_line(&cause), 150)), words }
        })
    }

    /// For an answer that is one piece of JSON.
    pub async fn ask_once(&self, request: impl FnOnce(&Client, Url) -> RequestBuilder) -> Result<Value, ModelError> {
        let mut answer = Value::Null;
        let read = |event: &Value| {
            answer = event.clone();
            ControlFlow::Break(())
        };
        self.ask(request, read).await.map_err(|fault| fault.error)?;
        Ok(answer)
    }

    /// Read for each call, so that a replaced key file works without a restart.
    fn key(&self) -> Result<Option<SecretString>, ModelError> {
        let missing = |cause: String| Err(ModelError::Unavailable(format!("it has no key: {cause}")));
        match (&self.service.key, self.service.vendor.key_variables.first()) {
            (Some(source), _) => source.read(&self.home).map(Some).or_else(|error| missing(format!("{error:#}"))),
            (None, Some(variable)) if self.service.usual_url => missing(format!("{variable} is not set")),
            (None, _) => Ok(None),
        }
    }

    fn new_client(&self) -> reqwest::Result<Client> {
        crab_store::net::install_tls();
        let mut client = Client::builder()
            .user_agent(concat!("crab/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if is_nearby(&self.service.url) {
            client = client.no_proxy();
            if self.service.url.scheme() == "http" {
                // Loading the system's certificates would cost more than the rest of a short command.
                client = client.tls_certs_only([]);
            }
        }
        client.build()
    }

    async fn send(
        &self,
        request: impl FnOnce(&Client, Url) -> RequestBuilder,
        key: Option<&SecretString>,
    ) -> Result<Response, ModelError> {
        let client = self.client.get_or_try_init(|| async { self.new_client() }).await;
        let client = client.map_err(|error| ModelError::Unavailable(format!("cannot set up HTTP: {}", root(error))))?;
        let mut request = request(client, self.url());
        for (name, value) in self.address.headers {
            request = request.header(*name, *value);
        }
        if let Some(key) = key {
            let (name, prefix) = self.address.key_header;
            let mut value = HeaderValue::try_from(format!("{prefix}{}", key.expose_secret()))
                .map_err(|_| ModelError::Unavailable("its key is not one line of plain text".into()))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        request.send().await.map_err(|error| {
            let trouble = if error.is_connect() { Trouble::Outage } else { Trouble::Breakdown };
            trouble.error(format!("cannot reach {}: {}", self.place(), root(error)))
        })
    }

    /// The URL without the parts that may hold a secret.
    fn place(&self) -> String {
        let url = self.url();
        format!("{}{}", url.origin().ascii_serialization(), url.path())
    }

    async fn receive(
        &self,
        mut response: Response,
        mut read: impl FnMut(&Value) -> ControlFlow<()>,
    ) -> Result<End, Fault> {
        let status = response.status();
        if !status.is_success() {
            let mut body = Vec::new();
            while let (true, Ok(Some(more))) = (body.len() < MAX_ERROR_BYTES, response.chunk().await) {
                body.extend(more);
            }
            return Err(errors::of_response(status, response.headers(), &body, &self.place()));
        }
        let is_sse =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let mut take = |event: Value| errors::of_event(&event).map_or_else(|| Ok(read(&event).is_break()), Err);
        let not_json = || Trouble::Breakdown.error(format!("what {} sent is not JSON; check the url", self.place()));
        let mut lines = std::pin::pin!(lines(response));
        if is_sse {
            let mut events = lines.eventsource();
            while let Some(event) = events.next().await {
                let event = event.map_err(|error| match error {
                    EventStreamError::Transport(error) => error,
                    _ => not_json(),
                })?;
                let broken = |_| Trouble::Breakdown.error("its answer broke off in the middle of an event");
                match event.data.trim() {
                    "" => {}
                    "[DONE]" => return Ok(End::Marked),
                    data if take(serde_json::from_str(data).map_err(broken)?)? => return Ok(End::Marked),
                    _ => {}
                }
            }
            return Ok(End::Closed);
        }
        // An event is a line, or else all of the body. The latter is parsed again only when it has doubled.
        let (mut unread, mut incomplete) = (Vec::new(), 0);
        loop {
            let line = lines.next().await.transpose()?;
            let is_over = line.is_none();
            unread.extend(line.unwrap_or_default());
            if !is_over && unread.len() < 2 * incomplete {
                continue;
            }
            let mut events = serde_json::Deserializer::from_slice(&unread).into_iter();
            for event in events.by_ref().take_while(|event| !event.as_ref().is_err_and(serde_json::Error::is_eof)) {
                if take(event.map_err(|_| not_json())?)? {
                    return Ok(End::Marked);
                }
            }
            if is_over {
                return Ok(End::Closed);
            }
            let used = events.byte_offset();
            unread.drain(..used);
            incomplete = unread.len();
        }
    }
}

/// The body a whole line at a time, since the parsers go through all that they hold each time they are given more.
fn lines(response: Response) -> impl Stream<Item = Result<Vec<u8>, ModelError>> {
    let mut total = 0;
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk =
            chunk.map_err(|error| Trouble::Breakdown.error(format!("its answer broke off: {}", root(error))))?;
        total += chunk.len();
        match total {
            ..=MAX_ANSWER_BYTES => Ok(chunk),
            _ => Err(ModelError::Rejected(format!("its answer is over {} MiB", MAX_ANSWER_BYTES >> 20))),
        }
    });
    let (mut line, is_end) = (Vec::new(), |byte: &u8| matches!(byte, b'\n' | b'\r'));
    // Some servers leave out the blank line that ends the last event.
    chunks.chain(stream::iter([Ok("\n\n".into())])).flat_map(move |chunk| {
        let mut whole = Vec::new();
        for part in chunk.as_deref().unwrap_or_default().split_inclusive(is_end) {
            line.extend_from_slice(part);
            whole.extend(part.last().is_some_and(is_end).then(|| Ok(std::mem::take(&mut line))));
        }
        stream::iter(whole.into_iter().chain(chunk.err().map(Err)))
    })
}

/// The innermost cause. The outer ones say little, and quote the URL.
fn root(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}
