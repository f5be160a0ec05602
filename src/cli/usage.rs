//! `crab usage`.

use anyhow::Result;
use crab_model::{Tally, dollars};
use jiff::civil::Date;

use super::screen::Format;
use crate::api::Client;

const HEADINGS: [&str; 8] = ["Day", "Job", "Model", "Calls", "In", "Cached", "Out", "Cost"];
/// The columns before this hold words, and the others numbers.
const FIRST_NUMBER: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The first day to list, such as 2027-01-31 [default: the first of this month]
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args, client: &Client) -> Result<()> {
    let spending = client.router.spending();
    let tallies = spending.since(args.since.unwrap_or_else(|| client.store.clock.today().first_of_month()))?;
    let summary = spending.summary()?;
    args.format.print(&tallies, || if tallies.is_empty() { summary } else { format!("{}\n{summary}", table(&tallies)) })
}

fn table(tallies: &[Tally]) -> String {
    let rows: Vec<_> = [HEADINGS.map(String::from)].into_iter().chain(tallies.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: Vec<_> = (0..HEADINGS.len()).map(width).collect();
    let cell = |(column, text): (usize, &String)| match column {
        ..FIRST_NUMBER => format!("{text:<0$}", widths[column]),
        _ => format!("{text:>0$}", widths[column]),
    };
    let mut table: String =
        rows.iter().map(|row| Vec::from_iter(row.iter().enumerate().map(cell)).join("  ") + "\n").collect();
    if tallies.iter().any(|tally| tally.estimated_calls > 0) {
        table += "~ partly estimated: a call broke off, or the provider gave no count\n";
    }
    table
}

fn row(tally: &Tally) -> [String; 8] {
    let about = if tally.estimated_calls > 0 { "~" } else { "" };
    let cost = match (tally.unpriced_tokens, tally.cost > 0.0) {
        (0, _) => format!("{}{}", if tally.cost > 0.0 { about } else { "" }, dollars(tally.cost)),
        (_, true) => format!("over {}", dollars(tally.cost)),
        (_, false) => "unknown".into(),
    };
    [
        tally.day.to_string(),
        tally.job.to_string(),
        tally.model.clone(),
        tally.calls.to_string(),
        format!("{about}{}", tally.input),
        tally.cached.to_string(),
        format!("{about}{}", tally.output),
        cost,
    ]
}
