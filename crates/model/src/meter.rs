//! What one request used and cost.

use super::route::Route;
use super::spending::Spent;
use super::{ModelError, Reply, Spending, Trouble, Usage, written_tokens};
use crab_store::config::{Job, Price};
use crab_store::text::tokens;

const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// Records one request when dropped, so that one that is stopped or breaks off is counted too.
pub struct Meter<'a> {
    spending: &'a Spending,
    job: Job,
    route: &'a Route,
    usage: Usage,
    estimated: bool,
    owed: bool,
}

impl<'a> Meter<'a> {
    pub fn new(spending: &'a Spending, job: Job, route: &'a Route) -> Self {
        Self { spending, job, route, usage: Usage::default(), estimated: true, owed: false }
    }

    /// `tokens` stands for the input unless the provider counts it.
    pub fn start(mut self, tokens: usize) -> Self {
        self.usage.input = tokens as u64;
        self.owed = true;
        self
    }

    /// An event with no text is reasoning or part of a call, and so at least a token.
    pub fn hear(&mut self, more: &str) {
        self.usage.output += tokens(more).max(1) as u64;
    }

    /// A request that was refused before anything came costs nothing. One that was left unanswered may be billed.
    pub async fn finish(mut self, result: &Result<Reply, ModelError>) {
        let reply = match result {
            Ok(reply) => reply,
            Err(error) => {
                self.owed = self.usage.output > 0 || error.is(Trouble::Silence);
                return;
            }
        };
        let told = reply.usage;
        let guess = std::mem::replace(&mut self.usage, told);
        self.estimated = told.input == 0 || told.output == 0 || reply.failure.is_some();
        if told.input == 0 {
            self.usage.input = guess.input;
        }
        if self.estimated {
            let reasoning = reply.reasoning.as_ref().map_or(0, |reasoning| tokens(&reasoning.to_string()));
            let written = (written_tokens(&reply.text, &reply.calls) + reasoning) as u64;
            self.usage.output = told.output.max(guess.output).max(written);
        }
        if told.cost.is_none() && reply.failure.is_none() {
            self.route.billing.refresh().await;
        }
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if !self.owed {
            return;
        }
        let Usage { input, cached, cache_writes, output, cost } = self.usage;
        let priced = |price: Price| {
            let fresh = input.saturating_sub(cached) as f64 + cache_writes as f64 * CACHE_WRITE_SURCHARGE;
            let cached = cached as f64 * price.cached.unwrap_or(price.input);
            (fresh * price.input + cached + output as f64 * price.output) / 1e6
        };
        let (cost, model) = (cost.or_else(|| self.route.billing.price(input).map(priced)), self.route.profile().id);
        self.spending.record(Spent { job: self.job, model, input, cached, output, cost, estimated: self.estimated });
    }
}
