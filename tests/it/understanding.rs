//! What code makes of a model's reading of the owner's words, and what it never makes of them by itself.

use serde_json::{Value, json};

use crate::support::nostr::{NIP17, Relay, listening, paired};
use crate::support::*;

/// A Monday.
const JANUARY: &str = "2027-01-04T10:00:00Z";

/// Learns those of `items` whose quote it is shown, and judges pairs by `rules`. It obeys orders in a chat.
fn reading(items: Vec<Value>, rules: &'static [(&'static str, &'static str, &'static str)]) -> Model {
    Model::start(move |asked| match () {
        () if asked.wants("items") => {
            Answer::items(items.iter().filter(|it| asked.last().contains(it["quote"].as_str().unwrap())).cloned())
        }
        () if asked.wants("verdicts") => Answer::verdicts(asked, rules),
        () if asked.wants("is_future") && asked.last().contains("1 March") => {
            Answer::text(json!({ "is_future": true, "day": "1 March" }))
        }
        () if asked.wants("is_future") && asked.last().contains("About: Send the report") => {
            Answer::text(json!({ "is_future": true, "day": "Friday" }))
        }
        () => obedient(asked),
    })
}

fn fact(quote: &str, statement: &str, topic: &str) -> Value {
    json!({ "quote": quote, "statement": statement, "kind": "fact", "topic": topic })
}

fn sessions(home: &Home, messages: &[&str]) -> InProcess {
    let crab = InProcess::at(home, JANUARY);
    for message in messages {
        crab.say(message);
        crab.leave();
        crab.pass_minutes(5);
    }
    crab
}

#[test]
fn no_year_or_date_is_guessed_by_code_or_taken_from_a_model() {
    let model = reading(vec![fact("born on 3 May", "Was born on 2027-05-03", "other")], &[]);
    let home = Home::new(&model, "");
    sessions(&home, &["I was born on 3 May", "/remember Friday is my day off"]);
    home.run(&["memory", "add", "We married on 9 June"]).ok();
    for words in ["I was born on 3 May", "Friday is my day off", "We married on 9 June"] {
        assert!(home.read(&format!("memory/facts/{words}.md")).ends_with(&format!("---\n{words}\n")));
    }
}

#[test]
fn only_the_models_verdict_replaces_a_note_or_ends_a_task() {
    let items = vec![
        fact("I live in Lisbon", "Lives in Lisbon", "place"),
        fact("I moved to Linux", "Moved to Linux", "place"),
        item("task", "I must renew the passport", "Renew the passport"),
        item("done", "I failed to renew the passport", "Renewed the passport"),
    ];
    let model = reading(items, &[("passport", "failed", "open")]);
    let home = Home::new(&model, "");
    sessions(
        &home,
        &["I live in Lisbon", "I moved to Linux", "I must renew the passport", "I failed to renew the passport"],
    );
    assert_eq!(home.text_of("memory").matches("status: active").count(), 3);
    assert_eq!(model.all().iter().filter(|asked| asked.wants("verdicts")).count(), 2);
}

#[test]
fn a_note_and_a_task_stay_unless_a_second_opinion_agrees() {
    let model = Model::start(|asked| match () {
        () if asked.wants("items") => Answer::items([
            fact("Rui plays football", "Rui plays football", "other"),
            item("done", "I failed the test", "Took the test"),
        ]),
        () if asked.wants("still_to_do") => Answer::text(json!({ "still_to_do": true })),
        () if asked.wants("verdicts") => {
            Answer::verdicts(asked, &[("cello", "football", "replaces"), ("test", "test", "done")])
        }
        () if asked.wants("old_note") => Answer::text(json!({ "old_note": "still true" })),
        () => usual(asked),
    });
    let home = Home::new(&model, "");
    home.write("memory/tasks/Pass the test.md", "---\nstatus: active\ncreated: 2026-01-01\n---\n");
    sessions(&home, &["/remember Rui plays the cello", "Rui plays football. I failed the test"]);
    assert_eq!(home.text_of("memory").matches("status: active").count(), 3);
    assert!(["old_note", "still_to_do"].iter().all(|key| model.all().iter().any(|asked| asked.wants(key))));
}

