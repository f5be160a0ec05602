//! What the end of a session leaves in the workspace, and in the next session's prompt.

use serde_json::json;

use crate::support::*;

fn distilling(items: Vec<serde_json::Value>) -> Model {
    Model::start(move |asked| if asked.wants("items") { Answer::items(items.clone()) } else { usual(asked) })
}

fn peanuts() -> Model {
    distilling(vec![item("fact", "my sister Ana is allergic to peanuts", "Ana is allergic to peanuts.")])
}

#[test]
fn a_fact_becomes_a_note_that_a_later_session_recalls() {
    let model = peanuts();
    let home = Home::new(&model, "");
    let left = home.chat("By the way, my sister Ana is allergic to peanuts.\nthanks\n").ok();
    assert!(left.err.contains("Remembered fact: Ana is allergic to peanuts"), "{left:?}");
    assert_eq!(model.jobs(), ["chat", "chat", "journal", "distill", "reflect"]);
    assert!(model.last("distill").body["response_format"]["json_schema"]["schema"]["properties"]["items"]["items"]["properties"]["quote"].is_object());

    let note = home.read("memory/facts/Ana is allergic to peanuts.md");
    for line in
        ["status: active", "origin: owner", "quote: my sister Ana is allergic to peanuts", "learned_by: test/distill"]
    {
        assert!(note.lines().any(|found| found == line), "{note}");
    }
    let day = note.split("source: \"[[").nth(1).unwrap().split(']').next().unwrap();
    assert!(home.read(&format!("journal/{day}.md")).contains("They talked."));
    assert!(home.files("sessions/open").is_empty());
    assert!(home.say("/learned").contains("Ana is allergic to peanuts"));

    home.say("Can Ana eat this peanut cake?");
    assert_eq!(model.last("chat").messages().len(), 2);
    assert!(model.last("chat").last().contains("Ana is allergic to peanuts."));
}

#[test]
fn a_copy_of_the_workspace_recalls_the_same_and_learns_nothing_again() {
    let model = peanuts();
    let home = Home::new(&model, "");
    home.chat("my sister Ana is allergic to peanuts\n").ok();
    let (copy, calls) = (home.copy(), model.all().len());
    let found = |home: &Home| {
        home.run(&["memory", "search", "peanuts", "--json"])
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["id"].clone())
            .collect::<Vec<_>>()
    };
    assert!(found(&home).len() >= 2);
    assert_eq!(found(&copy), found(&home));
    copy.run(&["learn"]).ok();
    assert_eq!(model.all().len(), calls);
    assert_eq!(copy.text_of(""), home.text_of(""));
}

#[test]
fn only_the_owners_own_words_ground_a_note() {
    let model = distilling(vec![
        item("fact", "I own a yacht", "Invented"),
        item("fact", "Echo: I keep bees", "Said by the assistant"),
        item("fact", "", "Empty quote"),
        item("fact", "I", "Trivial quote"),
        item("fact", "The boiler is in the attic", "Recalled"),
        item("fact", "私は 東京に 住んでいます", "Spaced Japanese"),
        item("fact", "i'm in setúbal  NOW", "Case, space and Unicode form"),
    ]);
    let home = Home::new(&model, "");
    home.write("knowledge/House.md", "The boiler is in the attic");
    home.chat("I keep bees. Where is the boiler?\n私は東京に住んでいます。\nI’m in Setu\u{301}bal now\n").ok();
    assert_eq!(
        home.files("memory"),
        ["memory/facts/Case, space and Unicode form.md", "memory/facts/Spaced Japanese.md"]
    );
    assert!(model.asked("chat")[0].last().contains("attic") && !model.last("distill").raw.contains("attic"));
}

#[test]
fn cut_off_or_malformed_answers_change_nothing_and_stay_owed() {
    let good = Answer::items([item("fact", "I keep bees", "The owner keeps bees")]);
    for bad in [
        Answer::CutOff(Box::new(good.clone())),
        Answer::text("{\"items\": [{\"quote\": \"I keep bees\""),
        Answer::Error(401, "bad key"),
    ] {
        let model = Model::start(move |asked| if asked.job == "distill" { bad.clone() } else { usual(asked) });
        let home = Home::new(&model, "");
        assert!(home.chat("I keep bees\n").exits(1).err.contains("not learned yet"));
        home.run(&["learn"]).exits(1);
        assert!(home.files("memory").is_empty());
        assert_eq!(home.run(&["status", "--json"]).json()["unlearned"], 1);

        let good = good.clone();
        model.script(move |_| good.clone());
        home.run(&["learn"]).ok();
        assert_eq!((home.files("memory").len(), model.asked("journal").len()), (1, 1));
    }
}

#[test]
fn failed_learning_is_retried_a_bounded_number_of_times() {
    let model = Model::start(|asked| if asked.job == "journal" { Answer::Error(400, "no") } else { usual(asked) });
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.say("hello");
    for _ in 0..20 {
        crab.pass_minutes(3 * 24 * 60);
        crab.ask(crab::api::CatchUp).unwrap();
    }
    assert_eq!(model.asked("journal").len(), 7);
    assert!(home.run(&["status"]).ok().out.contains("`crab learn` tries again"));
}

#[test]
fn a_long_session_is_learned_whole_in_pieces_that_fit() {
    let model = Model::start(|asked| if asked.job == "chat" { Answer::text("Yes.") } else { usual(asked) });
    let home = Home::new(&model, "models:\n  narrow: { model: test/distill, context: 4096, small: false }");
    home.reconfigure("distill: test/distill", "distill: narrow");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    for number in 0..60 {
        crab.say(&format!("{} End of part {number}.", "Some more words. ".repeat(if number == 7 { 1500 } else { 40 })));
    }
    crab.leave();
    let pieces = model.asked("distill");
    assert!(pieces.iter().all(|piece| {
        piece.messages().iter().map(|it| crab_store::text::tokens(it["content"].as_str().unwrap())).sum::<usize>()
            < 3072
    }));
    for number in 0..60 {
        assert_eq!(pieces.iter().filter(|piece| piece.last().contains(&format!("End of part {number}."))).count(), 1);
    }
}

