//! Putting an encrypted file where the owner's app can fetch it. Nothing else is ever uploaded.

use std::time::Duration;

use aes_gcm::aead::consts::U16;
use aes_gcm::{AeadInPlace, AesGcm, KeyInit, aes::Aes256};
use anyhow::{Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use crab_store::document::UNKNOWN_TYPE;
use crab_store::text;
use futures_util::future::join_all;
use nostr::prelude::{EventBuilder, FinalizeEvent, Kind, PublicKey, Tag};
use reqwest::Method;
use sha2::{Digest, Sha256};
use url::Url;

use super::Account;
use super::envelope::seconds;
use super::link::USER_AGENT;
use super::relays::SERVER_LIST;
use crate::enclosure::Enclosure;

/// `docs/nostr.md` says what the choice rests on.
pub const DEFAULTS: [&str; 2] = ["https://nostr.download", "https://cdn.hzrd149.com"];
const AUTHORIZATION: u16 = 24242;
const PATIENCE: Duration = Duration::from_secs(20);
/// A slow line sends this much in a second.
const SLOW_BYTES: usize = 50_000;

pub struct Blossom<'a> {
    pub account: &'a Account,
    /// Tried after the owner's own.
    pub spare: &'a [String],
}

/// A file under a key of its own.
struct Sealed {
    bytes: Vec<u8>,
    hash: String,
    key: [u8; 32],
    nonce: [u8; 16],
}

impl Sealed {
    fn of(mut bytes: Vec<u8>) -> Result<Self> {
        let (mut key, mut nonce) = ([0; 32], [0; 16]);
        getrandom::fill(&mut key).and_then(|()| getrandom::fill(&mut nonce)).map_err(|error| anyhow!("{error}"))?;
        let proof = AesGcm::<Aes256, U16>::new(&key.into()).encrypt_in_place_detached(&nonce.into(), b"", &mut bytes);
        bytes.extend(proof.map_err(|_| anyhow!("it could not be encrypted"))?);
        Ok(Self { hash: hex::encode(Sha256::digest(&bytes)), bytes, key, nonce })
    }
}

pub fn server(typed: &str) -> Option<String> {
    let url = Url::parse(typed.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    Some(url.origin().ascii_serialization())
}

impl Blossom<'_> {
    fn servers(&self, owners: &[PublicKey]) -> Vec<String> {
        let mut ledger = self.account.ledger();
        let listed = owners.iter().flat_map(|owner| ledger.peer(*owner).lists.get(&SERVER_LIST.as_u16()).cloned());
        let mut all = Vec::new();
        for server in listed.flat_map(|list| list.servers).chain(self.spare.to_vec()).filter_map(|it| server(&it)) {
            all.extend((!all.contains(&server)).then_some(server));
        }
        all
    }

    /// The address and the tags of a message of kind 15.
    pub async fn publish(&self, owner: PublicKey, file: Enclosure) -> Result<(String, Vec<Tag>)> {
        let original = hex::encode(Sha256::digest(&file.bytes));
        let (sealed, mut causes) = (Sealed::of(file.bytes)?, Vec::new());
        for server in self.servers(&[owner]) {
            if let Err(error) = self.upload(&server, &sealed).await {
                causes.push(format!("{server} {error}"));
                continue;
            }
            let tags = [
                ["file-type", file.media_type],
                ["encryption-algorithm", "aes-gcm"],
                ["decryption-key", &hex::encode(sealed.key)],
                ["decryption-nonce", &hex::encode(sealed.nonce)],
                ["x", &sealed.hash],
                ["ox", &original],
                ["size", &sealed.bytes.len().to_string()],
                ["alt", &file.name],
            ]
            .map(Tag::parse);
            return Ok((format!("{server}/{}", sealed.hash), tags.into_iter().collect::<Result<_, _>>()?));
        }
        ensure!(!causes.is_empty(), "no Blossom server is known; list one in your app, or as channels.nostr.blossom");
        bail!("no Blossom server took it ({})", causes.join("; "))
    }

    /// For `crab doctor`: what is wrong with each server.
    pub async fn faults(&self) -> Vec<String> {
        let tries = self.servers(&self.account.owner_keys()).into_iter().map(|server| async move {
            let trial = async {
                let sealed = Sealed::of(vec![0; 1024])?;
                self.upload(&server, &sealed).await?;
                let _ = self.ask(Method::DELETE, &server, &sealed).await;
                anyhow::Ok(())
            };
            trial.await.err().map(|error| format!("the Blossom server {server} {error}, so files cannot go through it"))
        });
        join_all(tries).await.into_iter().flatten().collect()
    }

    /// Some servers take a file and then do not serve it, or not as it was.
    async fn upload(&self, server: &str, sealed: &Sealed) -> Result<()> {
        self.ask(Method::PUT, server, sealed).await?;
        let (mut served, mut length, mut hash) = (self.ask(Method::GET, server, sealed).await?, 0, Sha256::new());
        while let Some(chunk) = served.chunk().await.ok().flatten().filter(|_| length <= sealed.bytes.len()) {
            length += chunk.len();
            hash.update(chunk);
        }
        ensure!(hex::encode(hash.finalize()) == sealed.hash, "did not give it back unchanged");
        Ok(())
    }

    async fn ask(&self, method: Method, server: &str, sealed: &Sealed) -> Result<reqwest::Response> {
        let time = PATIENCE + Duration::from_secs((sealed.bytes.len() / SLOW_BYTES) as u64);
        let client =
            reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(PATIENCE).timeout(time).build()?;
        let address = format!("{server}/{}", sealed.hash);
        let request = match method {
            Method::PUT => (client.put(format!("{server}/upload")).body(sealed.bytes.clone()))
                .header("content-type", UNKNOWN_TYPE)
                .header("x-sha-256", &sealed.hash)
                .header("authorization", self.permit("upload", sealed, time)?),
            Method::DELETE => client.delete(address).header("authorization", self.permit("delete", sealed, time)?),
            _ => client.get(address),
        };
        let response = request.send().await.map_err(|_| anyhow!("cannot be reached"))?;
        let reason = response.headers().get("x-reason").and_then(|it| it.to_str().ok());
        let reason = reason.map(|reason| format!(": {}", text::label(reason, 30))).unwrap_or_default();
        ensure!(response.status().is_success(), "refused with status {}{reason}", response.status().as_u16());
        Ok(response)
    }

    fn permit(&self, verb: &str, sealed: &Sealed, time: Duration) -> Result<String> {
        // A server refuses one from its future, and its clock may be behind.
        let (now, skew) = (self.account.store.clock.now(), Duration::from_mins(1));
        let tags =
            [["t", verb], ["x", &sealed.hash], ["expiration", &seconds(now + time + skew).to_string()]].map(Tag::parse);
        let event =
            EventBuilder::new(Kind::from(AUTHORIZATION), verb).tags(tags.into_iter().collect::<Result<Vec<_>, _>>()?);
        let mut json =
            serde_json::to_vec(&event.custom_created_at(seconds(now - skew / 6)).finalize(&self.account.keys)?)?;
        // At such a length it needs no padding, which older servers want and newer ones do not.
        json.resize(json.len().next_multiple_of(3), b' ');
        Ok(format!("Nostr {}", BASE64_URL_SAFE_NO_PAD.encode(json)))
    }
}