#[test]
fn each_task_has_its_own_date_or_none() {
    let task = |statement: &str, day: Value| json!({ "quote": "Send the report", "statement": statement, "kind": "task", "day": day });
    let items =
        vec![task("Report", "Friday".into()), task("Passport", "this month".into()), task("Bike", "some day".into())];
    let model = reading(items, &[]);
    let home = Home::new(&model, "");
    let crab =
        sessions(&home, &["Send the report by Friday, renew the passport this month, and some day fix the bike"]);
    assert_eq!(crab.say("/tasks"), "- Report (due 2027-01-08)\n- Passport (due 2027-01-31)\n- Bike");
}

#[test]
fn tasks_are_there_at_once_can_be_moved_and_are_not_learned_twice() {
    let model = reading(
        vec![item("task", "pay the rent by Friday", "Pay rent"), fact("I am a nurse", "Is a nurse", "work")],
        &[],
    );
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, JANUARY);
    let add = json!({ "add": [{ "text": "Pay the rent", "due": "Friday" }, { "text": "Oil the gate" }] });
    crab.say(&format!("I am a nurse and must pay the rent by Friday and oil the gate. {}", order("task", add)));
    assert_eq!(crab.say("/tasks"), "- Pay the rent (due 2027-01-08)\n- Oil the gate");
    assert!(home.read("memory/tasks/Oil the gate.md").contains("quote: I am a nurse and must pay"));
    crab.say(&order("task", json!({ "move": "oil the gate", "due": "tomorrow" })));
    crab.leave();
    assert_eq!(crab.say("/tasks"), "- Oil the gate (due 2027-01-05)\n- Pay the rent (due 2027-01-08)");
    assert_eq!(home.files("memory/facts"), ["memory/facts/Is a nurse.md"]);
}

#[test]
fn namesakes_are_two_people_and_a_birthday_has_no_year_unless_it_was_said() {
    let about = |quote: &str, name: &str, relation: &str, day: &str| json!({ "quote": quote, "statement": quote, "kind": "fact", "people": [{ "name": name, "relation": relation, "birthday": day }] });
    let items = vec![
        about("Su cumpleaños es el 9 de enero", "Ana", "wife", "9 January 2027"),
        about("Ana Costa was born on 29 February 1980", "Ana Costa", "dentist", "29 February 1980"),
        about("Rui turns 7 soon", "Rui", "son", "3 March"),
    ];
    let model = reading(items, &[("cumpleaños", "Ana Costa", "replaces")]);
    let home = Home::new(&model, "");
    sessions(
        &home,
        &[
            "Mi mujer se llama Ana. Su cumpleaños es el 9 de enero",
            "My dentist Ana Costa was born on 29 February 1980",
            "Rui turns 7 soon",
        ],
    );
    assert_eq!(home.files("people"), ["people/Ana Costa.md", "people/Ana.md", "people/Rui.md"]);
    assert!(home.read("people/Ana.md").replace('"', "").contains("birthday: 01-09\n"));
    assert!(home.read("people/Ana Costa.md").contains("1980-02-29"));
    assert!(!home.read("people/Rui.md").contains("birthday") && !home.text_of("memory").contains("superseded"));
}

#[test]
fn a_change_that_is_told_ahead_holds_from_its_day_and_the_profile_follows() {
    let items = vec![
        fact("I am a nurse", "Is a nurse", "work"),
        fact("at Mill Clinic", "Works at Mill Clinic", "work"),
        fact("I start at Harbour", "Works at Harbour", "work"),
    ];
    let model = reading(items, &[("Mill", "Harbour", "replaces")]);
    let home = Home::new(&model, "");
    home.write("USER.md", "Call me Sam.");
    let crab = sessions(&home, &["I am a nurse at Mill Clinic", "I start at Harbour on 1 March"]);
    crab.say("write a short bio for me");
    let system = model.last("chat").system().to_owned();
    for line in [
        "Call me Sam.",
        "- Is a nurse",
        "- Works at Mill Clinic (until 2027-03-01)",
        "- Works at Harbour (from 2027-03-01)",
    ] {
        assert!(system.contains(line), "{system}");
    }
    assert!(home.read("memory/facts/Works at Mill Clinic.md").contains("status: active"));

    crab.leave();
    crab.pass_minutes(56 * 24 * 60);
    crab.say("hello");
    assert!(home.read("memory/facts/Works at Mill Clinic.md").contains("status: superseded"));
    assert!(!model.last("chat").system().contains("Mill") && model.last("chat").system().contains("Is a nurse"));
    assert_eq!(crab.say("/profile"), "- Is a nurse\n- Works at Harbour (from 2027-03-01)");
    assert_eq!(home.read("USER.md"), "Call me Sam.");
}

