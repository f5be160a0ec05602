//! What a decrypted message holds, in each of the forms that the phone apps give it.

use std::collections::HashMap;

use nostr::prelude::{Tag, Tags};
use serde::Deserialize;
use url::Url;

/// Amethyst has put this before the text of NIP-04 messages.
const ADVERTISEMENT: &str = "[//]: # (nip18)\n";
/// Amethyst's `alt` for a file that has no caption.
const NO_CAPTION: &str = "Encrypted file in chat";
/// The start of what 0xchat writes in place of a message that only it can show.
const PLACEHOLDER: &str = "[You've received ";
/// 0xchat's type for whatever its recorder makes.
const RECORDED: &str = "audio/mp3";
const PICTURES: [&str; 6] = ["jpg", "jpeg", "png", "gif", "webp", "heic"];
/// Inside a sentence, a link to one of these is more likely talked about than sent.
const RECORDINGS: [&str; 9] = ["mp3", "m4a", "aac", "wav", "ogg", "opus", "webm", "mp4", "mov"];
const CALLS: &str = "I cannot take calls. Please write, or send a voice note.";
/// Of one message.
pub const MAX_UPLOADS: usize = 10;

pub enum Shape {
    Message {
        text: String,
        uploads: Vec<Upload>,
    },
    Reaction(String),
    Deletion,
    /// The owner wrote in a room with other people.
    Group,
    /// Traffic between apps that no person wrote, such as a sign of typing.
    Signal,
    /// With what the owner is told.
    Unreadable(String),
}

/// A file that lies on a web server, or in its own `data:` address.
#[derive(Default)]
pub struct Upload {
    pub url: String,
    /// What is said of it, by the names of NIP-17 and NIP-92.
    fields: HashMap<String, String>,
    /// Only its address suggests that it is a file.
    pub is_guessed: bool,
    pub is_own_voice: bool,
}

impl Upload {
    fn new<'a>(url: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let fields: HashMap<String, String> = fields.into_iter().map(|(name, it)| (name.into(), it.into())).collect();
        Self { url: url.trim().into(), is_own_voice: fields.contains_key("waveform"), fields, is_guessed: false }
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn stated_type(&self) -> Option<&str> {
        self.field("file-type").or(self.field("m"))
    }

    pub fn extension(&self) -> Option<String> {
        Some(Url::parse(&self.url).ok()?.path_segments()?.next_back()?.rsplit_once('.')?.1.to_lowercase())
    }
}

/// 0xchat's wrapping: once around every message, and now in the `subContent` tag of those that are not text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Typed {
    content_type: String,
    content: String,
    decrypt_secret: Option<String>,
    #[serde(default, rename = "duration")]
    _duration: serde::de::IgnoredAny,
}

fn typed(json: &str) -> Option<Typed> {
    json.starts_with('{').then(|| serde_json::from_str(json).ok())?
}

pub fn tag<'a>(tags: &'a Tags, name: &str) -> Option<&'a str> {
    tags.iter().find(|tag| tag.kind() == name)?.content()
}

/// `inner` is the `subContent` tag, decrypted.
pub fn read(kind: u16, content: &str, inner: Option<&str>, tags: &Tags) -> Shape {
    let unreadable = |words: &str| Shape::Unreadable(words.into());
    match kind {
        4 | 14 => {
            let content = content.strip_prefix(ADVERTISEMENT).unwrap_or(content);
            let shape = typed(inner.unwrap_or(content)).and_then(|typed| of_type(typed, inner.map(|_| content), tags));
            shape.unwrap_or_else(|| text(content, tags))
        }
        15 => {
            let url = typed(content).map_or(content.into(), |typed| typed.content);
            let mut upload = Upload::new(&url, tags.iter().filter_map(|tag| Some((tag.kind(), tag.content()?))));
            // 0xchat gives no hash, and sends no sound but what it records.
            upload.is_own_voice |= upload.stated_type() == Some(RECORDED) && upload.field("x").is_none();
            with_captions(String::new(), vec![upload])
        }
        // NIP-A0's voice messages.
        1222 | 1244 => file(Upload { is_own_voice: true, ..Upload::new(content, []) }),
        5 => Shape::Deletion,
        7 => Shape::Reaction(content.into()),
        444 => unreadable("I cannot join a Marmot chat. Please send me an ordinary private message."),
        10100 => unreadable("I cannot join a secret chat. Please send me an ordinary private message."),
        25050 if tag(tags, "type").is_none_or(|step| step == "offer") => unreadable(CALLS),
        10101..=10104 | 20000..30000 => Shape::Signal,
        _ => Shape::Unreadable(format!("I cannot read that kind of message (kind {kind}). Please send it as text.")),
    }
}

