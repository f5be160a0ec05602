//! The engine beside llama.cpp, on the same generated files. `LLAMA_SERVER` is its server.
//!
//! `LLAMA_FILES` may name other GGUF files to compare as well, separated as in `PATH`.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use candle_core::quantized::GgmlDType;
use crab_infer::{Gguf, Kernel, Message, Network, Role, Template, Vocabulary};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::builtin::tiny::Tiny;

const TEXTS: [&str; 3] = [
    "hello, Ana's 1234 cafés (all) at 08:30!\n\n\t  日本語 🦀 I'LL   go",
    "it'sa IT'SA a  a   a !\n\n \n  1234567 x\r\n\u{a0}\u{a0}y   ",
    "  fn main() { println!(\"{}\", 3.14); } // ½ ٣ Привет",
];
/// Both round their inputs to eight bits, and differently. This is for the mean over the likeliest tokens.
const TOLERANCE: f64 = 0.03;

struct Server {
    _child: Child,
    address: String,
}

impl Server {
    async fn start(weights: &Path) -> Self {
        crab_store::net::install_tls();
        let port = crate::support::free_port().to_string();
        let mut command = Command::new(std::env::var("LLAMA_SERVER").expect("set LLAMA_SERVER"));
        command.args(["--host", "127.0.0.1", "--port", &port, "--jinja", "-c", "1024", "-ngl", "0", "-m"]).arg(weights);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let address = format!("http://127.0.0.1:{port}");
        while !reqwest::get(format!("{address}/health")).await.is_ok_and(|answer| answer.status().is_success()) {
            assert!(child.try_wait().unwrap().is_none(), "llama.cpp cannot load {}", weights.display());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Self { _child: child, address }
    }

    async fn post(&self, route: &str, body: Value) -> Value {
        let answer = reqwest::Client::new().post(format!("{}/{route}", self.address)).json(&body).send().await.unwrap();
        assert!(answer.status().is_success(), "{route}: {:?}", answer.text().await);
        answer.json().await.unwrap()
    }
}

async fn compare(weights: &Path, tolerance: f64) {
    let (server, file) = (Server::start(weights).await, Gguf::open(weights).unwrap());
    let vocabulary = Vocabulary::load(&file).unwrap();
    for text in TEXTS {
        let theirs = server.post("tokenize", json!({"content": text})).await;
        assert_eq!(json!(vocabulary.encode(text)), theirs["tokens"], "{text:?}");
    }

    let turns = [
        (Role::System, "system", "Be brief.\n"),
        (Role::User, "user", TEXTS[0]),
        (Role::Assistant, "assistant", "Noted."),
        (Role::User, "user", TEXTS[2]),
        (Role::User, "user", "And now?"),
    ];
    let messages = turns.map(|(role, _, text)| Message { role, text: text.into() });
    let tokens = Template::load(&file).unwrap().prompt(&messages, 0, &vocabulary).unwrap().tokens;
    let day = "given with each message";
    let chat = json!({
        "messages": turns.map(|(_, role, text)| json!({"role": role, "content": text})),
        "chat_template_kwargs": {"enable_thinking": false, "day": day, "date_string": day},
    });
    let prompt = server.post("apply-template", chat).await["prompt"].as_str().unwrap().to_owned();
    let prompt = regex::Regex::new(r"\d\d \w+ 20\d\d").unwrap().replace(&prompt, day);
    let theirs = server.post("tokenize", json!({"content": prompt, "add_special": true})).await;
    assert_eq!(json!(tokens), theirs["tokens"], "{prompt}");

    let network = Network::load(&file, Kernel::fastest()).unwrap();
    for tokens in [&tokens[..], &tokens[..tokens.len() / 2]] {
        let logits = network.read(tokens, 1, &mut network.cache(), &false.into()).unwrap().remove(0);
        // Held to one letter, since half a character would be reported without its probabilities.
        let task = json!({"prompt": tokens, "n_predict": 1, "n_probs": 20, "grammar": "root ::= \"a\""});
        let answer = server.post("completion", task).await;
        let likeliest = answer["completion_probabilities"][0]["top_logprobs"].as_array().unwrap();
        let gap = |it: &Value| f64::from(logits[it["id"].as_u64().unwrap() as usize]) - it["logprob"].as_f64().unwrap();
        // Logits and log-probabilities differ by a constant.
        let constant = likeliest.iter().map(gap).sum::<f64>() / 20.0;
        let off = likeliest.iter().map(|it| (gap(it) - constant).abs()).sum::<f64>() / 20.0;
        println!("{}: off by {off:.3} after {} tokens", weights.display(), tokens.len());
        assert!(likeliest.len() == 20 && off < tolerance);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs llama.cpp; run by scripts/test-real.sh"]
async fn tokens_prompts_and_probabilities_are_those_of_llama_cpp() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    Tiny::qwen().roughened().write_gguf(&path("qwen3.gguf"), GgmlDType::Q4K);
    compare(&path("qwen3.gguf"), TOLERANCE).await;
    for (name, tiny) in [("qwen3", Tiny::qwen()), ("llama3", Tiny::llama().untied()), ("smollm3", Tiny::smollm3())] {
        compare(&tiny.converted(&path(name)), TOLERANCE).await;
    }
    for weights in std::env::var_os("LLAMA_FILES").iter().flat_map(std::env::split_paths) {
        // Rounding adds up over the many layers of a real model.
        compare(&weights, 10.0 * TOLERANCE).await;
    }
}
