//! Sign-in links and the cookies that they give. Each is a file in the home, named by the hash of its secret.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use crab_store::Store;
use crab_store::workspace::files;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    Link,
    /// A link that other users can read in a browser's command line, and which therefore works only for crab's own.
    OwnLink,
    Cookie,
}

impl PassKind {
    pub fn lifetime(self) -> Duration {
        if self == Self::Cookie { Duration::from_hours(30 * 24) } else { Duration::from_mins(10) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub id: String,
    pub kind: PassKind,
    pub made: Timestamp,
    /// What the browser calls itself.
    pub agent: String,
}

pub struct Passes<'a>(pub &'a Store);

impl Passes<'_> {
    fn folder(&self) -> PathBuf {
        self.0.home.run().join("sign-ins")
    }

    /// Returns its secret, which is not to be had again.
    fn make(&self, kind: PassKind, agent: &str) -> Result<String> {
        let mut random = [0; 20];
        getrandom::fill(&mut random).map_err(|error| anyhow!("the system gave no random number: {error}"))?;
        let secret = hex::encode(random);
        let pass = Pass { id: id_of(&secret), kind, made: self.0.clock.now(), agent: agent.into() };
        self.revoke(|old| !self.holds(old))?;
        files::create(&self.folder().join(&pass.id), serde_json::to_vec(&pass)?).map(|_| secret)
    }

    pub fn link(&self, site: &Url, kind: PassKind) -> Result<String> {
        Ok(format!("{site}sign-in?code={}", self.make(kind, "")?))
    }

    /// One that was made while the clock was ahead must not last for longer.
    fn holds(&self, pass: &Pass) -> bool {
        self.0.clock.now().duration_since(pass.made).unsigned_abs() < pass.kind.lifetime()
    }

    fn read(&self, id: &str) -> Option<Pass> {
        serde_json::from_slice(&std::fs::read(self.folder().join(id)).ok()?).ok()
    }

    fn all(&self) -> impl Iterator<Item = Pass> {
        let entries = self.folder().read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| self.read(entry.file_name().to_str()?))
    }

    /// Uses a link up, and returns the cookie for it.
    pub fn redeem(&self, code: &str, is_own_user: impl Fn() -> bool, agent: &str) -> Result<Option<String>> {
        let is_usable = |link: &Pass| match link.kind {
            PassKind::Link => true,
            PassKind::OwnLink => is_own_user(),
            PassKind::Cookie => false,
        };
        let link = self.read(&id_of(code)).filter(|link| self.holds(link) && is_usable(link));
        // Of two who come at once, only one can remove it.
        let taken = link.filter(|link| files::remove(&self.folder().join(&link.id)).is_ok());
        taken.map(|_| self.make(PassKind::Cookie, agent)).transpose()
    }

    /// The id of a cookie that is signed in.
    pub fn admit(&self, cookie: &str) -> Option<String> {
        Some(id_of(cookie)).filter(|id| self.is_signed_in(id))
    }

    pub fn is_signed_in(&self, id: &str) -> bool {
        self.read(id).is_some_and(|pass| pass.kind == PassKind::Cookie && self.holds(&pass))
    }

    /// Oldest first.
    pub fn browsers(&self) -> Vec<Pass> {
        let mut browsers: Vec<Pass> = self.all().filter(|pass| self.is_signed_in(&pass.id)).collect();
        browsers.sort_by_key(|pass| pass.made);
        browsers
    }

    /// Returns how many browsers that has signed out.
    pub fn revoke(&self, is_meant: impl Fn(&Pass) -> bool) -> Result<usize> {
        let mut browsers = 0;
        for pass in self.all().filter(is_meant) {
            browsers += usize::from(self.is_signed_in(&pass.id));
            files::unless_gone(files::remove(&self.folder().join(pass.id)))?;
        }
        Ok(browsers)
    }
}

fn id_of(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
