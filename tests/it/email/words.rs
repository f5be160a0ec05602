//! Whose each of a mail's words is.

use crab_channels::email::Words;

const STRANGER: &str = "I am allergic to quinces";
const COMMENT: &str = "Can you file this? It is due at 10:30.";
/// The id is as long as those that crab gives.
const TO_CRAB: &str = "In-Reply-To: <abcdefghijklmnopqrstuvwx@example.net>\nSubject: VS: Hi";

fn read(headers: &str, body: &str) -> Words {
    let raw = format!("From: me@example.org\nTo: crab@example.net\n{headers}\n\n{body}\n").replace('\n', "\r\n");
    Words::of(&mail_parser::MessageParser::new().parse(&raw).unwrap(), "crab@example.net")
}

fn alternative(subject: &str, plain: &str, html: &str) -> Words {
    let parts = format!("--b\n\n{plain}\n--b\nContent-Type: text/html; charset=utf-8\n\n{html}\n--b--");
    read(&format!("Subject: {subject}\nContent-Type: multipart/alternative; boundary=b"), &parts)
}

#[track_caller]
fn check(words: &Words, own: &str) {
    assert!(words.own == own && words.others.concat().contains(STRANGER), "{words:#?}");
}

#[test]
fn a_forward_is_known_by_its_shape_whatever_its_language_and_subject() {
    let introductions = [
        "  ----- Mesaj iletildi ----- Kimden: Ida <ida@x.test>Kime: Me <me@x.test>Tarih: 2 Mart 2027 09:26:50Konu: Fatura\n ",
        "Od: Ida <ida@x.test>Do: Me <me@x.test>Wysłane: 2 marca 2027, 09:26:50Temat: Faktura\n",
        "-------- Áframsent skeyti --------\nEfni: \tReikningur\nDags.: \tWed, 3 Mar 2027 15:51:30\nFrá: \tIda <ida@x.test>\n\n\n",
        "--- Treść wiadomości ---\nTemat: \tFaktura\nNadawca: \tida@x.test\nData: \t3.03.2027 15:51\n\n",
        "---------- 전달된 메일 ---------\n보낸사람: Ida <ida@x.test>\nDate: 2027년 3월 2일\n\n",
        "________________________________\nLähettäjä: Ida Berg\nLähetetty: tiistai\nVastaanottaja: Me\n\n",
        "Von: Berg, Ida\nGesendet: Dienstag, 2. März 2027 09:26\nAn: Me\nBetreff: Rechnung\n\n",
        "De\u{a0}: Ida <ida@x.test>\nDate\u{a0}: mardi 2 mars 2027 à 12:06\nÀ\u{a0}: me@x.test\n",
        "*From:* Ida [mailto:ida@x.test]\n*Sent:* 2 March 2027 11:17\n\n",
        "发件人：Ida <ida@x.test>\n\n发送时间：2027年3月2日 9:26\n\n主题：发票\n\n",
        "Am 02.03.27, 12:46 schrieb \"Ida\" <ida@x.test>:\n\n    ",
        "2027. 03. 02. 12:46 időpontban Ida (ida@x.test) ezt írta:\n\n    ",
        "Ida <ida@x.test> kirjoitti 2.3.2027 12.46:\n\n    ",
        "  On Tuesday, March 2, 2027, 03:01:36 PM GMT+1, Ida Berg <\nida@x.test> wrote:\n\n",
        "\u{202b}בתאריך 2 במרץ 2027 ב-9:26 מאת \u{202a}Ida\u{202c}\u{200f} <\u{202a}ida@x.test\u{202c}\u{200f}>:\u{202c}\n\n",
        "Inizio del messaggio:\n\n> Da: Ida <ida@x.test>\n> Data: 2 marzo 2027 alle 09:06\n>\n> Ciao,\n",
        "> Alkaa tästä:\n>\n> Lähettäjä: Ida <ida@x.test>\n> Aihe: Lasku\n>\n> ",
        "Op 2 mrt 2027 om 09:00 schreef Ida:\n> ",
        "-----Ursprüngliche Nachricht-----\n",
    ];
    for introduction in introductions {
        for subject in ["Fwd: Bill", "WG: Bill", "Áfr: Bill", "Re: Bill", "Bill", STRANGER] {
            for comment in [COMMENT, ""] {
                let body = format!("{comment}\n\n{introduction}{STRANGER}");
                let words = read(&format!("Subject: {subject}"), &body);
                assert!(words.own == comment && words.others.concat().contains(STRANGER), "{body}\n{words:#?}");
            }
        }
    }
    for (gap, introduction) in [("\n\n", introductions[16]), ("\n", introductions[7])] {
        check(&read("Subject: Fw: Bill", &format!("File this:{gap}{introduction}{STRANGER}")), "File this:");
    }
    check(&read("Subject: Fw: Bill", &format!("Look{}{STRANGER}", introductions[0])), "Look");
}

