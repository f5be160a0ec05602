//! Importing again after something of that source was forgotten.

use crate::import_homes::{Old, holds, home};

#[test]
fn the_forgotten_entry_stays_out_and_one_like_it_waits_for_review() {
    let old = Old::with(&[
        ("memories/MEMORY.md", "Has a quokka tattoo\n§\nLikes tea"),
        ("memories/USER.md", "Is called Sam. Owns a quokka."),
    ]);
    let home = home();
    old.import(&home, "hermes");
    home.run(&["memory", "forget", "quokka", "--yes"]).ok();
    old.write("memories/MEMORY.md", "Has a heron tattoo too\n§\nLikes tea\n§\nHas a quokka tattoo");
    old.write("memories/USER.md", "Is called Sam. Owns a quokka.\n§\nLikes brevity");
    let output = old.import(&home, "hermes");
    holds(&output.out, &["Sent to review: 2 items", "forget: 2 items"]);
    holds(&output.err, &["Kept out entry 3 of memories/MEMORY.md", "crab memory review"]);
    assert!(home.places_holding("quokka").is_empty() && !output.err.contains("quokka"));
    holds(&home.run(&["memory", "review"]).ok().out, &["Has a heron tattoo too", "Likes brevity", "USER.md"]);
    let context = home.run(&["context", "which heron tattoo?"]).ok().out;
    assert!(!context.contains("tattoo too") && !context.contains("brevity"), "{context}");

    home.run(&["memory", "review", "--accept", "Likes brevity"]).ok();
    home.run(&["memory", "review", "--reject", "Has a heron tattoo too"]).ok();
    assert!(!old.import(&home, "hermes").out.contains("review"));
    assert_eq!(home.read("USER.md").matches("Likes brevity").count(), 1);
}

#[test]
fn an_entry_stays_out_that_was_edited_or_taken_back_before_it_was_forgotten() {
    for is_edited in [true, false] {
        let (home, old) = (home(), Old::with(&[("memories/MEMORY.md", "Has a quokka tattoo")]));
        old.import(&home, "hermes");
        let path = "memory/facts/Has a quokka tattoo.md";
        match is_edited {
            true => home.write(path, home.read(path).replace("quokka tattoo", "blue quokka tattoo")),
            false => drop(home.run(&["memory", "undo"]).ok()),
        }
        home.run(&["memory", "forget", "Has a quokka tattoo", "--yes"]).ok();
        holds(&old.import(&home, "hermes").out, &["forget: 1 item"]);
        assert!(home.places_holding("quokka").is_empty());
    }
}

#[test]
fn an_entry_with_other_words_in_the_blank_waits_for_review() {
    let entry = |animal| format!("Likes tea. Feeds a {animal} daily.");
    let (home, old) = (home(), Old::with(&[("memories/MEMORY.md", &entry("quokka"))]));
    old.import(&home, "hermes");
    home.run(&["memory", "forget", "quokka", "--yes"]).ok();
    old.write("memories/MEMORY.md", entry("heron"));
    holds(&old.import(&home, "hermes").out, &["Sent to review: 1 item."]);
}
