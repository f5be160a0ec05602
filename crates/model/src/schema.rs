//! JSON schemas in the plain dialect that every vendor takes.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

/// The schema of `T`, with no references. `Option` fields may be left out.
pub fn schema_for<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    visit(&mut schema, &|node| {
        node.retain(|keyword, _| !["$schema", "title", "format", "default"].contains(&keyword.as_str()));
        if let Some(only) = node.shift_remove("const") {
            node.insert("enum".into(), json!([only]));
        }
        if let Some(choices) = node.shift_remove("oneOf") {
            node.insert("anyOf".into(), choices);
        }
        if node.get("type").is_some_and(|kind| kind == "object") {
            node.entry("properties").or_insert(json!({}));
        }
        if node.contains_key("properties") {
            node.entry("additionalProperties").or_insert(false.into());
        }
    });
    schema
}

/// An object with all of these properties, in this order.
pub fn object(properties: Value) -> Value {
    let mut schema = json!({"type": "object", "properties": properties});
    make_strict(&mut schema);
    schema
}

/// A choice among texts, of which there must be some.
pub fn one_of<T: Into<String>>(choices: impl IntoIterator<Item = T>) -> Value {
    let mut distinct: Vec<String> = Vec::new();
    for choice in choices.into_iter().map(Into::into) {
        if !distinct.contains(&choice) {
            distinct.push(choice);
        }
    }
    json!({"type": "string", "enum": distinct})
}

pub fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}

/// A text made only of the words of `said`. Left free, a small model slips into the language of its last example.
pub fn words_of(said: &str) -> Value {
    let words = said.split_whitespace().map(|word| word.trim_matches(|it: char| ".,;:!?¿¡()".contains(it)));
    // A script without spaces has no words to keep to. Not every server can match what JSON escapes.
    let is_unspaced = said.chars().any(|it| {
        it.is_alphabetic() && it >= '\u{e00}' && it.len_utf8() > 2 && !it.is_lowercase() && !it.is_uppercase()
    });
    let words = words
        .flat_map(|word| word.split(['"', '\\']))
        .filter(|word| !word.is_empty() && !word.contains(char::is_control));
    let escaped = |it: char| if "^$.|?*+()[]{}".contains(it) { format!("\\{it}") } else { it.into() };
    let words: std::collections::BTreeSet<String> = words.map(|word| word.chars().map(escaped).collect()).collect();
    let word = format!("({})", Vec::from_iter(words).join("|"));
    match is_unspaced || word == "()" {
        true => json!({"type": "string", "minLength": 1}),
        false => json!({"type": "string", "pattern": format!("^{word}( {word}){{0,40}}$")}),
    }
}

/// Every property is required and no other allowed. An `Option` is given as null.
pub(super) fn make_strict(schema: &mut Value) {
    visit(schema, &|node| {
        if let Some(Value::Object(properties)) = node.get("properties") {
            node.insert("required".into(), properties.keys().cloned().collect());
            node.insert("additionalProperties".into(), false.into());
        }
    });
}

/// Moves keywords that a vendor refuses into the description, where its model still reads them.
pub(super) fn demote(schema: &mut Value, keywords: &[&str]) {
    visit(schema, &|node| {
        for keyword in keywords {
            if let Some(value) = node.shift_remove(*keyword) {
                let before = node.get("description").and_then(Value::as_str).unwrap_or_default();
                node.insert("description".into(), format!("{before} ({keyword}: {value})").trim_start().into());
            }
        }
    });
}

/// Goes only where schemas are, so that a property named `title` is not taken for the keyword.
fn visit(schema: &mut Value, change: &dyn Fn(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    change(node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(named)) => named.values_mut().for_each(|inner| visit(inner, change)),
            ("anyOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                all.iter_mut().for_each(|inner| visit(inner, change));
            }
            ("items" | "additionalProperties", inner) => visit(inner, change),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Book {
        title: String,
        #[schemars(length(max = 2))]
        chapters: Vec<Chapter>,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Chapter {
        format: Option<i32>,
    }

    #[test]
    fn properties_named_like_keywords_survive_in_order() {
        let mut schema = schema_for::<Book>();
        assert_eq!(schema["properties"]["chapters"]["items"].get("required"), None);
        make_strict(&mut schema);
        demote(&mut schema, &["maxItems"]);
        let chapter = json!({"type": "object", "properties": {"format": {"type": ["integer", "null"]}},
            "additionalProperties": false, "required": ["format"]});
        let chapters = json!({"type": "array", "items": chapter, "description": "(maxItems: 2)"});
        let book = json!({"type": "object", "properties": {"title": {"type": "string"}, "chapters": chapters},
            "additionalProperties": false, "required": ["title", "chapters"]});
        assert_eq!(schema, book);
    }
}
