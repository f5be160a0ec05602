//! The tests' servers and homes, and a gateway on all three channels.
#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

pub mod meaning;
#[path = "../../tests/it/support/mod.rs"]
mod tests;

pub use tests::*;

pub struct Channels {
    pub home: Home,
    pub relays: [nostr::Relay; 2],
    pub phone: nostr::Phone,
    pub telegram: telegram::Telegram,
    pub mail: mail::Mail,
    pub gateway: Running,
}

impl Channels {
    pub fn start(model: &Model) -> Self {
        let relays = [nostr::Relay::start(), nostr::Relay::start()];
        let (telegram, mail) = (telegram::Telegram::start(), mail::Mail::start(false));
        let (home, phone) = nostr::paired(model, &[&relays[0], &relays[1]]);
        home.reconfigure("channels:\n", &format!("channels:\n{}{}", telegram.section(&home), mail.section()));
        let gateway = mail.gateway(&home);
        eventually("all listened", || gateway.err().contains("listening on") && gateway.err().contains("listening as"));
        Self { home, relays, phone, telegram, mail, gateway }
    }
}

pub fn resident_mib(process: &Running) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

/// The processor time of all child processes that have ended.
pub fn children_cpu_ms() -> f64 {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: all zeros are a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3).sum()
}
