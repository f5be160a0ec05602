//! Handing a mail to a server.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use lettre::address::Envelope;
use lettre::transport::smtp::{Error, authentication::Credentials};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use secrecy::{ExposeSecret, SecretString};

use super::settings::MailServer;

/// A server may take ten minutes to confirm a mail, and giving up sooner would send it twice.
const SEND_TIME: Duration = Duration::from_mins(12);

type Smtp = AsyncSmtpTransport<Tokio1Executor>;

fn transport(server: &MailServer, password: &SecretString) -> Result<Smtp> {
    let smtp = if server.starttls { Smtp::starttls_relay(&server.host) } else { Smtp::relay(&server.host) }?;
    let login = Credentials::new(server.user.clone(), password.expose_secret().into());
    Ok(smtp.port(server.port).credentials(login).build())
}

/// The inner result is the server's answer.
pub async fn send(
    server: &MailServer,
    password: &SecretString,
    to: &Envelope,
    mail: &[u8],
) -> Result<Result<(), Error>> {
    let sent = tokio::time::timeout(SEND_TIME, transport(server, password)?.send_raw(to, mail)).await;
    Ok(sent.context("the SMTP server stopped answering")?.map(drop))
}

pub async fn check(server: &MailServer, password: &SecretString) -> Result<()> {
    let answers = transport(server, password)?.test_connection().await;
    ensure!(answers.map_err(|error| anyhow!("cannot send mail at {server}: {error}"))?, "cannot send mail at {server}");
    Ok(())
}
