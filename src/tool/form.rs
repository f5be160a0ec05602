//! A tool's arguments for a model that first chooses the tool, and then fills them in.

use serde_json::{Value, json};

use crate::notebook::Memory;
use crate::notebook::marked::Marked;

/// A tool's arguments, narrowed to those that can work now.
#[derive(Default)]
pub struct Form {
    /// The schemas that they may have.
    pub shapes: Vec<Value>,
    /// Lines that tell the model what there is, such as the open tasks.
    pub known: Vec<String>,
    /// The model may find that the tool does not fit after all.
    pub may_decline: bool,
}

impl Form {
    pub(super) fn of(schema: Value) -> Self {
        Self { shapes: vec![schema], ..Self::default() }
    }

    /// `names` are what there is to choose from. A marked one can be chosen, but is not shown.
    pub(super) fn any_of(shapes: Vec<Value>, memory: &Memory, heading: &str, names: &[String]) -> Self {
        let marked = Marked::read(&memory.store);
        let names: Vec<&str> = names.iter().map(String::as_str).filter(|name| !marked.is_in(name)).collect();
        let known = Vec::from_iter((!names.is_empty()).then(|| format!("{heading}: {}", names.join("; "))));
        Self { shapes, known, may_decline: false }
    }

    pub(super) fn or_none(self) -> Self {
        Self { may_decline: true, ..self }
    }
}

pub(super) fn text() -> Value {
    json!({"type": "string", "minLength": 1})
}

pub(super) fn some(item: Value) -> Value {
    json!({"type": "array", "items": item, "minItems": 1, "maxItems": 20})
}

/// The hour is given as it was said, since a small model adds twelve badly.
pub(super) fn clock() -> Value {
    json!({"type": "string", "pattern": "^(1[3-9]:[0-5][0-9]|2[0-3]:[0-5][0-9]|0:[0-5][0-9]|([1-9]|1[0-2]):[0-5][0-9] [ap]m)$"})
}
