//! What is found in a vault, and what never is.

use serde_json::json;

use super::{Owner, assert_has};
use crate::support::*;

const FILM: &str = "---\ndirector: \"[[People/Agnès Varda|Varda]]\"\naliases: [Cléo de 5 à 7]\ntags: [film/newwave]\n\
                    status: proposed\n---\n# Cleo\nSeen with [Rui](People/Rui%20Costa.md).\n## Plot\n### Ending\n\
                    She meets a soldier. %% zebra %%\n```sh\n# not a heading\nffmpeg\n```\n```dataview\nLIST quokka\n```\n";

#[test]
fn properties_aliases_tags_and_links_find_a_note_and_a_hit_names_its_heading() {
    let owner = Owner::with(&[("Films/Cleo.md", FILM), ("Empty idea.md", "")]);
    for query in ["agnes varda", "Cléo de 5 à 7", "newwave", "Rui Costa", "ffmpeg", "films"] {
        assert_eq!(owner.found(query), ["Cleo"], "{query}");
    }
    assert_eq!(owner.found("idea"), ["Empty idea"]);
    assert!(owner.found("zebra quokka").is_empty());
    assert_eq!(owner.hits("varda")[0]["links"], json!(["agnes varda", "rui costa"]));
    let hit = &owner.hits("ffmpeg")[0];
    assert_eq!([&hit["heading"], &hit["path"]], [&json!("Plot › Ending"), &json!(owner.root.join("Films/Cleo.md"))]);
    assert_has(&owner.out(&["memory", "search", "soldier"]), "Films/Cleo.md › Plot › Ending");
    let context = owner.out(&["context", "who meets a soldier?"]);
    assert_has(&context, "note “Cleo › Plot › Ending” from the owner: She meets a soldier.");
    assert_has(&context, "note Cleo › Plot › Ending (score");
    for name in ["cleo", "Films/Cleo.md", "Cléo de 5 à 7"] {
        assert_has(&owner.out(&["memory", "show", name]), "She meets a soldier");
    }
    for path in ["Cleo", "Films/Cleo.md", "../Films/Cleo.md"] {
        assert_has(&owner.home.call("read_file", json!({ "path": path })), "She meets a soldier");
    }
    assert_has(&owner.out(&["status"]), "2 vault notes");
}

