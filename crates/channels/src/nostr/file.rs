//! Fetching and decrypting the files that an owner's message names.

use std::time::Duration;

use aes_gcm::aead::consts::{U12, U16, U24, U32};
use aes_gcm::{AeadInPlace, AesGcm, KeyInit, aes::Aes256};
use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_store::Store;
use crab_store::config::Verdict;
use crab_store::document::{UNKNOWN_TYPE, is_media};
use crab_store::session::Incoming;
use reqwest::redirect::Policy;
use sha2::{Digest, Sha256};

use super::link::USER_AGENT;
use super::shape::{MAX_UPLOADS, Upload};
use crate::attachment::{self, File};

/// For all of a message's files. Later messages wait behind them, to keep their order.
const FETCH_TIME: Duration = Duration::from_secs(90);
const TAG_BYTES: usize = 16;
/// Names that apps and `infer` use, each with the one that the rest of crab knows.
const ALIASES: [(&str, &str); 4] = [
    ("audio/mp3", "audio/mpeg"),
    ("audio/m4a", "audio/mp4"),
    ("audio/opus", "audio/ogg"),
    ("audio/x-wav", "audio/wav"),
];

/// Adds each file to the message, or the reason why it is missing.
pub async fn attach_all(store: &Store, uploads: &[Upload], message: &mut Incoming) {
    let end = tokio::time::Instant::now() + FETCH_TIME;
    // What may be a mere link stays one, if the owner wants a say in which pages are opened.
    let may_guess = store.config.tools.policy.network.is_none_or(|verdict| verdict == Verdict::Allow);
    for upload in uploads.iter().take(MAX_UPLOADS).filter(|upload| may_guess || !upload.is_guessed) {
        let fetched = tokio::time::timeout_at(end, fetch(upload)).await.ok().context("fetching it took too long");
        match fetched.flatten() {
            // It leads to a page, and stays a link in the text.
            Ok(file) if upload.is_guessed && !file.media_type.as_deref().is_some_and(is_media) => {}
            Ok(file) => attachment::attach(store, message, file).await,
            Err(error) => attachment::leave_out(message, None, &error.to_string()),
        }
    }
    if uploads.len() > MAX_UPLOADS {
        message.left_out.push(format!("I fetched only the first {MAX_UPLOADS} files of that message."));
    }
}

async fn fetch(upload: &Upload) -> Result<File> {
    let algorithm = upload.field("encryption-algorithm");
    ensure!(algorithm.is_none_or(|it| it.eq_ignore_ascii_case("aes-gcm")), "it is not encrypted with AES-GCM");
    let is_encrypted = algorithm.or(upload.field("decryption-key")).is_some();
    let (served_type, mut bytes) = match upload.url.strip_prefix("data:").and_then(|it| it.split_once(";base64,")) {
        Some((stated, data)) => (Some(stated.into()), BASE64_STANDARD.decode(data).ok().context("it is damaged")?),
        None => download_patiently(upload).await?,
    };
    let has_hash = |bytes: &[u8]| {
        upload.field("x").is_none_or(|hash| hash.eq_ignore_ascii_case(&hex::encode(Sha256::digest(bytes))))
    };
    let was_right = has_hash(&bytes);
    let decrypted = if is_encrypted { decrypt(upload, &mut bytes) } else { Ok(()) };
    // The hash is meant to be of what is served, but the content's proves as much.
    ensure!(was_right || has_hash(&bytes), "what the server sent does not match its hash");
    decrypted?;

    let stated = upload.stated_type().map(String::from).or(served_type.filter(|_| !is_encrypted));
    let media_type = true_type(stated, &bytes);
    // An address is mostly a hash, so its ending is used only for want of anything better.
    let is_known = upload.stated_type().is_some() || media_type.as_deref().is_some_and(is_media);
    let name = upload.extension().filter(|_| !is_known).map(|extension| format!("file.{extension}"));
    Ok(File { name, media_type, bytes, is_own_voice: upload.is_own_voice })
}

