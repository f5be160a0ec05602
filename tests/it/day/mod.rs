//! The owner's calendars, contacts and brief, from files and addresses. `real` has those that need a server.

mod brief;
mod occurrences;
mod sources;
mod turns;

use crate::support::*;

/// A Monday. Lisbon keeps UTC in winter.
pub const NOW: &str = "2027-01-04T08:00:00Z";
pub const FILES: &str =
    "calendars: { home: { url: home.ics, address: me@example.org } }\ncontacts: { url: people.vcf }\n";

/// Each event's lines are given between bars. One without a `UID` gets its own.
pub fn ics(events: &[&str]) -> String {
    let event = |(number, lines): (usize, &&str)| {
        let uid = if lines.contains("UID:") { String::new() } else { format!("UID:event-{number}\r\n") };
        format!("BEGIN:VEVENT\r\n{uid}DTSTAMP:20200101T000000Z\r\n{}\r\nEND:VEVENT\r\n", lines.replace('|', "\r\n"))
    };
    let events: String = events.iter().enumerate().map(event).collect();
    format!("BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//test//EN\r\n{events}END:VCALENDAR\r\n")
}

pub fn vcf(cards: &[&str]) -> String {
    cards
        .iter()
        .map(|lines| format!("BEGIN:VCARD\r\nVERSION:3.0\r\n{}\r\nEND:VCARD\r\n", lines.replace('|', "\r\n")))
        .collect()
}

pub fn save(home: &Home, name: &str, content: impl AsRef<[u8]>) {
    std::fs::write(home.path().join("staged"), content).unwrap();
    std::fs::rename(home.path().join("staged"), home.path().join(name)).unwrap();
}

pub fn with_files(model: &Model, events: &[&str], cards: &[&str]) -> Home {
    let home = Home::new(model, FILES);
    save(&home, "home.ics", ics(events));
    save(&home, "people.vcf", vcf(&[cards, &["FN:Nobody Else"]].concat()));
    home
}

/// Each occurrence as "start end title", with times cut to the minute, and what was said on the side.
pub fn agenda(home: &Home, from: &str, to: &str) -> (Vec<String>, String) {
    let output = home.run(&["agenda", "--json", "--from", from, "--to", to]).ok();
    let listed: Vec<serde_json::Value> = serde_json::from_str(&output.out).unwrap();
    let short = |time: &serde_json::Value| time.as_str().unwrap().chars().take(16).collect::<String>();
    (
        listed
            .iter()
            .map(|it| format!("{} {} {}", short(&it["start"]), short(&it["end"]), it["title"].as_str().unwrap()))
            .collect(),
        output.err,
    )
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

pub fn is_marked(home: &Home) -> bool {
    home.events("tool_result").last().unwrap()["outside"] == true
}
