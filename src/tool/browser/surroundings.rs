//! Starting Playwright's server with no profile, no files to keep and no way out but crab's proxy.

use anyhow::Result;
use crab_store::Store;
use crab_store::config::McpServer;
use serde_json::json;
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use super::proxy;

const PACKAGE: &str = "@playwright/mcp@0.0.86";
const FLAGS: &str = "--headless --isolated --no-webmcp --block-service-workers --snapshot-mode none --codegen none";
/// Without one of these, Playwright looks for Chrome in its usual place.
const BROWSERS: [&str; 2] = ["chromium", "chromium-browser"];

/// They last for as long as the server.
pub struct Surroundings {
    _proxy: AbortOnDropHandle<()>,
    _folder: tempfile::TempDir,
}

impl Surroundings {
    pub fn give(command: &mut Command, store: &Store, server: &McpServer) -> Result<Self> {
        let (folder, listener) = (tempfile::tempdir()?, std::net::TcpListener::bind("127.0.0.1:0")?);
        if server.command.is_none() {
            command.args(["--yes", PACKAGE]).args(&server.args);
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&path).flat_map(|folder| BROWSERS.map(|name| folder.join(name)));
        // WebRTC would go around the proxy.
        let mut launch = json!({ "args": ["--webrtc-ip-handling-policy=disable_non_proxied_udp"] });
        if let Some(browser) = places.find(|place| place.is_file()) {
            launch["executablePath"] = json!(browser);
        }
        let settings = folder.path().join("settings.json");
        std::fs::write(&settings, json!({ "browser": { "launchOptions": launch } }).to_string())?;
        command.args(FLAGS.split(' ')).arg("--config").arg(settings).arg("--output-dir").arg(folder.path());
        command.arg(format!("--proxy-server=socks5://{}", listener.local_addr()?)).env("TMPDIR", folder.path());
        // Chromium's own sandbox does not start for root.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        listener.set_nonblocking(true)?;
        let serving = proxy::serve(listener.try_into()?, store.home.clone(), store.config.clone());
        Ok(Self { _proxy: AbortOnDropHandle::new(tokio::spawn(serving)), _folder: folder })
    }
}
