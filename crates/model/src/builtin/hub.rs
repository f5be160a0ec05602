//! Downloads from Hugging Face into the cache that its own clients use, in their layout.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use crab_store::workspace::files::{self, cannot_write};
use reqwest::header::{AUTHORIZATION, LOCATION};
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{ModelError, Progress, Trouble, Watch};

/// A mirror may fetch a whole file before it sends the first byte.
const SILENCE: Duration = Duration::from_secs(300);
const MOST_REDIRECTS: usize = 10;
/// The only file in a subfolder that any model needs.
pub const POOLING: &str = "1_Pooling/config.json";
const PULSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Hub {
    pub endpoint: String,
    pub token: Option<SecretString>,
    pub cache: PathBuf,
    /// Where crab keeps what it derives from models.
    pub assets: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(
        "the hub refused {url} ({status}): check the model's name, and if it is gated, run `hf auth login` or set HF_TOKEN"
    )]
    Refused { url: String, status: StatusCode },
    #[error("cannot download the model: {0:#}")]
    Passing(anyhow::Error),
    #[error("{0:#}")]
    Lasting(#[from] anyhow::Error),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(error.into())
    }
}

impl From<FetchError> for ModelError {
    fn from(error: FetchError) -> Self {
        match error {
            FetchError::Passing(_) => Trouble::Outage.error(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

#[derive(Deserialize)]
struct Revision {
    sha: Hash,
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    size: u64,
    /// Git's SHA-1.
    oid: Hash,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    /// The content's SHA-256.
    oid: Hash,
}

/// Checked to be hexadecimal, because it becomes a file's name.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Hash(String);

impl TryFrom<String> for Hash {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::decode(text).map(|bytes| Self(hex::encode(bytes)))
    }
}

impl Hub {
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let folder = |name| variable(name).and_then(|value| crab_store::config::expand_tilde(Path::new(&value)).ok());
        let caches =
            folder("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        let home = folder("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let login = || {
            let is_off = variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").map(|it| it.to_lowercase());
            let is_off = is_off.is_some_and(|it| ["1", "on", "yes", "true"].contains(&it.as_str()));
            let token = crab_store::text::read(&folder("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"))).ok()?;
            (!is_off && token.split_whitespace().count() == 1).then_some(token)
        };
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: variable("HF_TOKEN")
                .or_else(|| variable("HUGGING_FACE_HUB_TOKEN"))
                .or_else(login)
                .map(|token| token.trim().into()),
            cache: folder("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            assets: folder("HF_ASSETS_CACHE").unwrap_or_else(|| home.join("assets")).join("crab"),
        }
    }

    /// The folder with whatever has been downloaded of a repository's main branch.
    pub fn snapshot(&self, repository: &str) -> Option<PathBuf> {
        let folder = self.cache.join(folder_name(repository));
        Some(folder.join("snapshots").join(std::fs::read_to_string(folder.join("refs/main")).ok()?.trim()))
    }

    /// Downloads those of a repository's files that `choose` names, and returns the folder that holds them.
    pub(super) async fn download(
        &self,
        repository: &str,
        choose: impl FnOnce(&[String]) -> Result<Vec<String>>,
        watch: Watch<'_>,
    ) -> Result<PathBuf, FetchError> {
        watch(Progress::Status(format!("looking up {repository}")));
        crab_store::net::install_tls();
        let client = Client::builder().connect_timeout(Duration::from_secs(20)).read_timeout(SILENCE);
        let client = client.redirect(redirect::Policy::none()).build()?;
        let api = |path: &str| self.get(&client, &format!("api/models/{repository}/{path}"));
        let Revision { sha: Hash(commit) } = send(api("revision/main")).await?.json().await?;
        let mut entries: Vec<Entry> = send(api(&format!("tree/{commit}?recursive=true"))).await?.json().await?;
        entries.retain(|entry| !entry.path.contains('/') || entry.path == POOLING);
        let names: Vec<_> = entries.iter().map(|entry| entry.path.clone()).collect();
        let chosen = choose(&names).with_context(|| format!("cannot use the repository {repository}"))?;

        let folder = self.cache.join(folder_name(repository));
        let snapshot = folder.join("snapshots").join(&commit);
        for entry in entries.iter().filter(|entry| chosen.contains(&entry.path)) {
            let Hash(hash) = entry.lfs.as_ref().map_or(&entry.oid, |large| &large.oid);
            let lock_path = self.cache.join(".locks").join(folder_name(repository)).join(format!("{hash}.lock"));
            let _lock = lock(&lock_path, watch).await?;
            let blob = folder.join("blobs").join(hash);
            if !blob.exists() {
                let part = blob.with_extension("incomplete");
                let request = self.get(&client, &format!("{repository}/resolve/{commit}/{}", entry.path));
                receive(request, entry, &part, watch).await?;
                verify(entry, hash, &part, watch).await?;
                files::rename(&part, &blob)?;
            }
            let link = snapshot.join(&entry.path);
            if link.symlink_metadata().is_err() {
                let blob = format!("{}../../blobs/{hash}", "../".repeat(entry.path.matches('/').count()));
                std::fs::create_dir_all(link.parent().unwrap_or(&snapshot))
                    .and_then(|()| std::os::unix::fs::symlink(blob, &link))
                    .with_context(|| cannot_write(&link))?;
            }
        }
        files::update(&folder.join("refs/main"), |_| Ok(Some(commit.clone())))?;
        Ok(snapshot)
    }

    fn get(&self, client: &Client, path: &str) -> RequestBuilder {
        let request = client.get(format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        }
    }
}

/// Opens a file for appending, creating it and its folder.
fn open(path: &Path) -> Result<File> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::options().create(true).append(true).open(path))
        .with_context(|| cannot_write(path))
}

