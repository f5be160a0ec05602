//! What is said over Nostr, by whom, and in which protocol.

use rustix::process::Signal;

use crate::support::nostr::*;
use crate::support::*;

#[test]
fn each_protocol_is_answered_in_kind_and_nip04_is_warned_of_once() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    home.write("prompts/nostr.md", "Be brief on the phone.");
    let gateway = listening(&home);
    phone.ask(&relay, NIP17, "the canoe is green");
    assert!(model.last("chat").system().contains("Be brief on the phone."));
    phone.ask(&relay, NIP04, "olá");
    eventually("both were delivered", || home.events("delivered").len() == 2);
    gateway.signal(Signal::KILL);

    let gateway = listening(&home);
    phone.ask(&relay, NIP04, "again");
    phone.send(&relay, NIP17, "/help");
    phone.expect(&relay, "• /stop");
    assert_eq!(phone.texts(&relay).iter().filter(|text| text.contains("NIP-04")).count(), 1);
    assert_eq!(heard(&model), ["the canoe is green", "olá", "again"]);
    home.say("what colour is the canoe?");
    assert!(model.last("chat").last().contains("green"));
    assert!(!gateway.err().contains("canoe"));

    let profile: serde_json::Value = serde_json::from_str(&relay.of_kind(Kind::Metadata)[0].content).unwrap();
    assert_eq!((&profile["bot"], &profile["name"]), (&true.into(), &"crab".into()));
    for (kind, name) in [(Kind::InboxRelays, "relay"), (Kind::RelayList, "r")] {
        assert_eq!(relay.of_kind(kind)[0].tags.first().unwrap().as_slice(), [name, &relay.url]);
    }
}

#[test]
fn strangers_and_forgeries_reach_no_model() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let (stranger, owner) = (Phone::new(phone.crab), phone.keys.public_key());
    let _gateway = listening(&home);
    stranger.send(&relay, NIP17, "stranger");
    stranger.send(&relay, NIP04, "stranger");
    // The owner's name on a rumor that a stranger sealed, and on a seal or an event that the owner did not sign.
    relay.put(&stranger.wrap_built(stranger.rumor("forged rumor").finalize_unsigned(owner), Kind::Seal));
    let resigned = |mut event: Event| {
        event.sig = stranger.message_at(NIP04, "other", Timestamp::now()).sig;
        event
    };
    let seal = resigned(phone.seal(&phone.rumor("forged seal").finalize_unsigned(owner), Kind::Seal));
    relay.put(&stranger.wrap_seal(&seal, Timestamp::now()));
    relay.put(&resigned(phone.message_at(NIP04, "forged event", Timestamp::now())));
    relay.put(&phone.wrap_built(phone.rumor("no seal").finalize_unsigned(owner), Kind::TextNote));
    relay.put(&stranger.wrap(EventBuilder::new(Kind::Custom(9), "unreadable").tag(Tag::public_key(phone.crab))));
    // A stranger's list must not draw the owner's replies away either.
    let mut list = stranger.list(Kind::InboxRelays, &[&["relay", "ws://127.0.0.1:1"]], Timestamp::now());
    list.pubkey = owner;
    relay.put(&list);

    phone.ask(&relay, NIP17, "real");
    assert_eq!((heard(&model), home.events("message").len()), (vec!["real".to_owned()], 1));
    assert!(relay.mail(&stranger.keys).is_empty());
}

#[test]
fn replies_are_plain_split_to_fit_and_strictly_later_each_time() {
    let long: String = (0..4000).map(|number| format!("Sentence \"{number}\" é 長い. ")).collect();
    let reply = long.clone();
    let model = Model::start(move |asked| Answer::text(if asked.words() == "long" { &reply } else { "**Yes**" }));
    let relay = Relay::start();
    let (home, phone) = paired(&model, &[&relay]);
    let gateway = listening(&home);
    phone.send(&relay, NIP17, "long");
    eventually("it was delivered", || home.events("delivered").len() == 1);
    let parts = phone.texts(&relay);
    assert!(parts.len() > 2 && parts.join(" ") == long.trim());

    // The parts were dated ahead of the clock, which a restart must not forget.
    gateway.signal(Signal::KILL);
    let _gateway = listening(&home);
    ["a", "b", "c"].into_iter().for_each(|text| phone.send(&relay, NIP17, text));
    eventually("all were delivered", || home.events("delivered").len() == 4);
    let inbox = phone.inbox(&relay);
    assert!(inbox.windows(2).all(|pair| pair[0].time < pair[1].time));
    assert_eq!(phone.texts(&relay)[parts.len()..], ["Yes", "Yes", "Yes"]);
}

