//! Homes, a scripted model and a running gateway for the tests to use.

pub mod blossom;
pub mod broken;
mod home;
mod in_process;
pub mod mail;
pub mod mail_stand_in;
mod model;
pub mod nostr;
pub mod page;
mod relay;
pub mod site;
pub mod telegram;
#[cfg(target_os = "linux")]
pub mod terminal;

use std::time::{Duration, Instant};

pub use home::{Home, Output, Running};
pub use in_process::InProcess;
pub use model::{Answer, Asked, Model, item, obedient, order, usual};

/// Waits for something that another process does. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(90), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The same cases on every run, and few enough to be quick.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A loopback port that nothing listens on.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A process that has ended and waits for its parent counts as gone.
pub fn is_running(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|state| !state.contains(") Z "))
}