/// Nothing if it is other JSON, which stays text. `plain` is what 0xchat wrote for other apps to show.
fn of_type(typed: Typed, plain: Option<&str>, tags: &Tags) -> Option<Shape> {
    let upload = || Upload { is_own_voice: typed.content_type == "audio", ..Upload::new(&typed.content, []) };
    Some(match typed.content_type.as_str() {
        "text" => text(&typed.content, tags),
        "image" | "video" | "audio" | "file" if typed.decrypt_secret.is_none() => file(upload()),
        "image" | "video" | "audio" | "file" | "encryptedImage" | "encryptedVideo" | "encryptedAudio"
        | "encryptedFile" => Shape::Unreadable(
            "I cannot decrypt a file in 0xchat's old form. Please update the app, and send it by NIP-17.".into(),
        ),
        "call" => Shape::Unreadable(CALLS.into()),
        _ if plain.is_some_and(|plain| !plain.starts_with(PLACEHOLDER)) => return None,
        other if plain.is_some() || ["template", "system"].contains(&other) => {
            Shape::Unreadable("I cannot read 0xchat's cards and notices. Please send it as text.".into())
        }
        _ => return None,
    })
}

fn file(upload: Upload) -> Shape {
    Shape::Message { text: String::new(), uploads: vec![upload] }
}

/// Text, with the files that its tags describe and that it links to.
fn text(content: &str, tags: &Tags) -> Shape {
    let whole = content.trim();
    // What a keyboard inserts in 0xchat.
    if whole.starts_with("data:image/") && whole.contains(";base64,") && !whole.contains(char::is_whitespace) {
        return file(Upload::new(whole, []));
    }
    let mut uploads: Vec<Upload> = tags.iter().filter_map(described).take(MAX_UPLOADS + 1).collect();
    // A command's link is only its text.
    for word in whole.split_whitespace().filter(|_| !whole.starts_with('/')) {
        let linked = linked(word, word == whole);
        let linked = linked.filter(|new| uploads.iter().all(|known| known.url != new.url));
        uploads.extend(linked);
        if uploads.len() > MAX_UPLOADS {
            break;
        }
    }
    if whole.is_empty() && uploads.is_empty() {
        return Shape::Unreadable("I found nothing to read in that message.".into());
    }
    // An address that the app wrote in place of a file is not the owner's words.
    let is_only_files = whole.split_whitespace().all(|word| uploads.iter().any(|it| !it.is_guessed && it.url == word));
    with_captions(if is_only_files { String::new() } else { content.into() }, uploads)
}

fn with_captions(mut text: String, uploads: Vec<Upload>) -> Shape {
    for caption in uploads.iter().filter_map(|upload| upload.field("alt")) {
        if caption != NO_CAPTION && !text.lines().any(|line| line.trim() == caption) {
            text = format!("{text}\n{caption}").trim().into();
        }
    }
    Shape::Message { text, uploads }
}

/// NIP-92: each item of an `imeta` tag is a name, a space and a value.
fn described(tag: &Tag) -> Option<Upload> {
    let fields = tag.as_slice().iter().filter_map(|item| item.split_once(' '));
    let (_, url) = fields.clone().find(|(name, _)| tag.kind() == "imeta" && *name == "url")?;
    Some(Upload::new(url, fields))
}

/// NIP-04's tags are public, so there an upload is only its address. Amethyst describes it after a `#`.
fn linked(word: &str, is_alone: bool) -> Option<Upload> {
    let url = Url::parse(word).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let fields: Vec<_> = url::form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes()).collect();
    let upload = Upload::new(word, fields.iter().map(|(name, value)| (&**name, &**value)));
    if upload.stated_type().is_some_and(|stated| stated.contains('/')) {
        return Some(upload);
    }
    let extension = upload.extension().unwrap_or_default();
    // A Blossom server names a file by its hash.
    let is_blob = url.path().strip_prefix('/').is_some_and(|name| name.len() == 64 && hex::decode(name).is_ok());
    let is_file = is_blob || PICTURES.contains(&&*extension) || (is_alone && RECORDINGS.contains(&&*extension));
    is_file.then(|| Upload { is_guessed: true, ..Upload::new(word, []) })
}
