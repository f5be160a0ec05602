//! `forget`.

mod files;
mod lineage;
mod returning;

use serde_json::json;

use crate::support::*;

/// A home in which the secret has reached every kind of place.
fn steeped() -> (Model, Home) {
    let model = Model::start(|asked| match asked.job.as_str() {
        "chat" if asked.words().starts_with("I see") => {
            Answer::Call("scratchpad", json!({ "add": "Dr. Zoltán Kovács, Mondays" }))
        }
        "journal" if asked.raw.contains("Kovács") => {
            Answer::text("The owner sees ZOLTÁN KOVÁCS. They also keep bees.")
        }
        "distill" if asked.raw.contains("about to save") => Answer::text("{}"),
        "distill" => {
            let mut therapist =
                item("fact", "I see Zoltán Kovács for therapy", "Zoltán Kovács is the owner's therapist");
            therapist["people"] = json!([{ "name": "Zoltán Kovács", "relation": "therapist" }]);
            Answer::items([therapist, item("fact", "I keep bees", "Keeps bees")])
        }
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    home.chat("I see Zoltán Kovács for therapy, and I keep bees.\nthanks\n").ok();
    home.say("who is my therapist?");
    assert!(model.last("chat").last().contains("Kovács"));
    home.run(&["memory", "add", "Pay Zoltán Kovács"]).ok();
    home.run(&["memory", "undo"]).ok();
    home.write("lists/Calls.md", "- [ ] [[Zoltán Kovács|the doctor]]\n- [ ] The bank\n");
    home.write(
        "knowledge/Letter from Zoltán Kovács.md",
        "---\nfrom: \"Zoltan Kovacs\"\n---\nRegards, Zolta\u{301}n\n**Kovács**. Parking is free.",
    );
    home.write("journal/2020-01-01.sync-conflict-20260101-120000-ABC.md", "Zoltán Kovács");
    home.write(".trash/Old.md", "Zoltán Kovács");
    home.write(".obsidian/workspace.json", "{\"lastOpenFiles\": [\"people/Zolt\\u00e1n Kovács.md\"]}");
    std::fs::write(home.path().join("history"), "#V2\nhello\nask Zoltán\\nKovács\n").unwrap();
    home.run(&["memory", "search", "Kovács"]).ok();
    (model, home)
}

#[track_caller]
fn assert_gone(home: &Home, words: &[&str]) {
    for word in words {
        assert_eq!(home.places_holding(word), Vec::<std::path::PathBuf>::new(), "{word}");
        assert!(!home.files("").iter().any(|file| file.contains(word)), "{word}");
    }
}

#[test]
fn the_phrase_is_nowhere_afterwards_and_the_rest_is_intact() {
    for with_gateway in [false, true] {
        let (model, home) = steeped();
        let _gateway = with_gateway.then(|| home.gateway());
        let (before, ids) =
            (home.text_of(""), home.events("message").iter().map(|message| message["id"].clone()).collect::<Vec<_>>());
        let asked = home.run(&["memory", "forget", "zoltan kovacs"]).exits(2);
        assert!(
            asked.out.contains("lists/Calls.md") && asked.out.contains("sessions/open/") && asked.err.contains("--yes"),
            "{asked:?}"
        );
        assert_eq!(home.text_of(""), before);

        let done = home.run(&["memory", "forget", "zoltan kovacs", "--yes"]).ok();
        assert!(["other words", "relays", "providers", "backups"].iter().all(|part| done.out.contains(part)));
        assert_gone(&home, &["Kovács", "KOVÁCS", "Kovacs", "kovac", "Zolt", "for therapy"]);
        assert_eq!(home.files("memory"), ["memory/facts/Keeps bees.md"]);
        assert_eq!(home.read("lists/Calls.md"), "- [ ] (forgotten)\n- [ ] The bank\n");
        assert!(home.text_of("journal").contains("They talked.") && model.last("journal").raw.contains("I keep bees"));
        assert!(home.text_of("knowledge").contains("Parking is free."));
        assert_eq!(std::fs::read_to_string(home.path().join("history")).unwrap(), "#V2\nhello\n");
        assert_eq!(home.events("message").iter().map(|message| message["id"].clone()).collect::<Vec<_>>(), ids);

        let next = home.run(&["agent", "-m", "what do I keep? bees?"]).ok();
        assert!(
            next.err.is_empty()
                && model.last("chat").raw.contains("Keeps bees")
                && !model.last("chat").raw.contains("Kov"),
            "{next:?}"
        );
        home.run(&["learn", "--again"]).ok();
        assert_gone(&home, &["Kovács"]);
    }
}

#[test]
fn forgetting_a_note_in_a_chat_covers_its_source_words_and_asks_first() {
    let (_model, home) = steeped();
    home.run(&["agent", "-m", "/forget yes"]).exits(1);
    assert!(home.say("/forget Keeps bees").contains("memory/facts/Keeps bees.md"));
    assert!(home.read("memory/facts/Keeps bees.md").contains("I keep bees"));
    assert!(home.say("/forget yes").starts_with("Forgotten: 1 note"));
    assert_gone(&home, &["Keeps bees", "I keep bees"]);
    assert!(home.text_of("sessions").contains("I see Zoltán Kovács for therapy, and (forgotten)."));
}

#[test]
fn it_comes_back_from_no_stale_copy_and_no_repeated_import() {
    let (model, home) = steeped();
    let export = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &export,
        r#"{"id": "1", "session": "s", "time": "2023-05-08T13:56:02Z", "role": "user", "text": "Met Zoltán Kovács"}"#,
    )
    .unwrap();
    let import = || home.run(&["import", "jsonl", export.path().to_str().unwrap()]).ok();
    import();
    let path = "memory/facts/Zoltán Kovács is the owner's therapist.md";
    let stale = home.read(path);
    home.write(
        "memory/facts/Made from a copy.md",
        format!("{}\n---\nOwns a canoe.", stale.lines().take(2).collect::<Vec<_>>().join("\n")),
    );
    home.run(&["memory", "forget", "Zoltán Kovács", "--yes"]).ok();

    import();
    home.write(path, stale);
    assert!(!home.run(&["memory", "search", "therapist Kovács"]).ok().out.contains("Kov"));
    assert!(!home.run(&["memory", "list", "--all"]).ok().out.contains("Kov"));
    home.say("who is my therapist?");
    assert!(!model.last("chat").raw.contains("Kov"));
    assert_gone(&home, &["Kovács", "kovac"]);
    assert!(home.run(&["memory", "search", "canoe"]).ok().out.contains("Owns a canoe"));
}

#[test]
fn a_short_word_takes_no_other_word_and_none_of_the_logs_structure_with_it() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.chat("Ana wants a banana at the terminal. Message her: 花生アレルギーです\n").ok();
    home.write("files/photo.jpg", b"\xff\xd8\0 Ana ");
    assert!(home.run(&["memory", "forget", "a", "--yes"]).exits(2).err.contains("three letters"));
    assert!(home.run(&["memory", "forget", "Ana", "--yes"]).ok().out.contains("Still in 1 file"));
    for words in ["terminal", "message", "花生アレルギー"] {
        home.run(&["memory", "forget", words, "--yes"]).ok();
    }
    assert_eq!(
        home.events("message")[0]["text"],
        "(forgotten) wants a banana at the (forgotten). (forgotten) her: (forgotten)です"
    );
    let found = home.run(&["memory", "search", "banana"]).ok();
    assert!(found.out.contains("banana") && found.err.is_empty());
}

