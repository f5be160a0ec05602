//! The providers that need no entry under `providers`, and what is peculiar to each.

use super::ProviderKind::{self, Anthropic, Gemini, Ollama, OpenAi, Responses};

#[derive(Debug)]
pub struct Vendor {
    pub name: &'static str,
    pub kind: ProviderKind,
    pub url: &'static str,
    /// Where its key usually is. The first that is set is used.
    pub key_variables: &'static [&'static str],
    /// Assumed for a model whose `context` is not configured.
    pub context: usize,
    /// Whether it can hold an answer to a schema. If not, the schema goes in the prompt.
    pub schemas: bool,
    pub refused_keywords: &'static [&'static str],
}

/// Any server that speaks `/chat/completions`.
pub const GENERIC: Vendor = Vendor {
    name: "",
    kind: OpenAi,
    url: "",
    key_variables: &[],
    context: 32_768,
    schemas: true,
    refused_keywords: &[],
};

pub const RESPONSES: Vendor = Vendor { kind: Responses, refused_keywords: LENGTHS, ..GENERIC };

const LENGTHS: &[&str] = &["minLength", "maxLength"];
const BOUNDS: &[&str] = &["minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum", "uniqueItems"];
const HOSTED: Vendor = Vendor { context: 128_000, refused_keywords: BOUNDS, ..GENERIC };

/// The first row of each kind is the vendor whose format it is.
#[rustfmt::skip]
pub const VENDORS: [Vendor; 9] = [
    Vendor { name: "openai", url: "https://api.openai.com/v1", key_variables: &["OPENAI_API_KEY"],
             refused_keywords: LENGTHS, ..HOSTED },
    Vendor { name: "anthropic", url: "https://api.anthropic.com", key_variables: &["ANTHROPIC_API_KEY"],
             kind: Anthropic, context: 200_000, ..HOSTED },
    Vendor { name: "gemini", url: "https://generativelanguage.googleapis.com",
             key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"], kind: Gemini, context: 200_000, ..HOSTED },
    Vendor { name: "ollama", url: "http://127.0.0.1:11434", kind: Ollama, context: 8192, ..GENERIC },
    Vendor { name: "openrouter", url: "https://openrouter.ai/api/v1", key_variables: &["OPENROUTER_API_KEY"],
             ..HOSTED },
    Vendor { name: "deepseek", url: "https://api.deepseek.com", key_variables: &["DEEPSEEK_API_KEY"],
             schemas: false, ..HOSTED },
    Vendor { name: "groq", url: "https://api.groq.com/openai/v1", key_variables: &["GROQ_API_KEY"], ..HOSTED },
    Vendor { name: "llama-server", url: "http://127.0.0.1:8080/v1", ..GENERIC },
    Vendor { name: "vllm", url: "http://127.0.0.1:8000/v1", ..GENERIC },
];
