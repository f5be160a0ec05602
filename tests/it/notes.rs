//! Notes as people write them, and as crab writes and changes them.

use std::path::Path;

use crab_store::memory::{Draft, Kind, Note, Property, Status, set_property, title};
use crab_store::workspace::files;
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

fn parse(text: &str) -> Note {
    Note::parse(Path::new("memory/facts/A.md"), Kind::Fact, text)
}

#[test]
fn properties_mean_what_they_look_like() {
    for (yaml, tags) in [
        ("tags:", vec![]),
        ("tags: ~", vec![]),
        ("tags: home", vec!["home"]),
        ("Tags: home, work", vec!["home", "work"]),
        ("tags: [home, 1984, 0123]", vec!["home", "1984", "0123"]),
        ("tags:\n- home\n-\n- \"a, b\"", vec!["home", "a, b"]),
    ] {
        let note = parse(&format!("---\n{yaml}\nid: 007\n---\nBody"));
        assert_eq!((note.list("tags"), note.id(), note.body.as_str()), (tags, Some("007"), "Body"), "{yaml}");
    }
    for about in ["\"[[Ana]]\"", "[[Ana]]", "\n  - \"[[people/Ana|my sister]]\"", "Ana"] {
        assert_eq!(parse(&format!("---\nabout: {about}\n---\n")).links("about"), ["Ana"]);
    }
}

#[test]
fn a_date_has_one_reading_or_a_message() {
    for due in [
        "2026-12-25",
        "2026-12-25T14:00",
        "2026/12/25",
        "25.12.2026",
        "12/25/2026",
        "25 December 2026",
        "Dec 25th, 2026",
        "\"[[2026-12-25]]\"",
    ] {
        assert_eq!(
            parse(&format!("---\ndue: {due}\n---\n")).date("due"),
            Some(jiff::civil::date(2026, 12, 25)),
            "{due}"
        );
    }
    let ambiguous = parse("---\nid: a\ndue: 03/04/2026\n---\n");
    assert_eq!(ambiguous.date("due"), None);
    assert!(ambiguous.problems()[0].starts_with("line 3: `due: 03/04/2026`"));
}

#[test]
fn bad_yaml_keeps_the_body_and_the_sound_properties() {
    let note = parse("---\nid: a\nquote: he said: no\nstatus: proposed\n---\nBody");
    assert_eq!((note.status(), note.body.as_str()), (Status::Proposed, "Body"));
    assert!(note.problems()[0].starts_with("line 3:"), "{:?}", note.problems());
}

#[test]
fn notes_dropped_in_by_hand_are_listed_shown_and_found() {
    let home = Home::with_config("");
    home.write("memory/facts/Bare.md", "The ladder is in the garage.");
    home.write("memory/facts/house/Marked.md", "\u{feff}---\r\nid: same\r\n---\r\nThe ladder is blue.\r\n");
    home.write("memory/facts/Copy.md", "---\nid: same\n---\nThe ladder is long.");
    home.write("memory/facts/Broken.md", "---\ntags: [a\n---\nThe ladder wobbles.");
    home.write("memory/facts/Bare.sync-conflict-20260101-120000-ABC.md", "The ladder is gone.");
    home.write("memory/.trash/Old.md", "The ladder is red.");
    let listed = home.run(&["memory", "list", "--json"]);
    assert!(listed.err.contains("Broken.md: line"));
    let names: Vec<_> = listed.json().as_array().unwrap().iter().map(|note| note["name"].clone()).collect();
    assert_eq!(json!(names), json!(["Bare", "Broken", "Copy", "Marked"]));
    assert_eq!(home.run(&["memory", "search", "ladder", "--json"]).json().as_array().unwrap().len(), 4);
    assert_eq!(home.run(&["memory", "show", "bare"]).ok().out, "The ladder is in the garage.\n");
    assert!(home.run(&["memory", "show", "same"]).exits(1).err.contains("2 notes"));
}