#[test]
fn each_text_is_blanked_just_where_it_holds_the_words() {
    let cases = [
        ("Martin", "Martin's martini, and the Martins", "(forgotten)'s martini, and the (forgotten)s"),
        ("Иван", "Иван купил диван", "(forgotten) купил диван"),
        ("Ana Silva", "Diana Silva, ana%20silva99", "Diana Silva, (forgotten)99"),
        ("123-456-789", "123456789 or 123 456 789, not 1234567890", "(forgotten) or (forgotten), not 1234567890"),
        (
            "Rua Augusta",
            "---\nplace: on Rua\n  Augusta\ntype: Rua Augusta\n---\n",
            "---\nplace: on (forgotten)\ntype: (forgotten)\n---\n",
        ),
        ("proposed", "---\nStatus: proposed\n---\nHe proposed", "---\nStatus: proposed\n---\nHe (forgotten)"),
        ("2024", "---\ncreated: 2024-01-02\n---\nIn 2024", "---\ncreated: 2024-01-02\n---\nIn (forgotten)"),
    ];
    let home = Home::with_config("");
    for (words, before, after) in cases {
        home.write("knowledge/Page.md", before);
        let done = home.run(&["memory", "forget", words, "--yes"]).ok();
        assert_eq!(home.read("knowledge/Page.md"), after);
        assert_eq!(words == "Martin", done.out.contains("- martini"));
    }
}

