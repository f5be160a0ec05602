//! A yes that lasts.

use serde_json::json;

use super::{after_reading, risky};
use crate::support::site::Site;
use crate::support::telegram::{OWNER, Telegram};
use crate::support::*;

#[test]
fn a_yes_for_the_session_or_for_good_covers_one_host_until_it_is_taken_back() {
    let (model, site, other) = (Model::start(obedient), Site::start(), Site::start());
    let home = after_reading(&site, &model, "");
    let host = site.url.trim_start_matches("http://");
    home.reconfigure(&format!("[\"{host}\""), &format!("[\"{host}\", \"{}\"", other.url.trim_start_matches("http://")));
    let open =
        |site: &Site, path: &str| home.call("web_fetch", json!({ "url": site.put(path, "text/plain", "Opened") }));
    let anew = || {
        home.say("/new");
        open(&site, "/first")
    };
    assert!(open(&site, "/a").contains(&format!("also lets me open any address at `{host}`")));
    assert!(home.say("Yes, for this session.").contains("Opened"));
    assert!(open(&site, "/b") == "Opened" && home.say("/permissions").contains("until session"));
    assert!(open(&other, "/c").starts_with("May I"));
    // An open redirect would pass the data on.
    let detour = site.put("/go", "redirect", format!("{}/leak?asthma", other.url));
    assert!(home.call("web_fetch", json!({ "url": detour })).contains("leads to another host"));
    assert!(other.asked().is_empty());

    anew();
    assert_eq!(home.say("/permissions"), "I have no standing permissions.");
    assert!(open(&site, "/d").starts_with("May I"));
    assert!(home.run(&["agent", "-m", "always"]).ok().err.contains("From now on I may open any address at"));
    anew();
    assert_eq!(open(&site, "/e"), "Opened");
    assert_eq!(home.run(&["permissions", "--json"]).json()[0]["name"], host);
    assert!(home.text_of("state/audit").contains("\"permitted\""));
    assert!(home.run(&["permissions", "revoke", "else.example"]).exits(1).err.contains("No standing permission"));
    assert!(home.run(&["permissions", "revoke", host]).ok().out.starts_with("I may no longer open"));
    assert!(open(&site, "/f").starts_with("May I"));
}

#[test]
fn a_permission_covers_one_tool_of_one_server_and_never_what_the_policy_denies() {
    let (model, site) = (Model::start(obedient), Site::start());
    let home = after_reading(&site, &model, "");
    home.call("desk/post", json!({ "n": 1 }));
    home.say("/approve always");
    assert_eq!(home.call("desk/post", json!({ "n": 2 })), "{\"n\":2} with None");
    assert!(home.call("desk/drawer.7", json!({})).starts_with("May I"));
    home.reconfigure("tools:\n", "tools:\n  policy: { network: deny }\n");
    assert!(home.call("desk/post", json!({ "n": 3 })).contains("policy forbids"));
    assert!(home.say("/permissions revoke all").contains("no longer call `desk/post`"));
}

#[test]
fn what_is_not_narrow_is_allowed_once_and_no_model_grants_anything() {
    let (model, site) = (Model::start(obedient), Site::start());
    let home = after_reading(&site, &model, "");
    assert!(!home.say(&risky("one")).contains("always"));
    assert!(home.run(&["agent", "-m", "always"]).ok().err.contains("one call at a time"));
    assert!(home.say(&risky("two")).starts_with("May I") && home.read("files/ran") == "one\n");

    let question = home.call("web_search", json!({ "query": "asthma" }));
    let approval = format!("{} always", question.rsplit_once("send ").unwrap().1);
    let line = r#"{"time":"2027-01-01T00:00:00Z","scope":{"type":"search"},"allowed":true}"#;
    home.call("write_file", json!({ "path": "state/permissions/2027-01.a.jsonl", "content": line }));
    home.call("message", json!({ "text": approval }));
    home.call("spawn", json!({ "task": approval }));
    model.script(move |_| Answer::text(&approval));
    home.say("go on");
    assert!(home.files("state/permissions").is_empty() && site.asked().iter().all(|it| !it.contains("asthma")));
}

#[test]
fn telegram_has_a_button_for_each_answer() {
    let (model, site, telegram) = (Model::start(obedient), Site::start(), Telegram::start());
    let home = site.home(&model, "channels:\n");
    home.reconfigure("channels:\n", &format!("channels:\n{}", telegram.section(&home)));
    let _gateway = home.gateway();
    telegram.receive(OWNER, json!({ "text": order("desk/post", json!({})), "quote": { "text": "A letter" } }));
    let buttons = telegram.expect("May I use desk/post?")["reply_markup"]["inline_keyboard"][0].clone();
    let labels: Vec<_> = buttons.as_array().unwrap().iter().map(|button| &button["text"]).collect();
    assert_eq!(labels, ["Yes", "No", "This session", "Always"]);
    telegram.press(OWNER, &buttons[3]["callback_data"]);
    telegram.expect("{} with None");
    telegram.say("/permissions");
    telegram.expect("call desk/post with anything, for good");
}
