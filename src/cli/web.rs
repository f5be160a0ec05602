//! `crab web`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use crab_store::text::count;
use tokio::signal::unix::SignalKind;
use url::Url;

use super::asking::stop_at;
use super::pair::qr_code;
use super::screen::{aside, print, tell};
use crate::api::Client;
use crate::meaning::keep_up;
use crate::web::{self, PassKind, Passes, Port, Site};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
const POLL: Duration = Duration::from_millis(50);
/// A gateway that has just started is given so many looks to open its port.
const LOOKS: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Sign out every browser instead, and void the links that are not used yet
    #[arg(long)]
    sign_out: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    if args.sign_out {
        return print(&format!("Signed out {}.", count(Passes(&client.store).revoke(|_| true)?, "browser")));
    }
    let mut patience = 0..if client.store.config.web.is_some() && client.has_gateway().await { LOOKS } else { 0 };
    let port = loop {
        if let Some(address) = client.store.home.page_address() {
            return invite(client, address, &args);
        } else if patience.next().is_none()
            && let Some(port) = Port::claim(&client.store, true)?
        {
            break port;
        }
        tokio::time::sleep(POLL).await;
    };
    let (site, stop) = (Site::open(client)?, stop_at(&[SignalKind::terminate(), SignalKind::interrupt()])?);
    let serving = async {
        client.memory.index.watch()?;
        client.memory.current_index().await?;
        invite(client, port.address, &args)?;
        tell("Serving the page until Ctrl-C.");
        tokio::select! {
            result = web::serve(site, port) => result,
            // `crab doctor` names any fault.
            () = keep_up(&client.memory.meaning.models, aside, |_| ()) => Ok(()),
        }
    };
    stop.run_until_cancelled(serving).await.unwrap_or(Ok(()))
}

fn invite(client: &Client, address: SocketAddr, args: &Args) -> Result<()> {
    let (passes, here) = (Passes(&client.store), web::local_url(address)?);
    let outer: Option<&Url> = client.store.config.web.as_ref().and_then(|web| web.url.as_ref());
    let link = passes.link(outer.unwrap_or(&here), PassKind::Link)?;
    if outer.is_some() && std::io::stderr().is_terminal() {
        eprintln!("{}", qr_code(&link)?);
    }
    print(&link)?;
    tell(&format!("That link signs in one browser, within {} minutes.", PassKind::Link.lifetime().as_secs() / 60));
    // With no screen, the opener would start a text browser in this terminal.
    let has_screen =
        cfg!(target_os = "macos") || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|it| std::env::var_os(it).is_some());
    if !args.no_open && has_screen {
        let mut opener = tokio::process::Command::new(OPENER);
        opener.arg(passes.link(&here, PassKind::OwnLink)?).process_group(0);
        if let Err(error) = opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            tell(&format!("Open it yourself, since {OPENER} did not start: {error}"));
        }
    }
    Ok(())
}
