//! What a turn costs late in a long session: `scripts/bench.sh long`.
//!
//! The figure is the processor time of crab's processes for one message, around message 100 and message 1,000.

mod support;

use std::time::Duration;

use serde_json::json;
use support::*;

const MESSAGES: [usize; 2] = [100, 1000];
/// So many messages around each of those are measured together.
const WINDOW: usize = 100;
const READ: &str = "Read the page.";
const TARGET: f64 = 1.5;

/// Of all its threads.
fn running_time(process: &Running) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both calls only write to the variables that they are given.
    unsafe {
        libc::clock_getcpuclockid(process.id() as libc::pid_t, &mut clock);
        libc::clock_gettime(clock, &mut time);
    }
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn message(number: usize) -> String {
    const THINGS: [&str; 7] = ["garden", "invoice", "bicycle", "holiday", "dentist", "kitchen", "concert"];
    format!(
        "Let us go on to item {number}, which is about the {} and the {}.",
        THINGS[number % 7],
        THINGS[number / 7 % 7]
    )
}

/// `say` has some messages answered, and returns the processor time so far. Returns whether the target is met.
fn measure(name: &str, model: &Model, mut say: impl FnMut(&[String]) -> Duration) -> bool {
    const STEP: usize = WINDOW / 2;
    let messages: Vec<String> = (1..=MESSAGES[1] + STEP).map(message).collect();
    let mut times = vec![Duration::ZERO];
    for step in messages.chunks(STEP) {
        times.push(say(step));
        model.forget_requests();
    }
    let [early, late] =
        MESSAGES.map(|at| (times[at / STEP + 1] - times[at / STEP - 1]).as_secs_f64() * 1e3 / WINDOW as f64);
    println!("{name:<22} {early:>8.2} {late:>10.2} {:>6.2}", late / early);
    late / early <= TARGET
}

fn wait_until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn main() {
    let model = Model::start(|asked| match asked.words() {
        READ if !asked.follows_tool() => Answer::Call("read_file", json!({ "path": "files/page.txt" })),
        _ => usual(asked),
    });
    println!("ms of processor time     at 100   at 1,000  ratio");
    let by_gateway = [("gateway, from Telegram", false), ("after outside content", true)].map(|(name, is_marked)| {
        let telegram = telegram::Telegram::start();
        let home = telegram.home(&model);
        home.write("files/page.txt", "Ferries leave on the hour: https://example.org/ferries");
        let gateway = home.gateway();
        // As a backlog, since crab waits a moment after each message that comes alone.
        let say = |texts: &[String]| {
            telegram.bot().calls.clear();
            texts.iter().for_each(|text| telegram.say(text));
            wait_until(|| telegram.texts().len() >= texts.len());
            running_time(&gateway)
        };
        is_marked.then(|| say(&[READ.into()]));
        measure(name, &model, say)
    });

    let home = Home::new(&model, "");
    let mut chat = home.start(&["agent"]);
    let in_chat = measure("crab agent", &model, |texts| {
        for text in texts {
            chat.type_in(&format!("{text}\n"));
            wait_until(|| chat.out().trim_end().ends_with(text));
        }
        running_time(&chat)
    });
    drop(chat);

    let home = Home::new(&model, "");
    // With no gateway each process must read the session's log, so this one is shown and has no target.
    measure("crab agent -m", &model, |texts| {
        texts.iter().for_each(|text| drop(home.say(text)));
        Duration::from_secs_f64(children_cpu_ms() / 1e3)
    });
    let is_met = by_gateway == [true; 2] && in_chat;
    assert!(is_met, "a turn at message 1,000 costs over {TARGET} times one at message 100");
}
