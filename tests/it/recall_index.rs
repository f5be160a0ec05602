//! The index follows the files, and survives whatever happens to it.

use std::cell::Cell;
use std::fs;

use crab_recall::{Index, Query};
use crab_store::session::{Event, Incoming, Log};

use crate::recall::Memory;
use crate::support::{Home, Model, eventually, usual};

const KAYAK: (&str, &str) = ("memory/facts/Kayak.md", "The kayak is blue");
const NOTHING: [&str; 0] = [];

fn follows_every_change(memory: &Memory) {
    let path = |path: &str| memory.workspace.path(path);
    let shows = |expected: &[&str]| eventually("the change is found", || memory.search("kayak") == expected);
    shows(&["The kayak is blue"]);
    let modified = path(KAYAK.0).metadata().unwrap().modified().unwrap();
    memory.write(KAYAK.0, "The kayak is pink");
    fs::File::open(path(KAYAK.0)).unwrap().set_modified(modified).unwrap();
    shows(&["The kayak is pink"]);
    memory.write("memory/facts/.swap.md", "\u{feff}---\ntags: [oops\n---\nThe kayak is grey");
    fs::rename(path("memory/facts/.swap.md"), path(KAYAK.0)).unwrap();
    shows(&["The kayak is grey"]);
    memory.write("knowledge/boats/Kayak.md", "The kayak leaks");
    fs::remove_file(path(KAYAK.0)).unwrap();
    shows(&["The kayak leaks"]);
    fs::rename(path("knowledge/boats"), path("knowledge/.trash")).unwrap();
    shows(&[]);
}

#[test]
fn edits_are_found_by_looking() {
    follows_every_change(&Memory::with(&[KAYAK]));
}

#[test]
fn edits_are_found_by_watching() {
    let memory = Memory::with(&[KAYAK]);
    memory.index.watch().unwrap();
    follows_every_change(&memory);
}

#[test]
fn a_folder_is_watched_again_once_it_is_replaced_or_made() {
    let memory = Memory::with(&[KAYAK]);
    fs::remove_dir(memory.workspace.path("knowledge")).unwrap();
    memory.index.watch().unwrap();
    let mut colours = (0..).map(|number| format!("The kayak is colour {number}"));
    let mut follows = |path: &str| {
        for text in colours.by_ref().take(3) {
            memory.write(path, &text);
            // A file that was read while fresh would be read again anyway.
            std::thread::sleep(std::time::Duration::from_millis(30));
            eventually(&format!("{path} was followed"), || memory.search("colour").contains(&text));
        }
    };
    follows("knowledge/Kayak.md");
    for (folder, number) in ["memory/facts", "memory", ""].into_iter().zip(0..) {
        let folder = memory.workspace.path(folder).components().as_path().to_owned();
        fs::rename(&folder, memory.cache.with_file_name(format!("old-{number}"))).unwrap();
        follows(KAYAK.0);
        fs::remove_dir_all(&folder).unwrap();
        follows(KAYAK.0);
        fs::remove_dir_all(&folder).unwrap();
        eventually("it was missed", || memory.search("colour").len() <= 1);
        follows(KAYAK.0);
    }
}

#[test]
fn an_edit_wins_after_a_sync_has_replaced_memory_under_a_gateway() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    home.write(KAYAK.0, KAYAK.1);
    let _gateway = home.gateway();
    home.say("hello");
    home.write(".sync/facts/Kayak.md", KAYAK.1);
    fs::remove_dir_all(home.workspace().join("memory")).unwrap();
    fs::rename(home.workspace().join(".sync"), home.workspace().join("memory")).unwrap();
    home.say("hello again");
    home.write(KAYAK.0, "The kayak is pink");
    home.say("what colour is the kayak?");
    assert!(model.last("chat").last().contains("is pink") && !model.last("chat").last().contains("is blue"));
}

#[test]
fn what_the_watcher_cannot_see_is_found_by_a_rescan() {
    let memory = Memory::with(&[("files/Kayak.md", "The kayak is blue")]);
    fs::hard_link(memory.workspace.path("files/Kayak.md"), memory.workspace.path(KAYAK.0)).unwrap();
    memory.index.watch().unwrap();
    assert_eq!(memory.search("blue").len(), 1);
    memory.write("files/Kayak.md", "The kayak is pink");
    memory.clock.advance(std::time::Duration::from_secs(3600));
    assert_eq!(memory.search("kayak"), ["The kayak is pink"]);
}

#[test]
fn a_log_is_followed_as_it_grows_and_moves() {
    let memory = Memory::with(&[]);
    let mut log = memory.talk("2026-06-01", &["owner: first kayak", "crab: Nice."]);
    memory.index.watch().unwrap();
    assert_eq!(memory.search("first")[0], "first kayak");
    let key = memory.index.around("0", 0).unwrap().remove(0).key;
    let later = Incoming { id: "2".into(), text: "second canoe".into(), ..Incoming::default() };
    log.append(memory.clock.now(), [Event::Message(later)]).unwrap();
    memory.index.touch(log.path());
    assert_eq!(memory.search("canoe"), ["second canoe"]);
    log.move_to(Log::finished_path(&memory.workspace, log.id())).unwrap();
    memory.index.touch(log.path());
    assert_eq!(memory.search("canoe"), ["second canoe"]);
    let around = memory.index.around(&key, 5).unwrap();
    assert_eq!(around.iter().map(|hit| hit.id.as_str()).collect::<Vec<_>>(), ["0", "1", "2"]);
    assert!(around[0].path.starts_with("sessions/2026"));
}