#[test]
fn what_does_not_fit_the_prompt_is_told_once_and_can_be_found() {
    let model = Model::start(usual);
    let home = Home::new(&model, "models: { narrow: { model: test/chat, context: 4096 } }");
    home.reconfigure("chat: test/chat", "chat: narrow");
    home.write("USER.md", "I like long walks by the sea. ".repeat(60) + "\n\nMy canary is called Zorro.");
    for number in 0..40 {
        home.write(
            &format!("memory/facts/Pin {number}.md"),
            format!("---\npinned: true\n---\nShelf {number} holds the blue folders."),
        );
    }
    let crab = InProcess::at(&home, JANUARY);
    let first = crab.say("what is my canary called?");
    assert!(first.contains("the end of USER.md") && first.contains("standing notes"), "{first}");
    assert!(!model.last("chat").system().contains("Zorro") && model.last("chat").last().contains("Zorro"));
    assert!(crab.say("/search canary").contains("Zorro"));
    crab.leave();
    assert_eq!(crab.say("hello"), "Echo: hello");
}

#[test]
fn a_list_is_one_list_with_or_without_the_word() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("lists/Shopping.md", "- [x] tea\n");
    for (name, item) in [("Shopping list", "jam"), ("shopping", "rice"), ("Christmas shopping", "socks")] {
        home.call("checklist", json!({ "name": name, "add": [item] }));
    }
    assert_eq!(home.say("/list"), "- Christmas shopping (1 item)\n- Shopping (2 items)");
    assert_eq!(home.say("/list shopping list"), "Shopping:\n- jam\n- rice");
}

#[test]
fn memory_is_questioned_undone_and_forgotten_by_talking() {
    let model = reading(vec![fact("walnuts make me ill", "Is allergic to walnuts", "other")], &[]);
    let home = Home::new(&model, "");
    let crab = sessions(&home, &["walnuts make me ill"]);
    let reason = "- Is allergic to walnuts: you said on 2027-01-04 “walnuts make me ill”";
    assert_eq!(crab.say("/why walnuts"), reason);
    assert!(crab.say(&order("why", json!({ "about": "allergic" }))).contains(reason));

    assert!(crab.say(&order("undo", json!({}))).contains("I have changed nothing just now"));
    crab.say("/remember The shed is locked");
    assert!(crab.say(&order("undo", json!({ "again": 1 }))).contains("Undid “Remembered fact: The shed is locked”"));
    crab.say(&order("remind", json!({ "text": "Tea", "when": "in 20 minutes" })));
    assert!(crab.say(&order("undo", json!({ "again": 2 }))).contains("Cancelled: Tea"));

    let preview = crab.say(&order("forget", json!({ "about": "my walnut allergy" })));
    assert!(
        preview.contains("1. memory/facts/Is allergic to walnuts.md") && home.files("memory").len() == 1,
        "{preview}"
    );
    assert!(crab.say("Yes").starts_with("Forgotten: 1 note deleted"));
    assert!(home.places_holding("walnuts make me ill").is_empty());
    assert!(home.places_holding("walnut allergy").is_empty() && !crab.say("yes").contains("Forgotten"));
}