#[test]
fn a_forward_that_shows_no_start_is_all_outside_content() {
    for headers in [
        "Subject: Fwd: Hello",
        "Subject: [EXT] VS: Hello",
        "Subject: [Fwd: Hello]",
        "Subject: =?utf-8?q?=C4=B0LT:?= Hello",
        "Subject: Hello\nX-Forwarded-Message-Id: <1@x.test>",
        "Subject: Hello\nResent-From: me@example.org",
        "Subject: Edasi: Hello\nReferences: <1@x.test>",
    ] {
        check(&read(headers, STRANGER), "");
    }
    check(&read("Subject: Fwd: Hello", &format!("{COMMENT}\n\n> Dear Sam,\n{STRANGER}\n> Bye")), COMMENT);
    let attached =
        format!("--b\n\n{COMMENT}\n--b\nContent-Type: message/rfc822\n\nSubject: {STRANGER}\n\n{STRANGER}\n--b--");
    for subject in ["Fwd: Hello", STRANGER] {
        check(&read(&format!("Subject: {subject}\nContent-Type: multipart/mixed; boundary=b"), &attached), COMMENT);
    }
}

#[test]
fn markup_shows_what_the_plain_text_does_not() {
    for quoted in [
        "<blockquote type=cite><div>@</div></blockquote>",
        "<div class=\"gmail_quote gmail_quote_container\"><div class=gmail_attr>Ida</div>@</div>",
        "<div id=ydp1yahoo_quoted_2 class=ydp1yahoo_quoted><div>@</div></div>",
        "<div class=moz-forward-container><table><tr><th>Ida</th></tr></table>@</div>",
        "<div id=appendonsend></div><hr><div id=divRplyFwdMsg>Ida</div><div>@</div>",
        "<div style=\"border-top:solid\"><p><b>Fra:</b> Ida &lt;ida@x.test&gt;<br><b>Emne:</b> Hei</p></div><p>@</p>",
    ] {
        let html = format!("<div>{COMMENT}</div>{}", quoted.replacen(">@<", &format!(">{STRANGER}<"), 1));
        check(&read("Subject: Bill\nContent-Type: text/html", &html), COMMENT);
        check(&alternative("Bill", &format!("{COMMENT}\n\n{STRANGER}"), &html), COMMENT);
    }
    let between = format!(
        "<div class=gmail_quote><blockquote class=gmail_quote>{STRANGER}</blockquote><div>So am I.</div></div>"
    );
    check(&read("Subject: Re: Bill\nContent-Type: text/html", &between), "So am I.");
    let deep = alternative("Bill", STRANGER, &"<div>".repeat(2000));
    check(&deep, "");
    assert!(deep.left_out[0].contains("nested"));
}

#[test]
fn a_plain_mail_stays_the_owners() {
    for body in [
        "I moved to Porto.",
        "Book it.\nFrom: Lisbon\nTo: Porto\nDate: Friday\n--\n2 > 1",
        "Add her:\n\nName: Ida Berg\nEmail: ida@x.test\nPhone: 912 345 678\nBirthday: 3 May 1990",
        "-- Shopping --\nMilk\n\n---\n\nSee https://x.test/a\nand https://x.test/b",
        "My plan for 2027:\nRun more.",
        "Write to ida@x.test about this:\nthe fence is down",
        "Meet Ida <ida@x.test> on Friday.\nShe likes tea.",
    ] {
        for (headers, start) in [("Subject: Note: me", "Note: me\n\n"), ("Subject: Re: Hi", ""), (TO_CRAB, "")] {
            let words = read(headers, body);
            assert!(words.own == format!("{start}{body}") && words.others.is_empty(), "{headers}: {words:#?}");
        }
    }
    let words = alternative("Plans", "I *moved* to Porto.", "<p>I <b>moved</b> to Porto.</p>");
    assert_eq!((words.own.as_str(), words.others.len()), ("Plans\n\nI *moved* to Porto.", 0));
}

#[test]
fn a_reply_loses_crabs_own_words_and_keeps_the_senders() {
    for history in [
        "On Mon, 2 Mar 2026 at 09:00, crab <crab@example.net> wrote:\n\n> old\n>\n> older",
        "On Mon, 2 Mar 2026 at 09:00, A Long Name <\ncrab@example.net> wrote:\n> old",
        "Am 02.03.2026 um 09:00 schrieb crab:\n> old",
        "2026年3月2日(月) 9:00 crab <crab@example.net>:\n> old",
        "> On 2 Mar 2026, at 09:00, crab wrote:\n> old",
        "On 2 Mar 2026, crab wrote:\nold",
        "________________\nFrom: crab\nSent: Monday\nTo: Me\n\nold",
        "-----Original Message-----\nVon: crab <crab@example.net>\nGesendet: Montag\nAn: Me\n\nold",
    ] {
        for signature in ["\n\n", "\n", "\n\n-- \nMe\n\n", "\n\nSent from my iPhone\n\n"] {
            let words = read("Subject: Re: Hi", &format!("Yes, at 10:30.{signature}{history}"));
            assert!(words.own == "Yes, at 10:30." && words.others.is_empty(), "{history}\n{words:#?}");
        }
    }
    let long = "> Did you know that a long quoted line can be broken in two by a mail program, so that";
    let words = read("Subject: Re: Hi", &format!("Read this:\n> Tea?\nYes.\n{long}\n{STRANGER}\n> Cake?\nNo.\n> Bye"));
    check(&words, "Read this:\nYes.\nNo.");
}
