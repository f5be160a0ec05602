//! Tasks, lists and reminders on the page, and its status.

use serde_json::json;

use crate::support::page::{self, *};
use crate::support::*;

#[test]
fn tasks_and_lists_are_ticked_and_changed_in_the_vault_too() {
    let (model, vault) = (Model::start(usual), tempfile::tempdir().unwrap());
    let chores = vault.path().join("Chores.md");
    std::fs::write(&chores, "- [ ] Fix the gate 📅 2020-01-01\n").unwrap();
    let home = page::home(&model, "", &format!("vault: {}", vault.path().display()));
    home.write("lists/Presents.md", "- [ ] A book for [[Ana]]\n");
    let visitor = Visitor::of(&home);
    let task = "memory/tasks/Renew the passport.md";
    visitor.post("/task/add", &[("text", "Renew the passport"), ("due", "")]).is(200);
    visitor.post("/task/move", &[("path", task), ("due", "2020-02-02")]).is(200);
    assert!(visitor.get("/today/brief").text.contains("Renew the passport, overdue"));
    let boxed = || visitor.get("/today").attribute("[name=boxed]", "value");
    visitor.post("/task/move", &[("boxed", &boxed()), ("due", "2099-03-03")]).is(200);
    visitor.post("/task/tick", &[("boxed", &boxed())]).is(200);
    assert!(std::fs::read_to_string(&chores).unwrap().starts_with("- [x] Fix the gate 📅 2099-03-03"));
    visitor.post("/task/tick", &[("path", task)]).is(200);
    assert!(home.read(task).contains("status: done") && visitor.get("/today").text.contains("No open tasks"));

    let change = |verb: &str, item: &str| visitor.post("/list", &[("path", "lists/Presents.md"), (verb, item)]).is(200);
    change("add", "Socks");
    change("tick", "A book for [[Ana]]");
    assert_eq!(home.read("lists/Presents.md"), "- [x] A book for [[Ana]]\n- [ ] Socks\n");
    change("add", "A book for [[Ana]]");
    change("remove", "Socks");
    assert_eq!(home.read("lists/Presents.md"), "- [ ] A book for [[Ana]]\n");
    visitor.post("/list/start", &[("name", "Packing")]).is(200);
    assert!(visitor.post("/list/start", &[("name", "packing list")]).is(422).text.contains("already: Packing"));
    home.write("lists/2025/Packing.md", "- [ ] boots\n- [x] boots\n");
    visitor.post("/list", &[("path", "lists/2025/Packing.md"), ("remove", "boots"), ("is_ticked", "true")]).is(200);
    assert_eq!(home.read("lists/2025/Packing.md").trim(), "- [ ] boots");
    visitor.get("/today?tasks=18446744073709551615&lists=18446744073709551615").is(200);
    assert_eq!(visitor.get("/today").texts(".list h3"), ["Packing", "Packing", "Presents"]);
    assert!(model.all().is_empty());
}

#[test]
fn a_reminder_is_set_changed_ticked_and_brought_back() {
    let home = page::home(&Model::start(usual), "", "");
    let visitor = Visitor::of(&home);
    let listed = || home.run(&["remind", "list", "--json"]).json();
    assert!(
        visitor
            .post("/reminder/add", &[("text", "Call mum"), ("when", "whenever")])
            .is(422)
            .text
            .contains("is not a time")
    );
    visitor.post("/reminder/add", &[("text", "Call mum"), ("when", "every Friday at 9am")]).is(200);
    let change = |path: &str, was: &str, text: &str, when: &str| {
        visitor.post("/reminder/change", &[("path", path), ("was", was), ("text", text), ("when", when)])
    };
    let was = || visitor.get("/today").attribute("[name=was]", "value");
    let (first, before) = (was(), listed());
    change("reminders/Call mum.md", &first, "Call dad", "").is(200);
    assert_eq!([&listed()[0]["name"], &listed()[0]["next"]], [&json!("Call dad"), &before[0]["next"]]);
    assert!(change("reminders/Call dad.md", &first, "Stale", "").is(422).text.contains("changed meanwhile"));
    change("reminders/Call dad.md", &was(), "Call dad", "2099-01-05 15:00").is(200);
    assert_eq!([&listed()[0]["next"], &listed()[0]["repeats"]], [&json!("2099-01-05T15:00:00Z"), &json!(null)]);
    visitor.post("/reminder/end", &[("path", "reminders/Call dad.md")]).is(200);
    assert_eq!(listed(), json!([]));
    visitor.post("/reminder/bring-back", &[("name", "Call dad")]).is(200);
    assert_eq!(listed()[0]["next"], "2099-01-05T15:00:00Z");
}

#[test]
fn the_status_shows_spending_permissions_and_the_audit_and_pauses() {
    let (model, site) = (Model::start(obedient), site::Site::start());
    let home = page::home(&model, "", "tools: { policy: { network: ask }, web: { allow_hosts: [127.0.0.1] } }");
    let visitor = Visitor::of(&home);
    visitor.say(&home, &order("web_fetch", json!({ "url": site.put("/a", "text/plain", "Opened") })));
    visitor.say(&home, "/approve always");
    let (calls, status) = (model.all().len(), visitor.get("/status"));
    assert!(status.texts(".legend li")[0].starts_with("chat") && status.texts("td").contains(&"Approved".into()));
    assert_eq!(model.all().len(), calls);
    visitor.post("/status/revoke", &[("name", &status.attribute("[action='/status/revoke'] input", "value"))]).is(200);
    assert_eq!(home.run(&["permissions", "--json"]).json(), json!([]));
    assert!(visitor.post("/status/verify", &[]).text.contains("is whole"));
    assert!(visitor.post("/status/doctor", &[]).is(200).text.contains("is valid"));
    visitor.post("/status/pause", &[("paused", "true")]).is(200);
    assert!(visitor.get("/today").text.contains("crab is paused") && home.run(&["status"]).out.contains("Paused"));
}
