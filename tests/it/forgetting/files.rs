//! Files of every kind: the words are erased, or the file is listed, and nothing else in it changes.

use std::io::Write;

use proptest::prelude::*;

use crate::support::*;

fn bytes(home: &Home, path: &str) -> Vec<u8> {
    std::fs::read(home.workspace().join(path)).unwrap()
}

fn zipped(name: &str, content: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(content.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn the_words_are_erased_however_they_are_encoded() {
    let cases: [(&str, &[u8], &[u8]); 9] = [
        ("knowledge/Old.md", b"Caf\xe9 with Jos\xe9 Nu\xf1ez.", b"Caf\xc3\xa9 with (forgotten)."),
        ("files/a.json", br#"{"a": ["x\nJos\u00e9 Nu\u00F1ez"],  "b": 1}"#, br#"{"a": ["x\n(forgotten)"],  "b": 1}"#),
        ("files/b.json", br#""{\"a\": \"Jos\\u00e9 Nunez\"}""#, br#""{\"a\": \"(forgotten)\"}""#),
        ("files/c.html", b"<p>Jos&eacute;&nbsp;Nu&#xF1;ez</p>", b"<p>(forgotten)</p>"),
        (
            "files/d.html",
            b"<b>Jo</b>se <i class=x>Nunez</i>!",
            b"<b>(forgotten)</b>(forgotten)<i class=x>(forgotten)</i>!",
        ),
        ("files/e.html", b"<a href='/?q=Jos%C3%A9+Nu%F1ez'>x</a>", b"<a href='/?q=(forgotten)'>x</a>"),
        ("knowledge/Link.md", b"[x](http://a.example/Jos%C3%A9%20Nu%C3%B1ez)", b"[x](http://a.example/(forgotten))"),
        ("files/f.csv", b"1;Jose Nunez;2\r\n", b"1;(forgotten);2\r\n"),
        ("files/g.txt", b"\xff\xfeJ\0o\0s\0e\0 \0N\0u\0n\0e\0z\0", b"(forgotten)"),
    ];
    let home = Home::with_config("");
    cases.iter().for_each(|(path, before, _)| home.write(path, before));
    home.run(&["memory", "forget", "José Nuñez", "--yes"]).ok();
    for (path, _, after) in cases {
        assert_eq!(bytes(&home, path).escape_ascii().to_string(), after.escape_ascii().to_string());
    }
}

#[test]
fn code_and_documents_are_listed_and_left_and_a_kept_copy_is_deleted() {
    let word = zipped("word/document.xml", "<w:p><w:r><w:t>Dear Ro</w:t></w:r><w:r><w:t>und</w:t></w:r></w:p>");
    let pdf = crate::telegram_files::pdf(r"Dear Ro\165nd");
    let left: [(&str, &[u8]); 9] = [
        (".obsidian/plugins/x/main.js", b"Math.round(1)"),
        (".obsidian/app.json", br#"{"corners": "round"}"#),
        ("files/tool.py", b"round(1)"),
        ("files/tool", b"#!/bin/sh\nround"),
        ("files/page.html", b"<p class=\"round\"><script>if (a<b) Math.round(1)</script>"),
        ("files/data.json", br#"{"round": 1}"#),
        ("files/letter.docx", &word),
        ("files/letter.pdf", pdf.as_bytes()),
        ("files/photo.jpg", b"\xff\xd8\0 Round "),
    ];
    let home = Home::with_config("");
    left.iter().for_each(|(path, content)| home.write(path, content));
    home.write("files/scan.png", b"\x89PNG\0");
    home.write("files/other.docx", zipped("word/document.xml", "<w:round>Dear Ana</w:round>"));
    for (name, content) in [("a", &word[..]), ("b", b"Round"), ("c", b"Ana")] {
        home.write(&format!("state/kept/{name}"), content);
    }
    let done = home.run(&["memory", "forget", "Round", "--yes"]).ok().out;
    let (preview, receipt) = done.split_once("Forgotten: ").unwrap();
    for (path, content) in left {
        assert!(bytes(&home, path) == content && receipt.contains(&format!("- {path}\n")), "{path}: {done}");
    }
    assert!(preview.contains("look at them yourself:\n- files/scan.png\n") && !done.contains("other.docx"), "{done}");
    assert_eq!(home.files("state/kept"), ["state/kept/c"]);
}

#[test]
fn a_linked_note_is_erased_where_it_lies_and_any_other_link_is_listed() {
    let (home, outside) = (Home::with_config(""), tempfile::tempdir().unwrap());
    let links = ["memory/facts/Doctor.md", "knowledge/Letter.md", "USER.md", "files/diary.txt"];
    let target = |number: usize| outside.path().join(number.to_string());
    for (number, path) in links.into_iter().enumerate() {
        home.write(path, "");
        std::fs::write(target(number), "Sees Kovacs").unwrap();
        std::fs::remove_file(home.workspace().join(path)).unwrap();
        std::os::unix::fs::symlink(target(number), home.workspace().join(path)).unwrap();
    }
    assert!(home.run(&["memory", "forget", "Kovacs", "--yes"]).ok().out.contains("cannot edit:\n- files/diary.txt"));
    let after = [0, 1, 2, 3].map(|number| std::fs::read_to_string(target(number)).unwrap_or_default());
    assert_eq!(after, ["", "Sees (forgotten)", "Sees (forgotten)", "Sees Kovacs"]);
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn one_huge_line_is_blanked_wherever_a_window_ends(shift in 0..40usize, is_json: bool) {
        let home = Home::with_config("");
        let line = |words: &str| format!("\"{}{}\"", " ".repeat(shift), format!("{words} Kovacsy ").repeat(14_000));
        let path = if is_json { "files/huge.json" } else { "files/huge.txt" };
        home.write(path, line(r"é Kov\u00e1cs"));
        home.run(&["memory", "forget", "Kovács", "--yes"]).ok();
        prop_assert!(home.read(path) == line("é (forgotten)"));
    }
}
