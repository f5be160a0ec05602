//! What each call used and cost, and the caps on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::route::Route;
use super::{ModelError, Reply, Request, Usage, written_tokens};
use crate::clock::Clock;
use crate::config::{Budget, Job, Price};
use crate::mutex::lock;
use crate::text::{count, tokens};
use crate::workspace::{Record, StateLog, Workspace};

/// What a million tokens of unknown price count as against a cap in dollars.
const ASSUMED_PRICE: f64 = 5.0;
/// The daily cap on tokens of unknown price when no cap at all is set.
const LAST_RESORT_TOKENS: u64 = 5_000_000;
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// A line of `state/usage/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Spent {
    job: Job,
    model: String,
    input: u64,
    cached: u64,
    output: u64,
    /// US dollars. Missing for a paid model with no known price.
    cost: Option<f64>,
    estimated: bool,
}

/// The calls of one day, job and model.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tally {
    pub day: Date,
    pub job: Job,
    pub model: String,
    pub calls: usize,
    /// Cached tokens are among these.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// US dollars, for the calls whose price is known.
    pub cost: f64,
    /// Tokens that had to be paid for at an unknown price. Cached ones count a tenth.
    pub unpriced_tokens: u64,
    /// Calls for which the provider gave no count.
    pub estimated_calls: usize,
}

pub struct Spending {
    budget: Budget,
    clock: Clock,
    log: StateLog<Spent>,
    /// What a full disk kept out of the log. It still counts, and goes in with the next record.
    unsaved: Mutex<Vec<Record<Spent>>>,
}

impl Spending {
    pub fn new(budget: &Budget, workspace: &Workspace, clock: &Clock) -> Self {
        let log = StateLog::new(workspace, "usage");
        Self { budget: budget.clone(), clock: clock.clone(), log, unsaved: Mutex::default() }
    }

    /// Every home's calls from a day on, by the owner's calendar, oldest first.
    pub fn since(&self, first: Date) -> Result<Vec<Tally>> {
        let start = first.to_zoned_datetime(self.clock.zone())?.timestamp();
        let mut records = self.log.since(start)?;
        let unsaved = lock(&self.unsaved).clone();
        records.extend(unsaved.into_iter().filter(|record| record.time >= start));
        let mut groups: BTreeMap<_, Vec<Spent>> = BTreeMap::new();
        for Record { time, value } in records {
            groups.entry((self.clock.local(time).date(), value.job, value.model.clone())).or_default().push(value);
        }
        let tally = |((day, job, model), calls): (_, Vec<Spent>)| {
            let sum = |part: fn(&Spent) -> u64| calls.iter().map(part).fold(0, u64::saturating_add);
            Tally {
                day,
                job,
                model,
                calls: calls.len(),
                input: sum(|call| call.input),
                cached: sum(|call| call.cached),
                output: sum(|call| call.output),
                cost: calls.iter().filter_map(|call| call.cost).fold(0.0, |sum, cost| sum + cost),
                unpriced_tokens: sum(|call| match call.cost {
                    None => call.input.saturating_sub(call.cached - call.cached / 10).saturating_add(call.output),
                    Some(_) => 0,
                }),
                estimated_calls: calls.iter().filter(|call| call.estimated).count(),
            }
        };
        Ok(groups.into_iter().map(tally).collect())
    }

    /// Today's and this month's totals, and on a second line any model whose price is missing from them.
    pub fn summary(&self) -> Result<String> {
        let month = self.since(self.clock.today().first_of_month())?;
        let today = self.of_today(&month);
        let sum = |part: fn(&Tally) -> u64| today.iter().map(part).fold(0, u64::saturating_add);
        let spent = |tallies, cap: Option<f64>| {
            let cap = cap.map(|cap| format!(" of {}", dollars(cap)));
            format!("{}{}", dollars(totals(tallies).0), cap.unwrap_or_default())
        };
        let mut summary = format!(
            "Today: {}, {} tokens in ({} cached), {} out, {}. This month: {}.",
            count(today.iter().map(|tally| tally.calls).sum(), "call"),
            sum(|tally| tally.input),
            sum(|tally| tally.cached),
            sum(|tally| tally.output),
            spent(today, self.budget.daily),
            spent(&month, self.budget.monthly),
        );
        let unpriced = month.iter().filter(|tally| tally.unpriced_tokens > 0).map(|tally| tally.model.as_str());
        let unpriced = Vec::from_iter(unpriced.collect::<BTreeSet<_>>()).join(", ");
        if !unpriced.is_empty() {
            let cap = match self.token_cap() {
                Some(cap) => format!("of {cap} allowed"),
                None => format!("counted against the budget at {} a million", dollars(ASSUMED_PRICE)),
            };
            summary += &format!("\nNo price is known for {unpriced}: {} tokens today, {cap}.", totals(today).1);
        }
        Ok(summary)
    }