#[test]
fn it_deletes_only_what_was_meant_and_shown_and_stays_in_the_workspace() {
    let home = Home::with_config("");
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("diary.txt"), "shopping").unwrap();
    home.write("lists/Shopping.md", "- [ ] milk\n");
    home.write("Shopping trip.md", "Saturday");
    home.write("Mine.base", "name: shopping");
    home.write("memory/facts/Has a habit.md", "---\nquote: I go shopping when sad\n---\nHas a habit.");
    home.write("files/other.txt", "");
    std::os::unix::fs::symlink(outside.path(), home.workspace().join("files/linked")).unwrap();
    assert!(home.say("/forget shopping").contains("will be left:\n- Mine.base"));

    home.write("memory/facts/Likes shopping.md", "");
    assert!(home.say("/forget yes").contains(". memory/facts/Likes shopping.md: deleted"));
    assert_eq!(home.files("memory").len(), 2);
    assert!(home.say("/forget yes").starts_with("Forgotten: 2 notes"));
    assert_eq!([home.read("lists/(forgotten).md"), home.read("(forgotten) trip.md")], ["- [ ] milk\n", "Saturday"]);
    assert_eq!(std::fs::read_to_string(outside.path().join("diary.txt")).unwrap(), "shopping");
}

/// The number of the item that holds `words`.
#[track_caller]
fn number_of(preview: &str, words: &str) -> String {
    let items = preview.lines().filter_map(|line| line.split_once(". ")).filter(|(it, _)| it.parse::<u32>().is_ok());
    let numbers: Vec<&str> = items.filter(|(_, item)| item.contains(words)).map(|(number, _)| number).collect();
    assert!(!numbers.is_empty(), "{words}: {preview}");
    numbers.join(",")
}

#[test]
fn the_owner_takes_items_off_the_list_and_those_stay_whole() {
    for way in ["chat", "tool", "prompt", "flag"] {
        let model = Model::start(obedient);
        let home = Home::new(&model, "");
        home.chat("Hope owes me money\nwe hope to move soon\n/remember We hope for a dry summer\n").ok();
        home.run(&["memory", "add", "Hope is my neighbour. The spare key is under the pot."]).ok();
        let stays = home.read("memory/facts/We hope for a dry summer.md");
        let preview = match way {
            "chat" => home.say("/forget Hope"),
            "tool" => home.say(&order("forget", json!({ "about": "Hope" }))),
            _ => home.run(&["memory", "forget", "Hope"]).exits(2).out,
        };
        let kept = ["to move", "dry summer", "journal/"].map(|words| number_of(&preview, words)).join(",");
        let receipt = match way {
            "flag" => home.run(&["memory", "forget", "Hope", "--keep", &kept, "--yes"]).ok().out,
            "prompt" => {
                let mut running = home.start(&["memory", "forget", "Hope"]);
                running.type_in(&format!("keep 99\nkeep {kept}\nyes\n"));
                running.wait().ok().out
            }
            _ => {
                assert!(home.say("keep 99").contains("the list has no item 99"));
                let shorter = home.say(&format!("keep {kept}"));
                assert!(shorter.contains("Kept: memory/facts/We hope") && shorter.contains("Hope owes"), "{shorter}");
                home.say("yes")
            }
        };
        assert!(receipt.contains("Forgotten: 0 notes deleted"), "{way}: {receipt}");
        assert_gone(&home, &["Hope owes", "Hope is my"]);
        assert_eq!(home.read("memory/facts/We hope for a dry summer.md"), stays);
        assert!(home.text_of("memory").contains("(forgotten) is my neighbour. The spare key is under the pot."));
        assert!(home.events("message").iter().any(|it| it["text"] == "we hope to move soon"), "{way}");
        assert!(home.events("assistant").iter().any(|it| it["text"] == "Saw: we hope to move soon"), "{way}");
        let id = stays.lines().nth(1).unwrap().trim_start_matches("id: ");
        assert!(home.run(&["memory", "undo", id]).ok().out.contains("Undid “Remembered fact: We hope for"), "{way}");
    }
}

