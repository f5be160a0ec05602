//! The one port of a home, and the file that says where it is.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, Result};
use crab_store::Store;
use crab_store::workspace::files::cannot_write;
use url::Url;

pub struct Port {
    pub address: SocketAddr,
    pub(super) listener: TcpListener,
    /// Locked for as long as the page is served.
    pub(super) mark: File,
}

impl Port {
    /// Nothing if another process serves the page. If it `may_move`, any port stands in for a usual one that is taken.
    pub fn claim(store: &Store, may_move: bool) -> Result<Option<Self>> {
        let (path, web) = (store.home.page_mark(), store.config.web.clone().unwrap_or_default());
        let mut mark = File::options().create(true).append(true).open(&path).with_context(|| cannot_write(&path))?;
        if mark.try_lock().is_err() {
            return Ok(None);
        }
        mark.set_len(0)?;
        let listener = match TcpListener::bind(web.address()) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && may_move && web.listen.is_none() => {
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            }
            bound => bound,
        };
        let listener = listener.with_context(|| format!("cannot listen on {} (web.listen)", web.address()))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        writeln!(mark, "{address}").with_context(|| cannot_write(&path))?;
        Ok(Some(Self { address, listener, mark }))
    }
}

/// Where a browser on this machine finds the page.
pub fn local_url(mut address: SocketAddr) -> Result<Url> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}").parse()?)
}

/// Whether the other end of a connection on this machine is a process of crab's own user. Only Linux says.
pub fn is_own_user(peer: SocketAddr) -> bool {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let (port, own) = (format!(":{:04X}", peer.port()), rustix::process::geteuid().as_raw().to_string());
    let rows = tables.iter().flat_map(|table| table.lines()).map(|row| Vec::from_iter(row.split_whitespace()));
    // The columns are the local address, the state, in which 01 is "established", and the user.
    let ends: Vec<_> = rows.filter(|row| row.len() > 7 && row[1].ends_with(&port) && row[3] == "01").collect();
    !cfg!(target_os = "linux") || (!ends.is_empty() && ends.iter().all(|row| row[7] == own))
}
