//! Recall by meaning on the real default models, fetched as a user's are.

use crab_infer::{Encoder, EncoderFiles, Kernel};
use crab_model::builtin::{EMBEDDERS, Hub, RERANKERS};

use crate::support::Home;

const NOTES: [&str; 5] = [
    "Mi madre toma un anticoagulante.",
    "The owner's son Tomé is allergic to hazelnuts.",
    "Der Ersatzschlüssel liegt beim Nachbarn.",
    "The boiler was serviced in March.",
    "The owner plays tennis on Thursdays.",
];

fn home(jobs: &str) -> Home {
    let home = Home::with_config(jobs);
    NOTES.iter().for_each(|note| drop(home.run(&["memory", "add", note]).ok()));
    home.start_with_hub(&["memory", "reindex"]).wait().ok();
    home
}

fn first_recalled(home: &Home, message: &str) -> Option<String> {
    let shown = home.start_with_hub(&["context", message, "--json"]).wait().json();
    assert!(!shown["meaning"].to_string().contains("not used"), "{}", shown["meaning"]);
    shown["recalled"][0]["text"].as_str().map(String::from)
}

#[test]
#[ignore = "needs the models from Hugging Face; run by scripts/test-real.sh"]
fn they_recall_across_languages_with_either_reranker_and_read_text_as_their_own_tokenizers_do() {
    for reranker in ["builtin".into(), format!("builtin/{}", RERANKERS[1])] {
        let home = home(&format!("jobs: {{ embed: builtin, rerank: {reranker} }}"));
        for (message, note) in [
            ("Can my mum take ibuprofen?", Some(NOTES[0])),
            ("Can the kids have Nutella?", Some(NOTES[1])),
            ("Who has our spare key?", Some(NOTES[2])),
            ("What is the capital of Mongolia?", None),
        ] {
            assert_eq!(first_recalled(&home, message).as_deref(), note, "{message} with {reranker}");
        }
    }

    let hub = Hub::from_environment();
    let embedder = EMBEDDERS.iter().find_map(|name| hub.snapshot(name));
    for folder in [embedder, hub.snapshot(RERANKERS[1])].map(Option::unwrap) {
        let [config, tokenizer, weights] = ["config.json", "tokenizer.json", "model.safetensors"]
            .map(|name| folder.join(name).canonicalize().unwrap());
        let own = tokenizers::Tokenizer::from_file(&tokenizer).unwrap();
        let files = EncoderFiles { config, tokenizer, weights, pooling: None };
        let encoder = Encoder::load(&files, &hub.assets, Kernel::fastest()).unwrap();
        let pair = ("¿Ana's 1234 pães—à 08:30?", "Straße…\n\t Привет 日本語のテキスト I'LL   go");
        let ours = Vec::from_iter(encoder.tokens(pair.0, Some(pair.1)).into_iter().map(|(token, _)| token));
        assert_eq!(ours, own.encode(pair, true).unwrap().get_ids());
    }
}
