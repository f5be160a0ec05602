//! Compaction.

use crate::support::*;

fn tokens(asked: &Asked) -> usize {
    asked.messages().iter().map(|message| message["content"].as_str().unwrap_or_default().len() / 4 + 4).sum::<usize>()
        + asked.body["tools"].to_string().len() / 4
}

/// A model that refuses what does not fit, and whose summaries keep nothing of note.
fn strict(context: usize) -> Model {
    Model::start(move |asked| match asked.job.as_str() {
        _ if tokens(asked) > context => Answer::Error(400, "context_length_exceeded"),
        "chat" => Answer::text("Noted, and here is a reply of a usual length. ".repeat(6)),
        _ => usual(asked),
    })
}

fn home_with_context(model: &Model, context: usize) -> Home {
    let named = |job| format!("  {job}: {{ model: test/{job}, context: {context}, small: false }}\n");
    let home = Home::new(model, &format!("models:\n{}{}", named("chat"), named("compact")));
    home.reconfigure("chat: test/chat", "chat: chat");
    home.reconfigure("compact: test/compact", "compact: compact");
    home
}

#[test]
fn five_hundred_turns_fit_8192_tokens_and_the_first_is_still_found() {
    let model = strict(8192);
    let home = home_with_context(&model, 8192);
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    crab.serve();
    crab.say("The locker combination is written inside my violin case.");
    for turn in 1..499 {
        assert!(crab.say(&format!("Let us go on to item {turn} on the agenda.")).starts_with("Noted"));
    }
    assert!(!model.last("chat").raw.contains("violin"));
    crab.say("Where did I write the locker combination?");

    let last = model.last("chat");
    assert!(last.last().contains("violin case") && last.system().contains("They talked at length."));
    assert_eq!((model.asked("chat").len(), home.events("message").len()), (500, 500));
    assert!(
        model.asked("compact")[0].last().contains("violin")
            && model.asked("compact")[1].last().contains("They talked at length.")
    );
    assert!(model.asked("compact").len() < 40);
}

#[test]
fn a_model_with_less_context_than_configured_gets_a_compacted_prompt() {
    let model = strict(3000);
    let home = home_with_context(&model, 100_000);
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    (0..40).for_each(|turn| assert!(crab.say(&format!("Item {turn}.")).starts_with("Noted")));
    assert!(!home.events("compacted").is_empty());
}

#[test]
fn huge_messages_fit_4096_tokens_even_if_no_summary_can_be_had() {
    let model = Model::start(|asked| match asked.job.as_str() {
        "chat" if tokens(asked) <= 3072 => Answer::text("Read."),
        _ => Answer::Error(400, "refused"),
    });
    let home = home_with_context(&model, 4096);
    let crab = InProcess::at(&home, "2026-03-10T09:00:00Z");
    for _ in 0..4 {
        let told = crab.say(&"A very long pasted text. ".repeat(2000));
        assert!(told.contains("sees only the start") && told.ends_with("Read."), "{told}");
    }
}
