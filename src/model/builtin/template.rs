//! A request as ChatML tokens, with tools in the form that each family was trained on.

use anyhow::Result;
use serde_json::json;

use super::gguf::Gguf;
use super::vocabulary::Vocabulary;
use crate::model::{Message, Request, ToolSpec};
use crate::session::ToolCall;

pub const START: &str = "<|im_start|>";
pub const END: &str = "<|im_end|>";

pub struct Template {
    /// Qwen has a token for `<tool_call>` and writes one call in each. SmolLM2 writes an array of calls.
    call_per_tag: bool,
    /// The model thinks aloud unless its turn opens with an empty thought.
    thinks: bool,
}

impl Template {
    pub fn of(file: &Gguf, vocabulary: &Vocabulary) -> Self {
        let own = file.text("tokenizer.chat_template").ok();
        Self {
            call_per_tag: vocabulary.special("<tool_call>").is_some(),
            thinks: vocabulary.special("<think>").is_some() && own.is_none_or(|own| own.contains("enable_thinking")),
        }
    }

    /// A longer conversation's tokens always start with the shorter one's, so the attention cache keeps its worth.
    pub fn lay_out(&self, request: &Request) -> Prompt {
        let mut prompt = Prompt::default();
        if !request.system.is_empty() || !request.tools.is_empty() {
            prompt.open("system").text(&request.system);
            self.offer(&request.tools, &mut prompt);
            prompt.close();
        }
        let both_results =
            |a: &Message, b: &Message| matches!((a, b), (Message::Result { .. }, Message::Result { .. }));
        for turn in request.messages.chunk_by(both_results) {
            match turn[0] {
                Message::Assistant { .. } => self.open_answer(&mut prompt),
                _ => _ = prompt.open("user"),
            }
            for (index, message) in turn.iter().enumerate() {
                prompt.text(if index > 0 { "\n" } else { "" });
                match message {
                    Message::User { text, images } => {
                        prompt.text(text).text(&"\n[An image, which you cannot see.]".repeat(images.len()));
                    }
                    Message::Assistant { text, calls, .. } => self.answer(text, calls, &mut prompt),
                    Message::Result { text, .. } => prompt.tagged("<tool_response>", text, "</tool_response>"),
                }
            }
            prompt.close();
        }
        self.open_answer(&mut prompt);
        prompt
    }

    fn offer(&self, tools: &[ToolSpec], prompt: &mut Prompt) {
        if tools.is_empty() {
            return;
        }
        let describe = |tool: &ToolSpec| {
            json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters}).to_string()
        };
        let tools: Vec<_> = tools.iter().map(describe).collect();
        let example = r#"{"name": "tool_name", "arguments": {"argument": "value"}}"#;
        if self.call_per_tag {
            prompt.text(&format!("\n\n# Tools\n\n<tools>\n{}\n</tools>\n\nTo call a tool, write:\n", tools.join("\n")));
            prompt.tagged("<tool_call>", example, "</tool_call>");
        } else {
            prompt.text(&format!(
                "\n\nYou have access to the following tools:\n<tools>[{}]</tools>\n\n\
                 Only when you need a tool, write:\n<tool_call>[{example}]</tool_call>\nOtherwise answer in plain words.",
                tools.join(", ")
            ));
        }
    }

    fn open_answer(&self, prompt: &mut Prompt) {
        prompt.open("assistant");
        if self.thinks {
            prompt.mark("<think>").text("\n\n").mark("</think>").text("\n\n");
        }
    }

    fn answer(&self, text: &str, calls: &[ToolCall], prompt: &mut Prompt) {
        prompt.text(text);
        let spell = |call: &ToolCall| format!(r#"{{"name": {}, "arguments": {}}}"#, json!(call.name), call.arguments);
        let calls: Vec<_> = calls.iter().map(spell).collect();
        if self.call_per_tag {
            for (index, call) in calls.iter().enumerate() {
                prompt.text(if index > 0 || !text.is_empty() { "\n" } else { "" });
                prompt.tagged("<tool_call>", call, "</tool_call>");
            }
        } else if !calls.is_empty() {
            prompt.text(&format!("<tool_call>[{}]</tool_call>", calls.join(", ")));
        }
    }
}

enum Piece {
    Text(String),
    /// A special token, or plain text to a model that has no such token.
    Mark(&'static str),
}

#[derive(Default)]
pub struct Prompt(Vec<Piece>);

impl Prompt {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.push(Piece::Text(text.to_owned()));
        self
    }

    fn mark(&mut self, mark: &'static str) -> &mut Self {
        self.0.push(Piece::Mark(mark));
        self
    }

    fn open(&mut self, role: &str) -> &mut Self {
        self.mark(START).text(role).text("\n")
    }

    fn close(&mut self) {
        self.mark(END).text("\n");
    }

    fn tagged(&mut self, open: &'static str, text: &str, close: &'static str) {
        self.mark(open).text("\n").text(text).text("\n").mark(close);
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|piece| if let Piece::Text(text) = piece { text.len() } else { 0 }).sum()
    }

    pub fn encode(&self, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
        let (mut tokens, mut run) = (Vec::new(), String::new());
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => run += text,
                Piece::Mark(mark) => match vocabulary.special(mark) {
                    Some(token) => {
                        tokens.extend(vocabulary.encode(&std::mem::take(&mut run))?.into_iter().chain([token]))
                    }
                    None => run += mark,
                },
            }
        }
        tokens.extend(vocabulary.encode(&run)?);
        Ok(tokens)
    }
}
