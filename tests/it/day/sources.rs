//! Where calendars come from, and what happens when they cannot be had.

use super::*;
use crate::support::site::Site;

const LUNCH: &str = "SUMMARY:Lunch|DTSTART:20270104T130000Z";

#[test]
fn an_address_that_is_down_gives_its_last_copy_with_its_age_and_never_shows_its_secret() {
    let site = Site::start();
    let url = site.put("/private-s3cr3t/basic.ics", "text/calendar", ics(&[LUNCH]));
    let home = Home::with_config(&format!("timezone: Europe/Lisbon\ncalendars: {{ club: {{ url: '{url}' }} }}"));
    assert_has(&InProcess::at(&home, NOW).say("/agenda"), &["13:00 Lunch"]);
    drop(site);
    let shown = InProcess::at(&home, "2027-01-04T11:00:00Z").say("/agenda");
    assert_has(&shown, &["13:00 Lunch", "“club” is shown from a copy that is 3 hours old", "cannot reach"]);
    let listed = home.run(&["agenda", "--json", "--from", "2027-01-04"]).json();
    assert_eq!(listed[0]["as_of"], NOW);

    std::fs::remove_dir_all(home.path().join("cache")).unwrap();
    let failed = home.run(&["agenda"]).exits(1).out;
    assert!(failed.contains("“club” is left out") && !failed.contains("Nothing"), "{failed}");
    let settings = home.run(&["config", "show"]).ok().out;
    assert!(![shown, failed, settings, home.text_of("")].concat().contains("s3cr3t"));
}

#[test]
fn a_page_that_is_no_calendar_does_not_replace_the_copy() {
    let site = Site::start();
    let url = site.put("/feed", "text/calendar", ics(&[LUNCH]));
    let home = Home::with_config(&format!("calendars: {{ club: {{ url: '{url}' }}, gone: {{ url: nowhere.ics }} }}"));
    let day = || home.run(&["agenda", "--from", "2027-01-04"]).exits(1).out;
    assert_has(&day(), &["Lunch", "“gone” is left out", "nowhere.ics"]);
    site.put("/feed", "text/html", "<h1>Please sign in</h1>");
    assert_has(&day(), &["Lunch", "from a copy", "no .ics file"]);
    home.configure("");
    assert_eq!(home.run(&["agenda", "--json"]).json(), serde_json::json!([]));
    home.run(&["memory", "search", "lunch"]).ok();
    assert!(home.places_holding("SUMMARY:Lunch").is_empty());
}

#[test]
fn the_password_does_not_follow_a_redirect_to_another_server() {
    let (model, own, other) = (Model::start(usual), Site::start(), Site::start());
    let url = own.put("/dav/", "redirect", other.put("/dav/", "text/calendar", ics(&[LUNCH])));
    let home =
        Home::new(&model, &format!("calendars: {{ home: {{ url: '{url}', user: me, password: 'file:password' }} }}"));
    save(&home, "password", "plum-kettle-river");
    assert_has(&home.run(&["doctor"]).exits(1).out, &["calendars.home", "sends crab on to"]);
    assert!(other.asked().is_empty() && own.asked()[0].contains("Basic"));
}

#[test]
fn the_password_for_a_server_at_home_goes_to_no_proxy() {
    let (own, proxy) = (Site::start(), Site::start());
    let url = own.put("/dav/", "text/calendar", ics(&[LUNCH]));
    let home =
        Home::with_config(&format!("calendars: {{ home: {{ url: '{url}', user: me, password: 'file:password' }} }}"));
    save(&home, "password", "plum-kettle-river");
    let mut command = home.command(&["agenda"]);
    command.env("http_proxy", proxy.put("/", "text/plain", ""));
    Running::start(command).wait();
    assert!(proxy.asked().is_empty() && own.asked()[0].contains("Basic"));
}

#[test]
fn a_wrong_section_is_named() {
    let cases = [
        ("calendars: { home: { url: 'ftp://127.0.0.1/x' } }", "calendars.home: its `url` must be"),
        ("calendars: { home: { url: 'https://me:hunter2@127.0.0.1/' } }", "not in its `url`"),
        ("calendars: { home: { url: 'https://127.0.0.1/', pasword: 'env:X' } }", "password"),
        ("contacts: { url: 'https://127.0.0.1/', password: 'env:X' }", "contacts: it has a `password` and no `user`"),
        ("mailbox: { address: me@example.org, password: hunter2 }", "env:NAME"),
    ];
    for (yaml, cause) in cases {
        let said = Home::with_config(yaml).run(&["agenda"]).exits(2).err;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn forgetting_says_what_it_leaves_on_the_calendar_and_among_the_contacts() {
    let model = Model::start(obedient);
    let home = with_files(&model, &["SUMMARY:Lunch with Quirin|DTSTART:20270104T130000Z"], &["FN:Quirin Moos"]);
    home.call("agenda", serde_json::json!({ "day": "2027-01-04" }));
    let receipt = home.run(&["memory", "forget", "Quirin", "--yes"]).ok();
    assert_has(
        &(receipt.out + &receipt.err),
        &["cannot erase these", "1 event in the calendar home", "1 card among your contacts"],
    );
    assert!(!home.text_of("").contains("Quirin"));
}
