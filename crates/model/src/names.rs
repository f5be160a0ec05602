//! What a model's name tells of it.

/// Parts of the names of models that think before they answer unless told not to.
const THINKERS: [&str; 13] =
    ["gpt-5", "gpt-6", "gpt-oss", "o1", "o3", "o4", "gemini", "claude", "deepseek", "qwen3", "glm", "grok", "think"];
/// Parts of the names of models that are listed beside those that chat, and do something else.
#[rustfmt::skip]
const OTHER_WORK: [&str; 28] = [
    "embed", "rerank", "bge-", "minilm", "whisper", "transcribe", "tts", "orpheus", "audio", "realtime", "-live", "lyria",
    "image", "dall-e", "banana", "veo-", "sora", "moderation", "guard", "robotics", "computer-use", "deep-research",
    "-search", "compound", "davinci", "babbage", "turbo-instruct", "aqa",
];

pub fn thinks(name: &str) -> bool {
    has_any(name, &THINKERS) && !has_any(name, &["instruct"])
}

pub fn may_chat(name: &str) -> bool {
    !has_any(name, &OTHER_WORK)
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    let name = name.to_lowercase();
    parts.iter().any(|part| name.contains(part))
}

/// What stays from one version to the next: `gemini-pro-latest` and `gemini-3.1-pro-preview` are of one family.
pub fn family(name: &str) -> Vec<&str> {
    name.split(['-', '.']).filter(|word| numeral(word).is_none() && !["latest", "preview"].contains(word)).collect()
}

/// The numbers in a name, up to its date.
pub fn version(name: &str) -> Vec<u32> {
    name.split(['-', '.']).filter_map(numeral).take_while(|number| *number < 100).collect()
}

fn numeral(word: &str) -> Option<u32> {
    word.trim_start_matches('v').parse().ok()
}

/// The size that a model's name states, as in `qwen3:1.7b`, `SmolLM2-135M` or `gemma3n:e2b`.
pub fn billions(name: &str) -> Option<f64> {
    let size = |word: &str| match word.trim_start_matches('e').strip_suffix('b') {
        Some(billions) => billions.parse::<f64>().ok(),
        // `1m` is a context length.
        None => word.strip_suffix('m')?.parse::<f64>().ok().filter(|millions| *millions >= 50.0).map(|m| m / 1000.0),
    };
    name.to_lowercase().trim_end_matches(".gguf").split(['/', ':', '-', '_', ' ']).filter_map(size).reduce(f64::max)
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_are_read_from_names() {
        for (name, size) in [
            ("ollama/qwen3:1.7b", Some(1.7)),
            ("x/SmolLM2-135M-Instruct", Some(0.135)),
            ("x/Qwen3-30B-A3B", Some(30.0)),
            ("ollama/gemma3n:e2b", Some(2.0)),
            ("x/Qwen2.5-14B-Instruct-1M", Some(14.0)),
            ("x/llama-3.2-1b.gguf", Some(1.0)),
            ("ollama/mixtral:8x7b", None),
            ("openai/gpt-4o-mini", None),
        ] {
            assert_eq!(super::billions(name), size, "{name}");
        }
    }
}
