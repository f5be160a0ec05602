//! How providers word their errors, and what each wording means.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::lessons::Lack;
use Meaning::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    RefusedKey,
    Spent,
    /// The account's plan leaves this model out.
    NoQuota,
    /// The model is gone, barred or cannot be loaded.
    Unusable,
    Flagged,
    Busy,
    Overloaded,
    /// The model's own slip, which Groq reports as a 400 and Ollama and llama-server as a 500.
    Slip,
    /// The request does not fit the context.
    Full,
    /// It is over a whole minute's allowance, so no wait helps.
    OverAllowance,
    /// Beside those two: the `most` tokens of a request.
    Holds,
    /// Beside those two: the tokens of the `prompt`, or those `asked` for with the output limit.
    Counted,
    /// The output limit is too high. It may be the `most`, or must be `under` a number.
    AnswerTooLong,
    /// The credit covers an answer of the `most` tokens.
    Affords,
    /// It names the output limit.
    Limit,
    /// It names a field that a request can do without. Here are crab's name for it, and its places in any format.
    Field(&'static str, &'static [&'static str]),
    /// What it names is not known there at all.
    Unsupported,
    /// It does not say what is wrong.
    Vague,
    Lacks(Lack),
    /// The fault is in this one schema.
    OddSchema,
}

pub const REASONING: &str = "reasoning";
pub const STORE: &str = "store";

/// Patterns for an error in lower case, where `#` is a number. Among rows of one meaning, the first that matches holds.
#[rustfmt::skip]
const WORDINGS: &[(Meaning, &str)] = &[
    (RefusedKey, "api_key_invalid|invalid_api_key|authentication_error|api key (not valid|expired)|incorrect api key"),
    (RefusedKey, "key was reported as leaked"),
    (Spent, "insufficient_quota|credit balance is too low|usage limits|spend_limit_reached|perday|insufficient balance"),
    (NoQuota, r"limit: 0\b|have a free quota|not available on the free tier"),
    (Unusable, "model_not_found|model_decommissioned|has been decommissioned|not a valid model|model not exist"),
    (Unusable, "model_terms_required|location is not supported|requires more system memory|does not support chat"),
    (Flagged, "flagged"),
    (Busy, "in_flight_budget_exhausted"),
    (Overloaded, "overloaded"),
    (Slip, "tool_use_failed|json_validate_failed|error parsing tool call|failed to parse input at pos"),

    // Most vendors, vLLM, SGLang, llama-server and Ollama.
    (Full, r"(exceed|longer than|greater than|larger than|too (long|large) for|not fit)[^.]{0,40}context"),
    (Full, "context.?(length|window|size|limit)[^.]{0,20}(exceed|overflow|is full|reached)|maximum context length"),
    (Full, "(prompt|input|conversation) (is )?too long|reduce the length of the messages|maximum (model|prompt) length"),
    // LM Studio.
    (Full, r"context (the )?overflow|context length of only|reached context length|n_keep.{0,20}n_ctx"),
    // SGLang, vLLM and TGI.
    (Full, r"exceeds (the )?maximum allowed (input )?length|max_model_len"),
    (Full, r"`inputs` (tokens \+|must have less than)"),
    // Gemini, Kimi, Cerebras, Copilot, Qwen, GLM and others.
    (Full, "input token count|exceeded model token limit|current length is # while limit|prompt token count of"),
    (Full, "range of input length|prompt exceeds max|input tokens exceed|maximum input length|configured context size"),
    (Full, "> context_window"),
    // Codex.
    (Full, "ran out of room"),
    // Groq and OpenAI.
    (OverAllowance, "request too large"),
    (Holds, r"(request too large|tokens per min).*?limit:? (?<most>#)"),
    (Holds, r"context.(length|size|window)(:| is| of)?( only)? \(?(?<most>#)"),
    (Holds, r"(n_ctx|max_model_len|max_total_tokens)\W{1,3}(?<most>#)"),
    (Holds, r"maximum (allowed |model |prompt |input )+length( is| of)? \(?(?<most>#)"),
    (Holds, r"(token limit:|limit is|limit of|tokens allowed|must be <=|should be \[1,|\d >|tokens >) \(?(?<most>#)"),
    (Holds, "(?<most>#) maximum context"),
    (Counted, r"\(itpm\).*requested (?<prompt>#)"),
    (Counted, r"(resulted in|context limit:|input_tokens:|given:) (?<prompt>#)"),
    (Counted, r"(\(|: |has |contains |passed )(?<prompt>#) (tokens )?(in the messages|in your prompt|from the input|input tokens)"),
    (Counted, r"requested:? (about |a total of |~)?(?<asked>#)( tokens|[,.;)]|$)"),

    (AnswerTooLong, r"request too large.*output tokens per min.*?limit:? (?<most>#)"),
    (AnswerTooLong, r"maxoutputtokens.* (?<under>#) \(exclusive\)"),
    (Affords, "can only afford (?<most>#)"),
    (Affords, "or fewer max_tokens"),
    (Limit, r"max.?(completion.?|output.?|new.?)?tokens|num_predict|(output|completion) (tokens|limit|length)|maximum tokens"),

    (Field(REASONING, &["/reasoning_effort", "/reasoning", "/thinking", "/think", "/output_config/effort",
                        "/generationConfig/thinkingConfig", "/chat_template_kwargs"]),
     r"\b(reasoning|think(ing)?|(reasoning_?)?effort|thinking_?(config|level|budget)|budget(_tokens)?|chat_template_kwargs)\b"),
    (Field("temperature", &["/temperature", "/generationConfig/temperature", "/options/temperature"]), "temperature"),
    (Field("stream_options", &["/stream_options"]), "stream.?options|include_usage"),
    (Field("streaming", &["/stream", "/stream_options"]), r#"verified to stream|['"`]stream['"`]|param: stream\b|streaming is not"#),
    (Field("cache marks", &["/cache_control", "/system/*/cache_control", "/messages/*/content/*/cache_control"]),
     "cache.?control|prompt caching"),
    (Field("call ids", &["/contents/*/parts/*/functionCall/id", "/contents/*/parts/*/functionResponse/id"]),
     r#"name \W*id\b|function_?(call|response)\W+id\b|\bid\b.{0,60}function.?(call|response)"#),
    (Field("phase", &["/input/*/phase"]), r"\bphase\b"),
    (Field("include", &["/include"]), r#"['"`]include['"`]|: include\b|reasoning.encrypted_content|encrypted content is not supp"#),
    (Field(STORE, &["/store"]), r#"['"`]store['"`]|: store\b"#),
    (Field("strict", &["/tools/*/strict", "/response_format/json_schema/strict", "/text/format/strict"]),
     r#"['"`.]strict\b"#),
    (Field("earlier reasoning", &["/messages/*/reasoning_content", "/messages/*/reasoning_details"]),
     "reasoning_(content|details)"),
    (Field("extra_content", &["/messages/*/tool_calls/*/extra_content"]), "extra_content"),
    // Only the owner's `options` send these. Others of those may guard privacy, and are never left out.
    (Field("top_p", &["/top_p", "/generationConfig/topP"]), r"\btop_?p\b"),
    (Field("top_k", &["/top_k", "/generationConfig/topK"]), r"\btop_?k\b"),
    (Field("min_p", &["/min_p"]), r"\bmin_p\b"),
    (Field("seed", &["/seed", "/generationConfig/seed"]), r"\bseed\b"),
    (Field("penalties", &["/frequency_penalty", "/presence_penalty", "/repetition_penalty"]), "penalty"),
    (Unsupported, "unsupported|not support|n't support|unknown|unrecogni[sz]ed|unexpected (keyword|field|param|arg|prop)"),
    (Unsupported, "extra_forbidden|not (permitted|allowed)|deprecated|instead|cannot be disabled"),
    (Vague, "request contains an invalid argument|invalid (api |request )parameter"),

    (Lacks(Lack::Tools), "not support tools|--jinja|--enable-auto-tool-choice|support tool use|calling`? is not"),
    (Lacks(Lack::Tools), "tools`? (is|are) not supported"),
    (Lacks(Lack::Schemas), "response.format|schema|output_config|output format|json mode|text.format|structured output"),
    (Lacks(Lack::Schemas), "response.?mime.?type|can handle the requested parameters|grammar"),
    (Lacks(Lack::Images), "image|multimodal|vision|content must be a string"),
    (Lacks(Lack::Replay), "different conversation|signature|`thinking`|thinking block|encrypted|of type 'reasoning'"),
    (OddSchema, "invalid (json )?schema|grammar|too complex|keyword|properties"),
];

static ROWS: LazyLock<Vec<(Meaning, Regex)>> = LazyLock::new(|| {
    let compile = |pattern: &str| RegexBuilder::new(&pattern.replace('#', r"\d+(?:,\d{3})*")).unicode(false).build();
    WORDINGS.iter().map(|(meaning, pattern)| (*meaning, compile(pattern).expect("the table is tested"))).collect()
});

/// All that a provider said of an error. It may quote a key or a prompt, so it is never shown or stored.
#[derive(Default)]
pub struct Words(String);

impl Words {
    pub fn new(said: &str) -> Self {
        Self(crab_store::text::one_line(said).to_lowercase())
    }

    pub fn mean(&self, meaning: Meaning) -> bool {
        rows(meaning).any(|row| row.is_match(self.0.as_bytes()))
    }

    /// The number of this name, in the first row of this meaning that has one.
    pub fn number(&self, meaning: Meaning, name: &str) -> Option<usize> {
        rows(meaning)
            .find_map(|row| number(str::from_utf8(row.captures(self.0.as_bytes())?.name(name)?.as_bytes()).ok()?))
    }

    /// The numbers that are no part of a name or a date.
    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        let words = self.0.split(|it: char| !it.is_ascii_alphanumeric() && !"-_,".contains(it));
        // In `[1,8192]` the comma parts two numbers.
        words.filter_map(|word| number(word.strip_prefix("1,").filter(|end| end.len() > 3).unwrap_or(word)))
    }

    /// The limit and the fields that are named, in order. What is refused is named before what to use in its place.
    pub fn named(&self) -> Vec<Meaning> {
        let rows = ROWS.iter().filter(|(meaning, _)| matches!(meaning, Limit | Field(..)));
        let found = rows.filter_map(|(meaning, row)| Some((row.find(self.0.as_bytes())?, *meaning)));
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|(place, _)| (place.start(), std::cmp::Reverse(place.end())));
        found.into_iter().map(|(_, meaning)| meaning).collect()
    }
}

/// Each field that a request can do without, and its places.
pub fn fields() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    WORDINGS
        .iter()
        .filter_map(|(meaning, _)| if let Field(name, places) = meaning { Some((*name, *places)) } else { None })
}

fn rows(meaning: Meaning) -> impl Iterator<Item = &'static Regex> {
    ROWS.iter().filter(move |(listed, _)| *listed == meaning).map(|(_, row)| row)
}

fn number(text: &str) -> Option<usize> {
    text.replace(',', "").parse().ok()
}
