//! Who gets a job, and what happens when they fail.

use std::time::Duration;

use crab_model::{ModelError, Profile};

use super::*;

async fn servers<const N: usize>(scripts: [Vec<Step>; N]) -> [StandIn; N] {
    let started = futures_util::future::join_all(scripts.map(|script| StandIn::start(Wire::Generic, script))).await;
    started.try_into().ok().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn no_text_reaches_a_provider_off_its_jobs_list() {
    let faults =
        [Fault::Busy, Fault::RateLimit { seconds: 600 }, Fault::Quota, Fault::Key, Fault::Overflow, Fault::Cut];
    let [cloud] = servers([vec![say("From the cloud.")]]).await;
    let redirect = Step::Raw(307, ("location", format!("{}/v1/chat/completions", cloud.url)), String::new());
    for step in faults.map(Step::Fail).into_iter().chain([say(""), redirect]) {
        let [local] = servers([vec![step; 20]]).await;
        let jobs = "jobs: { chat: cloud/big, journal: local/x, distill: [local/x, local/y] }";
        let rig = Rig::new(&[("cloud", &cloud), ("local", &local)], jobs);
        assert!(rig.call(Job::Journal, None, &ask("My diary")).await.is_err());
        assert!(rig.facts().await.is_err());
        assert!(rig.call(Job::Chat, Some("local/z"), &ask("Chosen with /model")).await.is_err());
        assert!(local.requests().len() >= 3);
        assert!(cloud.requests().is_empty());
    }
    let rig = Rig::new(&[("cloud", &cloud)], "jobs: { chat: cloud/big }");
    assert_eq!(rig.call(Job::Reflect, None, &ask("Left out, so chat's")).await.unwrap().value.text, "From the cloud.");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_model_gets_its_own_prompt_and_the_owner_is_told_once() {
    let script = vec![Step::Fail(Fault::Key), Step::Fail(Fault::Key), say("Back."), Step::Fail(Fault::Quota)];
    let [first, second] = servers([script, vec![say("Standing in."); 4]]).await;
    let rig = Rig::new(&[("a", &first), ("b", &second)], "jobs: { chat: [a/big, b/tiny-1b] }");
    let mut told = Vec::new();
    for _ in 0..4 {
        told.push((rig.hello().await.unwrap() == "Back.", rig.notices().len()));
    }
    assert_eq!(told, [(false, 1), (false, 0), (true, 0), (false, 1)]);
    assert!(rig.notices()[0].starts_with("b/tiny-1b is standing in for a/big: its quota"));

    let build = |profile: &Profile| {
        Ok(ask(if profile.tools == crab_store::config::Offer::Chosen { "Short prompt" } else { "Long prompt" }))
    };
    assert_eq!(rig.router.call(Job::Chat, None, &build, &|_| {}).await.unwrap().profile.id, "b/tiny-1b");
    assert_eq!(second.requests()[3]["messages"][1]["content"], "Short prompt");
}

#[tokio::test(flavor = "multi_thread")]
async fn when_all_fail_each_is_named_and_the_kind_is_the_most_hopeful() {
    let page = Step::Raw(502, ("content-type", "text/html".into()), "<html>\n<h1>Oops</h1>".into());
    let [a, b, c] =
        servers([vec![Step::json(422, json!({"detail": "No\nway"}))], vec![page; 4], fail(Fault::Quota, 1)]).await;
    let failure =
        Rig::new(&[("a", &a), ("b", &b), ("c", &c)], "jobs: { chat: [a/x, b/x, c/x] }").hello().await.unwrap_err();
    assert!(matches!(failure.error, ModelError::Passing { .. }));
    let line = "a/x: No way (HTTP 422); b/x: Bad Gateway (HTTP 502); \
                c/x: its quota or credit is spent: Insufficient balance (HTTP 402)";
    assert_eq!(failure.to_string(), line);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_overflow_comes_back_before_the_next_model_is_tried() {
    let [a, b] = servers([fail(Fault::Overflow, 1), vec![]]).await;
    let failure = Rig::new(&[("a", &a), ("b", &b)], "jobs: { chat: [a/x, b/x] }").hello().await.unwrap_err();
    assert!(matches!(failure.error, ModelError::Overflow(_)) && b.requests().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_retry_after_moves_on_and_is_still_honoured() {
    let [a, b] = servers([vec![Step::Fail(Fault::RateLimit { seconds: 600 }), say("A")], vec![say("B"); 2]]).await;
    let rig = Rig::new(&[("a", &a), ("b", &b)], "jobs: { chat: [a/x, b/x] }");
    for (wait, expected) in [(0, "B"), (599, "B"), (1, "A")] {
        rig.clock.advance(Duration::from_secs(wait));
        assert_eq!(rig.hello().await.unwrap(), expected);
    }
    a.then([Step::Raw(429, ("retry-after-ms", "2500".into()), String::new()), say("A")]);
    let start = rig.clock.now();
    assert_eq!(rig.hello().await.unwrap(), "A");
    assert_eq!(rig.clock.now().duration_since(start).as_millis(), 2500);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_malformed_answer_is_never_repaired() {
    let bad = vec![say(r#"{"quotes": ["never with"#), say(r#"{"quotes": "one"}"#)];
    let [a, b] = servers([bad, vec![say(r#"{"quotes": ["whole"]}"#)]]).await;
    let rig = Rig::new(&[("a", &a), ("b", &b)], "jobs: { distill: [a/x, b/x] }");
    assert_eq!(rig.facts().await.unwrap().quotes, ["whole"]);
    assert_eq!(a.requests().len(), 2);
    assert!(a.requests()[1]["messages"][0]["content"].as_str().unwrap().contains("could not be read"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_read_when_it_is_needed() {
    let [server] = servers([vec![say("In.")]]).await;
    let rig = Rig::of(&server);
    let key = rig.folder.path().join("key");
    std::fs::remove_file(&key).unwrap();
    let failure = rig.hello().await.unwrap_err();
    assert!(matches!(failure.error, ModelError::Unavailable(_)) && failure.to_string().contains("it has no key"));
    std::fs::write(&key, format!("\u{feff}{KEY}")).unwrap();
    assert_eq!(rig.hello().await.unwrap(), "In.");
}

#[test]
fn profiles_have_modest_defaults() {
    let rig = Rig::with_config(
        "providers:\n  own: { url: 'http://127.0.0.1:1' }\n  ollama: { url: 'http://127.0.0.1:1' }\n\
         models: { tight: { model: own/x-1b, context: 4096, small: false } }",
    );
    for (name, expected) in [
        ("own/x", (32_768, 8192, false)),
        ("ollama/qwen3:1.7b", (8192, 2048, true)),
        ("ollama/qwen3:4b", (8192, 2048, true)),
        ("ollama/qwen3:8b", (8192, 2048, false)),
        ("tight", (4096, 1024, false)),
    ] {
        let profile = &rig.router.profiles(Job::Chat, Some(name)).unwrap()[0];
        assert_eq!((profile.context, profile.max_tokens, profile.batch == 1), expected, "{name}");
    }
    assert!(rig.router.profiles(Job::Journal, None).unwrap()[0].batch == 1);
    assert!(rig.router.profiles(Job::Chat, Some("tihgt")).unwrap_err().to_string().contains("did you mean `tight`"));
}

#[test]
fn faulty_settings_are_named() {
    for (yaml, cause) in [
        ("providers: { work: { url: 'localhost:8000' } }", "providers.work: its url must be a whole address"),
        ("providers: { work: { kind: openai } }", "providers.work: it needs a `url`"),
        ("providers: { work: { key: 'env:K' } }", "providers.work: it needs a `url`"),
        ("models: { m: { model: groq/x, context: 8 } }", "models.m: context is in tokens"),
        ("models: { m: { model: groq/x, context: 4096, max_tokens: 4096 } }", "less than context"),
        ("models: { m: { model: groq/x, reasoning: lots } }", "`lots` is not a reasoning effort"),
        ("models: { m: { model: groq/x, price: { input: -1, output: 1 } } }", "price must be 0 or more"),
        ("budget: { daily: -2 }", "a budget must be 0 or more"),
    ] {
        let error = Config::parse(yaml, crab_channels::sections).unwrap_err().to_string();
        assert!(error.contains(cause), "{yaml}: {error}");
    }
    let config = Config::parse("models: { m: { model: groq/x, reasoning: off } }", crab_channels::sections);
    assert_eq!(config.unwrap().models["m"].reasoning.as_deref(), Some("none"));
}
