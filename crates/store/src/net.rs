//! What all of crab's connections share.

use std::net::IpAddr;

use url::Url;

/// Must come before the first client is built. Calling it again does nothing.
pub fn install_tls() {
    #[allow(deprecated, reason = "the provider that replaces ring needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Whether the server is on this machine or the owner's own network.
pub fn is_nearby(url: &Url) -> bool {
    const OWN_DOMAINS: [&str; 6] = [".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net"];
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(ip) if ip.is_loopback() || ip.is_unspecified() => true,
        // 100.64.0.0/10 is where mesh VPNs put the owner's machines.
        Ok(IpAddr::V4(ip)) => ip.is_private() || matches!(ip.octets(), [100, 64..128, ..]),
        Ok(IpAddr::V6(ip)) => ip.is_unique_local(),
        Err(_) => !host.contains('.') || OWN_DOMAINS.iter().any(|domain| host.ends_with(domain)),
    }
}
