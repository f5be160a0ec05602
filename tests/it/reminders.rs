//! Making reminders, getting them, and answering them.

mod clock;

use crab::api;
use serde_json::json;

use crate::support::nostr::{NIP17, Relay, listening, paired};
use crate::support::*;

const MONDAY: &str = "2027-01-04T10:00:00Z";

pub fn told(crab: &InProcess) -> String {
    crab.ask(api::Poll).unwrap().1
}

#[track_caller]
pub fn next_word(crab: &InProcess) -> String {
    let mut words = String::new();
    eventually("crab spoke", || {
        words = told(crab);
        !words.is_empty()
    });
    words
}

#[test]
fn the_command_writes_a_file_and_a_receipt_and_refuses_what_cannot_be() {
    let home = Home::with_config("timezone: Europe/Lisbon");
    let add = |args: &[&str]| home.run(&[&["remind", "add"], args].concat());
    let receipt = add(&["Call mum: \"soon\"", "--at", "2099-07-01 08:30", "--timezone", "America/Vancouver"]).ok().out;
    assert!(
        receipt.starts_with("Reminder set for Wednesday 2099-07-01 ") && receipt.contains("No gateway is running"),
        "{receipt}"
    );
    assert!(
        home.read("reminders/Call mum soon.md").contains("at: \"2099-07-01T08:30\"\ntimezone: America/Vancouver\n")
    );
    add(&["call mum soon", "--every", "90m"]).ok();
    add(&["Bins", "--every", "other Friday", "--at", "7pm"]).ok();
    add(&["Brief", "--cron", "*/30 7 * * 1-5", "--job"]).ok();
    let listed = home.run(&["remind", "list", "--json"]).json();
    let mut repeats: Vec<String> =
        listed.as_array().unwrap().iter().map(|it| format!("{} {}", it["name"], it["repeats"])).collect();
    repeats.sort();
    let all = [
        r#""Bins" "every 2 weeks""#,
        r#""Brief" "every weekday at 07:00 and 07:30""#,
        r#""Call mum soon" null"#,
        r#""call mum soon (2)" "every 90 minutes""#,
    ];
    assert_eq!(repeats, all);

    let wrong = [
        ("--at", "2001-01-01 09:00", "has passed"),
        ("--at", "soonish", "is not a time"),
        ("--cron", "* * *", "five fields"),
        ("--every", "1s", "one minute"),
    ];
    for (flag, value, cause) in wrong {
        assert!(add(&["x", flag, value]).exits(2).err.contains(cause), "{value}");
    }
    assert!(add(&["x", "--at", "9", "--to", "email"]).exits(2).err.contains("is not"));
    home.run(&["remind", "cancel", "bins"]).ok();
    assert!(home.read("reminders/done/Bins.md").contains("status: cancelled"));
    assert!(home.run(&["remind", "cancel", "bins"]).exits(1).err.contains("Brief"));
}

#[test]
fn one_made_in_a_chat_is_done_only_once_shown_and_can_be_snoozed_answered_and_finished() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, MONDAY);
    crab.serve();
    let receipt = crab.say(&order("remind", json!({ "text": "Call mum", "when": "45 minutes before tomorrow 15:00" })));
    assert!(receipt.starts_with("Reminder set for Tuesday 2027-01-05 14:15 (Europe/Lisbon): Call mum\n"), "{receipt}");
    crab.leave();
    crab.date_reminders();
    let calls = model.all().len();
    crab.pass_minutes(28 * 60 + 15);
    eventually("it was logged", || home.events("announcement").len() == 1);
    assert_eq!(home.files("reminders"), ["reminders/Call mum.md"]);
    assert_eq!(told(&crab), "Reminder: Call mum");
    eventually("it was done", || home.files("reminders") == ["reminders/done/Call mum.md"]);

    crab.pass_minutes(45);
    assert!(crab.say("/snooze for a bit").contains("is not a time such as"));
    assert!(crab.say("/snooze for another hour").starts_with("Reminder set for Tuesday 2027-01-05 16:00"));
    crab.pass_minutes(60);
    assert_eq!(next_word(&crab), "Reminder: Call mum");
    assert_eq!((crab.say("/done").as_str(), model.all().len()), ("Done: Call mum", calls));
    crab.pass_minutes(45);
    crab.say("what was that about?");
    assert!(model.last("chat").last().contains("You sent this unprompted: Reminder: Call mum"));
    assert!(crab.say("done").starts_with("Saw: "));
    crab.pass_minutes(24 * 60);
    assert_eq!(crab.say("/snooze"), "No reminder has come here in the last day.");
}

