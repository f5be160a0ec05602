//! The providers that need no entry under `providers`, and what is peculiar to each.

use serde::Deserialize;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderKind {
    OpenAi,
    /// OpenAI's `/responses`.
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    /// No wire at all, but a program on this machine.
    Command,
}

/// What a vendor adds to `/chat/completions`, chiefly to control reasoning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Plain,
    OpenRouter,
    DeepSeek,
    /// The server passes a switch to the model's chat template.
    Template,
}

#[derive(Debug)]
pub struct Vendor {
    pub name: &'static str,
    pub kind: ProviderKind,
    pub dialect: Dialect,
    pub url: &'static str,
    /// Where its key usually is. The first that is set is used.
    pub key_variables: &'static [&'static str],
    /// Assumed for a model whose `context` is not configured.
    pub context: usize,
    /// Whether it can hold an answer to a schema. If not, the schema goes in the prompt.
    pub schemas: bool,
    pub refused_keywords: &'static [&'static str],
    /// What cached input costs beside other input, where the owner's `price` does not say.
    pub cached_share: f64,
    /// Whether its answers may say what they cost.
    pub reports_cost: bool,
    /// Ends the names of the models that it passes on to servers elsewhere, which ignore schemas.
    pub(super) relayed_suffix: Option<&'static str>,
    /// Models that think even when told not to.
    pub(super) thinkers: &'static [&'static str],
    /// What to propose for chat and for the cheap jobs. Each name stands for its other versions too.
    pub strong: &'static [&'static str],
    pub cheap: &'static [&'static str],
    /// Where the environment says that it is.
    pub(super) host: fn() -> Option<String>,
}

impl Vendor {
    pub fn relays(&self, model: &str) -> bool {
        self.relayed_suffix.is_some_and(|suffix| model.ends_with(suffix))
    }

    pub fn always_thinks(&self, model: &str) -> bool {
        self.thinkers.contains(&model)
    }
}

/// Any server that speaks `/chat/completions`.
pub const GENERIC: Vendor = Vendor {
    name: "",
    kind: ProviderKind::OpenAi,
    dialect: Dialect::Plain,
    url: "",
    key_variables: &[],
    context: 32_768,
    schemas: true,
    refused_keywords: &[],
    cached_share: 1.0,
    reports_cost: true,
    relayed_suffix: None,
    thinkers: &[],
    strong: &[],
    cheap: &[],
    host: || None,
};

pub const RESPONSES: Vendor = Vendor { kind: ProviderKind::Responses, refused_keywords: LENGTHS, ..GENERIC };

const LENGTHS: &[&str] = &["minLength", "maxLength"];
const BOUNDS: &[&str] = &["minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum", "uniqueItems"];
const HOSTED: Vendor = Vendor { context: 128_000, refused_keywords: BOUNDS, ..GENERIC };

/// The first row of each kind is the vendor whose format it is.
#[rustfmt::skip]
pub const VENDORS: &[Vendor] = &[
    Vendor { name: "openai", url: "https://api.openai.com/v1", key_variables: &["OPENAI_API_KEY"],
             strong: &["gpt-6.2-sol", "gpt-5.6"], cheap: &["gpt-6-luna", "gpt-5.4-mini"],
             refused_keywords: LENGTHS, ..HOSTED },
    Vendor { name: "anthropic", url: "https://api.anthropic.com", key_variables: &["ANTHROPIC_API_KEY"],
             strong: &["claude-opus-5-5", "claude-sonnet-5-5"], cheap: &["claude-haiku-5-5"],
             kind: ProviderKind::Anthropic, context: 200_000, cached_share: 0.1, ..HOSTED },
    // A free key has no quota for Pro.
    Vendor { name: "gemini", url: "https://generativelanguage.googleapis.com", kind: ProviderKind::Gemini,
             strong: &["gemini-flash-latest", "gemini-pro-latest"], cheap: &["gemini-flash-lite-latest"],
             key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"], context: 200_000, ..HOSTED },
    Vendor { name: "ollama", url: "http://127.0.0.1:11434", kind: ProviderKind::Ollama, context: 8192,
             thinkers: &["qwen3:4b", "qwen3:30b", "qwen3:235b"],
             reports_cost: false, relayed_suffix: Some("cloud"), host: ollama_host, ..GENERIC },
    Vendor { name: "openrouter", url: "https://openrouter.ai/api/v1", key_variables: &["OPENROUTER_API_KEY"],
             strong: &["anthropic/claude-opus-5.5", "openai/gpt-6.2-sol"],
             cheap: &["anthropic/claude-haiku-5.5", "openai/gpt-6-luna"], dialect: Dialect::OpenRouter, ..HOSTED },
    Vendor { name: "deepseek", url: "https://api.deepseek.com", key_variables: &["DEEPSEEK_API_KEY"],
             strong: &["deepseek-v4-pro"], cheap: &["deepseek-flash"], dialect: Dialect::DeepSeek,
             schemas: false, ..HOSTED },
    Vendor { name: "groq", url: "https://api.groq.com/openai/v1", key_variables: &["GROQ_API_KEY"],
             strong: &["openai/gpt-oss-120b"], cheap: &["openai/gpt-oss-20b"], ..HOSTED },
    Vendor { name: "llama-server", url: "http://127.0.0.1:8080/v1", dialect: Dialect::Template, ..GENERIC },
    Vendor { name: "vllm", url: "http://127.0.0.1:8000/v1", dialect: Dialect::Template, ..GENERIC },
];

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// `OLLAMA_HOST`, in which Ollama lets the scheme, the host and the port be left out.
fn ollama_host() -> Option<String> {
    let typed = variable("OLLAMA_HOST")?.replace("0.0.0.0", "127.0.0.1");
    Some(match typed.rsplit_once(':') {
        _ if typed.contains("://") => typed,
        Some(("", port)) => format!("http://127.0.0.1:{port}"),
        Some((_, port)) if port.parse::<u16>().is_ok() => format!("http://{typed}"),
        _ => format!("http://{typed}:11434"),
    })
}
