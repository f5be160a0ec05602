//! Who opens the port, and when.

use rustix::process::Signal;

use crate::support::page::{self, *};
use crate::support::*;

fn address(home: &Home) -> Option<std::net::SocketAddr> {
    crab_store::config::Home::open(home.path()).unwrap().page_address()
}

#[test]
fn a_gateway_opens_a_port_only_if_it_is_configured_and_crab_web_then_finds_it() {
    let model = Model::start(usual);
    let plain = Home::new(&model, "web:\n");
    let _gateway = plain.gateway();
    plain.say("hello");
    assert_eq!(address(&plain), None);

    let home = page::home(&model, "", "");
    let gateway = home.gateway();
    let mut visitor = Visitor::of(&home);
    eventually("crab web ended", || visitor.server.has_ended());
    assert!(visitor.say(&home, "hello").text.contains("Echo: hello"));
    assert!(home.run(&["doctor"]).out.contains(&format!("the page is at {}", address(&home).unwrap())));
    let log = gateway.signal(Signal::TERM).ok().err;
    assert!(!log.contains("code=") && !log.contains(TOKEN) && address(&home).is_none(), "{log}");
}

#[test]
fn the_page_keeps_no_gateway_from_starting_and_hands_the_port_over() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let visitor = Visitor::of(&home);
    visitor.say(&home, "before");
    let gateway = home.gateway();
    assert!(visitor.say(&home, "beside").text.contains("Echo: beside"));
    rustix::process::kill_process(rustix::process::Pid::from_raw(visitor.server.id() as i32).unwrap(), Signal::TERM)
        .unwrap();
    eventually("the gateway served the page", || gateway.err().contains("the page is at"));
    assert!(visitor.say(&home, "after").text.contains("Echo: before"));
}

#[test]
fn a_port_that_is_taken_is_named_and_stops_no_gateway() {
    let (model, taken) = (Model::start(usual), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let home = Home::new(&model, &format!("web: {{ listen: {} }}", taken.local_addr().unwrap().port()));
    assert!(home.run(&["web", "--no-open"]).exits(1).err.contains("web.listen"));
    let gateway = home.gateway();
    eventually("it said so", || gateway.err().contains("the page is not served"));
    assert_eq!(home.say("hello"), "Echo: hello");
    assert!(home.run(&["doctor"]).exits(1).out.contains("does not serve the page"));
}

#[test]
fn settings_that_cannot_work_are_refused_with_their_cause() {
    let cases = [
        ("{ listen: example.org }", "not an address with a port"),
        ("{ listen: 99999 }", "not an address with a port"),
        ("{ token: plain }", "env:NAME"),
        ("{ listen: 0, token: env:UNSET }", "web.token"),
        ("{ url: \"https://example.org/crab\" }", "no path"),
        ("{ hosts: [\"*.example.org\"] }", "one host's name"),
        ("{ hooks: { a: { prompt: b } } }", "secret"),
        ("{ hooks: { a: { secret: env:B, to: pigeon } } }", "web.hooks.a"),
    ];
    for (web, cause) in cases {
        let refusal = Home::with_config(&format!("web: {web}")).run(&["web", "--no-open"]).exits(2).err;
        assert!(refusal.contains(cause), "{web}: {refusal}");
    }
    for typed in ["7421", "\":7421\"", "localhost:7421", "http://127.0.0.1:7421/"] {
        let shown = Home::with_config(&format!("web:\n  listen: {typed}")).run(&["config", "show", "--json"]).json();
        assert_eq!(shown["web"]["listen"], "127.0.0.1:7421");
    }
}

#[test]
fn the_link_is_for_the_proxys_address_if_there_is_one() {
    let home = page::home(&Model::start(usual), "  url: https://crab.example.ts.net\n", "");
    let server = home.start(&["web", "--no-open"]);
    eventually("it printed a link", || server.out().ends_with('\n'));
    assert!(server.out().starts_with("https://crab.example.ts.net/sign-in?code="));
}

#[cfg(target_os = "linux")]
#[test]
fn the_browser_is_opened_on_a_link_of_its_own() {
    use std::os::unix::fs::PermissionsExt;
    let home = page::home(&Model::start(usual), "", "");
    let (visitor, opener, opened) = (Visitor::of(&home), home.path().join("xdg-open"), home.path().join("opened"));
    std::fs::write(&opener, format!("#!/bin/sh\necho \"$1\" > {}\n", opened.display())).unwrap();
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o700)).unwrap();
    let mut command = home.command(&["web"]);
    command.env("PATH", home.path()).env("DISPLAY", ":0");
    let printed = Running::start(command).wait().ok().out;
    let link = || std::fs::read_to_string(&opened).unwrap_or_default();
    eventually("it was opened", || link().ends_with('\n'));
    assert_ne!(link(), printed);
    visitor.bare("GET", &link().trim().replace(&visitor.url, ""), &[], "").is(303);
}

#[test]
fn a_phone_is_paired_from_the_page() {
    let (model, relay) = (Model::start(usual), nostr::Relay::start());
    let home = page::home(&model, "", &format!("channels: {{ nostr: {{ relays: [\"{}\"] }} }}", relay.url));
    let visitor = Visitor::of(&home);
    visitor.post("/pair", &[("channel", "nostr")]).is(200);
    eventually("it showed a code", || visitor.get("/pair").text.contains("crab-"));
    let offer = visitor.get("/pair");
    assert!(offer.attribute("svg.qr path", "d").len() > 1000);
    let phone = nostr::Phone::new(nostr::PublicKey::parse(&offer.texts("code")[0]).unwrap());
    phone.send(&relay, nostr::NIP17, &offer.texts(".code")[0]);
    phone.expect(&relay, "you are now its owner");
    eventually("it said so", || visitor.get("/pair").text.contains(&phone.npub()));
}
