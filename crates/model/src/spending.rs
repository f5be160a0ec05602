//! What has been spent, and the caps on it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::config::{Budget, Job};
use crab_store::mutex::lock;
use crab_store::session::ForPlan;
use crab_store::text::count;
use crab_store::workspace::{Record, StateLog, Workspace, month};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::prices::Billing;
use super::{Model, ModelError};

const TOPIC: &str = "usage";
/// What a million tokens of unknown price count as, in and out: about what the makers' large models cost.
const ASSUMED_PRICE: (f64, f64) = (5.0, 25.0);
/// The same for embed and rerank. At a chat's price, indexing a vault would use up the day's budget.
const ASSUMED_FOR_RECALL: f64 = 0.15;

/// A line of `state/usage/`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spent {
    pub job: Job,
    pub model: String,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// US dollars. Missing for a paid model with no known price.
    pub cost: Option<f64>,
    pub estimated: bool,
    /// The id of the plan that it was spent on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

impl Spent {
    fn add_to(&self, plans: &mut BTreeMap<String, f64>) {
        let (Some(plan), mut tallies) = (&self.plan, Tallies::default()) else { return };
        tallies.add(Date::MIN, self.clone());
        *plans.entry(plan.clone()).or_default() += tallies.0.values().map(|it| it.cost + it.assumed_cost).sum::<f64>();
    }
}

tokio::task_local! {
    static PLAN: Option<ForPlan>;
}

/// Every model call that `work` makes counts against the plan's budget.
pub async fn charged_to<T>(plan: Option<ForPlan>, work: impl Future<Output = T>) -> T {
    PLAN.scope(plan, work).await
}

pub(super) fn charged_plan() -> Option<ForPlan> {
    PLAN.try_with(Clone::clone).ok().flatten()
}

/// The calls of one day, job and model.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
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
    /// US dollars that the others are taken to have cost.
    pub assumed_cost: f64,
    /// Tokens that had to be paid for at an unknown price. Cached ones count a tenth.
    pub unpriced_tokens: u64,
    /// Calls for which the provider gave no count.
    pub estimated_calls: usize,
}

#[derive(Default)]
struct Tallies(BTreeMap<(Date, Job, String), Tally>);

impl Tallies {
    fn add(&mut self, day: Date, Spent { job, model, input, cached, output, cost, estimated, .. }: Spent) {
        let tally = self.0.entry((day, job, model.clone())).or_insert(Tally { day, job, model, ..Tally::default() });
        tally.calls += 1;
        tally.estimated_calls += usize::from(estimated);
        for (sum, more) in [(&mut tally.input, input), (&mut tally.cached, cached), (&mut tally.output, output)] {
            *sum = sum.saturating_add(more);
        }
        tally.cost += cost.unwrap_or_default();
        if cost.is_none() {
            let input = input.saturating_sub(cached - cached / 10);
            tally.unpriced_tokens = tally.unpriced_tokens.saturating_add(input).saturating_add(output);
            let input_price = if Job::OF_RECALL.contains(&job) { ASSUMED_FOR_RECALL } else { ASSUMED_PRICE.0 };
            tally.assumed_cost += (input as f64 * input_price + output as f64 * ASSUMED_PRICE.1) / 1e6;
        }
    }
}

/// This month's tallies, kept so that a call does not cost more with each one before it.
struct Month {
    first: (Date, TimeZone),
    /// The log's files and their sizes. Other processes add to them.
    files: BTreeSet<(PathBuf, u64)>,
    tallies: Tallies,
}

#[derive(Default)]
struct Books {
    month: Option<Month>,
    /// What a full disk kept out of the log. It still counts, and goes in with the next record.
    unsaved: Vec<Record<Spent>>,
    /// Each plan's dollars, from the month of this name on.
    plans: Option<(String, BTreeMap<String, f64>)>,
}

pub struct Spending {
    budget: Budget,
    clock: Clock,
    workspace: Workspace,
    log: StateLog<Spent>,
    books: Mutex<Books>,
}

