//! The built-in model on the smallest real weights, fetched as a user's are.

use crab_model::builtin::{Builtin, Host, Hub};
use crab_model::{Message, Request};
use crab_store::config::NamedModel;
use serde_json::{Value, json};

use crate::builtin::{ask, say, structured};
use crate::support::Home;

const REPOSITORY: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

fn model(home: &Home) -> Builtin {
    let settings =
        NamedModel { model: format!("builtin/{REPOSITORY}"), temperature: Some(0.0), ..NamedModel::default() };
    let home = crab_store::config::Home::open(home.path()).unwrap();
    Builtin::on(&settings, Host::here(env!("CARGO_BIN_EXE_crab").as_ref(), &home))
}

/// One test, because the child process is shared and ends with the runtime that started it.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SmolLM2-135M from Hugging Face; run by scripts/test-real.sh"]
async fn smollm2_chats_keeps_to_a_schema_and_reads_text_as_its_own_tokenizer_does() {
    let home = Home::with_config("");
    let model = model(&home);
    let mut chat = Request { system: "You are crab.".into(), ..say("What is the capital of Portugal?") };
    let first = ask(&model, &chat).await;
    assert!(first.text.contains("Lisbon") && !first.cut_off, "{first:?}");
    chat.messages.extend([Message::assistant(first.text), Message::user("What is the capital of France?")]);
    let second = ask(&model, &chat).await;
    assert!(second.text.contains("Paris"), "{second:?}");
    assert!(second.usage.cached >= first.usage.input + first.usage.output, "{second:?}");

    let properties = json!({"capital": {"enum": ["Madrid", "Paris", "Rome"]}, "note": {"type": ["string", "null"], "maxLength": 20}});
    let schema = json!({"type": "object", "properties": properties, "required": ["capital", "note"], "additionalProperties": false});
    let reply = ask(&model, &structured("What is the capital of France? Answer in JSON.", schema)).await;
    assert_eq!(serde_json::from_str::<Value>(&reply.text).unwrap()["capital"], "Paris");

    let folder = Hub::from_environment().snapshot(REPOSITORY).unwrap();
    let own = tokenizers::Tokenizer::from_file(folder.join("tokenizer.json")).unwrap();
    let text = "Ana's 1234 pães—à 08:30!\n\n\t  日本語 🦀 I'LL   go";
    let prompt =
        format!("<|im_start|>system\nHi<|im_end|>\n<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n");
    let usage = ask(&model, &Request { system: "Hi".into(), max_tokens: Some(1), ..say(text) }).await.usage;
    assert_eq!(usage.input as usize, own.encode(prompt, false).unwrap().len());
}

#[test]
#[ignore = "needs SmolLM2-135M from Hugging Face; run by scripts/test-real.sh"]
fn the_main_job_runs_on_it() {
    let home = Home::with_config(&format!(
        "models: {{ m: {{ model: builtin/{REPOSITORY} }} }}\njobs: {{ chat: m, embed: off, rerank: off }}"
    ));
    let mut chat = home.start_with_hub(&["agent"]);
    chat.type_in("My sister Ana is allergic to peanuts.\n");
    assert!(!chat.wait().ok().out.trim().is_empty());
    // So small a model shows only that every step runs. `benches/understanding` measures what a model makes of them.
    assert!(home.text_of("journal").contains("<!-- session: "));
    assert!(
        home.events("learned").iter().any(|step| step["step"] == "distill") && home.files("sessions/open").is_empty()
    );
    assert!(home.run(&["context", "What is my sister allergic to?"]).ok().out.contains("peanuts"));
}
