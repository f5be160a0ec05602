//! A plan's note, as people write and edit it.

use super::*;
use crate::support::page::{self, Visitor};

fn problem(steps: &str) -> String {
    let home = Home::new(&Model::start(usual), "");
    write_plan(&home, "", steps);
    assert_eq!(home.run(&["plan", "list", "--json"]).json()[0]["status"], json!(null));
    home.run(&["plan", "approve", "heat"]).exits(1).err
}

#[test]
fn a_fault_is_named() {
    let cycle = "- [ ] first: x\n- [ ] a: x\n  - after: c\n- [ ] b: x\n- [ ] c: x\n  - after: first, b\n";
    for (steps, cause) in [
        (cycle, "in a cycle: “a” after “c” after “b” after “a”"),
        ("- [ ] a: x\n  - after: a\n", "“a” after “a”"),
        ("- [ ] find: x\n- [ ] b: x\n  - after: fnid\n", "step “b” names the unknown step “fnid”"),
        ("- [ ] a: x\n- [ ] A: y\n", "two steps are called “A”"),
        ("- [ ] a: x\n  - aftr: b\n", "line 7: `aftr` is not a step's detail"),
        ("- [ ] a (asc): x\n", "`(asc)` is not ask, tell or run"),
        ("- [ ] a: x\n  - at: whenever\n", "“whenever” is not a time"),
        ("- [ ] a: x\n  - at: every Friday\n", "`at` is one time"),
        ("Just words.\n", "it has no steps"),
        (&"- [ ] x\n".repeat(101), "more than 100 steps"),
        (&"x".repeat(300_000), "over the limit of 256 KiB"),
    ] {
        let said = problem(steps);
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_note_runs_as_it_was_saved_and_keeps_its_form() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    let note = "\u{feff}---\r\nStatus: Active # mine\r\n---\r\n%% - [ ] do never %%\r\n1. [ ] do one\r\n\t* File: `files/one`\r\n\
                2. [x] do skipped\r\n3. [ ] tell: All set\r\n```\r\n- [ ] do never\r\n```\r\n";
    home.write_old("plans/Heat.md", note);
    let _gateway = home.gateway();
    let done = await_end(&home);
    let id = done.lines().find(|line| line.starts_with("id: ")).unwrap();
    let expected =
        note.replace("Status: Active # mine", &format!("status: done # mine\r\n{id}")).replace(". [ ]", ". [x]");
    assert_eq!((done, acts(&home)), (expected, vec!["one".into()]));
}

#[test]
fn the_owners_edit_wins() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    write_plan(
        &home,
        "",
        "- [ ] a: do a\n- [ ] b: hang on\n- [ ] c (ask): Which?\n- [ ] d (tell): Later\n  - at: in 3 days\n",
    );
    let _gateway = home.gateway();
    let edit = |from: &str, to: &str| {
        eventually(from, || home.read("plans/Heat.md").contains(from));
        home.write_old("plans/Heat.md", &home.read("plans/Heat.md").replace(from, to));
    };
    eventually("b began", || !asked_for(&model, "hang on").is_empty());
    assert!(!home.read("plans/Heat.md").contains("in 3 days"));
    edit("hang on", "do b");
    await_word(&home, "Which?");
    edit("[x] a", "[ ] a");
    eventually("a was done again", || acts(&home) == ["a", "b", "a"] && home.read("plans/Heat.md").contains("[x] a"));
    edit("Which?", "Which?\n  - after: nope");
    await_word(&home, "I cannot understand plans/Heat.md");
    edit("after: nope", "answer: The blue one");
    eventually("it was answered", || home.read("plans/Heat.md").contains("[x] c"));
    home.write_old("plans/Heat 1.md", &home.read("plans/Heat.md"));
    await_word(&home, "it has the `id` of plans/Heat.md");
    std::fs::remove_file(home.workspace().join("plans/Heat 1.md")).unwrap();
    edit("[ ] d", "[x] d");
    await_end(&home);
    assert!(home.read("knowledge/Report on Heat.md").contains("The owner answered: The blue one"));
    assert!(told(&home).iter().all(|text| !text.contains("Later")));
}

#[test]
fn the_page_shows_edits_and_steers_a_plan() {
    let model = Model::start(script);
    let home = page::home(&model, "", "");
    home.write_old("plans/Heat.md", "- [ ] a (ask): <script>Which?</script>\n");
    let (_gateway, visitor) = (home.gateway(), Visitor::of(&home));
    assert!(visitor.get("/plans").is(200).text.contains("waits for your approval"));
    let version = visitor.get("/plan/edit?name=Heat").attribute("[name=version]", "value");
    let save = |text: &str| visitor.post("/plan/edit", &[("name", "Heat"), ("version", &version), ("text", text)]);
    assert!(save("- [ ] a: x\n  - after: a").is(422).text.contains("cycle"));
    save("- [ ] a (ask): <script>Which one?</script>\r\n").is(200);
    assert!(save("- [ ] b: x").is(422).text.contains("changed since you opened it"));
    visitor.post("/plan", &[("name", "Heat"), ("order", "approve")]).is(200);
    await_word(&home, "Which one?");
    assert!(visitor.get("/plan?name=Heat").texts("h2").contains(&"<script>Which one?</script>".into()));
    visitor.post("/plan", &[("name", "Heat"), ("order", "answer"), ("text", "Blue")]).is(200);
    await_end(&home);
    assert!(visitor.get("/plan?name=Heat").is(200).text.contains("Read its report"));
}

#[test]
fn forgetting_reaches_a_plan_and_its_results() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    write_plan(&home, "", "- [ ] a: say Kovacs\n- [ ] b (ask): Which?\n");
    let _gateway = home.gateway();
    await_word(&home, "Which?");
    home.run(&["memory", "forget", "Kovacs", "--yes"]).ok();
    assert_eq!(home.places_holding("Kovacs"), [""; 0].map(std::path::PathBuf::from));
    home.run(&["plan", "answer", "Heat", "Blue"]).ok();
    await_end(&home);
    assert!(home.places_holding("Kovacs").is_empty());
}

#[test]
fn a_note_that_is_gone_for_a_moment_stops_nothing_and_one_that_is_deleted_stops_its_steps() {
    let model = Model::start(script);
    let home = Home::new(&model, "");
    write_plan(&home, "", "- [ ] a: hang on\n");
    let crab = InProcess::at(&home, "2027-01-04T10:00:00Z");
    crab.serve();
    eventually("it began", || !asked_for(&model, "hang on").is_empty());
    let is_at_work = || home.events("ended").is_empty();
    std::fs::remove_file(home.workspace().join("plans/Heat.md")).unwrap();
    // The second reminder comes after the plans have been looked at.
    for name in ["One", "Two"] {
        home.write(&format!("reminders/{name}.md"), "---\nat: 2027-01-04T10:00\n---\n");
        assert_eq!(crate::reminders::next_word(&crab), format!("Reminder: {name}"));
    }
    assert!(is_at_work());
    eventually("it was stopped", || {
        crab.pass_minutes(1);
        !is_at_work()
    });
}
