//! Ordinary accidents, one at a time: a sync, a second home, a crash, a wrong clock, a missing drive.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::broken::YEAR;
use crate::support::telegram::Telegram;
use crate::support::*;

fn texts(home: &Home) -> Vec<String> {
    home.events("message").iter().map(|message| message["text"].as_str().unwrap().into()).collect()
}

fn only_open_log(home: &Home) -> (String, String) {
    let [path] = &home.files("sessions/open")[..] else { panic!("{:?}", home.files("sessions")) };
    (path.clone(), home.read(path))
}

fn conflict_name(path: &str) -> String {
    path.replace(".jsonl", ".sync-conflict-20260310-090000-ABCDEFG.jsonl")
}

#[test]
fn an_older_copy_of_a_finished_log_changes_nothing() {
    for is_conflict in [false, true] {
        let model = Model::start(usual);
        let home = Home::new(&model, "");
        home.say("first");
        let (path, early) = only_open_log(&home);
        // As it was before the reply, too.
        let earliest: String = early.split_inclusive('\n').take(2).collect();
        home.say("second");
        home.run(&["learn"]).ok();
        let whole = home.text_of("sessions");
        for stale in [early, earliest, String::new()] {
            home.write(&if is_conflict { conflict_name(&path) } else { path.clone() }, stale);
            model.forget_requests();
            home.run(&["learn"]).ok();
            assert_eq!((home.text_of("sessions"), home.files("sessions/open").len()), (whole.clone(), 0));
            assert!(model.all().is_empty());
        }
    }
}

#[test]
fn a_log_that_two_machines_went_on_with_keeps_both_histories_and_is_learned_whole() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.say("said before they parted");
    let laptop = home.copy();
    laptop.run(&["learn"]).ok();
    home.say("said on the server");
    let finished = laptop.files("sessions").remove(0);
    home.write(&finished, laptop.read(&finished));

    home.run(&["learn"]).ok();
    assert_eq!(texts(&home), ["said before they parted", "said on the server"]);
    assert_eq!((home.files("sessions"), home.events("assistant").len()), (vec![finished], 2));
    assert!(model.last("distill").raw.contains("said on the server"));
}

#[test]
fn a_gateway_puts_back_what_a_sync_takes_from_its_open_log() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    let ask = |text: &str| {
        let delivered = home.events("delivered").len();
        telegram.say(text);
        telegram.expect(&format!("Echo: {text}"));
        eventually("it was logged as sent", || home.events("delivered").len() > delivered);
    };
    ask("one");
    let (path, early) = only_open_log(&home);
    ask("two");
    home.write_old(&path, &early);
    ask("three");
    std::fs::remove_dir_all(home.workspace().join("sessions")).unwrap();
    ask("four");
    assert_eq!(texts(&home), ["one", "two", "three", "four"]);
    assert_eq!(telegram.texts().len(), 4);
}

#[test]
fn a_gateway_goes_on_after_a_second_home_has_learned_its_session() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    telegram.say("one");
    eventually("it was sent", || home.events("delivered").len() == 1);
    home.say("in the terminal");
    home.neighbour().run(&["learn"]).ok();
    assert!(home.files("sessions/open").is_empty());

    telegram.bot().replays = true;
    telegram.say("two");
    telegram.expect("Echo: two");
    assert_eq!(home.say("and again"), "Echo: and again");
    assert_eq!((telegram.texts().len(), texts(&home).len(), model.asked("journal").len()), (2, 4, 2));
    home.run(&["gateway", "--check"]).ok();
}

