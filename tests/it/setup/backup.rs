//! `crab backup` and `crab restore`.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::process::Signal;

use super::*;
use crate::support::nostr::*;
use crate::support::*;

fn run(home: &Home, verb: &str, file: &Path, passphrase: &str) -> Running {
    let mut command = home.command(&[verb, file.to_str().unwrap()]);
    command.env("CRAB_BACKUP_PASSPHRASE", passphrase);
    Running::start(command)
}

fn entries(file: &Path) -> Vec<(String, String)> {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(file).unwrap()).unwrap();
    let entry = |index| {
        let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.name().unwrap().into_owned(), String::from_utf8_lossy(&bytes).into_owned())
    };
    (0..zip::ZipArchive::new(std::fs::File::open(file).unwrap()).unwrap().len()).map(entry).collect()
}

#[test]
fn the_same_phone_carries_on_in_a_restored_home() {
    let (model, relay, folder) = (Model::start(usual), Relay::start(), tempfile::tempdir().unwrap());
    let (old, file) = (Home::new(&model, "# mine\n"), folder.path().join("crab.zip"));
    let (pair, crab, code) = crate::pairing::offer(&old, &["--relay", &relay.url]);
    let phone = Phone::new(crab);
    phone.send(&relay, NIP17, &code);
    pair.wait().ok();
    let gateway = listening(&old);
    phone.ask(&relay, NIP17, "before the move");
    eventually("both replies were recorded", || old.events("delivered").len() == 2);
    run(&old, "backup", &file, "right").wait().ok();
    gateway.signal(Signal::TERM).ok();
    let key = read(old.path().join("secrets/nostr.key"));
    assert!(entries(&file).iter().all(|(_, text)| !text.contains(&key)) && mode(&file) == 0o600);
    phone.send(&relay, NIP17, "during the move");

    let new = Home::with_config("");
    new.run(&["status"]).ok();
    assert_says(&run(&new, "restore", &file, "wrong").wait().exits(1).err, &["passphrase is wrong"]);
    assert_says(&run(&new, "restore", &file, "right").wait().ok().err, &["test/distill (for distill) answers"]);
    assert_eq!(read(new.path().join("config.yaml")), read(old.path().join("config.yaml")));
    assert_eq!(mode(&new.path().join("secrets/nostr.key")), 0o600);
    let _gateway = listening(&new);
    phone.expect(&relay, "Echo: during the move");
    phone.ask(&relay, NIP17, "after the move");
    assert_eq!(heard(&model), ["before the move", "Say OK.", "during the move", "after the move"]);
    assert!(model.last("chat").raw.contains("Echo: before the move"));
    assert_eq!(phone.texts(&relay).len(), 4);
}

