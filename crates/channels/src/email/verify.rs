//! Whether a mail is really from the address that it names, and from a person.

use mail_parser::{Header, Message, MimeHeaders};

const RESULTS: &str = "Authentication-Results";

fn is_named(header: &Header<'_>, name: &str) -> bool {
    header.name().eq_ignore_ascii_case(name)
}

/// It comes from the raw bytes, so that no header is passed over.
fn value(mail: &Message<'_>, header: &Header<'_>) -> String {
    let raw = mail.raw_message().get(header.offset_start() as usize..header.offset_end() as usize);
    String::from_utf8_lossy(raw.unwrap_or_default()).trim().to_lowercase()
}

/// The values of a header, topmost first.
fn headers<'a>(mail: &'a Message<'_>, name: &'a str) -> impl Iterator<Item = String> + 'a {
    mail.headers().iter().filter(move |header| is_named(header, name)).map(|header| value(mail, header))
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
        vouch(mail, sender.rsplit('@').next()?, verified_by).err()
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

/// The words of one check's result, such as `dkim=pass header.d=example.org`.
type Finding = Vec<String>;

fn is_about(finding: &Finding, start: &str) -> bool {
    finding.first().is_some_and(|result| result.starts_with(start))
}

fn vouch(mail: &Message<'_>, domain: &str, verified_by: &str) -> Result<(), String> {
    let findings = findings(mail, verified_by)?;
    let passed = |result: &str, properties: &[&str]| {
        findings.iter().filter(|words| words.first().is_some_and(|it| it == result)).any(|words| {
            let value = properties.iter().find_map(|name| words.iter().find_map(|word| word.strip_prefix(name)));
            value.and_then(|value| value.trim_matches('"').rsplit('@').next()) == Some(domain)
        })
    };
    let is_vouched = passed("dmarc=pass", &["header.from="])
        || passed("dkim=pass", &["header.d=", "header.i="])
        || passed("spf=pass", &["smtp.mailfrom="]);
    let has_failed = findings.iter().any(|finding| is_about(finding, "dmarc=fail"));
    (is_vouched && !has_failed)
        .then_some(())
        .ok_or_else(|| format!("{verified_by} did not find it to come from {domain}"))
}

/// Who wrote a header of results, and what they found.
fn results(value: &str) -> Option<(String, Vec<Finding>)> {
    let mut clauses = clauses(value)?.into_iter();
    Some((clauses.next()?.into_iter().next().unwrap_or_default(), clauses.collect()))
}

/// What the receiver found. Only the topmost results count, since a sender can write those below. A provider named
/// as `*.domain` writes several headers, and then they count down to its topmost one about DMARC.
fn findings(mail: &Message<'_>, verified_by: &str) -> Result<Vec<Finding>, String> {
    let family = verified_by.strip_prefix('*').filter(|family| family.starts_with('.'));
    let mut all = Vec::new();
    for (at, header) in mail.headers().iter().enumerate().filter(|(_, header)| is_named(header, RESULTS)) {
        let (writer, found) = results(&value(mail, header)).ok_or("its Authentication-Results header is malformed")?;
        if !family.map_or(writer == verified_by, |family| writer.ends_with(family)) {
            let writer = crab_store::text::clip(&writer, 30);
            return Err(format!("its topmost Authentication-Results is by {writer:?}, not by {verified_by}"));
        }
        all.extend(found);
        match family {
            None => return Ok(all),
            Some(family) if all.iter().any(|finding| is_about(finding, "dmarc=")) => {
                if writer.starts_with("dmarc") {
                    add_later_checks(&mut all, mail, &mail.headers()[at + 1..], family);
                }
                return Ok(all);
            }
            Some(_) => {}
        }
    }
    Err(format!("it has no Authentication-Results from {verified_by}"))
}

/// iCloud has a host for each check. Below DMARC's header it writes one for each signature, or one that says there is
/// none, and last SPF's. Whatever breaks that order, or comes after it, may be the sender's.
fn add_later_checks(all: &mut Vec<Finding>, mail: &Message<'_>, below: &[Header<'_>], family: &str) {
    let mut is_dkim_done = all.iter().any(|finding| is_about(finding, "dkim="));
    for header in below.iter().filter(|header| !header.name().to_lowercase().starts_with("x-")) {
        let is_done = all.iter().any(|finding| is_about(finding, "spf=")) || !is_named(header, RESULTS);
        let Some((writer, found)) = results(&value(mail, header)).filter(|_| !is_done) else { return };
        let check = ["dkim", "spf"].into_iter().find(|check| writer.starts_with(check) && writer.ends_with(family));
        let Some(check) = check.filter(|check| !(*check == "dkim" && is_dkim_done)) else { return };
        is_dkim_done |= found.iter().any(|finding| is_about(finding, "dkim=none"));
        all.extend(found.into_iter().filter(|finding| is_about(finding, check)));
    }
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
