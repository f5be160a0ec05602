//! `crab remind`.

use anyhow::{Context, Result};

use super::{Format, print, screen::tell};
use crate::config::UsageError;
use crate::gateway::Client;
use crate::schedule::{self, Repeat, Rule, Wish};
use crate::services::Services;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Set a reminder, or schedule a prompt
    #[command(after_help = "Examples:
  crab remind add \"Call mum\" --at \"Tuesday at 9\"
  crab remind add \"Water the plants\" --every \"3 days\" --at 18:00 --to telegram
  crab remind add \"Write my morning brief\" --cron \"30 7 * * 1-5\" --job")]
    Add(Adding),
    /// List the reminders, soonest first
    List(Format),
    /// Cancel a reminder
    Cancel {
        /// Its name or id, from `crab remind list`
        name: String,
    },
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Adding {
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// When it runs, or first runs: "2027-05-03 15:00", "tomorrow at 9", "in 20 minutes"
    #[arg(long, value_name = "TIME", required_unless_present_any = ["every", "cron"])]
    at: Option<String>,
    /// How it repeats: "90m", "2 weeks", "other Friday", "weekday"
    #[arg(long, value_name = "SPAN", conflicts_with = "cron")]
    every: Option<String>,
    /// Five fields: minute, hour, day, month, weekday
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    /// The channel that it goes to. Default: the one that you last used
    #[arg(long, value_name = "CHANNEL")]
    to: Option<String>,
    /// The time zone of its times. Default: yours
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Run the text as a prompt, and send the answer
    #[arg(long)]
    job: bool,
}

impl Adding {
    fn wish(self, services: &Services) -> Result<Wish> {
        let (clock, now) = (&services.clock, services.clock.now());
        let zone = self.timezone.as_deref().map_or(Ok(clock.zone().clone()), schedule::zone_named)?;
        let read = |phrase: &str| schedule::read_time(phrase, now, &zone);
        let first = || self.at.as_deref().map(read).transpose();
        let rule = match (self.every.as_deref(), self.cron.as_deref()) {
            (Some(every), _) => match schedule::read_span(every) {
                Some(span) => {
                    let first = first()?.unwrap_or(Rule::once(clock.local(now).checked_add(span)?.timestamp(), &zone));
                    Rule { repeat: Some(Repeat::every(span)?), ..first }
                }
                None => read(&format!(
                    "every {every} {}",
                    self.at.as_ref().map(|at| format!("at {at}")).unwrap_or_default()
                ))?,
            },
            (_, Some(cron)) => {
                Rule { at: first()?.and_then(|it| it.at), repeat: Some(Repeat::cron(cron)?), zone: zone.clone() }
            }
            _ => first()?.context("say when")?,
        };
        if let Some(start) = rule.start().filter(|_| rule.after(now).is_none()) {
            anyhow::bail!("{} has passed, so no reminder was set", schedule::shown(clock, start));
        }
        let channel = |name: String| if name == "terminal" { Ok(name) } else { services.config.channels.named(&name) };
        Ok(Wish {
            text: services.masker.mask(&self.text),
            rule,
            to: self.to.map(channel).transpose()?,
            is_job: self.job,
        })
    }
}

/// These change only a reminder's own file, as the owner may by hand, so they need no lock.
pub async fn run(command: Command, client: &Client) -> Result<()> {
    let Services { workspace, clock, .. } = &*client.services;
    match command {
        Command::Add(adding) => {
            let wish = adding.wish(&client.services).map_err(|error| UsageError(format!("{error:#}")))?;
            print(&super::screen::printable(&wish.save(workspace, clock, None, client.has_gateway().await)?))
        }
        Command::Cancel { name } => print(&schedule::cancel(workspace, clock, &name)?),
        Command::List(format) => {
            let listing = schedule::listing(workspace, clock)?;
            for unreadable in listing.unreadable.iter().filter(|_| format.json) {
                tell(&format!("{}: {}", unreadable.path.display(), unreadable.cause));
            }
            format.print(&listing.reminders, || listing.to_string())
        }
    }
}
