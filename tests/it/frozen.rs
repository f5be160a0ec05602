//! `tests/frozen` holds a home as each stored format first wrote it, from a scripted conversation. Every later
//! version must open them whole. They are never edited: a new format gets a new folder.

use crab_store::session::Log;

use crate::support::*;

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen");

fn copy_of(name: &str) -> Home {
    let (home, frozen) = (Home::with_config(""), &format!("{FROZEN}/{name}"));
    for file in walkdir::WalkDir::new(frozen).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let copy = home.path().join(file.path().strip_prefix(frozen).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
    home
}

fn thawed(model: &Model) -> Home {
    let home = copy_of("format-1");
    home.reconfigure("http://127.0.0.1:18431/v1", &model.url);
    home
}

/// Every line of every log is understood, each command says its words, and nothing changes.
fn assert_shows(home: &Home, shown: &[(&[&str], &str)]) {
    let before = Vec::from_iter(home.files("").into_iter().map(|path| (home.read(&path), path)));
    for path in home.files("sessions") {
        assert_eq!(
            Log::read(&home.workspace().join(&path)).unwrap().entries().len() + 1,
            home.read(&path).lines().count()
        );
    }
    for (command, words) in shown {
        let output = home.run(command).ok();
        assert!(output.out.contains(words) && output.err.is_empty(), "{words:?} is not in {output:?}");
    }
    // A view that the template has gained is added.
    let after = home.files("").into_iter().filter(|path| path != "Profile.base").map(|path| (home.read(&path), path));
    assert_eq!(Vec::from_iter(after), Vec::from_iter(before.into_iter().filter(|(_, path)| path != "Profile.base")));
}

/// What `upgrade` has the first release write.
pub fn assert_first_release_is_whole(home: &Home) {
    assert_shows(
        home,
        &[
            (&["memory", "search", "snack"], "Ana is allergic to peanuts"),
            (&["memory", "why", "Chose the heat pump"], "we settled on the heat pump"),
            (&["memory", "why", "I have moved to Porto"], "I live in Lisbon"),
            (&["memory", "list", "--kind", "goal"], "Run a marathon"),
            (&["memory", "list", "--kind", "task"], "Service the boiler"),
            (&["memory", "show", "Ana"], "Nita"),
            (&["memory", "show", "Shopping"], "[x] flour"),
            (&["memory", "search", "bees"], "behind the shed"),
            (&["memory", "search", "flan"], "six eggs"),
            (&["memory", "search", "radiators"], "in October"),
            (&["memory", "search", "greyhound"], "I adopted a greyhound"),
            (&["memory", "search", "kayak"], "is blue"),
            (&["memory", "search", "canoe"], "is green"),
            (&["memory", "search", "raft"], "is orange"),
            (&["memory", "search", "dinghy"], "is white"),
            (&["memory", "search", "lease"], "My lease"),
            (&["memory", "search", "herons"], "Count the herons"),
            (&["memory", "log"], "A mistake"),
            (&["context", "hello"], "The spare key is under the pot"),
            (&["context", "hello"], "Give measures in metric units."),
            (&["context", "hello"], "Packs a bag"),
            (&["context", "hello"], "Be brief."),
            (&["remind", "list"], "Call mum (Thursday 2040-05-03 15:00"),
            (&["remind", "list"], "Put the bins out (Friday 2040-01-06 19:00, every 2 weeks"),
            (&["remind", "list"], "Write my morning brief"),
            (&["audit"], "exec"),
            (&["audit", "verify"], "is whole"),
            (&["status"], "Backlog: 1 message to answer\n"),
        ],
    );
    assert_eq!(home.read("files/ran") + &home.read("files/plan.txt"), "approved\nfirst the roof");
    assert!(home.places_holding("Vermeer").is_empty());
}

#[test]
fn the_first_releases_home_and_backup_open_whole() {
    let (home, restored) = (copy_of("b66a96a"), Home::with_config(""));
    assert_first_release_is_whole(&home);
    // Not by the command, which would try the model at the address that it had.
    let place = crab_store::config::Home::open(restored.path()).unwrap();
    crab::setup::restore::run(&place, &home.path().join("backup.zip"), None, || Ok("frozen".into())).unwrap();
    assert_first_release_is_whole(&restored);
    assert_eq!(restored.text_of(""), home.text_of(""));
}

#[test]
fn format_1_opens_whole_and_carries_on() {
    let model = Model::start(usual);
    let home = thawed(&model);
    assert_shows(
        &home,
        &[
            (&["memory", "search", "snack"], "Ana is allergic to peanuts"),
            (&["memory", "search", "greyhound"], "I adopted a greyhound"),
            (&["memory", "search", "radiators"], "in October"),
            (&["memory", "why", "Lives in Porto"], "Lives in Lisbon"),
            (&["memory", "log"], "Updated: Shopping"),
            (&["context", "hello"], "Give measures in metric units."),
            (&["remind", "list"], "Put the bins out (Friday 2040-01-06 19:00, every 2 weeks)"),
            (&["audit", "verify"], "is whole"),
            (&["status"], "Backlog: none"),
        ],
    );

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
