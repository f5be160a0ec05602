//! `crab remind`.

use anyhow::Result;
use crab_store::config::UsageError;

use super::screen::{Format, print, tell};
use crate::api::Client;
use crate::schedule::{self, Does, Pieces, Wish};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set a reminder, or schedule a prompt
    #[command(after_help = "Examples:
  crab remind add \"Call mum\" --at \"Tuesday at 9\"
  crab remind add \"Water the plants\" --every \"3 days\" --at 18:00 --to telegram
  crab remind add Pills --every day --at \"8am and 8pm\" --until \"10 days\"
  crab remind add \"Suggest a dinner for tonight\" --cron \"0 17 * * 1-5\" --job")]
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
    /// How it repeats: "90m", "2 weeks", "other Friday", "day except Sunday"
    #[arg(long, value_name = "SPAN", conflicts_with = "cron")]
    every: Option<String>,
    /// Five fields: minute, hour, day, month, weekday
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    /// Its last day, or how long it goes on: "14 January", "10 days", "5 times"
    #[arg(long, value_name = "END")]
    until: Option<String>,
    /// The channel that it goes to. Default: the one that you last used
    #[arg(long, value_name = "CHANNEL")]
    to: Option<String>,
    /// The time zone of its times. Default: yours, wherever you are
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Run the text as a prompt, and send the answer
    #[arg(long)]
    job: bool,
}

/// What `--to` names.
pub fn recipient(client: &Client, typed: Option<&str>) -> Result<Option<String>> {
    let named =
        |name: &str| if name == "terminal" { Ok(name.into()) } else { client.store.config.channels.named(name) };
    typed.map(named).transpose()
}

impl Adding {
    fn wish(self, client: &Client) -> Result<Wish> {
        let (clock, now) = (&client.store.clock, client.store.clock.now());
        let [at, every, cron, until, zone] =
            [&self.at, &self.every, &self.cron, &self.until, &self.timezone].map(Option::as_deref);
        let rule = Pieces { at, every, cron, until, zone }.rule(now, &clock.zone())?;
        if let Some(start) = rule.start().filter(|_| rule.repeat.is_none() && rule.after(now).is_none()) {
            anyhow::bail!("{} has passed, so no reminder was set", schedule::shown(clock, start));
        }
        anyhow::ensure!(rule.after(now).is_some(), "that leaves no run to come, so no reminder was set");
        Ok(Wish {
            text: client.store.masker.mask_prose(&self.text),
            rule,
            to: recipient(client, self.to.as_deref())?,
            does: Does::job_if(self.job),
            outside: false,
        })
    }
}

/// These change only a reminder's own file, as the owner may by hand, so they need no lock.
pub async fn run(command: Command, client: &Client) -> Result<()> {
    let crab_store::Store { workspace, clock, .. } = &*client.store;
    match command {
        Command::Add(adding) => {
            let wish = adding.wish(client).map_err(|error| UsageError(format!("{error:#}")))?;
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
