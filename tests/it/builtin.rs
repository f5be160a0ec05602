//! The built-in model, on tiny models that the tests make.

mod answers;
mod downloads;
mod encoders;
mod numbers;
mod prefixes;
mod process;
pub mod tiny;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use candle_core::quantized::GgmlDType;
use crab_model::builtin::{Builtin, Host, Hub};
use crab_model::{Message, Model, ModelError, Progress, Reply, Request, Schema};
use crab_store::config::{Home, NamedModel};
use tempfile::TempDir;

use self::tiny::Tiny;

/// A machine with plenty of memory, empty caches and no hub.
struct Machine {
    folder: TempDir,
    host: Host,
}

impl Machine {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (cache, assets) = (folder.path().join("hub"), folder.path().join("assets"));
        let hub = Hub { endpoint: "no hub".into(), token: None, cache, assets };
        let program = env!("CARGO_BIN_EXE_crab").into();
        let (home, idle) = (Home::open(&folder.path().join("home")).unwrap(), Duration::from_secs(600));
        Self { folder, host: Host { program, hub, home, idle, memory: || Some(16_000_000_000) } }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes the tiny Qwen3 model as the file `name`.
    fn with_qwen(self, name: &str) -> Self {
        Tiny::qwen().write_gguf(&self.path(name), GgmlDType::Q4K);
        self
    }

    /// The model in a file or folder of this machine, with no randomness and short answers.
    fn local(&self, name: &str) -> Builtin {
        self.model(NamedModel { temperature: Some(0.0), max_tokens: Some(8), ..self.settings(name) })
    }

    fn settings(&self, name: &str) -> NamedModel {
        NamedModel { model: format!("builtin/{}", self.path(name).display()), ..NamedModel::default() }
    }

    fn model(&self, settings: NamedModel) -> Builtin {
        Builtin::on(&settings, self.host.clone())
    }
}

pub fn say(text: &str) -> Request {
    Request { messages: vec![Message::user(text)], ..Request::default() }
}

pub fn structured(text: &str, json: serde_json::Value) -> Request {
    Request { schema: Some(Schema { name: "answer".into(), json }), ..say(text) }
}

async fn watched(model: &Builtin, request: &Request) -> (Result<Reply, ModelError>, Vec<Progress>) {
    let heard = Mutex::new(Vec::new());
    let result = model.complete(request, &|progress| heard.lock().unwrap().push(progress)).await;
    (result, heard.into_inner().unwrap())
}

pub async fn ask(model: &Builtin, request: &Request) -> Reply {
    watched(model, request).await.0.unwrap()
}

async fn failure(model: &Builtin, request: &Request) -> ModelError {
    watched(model, request).await.0.unwrap_err()
}
