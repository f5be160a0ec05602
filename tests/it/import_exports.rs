//! `crab import` from ChatGPT's and Claude's exports, and learning from them.

use std::io::Write;

use serde_json::{Map, Value, json};

use crate::import_homes::{Old, holds, home, said};
use crate::support::{Answer, Asked, Home, Model, Output, item, usual};

fn import(home: &Home, source: &str, members: &[(&str, String)], flags: &[&str]) -> Output {
    let old = Old::with(&[]);
    let path = old.path().join("export.zip");
    let mut zip = zip::ZipWriter::new(std::fs::File::create(&path).unwrap());
    for (name, text) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    home.run(&[&["import", source, path.to_str().unwrap()], flags].concat())
}

fn text(role: &str, words: &str) -> Value {
    json!({ "author": { "role": role }, "create_time": null, "content": { "content_type": "text", "parts": [words] } })
}

/// It begins `number` minutes after 22:13 on 14 November 2023.
fn conversation(number: usize, messages: &[Value]) -> Value {
    let node = |(message, at): (&Value, usize)| {
        (at.to_string(), json!({ "parent": (at - 1).to_string(), "message": message }))
    };
    let mapping: Map<String, Value> = messages.iter().zip(1..).map(node).collect();
    json!({ "id": number, "create_time": 1_700_000_000 + number * 60, "current_node": messages.len().to_string(), "mapping": mapping })
}

fn chats(words: &[&str]) -> [(&'static str, String); 1] {
    let all: Vec<Value> = words.iter().zip(0..).map(|(words, at)| conversation(at, &[text("user", words)])).collect();
    [("conversations.json", json!(all).to_string())]
}

#[test]
fn chatgpt_brings_what_was_last_on_the_screen() {
    let with = |mut message: Value, name: &str, value: Value| {
        message[name] = value;
        message
    };
    let hidden = |message| with(message, "metadata", json!({ "is_visually_hidden_from_conversation": true }));
    let profile =
        json!({ "content_type": "user_editable_context", "user_profile": "The user said:\n```I keep bees```" });
    let picture =
        json!({ "content_type": "multimodal_text", "parts": [{ "asset_pointer": "x" }, "What bird is this?"] });
    let mut first = conversation(
        0,
        &[
            text("system", "Be helpful"),
            hidden(with(text("user", ""), "content", profile)),
            hidden(text("user", "Hidden")),
            with(text("user", ""), "content", picture),
            with(text("assistant", "search(bird)"), "recipient", "web".into()),
            text("critic", "Results"),
            with(text("assistant", "A wren.\u{e200}cite\u{e202}turn0\u{e201}"), "create_time", 1_700_000_009.5.into()),
        ],
    );
    first["mapping"]["edit"] = json!({ "parent": "4", "message": text("assistant", "Abandoned") });
    first["mapping"]["1"]["parent"] = "7".into();
    let private = with(conversation(1, &[text("user", "Private")]), "is_do_not_remember", true.into());
    let halved = conversation(2, &[text("user", "Cut HALF")]).to_string().replace("HALF", "\\ud83d");
    let members = [
        ("conversations-000.json", format!("\u{feff}[{first}, {private}, 7, {halved}]")),
        ("conversations-001.json", format!("[{}, {{\"mapp", conversation(3, &[text("user", "Last")]))),
        ("user.json", "{}".into()),
    ];
    let home = home();
    let output = import(&home, "chatgpt", &members, &[]).ok();
    assert_eq!(output.out, "Imported 4 messages in 3 sessions, 1 identity section.\n");
    assert_eq!(said(&home), ["What bird is this?", "A wren.", "Cut \u{fffd}", "Last"]);
    assert_eq!(home.events("assistant")[0]["time"], "2023-11-14T22:13:29.5Z");
    assert!(home.read("USER.md").ends_with("\nI keep bees\n"));
    let reasons = [
        "record 2 of conversations-000.json: it is marked “do not remember”",
        "record 3 of conversations-000.json: not a conversation of ChatGPT",
        "conversations-001.json from record 2 on: it is damaged",
        "record 1 of conversations-000.json: a message is neither",
        "user.json: crab has no use for it",
    ];
    holds(&output.err, &reasons);
    holds(&import(&home, "claude", &members, &[]).exits(1).err, &["not a conversation of Claude"]);
    let broken = Old::with(&[("export.zip", "PK")]);
    holds(
        &home.run(&["import", "chatgpt", broken.path().join("export.zip").to_str().unwrap()]).exits(1).err,
        &["as a ZIP"],
    );
}

#[test]
fn claude_brings_text_blocks_and_memories_from_a_zip_or_its_folder() {
    let blocks = json!([{ "type": "thinking", "thinking": "Hm" }, { "type": "text", "text": "Try rye." }]);
    let chats = json!([{ "uuid": "c", "chat_messages": [
        { "uuid": "m1", "sender": "human", "created_at": "2025-03-01T10:00:00.5Z", "text": "Which flour?", "content": [] },
        { "uuid": "m2", "sender": "assistant", "created_at": "2025-03-01T10:00:05Z", "text": "Hm Try rye.", "content": blocks },
    ] }]);
    let memories = json!({ "conversations_memory": "Bakes bread.", "project_memories": { "p": "Writes a novel." } });
    let home = home();
    let members =
        [("data/conversations.json", chats.to_string()), ("data/memories.json", json!([memories]).to_string())];
    assert_eq!(
        import(&home, "claude", &members, &[]).ok().out,
        "Imported 2 messages in 1 session, 2 knowledge pages.\n"
    );
    assert_eq!(said(&home), ["Which flour?", "Try rye."]);
    holds(&home.text_of("knowledge"), &["Bakes bread.", "Writes a novel."]);
    let folder = Old::with(&[("conversations.json", &chats.to_string()), ("memories.json", &memories.to_string())]);
    let again = home.run(&["import", "claude", folder.path().to_str().unwrap()]).ok();
    assert_eq!(again.out, "Imported 0 messages in 0 sessions. Already here: 2 messages and 2 other items.\n");
}

#[test]
fn several_batches_through_a_gateway_are_one_run() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let _gateway = home.gateway();
    let output = import(&home, "chatgpt", &chats(&["A heron"; 1001]), &[]).ok();
    assert_eq!(output.out, "Imported 1001 messages in 1001 sessions.\n");
    holds(&output.err, &["importing: 1000 messages so far"]);
    let found = || home.run(&["memory", "search", "heron", "--json"]).json().as_array().unwrap().len();
    assert!(found() > 0);
    home.run(&["memory", "undo"]).ok();
    assert_eq!((found(), home.files("sessions").len(), model.all().len()), (0, 0, 0));
}

