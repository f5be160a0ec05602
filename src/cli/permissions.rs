//! `crab permissions`.

use anyhow::Result;

use super::asking::ask;
use super::screen::{Format, print};
use crate::api::{self, Client};
use crate::tool::permissions;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Take a permission back
    Revoke {
        /// A host, server/tool, search, or all
        name: String,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    if let Some(Change::Revoke { name }) = args.change {
        return print(&ask(client, api::Revoke(name)).await?);
    }
    let all = permissions::list(&client.store.workspace)?;
    args.format.print(&all, || permissions::listing(&client.store, &all, "crab permissions revoke"))
}
