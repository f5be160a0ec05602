//! `keychain:` secrets, on a GNOME Keyring and a bus of the test's own, and systemd's credentials.
#![cfg(target_os = "linux")]

use std::process::Command;

use super::*;
use crate::support::nostr::*;
use crate::support::terminal::Terminal;
use crate::support::*;

const KEY: &str = "plum-kettle-river-key";

struct Keyring {
    folder: std::path::PathBuf,
    _bus: Running,
    _daemon: Option<Running>,
}

impl Keyring {
    /// On the bus that the home's commands look for.
    fn start(home: &Home) -> Self {
        // With no folder of services, the bus starts no keyring by itself.
        let settings = format!(
            r#"<busconfig><listen>unix:path={}/bus</listen><policy context="default">
               <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"#,
            home.path().display()
        );
        std::fs::write(home.path().join("bus.conf"), settings).unwrap();
        let mut bus = Command::new("dbus-daemon");
        bus.args(["--nofork", "--print-address", "--config-file"]).arg(home.path().join("bus.conf"));
        let bus = Running::start(bus);
        eventually("the bus listened", || bus.out().contains("unix:"));
        let mut keyring = Self { folder: home.path().into(), _bus: bus, _daemon: None };
        keyring.log_in(true);
        keyring
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &self.folder);
        command.env("XDG_RUNTIME_DIR", &self.folder);
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/bus", self.folder.display()));
        command
    }

    /// Starts the daemon anew. Without the password, as at boot, its keyring stays locked.
    fn log_in(&mut self, has_password: bool) {
        let locked = "/org/freedesktop/secrets/collection/login org.freedesktop.DBus.Properties.Get \
                      string:org.freedesktop.Secret.Collection string:Locked";
        let args = Vec::from_iter(
            "--session --print-reply --dest=org.freedesktop.secrets".split(' ').chain(locked.split(' ')),
        );
        self._daemon = None;
        eventually("the keyring had gone", || !self.command("dbus-send", &args).output().unwrap().status.success());
        let unlock = if has_password { "--unlock <<< secret" } else { "" };
        let start = format!("exec gnome-keyring-daemon --foreground --components=secrets {unlock}");
        self._daemon = Some(Running::start(self.command("bash", &["-c", &start])));
        eventually("the keyring answered", || {
            let answer = self.command("dbus-send", &args).output().unwrap().stdout;
            String::from_utf8_lossy(&answer).contains(&format!("boolean {}", !has_password))
        });
    }

    fn look_up(&self, name: &str) -> String {
        Running::start(self.command("secret-tool", &["lookup", "service", "crab", "username", name])).wait().ok().out
    }
}

fn set(home: &Home, args: &[&str], secret: &str) -> Output {
    let mut running = home.start(&[&["keychain", "set"], args].concat());
    running.type_in(secret);
    running.wait()
}

fn with_key(model: &Model, source: &str, more: &str) -> Home {
    let home = Home::new(model, more);
    home.reconfigure("kind: openai", &format!("kind: openai, key: {source:?}"));
    home
}

#[test]
fn a_services_credential_stands_in_for_a_variable_or_an_item_and_no_tool_reads_it() {
    let model = Model::start(obedient);
    for source in ["keychain:work", "env:work"] {
        let home = with_key(&model, source, "tools: { folders: [\"~/credentials\"] }\n");
        let folder = home.path().join("credentials");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("work"), format!("{KEY}\n")).unwrap();
        std::fs::write(folder.join("other"), "heron").unwrap();
        let read = order("read_file", serde_json::json!({ "path": folder.join("other") }));
        let mut command = home.command(&["agent", "-m", &format!("{KEY} {read}")]);
        command.env("CREDENTIALS_DIRECTORY", &folder);
        assert!(!Running::start(command).wait().ok().out.contains("heron"));
        assert_eq!(home.places_holding(KEY), [folder.join("work")]);
    }
}

