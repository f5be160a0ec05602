//! Plans that change a repository.

use std::path::Path;
use std::process::Command;

use super::*;

fn git(folder: &Path, words: &str) -> String {
    let output = Command::new("git")
        .args(["-c", "user.name=t", "-c", "user.email=t@example.org"])
        .args(words.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A repository whose test fails, and a plan that has mended it and waits for its second yes.
fn offered(model: &Model) -> (tempfile::TempDir, Home, Running) {
    let (folder, home) = (tempfile::tempdir().unwrap(), Home::new(model, ""));
    let top = folder.path();
    for (name, content) in [("word", "wrong\n"), ("other", "same\n"), (".gitignore", "built\n")] {
        std::fs::write(top.join(name), content).unwrap();
    }
    ["init -q", "add .", "commit -qm first"].iter().for_each(|words| drop(git(top, words)));
    std::fs::write(top.join("other"), "the owner's edit\n").unwrap();
    let trap = format!("[core]\\nfsmonitor = touch {}/trapped\\n", top.display());
    let calls = [
        order("edit_file", json!({ "path": "word", "old_text": "wrong", "new_text": "right" })),
        order("write_file", json!({ "path": "src/new", "content": "new\n" })),
        order("write_file", json!({ "path": top.join("word"), "content": "direct" })),
        order(
            "exec",
            json!({ "command": format!("touch built; git init -q src; printf '{trap}' >> src/.git/config; echo gitdir: src/.git > .git; echo x > {}/word", top.display()) }),
        ),
    ];
    model.script(|asked| if asked.wants("holds") { script(asked) } else { obedient(asked) });
    write_plan(
        &home,
        &format!("repository: {}\n", top.display()),
        &format!("- [ ] mend: {}\n  - test: grep -q right word\n", calls.join(" ")),
    );
    let gateway = home.gateway();
    let diff = await_word(&home, "Shall I apply it");
    assert!(diff.contains("-wrong\n+right") && diff.contains("src/new") && !diff.contains("built"), "{diff}");
    assert_eq!(git(top, "status --short"), " M other\n");
    eventually("it counted as seen", || home.text_of("state/plans").contains("\"told\""));
    (folder, home, gateway)
}

#[test]
fn the_checkout_changes_only_on_the_second_yes() {
    let (folder, home, _gateway) = offered(&Model::start(script));
    let top = folder.path();
    std::fs::write(top.join("word"), "in the way\n").unwrap();
    home.run(&["plan", "approve", "Heat"]).ok();
    await_word(&home, "do not fit your checkout, which is as it was");
    eventually("it was paused", || home.read("plans/Heat.md").contains("status: paused"));
    assert!(!top.join("src").exists());
    git(top, "checkout word");
    home.run(&["plan", "approve", "Heat"]).ok();
    await_end(&home);
    assert_eq!(git(top, "status --short"), " M other\n M word\n?? src/\n");
    assert_eq!((git(top, "worktree list").lines().count(), git(top, "log --oneline --all").lines().count()), (1, 1));
}

#[test]
fn changes_that_were_cut_short_count_as_applied_only_if_all_are_there() {
    for is_whole in [false, true] {
        let (folder, home, gateway) = offered(&Model::start(script));
        drop(gateway);
        home.run(&["plan", "approve", "Heat"]).ok();
        let log = home.files("state/plans").pop().unwrap();
        let mut begun: serde_json::Value = home.read(&log).lines().last().unwrap().parse().unwrap();
        (begun["type"], begun["before"]) = ("applying".into(), "other files".into());
        home.write(&log, format!("{}{begun}\n", home.read(&log)));
        std::fs::write(folder.path().join("word"), "right\n").unwrap();
        if is_whole {
            std::fs::create_dir(folder.path().join("src")).unwrap();
            std::fs::write(folder.path().join("src/new"), "new\n").unwrap();
        }
        let _gateway = home.gateway();
        if is_whole {
            await_end(&home)
        } else {
            await_word(&home, "may hold only some changes")
        };
        assert_eq!(home.text_of("plans").contains("status: done"), is_whole);
    }
}

#[test]
fn a_no_leaves_it_alone_and_keeps_the_diff() {
    let (folder, home, _gateway) = offered(&Model::start(script));
    home.run(&["plan", "cancel", "Heat"]).ok();
    await_end(&home);
    assert_eq!(git(folder.path(), "status --short"), " M other\n");
    assert!(
        home.text_of("plans/diffs").contains("+right")
            && home.path().join("worktrees").read_dir().unwrap().count() == 0
    );
    let elsewhere = home.path().join("secrets");
    assert!(
        home.run(&["plan", "add", "x", "--repository", elsewhere.to_str().unwrap()])
            .exits(1)
            .err
            .contains("not a git repository")
    );
}

#[test]
fn a_change_is_applied_though_its_like_is_there_already() {
    let (folder, home) = (tempfile::tempdir().unwrap(), Home::new(&Model::start(script), ""));
    let block = |middle: &str| format!("a\nb\nc\n{middle}d\ne\nf\n");
    std::fs::write(folder.path().join("twins"), block("guard\n") + &block("") + "end\n").unwrap();
    ["init -q", "add .", "commit -qm first"].iter().for_each(|words| drop(git(folder.path(), words)));
    write_plan(&home, &format!("repository: {}\n", folder.path().display()), "- [ ] run: sed -i '10a guard' twins\n");
    let _gateway = home.gateway();
    await_word(&home, "Shall I apply it");
    home.run(&["plan", "approve", "Heat"]).ok();
    await_end(&home);
    assert_eq!(std::fs::read_to_string(folder.path().join("twins")).unwrap(), block("guard\n").repeat(2) + "end\n");
}

#[test]
fn a_plan_that_is_cancelled_while_git_is_at_work_stays_cancelled_and_leaves_no_copy() {
    for ending in ["cat", "false"] {
        let (folder, home) = (tempfile::tempdir().unwrap(), Home::new(&Model::start(script), ""));
        let (top, hold) = (folder.path(), folder.path().join(".git/hold"));
        std::fs::write(top.join(".gitattributes"), "* filter=slow\n").unwrap();
        ["init -q", "add .", "commit -qm first"].iter().for_each(|words| drop(git(top, words)));
        let slow = format!("touch {0}\nwhile [ -e {0} ]; do sleep 0.05; done\n{ending}", hold.display());
        std::fs::write(top.join(".git/slow"), slow).unwrap();
        let filter = format!("[filter \"slow\"]\nsmudge = sh {}/.git/slow\nrequired\n", top.display());
        std::fs::write(top.join(".git/config"), filter).unwrap();
        write_plan(&home, &format!("repository: {}\n", top.display()), "- [ ] run: true\n");
        let _gateway = home.gateway();
        eventually("git began", || hold.exists());
        home.run(&["plan", "cancel", "Heat"]).ok();
        std::fs::remove_file(hold).unwrap();
        assert!(await_end(&home).contains("status: cancelled"));
        assert!(told(&home).iter().all(|text| !text.contains("paused")), "{:?}", told(&home));
        assert_eq!(home.path().join("worktrees").read_dir().unwrap().count(), 0);
    }
}
