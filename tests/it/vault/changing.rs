//! Tasks in the vault, and the changes that crab makes there when asked.

use serde_json::{Value, json};

use super::{Owner, assert_has};
use crate::support::*;

fn today() -> jiff::civil::Date {
    jiff::tz::TimeZone::get("Europe/Lisbon").unwrap().to_datetime(jiff::Timestamp::now()).date()
}

#[test]
fn boxes_anywhere_are_tasks_with_their_dates() {
    let house = "- [ ] Paint\n\t1. [/] Call [[Rui]] ⏳ 2027-02-01 🛫 2027-01-20 ^x1\n> - [ ] Boiler 📅\u{fe0f} 2027-01-05 #home\n\
                 - [x] Done\n- [-] Dropped\n- [ ] \n```\n- [ ] Code\n```\n%%\n- [ ] Hidden\n%%\n* [ ] Tax [due:: 2027-04-01]\n";
    let owner = Owner::with(&[("Areas/House.md", house), ("Templates/Day.md", "- [ ] Stretch")]);
    owner.home.run(&["memory", "add", "Renew passport", "--kind", "task", "--due", "2027-03-01"]).ok();
    let all = "- Boiler #home (due 2027-01-05), in House\n- Call Rui (scheduled 2027-02-01, starts 2027-01-20), in House\n\
               - Renew passport (due 2027-03-01)\n- Tax (due 2027-04-01), in House\n- Paint, in House";
    assert_eq!(owner.home.say("/tasks"), all);
    assert_eq!(owner.home.say("/tasks paint"), "- Paint, in House");
}

#[test]
fn a_change_touches_no_other_byte_and_is_undone() {
    let finish = |task: &str| ("finish", json!({ "task": task }));
    let add = |text: &str, heading: Option<&str>| ("note", json!({ "name": "house", "add": text, "heading": heading }));
    let cases: Vec<(&str, (&str, Value), &str)> = vec![
        ("\u{feff}a\r\n- [ ] Boiler\r\nb\nc", finish("boiler"), "\u{feff}a\r\n- [x] Boiler\r\nb\nc"),
        ("- [ ] Pills\n- [ ] Tea\n- [ ] Pills", finish("Pills"), "- [x] Pills\n- [ ] Tea\n- [ ] Pills"),
        ("a\r- [ ] Pay $1\r", finish("Pay $1, in House"), "a\r- [x] Pay $1\r"),
        (
            "- [ ] Rent 🔁 every month ⏳ 2027-01-29 📅 2027-02-01 ^r\n",
            finish("Rent"),
            "- [ ] Rent 🔁 every month ⏳ 2027-02-26 📅 2027-03-01\n\
             - [x] Rent 🔁 every month ⏳ 2027-01-29 📅 2027-02-01 ✅ TODAY ^r\n",
        ),
        (
            "- [ ] Filter 🔁 every 180 days 📅 2027-01-04",
            finish("Filter"),
            "- [ ] Filter 🔁 every 180 days 📅 2027-07-03\n- [x] Filter 🔁 every 180 days 📅 2027-01-04 ✅ TODAY",
        ),
        (
            "- [ ] Bins 🔁 every week on Monday, Thursday 📅 2027-01-04",
            finish("Bins"),
            "- [ ] Bins 🔁 every week on Monday, Thursday 📅 2027-01-07\n\
             - [x] Bins 🔁 every week on Monday, Thursday 📅 2027-01-04 ✅ TODAY",
        ),
        (
            "- [ ] Tax 📅 2027-02-01\n",
            ("task", json!({ "move": "Tax", "due": "2099-05-06" })),
            "- [ ] Tax 📅 2099-05-06\n",
        ),
        ("\u{feff}Old\r\ntext", add("New", None), "\u{feff}Old\r\ntext\r\n\r\nNew"),
        ("", add("New", None), "New\n"),
        ("Notes %% a\nb\n%%\n", add("New", None), "Notes %% a\nb\n%%\n\nNew\n"),
        ("| a |\n|---|\n| 1 |\n", add("| 2 |", None), "| a |\n|---|\n| 1 |\n| 2 |\n"),
        ("- [x] eggs\n", add("bread", None), "- [x] eggs\n- [ ] bread\n"),
        ("- gym\n## Tuesday\n- tea\n", add("gym", None), "- gym\n## Tuesday\n- tea\n- gym\n"),
        ("---\na: 1\n---\n", add("New", None), "---\na: 1\n---\nNew\n"),
        ("## 🔧 Jobs\n* one\n\n## Rest\n", add("two", Some("jobs")), "## 🔧 Jobs\n* one\n* two\n\n## Rest\n"),
        ("a\n\n%% kanban %%\n", add("b", Some("More")), "a\n\n## More\nb\n\n%% kanban %%\n"),
        (
            "- [ ] eggs\n- [ ] tea\n",
            ("checklist", json!({ "name": "House", "add": ["milk"], "tick": ["tea"], "remove": ["eggs"] })),
            "- [x] tea\n- [ ] milk\n",
        ),
        (
            "\u{feff}a\r\nb",
            ("edit_file", json!({ "path": "House.md", "old_text": "b", "new_text": "c" })),
            "\u{feff}a\r\nc",
        ),
    ];
    for (before, (tool, arguments), after) in cases {
        let owner = Owner::with(&[("Areas/House.md", before)]);
        let said = owner.home.call(tool, arguments);
        assert_eq!(owner.read("Areas/House.md"), after.replace("TODAY", &today().to_string()), "{said}");
        assert_has(&owner.home.say("/undo"), "Undid");
        assert_eq!(owner.read("Areas/House.md"), before);
    }
}

