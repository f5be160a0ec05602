//! `crab pair`, and who is an owner.

use crab_channels::code::Offer;
use crab_channels::owners::Owners;
use rustix::process::Signal;

use crate::support::nostr::*;
use crate::support::*;

/// Starts `crab pair`, and reads crab's address and the code off the screen.
pub fn offer(home: &Home, args: &[&str]) -> (Running, PublicKey, String) {
    let pair = home.start(&[&["pair"], args].concat());
    eventually("it showed a code", || pair.err().contains("Waiting"));
    let screen = pair.out();
    let word = |start: &str| screen.split_whitespace().find(|word| word.starts_with(start)).unwrap().to_owned();
    (pair, PublicKey::parse(&word("npub1")).unwrap(), word("crab-"))
}

#[test]
fn an_empty_home_is_paired_without_a_gateway() {
    let (relay, home) = (Relay::start(), Home::with_config(""));
    std::fs::remove_file(home.path().join("config.yaml")).unwrap();
    let (pair, crab, code) = offer(&home, &["--relay", &relay.url]);
    assert!(pair.out().contains("▀"));
    let phone = Phone::new(crab);
    // As a phone with a slow clock and a keyboard that capitalises sends it.
    relay.put(&phone.message_at(NIP04, &format!(" {}.", code.to_uppercase().replace('-', " ")), Timestamp::now() - 90));
    let done = pair.wait().ok();
    assert!(done.err.contains(&phone.npub()) && done.err.contains("crab gateway"));
    assert_eq!(phone.expect(&relay, "you are now its owner").kind, NIP04);

    let config = std::fs::read_to_string(home.path().join("config.yaml")).unwrap();
    assert!(config.starts_with(include_str!("../../config.example.yaml")) && config.contains(&phone.npub()));
    assert_eq!(home.run(&["pair", "--list"]).ok().out, format!("nostr {}\n", phone.npub()));
}

#[test]
fn a_running_gateway_without_nostr_pairs_at_once_and_never_logs_the_code() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let home = Home::new(&model, "# mine\n");
    let gateway = home.gateway();
    let (pair, crab, code) = offer(&home, &["nostr", "--relay", &relay.url]);
    let (phone, second) = (Phone::new(crab), Phone::new(crab));
    eventually("it listened", || gateway.err().contains("listening on"));
    let soon = Timestamp::now() + 5;
    phone.send(&relay, NIP17, "written as a stranger");
    relay.put(&phone.message_at(NIP17, &code, soon));
    pair.wait().ok();
    assert_eq!(phone.expect(&relay, "you are now its owner").kind, NIP17);

    // The code works once, and is not taken for a message when it comes again.
    second.send(&relay, NIP17, &code);
    second.send(&relay, NIP17, "second");
    relay.put(&phone.message_at(NIP04, &code, soon + 1));
    relay.put(&phone.message_at(NIP17, "hello", soon + 2));
    phone.expect(&relay, "Echo: hello");
    assert!(!model.last("chat").last().contains("now its owner"), "a small model would repeat the greeting");
    let log = gateway.signal(Signal::TERM).ok().err;
    let _gateway = listening(&home);
    relay.put(&phone.message_at(NIP17, &format!("I sent {code}"), soon + 3));
    phone.expect(&relay, "Echo: I sent");
    assert_eq!(heard(&model), ["hello", "I sent [secret removed]"]);
    assert!(home.places_holding(&code).is_empty() && !log.contains(&code) && relay.mail(&second.keys).is_empty());
}

#[test]
fn guesses_reach_no_model_and_lock_out_only_their_sender() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, owner) = paired(&model, &[&relay]);
    let _gateway = listening(&home);
    let (pair, crab, code) = offer(&home, &[]);
    let (guesser, phone) = (Phone::new(crab), Phone::new(crab));
    let wrong = (0..6).map(|number| format!("crab-00000-0000{number}")).filter(|guess| *guess != code);
    wrong.chain([code.clone(), "hello".into()]).for_each(|guess| guesser.send(&relay, NIP17, &guess));
    phone.send(&relay, NIP17, "crab-12345-67890");
    phone.send(&relay, NIP17, &code);
    pair.wait().ok();
    assert_eq!(
        home.run(&["pair", "--list", "--json"]).json()["nostr"],
        serde_json::json!([owner.npub(), phone.npub()])
    );
    assert!(model.all().is_empty() && relay.mail(&guesser.keys).is_empty());

    // Revoking counts at once, whichever way the key is spelled.
    home.run(&["pair", "--revoke", &owner.keys.public_key().to_hex()]).ok();
    assert!(home.run(&["pair", "--revoke", &owner.npub()]).exits(1).err.contains("not an owner"));
    owner.send(&relay, NIP17, "revoked");
    phone.ask(&relay, NIP17, "still here");
    assert_eq!(heard(&model), ["still here"]);
}

#[test]
fn a_code_is_short_lived_for_one_channel_and_void_after_too_many_guessers() {
    let home = Home::with_config("");
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    let client = &crab.client;
    let owners = Owners::new(&client.store, &crab_channels::nostr::KIND, Vec::new());
    let make = |channel| Offer::make(&client.store.home, channel, crab.clock.now()).unwrap().1;
    assert!(!owners.try_pair("1", &make("telegram")).unwrap());
    let code = make("nostr");
    crab.pass_minutes(10);
    assert!(!owners.try_pair("1", &code).unwrap());
    let (replaced, code) = (make("nostr"), make("nostr"));
    assert!((0..2000).all(|sender| !owners.try_pair(&sender.to_string(), &replaced).unwrap()));
    assert!(!owners.try_pair("1", &code).unwrap());
    assert!(owners.try_pair("1", &format!("/start {}", make("nostr"))).unwrap());
    assert_eq!(owners.all(), ["1"]);
}

#[test]
fn an_interrupted_pairing_withdraws_its_code_and_wrong_usage_is_named() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, owner) = paired(&model, &[&relay]);
    let _gateway = listening(&home);
    let (pair, crab, code) = offer(&home, &[]);
    pair.signal(Signal::INT).exits(130);
    Phone::new(crab).send(&relay, NIP17, &code);
    owner.ask(&relay, NIP17, "hello");
    assert_eq!(home.run(&["pair", "--list"]).ok().out.lines().count(), 1);
    assert!(home.run(&["pair", "telegram"]).exits(2).err.contains("channels.telegram.token"));
    assert!(home.run(&["pair", "--relay", "relay.example"]).exits(2).err.contains("ws://"));
}

#[test]
fn an_owner_can_be_revoked_where_a_webhook_names_a_channel() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    home.reconfigure(
        "channels:",
        "web: { hooks: { door: { secret: \"file:key\", prompt: Ring, to: nostr } } }\nchannels:",
    );
    home.run(&["pair", "--revoke", &phone.npub()]).ok();
    assert!(!home.run(&["pair", "--list"]).ok().out.contains(&phone.npub()));
}
