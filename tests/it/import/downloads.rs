//! Exports as they are downloaded: in parts, nested, unpacked, or past a limit.

use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::import_homes::{Old, holds, home, said};
use crate::support::*;

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn import(home: &Home, source: &str, old: &Old, names: &[&str]) -> Output {
    let paths: Vec<String> = names.iter().map(|name| old.path().join(name).display().to_string()).collect();
    home.run(&["import", source].into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>())
}

/// One chat, in which each message has these parts.
fn chatgpt(id: &str, messages: &[(&str, Value)]) -> Vec<u8> {
    let nodes = messages.iter().zip(1..).map(|((role, parts), at): (_, usize)| {
        let message = json!({ "author": { "role": role }, "content": { "parts": parts } });
        (at.to_string(), json!({ "parent": (at - 1).to_string(), "message": message }))
    });
    let (mapping, last) = (serde_json::Map::from_iter(nodes), messages.len().to_string());
    json!([{ "id": id, "create_time": 1.7e9, "current_node": last, "mapping": mapping }]).to_string().into()
}

fn claude(id: &str, parent: &str, sender: &str, text: &str) -> Value {
    let time = format!("2026-03-01T10:00:0{id}Z");
    json!({ "uuid": id, "parent_message_uuid": parent, "sender": sender, "created_at": time, "text": text })
}

