//! `crab onboard`, against a stand-in for Ollama and on a terminal of the test's own.
#![cfg(target_os = "linux")]

use std::process::Command;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::*;
use crate::support::nostr::*;
use crate::support::terminal::Terminal;
use crate::support::*;

const STARTER: &str = include_str!("../../../config.example.yaml");

/// Has these models, by gigabytes. Each name that says so has its fault.
fn ollama(models: &[(&str, u64)]) -> (String, tokio::runtime::Runtime) {
    let tags =
        json!({"models": Vec::from_iter(models.iter().map(|(name, size)| json!({"name": name, "size": size << 30})))});
    let chat = async |axum::Json(asked): axum::Json<Value>| {
        let (model, tool) = (asked["model"].as_str().unwrap(), &asked["tools"][0]["function"]["name"]);
        let message = match model {
            "broken" => return (StatusCode::NOT_FOUND, json!({"error": "model not found"}).to_string()),
            "vast" => {
                return (
                    StatusCode::INTERNAL_SERVER_ERROR,
                    json!({"error": "model requires more system memory"}).to_string(),
                );
            }
            _ if tool == "set_lamp" && model != "callless" => {
                json!({"tool_calls": [{"function": {"name": tool, "arguments": {}}}]})
            }
            _ if asked["format"].is_object() && model != "formless" => json!({"content": r#"{"colour": "red"}"#}),
            _ => json!({"content": "OK"}),
        };
        (StatusCode::OK, format!("{}\n", json!({"message": message, "done": true, "done_reason": "stop"})))
    };
    let app =
        axum::Router::new().route("/api/tags", get(async move || axum::Json(tags))).route("/api/chat", post(chat));
    crate::support::telegram::serve(app)
}

/// Groq on the free plan, which counts the output limit. What crab would propose for chat has retired.
fn groq() -> (String, tokio::runtime::Runtime) {
    let names = ["whisper-large-v3", "openai/gpt-oss-safeguard-20b", "typo-90b", "new-70b", "openai/gpt-oss-20b"];
    let list = async move |headers: HeaderMap| match headers["authorization"] == "Bearer found-in-the-environment" {
        true => (StatusCode::OK, axum::Json(json!({"data": names.map(|id| json!({"id": id}))}))),
        false => (StatusCode::UNAUTHORIZED, axum::Json(json!({"error": {"message": "Invalid API Key"}}))),
    };
    let chat = async |axum::Json(asked): axum::Json<Value>| {
        let size = asked.to_string().len() as u64 / 4 + asked["max_tokens"].as_u64().unwrap();
        let refusal = |status, message: String| (status, axum::Json(json!({"error": {"message": message}})));
        let message = match &asked["tools"][0]["function"]["name"] {
            _ if asked["model"] == "typo-90b" => return refusal(StatusCode::NOT_FOUND, "no such model".into()),
            _ if size > 8000 => {
                let words =
                    format!("Request too large on tokens per minute (TPM): Limit 8000, Requested {size}, sorry");
                return refusal(StatusCode::PAYLOAD_TOO_LARGE, words);
            }
            tool if tool == "set_lamp" => json!({"tool_calls": [{"function": {"name": tool, "arguments": "{}"}}]}),
            _ => json!({"content": r#"{"colour": "red"}"#}),
        };
        (StatusCode::OK, axum::Json(json!({"choices": [{"message": message, "finish_reason": "stop"}]})))
    };
    crate::support::telegram::serve(
        axum::Router::new().route("/models", get(list)).route("/chat/completions", post(chat)),
    )
}

/// Gemini, with its list in two pages. Only Flash-Lite has any quota.
fn gemini() -> (String, tokio::runtime::Runtime) {
    let answer = async |uri: Uri, body: String| {
        let model = |name: &str, method: &str| json!({"name": format!("models/{name}"), "supportedGenerationMethods": [method]});
        let chats = |names: &[&str]| Vec::from_iter(names.iter().map(|name| model(name, "generateContent")));
        let part = match uri.to_string() {
            uri if uri.ends_with("pageToken=more") => {
                let models = chats(&["gemini-2.5-flash-lite", "gemini-3.5-flash-lite", "gemini-3.8-flash-lite-tts"]);
                return (StatusCode::OK, axum::Json(json!({"models": models})));
            }
            uri if uri.contains("/models?") => {
                let models = [chats(&["gemini-3.1-pro-preview"]), vec![model("gemini-9-flash", "bidiGenerateContent")]];
                return (StatusCode::OK, axum::Json(json!({"models": models.concat(), "nextPageToken": "more"})));
            }
            uri if !uri.contains("flash-lite:") => {
                return (
                    StatusCode::TOO_MANY_REQUESTS,
                    axum::Json(json!({"error": {"message": "Quota exceeded, limit: 0"}})),
                );
            }
            _ if body.contains("functionDeclarations") => json!({"functionCall": {"name": "set_lamp", "args": {}}}),
            _ => json!({"text": r#"{"colour": "red"}"#}),
        };
        (StatusCode::OK, axum::Json(json!({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})))
    };
    crate::support::telegram::serve(axum::Router::new().fallback(answer))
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
fn yes_goes_on_to_the_next_model_and_says_what_each_lacked() {
    let models = [("vast", 99), ("callless", 20), ("formless", 9), ("qwen3:4b", 3), ("qwen3:4b-instruct", 3)];
    let ((address, _server), home) = (ollama(&models), Home::with_config(""));
    let said = Running::start(command(&home, &address, &["--yes"])).wait().ok().err;
    assert_says(
        &said,
        &[
            "more system memory",
            "callless answers, but did not call a tool",
            "formless answers, but gave no structured",
        ],
    );
    assert_eq!(
        [&settings(&home)["jobs"]["chat"][0], &settings(&home)["jobs"]["distill"][0]],
        ["ollama/qwen3:4b-instruct"; 2]
    );

    let home = Home::with_config("jobs: { chat: ollama/callless }");
    assert_says(
        &Running::start(command(&home, &address, &["--yes"])).wait().ok().err,
        &["warning", "did not call a tool"],
    );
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

/// Up to the choice of models.
fn wizard(home: &Home) -> Terminal {
    let mut terminal = Terminal::start(command(home, "127.0.0.1:1", &[]));
    terminal.answer("keep its notes", "\r");
    terminal.answer("time zone", "Europe/Lisbon\r");
    terminal.answer("quiet hours", "\r");
    terminal
}

#[test]
fn a_free_gemini_key_gets_the_newest_model_that_has_quota() {
    let (url, _server) = gemini();
    let home = Home::with_config(&format!("providers: {{ gemini: {{ url: '{url}' }} }}"));
    let mut terminal = wizard(&home);
    terminal.answer("Which models", "gemini\r");
    terminal.answer("The key", "free\r");
    terminal.answer("The strong model", "\r");
    assert_says(
        &terminal.answer("The cheap model", "\r"),
        &["gemini-3.1-pro-preview does not answer: the key's plan has no quota"],
    );
    terminal.answer("Recall by meaning", "\r");
    terminal.answer("Connect a calendar", "\r");
    terminal.answer("Pair a phone?", "");
    assert_eq!([&settings(&home)["jobs"]["embed"], &settings(&home)["jobs"]["rerank"]], [&json!(["builtin"]); 2]);
    assert_eq!(settings(&home)["jobs"]["chat"][0], "gemini/gemini-3.5-flash-lite");
}

#[test]
fn an_account_is_saved_only_once_it_has_worked_and_a_brief_is_offered() {
    const DOWN: &str = "\x1b[B";
    let (url, _server) = gemini();
    let home = Home::with_config(&format!("providers: {{ gemini: {{ url: '{url}' }} }}"));
    crate::day::save(&home, "mine.ics", crate::day::ics(&["SUMMARY:Lunch|DTSTART:20270104T130000Z"]));
    let mut terminal = wizard(&home);
    let steps = [
        ("Which models", "gemini\r"),
        ("The key", "free\r"),
        ("The strong model", "\r"),
        ("The cheap model", "\r"),
        ("Recall by meaning", "n\r"),
        ("Connect a calendar", &format!("{DOWN}{DOWN}\r")),
        ("Where is it?", "http://127.0.0.1:1\r"),
        ("Your user name", "me\r"),
        ("Its password?", "plum-kettle-river\r"),
    ];
    steps.iter().for_each(|(question, keys)| drop(terminal.answer(question, keys)));
    assert_says(&terminal.answer("Not now", &format!("{DOWN}\r")), &["That did not work: cannot reach"]);
    terminal.answer("A name for it?", "\r");
    terminal.answer("Where is it?", "~/mine.ics\r");
    terminal.answer("your own calendar", "y\r");
    assert_says(&terminal.answer("That is all", "\r"), &["Connected: home has 1 event"]);
    terminal.answer("a brief of your day", "\r");
    terminal.answer("At what time?", "07:15\r");
    assert_says(&terminal.answer("Pair a phone?", ""), &["every day at 07:15: Daily brief"]);
    let all = settings(&home);
    assert!(all["calendars"]["home"]["url"] == "~/mine.ics" && all["contacts"].is_null(), "{all}");
    assert!(home.places_holding("plum-kettle-river").is_empty());
}

#[test]
fn the_wizard_asks_before_using_a_key_tries_the_models_and_pairs() {
    let ((url, _server), relay) = (groq(), Relay::start());
    let home = Home::with_config(&format!(
        "# mine\nproviders:\n  groq: {{ url: {:?} }}\nchannels:\n  nostr: {{ relays: [{:?}] }}\n",
        url, relay.url
    ));
    let mut terminal = wizard(&home);
    terminal.answer("with the key in env:GROQ_API_KEY", "groq\r");
    terminal.answer("Use the key that was found?", "n\r");
    terminal.answer("The key:", "a-wrong-key\r");
    assert_says(&terminal.answer("with the key in env:GROQ_API_KEY", "groq\r"), &["its key was refused"]);
    terminal.answer("Use the key that was found?", "\r");
    let offered = terminal.answer("new-70b", "typo\r");
    assert!(!offered.contains("whisper") && !offered.contains("safeguard"), "{offered}");
    eventually("it asked again", || {
        let shown = String::from_utf8_lossy(&terminal.unread.lock().unwrap()).into_owned();
        shown.split_once("no such model").is_some_and(|(_, after)| after.contains("new-70b"))
    });
    terminal.answer("", "new\r");
    terminal.answer("The cheap model", "\r");
    terminal.answer("Recall by meaning", "n\r");
    terminal.answer("Connect a calendar", "\r");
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
    assert_eq!([&all["jobs"]["chat"][0], &all["jobs"]["distill"][0]], ["groq/new-70b", "groq/openai/gpt-oss-20b"]);
    assert!(home.places_holding("a-wrong-key").is_empty());
    assert_eq!([&all["timezone"], &all["schedule"]["quiet"]], ["Europe/Lisbon", "22:00-08:00"]);
    assert_eq!(all["providers"]["groq"]["key"], "file:secrets/groq.key");
    assert!(home.path().join("crab/SOUL.md").exists() && read(home.path().join("config.yaml")).starts_with("# mine"));
}

/// In the home, and on Obsidian's list.
fn vault_in(home: &Home) -> String {
    let (vault, settings) = (home.path().join("Notes"), home.path().join(".config/obsidian"));
    [&vault.join(".obsidian"), &settings].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
    std::fs::write(vault.join("Lisbon.md"), "sardines").unwrap();
    std::fs::write(settings.join("obsidian.json"), json!({"vaults": {"a1": {"path": vault}}}).to_string()).unwrap();
    vault.to_str().unwrap().into()
}

#[test]
fn the_wizard_finds_the_vault_names_who_would_see_it_and_asks() {
    for (answer, is_read) in [("y\r", true), ("n\r", false)] {
        let (url, _server) = gemini();
        let home = Home::with_config(&format!("providers: {{ gemini: {{ url: '{url}' }} }}"));
        let vault = vault_in(&home);
        let mut terminal = wizard(&home);
        terminal.answer("Which models", "gemini\r");
        assert_eq!(settings(&home)["vault"], "off");
        terminal.answer("The key", "free\r");
        terminal.answer("The strong model", "\r");
        terminal.answer("The cheap model", "\r");
        terminal.answer("Recall by meaning", "\r");
        assert_says(&terminal.answer("May crab read the vault", answer), &["go to gemini (127.0.0.1)"]);
        terminal.answer("Connect a calendar", "\r");
        terminal.answer("Pair a phone?", "");
        assert_eq!(settings(&home)["workspace"], format!("{vault}/crab"));
        assert_eq!(home.run(&["memory", "search", "sardines"]).out.contains("Lisbon"), is_read);
    }
}

#[test]
fn yes_reads_only_a_vault_that_is_named_and_keeps_to_one_folder_in_it() {
    let home = Home::with_config(STARTER);
    let vault = vault_in(&home);
    let onboard = |home: &Home, more: &[&str]| {
        Running::start(command(home, "127.0.0.1:1", &[&["--yes"], more].concat())).wait().ok().err
    };
    assert_says(&onboard(&home, &[]), &["To let crab read your vault"]);
    assert_eq!(settings(&home)["vault"], "off");
    assert_says(&onboard(&home, &["--vault", &vault]), &["Notes, 1 note", "stays on this machine"]);

    assert_says(&onboard(&Home::with_config(STARTER), &["--workspace", &vault]), &["Notes/crab", "Notes, 1 note"]);
    assert_eq!(std::fs::read_dir(vault).unwrap().count(), 3);
}
