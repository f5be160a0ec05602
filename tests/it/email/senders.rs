//! Which mail is believed to be from its sender.

use crab_channels::email::verify;

const PASS: &str = "Authentication-Results: mx.test; dmarc=pass header.from=example.org\n";

fn is_answered(headers: &str, verified_by: &str) -> bool {
    let raw = format!("{headers}From: Me <Me@Example.org>\nTo: Crab+x@example.net\n\n").replace('\n', "\r\n");
    let mail = mail_parser::MessageParser::new().parse(&raw).unwrap();
    verify::sender(&mail).is_some_and(|me| verify::objection(&mail, &me, "crab@example.net", verified_by).is_none())
}

#[test]
fn only_an_aligned_pass_by_the_named_receiver_counts() {
    for (results, is_believed) in [
        ("MX.test 1;\n\tDMARC=Pass (p=NONE (nested; a)) header.from=Example.org", true),
        ("mx.test; dkim=pass (1024-bit key; ok) header.i=@example.org header.b=\"a/b\"; dmarc=none", true),
        ("mx.test; spf=pass smtp.mailfrom=\"me@example.org\"", true),
        ("mx.test; none", false),
        ("", false),
        ("evil.test; dmarc=pass header.from=example.org", false),
        ("mx.test.evil.test; dmarc=pass header.from=example.org", false),
        ("mx.test; dmarc=pass header.from=evil.test", false),
        ("mx.test; dmarc=passed header.from=example.org", false),
        ("mx.test; dkim=pass header.d=evil.test; spf=pass smtp.mailfrom=a@notexample.org", false),
        ("mx.test; dkim=pass header.d=evil.test; dkim=fail header.d=example.org", false),
        ("mx.test; spf=pass smtp.mailfrom=example.org; dmarc=fail header.from=example.org", false),
        ("mx.test; spf=fail (x; dmarc=pass header.from=example.org )", false),
        ("mx.test; spf=pass smtp.mailfrom=\"x; dmarc=pass header.from=example.org \"@evil.test", false),
        ("mx.test; spf=pass smtp.mailfrom=\"me@example.org\"@evil.test", false),
        ("mx.test; spf=pass (of \"x); dmarc=pass header.from=example.org (\"@evil.test)", false),
    ] {
        let header = format!("Authentication-Results: {results}\n");
        assert_eq!(is_answered(&header, "mx.test"), is_believed, "{results}");
        assert_eq!(is_answered(&format!("{header}{PASS}"), "mx.test"), is_believed, "above a forged one: {results}");
    }
    assert!(!is_answered("", "mx.test"));
    assert!(!is_answered(&format!("{PASS}From: other@evil.test\n"), "mx.test"));
}

#[test]
fn a_provider_that_writes_a_header_for_each_check_is_read_down_to_dmarc() {
    let above = |results: &str| is_answered(&format!("Authentication-Results: {results}\n{PASS}"), "*.test");
    assert!(above("bimi.test; bimi=skipped"));
    assert!(!above("dmarc.test; dmarc=none header.from=example.org"));
    assert!(!above("bimi.example; bimi=skipped"));
}

#[test]
fn automatic_mail_is_not_answered() {
    assert!(is_answered(&format!("{PASS}Auto-Submitted: No (a person)\nReturn-Path: <me@example.org>\n"), "mx.test"));
    for header in [
        "Auto-Submitted: Auto-Replied; x=no",
        "Return-Path: <>",
        "Precedence: Bulk",
        "List-Id: <a.example.org>",
        "X-Autoreply: yes",
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b",
    ] {
        assert!(!is_answered(&format!("{PASS}{header}\n"), "mx.test"), "{header}");
    }
}

#[test]
fn iclouds_later_results_count_and_none_that_a_sender_could_have_put_below_them() {
    let header = |line: &str| match line.split_once(' ') {
        Some((writer, found)) if !writer.ends_with(':') => {
            format!("Authentication-Results: {writer}.icloud.com; {found}\n")
        }
        _ => format!("{line}\n"),
    };
    let (unsigned, signed) = ("dkim-verifier dkim=none", "dkim-verifier dkim=pass (2048-bit key) header.d=example.org");
    let signed_by_other = "dkim-verifier dkim=pass header.d=mailer.test";
    let (allowed, not_allowed) =
        ("spf spf=pass smtp.mailfrom=me@example.org", "spf spf=none smtp.mailfrom=a@evil.test");
    let cases: [(&str, &[&str], bool); 12] = [
        ("none", &[signed, not_allowed], true),
        ("none", &[signed_by_other, signed, not_allowed], true),
        ("none", &[unsigned, allowed], true),
        ("pass", &[unsigned, not_allowed], true),
        ("fail", &[signed, allowed], false),
        ("none", &[unsigned, not_allowed, signed, allowed], false),
        ("none", &[signed_by_other, not_allowed, signed], false),
        ("none", &[unsigned, signed], false),
        ("none", &[not_allowed, signed], false),
        ("none", &[signed_by_other, "Received: from evil.test", signed, allowed], false),
        ("none", &["dmarc dmarc=pass header.from=example.org"], false),
        ("none", &["dkim-verifier dkim=none; dmarc=pass header.from=example.org"], false),
    ];
    for (dmarc, later, is_believed) in cases {
        let dmarc = format!("dmarc dmarc={dmarc} header.from=example.org");
        let top = ["bimi bimi=skipped", "arc arc=none", &dmarc, "X-DMARC-Policy: none"];
        let headers: String = top.iter().chain(later).map(|line| header(line)).collect();
        assert_eq!(is_answered(&headers, "*.icloud.com"), is_believed, "{headers}");
    }
    let in_one = "Authentication-Results: mx1.icloud.com; dmarc=none\n";
    assert!(!is_answered(&format!("{in_one}{}", header(signed)), "*.icloud.com"));
}
