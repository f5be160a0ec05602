//! crab beside ZeroClaw, HermitCrab and nanobot, against one scripted model: `scripts/bench.sh peers`.
//!
//! `PEERS` is a folder in which each is installed under its name. CPU is user and system time, children included.

mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::ToSpan;
use serde_json::json;
use support::nostr::{Keys, NIP17};
use support::*;

const NOTES: usize = 10_000;
const ROUNDS: usize = 7;

/// Runs one turn, and gives what it wrote to standard error.
fn answer(mut command: Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && out.contains("Scripted answer"), "{out}{err}");
    err.into_owned()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median CPU time of each command, after a first run that is not counted. They take turns, each running so many
/// times in a row, because a shared machine's speed drifts.
fn cpu_ms<const N: usize>(commands: [(usize, &dyn Fn() -> Command); N]) -> [f64; N] {
    let once = |command: Command| {
        let before = children_cpu_ms();
        answer(command);
        children_cpu_ms() - before
    };
    let mut times = commands.map(|(_, command)| vec![once(command())]);
    for _ in 0..ROUNDS {
        for ((runs, command), times) in commands.iter().zip(&mut times) {
            times.extend((0..*runs).map(|_| once(command())));
        }
    }
    times.map(|mut times| median(times.split_off(1)))
}

/// The median of three. A child's peak counts its parent's memory up to `exec`, so a small program starts it.
fn peak_mib(command: &Command) -> f64 {
    let once = |_| {
        let mut timed = Command::new("/usr/bin/time");
        timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args()).env_clear();
        timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        answer(timed).lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
    };
    median((0..3).map(once).collect())
}

struct Peer {
    name: &'static str,
    home: tempfile::TempDir,
}

impl Peer {
    fn new(name: &'static str, model: &Model, channels: serde_json::Value) -> Self {
        let peer = Self { name, home: tempfile::tempdir().unwrap() };
        let config = json!({
            "providers": { "custom": { "apiBase": model.url, "apiKey": "none" } },
            "agents": { "defaults": { "model": "chat", "provider": "custom" } },
            "channels": channels,
        });
        std::fs::create_dir(peer.folder()).unwrap();
        std::fs::write(peer.folder().join("config.json"), config.to_string()).unwrap();
        peer
    }

    fn zeroclaw(model: &Model) -> Self {
        let peer = Self { name: "zeroclaw", home: tempfile::tempdir().unwrap() };
        let config = format!(
            "schema_version = 3\n[providers.models.custom.default]\napi_key = 'none'\nmodel = 'chat'\nuri = '{}'\n\
             [risk_profiles.default]\n[agents.default]\nmodel_provider = 'custom.default'\nrisk_profile = 'default'\n",
            model.url
        );
        std::fs::create_dir(peer.folder()).unwrap();
        std::fs::write(peer.folder().join("config.toml"), config).unwrap();
        peer
    }

    fn folder(&self) -> PathBuf {
        self.home.path().join(format!(".{}", self.name))
    }

    fn command(&self, args: &[&str]) -> Command {
        let peers = PathBuf::from(std::env::var_os("PEERS").expect("PEERS is set"));
        let mut command = Command::new(peers.join(self.name).join("bin").join(self.name));
        command.args(args).env_clear().env("HOME", self.home.path()).env("PATH", "/usr/bin:/bin");
        command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True").env("TIKTOKEN_CACHE_DIR", peers.join("tokenizers"));
        command
    }
}

fn sentence(random: &mut fastrand::Rng) -> String {
    let word = |random: &mut fastrand::Rng| format!("w{}", 5000f64.powf(random.f64()) as usize);
    (0..12).map(|_| word(random)).collect::<Vec<_>>().join(" ")
}

fn write_notes(folder: &Path, name: impl Fn(usize) -> String, properties: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    std::fs::create_dir_all(folder).unwrap();
    for number in 0..NOTES {
        let text =
            format!("---\nid: n{number:07}\ntitle: Note {number}\n{properties}\n---\n{}.\n", sentence(&mut random));
        std::fs::write(folder.join(name(number)), text).unwrap();
    }
}

/// A home with two finished sessions of ten messages for each day.
fn aged(model: &Model, years: i64) -> Home {
    let (home, mut random) = (Home::new(model, ""), fastrand::Rng::with_seed(2));
    for number in 1..=years * 730 {
        let time = jiff::Timestamp::now() - (12 * number).hours();
        let session = format!("{}-terminal-aaaa", time.strftime("%Y-%m-%d-%H%M"));
        let header = json!({ "format": 1, "session": session, "time": time, "home": "old", "channel": "terminal", "chat": "local" });
        let mut lines = vec![header];
        for (id, kind) in ["message", "assistant"].repeat(5).into_iter().enumerate() {
            lines.push(json!({ "time": time, "type": kind, "id": id.to_string(), "text": sentence(&mut random) }));
        }
        lines.push(json!({ "time": time, "type": "closed", "reason": "left" }));
        home.write(
            &format!("sessions/{}/{session}.jsonl", time.strftime("%Y")),
            lines.iter().map(|it| format!("{it}\n")).collect::<String>(),
        );
    }
    home
}

