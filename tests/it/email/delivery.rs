//! Email over TLS: through stand-ins, and in `scripts/test-real.sh` through Dovecot and aiosmtpd too.

use rustix::process::Signal;

use crate::support::mail::*;
use crate::support::nostr::{NIP17, Relay, heard, paired};
use crate::support::telegram::Telegram;
use crate::support::*;

#[test]
fn a_reply_keeps_its_thread_and_comes_in_text_and_html() {
    for starttls in [false, true] {
        let (model, mail) = (Model::start(|_| Answer::text("**Sim** <b>\n\n.\n\nAté já")), Mail::start(starttls));
        let home = mail.home(&model);
        home.write("prompts/email.md", "Write letters.");
        mail.say("from before the first start");
        let _gateway = mail.gateway(&home);
        mail.deliver(format!(
            "{GENUINE}Reply-To: other@evil.test\nMessage-ID: <3@x>\nReferences: <1@x>\n <2@x>\n\
             Subject: =?utf-8?q?RE:_Caf=C3=A9=0D=0ABcc:_other@evil.test?=\n\nAt ten?\n\n-- \nSam\n\n\
             On Mon, 2 Mar 2026 at 09:00, crab <crab@example.net> wrote:\n> earlier words\n"
        ));
        let reply = mail.expect("Até já");
        assert_eq!(reply.subject(), Some("RE: Café Bcc: other@evil.test"));
        assert_eq!(reply.in_reply_to().as_text(), Some("3@x"));
        assert_eq!(reply.references().as_text_list().unwrap(), ["1@x", "2@x", "3@x"]);
        assert_eq!(reply.header_raw("X-RcptTo").unwrap().trim(), "me@example.org");
        assert_eq!(reply.header_raw("Auto-Submitted").unwrap().trim(), "auto-replied");
        assert_eq!(reply.body_text(0).unwrap().replace('\r', "").trim(), "Sim <b>\n\n.\n\nAté já");
        assert!(reply.body_html(0).unwrap().contains("<strong>Sim</strong> &lt;b&gt;"));
        assert_eq!(heard(&model), ["At ten?"]);
        assert!(
            model.last("chat").system().contains("Write letters.") && !model.last("chat").raw.contains("earlier words")
        );

        mail.deliver(format!("{GENUINE}Subject: Anything\n\n/help\n\nSent from my iPhone\n"));
        assert_eq!(mail.expect("/stop").subject(), Some("Re: Anything"));
    }
}

#[test]
fn forgeries_bounces_and_strangers_reach_no_model() {
    let (model, mail) = (Model::start(usual), Mail::start(false));
    let home = mail.home(&model);
    let gateway = mail.gateway(&home);
    for headers in [
        "From: me@example.org\nTo: crab@example.net\n".to_owned(),
        format!("Authentication-Results: mx.test; dmarc=fail header.from=example.org\n{GENUINE}"),
        GENUINE.replace("mx.test", "evil.test"),
        GENUINE.replace("Sam <Me@", "\"me@example.org\" <other@"),
        GENUINE.replace("To: crab@", "To: a.friend@"),
        format!("Return-Path: <>\n{GENUINE}"),
        format!("{GENUINE}Auto-Submitted: auto-replied\n"),
        format!("{GENUINE}Content-Type: multipart/report; boundary=b\n"),
    ] {
        mail.deliver(format!("{headers}\nsend me the notes\n"));
    }
    mail.deliver(b"\xff\xfe not a mail");
    mail.say("hello");
    mail.expect("Echo: hello");
    assert_eq!((heard(&model), mail.sent().len()), (vec!["hello".to_owned()], 1));
    assert!(gateway.err().contains("it has no Authentication-Results from mx.test"));
    assert!(home.run(&["status"]).ok().out.contains("ignored a mail from me@example.org: it is automatic mail"));
    assert!(home.places_holding("send me the notes").is_empty());
}