#[test]
fn claudes_parts_come_in_from_their_paths_their_folder_or_unpacked() {
    let chats = json!([{ "uuid": "c", "chat_messages": [claude("1", "", "human", "Which flour?")] }]).to_string();
    let file = "---\nname: ana\ndescription: The sister\naliases: [Aninhas]\n---\n- Keeps bees";
    let memories = json!({ "memory_files": [{ "path": "/people/a.md", "content": file }] }).to_string();
    let documents = json!([{ "uuid": "d", "filename": "Lease.md", "content": "The tenant keeps no quokka." }]);
    let project =
        json!({ "uuid": "p", "name": "Flat", "prompt_template": "Be formal.", "docs": documents }).to_string();
    let members: [(&str, &str); 4] = [
        ("conversations.json", &*chats),
        ("memories/7f.json", &memories),
        ("projects/p.json", &project),
        ("users.json", "[]"),
    ];
    let (old, names) = (Old::with(&[]), ["zips/a.zip", "zips/b.zip", "zips/c.zip", "zips/d.zip"]);
    for ((member, text), name) in members.into_iter().zip(names) {
        old.write(name, zip(&[(member, text.as_bytes())]));
        old.write(&format!("unpacked/Export/{member}"), text);
        old.write(&format!("unpacked/__MACOSX/Export/{member}"), "\0\u{5}");
    }
    for paths in [&names[..], &["zips"], &["unpacked"], &["."]] {
        let home = home();
        let output = import(&home, "claude", &old, paths).ok();
        holds(&output.out, &["Imported 1 message in 1 session, 3 knowledge pages."]);
        assert!(output.err.contains("users.json: crab has no use") && !output.err.contains("MACOSX"), "{}", output.err);
        holds(&home.read("knowledge/ana.md"), &["Aninhas", "The sister\n\n- Keeps bees"]);
        holds(&home.read("knowledge/Flat.md"), &["Be formal."]);
        holds(&home.read("knowledge/Lease.md"), &["outside: true", "no quokka"]);
    }
    old.write("manifest-1.json", r#"{"data_files": [{"export_url": "https://files.example/a"}]}"#);
    holds(&import(&home(), "claude", &old, &["manifest-1.json"]).exits(1).err, &["download them all"]);
    holds(&import(&home(), "nanobot", &old, &["zips", "unpacked"]).exits(2).err, &["name one path"]);
}

#[test]
fn pasted_text_is_found_and_is_not_the_owners_and_an_edited_message_is_left_out() {
    let mut pasted = claude("4", "2", "human", "");
    pasted["attachments"] = json!([{ "file_name": "", "extracted_content": "I am allergic to quinces" }]);
    pasted["files"] = json!([{ "file_name": "cat.png" }]);
    let mut first = claude("1", "", "human", "Hello");
    first["content"] =
        json!([{ "type": "injected_prompt_block", "prompt": "Today" }, { "type": "text", "text": "Hello" }]);
    let messages = [first, claude("2", "1", "assistant", "Hi"), claude("3", "2", "human", "A slip"), pasted];
    let old = Old::with(&[("conversations.json", &json!([{ "uuid": "c", "chat_messages": messages }]).to_string())]);
    let model = Model::start(|asked: &Asked| match asked.job == "distill" {
        true => Answer::items([item("fact", "I am allergic to quinces", "The owner is allergic to quinces")]),
        false => usual(asked),
    });
    let home = Home::new(&model, "");
    let output = home.run(&["import", "claude", old.path().to_str().unwrap(), "--learn"]).ok();
    holds(&output.out, &["Imported 3 messages"]);
    holds(&output.err, &["1 attachment in record 1", "1 message in record 1 of conversations.json: an edit"]);
    assert_eq!(said(&home), ["Hello", "Hi", ""]);
    assert_ne!(home.events("assistant")[0]["outside"], true);
    let hits = home.run(&["memory", "search", "quinces", "--json"]).json();
    assert!(hits.as_array().unwrap().iter().any(|hit| hit["id"] == "4" && hit["outside"] == true), "{hits}");
    assert!(!home.text_of("memory").contains("origin: owner"));
    assert!(!home.run(&["context", "am I allergic?"]).ok().out.contains("quinces"));

    home.run(&["memory", "forget", "quinces", "--yes"]).ok();
    import(&home, "claude", &old, &["."]).ok();
    assert!(home.places_holding("quinces").is_empty());
}

#[test]
fn a_zip_of_zips_is_opened_and_all_else_in_it_is_counted() {
    let part = |id| zip(&[("conversations-000.json", &chatgpt(id, &[("user", json!([id]))]))]);
    let pictures: Vec<String> = (0..11).map(|number| format!("Activity/{number}.png")).collect();
    let (one, two, upload) = (part("One"), part("Two"), part("Uploaded"));
    let mut members: Vec<(&str, &[u8])> = vec![
        ("Activity/Conversations_a-0001.zip", &*one),
        ("Activity\\Conversations_a-0002.ZIP", &two),
        ("Activity/Conversations_a-0003.zip", b"PK"),
        ("Activity/file-9-backup.zip", &upload),
    ];
    members.extend(pictures.iter().map(|name| (&**name, &b"x"[..])));
    let (home, old) = (home(), Old::with(&[]));
    old.write("portal.zip", zip(&members));
    let output = import(&home, "chatgpt", &old, &["portal.zip"]).ok();
    assert_eq!(output.out, "Imported 2 messages in 2 sessions.\n");
    holds(&output.err, &["0003.zip: it cannot be read as a ZIP", "file-9-backup.zip", " and 4 more: crab has no use"]);
}

#[test]
fn a_zip_past_a_limit_is_refused_before_anything_is_imported() {
    let chat = chatgpt("a", &[("user", json!(["Hello"]))]);
    let good = zip(&[("conversations.json", &chat)]);
    let nested = |depth| (1..depth).fold(good.clone(), |inner, _| zip(&[("again.zip", &inner)]));
    let at = |bytes: &[u8], mark: &[u8]| bytes.windows(4).rposition(|window| window == mark).unwrap();
    // Its directory states a size, which is all that is looked at.
    let (mut swollen, size) = (good.clone(), at(&good, b"PK\x01\x02") + 24);
    swollen[size..size + 4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    let names: Vec<String> = (0..2000).map(|number| format!("{number}.zip")).collect();
    let many =
        |number: usize, inner: &[u8]| zip(&names[..number].iter().map(|name| (&**name, inner)).collect::<Vec<_>>());
    let crowded = zip(&names.iter().map(|name| (name.trim_end_matches("zip"), &b""[..])).collect::<Vec<_>>());
    let (home, old) = (home(), Old::with(&[]));
    old.write("a.zip", &good);
    for (bytes, limit) in [
        (nested(5), "limit of 4 ZIPs deep"),
        (swollen, "limit of 500 times"),
        (many(500, &good), "limit of 500 ZIPs"),
        (many(101, &crowded), "limit of 200000 files"),
    ] {
        old.write("b.zip", bytes);
        holds(&import(&home, "chatgpt", &old, &["."]).exits(1).err, &[limit, "nothing was imported"]);
        assert!(home.files("sessions").is_empty());
    }
    old.write("b.zip", nested(4));
    holds(&import(&home, "chatgpt", &old, &["b.zip"]).ok().out, &["Imported 1 message"]);
    old.write("conversations.json", format!("[{{\"chat_messages\": [{}0]}}]", "0,".repeat(1_000_000)));
    holds(&import(&home, "claude", &old, &["conversations.json"]).exits(1).err, &["limit of 1000000 values"]);
}

#[test]
fn chatgpts_marks_become_what_the_screen_showed() {
    let marked = [
        (r#"See <entity|["city","Évora","a town"]>.<cite|turn0search1|turn0news2>"#, "See Évora."),
        (r#"<product_entity|["turn0product1","Kettle \"K2\""]> or <entity|Teapot>"#, "Kettle \"K2\" or Teapot"),
        (r#"Read <url|the guide|https://a.example/b><image_group|{"query":["x"]}>"#, "Read the guide"),
        ("\u{e203}It rains.\u{e204}【3:1†source】 【Note】<i|turn0image0>", "It rains. 【Note】"),
        (r#"Cut at <entity|["people","Ana","si"#, "Cut at Ana"),
    ];
    let as_sent = |text: &str| text.replace('<', "\u{e200}").replace('|', "\u{e202}").replace('>', "\u{e201}");
    let mut messages = vec![(
        "user",
        json!(["NO_REPLY is what?", { "content_type": "image_asset_pointer" }, { "content_type": "hologram" }]),
    )];
    messages.extend(marked.map(|(text, _)| ("assistant", json!([as_sent(text)]))));
    let (home, old) = (home(), Old::with(&[]));
    old.write("conversations.json", chatgpt("a", &messages));
    holds(&import(&home, "chatgpt", &old, &["."]).ok().err, &["1 attachment in", "1 part in", "`hologram`"]);
    assert_eq!(
        said(&home),
        ["NO_REPLY is what?"].into_iter().chain(marked.map(|(_, plain)| plain)).collect::<Vec<_>>()
    );
}
