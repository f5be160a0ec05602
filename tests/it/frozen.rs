//! `tests/frozen` holds a home as each stored format first wrote it, from a scripted conversation. Every later
//! version must open them whole. They are never edited: a new format gets a new folder.

use crab_store::session::Log;

use crate::support::*;

fn thawed(model: &Model) -> Home {
    let (home, frozen) = (Home::with_config(""), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/format-1/"));
    for file in walkdir::WalkDir::new(frozen).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let copy = home.path().join(file.path().strip_prefix(frozen).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
    home.reconfigure("http://127.0.0.1:18431/v1", &model.url);
    home
}

#[test]
fn format_1_opens_whole_and_carries_on() {
    let model = Model::start(usual);
    let home = thawed(&model);
    let before = home.text_of("");
    for path in home.files("sessions") {
        assert_eq!(
            Log::read(&home.workspace().join(&path)).unwrap().entries().len() + 1,
            home.read(&path).lines().count()
        );
    }
    let shown: [(&[&str], &str); 9] = [
        (&["memory", "search", "snack"], "Ana is allergic to peanuts"),
        (&["memory", "search", "greyhound"], "I adopted a greyhound"),
        (&["memory", "search", "radiators"], "in October"),
        (&["memory", "why", "Lives in Porto"], "Lives in Lisbon"),
        (&["memory", "log"], "Updated: Shopping"),
        (&["context", "hello"], "Give measures in metric units."),
        (&["remind", "list"], "Put the bins out (Friday 2040-01-06 19:00, every 2 weeks)"),
        (&["audit", "verify"], "is whole"),
        (&["status"], "Backlog: none"),
    ];
    for (command, words) in shown {
        let output = home.run(command).ok();
        assert!(output.out.contains(words) && output.err.is_empty(), "{output:?}");
    }
    // A view that the template has gained is added, and nothing else changes.
    std::fs::remove_file(home.workspace().join("Profile.base")).unwrap();
    assert_eq!(home.text_of(""), before);

    let crab = InProcess::at(&home, home.events("asked")[0]["time"].as_str().unwrap());
    crab.say("yes");
    assert_eq!(home.read("files/ran"), "approved\n");
    assert!(crab.say("/status").contains(" calls, "));
    crab.ask(crab::api::Learn).unwrap();
    assert_eq!(model.asked("journal").len(), 1);
}

#[test]
fn a_newer_workspace_is_refused_and_left_untouched() {
    let model = Model::start(usual);
    let home = thawed(&model);
    home.write("state/format.jsonl", "{\"format\":2}\n");
    std::fs::remove_file(home.workspace().join("Home.md")).unwrap();
    let before = home.text_of("");
    for command in [&["agent", "-m", "hello"][..], &["gateway"], &["memory", "forget", "Porto", "--yes"]] {
        assert!(home.run(command).exits(1).err.contains("it has format 2, and this crab knows only 1; upgrade crab"));
    }
    assert_eq!(home.text_of(""), before);
}
