//! Fetching weights from a stand-in for the hub.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use crab_model::builtin::{PREFERRED, STAND_IN};
use serde_json::json;

use super::*;

const COMMIT: &str = "00c0ffee00";
const GGUF: &str = "Tiny-Q4_K_M.gguf";

#[derive(Default)]
struct Served {
    /// Repositories' files. Any other repository is refused.
    repositories: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
    /// What goes wrong with the next downloads, last first.
    faults: Vec<Fault>,
    /// Each request's path, then its range and its token if it had them.
    requests: Vec<String>,
}

#[derive(PartialEq)]
enum Fault {
    EndsAfter(usize),
    Corrupt,
    IgnoresRange,
    Busy,
}

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<Served>>);

impl Server {
    pub async fn start(machine: &mut Machine) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        machine.host.hub.endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let server = Self::default();
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(answer).with_state(server.clone())).into_future(),
        );
        server
    }

    fn served(&self) -> std::sync::MutexGuard<'_, Served> {
        self.0.lock().unwrap()
    }

    fn publish_gguf(self, repository: &str) -> Self {
        let model = std::fs::read(Machine::new().with_qwen(GGUF).path(GGUF)).unwrap();
        let files = [(GGUF.into(), model), ("Tiny-Q2_K.gguf".into(), b"not wanted".into())];
        self.served().repositories.insert(repository.into(), files.into());
        self
    }

    fn publish_safetensors(self, repository: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Tiny::smollm3().write_safetensors(folder.path());
        self.publish_folder(repository, folder.path())
    }

    pub fn publish_folder(self, repository: &str, folder: &std::path::Path) -> Self {
        let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|file| file.file_type().is_file());
        let name = |file: &std::path::Path| file.strip_prefix(folder).unwrap().display().to_string();
        let files = files.map(|file| (name(file.path()), std::fs::read(file.path()).unwrap()));
        self.served().repositories.insert(repository.into(), files.collect());
        self
    }

    /// The requests since the last call whose path holds `part`.
    pub fn requests(&self, part: &str) -> Vec<String> {
        self.served().requests.drain(..).filter(|request| request.contains(part)).collect()
    }
}

async fn answer(State(server): State<Server>, uri: Uri, headers: HeaderMap) -> Response {
    let mut served = server.served();
    let Served { repositories, faults, requests } = &mut *served;
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    requests.push(
        Vec::from_iter([Some(uri.path()), header("range"), header("authorization")].into_iter().flatten()).join(" "),
    );
    let Some((repository, files)) = repositories.iter().find(|(name, _)| uri.path().contains(&format!("/{name}/")))
    else {
        return StatusCode::FORBIDDEN.into_response();
    };
    let describe = |(name, content): (&String, &Vec<u8>)| {
        let object = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
        let (oid, lfs) = match name.ends_with(".json") || name.ends_with(".jinja") {
            true => (hex::encode(<sha1::Sha1 as sha1::Digest>::digest(object)), None),
            false => ("00".into(), Some(json!({"oid": sha256(content)}))),
        };
        json!({"type": "file", "path": name, "size": content.len(), "oid": oid, "lfs": lfs})
    };
    let mut content = match Vec::from_iter(uri.path().split('/').skip(1))[..] {
        ["api", "models", _, _, "revision", "main"] => return axum::Json(json!({"sha": COMMIT})).into_response(),
        ["api", "models", _, _, "tree", COMMIT] => {
            return axum::Json(Vec::from_iter(files.iter().map(describe))).into_response();
        }
        [_, _, "resolve", COMMIT, ref name @ ..] => {
            return Redirect::temporary(&format!("/store/{repository}/{}", name.join("/"))).into_response();
        }
        ["store", _, _, ref name @ ..] => files[&name.join("/")].clone(),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let mut start = header("range").map(|range| range.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap());
    match faults.pop() {
        Some(Fault::Busy) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Some(Fault::EndsAfter(length)) => content.truncate(length),
        Some(Fault::Corrupt) => content[9] ^= 1,
        Some(Fault::IgnoresRange) => start = None,
        None => {}
    }
    (if start.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK }, content.split_off(start.unwrap_or(0)))
        .into_response()
}

