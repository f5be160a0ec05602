//! Finding, signing in to and catching up on relays, and moving the workspace between homes.

use crate::support::nostr::*;
use crate::support::*;

const DAY: u64 = 86_400;

fn rfc3339(time: Timestamp) -> String {
    jiff::Timestamp::from_second(time.as_secs() as i64).unwrap().to_string()
}

#[test]
fn what_came_during_a_long_downtime_is_answered_once_in_the_order_written() {
    let model = Model::start(usual);
    let relays = [Relay::with(|relay| relay.page = 4), Relay::with(|relay| relay.page = 7)];
    let (home, phone) = paired(&model, &[&relays[0], &relays[1]]);
    let start = Timestamp::now() - 30 * DAY;
    relays[0].put(&phone.message_at(NIP17, "before crab", start - 60));
    relays[0].put(&phone.message_at(NIP04, "before crab", start - 60));
    let crab = InProcess::at(&home, &rfc3339(start));
    crab.serve();
    eventually("it caught up", || home.text_of("state/nostr").matches("\"read\"").count() == 4);
    drop(crab);

    let mut written = Vec::new();
    for number in 0..30 {
        let (text, time) = (format!("message {number}"), start + 3600 * (number as u64 + 1));
        // Each copy has a wrap of its own.
        for relay in [&relays[..1], &relays[1..], &relays[..]][number % 3] {
            relay.put(&phone.message_at(NIP17, &text, time));
        }
        relays[number % 2].put(&phone.message_at(NIP04, &format!("old {text}"), time + 1));
        written.extend([text.clone(), format!("old {text}")]);
    }
    // Within one second, the order is known from the `ms` tag, or from what replies to what.
    let mut parent = None;
    for number in 0..5 {
        let (timed, chained, time) = (format!("timed {number}"), format!("chained {number}"), start + 9 * DAY);
        let ms = Tag::parse(["ms", &(number * 150).to_string()]).unwrap();
        relays[number % 2].put(&phone.wrap(phone.rumor(&timed).custom_created_at(time).tag(ms)));
        let rumor = phone.rumor(&chained).custom_created_at(time + 1).tags(parent.map(Tag::event));
        parent = Some(rumor.clone().finalize_unsigned(phone.keys.public_key()).id());
        relays[number % 2].put(&phone.wrap(rumor));
        written.insert(60 + number, timed);
        written.push(chained);
    }
    let _gateway = listening(&home);
    eventually("all were answered", || home.events("delivered").len() >= written.len());
    assert_eq!(heard(&model), written);
}

#[test]
fn a_copied_workspace_carries_on_and_the_old_gateway_stops() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (old, phone) = paired(&model, &[&relay]);
    let gateway = listening(&old);
    phone.ask(&relay, NIP17, "one");
    phone.send(&relay, NIP17, "/new");
    eventually("the session was shelved", || {
        !old.files("sessions").is_empty() && old.files("sessions/open").is_empty()
    });
    phone.ask(&relay, NIP04, "two");
    eventually("all was delivered", || old.events("delivered").len() == 3);

    let new = old.copy();
    std::fs::copy(old.path().join("key"), new.path().join("key")).unwrap();
    assert!(new.run(&["status"]).ok().out.contains("serves this workspace"));
    assert!(new.run(&["pair"]).exits(1).err.contains("another home serves"));
    let _serving = listening(&new);
    new.files("state/serving").iter().for_each(|file| old.write(file, new.read(file)));
    phone.ask(&relay, NIP17, "three");
    assert!(gateway.wait().exits(1).err.contains("taken over"));
    assert_eq!(heard(&model), ["one", "two", "three"]);
    assert!(model.last("chat").raw.contains("Echo: two") && !old.text_of("sessions").contains("three"));

    let keyless = new.copy();
    keyless.reconfigure("key: file:key", "");
    assert!(listening(&keyless).err().contains("this workspace was served as npub1"));
}

