//! What is counted, and when the caps stop a call.

use std::time::Duration;

use crab_model::ModelError;

use super::*;

/// Each of the stand-in's answers costs $0.50 at this price.
const PRICED: &str = "models: { paid: { model: p/x, price: { input: 400, output: 2000 } } }";

async fn willing(wire: Wire) -> StandIn {
    StandIn::start(wire, vec![say("Yes."); 20]).await
}

/// How many calls pass, and why the next does not.
async fn exhaust(rig: &Rig) -> (usize, String) {
    for passed in 0.. {
        if let Err(failure) = rig.hello().await {
            assert!(matches!(failure.error, ModelError::Unavailable(_)), "{failure:?}");
            return (passed, failure.to_string());
        }
    }
    unreachable!()
}

#[tokio::test(flavor = "multi_thread")]
async fn caps_follow_the_owners_days_and_months() {
    let server = willing(Wire::Generic).await;
    let rig = Rig::new(
        &[("p", &server)],
        &format!("{PRICED}\njobs: {{ chat: paid }}\nbudget: {{ daily: 1, monthly: 1.50 }}"),
    );
    let (passed, cause) = exhaust(&rig).await;
    assert!(passed == 2 && cause.starts_with("p/x: the daily budget of $1.00 is spent."), "{cause}");
    let summary = "Today: 2 calls, 2000 tokens in (1200 cached), 100 out, $1.00 of $1.00. This month: $1.00 of $1.50.";
    assert_eq!(rig.router.spending().summary().unwrap(), summary);
    // Midnight for the owner, and the same day still in UTC.
    rig.clock.advance(Duration::from_hours(3));
    let (passed, cause) = exhaust(&rig).await;
    assert!(passed == 1 && cause.contains("$1.50 is spent. To raise it, set budget.monthly"), "{cause}");
    rig.clock.advance(Duration::from_hours(24));
    assert_eq!(exhaust(&rig).await.0, 2);
    assert_eq!(server.requests().len(), 5);
    let days: Vec<_> = rig.tallies().iter().map(|tally| (tally.day.day(), tally.calls)).collect();
    assert_eq!(days, [(30, 2), (31, 1), (1, 2)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn another_homes_spending_counts_and_a_free_model_carries_on() {
    let (paid, free) = (willing(Wire::Generic).await, willing(Wire::Generic).await);
    let yaml = format!(
        "providers:\n  p: {{ url: '{}/v1' }}\n  own: {{ url: '{}/v1' }}\n{PRICED}\njobs: {{ chat: [paid, own/x] }}\nbudget: {{ daily: 1 }}",
        paid.url, free.url
    );
    let rig = Rig::with_config(&yaml);
    rig.hello().await.unwrap();
    let laptop = tempfile::tempdir().unwrap();
    let other = router(laptop.path(), rig.folder.path(), &yaml, &rig.clock);
    other.call(Job::Journal, None, &|_| Ok(ask("Hi")), &|_| {}).await.unwrap();
    assert_eq!(rig.call(Job::Chat, None, &ask("Hi")).await.unwrap().profile.id, "own/x");
    assert!(rig.notices()[0].contains("daily budget"));
    let costs: Vec<_> = rig.tallies().into_iter().map(|tally| (tally.job, tally.model, tally.cost)).collect();
    assert_eq!(
        costs,
        [(Job::Chat, "own/x".into(), 0.0), (Job::Chat, "p/x".into(), 0.5), (Job::Journal, "p/x".into(), 0.5)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_price_is_reported_and_capped() {
    // An answer counts as 400 + 600 / 10 tokens in and 50 out, or $0.00355.
    for (budget, passed, cause) in
        [("daily_tokens: 1000", 2, "budget.daily_tokens"), ("daily: 0.01", 3, "unknown `price`")]
    {
        let server = willing(Wire::Generic).await;
        let rig = Rig::new(&[("p", &server)], &format!("jobs: {{ chat: p/x }}\nbudget: {{ {budget} }}"));
        let stopped = exhaust(&rig).await;
        assert!(stopped.0 == passed && stopped.1.contains(cause), "{stopped:?}");
        let summary = rig.router.spending().summary().unwrap();
        assert!(summary.contains("out, perhaps $0.0") && summary.contains("\nNo price is known for p/x"), "{summary}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_providers_own_cost_wins_and_anthropics_cache_has_its_rates() {
    let cached = (100.0 + 300.0 * 1.25 + 600.0 * 0.1) * 400e-6 + 0.1;
    for (wire, expected) in [(Wire::OpenRouter, 0.25), (Wire::Anthropic, cached)] {
        let server = willing(wire).await;
        let rig = Rig::new(&[("p", &server)], &format!("{PRICED}\njobs: {{ chat: paid }}"));
        rig.hello().await.unwrap();
        assert!((rig.tallies()[0].cost - expected).abs() < 1e-9, "{:?}", rig.tallies());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_stopped_is_counted() {
    let server = StandIn::start(Wire::Generic, fail(Fault::Hang, 1)).await;
    let rig = Rig::new(&[("p", &server)], &format!("{PRICED}\njobs: {{ chat: paid }}"));
    let heard = tokio::sync::Notify::new();
    let watch = |_| heard.notify_one();
    tokio::select! {
        _ = rig.router.call(Job::Chat, None, &|_| Ok(ask("Hi")), &watch) => panic!("the stream never ends"),
        () = heard.notified() => {}
    }
    assert!(rig.tallies()[0].estimated_calls == 1 && rig.tallies()[0].cost > 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn spending_that_cannot_be_written_still_counts() {
    let server = willing(Wire::Generic).await;
    let rig = Rig::new(&[("p", &server)], &format!("{PRICED}\njobs: {{ chat: paid }}\nbudget: {{ daily: 1 }}"));
    std::fs::write(rig.folder.path().join("workspace/state/usage"), "a file in the folder's place").unwrap();
    assert_eq!(exhaust(&rig).await.0, 2);
}
