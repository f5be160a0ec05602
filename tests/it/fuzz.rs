//! Feeds crab's own parsers seeded mutations of real inputs. `CRAB_FUZZ_CASES` makes the run longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crab::schedule;
use crab_channels::{email, markdown, telegram};
use crab_model::{Reply, Request, ToolSpec, sieve::Sieve};
use crab_store::dates;
use crab_store::memory::{Kind, Note, Property, journal, set_property, title};
use crab_store::text;
use jiff::{Timestamp, civil::date, tz::TimeZone};

const ODD: [&str; 24] = [
    "\n",
    "\r\n",
    "\r",
    "\t",
    "\0",
    "\u{feff}",
    "é",
    "e\u{301}",
    "İ",
    "ß",
    "ﬃ",
    "🦀",
    "花",
    "\u{202e}",
    "\"",
    "'",
    "\\",
    ": ",
    "---",
    "[[",
    "```",
    "0",
    "9999",
    "99999999999999999999",
];

fn mutated(random: &mut fastrand::Rng, seeds: &[&str]) -> String {
    let seed = |random: &mut fastrand::Rng| seeds[random.usize(..seeds.len())].chars().collect::<Vec<_>>();
    let mut input = seed(random);
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..=input.len());
        let end = (start + random.usize(..3) * random.usize(..8)).min(input.len());
        let other = seed(random);
        let patch: Vec<char> = match random.usize(..4) {
            0 => Vec::new(),
            1 => ODD[random.usize(..ODD.len())].chars().collect(),
            2 => input[start..end].repeat(random.usize(2..20)),
            _ => other.iter().skip(random.usize(..other.len())).take(random.usize(..30)).copied().collect(),
        };
        input.splice(start..end, patch);
    }
    input.into_iter().collect()
}

