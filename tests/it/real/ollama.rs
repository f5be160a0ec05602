//! The real binary against a real Ollama, through its own API and through `/v1`.
//!
//! `OLLAMA` is the program, and `OLLAMA_WEIGHTS` a folder with a SmolLM2 Instruct model as safetensors.

use std::path::{Path, PathBuf};
use std::process::Command;

use crab_model::{Message, ModelError, Request, Router};
use crab_store::clock::Clock;
use crab_store::config::{Config, Job};
use crab_store::workspace::Workspace;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Home, Running, eventually, free_port};

/// ChatML. The smallest model calls a tool only by imitation, so it is shown examples.
const MODELFILE: &str = r#"FROM ./weights
PARAMETER num_thread 1
PARAMETER stop "<|im_end|>"
TEMPLATE """<|im_start|>system
{{ .System }}<|im_end|>
{{ if .Tools }}CALLS{{ end }}
{{- range .Messages }}
{{- if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
{{ .Content }} What did you save?<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
"""
"#;

pub fn examples() -> String {
    let turn = |asked: &str, answer: &str| {
        format!("<|im_start|>user\n{asked}<|im_end|>\n<|im_start|>assistant\n{answer}<|im_end|>\n")
    };
    let chat = |asked: &str, answer: &str| {
        turn(&format!("<context>\nNow: Monday 2027-01-04 09:30\n</context>\n\n{asked}"), answer)
    };
    let call = |words: &str| {
        let call = json!({"name": "remember", "arguments": {"quote": words}});
        chat(&format!("Remember that {words}."), &format!("<tool_call>{call}</tool_call>"))
    };
    let question = chat("What is the capital of Italy?", "The capital of Italy is Rome.");
    let calls = [call("my bike is green"), question, call("I like tea"), call("my dog is called Rex")];
    calls.concat()
}

pub struct Ollama {
    server: Option<Running>,
    address: String,
    store: tempfile::TempDir,
}

impl Ollama {
    /// `context` is what the server uses unless a request can set its own.
    pub fn start(context: usize, examples: &str) -> Self {
        let mut ollama =
            Self { server: None, address: format!("127.0.0.1:{}", free_port()), store: tempfile::tempdir().unwrap() };
        // Copied, because Ollama refuses the links that a Hugging Face cache is made of.
        let weights = ollama.store.path().join("weights");
        std::fs::create_dir(&weights).unwrap();
        for file in std::fs::read_dir(std::env::var("OLLAMA_WEIGHTS").expect("OLLAMA_WEIGHTS")).unwrap().flatten() {
            std::fs::copy(file.path(), weights.join(file.file_name())).unwrap();
        }
        std::fs::write(ollama.store.path().join("Modelfile"), MODELFILE.replace("CALLS", examples)).unwrap();
        let mut serve = ollama.command(&["serve"]);
        serve.env("OLLAMA_CONTEXT_LENGTH", context.to_string());
        ollama.server = Some(Running::start(serve));
        eventually("Ollama served", || std::net::TcpStream::connect(&ollama.address).is_ok());
        Running::start(ollama.command(&["create", "smol", "--quantize", "q8_0"])).wait().ok();
        ollama
    }

    pub fn folder(&self) -> &Path {
        self.store.path()
    }

    /// The GGUF file that it has made.
    pub fn weights(&self) -> PathBuf {
        let shown = Running::start(self.command(&["show", "smol", "--modelfile"])).wait().ok().out;
        shown.lines().find_map(|line| line.strip_prefix("FROM ")).unwrap().into()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(std::env::var("OLLAMA").expect("OLLAMA"));
        command.args(arguments).current_dir(&self.store).env_clear().env("HOME", self.store.path());
        command.env("OLLAMA_HOST", &self.address).env("OLLAMA_NO_CLOUD", "1");
        command
    }

    fn home(&self, kind: &str, path: &str, model: &str) -> Home {
        Home::with_config(&format!(
            "providers: {{ real: {{ kind: {kind}, url: 'http://{}{path}' }} }}\njobs: {{ chat: m }}\n\
             models: {{ m: {{ model: real/{model}, context: 4096, max_tokens: 120, temperature: 0, tools: listed }} }}",
            self.address
        ))
    }
}

impl Drop for Ollama {
    /// Asked, not killed, so that it takes its runner along.
    fn drop(&mut self) {
        self.server.take().map(|server| server.signal(Signal::TERM));
    }
}