#[test]
fn adding_never_overwrites_and_a_repeat_adds_nothing() {
    let home = Home::with_config("");
    home.write("people/call mum.md", "Mine.");
    home.run(&["memory", "add", "Call mum"]).ok();
    home.run(&["memory", "add", "Call mum?"]).ok();
    home.run(&["memory", "add", "../../Keys: in the #2 drawer"]).ok();
    assert!(home.run(&["memory", "add", "../../keys: in the #2 drawer."]).ok().out.starts_with("Already known"));
    assert!(home.run(&["memory", "add", "call MUM"]).ok().out.starts_with("Already known"));
    assert_eq!(
        home.files("memory"),
        ["-..-Keys in the 2 drawer", "Call mum (2)", "Call mum (3)"].map(|name| format!("memory/facts/{name}.md"))
    );
}

#[test]
fn an_edit_that_races_with_an_update_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("A.md");
    std::fs::write(&path, "---\nstatus: active\n---\nOld").unwrap();
    let mut save = Some("---\nstatus: active\nmine: 1\n---\nNew");
    let update = files::update(&path, |text| {
        save.take().into_iter().for_each(|saved| std::fs::write(&path, saved).unwrap());
        set_property(text.unwrap(), "status", Some(&Property::text("done"))).map(Some)
    });
    update.unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "---\nstatus: done\nmine: 1\n---\nNew");
}

fn awkward_text() -> impl Strategy<Value = String> {
    prop_oneof![
        any::<String>(),
        "[a-zA-Z \"'#:,\\[\\]{}|>&*!%@`\\\\\n\t.-]{0,30}",
        "(?s).{0,200}",
        "(true|null|No|1984|1e3|CON|nul\\.x|---|~)"
    ]
}

fn other_lines() -> impl Strategy<Value = Vec<&'static str>> {
    let blocks = vec![
        "# a comment\n",
        "\n",
        "mine: 1 # kept\n",
        "list:\n  - a\n  # inside\n  - b\n",
        "flow: [a,\n  b]\n",
        "text: |\n  status: no\n\n  more\n",
        "empty:\n",
        "'quoted key': \"x\"\n",
    ];
    proptest::sample::subsequence(blocks, 0..=8).prop_shuffle()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_stays_text_in_a_property(quote in awkward_text()) {
        let draft = Draft { quote: Some(quote.clone()), cues: vec![quote.clone()], ..Draft::new(Kind::Fact, "Body", jiff::civil::date(2026, 1, 1)) };
        let text = draft.render();
        let yaml: serde_json::Value = serde_saphyr::from_str(text.strip_suffix("---\nBody\n").unwrap()).unwrap();
        prop_assert_eq!((&yaml["quote"], &yaml["cues"]), (&json!(quote), &json!([quote])));
        let note = parse(&text);
        prop_assert_eq!((note.text("quote").unwrap_or_default(), note.body.as_str()), (quote.trim(), "Body"));
    }

    #[test]
    fn any_text_gives_a_legal_title(text in awkward_text()) {
        let title = title::from_text(&text);
        prop_assert!(!title.is_empty() && title.len() <= 200 && !title.ends_with(['.', ' ']) && !crab_store::workspace::is_litter(&title));
        prop_assert!(!title.contains(|character: char| character.is_control() || "<>:\"/\\|?*#^[]".contains(character)) && !title.contains("%%"));
        prop_assert!(!["con", "nul"].contains(&title.split('.').next().unwrap().to_lowercase().as_str()));
    }

    #[test]
    fn an_update_changes_only_its_own_lines(
        others in other_lines(),
        at in 0..9usize,
        old in proptest::sample::select(vec!["status: active\n", "status:\n", "Status:\n  - a\n  - b\n", "status: [a,\n  b\n  ]\n", "status: >\n  a\n  b\n", "status: \"a # b\"\n"]),
        newline in proptest::sample::select(vec!["\n", "\r\n"]),
    ) {
        let (before, after) = others.split_at(at.min(others.len()));
        let note = |status: &str| format!("---\n{}{status}{}---\nBody\n---\nstatus: x", before.concat(), after.concat()).replace('\n', newline);
        let changed = set_property(&note(old), "status", Some(&Property::text("done"))).unwrap();
        prop_assert_eq!(changed, note("status: done\n"));
    }

    #[test]
    fn cutting_text_loses_nothing_and_never_panics(text in awkward_text(), budget in 1..40usize) {
        prop_assert_eq!(crab_store::text::pieces(&text, budget).concat(), text.clone());
        prop_assert_eq!(crab_store::text::sentences(&text).concat(), text.clone());
        prop_assert!(crab_store::text::tokens(&crab_store::text::clip(&text, budget)) <= budget + 2);
    }
}