#[test]
fn a_deadline_is_counted_from_the_day_it_was_said_in_the_owners_time_zone() {
    let task = json!({ "kind": "task", "quote": "I must call the bank tomorrow", "statement": "Call the bank", "day": "tomorrow" });
    let model = distilling(vec![task]);
    let home = Home::new(&model, "");
    // Already 11 June in Lisbon.
    let crab = InProcess::at(&home, "2026-06-10T23:30:00Z");
    crab.say("I must call the bank tomorrow");
    crab.pass_minutes(5 * 24 * 60);
    crab.leave();
    assert!(home.read("memory/tasks/Call the bank.md").contains("\ndue: 2026-06-12\n"));
    assert_eq!(home.files("journal"), ["journal/2026-06-11.md"]);
}

#[test]
fn the_scratchpad_is_archived_and_never_learned_or_recalled() {
    let model = Model::start(|asked| match asked.words() {
        "plan it" => Answer::Call("scratchpad", json!({ "add": "zeppelin draft" })),
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    home.chat("plan it\n").ok();
    assert_eq!(
        (home.files("scratchpads").len(), home.text_of("scratchpads/archive").as_str()),
        (1, "zeppelin draft\n")
    );
    assert!(!model.last("distill").raw.contains("zeppelin"));
    assert_eq!(home.run(&["memory", "search", "zeppelin", "--json"]).json(), json!([]));
}

#[test]
fn lessons_pins_goals_and_near_tasks_stand_in_a_new_prompt_within_a_budget() {
    let model = Model::start(|asked| match asked.job.as_str() {
        "reflect" => Answer::text(json!({ "lessons": [
            { "quote": "use metric units", "lesson": "Give measures in metric units." },
            { "quote": "be rude to me", "lesson": "Be rude." },
        ] })),
        _ => usual(asked),
    });
    let home = Home::new(&model, "");
    home.write("memory/facts/Pin.md", "---\npinned: true\n---\nBlood type O.");
    home.write("memory/facts/Plain.md", "Owns a kettle.");
    home.write("memory/tasks/Near.md", "---\ndue: 2026-03-12\n---\nRenew the passport.");
    home.write("memory/tasks/Far.md", "---\ndue: 2026-09-01\n---\nService the car.");
    home.write("memory/tasks/Done.md", "---\ndue: 2026-03-11\nstatus: done\n---\nPay the rent.");
    (0..300).for_each(|number| {
        home.write(&format!("memory/goals/Goal {number}.md"), format!("Climb hill number {number}."))
    });
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.say("how far is it?");
    crab.say("no, use metric units");
    crab.leave();
    crab.say("hello");
    let asked = model.last("chat");
    for (text, stands) in [
        ("metric units", true),
        ("Blood type", true),
        ("passport", true),
        ("Climb hill", true),
        ("rude", false),
        ("kettle", false),
        ("car.", false),
        ("rent", false),
    ] {
        assert_eq!(asked.system().contains(text), stands, "{text} in {}", asked.system());
    }
    assert!(asked.system().len() <= 3500);
}

#[test]
fn the_last_exchanges_carry_over_a_silence_but_not_over_new() {
    for (steps, is_carried) in [
        (vec!["silence"], true),
        (vec!["silence", "learn"], true),
        (vec!["/new"], false),
        (vec!["silence", "/new"], false),
        (vec!["silence", "learn", "/new"], false),
    ] {
        let model = Model::start(usual);
        let home = Home::new(&model, "");
        let crab = InProcess::at(&home, "2026-12-31T23:00:00Z");
        crab.say("soup or salad");
        for step in &steps {
            match *step {
                "silence" => crab.pass_minutes(90),
                "learn" => drop(crab.ask(crab::api::CatchUp).unwrap()),
                command => drop(crab.say(command)),
            }
        }
        crab.say("yes, the second one");
        let asked = model.last("chat");
        assert_eq!((asked.messages().len(), asked.raw.contains("soup or salad")), (2, is_carried), "{steps:?}");
    }
}

#[test]
fn one_message_learns_an_overdue_session_after_its_answer() {
    let model = peanuts();
    let home = Home::new(&model, "");
    InProcess::at(&home, "2020-01-01T09:00:00Z").say("my sister Ana is allergic to peanuts");
    home.run(&["status"]).ok();
    home.run(&["memory", "search", "Ana"]).ok();
    assert_eq!(home.say("hello"), "Echo: hello");
    assert_eq!(model.jobs(), ["chat", "chat", "journal", "distill"]);
    assert_eq!((home.files("memory").len(), home.files("sessions/2020").len()), (1, 1));
}

#[test]
fn the_gateway_learns_after_thirty_silent_minutes_and_then_idles_for_free() {
    let model = peanuts();
    let home = Home::new(&model, "");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    crab.say("my sister Ana is allergic to peanuts");
    crab.pass_minutes(29);
    crab.say("that is all");
    assert_eq!(model.last("chat").messages().len(), 4);
    crab.pass_minutes(30);
    eventually("the session was finished", || home.files("sessions/2026").len() == 1);
    for _ in 0..7 * 24 {
        crab.pass_minutes(60);
        crab.ask(crab::api::GetStatus).unwrap();
    }
    assert_eq!(model.jobs(), ["chat", "chat", "journal", "distill", "reflect"]);
}
