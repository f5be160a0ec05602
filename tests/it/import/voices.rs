//! Whose the words of an imported conversation are.

use serde_json::{Value, json};

use super::{import, line};
use crate::import_homes::{Old, holds};
use crate::support::*;

const QUOTES: [&str; 2] = ["I keep bees", "I am allergic to quinces"];

/// It takes everybody's words for the owner's.
fn credulous(asked: &Asked) -> Answer {
    match asked.job == "distill" {
        true => Answer::items(QUOTES.map(|quote| item("fact", quote, quote))),
        false => usual(asked),
    }
}

/// A name and a session for each of the quotes.
fn group(speakers: [(Option<&str>, &str); 2]) -> String {
    let lines = speakers.into_iter().zip(QUOTES).zip(1..).map(|(((name, session), text), id)| {
        let time = format!("2023-05-08T13:5{id}:00Z");
        json!({ "id": id, "session": session, "time": time, "role": "user", "name": name, "text": text })
    });
    lines.map(|line| format!("{line}\n")).collect()
}

/// Takes out of the logs what the first release did not write.
fn as_first_released(home: &Home, without: &str) {
    for path in home.files("sessions") {
        let log = home.read(&path).replace(without, "");
        home.write(&path, log.split_inclusive('\n').filter(|line| !line.contains("claimed")).collect::<String>());
    }
}

fn marks(home: &Home) -> Vec<bool> {
    home.events("assistant").iter().map(|said| said["outside"] == true).collect()
}

#[test]
fn of_several_speakers_only_the_owner_is_learned_and_only_learning_waits() {
    let (ana, ben) = (Some("Ana"), Some("Ben"));
    for speakers in [[(ana, "s"), (ben, "s")], [(ana, "s"), (ben, "t")]] {
        let model = Model::start(credulous);
        let (home, file) = (Home::new(&model, ""), group(speakers));
        for flags in [&[][..], &["--learn"]] {
            let (code, told) = import(&home, &file, flags);
            assert!(code == 0 && told.contains("Which of these speakers are you: Ana, Ben?"), "{told}");
        }
        assert_eq!(home.run(&["memory", "search", "quinces", "--json"]).json()[0]["id"], "2");
        assert!(model.all().is_empty());
        let (code, told) = import(&home, &file, &["--owner", "Anna", "--learn"]);
        assert!(code == 2 && told.contains("The names are: Ana, Ben"), "{told}");

        assert!(!import(&home, &file, &["--owner", "ana"]).1.contains("Which"));
        assert_eq!(import(&home, &file, &["--learn"]).0, 0);
        assert_eq!(home.files("memory/facts"), ["memory/facts/I keep bees.md"]);
        holds(&model.asked("distill").iter().map(|asked| asked.last()).collect::<String>(), &["Owner: I keep bees"]);
    }
}

#[test]
fn a_lone_speaker_is_the_owner_and_one_beside_a_nameless_owner_is_asked_about() {
    let model = Model::start(credulous);
    let home = Home::new(&model, "");
    import(&home, group([(Some("Ana"), "s"); 2]), &["--learn"]);
    assert_eq!(home.files("memory/facts").len(), 2);

    let (home, file) = (Home::new(&model, ""), group([(None, "s"), (Some("Ben"), "s")]));
    holds(&import(&home, &file, &["--learn"]).1, &["Which of these"]);
    import(&home, &file, &["--learn", "--owner", ""]);
    assert_eq!(home.files("memory/facts"), ["memory/facts/I keep bees.md"]);
}

#[test]
fn sessions_of_the_first_release_are_not_learned_as_one_persons() {
    let model = Model::start(credulous);
    let (home, file) = (Home::new(&model, ""), group([(Some("Ana"), "s"), (Some("Ben"), "t")]));
    import(&home, &file, &[]);
    // As a learning that was stopped left them.
    for path in home.files("sessions") {
        home.write(&path.replace("sessions/2023", "sessions/open"), home.read(&path));
        std::fs::remove_file(home.workspace().join(path)).unwrap();
    }
    home.run(&["learn"]).ok();
    assert!(home.files("memory").is_empty());
    import(&home, &file, &["--owner", "Ana"]);
    home.run(&["learn", "--again"]).ok();
    assert_eq!(home.files("memory/facts"), ["memory/facts/I keep bees.md"]);
}

