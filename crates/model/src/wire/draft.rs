//! An answer as far as it has come.

use crab_store::session::ToolCall;
use serde_json::{Map, Value};

use super::json::text;
use crate::{ModelError, Reply, Trouble, Usage, text_calls};

#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub calls: Vec<DraftCall>,
    /// What the format wants back with this message.
    pub reasoning: Map<String, Value>,
    pub usage: Usage,
    /// Nothing more will come.
    pub last: bool,
    /// The model has said why it stopped.
    pub stopped: bool,
    /// It is Ollama's imitation of OpenAI that answers.
    pub is_from_ollama: bool,
    cut_off: bool,
    failure: Option<ModelError>,
}

#[derive(Default)]
pub struct DraftCall {
    /// Tells the fragments of parallel calls apart.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl DraftCall {
    pub fn whole(id: &Value, name: &Value, arguments: &Value) -> Self {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
        Self { index: None, id: text(id).into(), name: text(name).into(), arguments }
    }
}

impl Draft {
    /// Takes any format's reason for stopping, if the event has one.
    pub fn stop(&mut self, reason: &Value) {
        match text(reason).to_lowercase().as_str() {
            "" => return,
            "length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded" => self.cut_off = true,
            why @ ("refusal" | "content_filter" | "safety" | "recitation" | "prohibited_content" | "blocklist"
            | "spii") => self.decline(why),
            why @ "insufficient_system_resource" => self.break_off(Trouble::Outage, why),
            why @ ("error" | "abort" | "other") => self.break_off(Trouble::Breakdown, why),
            why @ "malformed_function_call" => self.break_off(Trouble::Blunder, why),
            _ => {}
        }
        self.stopped = true;
    }

    fn break_off(&mut self, trouble: Trouble, why: &str) {
        self.failure = Some(trouble.error(format!("its answer broke off ({why})")));
    }

    pub fn decline(&mut self, why: &str) {
        self.failure = Some(ModelError::Rejected(format!("it declined to answer ({why})")));
        self.stopped = true;
    }

    pub fn is_blank(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty() && self.reasoning.is_empty()
    }

    /// A list within `reasoning`.
    pub fn kept(&mut self, name: &str) -> &mut Vec<Value> {
        let list = self.reasoning.entry(name).or_insert(Value::Array(Vec::new()));
        list.as_array_mut().expect("a format keeps one kind of value under a name")
    }

    /// `failure` is what ended the stream early.
    pub fn finish(self, failure: Option<ModelError>) -> Reply {
        let call =
            |DraftCall { id, name, arguments, .. }| ToolCall { id, name, arguments: text_calls::arguments(&arguments) };
        Reply {
            text: self.text,
            calls: self.calls.into_iter().filter(|call| !call.name.is_empty()).map(call).collect(),
            reasoning: (!self.reasoning.is_empty()).then_some(self.reasoning.into()),
            cut_off: self.cut_off,
            sureness: None,
            usage: self.usage,
            failure: failure.or(self.failure),
        }
    }
}
