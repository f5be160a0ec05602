//! The jobs that are no chat, at the addresses that OpenAI and the servers like it have for them.

use crab_store::text::tokens;
use reqwest::multipart::{Form, Part};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::http::{Address, Endpoint, api_root};
use super::json::{cost, items, number};
use crate::{Billed, ModelError, Recording, Usage};

static TRANSCRIPTIONS: Address = Address::bearer(|base, _| format!("{}/audio/transcriptions", api_root(base)));
static RERANK: Address = Address::bearer(|base, _| format!("{}/rerank", api_root(base)));

pub async fn transcribe(to: &Endpoint, model: &str, recording: &Recording) -> Result<Billed<String>, ModelError> {
    let file = Part::bytes(recording.bytes.clone()).file_name(format!("recording.{}", recording.extension));
    let file = file.mime_str(&recording.media_type).map_err(|_| rejected("it is of no known type"))?;
    let form = Form::new().text("model", model.to_owned()).text("response_format", "json").part("file", file);
    let answer = to.at(&TRANSCRIPTIONS).ask_once(|client, url| client.post(url).multipart(form)).await?;
    let text = answer["text"].as_str();
    let value = text.map(String::from).ok_or_else(|| rejected("its answer holds no transcript"));
    Ok(Billed { value, usage: usage(&answer["usage"], "input_tokens"), written: text.map(tokens) })
}

pub async fn embed(to: &Endpoint, model: &str, texts: &[&str]) -> Result<Billed<Vec<Vec<f32>>>, ModelError> {
    let body = json!({"model": model, "input": texts});
    let answer = to.ask_once(|client, url| client.post(url).json(&body)).await?;
    let value = in_order::<Vec<f32>>(&answer["data"], "embedding", texts.len()).and_then(|vectors| {
        let are_alike = vectors.iter().all(|vector| !vector.is_empty() && vector.len() == vectors[0].len());
        are_alike.then_some(vectors).ok_or_else(|| rejected("its vectors are empty or differ in length"))
    });
    Ok(Billed { value, usage: usage(&answer["usage"], "total_tokens"), written: None })
}

pub async fn rerank(to: &Endpoint, model: &str, query: &str, texts: &[&str]) -> Result<Billed<Vec<f32>>, ModelError> {
    let body = json!({"model": model, "query": query, "documents": texts});
    let answer = to.at(&RERANK).ask_once(|client, url| client.post(url).json(&body)).await?;
    let value = in_order(&answer["results"], "relevance_score", texts.len());
    Ok(Billed { value, usage: usage(&answer["usage"], "total_tokens"), written: None })
}

/// Each row's `field`, in the order of the texts. Rows come in any order, and name their text by `index`.
fn in_order<T: DeserializeOwned>(rows: &Value, field: &str, texts: usize) -> Result<Vec<T>, ModelError> {
    let mut rows = Vec::from_iter(items(rows));
    rows.sort_by_key(|row| row["index"].as_u64());
    if !rows.iter().map(|row| row["index"].as_u64()).eq((0..texts as u64).map(Some)) {
        return Err(rejected("its answer does not hold one result for each text"));
    }
    let read =
        |row: &Value| T::deserialize(&row[field]).map_err(|_| rejected(&format!("its `{field}` cannot be read")));
    rows.into_iter().map(read).collect()
}

fn usage(counts: &Value, input: &str) -> Usage {
    let (input, output) = (number(&counts[input]), number(&counts["output_tokens"]));
    Usage { input, output, cost: cost(counts), ..Usage::default() }
}

fn rejected(cause: &str) -> ModelError {
    ModelError::Rejected(cause.into())
}
