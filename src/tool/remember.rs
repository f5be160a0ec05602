//! `remember` and `finish`: a note, or a task's end, now rather than when the session ends.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::given;
use super::{Call, Effect, Output, Permit, Place, Tool};
use crate::memory::{Draft, Kind, Note};
use crate::model::{Profile, ToolSpec};
use crate::notebook::{self, Intent, ItemKind, NoteRef, Relation};
use crate::recall::Query;
use crate::session::Quote;

pub struct Remember;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The exact words that say it, from this conversation
    quote: String,
    /// One sentence that stands alone. Default: the quoted sentence
    text: Option<String>,
    kind: Option<ItemKind>,
    /// The text of the note that this corrects
    replaces: Option<String>,
    /// Keep it in every prompt
    pinned: Option<bool>,
}

#[derive(JsonSchema)]
struct QuoteOnly {
    #[expect(dead_code, reason = "parsed as `Arguments`")]
    quote: String,
}

fn quoted(call: &Call<'_>, words: &str) -> Result<Quote> {
    let log = call.session.log();
    let quote = log.find_quote(words).or_else(|| log.find_outside_quote(words));
    quote.context("nothing was saved: `quote` must be words that the owner wrote in this session")
}

/// The active note of one of these kinds that a model means by its title, or by its text as recalled.
async fn meant(call: &Call<'_>, words: &str, kinds: &[Kind]) -> Result<Note> {
    call.services.current_index().await?;
    let query =
        Query { text: words.into(), limit: 5, kinds: kinds.iter().map(Kind::to_string).collect(), ..Query::default() };
    let near = call.services.active_notes(&query)?;
    let plain = |text: &str| crate::text::normalize(text.trim().trim_end_matches('.'));
    let found = near.iter().find(|note| [note.name(), note.statement()].iter().any(|own| plain(own) == plain(words)));
    found.cloned().with_context(|| {
        format!(
            "nothing was changed: no current note says just that. Near it: {:?}",
            near.iter().map(Note::name).collect::<Vec<_>>()
        )
    })
}

#[async_trait::async_trait]
impl Tool for Remember {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        Some(match model.small {
            true => super::spec::<QuoteOnly>("remember", "Save the user's exact words, only when asked to."),
            false => super::spec::<Arguments>(
                "remember",
                "Save or correct a note when asked to. The rest is learned after the session.",
            ),
        })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Arguments { quote, text, replaces, pinned, .. } = call.parse()?;
        let (text, replaces) = (given(text), given(replaces));
        Ok(vec![match quoted(call, &quote)? {
            quote if quote.is_outside => Effect::Write(Place::Review),
            _ if replaces.is_some() || pinned == Some(true) => Effect::Write(Place::Memory),
            quote => call.writing([&*quote.sentence].into_iter().chain(text.as_deref())),
        }])
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let Arguments { quote, text, kind, replaces, pinned } = call.parse()?;
        let quote = quoted(call, &quote)?;
        anyhow::ensure!(!(call.model.small && quote.sentence.ends_with('?')), "nothing was saved: that is a question");
        let relation = match replaces.filter(|old| !old.trim().is_empty()) {
            Some(old) => Relation::Supersedes(vec![NoteRef::from(&meant(call, &old, &Kind::ATOMIC).await?)]),
            None => Relation::New,
        };
        // Part of a sentence can say the opposite of the whole, so without approval the whole is kept.
        let may_reword =
            !call.model.small && (!call.has_read_outside || !permit.covers(Effect::Write(Place::OwnersWords)));
        let draft = notebook::quoted(
            call.services,
            &call.session.id,
            kind.unwrap_or_default().into(),
            &quote,
            text.as_deref().filter(|_| may_reword).map(|text| ("", text)),
        );
        let draft = Draft {
            pinned: pinned == Some(true) && !quote.is_outside,
            learned_by: Some(call.model.id.clone()),
            ..draft
        };
        Ok(call.notebook().await?.save(&draft, &[], &relation)?.receipt.into())
    }
}

pub struct Finish;

#[derive(Deserialize, JsonSchema)]
struct Finished {
    /// Its title or text
    task: String,
}

#[async_trait::async_trait]
impl Tool for Finish {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        super::spec_unless_small::<Finished>(model, "finish", "Mark a task or goal as done.")
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Write(Place::Memory)])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let task = meant(call, &call.parse::<Finished>()?.task, &[Kind::Task, Kind::Goal]).await?;
        let clock = &call.services.clock;
        let intent = Intent::Finish { id: notebook::new_change_id(), note: NoteRef::from(&task), day: clock.today() };
        call.notebook().await?.carry_out(&[intent], clock.now())?;
        let status = Note::read(&call.services.workspace, &task.path)?.status();
        Ok(format!("“{}” is now {status}.", task.name()).into())
    }
}
