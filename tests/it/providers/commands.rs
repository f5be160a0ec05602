//! The real binary: what only a process of its own can show.

use tokio::task::block_in_place;

use super::*;
use crate::support::{Home, Running};

#[tokio::test(flavor = "multi_thread")]
async fn a_session_changes_provider_after_tool_calls_and_usage_lists_both() {
    let first = StandIn::start(Wire::Anthropic, [two_calls(), say("No such tool."), say("Still here.")]).await;
    let second = StandIn::start(Wire::Gemini, [say("Taking over.")]).await;
    let yaml =
        "models: { main: { model: a/claude-opus-5-5, price: { input: 100, output: 1000 } } }\njobs: { chat: main }";
    let home = home(&[("a", &first), ("g", &second)], yaml);
    block_in_place(|| {
        assert_eq!(home.run(&["usage", "--json"]).json(), json!([]));
        assert!(home.say("Weather?").ends_with("No such tool."));
        home.say("/model g/gemini-3-pro");
        assert_eq!(home.say("And now?"), "Taking over.");
        home.say("/model main");
        assert_eq!(home.say("And back?"), "Still here.");

        let rows = home.run(&["usage", "--json", "--since", "2020-01-01"]).json();
        let calls = |model: &str| {
            rows.as_array()
                .unwrap()
                .iter()
                .filter(|row| row["model"] == model)
                .map(|row| row["calls"].as_u64().unwrap())
                .sum::<u64>()
        };
        assert_eq!([calls("a/claude-opus-5-5"), calls("g/gemini-3-pro")], [3, 1]);
        let table = crab_store::text::one_line(&home.run(&["usage", "--since", "2020-01-01"]).ok().out);
        assert!(table.contains("chat g/gemini-3-pro 1 1000 600 50 unknown"), "{table}");
        home.run(&["usage", "--since", "last week"]).exits(2);
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn usual_variables_are_used_and_masked_and_loopback_skips_the_proxy() {
    let (groq, proxy) = (StandIn::start(Wire::Groq, [say("Noted.")]).await, StandIn::start(Wire::Generic, []).await);
    let ollama = StandIn::start(Wire::Ollama, [say("Local.")]).await;
    let providers =
        format!("providers:\n  groq: {{ url: '{}/v1' }}\n  ollama: {{ key: 'env:GROQ_API_KEY' }}\n", groq.url);
    let home = Home::with_config(&(providers + "jobs: { chat: [groq/x, ollama/x] }"));
    let say = |text: &str| {
        let mut command = home.command(&["agent", "-m", text]);
        command.env("GROQ_API_KEY", KEY).env("GOOGLE_API_KEY", "an-unused-vendors-secret");
        command.env("OLLAMA_HOST", ollama.url.trim_start_matches("http://"));
        command.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy.url)));
        block_in_place(|| Running::start(command).wait().ok().out)
    };
    assert_eq!(say(&format!("Keep {KEY} and an-unused-vendors-secret")), "Noted.\n");
    groq.then(fail(Fault::Key, 1));
    assert_eq!(say("Again"), "Local.\n");
    assert!(proxy.requests().is_empty());
    for secret in [KEY, "an-unused-vendors-secret"] {
        assert!(home.places_holding(secret).is_empty() && !groq.requests()[0].to_string().contains(secret));
    }
}
