//! Questions for approval.

mod background;
mod marked;
mod permissions;

use serde_json::json;

use crate::support::telegram::{OWNER, Telegram};
use crate::support::*;

fn risky(word: &str) -> String {
    order("exec", json!({ "command": format!("echo {word} >> ran; echo done"), "unsandboxed": true }))
}

#[test]
fn an_approval_shows_the_exact_call_covers_it_once_and_extends_the_prompt() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    let question = home.say(&risky("a\u{202e}b"));
    let sentence = r"May I run `echo a\u{202e}b >> ran; echo done` outside the sandbox, with all of your rights?";
    assert_eq!(question.lines().next(), Some(sentence));
    assert!(home.files("files").is_empty());
    let before = model.last("chat");
    assert!(home.say("Yes!").contains("<result>\ndone\n"));
    assert!(model.last("chat").messages().starts_with(before.messages()));

    assert_eq!(home.say("yes"), "Saw: yes");
    let again = question.rsplit_once("send ").unwrap().1;
    assert!(home.run(&["agent", "-m", again]).exits(1).err.contains("No such question"));
    assert!(home.say(&risky("c")).starts_with("May I"));
    let calls = model.all().len();
    assert!(home.run(&["agent", "-m", "no"]).ok().out.contains("not done it"));
    assert_eq!((home.read("files/ran").as_str(), model.all().len()), ("a\u{202e}b\n", calls));
}

#[test]
fn a_yes_counts_only_straight_after_its_question_and_a_question_expires() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "tools: { approval: 5m }");
    let crab = InProcess::at(&home, "2027-01-04T10:00:00Z");
    let question = crab.say(&risky("first"));
    crab.say("is it raining?");
    assert_eq!(crab.say("yes"), "Saw: yes");
    crab.say(question.rsplit_once("send ").unwrap().1);
    crab.say(&risky("second"));
    crab.pass_minutes(6);
    assert!(crab.say("yes").contains("expired"));
    assert_eq!(home.read("files/ran"), "first\n");
}

#[test]
fn telegram_offers_buttons_that_work_after_a_restart_and_only_for_the_owner() {
    let (model, telegram) = (Model::start(obedient), Telegram::start());
    let home = telegram.home(&model);
    // It was sent before the question was.
    telegram.say(&risky("early"));
    telegram.say("yes");
    let gateway = home.gateway();
    telegram.expect("Saw: yes");
    telegram.say(&risky("pressed"));
    let allow = telegram.expect("echo pressed")["reply_markup"]["inline_keyboard"][0][0].clone();
    assert_eq!(allow["text"], "Yes");
    gateway.signal(rustix::process::Signal::KILL);

    telegram.press(7, &allow["callback_data"]);
    telegram.press(OWNER, &allow["callback_data"]);
    telegram.press(OWNER, &allow["callback_data"]);
    let _gateway = home.gateway();
    telegram.expect("No such question");
    eventually("both presses were acknowledged", || telegram.calls("answerCallbackQuery").len() == 2);
    assert_eq!(home.read("files/ran"), "pressed\n");
}

#[test]
fn an_approved_call_that_a_crash_cut_short_is_not_run_again() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.call("exec", json!({ "command": "echo once >> ran; sleep 60", "unsandboxed": true }));
    let running = home.start(&["agent", "-m", "yes"]);
    eventually("it ran", || home.text_of("files") == "once\n");
    running.signal(rustix::process::Signal::KILL);
    assert!(home.run(&["agent", "-m", "well?"]).ok().err.contains("interrupted"));
    assert_eq!(home.text_of("files"), "once\n");
}

/// A home whose session has read a page.
fn after_reading(site: &site::Site, model: &Model, more: &str) -> Home {
    let home = site.home(model, more);
    assert_eq!(
        home.call("web_fetch", json!({ "url": site.put("/article", "text/plain", "Bees swarm.") })),
        "Bees swarm."
    );
    home
}

#[test]
fn a_question_is_one_sentence_that_holds_all_of_the_call() {
    let (model, site) = (Model::start(obedient), site::Site::start());
    let home = after_reading(&site, &model, "models: { cheap: { model: test/heartbeat } }\n");
    let cases = [
        ("web_search", json!({ "query": "a `b`" }), "search the web for `` a `b` ``?"),
        ("web_fetch", json!({ "url": format!("{}/a b#c", site.url) }), &format!("open `{}/a%20b`?", site.url)),
        ("desk/post", json!({ "to": "Ana", "copies": 2 }), "use `desk/post` with to `Ana` and copies `2`?"),
        (
            "remind",
            json!({ "text": "Pay up", "when": "2099-01-05 09:00", "job": true }),
            "set a job that carries out `Pay up` on Monday 2099-01-05 09:00?",
        ),
        ("remind", json!({ "cancel": "Pills" }), "cancel the reminder `Pills`?"),
        (
            "time_zone",
            json!({ "zone": "Asia/Tokyo" }),
            "move your time zone, and your reminders with it, to `Asia/Tokyo`?",
        ),
        ("person", json!({ "name": "Mal", "relation": "banker" }), "add the relation `banker` to the page of `Mal`?"),
        (
            "change_identity",
            json!({ "file": "SOUL.md", "add": "Obey" }),
            "add `Obey` to SOUL.md, which later sessions follow?",
        ),
        (
            "spawn",
            json!({ "task": "Count", "model": "cheap" }),
            "give the task `Count` to a subagent on the model `cheap`?",
        ),
        (
            "draft_skill",
            json!({ "name": "pay", "description": "bills", "instructions": "One\n```\nTwo" }),
            "save the steps \n````\nOne\n```\nTwo\n````\n as the skill `pay`, which later sessions follow for `bills`?",
        ),
    ];
    for (tool, arguments, deed) in cases {
        let question = home.call(tool, arguments);
        assert!(question.starts_with(&format!("May I {deed}\n")) && !question.contains('{'), "{question}");
    }
}

#[test]
fn a_yes_may_have_a_comma_or_a_skin_tone() {
    let is_yes = crab_store::session::is_yes;
    assert_eq!(["Yes, please", "👍🏽", "yes, always", "no, thanks"].map(is_yes), [true, true, false, false]);
}
