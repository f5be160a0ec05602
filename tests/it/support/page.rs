//! Requests to crab's own port, as a browser or another program makes them.

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{Home, Model, Running, eventually, free_port};

pub const TOKEN: &str = "an-api-token-past-guessing";
pub const HOOK_SECRET: &str = "a-hook-secret-past-guessing";

/// A home that serves on a port of its own. `web` is added under that key, and `more` after it.
pub fn home(model: &Model, web: &str, more: &str) -> Home {
    let port = free_port();
    let home = Home::new(model, &format!("web:\n  listen: 127.0.0.1:{port}\n  token: file:secrets/api\n{web}{more}"));
    std::fs::write(home.path().join("secrets/api"), TOKEN).unwrap();
    std::fs::write(home.path().join("secrets/hook"), HOOK_SECRET).unwrap();
    home
}

#[derive(Debug)]
pub struct Got {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Got {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    /// An attribute of the first element that a selector finds.
    #[track_caller]
    pub fn attribute(&self, selector: &str, name: &str) -> String {
        let found = dom_query::Document::from(&*self.text).select(selector).attr(name).map(|value| value.to_string());
        found.unwrap_or_else(|| panic!("no {selector} with {name} in {}", self.text))
    }

    /// The text of each element that a selector finds.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        dom_query::Document::from(&*self.text).select(selector).iter().map(|it| it.text().to_string()).collect()
    }
}

pub struct Visitor {
    pub url: String,
    pub cookie: String,
    pub runtime: tokio::runtime::Runtime,
    /// `crab web`, unless it found the page served and ended.
    pub server: Running,
}

impl Visitor {
    /// Runs `crab web`, and follows its link.
    pub fn of(home: &Home) -> Self {
        let server = home.start(&["web", "--no-open"]);
        eventually("it printed a link", || server.out().ends_with('\n'));
        let (url, path) = server
            .out()
            .trim()
            .split_once("/sign-in")
            .map(|(url, rest)| (url.into(), format!("/sign-in{rest}")))
            .unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut visitor = Self { url, cookie: String::new(), runtime, server };
        visitor.cookie =
            visitor.bare("GET", &path, &[], "").is(303).header("set-cookie").split(';').next().unwrap().into();
        visitor
    }

    pub fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<reqwest::Body>,
    ) -> reqwest::Response {
        crab_store::net::install_tls();
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let request =
            client.build().unwrap().request(method.parse().unwrap(), format!("{}{path}", self.url)).body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.runtime.block_on(async { request.send().await.unwrap() })
    }

    /// With no headers but these.
    pub fn bare(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> Got {
        let response = self.open(method, path, headers, body);
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Got { status, headers, text: self.runtime.block_on(response.text()).unwrap() }
    }

    pub fn get(&self, path: &str) -> Got {
        self.bare("GET", path, &[("cookie", &self.cookie)], "")
    }

    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Got {
        self.bare("POST", path, &[("cookie", &self.cookie)], serde_urlencoded::to_string(fields).unwrap())
    }

    pub fn send(&self, message: Value) -> Got {
        self.bare("POST", "/chat/send", &[("cookie", &self.cookie)], message.to_string())
    }

    /// Returns the chat once the message's turn has ended.
    #[track_caller]
    pub fn say(&self, home: &Home, text: &str) -> Got {
        let id = crab_store::text::random_id(8);
        self.send(json!({ "id": id, "text": text })).is(204);
        eventually("it was answered", || home.events("ended").iter().any(|it| it["message"] == format!("web-{id}")));
        self.get("/").is(200)
    }

    pub fn complete(&self, request: Value) -> Got {
        self.bare("POST", "/v1/chat/completions", &[("authorization", &format!("Bearer {TOKEN}"))], request.to_string())
    }

    /// Reads a stream until it has held these words, and returns all of it. Without any, until it ends.
    #[track_caller]
    pub fn read(&self, stream: &mut reqwest::Response, words: Option<&str>) -> String {
        let mut read = String::new();
        let reading = async {
            while words.is_none_or(|words| !read.contains(words)) {
                let Ok(Some(chunk)) = stream.chunk().await else { return words.is_none() };
                read += &String::from_utf8_lossy(&chunk);
            }
            true
        };
        let has_come =
            self.runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(90), reading).await });
        assert_eq!(has_come, Ok(true), "{read}");
        read
    }

    pub fn events(&self) -> reqwest::Response {
        self.open("GET", "/chat/events", &[("cookie", &self.cookie)], "")
    }
}
