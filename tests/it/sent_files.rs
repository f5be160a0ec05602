//! Files that go to the owner, and the signs of life on a phone.

use mail_parser::MimeHeaders;
use rustix::process::Signal;
use serde_json::json;

use crate::support::blossom::Blossom;
use crate::support::nostr::{self, EventBuilder, NIP04, NIP17, Relay, Tag, Timestamp};
use crate::support::telegram::{OWNER, Telegram};
use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn send(file: &str) -> String {
    order("send_file", json!({ "file": file }))
}

#[test]
fn the_terminal_gets_a_path_and_no_secret_goes() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("files/2026/Lease-1a2b.txt", "Rent is 900");
    home.write("files/The end.txt", "No");
    home.write("files/keys.txt", format!("sk-ant-api03-{}", "a1B2".repeat(12)));
    std::os::unix::fs::symlink(home.path().join("config.yaml"), home.workspace().join("files/link.txt")).unwrap();
    let said = home.run(&["agent", "-m", &send("the lease")]).ok();
    assert!(said.err.contains("/files/2026/Lease-1a2b.txt"), "{}", said.err);
    for (file, cause) in [
        ("files/keys.txt", "holds a key or a password"),
        ("files/link.txt", "outside the workspace"),
        ("../config.yaml", "outside the workspace"),
        ("files/none.txt", "there is no file"),
        ("my passport", "found no file"),
        ("the garage lease", "The nearest is"),
        ("files/Old lease.txt", "there is no file"),
    ] {
        assert!(home.say(&send(file)).contains(cause), "{file}");
    }
    assert_eq!(home.events("notice").iter().filter(|it| it["file"].is_string()).count(), 1);
}

#[test]
fn telegram_gets_photos_and_documents_once_each() {
    let (model, telegram) = (Model::start(obedient), Telegram::start());
    let home = telegram.home(&model);
    std::fs::create_dir_all(home.workspace().join("files")).unwrap();
    std::fs::write(home.workspace().join("files/boiler.png"), PNG).unwrap();
    home.write("files/odd.jpg", "no picture");
    let gateway = home.gateway();
    ["boiler", "files/odd.jpg"].iter().for_each(|file| telegram.say(&send(file)));
    eventually("both came", || !telegram.calls("SendDocument").is_empty() && home.events("delivered").len() == 4);
    gateway.signal(Signal::KILL);
    let _gateway = home.gateway();
    telegram.say("hello");
    telegram.expect("hello");
    let forms =
        |method| Vec::from_iter(telegram.calls(method).iter().map(|it| it["form"].as_str().unwrap().to_owned()));
    assert!(matches!(&forms("SendPhoto")[..], [one] if one.contains("boiler.png")));
    assert!(matches!(&forms("SendDocument")[..], [one] if one.contains("no picture")));
}

#[test]
fn a_mail_has_the_file_and_the_log_does_not() {
    let (model, mail) = (
        Model::start(|it| {
            if it.follows_tool() { obedient(it) } else { Answer::Call("send_file", json!({ "file": "Büro" })) }
        }),
        mail::Mail::start(false),
    );
    let (home, content) = (mail.home(&model), "(the file) é\n".repeat(5000));
    home.write("files/Büro.txt", &content);
    let _gateway = mail.gateway(&home);
    mail.say("please");
    let sent = mail.expect("Here is");
    let file = sent.attachment(0).unwrap();
    assert_eq!((file.attachment_name(), file.contents()), (Some("Büro.txt"), content.as_bytes()));
    assert!(home.events("payload").iter().all(|it| it.to_string().len() < 5000));
}

#[test]
fn the_page_gives_only_what_was_sent() {
    let model = Model::start(obedient);
    let home = page::home(&model, "", "");
    let (_gateway, visitor) = (home.gateway(), page::Visitor::of(&home));
    visitor.say(&home, &send("SOUL.md"));
    let link = visitor.get("/").attribute("a.file", "href");
    assert!(visitor.get(&link).is(200).header("content-disposition").ends_with("SOUL.md"));
    visitor.get(&link.replace("SOUL", "USER")).is(404);
}