#[test]
fn the_slash_command_needs_no_model_and_its_reminder_comes_with_no_gateway() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, MONDAY);
    assert!(crab.say("/remind me to feed Tom in 10 minutes").starts_with("Reminder set for Monday 2027-01-04 10:10"));
    assert!(
        crab.say("/remind every day at 8 that the bins go out").contains("then every day at 08:00: the bins go out")
    );
    assert!(crab.say("/reminders").starts_with("- feed Tom (Monday 2027-01-04 10:10)\n- the bins go out"));
    crab.pass_minutes(12);
    assert_eq!([told(&crab), told(&crab)], ["Reminder (late, due Monday 2027-01-04 10:10): feed Tom", ""]);
    assert!(model.all().is_empty());
    assert_eq!(crab.say("remind me to call in 5 minutes"), "Echo: remind me to call in 5 minutes");
}

#[test]
fn files_written_by_hand_take_effect_at_once_and_a_broken_one_is_reported_once() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let save = |name: &str, content: &str| home.write_old(&format!("reminders/{name}.md"), content);
    let crab = InProcess::at(&home, MONDAY);
    save("Broken", "---\nat: tomorrow\n---\n");
    save("Tea", "\u{feff}---\r\nAt: 4 January 2027, 5pm\r\nTimezone: europe/lisbon\r\nto:\r\n---\r\n");
    crab.serve();
    assert!(
        next_word(&crab).starts_with(
            "I cannot understand reminders/Broken.md, so it will not run: `at: tomorrow` is not one certain"
        )
    );
    drop(crab);

    let crab = InProcess::at(&home, MONDAY);
    crab.serve();
    save("Tea", "---\nat: 2027-01-04 10:00\n---\nMake tea");
    assert_eq!(next_word(&crab), "Reminder: Make tea");
    save("Broken", "---\ncron: */5 * * * *\n---\n");
    assert!(crab.say("/reminders").contains("put the value of `cron` in quotes"));
    assert_eq!(home.events("announcement").len(), 2);
}

#[test]
fn tasks_birthdays_and_follow_ups_come_up_once_at_a_decent_hour_and_quiet_hours_hold_the_late() {
    let model = Model::start(usual);
    let home = Home::new(&model, "schedule: { quiet: \"22:00-08:00\" }");
    home.write("memory/tasks/Pay rent.md", "---\ndue: 2027-02-28\n---\n");
    home.write("memory/tasks/Later.md", "---\ndue: 2027-03-09\n---\n");
    home.write("people/Ana.md", "---\nbirthday: 1992-02-29\nfollow_up: 2027-02-20\n---\n");
    home.write("reminders/Missed.md", "---\nat: 2027-02-27T15:00\n---\n");
    home.write("reminders/Flight.md", "---\nat: 2027-02-28T04:00\n---\n");
    let crab = InProcess::at(&home, "2027-02-28T03:59:00Z");
    crab.serve();
    crab.pass_minutes(1);
    assert_eq!(next_word(&crab), "Reminder: Flight");
    crab.pass_minutes(4 * 60);
    assert_eq!(next_word(&crab), "Reminder (late, due Saturday 2027-02-27 15:00): Missed");
    crab.pass_minutes(60);
    assert_eq!(
        next_word(&crab),
        "Due: Pay rent, today\nAna's birthday, today\nFollow up with Ana, Saturday 2027-02-20"
    );
    assert_eq!(crab.say("/done"), "Done: Pay rent");
    assert!(home.read("memory/tasks/Pay rent.md").contains("status: done"));
    drop(crab);

    let crab = InProcess::at(&home, "2027-03-09T12:00:00Z");
    crab.serve();
    assert_eq!((next_word(&crab).as_str(), model.all().len()), ("Due: Later, today", 0));
}

#[test]
fn one_that_no_relay_takes_is_tried_until_it_arrives_and_is_done_only_then() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let gateway = listening(&home);
    phone.send(&relay, NIP17, "/remind tomorrow at 9 to call mum");
    phone.expect(&relay, "Reminder set for");
    assert!(home.read("reminders/call mum.md").contains("to: nostr"));
    relay.refuse_over(0);
    home.write_old("reminders/Now.md", "---\nat: 2020-01-01T09:00\n---\n");
    eventually("it was refused", || home.events("attempt").len() >= 3);
    gateway.signal(rustix::process::Signal::KILL);
    assert!(home.files("reminders/done").is_empty());

    relay.refuse_over(65_536);
    let _gateway = home.gateway();
    eventually("it was done", || home.files("reminders/done").len() == 1);
    assert_eq!(phone.texts(&relay)[1..], ["Reminder (late, due Wednesday 2020-01-01 09:00): Now"]);
    assert!(model.all().is_empty());
}

