//! The one-time code that makes its sender an owner. Only its hash is kept, in the home.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use crab_store::config::Home;
use crab_store::text;
use crab_store::workspace::files;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const LIFETIME: Duration = Duration::from_mins(10);

/// The latest code. A new one replaces it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    /// Also the hash's salt.
    pub id: String,
    pub channel: String,
    pub expires: Timestamp,
    pub state: State,
    hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    /// By this owner, whose greeting is not yet logged.
    Used(String),
    Greeted(String),
    /// For this reason.
    Void(String),
}

impl Offer {
    /// Returns the code too, which is not to be had again.
    pub fn make(home: &Home, channel: &str, now: Timestamp) -> Result<(Self, String)> {
        let random = getrandom::u64().map_err(|error| anyhow!("the system gave no random number: {error}"))?;
        let code = format!("crab-{:05}-{:05}", random % 100_000, random / 100_000 % 100_000);
        let id = text::random_id(12);
        let hash = hash(&id, &digits(&code).unwrap_or_default());
        let offer = Self { id, channel: channel.into(), expires: now + LIFETIME, state: State::Open, hash };
        files::update(&path(home), |_| Ok(Some(serde_json::to_string(&offer)?)))?;
        Ok((offer, code))
    }

    pub fn read(home: &Home) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path(home)).ok()?).ok()
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        // One that was made while the clock was ahead must not stay open for longer.
        self.state == State::Open && now < self.expires && self.expires <= now + LIFETIME * 2
    }

    pub(super) fn matches(&self, digits: &str) -> bool {
        hash(&self.id, digits) == self.hash
    }

    /// Does nothing if the offer has moved on, or been replaced, since it was read.
    pub fn advance(&self, home: &Home, state: State) -> Result<()> {
        files::update(&path(home), |json| {
            let stored = json.and_then(|json| serde_json::from_str::<Self>(json).ok());
            let same = stored.filter(|stored| stored.id == self.id && stored.state == self.state);
            Ok(same.map(|same| serde_json::to_string(&Self { state: state.clone(), ..same })).transpose()?)
        })
    }
}

fn path(home: &Home) -> PathBuf {
    home.run().join("pairing.json")
}

fn hash(salt: &str, digits: &str) -> String {
    hex::encode(Sha256::digest(format!("{salt}{digits}")))
}

/// A code is known by its shape, so that a spent one is kept out of the logs too, in any home.
pub fn is_code(text: &str) -> bool {
    digits(text).is_some()
}

/// The digits of a message that is a code, however a phone cased and spaced it.
pub(super) fn digits(text: &str) -> Option<String> {
    let text = text::normalize(Some(text).filter(|text| text.len() < 100)?);
    let symbols: String = text.trim_start_matches("/start").chars().filter(|it| it.is_alphanumeric()).collect();
    let digits = symbols.strip_prefix("crab")?;
    (digits.len() == 10 && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.into())
}