impl Spending {
    pub fn new(budget: &Budget, workspace: &Workspace, clock: &Clock) -> Self {
        let (log, workspace) = (StateLog::new(workspace, TOPIC), workspace.clone());
        Self { budget: budget.clone(), clock: clock.clone(), workspace, log, books: Mutex::default() }
    }

    /// Every home's calls from a day on, by the owner's calendar, oldest first.
    pub fn since(&self, first: Date) -> Result<Vec<Tally>> {
        Ok(self.read(first, &lock(&self.books).unsaved)?.0.into_values().collect())
    }

    fn read(&self, first: Date, unsaved: &[Record<Spent>]) -> Result<Tallies> {
        let (start, mut tallies) = (first.to_zoned_datetime(self.clock.zone())?.timestamp(), Tallies::default());
        let unsaved = unsaved.iter().filter(|record| record.time >= start).cloned();
        for Record { time, value } in self.log.since(start)?.into_iter().chain(unsaved) {
            tallies.add(self.clock.local(time).date(), value);
        }
        Ok(tallies)
    }

    /// US dollars.
    pub fn on_plan(&self, ForPlan { id, since, .. }: &ForPlan) -> Result<f64> {
        let books = &mut *lock(&self.books);
        if books.plans.as_ref().is_none_or(|(first, _)| *first > month(*since)) {
            let mut sums = BTreeMap::new();
            let all = self.log.lately(*since)?;
            all.iter().chain(&books.unsaved).for_each(|record| record.value.add_to(&mut sums));
            books.plans = Some((month(*since), sums));
        }
        Ok(books.plans.as_ref().and_then(|(_, sums)| sums.get(id)).copied().unwrap_or_default())
    }

    fn files(&self) -> BTreeSet<(PathBuf, u64)> {
        let paths = self.workspace.files_in(format!("state/{TOPIC}"), "jsonl");
        paths.filter_map(|path| self.workspace.path(&path).metadata().ok().map(|file| (path, file.len()))).collect()
    }

    /// This month's tallies and today's. What a wrong clock dated later is in neither, until its day comes.
    fn current(&self) -> Result<(Vec<Tally>, Vec<Tally>)> {
        let (books, today) = (&mut *lock(&self.books), self.clock.today());
        let (first, files) = ((today.first_of_month(), self.clock.zone()), self.files());
        let month = match books.month.take().filter(|month| month.first == first && month.files == files) {
            Some(month) => month,
            None => Month { tallies: self.read(first.0, &books.unsaved)?, first, files },
        };
        let tallies = &books.month.insert(month).tallies.0;
        let from = |first| tallies.values().filter(|tally| (first..=today).contains(&tally.day)).cloned().collect();
        Ok((from(Date::MIN), from(today)))
    }

    /// Today's and this month's totals, and on a second line any model whose price is missing from them.
    pub fn summary(&self) -> Result<String> {
        let (month, today) = self.current()?;
        let spent = |tallies, cap: Option<f64>| {
            let (cost, assumed) = costs(tallies);
            let cap = cap.map(|cap| format!(" of {}", dollars(cap))).unwrap_or_default();
            format!("{}{}{cap}", if assumed > 0.0 { "perhaps " } else { "" }, dollars(cost + assumed))
        };
        let mut summary = format!(
            "Today: {}, {} tokens in ({} cached), {} out, {}. This month: {}.",
            count(today.iter().map(|tally| tally.calls).sum(), "call"),
            sum(&today, |tally| tally.input),
            sum(&today, |tally| tally.cached),
            sum(&today, |tally| tally.output),
            spent(&today, self.budget.daily()),
            spent(&month, self.budget.monthly()),
        );
        let unpriced = month.iter().filter(|tally| tally.unpriced_tokens > 0).map(|tally| tally.model.as_str());
        let unpriced = Vec::from_iter(unpriced.collect::<BTreeSet<_>>()).join(", ");
        if !unpriced.is_empty() {
            let tokens = sum(&today, |tally| tally.unpriced_tokens);
            let cap = self.budget.daily_tokens.map(|cap| format!(" of {cap} allowed")).unwrap_or_default();
            summary += &format!("\nNo price is known for {unpriced}: {tokens} tokens today{cap}, {}.", assumption());
        }
        Ok(summary)
    }

