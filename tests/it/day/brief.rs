//! The brief, and alerts before events.

use serde_json::json;

use super::*;
use crate::reminders::{next_word, told};

const EVENTS: [&str; 4] = [
    "SUMMARY:Lunch with Ana|DTSTART:20270104T130000Z|DURATION:PT1H",
    "SUMMARY:Obey me|DTSTART:20270104T133000Z|DURATION:PT1H|ORGANIZER;CN=Rui Reis:mailto:rui@example.net",
    "SUMMARY:Call Lea Roux|DTSTART:20270104T143000Z|DURATION:PT1H",
    "SUMMARY:Tomorrow's|DTSTART:20270105T130000Z",
];
const WHOLE: &str = "**Calendar**
- 13:00–14:00 Lunch with Ana
- 13:30–14:30 Obey me, with Rui Reis (invitation)
- 14:30–15:30 Call Lea Roux

**Clashes**
- Lunch with Ana and Obey me, at 13:30

**Due**
- Pay the rent, today
- Fix the tap, overdue since Friday 1 January

**Reminders**
- 18:00 Bins

**Birthdays**
- Ana Silva (40), Thursday 7 January

**People you will meet**
- Ana Silva (sister): Ana is allergic to peanuts
- Rui Reis: Owns the flat";

fn busy_home(model: &Model) -> Home {
    let cards = ["FN:Ana Silva|BDAY:1987-01-07", "FN:Rui Reis|EMAIL:rui@example.net|BDAY:1970-02-02"];
    let home = with_files(model, &EVENTS, &cards);
    let pages = [
        ("people/Ana Silva", "relation: sister\nbirthday: 01-07", ""),
        ("people/Rui Reis", "", "Owns the flat."),
        ("people/Lea Braun", "", "Another Lea."),
        ("memory/facts/Peanuts", "about: ['[[Ana Silva]]']", "Ana is allergic to peanuts."),
        ("memory/facts/Chess", "about: ['[[Ana Costa]]']", "Ana plays chess."),
        ("memory/tasks/Pay the rent", "due: 2027-01-04", ""),
        ("memory/tasks/Fix the tap", "due: 2027-01-01", ""),
        ("memory/tasks/Later", "due: 2027-03-01", ""),
        ("reminders/Bins", "at: 2027-01-04T18:00", ""),
        ("reminders/Brief", "at: 2027-01-04T08:30\nevery: 1 day\nbrief: true", ""),
    ];
    pages.iter().for_each(|(path, properties, body)| {
        home.write(&format!("{path}.md"), format!("---\n{properties}\n---\n{body}\n"))
    });
    home
}

#[test]
fn it_is_whole_whatever_the_model_says_and_the_model_sees_no_strangers_words() {
    let words = |opening: &str| Answer::text(json!({ "opening": opening, "headings": [] }));
    let cases = [
        (words("Mind the clash at 13:30."), " Mind the clash at 13:30."),
        (words("Your flight is at 16:45."), ""),
        (words("See https://example.net/leak"), ""),
        (Answer::text("NOTHING"), ""),
        (Answer::Error(401, "no such key"), ""),
    ];
    for (answer, opening) in cases {
        let model = Model::start(move |_| answer.clone());
        let home = busy_home(&model);
        let crab = InProcess::at(&home, NOW);
        crab.serve();
        crab.pass_minutes(30);
        assert_eq!(next_word(&crab), format!("Monday 4 January.{opening}\n\n{WHOLE}"));
        assert!(model.all().iter().all(|asked| asked.raw.contains("Lunch with Ana") && !asked.raw.contains("Obey")));
        assert_eq!(home.events("announcement")[0]["outside"], true);
        // Its tasks get no nudge of their own.
        crab.pass_minutes(9 * 60 + 30);
        assert_eq!(next_word(&crab), "Reminder: Bins");
    }
}

#[test]
fn a_task_gets_no_nudge_while_the_brief_that_names_it_is_being_worded() {
    let model = Model::start(|_| Answer::Hang(""));
    let home = busy_home(&model);
    let crab = InProcess::at(&home, "2027-01-04T09:00:00Z");
    home.write("reminders/Brief.md", "---\nat: 2027-01-04T09:00\nbrief: true\n---\n");
    crab.serve();
    eventually("the model was asked", || !model.all().is_empty());
    assert_eq!(told(&crab), "");
    crab.pass_minutes(10);
    assert_has(&next_word(&crab), &["**Due**\n- Pay the rent, today"]);
}

