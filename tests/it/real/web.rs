//! The page in Chromium, and the API with OpenAI's own client.

use std::process::Command;

use serde_json::json;

use super::mcp::{FOLDER, node};
use crate::support::page::{self, TOKEN, Visitor};
use crate::support::*;

const ADVICE: &str = "Leave out the **peanuts**, since Ana is allergic to them. These are safe:\n\n- lemon and poppy seed\n\
                      - carrot cake, with seeds in place of nuts\n\n![a cake](http://127.0.0.1:1/cake.png) <b>Enjoy</b>";

#[test]
#[ignore = "needs Node and Chromium; run by scripts/test-real.sh"]
fn the_main_jobs_can_be_done_in_a_browser() {
    let items = [item("fact", "my sister Ana is allergic to peanuts", "Ana is allergic to peanuts.")];
    let model = Model::start(move |asked| match asked.words() {
        _ if asked.wants("items") => Answer::items(items.clone()),
        "slowly" => Answer::Hang("**So far** so good"),
        "note it" => Answer::Call("write_file", json!({ "path": "files/cake.txt", "content": "No peanuts" })),
        words if words.contains("baking") && asked.job == "chat" => Answer::text(ADVICE),
        _ => usual(asked),
    });
    let relay = nostr::Relay::start();
    let more =
        format!("tools: {{ policy: {{ write: ask }} }}\nchannels: {{ nostr: {{ relays: [\"{}\"] }} }}", relay.url);
    let home = page::home(&model, "", &more);
    home.reconfigure("jobs:\n", "jobs:\n  transcribe: off\n");
    let mut browser = Command::new(node());
    browser.arg(format!("{FOLDER}/page.js")).arg(env!("CARGO_BIN_EXE_crab")).arg(home.path());
    Running::start(browser).wait().ok();
    assert_eq!(home.read("files/cake.txt"), "No peanuts");
    let voice = home.events("message").into_iter().find(|it| it["attachments"][0]["is_own_voice"] == true).unwrap();
    let recorded = std::fs::read(home.workspace().join(voice["attachments"][0]["path"].as_str().unwrap())).unwrap();
    assert!(crab_infer::Sound::decode(recorded).unwrap().0.len() > 8000);
    assert_eq!(home.events("message").iter().filter(|it| it["text"] == "written offline").count(), 1);
}

#[test]
#[ignore = "needs Python; run by scripts/test-real.sh"]
fn openais_client_talks_to_crab() {
    let model = Model::start(usual);
    let home = page::home(&model, "", "");
    let (_gateway, visitor) = (home.gateway(), Visitor::of(&home));
    let mut client = Command::new(std::env::var_os("CRAB_TEST_PYTHON").unwrap());
    client.env_clear().args([&format!("{FOLDER}/chat_client.py"), &format!("{}/v1", visitor.url), TOKEN]);
    let expected = json!({
        "models": ["crab"],
        "answers": ["Echo: olá", "Echo: and then?", "Echo: and then?"],
        "counts_tokens": true,
        "errors": ["AuthenticationError", "NotFoundError"],
    });
    assert_eq!(Running::start(client).wait().json(), expected);
    assert_eq!(home.events("message").len(), 2);
}
