//! Opens a message's files: recordings become words, and the owner is told of what no model will get.

use anyhow::{Result, ensure};
use crab_model::{Profile, Recording, Router, Watch};
use crab_store::Store;
use crab_store::session::{Attachment, Event, Incoming};

use super::{Exchange, history, images};

/// The message with its recordings as words, or nothing if it holds nothing for a model. The owner is told of
/// whatever the model will not get.
pub(super) async fn open(exchange: Exchange<'_>, model: &Profile, watch: Watch<'_>) -> Result<Option<Incoming>> {
    let Exchange { store, router, session, message, .. } = exchange;
    if message.attachments.is_empty() && message.left_out.is_empty() {
        return Ok(Some(message.clone()));
    }
    let recordings: Vec<_> = message.attachments.iter().filter(|file| file.media_type.starts_with("audio/")).collect();
    let mut notices = message.left_out.clone();
    if session.log().transcript(message).is_none() {
        let (mut words, mut outside) = (Vec::new(), Vec::new());
        for file in &recordings {
            match transcribe(store, router, file, watch).await {
                Ok(said) if file.is_own_voice => words.push(said),
                Ok(said) => outside.push(format!("{}:\n{said}", file.path)),
                Err(error) => notices.push(format!("I kept `{}`, but could not transcribe it: {error}.", file.path)),
            }
        }
        if !(words.is_empty() && outside.is_empty()) {
            let text = format!("{}\n\n{}", message.text, words.join("\n\n")).trim().into();
            let outside = (!outside.is_empty()).then(|| outside.join("\n\n"));
            session.append([Event::Transcribed { message: message.id.clone(), text, outside }])?;
        }
    }
    let images = images::of(&store.workspace, &message.attachments, history::message_limit(model));
    let unseen = images.filter_map(|(file, image)| Some((file, image.err()?)));
    notices.extend(unseen.map(|(file, cause)| format!("I kept `{}`, but cannot look at it: {cause}.", file.path)));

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

async fn transcribe(store: &Store, router: &Router, file: &Attachment, watch: Watch<'_>) -> Result<String> {
    let recording = Recording {
        extension: file.path.rsplit('.').next().unwrap_or_default().into(),
        media_type: file.media_type.clone(),
        bytes: tokio::fs::read(store.workspace.path(&file.path)).await?,
    };
    let said = router.transcribe(&recording, watch).await?.value;
    ensure!(!said.trim().is_empty(), "no words were heard in it");
    Ok(store.masker.mask_prose(said.trim()))
}