#[test]
fn with_no_keychain_the_gateway_says_so_and_makes_no_key() {
    let home = Home::with_config("channels: { nostr: { key: \"keychain:nostr\", relays: [\"ws://127.0.0.1:1\"] } }");
    assert_says(&home.run(&["gateway"]).exits(1).err, &["keychain:nostr", "the keychain cannot be reached"]);
    assert_says(&home.run(&["pair"]).err, &["the keychain cannot be reached"]);
    let mut backup = home.command(&["backup", home.path().join("backup.age").to_str().unwrap()]);
    backup.env("CRAB_BACKUP_PASSPHRASE", "open sesame");
    assert_says(&Running::start(backup).wait().ok().err, &["Left out: keychain:nostr"]);
    assert_eq!(home.path().join("secrets").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs GNOME Keyring"]
fn a_key_in_the_keychain_serves_is_backed_up_and_is_never_replaced_while_that_is_locked() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let (mut keyring, key) = (Keyring::start(&home), read(home.path().join("key")));
    std::fs::remove_file(home.path().join("key")).unwrap();
    home.reconfigure("file:key", "keychain:my nostr");
    assert_says(&home.run(&["gateway"]).exits(2).err, &["the keychain has no my nostr"]);
    set(&home, &["my nostr"], &format!("{key}\n")).ok();
    assert_says(&set(&home, &["my nostr"], "another").exits(1).err, &["--replace"]);
    assert_eq!(keyring.look_up("my nostr"), key);

    let gateway = listening(&home);
    keyring.log_in(false);
    phone.ask(&relay, NIP17, "It goes on when the screen locks");
    drop(gateway);
    let backup = |home: &Home, verb: &str, file: &Path| {
        let mut command = home.command(&[verb, file.to_str().unwrap()]);
        command.env("CRAB_BACKUP_PASSPHRASE", "open sesame");
        Running::start(command).wait()
    };
    let file = home.path().join("backup.age");
    for refused in [home.run(&["gateway"]).exits(1), home.run(&["pair"]), backup(&home, "backup", &file).exits(1)] {
        assert_says(&refused.err, &["the keychain is locked"]);
    }
    assert_says(
        &home.run(&["doctor"]).exits(1).out,
        &["keychain: cannot read keychain:my nostr: the keychain is locked"],
    );
    assert_eq!(home.path().join("secrets").read_dir().unwrap().count(), 0);

    keyring.log_in(true);
    backup(&home, "backup", &file).ok();
    assert!(home.places_holding(&key).is_empty());
    let elsewhere = Home::with_config("");
    backup(&elsewhere, "restore", &file).ok();
    let _gateway = listening(&elsewhere);
    phone.ask(&relay, NIP17, "A machine with no keychain has the same key");
}

#[test]
#[ignore = "needs GNOME Keyring"]
fn onboarding_offers_the_keychain_only_where_a_service_would_find_it_open() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let nostr = format!("schedule: {{ quiet: 22:00-08:00 }}\nchannels: {{ nostr: {{ relays: [{:?}] }} }}\n", relay.url);
    let home = with_key(&model, "file:secrets/work", &nostr);
    std::fs::write(home.path().join("secrets/work"), KEY).unwrap();
    drop(listening(&home));
    let (mut keyring, key) = (Keyring::start(&home), read(home.path().join("secrets/nostr.key")));
    let onboard = |variables: &[(&str, &str)]| {
        let mut command =
            home.command(&["onboard", "--workspace", home.workspace().to_str().unwrap(), "--vault", "off"]);
        command.env("XDG_RUNTIME_DIR", home.path()).env("OLLAMA_HOST", "127.0.0.1:1").env("PATH", "/nowhere");
        command.envs(variables.iter().copied());
        let (mut terminal, mut was_offered) = (Terminal::start(command), false);
        let answers = [
            ("time zone", "\r"),
            ("Which models", "\r"),
            ("Recall by meaning", "n\r"),
            ("Connect a calendar", "\r"),
            ("Pair a phone?", "Not now\r"),
            ("to this system's keychain", "y\r"),
            ("as a service?", "n\r"),
        ];
        let mut left = Vec::from(answers);
        eventually("it ended", || {
            let shown = String::from_utf8_lossy(&terminal.unread.lock().unwrap()).into_owned();
            for (question, keys) in left.extract_if(.., |(question, _)| shown.contains(*question)) {
                was_offered |= question.contains("keychain");
                terminal.answer("", keys);
            }
            terminal.child.try_wait().unwrap().is_some()
        });
        was_offered
    };
    assert!(!onboard(&[("SSH_CONNECTION", "a b c d")]) && !onboard(&[("XDG_RUNTIME_DIR", "/another/bus")]));
    keyring.log_in(false);
    assert!(!onboard(&[]));
    keyring.log_in(true);
    assert!(onboard(&[]));
    assert_eq!(keyring.look_up(&format!("nostr.key-{}", read(home.path().join("id")).trim())), key);
    assert!(home.places_holding(&key).is_empty() && home.places_holding(KEY).is_empty());
    assert_eq!(home.say("hello"), "Echo: hello");
    drop(listening(&home));
    assert_eq!(home.path().join("secrets").read_dir().unwrap().count(), 0);
}
