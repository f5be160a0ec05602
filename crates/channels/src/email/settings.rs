//! `channels.email`, and the providers whose servers need not be spelled out.

use crab_store::config::{UsageError, lenient, suggest};
use crab_store::secret::SecretSource;
use reqwest::Url;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub address: String,
    password: Option<SecretSource>,
    /// The name to log in with, if it is not the address.
    user: Option<String>,
    /// Needed only with a domain of one's own.
    preset: Option<String>,
    imap: Option<String>,
    smtp: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub owners: Vec<String>,
    verified_by: Option<String>,
}

/// The configuration, filled in from its preset.
pub struct MailAccount {
    pub imap: MailServer,
    pub smtp: MailServer,
    /// Whose `Authentication-Results` to believe.
    pub verified_by: String,
}

pub struct MailServer {
    pub host: String,
    pub port: u16,
    /// It starts in clear and must then take up TLS.
    pub starttls: bool,
    pub user: String,
}

struct Preset {
    name: &'static str,
    domains: &'static [&'static str],
    imap: &'static str,
    smtp: &'static str,
    verified_by: &'static str,
}

#[rustfmt::skip]
const PRESETS: [Preset; 3] = [
    Preset { name: "gmail", domains: &["gmail.com", "googlemail.com"], verified_by: "mx.google.com",
             imap: "imaps://imap.gmail.com", smtp: "smtps://smtp.gmail.com" },
    Preset { name: "fastmail", domains: &["fastmail.com", "fastmail.fm"], verified_by: "*.messagingengine.com",
             imap: "imaps://imap.fastmail.com", smtp: "smtps://smtp.fastmail.com" },
    Preset { name: "icloud", domains: &["icloud.com", "me.com", "mac.com"], verified_by: "*.icloud.com",
             imap: "imaps://imap.mail.me.com", smtp: "smtp://smtp.mail.me.com" },
];

impl Settings {
    pub fn fault(key: &str, cause: impl std::fmt::Display) -> UsageError {
        UsageError(format!("channels.email.{key}: {cause}"))
    }

    pub fn password_source(&self) -> SecretSource {
        self.password.clone().unwrap_or_else(|| SecretSource::Env("CRAB_MAIL_PASSWORD".into()))
    }

    pub fn account(&self) -> Result<MailAccount, UsageError> {
        let address = self.address.trim();
        let (local, domain) =
            address.rsplit_once('@').ok_or_else(|| Self::fault("address", "give crab's own, as crab@example.org"))?;
        let preset = match &self.preset {
            Some(name) => Some(PRESETS.iter().find(|row| row.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                Self::fault("preset", format!("`{name}` is unknown{}", suggest(name, PRESETS.map(|row| row.name))))
            })?),
            None => PRESETS.iter().find(|row| row.domains.contains(&domain.to_lowercase().as_str())),
        };
        let setting = |key: &str, own: &Option<String>, usual: fn(&Preset) -> &'static str| {
            let value = own.as_deref().map(str::trim).filter(|own| !own.is_empty()).or(preset.map(usual));
            value.map(String::from).ok_or_else(|| Self::fault(key, "it must be set, unless a preset gives it"))
        };
        let user = |usual: &str| self.user.as_deref().unwrap_or(usual).to_owned();
        let imap_user = user(if preset.is_some_and(|row| row.name == "icloud") { local } else { address });
        Ok(MailAccount {
            imap: server("imap", &setting("imap", &self.imap, |row| row.imap)?, [993, 143], imap_user)?,
            smtp: server("smtp", &setting("smtp", &self.smtp, |row| row.smtp)?, [465, 587], user(address))?,
            verified_by: setting("verified_by", &self.verified_by, |row| row.verified_by)?.to_lowercase(),
        })
    }
}

/// `ports` are the usual ones with TLS from the first byte, and with STARTTLS.
fn server(protocol: &str, url: &str, ports: [u16; 2], user: String) -> Result<MailServer, UsageError> {
    let read = || {
        let url = Url::parse(url).ok().filter(|url| url.username().is_empty() && url.password().is_none())?;
        let starttls = url.scheme() == protocol;
        let host = url.host_str().filter(|_| starttls || url.scheme() == format!("{protocol}s"))?;
        let port = url.port().unwrap_or(ports[usize::from(starttls)]);
        Some(MailServer { host: host.trim_matches(['[', ']']).into(), port, starttls, user })
    };
    // The address is not repeated, since it may hold a password.
    let form = format!("write it as {protocol}s://HOST:PORT, or {protocol}://HOST:PORT for STARTTLS, with no login");
    read().ok_or_else(|| Settings::fault(protocol, form))
}
