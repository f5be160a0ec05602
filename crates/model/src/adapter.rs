//! Makes every model behave alike: what one lacks is made up for, and what it writes is sifted.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crab_store::mutex::lock;
use crab_store::workspace::Workspace;
use serde_json::json;

use super::lessons::{DAY, Lack, Lesson, Lessons};
use super::meter::Meter;
use super::sieve::Sieve;
use super::wordings::{Meaning, REASONING, Words};
use super::{Message, Model, ModelError, Profile, Progress, Reply, Request, Schema, Trouble, Watch};

const THOUGHT_TOO_LONG: &str = "it reached its output limit before answering; raise its `max_tokens`";

pub struct Adapter {
    model: Arc<dyn Model>,
    profile: Profile,
    workspace: Workspace,
    /// Grows when a request succeeds only without something.
    lacks: Mutex<HashSet<Lack>>,
    lessons: Option<Arc<Lessons>>,
    has_taken_schema: AtomicBool,
}

impl Adapter {
    /// `known` is what the model is known to lack.
    pub fn new(
        model: Arc<dyn Model>,
        workspace: &Workspace,
        known: impl IntoIterator<Item = Lack>,
        lessons: Option<Arc<Lessons>>,
    ) -> Self {
        let (profile, lacks) = (model.profile(), Mutex::new(HashSet::from_iter(known)));
        Self { model, profile, workspace: workspace.clone(), lacks, lessons, has_taken_schema: AtomicBool::default() }
    }

    pub fn takes_schemas(&self) -> bool {
        !self.lacks().contains(&Lack::Schemas)
    }

    pub fn takes_images(&self) -> bool {
        !self.lacks().contains(&Lack::Images)
    }

    fn lacks(&self) -> HashSet<Lack> {
        let learned = self.lessons.iter().flat_map(|lessons| lessons.all()).filter_map(|lesson| match lesson {
            Lesson::Lacks(lack) => Some(lack),
            // It may think, though it was told not to.
            Lesson::Without(field) if field == REASONING => Some(Lack::Brevity),
            _ => None,
        });
        learned.chain(lock(&self.lacks).clone()).collect()
    }

    pub async fn complete<'a>(
        &self,
        request: &Request,
        meter: &(dyn Fn(usize) -> Meter<'a> + Sync),
        watch: Watch<'_>,
    ) -> Result<Reply, ModelError> {
        self.lessons.iter().for_each(|lessons| lessons.reload());
        let (mut lacks, mut found) = (self.lacks(), Vec::new());
        let mut reply = loop {
            let sent = self.adapt(request.clone(), &lacks)?;
            match self.attempt(request, &sent, meter(sent.tokens()), watch).await {
                Ok(reply) => break reply,
                Err(error) => match lack_behind(&error, &sent) {
                    Some(lack) if lacks.insert(lack) => {
                        tracing::debug!("{}: without {lack:?}: {error}", self.profile.id);
                        found.push((lack, error));
                    }
                    _ => return Err(error),
                },
            }
        };
        if lacks.contains(&Lack::Images)
            && matches!(request.messages.last(), Some(Message::User { images, .. }) if !images.is_empty())
        {
            watch(Progress::Notice(format!("{} could not look at the image.", self.profile.id)));
        }
        self.has_taken_schema.fetch_or(request.schema.is_some() && !lacks.contains(&Lack::Schemas), Relaxed);
        found.iter().for_each(|(lack, error)| self.remember(*lack, error));
        settle_ids(&mut reply, request);
        Ok(reply)
    }

    /// `error` went away once the request did without what the model seemed to lack.
    fn remember(&self, lack: Lack, error: &ModelError) {
        let is_outright = !error.is(Trouble::Blunder) && !Words::new(&error.to_string()).mean(Meaning::OddSchema);
        match (lack, &self.lessons) {
            // The fault may have lain in that one image, history or schema.
            (Lack::Images | Lack::Replay, _) => {}
            (Lack::Schemas, _) if self.has_taken_schema.load(Relaxed) => {}
            (Lack::Tools | Lack::Schemas, Some(lessons)) if is_outright => lessons.learn(Lesson::Lacks(lack), DAY),
            _ => drop(lock(&self.lacks).insert(lack)),
        }
    }

