//! `crab status`, once or as a live view.

mod board;
mod watch;

use anyhow::Result;

use super::asking::ask;
use super::screen::Format;
use crate::api::{Client, GetStatus};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
    /// Keep showing the channels, turns, plans and spending as they change, until you press q
    #[arg(long, conflicts_with = "json")]
    watch: bool,
}

pub async fn run(Args { format, watch }: Args, client: &Client) -> Result<()> {
    if watch {
        return watch::run(client).await;
    }
    let status = ask(client, GetStatus).await?;
    format.print(&status, || status.to_string())
}
