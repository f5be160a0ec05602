//! What vectors and a reranker do to a search and to a turn.

use super::*;

#[test]
fn a_note_with_no_shared_word_is_recalled_and_an_unrelated_one_is_not() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed"], &NOTES);
    home.say("Can my mum take ibuprofen?");
    let turn = model.last("chat");
    assert!(turn.last().contains(THINNER) && !turn.last().contains("boiler"), "{}", turn.last());
    assert_eq!(found(&home, "Nutella"), [NOTES[1]]);
    assert!(home.say("/search coche").contains("Rui"));
    assert_eq!(recalled(&home, "What is the capital of Mongolia?"), [""; 0]);
    assert_eq!(found(&home, "xylophone"), [""; 0]);

    let before = provider.state().embedded.len();
    home.run(&["context", "thanks!"]).ok();
    assert_eq!(provider.state().embedded.len(), before);
}

#[test]
fn context_shows_each_models_part() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed", "rerank"], &NOTES);
    let shown = home.run(&["context", "Can my mum take ibuprofen?"]).ok().out;
    for part in ["close in meaning", "rerank: 4.6", "sense/embed, with 4 of 4", "sense/rerank judged 1 candidate"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    assert!(model.all().is_empty());
    let told = doctor(&home);
    assert!(told.contains("ok sense/embed (for embed) answers") && told.contains("ok sense/rerank"), "{told}");
}

#[test]
fn a_reranker_reorders_english_and_never_sinks_another_language() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let notes = ["My mother is on warfarin.", "My mother is fond of the garden and of her roses."];
    let english = provider.home(&model, &["embed", "rerank"], &notes);
    provider.state().favourite = "warfarin";
    assert_eq!(found(&english, "is my mother well?"), notes);
    provider.state().favourite = "garden";
    assert_eq!(found(&english, "is my mother well?"), [notes[1], notes[0]]);

    let mixed =
        provider.home(&model, &["embed", "rerank"], &["El coche está bien.", "The mechanic is fond of his garden."]);
    assert_eq!(recalled(&mixed, "how is my car?")[0], "El coche está bien.");
}

#[test]
fn an_exact_word_is_not_lost_to_what_sounds_alike() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let long = "The spare fob for the gate, a grey one kept under the stairs since last winter, is marked XK4471.";
    let home = provider.home(&model, &["embed"], &[NOTES[0], NOTES[3], long]);
    assert_eq!(recalled(&home, "XK4471?"), [long]);
}

#[test]
fn a_silent_model_holds_up_no_turn() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let home = provider.home(&model, &["embed", "rerank"], &NOTES);
    provider.state().hangs_after = Some(0);
    home.say("when was the boiler serviced?");
    assert!(model.last("chat").last().contains(NOTES[2]));
}

#[test]
fn no_secret_goes_to_the_models_and_nothing_does_in_a_pause() {
    let (model, provider) = (Model::start(usual), Provider::start());
    let key = "sk-ant-api03-abcdefghijklmnopqrstuvwxyz0123456789";
    let home = provider.home(&model, &["embed", "rerank"], &[&format!("The mechanic's portal takes {key} for now.")]);
    let lines = String::from_iter(
        (0..40).map(|line| format!("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us{line}\n")),
    );
    home.write("knowledge/Server.md", format!("-----BEGIN PRIVATE KEY-----\n{lines}-----END PRIVATE KEY-----\n"));
    home.run(&["pause"]).ok();
    assert_eq!(found(&home, "portal").len(), 1);
    assert!(home.run(&["memory", "reindex"]).exits(1).err.contains("paused"));
    assert!(provider.state().embedded.is_empty() && provider.state().reranked.is_empty());
    home.run(&["resume"]).ok();
    assert!(found(&home, &format!("car {key}"))[0].contains("portal"));
    let state = provider.state();
    let sent = state.embedded.concat() + &state.reranked.concat();
    assert!(!state.reranked.is_empty() && sent.contains("Server") && !sent.contains(key) && !sent.contains("MIIE"));
}
