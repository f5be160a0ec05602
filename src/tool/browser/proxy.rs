//! The SOCKS5 proxy through which the browser makes every connection, so that a page, a redirect or a script reaches
//! no more than `web_fetch` may.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use crab_store::config::{Config, Home};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use crate::tool::reach::resolve;

const VERSION: u8 = 5;
const CONNECT: u8 = 1;
const GRANTED: u8 = 0;
const REFUSED: u8 = 2;
/// Chromium calls on these unasked, whatever its flags, and tells some of them what is on a page.
const MAKERS_HOSTS: [&str; 5] = [
    "update.googleapis.com",
    "content-autofill.googleapis.com",
    "accounts.google.com",
    ".clients.google.com",
    "clients2.google.com",
];

/// Its connections end when it is dropped.
pub async fn serve(listener: TcpListener, home: Home, config: Config) {
    let (rules, mut connections) = (Arc::new((home, config)), JoinSet::new());
    while let Ok((browser, _)) = listener.accept().await {
        let rules = rules.clone();
        connections.spawn(async move { pass(browser, &rules.0, &rules.1).await });
        while connections.try_join_next().is_some() {}
    }
}

async fn pass(mut browser: TcpStream, home: &Home, config: &Config) -> Result<()> {
    let url = destination(&mut browser).await?;
    let reached = async {
        let host = url.host_str().unwrap_or_default();
        ensure!(!MAKERS_HOSTS.iter().any(|own| host.ends_with(own)), "it is the browser's own call");
        Ok(TcpStream::connect(&resolve(home, config, &url).await?[..]).await?)
    };
    let server = reached.await.inspect_err(|error| tracing::debug!("the browser did not reach {url}: {error}"));
    browser.write_all(&[VERSION, if server.is_ok() { GRANTED } else { REFUSED }, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    tokio::io::copy_bidirectional(&mut browser, &mut server?).await?;
    Ok(())
}

/// RFC 1928's greeting, with no authentication, and its request.
async fn destination(browser: &mut TcpStream) -> Result<Url> {
    ensure!(browser.read_u8().await? == VERSION, "it is not SOCKS5");
    counted(browser).await?;
    browser.write_all(&[VERSION, 0]).await?;
    let host = match browser.read_u32().await?.to_be_bytes() {
        [VERSION, CONNECT, _, 1] => Ipv4Addr::from_bits(browser.read_u32().await?).to_string(),
        [VERSION, CONNECT, _, 3] => String::from_utf8(counted(browser).await?)?,
        [VERSION, CONNECT, _, 4] => Ipv6Addr::from_bits(browser.read_u128().await?).to_string(),
        _ => bail!("it asks for no connection"),
    };
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    Ok(format!("https://{host}:{}", browser.read_u16().await?).parse()?)
}

/// Bytes that follow their count.
async fn counted(browser: &mut TcpStream) -> Result<Vec<u8>> {
    let mut bytes = vec![0; browser.read_u8().await?.into()];
    browser.read_exact(&mut bytes).await?;
    Ok(bytes)
}