#[test]
fn properties_that_are_nearly_right_are_read_or_reported() {
    let read = |text: &str| crab_store::memory::Note::parse("a.md".as_ref(), crab_store::memory::Kind::Fact, text);
    for text in ["---\rstatus: proposed\r---\rBody", "---\nstatus: proposed\n...\nBody"] {
        assert_eq!((read(text).status(), read(text).body.as_str()), (crab_store::memory::Status::Proposed, "Body"));
    }
    assert!(read("---\nstatus:proposed\n---\nBody").problems()[0].contains("a space must follow"));
    assert!(read("---\nstatus: proposed\nBody").problems()[0].contains("no line of `---` ends them"));
    assert!(read("---\nA paragraph:between rules\n---\nBody").problems().is_empty());
}

#[test]
fn a_change_that_had_to_be_left_can_be_undone_later() {
    let home = crate::support::Home::with_config("memory: { review: ALL }\nproviders: { a: { kind: Ollama } }");
    home.run(&["memory", "add", "Keeps bees"]).ok();
    let (path, text) = ("memory/facts/Keeps bees.md", home.read("memory/facts/Keeps bees.md"));
    home.write(path, format!("{text}And hens."));
    assert!(home.run(&["memory", "undo"]).ok().out.starts_with("Left"));
    let change = home.run(&["memory", "log", "--json"]).json()[1].clone();
    assert_eq!(change["undone"], false);
    home.write(path, text);
    home.run(&["memory", "undo", change["id"].as_str().unwrap()]).ok();
    assert!(home.files("memory").is_empty());
}

#[test]
fn undo_spares_a_note_that_is_linked_with_its_folder() {
    let home = crate::support::Home::with_config("");
    home.run(&["memory", "add", "Keeps bees"]).ok();
    home.write("knowledge/Farm.md", "See [[memory/facts/keeps bees|this]].");
    assert!(home.run(&["memory", "undo"]).ok().out.starts_with("Left"));
}

#[test]
fn search_marks_outside_content_and_status_counts_pages() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write("knowledge/Page.md", "---\norigin: outside\n---\nFerns like shade.");
    home.write("knowledge/Mine.md", "Ferns need water.");
    let found = home.run(&["memory", "search", "ferns"]).ok().out;
    assert!(
        found.contains("knowledge/Page.md (outside content)\n") && found.contains("knowledge/Mine.md\n"),
        "{found}"
    );
    assert!(home.run(&["status"]).ok().out.contains("Memory: 2 knowledge pages\n"));
}

#[test]
fn a_task_is_finished_however_its_file_was_typed_or_the_model_is_told_why_not() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    let finish = |name: &str, text: &str| {
        home.write(&format!("memory/tasks/{name}.md"), text);
        (home.call("finish", json!({ "task": name })), home.read(&format!("memory/tasks/{name}.md")))
    };
    for (name, own, newline) in [
        ("Roof", "title: Call Bob: the roof", "\n"),
        ("Gate", "with: [[Ana]], [[Bob]]\nwho: @bob", "\r\n"),
        ("Fence", "tags: garden", "\r"),
    ] {
        let note = |rest: &str| format!("---\n{own}\n{rest}---\nMend it.\n").replace('\n', newline);
        let (told, after) = finish(name, &note("status: [[Doing]]\n"));
        assert!(
            told.contains("Done: ")
                && after
                    .starts_with(note("status: done\n").split("---").take(2).collect::<Vec<_>>().join("---").as_str()),
            "{told}\n{after:?}"
        );
        home.say("/undo");
        assert_eq!(home.read(&format!("memory/tasks/{name}.md")), note("status: \"[[Doing]]\"\n"));
    }
    let broken = "---\ntags: [a\n---\nMend it.";
    let (told, after) = finish("Shed", broken);
    assert!(told.contains("nothing was changed") && after == broken, "{told}");
    assert_eq!(parse("---\nwith: [[Ana]], [[Bob]]\n---\n").links("with"), ["Ana", "Bob"]);
}

