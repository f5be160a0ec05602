//! `crab update`. A version here is the test's own binary with a word at its end.
#![cfg(target_os = "linux")]

use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::nostr::*;
use crate::support::*;

/// Runs the gateway for real. It cannot start the version `sick`, and kills its caller at the call that `kill-at` counts.
const SYSTEMCTL: &str = r#"#!/bin/sh
cd "$HOME"
echo "$2" >>calls
stop() {
  [ -s pid ] && kill "$(cat pid)" 2>/dev/null || return 0
  while [ "$(cut -d ' ' -f 3 "/proc/$(cat pid)/stat" 2>/dev/null || echo Z)" != Z ]; do sleep 0.05; done
}
if [ "$2 $(grep -c "$2" calls)" = "$(cat kill-at 2>/dev/null)" ]; then kill -9 $PPID; exit; fi
case $2 in
  show) cat state 2>/dev/null || echo active ;;
  stop) stop ;;
  restart)
    stop
    [ "$(tail -c 4 bin/crab)" != sick ] || { echo "Job for crab.service failed" >&2; exit 1; }
    bin/crab gateway </dev/null >>log 2>&1 &
    echo $! >pid
    until bin/crab gateway --check >/dev/null 2>&1; do kill -0 $! || exit 1; sleep 0.05; done ;;
esac
"#;

struct Machine {
    home: Home,
}

impl Machine {
    fn new(home: Home) -> Self {
        let machine = Self { home };
        stand_in_for_systemctl(&machine.path("bin"));
        std::fs::write(machine.path("bin/systemctl"), SYSTEMCTL).unwrap();
        machine.shell(&format!("cp {:?} bin/crab && printf base >>bin/crab", env!("CARGO_BIN_EXE_crab")));
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.home.path()).env_clear();
        command.envs(self.home.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        command
    }

    /// Files that are then run are written by a shell, since another test's child could hold them open.
    fn shell(&self, script: &str) {
        Running::start(self.command("sh", &["-c", script])).wait().ok();
    }

    fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(self.path("bin/crab").to_str().unwrap(), args))
    }

    fn run(&self, args: &[&str]) -> Output {
        self.start(args).wait()
    }

    /// An unpacked release, in the folder `name`.
    fn release(&self, name: &str) -> &Self {
        let binary = env!("CARGO_BIN_EXE_crab");
        self.shell(&format!(
            "mkdir {name}; cd {name}; cp {binary:?} crab; printf {name} >>crab; sha256sum crab >crab.sha256"
        ));
        self
    }

    /// One whose program is a script, which runs `first` and then the real crab.
    fn scripted_release(&self, name: &str, first: &str) -> &Self {
        let script = format!("#!/bin/sh\n{first}\nexec {:?} \"$@\"\n#{name}", env!("CARGO_BIN_EXE_crab"));
        std::fs::create_dir(self.path(name)).unwrap();
        std::fs::write(self.path(name).join("crab"), script).unwrap();
        self.shell(&format!("cd {name}; sha256sum crab >crab.sha256"));
        self
    }

    fn version(&self) -> String {
        let mut program = std::fs::File::open(self.path("bin/crab")).unwrap();
        program.seek(std::io::SeekFrom::End(-4)).unwrap();
        std::io::read_to_string(program.take(4)).unwrap()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The gateway said:\n{}", std::fs::read_to_string(self.path("log")).unwrap_or_default());
        }
        let _ = self.command("sh", &["-c", "systemctl --user stop"]).status();
    }
}

