//! `crab onboard`, against a stand-in for Ollama and on a terminal of the test's own.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use axum::routing::{get, post};
use serde_json::{Value, json};

use super::*;
use crate::support::nostr::*;
use crate::support::*;

const STARTER: &str = include_str!("../../../config.example.yaml");

/// Has these models, by gigabytes. One called `broken` does not answer.
fn ollama(models: &[(&str, u64)]) -> (String, tokio::runtime::Runtime) {
    let tags =
        json!({"models": Vec::from_iter(models.iter().map(|(name, size)| json!({"name": name, "size": size << 30})))});
    let chat = async |axum::Json(asked): axum::Json<Value>| match asked["model"] == "broken" {
        true => (axum::http::StatusCode::NOT_FOUND, json!({"error": "model not found"}).to_string()),
        false => (
            axum::http::StatusCode::OK,
            format!("{}\n", json!({"message": {"content": "OK"}, "done": true, "done_reason": "stop"})),
        ),
    };
    let app =
        axum::Router::new().route("/api/tags", get(async move || axum::Json(tags))).route("/api/chat", post(chat));
    crate::support::telegram::serve(app)
}

fn command(home: &Home, ollama: &str, options: &[&str]) -> Command {
    let mut command = home.command(&[&["onboard"], options].concat());
    command
        .env("OLLAMA_HOST", ollama)
        .env("TZ", "Asia/Tokyo")
        .env("GROQ_API_KEY", "found-in-the-environment")
        .env("PATH", "/nowhere");
    command
}

fn settings(home: &Home) -> Value {
    home.run(&["config", "show", "--json"]).json()
}

#[test]
fn yes_takes_a_running_ollama_keeps_the_comments_and_changes_nothing_the_second_time() {
    let (address, _server) = ollama(&[("tiny", 1), ("mid", 3), ("huge-cloud", 99), ("big-embed", 50), ("big", 9)]);
    let home = Home::with_config(STARTER);
    let onboard = || Running::start(command(&home, &address, &["--yes"])).wait().ok();
    onboard();
    let (all, yaml) = (settings(&home), read(home.path().join("config.yaml")));
    let jobs = ["chat", "reflect", "journal", "distill"].map(|job| all["jobs"][job][0].as_str().unwrap());
    assert_eq!(jobs, ["ollama/big", "ollama/big", "ollama/mid", "ollama/mid"]);
    assert!(yaml.starts_with(STARTER) && all["timezone"] == "Asia/Tokyo", "{yaml}");
    assert_eq!(home.say("hello"), "OK");
    onboard();
    assert_eq!(read(home.path().join("config.yaml")), yaml);
}

#[test]
fn yes_picks_nothing_in_the_cloud_and_nothing_that_does_not_answer() {
    let (address, _server) = ollama(&[("broken", 9)]);
    for address in [&address, "127.0.0.1:1"] {
        let home = Home::with_config("providers: { groq: { url: \"http://127.0.0.1:1\" } }");
        Running::start(command(&home, address, &[])).wait().exits(2);
        Running::start(command(&home, address, &["--yes"])).wait().ok();
        assert_eq!(settings(&home)["jobs"]["chat"], json!(["builtin"]));
        assert!(home.places_holding("found-in-the-environment").is_empty());
    }
    let home = Home::with_config("jobs: { chat: ollama/broken }");
    assert_says(&Running::start(command(&home, &address, &["--yes"])).wait().exits(1).err, &["does not answer"]);
}

#[test]
fn the_workspace_moves_with_its_notes_but_not_under_a_gateway() {
    let home = Home::with_config("");
    let onboard = || Running::start(command(&home, "127.0.0.1:1", &["--yes", "--workspace", "~/new/My notes"])).wait();
    home.run(&["memory", "add", "The spare key is under the pot"]).ok();
    let gateway = home.gateway();
    assert_says(&onboard().exits(1).err, &["stop the gateway"]);
    drop(gateway);
    onboard().ok();
    assert!(!home.workspace().exists() && home.path().join("new/My notes/SOUL.md").exists());
    assert_eq!(["new", "new/My notes"].map(|folder| mode(&home.path().join(folder))), [0o700; 2]);
    assert_says(&home.run(&["memory", "search", "spare"]).ok().out, &["under the pot"]);
}