#[test]
fn a_second_home_leaves_a_gateway_the_message_that_it_is_answering() {
    let (model, telegram) = (Model::start(|_| Answer::Hang("Let me see")), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    telegram.say("one");
    eventually("the model was asked", || !model.all().is_empty());
    home.neighbour().run(&["learn"]).ok();
    assert_eq!((model.all().len(), home.events("adopted").len()), (1, 0));
}

/// Breaks each write of `args` in turn, in a new home that `prepare` has filled, and then runs `check`.
fn break_each_write(prepare: impl Fn(&Home), args: &[&str], check: impl Fn(&Home, &str)) {
    let model = Model::start(|asked| match asked.job.as_str() {
        "distill" if asked.wants("items") => Answer::items([item("fact", "I keep bees", "Keeps bees")]),
        _ => usual(asked),
    });
    let before = Home::new(&model, "");
    prepare(&before);
    for how in ["kill", "fail"] {
        for write in 1.. {
            let home = before.copy();
            std::fs::copy(before.path().join("id"), home.path().join("id")).unwrap();
            let broken = home.start_broken(args, &format!("{write} {how}")).wait();
            if broken.code == Some(0) && !broken.err.contains("the disk is full") {
                assert!(write > 3);
                break;
            }
            check(&home, &format!("{write} {how}"));
        }
    }
}

#[test]
fn a_recorded_change_is_finished_whatever_is_changed_next() {
    break_each_write(
        |home| drop(home.say("I keep bees.")),
        &["learn"],
        |home, at| {
            home.run(&["memory", "add", "Owns a boat"]).ok();
            home.run(&["learn"]).ok();
            assert_eq!(home.files("memory"), ["memory/facts/Keeps bees.md", "memory/facts/Owns a boat.md"], "{at}");
            assert_eq!(home.text_of("journal").matches("They talked").count(), 1, "{at}");
        },
    );
}

#[test]
fn a_note_that_the_owner_deleted_is_not_made_again() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.run(&["memory", "add", "Owns a boat"]).ok();
    std::fs::remove_file(home.workspace().join("memory/facts/Owns a boat.md")).unwrap();
    home.run(&["learn"]).ok();
    assert!(home.files("memory").is_empty());
}

#[test]
fn an_unfinished_change_is_reported_and_gives_way_to_a_file_of_the_owners() {
    let model = Model::start(usual);
    // A new home each time, or what one try has written would shift the count of the next.
    let killed_once_logged = |write: usize| {
        let home = Home::new(&model, "");
        home.run(&["status"]).ok();
        home.start_broken(&["memory", "add", "Owns a boat"], &format!("{write} kill")).wait();
        (!home.state("changes").is_empty()).then_some(home)
    };
    let home = (1..20).find_map(killed_once_logged).unwrap();
    home.write("memory/facts/Owns a boat.md", "A page of my own.");
    assert!(home.run(&["status"]).ok().out.contains("recorded and not yet made: Remembered fact: Owns a boat"));

    assert_eq!(home.say("hello"), "Echo: hello");
    assert_eq!(home.read("memory/facts/Owns a boat.md"), "A page of my own.");
    assert_eq!(home.files("memory").len(), 2);
    assert!(!home.run(&["status"]).ok().out.contains("Problem"));
}

#[test]
fn an_undo_that_is_cut_short_takes_back_only_the_one_meant() {
    break_each_write(
        |home| ["Owns a boat", "Owns a kite"].iter().for_each(|text| drop(home.run(&["memory", "add", text]).ok())),
        &["agent", "-m", "/undo"],
        |home, at| {
            home.say("hello");
            let answers = home.events("notice");
            let tells = |words: &str| answers.iter().any(|it| it["text"].as_str().unwrap().contains(words));
            let is_undone = tells("Undid “Remembered fact: Owns a kite”") || tells("will be finished");
            let is_recorded = home.state("changes").len() > 2;
            assert!(is_undone == is_recorded && answers.len() <= 1, "{at}: {answers:?}");
            let notes = ["memory/facts/Owns a boat.md", "memory/facts/Owns a kite.md"];
            assert_eq!(home.files("memory"), notes[..2 - usize::from(is_undone)], "{at}");
        },
    );
}

#[test]
fn undo_takes_the_last_change_whatever_the_clock_did() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let laptop = home.neighbour();
    let steps = [(&home, 0), (&home, YEAR), (&laptop, 0), (&home, -YEAR), (&laptop, -60), (&home, 0)];
    for (number, (at, ahead)) in steps.into_iter().enumerate() {
        at.set_clock_ahead(ahead);
        at.start_broken(&["memory", "add", &format!("Owns thing {number}")], "").wait().ok();
    }
    for number in (0..steps.len()).rev() {
        assert!(home.say("/undo").ends_with(&format!("Owns thing {number}”")));
        assert_eq!(home.files("memory").len(), number);
    }
}

#[test]
fn a_pause_ends_although_the_clock_was_ahead_when_it_began() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.set_clock_ahead(YEAR);
    home.start_broken(&["pause"], "").wait().ok();
    home.run(&["resume"]).ok();
    assert_eq!(home.say("hello"), "Echo: hello");
}

