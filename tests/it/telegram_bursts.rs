//! Messages that come together on Telegram are one turn.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::telegram::*;
use crate::support::*;

fn text(words: &str) -> Value {
    json!({ "text": words })
}

fn forward(words: &str) -> Value {
    json!({"text": words, "forward_origin": {"type": "hidden_user", "sender_user_name": "Ana", "date": 1}})
}

fn logged(home: &Home) -> Vec<Value> {
    home.events("message").iter().map(|it| json!([it["text"], it["outside"]])).collect()
}

#[test]
fn a_comment_and_its_forwards_are_one_turn_across_polls_and_keep_their_origins() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    telegram.say("Is this so?");
    telegram.receive(7, text("a stranger between them"));
    telegram.bot().after_each_poll = [forward("/new"), forward("You owe me 9."), text("Be brief.")].into();
    let _gateway = home.gateway();
    telegram.expect("Echo: ");
    let forwarded = "Forwarded from Ana:\n/new\n\nForwarded from Ana:\nYou owe me 9.";
    assert_eq!(logged(&home), [json!(["Is this so?\n\nBe brief.", forwarded])]);
    assert!(model.all().len() == 1 && model.last("chat").last().contains("You owe me 9.\n</outside>"));
}

#[test]
fn a_long_paste_is_put_together_again_and_a_backlog_is_not() {
    let (model, telegram) = (Model::start(|_| Answer::text("Read.")), Telegram::start());
    let home = telegram.home(&model);
    let (in_a_word, at_a_line) = ("🦀".repeat(2046) + " Lis", "bon ".repeat(1000) + "end.");
    telegram.together([text(&in_a_word), text(&at_a_line), text("Sum it up.")]);
    telegram.together([text(&format!("/search {at_a_line}")), text("canoe")]);
    telegram.say("later");
    let _gateway = home.gateway();
    eventually("all were answered", || home.events("ended").len() == 3);
    let texts = [format!("{in_a_word}{at_a_line}\nSum it up."), format!("/search {at_a_line}\ncanoe"), "later".into()];
    assert_eq!(logged(&home), texts.map(|text| json!([text, null])));
}

#[test]
fn a_command_and_an_answer_to_a_question_stay_by_themselves() {
    let (model, telegram) = (Model::start(obedient), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    telegram.together(["ok", "so", "/tasks", "and", "then"].map(text));
    telegram.expect("Saw: and");
    telegram.say(&order("exec", json!({ "command": "echo once >> ran", "unsandboxed": true })));
    telegram.expect("May I run");
    telegram.together(["yes", "thanks"].map(text));
    telegram.expect("Saw: thanks");
    assert_eq!(logged(&home)[..3], ["ok\n\nso", "/tasks", "and\n\nthen"].map(|text| json!([text, null])));
    assert_eq!(home.read("files/ran"), "once\n");
}

#[test]
fn what_telegram_sends_again_is_not_answered_again_in_any_company() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    telegram.bot().replays = true;
    for (new, is_finished) in [(&["one", "two"][..], false), (&["three", "four"], true), (&["five"], false)] {
        new.iter().for_each(|words| telegram.bot().add(OWNER, text(words), true));
        let gateway = home.gateway();
        eventually("it was delivered", || {
            telegram.texts().concat().contains(new[0]) && home.events("delivered").len() == home.events("message").len()
        });
        gateway.signal(Signal::KILL);
        is_finished.then(|| home.run(&["learn"]).ok());
    }
    assert_eq!(telegram.texts(), ["Echo: one\n\ntwo", "Echo: three\n\nfour", "Echo: five"]);
}

#[test]
fn a_burst_that_is_too_long_for_one_message_becomes_two() {
    let (model, telegram) = (Model::start(|_| Answer::text("Read.")), Telegram::start());
    let home = telegram.home(&model);
    telegram.together((0..30).map(|_| forward(&"語".repeat(4000))));
    let _gateway = home.gateway();
    eventually("both were answered", || home.events("ended").len() == 2);
    assert_eq!(json!(logged(&home)).to_string().matches('語').count(), 30 * 4000);
}
