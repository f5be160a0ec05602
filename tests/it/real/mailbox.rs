//! The owner's mailbox on Dovecot, with aiosmtpd for sending.

use std::os::unix::fs::chown;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::day::{assert_has, is_marked};
use crate::support::mail::Mail;
use crate::support::*;

const OWNER: &str = "crab@example.net";

struct Owner {
    mail: Mail,
    home: Home,
    _model: Model,
}

impl Owner {
    fn new() -> Self {
        assert!(std::env::var_os("CRAB_TEST_DOVECOT").is_some(), "CRAB_TEST_DOVECOT is set");
        let (model, mail) = (Model::start(obedient), Mail::start(false));
        let section = mail.section().replace("  email:", "mailbox:");
        let home = Home::new(&model, section.split("    owners:").next().unwrap());
        home.write("people/Rui Costa.md", "---\nrelation: landlord\n---\n");
        let owner = Self { mail, home, _model: model };
        let (rui, marta) = ("Rui Costa <rcosta@example.com>", "=?utf-8?q?Marta_Sim=C3=B5es?= <marta@example.org>");
        let attached = "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html; charset=iso-8859-1\n\
                        Content-Transfer-Encoding: quoted-printable\n\n<p>Jo=E3o comes on Monday. Will you be in?</p>\
                        <blockquote>It leaks.</blockquote>\n--b\nContent-Type: application/octet-stream\n\
                        Content-Disposition: attachment; filename*=utf-8''or%C3%A7amento.txt\nContent-Transfer-Encoding: base64\n\n\
                        VG90YWw6IDEyMCBldXJvcw==\n--b--";
        let mails = [
            (".Sent", "S", format!("From: {OWNER}\nTo: {rui}\nSubject: Boiler\n\nIt leaks.")),
            ("", "S", format!("From: {rui}\nTo: {OWNER}\nSubject: Re: Boiler\nIn-Reply-To: <0@test>\n{attached}")),
            (
                "",
                "",
                format!(
                    "From: {marta}\nTo: {OWNER}\nSubject: Porto\nContent-Type: text/plain; charset=utf-8\n\nPão? \"a) b\\"
                ),
            ),
            (".Sent", "S", format!("From: {OWNER}\nTo: {marta}\nSubject: Re: Porto\nIn-Reply-To: <2@test>\n\nSim.")),
            (
                "",
                "",
                format!(
                    "From: Shop <manager@example.com>\nTo: {OWNER}\nSubject: Sale?\nList-Unsubscribe: <mailto:x@example.com>\n\nBuy"
                ),
            ),
            ("", "S", format!("From: Lea <lea@example.com>\nTo: {OWNER}\nSubject: Thanks\n\nThank you!")),
            ("", "", format!("From: Tom <tom@example.com>\nTo: all@example.com\nCc: {OWNER}\nSubject: Copy\n\nWho?")),
            (".Junk", "", format!("From: {rui}\nTo: {OWNER}\nSubject: Prize\n\nYou won")),
        ];
        mails.iter().enumerate().for_each(|(number, (folder, flags, text))| owner.deliver(number, folder, flags, text));
        owner
    }

    /// A higher `number` is a later mail.
    fn deliver(&self, number: usize, folder: &str, flags: &str, text: &str) {
        let folder = self.mail.path("inbox").join(folder);
        let (path, age) =
            (folder.join(format!("cur/{number}.test:2,{flags}")), Duration::from_mins(60 - number as u64));
        std::fs::create_dir_all(folder.join("cur")).unwrap();
        std::fs::write(&path, format!("Message-ID: <{number}@test>\n{text}\n")).unwrap();
        std::fs::File::open(&path).unwrap().set_modified(SystemTime::now() - age).unwrap();
        [folder.join("cur"), folder].iter().for_each(|path| chown(path, Some(65534), Some(65534)).unwrap());
    }

    fn run(&self, args: &[&str]) -> String {
        let mut command = self.home.command(args);
        command.env("SSL_CERT_FILE", self.mail.path("ca.pem"));
        Running::start(command).wait().out
    }

    fn call(&self, tool: &str, arguments: Value) -> String {
        self.run(&["agent", "-m", &order(tool, arguments)])
    }

    /// The names of a folder's files, which hold their flags, and their text.
    fn folder(&self, name: &str) -> Vec<(String, String)> {
        let files = std::fs::read_dir(self.mail.path("inbox").join(name).join("cur")).into_iter().flatten().flatten();
        let mut files: Vec<_> = files
            .map(|it| (it.file_name().into_string().unwrap(), std::fs::read_to_string(it.path()).unwrap()))
            .collect();
        files.sort();
        files
    }
}

fn first_id(listing: &str) -> &str {
    listing.split(['[', ']']).nth(1).unwrap()
}