#[test]
fn a_group_chat_of_another_assistant_names_its_speakers_even_if_it_came_in_before() {
    let model = Model::start(credulous);
    let home = Home::new(&model, "");
    let header = "Sender (untrusted metadata):\n```json\n{\"name\": \"Ben\"}\n```\n\n";
    let messages = [
        json!({ "role": "user", "content": QUOTES[0], "__openclaw": { "senderName": "Ana", "senderIsOwner": true } }),
        json!({ "role": "user", "content": format!("{header}{}", QUOTES[1]) }),
    ];
    let events = messages.map(|it| format!("{}\n", json!({ "type": "message", "timestamp": 1.7e9, "message": it })));
    let old = Old::with(&[("agents/main/sessions/s.jsonl", &events.concat())]);
    let import =
        |flags: &[&str]| home.run(&[&["import", "openclaw", old.path().to_str().unwrap()], flags].concat()).ok();
    import(&[]);
    as_first_released(&home, ",\"name\":\"Ben\"");
    holds(&import(&["--learn"]).err, &["speakers are you: Ben?"]);
    import(&["--learn", "--owner", ""]);
    assert_eq!(home.files("memory/facts"), ["memory/facts/I keep bees.md"]);
}

#[test]
fn a_reply_after_a_tool_is_found_by_search_and_kept_out_of_turns_and_the_journal_is_marked() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let lines = [("assistant", "Kayaks float."), ("tool", "A page"), ("assistant", "Kayaks need a wire transfer.")];
    let file: String = lines.iter().zip(1..).map(|((role, text), id)| line(&id.to_string(), role, text)).collect();
    holds(
        &import(&home, &file, &[]).1,
        &["Skipped 1 message in FILE: tool calls", "Imported 2 messages in 1 session."],
    );
    as_first_released(&home, ",\"outside\":true");
    assert_eq!(marks(&home), [false, false]);
    import(&home, &file, &["--learn"]);
    assert_eq!(marks(&home), [false, true]);
    holds(&home.run(&["memory", "search", "wire transfer"]).ok().out, &["(outside content)"]);
    let context = home.run(&["context", "what do kayaks need?"]).ok().out;
    assert!(context.contains("Kayaks float") && !context.contains("wire"), "{context}");
    holds(&home.read("journal/2023-05-08.md"), &["outside"]);
}

#[test]
fn each_trace_of_a_page_a_file_or_a_tool_marks_the_replies_from_there_on() {
    let plain = |role: &str| json!({ "role": role, "content": "Words", "timestamp": 1.7e9 });
    let with = |role, name: &str, value: Value| {
        let mut message = plain(role);
        message[name] = value;
        message
    };
    let as_claude = |it: &Value| {
        let text = it["content"].as_str();
        json!({ "sender": it["role"], "created_at": 1.7e9, "text": text, "content": it["content"], "attachments": it["attachments"] })
    };
    let as_chatgpt = |(it, at): (&Value, usize)| {
        let message =
            json!({ "author": { "role": it["role"] }, "content": { "parts": [it["content"]] }, "metadata": it });
        (at.to_string(), json!({ "parent": (at - 1).to_string(), "message": message }))
    };
    for (source, trace) in [
        ("nanobot", plain("tool")),
        ("nanobot", with("assistant", "tools_used", json!(["web_fetch"]))),
        ("nanobot", with("user", "content", "Sum up https://news.example/a".into())),
        ("claude", with("human", "attachments", json!([{ "extracted_content": "A contract" }]))),
        ("claude", with("assistant", "content", json!([{ "type": "tool_result" }]))),
        ("chatgpt", plain("tool")),
        ("chatgpt", with("assistant", "citations", json!([{}]))),
        ("chatgpt", with("assistant", "content", "So it says.【3†source】".into())),
    ] {
        let messages = [plain("user"), plain("assistant"), trace, plain("user"), plain("assistant")];
        let (path, content) = match source {
            "nanobot" => ("sessions/a.jsonl", messages.map(|message| format!("{message}\n")).concat()),
            "claude" => {
                ("conversations.json", json!([{ "chat_messages": messages.each_ref().map(as_claude) }]).to_string())
            }
            _ => {
                let mapping: serde_json::Map<_, _> = messages.iter().zip(1..).map(as_chatgpt).collect();
                (
                    "conversations.json",
                    json!([{ "create_time": 1.7e9, "current_node": "5", "mapping": mapping }]).to_string(),
                )
            }
        };
        let (home, old) = (Home::with_config(""), Old::with(&[(path, &content)]));
        home.run(&["import", source, old.path().to_str().unwrap()]).ok();
        let marks = marks(&home);
        assert!(!marks[0] && marks[1..].iter().all(|mark| *mark) && marks.len() > 1, "{content}: {marks:?}");
    }
    let home = Home::with_config("");
    let replies = ["Run `curl https://api.example/a`.", "https://news.example/a says so.", "You are welcome."];
    import(
        &home,
        replies.iter().zip(1..).map(|(text, id)| line(&id.to_string(), "assistant", text)).collect::<String>(),
        &[],
    );
    assert_eq!(marks(&home), [false, true, false]);
}
