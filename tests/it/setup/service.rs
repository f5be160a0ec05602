//! The units, what the gateway tells systemd, and what it logs.
#![cfg(target_os = "linux")]

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crab::setup::service::{Manager, Service};
use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::nostr::*;
use crate::support::*;

fn notifying(home: &Home, name: &str, watchdog: Option<&str>) -> (Running, UnixDatagram) {
    let (path, mut command) = (home.path().join(name), home.command(&["gateway"]));
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    command.env("NOTIFY_SOCKET", path).envs(watchdog.map(|limit| ("WATCHDOG_USEC", limit)));
    (Running::start(command), socket)
}

fn next(socket: &UnixDatagram) -> Option<String> {
    let mut bytes = [0; 256];
    let length = socket.recv(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).trim().into())
}

fn rest(socket: &UnixDatagram) -> Vec<String> {
    socket.set_nonblocking(true).unwrap();
    std::iter::from_fn(|| next(socket)).collect()
}

#[test]
fn the_gateway_is_ready_once_it_answers_and_says_when_it_stops() {
    let home = Home::with_config("");
    assert_says(&home.run(&["gateway", "--check"]).exits(1).err, &["no gateway is running"]);
    let (gateway, socket) = notifying(&home, "first", None);
    assert_eq!(next(&socket).unwrap(), "READY=1");
    home.run(&["gateway", "--check"]).ok();

    let (second, unready) = notifying(&home, "second", Some("30000"));
    second.wait().exits(1);
    assert_eq!(rest(&unready), [""; 0]);

    gateway.signal(Signal::TERM).ok();
    assert_eq!(rest(&socket), ["STOPPING=1"]);
    home.run(&["gateway", "--check"]).exits(1);
}

#[test]
fn the_watchdog_is_fed_only_while_the_gateway_can_be_reached() {
    let home = Home::with_config("");
    let (_gateway, socket) = notifying(&home, "notify", Some("60000"));
    assert_eq!([(); 4].map(|()| next(&socket).unwrap()), ["READY=1", "WATCHDOG=1", "WATCHDOG=1", "WATCHDOG=1"]);
    std::fs::remove_file(home.path().join("run/gateway.sock")).unwrap();
    socket.set_read_timeout(Some(Duration::from_millis(500))).unwrap();
    eventually("it fell silent", || next(&socket).is_none());
}

#[test]
fn the_log_has_priorities_for_journald_and_no_message_text() {
    let (model, relay) = (Model::start(usual), Relay::start());
    // The parser's complaint about this answer would quote it.
    model.script(|asked| match asked.job.as_str() {
        "distill" => Answer::text(json!({ "items": "I keep a tarantula" })),
        _ => usual(asked),
    });
    let (home, phone) = paired(&model, &[&relay]);
    let (path, mut command) = (home.path().join("journal"), home.command(&["gateway"]));
    let journal = std::fs::File::create(&path).unwrap();
    let stream = journal.metadata().map(|file| format!("{}:{}", file.dev(), file.ino())).unwrap();
    let mut gateway = command.env("JOURNAL_STREAM", stream).stderr(journal).spawn().unwrap();
    let talked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        eventually("it listened", || read(&path).contains("listening on"));
        phone.ask(&relay, NIP17, "I keep a tarantula in my study at home.");
        phone.send(&relay, NIP17, "/new");
        eventually("learning failed", || read(&path).contains("<4>learning"));
    }));
    gateway.kill().and_then(|()| gateway.wait()).unwrap();
    let log = read(&path);
    assert!(talked.is_ok() && !log.contains("tarantula"), "{log}");
    assert_says(&log, &["<6>serving", "invalid type: string, expected"]);
}

#[test]
fn each_home_gets_its_unit_and_takes_no_other_homes() {
    let user = Home::with_config("");
    let (tools, units) = (user.path().join("tools"), user.path().join(".config/systemd/user"));
    stand_in_for_systemctl(&tools);
    let install = |home: &str, options: &[&str]| {
        let mut command = user.command(&[&["service", "install"], options].concat());
        command.env("CRAB_HOME", user.path().join(home)).env("PATH", &tools).env("OPENAI_API_KEY", "not-for-units");
        Running::start(command).wait()
    };
    assert_says(&install("100% \"mine\"", &[]).ok().err, &["enable-linger", "enable --now crab.service"]);
    let unit = read(units.join("crab.service"));
    let start = format!("ExecStart={:?} gateway\n", Path::new(env!("CARGO_BIN_EXE_crab")).canonicalize().unwrap());
    assert_says(&unit, &["/100%% \\\"mine\\\"\"\n", &start, "Environment=\"PATH=", "Type=notify"]);
    assert_says(&install(".crab", &[]).exits(1).err, &["serves another home"]);
    assert_eq!(read(units.join("crab.service")), unit);

    std::fs::create_dir(user.path().join(".crab-ana")).unwrap();
    std::fs::write(user.path().join(".crab-ana/config.yaml"), "jobs: { chat: openai/x }").unwrap();
    assert_says(&install(".crab-ana", &["--enable", "--start"]).ok().err, &["will not see OPENAI_API_KEY"]);
    let template = read(units.join("crab@.service"));
    assert!(template.contains("CRAB_HOME=%h/.crab-%i\n") && !template.contains("not-for-units"));
    let calls = [
        "daemon-reload",
        "daemon-reload",
        "enable crab@ana.service",
        "reset-failed crab@ana.service",
        "restart crab@ana.service",
    ];
    assert_eq!(read(tools.join("systemctl.log")), calls.map(|call| format!("--user {call}\n")).concat());
}

#[test]
fn the_launchd_agent_is_well_formed_whatever_the_paths_hold() {
    let user = Home::with_config("");
    let home = crab_store::config::Home::open(&user.path().join("<mine> & yours")).unwrap();
    let mut service = Service::of(Manager::Launchd, home.path(), Path::new("/opt/a&b/crab")).unwrap().file;
    assert!(service.path.ends_with("Library/LaunchAgents/crab.plist"));
    service.path = user.path().join("crab.plist");
    service.write().unwrap();
    assert!(service.is_installed());
    let text = read(&service.path);
    let document = roxmltree::Document::parse(&text).unwrap();
    let texts = Vec::from_iter(document.descendants().filter(|it| it.is_element()).filter_map(|it| it.text()));
    assert!(texts.windows(2).any(|pair| pair == ["CRAB_HOME", home.path().to_str().unwrap()]), "{text}");
    assert!(texts.windows(2).any(|pair| pair == ["/opt/a&b/crab", "gateway"]), "{text}");
}
