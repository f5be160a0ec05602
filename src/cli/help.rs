//! The examples that `--help` ends with.

const START: &str = "To begin:
  crab onboard    Choose models, place the workspace, pair a phone
  crab agent      Chat
  crab web        Chat in a browser, and see what crab knows

`crab COMMAND --help` gives examples. Settings are in ~/.crab/config.yaml, or under CRAB_HOME.";

/// Each is shown under the command that it starts with.
const EXAMPLES: &[&str] = &[
    "agent",
    "agent -m \"What did I decide about the car?\"",
    "gateway",
    "gateway --check",
    "web",
    "web --no-open",
    "web --sign-out",
    "pair",
    "pair --relay wss://relay.example",
    "pair telegram",
    "pair --list",
    "learn",
    "learn --again",
    "memory add \"The spare key is with the neighbours\"",
    "memory add --kind task --due 2027-03-01 \"Renew the passport\"",
    "memory search \"spare key\" --limit 3",
    "memory why \"Renew the passport\"",
    "memory forget \"spare key\"",
    "context \"What should I cook tonight?\"",
    "status --json",
    "status --watch",
    "usage --since 2027-01-01",
    "remind add \"Call mum\" --at \"Tuesday at 9\"",
    "remind list",
    "plan add \"Find three heat-pump installers, compare them, and ask me which one I want\"",
    "plan add \"Make the parser accept tabs\" --repository ~/code/parser",
    "plan list",
    "plan approve \"Heat pump\"",
    "plan answer \"Heat pump\" \"The second one\"",
    "transcribe memo.m4a",
    "agenda",
    "agenda --from tomorrow --to Friday",
    "agenda --from 2027-01-01 --to 2027-01-31 --json",
    "brief",
    "brief --at 07:30 --every weekday",
    "audit --limit 10",
    "audit verify",
    "permissions",
    "permissions revoke example.org",
    "pause",
    "resume",
    "mcp",
    "onboard",
    "onboard --yes --workspace ~/Documents/crab",
    "doctor",
    "doctor --json",
    "backup ~/crab-backup.zip.age",
    "backup --plain ~/crab-backup.zip",
    "restore ~/crab-backup.zip.age",
    "restore ~/crab-backup.zip.age --workspace ~/Documents/crab",
    "update",
    "update --from ~/Downloads/crab-0.3.0-x86_64-linux.tar.gz",
    "update --undo",
    "keychain set anthropic",
    "service install --enable --start",
    "config show",
    "completions bash > ~/.local/share/bash-completion/completions/crab",
    "completions fish > ~/.config/fish/completions/crab.fish",
];

pub fn added_to(command: clap::Command) -> clap::Command {
    command.mut_subcommands(|inner| with_examples(inner.get_name().into(), inner)).after_help(START)
}

/// `path` is the words that lead to `command`.
fn with_examples(path: String, command: clap::Command) -> clap::Command {
    let is_own =
        |example: &&&str| example.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let lines: String = EXAMPLES.iter().filter(is_own).map(|example| format!("\n  crab {example}")).collect();
    let command = command.mut_subcommands(|inner| with_examples(format!("{path} {}", inner.get_name()), inner));
    if lines.is_empty() || command.get_after_help().is_some() {
        command
    } else {
        command.after_help(format!("Examples:{lines}"))
    }
}
