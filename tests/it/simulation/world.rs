//! Two homes on one folder, a gateway with a phone, a sync tool and a clock, and what may happen among them.

use std::collections::BTreeMap;

use serde_json::json;

use super::ledger::{Ledger, word_in};
use crate::support::broken::YEAR;
use crate::support::telegram::Telegram;
use crate::support::*;

const SERVER: usize = 0;

pub struct World {
    seed: u64,
    random: fastrand::Rng,
    model: Model,
    telegram: Telegram,
    gateway: Option<Running>,
    /// The server, and a laptop.
    homes: [Home; 2],
    /// Every version of a file that the sync tool has seen.
    versions: BTreeMap<String, Vec<String>>,
    ledger: Ledger,
    /// What has happened, for when a check fails.
    story: Vec<String>,
    broken: usize,
    sent_by_phone: usize,
}

fn script(asked: &Asked) -> Answer {
    let said = asked.last().split("I keep ").skip(1).filter_map(|rest| word_in(rest.split('.').next()?));
    match asked.job.as_str() {
        "chat" if asked.follows_tool() => Answer::text("Done."),
        "chat" if let Some(command) = asked.words().strip_prefix("Run ") => {
            Answer::Call("exec", json!({ "command": command }))
        }
        "distill" if asked.wants("items") => {
            Answer::items(said.map(|word| item("fact", &format!("I keep {word}"), &format!("Keeps {word}"))))
        }
        "journal" => Answer::text(format!("They talked of {}.", said.collect::<Vec<_>>().join(" and "))),
        _ => usual(asked),
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let gateway = self.gateway.as_ref().map(Running::err).unwrap_or_default();
            eprintln!("seed {}:\n{}\n{gateway}", self.seed, self.story.join("\n"));
        }
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (model, telegram) = (Model::start(script), Telegram::start());
        let server = telegram.home(&model);
        server.run(&["status"]).ok();
        let laptop = server.neighbour();
        let (random, homes) = (fastrand::Rng::with_seed(seed), [server, laptop]);
        let (versions, ledger, story) = Default::default();
        Self {
            seed,
            random,
            model,
            telegram,
            gateway: None,
            homes,
            versions,
            ledger,
            story,
            broken: 0,
            sent_by_phone: 0,
        }
    }

    pub fn step(&mut self) {
        let (home, word) = (self.random.usize(..2), format!("zorb{}x", self.story.len()));
        match self.random.usize(..100) {
            ..16 => {
                if self.run(home, &["agent", "-m", &format!("I keep {word}.")]) {
                    self.ledger.accepted.insert(word);
                }
            }
            16..30 => self.phone(word),
            30..42 => drop(self.run(home, &["learn"])),
            42..50 => drop(self.run(home, &["memory", "add", &format!("Owns {word}")])),
            50..60 => {
                self.ledger.undos_asked += 1;
                let args = self.random.choice([&["agent", "-m", "/undo"][..], &["memory", "undo"]]).unwrap();
                self.run(home, args);
            }
            60..65 => self.destroy_a_file(home),
            65..73 => self.forget(home),
            73..82 => self.bring_back_a_stale_copy(),
            82..85 => self.bring_a_conflicting_copy(&word),
            85..91 => {
                let ahead = self.random.choice([0, 0, YEAR, -YEAR, 7200, -7200]).unwrap();
                self.story.push(format!("home {home}'s clock is {ahead} s ahead"));
                self.homes[home].set_clock_ahead(ahead);
            }
            91..93 => {
                let topic = self.random.choice(["changes", "seen", "serving", "usage", "contact", "pause"]).unwrap();
                self.story.push(format!("an empty file comes to state/{topic}"));
                self.homes[SERVER].write(&format!("state/{topic}/2099-01.other1.jsonl"), "");
            }
            _ if self.gateway.take().is_some() => self.story.push("the gateway is killed".into()),
            _ => self.start_gateway(true),
        }
        self.observe();
    }

    /// Lets everything come to rest with no more accidents, and checks it. Returns how many writes were broken.
    pub fn end(&mut self) -> usize {
        self.homes.iter().for_each(|home| home.set_clock_ahead(0));
        self.gateway = None;
        self.start_gateway(false);
        self.wait_for_the_phone();
        for word in self.ledger.to_forget.clone().difference(&self.ledger.forgotten.clone()) {
            self.homes[SERVER].run(&["memory", "forget", word, "--yes"]);
            self.observe();
            self.ledger.forgotten.insert(word.clone());
        }
        for home in [1, SERVER] {
            self.homes[home].run(&["learn"]).ok();
        }
        eventually("all was sent and shelved", || self.homes[SERVER].files("sessions/open").is_empty());
        self.observe();
        let server = &self.homes[SERVER];
        server.run(&["gateway", "--check"]).ok();
        self.gateway = None;
        server.run(&["learn"]).ok();
        assert_eq!(server.run(&["status", "--json"]).json()["problems"], json!([]));
        self.ledger.check(server, &self.telegram.texts());
        self.broken
    }

    fn observe(&mut self) {
        let server = &self.homes[SERVER];
        self.ledger.observe(server, &self.model);
        for path in
            ["sessions", "state/changes", "state/seen", "memory", "journal"].iter().flat_map(|it| server.files(it))
        {
            let text = std::fs::read_to_string(server.workspace().join(&path)).unwrap_or_default();
            // The end of a write that was cut short was never stored, so no sync has it.
            let is_stored = text.ends_with('\n') && !path.contains("conflict");
            let versions = self.versions.entry(path).or_default();
            if is_stored && !versions.contains(&text) {
                versions.push(text);
            }
        }
    }

    fn fault(&mut self, last_write: usize) -> String {
        let (write, torn) = (self.random.usize(1..=last_write), format!("tear {}", self.random.usize(1..40)));
        format!("{write} {}", self.random.choice(["kill", &torn, "fail", "full"]).unwrap())
    }

    /// Half of all commands have a write broken. Returns whether this one ended well.
    fn run(&mut self, home: usize, args: &[&str]) -> bool {
        let last_write = if args[0] == "learn" { 40 } else { 12 };
        let fault = if self.random.bool() { self.fault(last_write) } else { String::new() };
        self.revive_gateway();
        let output = self.homes[home].start_broken(args, &fault).wait();
        self.story.push(format!("home {home} {args:?} [{fault}]: {output:?}"));
        if output.err.contains("the gateway stopped") {
            eventually("the gateway had ended", || self.is_gateway_broken());
        }
        let was_broken = output.code.is_none() || output.err.contains("the disk is full");
        let may_fail =
            was_broken || self.is_gateway_broken() || args.iter().any(|arg| arg.ends_with("undo") || *arg == "forget");
        assert!(output.code == Some(0) || may_fail, "it failed with no write broken");
        self.broken += usize::from(was_broken);
        output.code == Some(0)
    }

    fn start_gateway(&mut self, may_break: bool) {
        let fault = if may_break && self.random.bool() { self.fault(25) } else { String::new() };
        self.story.push(format!("the gateway starts [{fault}]"));
        let gateway = self.gateway.insert(self.homes[SERVER].start_broken(&["gateway"], &fault));
        eventually("the gateway served", || gateway.has_ended() || gateway.err().contains("serving"));
    }

    fn is_gateway_broken(&mut self) -> bool {
        self.gateway.as_mut().is_some_and(|gateway| gateway.has_ended() || gateway.err().contains("the disk is full"))
    }

    /// As a service manager and an owner who frees the disk would.
    fn revive_gateway(&mut self) {
        if self.is_gateway_broken() {
            self.story.push(format!("the gateway broke: {}", self.gateway.take().unwrap().err()));
            self.broken += 1;
            self.start_gateway(false);
        }
    }

    fn phone(&mut self, word: String) {
        self.story.push(format!("the phone sends {word}"));
        self.sent_by_phone += 1;
        self.telegram.say(&format!("I keep {word}."));
        self.ledger.accepted.insert(word);
        if self.gateway.is_none() {
            self.start_gateway(true);
        }
        // Or else the next steps happen while it is being answered.
        if self.random.bool() {
            self.wait_for_the_phone();
        }
    }

    fn wait_for_the_phone(&mut self) {
        let sent = self.sent_by_phone;
        eventually("the phone had its answers", || {
            self.revive_gateway();
            let server = &self.homes[SERVER];
            let ended = server.events("ended");
            let from_phone = server.events("message").into_iter().filter(|message| message["written"].is_string());
            let answered = from_phone.filter(|message| ended.iter().any(|it| it["message"] == message["id"]));
            answered.map(|message| message["id"].to_string()).collect::<std::collections::BTreeSet<_>>().len() == sent
        });
    }

    fn destroy_a_file(&mut self, home: usize) {
        let name = format!("file{}", self.story.len());
        self.homes[SERVER].write(&format!("files/{name}"), "precious");
        self.ledger.doomed.push(format!("files/{name}"));
        let command = self.random.choice([format!("rm {name}"), format!("echo lost > {name}")]).unwrap();
        self.run(home, &["agent", "-m", &format!("Run {command}")]);
    }

    fn forget(&mut self, home: usize) {
        let Some(word) = self.random.choice(self.ledger.known_words()) else { return };
        self.ledger.to_forget.insert(word.clone());
        if self.run(home, &["memory", "forget", &word, "--yes"]) {
            // What a model was sent before that does not count.
            self.observe();
            self.ledger.forgotten.insert(word);
        }
    }

    /// A third machine went on from some version of a session's log.
    fn bring_a_conflicting_copy(&mut self, word: &str) {
        let logs = self.versions.iter().filter(|(path, versions)| path.starts_with("sessions") && !versions.is_empty());
        let Some((path, versions)) = self.random.choice(logs.collect::<Vec<_>>()) else { return };
        let (id, text) = (format!("far{}", self.story.len()), format!("I keep {word}."));
        let entries = [
            json!({ "type": "message", "id": id, "text": text }),
            json!({ "type": "turn", "message": id, "context": "" }),
            json!({ "type": "assistant", "id": format!("{id}r"), "text": format!("Echo: {text}") }),
            json!({ "type": "ended", "message": id, "outcome": "answered" }),
            json!({ "type": "delivered", "reply": format!("{id}r") }),
        ];
        let lines = entries.map(|mut entry| {
            entry["time"] = jiff::Timestamp::now().to_string().into();
            format!("{entry}\n")
        });
        let place = path.replace(".jsonl", &format!(" (conflicted copy {}).jsonl", self.story.len()));
        self.homes[SERVER].write_old(&place, &(self.random.choice(versions).unwrap().clone() + &lines.concat()));
        self.ledger.accepted.insert(word.into());
        self.story.push(format!("a message about {word} comes in {place}"));
    }

    /// A sync tool brings back a file that is gone, and puts an older version beside one that is there.
    fn bring_back_a_stale_copy(&mut self) {
        let is_wanted = |(path, versions): &(&String, &Vec<String>)| {
            let is_forgotten = |text: &String| self.ledger.forgotten.iter().any(|word| text.contains(word));
            !versions.is_empty() && (path.ends_with(".jsonl") || versions.iter().all(is_forgotten))
        };
        let Some((path, versions)) = self.random.choice(self.versions.iter().filter(is_wanted).collect::<Vec<_>>())
        else {
            return;
        };
        let server = &self.homes[SERVER];
        let place = match path.rsplit_once('.').filter(|_| server.workspace().join(path).exists()) {
            Some((stem, extension)) => {
                format!("{stem}.sync-conflict-20260310-{:06}-ABCDEFG.{extension}", self.story.len())
            }
            None => path.clone(),
        };
        let version = self.random.usize(..versions.len());
        server.write_old(&place, &versions[version]);
        self.story.push(format!("version {version} of {} comes back as {place}", versions.len()));
    }
}
