//! Telegram's messages as crab's, with the owner's words kept apart from everyone else's.

use crab_store::Store;
use crab_store::session::Incoming;
use jiff::Timestamp;
use serde_json::Value;

use super::{Api, PACE};
use crate::attachment::{self, File, add_outside};

const FILES: [&str; 6] = ["photo", "voice", "audio", "video", "video_note", "document"];
/// What can be sent and not read. Anything else without text is a service message, such as a pin.
const UNREAD: [&str; 7] = ["poll", "dice", "story", "game", "checklist", "paid_media", "rich_message"];

/// One message, or the several that make an album. Nothing if there is nothing to answer.
pub async fn read(store: &Store, api: &Api, id: String, album: &[&Value]) -> Option<Incoming> {
    let first = album[0];
    let mut incoming = Incoming {
        id,
        written: first["date"].as_i64().and_then(|second| Timestamp::from_second(second).ok()),
        ..Incoming::default()
    };
    let quoted = [&first["quote"], &first["reply_to_message"]].into_iter().find_map(text_of);
    quoted.inspect(|quoted| add_outside(&mut incoming, &format!("The message replies to:\n{quoted}")));
    for message in album {
        let is_own = add_words(&mut incoming, message);
        if let Some(kind) = FILES.into_iter().find(|kind| !message[kind].is_null()) {
            fetch(store, api, &mut incoming, kind, &message[kind], is_own).await;
        }
        if !message[super::updates::DAMAGED].is_null() {
            incoming.left_out.push("That message reached me damaged. Please send it again.".into());
        }
        if let Some(kind) = UNREAD.into_iter().find(|kind| !message[kind].is_null()) {
            incoming.left_out.push(format!("I cannot read a {}.", kind.replace('_', " ")));
        }
    }
    incoming.text = as_typed_elsewhere(incoming.text.trim());
    let has_words = !incoming.text.is_empty() || incoming.outside.is_some();
    (has_words || incoming.attachments.len() + incoming.left_out.len() > 0).then_some(incoming)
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
        "voice" => Some("audio/ogg"),
        "video" | "video_note" => Some("video/mp4"),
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

fn text_of(message: &Value) -> Option<&str> {
    message["text"].as_str().or(message["caption"].as_str())
}

/// Returns whether the message is the sender's own, rather than passed on.
fn add_words(incoming: &mut Incoming, message: &Value) -> bool {
    let (mut own, quoted) = without_quotations(message);
    if let (Some(latitude), Some(longitude)) =
        (message["location"]["latitude"].as_f64(), message["location"]["longitude"].as_f64())
    {
        own += &format!("(Location: {latitude}, {longitude})");
    }
    own += message["sticker"]["emoji"].as_str().unwrap_or_default();
    let (contact, venue) = (&message["contact"], &message["venue"]);
    let card =
        [&contact["first_name"], &contact["last_name"], &contact["phone_number"], &venue["title"], &venue["address"]];
    let card = card.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");

    let origin = [&message["forward_origin"], &message["via_bot"]].into_iter().find(|origin| !origin.is_null());
    match origin {
        Some(origin) => {
            let names = [
                &origin["sender_user"]["first_name"],
                &origin["sender_user_name"],
                &origin["sender_chat"]["title"],
                &origin["chat"]["title"],
                &origin["username"],
            ];
            let name = names.into_iter().find_map(Value::as_str).unwrap_or("someone");
            add_outside(incoming, &format!("Forwarded from {name}:\n{own}"));
        }
        None if own.is_empty() => {}
        None => incoming.text += &format!("\n{own}"),
    }
    [quoted, card].iter().filter(|words| !words.is_empty()).for_each(|words| add_outside(incoming, words));
    origin.is_none()
}

/// The text with the addresses of its links shown, and apart from it what is set as a quotation.
fn without_quotations(message: &Value) -> (String, String) {
    let entities = message["entities"].as_array().or(message["caption_entities"].as_array());
    let spans = entities.into_iter().flatten().filter_map(|entity| {
        let start = entity["offset"].as_u64()?;
        Some((
            start..start.saturating_add(entity["length"].as_u64()?),
            entity["type"].as_str()?,
            entity["url"].as_str(),
        ))
    });
    let spans: Vec<_> = spans.collect();
    let (mut own, mut quoted, mut at) = (String::new(), String::new(), 0);
    for character in text_of(message).unwrap_or_default().chars() {
        let here = spans.iter().filter(|(span, ..)| span.contains(&at)).collect::<Vec<_>>();
        let out = if here.iter().any(|(_, kind, _)| kind.ends_with("blockquote")) { &mut quoted } else { &mut own };
        out.push(character);
        at += character.len_utf16() as u64;
        out.extend(
            here.iter().filter(|(span, ..)| span.end == at).filter_map(|(.., url)| Some(format!(" ({})", (*url)?))),
        );
    }
    (own, quoted)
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
