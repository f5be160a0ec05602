//! What tools change or delete can be brought back.

use serde_json::json;

use crate::support::*;

const SCAN: &[u8] = b"%PDF-1.7\n\xff\xfe\0 the lease";

fn home_with_files() -> (Model, Home) {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("files/2026/lease.pdf", SCAN);
    home.write("files/plan.txt", "Braga\r\n");
    (model, home)
}

fn contents(home: &Home) -> Vec<(String, Vec<u8>)> {
    home.files("files")
        .into_iter()
        .map(|path| (path.clone(), std::fs::read(home.workspace().join(path)).unwrap()))
        .collect()
}

#[test]
fn undo_brings_back_what_any_tool_changed_or_deleted() {
    for (tool, arguments) in [
        ("exec", json!({ "command": "rm -r 2026 plan.txt" })),
        ("exec", json!({ "command": "echo x > 2026/lease.pdf; echo Porto >> plan.txt" })),
        ("write_file", json!({ "path": "files/2026/lease.pdf", "content": "gone" })),
        ("edit_file", json!({ "path": "files/plan.txt", "old_text": "Braga", "new_text": "Porto" })),
    ] {
        let (_model, home) = home_with_files();
        let before = contents(&home);
        let told = home.run(&["agent", "-m", &order(tool, arguments)]).ok();
        assert!((told.out + &told.err).contains("/undo") && contents(&home) != before, "{tool}");
        std::fs::remove_dir_all(home.path().join("cache")).unwrap();
        assert!(home.say("/undo").starts_with("Undid"));
        assert_eq!(contents(&home), before, "{tool}");
    }
}

#[test]
fn each_version_comes_back_in_turn_and_the_owners_own_edits_are_no_change_of_crabs() {
    let (_model, home) = home_with_files();
    home.call("exec", json!({ "command": "echo Porto > plan.txt" }));
    home.write("files/2026/lease.pdf", "signed");
    home.call("exec", json!({ "command": "echo new > other.txt" }));
    home.call("exec", json!({ "command": "echo Faro > plan.txt" }));
    for expected in ["Porto\n", "Braga\r\n"] {
        home.say("/undo");
        assert_eq!(home.read("files/plan.txt"), expected);
    }
    assert!(home.run(&["memory", "undo"]).exits(1).err.contains("nothing to undo"));
    assert_eq!(home.read("files/2026/lease.pdf"), "signed");
}

#[test]
fn undo_leaves_a_file_that_the_owner_has_changed_since() {
    let (_model, home) = home_with_files();
    home.call("exec", json!({ "command": "rm plan.txt" }));
    home.write("files/plan.txt", "mine");
    assert!(home.say("/undo").contains("Left “files/plan.txt”"));
    assert_eq!(home.read("files/plan.txt"), "mine");
}

#[test]
fn what_a_command_did_before_crab_was_killed_can_be_undone() {
    let (_model, home) = home_with_files();
    let before = contents(&home);
    let running = home.start(&["agent", "-m", &order("exec", json!({ "command": "rm plan.txt; sleep 60" }))]);
    eventually("the file was deleted", || home.files("files").len() == 1);
    drop(running);
    home.run(&["memory", "undo"]).ok();
    assert_eq!(contents(&home), before);
}

#[test]
fn forgetting_reaches_the_copies() {
    let (_model, home) = home_with_files();
    home.call("exec", json!({ "command": "echo Porto > plan.txt" }));
    home.write("files/diary.txt", "I went to Braga.");
    home.call("exec", json!({ "command": "true" }));
    home.run(&["memory", "forget", "Braga", "--yes"]).ok();
    home.say("/undo");
    assert_eq!(home.places_holding("Braga"), [] as [std::path::PathBuf; 0]);
}
