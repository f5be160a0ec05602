//! The owner's own calendars, contacts and mailbox.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use url::Url;

use super::{UsageError, expand_tilde, lenient};
use crate::secret::SecretSource;

/// The providers whose servers are not at their mail domain: the domains, then the hosts for calendars and contacts.
const HOSTS: [(&str, [&str; 2]); 2] = [
    ("icloud.com me.com mac.com", ["caldav.icloud.com", "contacts.icloud.com"]),
    ("fastmail.com fastmail.fm", ["caldav.fastmail.com", "carddav.fastmail.com"]),
];

/// Where calendars or contacts come from.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// A server's address, a mail address, or a file.
    pub url: String,
    pub user: Option<String>,
    pub password: Option<SecretSource>,
    /// Whether only the owner writes in it.
    #[serde(default, deserialize_with = "lenient::yes_or_no")]
    pub own: Option<bool>,
    /// The owner's mail addresses in its events.
    #[serde(default, deserialize_with = "lenient::list")]
    pub address: Vec<String>,
}

pub enum Location {
    File(PathBuf),
    Server(Url),
}

impl Source {
    fn names_file(&self) -> bool {
        let typed = self.url.trim().to_lowercase();
        let has_extension = [".ics", ".ical", ".vcf", ".vcard"].iter().any(|end| typed.ends_with(end));
        typed.starts_with(['/', '~', '.']) || (has_extension && !typed.contains("://"))
    }

    fn mail_address(&self) -> Option<(&str, &str)> {
        self.url.trim().split_once('@').filter(|_| !self.url.contains('/') && !self.names_file())
    }

    pub fn login_name(&self) -> Option<String> {
        self.user.as_deref().or(self.mail_address().map(|_| &*self.url)).map(|name| name.trim().into())
    }

    /// A relative file is looked for in `home`. No error repeats the address, which may be a secret.
    pub fn location(&self, home: &Path, protocol: &str) -> Result<Location> {
        let typed = self.url.trim();
        if self.names_file() {
            return Ok(Location::File(home.join(expand_tilde(typed.as_ref())?)));
        }
        let written = match (self.mail_address(), typed.split_once("://")) {
            (Some((_, domain)), _) => {
                let known = HOSTS.iter().find(|(domains, _)| crate::text::is_among(&domain.to_lowercase(), domains));
                format!("https://{}", known.map_or(domain, |(_, hosts)| hosts[usize::from(protocol == "CardDAV")]))
            }
            (_, Some((scheme, rest))) if scheme.to_lowercase().starts_with("webcal") => format!("https://{rest}"),
            (_, Some(_)) => typed.into(),
            _ => format!("https://{typed}"),
        };
        let unusable = "its `url` must be an https:// or webcal:// address, a mail address, or a file";
        let url = Url::parse(&written).ok().context(unusable)?;
        if url.scheme() == "file" {
            return Ok(Location::File(url.to_file_path().ok().context(unusable)?));
        }
        ensure!(["http", "https"].contains(&url.scheme()), unusable);
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "give the login as `user` and `password`, not in its `url`"
        );
        Ok(Location::Server(url))
    }

    pub(super) fn check(&self, key: &str) -> Result<(), UsageError> {
        let check = || {
            ensure!(self.password.is_none() || self.login_name().is_some(), "it has a `password` and no `user`");
            if self.names_file() { Ok(()) } else { self.location(Path::new(""), "").map(drop) }
        };
        check().map_err(|error| UsageError(format!("{key}: {error}")))
    }
}

/// The owner's own mail, as against crab's address under `channels.email`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MailboxConfig {
    pub address: String,
    pub password: Option<SecretSource>,
    /// The owner's name, as those whom they write to see it.
    pub name: Option<String>,
    /// The name to log in with, if it is not the address.
    pub user: Option<String>,
    pub preset: Option<String>,
    pub imap: Option<String>,
    pub smtp: Option<String>,
}
