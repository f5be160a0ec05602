//! One model at work on one job: free answers, answers held to a schema, and narrow questions.

use crab_store::text;
use crab_store::workspace::Workspace;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::adapter::{append_note, schema_note};
use super::assignment::Assignment;
use super::schema::{make_strict, object, one_of, schema_for};
use super::{Message, ModelError, Profile, Progress, Reply, Request, Schema};

pub struct Asking<'a> {
    pub profile: Profile,
    pub(super) workspace: &'a Workspace,
    pub(super) assignment: Assignment<'a>,
}

pub struct Sure<T> {
    pub value: T,
    /// From 0 to 1. It is 1 for a model that does not tell its probabilities.
    pub sureness: f32,
}

impl Asking<'_> {
    /// A free answer, which the watcher sees as it is written.
    pub async fn complete(&self, request: Request) -> Result<Reply, ModelError> {
        self.assignment.chat(request, self.assignment.watch).await
    }

    /// As far as is known. A model's first image may show otherwise.
    pub fn can_see(&self) -> bool {
        !self.assignment.route.is_builtin() && self.assignment.route.adapter.takes_images()
    }

    pub fn tell(&self, progress: Progress) {
        (self.assignment.watch)(progress);
    }

    /// The request that `prompts/<name>.md` makes of these values: instructions, worked examples, and the case at hand.
    pub fn question(&self, name: &str, values: Value) -> Result<Request, ModelError> {
        let question = self.workspace.question(name, values)?;
        let examples = question.is_built_in.then_some(2 * question.examples.len());
        let worked =
            question.examples.into_iter().flat_map(|(case, answer)| [Message::user(case), Message::assistant(answer)]);
        let messages = worked.chain([Message::user(question.case)]).collect();
        Ok(Request { system: question.instructions, messages, examples, ..Request::default() })
    }

    /// Puts a question whose answer is one of `choices`, given under `key`.
    pub async fn choose(&self, question: Request, key: &str, choices: &[&str]) -> Result<Sure<String>, ModelError> {
        let schema = object(json!({ key: one_of(choices.iter().copied()) }));
        let read = |answer: Value| match answer[key].as_str() {
            Some(choice) if choices.contains(&choice) => Ok(choice.to_owned()),
            _ => Err(format!("`{key}` must be one of {}", choices.join(", "))),
        };
        self.checked(question, schema, |text| parse(text).and_then(read)).await
    }

    /// Such as "Spanish". Told only to keep to the owner's language, a small model uses that of its last example.
    pub async fn language_of(&self, words: &str) -> Result<String, ModelError> {
        #[derive(serde::Deserialize)]
        struct Named {
            language: String,
        }
        let question = self.question("language", json!({ "message": text::clip(&text::one_line(words), 30) }))?;
        let schema = object(json!({ "language": { "type": "string", "pattern": "^[A-Z][a-z]{2,15}$" } }));
        Ok(self.held_to::<Named>(question, schema).await?.value.language)
    }

    /// An answer of the request's schema, or else of `T`'s, with every property given.
    pub async fn structured<T: DeserializeOwned + JsonSchema>(
        &self,
        mut request: Request,
    ) -> Result<Sure<T>, ModelError> {
        let mut schema = request.schema.take().map_or_else(schema_for::<T>, |schema| schema.json);
        make_strict(&mut schema);
        self.held_to(request, schema).await
    }

    /// An answer of just this schema.
    pub async fn held_to<T: DeserializeOwned>(&self, request: Request, schema: Value) -> Result<Sure<T>, ModelError> {
        self.checked(request, schema, parse).await
    }

    /// Nothing is repaired: the model is asked twice at most.
    async fn checked<T>(
        &self,
        mut request: Request,
        schema: Value,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Sure<T>, ModelError> {
        let schema = Schema { name: self.assignment.job.to_string(), json: schema };
        request.schema = Some(schema.clone());
        let quiet = |progress| {
            if !matches!(progress, Progress::Text(_) | Progress::Restart) {
                self.tell(progress);
            }
        };
        let read = |reply: &Reply| match reply.cut_off {
            true => Err("it was cut off at the output limit".to_owned()),
            false => read(&reply.text).map(|value| Sure { value, sureness: reply.sureness.unwrap_or(1.0) }),
        };
        let first = self.assignment.chat(request.clone(), &quiet).await?;
        let fault = match read(&first) {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        let again = json!({"cut_off": first.cut_off, "fault": fault});
        append_note(&mut request, &self.workspace.prompt("model-again", again)?);
        if !first.cut_off && self.assignment.route.adapter.takes_schemas() {
            // Some servers accept a schema and then ignore it.
            append_note(&mut request, &schema_note(self.workspace, &schema)?);
        }
        read(&self.assignment.chat(request, &quiet).await?)
            .map_err(|fault| ModelError::Rejected(format!("twice its answer could not be used: {fault}")))
    }
}

/// Reads the first JSON object, whatever words or fences stand around it.
fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let is_object = |rest: &&str| rest.strip_prefix('{').is_some_and(|it| it.trim_start().starts_with(['"', '}']));
    let json = text.match_indices('{').filter_map(|(at, _)| text.get(at..)).find(is_object).unwrap_or(text);
    T::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| without_quotation(&error.to_string()))
}

/// The parser quotes what it found, which may be the owner's words, and the fault may reach the system's log.
fn without_quotation(fault: &str) -> String {
    let parts = fault.split_once(['"', '`']).zip(fault.rsplit_once(", expected "));
    let short = parts.map(|((kind, _), (_, wanted))| format!("{}, expected {wanted}", kind.trim_end()));
    text::clip(&short.unwrap_or(fault.into()), 60)
}
