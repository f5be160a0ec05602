//! `crab backup` and `crab restore`.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::process::Signal;

use super::*;
use crate::support::nostr::*;
use crate::support::*;

/// `verb` may have options after it.
fn run(home: &Home, verb: &str, file: &Path, passphrase: &str) -> Running {
    let mut command = home.command(&Vec::from_iter(verb.split(' ').chain(file.to_str())));
    command.env("CRAB_BACKUP_PASSPHRASE", passphrase);
    Running::start(command)
}

/// As `age -d` does.
fn decrypted(file: &Path, passphrase: &str) -> Vec<u8> {
    age::decrypt(&age::scrypt::Identity::new(passphrase.into()), &std::fs::read(file).unwrap()).unwrap()
}

fn entries(zip: Vec<u8>) -> Vec<(String, String)> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(zip)).unwrap();
    let all = (0..archive.len()).map(|index| {
        let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.name().unwrap().into_owned(), String::from_utf8_lossy(&bytes).into_owned())
    });
    all.collect()
}

/// A home with a note and a secret, and a folder for its backups.
fn used_home(model: &Model) -> (Home, tempfile::TempDir) {
    let home = Home::new(model, "# a private remark\n");
    home.run(&["memory", "add", "Ana is allergic to peanuts"]).ok();
    std::fs::write(home.path().join("secrets/key"), "a-private-key").unwrap();
    (home, tempfile::tempdir().unwrap())
}

#[test]
fn nothing_of_a_backup_can_be_read_without_the_passphrase() {
    let model = Model::start(usual);
    let (old, folder) = used_home(&model);
    let (file, copies) = (folder.path().join("b"), old.places_holding("peanuts"));
    run(&old, "backup", &file, "p").wait().ok();
    let bytes = std::fs::read(&file).unwrap();
    assert!(["peanuts", "workspace/"].iter().all(|words| !String::from_utf8_lossy(&bytes).contains(words)));
    assert!(zip::ZipArchive::new(std::io::Cursor::new(&bytes)).is_err());
    assert_eq!((folder.path().read_dir().unwrap().count(), old.places_holding("peanuts")), (1, copies));
    assert!(entries(decrypted(&file, "p")).iter().any(|(name, _)| name.ends_with("peanuts.md")));

    let (new, bad, mut changed) = (Home::with_config(""), folder.path().join("bad"), bytes.clone());
    changed[bytes.len() / 2] ^= 1;
    for damaged in [&changed, &bytes[..bytes.len() - 1], &bytes[..40]] {
        std::fs::write(&bad, damaged).unwrap();
        assert_says(&run(&new, "restore", &bad, "p").wait().exits(1).err, &["not a whole backup"]);
    }
    new.write(".crab-restore/left by a kill", "peanuts");
    run(&new, "restore", &file, "p").wait().ok();
    assert!(!new.workspace().join(".crab-restore").exists());
    assert_eq!(["memory", "memory/facts", "state"].map(|name| mode(&new.workspace().join(name))), [0o700; 3]);
}

#[test]
fn a_plain_backup_shows_the_notes_and_never_a_secret() {
    let model = Model::start(usual);
    let (old, folder) = used_home(&model);
    for passphrase in ["p", ""] {
        let (file, new) = (folder.path().join(format!("{passphrase}.zip")), Home::with_config(""));
        let said = run(&old, "backup --plain", &file, passphrase).wait().ok().out;
        assert_eq!(said.contains("secrets are left out"), passphrase.is_empty(), "{said}");
        let all = entries(std::fs::read(&file).unwrap());
        assert!(all.iter().any(|(_, text)| text.contains("peanuts")));
        assert!(all.iter().all(|(_, text)| !text.contains("a-private") && !text.contains("private remark")));
        run(&new, "restore", &file, passphrase).wait().ok();
        assert_says(&new.text_of("memory"), &["peanuts"]);
        assert_eq!(new.path().join("secrets/key").exists(), !passphrase.is_empty());
    }
}

#[test]
fn a_home_that_has_lost_its_workspace_gets_it_back_and_keeps_its_settings() {
    let model = Model::start(usual);
    let (home, folder) = used_home(&model);
    run(&home, "backup", &folder.path().join("b"), "p").wait().ok();
    home.reconfigure("a private remark", "a later remark");
    std::fs::write(home.path().join("workspace-seen"), home.workspace().to_str().unwrap()).unwrap();
    std::fs::remove_dir_all(home.workspace()).unwrap();
    run(&home, "restore", &folder.path().join("b"), "p").wait().ok();
    assert_says(&home.run(&["memory", "search", "Ana"]).ok().out, &["peanuts"]);
    assert_says(&read(home.path().join("config.yaml")), &["a later remark"]);
    assert_eq!(mode(&home.workspace()), 0o700);
}

#[test]
fn a_backup_in_the_first_format_restores_whole() {
    let (frozen, home) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen"), Home::with_config(""));
    run(&home, "restore", &frozen.join("backup-1/crab-backup.zip"), "frozen").wait().ok();
    assert_eq!(read(home.path().join("secrets/work.key")), "a-frozen-key-of-no-use");
    let original = frozen.join("format-1");
    for file in
        walkdir::WalkDir::new(&original).min_depth(2).into_iter().flatten().filter(|it| it.file_type().is_file())
    {
        let restored = read(home.path().join(file.path().strip_prefix(&original).unwrap()));
        assert!(restored.starts_with(&read(file.path())), "{}", file.path().display());
    }
    assert_eq!(read(home.path().join("config.yaml")), read(original.join("config.yaml")));
}

#[test]
fn the_same_phone_carries_on_in_a_restored_home() {
    let (model, relay, folder) = (Model::start(usual), Relay::start(), tempfile::tempdir().unwrap());
    let (old, file) = (Home::new(&model, "# mine\n"), folder.path().join("crab.zip.age"));
    let (pair, crab, code) = crate::pairing::offer(&old, &["--relay", &relay.url]);
    let phone = Phone::new(crab);
    phone.send(&relay, NIP17, &code);
    pair.wait().ok();
    let gateway = listening(&old);
    phone.ask(&relay, NIP17, "before the move");
    eventually("both replies were recorded", || old.events("delivered").len() == 2);
    run(&old, "backup", &file, "right").wait().ok();
    gateway.signal(Signal::TERM).ok();
    assert_eq!(mode(&file), 0o600);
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
    assert!(
        entries(decrypted(&file, "p"))
            .iter()
            .all(|(name, text)| !name.contains("files/") && !text.contains("a-key-in"))
    );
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
    run(&old, "backup --plain", &good, "p").wait().ok();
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
    let all = entries(decrypted(&folder.path().join("b"), "p"));
    let number = |end: &str| all.iter().find(|(name, _)| name.ends_with(end)).unwrap().1.parse::<i64>().unwrap();
    assert!((0..=1).contains(&(number("files/a") - number("files/z"))));
}
