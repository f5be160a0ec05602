//! IMAP servers with ways of their own, which only the stand-in plays.

use crate::support::mail::*;
use crate::support::mail_stand_in::{LIKE_NETEASE, PASSWORD, SCRIPT};
use crate::support::*;

#[test]
fn a_server_that_wants_an_id_and_tells_no_next_uid_is_read() {
    let (model, mail) = (Model::start(usual), Mail::start(false));
    std::fs::write(mail.path(LIKE_NETEASE), "").unwrap();
    let home = mail.home(&model);
    mail.say("from before the first start");
    let gateway = mail.gateway(&home);
    drop(gateway);
    mail.deliver(format!("{GENUINE}Message-ID: <1@x>\nSubject: Re: Tea\n\nhello\n"));
    let _gateway = mail.gateway(&home);
    assert_eq!(mail.expect("Echo: hello").subject(), Some("Re: Tea"));
    assert_eq!(home.events("message").len(), 1);
}

#[test]
fn a_failure_is_told_in_the_servers_words_and_is_never_a_dump() {
    let (model, mail) = (Model::start(usual), Mail::start(false));
    let home = mail.home(&model);
    for (script, told) in [
        ("greeting: * BYE Too many connections", "the server says: Too many connections"),
        ("greeting: HTTP/1.1 400 Bad Request", "the server's answer is not IMAP"),
        (&format!("LOGIN: TAG NO [ALERT] Not {PASSWORD}"), "Not [secret removed]"),
        ("EXAMINE: TAG NO Unsafe \"Login\"", "the server says: Unsafe \"Login\""),
        ("EXAMINE: TAG BAD", "the server refused, and gave no reason"),
        ("UID: * 1 FETCH (a stranger's words", "the server's answer is not IMAP"),
    ] {
        std::fs::write(mail.path(SCRIPT), script).unwrap();
        let gateway = mail.gateway_trusting(&home, mail.path("ca.pem"));
        eventually(&format!("it said {told}"), || gateway.err().contains(told));
        let said = gateway.err();
        assert!(!["Some(", "None", "{", "battery", "stranger"].iter().any(|dump| said.contains(dump)), "{said}");
    }
}
