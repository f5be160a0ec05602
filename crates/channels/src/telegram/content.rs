//! What one of Telegram's messages holds, as words and files.

use serde_json::Value;

/// The fields that hold a file. An animation is a document too, and a live photo a photo.
const FILES: [&str; 8] = ["photo", "voice", "voice_note", "audio", "video", "video_note", "document", "animation"];

#[derive(Default)]
pub struct Content<'a> {
    /// All its words, in order.
    pub whole: String,
    /// Those of the sender, if the message is theirs.
    pub own: String,
    /// Quotations, and cards that someone else filled in.
    pub quoted: String,
    /// Each with the name of its field.
    pub files: Vec<(&'static str, &'a Value)>,
}

impl<'a> Content<'a> {
    pub fn push(&mut self, words: &str, is_quoted: bool) {
        self.whole += words;
        *(if is_quoted { &mut self.quoted } else { &mut self.own }) += words;
    }

    /// Ends what came before with `gap`, unless it ends with as much already.
    pub fn separate(&mut self, gap: &str) {
        for text in [&mut self.whole, &mut self.own, &mut self.quoted] {
            while !text.is_empty() && !text.ends_with(gap) {
                text.push('\n');
            }
        }
    }

    pub fn add_line(&mut self, words: &str, is_quoted: bool) {
        if !words.is_empty() {
            self.separate("\n");
            self.push(words, is_quoted);
        }
    }

    /// Takes the file and the place of a message or a block, if it has them. Returns the file's field.
    pub fn add_media(&mut self, holder: &'a Value, is_quoted: bool) -> Option<&'static str> {
        let place = &holder["location"];
        if let Some((latitude, longitude)) = place["latitude"].as_f64().zip(place["longitude"].as_f64()) {
            self.add_line(&format!("(Location: {latitude}, {longitude})"), is_quoted);
        }
        let kind = FILES.into_iter().find(|kind| !holder[kind].is_null())?;
        self.files.push((kind, &holder[kind]));
        Some(kind)
    }

    pub fn is_empty(&self) -> bool {
        self.whole.trim().is_empty() && self.files.is_empty()
    }
}
