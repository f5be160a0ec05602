//! Reminders follow the owner to another time zone.

use crate::reminders::{next_word, told};
use crate::support::*;

const LISBON: &str = "timezone: Europe/Lisbon";

#[test]
fn a_move_west_repeats_no_run_and_a_move_east_loses_none() {
    let home = Home::with_config(LISBON);
    let crab = InProcess::at(&home, "2027-01-04T07:00:00Z");
    let at = |time: &str| {
        crab.clock.set(format!("2027-01-{time}:00Z").parse().unwrap());
        told(&crab)
    };
    crab.say("/remind every day at 8am to take pills");
    crab.say("/remind in 3 hours to move the car");
    crab.say("/remind today at 3pm Lisbon time to call home");
    assert_eq!(at("04T08:00"), "Reminder: take pills");

    assert!(crab.say("/timezone new york").contains("America/New_York, where it is Monday 2027-01-04 03:00"));
    let came = ["04T10:00", "04T13:00", "04T15:00", "05T08:00", "05T13:00", "06T01:00"].map(at);
    assert_eq!(came, ["Reminder: move the car", "", "Reminder: call home", "", "Reminder: take pills", ""]);

    crab.say("/timezone Asia/Tokyo");
    assert_eq!(told(&crab), "Reminder (late, due Wednesday 2027-01-06 08:00): take pills");
    assert_eq!(["06T13:00", "06T23:00"].map(at), ["", "Reminder: take pills"]);
}

#[test]
fn a_move_survives_a_restart_and_gives_way_to_the_configured_zone() {
    let home = Home::with_config(LISBON);
    let say = |text: &str| home.run(&["agent", "-m", text]).ok().out;
    let is_in = |zone: &str| say("/timezone").starts_with(&format!("Your time zone is {zone},"));
    say("/timezone Tokyo");
    assert!(is_in("Asia/Tokyo"));
    say("/timezone home");
    assert!(is_in("Europe/Lisbon"));
    say("/timezone PST");
    home.reconfigure(LISBON, "timezone: Europe/Berlin");
    assert!(is_in("Europe/Berlin"));
    home.reconfigure("timezone: Europe/Berlin", LISBON);
    assert!(is_in("Europe/Lisbon"));
}

#[test]
fn a_running_gateway_follows_the_command_and_the_configuration() {
    let home = Home::with_config(LISBON);
    let crab = InProcess::at(&home, "2027-01-04T07:00:00Z");
    crab.serve();
    crab.say("/remind today at 8am to stretch");
    crab.say("/remind today at 4pm to walk");
    // The reminder may come with the receipt, or after it.
    if !crab.say("/timezone CET").contains("Reminder: stretch") {
        assert_eq!(next_word(&crab), "Reminder: stretch");
    }
    home.reconfigure(LISBON, "timezone: Asia/Tokyo");
    assert_eq!(next_word(&crab), "Reminder: walk");
}
