//! From a task to an answer: lay the prompt out, reuse what was read before, and write.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use crate::generate::Writer;
use crate::prefixes::Prefixes;
use crate::{Answer, Error, Gguf, Kernel, Network, Prompt, Task, Template, Vocabulary, Watch};

/// No text averages more bytes a token, so a longer task is refused without being tokenised.
const BYTES_PER_TOKEN: usize = 32;

pub struct Engine {
    network: Network,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    grammars: ParserFactory,
    prefixes: Prefixes,
}

impl Engine {
    pub fn load(path: &Path) -> Result<Self> {
        let file = Gguf::open(path)?;
        let words = || {
            let vocabulary = Arc::new(Vocabulary::load(&file)?);
            let mut grammars = ParserFactory::new_simple(&(vocabulary.clone() as TokEnv))?;
            grammars.quiet();
            anyhow::Ok((vocabulary, grammars, Template::load(&file)?))
        };
        let (network, words) = rayon::join(|| Network::load(&file, Kernel::fastest()), words);
        let (network, (vocabulary, grammars, template)) = (network?, words?);
        let prefixes = Prefixes::new(path, network.cache())?;
        Ok(Self { network, vocabulary, template, grammars, prefixes })
    }

    /// Setting `stop` ends it within one layer's work. What it had read by then is kept.
    pub fn answer(&mut self, task: &Task, stop: &AtomicBool, watch: Watch<'_>) -> Result<Answer, Error> {
        self.try_answer(task, stop, watch).map_err(|error| error.downcast().unwrap_or_else(Error::Other))
    }

    fn try_answer(&mut self, task: &Task, stop: &AtomicBool, watch: Watch<'_>) -> Result<Answer> {
        let context = task.context.min(self.network.context());
        let prompt = self.prompt(task, context)?;
        let limit = task.max_tokens.min(context - prompt.tokens.len());
        let grammar = task.schema.as_ref().map(|schema| self.grammar(schema)).transpose()?;
        let temperature = if grammar.is_some() { 0.0 } else { task.temperature };
        let mut cache = self.prefixes.longest(&prompt.tokens, &task.shelves, context - limit);
        let cached_tokens = cache.tokens().len();
        let writer = Writer { network: &self.network, vocabulary: &self.vocabulary, temperature, limit, stop, watch };
        let answer = writer.write(&prompt.tokens, grammar, &mut cache);
        self.prefixes.keep(cache, &prompt, task);
        Ok(Answer { cached_tokens, ..answer? })
    }

    /// Callers estimate tokens, so a prompt may take up to half of what is kept for the answer.
    fn prompt(&self, task: &Task, context: usize) -> Result<Prompt> {
        let room = context.saturating_sub(task.max_tokens.div_ceil(2).min(context / 2));
        let size = task.messages.iter().map(|message| message.text.len()).sum::<usize>();
        ensure!(size / BYTES_PER_TOKEN <= room, Error::Overflow { size, unit: "bytes", room });
        let prompt = self.template.prompt(&task.messages, task.fixed, &self.vocabulary)?;
        let size = prompt.tokens.len();
        ensure!(size <= room, Error::Overflow { size, unit: "tokens", room });
        Ok(prompt)
    }

    fn grammar(&self, schema: &Value) -> Result<Matcher> {
        let mut schema = schema.as_object().context("the schema is not a JSON object")?.clone();
        // The spacing that models know best. Since it is fixed, it is never a choice.
        let style =
            json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false, "coerce_one_of": true});
        schema.insert("x-guidance".into(), style);
        let parser = self.grammars.create_parser(TopLevelGrammar::from_json_schema(schema.into()));
        Ok(Matcher::new(Ok(parser.context("the schema cannot be enforced")?)))
    }
}
