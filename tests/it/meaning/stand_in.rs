//! A provider that embeds and reranks by a table of words that mean the same.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::{Value, json};

use crate::support::{Home, Model};

const ALIKE: [&[&str]; 4] = [
    &["mum", "madre", "mother"],
    &["ibuprofen", "anticoagulante", "warfarin"],
    &["nutella", "hazelnuts"],
    &["car", "mechanic", "coche"],
];

#[derive(Default)]
pub struct State {
    pub embedded: Vec<String>,
    pub reranked: Vec<String>,
    /// It answers nothing once it has embedded this many texts.
    pub hangs_after: Option<usize>,
    /// Its answers wait.
    pub is_held: bool,
    pub most_at_once: Option<usize>,
    /// Another model under the same name.
    pub salt: i64,
    /// The reranker likes texts with this word, and no others.
    pub favourite: &'static str,
}

pub struct Provider {
    url: String,
    state: Arc<Mutex<State>>,
    _runtime: tokio::runtime::Runtime,
}

fn vector(text: &str, salt: i64) -> Vec<f32> {
    let mut vector = vec![0.0; 256];
    for word in text.to_lowercase().split(|letter: char| !letter.is_alphanumeric()).filter(|word| word.len() > 2) {
        let (word, weight) = ALIKE.iter().find(|row| row.contains(&word)).map_or((word, 1.0), |row| (row[0], 3.0));
        let mut random = fastrand::Rng::with_seed((crab_recall::digest(word) ^ salt) as u64);
        vector.iter_mut().for_each(|value| *value += if random.bool() { weight } else { -weight });
    }
    vector
}

impl Provider {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let texts = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
        let (shared, also_shared) = (state.clone(), state.clone());
        let embed = async move |Json(asked): Json<Value>| {
            let texts = texts(&asked["input"]);
            let answer = {
                let mut state = shared.lock().unwrap();
                if state.most_at_once.is_some_and(|most| texts.len() > most) || texts.concat().contains("unspeakable") {
                    return (StatusCode::BAD_REQUEST, Json(json!({"error": {"message": "invalid input"}})));
                }
                let rows =
                    texts.iter().zip(0..).map(|(it, at)| json!({"index": at, "embedding": vector(it, state.salt)}));
                let answer = json!({"data": Vec::from_iter(rows)});
                let answers = state.hangs_after.is_none_or(|most| state.embedded.len() < most);
                answers.then(|| state.embedded.extend(texts)).map(|()| answer)
            };
            let Some(answer) = answer else { return std::future::pending().await };
            while shared.lock().unwrap().is_held {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
            (StatusCode::OK, Json(answer))
        };
        let rerank = async move |Json(asked): Json<Value>| {
            let (texts, mut state) = (texts(&asked["documents"]), also_shared.lock().unwrap());
            let score = |text: &String| if text.contains(state.favourite) { 0.99 } else { 0.0001 };
            let rows = texts.iter().zip(0..).map(|(text, at)| json!({"index": at, "relevance_score": score(text)}));
            let answer = json!({"results": Vec::from_iter(rows)});
            state.reranked.extend(texts);
            Json(answer)
        };
        let app = axum::Router::new().route("/v1/embeddings", post(embed)).route("/v1/rerank", post(rerank));
        let (url, _runtime) = crate::support::telegram::serve(app);
        Self { url, state, _runtime }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn times_embedded(&self, words: &str) -> usize {
        self.state().embedded.iter().filter(|text| text.contains(words)).count()
    }

    /// A home in which it does these jobs, with a fact for each of `notes`.
    pub fn home(&self, model: &Model, jobs: &[&str], notes: &[&str]) -> Home {
        let home = Home::new(model, &String::from_iter(jobs.iter().map(|job| format!("  {job}: sense/{job}\n"))));
        home.reconfigure(
            "providers:\n",
            &format!("providers:\n  sense: {{ kind: openai, url: \"{}/v1\" }}\n", self.url),
        );
        for (note, number) in notes.iter().zip(1..) {
            home.write(&format!("memory/facts/{number}.md"), format!("---\nid: n{number}\n---\n{note}\n"));
        }
        home
    }
}