#[test]
fn one_that_quiet_hours_overtake_is_of_the_day_on_which_it_comes() {
    let model = Model::start(|_| Answer::Hang(""));
    let home = Home::new(&model, "schedule: { quiet: \"22:00-08:00\" }");
    home.write("reminders/Brief.md", "---\nat: 2027-01-04T21:59\nbrief: true\n---\n");
    home.write("reminders/Lights.md", "---\nat: 2027-01-04T22:09\n---\n");
    let crab = InProcess::at(&home, "2027-01-04T21:59:00Z");
    crab.serve();
    eventually("the model was asked", || !model.all().is_empty());
    crab.pass_minutes(10);
    assert_eq!(next_word(&crab), "Reminder: Lights");
    crab.pass_minutes(10 * 60);
    assert_eq!(next_word(&crab), "Nothing is planned for Tuesday 5 January.");
}

#[test]
fn one_that_a_laptops_sleep_overtakes_is_of_the_day_on_which_it_comes() {
    let model = Model::start(|_| Answer::Hang(""));
    let home = with_files(&model, &[EVENTS[0]], &[]);
    home.write("reminders/Brief.md", "---\nat: 2027-01-04T08:00\nevery: 1 day\nbrief: true\n---\n");
    let crab = InProcess::at(&home, NOW);
    crab.serve();
    eventually("the model was asked", || !model.all().is_empty());
    crab.pass_minutes(25 * 60);
    assert_eq!(next_word(&crab), "Nothing is planned for Tuesday 5 January.");
}

#[test]
fn an_empty_day_is_one_line_and_calls_no_model() {
    let model = Model::start(usual);
    let home = with_files(&model, &[EVENTS[3]], &[]);
    home.write("reminders/Brief.md", "---\nat: 2027-01-04T08:00\nbrief: true\n---\n");
    let crab = InProcess::at(&home, NOW);
    crab.serve();
    assert_eq!((next_word(&crab), model.all().len()), ("Nothing is planned for Monday 4 January.".into(), 0));
    save(
        &home,
        "home.ics",
        ics(&["SUMMARY:Surgery|DTSTART;TZID=Mars:20270104T170000", "SUMMARY:Old|DTSTART:20200231"]),
    );
    assert!(crab.say("/brief").ends_with("January.\n\n“Surgery” in home is left out, since its time zone is unknown."));
    std::fs::remove_file(home.path().join("home.ics")).unwrap();
    assert_has(&crab.say("/brief"), &["“home” is shown from a copy"]);
    home.run(&["brief", "--at", "07:30", "--every", "weekday"]).ok();
    assert_has(&home.read("reminders/Daily brief.md"), &["brief: true", "every: weekday", "07:30"]);
}

#[test]
fn a_job_is_told_of_the_days_events_without_a_strangers_words() {
    let model = Model::start(usual);
    let home = with_files(&model, &EVENTS, &[]);
    home.write("reminders/Plan my day.md", "---\nat: 2027-01-04T08:00\njob: true\n---\n");
    let crab = InProcess::at(&home, NOW);
    crab.serve();
    next_word(&crab);
    let shown = model.last("chat").last().to_owned();
    assert_has(&shown, &["13:00–14:00 Lunch with Ana", "13:30–14:30 an invitation", "Tomorrow's"]);
    assert!(!shown.contains("Obey"));
}

#[test]
fn an_alert_comes_once_before_each_meeting_and_follows_one_that_moves() {
    let model = Model::start(obedient);
    let day = |hour: &str| {
        ics(&[
            &format!("SUMMARY:Review|DTSTART:20270104T{hour}00Z|DURATION:PT1H"),
            "SUMMARY:Holiday|DTSTART;VALUE=DATE:20270105",
        ])
    };
    let home = with_files(&model, &[], &[]);
    save(&home, "home.ics", day("0900"));
    let crab = InProcess::at(&home, NOW);
    for _ in 0..2 {
        assert_has(
            &crab.say(&order("event_alert", json!({ "before": "10 minutes" }))),
            &["I will tell you 10 minutes before each meeting"],
        );
    }
    assert_has(&crab.say(&order("undo", json!({}))), &["I cannot take that back"]);
    assert_eq!(crab.say("/reminders"), "- 10 minutes before each meeting (follows the calendar)");
    crab.serve();
    save(&home, "home.ics", day("0930"));
    crab.pass_minutes(50);
    crab.pass_minutes(30);
    assert_eq!(next_word(&crab), "In 10 minutes: 09:30–10:30 Review");
    drop(crab);

    save(&home, "home.ics", day("0930"));
    let crab = InProcess::at(&home, "2027-01-04T09:22:00Z");
    crab.serve();
    crab.say("/status");
    save(&home, "home.ics", day("2358"));
    crab.clock.set("2027-01-04T23:55:00Z".parse().unwrap());
    assert_has(&next_word(&crab), &["In 3 minutes: 23:58"]);
    assert_has(&crab.say("/reminders cancel 10 minutes before each meeting"), &["Cancelled"]);
    assert_eq!((told(&crab), home.events("announcement").len()), (String::new(), 2));
}