/// 0xchat calls every picture a PNG and every recording an MP3, and transcribers go by the name.
fn true_type(stated: Option<String>, bytes: &[u8]) -> Option<String> {
    let may_differ = stated.as_deref().is_none_or(|it| is_media(it) || it == UNKNOWN_TYPE);
    let found = infer::get(bytes).map(|found| found.mime_type()).filter(|_| may_differ);
    let media_type = match found {
        // Sound comes in the same containers as film.
        Some(found) if stated.as_deref().is_some_and(|it| it.starts_with("audio/")) => {
            found.replace("video/", "audio/")
        }
        Some(found) => found.into(),
        None => stated?,
    };
    Some(ALIASES.iter().find(|(alias, _)| *alias == media_type).map_or(media_type, |(_, known)| (*known).into()))
}

fn decrypt(upload: &Upload, bytes: &mut Vec<u8>) -> Result<()> {
    // NIP-17 names no encoding. Hex is the usual one, and 0xchat has used a nonce's text as it stands.
    let readings = |name: &str| {
        let value = upload.field(name).with_context(|| format!("its {name} tag is missing"))?;
        let readings = [hex::decode(value).ok(), BASE64_STANDARD.decode(value).ok(), Some(value.into())];
        anyhow::Ok(readings.into_iter().flatten())
    };
    let key = readings("decryption-key")?.find(|key| key.len() == 32).context("its key is not 32 bytes long")?;
    let sealed = bytes.len().checked_sub(TAG_BYTES).context("it is cut short")?;
    let proof = bytes.split_off(sealed);
    let (key, proof) = (key.as_slice().into(), proof.as_slice().into());
    // A wrong nonce fails the proof, and leaves the bytes as they were.
    let opens = |nonce: Vec<u8>| match nonce.as_slice() {
        it if it.len() == 12 => AesGcm::<Aes256, U12>::new(key).decrypt_in_place_detached(it.into(), b"", bytes, proof),
        it if it.len() == 16 => AesGcm::<Aes256, U16>::new(key).decrypt_in_place_detached(it.into(), b"", bytes, proof),
        it if it.len() == 24 => AesGcm::<Aes256, U24>::new(key).decrypt_in_place_detached(it.into(), b"", bytes, proof),
        it if it.len() == 32 => AesGcm::<Aes256, U32>::new(key).decrypt_in_place_detached(it.into(), b"", bytes, proof),
        _ => Err(aes_gcm::Error),
    };
    readings("decryption-nonce")?.map(opens).find_map(Result::ok).context("its key and nonce do not decrypt it")
}

async fn download_patiently(upload: &Upload) -> Result<(Option<String>, Vec<u8>)> {
    let may_pass = |error: &anyhow::Error| {
        let error = error.downcast_ref::<reqwest::Error>().filter(|it| !it.is_builder() && !it.is_redirect());
        error.is_some_and(|it| it.status().is_none_or(|status| status.is_server_error()))
    };
    let mut downloaded = download(upload).await;
    for seconds in [1, 2, 4] {
        if downloaded.as_ref().is_err_and(may_pass) {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            downloaded = download(upload).await;
        }
    }
    downloaded.map_err(|error| match error.downcast::<reqwest::Error>() {
        Ok(error) => anyhow!("it could not be fetched ({})", error.without_url()),
        Err(error) => error,
    })
}

/// The type that the server states, and the bytes.
async fn download(upload: &Upload) -> Result<(Option<String>, Vec<u8>)> {
    // A pasted link may be a stranger's, whose server must not send crab on to a device on the owner's network.
    let careful = Policy::custom(|step| {
        let is_safe =
            step.url().scheme() == "https" || step.previous().iter().all(|it| it.origin() == step.url().origin());
        if is_safe { Policy::default().redirect(step) } else { step.error("it leads elsewhere") }
    });
    let redirects = if upload.is_guessed { careful } else { Policy::default() };
    let client = reqwest::Client::builder().user_agent(USER_AGENT).redirect(redirects).build()?;
    let mut response = client.get(&upload.url).send().await?.error_for_status()?;
    let stated = response.headers().get("content-type").and_then(|it| it.to_str().ok()).map(str::to_lowercase);
    let limit = attachment::MAX_BYTES + TAG_BYTES;
    ensure!(response.content_length().is_none_or(|length| length <= limit as u64), attachment::too_large());
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        ensure!(bytes.len() + chunk.len() <= limit, attachment::too_large());
        bytes.extend_from_slice(&chunk);
    }
    Ok((stated, bytes))
}
