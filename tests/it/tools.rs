//! Files, skills, identity, the audit trail and pausing.

use serde_json::json;

use crate::support::*;

#[test]
fn files_are_written_edited_listed_and_read_in_parts() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    assert_eq!(
        home.call("write_file", json!({ "path": "files/a/b.txt", "content": "one\r\ntwo\r\ntwo" })),
        "Wrote 13 bytes to files/a/b.txt."
    );
    let edit =
        |old: &str| home.call("edit_file", json!({ "path": "files/a/b.txt", "old_text": old, "new_text": "1\n2" }));
    assert!(edit("two").contains("occurs 2 times"));
    edit("one\ntwo");
    assert_eq!(home.read("files/a/b.txt"), "1\r\n2\r\ntwo");
    assert_eq!(home.call("list_dir", json!({ "path": "files" })), "a/");
    home.write("files/long.txt", "A sentence here. ".repeat(3000) + "The end.");
    assert!(home.call("read_file", json!({ "path": "files/long.txt", "part": 2 })).contains("(Part 2 of "));
    assert!(home.call("read_file", json!({ "path": "files/none.txt" })).contains("No such file"));
}

#[test]
fn nothing_outside_is_reached_by_any_spelling_or_link() {
    let (model, elsewhere) = (Model::start(obedient), tempfile::tempdir().unwrap());
    let home = Home::new(&model, "");
    std::fs::write(elsewhere.path().join("diary"), "CANARY").unwrap();
    home.write(".obsidian/plugins/data.json", "CANARY");
    home.run(&["status"]).ok();
    let link = |to: &std::path::Path, name: &str| std::os::unix::fs::symlink(to, home.workspace().join(name)).unwrap();
    link(elsewhere.path(), "files/out");
    link(&elsewhere.path().join("new"), "files/dangling");
    link(&home.workspace().join("SOUL.md"), "files/soul");
    let diary = elsewhere.path().join("diary").display().to_string();
    for path in
        [&diary, "files/out/diary", "../config.yaml", "files/x/../../../id", "~/id", ".obsidian/plugins/data.json"]
    {
        assert!(home.call("read_file", json!({ "path": path })).contains("is outside the workspace"), "{path}");
    }
    let soul = home.read("SOUL.md");
    for path in [
        "files/dangling",
        "files/out/new",
        "files/soul",
        "SOUL.md",
        "memory/facts/a.md",
        "reminders/a.md",
        "files/../USER.md",
    ] {
        assert!(!home.call("write_file", json!({ "path": path, "content": "x" })).starts_with("Wrote"), "{path}");
    }
    assert_eq!((home.read("SOUL.md"), elsewhere.path().read_dir().unwrap().count()), (soul, 1));
    assert!(model.all().iter().all(|asked| !asked.raw.contains("CANARY")));
}

#[test]
fn an_added_folder_is_read_freely_and_changed_only_with_leave() {
    let (model, folder) = (Model::start(obedient), tempfile::tempdir().unwrap());
    let path = folder.path().join("plan.txt");
    std::fs::write(&path, "old").unwrap();
    std::fs::write(folder.path().join("key"), "a-secret-key").unwrap();
    let search =
        format!("{{ search: {{ url: \"http://127.0.0.1:1\", key: \"file:{}/key\" }} }}", folder.path().display());
    let home = Home::new(&model, &format!("tools:\n  folders: [{}]\n  web: {search}\n", folder.path().display()));
    assert_eq!(home.call("list_dir", json!({ "path": folder.path() })), "plan.txt");
    assert_eq!(home.call("read_file", json!({ "path": path })), "old");
    assert!(home.call("write_file", json!({ "path": path, "content": "new" })).starts_with("May I"));
    home.say("yes");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "new");
}

