//! `exec`. These need a kernel with Landlock, and fail on one without.
#![cfg(target_os = "linux")]

use std::time::Duration;

use serde_json::json;

use crate::support::*;

fn check(home: &Home) -> anyhow::Result<()> {
    crab::sandbox::check(&InProcess::at(home, "2027-01-04T10:00:00Z").client.store)
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_command_works_in_files_and_reaches_nothing_else() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    check(&home).unwrap();
    let exec = |command: &str| home.call("exec", json!({ "command": command }));
    home.write("skills/greet/hello.sh", "echo hello");
    let work = "mkdir d && printf 'b\\na\\n' > d/f && touch d/f && mv d/f . && sort f | tr -d '\\n' && sh ../skills/greet/hello.sh";
    assert_eq!(exec(work), "abhello");
    assert_eq!(exec("echo oh >&2; exit 3"), "It failed, with exit status: 3.\noh");
    assert_eq!(exec("env | cut -d= -f1 | grep -vx -e PWD -e SHLVL -e _ | sort | xargs"), "HOME LANG PATH TMPDIR");

    std::fs::write(home.path().join("secrets/key"), "CANARY").unwrap();
    let (port, socket) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), home.workspace().join("files/own.sock"));
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let soul = (home.read("SOUL.md"), home.workspace().join("SOUL.md").metadata().unwrap().permissions());
    let connect = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{}'", port.local_addr().unwrap().port());
    let refused = [
        "cat ../../secrets/key",
        "cat ../SOUL.md",
        "ls ../memory",
        "echo x >> ../SOUL.md",
        "echo x > ../skills/greet/hello.sh",
        "mv ../SOUL.md .",
        "ln ../SOUL.md hard",
        "ln -s ../SOUL.md soft",
        "cat /proc/$PPID/environ",
        "setsid -w true",
        "perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, sockaddr_un(q(own.sock))) or die $!'",
        "perl -MSocket -e 'socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) or die $!'",
        &connect,
    ];
    assert_eq!(exec("chmod 0 ../SOUL.md; gzip f && tar cf t f.gz && tar xf t && cp -p t u && echo fine"), "fine");
    exec("echo 'echo planted' > ~/.profile");
    home.call("exec", json!({ "command": "cat ~/.profile", "unsandboxed": true }));
    assert!(home.say("yes").contains("No such file"));
    for command in refused {
        let result = exec(command);
        let is_refused = ["denied", "not permitted", "cross-device"].iter().any(|words| result.contains(words));
        assert!(result.starts_with("It failed") && is_refused, "{command}: {result}");
    }
    assert_eq!((home.read("SOUL.md"), home.workspace().join("SOUL.md").metadata().unwrap().permissions()), soul);
    assert!(exec("yes").starts_with("It was stopped after 1024 KiB"));
}

#[test]
fn all_that_a_command_starts_ends_with_it_with_its_time_and_with_crab() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "");
    check(&home).unwrap();
    let left_behind = home.call("exec", json!({ "command": "sleep 600 & echo $!" }));
    eventually("it ended", || !is_alive(&left_behind));

    let waiting = |name: &str| order("exec", json!({ "command": format!("sleep 600 & echo $! > {name}; wait") }));
    let started = |name: &str| {
        let read = || std::fs::read_to_string(home.workspace().join("files").join(name)).unwrap_or_default();
        eventually("it started", || read().ends_with('\n'));
        assert!(is_alive(&read()));
        read()
    };
    let crab = InProcess::at(&home, &jiff::Timestamp::now().to_string());
    std::thread::scope(|scope| {
        let turn = scope.spawn(|| crab.say(&waiting("slow")));
        let pid = started("slow");
        crab.clock.advance(Duration::from_secs(61));
        assert!(turn.join().unwrap().contains("stopped after 60 seconds"));
        eventually("it ended", || !is_alive(&pid));
    });
    let running = home.start(&["agent", "-m", &waiting("orphan")]);
    let pid = started("orphan");
    running.signal(rustix::process::Signal::KILL);
    eventually("it ended", || !is_alive(&pid));
}

#[test]
fn with_a_secret_where_commands_could_read_it_each_one_asks() {
    let model = Model::start(obedient);
    let home = Home::new(
        &model,
        "tools:\n  policy: { run: allow }\n  mcp: { a: { command: a, env: { K: \"file:workspace/files/key\" } } }",
    );
    home.write("files/key", "a-secret-key");
    assert!(check(&home).is_err());
    assert!(home.call("exec", json!({ "command": "true" })).starts_with("May I"));
}

#[test]
fn a_command_and_all_that_it_starts_share_one_limit_on_memory_and_one_on_processes() {
    let model = Model::start(obedient);
    let home = Home::new(&model, "tools: { memory: 64 MB, processes: 12 }");
    let hold = |megabytes: u32, then: &str| format!("perl -e '$a = q(x); $a x= {megabytes} << 20; {then}'");
    for unsandboxed in [false, true] {
        let exec = |command: &str| match home.call("exec", json!({ "command": command, "unsandboxed": unsandboxed })) {
            question if question.starts_with("May I") => home.say("yes"),
            result => result,
        };
        let (memory, processes) =
            ("limit of 64 MiB of memory (tools.memory)", "limit of 12 processes (tools.processes)");
        for (command, expected) in [
            (format!("echo begun; {}", hold(100, "sleep 30")), format!("{memory}.\nbegun").as_str()),
            (format!("for i in 1 2 3 4; do {} & done; wait", hold(25, "sleep 30")), memory),
            ("for i in $(seq 20); do (sleep 30 &); done; sleep 30".into(), processes),
            // What forks share counts once, and so does nothing that has ended.
            (hold(30, "fork; fork; sleep 1; print 6 * 7; wait; wait"), "42424242"),
            ("for i in $(seq 40); do (true &); sleep 0.02; done; echo $((6 * 7))".into(), "42"),
        ] {
            let result = exec(&command);
            assert!(result.contains(expected), "{command}: {result}");
        }
        if unsandboxed {
            let result = exec("for i in $(seq 20); do (setsid sleep 30 & echo $! >> ids); done; sleep 30");
            assert!(result.contains(processes), "{result}");
            eventually("they ended", || !home.read("files/ids").lines().any(is_alive));
        }
    }
}