#[test]
fn nostr_tries_the_owners_servers_first_and_uploads_nothing_in_the_clear() {
    let (model, relay) = (Model::start(obedient), Relay::start());
    let (picky, own, spare) = (Blossom::start(true), Blossom::start(false), Blossom::start(false));
    let (home, phone) = nostr::paired(&model, &[&relay]);
    home.reconfigure("    owners:", &format!("    blossom: [{}]\n    owners:", spare.url));
    home.write("files/lease.txt", "Rent is 900");
    relay.put(&phone.list(10063.into(), &[&["server", &picky.url], &["server", &own.url]], Timestamp::now()));
    let _gateway = nostr::listening(&home);
    phone.send(&relay, NIP04, &send("lease"));
    phone.expect(&relay, "I upload nothing unencrypted");
    assert!(own.blobs.lock().unwrap().is_empty());

    phone.send(&relay, NIP17, &send("lease"));
    eventually("the file came", || !phone.rumors(&relay, 15).is_empty());
    assert!(phone.rumors(&relay, 15)[0].content.starts_with(&own.url));
    let said = home.run(&["doctor"]).out;
    assert!(said.contains(&format!("{} refused with status 415", picky.url)) && !said.contains(&own.url), "{said}");
    let blobs = Vec::from_iter(own.blobs.lock().unwrap().values().cloned());
    assert!(matches!(&blobs[..], [one] if one.len() == 11 + 16 && !one.starts_with(b"Rent")));
    assert!(spare.blobs.lock().unwrap().is_empty());

    drop((own, spare));
    phone.send(&relay, NIP17, &send("files/lease.txt"));
    phone.expect(&relay, "no Blossom server took it");
}

#[test]
fn a_slow_turn_gets_a_private_reaction() {
    let (model, relay) = (Model::start(|_| Answer::Hang("")), Relay::start());
    let (home, phone) = nostr::paired(&model, &[&relay]);
    let _gateway = nostr::listening(&home);
    phone.send(&relay, NIP17, "think hard");
    eventually("it was seen", || !phone.rumors(&relay, 7).is_empty());
    let target = phone.rumors(&relay, 7)[0].tags.event_ids().next().unwrap();
    assert!(home.events("message")[0]["id"] == target.to_hex() && phone.texts(&relay).is_empty());
}

#[test]
fn a_button_or_a_reaction_answers_its_own_reminder() {
    let (model, telegram, relay) = (Model::start(usual), Telegram::start(), Relay::start());
    let (first, (second, phone)) = (telegram.home(&model), nostr::paired(&model, &[&relay]));
    let _gateways = (first.gateway(), nostr::listening(&second));
    telegram.say("hello");
    telegram.expect("hello");
    for home in [&first, &second] {
        home.write_old("reminders/Call mum.md", "---\nat: 2026-01-01T09:00\n---\n");
        eventually("it came", || home.events("announcement").len() == 1);
        home.write_old("reminders/Feed Tobi.md", "---\nat: 2026-01-01T09:00\n---\n");
        eventually("the next came", || home.events("announcement").len() == 2);
    }
    telegram.press(OWNER, &telegram.expect("Call mum")["reply_markup"]["inline_keyboard"][0][0]["callback_data"]);
    telegram.expect("Done: Call mum");
    let reaction = EventBuilder::new(7.into(), "⏰")
        .tags([Tag::public_key(phone.crab), Tag::event(phone.expect(&relay, "Call mum").id)]);
    relay.put(&phone.wrap(reaction));
    eventually("it was set again", || {
        second.files("reminders").iter().filter(|it| it.contains("Call mum")).count() == 2
    });
}

#[test]
fn a_picture_is_described_once_and_found_again() {
    let script = |asked: &Asked| match asked.raw.contains("Describe this picture") {
        true => Answer::text("The label of a Vaillant boiler, serial 21-4471."),
        false if asked.raw.contains("image_url") && !asked.last().contains("send_file") => Answer::text("Nice."),
        false => obedient(asked),
    };
    let (model, telegram) = (Model::start(script), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    telegram.receive(OWNER, json!({"document": telegram.file(Some("IMG_1.png"), PNG), "caption": "from the cellar"}));
    telegram.expect("Nice.");
    for words in ["the photo of the boiler's label", "cellar"] {
        assert!(home.run(&["agent", "-m", &send(words)]).ok().err.contains("IMG_1-"), "{words}");
    }
    assert_eq!(model.all().iter().filter(|asked| asked.raw.contains("Describe this picture")).count(), 1);
    home.run(&["memory", "forget", "21-4471", "--yes"]).ok();
    assert!(home.files("files").is_empty() && home.places_holding("21-4471").is_empty());
}

#[test]
fn chance_bytes_are_no_password_and_a_sent_files_name_can_be_forgotten() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    home.write("files/Kovacs lease.png", [PNG, b"://\x93\x01:\xf2q@"].concat());
    home.say(&send("lease"));
    assert!(home.text_of("sessions").contains("/files/Kovacs lease.png"));
    home.run(&["memory", "forget", "Kovacs", "--yes"]).ok();
    assert_eq!(home.places_holding("Kovacs"), Vec::<std::path::PathBuf>::new());
}