#[test]
fn a_skill_is_named_in_the_prompt_loaded_on_demand_and_drafted_only_with_leave() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write(
        "skills/tax/SKILL.md",
        "\u{feff}---\r\nname: tax\r\ndescription: Use when: filing taxes\r\n---\r\nAdd up the receipts.",
    );
    home.write("skills/bare/SKILL.md", "No description.");
    assert!(home.call("find_tool", json!({ "query": "taxes" })).contains("Skill tax"));
    let system = model.last("chat").system().to_owned();
    assert!(
        system.contains("- tax: Use when: filing taxes") && !system.contains("receipts") && !system.contains("bare")
    );
    assert!(
        home.call("call_tool", json!({ "name": "skill", "arguments": "{\"name\": \"tax\"}" }))
            .ends_with("Add up the receipts.")
    );

    let draft = |name: &str| {
        home.call("draft_skill", json!({ "name": name, "description": "a: b\nc", "instructions": "Do it." }))
    };
    assert!(draft("../up").contains("`name` must be") && draft("tax").contains("exists"));
    assert!(draft("my-report").starts_with("May I") && home.files("skills").len() == 2);
    home.say("yes");
    assert_eq!(home.read("skills/my-report/SKILL.md"), "---\nname: my-report\ndescription: \"a: b c\"\n---\nDo it.\n");
    home.call("change_identity", json!({ "file": "SOUL.md", "add": "Be dry." }));
    home.say("/approve");
    assert!(home.read("SOUL.md").ends_with("Be dry.\n"));
    home.run(&["memory", "undo"]).ok();
    assert!(!home.read("SOUL.md").contains("Be dry"));
}

#[test]
fn the_audit_trail_holds_no_text_and_shows_any_change() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "tools: { policy: { run: DENY } }");
    home.call("write_file", json!({ "path": "files/zanzibar.txt", "content": "zanzibar" }));
    assert!(home.call("exec", json!({ "command": "touch ran" })).contains("policy forbids"));
    home.call("change_identity", json!({ "file": "USER.md", "add": "zanzibar" }));
    home.say("no");
    let stages: Vec<_> =
        home.run(&["audit", "--json"]).json().as_array().unwrap().iter().map(|it| it["stage"].clone()).collect();
    assert_eq!(stages, ["allowed", "done", "denied", "asked", "declined"]);
    let (path, trail) = (home.files("state/audit").remove(0), home.text_of("state/audit"));
    assert!(!trail.contains("zanzibar"));
    home.run(&["memory", "forget", "write file", "--yes"]).ok();
    assert!(home.run(&["audit", "verify"]).ok().out.contains("5 lines"));

    let without =
        |gone: usize| trail.split_inclusive('\n').enumerate().filter(|(at, _)| *at != gone).map(|it| it.1).collect();
    for (changed, cause) in
        [(trail.replace("denied", "allowed"), "line 3"), (without(2), "lacks line 2"), (without(5), "cut short")]
    {
        home.write(&path, changed);
        assert!(home.run(&["audit", "verify"]).exits(1).err.contains(cause), "{cause}");
    }
}

#[test]
fn a_pause_stops_the_turn_under_way_survives_a_restart_and_keeps_what_arrives() {
    let (model, telegram) = (Model::start(|_| Answer::Hang("Let me")), telegram::Telegram::start());
    let home = telegram.home(&model);
    let gateway = home.gateway();
    telegram.say("one");
    eventually("the model was asked", || model.all().len() == 1);
    home.run(&["pause"]).ok();
    telegram.expect("crab is paused");
    model.script(usual);
    gateway.signal(rustix::process::Signal::KILL);

    let _gateway = home.gateway();
    telegram.say("two");
    telegram.say("/status");
    telegram.expect("Paused: ");
    assert!(home.run(&["agent", "-m", "three"]).exits(1).err.contains("paused"));
    assert_eq!(model.all().len(), 1);
    telegram.say("/resume");
    telegram.expect("Echo: two");
    assert!(telegram.texts().contains(&"Echo: one".into()));
    eventually("the terminal's was answered", || model.all().len() == 4);
}

#[test]
fn empty_arguments_count_as_left_out() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("people/Ana.md", "A sister.");
    assert_eq!(
        home.call("person", json!({ "name": "Ana", "birthday": "", "contact": " ", "follow_up": "" })),
        "Ana\nA sister."
    );
    assert_eq!(home.read("people/Ana.md"), "A sister.");
}
