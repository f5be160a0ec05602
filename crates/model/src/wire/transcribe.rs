//! Speech to text, by OpenAI's `/audio/transcriptions`, which Groq and local Whisper servers also speak.

use std::ops::ControlFlow;
use std::time::Duration;

use reqwest::multipart::{Form, Part};
use serde_json::Value;

use super::{Format, cost, errors, http::Endpoint, number, openai};
use crate::{ModelError, Reply, Usage};
use crab_store::config::{Config, Home, ProviderKind};

static FORMAT: Format = Format { path: |base, _| format!("{base}/audio/transcriptions"), ..openai::FORMAT };

pub struct Recording {
    /// Servers tell the format by it.
    pub extension: String,
    pub media_type: String,
    pub bytes: Vec<u8>,
}

impl Recording {
    /// The size of a prompt that takes about as long to read, and costs about as much.
    pub fn tokens(&self) -> usize {
        self.bytes.len() / 128
    }
}

/// `model` is `provider/model`.
pub async fn transcribe(
    config: &Config,
    home: &Home,
    model: &str,
    recording: &Recording,
    patience: Duration,
) -> Result<Reply, ModelError> {
    let (provider, name) = model.split_once('/').unwrap_or_default();
    let service = config.service(provider).ok();
    let service =
        service.filter(|service| matches!(service.vendor.kind, ProviderKind::OpenAi | ProviderKind::Responses));
    let service = service.ok_or_else(|| ModelError::Unavailable("only providers of kind openai transcribe".into()))?;
    let file = Part::bytes(recording.bytes.clone()).file_name(format!("recording.{}", recording.extension));
    let file =
        file.mime_str(&recording.media_type).map_err(|_| ModelError::Rejected("it is of no known type".into()))?;
    let form = Form::new().text("model", name.to_owned()).text("response_format", "json").part("file", file);

    let mut answer = Value::Null;
    let read = |event: &Value| {
        answer = event.clone();
        ControlFlow::Break(())
    };
    let endpoint = Endpoint::new(service, &FORMAT, name, home);
    let asked = endpoint.ask(|client, url| client.post(url).multipart(form), read);
    tokio::time::timeout(patience, asked).await.map_err(|_| errors::silence(patience))??;
    let text = answer["text"].as_str().ok_or_else(|| ModelError::Rejected("its answer holds no transcript".into()))?;
    let (input, output) = (number(&answer["usage"]["input_tokens"]), number(&answer["usage"]["output_tokens"]));
    Ok(Reply {
        text: text.into(),
        usage: Usage { input, output, cost: cost(&answer["usage"]), ..Usage::default() },
        ..Reply::default()
    })
}
