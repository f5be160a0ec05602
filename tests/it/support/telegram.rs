//! A server of Bot API 10 that refuses what Telegram refuses.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::{Home, Model, eventually};

/// Shorter than a real one, so that it is not masked for its shape alone.
pub const TOKEN: &str = "4242:not-a-real-token";
pub const OWNER: i64 = 5_000_000_001;
/// Goes out as an escape that stands for no character.
pub const HALF_AN_EMOJI: &str = "<half an emoji>";
type Refusal = (u16, &'static str);

#[derive(Default)]
pub struct Bot {
    pub updates: Vec<Value>,
    pub next_update: i64,
    /// Offsets confirm nothing, as if crab had died before sending them.
    pub replays: bool,
    pub has_webhook: bool,
    /// The owner's messages that come one at a time, each just too late for a poll that brought others.
    pub after_each_poll: VecDeque<Value>,
    /// What the next messages meet, in turn.
    pub refusals: VecDeque<Option<Refusal>>,
    pub files: HashMap<String, Vec<u8>>,
    /// The calls that succeeded.
    pub calls: Vec<(String, Value)>,
    /// The chats whose user has written, with the id of their last message and the date of the user's.
    chats: HashMap<i64, (i64, i64)>,
    /// The presses that have not been answered.
    presses: Vec<Value>,
    /// Remembered from the last poll that named any.
    allowed_updates: Vec<Value>,
}

pub struct Telegram {
    pub url: String,
    bot: Arc<Mutex<Bot>>,
    _runtime: tokio::runtime::Runtime,
}

/// Serves on loopback until the runtime is dropped.
pub fn serve(app: axum::Router) -> (String, tokio::runtime::Runtime) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async move { axum::serve(listener, app).await });
    (url, runtime)
}

impl Telegram {
    pub fn start() -> Self {
        let bot = Arc::new(Mutex::new(Bot { next_update: 900, ..Bot::default() }));
        let app = axum::Router::new().route("/{token}/{method}", post(call)).route("/file/{token}/{*path}", get(file));
        let (url, runtime) = serve(app.with_state(bot.clone()));
        Self { url, bot, _runtime: runtime }
    }

    /// Writes the token into the home, and returns the lines that go under `channels`.
    pub fn section(&self, home: &Home) -> String {
        std::fs::write(home.path().join("token"), format!("{TOKEN}\n")).unwrap();
        format!("  telegram:\n    token: file:token\n    url: {}\n    owners: [{OWNER}]\n", self.url)
    }

    pub fn home(&self, model: &Model) -> Home {
        let home = Home::new(model, "channels:\n");
        home.reconfigure("channels:\n", &format!("channels:\n{}", self.section(&home)));
        home
    }