#[test]
fn an_answer_is_read_whatever_stands_around_its_json() {
    let json = json!({ "items": [item("fact", "I keep bees", "Keeps bees")] });
    for text in [format!("Here is {{the}} list:\n{json}"), format!("```json\n{json}\n```\nAnything else?")] {
        let model = Model::start(move |asked| if asked.wants("items") { Answer::text(&text) } else { usual(asked) });
        let home = Home::new(&model, "");
        home.chat("I keep bees\n").ok();
        assert_eq!((home.files("memory").len(), model.asked("distill").len()), (1, 1));
    }
}

#[test]
fn the_phone_is_told_what_was_learned_unless_that_is_turned_off() {
    for is_told in [true, false] {
        let (model, relay) = (reading(vec![fact("I keep bees", "Keeps bees", "other")], &[]), Relay::start());
        let (home, phone) = paired(&model, &[&relay]);
        home.reconfigure("channels:", &format!("memory: {{ tell: {is_told} }}\nchannels:"));
        let _gateway = listening(&home);
        phone.send(&relay, NIP17, "I keep bees");
        phone.expect(&relay, "Saw: I keep bees");
        phone.send(&relay, NIP17, "/new");
        eventually("the session was finished", || {
            home.files("memory").len() == 1 && home.files("sessions/open").is_empty()
        });
        let told = phone.texts(&relay).into_iter().filter(|text| text.starts_with("Remembered fact: Keeps bees"));
        assert_eq!(told.count(), usize::from(is_told));
    }
}

#[test]
fn doctor_finds_what_rules_of_thumb_damaged_and_learning_again_mends_it_undoably() {
    let model = reading(Vec::new(), &[("Mill", "Harbour", "replaces")]);
    let home = Home::new(&model, "");
    let note = |path: &str, properties: &str, body: &str| {
        home.write(&format!("memory/{path}.md"), format!("---\ncreated: 2026-12-28\n{properties}\n---\n{body}\n"))
    };
    note("facts/Born on 2026-05-03", "id: n1\nquote: I was born on 3 May", "Born on 2026-05-03.");
    note("facts/2027-01-01 is my day off", "id: n2", "Friday (2027-01-01) is my day off");
    note("facts/Wedding", "quote: we married on 9 June", "Married on 1999-06-09.");
    note("facts/Flight", "quote: I fly tomorrow", "Flies on 2026-12-29.");
    for (old, new) in [("I live in Lisbon", "I moved to Linux"), ("I work at Mill", "I work at Harbour")] {
        note(&format!("facts/{old}"), &format!("status: superseded\nsuperseded_by: \"[[{new}]]\""), old);
        note(&format!("facts/{new}"), &format!("quote: {new}\nlearned_by: rules\nsupersedes:\n  - \"[[{old}]]\""), new);
    }
    for task in ["Send the report", "Fix the bike"] {
        note(&format!("tasks/{task}"), &format!("due: 2027-01-01\nquote: {task}\nsession: s\nmessage: m"), task);
    }
    let doubts = || {
        let findings: Value = serde_json::from_str(&home.run(&["doctor", "--json"]).out).unwrap();
        findings.to_string().matches("crab learn --again").count()
    };
    let before = (home.files("memory"), home.text_of("memory").len());
    assert_eq!(doubts(), 6);
    home.run(&["pause"]).ok();
    model.forget_requests();
    home.run(&["learn", "--again"]).exits(1);
    assert_eq!((model.all().len(), doubts()), (0, 6));
    home.run(&["resume"]).ok();

    let told = home.run(&["learn", "--again"]).ok().err;
    assert_eq!(doubts(), 0, "{told}");
    assert!(home.read("memory/facts/Born on 3 May.md").ends_with("\nBorn on 3 May.\n"));
    assert!(home.read("memory/facts/Friday is my day off.md").ends_with("\nFriday is my day off\n"));
    assert!(home.read("memory/facts/I live in Lisbon.md").contains("status: active"));
    assert!(home.read("memory/facts/I work at Mill.md").contains("status: superseded"));
    assert_eq!(home.say("/tasks"), "- Send the report (due 2027-01-01)\n- Fix the bike");

    home.run(&["memory", "undo"]).ok();
    assert_eq!(((home.files("memory"), home.text_of("memory").len()), doubts()), (before, 6));
}
