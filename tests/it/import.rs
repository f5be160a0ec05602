//! `crab import jsonl`.

mod downloads;
mod forgotten;
mod jobs;
mod limits;
mod programs;
mod voices;

use serde_json::json;

use crate::support::{Home, Model, usual};

fn line(id: &str, role: &str, text: &str) -> String {
    let time = format!("2023-05-08T13:56:0{id}Z");
    format!("{}\n", json!({ "id": id, "session": "../s: 1", "time": time, "role": role, "text": text }))
}

fn chat() -> String {
    line("1", "user", "I adopted a greyhound") + &line("2", "assistant", "Lovely.")
}

/// Its exit status, and all that it printed but the line that names its run.
fn import(home: &Home, content: impl AsRef<[u8]>, flags: &[&str]) -> (i32, String) {
    let path = home.path().join("chat.jsonl");
    std::fs::write(&path, content).unwrap();
    let output = home.run(&[&["import", "jsonl", path.to_str().unwrap()], flags].concat());
    let (run, err): (Vec<_>, Vec<_>) = output.err.split_inclusive('\n').partition(|line| line.contains("memory undo"));
    assert_eq!(!run.is_empty(), output.out.starts_with("Imported") && !output.out.contains(" in 0 sessions"));
    (output.code.unwrap(), (err.concat() + &output.out).replace(path.to_str().unwrap(), "FILE").trim().into())
}

#[test]
fn a_message_is_imported_once_and_keeps_its_id_and_time() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    assert_eq!(import(&home, chat(), &["--dry-run"]).1, "Would import 2 messages in 1 session.");
    assert!(home.files("sessions").is_empty());
    assert_eq!(import(&home, chat(), &[]), (0, "Imported 2 messages in 1 session.".into()));
    let windows = format!("\u{feff}{}\r\n", chat().replace('\n', "\r\n"));
    assert_eq!(import(&home, windows, &[]).1, "Imported 0 messages in 0 sessions. Already here: 2 messages.");
    let grown = chat() + &line("3", "user", "my wifi password is Hunter22!x");
    assert_eq!(import(&home, grown, &[]).1, "Imported 1 message in 1 session. Already here: 2 messages.");
    assert!(!home.text_of("sessions").contains("Hunter22"));
    assert_eq!(
        import(&home, line("1", "user", "Another chat, numbered alike"), &[]).1,
        "Imported 1 message in 1 session."
    );
    let hit = &home.run(&["memory", "search", "greyhounds", "--json"]).json()[0];
    assert_eq!([&hit["kind"], &hit["id"], &hit["time"]], ["message", "1", "2023-05-08T13:56:01Z"]);
    assert!(hit["path"].as_str().unwrap().starts_with("sessions/2023/2023-05-08-1456-import-"));
    assert!(model.all().is_empty());
}

#[test]
fn a_blanked_message_does_not_return() {
    let home = Home::with_config("");
    import(&home, line("1", "user", "I adopted a greyhound"), &[]);
    let log = walkdir::WalkDir::new(home.workspace().join("sessions/2023")).into_iter().last().unwrap().unwrap();
    std::fs::write(log.path(), std::fs::read_to_string(log.path()).unwrap().replace("I adopted a greyhound", ""))
        .unwrap();
    import(&home, chat(), &[]);
    assert!(!home.text_of("sessions").contains("greyhound") && home.text_of("sessions").contains("Lovely"));
}

#[test]
fn a_bad_line_is_named_and_ends_nothing() {
    let home = Home::with_config("timezone: Europe/Lisbon");
    let lines = [
        "{\"id\": \"cut\n".into(),
        line("1", "system", "x"),
        line("x", "user", "x"),
        "{\"id\": 7, \"session\": 1, \"time\": \"2023-05-08 14:00\", \"role\": \"User\", \"text\": \"kayak\"}\n".into(),
        "{\"id\": 7, \"session\": 1, \"time\": \"2023-05-08 14:00\", \"role\": \"user\", \"text\": \"canoe\"}\n".into(),
        "{\"role\": \"user\"}".into(),
    ];
    let expected = "FILE: line 1: it is not one JSON object; it ends too soon
FILE: line 2: `role` is `system`, not user or assistant
FILE: line 3: `time` is `2023-05-08T13:56:0xZ`; write it as 2023-05-08T13:56:02Z
FILE: line 5: line 4 of the same session has the id `7` too
FILE: line 6: `id` is missing
Imported 1 message in 1 session. Left out: 5 lines.";
    assert_eq!(import(&home, lines.concat(), &[]), (0, expected.into()));
    assert_eq!(home.run(&["memory", "search", "kayak", "--json"]).json()[0]["time"], "2023-05-08T13:00:00Z");
    let (code, told) = import(&home, b"{\"text\": \"\xa35\"}", &[]);
    assert!(code == 1 && told.contains("line 1: it is not UTF-8"), "{told}");
    assert_eq!(import(&home, "", &[]), (1, "crab: FILE holds no message that can be imported".into()));
}

#[test]
fn a_gateway_imports_and_learns_once_what_was_imported_before() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let _gateway = home.gateway();
    import(&home, chat(), &[]);
    assert_eq!(home.run(&["memory", "search", "greyhound", "--json"]).json()[0]["id"], "1");
    for _ in 0..2 {
        assert_eq!(import(&home, chat(), &["--learn"]).0, 0);
        assert_eq!((model.asked("distill").len(), model.asked("chat").len()), (1, 0));
    }
    assert!(home.read("journal/2023-05-08.md").contains("They talked."));
    assert_eq!((home.files("sessions/open").len(), home.files("sessions/2023").len()), (0, 1));
}
