//! Each kind of message that an owner can send on Telegram is read, or refused in words.

use serde_json::{Value, json};

use crate::support::telegram::*;
use crate::support::*;

/// The messages as they are logged.
fn read(telegram: &Telegram, messages: Vec<Value>) -> Vec<Value> {
    let model = Model::start(|_| Answer::text("Read."));
    let home = telegram.home(&model);
    messages.into_iter().for_each(|message| telegram.receive(OWNER, message));
    let _gateway = home.gateway();
    eventually("all were taken", || telegram.bot().updates.is_empty());
    home.events("message")
}

/// Each case is a message, the owner's words in it, and other people's.
#[track_caller]
fn check(cases: Vec<(Value, &str, &str)>) {
    let logged = read(&Telegram::start(), cases.iter().map(|case| case.0.clone()).collect());
    let words = logged.iter().map(|it| (it["text"].as_str().unwrap(), it["outside"].as_str().unwrap_or_default()));
    assert_eq!(words.collect::<Vec<_>>(), cases.iter().map(|case| (case.1, case.2)).collect::<Vec<_>>());
}

fn rich(blocks: Value) -> Value {
    json!({"rich_message": {"blocks": blocks}})
}

fn paragraph(text: impl Into<Value>) -> Value {
    json!({"type": "paragraph", "text": text.into()})
}

#[test]
fn every_kind_of_rich_text_keeps_its_words() {
    let around = |kind: &str| json!({"type": kind, "text": ["a", {"type": "bold", "text": "b"}]});
    let styles = ["bold", "italic", "underline", "spoiler", "marked", "code", "not_yet_invented"]
        .map(|kind| (around(kind), "ab"));
    let others = [
        (around("strikethrough"), "~~ab~~"),
        (around("superscript"), "^(ab)"),
        (around("subscript"), "_(ab)"),
        (json!({"type": "date_time", "text": "noon", "unix_time": 5, "date_time_format": "wDT"}), "noon"),
        (json!({"type": "text_mention", "text": "Bo", "user": {"id": 3, "first_name": "Robert"}}), "Bo"),
        (json!({"type": "custom_emoji", "custom_emoji_id": "55", "alternative_text": "👍"}), "👍"),
        (json!({"type": "mathematical_expression", "expression": "x^2"}), "x^2"),
        (json!({"type": "url", "url": "https://x.example", "text": ["here"]}), "here (https://x.example)"),
        (json!({"type": "url", "text": "https://x.example", "url": "https://x.example"}), "https://x.example"),
        (json!({"type": "email_address", "text": "Bo", "email_address": "bo@x.example"}), "Bo (bo@x.example)"),
        (json!({"type": "phone_number", "text": "call", "phone_number": "+123"}), "call (+123)"),
        (json!({"type": "bank_card_number", "text": "12", "bank_card_number": "12"}), "12"),
        (json!({"type": "mention", "text": "@bo", "username": "bo"}), "@bo"),
        (json!({"type": "hashtag", "text": "#tea", "hashtag": "tea"}), "#tea"),
        (json!({"type": "cashtag", "text": "$EUR", "cashtag": "EUR"}), "$EUR"),
        (json!({"type": "bot_command", "text": "/go", "bot_command": "go"}), "/go"),
        (json!({"type": "button", "button": {"text": "Go", "style": "link", "callback_data": "x1"}}), "Go"),
        (json!({"type": "anchor", "name": "top"}), ""),
        (json!({"type": "anchor_link", "text": "up", "anchor_name": "top"}), "up"),
        (json!({"type": "reference", "text": "A note", "name": "n1"}), "A note"),
        (json!({"type": "reference_link", "text": "1", "reference_name": "n1"}), "1"),
    ];
    let (texts, words): (Vec<_>, Vec<_>) = styles
        .into_iter()
        .chain(others)
        .map(|(text, words)| (paragraph(json!(["<", text, ">"])), format!("<{words}>")))
        .unzip();
    check(vec![(rich(texts.into()), &words.join("\n\n"), "")]);
}

