//! `crab audit`.

use anyhow::Result;
use crab_store::text::count;

use super::screen::{Format, print};
use crate::api::Client;
use crate::tool::audit;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    check: Option<Check>,
    /// How many of the latest lines to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Check {
    /// Check that no line was changed or taken out
    Verify,
}

pub fn run(args: Args, client: &Client) -> Result<()> {
    if args.check.is_some() {
        return print(&format!("The audit trail is whole: {}.", count(audit::verify(&client.store)?, "line")));
    }
    let mut latest = audit::latest(&client.store.workspace, args.limit)?;
    latest.reverse();
    args.format.print(&latest, || {
        let lines = latest.iter().map(|record| {
            let (time, line) = (client.store.clock.local(record.time), &record.value);
            let what = format!("{:<8} {} {:?}", format!("{:?}", line.stage), line.tool, line.effects).to_lowercase();
            format!("{}  {what}  {}", time.strftime("%Y-%m-%d %H:%M:%S"), line.session)
        });
        lines.collect::<Vec<_>>().join("\n")
    })
}
