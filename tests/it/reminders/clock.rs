//! Schedules under a clock that jumps, and in great numbers.

use super::{MONDAY, next_word, told};
use crate::support::*;

fn set(crab: &InProcess, time: &str) {
    crab.clock.set(format!("{time}:00Z").parse().unwrap());
}

/// All that crab says until it has said this many lines, sorted.
fn lines(crab: &InProcess, count: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while lines.len() < count {
        lines.extend(next_word(crab).lines().map(String::from));
    }
    lines.sort();
    lines
}

fn records(home: &Home, kind: &str) -> usize {
    home.text_of("state/schedule").matches(&format!("\"type\":\"{kind}\"")).count()
}

#[test]
fn what_a_jump_ahead_brought_too_early_comes_again_at_its_time() {
    for restarts in [false, true] {
        let model = Model::start(usual);
        let home = Home::new(&model, "");
        home.write("reminders/Daily.md", "---\nat: 2027-01-05T09:00\nevery: 1 day\ncreated: 2027-01-01\n---\n");
        home.write(
            "reminders/Pills.md",
            "---\nat: 2027-01-06T09:00\nevery: 1 day\ncreated: 2027-01-01\nuntil: 2027-01-06\n---\n",
        );
        home.write("reminders/work/Call.md", "---\nat: 2027-01-06T09:00\n---\n");
        home.write("memory/tasks/Pay rent.md", "---\ndue: 2027-01-06\n---\n");
        let mut crab = InProcess::at(&home, MONDAY);
        crab.serve();
        eventually("all were seen", || records(&home, "mark") == 3);
        let mut jump = |time: &str| {
            if restarts {
                drop(std::mem::replace(&mut crab, InProcess::at(&home, &format!("{time}:00Z"))));
                crab.serve();
            }
            set(&crab, time);
            if time.starts_with("2028") {
                assert_eq!(lines(&crab, 4).len(), 4);
                eventually("two were done", || records(&home, "finished") == 2);
            }
        };
        jump("2028-01-04T10:00");
        jump("2027-01-04T10:05");
        eventually("they were back", || records(&home, "returned") == 1);
        assert_eq!(home.files("reminders"), ["reminders/Daily.md", "reminders/Pills.md", "reminders/work/Call.md"]);
        set(&crab, "2027-01-05T09:00");
        assert_eq!(next_word(&crab), "Reminder: Daily");
        set(&crab, "2027-01-06T09:00");
        assert_eq!(lines(&crab, 4), ["Due: Pay rent, today", "Reminder: Call", "Reminder: Daily", "Reminder: Pills"]);
    }
}

#[test]
fn with_no_gateway_too_a_reminder_that_came_too_early_is_brought_back() {
    let home = Home::with_config("timezone: UTC");
    let at = |time: &str| told(&InProcess::at(&home, &format!("{time}:00Z")));
    InProcess::at(&home, MONDAY).say("/remind tomorrow at 9 to call mum");
    assert_eq!(at("2027-01-04T10:01"), "");
    assert!(at("2028-01-04T10:00").ends_with("call mum"));
    assert_eq!(
        [at("2027-01-04T10:05"), at("2027-01-05T09:00"), at("2027-01-05T09:01")],
        ["", "Reminder: call mum", ""]
    );
}

#[test]
fn a_clock_that_goes_back_a_year_stops_nothing_and_repeats_nothing() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write("reminders/Daily.md", "---\ncron: \"0 9 * * *\"\n---\n");
    let crab = InProcess::at(&home, "2020-01-04T10:00:00Z");
    crab.serve();
    eventually("it was seen", || records(&home, "mark") == 1);
    let runs_at = |time: &str| {
        set(&crab, time);
        assert_eq!(next_word(&crab), "Reminder: Daily");
    };
    runs_at("2020-01-05T09:00");
    set(&crab, "2019-01-05T10:00");
    eventually("it followed", || records(&home, "mark") == 3);
    runs_at("2019-01-06T09:00");
    set(&crab, "2020-01-05T10:00");
    eventually("it followed", || records(&home, "mark") == 5);
    runs_at("2020-01-06T09:00");
    assert_eq!(home.events("announcement").len(), 3);
}

#[test]
fn a_jump_of_hours_repeats_no_run_and_holds_up_no_later_one() {
    let home = Home::with_config("timezone: UTC");
    home.write("reminders/Once.md", "---\nat: 2027-01-04T12:00\n---\n");
    home.write("reminders/Hourly.md", "---\nat: 2027-01-04T11:00\nevery: 1 hour\ncreated: 2027-01-01\n---\n");
    let at = |time: &str| told(&InProcess::at(&home, &format!("2027-01-04T{time}:00Z")));
    assert_eq!([at("10:00"), at("11:00")], ["", "Reminder: Hourly"]);
    assert_eq!(at("15:00").lines().count(), 2);
    assert_eq!([at("11:00"), at("12:00"), at("13:00"), at("15:00")], ["", "Reminder: Hourly", "Reminder: Hourly", ""]);
}

#[test]
fn the_heartbeat_goes_on_after_the_clock_is_put_right() {
    let model = Model::start(|_| Answer::text("NOTHING"));
    let home = Home::new(&model, "");
    home.write("HEARTBEAT.md", "Check the boiler.\n");
    let crab = InProcess::at(&home, "2028-01-04T10:00:00Z");
    crab.serve();
    eventually("it beat", || home.events("ended").len() == 1);
    set(&crab, "2027-01-04T10:00");
    eventually("it beat again", || {
        crab.pass_minutes(10);
        home.events("ended").len() >= 2
    });
    assert!(crab.clock.now() < "2027-06-01T00:00:00Z".parse().unwrap());
}

#[test]
fn hundreds_with_no_id_each_come_once_and_a_renamed_one_not_again() {
    let home = Home::with_config("timezone: UTC");
    for number in 0..300 {
        home.write(
            &format!("reminders/Plant {number}.md"),
            "---\nat: 2027-01-04T10:00\nevery: 1 day\ncreated: 2027-01-01\n---\n",
        );
    }
    let came = told(&InProcess::at(&home, MONDAY));
    assert_eq!((came.lines().count(), came.lines().collect::<std::collections::HashSet<_>>().len()), (300, 300));
    std::fs::rename(home.workspace().join("reminders/Plant 7.md"), home.workspace().join("reminders/Fern.md")).unwrap();
    assert_eq!(told(&InProcess::at(&home, "2027-01-04T10:01:00Z")), "");
}
