//! Seeing why crab believes a thing, and correcting it.

use serde_json::json;

use crate::support::page::{self, *};
use crate::support::*;

const PEANUTS: &str = "memory/facts/Ana is allergic to peanuts.md";

fn learned() -> (Model, Home, Visitor) {
    let items = [item("fact", "my sister Ana is allergic to peanuts", "Ana is allergic to peanuts.")];
    let model =
        Model::start(move |asked| if asked.wants("items") { Answer::items(items.clone()) } else { obedient(asked) });
    let home = page::home(&model, "", "");
    home.chat("hello\nBy the way, my sister Ana is allergic to peanuts.\n").ok();
    let visitor = Visitor::of(&home);
    (model, home, visitor)
}

fn listed(visitor: &Visitor, query: &str) -> Vec<String> {
    visitor.get(&format!("/memory?{query}")).is(200).texts(".rows .lead")
}

fn edit(visitor: &Visitor, path: &str, text: &str) -> Got {
    let version = visitor.get(&format!("/note/edit?path={path}")).attribute("[name=version]", "value");
    visitor.post("/note/edit", &[("path", path), ("version", &version), ("text", text)])
}

fn undo(visitor: &Visitor, done: Got) {
    let undo = &done.is(200).json()["undo"];
    let [path, body] = [0, 1].map(|at| undo[at].as_str().unwrap().to_owned());
    visitor.bare("POST", &path, &[("cookie", &visitor.cookie)], body).is(200);
}

#[test]
fn an_answer_leads_to_its_memories_and_they_to_the_owners_words() {
    let (_model, home, visitor) = learned();
    let chat = visitor.say(&home, "Can Ana eat this peanut cake?");
    let given = visitor.get(&chat.attribute(".given", "data-load"));
    assert_eq!(given.texts(".lead")[0], "Ana is allergic to peanuts.");
    let said = visitor.get(&given.attribute("a.quote", "href"));
    assert_eq!(said.texts("#found .words"), ["By the way, my sister Ana is allergic to peanuts."]);
    assert_eq!(said.texts("section .lead"), ["Ana is allergic to peanuts."]);
    let note = visitor.get(&given.attribute("a.lead", "href"));
    assert_eq!(note.texts("mark"), ["my sister Ana is allergic to peanuts"]);
    let obsidian = "obsidian://open?vault=workspace&file=memory%2Ffacts%2FAna%20is%20allergic%20to%20peanuts.md";
    assert_eq!(note.attribute("a[href^=obsidian]", "href"), obsidian);
    assert!(visitor.get("/journal").texts(".entry")[0].contains("They talked."));

    visitor.say(&home, "/new");
    let searched = visitor.say(&home, &order("search_memory", json!({ "query": "allergic", "kind": "fact" })));
    let given = visitor.get(&searched.attribute(".given", "data-load"));
    assert!(given.texts(".label").contains(&"Found by a search".into()) && given.text.contains("You said"));
}

#[test]
fn memory_is_browsed_by_kind_person_and_date() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let (old, new) = ("Ana lives in Lisbon", "Ana lives in Porto");
    let retired = format!("status: superseded\nvalid_until: 2025-06-01\nsuperseded_by: \"[[{new}]]\"");
    home.write(&format!("memory/facts/{old}.md"), format!("---\ncreated: 2024-01-01\n{retired}\n---\n{old}"));
    home.write(
        &format!("memory/facts/{new}.md"),
        format!("---\ncreated: 2025-06-01\nsupersedes: [\"[[{old}]]\"]\n---\n{new}"),
    );
    home.write("memory/goals/Run a marathon.md", "---\ncreated: 2025-07-01\n---\nRun a marathon");
    home.write("memory/facts/Owns a canoe.md", "---\nstatus: proposed\ncreated: 2025-01-01\n---\nOwns a canoe");
    (0..40).for_each(|at| {
        home.write(&format!("memory/decisions/Chose {at}.md"), format!("---\ncreated: 2025-01-01\n---\nChose {at}"))
    });
    let visitor = Visitor::of(&home);
    assert_eq!(listed(&visitor, "")[..2], ["Run a marathon", new]);
    assert_eq!([listed(&visitor, "").len(), listed(&visitor, "skip=30").len()], [30, 12]);
    assert_eq!(listed(&visitor, "q=&kind=goal&as_of="), ["Run a marathon"]);
    assert_eq!(listed(&visitor, "person=Ana"), [new]);
    assert_eq!(listed(&visitor, "as_of=2024-05-01"), [old]);
    assert_eq!(listed(&visitor, "q=where+does+Ana+live&as_of=2024-05-01"), [old]);
    assert_eq!(visitor.get(&format!("/note?name={new}")).texts(".timeline .label"), ["This note", "It replaced"]);
    assert_eq!(visitor.get(&format!("/note?name={old}")).texts(".timeline a"), [new]);
    visitor.get("/memory?as_of=soon").is(400);

    assert!(
        visitor.get("/review").texts(".lead")[0].starts_with("Owns a canoe") && listed(&visitor, "q=canoe").is_empty()
    );
    undo(&visitor, visitor.post("/review", &[("path", "memory/facts/Owns a canoe.md"), ("accept", "false")]));
    visitor.post("/review", &[("path", "memory/facts/Owns a canoe.md"), ("accept", "true")]).is(200);
    assert_eq!(listed(&visitor, "q=canoe"), ["Owns a canoe"]);
}

