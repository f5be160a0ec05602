//! A tool's arguments for a model that first chooses the tool, and then fills them in.

use serde_json::{Value, json};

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

    pub(super) fn any_of(shapes: impl IntoIterator<Item = Value>, known: Vec<String>) -> Self {
        Self { shapes: Vec::from_iter(shapes), known, may_decline: false }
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

/// A line of [`Form::known`], unless there is nothing to list. A marked name can be chosen, but is not shown.
pub(super) fn listed(heading: &str, names: &[String], marked: &Marked) -> Vec<String> {
    let names: Vec<&str> = names.iter().map(String::as_str).filter(|name| !marked.is_in(name)).collect();
    Vec::from_iter((!names.is_empty()).then(|| format!("{heading}: {}", names.join("; "))))
}
