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

use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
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

/// A loopback port that nothing listens on. It lies below those that the system hands out, and is given only once, so
/// no other test takes it while its server is starting or down.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(12_000..28_000).into());
    let is_free = |port: &u16| {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).and_then(|()| socket.bind(([127, 0, 0, 1], *port).into())).is_ok()
    };
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed)).find(is_free).unwrap()
}

/// A child that another test is just starting may hold the port's last listener for a moment.
pub fn listen_on(port: u16) -> TcpListener {
    let mut bound = None;
    eventually("the port was free", || {
        bound = TcpListener::bind(("127.0.0.1", port)).ok();
        bound.is_some()
    });
    bound.unwrap()
}

/// A process that has ended and waits for its parent counts as gone.
pub fn is_running(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|state| !state.contains(") Z "))
}