    fn of_today<'a>(&self, tallies: &'a [Tally]) -> &'a [Tally] {
        &tallies[tallies.partition_point(|tally| tally.day < self.clock.today())..]
    }

    /// Without one, tokens of unknown price count against the caps in dollars.
    fn token_cap(&self) -> Option<u64> {
        let Budget { daily, monthly, daily_tokens, .. } = self.budget;
        daily_tokens.or(daily.or(monthly).is_none().then_some(LAST_RESORT_TOKENS))
    }

    /// Refuses a paid call once a cap is reached. The log is read afresh, since other processes add to it.
    pub(super) fn check(&self, route: &Route) -> Result<(), ModelError> {
        let Budget { daily, monthly, .. } = self.budget;
        if !route.paid || route.price.is_some() && daily.or(monthly).is_none() {
            return Ok(());
        }
        let refuse = |cause| Err(ModelError::Unavailable(cause));
        let month = match self.since(self.clock.today().first_of_month()) {
            Ok(month) => month,
            Err(error) => return refuse(format!("the budget cannot be checked: {error:#}")),
        };
        let today = self.of_today(&month);
        for (period, cap, (cost, unpriced)) in [("monthly", monthly, totals(&month)), ("daily", daily, totals(today))] {
            let assumed = if self.token_cap().is_some() { 0.0 } else { unpriced as f64 * ASSUMED_PRICE / 1e6 };
            // Sums of decimal fractions fall short by a hair.
            if let Some(cap) = cap.filter(|cap| cost + assumed + 1e-9 >= *cap) {
                let guess = format!(", with tokens of unknown `price` at {} a million", dollars(ASSUMED_PRICE));
                let guess = if assumed > 0.0 { guess.as_str() } else { "" };
                return refuse(format!("the {period} budget of {} is spent{guess} (budget.{period})", dollars(cap)));
            }
        }
        match self.token_cap().filter(|cap| route.price.is_none() && totals(today).1 >= *cap) {
            Some(cap) => {
                refuse(format!("the daily budget of {cap} tokens of unknown price is spent (budget.daily_tokens)"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn meter<'a>(&'a self, job: Job, route: &'a Route) -> Meter<'a> {
        Meter { spending: self, job, route, usage: Usage::default(), estimated: true, owed: false }
    }

    fn record(&self, spent: Spent) {
        let mut unsaved = lock(&self.unsaved);
        unsaved.push(Record { time: self.clock.now(), value: spent });
        match self.log.append_all(unsaved.clone()) {
            Ok(()) => unsaved.clear(),
            Err(error) => tracing::warn!("usage was not recorded: {error:#}"),
        }
    }
}

/// Dollars, and tokens of unknown price.
fn totals(tallies: &[Tally]) -> (f64, u64) {
    tallies
        .iter()
        .fold((0.0, 0), |(cost, unpriced), tally| (cost + tally.cost, unpriced.saturating_add(tally.unpriced_tokens)))
}

/// Cents, or more places for what would round to nothing.
pub fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount > 0.0 && amount < 0.01 { 4 } else { 2 })
}

/// Records one request when dropped, so that one that is stopped or breaks off is counted too.
pub struct Meter<'a> {
    spending: &'a Spending,
    job: Job,
    route: &'a Route,
    usage: Usage,
    estimated: bool,
    owed: bool,
}

impl Meter<'_> {
    pub fn start(mut self, request: &Request) -> Self {
        self.usage.input = request.tokens() as u64;
        self.owed = true;
        self
    }

    /// An event with no text is reasoning or part of a call, and so at least a token.
    pub fn hear(&mut self, more: &str) {
        self.usage.output += tokens(more).max(1) as u64;
    }

    /// A request that was refused before anything came costs nothing.
    pub fn finish(mut self, reply: Option<&Reply>) {
        match reply {
            Some(reply) if reply.usage.input > 0 => (self.usage, self.estimated) = (reply.usage, false),
            Some(reply) => {
                let written = written_tokens(&reply.text, &reply.calls) as u64;
                self.usage.output = self.usage.output.max(written).max(reply.usage.output);
                self.usage.cost = reply.usage.cost;
            }
            None => self.owed = self.usage.output > 0,
        }
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        let Usage { input, cached, cache_writes, output, cost } = self.usage;
        let priced = |price: Price| {
            let fresh = input.saturating_sub(cached) as f64 + cache_writes as f64 * CACHE_WRITE_SURCHARGE;
            let cached = cached as f64 * price.cached.unwrap_or(price.input);
            (fresh * price.input + cached + output as f64 * price.output) / 1e6
        };
        let cost = cost.or(self.route.price.map(priced)).or((!self.route.paid).then_some(0.0));
        if self.owed {
            let model = self.route.profile().id;
            self.spending.record(Spent {
                job: self.job,
                model,
                input,
                cached,
                output,
                cost,
                estimated: self.estimated,
            });
        }
    }
}
