//! `crab agenda` and `crab brief`.

use anyhow::{Result, ensure};
use crab_store::config::UsageError;

use super::asking::ask;
use super::remind::recipient;
use super::screen::{Format, Reported, print, printable, tell};
use crate::api::{self, Client};
use crate::diary::listing::NO_CALENDAR;
use crate::schedule::{self, Does, Pieces, Wish};

#[derive(clap::Args)]
pub struct AgendaArgs {
    /// The first day: 2027-01-14, tomorrow, "next week". Default: today
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day, which is included
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct BriefArgs {
    /// Have the gateway send it at this time of day, instead of printing it now
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// On which days: weekday, "day except Sunday"
    #[arg(long, value_name = "DAYS", requires = "at", default_value = "day")]
    every: String,
    /// The channel that it goes to. Default: the one that you last used
    #[arg(long, value_name = "CHANNEL", requires = "at")]
    to: Option<String>,
}

fn usage(error: anyhow::Error) -> UsageError {
    UsageError(format!("{error:#}"))
}

pub async fn agenda(AgendaArgs { from, to, format }: AgendaArgs, client: &Client) -> Result<()> {
    let (first, last) =
        schedule::days_between(from.as_deref(), to.as_deref(), client.store.clock.today()).map_err(usage)?;
    if client.store.config.calendars.is_empty() {
        tell(NO_CALENDAR);
        return format.print(&[(); 0], String::new);
    }
    let days = ask(client, api::GetAgenda(first, last)).await?;
    days.remarks.iter().filter(|_| format.json).for_each(|remark| tell(remark));
    format.print(&days.events, || days.text.clone())?;
    ensure!(days.is_whole, Reported);
    Ok(())
}

/// Returns the receipt.
pub async fn schedule_brief(client: &Client, at: &str, every: &str, to: Option<&str>) -> Result<String> {
    let crab_store::Store { workspace, clock, .. } = &*client.store;
    let pieces = Pieces { at: Some(at), every: Some(every), cron: None, until: None, zone: None };
    let rule = pieces.rule(clock.now(), &clock.zone()).map_err(usage)?;
    let wish = Wish {
        text: schedule::BRIEF.into(),
        rule,
        to: recipient(client, to).map_err(usage)?,
        does: Does::Brief,
        outside: false,
    };
    wish.save(workspace, clock, None, client.has_gateway().await)
}

pub async fn brief(BriefArgs { at, every, to }: BriefArgs, client: &Client) -> Result<()> {
    print(&printable(&match at {
        Some(at) => schedule_brief(client, &at, &every, to.as_deref()).await?,
        None => ask(client, api::GetBrief).await?,
    }))
}
