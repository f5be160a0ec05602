//! Mail servers on loopback, with a certificate from an authority made for the test. They are Dovecot and aiosmtpd
//! if `CRAB_TEST_DOVECOT` and `CRAB_TEST_SMTP_PYTHON` say where those are, and otherwise stand-ins.

use std::os::unix::fs::{PermissionsExt, chown};
use std::path::PathBuf;
use std::process::Command;

use mail_parser::{Message, MessageParser};
use rustix::process::Signal;

use super::mail_stand_in::{self, PASSWORD, StandIn};
use super::*;

/// The headers of a mail from the owner, as the receiving server leaves them.
pub const GENUINE: &str = "Authentication-Results: mx.test; dmarc=pass header.from=example.org\n\
                           From: Sam <Me@example.org>\nTo: crab@example.net\n";
const NOBODY: Option<u32> = Some(65534);

pub struct Mail {
    folder: tempfile::TempDir,
    /// IMAP's and SMTP's.
    ports: [u16; 2],
    starttls: bool,
    imap: Option<Server>,
    pub smtp: Option<Server>,
}

pub enum Server {
    Real(Running),
    StandIn { _serving: StandIn },
}

fn program(variable: &str) -> Option<Command> {
    std::env::var(variable).ok().map(Command::new)
}

fn answers(port: u16) {
    eventually("the server answered", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
}

impl Mail {
    pub fn start(starttls: bool) -> Self {
        let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o755)).tempdir().unwrap();
        let mut mail = Self { folder, ports: [free_port(), free_port()], starttls, imap: None, smtp: None };
        for subject in [
            "-keyout ca.key -out ca.pem -subj /CN=authority",
            "-keyout server.key -out server.pem -subj /CN=server -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let arguments = format!("req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 {subject}");
            let made = Command::new("openssl").args(arguments.split(' ')).current_dir(mail.path("")).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        for folder in ["inbox", "inbox/new", "inbox/cur", "inbox/tmp"].map(|name| mail.path(name)) {
            std::fs::create_dir(&folder).unwrap();
            if program("CRAB_TEST_DOVECOT").is_some() {
                chown(folder, NOBODY, NOBODY).expect("Dovecot is started as root");
            }
        }
        let root = mail.folder.path().display();
        let (clear, tls) = if starttls { (mail.ports[0], 0) } else { (0, mail.ports[0]) };
        let settings = format!(
            "base_dir = {root}/run\nstate_dir = {root}/state\nlog_path = {root}/log\nprotocols = imap\n\
             listen = 127.0.0.1\nssl = required\nssl_cert = <{root}/server.pem\nssl_key = <{root}/server.key\n\
             mail_location = maildir:{root}/inbox\nmailbox_idle_check_interval = 1s\n\
             passdb {{\n driver = passwd-file\n args = {root}/users\n}}\n\
             userdb {{\n driver = static\n args = uid=65534 gid=65534 home={root}/inbox\n}}\n\
             service imap-login {{\n inet_listener imap {{\n port = {clear}\n }}\n inet_listener imaps {{\n port = {tls}\n }}\n}}\n"
        );
        let users = format!("crab@example.net:{{PLAIN}}{PASSWORD}\n");
        for (name, content) in [("dovecot.conf", &*settings), ("users", &users), ("password", PASSWORD)] {
            std::fs::write(mail.path(name), content).unwrap();
        }
        mail.restart_imap();
        mail.start_smtp();
        mail
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Dovecot's own processes end with it only if it is asked to stop.
    fn stop_imap(&mut self) {
        if let Some(Server::Real(dovecot)) = self.imap.take() {
            dovecot.signal(Signal::TERM);
        }
    }

    fn stand_in(&self, port: u16, talk: mail_stand_in::Talk) -> Option<Server> {
        Some(Server::StandIn { _serving: StandIn::start(port, self.folder.path(), self.starttls, talk) })
    }

    pub fn restart_imap(&mut self) {
        self.stop_imap();
        let Some(mut dovecot) = program("CRAB_TEST_DOVECOT") else {
            self.imap = self.stand_in(self.ports[0], mail_stand_in::imap);
            return;
        };
        dovecot.args(["-F", "-c"]).arg(self.path("dovecot.conf"));
        self.imap = Some(Server::Real(Running::start(dovecot)));
        answers(self.ports[0]);
    }

    pub fn start_smtp(&mut self) {
        let Some(mut python) = program("CRAB_TEST_SMTP_PYTHON") else {
            std::fs::create_dir_all(self.path("sent/new")).unwrap();
            self.smtp = self.stand_in(self.ports[1], mail_stand_in::smtp);
            return;
        };
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/smtp.py")).arg(self.path(""));
        python.arg(self.ports[1].to_string()).arg(if self.starttls { "smtp" } else { "smtps" });
        self.smtp = Some(Server::Real(Running::start(python)));
        answers(self.ports[1]);
    }

    /// The lines that go under `channels`.
    pub fn section(&self) -> String {
        let ([imap, smtp], s) = (self.ports, if self.starttls { "" } else { "s" });
        format!(
            "  email:\n    address: crab@example.net\n    password: file:{}\n    imap: imap{s}://127.0.0.1:{imap}\n    \
             smtp: smtp{s}://127.0.0.1:{smtp}\n    owners: [me@example.org]\n    verified_by: mx.test\n",
            self.path("password").display()
        )
    }

    pub fn home(&self, model: &Model) -> Home {
        Home::new(model, &format!("channels:\n{}", self.section()))
    }

    /// A gateway that trusts the certificates in `trusted`.
    pub fn gateway_trusting(&self, home: &Home, trusted: PathBuf) -> Running {
        let mut command = home.command(&["gateway"]);
        command.env("SSL_CERT_FILE", trusted);
        Running::start(command)
    }

    pub fn gateway(&self, home: &Home) -> Running {
        let gateway = self.gateway_trusting(home, self.path("ca.pem"));
        eventually("it listened", || gateway.err().contains("email: listening"));
        gateway
    }

    pub fn deliver(&self, mail: impl AsRef<[u8]>) {
        let now = jiff::Timestamp::now();
        let name = format!("{}.M{:06}.test", now.as_second(), now.as_microsecond() % 1_000_000);
        let staged = self.path("inbox/tmp").join(&name);
        std::fs::write(&staged, mail).unwrap();
        std::fs::rename(staged, self.path("inbox/new").join(name)).unwrap();
    }

    pub fn say(&self, text: &str) {
        self.deliver(format!("{GENUINE}\n{text}\n"));
    }

    pub fn sent(&self) -> Vec<Message<'static>> {
        let files =
            std::fs::read_dir(self.path("sent/new")).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.map(|raw| MessageParser::new().parse(&raw).unwrap().into_owned()).collect()
    }

    #[track_caller]
    pub fn expect(&self, words: &str) -> Message<'static> {
        let find = || self.sent().into_iter().find(|mail| mail.body_text(0).unwrap().contains(words));
        eventually(&format!("a mail said {words:?}"), || find().is_some());
        find().unwrap()
    }
}

impl Drop for Mail {
    fn drop(&mut self) {
        self.stop_imap();
    }
}