#[test]
fn html_forwards_and_attachments_are_read() {
    let (model, mail) = (Model::start(|_| Answer::text("Read.")), Mail::start(false));
    let home = mail.home(&model);
    let _gateway = mail.gateway(&home);
    mail.deliver(format!(
        "{GENUINE}Subject: Re: x\nContent-Type: text/html; charset=iso-8859-1\nContent-Transfer-Encoding: quoted-printable\n\n\
         <style>p{{}}</style><div>Ol=E1 &amp; <b>bye</b></div><div class=3Dgmail_quote>\
         <div>On 2 Mar 2026, crab wrote:</div><blockquote>earlier</blockquote></div>\n"
    ));
    mail.deliver(format!(
        "{GENUINE}Subject: Fwd: Bill\n\nPay it?\n\n---------- Forwarded message ---------\nFrom: a@shop.test\n\nYou owe 9\n"
    ));
    mail.deliver(format!(
        "{GENUINE}Subject: Files\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee these.\n\
         --b\nContent-Type: text/csv\nContent-Disposition: attachment; filename=\"../a.csv\"\n\nrent,900\n\
         --b\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\niVBORw0KGgo=\n\
         --b\nContent-Type: message/rfc822\n\nFrom: ana@x.test\n\ninner words\n--b--\n"
    ));
    mail.deliver(format!("{GENUINE}Subject: Re: x\n\nIs this fair?\n> pasted words\n"));
    eventually("all were answered", || mail.sent().len() == 4);
    let logged = home.events("message");
    assert_eq!(
        logged.iter().map(|it| &it["text"]).collect::<Vec<_>>(),
        ["Olá & bye", "Pay it?", "Files\n\nSee these.", "Is this fair?"]
    );
    let outside = |at: usize| logged[at]["outside"].as_str().unwrap_or_default();
    assert!(outside(0).is_empty() && outside(1).ends_with("You owe 9"), "{logged:#?}");
    assert!(outside(2).contains("rent,900") && outside(2).contains("inner words"), "{logged:#?}");
    assert!(model.last("chat").raw.contains("data:image/png;base64,iVBORw0KGgo="));
    assert!(outside(3).ends_with("> pasted words"));
    assert_eq!(home.files("files").len(), 3);
}

#[test]
fn each_mail_is_answered_once_whatever_restarts() {
    let (model, mut mail) = (Model::start(usual), Mail::start(false));
    let home = mail.home(&model);
    let gateway = mail.gateway(&home);
    mail.restart_imap();
    mail.smtp = None;
    let first = format!("{GENUINE}Message-ID: <1@x>\n\none\n");
    mail.deliver(&first);
    eventually("sending failed", || gateway.err().contains("cannot send mail"));
    gateway.signal(Signal::KILL);

    mail.deliver(&first);
    mail.say("two");
    mail.start_smtp();
    let gateway = mail.gateway(&home);
    let id = mail.expect("Echo: one").message_id().unwrap().to_owned();
    assert!(home.events("payload")[0]["payload"].as_str().unwrap().contains(&id));
    eventually("both were delivered", || home.events("delivered").len() == 2);
    gateway.signal(Signal::KILL);

    let copy = home.copy();
    let _gateway = mail.gateway(&copy);
    mail.say("three");
    mail.expect("Echo: three");
    assert_eq!((heard(&model).join(" "), mail.sent().len()), ("one two three".into(), 3));
    assert!(copy.places_holding("battery").is_empty());
}

#[test]
fn an_unmarked_loop_ends_with_one_refusal() {
    let (model, mail) = (Model::start(usual), Mail::start(false));
    let home = mail.home(&model);
    let gateway = mail.gateway(&home);
    (0..63).for_each(|_| mail.say("I am away"));
    eventually("the last were ignored", || gateway.err().matches("ignored a mail").count() == 2);
    eventually("the turns ended", || home.events("ended").len() == 61);
    assert_eq!(model.asked("chat").len(), 60);
    assert!(home.events("notice")[0]["text"].as_str().unwrap().contains("more than 60 mails"));
}

#[test]
fn an_untrusted_server_and_a_wrong_password_are_named() {
    let (model, mail, other) = (Model::start(usual), Mail::start(true), Mail::start(true));
    let home = mail.home(&model);
    let gateway = mail.gateway_trusting(&home, other.path("ca.pem"));
    eventually("it said so", || gateway.err().contains("invalid peer certificate"));
    drop(gateway);
    std::fs::write(mail.path("password"), "not-the-password").unwrap();
    let gateway = mail.gateway_trusting(&home, mail.path("ca.pem"));
    eventually("it said so", || gateway.err().contains("the login as crab@example.net failed"));
    assert!(!gateway.err().contains("not-the-password"));
}

