//! Whether a mail is really from the address that it names, and from a person.

use mail_parser::{Message, MimeHeaders};

/// The values of a header, topmost first. They come from the raw bytes, so that none is passed over.
fn headers<'a>(mail: &'a Message<'_>, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let named = mail.headers().iter().filter(move |header| header.name().eq_ignore_ascii_case(name));
    named.map(|header| {
        let raw = mail.raw_message().get(header.offset_start() as usize..header.offset_end() as usize);
        String::from_utf8_lossy(raw.unwrap_or_default()).trim().to_lowercase()
    })
}

/// The one address in the one `From`. With more, a check and a reader may each take another.
pub fn sender(mail: &Message<'_>) -> Option<String> {
    let from = mail.from().filter(|from| from.iter().count() == 1 && headers(mail, "From").count() == 1)?;
    Some(from.first()?.address()?.to_lowercase())
}

/// Why a mail that names an owner as its `sender` is not answered.
pub fn objection(mail: &Message<'_>, sender: &str, own_address: &str, verified_by: &str) -> Option<String> {
    let untagged = |address: &str| {
        let (local, domain) = address.rsplit_once('@')?;
        Some(format!("{}@{domain}", local.split('+').next()?).to_lowercase())
    };
    let mut recipients = mail.to().into_iter().chain(mail.cc()).flat_map(|list| list.iter());
    if is_automatic(mail) {
        Some("it is automatic mail".into())
    } else if !recipients.any(|to| to.address().and_then(untagged) == untagged(own_address)) {
        // A signed mail stays signed when whoever received it sends it on to crab.
        Some(format!("{own_address} is in neither its To nor its Cc"))
    } else {
        vouch(headers(mail, "Authentication-Results"), sender.rsplit('@').next()?, verified_by).err()
    }
}

fn is_automatic(mail: &Message<'_>) -> bool {
    let first_word = |value: String| clauses(&value)?.into_iter().flatten().next();
    let is_marker = |name: String| name.starts_with("list-") || ["x-autoreply", "x-autorespond"].contains(&&*name);
    let is_bulk = |word: String| ["bulk", "junk", "list", "auto_reply"].contains(&&*word);
    headers(mail, "Auto-Submitted").any(|value| first_word(value).as_deref() != Some("no"))
        || headers(mail, "Return-Path").any(|path| !path.contains('@'))
        || headers(mail, "Precedence").filter_map(first_word).any(is_bulk)
        || mail.headers().iter().map(|header| header.name().to_lowercase()).any(is_marker)
        || mail.content_type().and_then(|kind| kind.subtype()).is_some_and(|kind| kind.eq_ignore_ascii_case("report"))
}

/// Only the topmost results count, since a sender can write those below. A provider named as `*.domain` writes a
/// header for each check, and then its topmost one about DMARC counts.
fn vouch(results: impl Iterator<Item = String>, domain: &str, verified_by: &str) -> Result<(), String> {
    let family = verified_by.strip_prefix('*').filter(|family| family.starts_with('.'));
    for header in results {
        let clauses = clauses(&header).ok_or("its Authentication-Results header is malformed")?;
        let writer = clauses[0].first().map_or("", String::as_str);
        if !family.map_or(writer == verified_by, |family| writer.ends_with(family)) {
            let writer = crab_store::text::clip(writer, 30);
            return Err(format!("its topmost Authentication-Results is by {writer:?}, not by {verified_by}"));
        }
        let said =
            |result: &str| clauses[1..].iter().any(|words| words.first().is_some_and(|it| it.starts_with(result)));
        if family.is_some() && !said("dmarc=") {
            continue;
        }
        let passed = |result: &str, properties: &[&str]| {
            clauses[1..].iter().filter(|words| words.first().is_some_and(|it| it == result)).any(|words| {
                let value = properties.iter().find_map(|name| words.iter().find_map(|word| word.strip_prefix(name)));
                value.and_then(|value| value.trim_matches('"').rsplit('@').next()) == Some(domain)
            })
        };
        let is_vouched = passed("dmarc=pass", &["header.from="])
            || passed("dkim=pass", &["header.d=", "header.i="])
            || passed("spf=pass", &["smtp.mailfrom="]);
        let refusal = || format!("{verified_by} did not find it to come from {domain}");
        return (is_vouched && !said("dmarc=fail")).then_some(()).ok_or_else(refusal);
    }
    Err(format!("it has no Authentication-Results from {verified_by}"))
}

/// The words of each `;` clause, without comments. Nothing if it can be read in two ways: receivers copy the
/// sender's envelope address into comments, and a quoted one may hold a `)`.
fn clauses(value: &str) -> Option<Vec<Vec<String>>> {
    let mut clauses = vec![vec![String::new()]];
    let (mut depth, mut is_quoted, mut characters) = (0usize, false, value.chars());
    while let Some(mut character) = characters.next() {
        let words = clauses.last_mut()?;
        match character {
            '\\' => {
                characters.next()?;
                character = '\\';
            }
            '"' => is_quoted = !is_quoted,
            '(' | ')' if is_quoted && depth > 0 => return None,
            _ if is_quoted => {}
            '(' => depth += 1,
            ')' => (depth, character) = (depth.checked_sub(1)?, ' '),
            _ => {}
        }
        match character {
            _ if depth > 0 => {}
            ';' if !is_quoted => clauses.push(vec![String::new()]),
            _ if character.is_whitespace() && !is_quoted => words.push(String::new()),
            _ => words.last_mut()?.push(character),
        }
    }
    clauses.iter_mut().for_each(|words| words.retain(|word| !word.is_empty()));
    (depth == 0 && !is_quoted).then_some(clauses)
}

#[cfg(test)]
mod tests {
    const PASS: &str = "Authentication-Results: mx.test; dmarc=pass header.from=example.org\n";

    fn is_answered(headers: &str, verified_by: &str) -> bool {
        let raw = format!("{headers}From: Me <Me@Example.org>\nTo: Crab+x@example.net\n\n").replace('\n', "\r\n");
        let mail = mail_parser::MessageParser::new().parse(&raw).unwrap();
        super::sender(&mail).is_some_and(|me| super::objection(&mail, &me, "crab@example.net", verified_by).is_none())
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
            assert_eq!(
                is_answered(&format!("{header}{PASS}"), "mx.test"),
                is_believed,
                "above a forged one: {results}"
            );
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
        assert!(is_answered(
            &format!("{PASS}Auto-Submitted: No (a person)\nReturn-Path: <me@example.org>\n"),
            "mx.test"
        ));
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
}
