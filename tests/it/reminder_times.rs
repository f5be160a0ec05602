//! What a phrase means, and that each run comes once, at its local time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crab::schedule::{read_time, split_request};
use crab_channels::{Accept, Channel};
use crab_store::clock::Clock;
use crab_store::session::Outgoing;
use jiff::{Timestamp, ToSpan, civil::date, tz::TimeZone};
use proptest::prelude::*;
use serde_json::Value;

use crate::support::*;

/// A Tuesday, ten in the morning in Lisbon.
fn now() -> (Timestamp, TimeZone) {
    ("2027-03-23T10:00:00Z".parse().unwrap(), TimeZone::get("Europe/Lisbon").unwrap())
}

#[test]
fn each_phrase_has_these_first_runs() {
    let cases = [
        ("Tuesday at 9", "03-30 09:00"),
        ("tuesday at 11", "03-23 11:00"),
        ("at 3", "03-23 15:00"),
        ("09:30", "03-24 09:30"),
        ("at 8", "03-23 20:00"),
        ("tomorrow at 5:30pm", "03-24 17:30"),
        ("tomorrow night at 12", "03-24 23:59"),
        ("half past 3", "03-23 15:30"),
        ("12 noon day after tomorrow", "03-25 12:00"),
        ("in an hour and a half", "03-23 11:30"),
        ("the day before 3 May", "05-02 09:00"),
        ("2027-05-03T15:00[America/New_York]", "05-03 20:00"),
        ("on Mondays at 9", "03-29 09:00, 04-05 09:00, 04-12 09:00"),
        ("weekdays at 8", "03-24 08:00, 03-25 08:00, 03-26 08:00"),
        ("every Monday to Friday", "03-24 09:00, 03-25 09:00, 03-26 09:00"),
        ("every first Monday of the month", "04-05 09:00, 05-03 09:00, 06-07 09:00"),
        ("the last Friday of every month", "03-26 09:00, 04-30 09:00, 05-28 09:00"),
        ("every 3 months on the 1st", "04-01 09:00, 07-01 09:00, 10-01 09:00"),
        ("every 30 minutes starting at 4pm", "03-23 16:00, 03-23 16:30, 03-23 17:00"),
        ("every 2 days starting 20 March", "03-24 09:00, 03-26 09:00, 03-28 09:00"),
        ("12 a.m.", "03-24 00:00"),
        ("tonight at 8", "03-23 20:00"),
        ("tomorrow morning", "03-24 09:00"),
        ("this evening", "03-23 19:00"),
        ("on Friday at noon", "03-26 12:00"),
        ("next Monday, 7:15pm", "03-29 19:15"),
        ("in half an hour", "03-23 10:30"),
        ("in 1h30m", "03-23 11:30"),
        ("in a week", "03-30 10:00"),
        ("in 3 days at 18:00", "03-26 18:00"),
        ("3 May at 14.30", "05-03 14:30"),
        ("on the 15th", "04-15 09:00"),
        ("2027-05-03 15:00", "05-03 15:00"),
        ("2027-05-03T15:00:00Z", "05-03 16:00"),
        ("45 minutes before Friday 15:00", "03-26 14:15"),
        ("the day before yesterday at 9", ""),
        ("every other Friday", "03-26 09:00, 04-09 09:00, 04-23 09:00"),
        ("every day at 01:30", "03-24 01:30, 03-25 01:30, 03-26 01:30"),
        ("every evening", "03-23 19:00, 03-24 19:00, 03-25 19:00"),
        ("daily at 8pm starting 27 March", "03-27 20:00, 03-28 20:00, 03-29 20:00"),
        ("every 90 minutes", "03-23 11:30, 03-23 13:00, 03-23 14:30"),
        ("every weekday at 8:30", "03-24 08:30, 03-25 08:30, 03-26 08:30"),
        ("every Mon and Thu at 7am", "03-25 07:00, 03-29 07:00, 04-01 07:00"),
        ("every 3 weeks on Sunday", "03-28 09:00, 04-18 09:00, 05-09 09:00"),
        ("the last day of every month", "03-31 09:00, 04-30 09:00, 05-31 09:00"),
        ("every month on the 1st at 10", "04-01 10:00, 05-01 10:00, 06-01 10:00"),
        ("every year on 3 May", "05-03 09:00, 05-03 09:00, 05-03 09:00"),
        ("0 9 * * 1-5", "03-24 09:00, 03-25 09:00, 03-26 09:00"),
    ];
    let (now, zone) = now();
    let runs = |phrase: &str| {
        let rule = read_time(phrase, now, &zone).map_err(|error| error.to_string())?;
        let runs = std::iter::successors(rule.after(now), |run| rule.after(*run)).take(3);
        Ok(runs
            .map(|run| run.to_zoned_datetime(zone.clone()).strftime("%m-%d %H:%M").to_string())
            .collect::<Vec<_>>()
            .join(", "))
    };
    let wrong: Vec<(_, Result<_, String>)> =
        cases.iter().filter(|(phrase, first)| runs(phrase) != Ok((*first).into())).map(|it| (it, runs(it.0))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    for unclear in [
        "",
        "soon",
        "sss",
        "03/04/2027",
        "next week",
        "Friday after lunch",
        "at 25",
        "13pm",
        "every 5 seconds",
        "61 * * * *",
        "every",
    ] {
        assert!(runs(unclear).is_err(), "{unclear}");
    }
    let second_pass: Timestamp = "2027-10-31T01:10:00Z".parse().unwrap();
    assert_eq!(read_time("in 20 minutes", second_pass, &zone).unwrap().start(), Some(second_pass + 20.minutes()));
}

proptest! {
    #![proptest_config(seeded(600))]
    #[test]
    fn any_phrase_is_refused_or_moves_forward(
        phrase in "((every|other|at|in|before|on|the|last|day|month|years|friday|starting|until|for|except|and|to|times|noon|pm|may|31st|[0-9]{1,19}|[0-9]{1,2}:[0-9]{2}|[*/,L-]|\\PC) ?){0,7}"
    ) {
        let (now, zone) = now();
        drop(split_request(&phrase, now, &zone));
        if let Ok(rule) = read_time(&phrase, now, &zone) {
            prop_assert!(rule.after(now).is_none_or(|next| next > now && rule.after(next).is_none_or(|later| later > next)));
        }
    }
}

type Sent = Arc<Mutex<Vec<(Timestamp, String)>>>;

/// Keeps each message with the time at which it was sent.
struct Phone(Clock, Sent);

#[async_trait::async_trait]
impl Channel for Phone {
    fn name(&self) -> &'static str {
        "telegram"
    }
    async fn listen(&self, _: Accept<'_>) -> anyhow::Result<()> {
        std::future::pending().await
    }
    async fn prepare(&self, _: &str, reply: &Outgoing) -> anyhow::Result<Value> {
        Ok(reply.text.clone().into())
    }
    async fn send(&self, _: &str, text: &Value) -> anyhow::Result<()> {
        self.1.lock().unwrap().push((self.0.now(), text.as_str().unwrap().into()));
        Ok(())
    }
    fn owner_chats(&self) -> Vec<String> {
        vec!["1".into()]
    }
    async fn check(&self) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn health(&self) -> String {
        String::new()
    }
}

