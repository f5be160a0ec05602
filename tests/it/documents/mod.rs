//! The text of pages and documents, and each way by which one reaches crab.

mod office;
mod pages;
mod pdfs;

use std::path::Path;

use crab_store::document::{self, UNKNOWN_TYPE};
use serde_json::json;

use crate::support::mail::{GENUINE, Mail};
use crate::support::site::Site;
use crate::support::telegram::{OWNER, Telegram};
use crate::support::*;

/// Its text, or why it has none.
fn read(media_type: &str, bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let program = Path::new(env!("CARGO_BIN_EXE_crab"));
    let reading = document::read(program, media_type, bytes.as_ref(), Some("https://shop.example/a/b"));
    tokio::runtime::Runtime::new().unwrap().block_on(reading).map(|read| read.text).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(media_type: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let answer = read(media_type, bytes);
    assert!(answer.as_ref().is_err_and(|error| error.contains(cause)), "{answer:?}");
}

#[test]
fn a_file_reads_the_same_attached_saved_and_fetched() {
    let files: [(&str, &str, Vec<u8>, &str); 6] = [
        ("a.csv", "application/vnd.ms-excel", b"Caf\xe9;12 \x80".into(), "Café;12 €"),
        ("b.html", "text/html", b"<meta charset=koi8-r><p>\xde\xc1\xca".into(), "чай"),
        ("c.docx", "application/zip", office::docx("<w:p><w:r><w:t>Lease</w:t></w:r></w:p>"), "Lease"),
        ("d.odt", "binary/octet-stream", office::odt("<text:p>Letter</text:p>"), "Letter"),
        ("e", UNKNOWN_TYPE, office::xlsx("<row><c><v>7</v></c></row>"), "## Costs\n\n| 7 |"),
        ("f.pdf", UNKNOWN_TYPE, crate::telegram_files::pdf("Rent").into(), "Rent"),
    ];
    let (model, site, telegram) = (Model::start(obedient), Site::start(), Telegram::start());
    let (home, phone) = (site.home(&model, ""), telegram.home(&model));
    let _gateway = phone.gateway();
    for (number, (name, media_type, bytes, text)) in files.into_iter().enumerate() {
        let (path, url) = (format!("files/{name}"), site.put(&format!("/{name}"), media_type, bytes.clone()));
        home.write(&path, &bytes);
        let fetched = home.say(&format!("{url} {}", order("web_fetch", json!({ "url": url }))));
        for shown in [fetched, home.call("read_file", json!({ "path": path }))] {
            assert!(shown.trim_start_matches("Saw: ").starts_with(text), "{name}: {shown}");
        }
        telegram.receive(OWNER, json!({ "document": telegram.file(Some(name), bytes) }));
        eventually("it was answered", || phone.events("delivered").len() > number);
        assert!(phone.events("message")[number]["outside"].as_str().unwrap().contains(&format!(":\n{text}")), "{name}");
    }
    assert!(home.call("read_file", json!({ "path": "files/b.html", "raw": true })).contains("<meta"));
}

#[test]
fn the_owner_is_told_what_an_attachment_did_not_give() {
    let (model, telegram) = (Model::start(usual), Telegram::start());
    let home = telegram.home(&model);
    let _gateway = home.gateway();
    let files: [(&str, Vec<u8>, &str); 4] = [
        ("a.bin", b"\x7fELF\x02\0\0".into(), "nor a kind of document that crab can read"),
        ("b.txt", Vec::new(), "it is empty"),
        ("c.rtf", br"{\rtf1 Hello}".into(), "save it as .docx or PDF"),
        ("d.pdf", pdfs::pdf(&[&pdfs::at(50, 700, "Cover"), pdfs::SCAN], "", "").into(), "in place of text on page 2"),
    ];
    for (name, bytes, told) in files {
        telegram.receive(OWNER, json!({ "document": telegram.file(Some(name), bytes) }));
        telegram.expect(told);
    }
    let scan = home.workspace().join(home.files("files").iter().find(|path| path.ends_with(".pdf")).unwrap());
    assert!(home.run(&["memory", "save", scan.to_str().unwrap()]).ok().out.contains("in place of text on page 2"));
}

#[test]
fn a_mailed_file_keeps_its_bytes_when_no_charset_is_named() {
    let (model, mail) = (Model::start(usual), Mail::start(false));
    let home = mail.home(&model);
    let _gateway = mail.gateway(&home);
    let head =
        "Content-Type: text/csv\nContent-Disposition: attachment; filename=a.csv\nContent-Transfer-Encoding: base64";
    mail.deliver(format!(
        "{GENUINE}Content-Type: multipart/mixed; boundary=b\n\n--b\n\nCosts\n--b\n{head}\n\nQ2Fm6TsxMg==\n--b--"
    ));
    mail.expect("Costs");
    assert!(model.last("chat").raw.contains("Café;12"));
    assert_eq!(std::fs::read(home.workspace().join(&home.files("files")[0])).unwrap(), b"Caf\xe9;12");
}

#[test]
fn damaged_text_is_read_and_said_to_be() {
    let text = read("text/plain", b"Caf\xc3\xa9 cr\xc3\xa8me, Jos\xe9").unwrap();
    assert_eq!(
        text,
        "(Not all of it could be read: \u{fffd} stands for 1 unreadable character.)\n\nCafé crème, Jos\u{fffd}"
    );
}
