//! Text files that were not saved as UTF-8.

use crab_store::text::decode;
use crab_store::workspace::files;
use serde_json::json;

use crate::support::*;

#[test]
fn text_is_read_in_the_encoding_that_it_was_saved_in() {
    let samples = [
        ("windows-1252", "Café"),
        ("windows-1252", "Name;Betrag\r\nMüller;12,50 €\r\n“Größe”;3\r\n"),
        ("windows-1252", "item,price\ntea,£3\ncake,£4"),
        ("windows-1252", "1\u{a0}234,50\u{a0}€"),
        ("windows-1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        ("windows-1251", "Анна любит чай с лимоном."),
        ("shift_jis", "品名,数量\nりんご,3\n"),
        ("gbk", "我的姐姐对花生过敏。"),
    ];
    for (label, text) in samples {
        let bytes = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0;
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!([decode(&bytes).unwrap(), decode(&wide).unwrap()], [text; 2], "{label}");
    }
}

#[test]
fn what_is_not_text_in_one_encoding_is_refused() {
    let refused: [(&[u8], &str); 4] = [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"\xff\xfe\0\0a\0\0\0", "not text"),
        (b"\xef\xbb\xbfCaf\xe9", "damaged"),
        (b"Caf\xc3\xa9 cr\xc3\xa8me, Jos\xe9", "mixes encodings"),
    ];
    for (bytes, cause) in refused {
        assert!(decode(bytes).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_note_in_an_old_encoding_reaches_the_model_and_keeps_its_words_when_updated() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.run(&["status"]).ok();
    home.write("USER.md", b"I run the Caf\xe9 M\xfcller.");
    home.say("hello");
    assert!(model.last("chat").raw.contains("Café Müller"));
    files::update(&home.workspace().join("USER.md"), |text| Ok(text.map(|text| format!("{text} 東京")))).unwrap();
    assert_eq!(home.read("USER.md"), "I run the Café Müller. 東京");
}

#[test]
fn an_edited_file_stays_readable_for_the_program_that_saved_it() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    let cases: [(&[u8], &str, &[u8]); 3] = [
        (b"Caf\xe9;12\r\n", "15 €", b"Caf\xe9;15 \x80\r\n"),
        (b"Caf\xe9;12\r\n", "東", "\u{feff}Café;東\r\n".as_bytes()),
        ("\u{feff}Café;12".as_bytes(), "15", "\u{feff}Café;15".as_bytes()),
    ];
    for (before, new, after) in cases {
        home.write("files/costs.csv", before);
        home.call("edit_file", json!({ "path": "files/costs.csv", "old_text": "12", "new_text": new }));
        assert_eq!(std::fs::read(home.workspace().join("files/costs.csv")).unwrap(), after);
    }
}

#[test]
fn words_are_forgotten_in_any_encoding_that_can_be_read() {
    let home = Home::with_config("");
    let saved = |name: &str| encoding_rs::WINDOWS_1251.encode(&format!("{name} любит чай с лимоном.")).0.into_owned();
    let paths = ["files/guests.csv", "knowledge/Guests.md"];
    paths.iter().for_each(|path| home.write(path, saved("Анна Петрова")));
    home.run(&["memory", "forget", "Анна Петрова", "--yes"]).ok();
    assert_eq!(std::fs::read(home.workspace().join(paths[0])).unwrap(), saved("(forgotten)"));
    assert_eq!(home.read(paths[1]), "(forgotten) любит чай с лимоном.");
}