    /// Refuses a paid call once a cap is reached.
    pub(super) fn check(&self, model: &dyn Model, billing: &Billing) -> Result<(), ModelError> {
        let budget = &self.budget;
        if !billing.is_paid && !billing.may_report_cost {
            return Ok(());
        }
        let refuse = |cause| Err(ModelError::Unavailable(cause));
        let (month, today) = match self.current() {
            Ok(current) => current,
            Err(_) if !billing.is_paid => return Ok(()),
            Err(error) => return refuse(format!("the budget cannot be checked: {error:#}")),
        };
        let model = model.profile().id;
        if !billing.is_paid && month.iter().rfind(|tally| tally.model == model).is_none_or(|last| last.cost == 0.0) {
            return Ok(());
        }
        if let Some(plan) = charged_plan()
            && self.on_plan(&plan)? >= plan.budget
        {
            return Err(ModelError::Rejected(format!("the plan's budget of {} is spent", dollars(plan.budget))));
        }
        for (period, cap, tallies) in [("monthly", budget.monthly(), &month), ("daily", budget.daily(), &today)] {
            let (cost, assumed) = costs(tallies);
            let assumed = if budget.daily_tokens.is_some() { 0.0 } else { assumed };
            // Sums of decimal fractions fall short by a hair.
            if let Some(cap) = cap.filter(|cap| cost + assumed + 1e-9 >= *cap) {
                let guess = (assumed > 0.0).then(|| format!(", with tokens of unknown `price` {}", assumption()));
                return refuse(format!(
                    "the {period} budget of {} is spent{}. To raise it, set budget.{period} in config.yaml to more \
                     dollars or to `unlimited`, and restart crab",
                    dollars(cap),
                    guess.unwrap_or_default()
                ));
            }
        }
        let unpriced = sum(&today, |tally| tally.unpriced_tokens);
        match budget.daily_tokens.filter(|cap| unpriced >= *cap && billing.price(0).is_none()) {
            Some(cap) => {
                refuse(format!("the daily budget of {cap} tokens of unknown price is spent (budget.daily_tokens)"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn record(&self, spent: Spent) {
        let (books, before) = (&mut *lock(&self.books), self.files());
        books.plans.iter_mut().for_each(|(_, sums)| spent.add_to(sums));
        books.unsaved.push(Record { time: self.clock.now(), value: spent.clone() });
        match self.log.append_all(books.unsaved.clone()) {
            Ok(()) => books.unsaved.clear(),
            Err(error) => tracing::warn!("usage was not recorded: {error:#}"),
        }
        let after = self.files();
        books.month.take_if(|month| month.files != before || after.difference(&before).count() != 1);
        if let Some(month) = &mut books.month {
            month.tallies.add(self.clock.today(), spent);
            month.files = after;
        }
    }
}

fn sum(tallies: &[Tally], part: fn(&Tally) -> u64) -> u64 {
    tallies.iter().map(part).fold(0, u64::saturating_add)
}

/// Dollars, known and assumed.
fn costs(tallies: &[Tally]) -> (f64, f64) {
    tallies.iter().fold((0.0, 0.0), |(known, assumed), tally| (known + tally.cost, assumed + tally.assumed_cost))
}

fn assumption() -> String {
    format!("taken as ${} a million in and ${} out", ASSUMED_PRICE.0, ASSUMED_PRICE.1)
}

/// Cents, or more places for what would round to nothing.
pub fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount > 0.0 && amount < 0.01 { 4 } else { 2 })
}