fn fuzz(seeds: &[&str], check: impl Fn(&str)) {
    let cases = std::env::var("CRAB_FUZZ_CASES").map_or(300, |cases| cases.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let inputs = seeds.iter().map(|seed| seed.to_string()).chain((0..cases).map(|_| mutated(&mut random, seeds)));
    let failing: Vec<String> =
        inputs.filter(|input| catch_unwind(AssertUnwindSafe(|| check(input))).is_err()).take(5).collect();
    assert!(failing.is_empty(), "{failing:#?}");
}

#[test]
fn notes() {
    let seeds = [
        "---\nid: n1\nstatus: proposed # why\ntags: [a, b]\nabout:\n  - \"[[Ana|her]]\"\ndue: 3rd May 2027\nnote: |\n  a\n\n  b\n---\nBody",
        "---\nbirthday: --02-29\n? key\n: &a {b: *a}\n...\n## 10:00 a\n<!-- session: s outside -->\n- [ ] b %% c %%",
        "\r---\ntags: [a, b]\n---\nA lone CR\rends a line",
    ];
    fuzz(&seeds, |input| {
        let read = |text: &str| Note::parse("a.md".as_ref(), Kind::Fact, text);
        let note = read(input);
        drop((
            note.problems(),
            note.links("about"),
            note.birthday(),
            journal::sections(input),
            schedule::has_heartbeat_work(input),
        ));
        if let Ok(changed) = set_property(input, "status", Some(&Property::text("done"))) {
            assert_eq!((read(&changed).text("status"), read(&changed).list("tags")), (Some("done"), note.list("tags")));
        }
        let name = title::from_text(input);
        assert!(
            !name.is_empty() && name.len() < 200 && !name.contains(['/', '\0', '[', '\n']) && !name.starts_with('.')
        );
    });
}

#[test]
fn configuration() {
    let seeds = [
        "timezone: UTC\nsession: { idle: 30m }\nschedule: { quiet: 22:00-08:00 }\njobs:\n  chat: [a, ollama/b]\nmodels:\n  a: { model: builtin }\n",
        "channels:\n  nostr:\n    owners: [a, 'b'] # c\n    relays:\n      - wss://a\ntools: { policy: { run: ask }, timeout: 1m }",
    ];
    fuzz(&seeds, |input| {
        drop(crab_store::config::edit::list(input, &["channels", "nostr", "owners"]));
        assert!(
            crab_store::config::Config::parse(input, crab_channels::sections)
                .err()
                .is_none_or(|error| !error.0.is_empty())
        );
    });
}

#[test]
fn dates_and_times() {
    let seeds = [
        "every other Friday at 9:30pm starting 3 May 2027",
        "45 minutes before next Tuesday, the 15th of March",
        "in 9000 years",
        "every 2 months on the last day",
        "*/5 1-3 L * 1,5",
        "9999-12-31T23:59 2026年12月25日 25/12/2026 three weeks ago",
    ];
    let (now, zone): (Timestamp, _) =
        ("2027-03-23T10:00:00Z".parse().unwrap(), TimeZone::get("Europe/Lisbon").unwrap());
    fuzz(&seeds, |input| {
        for mention in dates::find(input, date(2027, 3, 23), dates::Lean::Future) {
            assert!(input.get(mention.span).is_some() && mention.first <= mention.last);
        }
        drop((crab::notebook::birthday(input, input), schedule::deadline(input, date(2027, 3, 23))));
        assert!(
            schedule::read_time(input, now, &zone).ok().and_then(|rule| rule.after(now)).is_none_or(|next| next > now)
        );
    });
}

#[test]
fn what_the_owner_types() {
    let seeds = [
        "My sister Ana is allergic to peanuts, btw. Dr. Lee's number? I'm NOT moving, lol. No, never use emoji!",
        "my wifi password is Hunter22! https://a:b@c.example sk-abc1234567890abcdefgh 花生アレルギーです。",
    ];
    fuzz(&seeds, |input| {
        assert_eq!((text::sentences(input).concat(), text::pieces(input, 5).concat()), (input.into(), input.into()));
        let masked = crab_store::secret::Masker::new(["Hunter22!".into()]).mask(input);
        assert!(!masked.contains("Hunter22!"));
    });
}

#[test]
fn what_a_model_writes() {
    let seeds = [
        "<think>hm</think>Hi\n<tool_call>{\"name\": \"exec\", \"arguments\": {\"command\": \"ls\"}}</tool_call>",
        "```json\n[{\"tool\": \"exec\", \"args\": \"{}\"}]\n```\n<function=exec><parameter=command>ls</parameter></function>[TOOL_CALLS]exec{}",
        "<final>a</final><｜DSML｜invoke name=\"exec\"><｜DSML｜parameter name=\"b\">c</｜DSML｜parameter></｜DSML｜invoke>",
        "<|tool_call>call:exec{command:<|\"|>é<|\"|>}<tool_call|>\n[exec(command='ls')]",
        "# A\n> **b _c** d_ [e](https://f)\n\n1. g\n   - `h`\n\n| i | j |\n|---|---|\n| k | l |\n\n~~~\nm",
    ];
    let tool = ToolSpec { name: "exec".into(), description: String::new(), parameters: serde_json::json!({}) };
    let request = Request { tools: vec![tool], ..Request::default() };
    fuzz(&seeds, |input| {
        let (mut sieve, mut screen) = (Sieve::new(&request), crab::cli::live::LiveMarkdown::new(true));
        for piece in text::pieces(input, 2) {
            sieve.pour(piece, &|_| ());
            screen.push(piece);
        }
        screen.finish();
        let reply = sieve.finish(Reply { text: input.into(), ..Reply::default() }, &|_| ());
        assert!(reply.iter().flat_map(|reply| &reply.calls).all(|call| !call.name.is_empty()));
        drop((markdown::plain(input), markdown::html(input)));
        telegram::render::parts(input).iter().for_each(|part| crate::support::telegram::check_text(part).unwrap());
    });
}

#[test]
fn mail() {
    let seeds = [
        "Authentication-Results: mx.test; dkim=pass (a; \"b\") header.d=example.org; dmarc=pass header.from=example.org\nFrom: Me <me@example.org>\n\nHi",
        "Subject: WG: x\nContent-Type: text/html\n\n<p>Hi</p><blockquote>a</blockquote><div class=gmail_quote>Von: a@b<br>An: c</div>",
        "Subject: Re: x\n\nYes\n-- \nSam\n\nOn Mon, 2 Mar, crab <a@b> wrote:\n> c\n---------- Forwarded message ---------\nFrom: d\nSent: e\n\nf",
    ];
    fuzz(&seeds, |input| {
        let Some(mail) = mail_parser::MessageParser::default().parse(input) else { return };
        drop(email::Words::of(&mail, "a@b"));
        let is_believed = email::verify::sender(&mail)
            .is_some_and(|from| email::verify::objection(&mail, &from, "crab@a", "mx.test").is_none());
        assert!(!is_believed || (input.contains("mx.test") && input.contains("pass")));
    });
}
