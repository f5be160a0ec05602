//! One source: its copy in the cache, what was read of that, and how the last attempt to bring it up to date went.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use crab_store::Store;
use crab_store::config::{Location, Source};
use crab_store::mutex::lock;
use crab_store::workspace::files;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::copy::{Format, Replica};
use super::dav::Dav;
use super::http::{Account, Refused, WrongLogin};
use super::pull;

/// How long a request waits for a slow server before the last copy serves.
const PATIENCE: Duration = Duration::from_secs(10);
/// An address that gives the whole calendar each time is asked this many times less often. So is a server that refuses
/// the password, which may lock the account.
const SLOWNESS: u32 = 15;

/// Why a source is not up to date.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trouble {
    pub source: String,
    pub cause: String,
    /// When the copy that serves instead was last known to be right.
    pub copied: Option<Timestamp>,
}

pub struct Held<T> {
    pub copy: Replica,
    pub read: T,
}

struct State<T> {
    held: Option<Arc<Held<T>>>,
    synced: Option<Timestamp>,
    /// By the clock's elapsed time.
    tried: Option<Duration>,
    fault: Option<String>,
    is_login_wrong: bool,
    /// Grows with each change.
    version: u64,
}

pub struct Mirror<T> {
    pub name: String,
    pub source: Source,
    store: Arc<Store>,
    format: &'static Format,
    read: fn(&Store, &str, &Source, &Replica) -> T,
    state: Mutex<State<T>>,
    syncing: tokio::sync::Mutex<()>,
}

