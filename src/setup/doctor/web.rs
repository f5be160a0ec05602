//! Whether the page's port and the secrets that guard it are as they should be.

use crab_store::Store;
use secrecy::ExposeSecret;

use super::finding::{Finding, or_ok};

/// A secret of so many characters is taken to be past guessing.
pub const STRONG_SECRET: usize = 20;

pub fn check(store: &Store, has_gateway: bool) -> Vec<Finding> {
    let Some(web) = &store.config.web else { return Vec::new() };
    let mut findings = Vec::new();
    for source in web.secrets() {
        let remedy = "Give it a random value, such as that of `openssl rand -hex 24`.";
        match source.read(store.home.path()) {
            Err(error) => findings.push(Finding::error("web", format!("{error:#}"), remedy)),
            Ok(secret) if secret.expose_secret().len() < STRONG_SECRET => {
                findings.push(Finding::warning("web", format!("{source} is short enough to be guessed"), remedy))
            }
            Ok(_) => {}
        }
    }
    for (name, hook) in &web.hooks {
        let fault = crate::schedule::job_of(store, name, hook).err();
        let remedy = format!("Set web.hooks.{name}.prompt in config.yaml.");
        findings.extend(fault.map(|fault| Finding::error("web", format!("{fault:#}"), remedy)));
    }
    if !web.address().ip().is_loopback() {
        let message = format!("other machines can reach {}, and what they send is not encrypted", web.address());
        findings.push(Finding::warning("web", message, "Listen on 127.0.0.1, behind Tailscale or a TLS proxy."));
    }
    let served = store.home.page_address();
    if has_gateway && served.is_none() {
        let message = format!("the gateway does not serve the page at {}", web.address());
        findings.push(Finding::error("web", message, "Restart it. If another program has that port, set web.listen."));
    }
    let standing = served.map_or("the page is served once a gateway runs".into(), |at| format!("the page is at {at}"));
    or_ok(findings, "web", &standing)
}
