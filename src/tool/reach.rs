//! Which addresses a tool may connect to: the open internet, and never this machine or its network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use crab_store::config::{Config, Home};
use url::Url;

/// Whether an address belongs to the open internet.
pub fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_reserved =
                matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_reserved
                || address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || address.is_documentation())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            // Teredo and other special uses, and documentation.
            [0x2001, ..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

/// Whether an address leads to crab's own page and API, straight or through the owner's proxy.
fn is_crabs(home: &Home, config: &Config, url: &Url, addresses: &[SocketAddr]) -> bool {
    let web = config.web.as_ref();
    let ports = [home.page_address(), web.map(|web| web.address())].map(|own| own.map(|own| own.port()));
    // Only an address of this machine can be bound to.
    let is_here = |address: &SocketAddr| std::net::UdpSocket::bind((address.ip().to_canonical(), 0)).is_ok();
    addresses.iter().any(|address| ports.contains(&Some(address.port())) && is_here(address))
        || web
            .and_then(|web| web.url.as_ref())
            .is_some_and(|own| (own.host(), own.port_or_known_default()) == (url.host(), url.port_or_known_default()))
}

/// Where to connect.
pub(super) async fn resolve(home: &Home, config: &Config, url: &Url) -> Result<Vec<SocketAddr>> {
    ensure!(["http", "https"].contains(&url.scheme()), "only http and https addresses can be fetched");
    let (host, port) = url.host_str().zip(url.port_or_known_default()).context("the address names no host")?;
    let with_port = format!("{host}:{port}");
    let addresses: Vec<SocketAddr> =
        tokio::net::lookup_host(&with_port).await.with_context(|| format!("cannot find {host}"))?.collect();
    ensure!(!is_crabs(home, config, url, &addresses), "that is crab's own page, which no tool may open");
    let allowed = &config.tools.web.allow_hosts;
    let is_allowed =
        allowed.iter().any(|name| name.eq_ignore_ascii_case(host) || name.eq_ignore_ascii_case(&with_port));
    ensure!(
        is_allowed || addresses.iter().all(|address| is_public(address.ip())),
        "{host} has a private address; the owner can add it to tools.web.allow_hosts"
    );
    Ok(addresses)
}