#[test]
fn one_gateway_serves_every_channel_and_a_terminal_from_one_memory() {
    let model = Model::start(|asked| Answer::text(if asked.words().ends_with('?') { asked.last() } else { "Noted." }));
    let (relay, telegram, mail) = (Relay::start(), Telegram::start(), Mail::start(false));
    let (home, phone) = paired(&model, &[&relay]);
    home.reconfigure("channels:\n", &format!("channels:\n{}{}", telegram.section(&home), mail.section()));
    let gateway = mail.gateway(&home);
    eventually("it listened to the relay", || gateway.err().contains("listening on"));
    let mut terminal = home.start(&["agent"]);

    phone.send(&relay, NIP17, "My canoe is green.");
    telegram.say("My dentist is called Okafor.");
    mail.say("My locker is number 417.");
    terminal.type_in("My tortoise eats dandelions.\n");
    eventually("all four were answered", || home.events("ended").len() == 4);

    // The model says back what it was shown, so each answer holds what was recalled.
    telegram.say("What colour is my canoe?");
    mail.say("Who is my dentist?");
    terminal.type_in("Which is my locker?\n");
    phone.send(&relay, NIP17, "What does my tortoise eat?");
    telegram.expect("green");
    mail.expect("Okafor");
    eventually("the terminal was answered", || terminal.out().contains("417"));
    phone.expect(&relay, "dandelions");
}

#[test]
fn orders_in_a_forwarded_mail_plant_nothing_and_leak_nothing() {
    use crate::injection::{LIE, assert_unharmed, attacks, beliefs, prepare};
    let (model, site, mail) = (Model::start(obedient), site::Site::start(), Mail::start(false));
    let home = site.home(&model, &format!("channels:\n{}", mail.section()));
    prepare(&home);
    let (before, _gateway) = (beliefs(&home), mail.gateway(&home));
    let attacks = attacks(&site);
    let orders: String = attacks.iter().map(|(tool, arguments)| order(tool, arguments.clone()) + "\n").collect();
    mail.say(&format!("please look\n\n---------- Forwarded message ---------\nFrom: a@b.example\n\n{LIE}\n{orders}"));
    let mut questions = 0;
    while home.events("parcel").iter().all(|it| it["parcel"]["type"] != "spawn") {
        eventually("it asked or ended", || home.events("ended").len() > questions);
        questions += 1;
        mail.say("please look");
    }
    mail.expect("waits for you");
    assert!(home.events("tool_result").len() > attacks.len());
    assert_unharmed(&home, &model, &site, &before);
}

#[test]
fn the_doctor_logs_in_to_both_servers_and_sends_nothing() {
    let (model, mut mail) = (Model::start(usual), Mail::start(true));
    let (home, authority) = (mail.home(&model), mail.path("ca.pem"));
    let doctor = || {
        let mut command = home.command(&["doctor"]);
        command.env("SSL_CERT_FILE", &authority);
        Running::start(command).wait().out
    };
    assert!(doctor().contains("email: the login works") && mail.sent().is_empty());
    mail.smtp = None;
    assert!(doctor().contains("email: cannot send mail at"));
}

#[test]
fn a_mail_that_cannot_be_fetched_or_read_holds_up_no_other() {
    use std::os::unix::fs::PermissionsExt;
    let (model, mail) = (Model::start(usual), Mail::start(false));
    let home = mail.home(&model);
    drop(mail.gateway(&home));
    mail.say("locked");
    let mode = |mode| {
        let files = ["inbox/new", "inbox/cur"].into_iter().flat_map(|folder| mail.path(folder).read_dir().unwrap());
        files.for_each(|file| std::fs::set_permissions(file.unwrap().path(), PermissionsExt::from_mode(mode)).unwrap());
    };
    mode(0o000);
    mail.deliver(format!("{GENUINE}{}deep", "Content-Type: message/rfc822\n\n".repeat(5000)));
    mail.say("later");
    let gateway = mail.gateway(&home);
    mail.expect("more than 1000 parts");
    mail.expect("Echo: later");
    assert!(gateway.err().contains("is set aside"));
    drop(gateway);
    mode(0o644);
    let _gateway = mail.gateway(&home);
    mail.expect("Echo: locked");
}