struct Terminal {
    child: Child,
    keyboard: std::fs::File,
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn start(mut command: Command) -> Self {
        let (mut near, mut far, unread) = (0, 0, Arc::new(Mutex::new(Vec::new())));
        let mut size = libc::winsize { ws_row: 60, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and each new descriptor gets one owner.
        let [keyboard, far] = unsafe {
            assert_eq!(
                libc::openpty(&mut near, &mut far, std::ptr::null_mut(), std::ptr::null_mut(), &raw mut size),
                0
            );
            [near, far].map(|descriptor| std::fs::File::from_raw_fd(descriptor))
        };
        let child =
            command.stdin(far.try_clone().unwrap()).stdout(far.try_clone().unwrap()).stderr(far).spawn().unwrap();
        let (mut screen, shown, mut bytes) = (keyboard.try_clone().unwrap(), unread.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = screen.read(&mut bytes) {
                shown.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { child, keyboard, unread }
    }

    /// Waits for `words`, types `keys`, and returns what was shown since the last time.
    #[track_caller]
    fn answer(&mut self, words: &str, keys: &str) -> String {
        eventually(&format!("it showed {words:?}"), || {
            String::from_utf8_lossy(&self.unread.lock().unwrap()).contains(words)
        });
        let shown = String::from_utf8_lossy(&std::mem::take(&mut *self.unread.lock().unwrap())).into_owned();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        shown
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn the_wizard_asks_before_using_a_key_tries_the_models_and_pairs() {
    let (model, relay) = (
        Model::start(|asked| if asked.job == "typo" { Answer::Error(404, "no such model") } else { usual(asked) }),
        Relay::start(),
    );
    let home = Home::with_config(&format!(
        "# mine\nproviders:\n  groq: {{ url: {:?} }}\nchannels:\n  nostr: {{ relays: [{:?}] }}\n",
        model.url, relay.url
    ));
    let mut terminal = Terminal::start(command(&home, "127.0.0.1:1", &[]));
    terminal.answer("keep its notes", "\r");
    terminal.answer("time zone", "Europe/Lisbon\r");
    terminal.answer("quiet hours", "\r");
    for strong in ["typo", "strong"] {
        assert!(model.asked("strong").is_empty());
        terminal.answer("with the key in env:GROQ_API_KEY", "groq\r");
        terminal.answer("The strong model", &format!("{strong}\r"));
        terminal.answer("The cheap model", "cheap\r");
        terminal.answer("Use the key that was found?", "\r");
        eventually("the model was tried", || !model.asked(strong).is_empty());
    }
    terminal.answer("Pair a phone?", "\r");
    let screen = terminal.answer("Waiting", "");
    let word = |start: &str| screen.split_whitespace().find(|word| word.starts_with(start)).unwrap();
    let phone = Phone::new(PublicKey::parse(word("npub1")).unwrap());
    phone.send(&relay, NIP17, word("crab-"));
    phone.expect(&relay, "you are now its owner");
    if sd_notify::booted().unwrap_or(false) {
        terminal.answer("as a service?", "n\r");
    }
    assert!(terminal.child.wait().unwrap().success());

    let (all, key) = (settings(&home), home.path().join("secrets/groq.key"));
    assert_eq!((read(&key).as_str(), mode(&key)), ("found-in-the-environment", 0o600));
    assert_eq!([&all["jobs"]["chat"][0], &all["jobs"]["distill"][0]], ["groq/strong", "groq/cheap"]);
    assert_eq!([&all["timezone"], &all["schedule"]["quiet"]], ["Europe/Lisbon", "22:00-08:00"]);
    assert_eq!(all["providers"]["groq"]["key"], "file:secrets/groq.key");
    assert!(home.path().join("crab/SOUL.md").exists() && read(home.path().join("config.yaml")).starts_with("# mine"));
}
