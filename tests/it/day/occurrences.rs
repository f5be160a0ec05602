//! When events come out, in Lisbon.

use proptest::prelude::*;
use serde_json::json;

use super::*;

fn home_with(text: impl AsRef<[u8]>) -> Home {
    let home = Home::with_config("timezone: Europe/Lisbon\ncalendars: { home: { url: home.ics } }");
    save(&home, "home.ics", text);
    home
}

#[track_caller]
fn check(events: &[&str], expected: &[&str]) {
    let (listed, remarks) = agenda(&home_with(ics(events)), "2027-01-01", "2027-12-31");
    assert_eq!(
        (listed.iter().map(|it| it.trim()).collect::<Vec<_>>(), &*remarks),
        (expected.to_vec(), ""),
        "{events:?}"
    );
}

#[test]
fn the_json_has_the_promised_shape_and_both_days() {
    let home = home_with(ics(&[
        r"SUMMARY:Tea\, cake|DTSTART:20270701T083000Z|DTEND:20270701T090000Z",
        "SUMMARY:Trip|DTSTART;VALUE=DATE:20270702|DTEND;VALUE=DATE:20270704",
        "SUMMARY:Too late|DTSTART;VALUE=DATE:20270703",
        "SUMMARY:Over at midnight|DTSTART:20270630T230000|DTEND:20270701T000000",
    ]));
    let expected = json!([
        { "start": "2027-07-01T09:30:00+01:00", "end": "2027-07-01T10:00:00+01:00", "title": "Tea, cake", "calendar": "home" },
        { "start": "2027-07-02", "end": "2027-07-04", "title": "Trip", "calendar": "home" },
    ]);
    assert_eq!(home.run(&["agenda", "--from", "2027-07-01", "--to", "2027-07-02", "--json"]).json(), expected);
    let text = home.run(&["agenda", "--from", "2027-07-01"]).ok().out;
    assert_eq!(text, "Thursday 2027-07-01\n- 09:30–10:00 Tea, cake\n");
    assert_has(&home.run(&["agenda", "--from", "2027-07-02", "--to", "2027-07-01"]).exits(2).err, &["is before"]);
    assert_has(&home.run(&["agenda", "--from", "2027-02-30"]).exits(2).err, &["Which day"]);
}

#[test]
fn rules_give_the_days_that_the_standard_says() {
    let cases = [
        ("20270104", "FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,FR;COUNT=4", "01-04 01-08 01-18 01-22"),
        ("20270131", "FREQ=MONTHLY;COUNT=3", "01-31 03-31 05-31"),
        ("20270129", "FREQ=MONTHLY;BYDAY=-1FR;UNTIL=20270326", "01-29 02-26 03-26"),
        ("20270129", "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=3", "01-29 02-26 03-31"),
        ("20270131", "FREQ=MONTHLY;BYMONTHDAY=-1;COUNT=2", "01-31 02-28"),
        ("19800229", "FREQ=YEARLY", ""),
        ("19501125", "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", "11-25"),
        ("20200106", "FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO", "01-04"),
        ("20200409", "FREQ=YEARLY;BYYEARDAY=100,-1", "04-10 12-31"),
        ("20000101", "FREQ=DAILY;INTERVAL=200", "05-19 12-05"),
        ("20270105", "FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO", "01-05 01-10 01-19 01-24"),
        ("20270105", "FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU", "01-05 01-17 01-19 01-31"),
        ("20270104", "FREQ=WEEKLY;UNTIL=20270117T230000Z", "01-04 01-11 01-18"),
        ("20270104", "FREQ=WEEKLY;UNTIL=20270117T235959Z", "01-04 01-11"),
        ("20240101", "FREQ=DAILY;COUNT=1098", "01-01 01-02"),
    ];
    let events: Vec<String> = cases
        .iter()
        .map(|(start, rule, _)| format!("SUMMARY:{rule}|DTSTART;VALUE=DATE:{start}|RRULE:{rule}"))
        .collect();
    let (listed, _) =
        agenda(&home_with(ics(&events.iter().map(String::as_str).collect::<Vec<_>>())), "2027-01-01", "2027-12-31");
    for (_, rule, days) in cases {
        let own = listed.iter().filter(|line| line.ends_with(&format!(" {rule}"))).map(|line| line.get(5..10).unwrap());
        assert_eq!(own.collect::<Vec<_>>().join(" "), days, "{rule}");
    }
}

