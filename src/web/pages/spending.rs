//! A chart of what the models have cost, by day and job.

use std::collections::BTreeMap;

use anyhow::Result;
use crab_model::{Tally, dollars};
use crab_store::config::Job;
use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::parts::empty;
use super::reply::Visit;

const DAYS: usize = 30;
/// Of a day in the drawing, which is 100 high.
const WIDTH: usize = 10;

pub fn chart(visit: &Visit) -> Result<Markup> {
    let today = visit.store().clock.today();
    let first = today - (DAYS as i64 - 1).days();
    let tallies = visit.site.client.router.spending().since(first)?;
    // Models that cost nothing are still worth a look.
    let is_free = tallies.iter().all(|it| it.cost + it.assumed_cost == 0.0);
    let amount = |it: &Tally| if is_free { (it.input + it.output) as f64 } else { it.cost + it.assumed_cost };
    let shown = |amount: f64| if is_free { format!("{amount:.0} tokens") } else { dollars(amount) };
    let (mut days, mut jobs) = (BTreeMap::<Date, BTreeMap<Job, f64>>::new(), BTreeMap::<Job, f64>::new());
    for tally in tallies.iter().filter(|it| it.day <= today && amount(it) > 0.0) {
        *days.entry(tally.day).or_default().entry(tally.job).or_default() += amount(tally);
        *jobs.entry(tally.job).or_default() += amount(tally);
    }
    if days.is_empty() {
        return Ok(empty(
            "No model has been called in 30 days",
            "An idle crab costs nothing. Each call is counted here.",
        ));
    }
    let highest = days.values().map(|day| day.values().sum()).fold(0.0, f64::max);
    let colour = |job: &Job| format!("series{}", jobs.keys().position(|known| known == job).unwrap_or_default());
    let bars = days.iter().flat_map(|(day, amounts)| {
        amounts.iter().scan(100.0, move |top, (job, amount)| {
            let height = 100.0 * amount / highest;
            *top -= height;
            Some((*day, job, *amount, *top, height))
        })
    });
    Ok(html! {
        figure.card.padded.chart {
            p.meta { span { "Highest day: " (shown(highest)) } @if is_free { span { "None of it cost money" } } }
            svg viewBox={ "0 0 " (DAYS * WIDTH) " 100" } preserveAspectRatio="none" role="img"
                aria-label="Spending by day and job. The table below has the figures." {
                @for (day, job, amount, top, height) in bars {
                    rect class=(colour(job)) x=((day - first).get_days() as usize * WIDTH + 1) width=(WIDTH - 2)
                        y=(format!("{top:.1}")) height=(format!("{height:.1}")) {
                        title { (day.strftime("%-d %b")) ", " (job) ": " (shown(amount)) }
                    }
                }
            }
            p.axis { span { (first.strftime("%-d %b")) } span { "Today" } }
            ul.legend {
                @for (job, sum) in &jobs { li { span.swatch.(colour(job)) {} (job) " " span.faint { (shown(*sum)) } } }
            }
            details {
                summary { "As a table" }
                div.block tabindex="0" { table {
                    tr { th scope="col" { "Day" } @for job in jobs.keys() { th scope="col" { (job) } } }
                    @for (day, amounts) in days.iter().rev() {
                        tr {
                            th scope="row" { (day.strftime("%-d %b")) }
                            @for job in jobs.keys() {
                                td { (amounts.get(job).map(|it| shown(*it)).unwrap_or_default()) }
                            }
                        }
                    }
                } }
            }
        }
    })
}