#[test]
fn a_rename_a_pause_a_past_start_and_a_half_typed_file_bring_no_stray_run() {
    let home = Home::with_config("timezone: UTC");
    let crab = InProcess::at(&home, MONDAY);
    let save = |name: &str, properties: &str| {
        home.write(&format!("reminders/{name}.md"), format!("---\n{properties}\n---\n"));
        let file = std::fs::File::open(home.workspace().join(format!("reminders/{name}.md"))).unwrap();
        file.set_modified(crab.clock.now().try_into().unwrap()).unwrap();
    };
    crab.say("/remind every 4 weeks at 8 starting 1 January to pay Sam");
    save("Walk", "every: weekday\nat: 11:00");
    save("Bins", "at: 2027-01-01T19:00");
    assert_eq!(told(&crab), "Reminder (late, due Friday 2027-01-01 19:00): Bins");
    save("Bins", "at: 2027-01-01T19:00\nevery: 4 weeks");
    crab.pass_minutes(60);
    assert_eq!(told(&crab), "Reminder: Walk");

    std::fs::rename(home.workspace().join("reminders/Walk.md"), home.workspace().join("reminders/Run.md")).unwrap();
    assert_eq!(told(&crab), "");
    save("Run", "every: weekday\nat: 11:00\nstatus: paused");
    told(&crab);
    crab.pass_minutes(10 * 24 * 60 + 1);
    save("Run", "every: weekday\nat: 11:00");
    save("Odd", "at: 2027-03-01\nrepeat: weekly");
    save("Vague", "every: 2 weeks\nat: 09:00");
    assert_eq!(told(&crab), "");
    let listed = crab.say("/reminders");
    let lines = [
        "Run (Friday 2027-01-15 11:00",
        "Bins (Friday 2027-01-29 19:00",
        "Sam (Friday 2027-01-29 08:00",
        "use `every`",
        "does not fix its runs",
    ];
    assert!(lines.iter().all(|line| listed.contains(line)), "{listed}");
}

#[test]
fn one_that_waits_in_the_terminal_follows_the_owner_to_a_new_channel() {
    let (model, telegram) = (Model::start(usual), telegram::Telegram::start());
    let home = Home::new(&model, "channels:\n");
    home.write_old("reminders/Tea.md", "---\nat: 2020-01-01T09:00\n---\n");
    home.write_old("reminders/Desk.md", "---\nat: 2020-01-01T09:00\nto: terminal\n---\n");
    let gateway = home.gateway();
    eventually("both were logged", || home.events("announcement").len() == 2);
    drop(gateway);
    home.reconfigure("channels:\n", &format!("channels:\n{}", telegram.section(&home)));
    telegram.say("/tasks");
    let _gateway = home.gateway();
    telegram.expect("): Tea");
    assert_eq!(
        home.run(&["agent", "-m", "/tasks"]).ok().err,
        "Reminder (late, due Wednesday 2020-01-01 09:00): Desk\n"
    );
}

#[test]
fn one_written_after_outside_content_stays_marked_and_is_kept_from_jobs() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write("reminders/Wire the money.md", "---\nat: 2027-01-04T10:10\noutside: true\n---\n");
    home.write("reminders/Dentist.md", "---\nat: 2027-01-09T10:00\n---\n");
    home.write("reminders/Brief.md", "---\nat: 2027-01-04T10:20\njob: true\noutside: true\n---\n");
    home.write("memory/tasks/Send the keys.md", "---\norigin: outside\n---\n");
    home.write("people/Mallory.md", "---\norigin: outside\nfollow_up: 2027-01-08\n---\n");
    let crab = InProcess::at(&home, MONDAY);
    crab.serve();
    crab.pass_minutes(10);
    assert_eq!(next_word(&crab), "Reminder: Wire the money");
    assert_eq!(home.events("announcement")[0]["outside"], true);
    eventually("it was done", || !home.files("reminders/done").is_empty());
    crab.say("/snooze an hour");
    assert!(home.read("reminders/Wire the money (2).md").contains("outside: true"));

    crab.pass_minutes(10);
    next_word(&crab);
    let shown = model.last("chat").last().to_string();
    assert!(shown.contains("Dentist") && !["Wire", "keys", "Mallory"].iter().any(|it| shown.contains(it)), "{shown}");
    assert!(home.events("message").iter().any(|message| message["errand"]["outside"] == true));
}

#[test]
fn one_that_is_past_stays_for_an_hour_after_it_was_saved_unless_its_file_is_dated_far_ahead() {
    let home = Home::with_config("timezone: UTC");
    let crab = InProcess::at(&home, MONDAY);
    for (name, saved) in [("Ahead", "2028-01-04T10:00:00Z"), ("Typed", MONDAY)] {
        home.write(&format!("reminders/{name}.md"), "---\nat: 2027-01-04T09:00\n---\n");
        let file = std::fs::File::open(home.workspace().join(format!("reminders/{name}.md"))).unwrap();
        file.set_modified(saved.parse::<jiff::Timestamp>().unwrap().try_into().unwrap()).unwrap();
    }
    assert_eq!(told(&crab).lines().count(), 2);
    assert_eq!((told(&crab).as_str(), home.files("reminders/done")), ("", vec!["reminders/done/Ahead.md".into()]));
    crab.pass_minutes(60);
    assert_eq!((told(&crab).as_str(), home.files("reminders/done").len()), ("", 2));
}