#[test]
#[ignore = "needs Ollama and SmolLM2's weights; run by scripts/test-real.sh"]
fn chat_a_tool_call_and_learning_work_through_each_api() {
    let ollama = Ollama::start(4096, &examples());
    for (kind, path) in [("ollama", ""), ("openai", "/v1"), ("responses", "/v1")] {
        println!("{kind}");
        let home = ollama.home(kind, path, "smol");
        let answer = home.say("Remember that my cat is called Miso.");
        assert!(!home.events("tool_result").is_empty(), "{answer}");
        assert!(home.text_of("memory").contains("my cat is called Miso") && !answer.contains("tool_call"), "{answer}");

        let answer = ollama.home(kind, path, "smol").say("What is the capital of France?");
        assert!(answer.contains("Paris"), "{answer}");

        let home = ollama.home(kind, path, "smol");
        home.reconfigure("max_tokens: 120, temperature: 0, tools: listed", "temperature: 0");
        home.reconfigure("context: 4096", "context: 4096, small: true");
        home.say("My sister Ana is allergic to peanuts.");
        home.run(&["learn"]).ok();
        // Which answers so small a model gives is chance, but each had to fit its schema.
        assert!(!home.events("steer").is_empty() || !home.events("tool_result").is_empty());
        assert!(home.events("learned").iter().any(|step| step["step"] == "distill"), "{}", home.text_of("sessions"));
        assert_eq!(home.files("journal").len(), 1);

        let usage = home.run(&["usage", "--json", "--since", "2020-01-01"]).json();
        let counted = |row: &Value| row["estimated_calls"] == 0 && row["unpriced_tokens"] == 0 && row["output"] != 0;
        assert!(usage.as_array().unwrap().iter().all(counted) && usage.to_string().contains("distill"), "{usage}");

        let missing = ollama.home(kind, path, "absent").run(&["agent", "-m", "Hello"]).exits(1).err;
        assert!(missing.contains("real/absent") && missing.contains("not found"), "{missing}");
    }
}

/// Asks after an earlier turn of twice so many tokens. The error is an overflow's.
pub fn after_long_turn(home: &Home, pairs: usize) -> Result<String, String> {
    let opened = crab_store::config::Home::open(home.path()).unwrap();
    let config = Config::load(&opened.config_path(), crab_channels::sections).unwrap();
    let workspace = Workspace::open(&home.workspace(), opened.id()).unwrap();
    let router = Router::new(&config, &opened, &workspace, &Clock::system(config.zone()), "unused".into());
    let messages = vec![Message::user("one two ".repeat(pairs)), Message::assistant("Yes."), Message::user("Hello")];
    let request = Request { messages, ..Request::default() };
    let answer = tokio::runtime::Runtime::new().unwrap().block_on(router.call(
        Job::Chat,
        None,
        &|_| Ok(request.clone()),
        &|_| {},
    ));
    answer.map(|answer| answer.value.text).map_err(|failure| match failure.error {
        ModelError::Overflow(cause) => cause,
        other => panic!("{other:?}"),
    })
}

/// A chat that outgrows a context of which crab has not been told.
pub fn outgrow_context(home: &Home, tokens: usize) {
    for part in 1..=3 {
        home.say(&format!("Here is part {part} of my story. {}", "We went up to it and on. ".repeat(80)));
    }
    assert!(!home.events("compacted").is_empty());
    let doctor = home.run(&["doctor"]).out;
    assert!(doctor.contains(&format!("keeps requests to {tokens} tokens")), "{doctor}");
}

#[test]
#[ignore = "needs Ollama and SmolLM2's weights; run by scripts/test-real.sh"]
fn a_prompt_that_is_too_long_is_never_silently_cut() {
    let ollama = Ollama::start(2048, "");
    for (kind, path) in [("ollama", ""), ("openai", "/v1")] {
        after_long_turn(&ollama.home(kind, path, "smol"), 3000).unwrap_err();
    }
    let home = ollama.home("openai", "/v1", "smol");
    home.reconfigure("context: 4096, max_tokens: 120", "max_tokens: 16");
    outgrow_context(&home, 2048);
}

#[test]
#[ignore = "needs Ollama and SmolLM2's weights; run by scripts/test-real.sh"]
fn onboarding_tries_each_model_and_refused_reasoning_is_left_out() {
    let ollama = Ollama::start(2048, &examples());
    Running::start(ollama.command(&["cp", "smol", "smol:135m"])).wait().ok();
    let home = Home::with_config("");
    let mut onboard = home.command(&["onboard", "--yes"]);
    onboard.env("OLLAMA_HOST", &ollama.address);
    let said = Running::start(onboard).wait().ok().err;
    assert!(said.contains("Chat goes to ollama/smol"), "{said}");

    for (kind, path) in [("ollama", ""), ("openai", "/v1")] {
        let home = ollama.home(kind, path, "smol");
        home.reconfigure("max_tokens: 120", "max_tokens: 16, reasoning: high");
        let doctor = home.run(&["doctor"]).out;
        assert!(
            doctor.contains("answers; since its provider refuses otherwise, crab leaves out reasoning"),
            "{doctor}"
        );
    }
}