    /// One request, metered, with reasoning and tool calls kept out of both the stream and the reply.
    async fn attempt(
        &self,
        asked: &Request,
        sent: &Request,
        meter: Meter<'_>,
        watch: Watch<'_>,
    ) -> Result<Reply, ModelError> {
        let live = Mutex::new((Sieve::new(asked), meter));
        let hear = |progress| match progress {
            Progress::Text(more) => {
                let (sieve, meter) = &mut *lock(&live);
                meter.hear(&more);
                sieve.pour(&more, watch);
            }
            Progress::Restart => std::mem::replace(&mut lock(&live).0, Sieve::new(asked)).retract(watch),
            other => watch(other),
        };
        let result = self.model.complete(sent, &hear).await;
        let (mut sieve, meter) = live.into_inner().unwrap_or_else(PoisonError::into_inner);
        match &result {
            Ok(reply) => meter.answered(reply.usage, Some(reply.tokens()), reply.failure.is_none()).await,
            Err(error) => meter.failed(error),
        }
        let result = result.and_then(|mut reply| reply.failure.take().map_or(Ok(reply), Err));
        let may_be_silent = matches!(asked.messages.last(), Some(Message::Result { .. }));
        let result = result.and_then(|reply| sieve.finish(reply, watch)).and_then(|reply| match reply {
            _ if !reply.text.is_empty() || !reply.calls.is_empty() => Ok(reply),
            Reply { cut_off: true, .. } => Err(ModelError::Rejected(THOUGHT_TOO_LONG.into())),
            _ if may_be_silent => Ok(reply),
            _ => Err(Trouble::Blunder.error("its reply was empty")),
        });
        result.inspect_err(|_| sieve.retract(watch))
    }

    fn adapt(&self, mut request: Request, lacks: &HashSet<Lack>) -> Result<Request, ModelError> {
        request.max_tokens.take_if(|limit| *limit >= self.profile.max_tokens || lacks.contains(&Lack::Brevity));
        if let Some(schema) = request.schema.take_if(|_| lacks.contains(&Lack::Schemas)) {
            append_note(&mut request, &schema_note(&self.workspace, &schema)?);
        }
        if lacks.contains(&Lack::Tools) {
            self.tools_as_text(&mut request)?;
        }
        for message in &mut request.messages {
            match message {
                Message::User { text, images } if lacks.contains(&Lack::Images) && !images.is_empty() => {
                    images.clear();
                    text.push_str("\n[An image was attached, which you cannot see.]");
                }
                Message::Assistant { reasoning, .. } if lacks.contains(&Lack::Replay) => *reasoning = None,
                _ => {}
            }
        }
        Ok(request)
    }

    fn tools_as_text(&self, request: &mut Request) -> Result<(), ModelError> {
        let tools: Vec<_> = request.tools.drain(..).map(|tool| json!(tool).to_string()).collect();
        if !tools.is_empty() {
            request.system += &format!("\n\n{}", self.workspace.prompt("model-tools", json!({"tools": tools}))?);
        }
        for message in &mut request.messages {
            match message {
                Message::Assistant { text, calls, .. } => text.extend(calls.drain(..).map(|call| {
                    format!("<tool_call>{}</tool_call>", json!({"name": call.name, "arguments": call.arguments}))
                })),
                Message::Result { text, .. } => {
                    // A result must not be able to end its own frame and go on in the owner's voice.
                    let text = text.replace("</tool_response", "<\\/tool_response");
                    *message = Message::user(format!("<tool_response>\n{text}\n</tool_response>"));
                }
                Message::User { .. } => {}
            }
        }
        Ok(())
    }
}

fn lack_behind(error: &ModelError, sent: &Request) -> Option<Lack> {
    let (cause, words) = (error.to_string(), Words::new(&error.to_string()));
    let used = |lack: Lack| match lack {
        Lack::Tools => !sent.tools.is_empty(),
        Lack::Schemas => sent.schema.is_some(),
        Lack::Images => {
            sent.messages.iter().any(|sent| matches!(sent, Message::User { images, .. } if !images.is_empty()))
        }
        Lack::Replay => sent.messages.iter().any(|sent| matches!(sent, Message::Assistant { reasoning: Some(_), .. })),
        Lack::Brevity => sent.max_tokens.is_some(),
    };
    let lacks = [Lack::Tools, Lack::Schemas, Lack::Images, Lack::Replay].into_iter();
    let refused = lacks.filter(|lack| words.mean(Meaning::Lacks(*lack)));
    let mut lacks = refused.chain((cause == THOUGHT_TOO_LONG).then_some(Lack::Brevity));
    lacks.find(|lack| used(*lack) && !matches!(error, ModelError::Overflow(_)) && !error.is(Trouble::Outage))
}

/// Keeps a provider's id only if it is too long to be a counter and every other provider would take it.
fn settle_ids(reply: &mut Reply, request: &Request) {
    let earlier = request.messages.iter().filter_map(|message| match message {
        Message::Result { call, .. } => Some(call.clone()),
        _ => None,
    });
    let mut taken: HashSet<String> = earlier.collect();
    for call in &mut reply.calls {
        let legal = call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !(legal && (16..=40).contains(&call.id.len()) && taken.insert(call.id.clone())) {
            // Mistral's templates take nine letters and digits, and nothing else.
            call.id = crab_store::text::random_id(9);
        }
    }
}

/// Adds to the end of the prompt, so that what comes before stays cached.
pub fn append_note(request: &mut Request, note: &str) {
    match request.messages.last_mut() {
        Some(Message::User { text, .. }) => *text += &format!("\n\n{note}"),
        _ => request.messages.push(Message::user(note)),
    }
}

pub fn schema_note(workspace: &Workspace, schema: &Schema) -> Result<String, ModelError> {
    Ok(workspace.prompt("model-schema", json!({"schema": schema.json.to_string()}))?)
}
