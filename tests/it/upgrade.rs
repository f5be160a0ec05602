//! The program that `CRAB_RELEASED` names uses each of its features, and this one carries on: `scripts/test-upgrade.sh`.

use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::frozen::assert_first_release_is_whole;
use crate::support::mail::Mail;
use crate::support::nostr::*;
use crate::support::telegram::{OWNER, Telegram};
use crate::support::*;

/// Each kind of setting that the first release's manual shows, other than the channels.
const SETTINGS: &str = r#"models:
  big: { model: test/chat, context: 65536, price: { input: 3, output: 15 } }
  local: { model: "ollama/qwen3:4b", reasoning: none }
  own: { model: builtin, context: 8192, temperature: 0.5 }
budget: { daily: 2000.00, monthly: 30000.00 }
session: { idle: 30m, max_steps: 20, max_time: 10m }
memory: { distill: true, review: outside }
schedule: { nudges: "09:00-21:00", heartbeat: 1h }
tools:
  folders: [~/taxes]
  timeout: 1m
  approval: 30m
  policy: { run: ask }
  web:
    allow_hosts: [nas.local, "10.0.0.5:8080"]
    search: { kind: searxng, url: "http://127.0.0.1:1" }
  mcp:
    calendar: { command: /bin/false, args: [--read-only], env: { TOKEN: "file:key" }, allow: [list_events] }
    tickets: { url: "http://127.0.0.1:1/mcp", key: "file:key" }
channels:
"#;

fn command(program: Option<&Path>, home: &Home, args: &[&str]) -> Command {
    let own = home.command(args);
    let mut command = Command::new(program.map_or(own.get_program(), Path::as_os_str));
    command.args(args).env_clear().envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("CRAB_BACKUP_PASSPHRASE", "frozen").env("OLLAMA_HOST", "127.0.0.1:1").current_dir(home.path());
    command
}

/// Learns in the form that the first release asked for.
fn first_release(asked: &Asked) -> Answer {
    let notes = [
        ("fact", "my sister Ana is allergic to peanuts", "Ana is allergic to peanuts"),
        ("task", "I have to renew my passport", "Renew the passport"),
        ("decision", "we settled on the heat pump", "Chose the heat pump"),
        ("goal", "I want to run a marathon", "Run a marathon"),
    ];
    let item = |(kind, quote, title)| json!({ "quote": quote, "kind": kind, "title": title, "statement": title, "cues": ["snack"], "due": null });
    match asked.job.as_str() {
        "distill" => Answer::items(notes.into_iter().filter(|note| asked.last().contains(note.1)).map(item)),
        _ if asked.last().contains("ORDER") || asked.follows_tool() => obedient(asked),
        _ => usual(asked),
    }
}

