//! Which fields of a stored type hold somebody's words.
//!
//! A field says so with `#[schemars(with = "Words")]`, or with another of the marks below, and forgetting reads the
//! marks. A string with no mark is taken for words if it has a space in it, which no id has.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

macro_rules! marks {
    ($($(#[$doc:meta])* $mark:ident,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Holds {
            $($mark,)+
        }

        $($(#[$doc])*
        pub struct $mark;

        impl JsonSchema for $mark {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($mark).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "holds": Holds::$mark })
            }
        })+
    };
}

marks! {
    /// Every string in it is somebody's words.
    Words,
    /// Paths, in which files are named after words.
    FileName,
    /// Words in a form that cannot be searched.
    Encoded,
    /// Settings and ids, which forgetting must leave as they are.
    Structure,
}

/// The marks of one stored type. The default has none.
#[derive(Default)]
pub struct Shape(Value);

/// A part of a stored value that holds words.
pub struct Content<'a> {
    pub pointer: String,
    pub holds: Holds,
    /// Empty unless it is a string.
    pub text: &'a str,
}

impl Shape {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self(settings.into_generator().into_root_schema_for::<T>().into())
    }

    /// The fields that hold words in any form, each as a whole.
    pub fn fields<'a>(&self, value: &'a Value) -> Vec<Content<'a>> {
        let mut found = Vec::new();
        // A line that is not JSON is kept as one string.
        let own = value.is_string().then_some(Holds::Words);
        walk(value, vec![&self.0], String::new(), own, false, &mut found);
        found
    }

    /// Each string that can be searched for words.
    pub fn strings<'a>(&self, value: &'a Value) -> Vec<Content<'a>> {
        let mut found = Vec::new();
        for field in self.fields(value).into_iter().filter(|field| field.holds != Holds::Encoded) {
            let inner = value.pointer(&field.pointer).unwrap_or_default();
            walk(inner, Vec::new(), field.pointer, Some(field.holds), true, &mut found);
        }
        found
    }
}

/// `schemas` are those that describe `value`, and `mark` is one that it has from the field around it.
fn walk<'a>(
    value: &'a Value,
    mut schemas: Vec<&Value>,
    pointer: String,
    mark: Option<Holds>,
    to_strings: bool,
    found: &mut Vec<Content<'a>>,
) {
    let mut at = 0;
    while let Some(&schema) = schemas.get(at) {
        let parts = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        schemas
            .extend(parts.filter(|part| part["properties"]["type"].get("const").is_none_or(|it| *it == value["type"])));
        at += 1;
    }
    let mark = mark.or_else(|| schemas.iter().find_map(|schema| Holds::deserialize(schema.get("holds")?).ok()));
    let text = value.as_str().unwrap_or_default();
    match (mark, value) {
        (Some(Holds::Structure), _) | (_, Value::Null) => {}
        (Some(holds), _) if value.is_string() || !to_strings => found.push(Content { pointer, holds, text }),
        (None, _) if text.contains(' ') => found.push(Content { pointer, holds: Holds::Words, text }),
        (_, Value::Array(items)) => {
            let inner: Vec<&Value> = schemas.iter().filter_map(|schema| schema.get("items")).collect();
            for (at, item) in items.iter().enumerate() {
                walk(item, inner.clone(), format!("{pointer}/{at}"), mark, to_strings, found);
            }
        }
        (_, Value::Object(fields)) => {
            for (name, field) in fields {
                let inner = schemas.iter().filter_map(|schema| schema["properties"].get(name)).collect();
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                walk(field, inner, pointer, mark, to_strings, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(JsonSchema)]
    #[serde(tag = "type", rename_all = "snake_case")]
    #[expect(dead_code, reason = "only its marks are read")]
    enum New {
        Dream {
            id: String,
            #[schemars(with = "Words")]
            motifs: Vec<String>,
            #[schemars(with = "Structure")]
            rule: String,
            #[schemars(with = "Encoded")]
            sealed: String,
            unmarked: String,
        },
        Other {
            motifs: String,
        },
    }

    #[test]
    fn a_new_type_is_reached_by_its_marks_alone() {
        let shape = Shape::of::<New>();
        let dream = json!({"type": "dream", "id": "sea", "motifs": ["sea"], "rule": "0 9 *", "sealed": "x", "unmarked": "the sea"});
        let pointers = |found: Vec<Content<'_>>| found.into_iter().map(|it| it.pointer).collect::<Vec<_>>();
        assert_eq!(pointers(shape.strings(&dream)), ["/motifs/0", "/unmarked"]);
        assert_eq!(pointers(shape.fields(&dream)), ["/motifs", "/sealed", "/unmarked"]);
        assert!(shape.fields(&json!({"type": "other", "motifs": "sea"})).is_empty());
    }
}