#[test]
fn an_update_is_backed_up_tried_and_swapped_and_messages_meanwhile_are_answered_once() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let machine = Machine::new(home);
    machine.run(&["memory", "add", "The canoe is green"]).ok();
    machine.run(&["service", "install", "--start"]).ok();
    let mut elsewhere = machine.command(machine.path("bin/crab").to_str().unwrap(), &["update"]);
    elsewhere.env("CRAB_HOME", machine.path(".crab-ana"));
    assert_says(&Running::start(elsewhere).wait().exits(1).err, &["runs this program for another home"]);
    assert_says(&machine.run(&["update"]).exits(2).err, &["does not know where it came from"]);
    assert_says(&machine.run(&["update", "--undo"]).exits(1).err, &["no update to undo"]);

    let (mut sent, mut texts) = (0, Vec::new());
    let mut while_talking = |args: &[&str]| {
        let mut update = machine.start(args);
        while !update.has_ended() {
            sent += 1;
            phone.send(&relay, NIP17, &format!("n{sent}"));
            texts.push(format!("Echo: n{sent}"));
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        update.wait()
    };
    machine.release("next").scripted_release("sick", "");
    assert_says(&while_talking(&["update", "--from", "next"]).ok().out, &["Updated crab"]);
    assert_eq!(machine.version(), "next");
    let refused = while_talking(&["update", "--from", "sick"]).exits(1);
    assert_says(&refused.err, &["Job for crab.service failed", "so crab went back"]);
    assert_eq!(machine.version(), "next");
    assert_says(&machine.run(&["update"]).ok().out, &["the same program"]);
    machine.shell("systemctl --user stop; echo failed >state");
    assert_says(&while_talking(&["update", "--undo"]).ok().out, &["Went back"]);
    assert_eq!(machine.version(), "base");

    eventually("all were answered", || phone.texts(&relay).len() >= texts.len());
    let mut answers = phone.texts(&relay);
    [&mut answers, &mut texts].into_iter().for_each(|all| all.sort());
    assert_eq!(answers, texts);

    let backups = Vec::from_iter(machine.path("backups").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert_eq!(backups.len(), 3);
    let elsewhere = Home::with_config("");
    elsewhere.run(&["restore", backups[0].to_str().unwrap()]).ok();
    assert_says(&elsewhere.run(&["memory", "search", "canoe"]).ok().out, &["is green"]);
    assert_says(&machine.run(&["memory", "forget", "The canoe is green", "--yes"]).ok().out, &["backups: deleted"]);
    assert!(!machine.path("backups").exists());
}

#[test]
fn nothing_changes_unless_the_new_program_is_whole_and_passes_its_trial() {
    let machine = Machine::new(Home::with_config(""));
    let faults = [
        ("conf", r#"[ "$1" != config ] || { echo "unknown key" >&2; exit 2; }"#, "it refuses config.yaml: unknown key"),
        ("wipe", r#"[ "$1" != status ] || { rm -r "$CRAB_HOME/workspace"; exit 1; }"#, "it cannot open the workspace"),
        (
            "dies",
            r#"[ "$1$2" != confine-- ] || { echo panicked >&2; exit 101; }"#,
            "its gateway failed, and said “panicked”",
        ),
        ("arch", "exit 126", "does not run on this machine"),
    ];
    machine.run(&["memory", "add", "The canoe is green"]).ok();
    for (name, first, words) in faults {
        assert_says(&machine.scripted_release(name, first).run(&["update", "--from", name]).exits(1).err, &[words]);
    }
    std::fs::File::options().append(true).open(machine.path("conf/crab")).unwrap().write_all(b"!").unwrap();
    assert_says(&machine.run(&["update", "--from", "conf"]).exits(1).err, &["does not match its checksum"]);
    assert_says(&machine.run(&["update", "--from=--uninstall"]).exits(1).err, &["is not a checkout"]);
    assert_eq!((machine.version().as_str(), machine.path("bin/.crab-update").read_dir().unwrap().count()), ("base", 0));
    assert_says(&machine.run(&["memory", "search", "canoe"]).ok().out, &["is green"]);
}

#[test]
fn a_swap_that_was_cut_short_leaves_no_source_for_the_next() {
    let machine = Machine::new(Home::with_config(""));
    machine.shell("mkdir bin/.crab-update; cp bin/crab bin/.crab-update/fallback; echo /lost >bin/.crab-update/coming");
    machine.scripted_release("next", "").run(&["update", "--from", "next"]).ok();
    let source = std::fs::read_to_string(machine.path("bin/.crab-update/source")).unwrap();
    assert!(source.ends_with("/next\n"), "{source}");
}

#[test]
fn there_is_no_going_back_once_the_stored_format_has_moved_on() {
    let machine = Machine::new(Home::with_config(""));
    machine.run(&["status"]).ok();
    machine.shell("mkdir bin/.crab-update; cp bin/crab bin/.crab-update/previous; printf next >>bin/crab");
    machine.home.write("state/format.jsonl", "{\"format\":2}\n");
    let said = machine.run(&["update", "--undo"]).exits(1).err;
    assert_says(&said, &["cannot go back", "it has format 2, and this crab knows only 1", "backups"]);
    assert_eq!(machine.version(), "next");
}

#[test]
fn no_command_of_a_models_can_update() {
    let model = Model::start(obedient);
    let machine = Machine::new(Home::new(&model, "tools: { policy: { run: allow } }\n"));
    let update = format!("{:?} update --from {:?}", machine.path("bin/crab"), machine.path("next"));
    machine.scripted_release("next", "");
    let confined = machine.run(&["agent", "-m", &order("exec", json!({ "command": update }))]).ok().out;
    assert_says(&confined, &["Permission denied"]);
    // As one runs that the owner has let out of the sandbox.
    let mut unconfined = machine.start(&["confine", "--", &format!("({update} &) | cat")]);
    eventually("it ended", || unconfined.has_ended());
    assert_says(&unconfined.err(), &["only the owner can update crab"]);
    assert_eq!(machine.version(), "base");
}

#[test]
#[ignore = "takes a minute or two"]
fn a_kill_at_any_step_leaves_a_working_crab() {
    let (model, relay) = (Model::start(usual), Relay::start());
    let (home, phone) = paired(&model, &[&relay]);
    let machine = Machine::new(home);
    machine.run(&["service", "install", "--start"]).ok();
    machine.release("next").scripted_release("sick", "");
    let kill_at = |call: &str| machine.shell(&format!("rm calls; echo {call} >kill-at"));
    let works_as = |version: &str, step: &str| {
        // As after a reboot.
        machine.shell("rm -f kill-at; systemctl --user restart");
        assert_eq!(machine.version(), version, "{step}");
        phone.ask(&relay, NIP17, step);
    };

    let update = machine.start(&["update", "--from", "next"]);
    eventually("it fetched", || {
        machine.path(&format!("bin/.crab-update/candidate-{}.new", update.id())).exists()
            || update.err().contains("Trying")
    });
    assert_says(&machine.run(&["update", "--undo"]).exits(1).err, &["another update is under way"]);
    update.signal(Signal::KILL);
    works_as("base", "before the trial");

    let update = machine.start(&["update", "--from", "next"]);
    eventually("the copy was served", || machine.path("backups/trial/run/gateway.sock").exists());
    update.signal(Signal::KILL);
    eventually("its gateway ended", || {
        std::os::unix::net::UnixStream::connect(machine.path("backups/trial/run/gateway.sock")).is_err()
    });
    works_as("base", "in the trial");

    kill_at("restart 1");
    assert_eq!((machine.run(&["update", "--from", "next"]).code, machine.version().as_str()), (None, "next"));
    works_as("base", "after the swap");

    kill_at("restart 2");
    assert_eq!(machine.run(&["update", "--from", "sick"]).code, None);
    works_as("base", "while going back");

    kill_at("restart 1");
    machine.run(&["update", "--from", "next"]);
    let finished = machine.run(&["update"]).ok();
    assert_says(&(finished.err + &finished.out), &["cut short", "the same program"]);
    works_as("next", "after it was finished");

    let update = machine.start(&["update", "--undo"]);
    eventually("it restarted", || update.err().contains("Restarting"));
    update.signal(Signal::HUP).ok();
    works_as("base", "when the terminal went");
    assert_eq!(phone.texts(&relay).len(), 6);
}
