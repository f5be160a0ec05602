//! crab's own notes among the owner's.

use serde_json::json;

use super::{Owner, assert_has};
use crate::support::*;

#[test]
fn learning_links_to_the_owners_people_and_day_and_makes_no_twin() {
    let today = jiff::tz::TimeZone::get("Europe/Lisbon").unwrap().to_datetime(jiff::Timestamp::now()).date();
    let (ana, daily) = ("---\nrelationship: sister\n---\nLives in Faro", format!("Daily/{today}.md"));
    let owner = Owner::with(&[
        ("03 People/Ana Silva.md", ana),
        ("Refs/Rui.md", "---\ntags: [person]\n---\n"),
        ("Bikes.md", ""),
        (&daily, "Mine"),
    ]);
    owner.model.script(|asked| match asked.job.as_str() {
        "distill" if asked.wants("items") => {
            let mut fact = item("fact", "Ana and Rui keep bees", "Ana and Rui keep bees");
            fact["people"] = json!([{ "name": "Ana", "relation": "sister" }, { "name": "Rui", "relation": null }]);
            Answer::items([fact])
        }
        _ => usual(asked),
    });
    owner.home.chat("Ana and Rui keep bees\n").ok();
    let fact = owner.read("crab/memory/facts/Ana and Rui keep bees.md");
    ["[[Ana Silva]]", "[[Rui]]", &format!("[[{today} crab]]")].iter().for_each(|link| assert_has(&fact, link));
    assert_eq!(owner.root.join("crab/people").read_dir().unwrap().count(), 0);
    assert_eq!([owner.read("03 People/Ana Silva.md"), owner.read(&daily)], [ana, "Mine"]);
    assert_has(&owner.read(&format!("crab/journal/{today} crab.md")), &format!("day: \"[[Daily/{today}]]\""));
    assert_has(&owner.hits("what does my sister keep").first().unwrap()["links"].to_string(), "ana silva");
    assert!(!owner.out(&["doctor"]).contains("does not exist"));

    owner.home.run(&["memory", "add", "Bikes"]).ok();
    assert!(owner.root.join("crab/memory/facts/Bikes (2).md").exists());
    owner.home.run(&["memory", "forget", "keep bees", "--yes"]).ok();
    assert!(owner.found("bees").is_empty());
}

#[test]
fn asked_to_crab_adds_to_the_owners_page_of_a_person() {
    let before = "\u{feff}---\r\ncity: Faro\r\n---\r\nKind\r\n";
    let owner = Owner::with(&[("People/Ana.md", before)]);
    owner.home.call("person", json!({ "name": "Ana", "birthday": "1990-05-06" }));
    assert_eq!(owner.read("People/Ana.md"), before.replace("Faro", "Faro\r\nbirthday: \"1990-05-06\""));
    owner.home.say("/undo");
    assert_eq!(owner.read("People/Ana.md"), before);
}
