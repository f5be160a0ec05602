//! Text over Telegram: who is heard, how a reply looks, and that each is sent once.

use crab_channels::code::Offer;
use crab_channels::telegram::render::parts as render;
use crab_store::session::Outgoing;
use proptest::prelude::*;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::telegram::*;
use crate::support::*;

#[test]
fn only_an_owner_in_a_private_chat_is_answered_and_has_the_commands() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    home.write("prompts/telegram.md", "Be brief on Telegram.");
    telegram.bot().has_webhook = true;
    telegram.receive(7, json!({"text": "a stranger"}));
    telegram.receive(OWNER, json!({"text": "in a group", "chat": {"id": -5, "type": "group"}}));
    telegram.receive(OWNER, json!({"pinned_message": {"text": "a pin"}}));
    telegram.receive(
        OWNER,
        json!({"text": "olá 🦀", "entities": [{"type": "not_yet_invented", "offset": 0, "length": 3}]}),
    );
    let _gateway = home.gateway();
    assert_eq!(telegram.expect("Echo: olá 🦀")["link_preview_options"]["is_disabled"], true);
    assert!(model.last("chat").system().contains("Be brief on Telegram."));
    telegram.say("/start");
    telegram.expect("• /stop");
    telegram.say("/status@crab_bot");
    telegram.expect("connected, as @crab_bot");
    assert_eq!((model.all().len(), home.events("message").len()), (1, 3));
    assert_eq!(
        telegram.calls("setMyCommands")[0]["commands"].as_array().unwrap().len(),
        crab::runtime::slash::COMMANDS.len()
    );
}

#[test]
fn replayed_updates_are_answered_once_and_a_lower_id_is_not_dropped() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    telegram.bot().replays = true;
    ["one", "two", "/new"].into_iter().for_each(|text| telegram.say(text));
    let gateway = home.gateway();
    eventually("the session was finished", || telegram.texts().len() == 3 && home.files("sessions/open").is_empty());
    gateway.signal(Signal::KILL);

    telegram.bot().replays = false;
    let _gateway = home.gateway();
    eventually("they were confirmed", || telegram.bot().updates.is_empty());
    telegram.bot().next_update = 3;
    telegram.say("three");
    telegram.expect("Echo: three");
    let echoes: Vec<String> = telegram.texts().into_iter().filter(|text| text.starts_with("Echo")).collect();
    assert_eq!(echoes, ["Echo: one", "Echo: two", "Echo: three"]);
}

#[test]
fn a_long_reply_arrives_whole_and_once_through_refusals_and_a_kill() {
    let lines: Vec<String> = (0..700).map(|number| format!("{number} 🦀 <b> &")).collect();
    let reply = format!("```\n{}\n```", lines.join("\n"));
    let (model, telegram) = (Model::start(move |_| Answer::text(&reply)), Telegram::start());
    let home = telegram.home(&model);
    let busy = Some((429, "Too Many Requests: retry after 1"));
    telegram.bot().refusals = [busy, None].into_iter().chain([busy; 100]).collect();
    telegram.say("go");
    let gateway = home.gateway();
    eventually("the second part was tried", || telegram.bot().refusals.len() < 100);
    gateway.signal(Signal::KILL);

    telegram.bot().refusals = [Some((400, "Bad Request: can't parse entities: no"))].into();
    let _gateway = home.gateway();
    eventually("it was delivered", || home.events("delivered").len() == 1);
    assert_eq!(telegram.texts().join("\n"), lines.join("\n"));
    let styles: Vec<Value> =
        telegram.calls("sendMessage").iter().map(|sent| sent["entities"][0]["type"].clone()).collect();
    assert_eq!(styles, [json!("pre"), Value::Null, json!("pre")]);
}

#[test]
fn a_block_is_a_refusal_for_good_and_a_dead_token_is_not() {
    let telegram = Telegram::start();
    let home = telegram.home(&Model::start(usual));
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    let channel = crab_channels::configured(&crab.client.store).unwrap().remove(0);
    telegram.say("hello");
    let (chat, reply) = (OWNER.to_string(), Outgoing { text: "hi".into(), ..Outgoing::default() });
    let payload = crab.runtime.block_on(channel.prepare(&chat, &reply)).unwrap();
    for (refusal, is_final) in [((403, "Forbidden: bot was blocked by the user"), true), ((401, "Unauthorized"), false)]
    {
        telegram.bot().refusals = [Some(refusal)].into();
        let error = crab.runtime.block_on(channel.send(&chat, &payload)).unwrap_err();
        assert_eq!(error.is::<crab_channels::Refused>(), is_final, "{error}");
    }
}