#[test]
fn learning_states_its_cost_resumes_and_is_undone_with_the_import() {
    let script = |fails: bool| {
        move |asked: &Asked| match (usual(asked), asked.job == "distill", asked.last().contains("bees")) {
            (_, true, true) => Answer::items([item("fact", "I keep bees", "The owner keeps bees")]),
            (_, true, false) if fails => Answer::Error(400, "refused"),
            (answer, ..) => answer,
        }
    };
    let model = Model::start(script(true));
    let home = Home::new(&model, "models:\n  dear: { model: test/distill, price: { input: 1000, output: 0 } }\n");
    home.reconfigure("distill: test/distill", "distill: dear");
    let export = chats(&["I keep bees", "I row on Sundays"]);
    let dry = import(&home, "chatgpt", &export, &["--learn", "--dry-run"]).ok();
    holds(&dry.err, &["Learning 2 sessions takes about 4 model calls and 5300 tokens, or $3.61."]);
    assert!(model.all().is_empty() && home.files("sessions").is_empty());

    let stopped = import(&home, "chatgpt", &export, &["--learn"]).exits(1);
    let (_, after) = stopped.err.split_once("crab memory undo ").unwrap();
    model.script(script(false));
    holds(&import(&home, "chatgpt", &export, &["--learn"]).ok().err, &["Learning 1 session takes about 1 model call "]);
    assert_eq!((model.asked("journal").len(), home.files("memory").len()), (2, 1));

    home.run(&["memory", "undo", after.lines().next().unwrap()]).ok();
    assert!(home.files("memory").is_empty() && said(&home).is_empty() && home.files("journal").is_empty());
    import(&home, "chatgpt", &export, &["--learn"]).ok();
    assert_eq!((home.text_of("journal").matches("They talked.").count(), home.files("memory").len()), (2, 1));
}