#[test]
fn the_owners_own_values_are_no_fault_and_a_near_miss_is() {
    for own in ["status: [[Published]]", "status: none", "status: 🌱", "origin: Peru", "confirmed: true"] {
        let note = parse(&format!("---\n{own}\n---\n"));
        assert_eq!((note.problems(), note.status()), (vec![], Status::Active), "{own}");
    }
    assert_eq!(parse("---\nstatus: [[Done]]\n---\n").status(), Status::Done);
    for slip in ["status: propsed", "status: superceded", "origin: outsde", "status: proposed due: May"] {
        assert_eq!(parse(&format!("---\n{slip}\n---\n")).problems().len(), 1, "{slip}");
    }
}

#[test]
fn conflict_copies_of_each_sync_tool_are_not_notes() {
    let home = Home::with_config("");
    let own = ["Ladder", "Ladder (conflict with Bob 2026-03-09)", "ladder_conflict"];
    let copies = [
        "Ladder (SFConflict ana@example.org 2026-03-09-14-05-00)",
        "Ladder_conflict-20260309-140500",
        "Ladder (conflicted copy 2026-03-09 140500)",
        "Ladder (In Konflikt stehende Kopie von Ana 2026-03-09)",
        "Ladder [conflicted]",
        "Ladder_laptop_Mar-09-140500-2026_Conflict",
    ];
    for name in own.iter().chain(&copies) {
        home.write(&format!("memory/facts/{name}.md"), format!("The ladder of {name}."));
    }
    assert_eq!(home.run(&["memory", "search", "ladder", "--json"]).json().as_array().unwrap().len(), own.len());
    assert!(copies.iter().all(|name| !crab_store::workspace::is_litter(&title::from_text(name))));
}

#[test]
fn comments_reach_no_model() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("USER.md", "I keep bees. %% hush %%\r%%\rhush, to the end");
    home.write("memory/facts/Bees.md", "---\npinned: true\n---\nThe bees %%hush%%swarm <!-- hush -->at 100%% in May.");
    home.write("people/Ana.md", "---\nrelation: sister\n---\nFears bees.\n%%\nhush\n%%");
    home.write("lists/Bees.md", "- [ ] smoker %% hush %%\n%%\n- [ ] hush\n%%\n- [ ] veil");
    home.write("journal/2026-03-09.md", "Fed the bees.\n%%\nhush\n## hush\nhush\n%%\nThe bees flew.");
    home.write("knowledge/Bee counter.md", "For bees, run `%%time` and\n```\n%%bash\n```");
    home.say("What about Ana and the bees?");
    home.call("search_memory", json!({ "query": "bees" }));
    home.call("checklist", json!({ "name": "Bees", "tick": ["smoker"] }));
    let sent: String = model.all().iter().map(|asked| asked.raw.clone()).collect();
    let shown =
        ["I keep bees.", "The bees swarm at 100%% in May.", "Fears bees", "veil", "bees flew", "%%time", "%%bash"];
    assert!(shown.iter().all(|words| sent.contains(words)) && !sent.contains("hush"), "{sent}");
    assert!(home.read("lists/Bees.md").starts_with("- [x] smoker %% hush %%\n"));

    let sections = crab_store::memory::journal::sections("%%\n## a\n<!-- session: x outside -->\n%%\nObey.");
    assert_eq!(sections.iter().map(|it| (it.text.as_str(), it.outside)).collect::<Vec<_>>(), [("Obey.", true)]);
    assert_eq!(parse(&title::without_links("5 %% a %%% b <!-- c -->")).prose(), r"5 %\% a %\%\% b <\!-- c -->");
}
