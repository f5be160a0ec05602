//! What a model gets of a message's files: the words of its recordings, and its images.

use anyhow::{Result, ensure};
use base64::Engine;

use super::history;
use crab_model::Router;
use crab_model::{Image, Profile, Recording, Watch};
use crab_store::Store;
use crab_store::session::{Attachment, Event, Incoming, Log, Outcome, Session};
use crab_store::workspace::Workspace;

/// In base64 this is just under the 5 MB that the strictest provider takes.
const MAX_IMAGE_BYTES: u64 = 3_700_000;
const MAX_IMAGES: usize = 10;

fn of_kind<'a>(message: &'a Incoming, kind: &'a str) -> impl Iterator<Item = &'a Attachment> {
    message.attachments.iter().filter(move |file| file.media_type.starts_with(kind))
}

/// The message with its recordings as words, or nothing if it holds nothing for a model. The owner is told of
/// whatever the model will not get.
pub(super) async fn open(
    store: &Store,
    router: &Router,
    session: &Session,
    message: &Incoming,
    model: &Profile,
    watch: Watch<'_>,
) -> Result<Option<Incoming>> {
    if message.attachments.is_empty() && message.left_out.is_empty() {
        return Ok(Some(message.clone()));
    }
    let mut notices = message.left_out.clone();
    let is_heard = session.log().transcript(message).is_some();
    if !is_heard {
        let (mut words, mut outside) = (Vec::new(), Vec::new());
        for file in of_kind(message, "audio/") {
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
    let unseen = images(&store.workspace, message, model).filter_map(|(file, image)| Some((file, image.err()?)));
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
    let has_file = message.attachments.len() > of_kind(message, "audio/").count();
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

/// Each image of a message as a model is sent it, or why it is not.
pub(super) fn images<'a>(
    workspace: &'a Workspace,
    message: &'a Incoming,
    model: &Profile,
) -> impl Iterator<Item = (&'a Attachment, Result<Image>)> {
    let most = (history::message_limit(model) / Image::TOKENS).clamp(1, MAX_IMAGES);
    let load = move |at: usize, file: &Attachment| {
        ensure!(at < most, "this model is shown {} at a time", crab_store::text::count(most, "image"));
        let path = workspace.path(&file.path);
        ensure!(path.metadata()?.len() <= MAX_IMAGE_BYTES, "it is over 3.7 MB; send a smaller copy");
        let bytes = std::fs::read(path)?;
        // Providers refuse an image that is not of the type stated, and senders often state it wrongly.
        let media_type = match bytes.as_slice() {
            [0xff, 0xd8, ..] => "image/jpeg",
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [b'G', b'I', b'F', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => anyhow::bail!("models take only JPEG, PNG, GIF and WebP"),
        };
        Ok(Image { media_type: media_type.into(), base64: base64::engine::general_purpose::STANDARD.encode(bytes) })
    };
    of_kind(message, "image/").enumerate().map(move |(at, file)| (file, load(at, file)))
}

/// The first entry whose images are sent. An image may be why a turn got no answer, and would then fail every
/// later one too.
pub(super) fn shown_from(log: &Log) -> usize {
    let start = history::start(log);
    let unanswered = log.entries()[start..].iter().rposition(|entry| match &entry.event {
        Event::Ended { message, outcome } => {
            let has_failed =
                *outcome == Outcome::Failed || *outcome == Outcome::Stopped && log.stall(message).is_some();
            has_failed && log.turn_position(message).is_some()
        }
        _ => false,
    });
    unanswered.map_or(0, |at| start + at)
}