    pub fn bot(&self) -> MutexGuard<'_, Bot> {
        self.bot.lock().unwrap()
    }

    pub fn receive(&self, user: i64, fields: Value) {
        self.bot().add(user, fields, false);
    }

    /// The owner's messages, all in one moment.
    pub fn together(&self, messages: impl IntoIterator<Item = Value>) {
        let mut bot = self.bot();
        messages.into_iter().enumerate().for_each(|(at, fields)| bot.add(OWNER, fields, at > 0));
    }

    pub fn press(&self, user: i64, data: &Value) {
        let mut bot = self.bot();
        bot.next_update += 1;
        let message = json!({"message_id": 1, "date": 1, "chat": {"id": user, "type": "private"}});
        let (id, from) =
            (json!(bot.next_update.to_string()), json!({"id": user, "is_bot": false, "first_name": "Sam"}));
        let press = json!({"id": id, "from": from, "message": message, "chat_instance": "1", "data": data});
        bot.presses.push(id);
        let update = json!({"update_id": bot.next_update, "callback_query": press});
        bot.updates.push(update);
    }

    pub fn say(&self, text: &str) {
        self.receive(OWNER, json!({ "text": text }));
    }

    /// Stores a file, and returns the fields by which a message refers to it.
    pub fn file(&self, name: Option<&str>, bytes: impl Into<Vec<u8>>) -> Value {
        let (mut bot, bytes) = (self.bot(), bytes.into());
        let id = format!("f{}", bot.files.len());
        let mut fields = json!({"file_id": id, "file_unique_id": "u", "file_size": bytes.len()});
        name.inspect(|name| fields["file_name"] = json!(name));
        bot.files.insert(id, bytes);
        fields
    }

    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.bot().calls.iter().filter(|call| call.0.eq_ignore_ascii_case(method)).map(|call| call.1.clone()).collect()
    }

    pub fn texts(&self) -> Vec<String> {
        self.calls("sendMessage").iter().map(|sent| sent["text"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn expect(&self, words: &str) -> Value {
        let find = || self.calls("sendMessage").into_iter().find(|sent| sent["text"].as_str().unwrap().contains(words));
        eventually(&format!("Telegram was sent {words:?}"), || find().is_some());
        find().unwrap()
    }
}

async fn file(
    State(bot): State<Arc<Mutex<Bot>>>,
    Path((token, path)): Path<(String, String)>,
) -> Result<Vec<u8>, StatusCode> {
    let id = path.strip_prefix("documents/").filter(|_| token == format!("bot{TOKEN}"));
    id.and_then(|id| bot.lock().unwrap().files.get(id).cloned()).ok_or(StatusCode::NOT_FOUND)
}

async fn call(
    State(bot): State<Arc<Mutex<Bot>>>,
    Path((token, method)): Path<(String, String)>,
    body: axum::body::Bytes,
) -> (StatusCode, String) {
    let body = serde_json::from_slice(&body).unwrap_or_else(|_| form(&body));
    let until = Instant::now() + Duration::from_secs(body["timeout"].as_u64().unwrap_or(0).min(50));
    let answer = match token == format!("bot{TOKEN}") {
        true => loop {
            let answer = bot.lock().unwrap().answer(&method.to_lowercase(), &body);
            if answer != Ok(json!([])) || Instant::now() >= until {
                break answer;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        },
        false => Err((401, "Unauthorized")),
    };
    match answer {
        Ok(result) => {
            bot.lock().unwrap().calls.push((method, body));
            (StatusCode::OK, json!({"ok": true, "result": result}).to_string().replace(HALF_AN_EMOJI, "\\ud83d"))
        }
        Err((code, description)) => {
            let mut error = json!({"ok": false, "error_code": code, "description": description});
            if code == 429 {
                error["parameters"] = json!({"retry_after": 1});
            }
            (StatusCode::from_u16(code).unwrap(), error.to_string())
        }
    }
}

/// An upload, of which the chat is read and the rest is kept as text.
fn form(body: &[u8]) -> Value {
    let form = String::from_utf8_lossy(body);
    let chat = form.split("name=\"chat_id\"\r\n\r\n").nth(1).and_then(|rest| rest.lines().next()?.parse::<i64>().ok());
    json!({"chat_id": chat, "form": form})
}

fn require(holds: bool, refusal: &'static str) -> Result<(), Refusal> {
    holds.then_some(()).ok_or((400, refusal))
}

impl Bot {
    /// One that is not `together` with the last is dated well after it, if crab has yet to take that.
    pub fn add(&mut self, user: i64, fields: Value, is_together: bool) {
        let now = jiff::Timestamp::now().as_second();
        let is_waiting = self.updates.iter().any(|update| update["message"]["from"]["id"] == user);
        let (id, date) = self.chats.entry(user).or_insert((0, now));
        *id += 1;
        *date = if !is_waiting {
            now
        } else if is_together {
            *date
        } else {
            now.max(*date + 3)
        };
        let mut message = json!({
            "message_id": id, "from": {"id": user, "is_bot": false, "first_name": "Sam"},
            "chat": {"id": user, "first_name": "Sam", "type": "private"}, "date": date,
        });
        let fields = fields.as_object().unwrap().clone().into_iter().filter(|(_, value)| !value.is_null());
        message.as_object_mut().unwrap().extend(fields);
        let length = message["text"].as_str().unwrap_or_default().encode_utf16().count();
        assert!(length <= 4096, "a longer text comes in parts, or as a rich message");
        self.next_update += 1;
        self.updates.push(json!({"update_id": self.next_update, "message": message}));
    }

    fn poll(&mut self, body: &Value) -> Value {
        body["allowed_updates"].as_array().inspect(|kinds| self.allowed_updates.clone_from(kinds));
        let offset = body["offset"].as_i64().filter(|offset| *offset <= self.next_update + 1).unwrap_or(0);
        let (allowed, replays) = (&self.allowed_updates, self.replays);
        let is_new = |update: &Value| {
            let is_wanted = allowed.iter().any(|kind| update.get(kind.as_str().unwrap()).is_some());
            update["update_id"].as_i64() >= Some(offset) && (is_wanted || allowed.is_empty())
        };
        self.updates.retain(|update| replays || is_new(update));
        let limit = body["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
        let batch: Vec<Value> = self.updates.iter().filter(|update| is_new(update)).take(limit).cloned().collect();
        if let Some(late) = self.after_each_poll.pop_front_if(|_| !batch.is_empty()) {
            self.add(OWNER, late, true);
        }
        batch.into()
    }

    fn answer(&mut self, method: &str, body: &Value) -> Result<Value, Refusal> {
        if method.starts_with("send") && !body["chat_id"].as_i64().is_some_and(|chat| self.chats.contains_key(&chat)) {
            return Err((403, "Forbidden: bot can't initiate conversation with a user"));
        }
        match method {
            "getme" => return Ok(json!({"id": 4242, "is_bot": true, "first_name": "crab", "username": "crab_bot"})),
            "getupdates" if self.has_webhook => {
                return Err((
                    409,
                    "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first",
                ));
            }
            "getupdates" => return Ok(self.poll(body)),
            "getfile" => {
                let id = body["file_id"].as_str().unwrap();
                let size = self.files.get(id).ok_or((400, "Bad Request: invalid file_id"))?.len();
                require(size <= 20 << 20, "Bad Request: file is too big")?;
                return Ok(
                    json!({"file_id": id, "file_unique_id": "u", "file_size": size, "file_path": format!("documents/{id}")}),
                );
            }
            "sendmessage" => {
                self.refusals.pop_front().flatten().map_or(Ok(()), Err)?;
                require(!body["text"].as_str().unwrap_or("").trim().is_empty(), "Bad Request: message text is empty")?;
                check_text(body)?;
                let rows = body["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
                let mut buttons = rows.flat_map(|row| row.as_array().unwrap());
                let fits =
                    buttons.all(|it| it["callback_data"].as_str().is_some_and(|data| (1..=64).contains(&data.len())));
                require(fits, "Bad Request: BUTTON_DATA_INVALID")?;
                let (id, date) = self.chats.get_mut(&body["chat_id"].as_i64().unwrap()).unwrap();
                *id += 1;
                let chat = json!({"id": body["chat_id"], "type": "private"});
                return Ok(json!({"message_id": id, "date": date, "chat": chat, "text": body["text"]}));
            }
            "sendphoto" | "senddocument" => {
                let is_sound = method == "senddocument" || body["form"].as_str().unwrap().contains("PNG");
                require(is_sound, "Bad Request: IMAGE_PROCESS_FAILED")?;
                return Ok(json!({"message_id": 1, "date": 1, "chat": {"id": body["chat_id"], "type": "private"}}));
            }
            "sendmessagedraft" => {
                require(body["draft_id"].as_i64().is_some_and(|id| id != 0), "Bad Request: RANDOM_ID_INVALID")?;
                check_text(body)?;
            }
            "setmycommands" => {
                let legal = regex::Regex::new("^[a-z0-9_]{1,32}$").unwrap();
                for command in body["commands"].as_array().unwrap() {
                    let is_legal = legal.is_match(command["command"].as_str().unwrap());
                    let length = command["description"].as_str().unwrap().chars().count();
                    require(is_legal && (1..=256).contains(&length), "Bad Request: BOT_COMMAND_INVALID")?;
                }
            }
            "sendchataction" => require(body["action"] == "typing", "Bad Request: wrong parameter action in request")?,
            "answercallbackquery" => {
                let is_open = self.presses.extract_if(.., |id| *id == body["callback_query_id"]).count() > 0;
                require(is_open, "Bad Request: query is too old and response timeout expired or query ID is invalid")?;
            }
            "editmessagereplymarkup" => {
                let last = body["chat_id"].as_i64().and_then(|chat| self.chats.get(&chat));
                let exists = last.is_some_and(|(last, _)| body["message_id"].as_i64().is_some_and(|id| id <= *last));
                require(exists, "Bad Request: message to edit not found")?;
            }
            "deletewebhook" => self.has_webhook = false,
            _ => return Err((404, "Not Found")),
        }
        Ok(true.into())
    }
}

/// Entities must lie within the text, between whole characters, and may nest but not cross. Telegram drops
/// those past the hundredth, which is refused here so that it shows.
pub fn check_text(body: &Value) -> Result<(), Refusal> {
    const BAD: &str = "Bad Request: can't parse entities: a bad entity";
    let units: Vec<u16> = body["text"].as_str().unwrap().encode_utf16().collect();
    require(units.len() <= 4096, "Bad Request: message is too long")?;
    require(body["parse_mode"].is_null(), "Bad Request: unsupported parse_mode")?;
    let mut spans: Vec<(usize, usize)> = Vec::new();
    for entity in body["entities"].as_array().into_iter().flatten() {
        let start = entity["offset"].as_u64().unwrap() as usize;
        let end = start + entity["length"].as_u64().unwrap() as usize;
        let kinds = ["bold", "italic", "strikethrough", "code", "pre", "blockquote"];
        require(kinds.contains(&entity["type"].as_str().unwrap()) && start < end, BAD)?;
        require(units.get(start..end).is_some_and(|span| String::from_utf16(span).is_ok()), BAD)?;
        let crosses =
            |one: (usize, usize), other: (usize, usize)| one.0 < other.0 && other.0 < one.1 && one.1 < other.1;
        require(!spans.iter().any(|&span| crosses(span, (start, end)) || crosses((start, end), span)), BAD)?;
        spans.push((start, end));
    }
    require(spans.len() <= 100, "Bad Request: ENTITIES_TOO_LONG")
}