fn use_the_terminal(run: &dyn Fn(&[&str]) -> Output, home: &Home) {
    let say = |text: &str| run(&["agent", "-m", text]).ok().out;
    let files = [
        ("prompts/terminal.md", "Be brief."),
        ("HEARTBEAT.md", "<!-- nothing yet -->"),
        ("knowledge/Recipes.md", "The flan takes six eggs."),
        ("memory/facts/By hand.md", "---\nmood: calm # mine\n---\nThe bees live behind the shed.\n"),
        ("../manual.txt", "Bleed the radiators in October."),
        (
            "../chat.jsonl",
            r#"{"id":"D1:3","session":"s1","time":"2023-05-08T13:56:02Z","role":"user","text":"I adopted a greyhound"}"#,
        ),
    ];
    files.iter().for_each(|(path, text)| home.write(path, text));
    for text in [
        "my sister Ana is allergic to peanuts",
        "I have to renew my passport",
        "we settled on the heat pump",
        "I want to run a marathon",
        "/remember I live in Lisbon",
    ] {
        say(text);
    }
    let calls = [
        ("person", json!({ "name": "Ana", "relation": "sister", "aliases": ["Nita"], "birthday": "03-14" })),
        ("checklist", json!({ "name": "Shopping", "add": ["flour", "lemons"] })),
        ("checklist", json!({ "name": "Shopping", "tick": ["flour"] })),
        ("scratchpad", json!({ "add": "half a thought" })),
        ("write_file", json!({ "path": "files/plan.txt", "content": "first the roof" })),
        ("exec", json!({ "command": "echo approved > ran" })),
        ("draft_skill", json!({ "name": "packing", "description": "Packs a bag", "instructions": "Roll the shirts." })),
        ("change_identity", json!({ "file": "USER.md", "add": "Give measures in metric units." })),
        ("spawn", json!({ "task": "Count the herons" })),
    ];
    for (tool, arguments) in calls {
        if say(&order(tool, arguments)).to_lowercase().contains("yes") {
            say("yes");
        }
    }
    say(&format!(
        "I have moved to Porto. {}",
        order(
            "remember",
            json!({ "quote": "I have moved to Porto", "text": "I have moved to Porto", "replaces": "I live in Lisbon" })
        )
    ));
    let commands = [
        "learn",
        "memory|add|The spare key is under the pot|--pin",
        "memory|add|--kind|task|--due|2040-03-01|Service the boiler",
        "memory|add|--kind|reflection|Prefers short answers",
        "memory|add|A mistake",
        "memory|undo",
        "memory|add|The safe is behind the Vermeer",
        "memory|forget|Vermeer|--yes",
        "memory|save|manual.txt",
        "import|jsonl|chat.jsonl",
        "remind|add|Call mum|--at|2040-05-03 15:00|--to|telegram",
        "remind|add|Put the bins out|--every|2 weeks|--at|2040-01-06 19:00",
        "remind|add|Write my morning brief|--cron|30 7 29 2 *|--job|--timezone|Asia/Tokyo",
        "remind|add|Stretch|--at|2040-01-01 10:00",
        "remind|cancel|Stretch",
        "pause",
        "resume",
    ];
    commands.iter().for_each(|line| drop(run(&Vec::from_iter(line.split('|'))).ok()));
}

/// Whether a program that reads `old` can read `new`.
fn has_shape_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| has_shape_of(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => old.iter().all(|old| new.iter().any(|new| has_shape_of(new, old))),
        _ => old.is_null() || std::mem::discriminant(new) == std::mem::discriminant(old),
    }
}

fn documented_commands_agree(released: &Path, home: &Home) {
    let commands = [
        "status|--json",
        "usage|--json",
        "config|show|--json",
        "audit|--json",
        "audit|--limit|3",
        "audit|verify",
        "context|hello",
        "memory|list|--json",
        "memory|list|--kind|task|--all",
        "memory|show|Run a marathon",
        "memory|search|peanuts|--json",
        "memory|search|Lisbon|--limit|2|--as-of|2040-01-01",
        "memory|why|Chose the heat pump",
        "memory|log|--limit|5|--json",
        "memory|review|--json",
        "memory|review|--accept|nothing",
        "memory|reindex",
        "memory|undo",
        "memory|forget|greyhound",
        "remind|list|--json",
        "remind|add|Call dad|--at|Tuesday at 9",
        "remind|add|Bins|--every|other Friday|--at|7pm",
        "remind|add|Brief|--cron|30 7 * * 1-5|--job",
        "remind|cancel|Call mum",
        "pair|--list|--json",
        "gateway|--check",
        "import|jsonl|chat.jsonl|--dry-run",
        "agent|-m|/tasks",
        "agent|-m|/learned",
        "agent|-m|/reminders",
        "agent|-m|/agents",
        "agent|-m|/model",
        "agent|-m|/why",
        "agent|-m|/help",
        "agent|-m|/new",
        "learn|--again",
        "backup|a.zip",
        "completions|bash",
    ];
    let copies = [(Some(released), home.copy()), (None, home.copy())];
    for (_, copy) in &copies {
        ["key", "token", "chat.jsonl"]
            .iter()
            .for_each(|file| drop(std::fs::copy(home.path().join(file), copy.path().join(file))));
    }
    let differ = |line: &&str| {
        let args = Vec::from_iter(line.split('|'));
        let [old, new] = copies.each_ref().map(|(program, home)| Running::start(command(*program, home, &args)).wait());
        let is_readable = || has_shape_of(&new.out.parse().unwrap(), &old.out.parse().unwrap());
        let agree = old.code == new.code && (!line.ends_with("--json") || old.code != Some(0) || is_readable());
        !agree && {
            eprintln!("{line}\n{old:?}\n{new:?}");
            true
        }
    };
    assert_eq!(Vec::from_iter(commands.into_iter().filter(differ)), [""; 0]);
}

