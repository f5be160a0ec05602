//! The real binary against llama.cpp's server, which `LLAMA_SERVER` names. Ollama converts the weights for it.

use std::process::Command;

use serde_json::json;

use super::ollama::{Ollama, after_long_turn, examples, outgrow_context};
use crate::support::{Home, Running, eventually, free_port};

/// ChatML with calls as Hermes writes them, from which the server works out how to parse one.
const TEMPLATE: &str = r#"{% if tools %}EXAMPLES{% endif %}
{%- for message in messages if message.role != "system" %}<|im_start|>{{ "assistant" if message.role == "assistant" else "user" }}
{{ message.content or "" }}{{ " What did you save?" if message.role == "tool" else "" }}
{%- for call in message.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"#;

struct Server {
    _process: Running,
    _files: Ollama,
    url: String,
}

impl Server {
    fn start(context: &str, examples: &str) -> Self {
        let (files, port) = (Ollama::start(4096, ""), free_port().to_string());
        let template = files.folder().join("template.jinja");
        std::fs::write(&template, TEMPLATE.replace("EXAMPLES", &format!("{{{{ {} }}}}", json!(examples)))).unwrap();
        let mut command = Command::new(std::env::var("LLAMA_SERVER").expect("LLAMA_SERVER"));
        command.args([
            "--host",
            "127.0.0.1",
            "--port",
            &port,
            "-c",
            context,
            "-t",
            "1",
            "-np",
            "1",
            "--alias",
            "smol-135m",
        ]);
        command.arg("--chat-template-file").arg(template).arg("-m").arg(files.weights());
        let process = Running::start(command);
        eventually("llama-server served", || process.err().contains("server is listening"));
        Self { _process: process, _files: files, url: format!("http://127.0.0.1:{port}/v1") }
    }

    fn home(&self, kind: &str, settings: &str) -> Home {
        Home::with_config(&format!(
            "providers: {{ real: {{ kind: {kind}, url: '{}' }} }}\njobs: {{ chat: m }}\nsession: {{ max_steps: 2 }}\n\
             models: {{ m: {{ model: real/smol-135m, temperature: 0, tools: listed, {settings} }} }}",
            self.url
        ))
    }
}

#[test]
#[ignore = "needs llama.cpp, Ollama and SmolLM2's weights; run by scripts/test-real.sh"]
fn tools_schemas_and_onboarding_work() {
    let server = Server::start("4096", &examples());
    for kind in ["openai", "responses"] {
        let home = server.home(kind, "max_tokens: 60");
        home.say("Remember that my cat is called Miso.");
        // Whether so small a model quotes rightly is chance.
        let call = &home.events("assistant")[0]["calls"][0];
        assert!(call["name"] == "remember" && call["arguments"]["quote"].is_string(), "{kind}: {call}");
    }
    let home = Home::with_config(&format!("providers: {{ llama-server: {{ url: '{}' }} }}", server.url));
    let mut onboard = home.command(&["onboard", "--yes"]);
    onboard.env("OLLAMA_HOST", "127.0.0.1:1");
    let said = Running::start(onboard).wait().ok().err;
    assert!(said.contains("Chat goes to llama-server/smol-135m"), "{said}");
}

#[test]
#[ignore = "needs llama.cpp, Ollama and SmolLM2's weights; run by scripts/test-real.sh"]
fn a_context_smaller_than_assumed_is_found_and_the_chat_compacted() {
    let server = Server::start("1024", "");
    for kind in ["openai", "responses"] {
        outgrow_context(&server.home(kind, "max_tokens: 16"), 1024);
    }

    // The prompt fits, and the answer runs into the context's end.
    let home = server.home("openai", "max_tokens: 500, options: { ignore_eos: true }");
    let failure = after_long_turn(&home, 490).unwrap_err();
    assert!(failure.contains("does not fit the server's context of 1024 tokens"), "{failure}");
}
