//! Embedding and reranking take the same path as chat.

use crab_model::ModelError;
use serde_json::Value;

use super::*;

const TEXTS: [&str; 2] = ["The kayak is blue", "Ana has a cat"];

/// An answer to either job, of 1,000 tokens. Each row is an index and a number, which is both its vector and its score.
fn rows(rows: &[(i64, f32)]) -> Step {
    let row = |(index, number): &(i64, f32)| json!({"index": index, "embedding": [number], "relevance_score": number});
    let rows: Value = rows.iter().map(row).collect();
    Step::json(200, json!({"data": rows, "results": rows, "usage": {"total_tokens": 1000}}))
}

/// Who answered, and the number that each text got.
async fn run(rig: &Rig, job: Job) -> Result<(String, Vec<f32>), Failure> {
    match job {
        Job::Embed => rig.router.embed(&TEXTS, false).await.map(|it| (it.profile.id, it.value.concat())),
        _ => rig.router.rerank("pets?", &TEXTS).await.map(|it| (it.profile.id, it.value)),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn they_are_tried_again_paid_for_and_handed_on_when_the_budget_is_spent() {
    for (job, sent) in [
        (Job::Embed, json!({"model": "x", "input": TEXTS})),
        (Job::Rerank, json!({"model": "x", "query": "pets?", "documents": TEXTS})),
    ] {
        let script = [Step::Fail(Fault::RateLimit { seconds: 7 }), rows(&[(1, 0.75), (0, 0.25)])];
        let paid = StandIn::start(Wire::Generic, script).await;
        let free = StandIn::start(Wire::Generic, [rows(&[(0, 1.0), (1, 2.0)])]).await;
        let yaml = format!(
            "models: {{ m: {{ model: p/x, price: {{ input: 1000, output: 0 }} }} }}\n\
             jobs: {{ {job}: [m, vllm/y] }}\nbudget: {{ daily: 1 }}"
        );
        let rig = Rig::new(&[("p", &paid), ("vllm", &free)], &yaml);
        let start = rig.clock.now();
        assert_eq!(run(&rig, job).await.unwrap(), ("p/x".into(), vec![0.25, 0.75]));
        assert_eq!(rig.clock.now().duration_since(start).as_secs(), 7);
        assert_eq!(run(&rig, job).await.unwrap(), ("vllm/y".into(), vec![1.0, 2.0]));
        assert_eq!(paid.requests(), [sent.clone(), sent]);
        let tallies = rig.tallies().into_iter().map(|it| (it.job, it.calls, it.input, it.estimated_calls, it.cost));
        assert_eq!(Vec::from_iter(tallies), [(job, 1, 1000, 0, 1.0), (job, 1, 1000, 0, 0.0)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_that_does_not_match_the_texts_is_counted_and_not_used() {
    let uneven = json!([{"index": 0, "embedding": [1]}, {"index": 1, "embedding": [1, 2]}]);
    let uneven = Step::json(200, json!({"data": uneven, "results": uneven, "usage": {"total_tokens": 1000}}));
    let misnumbered: [&[i64]; 5] = [&[0], &[0, 1, 2], &[0, 0], &[1, 2], &[-1, 0]];
    let misnumbered = misnumbered.map(|indices| rows(&Vec::from_iter(indices.iter().map(|&index| (index, 9.0)))));
    for wrong in misnumbered.into_iter().chain([uneven]) {
        for job in [Job::Embed, Job::Rerank] {
            let first = StandIn::start(Wire::Generic, [wrong.clone()]).await;
            let second = StandIn::start(Wire::Generic, [rows(&[(0, 1.0), (1, 2.0)])]).await;
            let rig = Rig::new(&[("a", &first), ("b", &second)], &format!("jobs: {{ {job}: [a/x, b/x] }}"));
            assert_eq!(run(&rig, job).await.unwrap(), ("b/x".into(), vec![1.0, 2.0]), "{wrong:?}");
            assert_eq!((first.requests().len(), rig.tallies().len(), rig.tallies()[0].input), (1, 2, 1000));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_text_goes_to_the_chat_model_or_to_a_provider_that_has_no_such_address() {
    let (chat, other) = (StandIn::start(Wire::Generic, []).await, StandIn::start(Wire::Anthropic, []).await);
    for job in [Job::Embed, Job::Rerank] {
        for (models, cause) in [("[]", "no model is set"), ("a/x", "of kind openai"), ("off", "no model is set")] {
            let rig = Rig::new(&[("p", &chat), ("a", &other)], &format!("jobs: {{ chat: p/x, {job}: {models} }}"));
            let error = run(&rig, job).await.unwrap_err().error;
            assert!(matches!(&error, ModelError::Unavailable(text) if text.contains(cause)), "{error:?}");
        }
    }
    assert!(chat.requests().is_empty() && other.requests().is_empty());
}
