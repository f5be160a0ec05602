//! What one request used and cost.

use crab_store::config::{Job, Price};
use crab_store::text::tokens;

use super::prices::Billing;
use super::spending::{Spent, charged_plan};
use super::{Model, ModelError, Spending, Trouble, Usage};

const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// Records one request when dropped, so that one that is stopped or breaks off is counted too.
pub struct Meter<'a> {
    spending: &'a Spending,
    job: Job,
    model: &'a dyn Model,
    billing: &'a Billing,
    usage: Usage,
    estimated: bool,
    owed: bool,
}

impl<'a> Meter<'a> {
    /// `tokens` stands for the input unless the provider counts it.
    pub fn start(spending: &'a Spending, job: Job, model: &'a dyn Model, billing: &'a Billing, tokens: usize) -> Self {
        let usage = Usage { input: tokens as u64, ..Usage::default() };
        Self { spending, job, model, billing, usage, estimated: true, owed: true }
    }

    /// Leaves no record.
    pub fn waive(&mut self) {
        self.owed = false;
    }

    /// An event with no text is reasoning or part of a call, and so at least a token.
    pub fn hear(&mut self, more: &str) {
        self.usage.output += tokens(more).max(1) as u64;
    }

    /// A request that was refused before anything came costs nothing. One that was left unanswered may be billed.
    pub fn failed(mut self, error: &ModelError) {
        self.owed = self.usage.output > 0 || error.is(Trouble::Silence);
    }

    /// `written` stands for the output unless the provider counted it. An answer that is no text has none.
    pub async fn answered(mut self, told: Usage, written: Option<usize>, is_whole: bool) {
        let guess = std::mem::replace(&mut self.usage, told);
        self.estimated = told.input == 0 || written.is_some() && (told.output == 0 || !is_whole);
        if told.input == 0 {
            self.usage.input = guess.input;
        }
        if self.estimated {
            self.usage.output = told.output.max(guess.output).max(written.unwrap_or_default() as u64);
        }
        if told.cost.is_none() && is_whole {
            self.billing.refresh().await;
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
        let (cost, model) = (cost.or_else(|| self.billing.price(input).map(priced)), self.model.profile().id);
        let (estimated, plan) = (self.estimated, charged_plan().map(|plan| plan.id));
        self.spending.record(Spent { job: self.job, model, input, cached, output, cost, estimated, plan });
    }
}
