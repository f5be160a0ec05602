//! Telling a slash command from speech. `crate::commands` says what each does.

use crab_store::session::{Incoming, MessageKind, new_id};

/// Each command as it is typed, and what it does.
pub const COMMANDS: &[(&str, &str)] = &[
    ("/new", "end this session, learn from it and start afresh"),
    ("/stop", "stop the answer under way, and drop those that wait"),
    ("/remember", "save the text after it as a note"),
    ("/forget", "erase a note, or any words, from everywhere"),
    ("/why", "show what the last answer drew on, or why I believe what you name"),
    ("/undo", "take back the last change to memory"),
    ("/review", "accept or reject the notes that wait for you"),
    ("/learned", "show what the last session taught"),
    ("/search", "search notes and conversations for the words after it"),
    ("/profile", "show what I keep in mind about you"),
    ("/tasks", "list the open tasks, or those with some words"),
    ("/list", "show your lists, or the one that you name"),
    ("/agenda", "show today's events, or those of the days that you name"),
    ("/brief", "show your day: events, tasks, birthdays and mail"),
    ("/remind", "set a reminder: /remind Tuesday at 9 to call mum"),
    ("/reminders", "list the reminders, or `cancel` one by name"),
    ("/snooze", "bring the last reminder back in 15 minutes, or when you say"),
    ("/done", "close the task that last came up"),
    ("/timezone", "show your time zone, name the one that you are in, or go `home`"),
    ("/approve", "allow what I asked about; add `session` or `always` to make it last"),
    ("/deny", "refuse what I asked about"),
    ("/permissions", "list what I may do without asking, or `revoke` one by name"),
    ("/plans", "list the plans, or `show`, `approve`, `answer`, `skip`, `pause` or `cancel` one"),
    ("/agents", "list the subagents and background commands, or `cancel` one by name"),
    ("/pause", "stop all model and tool activity"),
    ("/resume", "go on after a pause"),
    ("/model", "show the model, or name one for this session"),
    ("/status", "show what is waiting and what was spent"),
    ("/help", "list these commands"),
];

/// A command's name in lower case, and the text after it. A path such as `/etc/hosts` is no command.
pub fn split(text: &str) -> Option<(String, &str)> {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let name = word.to_lowercase();
    let is_known = COMMANDS.iter().any(|(known, _)| *known == name);
    let is_mistyped =
        rest.is_empty() && name.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic));
    (is_known || is_mistyped).then_some((name, rest.trim()))
}

pub fn is(command: &str, message: &Incoming) -> bool {
    message.kind == MessageKind::Command && split(&message.text).is_some_and(|(name, _)| name == command)
}

pub fn classify(message: Incoming) -> Incoming {
    match split(&message.text).filter(|_| message.kind == MessageKind::Speech) {
        Some((name, _)) if ["/approve", "/deny"].contains(&&*name) => {
            Incoming { kind: MessageKind::Verdict, ..message }
        }
        Some(_) => Incoming { kind: MessageKind::Command, ..message },
        None => message,
    }
}

/// What the owner typed in the terminal, as a message.
pub fn message(text: &str) -> Incoming {
    classify(Incoming::new(&new_id(), text.trim()))
}