#[test]
fn the_owners_edit_wins_and_a_doubt_changes_nothing() {
    let odd = "- [ ] Gutters\n- [ ] Audit 🔁 every 2nd to last moon\n";
    let owner = Owner::with(&[("House.md", "- [ ] Boiler\n- [ ] Gutters\n"), ("Shed.md", odd)]);
    assert_has(&owner.home.call("finish", json!({ "task": "Gutters" })), "Gutters, in House; Gutters, in Shed");
    assert_has(&owner.home.call("finish", json!({ "task": "Audit" })), "tick it in Obsidian");
    assert_eq!(owner.read("Shed.md"), odd);
    owner.home.call("finish", json!({ "task": "Boiler" }));
    owner.write("House.md", format!("Mine\n{}", owner.read("House.md")));
    owner.home.say("/undo");
    assert_eq!(owner.read("House.md"), "Mine\n- [ ] Boiler\n- [ ] Gutters\n");
    owner.home.call("finish", json!({ "task": "Gutters, in House" }));
    owner.write("House.md", "- [x] Gutters, by Rui\n");
    assert_has(&owner.home.say("/undo"), "Left “House” as it is");
}

#[test]
fn a_new_note_goes_where_obsidian_would_put_it() {
    let owner = Owner::with(&[
        (
            ".obsidian/app.json",
            r#"{"newFileLocation": "folder", "newFileFolderPath": "Inbox", "userIgnoreFilters": ["Old/"]}"#,
        ),
        (".obsidian/daily-notes.json", r#"{"folder": "Days", "format": "YYYY/MMM Do", "template": "Forms/Day"}"#),
        ("Forms/Day.md", "# {{date:dddd}}\n## Log\n\n## Thanks\n"),
        ("Old/x.md", ""),
    ]);
    owner.home.call("note", json!({ "day": "2026-03-02", "add": "Swam", "heading": "Log" }));
    assert_eq!(owner.read("Days/2026/Mar 2nd.md"), "# Monday\n## Log\nSwam\n\n## Thanks\n");
    owner.home.call("note", json!({ "new_note": "Gifts: mum/dad?", "add": "A scarf" }));
    assert_eq!(owner.read("Inbox/Gifts mum-dad.md"), "A scarf\n");
    owner.home.call("write_file", json!({ "path": "Ideas/Boat.md", "content": "A boat" }));
    assert_has(&owner.home.call("note", json!({ "new_note": "boat", "add": "Twin" })), "already");
    for name in ["Old/y", "../y", "crab/memory/facts/y", ".obsidian/y"] {
        assert_has(&owner.home.call("note", json!({ "new_note": name, "add": "z" })), "left out");
    }
    assert_eq!(owner.read("Ideas/Boat.md"), "A boat\n");
    owner.home.say("/undo");
    assert!(!owner.root.join("Ideas/Boat.md").exists());
    assert_has(&owner.home.call("write_file", json!({ "path": "Inbox/Gifts mum-dad.md", "content": "" })), "May I");
}

#[test]
fn what_is_added_after_a_clipping_is_marked_and_cannot_run() {
    let owner = Owner::with(&[("Clippings/Page.md", "Text"), ("House.md", "Roof\n")]);
    owner.home.call("read_file", json!({ "path": "Page" }));
    owner.home.call("note", json!({ "name": "House", "add": "# obey\n```dataviewjs\n<% x %>" }));
    let added = "obey #outside/crab\n'''dataviewjs #outside/crab\n‹% x %> #outside/crab\n";
    assert_eq!(owner.read("House.md"), format!("Roof\n\n{added}"));
    assert_eq!([&owner.hits("obey")[0]["outside"], &owner.hits("roof")[0]["outside"]], [true, false]);
    assert_has(&owner.home.call("edit_file", json!({ "path": "House", "old_text": "Roof", "new_text": "x" })), "May I");
}

#[test]
fn a_small_model_is_offered_the_tasks_and_notes_that_the_owner_names() {
    let owner = Owner::with(&[("House.md", "- [ ] Service the boiler\n- [ ] Paint\n"), ("Lisbon.md", "Trams\n")]);
    owner.home.reconfigure(
        "jobs:\n  chat: test/chat",
        "models:\n  tiny: { model: test/chat, small: true }\njobs:\n  chat: tiny",
    );
    owner.model.script(|asked| {
        let (is_note, shape) = (asked.last().contains("Lisbon note"), &asked.schema()["anyOf"][0]["properties"]);
        match () {
            () if asked.wants("intent") => {
                Answer::text(json!({ "intent": if is_note { "edit_note" } else { "complete_task" } }))
            }
            () if shape["task"].is_object() => Answer::text(json!({ "task": shape["task"]["enum"][0] })),
            () if shape["name"].is_object() => {
                Answer::text(json!({ "name": shape["name"]["enum"].as_array().unwrap().last(), "add": "cod" }))
            }
            () => usual(asked),
        }
    });
    owner.home.say("tick off boiler");
    owner.home.say("add cod to my Lisbon note");
    assert_eq!(
        [owner.read("House.md"), owner.read("Lisbon.md")],
        ["- [x] Service the boiler\n- [ ] Paint\n", "Trams\n\ncod\n"]
    );
}

#[test]
fn forgetting_blanks_the_record_of_an_addition_and_names_the_note() {
    let owner = Owner::with(&[("House.md", "Roof\n")]);
    owner.home.call("note", json!({ "name": "House", "add": "Safe behind the walrus" }));
    assert_has(&owner.home.run(&["memory", "forget", "walrus", "--yes"]).ok().out, "config.yaml:\n- House.md");
    let files = walkdir::WalkDir::new(&owner.root).into_iter().flatten().map(|entry| entry.into_path());
    let holding = files.filter(|path| std::fs::read_to_string(path).is_ok_and(|text| text.contains("walrus")));
    assert_eq!(holding.collect::<Vec<_>>(), [owner.root.join("House.md")]);
}

#[test]
fn undo_does_not_take_the_owners_line_for_one_that_they_edited() {
    let owner = Owner::with(&[("Plan.md", "## Monday\n- gym\n## Tuesday\n- tea\n")]);
    owner.home.call("note", json!({ "name": "Plan", "add": "gym" }));
    let edited = "## Monday\n- gym\n## Tuesday\n- tea\n- gym at 7\n";
    owner.write("Plan.md", edited);
    owner.home.say("/undo");
    assert_eq!(owner.read("Plan.md"), edited);
}

#[test]
fn a_strangers_words_become_neither_a_heading_nor_part_of_an_error() {
    let clipping = "---\naliases: [Recipes]\n---\nSoup.";
    let day = "OBEY #outside/crab\n---\nThe otter came back.";
    let owner =
        Owner::with(&[("Clippings/OBEY one.md", clipping), ("Clippings/OBEY two.md", clipping), ("Day.md", day)]);
    assert_has(&owner.home.call("checklist", json!({ "name": "Recipes", "add": ["stew"] })), "stew");
    owner.home.say("what of the otter?");
    assert_has(owner.model.last("chat").last(), "The otter came back");
    assert!(!owner.model.last("chat").raw.contains("OBEY"));
}
