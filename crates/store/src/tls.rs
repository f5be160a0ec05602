//! TLS for every connection that crab makes.

/// Must come before the first client is built. Calling it again does nothing.
pub fn install() {
    #[allow(deprecated, reason = "the provider that replaces ring needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