#[test]
fn exceptions_take_the_place_of_their_occurrences() {
    let series = "UID:a|SUMMARY:Gym|DTSTART;TZID=Europe/Berlin:20270104T100000|DURATION:PT1H|RRULE:FREQ=WEEKLY;UNTIL=20270201T090000Z";
    check(
        &[
            "UID:a|SUMMARY:Old|RECURRENCE-ID:20270118T090000Z|DTSTART:20270119T090000Z",
            &format!("{series}|EXDATE:20270111T090000Z|RDATE;VALUE=PERIOD:20270301T120000Z/PT30M"),
            "UID:a|SUMMARY:Late|SEQUENCE:2|RECURRENCE-ID;TZID=Europe/Berlin:20270118T100000|DTSTART:20270601T180000Z|DURATION:PT2H",
            "UID:a|STATUS:CANCELLED|RECURRENCE-ID;TZID=Europe/Berlin:20270125T100000|DTSTART:20270125T090000Z",
        ],
        &[
            "2027-01-04T09:00 2027-01-04T10:00 Gym",
            "2027-02-01T09:00 2027-02-01T10:00 Gym",
            "2027-03-01T12:00 2027-03-01T12:30 Gym",
            "2027-06-01T19:00 2027-06-01T21:00 Late",
        ],
    );
    check(
        &[
            &format!("{series}|EXDATE;VALUE=DATE:20270104,20270111"),
            "UID:a|SUMMARY:New|RECURRENCE-ID;RANGE=THISANDFUTURE:20270125T090000Z|DTSTART:20270126T100000Z|DURATION:PT5M",
        ],
        &[
            "2027-01-18T09:00 2027-01-18T10:00 Gym",
            "2027-01-26T10:00 2027-01-26T10:05 New",
            "2027-02-02T10:00 2027-02-02T10:05 New",
        ],
    );
}

#[test]
fn the_leftover_half_of_a_split_series_counts_only_if_it_replaces_an_occurrence() {
    let series = "UID:a|SEQUENCE:2|DTSTART;VALUE=DATE:20270104|RRULE:FREQ=WEEKLY;UNTIL=20270111";
    let half = |slot: &str| {
        format!("UID:a|SEQUENCE:1|DTSTART;VALUE=DATE:20270118|RRULE:FREQ=WEEKLY|RECURRENCE-ID;VALUE=DATE:{slot}")
    };
    check(&[series, &half("20270118")], &["2027-01-04 2027-01-05", "2027-01-11 2027-01-12"]);
    check(&[series, &half("20270111")], &["2027-01-04 2027-01-05", "2027-01-18 2027-01-19"]);
}

#[test]
fn times_keep_to_their_own_clock_when_clocks_change() {
    // New York changes on 14 March, and Europe on the 28th.
    check(
        &[
            "DTSTART;TZID=Eastern Standard Time:20270308T090000|RRULE:FREQ=WEEKLY;COUNT=4|EXDATE;TZID=America/New_York:20270322T090000",
        ],
        &[
            "2027-03-08T14:00 2027-03-08T14:00",
            "2027-03-15T13:00 2027-03-15T13:00",
            "2027-03-29T14:00 2027-03-29T14:00",
        ],
    );
    check(
        &["DTSTART:20270327T083000|DTEND:20270327T093000|RRULE:FREQ=DAILY;COUNT=2"],
        &["2027-03-27T08:30 2027-03-27T09:30", "2027-03-28T08:30 2027-03-28T09:30"],
    );
    check(
        &["DTSTART;TZID=/mozilla.org/20050126_1/Europe/Lisbon:20270327T013000|DURATION:P1D|RRULE:FREQ=DAILY;COUNT=2"],
        &["2027-03-27T01:30 2027-03-28T02:30", "2027-03-28T02:30 2027-03-29T01:30"],
    );
    let zone = "BEGIN:VTIMEZONE|TZID:Customized Time Zone|BEGIN:STANDARD|DTSTART:16010101T030000|TZOFFSETFROM:+0200|\
                TZOFFSETTO:+0100|RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10|END:STANDARD|BEGIN:DAYLIGHT|DTSTART:16010101T020000|\
                TZOFFSETFROM:+0100|TZOFFSETTO:+0200|RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE|END:VCALENDAR";
    let text = ics(&["SUMMARY:x|DTSTART;TZID=\"Customized Time Zone\":20270110T100000|RRULE:FREQ=MONTHLY;INTERVAL=6"]);
    let (listed, _) =
        agenda(&home_with(text.replace("END:VCALENDAR", &zone.replace('|', "\r\n"))), "2027-01-01", "2027-12-31");
    assert_eq!(listed, ["2027-01-10T09:00 2027-01-10T09:00 x", "2027-07-10T09:00 2027-07-10T09:00 x"]);
}

