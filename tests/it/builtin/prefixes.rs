//! What is read once, and kept on disk.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::process::{children, gone, machine};
use super::*;

const SYSTEM: &str = "You sort notes into boxes, and you say which box. Be brief about it.";

fn with_examples(system: &str, text: &str) -> Request {
    let messages = vec![Message::user("One example"), Message::assistant("Its box"), Message::user(text)];
    Request { system: system.into(), messages, examples: Some(2), ..Request::default() }
}

fn private(system: &str) -> Request {
    Request { system: system.into(), ..say("Good morning") }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

async fn in_a_new_process(machine: &Machine, request: &Request) -> Reply {
    let reply = ask(&machine.local("tiny.gguf"), request).await;
    gone(children(machine).pop().unwrap()).await;
    reply
}

fn forgetful_machine() -> Machine {
    let mut machine = machine();
    machine.host.idle = Duration::from_millis(1);
    machine
}

#[tokio::test(flavor = "multi_thread")]
async fn examples_are_read_once_per_machine_and_again_if_their_file_is_damaged() {
    let (machine, request) = (forgetful_machine(), with_examples(SYSTEM, "milk"));
    let first = in_a_new_process(&machine, &request).await;
    let second = in_a_new_process(&machine, &request).await;
    assert_eq!((first.usage.cached, &first.text), (0, &second.text));
    assert!(second.usage.cached > SYSTEM.len() as u64 + 20, "{second:?}");

    let [file] = &files(&machine.path("assets/prefixes"))[..] else { panic!("not one file") };
    let whole = std::fs::read(file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() - 1], &[]] {
        std::fs::write(file, damaged).unwrap();
        let again = in_a_new_process(&machine, &request).await;
        assert_eq!((again.usage.cached, &again.text), (0, &first.text));
        assert!(std::fs::read(file).unwrap() == whole);
    }

    // Nothing of the message that followed the examples is in it.
    std::fs::remove_file(file).unwrap();
    in_a_new_process(&machine, &with_examples(SYSTEM, "a secret")).await;
    assert!(std::fs::read(file).unwrap() == whole);
    assert_eq!(files(&machine.path("home/cache/prefixes")).len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_few_system_prompts_are_kept_in_the_home_and_their_start_is_reused() {
    let machine = forgetful_machine();
    for number in 0..6 {
        let cached = in_a_new_process(&machine, &private(&format!("{SYSTEM} {number}"))).await.usage.cached;
        assert_eq!(cached > SYSTEM.len() as u64, number > 0, "{cached} of prompt {number}");
    }
    let folder = machine.path("home/cache/prefixes");
    assert_eq!((files(&folder).len(), folder.metadata().unwrap().permissions().mode() & 0o777), (4, 0o700));
    assert_eq!(files(&machine.path("assets/prefixes")).len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chat_outlasts_short_calls_that_do_not_all_fit_in_memory() {
    let machine = machine();
    let model = machine.model(NamedModel { context: Some(1024), max_tokens: Some(2), ..machine.settings("tiny.gguf") });
    let mut chat = say(&"A long message. ".repeat(30));
    let first = ask(&model, &chat).await;
    for number in 0..8 {
        ask(&model, &with_examples(&format!("{number} {SYSTEM}"), "milk")).await;
    }
    chat.messages.extend([Message::assistant("Yes"), Message::user("And now?")]);
    let cached = ask(&model, &chat).await.usage.cached;
    assert!(cached + 10 > first.usage.input, "{cached} of {}", first.usage.input);
}

#[tokio::test(flavor = "multi_thread")]
async fn forgetting_drops_what_is_private_from_disk_and_from_the_child() {
    let machine = machine();
    let (model, chat, sorting) =
        (machine.local("tiny.gguf"), private(&"Ana is allergic. ".repeat(4)), with_examples(SYSTEM, "milk"));
    ask(&model, &sorting).await;
    let first = ask(&model, &chat).await;
    assert_eq!(files(&machine.path("home/cache/prefixes")).len(), 1);
    crab_model::builtin::forget(&machine.host.home).unwrap();
    assert_eq!(files(&machine.path("home/cache/prefixes")).len(), 0);
    assert_eq!(ask(&model, &chat).await.usage.cached, first.usage.cached);
    assert!(ask(&model, &sorting).await.usage.cached > SYSTEM.len() as u64);
}

#[test]
fn the_forget_command_drops_the_private_caches() {
    let home = crate::support::Home::with_config("");
    home.write("memory/facts/Ana.md", "Ana is allergic to peanuts.");
    let folder = home.path().join("cache/prefixes");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("prefix"), "numbers").unwrap();
    home.run(&["memory", "forget", "peanuts", "--yes"]).ok();
    assert!(!folder.exists());
}