/// `skipped` is a time that the zone's clocks skip in spring, and `repeated` one that comes twice in autumn.
fn a_year_in(name: &str, skipped: (i8, i8), repeated: (i8, i8)) {
    let (model, zone, mut random) = (Model::start(usual), TimeZone::get(name).unwrap(), fastrand::Rng::with_seed(8));
    let home = Home::new(&model, "");
    let reminders = [
        ("Daily", format!("at: 2027-01-01T{:02}:{:02}\nevery: 1 day", skipped.0, skipped.1)),
        ("Weekly", format!("at: 2027-01-01T00:00\ncron: \"{} {} * * 0\"", repeated.1, repeated.0)),
        ("Last", "at: 2027-01-01T00:00\ncron: \"0 18 L * *\"".into()),
        ("Monthly", "at: 2027-01-31T12:00\nevery: 1 month".into()),
    ];
    for (title, rule) in reminders {
        home.write(
            &format!("reminders/{title}.md"),
            format!("---\ncreated: 2026-12-31\n{rule}\ntimezone: {name}\n---\n"),
        );
    }
    let mut expected: Vec<(Timestamp, String)> = Vec::new();
    for day in date(2027, 1, 1).series(1.day()).take(365) {
        let (is_sunday, is_last) = (day.weekday() == jiff::civil::Weekday::Sunday, day == day.last_of_month());
        for (title, (hour, minute), runs) in [
            ("Daily", skipped, true),
            ("Weekly", repeated, is_sunday),
            ("Last", (18, 0), is_last),
            ("Monthly", (12, 0), is_last),
        ] {
            let time = day.at(hour, minute, 0, 0).to_zoned_datetime(zone.clone()).unwrap().timestamp();
            expected.extend(runs.then(|| (time, format!("Reminder: {title}"))));
        }
    }
    expected.sort();

    let sent = Sent::default();
    let start = |time: Timestamp| {
        let crab = InProcess::at(&home, &time.to_string());
        crab.serve_on(vec![Arc::new(Phone(crab.clock.clone(), sent.clone()))]);
        crab
    };
    let wait_for = |count: usize| {
        for _ in 0..90_000 {
            if sent.lock().unwrap().len() >= count {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        panic!("nothing came after {:?}", sent.lock().unwrap().last());
    };
    let (mut crab, mut count) = (start(expected[0].0 - 1.hour()), 0);
    for runs in expected.chunk_by(|a, b| a.0 == b.0) {
        crab.clock.set(runs[0].0 - 1.second());
        crab.clock.set(runs[0].0);
        count += runs.len();
        wait_for(count);
        match random.usize(..40) {
            0 => {
                // A channel without ids of its own would repeat a send that a stop cut short.
                eventually("it was confirmed", || crab.ask(crab::api::GetStatus).unwrap().0.undelivered == 0);
                drop(crab);
                crab = start(runs[0].0 - random.i64(0..3).hours());
            }
            1 => {
                crab.clock.set(runs[0].0 - 50.hours());
                home.write("reminders/Untitled.md", "");
                std::thread::sleep(Duration::from_millis(50));
            }
            _ => {}
        }
    }
    let mut came = sent.lock().unwrap().clone();
    came.sort();
    assert_eq!(came.iter().zip(&expected).find(|(came, expected)| came != expected), None);
    assert_eq!(came.len(), 365 + 52 + 12 + 12);

    // The laptop sleeps for ten days.
    crab.clock.set(expected[count - 1].0 + 240.hours());
    wait_for(count + 2);
    let mut late: Vec<String> = sent.lock().unwrap()[count..].iter().map(|(_, text)| text.clone()).collect();
    late.sort();
    assert!(late[0].starts_with("Reminder (late, 10 runs missed since") && late[1].ends_with("): Weekly"), "{late:?}");
    assert!(late.len() == 2 && model.all().is_empty());
}

#[test]
fn a_year_in_lisbon() {
    a_year_in("Europe/Lisbon", (1, 30), (1, 0));
}

#[test]
fn a_year_in_new_york() {
    a_year_in("America/New_York", (2, 30), (1, 30));
}

#[test]
fn a_year_on_lord_howe() {
    a_year_in("Australia/Lord_Howe", (2, 15), (1, 45));
}

#[test]
fn a_year_in_kolkata() {
    a_year_in("Asia/Kolkata", (9, 0), (0, 0));
}
