//! Every message is answered and every answer arrives, once, whatever fails on the way.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use rustix::process::Signal;

use crate::support::nostr::*;
use crate::support::*;

#[test]
fn a_reply_that_no_relay_takes_is_tried_as_the_same_event_until_one_does() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let gateway = listening(&home);
    relay.refuse_over(0);
    phone.send(&relay, NIP17, "one");
    phone.send(&relay, NIP17, "two");
    eventually("it was refused again and again", || home.events("attempt").len() >= 4);
    let status = health(&home);
    assert!(status.contains("2 to deliver") && status.contains("not that"), "{status}");
    gateway.signal(Signal::KILL);
    assert!(health(&home).starts_with("not running; 0 to answer, 2 to deliver"));

    relay.refuse_over(65_536);
    let _gateway = home.gateway();
    phone.expect(&relay, "Echo: two");
    assert_eq!(phone.texts(&relay), ["Echo: one", "Echo: two"]);
    let first_try = relay
        .state()
        .offered
        .iter()
        .find(|it| it.tags.public_keys().any(|key| key == phone.keys.public_key()))
        .unwrap()
        .id;
    assert!(relay.mail(&phone.keys).iter().any(|event| event.id == first_try));
}

#[test]
fn a_reply_that_is_refused_for_good_is_reported_and_holds_up_no_other() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let _gateway = listening(&home);
    relay.refuse_over(4096);
    phone.send(&relay, NIP17, &"long ".repeat(1000));
    phone.ask(&relay, NIP17, "short");
    let texts = phone.texts(&relay);
    assert!(texts.len() == 2 && texts.iter().any(|text| text.contains("was refused")), "{texts:?}");
    assert_eq!(home.events("undeliverable").len(), 1);
}

#[test]
fn past_the_hourly_limit_a_message_is_refused_at_once_and_commands_still_work() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let gateway = listening(&home);
    phone.ask(&relay, NIP17, "first");
    gateway.signal(Signal::TERM).ok();
    let (path, time) = (home.files("sessions/open").remove(0), jiff::Timestamp::now());
    let earlier = (0..1998).map(|id| {
        let message = serde_json::json!({ "time": time, "type": "message", "id": id.to_string(), "text": "" });
        let ended =
            serde_json::json!({ "time": time, "type": "ended", "message": id.to_string(), "outcome": "stopped" });
        format!("{message}\n{ended}\n")
    });
    home.write(&path, home.read(&path) + &earlier.collect::<String>());
    let _gateway = listening(&home);
    phone.ask(&relay, NIP17, "the last");
    phone.send(&relay, NIP17, "one too many");
    phone.expect(&relay, "more than 2000 messages in an hour");
    phone.send(&relay, NIP17, "/tasks");
    phone.expect(&relay, "No open tasks.");
    assert_eq!(heard(&model), ["first", "the last"]);
}

#[test]
#[ignore = "takes minutes; run by scripts/test-real.sh"]
fn a_thousand_messages_are_each_answered_once_while_everything_is_killed() {
    const MESSAGES: usize = 1000;
    let (model, mut random) = (Model::start(usual), fastrand::Rng::with_seed(6));
    let mut relays = [Relay::start(), Relay::start()];
    let (home, phone) = paired(&model, &[&relays[0], &relays[1]]);
    let mut gateway = Some(listening(&home));
    // Read off the relays, since the gateway's own log is what is in question.
    let replies = |relays: &[Relay]| {
        relays
            .iter()
            .flat_map(|relay| relay.mail(&phone.keys))
            .map(|event| (event.id, event))
            .collect::<BTreeMap<_, _>>()
    };
    let (mut sent, mut kills) = (0, [0; 3]);
    while sent < MESSAGES {
        let answered = replies(&relays).len();
        for _ in 0..random.usize(10..50).min(MESSAGES - sent) {
            let event = phone.message_at([NIP17, NIP17, NIP04][sent % 3], &format!("n{sent}"), Timestamp::now());
            [&relays[..1], &relays[1..], &relays[..]][random.usize(..3)].iter().for_each(|relay| relay.put(&event));
            sent += 1;
        }
        // Most kills fall in the middle of answering, and the others while the gateway starts or catches up.
        if random.usize(..4) > 0 {
            eventually("it got on", || replies(&relays).len() > answered);
        }
        std::thread::sleep(Duration::from_millis(random.u64(..600)));
        let victim = random.usize(..3);
        kills[victim] += 1;
        match relays.get_mut(victim) {
            Some(relay) => relay.kill(),
            None => drop(gateway.take().map(|gateway| gateway.signal(Signal::KILL))),
        }
        std::thread::sleep(Duration::from_millis(random.u64(..400)));
        match relays.get_mut(victim) {
            Some(relay) => relay.restart(),
            None => gateway = Some(home.gateway()),
        }
    }
    assert!(kills.iter().all(|kills| *kills >= 5), "{kills:?}");
    // One more than the answers is the warning about NIP-04.
    let mut count = 0;
    while count <= MESSAGES {
        eventually("it got on", || replies(&relays).len() > count);
        std::thread::sleep(Duration::from_millis(500));
        count = replies(&relays).len();
    }
    eventually("nothing was owed", || !health(&home).contains("to answer"));

    let received: Vec<Received> = replies(&relays).values().map(|event| phone.open(event)).collect();
    let answers: HashSet<(String, Kind)> = received.iter().map(|it| (it.text.clone(), it.kind)).collect();
    assert!((0..MESSAGES).all(|at| answers.contains(&(format!("Echo: n{at}"), [NIP17, NIP17, NIP04][at % 3]))));
    assert_eq!((received.len(), home.events("message").len()), (MESSAGES + 1, MESSAGES));
    println!("killed the relays and the gateway {kills:?} times");
}
