//! A mail in the owner's name: saved as a draft, or sent once they have seen all of it and said yes.

use anyhow::{Context, Result, ensure};
use crab_channels::mailbox::{Head, Letter, Mailbox, Search};
use crab_model::{object, words_of};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::tool::correspondence::{Who, others};
use crate::tool::{
    About, Call, Effect, Form, Found, Output, Permit, Place, Role, Settles, Tool, correspondence, form, given, quoted,
    quoted_all,
};

const LOOKED_AT: usize = 10;

pub struct WriteMail;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    /// The [id] of the mail to answer
    reply_to: Option<String>,
    /// Or whose last mail to answer
    person: Option<String>,
    /// Or addresses, for a new mail
    to: Option<Vec<String>>,
    subject: Option<String>,
    text: String,
    /// Only if the owner says to send it. Otherwise it is saved as a draft
    send: Option<bool>,
    /// Filled in by `look_up`.
    #[schemars(skip)]
    references: Vec<String>,
}

/// Also whether it is to be sent.
fn letter(call: &Call<'_>) -> Result<(Letter, bool)> {
    let Arguments { to, subject, text, send, references, .. } = call.parse()?;
    let (to, subject) = (to.unwrap_or_default(), text::one_line(&subject.unwrap_or_default()));
    let letter = Letter { to, subject, text: text::with_lf(text.trim()), references, time: call.store.clock.now() };
    ensure!(!letter.text.is_empty(), "What should the mail say?");
    letter.recipients()?;
    Ok((letter, send == Some(true)))
}

/// The person's address, and the last mail that passed between them and the owner alone.
async fn addressee(call: &Call<'_>, mailbox: &Mailbox, person: &str) -> Result<(String, Option<Head>)> {
    let who = Who::named(call.memory, person).await;
    ensure!(who.names.len() < 2, "Whom do you mean: {}?", who.names.join(", "));
    let mails = who.mails(&mut mailbox.open().await?, &Search::default(), LOOKED_AT).await?.mails;
    let used: Vec<&String> = mails.iter().flat_map(others).filter(|it| who.is(it)).map(|it| &it.address).collect();
    let is_clear = !who.addresses.is_empty() || used.iter().all(|address| *address == used[0]);
    ensure!(is_clear, "Several addresses go by the name “{person}”. Which one do you mean?");
    let address = used.first().copied().or(who.addresses.first());
    let address = address.with_context(|| format!("I know no address of “{person}”. What is it?"))?.clone();
    let last = mails.into_iter().find(|mail| matches!(others(mail), [only] if only.address == address));
    Ok((address, last))
}

#[async_trait::async_trait]
impl Tool for WriteMail {
    fn about(&self) -> About {
        About {
            intents: &[("write_mail", &[])],
            needs: |store| store.config.mailbox.is_some(),
            role: Some(Role::Stands),
            settles: Settles::Tasks,
            ..About::new::<Arguments>(
                "write_mail",
                "Write an email or a reply in the owner's name: save it as a draft, or send it.",
            )
        }
    }

    fn form(&self, memory: &Memory, said: &str) -> Result<Form> {
        let clues = correspondence::clues(memory, said)?;
        let person = words_of(&format!("{said} {}", clues.join(" ")));
        let shape = object(json!({ "person": person, "send": { "type": "boolean" }, "text": form::text() }));
        Ok(Form { known: clues.iter().map(|it| format!("Note: {it}")).collect(), ..Form::of(shape) })
    }

    async fn look_up(&self, call: &Call<'_>) -> Result<Found> {
        let (Arguments { reply_to, person, to, subject, text, send, .. }, mailbox) =
            (call.parse()?, Mailbox::configured(call.store)?);
        ensure!(send != Some(true) || mailbox.can_send(), "I can only save drafts, since mailbox.smtp is not set.");
        let (mut to, mut subject) = (to.filter(|all| !all.is_empty()), given(subject));
        let is_looked_up = to.is_none() || given(reply_to.clone()).is_some();
        let answered = match (given(reply_to), given(person).filter(|_| to.is_none())) {
            (Some(id), _) => Some(Head::of(&mut mailbox.open().await?, &id).await?),
            (_, Some(person)) => {
                let (address, last) = addressee(call, &mailbox, &person).await?;
                to = Some(vec![address]);
                last
            }
            _ => None,
        };
        if let Some((people, topic)) = answered.as_ref().map(Head::answer) {
            (to, subject) = (to.or(Some(people)), subject.or(Some(topic)));
        }
        let subject = subject.unwrap_or_else(|| text::clip(text.trim().lines().next().unwrap_or_default(), 15));
        let (to, references) = (to.context("Who is the mail for?")?, answered.iter().flat_map(|mail| &mail.references));
        let arguments = json!({ "to": to, "subject": subject, "text": text, "send": send, "references": references.collect::<Vec<_>>() });
        Ok(Found { arguments: Some(arguments), outside: is_looked_up })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![if letter(call)?.1 { Effect::Notify } else { Effect::Write(Place::Inbox) }])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let (Letter { to, subject, text, .. }, is_sent) = letter(call)?;
        let from = call.store.config.mailbox.as_ref().map_or("", |mailbox| &mailbox.address);
        let (verb, to) = (if is_sent { "send a mail" } else { "save a draft" }, quoted_all(&to));
        Ok(format!(
            "{verb} from {} to {to}, with the subject {} and the text {}",
            quoted(from),
            quoted(&subject),
            quoted(&text)
        ))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let ((letter, is_sent), mailbox) = (letter(call)?, Mailbox::configured(call.store)?);
        let about = format!("to {}, with the subject {}", quoted_all(&letter.to), quoted(&letter.subject));
        Ok(Output::receipt(match is_sent {
            true => {
                format!("Sent the mail {about}. {}", mailbox.send(&letter).await?.unwrap_or_default()).trim_end().into()
            }
            false => {
                mailbox.save_draft(&letter).await?;
                format!("Saved a draft {about}. It is in your mailbox, and has not been sent: {}", quoted(&letter.text))
            }
        }))
    }
}
