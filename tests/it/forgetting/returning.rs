//! Nothing forgotten comes back, and nothing new is taken for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::assert_gone;
use super::lineage::{RETOLD, assert_not_prompted, script, told};
use crate::support::*;

#[test]
fn a_stale_copy_of_any_file_is_blanked_again_in_place_or_under_a_conflict_name() {
    let names: [fn(&str) -> String; 3] = [
        |path| path.into(),
        |path| path.replace(".md", ".sync-conflict-20260101-120000-ABC.md").replace(".jsonl", ".sync-conflict-1.jsonl"),
        |path| path.replace(".md", " (conflicted copy).md").replace(".jsonl", " (conflicted copy).jsonl"),
    ];
    for (name, with_gateway) in names.into_iter().zip([true, false, false]) {
        let model = Model::start(script);
        let home = told(&model);
        home.run(&["memory", "add", "Has lupus since May. The spare key is under the pot."]).ok();
        home.write("state/kept/abc", "lupus");
        let holds = |text: &String| RETOLD.iter().any(|word| text.contains(word));
        let mut stale: Vec<_> = home.files("").into_iter().map(|path| (home.read(&path), path)).collect();
        stale.retain(|(text, _)| holds(text));
        home.run(&["memory", "forget", "lupus", "--yes"]).ok();
        home.run(&["memory", "forget", "under the pot", "--yes"]).ok();
        let _gateway = with_gateway.then(|| home.gateway());
        home.say("hello");

        for (text, path) in &stale {
            home.write(&name(path), text);
            let found = home.run(&["memory", "search", "lupus chronic autoimmune diagnosis immune sunburn"]).ok().out;
            assert!(!holds(&found), "{path}: {found}");
            assert_not_prompted(&model, &home);
            assert_gone(&home, &RETOLD);
        }
        assert_gone(&home, &["under the pot"]);
        assert!(home.text_of("memory").contains("Has (forgotten) since May. The spare key is (forgotten)."));
        assert!(home.text_of("sessions").contains("I had lunch with Ana and (forgotten)"));
    }
}

#[test]
fn a_note_without_an_id_is_known_by_the_time_that_a_sync_keeps() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let put_back = || {
        home.write_old("memory/facts/Code.md", "The door code is 4711");
        home.write_old("knowledge/House.md", "Door: 4711\nBins: Monday\n");
    };
    put_back();
    home.run(&["memory", "forget", "4711", "--yes"]).ok();
    put_back();
    home.say("/remember The shed is locked");
    assert!(!home.text_of("memory").contains("4711"));
    assert_eq!(home.read("knowledge/House.md"), "Door: (forgotten)\nBins: Monday\n");
}

#[test]
fn what_the_owner_writes_in_the_place_of_forgotten_words_is_kept() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write_old("knowledge/House.md", "Door: 4711\n");
    home.write("knowledge/Flat.md", "---\nid: flat\n---\nDoor: 4711\n");
    home.run(&["memory", "add", "The door code is 4711"]).ok();
    let id = home.text_of("memory").lines().nth(1).unwrap().to_owned();
    home.run(&["memory", "forget", "4711", "--yes"]).ok();

    for path in ["knowledge/House.md", "knowledge/Flat.md"] {
        home.write(path, home.read(path).replace("(forgotten)", "2580"));
    }
    let unrelated = format!("---\n{id}\n---\nOwns a canoe.");
    home.write("memory/facts/Canoe.md", &unrelated);
    home.run(&["memory", "add", "The door code is 2580"]).ok();
    home.say("hello");
    assert_eq!(home.text_of("knowledge").matches("Door: 2580").count(), 2);
    assert_eq!((home.read("memory/facts/Canoe.md"), home.files("memory").len()), (unrelated, 2));
    assert!(home.run(&["memory", "search", "canoe"]).ok().out.contains("Owns a canoe"));
}

#[test]
fn what_an_earlier_release_forgot_stays_out_and_its_id_is_free() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write(&format!("state/forgotten/{}.jsonl", hex::encode("nabc")), "{\"format\":1}\n");
    home.write("memory/facts/Old.md", "---\nid: nabc\ncreated: 2020-01-01\norigin: owner\n---\nSees Kovacs");
    home.write("memory/facts/New.md", "---\nid: nabc\n---\nOwns a canoe");
    home.say("hello");
    assert_eq!(home.files("memory"), ["memory/facts/New.md"]);
}

#[test]
fn a_second_home_forgets_whatever_the_gateway_is_doing() {
    for moment in ["idle", "chat", "journal", "distill"] {
        let (hold, is_held) = (Arc::new(Mutex::new(())), Arc::new(AtomicBool::new(false)));
        let (held, waits, tells) = (hold.lock().unwrap(), hold.clone(), is_held.clone());
        let model = Model::start(move |asked| {
            if asked.job == moment && !tells.swap(true, Ordering::SeqCst) {
                tokio::task::block_in_place(|| drop(waits.lock()));
            }
            script(asked)
        });
        let home = Home::new(&model, "");
        let others = Model::start(usual);
        let other = Home::new(&others, &format!("workspace: {}\n", home.workspace().display()));
        let _gateway = home.gateway();
        let mut chat = home.start(&["agent"]);
        chat.type_in("I had lunch with Ana and told her about my lupus\n");
        if moment == "idle" {
            eventually("it answered", || chat.out().contains("autoimmune"));
        } else if moment != "chat" {
            chat.type_in("I keep bees\n/new\n");
            eventually("the session ended", || !home.events("closed").is_empty());
        }
        eventually("the model was asked", || moment == "idle" || is_held.load(Ordering::SeqCst));
        other.run(&["memory", "forget", "lupus", "--yes"]).ok();
        drop(held);
        chat.type_in("and the bees?\n");
        chat.wait().ok();
        assert_not_prompted(&model, &home);
        home.run(&["learn"]).ok();
        assert_gone(&home, &RETOLD);
    }
}