impl<T: Send + Sync + 'static> Mirror<T> {
    /// Touches no file yet.
    pub fn new(
        store: &Arc<Store>,
        format: &'static Format,
        (name, source): (&str, &Source),
        read: fn(&Store, &str, &Source, &Replica) -> T,
    ) -> Arc<Self> {
        let state =
            Mutex::new(State { held: None, synced: None, tried: None, fault: None, is_login_wrong: false, version: 0 });
        let (name, source, store) = (name.into(), source.clone(), store.clone());
        Arc::new(Self { name, source, store, format, read, state, syncing: Default::default() })
    }

    pub fn held(&self) -> Option<Arc<Held<T>>> {
        lock(&self.state).held.clone()
    }

    pub fn version(&self) -> u64 {
        lock(&self.state).version
    }

    pub fn trouble(&self) -> Option<Trouble> {
        let state = lock(&self.state);
        let cause = state.fault.clone().or_else(|| state.held.is_none().then(|| "it has not been read yet".into()))?;
        Some(Trouble { source: self.name.clone(), cause, copied: state.synced })
    }

    /// Named after the account, so another address or user never gets this copy.
    pub fn file(&self) -> PathBuf {
        let account = Sha256::digest(format!("{}\n{:?}", self.source.url, self.source.user));
        self.store.home.cache().join(self.format.name).join(hex::encode(&account[..12]) + ".json")
    }

    fn account(&self, url: Url) -> Result<Account> {
        let password = self.source.password.as_ref().map(|source| source.read(self.store.home.path()));
        Ok(Account { url, login: self.source.login_name().zip(password.transpose().context("it has no password")?) })
    }

    async fn hold(self: &Arc<Self>, copy: Replica) -> Result<()> {
        let this = self.clone();
        let held = tokio::task::spawn_blocking(move || Held {
            read: (this.read)(&this.store, &this.name, &this.source, &copy),
            copy,
        });
        let held = Some(Arc::new(held.await?));
        let mut state = lock(&self.state);
        (state.held, state.version) = (held, state.version + 1);
        Ok(())
    }

    /// A copy that cannot be read is like none. Its file is dated when it was last known to be right.
    async fn load(self: &Arc<Self>) -> Result<()> {
        let path = self.file();
        let copy = serde_json::from_slice(&tokio::fs::read(&path).await?)?;
        let synced = path.metadata()?.modified()?.try_into()?;
        self.hold(copy).await.map(|()| lock(&self.state).synced = Some(synced))
    }

    fn save(&self, copy: &Replica, is_changed: bool, now: Timestamp) -> Result<()> {
        let path = self.file();
        if is_changed || !path.exists() {
            files::replace(&path, files::read(&path)?.as_deref(), &serde_json::to_vec(copy)?)?;
        }
        Ok(std::fs::File::open(path)?.set_modified(now.try_into()?)?)
    }

    async fn pull(self: &Arc<Self>) -> Result<()> {
        let (held, none, now) = (self.held(), Replica::default(), self.store.clock.now());
        let old = held.as_ref().map_or(&none, |held| &held.copy);
        let new = match self.source.location(self.store.home.path(), self.format.protocol)? {
            Location::File(path) => pull::from_file(&path, old, self.format)?,
            Location::Server(url) => {
                pull::from_server(&Dav { account: &self.account(url)?, format: self.format }, old).await?
            }
        };
        let is_changed = held.is_none() || new != *old;
        if let Err(error) = self.save(&new, is_changed, now) {
            tracing::warn!("no copy of {} is kept: {error:#}", self.name);
        }
        if is_changed {
            self.hold(new).await?;
        }
        lock(&self.state).synced = Some(now);
        Ok(())
    }

    fn is_due(&self, age: Duration) -> bool {
        let is_file = matches!(self.source.location(self.store.home.path(), ""), Ok(Location::File(_)));
        let state = lock(&self.state);
        let is_whole = state.held.as_ref().is_some_and(|held| held.copy.homes.is_empty()) && state.fault.is_none();
        let age = if is_whole || state.is_login_wrong { age.saturating_mul(SLOWNESS) } else { age };
        is_file || state.tried.is_none_or(|tried| self.store.clock.elapsed().saturating_sub(tried) >= age)
    }

    /// Asks the source, unless that was done within `age`. A failure is kept as its [`Trouble`].
    pub async fn sync(self: &Arc<Self>, age: Duration) {
        let _alone = self.syncing.lock().await;
        if self.held().is_none() {
            let _ = self.load().await;
        }
        if self.is_due(age) {
            let fault = self.pull().await.err();
            let mut state = lock(&self.state);
            state.is_login_wrong = fault.as_ref().is_some_and(|error| error.is::<WrongLogin>());
            state.fault = fault.map(|error| self.store.masker.mask(&format!("{error:#}")));
            state.tried = Some(self.store.clock.elapsed());
        }
    }

    /// The same, but it leaves a slow server to finish in the background if there is a copy to go on with.
    pub async fn refresh(self: &Arc<Self>, age: Duration) {
        if !self.is_due(age) {
            return;
        }
        let this = self.clone();
        let mut syncing = tokio::spawn(async move { this.sync(age).await });
        while tokio::time::timeout(PATIENCE, &mut syncing).await.is_err() {
            if self.held().is_some() {
                lock(&self.state).fault.get_or_insert("its server is slow to answer".into());
                return;
            }
        }
    }

    fn account_at(&self, url: &str) -> Result<(Account, Url)> {
        match self.source.location(self.store.home.path(), self.format.protocol)? {
            Location::Server(own) => Ok((self.account(own)?, Url::parse(url)?)),
            Location::File(_) => anyhow::bail!("{} is a file now", self.name),
        }
    }

    /// An item's version and text, as the server has them now.
    pub async fn item(&self, url: &str) -> Result<Option<(Option<String>, Arc<str>)>> {
        let (account, url) = self.account_at(url)?;
        Ok(Dav { account: &account, format: self.format }.item(&url).await?.map(|item| (item.etag, item.text)))
    }

    /// Replaces, makes or deletes an item, unless its version is no longer `etag`.
    pub async fn write(self: &Arc<Self>, url: &str, etag: Option<&str>, text: Option<&str>) -> Result<()> {
        let (account, url) = self.account_at(url).map_err(|error| Refused(format!("{error:#}")))?;
        let written = Dav { account: &account, format: self.format }.write(&url, etag, text).await;
        self.refresh(Duration::ZERO).await;
        written
    }
}

/// Deletes the copies of sources that are no longer configured.
pub fn drop_others(store: &Store, format: &Format, kept: &[PathBuf]) {
    let copies = std::fs::read_dir(store.home.cache().join(format.name)).into_iter().flatten().flatten();
    let is_other = |path: &PathBuf| !kept.contains(path) && path.extension().is_some_and(|it| it == "json");
    copies.map(|entry| entry.path()).filter(is_other).for_each(|path| drop(std::fs::remove_file(path)));
}
