//! Reading and writing the JSON of any format. What is missing reads as empty.

use serde_json::{Value, json};

/// Lays `patch` over `target`. A null takes a field away, so formats write one for what is not set.
pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(target.shift_remove(&key)),
                    value => merge(target.entry(key).or_insert(json!({})), value),
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

/// Takes away what is at a pointer in which `*` is every item, and an object that this empties. False if nothing was there.
pub fn remove(target: &mut Value, pointer: &str) -> bool {
    let pointer = pointer.trim_start_matches('/');
    match (target, pointer.split_once('/')) {
        (Value::Array(all), Some(("*", rest))) => {
            all.iter_mut().map(|item| remove(item, rest)).filter(|it| *it).count() > 0
        }
        (Value::Object(fields), Some((key, rest))) => {
            let was_there = fields.get_mut(key).is_some_and(|inner| remove(inner, rest));
            if was_there && fields[key] == json!({}) {
                fields.shift_remove(key);
            }
            was_there
        }
        (Value::Object(fields), None) => fields.shift_remove(pointer).is_some(),
        _ => false,
    }
}

pub fn without_nulls(fields: Value) -> Value {
    let mut object = json!({});
    merge(&mut object, fields);
    object
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

/// Null for an empty list, which vendors refuse.
pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty()).into()
}

/// Adds a fragment to a string that is being streamed.
pub fn extend(whole: &mut Value, fragment: &str) {
    match whole {
        Value::String(whole) => whole.push_str(fragment),
        _ => *whole = fragment.into(),
    }
}

/// US dollars, where a provider's count of tokens comes with them.
pub fn cost(usage: &Value) -> Option<f64> {
    let told = [&usage["cost"], &usage["cost"]["total_cost"], &usage["estimated_cost"]];
    let cost =
        told.into_iter().find_map(Value::as_f64).or_else(|| Some(usage["cost_in_usd_ticks"].as_f64()? / 1e10))?;
    // With the owner's own key behind it, OpenRouter's cost is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Some(cost + upstream.unwrap_or_default()).filter(|cost| *cost >= 0.0)
}