fn row(what: &str, own: f64, other: f64, unit: &str) {
    println!("{what:<46} {own:8.1} {other:8.1} {unit:<4} 1/{:.1}", other / own);
}

fn main() {
    let model = Model::start(|_| Answer::text("Scripted answer."));
    let hello = ["agent", "-m", "hello"];
    let (home, hermit) = (Home::new(&model, ""), Peer::new("hermitcrab", &model, json!({ "nostr": { "relays": [] } })));
    let nanobot = Peer::new("nanobot", &model, json!({}));
    let zeroclaw = Peer::zeroclaw(&model);
    let commands: [(&str, usize, &dyn Fn() -> Command); 4] = [
        ("crab", 3, &|| home.command(&hello)),
        (zeroclaw.name, 3, &|| zeroclaw.command(&["agent", "--agent", "default", "-m", "hello"])),
        (nanobot.name, 1, &|| nanobot.command(&hello)),
        (hermit.name, 1, &|| hermit.command(&hello)),
    ];
    // Before any of them has a history.
    let sizes = commands.map(|(.., command)| {
        model.forget_requests();
        answer(command());
        model.all().iter().map(|asked| asked.raw.len()).max().unwrap()
    });
    let times = cpu_ms(commands.map(|(_, runs, command)| (runs, command)));
    println!("For hello       CPU ms  peak MiB  first request in bytes");
    for (((name, _, command), size), time) in commands.iter().zip(sizes).zip(times) {
        println!("{name:<12} {time:9.1} {:9.1} {size:9}", peak_mib(&command()));
    }
    println!("\n{:<46} {:>8} {:>8}", "", "crab", "peer");

    let home = Home::new(&model, "");
    write_notes(&home.workspace().join("memory/facts"), |number| format!("Note {number}.md"), "created: 2026-01-01");
    let name = |number: usize| format!("2026-01-01T00-00-00-{number:012x}-facts-note-{number}.md");
    write_notes(
        &hermit.folder().join("identities/owner/memory/facts"),
        name,
        "type: facts\ncreated_at: 2026-01-01T00-00-00\ntags: []",
    );
    let [own, other] = cpu_ms([(3, &|| home.command(&hello)), (1, &|| hermit.command(&hello))]);
    row("CPU with 10,000 notes, hermitcrab", own, other, "ms");
    home.write("memory/facts/Note 7.md", "The canoe is green.");
    home.say("what colour is the canoe?");
    assert!(model.last("chat").last().contains("is green"), "a note edited in place is noticed");

    let all = Channels::start(&model);
    all.phone.send(&all.relays[0], NIP17, "hello");
    all.telegram.say("hello");
    all.mail.say("hello");
    eventually("all were answered", || all.home.events("delivered").len() == 3);
    let keys = Keys::generate();
    let nostr = json!({ "enabled": true, "privateKey": keys.secret_key().to_secret_hex(), "relays": [all.relays[1].url], "allowedPubkeys": [all.phone.npub()] });
    let hermit = Peer::new("hermitcrab", &model, json!({ "nostr": nostr }));
    let gateway = Running::start(hermit.command(&["gateway"]));
    std::thread::sleep(Duration::from_secs(15));
    assert!((gateway.out() + &gateway.err()).to_lowercase().contains("nostr"), "{}{}", gateway.out(), gateway.err());
    row("Gateway: three channels; hermitcrab on Nostr", resident_mib(&all.gateway), resident_mib(&gateway), "MiB");
    drop((all, gateway));

    println!("\ncrab's CPU in ms with finished sessions of    hello  a question");
    let years = [0, 1, 10];
    let homes = years.map(|years| aged(&model, years));
    let [hello, question] = ["hello", "what did I say about w90 and w700?"].map(|text| {
        let say = |at: usize| homes[at].command(&["agent", "-m", text]);
        cpu_ms([(2, &|| say(0)), (2, &|| say(1)), (2, &|| say(2))])
    });
    for (at, years) in years.into_iter().enumerate() {
        let age = format!("{years} years ({} messages)", years * 7300);
        println!("{age:<43} {:7.1} {:11.1}", hello[at], question[at]);
    }
}