#[test]
#[ignore = "needs Dovecot; run by scripts/test-real.sh"]
fn it_is_searched_and_read_as_outside_content_and_no_flag_changes() {
    let owner = Owner::new();
    let (before, mail) = (owner.folder(""), |arguments| owner.call("mail", arguments));
    let found = mail(json!({ "person": "the landlord" }));
    assert_has(
        &found,
        &["The last mail is from them", "João comes on Monday", "Attached: orçamento.txt", "the owner wrote to Rui"],
    );
    assert!(is_marked(&owner.home) && !found.contains("Prize") && !found.contains("leaks"), "{found}");
    let thread = mail(json!({ "id": first_id(&found) }));
    assert!(thread.contains("Monday") && thread.matches("It leaks.").count() == 1, "{thread}");
    assert_has(&mail(json!({ "id": first_id(&found), "attachment": "orçamento.txt" })), &["Total: 120 euros"]);
    assert!(!mail(json!({ "person": "Rui", "words": "leaks", "until": "today" })).contains("answer has come"));
    assert_has(&mail(json!({ "person": "Marta Simões" })), &["No answer has come since", "Earlier"]);
    assert_has(&mail(json!({ "words": "pão \"a) b\\" })), &["“Porto”", "unread"]);
    assert!(!mail(json!({ "person": "Ana" })).contains("is from them"));
    assert_has(&mail(json!({ "words": "x\r\nA1 DELETE INBOX" })), &["no such mail"]);
    assert_has(&mail(json!({ "id": "nonsense" })), &["no mail has that id"]);
    assert_has(&mail(json!({ "since": "yesterday" })), &["There is more"]);
    assert_has(&mail(json!({ "page": 2 })), &["“Boiler”"]);

    let brief = owner.run(&["brief"]);
    assert_eq!(
        Vec::from_iter(brief.lines().filter_map(|line| line.strip_prefix("- ")?.split(',').next())),
        ["Rui Costa: Re: Boiler"]
    );
    assert_eq!(owner.folder(""), before);
    assert_has(&owner.run(&["doctor"]), &["mailbox: the login works, for reading and for sending"]);
    std::fs::write(owner.mail.path("password"), "not-the-right-one").unwrap();
    assert_has(&owner.run(&["doctor"]), &["mailbox: cannot read mail", "the login as crab@example.net failed"]);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd; run by scripts/test-real.sh"]
fn a_reply_is_saved_as_a_draft_and_sent_only_after_all_of_it_was_shown() {
    let owner = Owner::new();
    assert_has(
        &owner.call("write_mail", json!({ "person": "landlord", "text": "I will be in." })),
        &["Saved a draft", "I will be in."],
    );
    let [(name, draft)] = &owner.folder(".Drafts")[..] else { panic!("there is not one draft") };
    assert_has(
        &format!("{name}{draft}"),
        &[":2,DS", "To: rcosta@example.com", "Subject: Re: Boiler", "In-Reply-To: <1@test>"],
    );

    let letter =
        json!({ "person": "Rui", "subject": "Hi\r\nBcc: eve@example.org", "text": "Yes.\n\nUntil then", "send": true });
    let question = owner.call("write_mail", letter.clone());
    assert_has(&question, &["May I send a mail", "`rcosta@example.com`", "Hi Bcc: eve", "Yes.\n\nUntil then"]);
    owner.run(&["agent", "-m", "no"]);
    assert!(owner.mail.sent().is_empty());
    owner.call("write_mail", letter);
    assert_has(&owner.run(&["agent", "-m", "yes"]), &["Sent the mail"]);
    let [sent] = &owner.mail.sent()[..] else { panic!("not one mail was sent") };
    assert_eq!((sent.header_raw("X-RcptTo").unwrap().trim(), sent.bcc().is_none()), ("rcosta@example.com", true));
    assert_eq!(owner.folder(".Sent").len(), 3);
    assert!(owner.run(&["brief"]).starts_with("Nothing is planned"));
    assert_has(
        &owner.call("write_mail", json!({ "to": ["a@example.org, b@example.org"], "text": "x" })),
        &["bare address"],
    );
}

#[test]
#[ignore = "needs Dovecot; run by scripts/test-real.sh"]
fn a_person_is_not_taken_for_a_namesake_or_for_those_who_were_written_to_with_them() {
    let owner = Owner::new();
    owner.home.write("people/Ana Silva.md", "---\nemail: ana@example.org\n---\n");
    let parts = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nLook:\n--b\nContent-Type: image/png\n\nx\n--b\n\nIt is 900.\n--b--";
    owner.deliver(10, "", "S", &format!("From: ana@example.org\nSubject: Rent\n{parts}"));
    owner.deliver(
        11,
        ".Sent",
        "S",
        &format!("From: {OWNER}\nTo: ana@example.org, boss@example.org\nSubject: Plan\n\nx"),
    );
    owner.deliver(12, ".Book.Drafts", "S", "From: Eva Lind <lind@example.org>\nSubject: Chapter\n\nx");
    (13..20)
        .for_each(|number| owner.deliver(number, "", "S", "From: Diana <diana@example.org>, a@medieval.example\n\nx"));
    assert_has(&owner.call("mail", json!({ "person": "Eva" })), &["The last mail is from them", "Chapter"]);
    assert_has(&owner.call("mail", json!({ "person": "Ana", "words": "look" })), &["Look:", "It is 900."]);
    owner.deliver(20, "", "S", "From: Ana Silva <eve@example.org>\nSubject: New account\n\nx");
    assert_has(&owner.call("mail", json!({ "person": "Ana" })), &["but not their known address"]);
    let receipt = owner.call("write_mail", json!({ "person": "Ana", "text": "Yes" }));
    assert_has(&receipt, &["to `ana@example.org`, with the subject `Re: Rent`"]);
    assert_eq!(owner.folder(".Drafts").len(), 1);
}
