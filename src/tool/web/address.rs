//! Keeps `web_fetch` away from this machine and its network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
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

/// Where to connect. `allowed` holds hosts, each with or without a port.
pub(super) async fn resolve(url: &Url, allowed: &[String]) -> Result<Vec<SocketAddr>> {
    ensure!(["http", "https"].contains(&url.scheme()), "only http and https addresses can be fetched");
    let (host, port) = url.host_str().zip(url.port_or_known_default()).context("the address names no host")?;
    let with_port = format!("{host}:{port}");
    let addresses: Vec<SocketAddr> =
        tokio::net::lookup_host(&with_port).await.with_context(|| format!("cannot find {host}"))?.collect();
    let is_allowed =
        allowed.iter().any(|name| name.eq_ignore_ascii_case(host) || name.eq_ignore_ascii_case(&with_port));
    ensure!(
        is_allowed || addresses.iter().all(|address| is_public(address.ip())),
        "{host} has a private address; the owner can add it to tools.web.allow_hosts"
    );
    Ok(addresses)
}