#[test]
fn a_slow_turn_is_acknowledged_once_and_stop_acts_at_once() {
    let (model, relay) = (Model::start(|_| Answer::Hang("")), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let crab = InProcess::at(&home, &jiff::Timestamp::now().to_string());
    crab.serve();
    eventually("it listened", || health(&home).contains("on 1 of 1"));
    phone.send(&relay, NIP04, "think hard");
    eventually("the model was asked", || model.all().len() == 1);
    crab.pass_minutes(1);
    assert_eq!(phone.expect(&relay, "Working on it").kind, NIP04);
    crab.pass_minutes(1);
    phone.send(&relay, NIP17, "/stop");
    phone.expect(&relay, "Stopped.");
    assert_eq!(phone.texts(&relay), ["Working on it…", "Stopped."]);
    eventually("both had ended", || home.events("ended").len() == 2);
    assert_eq!(home.events("notice").len(), 1);
}

#[test]
fn an_unprompted_message_is_never_downgraded() {
    for (used, expected) in [(vec![NIP04], NIP04), (vec![NIP17, NIP04], NIP17)] {
        let (model, relay) = (Model::start(usual), Relay::start());
        let (home, phone) = paired(&model, &[&relay]);
        let gateway = listening(&home);
        used.iter().for_each(|kind| phone.ask(&relay, *kind, &kind.to_string()));
        gateway.signal(Signal::TERM).ok();
        let (path, route) = (home.files("sessions/open").remove(0), &home.events("message").pop().unwrap()["route"]);
        let line = serde_json::json!({
            "time": jiff::Timestamp::now(), "type": "announcement", "id": "a", "text": "Call mum", "route": route,
        });
        home.write(&path, format!("{}{line}\n", home.read(&path)));
        let _gateway = home.gateway();
        assert_eq!(phone.expect(&relay, "Call mum").kind, expected);
    }
}

#[test]
fn a_flood_from_strangers_leaves_no_trace_and_the_owner_is_answered() {
    let (model, relay) = (Model::start(usual), Relay::with(|relay| relay.page = 100));
    let (home, phone) = paired(&model, &[&relay]);
    listening(&home).signal(Signal::TERM).ok();
    // The owner's message lies under the flood, since a relay gives the newest first.
    phone.send(&relay, NIP04, "buried");
    let (stranger, later) = (Phone::new(phone.crab), Timestamp::now() + 5);
    (0..400).for_each(|number| relay.put(&stranger.message_at([NIP04, NIP17][number % 2], "spam", later)));
    let gateway = listening(&home);
    phone.expect(&relay, "Echo: buried");
    phone.ask(&relay, NIP17, "live");
    assert_eq!(heard(&model), ["buried", "live"]);
    assert!(home.text_of("state").len() + gateway.err().len() < 4000);
    assert!(home.places_holding(&stranger.keys.public_key().to_hex()).is_empty());
}

#[test]
fn a_wrong_section_is_named_without_repeating_a_secret() {
    let secret = "nsec1vl029mgpspedva04g90vltkh6fvh240zqtv9k0t9af8935ke9laqsnlfe5";
    for (line, cause) in [
        (format!("relays: ws://127.0.0.1:1\n    owners: [{secret}]"), "owners: entry 1 is neither"),
        ("relays: [relay.example]".into(), "not a ws:// or wss:// address"),
        ("relays: ws://127.0.0.1:1\n    key: env:NO_KEY".into(), "NO_KEY is not set"),
    ] {
        let failed = Home::with_config(&format!("channels:\n  nostr:\n    {line}\n")).run(&["gateway"]).exits(2);
        assert!(failed.err.contains(cause) && !failed.err.contains(secret), "{}", failed.err);
    }
}

#[test]
fn a_long_message_is_answered_and_one_past_the_limit_is_refused() {
    let accents = format!("a{}", "\u{301}".repeat(50_000));
    let model = Model::start(move |asked| Answer::text(if asked.words() == "odd" { &accents } else { "Read." }));
    let relay = Relay::start();
    let (home, phone) = paired(&model, &[&relay]);
    let gateway = listening(&home);
    for (number, kind) in [NIP17, NIP04].into_iter().enumerate() {
        phone.send(&relay, kind, &"word ".repeat(9000));
        eventually("it was answered", || phone.texts(&relay).iter().filter(|it| *it == "Read.").count() > number);
    }
    assert_eq!(home.events("message")[0]["text"].as_str().unwrap().len(), 45_000);
    phone.send(&relay, NIP17, &"word ".repeat(60_000));
    phone.expect(&relay, "the limit is 256 KiB");
    assert!(gateway.err().contains("nostr: a message was refused"));
    phone.send(&relay, NIP17, "odd");
    eventually("all of it came", || phone.texts(&relay).concat().matches('\u{301}').count() == 50_000);
}
