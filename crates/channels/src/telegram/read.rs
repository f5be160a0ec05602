//! Telegram's messages as crab's, with the owner's words kept apart from everyone else's.

use crab_store::Store;
use crab_store::session::Incoming;
use crab_store::text;
use jiff::Timestamp;
use serde_json::Value;

use super::api::{Api, PACE};
use super::kinds::content_of;
use super::render::MAX_LENGTH;
use crate::Part;
use crate::attachment::{self, File, add_outside};

/// How the fields start that make a message a note of something that happened in the chat, such as a pin.
const SERVICES: &str = "pinned_ message_auto_delete_ chat_background_ write_access_ connected_ forum_topic_ \
                        checklist_tasks_ poll_option_ proximity_ paid_message_ managed_bot_";
/// Objects that may come with any kind of message.
const ENVELOPE: &str = "from chat forward_origin forward_from forward_from_chat via_bot reply_to_message \
                        external_reply quote reply_to_story link_preview_options reply_markup";
/// An app cuts a long text at a gap between words, if one comes after so many units.
const CUT_FROM: usize = MAX_LENGTH * 3 / 4;

/// If an app may have cut a longer text after this message, what stood at the cut.
pub fn cut(message: &Value) -> Option<&'static str> {
    match message["text"].as_str()?.encode_utf16().count() {
        MAX_LENGTH => Some(""),
        CUT_FROM.. => Some("\n"),
        _ => None,
    }
}

/// Nothing if there is nothing to answer. `before` is the message that came just before it, or null.
pub async fn read(store: &Store, api: &Api, id: String, message: &Value, before: &Value) -> Option<Part> {
    let fields = message.as_object()?;
    if fields.keys().any(|name| SERVICES.split_whitespace().any(|start| name.starts_with(start))) {
        return None;
    }
    let written = message["date"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
    let mut incoming = Incoming { id, written, ..Incoming::default() };
    // Each picture of an album replies to the same message.
    if ["quote", "reply_to_message", "external_reply"].iter().any(|name| message[name] != before[name]) {
        add_what_it_answers(store, api, &mut incoming, message).await;
    }

    let content = content_of(message);
    let origin = ["forward_origin", "via_bot"].into_iter().find_map(|name| fields.get(name).filter(|it| !it.is_null()));
    match origin {
        _ if content.is_empty() => {}
        Some(origin) => add_outside(&mut incoming, &format!("Forwarded from {}:\n{}", name_of(origin), content.whole)),
        None if content.quoted.is_empty() => {}
        None => add_outside(&mut incoming, &content.quoted),
    }
    if origin.is_none() {
        // A space at a cut parts two words.
        let own = if cut(before).is_some() { &content.own } else { content.own.trim_start() };
        incoming.text = as_typed_elsewhere(if cut(message).is_some() { own } else { own.trim_end() });
    }
    for (kind, file) in &content.files {
        fetch(store, api, &mut incoming, kind, file, origin.is_none()).await;
    }
    if fields.contains_key(super::updates::DAMAGED) {
        incoming.left_out.push("That message reached me damaged. Please send it again.".into());
    } else if content.is_empty() || fields.contains_key("paid_media") {
        let kind = fields.iter().find(|(name, value)| value.is_object() && !text::is_among(name, ENVELOPE));
        let kind = kind.map(|(name, _)| format!(" ({})", name.replace('_', " "))).unwrap_or_default();
        incoming.left_out.push(format!("I cannot read that kind of message{kind}."));
    }
    Some(Part { message: incoming, cut: cut(message).filter(|_| origin.is_none()) })
}

async fn add_what_it_answers(store: &Store, api: &Api, incoming: &mut Incoming, message: &Value) {
    let [quote, earlier, elsewhere] =
        ["quote", "reply_to_message", "external_reply"].map(|it| content_of(&message[it]));
    let quoted = if quote.is_empty() { earlier.whole } else { quote.whole };
    let words = format!("{quoted}\n{}", elsewhere.whole);
    if !words.trim().is_empty() {
        add_outside(incoming, &format!("The message replies to:\n{}", words.trim()));
    }
    // Those of this chat were kept when they came.
    for (kind, file) in elsewhere.files {
        fetch(store, api, incoming, kind, file, false).await;
    }
}

fn name_of(origin: &Value) -> &str {
    let names = [
        &origin["sender_user"]["first_name"],
        &origin["sender_user_name"],
        &origin["sender_chat"]["title"],
        &origin["chat"]["title"],
        &origin["username"],
    ];
    names.into_iter().find_map(Value::as_str).unwrap_or("someone")
}

async fn fetch(store: &Store, api: &Api, incoming: &mut Incoming, kind: &str, file: &Value, is_own: bool) {
    // A photo comes in several sizes.
    let file = file.as_array().and_then(|sizes| sizes.iter().max_by_key(|size| size["width"].as_u64())).unwrap_or(file);
    let name = file["file_name"].as_str();
    if file["file_size"].as_u64().is_some_and(|size| size > attachment::MAX_BYTES as u64) {
        return attachment::leave_out(incoming, name, &attachment::too_large());
    }
    let usual_type = match kind {
        "photo" => Some("image/jpeg"),
        "voice" | "voice_note" => Some("audio/ogg"),
        "video" | "video_note" | "animation" => Some("video/mp4"),
        _ => None,
    };
    let download = || api.download(file["file_id"].as_str().unwrap_or_default());
    let mut downloaded = download().await;
    if downloaded.is_err() {
        tokio::time::sleep(PACE).await;
        downloaded = download().await;
    }
    match downloaded {
        Ok(bytes) => {
            let media_type = file["mime_type"].as_str().or(usual_type).map(String::from);
            let file =
                File { name: name.map(String::from), media_type, bytes, is_own_voice: is_own && kind == "voice" };
            attachment::attach(store, incoming, file).await;
        }
        Err(error) => attachment::leave_out(incoming, name, &error.to_string()),
    }
}

/// Telegram opens a chat with `/start`, and may write a command as `/new@the_bot`.
fn as_typed_elsewhere(text: &str) -> String {
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    let addressed =
        word.split_once('@').filter(|(name, bot)| name.starts_with('/') && bot.to_lowercase().ends_with("bot"));
    match addressed.map_or(word, |(name, _)| name) {
        "/start" => "/help".into(),
        word => format!("{word}{rest}"),
    }
}