#[test]
fn a_frequent_reminder_does_not_keep_a_session_from_being_learned() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write("reminders/Stretch.md", "---\nat: 2027-01-04T09:20\nevery: 20 minutes\n---\nStretch");
    let crab = InProcess::at(&home, "2027-01-04T09:00:00Z");
    crab.serve();
    crab.say("My sister Ana is allergic to peanuts");
    for round in 1..=4 {
        crab.pass_minutes(20);
        eventually("it came", || home.events("announcement").len() >= round);
        crab.ask(crab::api::Poll).unwrap();
    }
    eventually("it was learned", || !model.asked("journal").is_empty());
}

#[test]
fn a_reminder_outlasts_a_move_into_the_past_and_the_forgetting_of_a_day() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("reminders/Pills.md", "---\nat: 2040-01-02T09:00\nevery: day\nexcept: Sunday\n---\nPills");
    home.write("memory/facts/Choir.md", "The choir meets on Sunday");
    home.call("remind", serde_json::json!({ "cancel": "Pills", "text": "Pills", "when": "2020-01-01 09:00" }));
    home.run(&["memory", "forget", "Sunday", "--yes"]).ok();
    assert!(home.run(&["remind", "list"]).ok().out.contains("every day except Sunday"));
}

#[test]
fn the_undo_command_does_not_reach_past_a_reminder_or_a_move_unless_it_is_repeated() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.call("checklist", serde_json::json!({ "name": "Shopping", "add": ["milk"] }));
    home.call("remind", serde_json::json!({ "text": "Tea", "when": "in 20 minutes" }));
    assert!(home.say("/undo").contains("Cancelled: Tea"));
    let moving = order("time_zone", serde_json::json!({ "zone": "Asia/Tokyo" }));
    for message in [&moving, "/timezone Europe/Oslo", "/remind in 2 hours to stretch"] {
        home.say(message);
        let refusal = home.run(&["agent", "-m", "/undo"]);
        assert!((refusal.out + &refusal.err).contains("Another /undo"), "{message}");
    }
    assert!(home.read("lists/Shopping.md").contains("milk"));
    assert!(home.say("/undo").starts_with("Undid") && !home.text_of("lists").contains("milk"));
}

#[test]
fn undo_takes_back_no_older_thing_in_place_of_a_reminder_that_is_gone_or_is_not_set_yet() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("reminders/Pills.md", "---\nat: 2027-01-04T20:00\nevery: 1 day\n---\nPills\n");
    let crab = InProcess::at(&home, "2027-01-04T10:00:00Z");
    crab.serve();
    crab.say("/remember The shed is locked");
    crab.say(&order("remind", serde_json::json!({ "text": "Pills", "when": "in 10 minutes" })));
    std::fs::remove_file(home.workspace().join("reminders/Pills (2).md")).unwrap();
    let refused = |cause: &str| {
        let said = home.run(&["agent", "-m", "/undo"]);
        assert!(said.err.contains(cause), "{}{}", said.out, said.err);
    };
    refused("That reminder is gone already");
    assert!(crab.say("/reminders").contains("Pills"));

    model.script(|_| Answer::Hang(""));
    let _asking = home.start(&["agent", "-m", "Remind me to call"]);
    eventually("the model was asked", || model.last("chat").words() == "Remind me to call");
    refused("still on your last message");
    assert_eq!(home.files("memory").len(), 1);
}

#[test]
fn a_new_reminder_for_the_same_time_as_one_that_has_just_finished_still_comes() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    for name in ["Call mum", "Feed Tobi"] {
        home.write_old(&format!("reminders/{name}.md"), "---\nat: 2026-01-01T09:00\n---\n");
        eventually("it was finished", || {
            home.say("hello");
            !home.workspace().join(format!("reminders/{name}.md")).exists()
        });
    }
    assert_eq!(home.events("announcement").len(), 2);
}

#[test]
fn undoing_a_move_does_not_take_back_the_change_before_it() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.call("checklist", serde_json::json!({ "name": "Shopping", "add": ["milk"] }));
    home.call("time_zone", serde_json::json!({ "zone": "Asia/Tokyo" }));
    assert!(home.call("undo", serde_json::json!({})).contains("/timezone home"));
    assert!(home.read("lists/Shopping.md").contains("milk"));
}
