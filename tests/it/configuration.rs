//! `config.yaml` and the home.

use std::os::unix::fs::PermissionsExt;

use crab_store::config::{Config, Job};

use crate::support::*;

#[test]
fn a_wrong_configuration_names_its_cause_and_exits_2() {
    for (yaml, cause) in [
        ("timezone: UTC\nsession:\n  idel: 5m\n", "line 3: unknown key `idel`; did you mean `idle`?"),
        ("Timezone: UTC\n", "line 1: unknown key `Timezone`; did you mean `timezone`?"),
        ("jobs:\n  distil: builtin\n", "line 2: unknown key `distil`; did you mean `distill`?"),
        ("jobs: { chat: olama/x }\n", "did you mean `ollama`?"),
        ("models: { fast: { model: ollama/x } }\njobs: { chat: fats }\n", "did you mean `fast`?"),
        ("timezone: Europe/Lisboa\n", "`Europe/Lisboa` is not a time zone"),
        ("session: { idle: 30 }\n", "`30` is not a length of time"),
        ("tools: { memory: 512 }\n", "`512` is not a size"),
        ("tools: { memory: 1M }\n", "at least 16MiB"),
        ("tools: { processes: 0 }\n", "line 1"),
        ("budget: { daily: lots }\n", "or `unlimited`, not `lots`"),
        ("models: { m: { model: groq/x, patience: 0s } }\n", "patience cannot be 0"),
        ("jobs: [\n", "line "),
        ("providers:\n  openai: { key: hunter2hunter2 }\n", "env:NAME or file:PATH"),
    ] {
        let failed = Home::with_config(yaml).run(&["status"]).exits(2);
        assert!(
            failed.err.contains(cause) && failed.err.contains("config.yaml") && !failed.err.contains("hunter2"),
            "{}",
            failed.err
        );
    }
}

#[test]
fn a_configuration_reads_the_same_however_it_was_saved() {
    let clean = "timezone: Asia/Tokyo\njobs:\n  chat: [ollama/a, ollama/b]\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n{clean}  journal:\nchannels:\nsession:\nproviders:\nmodels:\nbudget:\nworkspace:\n"),
        clean.replace("[ollama/a, ollama/b]", "ollama/a, ollama/b").replace("Asia/Tokyo", "asia/tokyo"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        let config = Config::load(file.path(), crab_channels::sections).unwrap();
        assert_eq!(config.jobs.models(Job::Journal), ["ollama/a", "ollama/b"]);
        assert_eq!(config.zone().iana_name(), Some("Asia/Tokyo"));
    }
}

#[test]
fn the_starter_configuration_is_valid_with_its_comments_taken_off() {
    let starter = include_str!("../../config.example.yaml");
    assert_eq!(Config::parse(starter, crab_channels::sections).unwrap().jobs.models(Job::Chat), ["builtin"]);
    let (_, examples) = starter.split_once("\n\n").unwrap();
    let lines: Vec<&str> = examples.lines().map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
    assert_eq!(Config::parse(&lines.join("\n"), crab_channels::sections).unwrap().jobs.models(Job::Distill), ["fast"]);
}

#[test]
fn any_command_makes_a_private_home_and_replaces_nothing() {
    let parent = Home::with_config("");
    let path = parent.path().join("deep/".repeat(30));
    let run = || {
        let mut command = parent.command(&["status"]);
        command.env("CRAB_HOME", &path);
        Running::start(command).wait().ok()
    };
    run();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    std::fs::write(path.join("workspace/SOUL.md"), "Mine.").unwrap();
    std::fs::remove_file(path.join("workspace/USER.md")).unwrap();
    run();
    assert_eq!(std::fs::read_to_string(path.join("workspace/SOUL.md")).unwrap(), "Mine.");
    assert!(path.join("workspace/USER.md").exists() && path.join("config.yaml").exists());
}

#[test]
fn the_workspace_can_lie_elsewhere_and_replace_a_prompt() {
    let model = Model::start(usual);
    let home = Home::new(&model, "workspace: ~/vault/crab");
    std::fs::create_dir_all(home.path().join("vault/crab/prompts")).unwrap();
    std::fs::write(home.path().join("vault/crab/prompts/system.md"), "Talk like a pirate on {{ channel }}.").unwrap();
    assert_eq!(home.say("{{ 1 + 1 }}"), "Echo: {{ 1 + 1 }}");
    assert_eq!(model.last("chat").system(), "Talk like a pirate on terminal.");
    assert!(!home.workspace().exists());
}

#[test]
fn a_preferred_channel_must_be_one() {
    let refused = Home::with_config("channels: { prefer: nostr. }").run(&["status"]).exits(2);
    assert!(refused.err.contains("`nostr.` is not a channel; did you mean `nostr`?"));
}