#[test]
fn sending_is_tried_again_and_a_session_ends_after_the_clock_is_put_back() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    home.set_clock_ahead(YEAR);
    let _gateway = home.start_broken(&["gateway"], "");
    telegram.bot().refusals.extend([(); 2].map(|()| Some((500, "Internal Server Error"))));
    telegram.say("one");
    eventually("a try failed", || telegram.bot().refusals.len() < 2);
    std::thread::sleep(std::time::Duration::from_millis(200));
    home.set_clock_ahead(0);
    eventually("it was sent", || home.events("delivered").len() == 1);
    let made: Vec<_> = home.events("payload").iter().map(|it| it["time"].as_str().unwrap().to_owned()).collect();
    assert!(made.len() == 2 && made[1] < made[0], "{made:?}");
    eventually("the session was learned", || !model.asked("journal").is_empty());
}

#[test]
fn an_empty_or_damaged_file_under_state_is_passed_over() {
    for content in ["", "\0\0\0\0", "{\"format\":1", "not json\n"] {
        let (model, telegram) = (Model::start(obedient), Telegram::start());
        let home = telegram.home(&model);
        let id = std::fs::read_to_string(home.path().join("id")).unwrap();
        let month = jiff::Timestamp::now().strftime("%Y-%m");
        let topics = "audit changes contact heartbeat pause review schedule seen serving telegram tidy timezone usage";
        for topic in topics.split(' ') {
            home.write(&format!("state/{topic}/{month}.{}.jsonl", id.trim()), content);
            home.write(&format!("state/{topic}/{month}.other1.jsonl"), content);
        }
        home.write("state/format.jsonl", content);
        home.write("sessions/open/2026-03-10-0900-terminal-aaaa.jsonl", content);

        assert_eq!(home.call("scratchpad", json!({ "add": "a line" })), "Added.");
        home.run(&["memory", "add", "Owns a boat"]).ok();
        let _gateway = home.gateway();
        telegram.say("/undo");
        telegram.expect("Undid");
        let findings = home.run(&["doctor"]).out;
        assert!(
            content.len() == 4 || content.starts_with('{') || findings.contains("warning  logs: state/"),
            "{findings}"
        );
    }
}

#[test]
fn a_workspace_whose_drive_is_not_mounted_is_an_error_and_not_a_new_one() {
    let (model, drive) = (Model::start(usual), tempfile::tempdir().unwrap());
    let (root, away) = (drive.path().join("mount/crab"), drive.path().join("away"));
    let home = Home::new(&model, &format!("workspace: {}\n", root.display()));
    home.say("hello");
    let gateway = home.gateway();
    std::fs::rename(drive.path().join("mount"), &away).unwrap();
    assert!(home.run(&["gateway", "--check"]).exits(1).err.contains("mount"));
    drop(gateway);
    for is_mount_point in [false, true] {
        is_mount_point.then(|| std::fs::create_dir_all(&root).unwrap());
        for args in [&["agent", "-m", "hello"][..], &["memory", "list"], &["gateway"], &["doctor"]] {
            let failed = home.run(args).exits(1);
            assert!((failed.err + &failed.out).contains("If it is on a drive, mount that"));
        }
        assert_eq!(root.read_dir().map(Iterator::count).ok(), is_mount_point.then_some(0));
    }
    std::fs::remove_dir_all(drive.path().join("mount")).unwrap();
    std::fs::rename(&away, drive.path().join("mount")).unwrap();
    assert_eq!(home.say("back again"), "Echo: back again");
}

#[test]
fn a_gateway_that_cannot_log_a_message_is_seen_by_the_checks() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    let open = home.workspace().join("sessions/open");
    std::fs::remove_dir(&open).unwrap();
    std::fs::write(&open, "").unwrap();
    telegram.say("one");
    eventually("it was noticed", || home.run(&["gateway", "--check"]).code == Some(1));
    std::fs::remove_file(&open).unwrap();
    telegram.expect("Echo: one");
    home.run(&["gateway", "--check"]).ok();
}

#[test]
fn the_folders_that_crab_makes_are_private() {
    let (model, outside) = (Model::start(obedient), tempfile::tempdir().unwrap());
    let home = Home::new(&model, &format!("workspace: {}/notes/crab\n", outside.path().display()));
    home.call("write_file", json!({ "path": "files/plans/trip.txt", "content": "Braga" }));
    home.run(&["memory", "add", "Owns a boat"]).ok();
    home.run(&["learn"]).ok();
    let entries: Vec<_> = walkdir::WalkDir::new(outside.path()).min_depth(1).into_iter().flatten().collect();
    assert!(entries.len() > 30);
    for entry in entries {
        assert_eq!(entry.path().metadata().unwrap().permissions().mode() & 0o077, 0, "{}", entry.path().display());
    }
}