#[test]
fn a_relay_that_is_down_at_the_start_or_drops_later_is_tried_again() {
    let (model, mut relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    relay.kill();
    let _gateway = home.gateway();
    eventually("the status said so", || health(&home).contains("cannot connect"));
    assert_eq!(home.say("terminal"), "Echo: terminal");
    for text in ["one", "two"] {
        relay.kill();
        phone.send(&relay, NIP17, text);
        relay.restart();
        phone.expect(&relay, text);
    }
    assert_eq!(heard(&model), ["terminal", "one", "two"]);
}

#[test]
fn a_relay_that_wants_a_sign_in_gets_one() {
    for sign_in in [SignIn::Always, SignIn::ToWrite, SignIn::ToReadMessages] {
        let (model, relay) = (Model::start(usual), Relay::with(|relay| relay.sign_in = sign_in));
        let (home, phone) = paired(&model, &[&relay]);
        let _gateway = listening(&home);
        phone.ask(&relay, NIP17, "one");
        phone.ask(&relay, NIP04, "two");
        assert_eq!((relay.of_kind(Kind::InboxRelays).len(), home.events("attempt").len()), (1, 2));
    }
}

#[test]
fn a_phone_on_other_relays_is_answered_there_under_both_protocols() {
    let model = Model::start(usual);
    let [crabs, writes, reads, inbox, later] = [(); 5].map(|()| Relay::start());
    let (home, phone) = paired(&model, &[&crabs]);
    // Only the general list is on crab's relay. It leads to where the inbox list is.
    let now = Timestamp::now();
    crabs.put(&phone.list(Kind::RelayList, &[&["r", &writes.url, "write"], &["r", &reads.url, "read"]], now));
    writes.put(&phone.list(Kind::InboxRelays, &[&["relay", &inbox.url]], now));
    let _gateway = listening(&home);
    phone.send(&crabs, NIP17, "sealed");
    assert_eq!(phone.expect(&inbox, "Echo: sealed").kind, NIP17);
    phone.send(&writes, NIP04, "old");
    assert_eq!(phone.expect(&reads, "Echo: old").kind, NIP04);
    assert!([&crabs, &writes, &reads].iter().all(|relay| relay.mail(&phone.keys).iter().all(|it| it.kind == NIP04)));
    assert_eq!(writes.of_kind(Kind::Metadata)[0].pubkey, phone.crab);

    writes.put(&phone.list(Kind::InboxRelays, &[&["relay", &later.url]], now + 1));
    phone.ask(&later, NIP17, "moved");
    assert_eq!(inbox.mail(&phone.keys).len(), 1);
}

#[test]
fn an_event_too_large_to_read_hides_no_other() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    drop(listening(&home));
    let huge = EventBuilder::new(NIP17, "x".repeat(9 << 20)).tag(Tag::public_key(phone.crab));
    relay.put(&huge.custom_created_at(Timestamp::now() + 60).finalize(&Keys::generate()).unwrap());
    phone.send(&relay, NIP17, "stored");
    let gateway = listening(&home);
    phone.expect(&relay, "Echo: stored");
    phone.ask(&relay, NIP17, "live");
    assert!(gateway.err().contains("more than 8 MiB, which is passed over"));
}

#[test]
fn a_clock_that_is_a_year_ahead_and_is_put_right_skips_no_message() {
    for is_first_start in [false, true] {
        let (model, relay) = (Model::start(usual), Relay::start());
        let (home, phone) = paired(&model, &[&relay]);
        let cursors = || home.text_of("state/nostr").matches("\"read\"").count();
        let start = |time: Timestamp| {
            let crab = InProcess::at(&home, &rfc3339(time));
            crab.serve();
            eventually("it listened", || health(&home).contains("on 1 of 1"));
            crab
        };
        if !is_first_start {
            let _crab = start(Timestamp::now());
            eventually("it caught up", || cursors() == 2);
        }
        let (before, ahead) = (cursors(), Timestamp::now() + 365 * DAY);
        let mut crab = start(ahead);
        eventually("it caught up", || cursors() == before + 2);
        if !is_first_start {
            drop(crab);
            phone.send(&relay, NIP17, "while down");
            crab = start(ahead);
            phone.expect(&relay, "Echo: while down");
            phone.ask(&relay, NIP17, "while ahead");
        }
        crab.clock.set(jiff::Timestamp::now());
        phone.send(&relay, NIP17, "put right");
        assert!(phone.expect(&relay, "Echo: put right").time < Timestamp::now() + DAY);
    }
}

#[test]
fn empty_and_damaged_state_files_silence_nothing() {
    for damage in ["", "\0\0\0 not JSON"] {
        let (model, relay) = (Model::start(usual), Relay::start());
        let (home, phone) = paired(&model, &[&relay]);
        let gateway = listening(&home);
        phone.send(&relay, NIP17, "/remind in 5 minutes to stretch");
        eventually("it was noted", || !home.files("state/schedule").is_empty() && home.events("delivered").len() == 1);
        drop(gateway);
        home.files("state").iter().for_each(|file| home.write(file, damage));
        home.write("reminders/Tea.md", "---\nat: 2020-01-01T10:00\n---\n");
        let _gateway = listening(&home);
        phone.ask(&relay, NIP17, "still there?");
        phone.expect(&relay, "Tea");
    }
}