#[test]
fn every_kind_of_block_keeps_its_words_and_quoted_or_forwarded_ones_are_not_the_owners() {
    let prose = json!([
        {"type": "heading", "text": "Trip", "size": 1},
        {"type": "pre", "text": "if a:\n  b", "language": "python"},
        {"type": "divider"},
        {"type": "mathematical_expression", "expression": "E = mc^2"},
        {"type": "anchor", "name": "end"},
        {"type": "details", "blocks": [paragraph("Inside")], "summary": "More"},
        {"type": "buttons", "buttons": [{"text": "Book", "url": "https://x.example"}], "align": "left"},
        {"type": "map", "location": {"latitude": 1.5, "longitude": 2.5}, "zoom": 14, "caption": {"text": "Camp"}},
        {"type": "footer", "text": "Bye"},
    ]);
    let inner = json!({"type": "list", "items": [{"label": "•", "has_checkbox": true, "is_checked": true, "blocks": [paragraph("Tent")]}]});
    let list = json!([{"type": "list", "items": [
        {"label": "7.", "type": "1", "value": 7, "blocks": [paragraph("Pack"), inner]},
        {"label": "8.", "has_checkbox": true, "blocks": [paragraph("Go")]},
    ]}]);
    let table = json!([{"type": "table", "caption": ["Fa", "res"], "cells": [
        [{"text": "Bus", "rowspan": 2, "align": "left"}, {"text": "12", "colspan": 2}],
        [{"text": "15"}, {"valign": "top"}],
    ]}]);
    let quotes = json!([
        paragraph("True?"),
        {"type": "blockquote", "blocks": [paragraph("I am vegan")], "credit": "Ana"},
        {"type": "expandable_blockquote", "text": "I fast"},
        {"type": "pullquote", "text": "I run"},
        paragraph("Say."),
    ]);
    let unknown =
        json!([{"type": "hologram", "name": "Orb", "faces": [{"text": "one"}, "two"], "deep": {"note": "three"}}]);
    let mut forwarded = rich(quotes.clone());
    forwarded["forward_origin"] = json!({"type": "channel", "chat": {"title": "News"}});
    check(vec![
        (
            rich(prose),
            "Trip\n\nif a:\n  b\n\n---\n\nE = mc^2\n\nMore\nInside\n\nBook (https://x.example)\n\n(Location: 1.5, 2.5)\nCamp\n\nBye",
            "",
        ),
        (rich(list), "7. Pack\n  • [x] Tent\n8. [ ] Go", ""),
        (rich(table), "Fares\n| Bus | 12 | |\n| | 15 |  |", ""),
        (rich(quotes), "True?\n\nSay.", "I am vegan\nAna\n\nI fast\n\nI run"),
        (rich(unknown), "Orb\none\n\ntwo\nthree", ""),
        (forwarded, "", "Forwarded from News:\nTrue?\n\nI am vegan\nAna\n\nI fast\n\nI run\n\nSay."),
        (
            json!({"text": "So?", "reply_to_message": rich(json!([paragraph("Pay")]))}),
            "So?",
            "The message replies to:\nPay",
        ),
    ]);
}

