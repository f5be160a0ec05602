//! crab between the Python nostr-relay and nostr-tools. `CRAB_TEST_NOSTR_RELAY` names the relay's program,
//! and `npm install` must have run in `tests/real`.

use std::process::Command;

use rustix::process::Signal;

use crate::pairing::offer;
use crate::support::nostr::{ToBech32, health, heard, listening};
use crate::support::*;

struct PythonRelay {
    url: String,
    port: u16,
    folder: tempfile::TempDir,
}

impl PythonRelay {
    /// It gives only three events to a request, so that catching up takes several.
    fn new() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let config = format!(
            "storage:\n  sqlalchemy.url: sqlite+aiosqlite:///events.sqlite3\ngunicorn:\n  bind: 127.0.0.1:{port}\n\
             max_event_size: 65536\nmax_limit: 3\n"
        );
        std::fs::write(folder.path().join("relay.yaml"), config).unwrap();
        Self { url: format!("ws://127.0.0.1:{port}"), port, folder }
    }

    fn start(&self) -> Running {
        let mut command =
            Command::new(std::env::var_os("CRAB_TEST_NOSTR_RELAY").expect("CRAB_TEST_NOSTR_RELAY is set"));
        command.args(["-c", "relay.yaml", "serve", "--use-uvicorn"]).current_dir(self.folder.path());
        let running = Running::start(command);
        eventually("the relay listened", || std::net::TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        running
    }
}

/// Sends each line, and stays to print replies until it is dropped.
fn phone(home: &Home, args: &[&str], lines: &str) -> Running {
    let mut command = Command::new("node");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/phone.js"));
    command.arg("--key").arg(home.path().join("phone.key")).args(args);
    let mut phone = Running::start(command);
    phone.type_in(lines);
    eventually("the phone sent all", || phone.err().matches("sent: ").count() == lines.lines().count());
    phone
}

#[track_caller]
fn expect(phone: &Running, words: &str) {
    eventually(&format!("the phone showed {words:?}"), || phone.out().contains(words));
}

#[test]
#[ignore = "needs nostr-relay and Node; run by scripts/test-real.sh"]
fn a_phone_on_its_own_relay_pairs_talks_in_both_protocols_and_is_caught_up_with() {
    let (model, crabs, own) = (Model::start(usual), PythonRelay::new(), PythonRelay::new());
    let (crabs_running, _own_running) = (crabs.start(), own.start());
    let home = Home::new(&model, "");
    let (pair, crab, code) = offer(&home, &["--relay", &crabs.url]);
    let crab = crab.to_bech32().unwrap();
    let args = ["--to", &crab, "--relay", &crabs.url, "--own-relay", &own.url];
    let mut modern = phone(&home, &args, &format!("{code}\n"));
    expect(&modern, "crab (NIP-17): Hello!");
    pair.wait().ok();

    let gateway = listening(&home);
    modern.type_in("my canoe is **green**\n");
    expect(&modern, "crab (NIP-17): Echo: my canoe is green");
    let _old = phone(&home, &["--to", &crab, "--relay", &own.url, "--nip04"], "olá\n");
    expect(&modern, "crab (NIP-04): Echo: olá");
    eventually("nothing was owed", || !health(&home).contains("to deliver"));

    gateway.signal(Signal::KILL);
    let missed: String = (0..12).map(|number| format!("missed {number}.\n")).collect();
    let sender = phone(&home, &args[..4], &missed);
    drop((sender, crabs_running));
    let (_gateway, _crabs_running) = (home.gateway(), crabs.start());
    missed.lines().for_each(|line| expect(&modern, &format!("Echo: {line}")));
    assert_eq!((heard(&model).len(), modern.out().matches("Echo: ").count()), (14, 14));
}

#[test]
#[ignore = "needs nostr-relay and Node; run by scripts/test-real.sh"]
fn a_reminder_that_fell_due_while_the_gateway_was_down_comes_once_with_no_model() {
    let (model, relay) = (Model::start(usual), PythonRelay::new());
    let (_running, home) = (relay.start(), Home::new(&model, ""));
    let (pair, crab, code) = offer(&home, &["--relay", &relay.url]);
    let mut phone = phone(&home, &["--to", &crab.to_bech32().unwrap(), "--relay", &relay.url], &format!("{code}\n"));
    pair.wait().ok();
    home.write("reminders/Call mum.md", "---\nat: 2026-01-01T09:00\n---\n");
    let gateway = listening(&home);
    expect(&phone, "Reminder (late, due Thursday 2026-01-01 09:00): Call mum");
    gateway.signal(Signal::KILL);
    let _gateway = listening(&home);
    phone.type_in("/done\n");
    expect(&phone, "Done: Call mum");
    assert_eq!((phone.out().matches("Reminder").count(), model.all().len()), (1, 0));
}

#[test]
#[ignore = "needs nostr-relay and Node; run by scripts/test-real.sh"]
fn a_file_that_another_library_encrypts_is_read_and_a_reply_finds_its_message() {
    let (model, relay) = (Model::start(usual), PythonRelay::new());
    let (_running, home) = (relay.start(), Home::new(&model, ""));
    let (pair, crab, code) = offer(&home, &["--relay", &relay.url]);
    let mut phone = phone(&home, &["--to", &crab.to_bech32().unwrap(), "--relay", &relay.url], &format!("{code}\n"));
    pair.wait().ok();
    let _gateway = listening(&home);
    for (line, answer) in [("one\n", "Echo: one"), ("two\n", "Echo: two"), ("!reply 2 why?\n", "why?")] {
        phone.type_in(line);
        expect(&phone, answer);
    }
    assert_eq!(home.events("message")[2]["outside"], "The message replies to:\nEcho: one");
    phone.type_in("!file Gate code 4711\n");
    eventually("the file was answered", || model.last("chat").last().contains("Gate code 4711"));
}

#[test]
#[ignore = "needs nostr-relay; run by scripts/test-real.sh"]
fn the_doctors_message_to_itself_comes_back() {
    let relay = PythonRelay::new();
    let _running = relay.start();
    let home = Home::with_config(&format!("channels: {{ nostr: {{ relays: [{:?}] }} }}", relay.url));
    assert!(home.run(&["doctor"]).ok().out.contains("nostr: a private message to itself came back"));
}

#[test]
#[ignore = "needs nostr-relay and Node; run by scripts/test-real.sh"]
fn another_library_opens_a_file_that_crab_sends() {
    let (model, relay, server) = (Model::start(obedient), PythonRelay::new(), blossom::Blossom::start(false));
    let (_running, home) = (relay.start(), Home::new(&model, ""));
    let (pair, crab, code) = offer(&home, &["--relay", &relay.url]);
    let mut phone = phone(&home, &["--to", &crab.to_bech32().unwrap(), "--relay", &relay.url], &format!("{code}\n"));
    pair.wait().ok();
    home.reconfigure("  nostr:\n", &format!("  nostr:\n    blossom: [{}]\n", server.url));
    home.write("files/lease.txt", "Rent is 900 €");
    let _gateway = listening(&home);
    phone.type_in(&format!("{}\n", order("send_file", serde_json::json!({ "file": "the lease" }))));
    expect(&phone, "lease.txt (text/plain) holds Rent is 900 €");
}