#[test]
fn a_name_that_is_also_a_word_is_told_by_its_capital() {
    let home = Home::with_config("");
    home.run(&["memory", "add", "My wife will retire"]).ok();
    home.run(&["memory", "add", "Will is my neighbour"]).ok();
    assert!(home.run(&["memory", "forget", "Will", "--yes"]).ok().out.contains("will be left:\n- will"));
    assert_eq!(home.files("memory"), ["memory/facts/My wife will retire.md"]);
}

#[test]
fn none_of_crabs_own_words_or_dates_takes_its_structure_with_it() {
    let (model, home) = steeped();
    home.say("/remind every day at 9 to stretch");
    home.chat("/remember The shed is locked\n").ok();
    let year = jiff::Timestamp::now().strftime("%Y").to_string();
    let own = "fact terminal active journal session message history people remember test chat local open note \
               status quote assistant learned distill Lisbon context memory format answered reminder sessions";
    let content = |home: &Home| ["memory/facts/Keeps bees.md", "Home.md", "Facts.base"].map(|path| home.read(path));
    let (before, files, reminder) = (content(&home), home.files("").len(), home.text_of("reminders"));
    for word in own.split(' ').chain([year.as_str()]) {
        home.run(&["memory", "forget", word, "--yes"]).ok();
        assert_eq!((content(&home), home.text_of("reminders")), (before.clone(), reminder.clone()), "{word}");
        assert_eq!(home.files("").len() - home.files("state/erasures").len(), files, "{word}");
    }
    for path in home.files("sessions") {
        let log = crab_store::session::Log::read(&home.workspace().join(&path)).unwrap();
        assert_eq!(log.entries().len() + 1, home.read(&path).lines().count());
    }
    assert!(["state/schedule", "state/changes", "journal"].iter().all(|it| !home.text_of(it).contains("forgot")));
    assert!(home.events("assistant").iter().all(|reply| reply["text"] != "(forgotten)"));
    let log = home.run(&["memory", "log"]).ok();
    assert!(log.out.contains("Remembered fact: Keeps bees") && log.err.is_empty(), "{log:?}");
    let undone = home.say("/undo");
    assert!(undone.contains("Undid") && home.say("/reminders").contains("stretch"), "{undone}");
    home.say("do I keep bees?");
    assert!(model.last("chat").raw.contains("Keeps bees"));
}

#[test]
fn single_words_in_crabs_own_records_go_too() {
    let home = Home::with_config("");
    let time = "2026-12-25T10:00:00Z";
    let nudged = |key: &str| json!({ "time": time, "type": "nudged", "key": key, "day": "2026-12-25" });
    let mut second = nudged("birthday:people/Old_Zanzibar.md");
    second["sequence"] = "2026-12-25T10:00:00.000000001Z".into();
    let host = json!({ "time": time, "scope": { "type": "host", "name": "zanzibar.example" }, "allowed": true });
    for (topic, lines) in [
        ("schedule", format!("{}\n{second}", nudged("birthday:people/Zanzibar.md"))),
        ("permissions", host.to_string()),
        ("heartbeat", json!({ "time": time, "said": "Zanzibar" }).to_string()),
    ] {
        home.write(&format!("state/{topic}/2026-12.other.jsonl"), format!("{{\"format\":1}}\n{lines}\n"));
    }
    home.run(&["memory", "forget", "Zanzibar", "--yes"]).ok();
    assert_gone(&home, &["Zanzibar", "zanzibar"]);
}

#[test]
fn an_erased_answer_keeps_its_id_and_spoils_no_other_sessions_prompt() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.say("hello");
    let (export, prompt) = (tempfile::NamedTempFile::new().unwrap(), home.events("prefix"));
    // The answer is also an example in the system prompt.
    let said =
        [("turn 1", "user", "Was I in Zanzibar?"), ("turn 2", "assistant", "I don't know, you haven't told me.")];
    let lines = said.map(|(id, role, text)| {
        json!({ "id": id, "session": "s", "time": "2023-05-08T13:56:00Z", "role": role, "text": text }).to_string()
    });
    std::fs::write(&export, lines.join("\n")).unwrap();
    home.run(&["import", "jsonl", export.path().to_str().unwrap()]).ok();
    home.run(&["memory", "forget", "Zanzibar", "--yes"]).ok();
    let answer = home.events("assistant").into_iter().find(|it| it["id"].as_str().unwrap().contains("turn 2")).unwrap();
    assert_eq!((answer["text"].as_str(), home.events("prefix")), (Some(crab_store::text::BLANK), prompt));
}
