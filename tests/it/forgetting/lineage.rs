//! What was made from a forgotten message goes with it, though it shares no word with that.

use serde_json::json;

use super::{assert_gone, number_of};
use crate::support::*;

const TOLD: &str = "I had lunch with Ana and told her about my lupus";
/// Each stands in one thing that was made from it.
pub const RETOLD: [&str; 9] =
    ["lupus", "autoimmune", "chronic", "immune system", "diagnosis", "rheumatologist", "flare", "sunburn", "bloodwork"];

pub fn script(asked: &Asked) -> Answer {
    let is_told = asked.last().contains("lupus");
    match asked.job.as_str() {
        "chat" if asked.follows_tool() => Answer::text("An autoimmune illness is hard news."),
        "chat" if asked.words() == TOLD => Answer::Call("scratchpad", json!({ "add": "find a rheumatologist" })),
        "chat" if asked.words().starts_with("what now") => Answer::text("Watch for a flare."),
        "chat" if asked.words().starts_with("any tea") => Answer::text("Green tea, with anything autoimmune."),
        "chat" if asked.words().starts_with("what did I tell") && asked.raw.contains("immune") => {
            Answer::text("That you risk sunburn.")
        }
        "chat" if asked.words().contains("a nudge") => {
            Answer::Call("remind", json!({ "text": "Book the bloodwork", "when": "in 20 minutes" }))
        }
        "journal" if is_told => Answer::text("The owner has a chronic complaint, and keeps bees."),
        "journal" if asked.last().contains("keep bees") => Answer::text("The owner met Ana, and keeps bees."),
        "distill" if asked.wants("items") && is_told => {
            let mut fact = item("fact", "told her about my lupus", "Has a faulty immune system");
            let mut contact = item("contact", "I had lunch with Ana", "Lunch, and shared the diagnosis");
            (fact["topic"], contact["people"]) =
                (json!("preference"), json!([{ "name": "Ana", "relation": "sister" }]));
            Answer::items([fact, contact, item("fact", "I keep bees", "Keeps bees")])
        }
        _ => usual(asked),
    }
}

pub fn told(model: &Model) -> Home {
    let home = Home::new(model, "");
    home.chat(&format!("{TOLD}\nwhat now?\nI keep bees\nany tea for me?\n")).ok();
    home.say("what did I tell Ana at lunch?");
    home
}

#[track_caller]
pub fn assert_not_prompted(model: &Model, home: &Home) {
    model.forget_requests();
    home.say("what did I tell Ana at lunch about my complaint, my illness and the bees?");
    let prompt = model.last("chat").raw;
    assert!(prompt.contains("bees") && !RETOLD.iter().any(|word| prompt.contains(word)), "{prompt}");
}

#[test]
fn answers_the_journal_and_a_persons_page_go_with_the_message() {
    for with_gateway in [false, true] {
        let model = Model::start(script);
        let home = told(&model);
        assert!(model.last("chat").system().contains("faulty immune system"));
        home.say("I need a nudge about the lupus");
        let _gateway = with_gateway.then(|| home.gateway());
        let page = home.files("journal").remove(0);
        home.write(&page, home.read(&page) + "My own line.\n");
        assert!(RETOLD.iter().all(|word| !home.places_holding(word).is_empty()));

        home.run(&["memory", "forget", "lupus", "--yes"]).ok();
        assert_gone(&home, &RETOLD);
        assert_not_prompted(&model, &home);
        assert!(home.read(&page).contains("People: [[Ana]]\nThe owner met Ana, and keeps bees."));
        assert!(home.read(&page).ends_with("\nMy own line.\n") && home.read("people/Ana.md").contains("sister"));
        assert_eq!(home.files("memory"), ["memory/facts/Keeps bees.md"]);
        assert!(home.events("assistant").iter().any(|reply| reply["text"] == "Echo: I keep bees"));
        home.run(&["learn", "--again"]).ok();
        assert_gone(&home, &RETOLD);
    }
}

#[test]
fn with_no_model_the_entry_is_a_gap_until_the_next_learning() {
    let model = Model::start(script);
    let home = told(&model);
    model.script(|_| Answer::Error(401, "no key"));
    assert!(home.run(&["memory", "forget", "lupus", "--yes"]).ok().err.contains("The journal has a gap"));
    assert_gone(&home, &RETOLD);
    model.script(script);
    home.run(&["learn"]).ok();
    assert!(home.text_of("journal").contains("The owner met Ana, and keeps bees."));

    // Forgetting more clears what was written again, and a chat command calls no model.
    model.forget_requests();
    home.say("/forget keep bees");
    assert!(home.say("yes").starts_with("Forgotten") && model.all().is_empty());
    assert!(!home.text_of("journal").contains("bees"));
}

#[test]
fn an_answer_that_the_owner_keeps_stays() {
    let model = Model::start(script);
    let home = told(&model);
    let kept = number_of(&home.say("/forget lupus"), "Watch for a flare");
    home.say(&format!("/forget keep {kept}"));
    home.say("/forget yes");
    assert!(home.text_of("sessions").contains("Watch for a flare.") && home.places_holding("sunburn").is_empty());
}

#[test]
fn a_summary_and_a_subagents_work_go_too() {
    let model = Model::start(|asked| match asked.job.as_str() {
        "chat" if asked.follows_tool() => Answer::text("Started."),
        "chat" if asked.words().contains("lupus") => Answer::Call("spawn", json!({ "task": "find a rheumatologist" })),
        "subagent" => Answer::text("There is one who does bloodwork."),
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    let gateway = home.gateway();
    home.say("help me with my lupus");
    eventually("the subagent reported", || !home.events("announcement").is_empty());
    home.say("thanks for that");
    drop(gateway);
    let log = home.files("sessions/open").into_iter().find(|path| path.contains("terminal")).unwrap();
    let last = home.read(&log).lines().rfind(|line| line.contains(r#""type":"turn""#)).map(String::from).unwrap();
    let last: serde_json::Value = last.parse().unwrap();
    let summary =
        json!({ "time": last["time"], "type": "compacted", "summary": "It is chronic.", "keep_from": last["message"] });
    home.write(&log, format!("{}{summary}\n", home.read(&log)));
    home.say("and the bees?");
    assert!(model.last("chat").system().contains("chronic"));

    home.run(&["memory", "forget", "lupus", "--yes"]).ok();
    assert_gone(&home, &RETOLD);
    assert_not_prompted(&model, &home);
}

#[test]
fn a_page_and_a_birthday_that_only_that_message_gave_go_with_it() {
    let model = Model::start(|asked| {
        let about = |quote: &str, statement: &str, person| json!({ "quote": quote, "statement": statement, "kind": "fact", "people": [person] });
        match asked.wants("items") {
            true => Answer::items([
                about("Lee treats my lymphoma", "Has a tumour", json!({ "name": "Lee", "relation": "oncologist" })),
                about(
                    "born on 9 January",
                    "Rui was born on 9 January",
                    json!({ "name": "Rui", "birthday": "9 January" }),
                ),
            ]),
            false => usual(asked),
        }
    });
    let home = Home::new(&model, "");
    home.chat("Lee treats my lymphoma\nRui was born on 9 January\n").ok();
    assert!(home.text_of("people").contains("oncologist") && home.text_of("people").contains("01-09"));
    for words in ["lymphoma", "9 January"] {
        home.run(&["memory", "forget", words, "--yes"]).ok();
    }
    assert_gone(&home, &["oncologist", "tumour", "\"01-09"]);
}