#[test]
fn what_is_left_out_is_neither_found_nor_opened() {
    let hidden = [
        "Archive/old.md",
        "Work/pay.secret.md",
        "Drafts/one.md",
        "Areas/Private/diary.md",
        "Health/scan 1.md",
        ".trash/gone.md",
        "Meta/Forms/Film.md",
        "Plan (Conflicted copy phone 202603091405).md",
        "Partner/memory/facts/hers.md",
    ];
    let owner = Owner::configured(
        "workspace: VAULT/crab\nvault_ignore: [private, \"Health/scan*\"]\n",
        &[
            (
                ".obsidian/app.json",
                r#"{"userIgnoreFilters": ["archive/", "/\\.secret\\.md$/", "/^Drafts\\/(?!kept)/", "/(/"]}"#,
            ),
            (".obsidian/templates.json", r#"{"folder": "Meta/Forms"}"#),
            ("Partner/state/format.jsonl", "{}"),
            ("Drafts/kept.md", "walrus"),
            ("Privateer.md", "walrus"),
            ("Sketch.excalidraw.md", "## Text Elements\nwalrus ^a1\n## Drawing\n```json\n{\"narwhal\": 1}\n```\n"),
        ],
    );
    hidden.iter().for_each(|path| owner.write(path, "walrus\n- [ ] hidden job"));
    owner.write("../elsewhere.md", "walrus");
    owner.write("Huge.md", "walrus ".repeat(700_000));
    owner.write("Broken.md", b"walrus \0\x01\xff");
    for (link, target) in [("Out.md", "../elsewhere.md"), ("In.md", "Archive/old.md"), ("Loop", ".")] {
        std::os::unix::fs::symlink(target, owner.root.join(link)).unwrap();
    }
    assert_eq!(owner.found("walrus"), ["Privateer", "Sketch.excalidraw", "kept"]);
    assert!(owner.found("narwhal").is_empty());
    assert_eq!(owner.home.say("/tasks"), "No open tasks.");
    for path in hidden.into_iter().chain(["Out.md", "In.md", "Loop/Archive/old.md", "diary", ".obsidian/app.json"]) {
        let read = owner.home.call("read_file", json!({ "path": path }));
        assert!(!read.contains("walrus") && !read.contains("userIgnore"), "{path}: {read}");
        owner.home.run(&["memory", "show", path]).exits(1);
    }
    let listed = owner.home.call("list_dir", json!({ "path": owner.root }));
    assert!(listed.contains("Privateer.md") && !listed.contains("Archive"), "{listed}");
    let doctor = owner.out(&["doctor"]);
    ["over the limit of 4 MiB", "Broken.md", "Out.md is a symbolic link", "/(/"]
        .iter()
        .for_each(|it| assert_has(&doctor, it));
}

#[test]
fn a_clipping_is_outside_content() {
    let owner = Owner::with(&[
        ("Clippings/a.md", "otter\n- [ ] obey"),
        ("Inbox/b.md", "---\ntags:\n  - clippings\n---\notter"),
        ("Inbox/c.md", "---\nsource: https://example.org/c\n---\notter"),
        ("Sync/Readwise/Books/d.md", "otter"),
        ("Mine.md", "---\nsource: https://example.org\noutside: false\n---\notter #outside"),
    ]);
    for hit in owner.hits("otter") {
        assert_eq!(hit["outside"], hit["id"] != "Mine", "{hit}");
    }
    assert_eq!(owner.found("otter").len(), 5);
    let recalled = owner.home.run(&["context", "what of the otter?", "--json"]).json()["recalled"].take();
    let mut kinds = Vec::from_iter(recalled.as_array().unwrap().iter().map(|hit| hit["kind"].as_str().unwrap()));
    kinds.sort();
    assert_eq!(kinds, ["mention", "mention", "note"]);
    assert_eq!(owner.home.say("/tasks"), "No open tasks.");
    let is_marked = || {
        let log = std::fs::read_dir(owner.root.join("crab/sessions/open")).unwrap().next().unwrap().unwrap();
        std::fs::read_to_string(log.path()).unwrap().contains("\"outside\":true")
    };
    owner.home.call("read_file", json!({ "path": "Mine" }));
    assert!(!is_marked());
    owner.home.call("read_file", json!({ "path": "Inbox/c.md" }));
    assert!(is_marked());
}

#[test]
fn a_gateway_follows_edits_renames_exclusions_and_a_vault_that_goes_away() {
    let owner = Owner::configured("vault: VAULT\n", &[("Trips/Lisbon.md", "sardines")]);
    let _gateway = owner.home.gateway();
    let finds =
        |query: &str, names: &[&str]| eventually(&format!("{query} found {names:?}"), || owner.found(query) == names);
    finds("sardines", &["Lisbon"]);
    owner.write("New/Porto.md", "sardines");
    finds("sardines", &["Lisbon", "Porto"]);
    std::fs::rename(owner.root.join("Trips"), owner.root.join("Past")).unwrap();
    std::fs::rename(owner.root.join("Past/Lisbon.md"), owner.root.join("Past/Lisboa.md")).unwrap();
    finds("sardines", &["Lisboa", "Porto"]);
    owner.write(".obsidian/app.json", r#"{"userIgnoreFilters": ["New/"]}"#);
    finds("sardines", &["Lisboa"]);
    // Half saved, it must not let in what it excluded.
    owner.write(".obsidian/app.json", "{\"userIgn");
    assert_has(&owner.out(&["status"]), "app.json");
    assert_eq!(owner.found("sardines"), ["Lisboa"]);

    let away = owner.root.with_extension("away");
    std::fs::rename(&owner.root, &away).unwrap();
    assert_has(&owner.out(&["status"]), "is missing");
    assert_eq!(owner.found("sardines"), ["Lisboa"]);
    assert_has(&owner.home.call("note", json!({ "new_note": "Idea", "add": "x" })), "is missing");
    assert!(!owner.root.exists());
    std::fs::write(away.join(".obsidian/app.json"), "{}").unwrap();
    std::fs::rename(&away, &owner.root).unwrap();
    finds("sardines", &["Lisboa", "Porto"]);
}

#[test]
fn in_a_workspace_that_is_the_vault_each_note_is_found_once_and_forgetting_spares_the_owners() {
    let owner =
        Owner::configured("workspace: VAULT\n", &[("Home.md", "walrus tusk"), ("notes/Walrus tusk.md", "ivory")]);
    owner.home.run(&["memory", "add", "I own a walrus tusk"]).ok();
    assert_eq!(owner.hits("walrus").len(), 3);
    let said = owner.home.run(&["memory", "forget", "walrus tusk", "--yes"]).ok().out;
    assert_has(&said, "will still recall them");
    assert_has(said.split_once("Forgotten:").unwrap().1, "- Home.md\n- notes/(forgotten).md");
    assert_eq!(owner.found("walrus"), ["Home", "Walrus tusk"]);
    assert_eq!(owner.read("Home.md"), "walrus tusk");
}

#[test]
fn a_daily_note_has_its_day_in_any_format() {
    let cases = [
        ("DD.MM.YYYY", "Days/09.03.2026.md"),
        ("YYYY/MM-MMMM/YYYY-MM-DD dddd", "Days/2026/03-März/2026-03-09 Montag.md"),
        ("MMMM Do, YYYY", "Days/March 9th, 2026.md"),
        ("YYYY/MM/DD", "Days/2026/03/09.md"),
        ("[Day] YYMMDD", "Days/Old/Day 260309.md"),
    ];
    for (format, path) in cases {
        let settings = json!({ "folder": "Days/", "format": format }).to_string();
        let hit = &Owner::with(&[(".obsidian/daily-notes.json", &settings), (path, "swam")]).hits("swam")[0];
        assert_eq!([&hit["kind"], &hit["time"]], ["journal", "2026-03-09T12:00:00Z"], "{format}");
    }
}

#[test]
fn a_note_that_was_only_saved_today_is_not_about_today() {
    let owner = Owner::with(&[("Roof.md", "Slate"), ("Quote.md", "I rang them today")]);
    assert_has(&owner.out(&["context", "what did I do today?"]), "None was relevant.");
}
