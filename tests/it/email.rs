//! Email's settings.

mod delivery;
mod senders;
mod servers;
mod words;

use crab_channels::email::{MailServer, Settings};

use crate::support::*;

#[test]
fn presets_fill_in_what_is_left_out() {
    for (settings, expected) in [
        ("address: c@GMail.com", "c@GMail.com imap.gmail.com:993, c@GMail.com smtp.gmail.com:465, mx.google.com"),
        ("address: c@me.com", "c imap.mail.me.com:993, c@me.com smtp.mail.me.com:587 starttls, *.icloud.com"),
        (
            "address: c@example.org, preset: Fastmail, user: u, smtp: 'smtp://[::1]:25'",
            "u imap.fastmail.com:993, u ::1:25 starttls, *.messagingengine.com",
        ),
    ] {
        let account = serde_saphyr::from_str::<Settings>(&format!("{{ {settings} }}")).unwrap().account().unwrap();
        let show = |it: MailServer| {
            format!("{} {}:{}{}", it.user, it.host, it.port, if it.starttls { " starttls" } else { "" })
        };
        assert_eq!(format!("{}, {}, {}", show(account.imap), show(account.smtp), account.verified_by), expected);
    }
}

#[test]
fn a_wrong_setting_is_named() {
    let right = "channels:\n  email:\n    address: crab@example.net\n    imap: imaps://127.0.0.1:1\n    \
                 smtp: smtps://127.0.0.1:1\n    verified_by: mx.test\n    owners: me@example.org\n";
    for (from, to, told) in [
        ("verified_by: mx.test", "", "verified_by: it must be set"),
        ("verified_by: mx.test", "preset: gmial", "did you mean `gmail`?"),
        ("imaps://", "", "imap: write it as imaps://HOST:PORT"),
        ("smtps://", "smtps://crab:hunter22@", "with no login"),
        ("me@example.org", "Me <me@example.org>", "is not a bare address"),
        ("me@example.org", "Crab@example.net", "an address of its own"),
        ("", "", "CRAB_MAIL_PASSWORD is not set"),
    ] {
        let said = Home::with_config(&right.replacen(from, to, 1)).run(&["gateway"]).exits(2).err;
        assert!(said.contains(told) && !said.contains("hunter22"), "{said}");
    }
}
