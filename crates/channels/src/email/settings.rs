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
static PRESETS: [Preset; 3] = [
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
        let login = Login::new("channels.email", &self.address, &self.user, &self.preset)?;
        Ok(MailAccount {
            imap: login.imap(&self.imap)?,
            smtp: login.smtp(&self.smtp)?,
            verified_by: login.setting("verified_by", &self.verified_by, |row| row.verified_by)?.to_lowercase(),
        })
    }
}

/// Who logs in to a mail account, and at which provider.
pub struct Login<'a> {
    /// Its keys in the configuration.
    section: &'a str,
    address: &'a str,
    user: Option<&'a str>,
    preset: Option<&'static Preset>,
}

impl<'a> Login<'a> {
    pub fn new(
        section: &'a str,
        address: &'a str,
        user: &'a Option<String>,
        preset: &Option<String>,
    ) -> Result<Self, UsageError> {
        let login = Self { section, address: address.trim(), user: user.as_deref(), preset: None };
        let (_, domain) =
            login.address.rsplit_once('@').ok_or_else(|| login.fault("address", "give it as name@example.org"))?;
        let preset = match preset {
            Some(name) => Some(PRESETS.iter().find(|row| row.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                login.fault(
                    "preset",
                    format!("`{name}` is unknown{}", suggest(name, PRESETS.iter().map(|row| row.name))),
                )
            })?),
            None => PRESETS.iter().find(|row| row.domains.contains(&domain.to_lowercase().as_str())),
        };
        Ok(Self { preset, ..login })
    }

    fn fault(&self, key: &str, cause: impl std::fmt::Display) -> UsageError {
        UsageError(format!("{}.{key}: {cause}", self.section))
    }

    fn setting(
        &self,
        key: &str,
        own: &Option<String>,
        usual: fn(&Preset) -> &'static str,
    ) -> Result<String, UsageError> {
        let value = own.as_deref().map(str::trim).filter(|own| !own.is_empty()).or(self.preset.map(usual));
        value.map(String::from).ok_or_else(|| self.fault(key, "it must be set, unless a preset gives it"))
    }

    pub fn imap(&self, own: &Option<String>) -> Result<MailServer, UsageError> {
        let local = self.address.split('@').next().filter(|_| self.preset.is_some_and(|row| row.name == "icloud"));
        self.server("imap", &self.setting("imap", own, |row| row.imap)?, [993, 143], local.unwrap_or(self.address))
    }

    pub fn smtp(&self, own: &Option<String>) -> Result<MailServer, UsageError> {
        self.server("smtp", &self.setting("smtp", own, |row| row.smtp)?, [465, 587], self.address)
    }

    /// `ports` are the usual ones with TLS from the first byte, and with STARTTLS.
    fn server(&self, protocol: &str, url: &str, ports: [u16; 2], usual_user: &str) -> Result<MailServer, UsageError> {
        let read = || {
            let url = Url::parse(url).ok().filter(|url| url.username().is_empty() && url.password().is_none())?;
            let starttls = url.scheme() == protocol;
            let host = url.host_str().filter(|_| starttls || url.scheme() == format!("{protocol}s"))?;
            let (port, user) = (url.port().unwrap_or(ports[usize::from(starttls)]), self.user.unwrap_or(usual_user));
            Some(MailServer { host: host.trim_matches(['[', ']']).into(), port, starttls, user: user.into() })
        };
        // The address is not repeated, since it may hold a password.
        let form =
            format!("write it as {protocol}s://HOST:PORT, or {protocol}://HOST:PORT for STARTTLS, with no login");
        read().ok_or_else(|| self.fault(protocol, form))
    }
}

impl std::fmt::Display for MailServer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
