//! Kind 15: a file that lies encrypted on a web server, with its key in the message.

use std::time::Duration;

use aes_gcm::aead::consts::{U12, U16};
use aes_gcm::{AeadInPlace, AesGcm, KeyInit, aes::Aes256};
use anyhow::{Context, Result, anyhow, bail, ensure};
use crab_store::Store;
use crab_store::session::Incoming;
use sha2::{Digest, Sha256};

use super::envelope::Letter;
use crate::attachment::{self, File};

/// Later messages wait behind the file, to keep their order.
const FETCH_TIME: Duration = Duration::from_secs(90);
const TAG_BYTES: usize = 16;

/// The message with its file, or with the reason why it has none. Only ever called for an owner's.
pub async fn with_file(store: &Store, letter: &Letter, mut message: Incoming) -> Incoming {
    let fetched = tokio::time::timeout(FETCH_TIME, fetch(letter)).await.ok().context("fetching it took too long");
    match fetched.flatten() {
        Ok(bytes) => {
            let file = File { media_type: letter.tag("file-type").map(String::from), bytes, ..File::default() };
            attachment::attach(store, &mut message, file).await;
        }
        Err(error) => attachment::leave_out(&mut message, None, &error.to_string()),
    }
    message
}

async fn fetch(letter: &Letter) -> Result<Vec<u8>> {
    let tag = |name: &str| {
        let bytes = letter.tag(name).and_then(|value| hex::decode(value).ok());
        bytes.with_context(|| format!("its `{name}` tag is missing or not hexadecimal"))
    };
    ensure!(letter.tag("encryption-algorithm") == Some("aes-gcm"), "it is not encrypted with AES-GCM");
    let (key, nonce, hash) = (tag("decryption-key")?, tag("decryption-nonce")?, tag("x")?);
    let may_pass = |error: &anyhow::Error| {
        let error = error.downcast_ref::<reqwest::Error>();
        error.is_some_and(|it| !it.is_builder() && it.status().is_none_or(|status| status.is_server_error()))
    };
    let mut downloaded = download(letter.content.trim()).await;
    for seconds in [1, 2, 4] {
        if downloaded.as_ref().is_err_and(may_pass) {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            downloaded = download(letter.content.trim()).await;
        }
    }
    let mut bytes = downloaded.map_err(|error| match error.downcast::<reqwest::Error>() {
        Ok(error) => anyhow!("it could not be fetched ({})", error.without_url()),
        Err(error) => error,
    })?;
    ensure!(Sha256::digest(&bytes)[..] == hash, "what the server sent does not match its hash");

    ensure!(key.len() == 32, "its key is not 32 bytes long");
    let sealed = bytes.len().checked_sub(TAG_BYTES).context("it is cut short")?;
    let proof = bytes.split_off(sealed);
    let (key, proof, nonce) = (key.as_slice().into(), proof.as_slice().into(), nonce.as_slice());
    // Amethyst's nonce is longer than the usual one.
    let decrypted = match nonce.len() {
        12 => AesGcm::<Aes256, U12>::new(key).decrypt_in_place_detached(nonce.into(), b"", &mut bytes, proof),
        16 => AesGcm::<Aes256, U16>::new(key).decrypt_in_place_detached(nonce.into(), b"", &mut bytes, proof),
        _ => bail!("its nonce is neither 12 nor 16 bytes long"),
    };
    decrypted.ok().context("its key does not decrypt it")?;
    Ok(bytes)
}

async fn download(url: &str) -> Result<Vec<u8>> {
    let limit = attachment::MAX_BYTES + TAG_BYTES;
    let mut response = reqwest::Client::builder().build()?.get(url).send().await?.error_for_status()?;
    ensure!(response.content_length().is_none_or(|length| length <= limit as u64), attachment::too_large());
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        ensure!(bytes.len() + chunk.len() <= limit, attachment::too_large());
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