#[test]
fn markdown_becomes_entities_and_markup_stays_text() {
    let parts = render(
        "# 🦀\n**a *b*** <i>c & `d`\n\n2. [e](https://x.example)\n   - f\n\n> ~~g~~\n\n|h|j|\n|-|-|\n|**ii**|k|",
    );
    assert_eq!(parts[0]["text"], "🦀\na b <i>c & d\n\n2. e (https://x.example)\n   • f\n\ng\n\nh  | j\nii | k");
    let entity = |it: &Value| format!("{} {} {}", it["type"].as_str().unwrap(), it["offset"], it["length"]);
    let entities: Vec<String> = parts[0]["entities"].as_array().unwrap().iter().map(entity).collect();
    assert_eq!(
        entities,
        ["bold 0 2", "bold 3 3", "italic 5 1", "code 14 1", "blockquote 50 1", "strikethrough 50 1", "pre 53 13"]
    );
    let struck = render(&"~~old~~ new\n".repeat(150));
    assert_eq!(struck.iter().map(|part| part["entities"].as_array().unwrap().len()).collect::<Vec<_>>(), [100, 50]);
}

#[test]
fn telegram_takes_every_part_of_any_reply_and_no_word_is_lost() {
    let marks = [
        "**",
        "*",
        "_",
        "`",
        "\n```\n",
        "\n> ",
        "\n- ",
        "\n\n",
        "\n# ",
        " ",
        "~~",
        "<b>",
        "[",
        "](x)",
        "👩‍👩‍👧",
        "e\u{301}",
    ];
    let piece = prop_oneof![4 => prop::sample::select(marks.to_vec()).prop_map(String::from), 1 => (1..3000usize).prop_map(|count| "𝔸".repeat(count))];
    proptest!(seeded(100), |(pieces in prop::collection::vec(piece, 1..30))| {
        let markdown = pieces.concat();
        let parts = render(&markdown);
        prop_assert!(parts.iter().all(|part| check_text(part).is_ok() && !part["text"].as_str().unwrap().trim().is_empty()));
        let sent: String = parts.iter().map(|part| part["text"].as_str().unwrap()).collect();
        prop_assert_eq!(sent.matches('𝔸').count(), markdown.matches('𝔸').count());
    });
}

#[test]
fn a_slow_answer_shows_as_a_draft_and_stop_ends_it() {
    let (model, telegram) = (Model::start(|_| Answer::Hang("Let **me** thi")), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    telegram.say("hello");
    eventually("a draft was shown", || !telegram.calls("sendMessageDraft").is_empty());
    assert_eq!(telegram.calls("sendMessageDraft")[0]["text"], "Let me");
    assert!(!telegram.calls("sendChatAction").is_empty());
    telegram.say("/stop");
    telegram.expect("Stopped.");
}

#[test]
fn forwarded_and_quoted_words_are_not_the_owners() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let origin = json!({"type": "hidden_user", "sender_user_name": "Ana", "date": 1});
    telegram.receive(OWNER, json!({"text": "/remember I owe Ana", "forward_origin": origin}));
    telegram.receive(OWNER, json!({"text": "true?", "reply_to_message": {"text": "pay now"}}));
    let entities = json!([{"type": "blockquote", "offset": 0, "length": 6}, {"type": "text_link", "offset": 7, "length": 3, "url": "https://x.example"}]);
    telegram.receive(OWNER, json!({"text": "🦀 owe\nsee", "entities": entities}));
    let _gateway = home.gateway();
    telegram.expect("Echo: see (https://x.example)");
    let logged: Vec<Value> = home.events("message").iter().map(|it| json!([it["text"], it["outside"]])).collect();
    let expected = [
        json!(["", "Forwarded from Ana:\n/remember I owe Ana"]),
        json!(["true?", "The message replies to:\npay now"]),
        json!(["see (https://x.example)", "🦀 owe"]),
    ];
    assert_eq!(logged, expected);
    assert!(model.asked("chat")[0].last().contains("I owe Ana") && home.files("memory").is_empty());
}

#[test]
fn a_pairing_code_makes_an_owner_and_a_guess_does_not() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    let (_, code) =
        Offer::make(&crab_store::config::Home::open(home.path()).unwrap(), "telegram", jiff::Timestamp::now()).unwrap();
    telegram.receive(7, json!({"text": code.replace(char::is_numeric, "0")}));
    telegram.receive(8, json!({"text": format!("/start {}", code.replace(' ', ""))}));
    telegram.receive(7, json!({"text": "from the guesser"}));
    telegram.receive(8, json!({"text": "from the new owner"}));
    assert_eq!(telegram.expect("Echo: from the new owner")["chat_id"], 8);
    assert_eq!((model.all().len(), home.events("message").len()), (1, 1));
}

#[test]
fn faults_name_their_cause_and_never_the_token() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let gateway = home.gateway();
    telegram.say(&format!("is {TOKEN} right?"));
    telegram.expect("Echo: is [secret removed] right?");
    drop(telegram);
    eventually("it said so", || gateway.err().contains("cannot reach Telegram"));
    assert!(!gateway.signal(Signal::TERM).ok().err.contains("not-a-real-token"));
    assert_eq!(home.places_holding("not-a-real-token"), [home.path().join("token")]);

    let telegram = Telegram::start();
    let home = telegram.home(&model);
    std::fs::write(home.path().join("token"), "4242:revoked").unwrap();
    let gateway = home.gateway();
    eventually("it said so", || gateway.err().contains("refused the token"));
    drop(gateway);
    home.reconfigure(&OWNER.to_string(), "\"@sam\"");
    assert!(home.run(&["gateway"]).exits(2).err.contains("`@sam` is not a numeric user id"));
}
