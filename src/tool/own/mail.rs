//! Searches and reads the owner's own mailbox. All of it is outside content.

use anyhow::{Context, Result};
use crab_channels::mailbox::{self, Head, Link, Mailbox, Search};
use crab_model::{object, or_null, words_of};
use crab_store::{document, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::schedule;
use crate::tool::correspondence::{Who, others};
use crate::tool::{About, Call, Effect, Form, Output, Permit, Tool, correspondence, given};

const NOT_SEARCHED: &str = "Junk and trash were not searched.";
const RESULTS: usize = 5;
const MOST_PAGES: usize = 20;
/// Of the newest result, and of each mail in a thread.
const GLIMPSE_BYTES: usize = 2000;
const GLIMPSE_TOKENS: usize = 250;
const MAIL_BYTES: usize = 30_000;

pub struct Mail;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    /// Who wrote or was written to: a name, an address, or what they are to the owner
    person: Option<String>,
    /// Each must be in the mail
    words: Option<String>,
    /// YYYY-MM-DD
    since: Option<String>,
    until: Option<String>,
    unread: Option<bool>,
    /// A result's [id], to read its thread
    id: Option<String>,
    /// With id: the name of one to read
    attachment: Option<String>,
    /// Of the results, or of a long text
    page: Option<usize>,
}

fn line(call: &Call<'_>, mail: &Head) -> String {
    let to = mail.to.iter().take(3).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let who =
        if mail.is_own { format!("the owner wrote to {to}") } else { format!("{} wrote to the owner", mail.from) };
    let unread = if mail.is_unread && !mail.is_own { ", unread" } else { "" };
    format!("{}, {who}{unread}: “{}” [{}]", schedule::shown(&call.store.clock, mail.time), mail.subject, mail.id)
}

fn attached(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("\nAttached: {}", names[..names.len().min(20)].join(", ")) }
}

async fn thread(call: &Call<'_>, link: &mut Link, id: &str) -> Result<String> {
    let mail = Head::of(link, id).await?;
    let found = mailbox::thread(link, &mail).await?;
    let mut texts = Vec::new();
    for (at, mail) in found.mails.iter().enumerate() {
        let content = mailbox::content(link, &mail.id, MAIL_BYTES).await?;
        // What the oldest quotes is nowhere else.
        let words = if at + 1 == found.mails.len() || content.news.is_empty() { &content.text } else { &content.news };
        texts.push(format!("{}\n{words}{}", line(call, mail), attached(&content.attachments)));
    }
    texts.extend(found.has_more.then(|| "The thread has earlier mails too.".into()));
    Ok(format!("The thread, newest first:\n\n{}", texts.join("\n\n")))
}

async fn search(call: &Call<'_>, link: &mut Link, arguments: Arguments) -> Result<String> {
    let Arguments { person, words, since, until, unread, page, .. } = arguments;
    let day = |words: String| schedule::day_gone(&words, call.store.clock.today());
    let (since, until) =
        (given(since).map(day).transpose()?.map(|it| it.0), given(until).map(day).transpose()?.map(|it| it.1));
    let (words, is_unread) = (given(words).unwrap_or_default(), unread == Some(true));
    let (page, mut search) =
        (page.unwrap_or(1).clamp(1, MOST_PAGES), Search { words, people: Vec::new(), since, until, is_unread });
    let is_all = page == 1 && search.words.is_empty() && until.is_none() && !is_unread;
    let who = match given(person) {
        Some(person) => Some(Who::named(call.memory, &person).await),
        None => None,
    };
    let theirs = match &who {
        Some(who) => Some(who.mails(link, &search, page * RESULTS).await?).filter(|found| !found.mails.is_empty()),
        None => None,
    };
    let has_theirs = theirs.is_some();
    search
        .words
        .extend(who.iter().filter_map(|who| Some(format!(" {}", who.names.first().or(who.addresses.first())?))));
    let found = match theirs {
        Some(found) => found,
        None => mailbox::search(link, &search, page * RESULTS).await?,
    };
    let mails = found.mails.get((page - 1) * RESULTS..).unwrap_or_default();
    let Some(newest) = mails.first() else { return Ok(format!("I found no such mail. {NOT_SEARCHED}")) };
    let standing = match &who {
        Some(_) if !has_theirs => "I found no such mail from or to that person. These only mention them:",
        Some(who) if !others(newest).iter().any(|it| who.is(it)) => {
            "The newest has their name, but not their known address:"
        }
        Some(_) if is_all && newest.is_own => "No answer has come since the owner's last mail to them:",
        Some(_) if is_all => "The last mail is from them:",
        _ => "Newest first:",
    };
    let content = mailbox::content(link, &newest.id, GLIMPSE_BYTES).await?;
    let words = text::clip(
        &text::one_line(if content.news.is_empty() { &content.text } else { &content.news }),
        GLIMPSE_TOKENS,
    );
    let mut lines =
        vec![standing.into(), format!("- {}\nIt says: {words}{}", line(call, newest), attached(&content.attachments))];
    lines.extend(mails.iter().skip(1).map(|mail| format!("- Earlier: {}", line(call, mail))));
    lines.extend(found.has_more.then(|| format!("There is more: ask for page {}.", page + 1)));
    lines.extend((newest.is_own || !has_theirs && who.is_some()).then(|| NOT_SEARCHED.into()));
    lines.extend(found.is_partial.then(|| "The mailbox has more folders than were searched.".into()));
    Ok(lines.join("\n"))
}

#[async_trait::async_trait]
impl Tool for Mail {
    fn about(&self) -> About {
        About {
            intents: &[("check_mail", &[])],
            source: Some("mail_and_replies"),
            needs: |store| store.config.mailbox.is_some(),
            only_reads: true,
            ..About::new::<Arguments>("mail", "Search the owner's email inbox, or read a mail's thread or attachment.")
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let clues = correspondence::clues(memory, said)?;
        let (known, words) =
            (clues.iter().map(|it| format!("Note: {it}")).collect(), words_of(&format!("{said} {}", clues.join(" "))));
        let shapes = [
            json!({ "person": words }),
            json!({ "words": words_of(said) }),
            json!({ "unread": or_null(json!({ "const": true })) }),
        ];
        Ok(Form { shapes: shapes.map(object).into(), known, ..Form::default() })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Mailbox::configured(call.store).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let mut arguments: Arguments = call.parse()?;
        let link = &mut Mailbox::configured(call.store)?.open().await?;
        let text = match (given(arguments.id.take()), given(arguments.attachment.take())) {
            (Some(id), Some(which)) => {
                let (media_type, bytes) = mailbox::attachment(link, &id, &which).await?;
                // Even the cause of a failure may quote the file.
                let read = document::read(&call.store.home.program, &media_type, &bytes, None).await;
                let read = read
                    .context("the attachment cannot be read")
                    .map_or_else(|error| format!("{error:#}"), |it| it.text);
                call.part_of(&read, arguments.page)?
            }
            (Some(id), None) => call.part_of(&thread(call, link, &id).await?, arguments.page)?,
            (None, _) => search(call, link, arguments).await?,
        };
        Ok(Output::marked(text, true))
    }
}