#[test]
fn what_lay_outside_the_home_finds_a_place_and_nothing_is_overwritten() {
    let (elsewhere, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (vault, key, file) =
        (elsewhere.path().join("vault"), elsewhere.path().join("vault/key"), folder.path().join("b"));
    let old = Home::with_config(&format!(
        "workspace: {vault:?} # notes\nproviders:\n  a: {{ url: \"http://127.0.0.1:1\", key: \"file:{}\" }}\n  \
         b: {{ url: \"http://127.0.0.1:1\", key: \"env:B_KEY\" }}\njobs: {{ chat: b/x }}\n",
        key.display()
    ));
    old.run(&["memory", "add", "Ünï is my cat"]).ok();
    std::fs::write(&key, "a-key-in-the-vault").unwrap();
    std::fs::write(vault.join("SOUL.md"), "Mine.").unwrap();
    chmod(&vault.join("SOUL.md"), 0o700);
    let written = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_600_000_000);
    std::fs::File::open(vault.join("SOUL.md")).unwrap().set_modified(written).unwrap();
    std::os::unix::fs::symlink(old.path(), vault.join("files/home")).unwrap();
    old.run(&["backup", file.to_str().unwrap()]).exits(2);
    run(&old, "backup", &vault.join("b"), "p").wait().exits(2);
    assert_says(&run(&old, "backup", &file, "p").wait().ok().err, &["B_KEY", "files/home, which is a link"]);
    assert!(entries(&file).iter().all(|(name, text)| !name.contains("files/") && !text.contains("a-key-in")));
    assert_says(&run(&old, "backup", &file, "p").wait().exits(1).err, &["exists already"]);
    assert_says(&run(&old, "restore", &file, "p").wait().exits(1).err, &["overwrites nothing"]);

    let used = Home::with_config("");
    used.write("SOUL.md", "Theirs.");
    run(&used, "restore", &file, "p").wait().exits(1);
    assert_eq!((used.read("SOUL.md"), read(used.path().join("config.yaml"))), ("Theirs.".into(), String::new()));

    // Once while the old workspace is there, and once when it has gone.
    for old_place in [Some(elsewhere), None] {
        let new = Home::with_config("");
        let said = run(&new, "restore", &file, "p").wait().ok().err;
        assert_says(&said, &["missing or in use", "Set B_KEY", "b/x (for chat", "does not answer", "not every job"]);
        assert_says(&read(new.path().join("config.yaml")), &["# notes", "file:secrets/key"]);
        assert_eq!(read(new.path().join("secrets/key")), "a-key-in-the-vault");
        assert_says(&new.run(&["memory", "search", "cat"]).ok().out, &["Ünï is my cat"]);
        let soul = new.workspace().join("SOUL.md");
        assert_eq!(
            (read(&soul), mode(&soul), soul.metadata().unwrap().modified().unwrap()),
            ("Mine.".into(), 0o700, written)
        );
        drop(old_place);
    }
}

#[test]
fn a_damaged_backup_or_one_that_reaches_outside_restores_nothing() {
    let (old, folder) = (Home::with_config("timezone: UTC"), tempfile::tempdir().unwrap());
    let (good, bad) = (folder.path().join("good"), folder.path().join("bad"));
    run(&old, "backup", &good, "p").wait().ok();
    let (bytes, new) = (std::fs::read(&good).unwrap(), Home::with_config(""));
    let escaped = new.path().join("escaped");
    for name in ["workspace/../../escaped", escaped.to_str().unwrap(), "secrets/escaped"] {
        std::fs::write(&bad, &bytes).unwrap();
        let mut zip =
            zip::ZipWriter::new_append(std::fs::File::options().read(true).write(true).open(&bad).unwrap()).unwrap();
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(b"x").unwrap();
        zip.finish().unwrap();
        assert_says(&run(&new, "restore", &bad, "p").wait().exits(1).err, &["not a file inside the workspace"]);
    }
    std::fs::write(&bad, &bytes[..bytes.len() / 2]).unwrap();
    assert_says(&run(&new, "restore", &bad, "p").wait().exits(1).err, &["not a whole backup"]);
    assert!(!escaped.exists() && new.files("").is_empty() && read(new.path().join("config.yaml")).is_empty());
}

#[test]
fn a_backup_shows_one_instant_of_a_workspace_that_is_being_written() {
    let (home, folder, is_done) = (Home::with_config(""), tempfile::tempdir().unwrap(), AtomicBool::new(false));
    // Copying this takes long enough for the files on either side of it to change.
    home.write("files/m", vec![0; 40 << 20]);
    let set = |name: &str, number: usize| {
        home.write("files/.crab-new", number.to_string());
        std::fs::rename(home.workspace().join("files/.crab-new"), home.workspace().join(name)).unwrap();
    };
    ["files/a", "files/z"].iter().for_each(|name| set(name, 0));
    let backup = run(&home, "backup", &folder.path().join("b"), "p");
    let ended = std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (1..).take_while(|_| !is_done.load(Relaxed)) {
                ["files/a", "files/z"].iter().for_each(|name| set(name, number));
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        let ended = backup.wait();
        is_done.store(true, Relaxed);
        ended
    });
    ended.ok();
    let all = entries(&folder.path().join("b"));
    let number = |end: &str| all.iter().find(|(name, _)| name.ends_with(end)).unwrap().1.parse::<i64>().unwrap();
    assert!((0..=1).contains(&(number("files/a") - number("files/z"))));
}