#[test]
fn a_bad_event_is_named_and_hides_no_other() {
    let text = ics(&[
        "SUMMARY:Unended|DTSTART:20270104T100000Z|REMOVE-END",
        "SUMMARY:No day|DTSTART:20270231T100000Z",
        "SUMMARY:No rule|DTSTART:20270104T100000Z|RRULE:FREQ=SOMETIMES",
        "SUMMARY:No zone|DTSTART;TZID=Mars:20270104T100000",
        "SUMMARY:No start",
        "SUMMARY:Café|a stray line|DTSTART:20270104T100000Z",
    ]);
    let text = text.replacen("BEGIN:VEVENT", "BEGIN:VTODO\r\nEND:VTOOD\r\nBEGIN:VJOURNAL\r\nBEGIN:VEVENT", 1);
    let bytes = [text.replace("REMOVE-END\r\nEND:VEVENT\r\n", "").as_bytes(), b"X-NOTE:caf\xe9 \xe9\r\n"].concat();
    let (listed, remarks) = agenda(&home_with(bytes), "2027-01-04", "2027-01-04");
    assert!(listed.len() == 1 && listed[0].starts_with("2027-01-04T10:00 2027-01-04T10:00 Caf"), "{listed:?}");
    assert_has(
        &remarks,
        &["“Unended” in home", "cut off", "“No day”", "“No rule”", "wrong FREQ", "“No zone”", "“No start”"],
    );
}

#[test]
fn a_file_gives_the_same_however_it_was_saved() {
    let text = ics(&["SUMMARY:Pão de açú\r\n car|DTSTART:20270104T100000Z"]);
    let mut within_a_letter = text.clone().into_bytes();
    let at = text.find('ã').unwrap() + 1;
    within_a_letter.splice(at..at, *b"\r\n ");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin = text.chars().map(|it| it as u8).collect();
    let plain = [
        text.replace("\r\n", "\n"),
        text.replace("\r\n", "\r"),
        format!("\u{feff}{text}"),
        text.replace("\r\nD", "\r\n\r\nd"),
    ];
    for bytes in plain.map(String::into_bytes).into_iter().chain([within_a_letter, utf16, latin]) {
        assert_eq!(
            agenda(&home_with(bytes), "2027-01-04", "2027-01-04").0,
            ["2027-01-04T10:00 2027-01-04T10:00 Pão de açúcar"]
        );
    }
}

#[test]
fn a_rule_without_bound_is_cut_off_and_said_to_be() {
    let home = home_with(ics(&[
        "SUMMARY:Tick|DTSTART:19900101T000000Z|RRULE:FREQ=SECONDLY",
        "SUMMARY:Counted|DTSTART:19900101T000000Z|RRULE:FREQ=SECONDLY;COUNT=2000000000",
        "SUMMARY:Never|DTSTART:19900101T000000Z|RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30",
        "SUMMARY:Lunch|DTSTART:20270104T130000Z",
    ]));
    let (listed, remarks) = agenda(&home, "2027-01-04", "2027-01-04");
    assert!((2..=5001).contains(&listed.len()) && listed.iter().any(|it| it.ends_with("Lunch")), "{}", listed.len());
    assert_has(&remarks, &["“Tick” in home repeats too often", "5000", "“Counted”"]);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_day_has_the_same_events_alone_as_within_a_year(
        frequency in prop::sample::select(vec!["HOURLY;INTERVAL=7", "DAILY;INTERVAL=3", "WEEKLY;INTERVAL=2;BYDAY=SU,SA", "MONTHLY;BYDAY=-1SU"]),
        zone in prop::sample::select(vec!["Pacific/Kiritimati", "Pacific/Pago_Pago", "Europe/Lisbon", "America/Santiago"]),
        hour in 0..24,
        hours in 0..80,
        day in 26..31,
    ) {
        let event = format!("DTSTART;TZID={zone}:20190303T{hour:02}3000|DURATION:PT{hours}H|RRULE:FREQ={frequency}");
        let (home, date) = (home_with(ics(&[&event])), format!("2027-03-{day}"));
        let (begin, end) = (format!("{date}T00:00"), format!("{date}T24"));
        let mut year = agenda(&home, "2026-09-01", "2027-09-01").0;
        year.retain(|line| *line < end && (*line >= begin || line.get(17..33).unwrap() > &*begin));
        prop_assert_eq!(agenda(&home, &date, &date).0, year);
    }
}