fn sha256(content: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(content))
}

fn named(machine: &Machine, name: &str) -> Builtin {
    machine.model(NamedModel { model: name.into(), max_tokens: Some(1), ..NamedModel::default() })
}

async fn passes(model: &Builtin, expected: &str) {
    let error = failure(model, &say("hi")).await;
    assert!(matches!(&error, ModelError::Passing { cause, .. } if cause.contains(expected)), "{error:?}");
}

/// Starts plain `builtin` anew, and gives the name that it then has and the notices that it gave.
async fn default_start(machine: &Machine) -> (String, Vec<String>) {
    let model = named(machine, "builtin");
    let (reply, heard) = watched(&model, &say("hi")).await;
    reply.unwrap();
    let notices =
        heard.into_iter().filter_map(|heard| if let Progress::Notice(text) = heard { Some(text) } else { None });
    (model.profile().id.replace("builtin/", ""), notices.collect())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_download_resumes_into_the_standard_cache_and_is_then_used_offline() {
    let mut machine = Machine::new();
    machine.host.hub.token = Some("hf_example".into());
    let server = Server::start(&mut machine).await.publish_gguf("some/tiny");
    server.served().faults = vec![Fault::Busy, Fault::EndsAfter(1000)];
    let model = named(&machine, "builtin/some/tiny");
    passes(&model, "ended early").await;
    passes(&model, "503").await;
    server.requests("");

    let (reply, heard) = watched(&model, &say("hi")).await;
    reply.unwrap();
    assert_eq!(server.requests("/store/"), [format!("/store/some/tiny/{GGUF} bytes=1000- Bearer hf_example")]);
    let content = server.served().repositories["some/tiny"][GGUF].clone();
    let total = content.len() as u64;
    assert!([1000, total].iter().all(|&done| heard.contains(&Progress::Download { name: GGUF.into(), done, total })));
    let folder = machine.path("hub/models--some--tiny");
    assert_eq!(std::fs::read_to_string(folder.join("refs/main")).unwrap(), COMMIT);
    let link = folder.join("snapshots").join(COMMIT).join(GGUF);
    assert_eq!(link.read_link().unwrap(), PathBuf::from(format!("../../blobs/{}", sha256(&content))));
    assert!(std::fs::read(link).unwrap() == content);

    for name in ["builtin/some/tiny".into(), format!("builtin/some/tiny/{GGUF}")] {
        ask(&named(&machine, &name), &say("hi")).await;
    }
    assert_eq!(server.requests(""), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_hash_is_discarded_and_a_refused_range_starts_over() {
    let mut machine = Machine::new();
    let server = Server::start(&mut machine).await.publish_gguf("some/gguf").publish_safetensors("some/tensors");
    for (name, file) in [("builtin/some/gguf", GGUF), ("builtin/some/tensors", "chat_template.jinja")] {
        server.served().faults = vec![Fault::IgnoresRange, Fault::EndsAfter(20), Fault::Corrupt];
        let model = named(&machine, name);
        passes(&model, &format!("{file} arrived with the wrong hash")).await;
        passes(&model, "ended early").await;
        assert_eq!(ask(&model, &say("hi")).await.usage.output, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_downloads_at_once_fetch_the_file_once() {
    let mut machine = Machine::new();
    let server = Server::start(&mut machine).await.publish_gguf("some/tiny");
    let (one, other, request) = (named(&machine, "builtin/some/tiny"), named(&machine, "builtin/some/tiny"), say("hi"));
    tokio::join!(ask(&one, &request), ask(&other, &request));
    assert_eq!(server.requests("/store/").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_default_gives_way_to_the_stand_in_with_one_notice_ever() {
    let mut machine = Machine::new();
    let server = Server::start(&mut machine).await.publish_safetensors(STAND_IN);
    std::fs::create_dir(&machine.host.hub.assets).unwrap();
    std::fs::write(machine.host.hub.assets.join("stand-in.txt"), "Using an/earlier-stand-in").unwrap();
    let (name, notices) = default_start(&machine).await;
    assert_eq!(name, STAND_IN);
    assert!(matches!(&notices[..], [notice] if notice.contains(STAND_IN) && notice.contains("403")), "{notices:?}");
    server.requests("");
    assert_eq!(named(&machine, "builtin").profile().id, format!("builtin/{STAND_IN}"));
    assert_eq!(default_start(&machine).await, (STAND_IN.into(), vec![]));
    assert_eq!(server.requests(""), [""; 0]);

    // A model that was named has no stand-in. Once it can be had, it becomes the default again.
    let by_name = named(&machine, &format!("builtin/{PREFERRED}"));
    let error = failure(&by_name, &say("hi")).await;
    assert!(matches!(&error, ModelError::Unavailable(cause) if cause.contains(PREFERRED) && cause.contains("403")));
    server.publish_gguf(PREFERRED);
    ask(&by_name, &say("hi")).await;
    assert_eq!(default_start(&machine).await, (PREFERRED.into(), vec![]));
}

#[tokio::test(flavor = "multi_thread")]
async fn short_memory_chooses_the_stand_in_but_a_busy_hub_does_not() {
    let mut machine = Machine::new();
    let server = Server::start(&mut machine).await.publish_gguf(PREFERRED).publish_gguf(STAND_IN);
    server.served().faults = vec![Fault::Busy];
    passes(&named(&machine, "builtin"), "503").await;
    assert_eq!(default_start(&machine).await, (PREFERRED.into(), vec![]));

    machine.host.memory = || Some(4_000_000_000);
    let (name, notices) = default_start(&machine).await;
    assert_eq!(name, STAND_IN);
    assert!(matches!(&notices[..], [notice] if notice.contains("only 4.0 GB")), "{notices:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_machine_that_is_too_small_hears_the_alternatives_and_downloads_nothing() {
    let mut machine = Machine::new();
    let server = Server::start(&mut machine).await.publish_gguf(STAND_IN).publish_gguf("some/tiny");
    machine.host.memory = || Some(2_000_000_000);
    let ModelError::Unavailable(cause) = failure(&named(&machine, "builtin"), &say("hi")).await else { panic!() };
    assert!(["2.0 GB", "Ollama", "provider", "builtin/"].iter().all(|part| cause.contains(part)), "{cause}");
    assert_eq!(server.requests(""), [""; 0]);
    ask(&named(&machine, "builtin/some/tiny"), &say("hi")).await;
}

#[test]
fn a_logins_token_goes_to_the_hub_alone_and_one_that_has_expired_is_done_without() {
    use crate::support::{Home, Running, telegram::serve};
    let seen = Arc::new(Mutex::new(Vec::new()));
    let host = |name: &'static str, onward: String| {
        let seen = seen.clone();
        serve(axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
            let token = headers.get("authorization").map_or("", |it| it.to_str().unwrap());
            seen.lock().unwrap().push(format!("{name} {token}"));
            match (uri.path(), token) {
                (_, "Bearer expired") => StatusCode::UNAUTHORIZED.into_response(),
                ("/last", _) => StatusCode::NOT_FOUND.into_response(),
                _ => Redirect::temporary(&onward).into_response(),
            }
        }))
    };
    let (store, _store) = host("store", "/last".into());
    let (hub, _hub) = host("hub", store);
    let home = Home::with_config("jobs: { chat: builtin/some/gated }");
    std::fs::create_dir_all(home.path().join(".cache/huggingface")).unwrap();
    for (file, token) in [(".cache/huggingface/token", "usual\n"), ("token", "in-home"), ("old", "expired")] {
        std::fs::write(home.path().join(file), token).unwrap();
    }
    for (variable, value, sent) in [
        ("HF_TOKEN", "", &["hub Bearer usual"][..]),
        ("HF_TOKEN", "set", &["hub Bearer set"]),
        ("HF_HOME", "~", &["hub Bearer in-home"]),
        ("HF_TOKEN_PATH", "~/old", &["hub Bearer expired", "hub "]),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", &["hub "]),
    ] {
        let mut command = home.command(&["agent", "-m", "hi"]);
        command.env("HF_ENDPOINT", &hub).env(variable, value);
        Running::start(command).wait().exits(1);
        assert_eq!(std::mem::take(&mut *seen.lock().unwrap())[..sent.len() + 2], [sent, &["store "; 2]].concat());
    }
}
