//! The words of each kind of message.

use serde_json::Value;

use super::content::Content;
use super::rich;

/// Also for what is shaped like a message: a quote, or a message in another chat that one replies to.
pub fn content_of(message: &Value) -> Content<'_> {
    let mut content = Content::default();
    add_text(&mut content, message, "text", "entities");
    add_text(&mut content, message, "caption", "caption_entities");
    if message["rich_message"].is_object() {
        content.separate("\n");
        rich::read(&mut content, &message["rich_message"]);
    }
    // A preview may be of an address that the text no longer has.
    let previewed = message["link_preview_options"]["url"].as_str().unwrap_or_default();
    if !content.whole.contains(previewed.rsplit("://").next().unwrap_or_default().trim_end_matches('/')) {
        content.add_line(previewed, false);
    }
    content.add_media(message, false);
    content.add_line(message["sticker"]["emoji"].as_str().unwrap_or_default(), false);
    if let Some(emoji) = message["dice"]["emoji"].as_str() {
        content.add_line(&format!("(Threw {emoji}: {})", message["dice"]["value"]), false);
    }
    add_poll(&mut content, &message["poll"]);
    add_checklist(&mut content, &message["checklist"]);

    let (contact, venue) = (&message["contact"], &message["venue"]);
    let card =
        [&contact["first_name"], &contact["last_name"], &contact["phone_number"], &venue["title"], &venue["address"]];
    content.add_line(&card.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "), true);
    content.add_line(contact["vcard"].as_str().unwrap_or_default(), true);
    if message["location"].is_null() {
        content.add_media(venue, false);
    }
    content
}

fn add_poll<'a>(content: &mut Content<'a>, poll: &'a Value) {
    let Some(options) = poll["options"].as_array() else { return };
    content.add_line("(Poll) ", false);
    add_text(content, poll, "question", "question_entities");
    for option in options {
        content.add_line("- ", false);
        add_text(content, option, "text", "text_entities");
        if let Some(votes) = option["voter_count"].as_u64().filter(|votes| *votes > 0) {
            content.push(&format!(" (votes: {votes})"), false);
        }
    }
    for name in ["description", "explanation"] {
        content.separate("\n");
        add_text(content, poll, name, &format!("{name}_entities"));
    }
    let media = options.iter().map(|option| &option["media"]).chain([&poll["media"], &poll["explanation_media"]]);
    for media in media {
        content.add_line(media["link"]["url"].as_str().unwrap_or_default(), false);
        content.add_media(media, false);
    }
}

fn add_checklist(content: &mut Content<'_>, list: &Value) {
    let Some(tasks) = list["tasks"].as_array() else { return };
    content.add_line("(Checklist) ", false);
    add_text(content, list, "title", "title_entities");
    for task in tasks {
        let is_done = task["completion_date"].as_i64().is_some_and(|date| date > 0);
        content.add_line(if is_done { "- [x] " } else { "- [ ] " }, false);
        add_text(content, task, "text", "text_entities");
    }
}

/// A text with what only its entities say: where a link leads, what is struck out, and what is quoted.
fn add_text(content: &mut Content<'_>, holder: &Value, text: &str, entities: &str) {
    let spans = holder[entities].as_array().into_iter().flatten().filter_map(|entity| {
        let start = entity["offset"].as_u64()?;
        let span = start..start.saturating_add(entity["length"].as_u64()?);
        Some((span, entity["type"].as_str()?, entity["url"].as_str()))
    });
    let (spans, mut at): (Vec<_>, u64) = (spans.collect(), 0);
    for character in holder[text].as_str().unwrap_or_default().chars() {
        let (mut piece, end) = (character.to_string(), at + character.len_utf16() as u64);
        let here = spans.iter().filter(|(span, ..)| span.contains(&at));
        for (span, kind, url) in here.clone() {
            let mark = if *kind == "strikethrough" { "~~" } else { "" };
            if span.start == at {
                piece.insert_str(0, mark);
            }
            if span.end == end {
                piece += &url.map_or(mark.into(), |url| format!(" ({url})"));
            }
        }
        let mut quotations = here.filter(|(_, kind, _)| kind.ends_with("blockquote")).peekable();
        let is_quoted = quotations.peek().is_some();
        if quotations.any(|(span, ..)| span.start == at) && !content.quoted.is_empty() {
            content.quoted.push('\n');
        }
        content.push(&piece, is_quoted);
        at = end;
    }
}
