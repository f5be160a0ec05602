//! `crab config show`, edits to `config.yaml`, completions and help.

use crab_store::config::{Config, edit};
use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn setting_a_value_changes_nothing_else() {
    let cases = [
        ("# é\n", "# é\njobs:\n  chat: groq/x\n"),
        ("jobs:\r\n  chat: builtin # c\r\n", "jobs:\r\n  chat: groq/x # c\r\n"),
        ("jobs:\n  chat: groq/x # c\n", "jobs:\n  chat: groq/x # c\n"),
        ("jobs:\n  chat: # c\n", "jobs:\n  chat: groq/x # c\n"),
        ("jobs: { journal: builtin } # c", "jobs: { journal: builtin, chat: groq/x } # c"),
        ("jobs:\n  chat: [builtin, groq/y] # c\n", "jobs:\n  chat: [groq/x] # c\n"),
        ("jobs:\n  chat:\n  # c\n  - builtin\ntimezone: UTC", "jobs:\n  chat:\n  # c\n  - groq/x\ntimezone: UTC"),
    ];
    for (before, after) in cases {
        assert_eq!(edit::with_value(before, &["jobs", "chat"], "groq/x").unwrap(), after);
    }
    for path in ["a: b # c", "é \"x\" \\", "1984", "x, y"] {
        let yaml = edit::with_value("", &["workspace"], path).unwrap();
        assert_eq!(Config::parse(&yaml, crab_channels::sections).unwrap().workspace.unwrap(), Path::new(path));
    }
    assert!(edit::with_value("", &["timezone"], "Mars/Olympus").is_err());
}

#[test]
fn the_settings_shown_have_the_defaults_and_no_secret() {
    let home = Home::with_config(
        "timezone: Asia/Tokyo\nproviders:\n  a: { url: \"http://me:hunter2@127.0.0.1:1/v1?key=sesame\", key: \"file:key\" }\n\
         jobs: { chat: a/x }\ntools: { mcp: { m: { command: m, env: { A: sesame } } } }\nbudget: { daily: 2 }\nchannels: { telegram: { owners: [1] } }",
    );
    std::fs::write(home.path().join("key"), "a-private-key").unwrap();
    let all = home.run(&["config", "show", "--json"]).json();
    assert_eq!(
        [&all["jobs"]["distill"], &all["session"]["idle"], &all["budget"]["daily"]],
        [&json!(["a/x"]), &json!("30m"), &json!(2)]
    );
    let shown = home.run(&["config", "show"]).ok().out;
    assert_says(&shown, &["Asia/Tokyo", "file:key", "env:TELEGRAM_BOT_TOKEN", "127.0.0.1:1/v1"]);
    assert!(["hunter2", "sesame", "a-private-key"].iter().all(|secret| !shown.contains(secret)), "{shown}");
}

#[test]
fn every_command_has_examples_with_real_options_and_is_completed() {
    let home = Home::with_config("broken: [");
    let (help, script) = (home.run(&["--help"]).ok().out, home.run(&["completions", "bash"]).ok().out);
    let listed = help.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap().lines().skip(1);
    let names: Vec<&str> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(names.contains(&"onboard"));
    for name in names {
        assert_says(&script, &[&format!("crab,{name})")]);
        let help = home.run(&[name, "--help"]).ok().out;
        let examples: Vec<&str> = help.lines().filter_map(|line| line.trim().strip_prefix("crab ")).collect();
        assert!(!examples.is_empty(), "`crab {name} --help` has no example; add one in src/cli/help.rs");
        for example in examples {
            let parts = example.split(['>', '#']).next().unwrap().split('"').enumerate();
            let words =
                parts.flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
            home.run(&words.chain(["--help"]).collect::<Vec<_>>()).ok();
        }
    }
}