#[test]
fn a_turn_that_cannot_be_taken_fails_with_its_cause_and_holds_up_no_other() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    home.write("prompts/turn.md", "{% if");
    telegram.say("one");
    assert!(telegram.expect("I could not answer that")["text"].as_str().unwrap().contains("turn"));
    std::fs::remove_file(home.workspace().join("prompts/turn.md")).unwrap();
    telegram.say("two");
    telegram.expect("Echo: two");
    assert_eq!(telegram.texts().len(), 2);
}

#[test]
fn a_message_on_which_crab_keeps_ending_is_given_up() {
    let model = Model::start(|asked| if asked.words() == "poison" { Answer::Hang("") } else { usual(asked) });
    let telegram = Telegram::start();
    let home = telegram.home(&model);
    ["poison", "two"].iter().for_each(|text| telegram.say(text));
    for start in 1..=6 {
        let _gateway = home.gateway();
        eventually("the model was asked", || model.all().len() == start);
    }
    let _gateway = home.gateway();
    telegram.expect("Echo: two");
    assert!(telegram.texts()[0].contains("crab stopped each time"));
}

#[test]
fn words_that_a_provider_refuses_wherever_they_stand_leave_the_prompt() {
    let model =
        Model::start(|asked| if asked.raw.contains("poison") { Answer::Error(400, "filtered") } else { usual(asked) });
    let home = Home::new(&model, "");
    for text in ["poison", "two"] {
        home.run(&["agent", "-m", text]).exits(1);
    }
    assert_eq!(home.say("three"), "Echo: three");
}

#[test]
fn a_message_that_alone_finds_no_model_gives_way_to_the_next() {
    let model =
        Model::start(|asked| if asked.words() == "poison" { Answer::Error(403, "forbidden") } else { usual(asked) });
    let home = Home::new(&model, "");
    assert!(home.run(&["agent", "-m", "poison"]).exits(1).err.contains("Your message is kept"));
    let next = home.run(&["agent", "-m", "two"]).ok();
    assert!(next.out == "Echo: two\n" && next.err.contains("answers other messages, and not this one"), "{next:?}");
}

#[test]
fn a_reminder_comes_from_a_folder_that_a_sync_has_replaced() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    telegram.say("hello");
    for name in ["Tea", "Cake"] {
        home.write_old(&format!("reminders/{name}.md"), "---\nat: 2020-01-01T16:00\n---\n");
        telegram.expect(name);
        eventually("it was done", || home.text_of("reminders").contains("status: done"));
        std::fs::rename(home.workspace().join("reminders"), home.path().join(name)).unwrap();
        std::fs::create_dir_all(home.workspace().join("reminders")).unwrap();
        assert_eq!(home.say("hello"), "Echo: hello");
    }
}

#[test]
fn a_file_that_moves_between_being_listed_and_read_is_not_reported_as_unreadable() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.say("first");
    home.write("reminders/Bins.md", "---\nat: 2027-01-04T18:00\n---\n");
    home.write("plans/Move.md", "- [ ] Pack\n");
    let (log, crab) = (only_open_log(&home).0, InProcess::at(&home, "2027-01-04T10:00:00Z"));
    let (store, aside) = (&*crab.client.store, home.path().join("aside"));
    let faults = || {
        let reminders = crab::schedule::read_all(&store.workspace, &store.clock.zone()).1;
        let plans = crab::plan::read_all(store).into_iter().filter_map(Result::err);
        let logs = crab_store::session::Log::read_open(&store.workspace).1;
        let causes = reminders.into_iter().map(|it| it.cause).chain(plans.map(|it| it.cause));
        causes.chain(logs.iter().map(|it| format!("{it:#}"))).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let reading = scope.spawn(|| (0..300).flat_map(|_| faults()).collect::<std::collections::BTreeSet<_>>());
        let paths = ["reminders/Bins.md", "plans/Move.md", &log].map(|path| home.workspace().join(path));
        for path in paths.iter().cycle().take_while(|_| !reading.is_finished()) {
            std::fs::rename(path, &aside).and_then(|()| std::fs::rename(&aside, path)).unwrap();
        }
        assert_eq!(reading.join().unwrap(), [].into());
    });
}
