//! A relay counts only if a message can be read back from it.

use ::nostr::prelude::{FromBech32, Nip19Profile};
use rustix::process::Signal;

use crate::pairing::offer;
use crate::support::nostr::*;
use crate::support::*;

const BOTH: &[Kind] = &[NIP17, NIP04];
/// Each with what crab says of it.
const WITHHOLDING: [(Gate, &str); 3] = [
    (Gate::Silent, "it takes private messages and gives none back"),
    (Gate::StockStrfry, "it serves no private messages: sign-in failed: error: relay needs serviceUrl"),
    (Gate::NoChallenge, "it serves no private messages: it wants a sign-in and offers none"),
];

/// The relays in the list of this kind that `relay` holds for crab.
fn listed(relay: &Relay, crab: PublicKey, kind: Kind) -> Vec<String> {
    let lists = relay.of_kind(kind).into_iter().filter(|list| list.pubkey == crab);
    lists.flat_map(|list| list.tags.iter().map(|tag| tag.as_slice()[1].clone()).collect::<Vec<_>>()).collect()
}

fn inbox_list(phone: &Phone, relays: &[&Relay]) -> Event {
    let tags: Vec<[&str; 2]> = relays.iter().map(|relay| ["relay", &relay.url]).collect();
    phone.list(Kind::InboxRelays, &tags.iter().map(|tag| &tag[..]).collect::<Vec<_>>(), Timestamp::now())
}

#[test]
fn pair_and_doctor_fail_on_a_relay_that_serves_nothing_and_say_why() {
    for (gate, cause) in WITHHOLDING {
        let (relay, home) = (Relay::gated(gate, BOTH), Home::with_config("# mine\n"));
        let fault = format!("{} (NIP-04 and NIP-17): {cause}", relay.url);
        let failed = home.run(&["pair", "--relay", &relay.url]).exits(1);
        assert!(failed.err.contains(&fault) && failed.out.is_empty(), "{failed:?}");
        assert_eq!(std::fs::read_to_string(home.path().join("config.yaml")).unwrap(), "# mine\n");
        home.configure(&format!("channels: {{ nostr: {{ relays: [{:?}] }} }}", relay.url));
        assert!(home.run(&["doctor"]).exits(1).out.contains(&fault));
    }
}

#[test]
fn a_relay_that_serves_only_after_a_sign_in_counts() {
    for gate in [Gate::Strfry, Gate::SilentUntilSignedIn] {
        let (model, relay) = (Model::start(usual), Relay::gated(gate, BOTH));
        let home = Home::new(&model, "");
        let (pair, crab, code) = offer(&home, &["--relay", &relay.url]);
        let phone = Phone::new(crab);
        phone.send(&relay, NIP17, &code);
        assert!(!pair.wait().ok().err.contains("Warning"));
        let _gateway = listening(&home);
        BOTH.iter().for_each(|kind| phone.ask(&relay, *kind, &kind.to_string()));
        assert_eq!((heard(&model).len(), home.events("message").len()), (2, 2));
    }
}

#[test]
fn only_relays_that_pass_are_in_the_qr_code_the_lists_and_the_status() {
    let (model, good) = (Model::start(usual), Relay::start());
    let (stock, silent) = (Relay::gated(Gate::StockStrfry, BOTH), Relay::gated(Gate::Silent, BOTH));
    let old_only = Relay::gated(Gate::StockStrfry, &[NIP17]);
    let relays = [&stock, &silent, &old_only, &good];
    let (home, phone) = paired(&model, &relays);
    let crab = InProcess::at(&home, &jiff::Timestamp::now().to_string());
    let sections = crab_channels::read(&crab.client.store.home).unwrap();
    let set_up = sections[0].1.set_up(&crab.client.store, &[]);
    let address = tokio::runtime::Runtime::new().unwrap().block_on(set_up).unwrap();
    let hints = Nip19Profile::from_bech32(address.link.trim_start_matches("nostr:")).unwrap().relays;
    assert_eq!(hints.iter().map(|url| url.as_str()).collect::<Vec<_>>(), [&good.url, &old_only.url]);
    drop(crab);

    // As a release that listed every relay left it.
    let keys = Keys::parse(&std::fs::read_to_string(home.path().join("key")).unwrap()).unwrap();
    stock.put(&inbox_list(&Phone { keys, crab: phone.crab }, &relays));
    let _gateway = listening(&home);
    for relay in relays {
        eventually("the lists were right", || {
            listed(relay, phone.crab, Kind::InboxRelays) == [good.url.as_str()]
                && listed(relay, phone.crab, Kind::RelayList) == [old_only.url.as_str(), &good.url]
        });
    }
    phone.ask(&old_only, NIP04, "old");
    let named = [format!("{} (NIP-17): it serves no", old_only.url), stock.url.clone(), silent.url.clone()];
    let names_the_bad = |text: &str| named.iter().all(|it| text.contains(it));
    eventually("the status said so", || {
        Some(health(&home)).is_some_and(|it| it.contains("on 2 of 4") && names_the_bad(&it))
    });
    assert!(names_the_bad(&offer(&home, &[]).0.err()));
    assert!(names_the_bad(&home.run(&["doctor"]).out));
    assert_eq!(home.events("message").len(), 1);
}

