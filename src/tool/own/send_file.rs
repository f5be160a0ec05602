//! Sends the owner a file. It is only logged here, and goes out like any reply.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crab_channels::enclosure::Enclosure;
use crab_recall::{Query, folded_words};
use crab_store::config::Offer;
use crab_store::memory::Note;
use crab_store::session::{Event, Parcel, Recipient, new_id};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::paths::{Zone, locate};
use crate::tool::{About, Call, Disarmer, Effect, Output, Permit, Place, Role, Tool, given, quoted};

/// Shorter words of a description, such as "the", say nothing of a name.
const TELLING_LETTERS: usize = 4;

pub struct SendFile;

#[derive(Deserialize, JsonSchema)]
struct Sending {
    /// Its path, or words that describe it
    file: String,
    #[schemars(description = format!("{}. Default: this chat", crab_channels::names().join(" or ")))]
    channel: Option<String>,
}

impl Sending {
    /// A small model names a channel that the owner did not.
    fn of(call: &Call<'_>) -> Result<Self> {
        let (mut sending, log) = (call.parse::<Self>()?, call.session.log());
        let said = log.current_message().map(|message| log.words(message).to_lowercase()).unwrap_or_default();
        sending.channel.take_if(|name| call.model.tools == Offer::Chosen && !said.contains(&name.to_lowercase()));
        Ok(sending)
    }
}

/// By its path, or else the file that has most of the words in its name, its content or its caption.
async fn find(call: &Call<'_>, wanted: &str) -> Result<PathBuf> {
    let workspace = &call.store.workspace;
    let is_path = ["files/", "/", "~", "."].iter().any(|start| wanted.trim().starts_with(start));
    match locate(call, wanted) {
        Ok((path, zone)) if path.is_file() => {
            let is_forgotten =
                matches!(&zone, Zone::Workspace(it) if Note::read(workspace, it).is_ok_and(|it| it.is_forgotten));
            ensure!(!is_forgotten, "it was forgotten");
            return Ok(path);
        }
        Err(error) if is_path => return Err(error),
        Ok(_) if is_path => bail!("there is no file {wanted}"),
        _ => {}
    }
    let all = folded_words(wanted);
    let telling = Vec::from_iter(all.iter().filter(|word| word.chars().count() >= TELLING_LETTERS));
    let words = if telling.is_empty() { all.last().into_iter().collect() } else { telling };
    let shared = |text: &str| {
        let start = |word: &str| String::from_iter(word.chars().take(TELLING_LETTERS + 1));
        let own = Vec::from_iter(folded_words(text).iter().map(|word| start(word)));
        words.iter().filter(|word| own.contains(&start(word))).count()
    };
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let hits = call.memory.search(&Query { text: wanted.into(), limit: 20, ..Query::default() }).await?;
    // Its caption is a hit of its own, with the same id.
    let by_content = hits.iter().filter(|hit| hit.path.starts_with("files")).map(|hit| {
        let texts = hits
            .iter()
            .filter(|other| other.id == hit.id && (other.path == hit.path || !other.path.starts_with("files")));
        (workspace.path(&hit.path), String::from_iter(texts.map(|it| format!(" {}", it.text))))
    });
    let entries = walkdir::WalkDir::new(workspace.path("files")).into_iter().flatten();
    let mut named: Vec<PathBuf> = entries.map(|it| it.into_path()).filter(|path| shared(&name(path)) > 0).collect();
    named.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|it| it.modified()).ok()));
    let each = by_content.chain(named.into_iter().map(|path| (path, String::new()))).filter(|(path, _)| path.is_file());
    let scored = each.map(|(path, text)| ((shared(&(name(&path) + &text)), shared(&name(&path))), path));
    let missing = format!("I found no file like {}", quoted(wanted));
    let ((count, _), found) = scored.min_by_key(|(score, _)| Reverse(*score)).context(missing.clone())?;
    let nearest = found.strip_prefix(workspace.root()).unwrap_or(&found).to_string_lossy();
    ensure!(2 * count > words.len(), "{missing}. The nearest is {}", Disarmer::default().literal(&quoted(&nearest)));
    Ok(locate(call, &found.to_string_lossy())?.0)
}

#[async_trait::async_trait]
impl Tool for SendFile {
    fn about(&self) -> About {
        About {
            intents: &[("send_file", &[])],
            role: Some(Role::Stands),
            ..About::new::<Sending>("send_file", "Send the owner a file, a document or a photo as an attachment.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Sending { file, channel } = Sending::of(call)?;
        ensure!(!file.trim().is_empty(), "no file is named");
        given(channel).map(|name| call.store.config.channels.named(&name)).transpose()?;
        Ok(vec![Effect::Write(Place::Inbox)])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("send you the file {}", quoted(&call.parse::<Sending>()?.file)))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Sending { file, channel } = Sending::of(call)?;
        let path = find(call, &file).await?.to_str().context("its name is not text")?.to_owned();
        let name = Enclosure::read(call.store, &path).await.context("it cannot be sent")?.name;
        // A stranger or a command may have chosen the name.
        let text = format!("Here is {}.", Disarmer::default().literal(&quoted(&name)));
        let (errand, message) = {
            let log = call.session.log();
            (log.errand().map(|(_, it)| it.report_to.clone()), log.current_message().map(|it| it.id.clone()))
        };
        let elsewhere =
            given(channel).map(|name| name.to_lowercase()).filter(|it| *it != call.session.conversation.channel);
        let (id, file) = (new_id(), Some(path));
        call.session.append([
            match elsewhere.map(|name| Recipient { channel: Some(name), chat: None }).or(errand) {
                Some(to) => {
                    Event::Parcel { id, parcel: Parcel::Message { to, text, outside: call.has_read_outside, file } }
                }
                None => Event::Notice { id, text, message, choices: Vec::new(), file },
            },
        ])?;
        Ok("It is on its way.".to_owned().into())
    }
}
