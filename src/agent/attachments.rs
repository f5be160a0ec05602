//! Opens a message's files: recordings and pictures become words, and the owner is told of what no model will get.

use anyhow::{Result, ensure};
use crab_model::{Asking, Image, Message, Profile, Progress, Recording, Watch};
use crab_store::config::Job;
use crab_store::session::{Attachment, Event, Incoming};
use crab_store::text;
use serde_json::json;

use super::{Exchange, history, images};
use crate::notebook::known_names;

const SHOWN_TOKENS: usize = 60;
const DESCRIPTION_TOKENS: usize = 1000;

/// The message with its recordings as words, or nothing if it holds nothing for a model. The owner is told of
/// whatever the model will not get.
pub(super) async fn open(exchange: Exchange<'_>, model: &Profile, watch: Watch<'_>) -> Result<Option<Incoming>> {
    let Exchange { store, session, message, .. } = exchange;
    if message.attachments.is_empty() && message.left_out.is_empty() {
        return Ok(Some(message.clone()));
    }
    let recordings: Vec<_> = message.attachments.iter().filter(|file| file.media_type.starts_with("audio/")).collect();
    let mut notices = message.left_out.clone();
    let mut pictures = Vec::new();
    for (file, image) in images::of(&store.workspace, &message.attachments, history::message_limit(model)) {
        match image {
            Ok(image) => pictures.push((file, image)),
            Err(cause) => notices.push(format!("I kept `{}`, but cannot look at it: {cause}.", file.path)),
        }
    }
    if session.log().transcript(message).is_none() && session.log().turn_position(&message.id).is_none() {
        let (mut words, mut outside) = (Vec::new(), Vec::new());
        for file in &recordings {
            match transcribe(exchange, file, watch).await {
                Ok(said) if file.is_own_voice => words.push(said),
                Ok(said) => outside.push(format!("{}:\n{said}", file.path)),
                Err(error) => notices.push(format!("I kept `{}`, but could not transcribe it: {error}.", file.path)),
            }
        }
        for (file, image) in pictures {
            match describe(exchange, image).await {
                Ok(Some(seen)) => {
                    outside.push(format!("{}:\nA picture. {}", file.path, store.masker.mask(seen.trim())))
                }
                Ok(None) => notices.push(format!(
                    "{} cannot see pictures. I kept `{}`, to be found by its caption.",
                    model.id, file.path
                )),
                Err(_) => notices.push(format!("I could not describe `{}`, so it is found by its caption.", file.path)),
            }
        }
        if !(words.is_empty() && outside.is_empty()) {
            let text = format!("{}\n\n{}", message.text, words.join("\n\n")).trim().into();
            let outside = (!outside.is_empty()).then(|| outside.join("\n\n"));
            let heard =
                (!words.is_empty()).then(|| format!("I heard: “{}”", text::label(&words.join(" "), SHOWN_TOKENS)));
            let heard = heard.map(|heard| Event::notice(Some(&message.id), heard));
            session
                .append([Event::Transcribed { message: message.id.clone(), text, outside }].into_iter().chain(heard))?;
        }
    }

    let mut opened = message.clone();
    if let Some((text, outside)) = session.log().transcript(message) {
        opened.text = text.into();
        opened.outside =
            [opened.outside.as_deref(), outside].into_iter().flatten().map(String::from).reduce(|a, b| a + "\n\n" + &b);
    }
    let notice = store.masker.mask(&notices.join("\n"));
    let is_told = |event: &Event| matches!(event, Event::Notice { text, message: Some(id), .. } if *id == message.id && *text == notice);
    if !notice.is_empty() && !session.log().events().any(is_told) {
        session.append([Event::notice(Some(&message.id), &notice)])?;
    }
    let has_file = message.attachments.len() > recordings.len();
    Ok((has_file || !opened.text.is_empty() || opened.outside.is_some()).then_some(opened))
}

async fn transcribe(exchange: Exchange<'_>, file: &Attachment, watch: Watch<'_>) -> Result<String> {
    let Exchange { store, memory, router, session, message, .. } = exchange;
    let recording = Recording {
        extension: file.path.rsplit('.').next().unwrap_or_default().into(),
        media_type: file.media_type.clone(),
        bytes: tokio::fs::read(store.workspace.path(&file.path)).await?,
        names: known_names(memory),
    };
    // An owner on a phone sees no progress, and should know why the first recording takes long.
    let telling = |progress| match progress {
        Progress::Notice(text) if session.log().notices(&message.id).any(|told| told == text) => {}
        Progress::Notice(text) => drop(session.append([Event::notice(Some(&message.id), text)])),
        other => watch(other),
    };
    let said = router.transcribe(&recording, &telling).await?.value;
    ensure!(!said.trim().is_empty(), "no words were heard in it");
    Ok(store.masker.mask_prose(said.trim()))
}

/// What a search will find it by. Nothing if the model cannot see.
async fn describe(Exchange { router, session, .. }: Exchange<'_>, image: Image) -> Result<Option<String>> {
    let (chosen, image, quiet) = (session.log().chosen_model().map(String::from), &image, |_| ());
    let ask = |model| async move {
        let model: Asking<'_> = model;
        if !model.can_see() {
            return Ok(None);
        }
        let mut request = model.question("picture", json!({}))?;
        request.max_tokens = Some(DESCRIPTION_TOKENS);
        if let Some(Message::User { images, .. }) = request.messages.last_mut() {
            images.push(image.clone());
        }
        let reply = model.complete(request).await?;
        Ok(model.can_see().then_some(reply.text))
    };
    Ok(router.attempt(Job::Chat, chosen.as_deref(), &quiet, ask).await?.value)
}