#[test]
fn an_edit_keeps_all_else_and_gives_way_to_another() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let (path, before) =
        ("people/Rui.md", "---\r\n# mine\r\nrelation: friend\r\n---\r\n\r\nTall.\r\nLikes jazz.\r\nLikes jazz.\r\n");
    home.write(path, before);
    let visitor = Visitor::of(&home);
    for text in
        ["Tall.\nLikes jazz.", "Tall.\nLikes jazz.\nLikes jazz.\nLikes jazz.", "Short.\r\n\r\nLikes fado.", "Tall."]
    {
        let done = edit(&visitor, path, text);
        let expected =
            before.replace("Tall.\r\nLikes jazz.\r\nLikes jazz.", &text.replace('\r', "").replace('\n', "\r\n"));
        assert_eq!(home.read(path), expected);
        undo(&visitor, done);
        assert_eq!(home.read(path), before);
    }
    home.write(path, "Dear Bob,\nThe text.\nRegards\n");
    undo(&visitor, edit(&visitor, path, "The text."));
    assert_eq!(home.read(path), "Dear Bob,\nThe text.\nRegards\n");
    assert!(edit(&visitor, path, "Dear Bob,\nThe text.\nRegards").is(200).json()["undo"].is_null());
    home.write(path, "Key: [secret removed]");
    edit(&visitor, path, &format!("Key: sk-ant-api03-{}", "a1B2".repeat(10))).is(422);
    let version = visitor.get(&format!("/note/edit?path={path}")).attribute("[name=version]", "value");
    home.write(path, "Saved in Obsidian");
    let refused = visitor.post("/note/edit", &[("path", path), ("version", &version), ("text", "Mine")]).is(422);
    assert!(refused.text.contains("changed since you opened it"));
    assert!(edit(&visitor, path, "His password is hunter2!x").is(422).text.contains("never kept"));
    assert_eq!(home.read(path), "Saved in Obsidian");
    for (saved, expected) in
        [("", "New"), ("---\na: b\n---", "---\na: b\n---\nNew"), ("---\na: b\n---\n", "---\na: b\n---\nNew\n")]
    {
        home.write(path, saved);
        edit(&visitor, path, "New").is(200);
        assert_eq!(home.read(path).trim_end(), expected.trim_end());
    }
}

#[test]
fn a_title_follows_its_text_unless_it_is_linked_to() {
    let (_model, home, visitor) = learned();
    let before = home.read(PEANUTS);
    let done = edit(&visitor, PEANUTS, "Ana is allergic to walnuts.");
    assert_eq!(home.files("memory"), ["memory/facts/Ana is allergic to walnuts.md"]);
    assert!(home.text_of("memory").contains("quote: my sister Ana is allergic to peanuts"));
    undo(&visitor, done);
    assert_eq!((home.files("memory").len(), home.read(PEANUTS)), (1, before));
    home.write("knowledge/Cooking.md", "Mind that [[Ana is allergic to peanuts]].");
    eventually("it was indexed", || !listed(&visitor, "kind=knowledge").is_empty());
    edit(&visitor, PEANUTS, "Ana is allergic to walnuts.").is(200);
    visitor.post("/note/pin", &[("path", PEANUTS), ("pinned", "true")]).is(200);
    assert!(home.read(PEANUTS).contains("pinned: true\n") && home.read(PEANUTS).contains("walnuts"));
    visitor.post("/undo", &[("id", &visitor.get("/changes").attribute("[name=id]", "value"))]).is(200);
    assert!(!home.read(PEANUTS).contains("pinned: true"));
}

#[test]
fn forgetting_erases_only_what_its_preview_showed() {
    let (_model, home, visitor) = learned();
    let preview = |got: Got| Got { text: got.json()["html"].as_str().unwrap().into(), ..got };
    let erase = |shown: &Got, first: usize| {
        let choice = shown.attribute("[name=choice]", "value");
        let numbers: Vec<String> = (first..=shown.texts(".choice").len()).map(|it| it.to_string()).collect();
        let fields: Vec<_> = numbers.iter().map(|number| (&**number, "on")).chain([("choice", &*choice)]).collect();
        preview(visitor.post("/forget/erase", &fields))
    };
    let shown = preview(visitor.post("/forget", &[("text", "peanuts")]));
    assert!(erase(&shown, 2).text.contains("Kept: "));
    visitor.say(&home, "I bought peanuts");
    let again = erase(&shown, 1);
    assert!(again.text.contains("more than when you looked") && home.files("memory").len() == 1);
    assert!(erase(&again, 1).text.contains("Forgotten: 1 note deleted"));
    assert_eq!(home.places_holding("peanuts"), Vec::<std::path::PathBuf>::new());
    assert!(
        ["/", "/changes", "/sessions", "/memory?kind=message"]
            .iter()
            .all(|path| !visitor.get(path).text.contains("peanuts"))
    );
}