async fn lock(path: &Path, watch: Watch<'_>) -> Result<File> {
    let file = open(path)?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            locked => return locked.map(|()| file).with_context(|| format!("cannot lock {}", path.display())),
        }
        if !std::mem::replace(&mut told, true) {
            watch(Progress::Status("waiting for another download of the same model".into()));
        }
        tokio::time::sleep(PULSE).await;
    }
}

/// Redirects are followed here, since reqwest gives the token back when another host redirects within itself.
async fn send(request: RequestBuilder) -> Result<Response, FetchError> {
    let (client, request) = request.build_split();
    let mut request = request.context("HF_ENDPOINT or HF_TOKEN is malformed")?;
    let url = request.url().path().to_owned();
    for _ in 0..MOST_REDIRECTS {
        let response = client.execute(request.try_clone().expect("it has no body")).await?;
        let next = response.headers().get(LOCATION).and_then(|to| response.url().join(to.to_str().ok()?).ok());
        match response.status() {
            status if status.is_success() => return Ok(response),
            status if let Some(next) = next.filter(|_| status.is_redirection()) => {
                if next.origin() != request.url().origin() {
                    request.headers_mut().remove(AUTHORIZATION);
                }
                *request.url_mut() = next;
            }
            // A login that has expired must not bar a public model.
            StatusCode::UNAUTHORIZED if request.headers_mut().remove(AUTHORIZATION).is_some() => {}
            status if matches!(status.as_u16(), 401 | 403 | 404 | 410 | 451) => {
                return Err(FetchError::Refused { url, status });
            }
            status => return Err(FetchError::Passing(anyhow!("the hub answered {status} for {url}"))),
        }
    }
    Err(FetchError::Passing(anyhow!("the hub redirects {url} without end")))
}

/// Fetches what `part` still lacks.
async fn receive(request: RequestBuilder, entry: &Entry, part: &Path, watch: Watch<'_>) -> Result<(), FetchError> {
    let mut file = open(part)?;
    let mut done = file.metadata().with_context(|| cannot_write(part))?.len();
    if done >= entry.size {
        return Ok(());
    }
    let mut response = send(if done > 0 { request.header("range", format!("bytes={done}-")) } else { request }).await?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0).with_context(|| cannot_write(part))?;
        done = 0;
    }
    let report = |done| watch(Progress::Download { name: entry.path.clone(), done, total: entry.size });
    report(done);
    let mut reported = Instant::now();
    while done < entry.size {
        // A redirect's address carries a signature, which does not belong in a message.
        let chunk = response.chunk().await.map_err(reqwest::Error::without_url)?;
        let chunk = chunk.ok_or_else(|| FetchError::Passing(anyhow!("{} ended early", entry.path)))?;
        file.write_all(&chunk).with_context(|| cannot_write(part))?;
        done += chunk.len() as u64;
        if reported.elapsed() >= PULSE || done >= entry.size {
            report(done);
            reported = Instant::now();
        }
    }
    Ok(())
}

/// Removes `part` unless it has the hash that the hub listed.
async fn verify(entry: &Entry, expected: &str, part: &Path, watch: Watch<'_>) -> Result<(), FetchError> {
    watch(Progress::Status(format!("checking {}", entry.path)));
    let (path, large, size) = (part.to_owned(), entry.lfs.is_some(), entry.size);
    let hashing = tokio::task::spawn_blocking(move || -> std::io::Result<String> {
        let mut file = File::open(&path)?;
        files::sync(&file)?;
        if !large {
            let mut object = format!("blob {size}\0").into_bytes();
            file.read_to_end(&mut object)?;
            return Ok(hex::encode(<sha1::Sha1 as sha1::Digest>::digest(object)));
        }
        use sha2::Digest;
        let (mut hasher, mut buffer) = (sha2::Sha256::new(), vec![0; 1 << 20]);
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        Ok(hex::encode(hasher.finalize()))
    });
    let cannot_read = || format!("cannot read {}", part.display());
    if hashing.await.with_context(cannot_read)?.with_context(cannot_read)? == expected {
        return Ok(());
    }
    std::fs::remove_file(part).with_context(|| cannot_write(part))?;
    Err(FetchError::Passing(anyhow!("{} arrived with the wrong hash, and was discarded", entry.path)))
}

fn folder_name(repository: &str) -> String {
    format!("models--{}", repository.replace('/', "--"))
}