#[test]
fn a_missing_damaged_or_older_index_is_rebuilt_with_progress() {
    let memory = Memory::with(&[KAYAK, ("people/Ana.md", "")]);
    let file = memory.cache.join("index/index.sqlite");
    let overwrite = |from: usize| {
        let mut bytes = fs::read(&file).unwrap();
        bytes[from..].fill(0x55);
        fs::write(&file, bytes).unwrap();
    };
    let age = || rusqlite::Connection::open(&file).unwrap().execute_batch("UPDATE meta SET identity = '0'").unwrap();
    let harms: [&dyn Fn(); 5] =
        [&|| (), &|| overwrite(0), &|| overwrite(8192), &age, &|| fs::write(&file, "").unwrap()];
    for harm in harms {
        harm();
        let (index, progress) =
            (Index::open(&memory.workspace, &memory.cache, &memory.clock).unwrap(), Cell::new((0, 0)));
        index.refresh(&|done, total| progress.set((done, total))).unwrap();
        // USER.md is the third file.
        assert_eq!(progress.get(), (3, 3));
        assert_eq!(index.search(&Query { text: "kayak".into(), ..Query::default() }).unwrap().len(), 1);
    }
}

#[test]
fn a_watching_index_outlives_its_cache_and_shares_it() {
    let memory = Memory::with(&[KAYAK]);
    memory.index.watch().unwrap();
    assert_eq!(memory.search("kayak").len(), 1);
    fs::remove_dir_all(&memory.cache).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let other = Index::open(&memory.workspace, &memory.cache, &memory.clock).unwrap();
                assert_eq!(other.counts().unwrap()["fact"], 1);
            });
        }
    });
    assert_eq!(memory.search("kayak"), ["The kayak is blue"]);
}

#[test]
fn a_rebuild_leaves_no_trace_of_what_was_removed() {
    let memory = Memory::with(&[KAYAK]);
    let has_trace = || {
        let files =
            walkdir::WalkDir::new(&memory.cache).into_iter().filter_map(|file| fs::read(file.unwrap().path()).ok());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).to_lowercase().contains("kayak"))
    };
    memory.search("kayak");
    assert!(has_trace());
    fs::remove_file(memory.workspace.path(KAYAK.0)).unwrap();
    memory.index.rebuild(&|_, _| {}).unwrap();
    assert_eq!(memory.search("kayak"), NOTHING);
    assert!(!has_trace());
}

#[test]
fn notes_are_looked_up_by_name_standing_and_kind() {
    let memory = Memory::with(&[
        ("people/Zoë.md", "---\nid: n1\naliases: [The Boss]\n---\n"),
        ("memory/facts/Copy.md", "---\nid: n1\nstatus: proposed\npinned: true\n---\n"),
        ("memory/facts/Pinned.md", "---\npinned: yes\n---\n"),
        ("memory/tasks/Open.md", ""),
        ("memory/tasks/Shut.md", "---\nstatus: done\n---\n"),
    ]);
    fs::write(memory.workspace.path("memory/facts/Unreadable.md"), b"\xff\x00\xff").unwrap();
    let names = |notes: anyhow::Result<Vec<crab_store::memory::Note>>| {
        notes.unwrap().iter().map(|note| note.name()).collect::<Vec<_>>()
    };
    assert_eq!(names(memory.index.notes_named("ZOE")), ["Zoë"]);
    assert_eq!(names(memory.index.notes_named("the  boss")), ["Zoë"]);
    assert_eq!(names(memory.index.notes_named("n1")), ["Copy", "Zoë"]);
    assert_eq!(names(memory.index.standing()), ["Pinned", "Open"]);
    assert_eq!(format!("{:?}", memory.index.counts().unwrap()), r#"{"fact": 2, "person": 1, "task": 2}"#);
}

#[test]
fn a_start_among_thousands_of_notes_misses_no_kind_of_change() {
    let memory = Memory::with(&[KAYAK]);
    (0..2100).for_each(|number| memory.write(&format!("memory/facts/Note {number}.md"), "filler"));
    let path = |path: &str| memory.workspace.path(path);
    let after = |change: &dyn Fn(), expected: &[&str]| {
        let start = || {
            let index = Index::open(&memory.workspace, &memory.cache, &memory.clock).unwrap();
            let hits = index.search(&Query { text: "kayak".into(), ..Query::default() }).unwrap();
            let mut texts = Vec::from_iter(hits.iter().map(|hit| hit.text.rsplit(": ").next().unwrap().to_owned()));
            texts.sort();
            texts
        };
        // Until a folder's time is old enough to be relied on.
        std::thread::sleep(std::time::Duration::from_millis(50));
        start();
        change();
        assert_eq!(start(), expected);
    };
    after(&|| (), &["The kayak is blue"]);
    after(&|| memory.write(KAYAK.0, "The kayak is pink"), &["The kayak is pink"]);
    after(&|| memory.write("memory/facts/boats/New.md", "A kayak"), &["A kayak", "The kayak is pink"]);
    after(&|| fs::remove_file(path(KAYAK.0)).unwrap(), &["A kayak"]);
    after(&|| memory.write("memory/facts/boats/Newer.md", "B kayak"), &["A kayak", "B kayak"]);
    after(&|| fs::rename(path("memory/facts/boats"), path("files/boats")).unwrap(), &[]);
    after(&|| std::os::unix::fs::symlink(path("files/Later.md"), path("memory/facts/Link.md")).unwrap(), &[]);
    for _ in 0..2 {
        after(&|| memory.write("files/Later.md", "C kayak"), &["C kayak"]);
        after(&|| fs::remove_file(path("files/Later.md")).unwrap(), &[]);
    }
}
