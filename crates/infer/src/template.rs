//! A conversation as tokens, laid out by the model's own Jinja template.
//!
//! The template is given a numbered blank in place of each message's text, and the blanks are filled after its
//! special tokens have been found. So no text can become a special token, or work a switch such as `/think`.

use anyhow::{Context, Result, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use regex::Regex;
use serde_json::json;

use crate::{Gguf, Message, Role, Vocabulary};

pub const MISSING: &str = "it has no chat template; choose a model that was trained to chat";
/// What templates get for today's date. A real one would change the start of every prompt each day.
const TODAY: &str = "given with each message";
/// On both sides of a blank's number. Unicode sets it aside for a program's own use.
const BLANK: char = '\u{fdd0}';

pub struct Template {
    jinja: Environment<'static>,
    /// The token that every prompt opens with, whether or not the template writes it.
    start: Option<u32>,
}

pub struct Prompt {
    pub tokens: Vec<u32>,
    /// How many of them come before the text of the first message that is not fixed.
    pub fixed: usize,
}

impl Template {
    pub fn load(file: &Gguf) -> Result<Self> {
        let source = file.text("tokenizer.chat_template").ok().context(MISSING)?;
        // The tag only marks what a model is trained on.
        let source = Regex::new(r"(\{%-?\s*(?:end)?)generation\b")?.replace_all(source, "${1}with");
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("strftime_now", |_: &str| TODAY);
        jinja.add_function("raise_exception", |cause: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, cause))
        });
        jinja.add_template_owned("chat", source.into_owned()).context("its chat template is not understood")?;
        let tokens = file.texts("tokenizer.ggml.tokens")?;
        let id = |name| file.count(&format!("tokenizer.ggml.{name}_id")).ok().filter(|&id| id < tokens.len());
        for name in ["bos_token", "eos_token"] {
            jinja.add_global(name, id(name).map_or("", |id| tokens[id]).to_owned());
        }
        let adds_start = file.value("tokenizer.ggml.add_bos_token").is_ok_and(|it| it.to_bool().unwrap_or(false));
        Ok(Self { jinja, start: id("bos_token").filter(|_| adds_start).map(|id| id as u32) })
    }

    /// The first `fixed` messages are those that other prompts will open with too.
    pub fn prompt(&self, messages: &[Message], fixed: usize, vocabulary: &Vocabulary) -> Result<Prompt> {
        let layout = self.lay_out(messages)?;
        let mut special: Vec<_> = vocabulary.special().iter().filter(|(name, _)| layout.contains(*name)).collect();
        special.retain(|(name, _)| !name.is_empty());
        let (mut tokens, mut run, mut opening) = (Vec::new(), String::new(), None);
        for (index, mut piece) in layout.split(BLANK).enumerate() {
            if index % 2 == 1 {
                let number = piece.parse().ok().filter(|&number| number < messages.len());
                let number: usize = number.context("the model's chat template takes messages apart")?;
                if number >= fixed {
                    opening.get_or_insert(tokens.len());
                }
                run += messages[number].text.trim();
                continue;
            }
            // The earliest, and of those the longest.
            let find = |piece: &str| {
                let found = special.iter().filter_map(|(name, token)| Some((piece.find(*name)?, name.len(), **token)));
                found.min_by_key(|&(at, length, _)| (at, usize::MAX - length))
            };
            while let Some((at, length, token)) = find(piece) {
                run += piece.split_at(at).0;
                tokens.extend(vocabulary.encode(&std::mem::take(&mut run)).into_iter().chain([token]));
                piece = piece.split_at(at + length).1;
            }
            run += piece;
        }
        tokens.extend(vocabulary.encode(&run));
        let start = Vec::from_iter(self.start.filter(|start| tokens.first() != Some(start)));
        ensure!(!tokens.is_empty(), "the model's chat template writes nothing");
        let fixed = start.len() + opening.unwrap_or(tokens.len() - 1);
        Ok(Prompt { tokens: [start, tokens].concat(), fixed })
    }

    fn lay_out(&self, messages: &[Message]) -> Result<String> {
        let blanked = messages.iter().enumerate().map(|(number, Message { role, text })| {
            // The space around a text stays in sight, since templates differ in what they trim.
            let blank = format!("{BLANK}{number}{BLANK}");
            let content = if text.trim().is_empty() { text.clone() } else { text.replacen(text.trim(), &blank, 1) };
            let role = match role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
            };
            json!({"role": role, "content": content})
        });
        let values = json!({
            "messages": Vec::from_iter(blanked),
            "add_generation_prompt": true,
            "enable_thinking": false,
            "date_string": TODAY,
        });
        let layout = self.jinja.get_template("chat")?.render(Serde(values));
        layout.context("the model's chat template refuses the conversation")
    }
}