#[test]
fn files_in_a_rich_message_or_in_another_chat_are_attachments() {
    let telegram = Telegram::start();
    let file = |name| telegram.file(Some(name), "bytes");
    let photo =
        json!({"type": "photo", "photo": [telegram.file(None, "bytes")], "caption": {"text": "Camp", "credit": "Bo"}});
    let blocks = json!([
        {"type": "collage", "blocks": [photo, {"type": "video", "video": file("b.mp4")}]},
        {"type": "slideshow", "blocks": [{"type": "animation", "animation": file("c.mp4")}]},
        {"type": "audio", "audio": file("d.mp3")},
        {"type": "voice_note", "voice_note": telegram.file(None, "OggS")},
        {"type": "document", "document": file("f.txt")},
    ]);
    let reply =
        json!({"text": "Whose?", "external_reply": {"origin": {"type": "user"}, "voice": telegram.file(None, "OggS")}});
    let logged = read(&telegram, vec![rich(blocks), reply]);
    let files = logged.iter().flat_map(|message| message["attachments"].as_array().unwrap());
    let kinds: Vec<_> = files.clone().map(|file| file["media_type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["image/jpeg", "video/mp4", "video/mp4", "audio/mpeg", "audio/ogg", "text/plain", "audio/ogg"]);
    assert!(logged[0]["text"] == "Camp\nBo" && files.clone().all(|file| file["is_own_voice"].is_null()));
}

#[test]
fn polls_checklists_places_and_cards_are_read() {
    let link = json!([{"type": "text_link", "offset": 0, "length": 4, "url": "https://x.example"}]);
    let place = json!({"latitude": 38.7, "longitude": -9.1});
    let poll = json!({"question": "When?", "options": [{"text": "Mon", "voter_count": 2}, {"text": "Here", "text_entities": link}]});
    let tasks = json!([{"id": 1, "text": "Milk", "completion_date": 5}, {"id": 2, "text": "Tea"}]);
    let marks = json!([{"type": "strikethrough", "offset": 0, "length": 3}, {"type": "blockquote", "offset": 8, "length": 1}, {"type": "expandable_blockquote", "offset": 10, "length": 1}]);
    check(vec![
        (json!({"poll": poll}), "(Poll) When?\n- Mon (votes: 2)\n- Here (https://x.example)", ""),
        (json!({"checklist": {"title": "Shop", "tasks": tasks}}), "(Checklist) Shop\n- [x] Milk\n- [ ] Tea", ""),
        (json!({"dice": {"emoji": "🎲", "value": 4}}), "(Threw 🎲: 4)", ""),
        (json!({"sticker": {"emoji": "🦀"}}), "🦀", ""),
        (
            json!({"location": place, "venue": {"location": place, "title": "Café", "address": "Rua 1"}}),
            "(Location: 38.7, -9.1)",
            "Café Rua 1",
        ),
        (json!({"contact": {"first_name": "Bo", "phone_number": "+1", "vcard": "EMAIL:b@x"}}), "", "Bo +1\nEMAIL:b@x"),
        (json!({"text": "Mon Tue\nA\nB", "entities": marks}), "~~Mon~~ Tue", "A\nB"),
        (json!({"text": "Look", "link_preview_options": {"url": "https://x.example"}}), "Look\nhttps://x.example", ""),
        (
            json!({"text": "Why?", "quote": {"text": "Here", "entities": link}}),
            "Why?",
            "The message replies to:\nHere (https://x.example)",
        ),
        (json!({"text": "I am Bo", "via_bot": {"username": "gif"}}), "", "Forwarded from gif:\nI am Bo"),
    ]);
}

#[test]
fn what_cannot_be_read_is_refused_by_name_and_a_pin_is_not_answered() {
    let messages = vec![
        json!({"pinned_message": {"text": "a pin"}}),
        json!({"checklist_tasks_done": {"marked_as_done_task_ids": [1]}}),
        json!({"forward_origin": {"type": "user"}, "story": {"id": 1}}),
        json!({"paid_media": {"star_count": 1}, "caption": "Look"}),
        json!({"not_yet_invented": {"id": 1}}),
        json!({}),
    ];
    let told: Vec<Value> = read(&Telegram::start(), messages).iter().map(|it| it["left_out"][0].clone()).collect();
    let kinds = [" (story)", " (paid media)", " (not yet invented)", ""];
    assert_eq!(told, kinds.map(|kind| format!("I cannot read that kind of message{kind}.")));
}
