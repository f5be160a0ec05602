//! Spending with nothing configured: the usual cap, and where prices come from.

use serde_json::Value;
use tokio::task::block_in_place;

use super::*;

fn answer(text: &str, usage: Value) -> Step {
    Step::json(200, json!({"choices": [{"message": {"content": text}}], "usage": usage}))
}

fn billed(dollars: f64) -> Step {
    answer("Yes.", json!({"prompt_tokens": 10, "completion_tokens": 2, "cost": dollars}))
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_budget_spending_stops_at_five_dollars_until_that_is_raised() {
    let server = StandIn::start(Wire::Generic, vec![billed(15.0); 9]).await;
    // With no key and on this machine, it seems free until it has sent a bill.
    let yaml = format!("providers: {{ p: {{ url: '{}/v1' }} }}\njobs: {{ chat: p/x }}\n", server.url);
    let home = crate::support::Home::with_config(&yaml);
    block_in_place(|| {
        home.say("one");
        let refused = home.run(&["agent", "-m", "two"]).exits(1).err;
        assert!(["$5.00", "budget.daily", "`unlimited`", "is kept"].iter().all(|it| refused.contains(it)), "{refused}");
        assert!(home.run(&["usage"]).ok().out.contains("$15.00 of $5.00"));
        assert_eq!(home.run(&["config", "show", "--json"]).json()["budget"]["daily"], 5.0);
        for (budget, code, calls) in [
            ("background_tokens: 1000", 1, 1),
            ("monthly: unlimited", 1, 1),
            ("daily: 20", 1, 2),
            ("daily: Unlimited", 0, 6),
            ("monthly: 100", 0, 7),
        ] {
            home.configure(&format!("{yaml}budget: {{ {budget} }}"));
            home.run(&["agent", "-m", "more"]).exits(code);
            assert_eq!(server.requests().len(), calls, "{budget}");
        }
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_of_unknown_price_is_capped_and_one_on_a_local_server_is_not() {
    let large = answer("Yes.", json!({"prompt_tokens": 100_000, "completion_tokens": 100_000}));
    for (provider, passed) in [("p", 2), ("vllm", 4)] {
        let server = StandIn::start(Wire::Generic, vec![large.clone(); 4]).await;
        let rig = Rig::new(&[(provider, &server)], &format!("jobs: {{ chat: {provider}/x }}"));
        for call in 0..4 {
            assert_eq!(rig.hello().await.is_ok(), call < passed, "{provider}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn known_models_are_priced_under_each_spelling_and_by_the_size_of_the_prompt() {
    for (model, input, dollars) in [
        ("p/claude-haiku-4-5", 3000, 0.0071),
        ("p/anthropic/claude-haiku-4.5", 3000, 0.0071),
        ("p/claude-haiku-4-5-20251001", 3000, 0.0071),
        ("p/GPT-4o-2024-11-20", 3000, 0.01625),
        ("p/claude-haiku-5-5", 3000, 0.00071),
        ("p/claude-haiku-5-5", 101_000, 0.05255),
        ("p/gpt-4o-of-another-kind", 3000, 0.0),
        ("p/openai/gpt-oss-120b", 3000, 0.0),
    ] {
        let usage = json!({"prompt_tokens": input, "prompt_cache_hit_tokens": 1000, "completion_tokens": 1000});
        let server = StandIn::start(Wire::Generic, [answer("Yes.", usage)]).await;
        let rig = Rig::new(&[("p", &server)], &format!("jobs: {{ chat: {model} }}"));
        rig.hello().await.unwrap();
        let tally = &rig.tallies()[0];
        assert!((tally.cost - dollars).abs() < 1e-9 && (tally.assumed_cost > 0.0) == (dollars == 0.0), "{tally:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_providers_price_list_is_read_once_for_all_commands() {
    let server = StandIn::start(Wire::Generic, vec![say("Yes."); 2]).await;
    let pricing = json!({"prompt": "0.001", "completion": "0.002", "input_cache_read": "0.0005"});
    server.list_models(
        json!([{"id": "other", "pricing": {"prompt": "0", "completion": "0"}}, {"id": "x", "pricing": pricing}]),
    );
    let home = home(&[("p", &server)], "jobs: { chat: p/x }");
    block_in_place(|| {
        assert_eq!([home.say("one"), home.say("two")], ["Yes.", "Yes."]);
        assert!(home.run(&["usage"]).ok().out.contains("$1.60 of $5.00"));
    });
    assert_eq!(server.listings(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_billed_counts_in_any_form_and_without_an_answer() {
    let refusal = json!({"choices": [{"message": {"refusal": "No."}}], "usage": {"cost": 2}});
    for step in [
        Step::json(200, refusal),
        answer("Yes.", json!({"estimated_cost": 2})),
        answer("Yes.", json!({"cost": {"total_cost": 2}})),
        answer("Yes.", json!({"cost_in_usd_ticks": 20_000_000_000_u64})),
        answer("Yes.", json!({"cost": 0.5, "is_byok": true, "cost_details": {"upstream_inference_cost": 1.5}})),
    ] {
        let server = StandIn::start(Wire::Generic, [step.clone()]).await;
        let rig = Rig::of(&server);
        let _ = rig.hello().await;
        assert_eq!(rig.tallies()[0].cost, 2.0, "{step:?}");
    }
    let server = StandIn::start(Wire::Generic, [answer(&"word ".repeat(1000), json!({"prompt_tokens": 10}))]).await;
    let rig = Rig::of(&server);
    rig.hello().await.unwrap();
    assert!(rig.tallies()[0].output >= 1000);
}