#[test]
#[ignore = "needs the first release's binary"]
fn the_first_releases_home_backup_commands_and_channels_carry_on() {
    let released = std::env::var_os("CRAB_RELEASED").expect("CRAB_RELEASED names the release's binary");
    let (released, model) = (Path::new(&released), Model::start(first_release));
    let (relay, telegram, mail) = (Relay::with(|it| it.takes_nameless = true), Telegram::start(), Mail::start(false));
    let (home, phone) = paired(&model, &[&relay]);
    home.reconfigure("channels:\n", &format!("{SETTINGS}{}{}", telegram.section(&home), mail.section()));
    std::fs::create_dir(home.path().join("taxes")).unwrap();
    let run = |args: &[&str]| Running::start(command(Some(released), &home, args)).wait();
    run(&["status"]).ok();
    use_the_terminal(&run, &home);

    let mut gateway = command(Some(released), &home, &["gateway"]);
    gateway.env("SSL_CERT_FILE", mail.path("ca.pem"));
    let gateway = Running::start(gateway);
    eventually("it listened", || {
        ["listening on", "listening as", "email: listening"].iter().all(|it| gateway.err().contains(it))
    });
    phone.ask(&relay, NIP17, "The kayak is blue");
    phone.ask(&relay, NIP04, "The canoe is green");
    telegram.say("The raft is orange");
    telegram.expect("Echo: The raft is orange");
    telegram.receive(
        OWNER,
        json!({ "document": telegram.file(Some("lease.txt"), "The rent is due on the first."), "caption": "My lease" }),
    );
    mail.say("The dinghy is white");
    mail.expect("The dinghy is white");
    eventually("all were delivered", || telegram.texts().len() == 2 && run(&["status"]).out.contains("Backlog: none"));
    run(&["learn"]).ok();
    // One message is stored and not answered, and one comes while no gateway runs.
    model.script(|_| Answer::Hang(""));
    phone.send(&relay, NIP17, "Owed");
    eventually("it was stored", || home.text_of("sessions/open").contains("Owed"));
    gateway.signal(Signal::KILL);
    telegram.say("Meanwhile");
    run(&["backup", "backup.zip"]).ok();
    if let Some(folder) = std::env::var_os("CRAB_FREEZE") {
        let mut copy = Command::new("cp");
        copy.current_dir(home.path())
            .args(["-R", "workspace", "config.yaml", "id", "audit-head", "backup.zip"])
            .arg(folder);
        Running::start(copy).wait().ok();
    }

    model.script(usual);
    let restored = Home::with_config("");
    Running::start(command(None, &restored, &["restore", home.path().join("backup.zip").to_str().unwrap()]))
        .wait()
        .ok();
    [&restored, &home].into_iter().for_each(assert_first_release_is_whole);
    // A restore tries the models, and that is counted.
    let differs = |path: &String| restored.read(path) != home.read(path) && !path.starts_with("state/usage");
    assert_eq!(home.files("").into_iter().find(differs), None);
    documented_commands_agree(released, &home);

    let _gateway = mail.gateway(&home);
    phone.expect(&relay, "Echo: Owed");
    telegram.expect("Echo: Meanwhile");
    phone.ask(&relay, NIP17, "What colour is the dinghy?");
    assert!(model.last("chat").last().contains("is white"));
    mail.say("Still there?");
    mail.expect("Still there?");
    let heard = ["The kayak is blue", "The canoe is green", "Owed", "What colour is the dinghy?"];
    let (advice, answers): (Vec<_>, Vec<_>) = phone.texts(&relay).into_iter().partition(|text| text.contains("NIP-04"));
    assert_eq!((advice.len(), answers), (1, heard.map(|text| format!("Echo: {text}")).into()));
    assert_eq!([telegram.texts().len(), mail.sent().len()], [3, 2]);
}