#[test]
fn a_protocol_that_no_relay_carries_is_an_error_only_if_it_is_in_use() {
    let (model, relay) = (Model::start(usual), Relay::gated(Gate::Silent, &[NIP04]));
    let level = |home: &Home| {
        let findings: Vec<serde_json::Value> = serde_json::from_str(&home.run(&["doctor", "--json"]).out).unwrap();
        let is_about_it = |it: &&serde_json::Value| it["message"].as_str().unwrap().contains("no relay carried NIP-04");
        findings.iter().find(is_about_it).unwrap()["level"].clone()
    };
    let (home, phone) = paired(&model, &[&relay]);
    assert_eq!(level(&home), "warning");
    relay.state().gates.clear();
    let _gateway = listening(&home);
    phone.ask(&relay, NIP04, "hello");
    relay.state().gates.insert(NIP04, Gate::Silent);
    assert_eq!(level(&home), "error");
}

#[test]
fn a_message_that_only_a_withholding_relay_took_stays_owed_and_probes_do_not_pile_up() {
    let (model, relay) = (Model::start(usual), Relay::gated(Gate::Silent, BOTH));
    let (home, phone) = paired(&model, &[&relay]);
    home.write("reminders/Tea.md", "---\nat: 2020-01-01T10:00\n---\n");
    let gateway = home.gateway();
    eventually("it was tried again", || home.events("attempt").len() >= 3);
    let status = health(&home);
    assert!(status.contains("on 0 of 1") && status.contains("1 to deliver; sending failed"), "{status}");
    assert!(home.events("delivered").is_empty() && relay.of_kind(Kind::InboxRelays).is_empty());

    relay.state().gates.clear();
    eventually("it was delivered", || home.events("delivered").len() == 1);
    eventually("the relay was listed", || listed(&relay, phone.crab, Kind::InboxRelays) == [relay.url.as_str()]);
    gateway.signal(Signal::TERM).ok();
    let _gateway = listening(&home);
    let counts = [relay.mail(&phone.keys).len(), relay.of_kind(NIP17).len(), relay.of_kind(NIP04).len()];
    assert_eq!((counts, model.all().len(), home.events("message").len()), ([1, 2, 1], 0, 0));
}

#[test]
fn a_reply_goes_to_crabs_relays_only_if_the_owners_serve_nothing() {
    for (gate, cause) in WITHHOLDING {
        let (model, crabs, theirs) = (Model::start(usual), Relay::start(), Relay::gated(gate, BOTH));
        let (home, phone) = paired(&model, &[&crabs]);
        crabs.put(&inbox_list(&phone, &[&theirs]));
        let _gateway = listening(&home);
        phone.ask(&crabs, NIP17, "hello");
        eventually("it was delivered", || home.events("delivered").len() == 1);
        assert!(health(&home).contains(cause));
        assert!(home.run(&["doctor"]).out.contains("your app lists it"));
    }
    // An inbox that takes nothing for crab cannot be tried, and is taken at its word.
    let (model, crabs) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&crabs]);
    let personal = Relay::with(|relay| relay.only_for = Some(phone.keys.public_key()));
    crabs.put(&inbox_list(&phone, &[&personal]));
    let _gateway = listening(&home);
    phone.send(&crabs, NIP17, "hello");
    eventually("it was delivered", || home.events("delivered").len() == 1);
    assert_eq!((phone.texts(&personal).len(), phone.texts(&crabs).len()), (1, 0));
    assert!(!(health(&home) + &home.run(&["doctor"]).out).contains(&personal.url));
}

#[test]
fn a_withholding_relays_ok_does_not_stand_in_for_one_that_is_down() {
    let (model, crabs, stock) = (Model::start(usual), Relay::start(), Relay::gated(Gate::StockStrfry, BOTH));
    let (mut good, (home, phone)) = (Relay::start(), paired(&model, &[&crabs]));
    good.kill();
    crabs.put(&inbox_list(&phone, &[&stock, &good]));
    let _gateway = listening(&home);
    phone.send(&crabs, NIP17, "hello");
    eventually("it was tried again", || home.events("attempt").len() >= 2);
    good.restart();
    phone.expect(&good, "Echo: hello");
}
