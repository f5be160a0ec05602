//! Many messages over every channel while relays and the model fail: `scripts/bench.sh soak [MESSAGES]`.

mod support;

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;
use support::nostr::{NIP04, NIP17, Timestamp};
use support::*;

/// One round is a session on each channel.
const ROUND: usize = 200;
/// Email answers a sender only so often in an hour.
const MAILS: usize = 50;

fn open_files_and_children(process: &Running) -> (usize, usize) {
    let entries = |folder: &str| std::fs::read_dir(format!("/proc/{}/{folder}", process.id())).unwrap().flatten();
    let children = entries("task").filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
    (entries("fd").count(), children.map(|ids| ids.split_whitespace().count()).sum())
}

fn main() {
    let total: usize = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(20_000);
    let faults = Mutex::new(fastrand::Rng::with_seed(1));
    let model = Model::start(move |asked| match faults.lock().unwrap().usize(..400) {
        0 => Answer::Error(503, "overloaded"),
        1 => Answer::Error(429, "rate_limit_exceeded"),
        2..6 if asked.job == "chat" && !asked.follows_tool() => {
            Answer::Call("exec", json!({ "command": "sleep 60 & true" }))
        }
        _ if asked.follows_tool() => {
            let said = asked.messages().iter().rfind(|message| message["role"] == "user").unwrap()["content"]
                .as_str()
                .unwrap();
            Answer::text(format!("Echo: {}", said.rsplit('\n').next().unwrap()))
        }
        _ => usual(asked),
    });
    let Channels { home, mut relays, phone, telegram, mail, gateway } = Channels::start(&model);
    let (rounds, start, mut random) = (total / ROUND, Instant::now(), fastrand::Rng::with_seed(2));
    let mut terminal = home.start(&["agent"]);
    println!("messages  seconds  resident MiB  open files  children");
    for round in 0..rounds {
        let has_mail = round % rounds.div_ceil(MAILS) == 0;
        for number in round * ROUND..(round + 1) * ROUND {
            let text = format!("n{number}");
            match number % ROUND {
                0 if has_mail => mail.say(&text),
                ..30 => {
                    let event = phone.message_at([NIP17, NIP04][number % 2], &text, Timestamp::now());
                    [&relays[..1], &relays[1..], &relays[..]][random.usize(..3)]
                        .iter()
                        .for_each(|relay| relay.put(&event));
                }
                30..70 => terminal.type_in(&format!("{text}\n")),
                _ => telegram.say(&text),
            }
        }
        if round % 4 == 1 {
            let relay = &mut relays[random.usize(..2)];
            relay.kill();
            std::thread::sleep(Duration::from_millis(random.u64(..500)));
            relay.restart();
        }
        eventually("the round was answered", || {
            std::thread::sleep(Duration::from_millis(150));
            let open = home.text_of("sessions/open");
            let is_in = |number: usize| open.contains(&format!("\"Echo: n{number}\""));
            (round * ROUND..(round + 1) * ROUND).all(is_in)
        });
        home.run(&["learn"]).ok();
        model.forget_requests();
        telegram.bot().calls.retain(|(method, _)| method.eq_ignore_ascii_case("sendMessage"));
        if (round + 1) % rounds.div_ceil(10) == 0 {
            let ((files, children), seconds) = (open_files_and_children(&gateway), start.elapsed().as_secs());
            println!("{:8} {seconds:8} {:13.1} {files:11} {children:9}", (round + 1) * ROUND, resident_mib(&gateway));
        }
    }
    eventually("all was delivered", || home.files("sessions/open").is_empty());
    gateway.signal(rustix::process::Signal::TERM).ok();

    // Counted where the owner would read them.
    let events: BTreeMap<_, _> =
        relays.iter().flat_map(|relay| relay.mail(&phone.keys)).map(|event| (event.id, event)).collect();
    let received = [
        ("Nostr", events.values().map(|event| phone.open(event).text).collect::<Vec<_>>()),
        ("Telegram", telegram.texts()),
        ("email", mail.sent().iter().map(|sent| sent.body_text(0).unwrap().trim().into()).collect()),
        ("terminal", terminal.out().lines().map(String::from).collect()),
    ];
    let mut answers = Vec::new();
    for (channel, texts) in received {
        let before = answers.len();
        answers.extend(texts.into_iter().filter(|text| text.starts_with("Echo: n")));
        println!("{channel}: {} answers", answers.len() - before);
    }
    let different = answers.iter().collect::<HashSet<_>>().len();
    assert_eq!((answers.len(), different), (rounds * ROUND, rounds * ROUND), "each is answered once");
}
