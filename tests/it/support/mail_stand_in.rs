//! As much of IMAP and SMTP as crab speaks, over the folders that the real servers would use.

use std::io::{BufRead, BufReader, ErrorKind, Read, Result, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use base64::Engine;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub const PASSWORD: &str = "correct\\horse\"battery";
/// With a file of this name, the server wants `ID` first, has no IDLE and never tells the next UID.
pub const LIKE_NETEASE: &str = "like-netease";
/// A file of lines such as `LOGIN: TAG NO why`, which replace its answers.
pub const SCRIPT: &str = "script";
const USER: &str = "crab@example.net";

pub type Talk = fn(Peer) -> Result<()>;

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

pub struct Peer {
    socket: TcpStream,
    lines: BufReader<Box<dyn Stream>>,
    folder: PathBuf,
    is_secure: bool,
}

impl Peer {
    #[allow(deprecated, reason = "it takes the provider that crab installs")]
    fn secure(&mut self) {
        crab_store::net::install_tls();
        let certificate = CertificateDer::from_pem_file(self.folder.join("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.folder.join("server.key")).unwrap();
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
        let stream =
            StreamOwned::new(ServerConnection::new(Arc::new(config)).unwrap(), self.socket.try_clone().unwrap());
        self.lines = BufReader::new(Box::new(stream));
        self.is_secure = true;
    }

    fn say(&mut self, line: impl AsRef<[u8]>) -> Result<()> {
        self.lines.get_mut().write_all(&[line.as_ref(), b"\r\n"].concat())
    }

    fn hear(&mut self) -> Result<String> {
        let mut line = String::new();
        match self.lines.read_line(&mut line)? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end_matches(['\r', '\n']).into()),
        }
    }

    /// A mail's UID is its place among them, from 1.
    fn inbox(&self) -> Result<Vec<PathBuf>> {
        let mut mails: Vec<PathBuf> = self.folder.join("inbox/new").read_dir()?.flatten().map(|it| it.path()).collect();
        mails.sort();
        Ok(mails)
    }
}

/// Dropping it closes the port and every connection.
pub struct StandIn {
    port: u16,
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
    listening: Option<JoinHandle<()>>,
}

impl StandIn {
    pub fn start(port: u16, folder: &Path, starttls: bool, talk: Talk) -> Self {
        let (listener, folder) = (super::listen_on(port), folder.to_owned());
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let sockets = open.clone();
        let listening = std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(sockets) = &mut *sockets.lock().unwrap() else { break };
                sockets.push(socket.try_clone().unwrap());
                let folder = folder.clone();
                std::thread::spawn(move || {
                    let (own, plain) = (socket.try_clone()?, Box::new(socket.try_clone()?));
                    let mut peer = Peer { socket: own, lines: BufReader::new(plain), folder, is_secure: false };
                    if !starttls {
                        peer.secure();
                    }
                    talk(peer).or(socket.shutdown(Shutdown::Both))
                });
            }
        });
        Self { port, open, listening: Some(listening) }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let open = self.open.lock().unwrap().take();
        open.into_iter().flatten().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        drop(TcpStream::connect(("127.0.0.1", self.port)));
        self.listening.take().map(JoinHandle::join);
    }
}

pub fn imap(mut peer: Peer) -> Result<()> {
    let (is_netease, mut has_name) = (peer.folder.join(LIKE_NETEASE).exists(), false);
    let script = std::fs::read_to_string(peer.folder.join(SCRIPT)).unwrap_or_default();
    let scripted = |command: &str| script.lines().find_map(|line| line.strip_prefix(command)?.strip_prefix(": "));
    peer.say(scripted("greeting").unwrap_or("* OK ready"))?;
    let (mut is_logged_in, mut known) = (false, 0);
    loop {
        let line = peer.hear()?;
        let (tag, command) = line.split_once(' ').unwrap_or_default();
        let words: Vec<&str> = command.split(' ').collect();
        match words[..] {
            [name, ..] if let Some(answer) = scripted(name) => {
                peer.say(answer.replace("TAG", tag))?;
                continue;
            }
            ["STARTTLS"] => {
                peer.say(format!("{tag} OK begin"))?;
                peer.secure();
                continue;
            }
            ["LOGIN", ..] if peer.is_secure && command == format!("LOGIN {USER:?} {PASSWORD:?}") => is_logged_in = true,
            ["CAPABILITY"] if is_netease => peer.say("* CAPABILITY IMAP4rev1 XLIST ID")?,
            ["ID", ..] if is_netease && is_logged_in => {
                has_name = true;
                peer.say("* ID (\"name\" \"Mail\")")?;
            }
            ["EXAMINE", _] if is_netease && !has_name => {
                peer.say(format!("{tag} NO EXAMINE Unsafe Login"))?;
                continue;
            }
            ["EXAMINE", _] if is_netease => {
                peer.say(format!("* {} EXISTS\r\n* OK [UIDVALIDITY 1] ok", peer.inbox()?.len()))?
            }
            ["CAPABILITY"] => peer.say("* CAPABILITY IMAP4rev1 IDLE")?,
            ["EXAMINE", _] if is_logged_in => {
                known = peer.inbox()?.len();
                peer.say(format!("* {known} EXISTS\r\n* OK [UIDVALIDITY 7] ok\r\n* OK [UIDNEXT {}] ok", known + 1))?;
            }
            ["UID", "FETCH", uids, "(UID)"] if is_logged_in => {
                known = peer.inbox()?.len();
                let first: usize = uids.trim_end_matches(":*").parse().unwrap();
                (first.min(known).max(1)..=known).try_for_each(|uid| peer.say(format!("* {uid} FETCH (UID {uid})")))?;
            }
            ["UID", "FETCH", uid, .., last] if is_logged_in && last.starts_with("BODY.PEEK[") => {
                fetch(&mut peer, uid.parse().unwrap(), last.contains("HEADER"))?
            }
            ["IDLE"] if is_logged_in => idle(&mut peer, known)?,
            // That includes all that would change the mailbox.
            _ => {
                peer.say(format!("{tag} NO refused"))?;
                continue;
            }
        }
        peer.say(format!("{tag} OK done"))?;
    }
}

/// Like Dovecot, it leaves out a mail whose file is locked.
fn fetch(peer: &mut Peer, uid: usize, is_header: bool) -> Result<()> {
    let path = &peer.inbox()?[uid - 1];
    let file = path.metadata()?;
    if file.permissions().mode() & 0o444 == 0 {
        return Ok(());
    }
    let stored = std::fs::read(path)?;
    let mail = stored.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    let header_end = mail.windows(4).position(|it| it == b"\r\n\r\n").map_or(mail.len(), |at| at + 4);
    let (name, part) = if is_header { ("HEADER", &mail[..header_end]) } else { ("", &mail[..]) };
    let received = jiff::Timestamp::try_from(file.modified()?).unwrap().strftime("%d-%b-%Y %H:%M:%S +0000");
    let (size, length) = (mail.len(), part.len());
    peer.say(format!(
        "* {uid} FETCH (UID {uid} RFC822.SIZE {size} INTERNALDATE \"{received}\" BODY[{name}] {{{length}}}"
    ))?;
    peer.say([part, b")"].concat())
}

fn idle(peer: &mut Peer, mut known: usize) -> Result<()> {
    peer.say("+ idling")?;
    peer.socket.set_read_timeout(Some(Duration::from_millis(50)))?;
    loop {
        match peer.hear() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            done => return done.and(peer.socket.set_read_timeout(None)),
        }
        let count = peer.inbox()?.len();
        if std::mem::replace(&mut known, count) < count {
            peer.say(format!("* {count} EXISTS"))?;
        }
    }
}

pub fn smtp(mut peer: Peer) -> Result<()> {
    let login = format!("AUTH PLAIN {}", base64::prelude::BASE64_STANDARD.encode(format!("\0{USER}\0{PASSWORD}")));
    let (mut is_logged_in, mut recipients) = (false, Vec::new());
    peer.say("220 ready")?;
    loop {
        let line = peer.hear()?;
        match line.split([' ', ':']).next().unwrap_or_default() {
            "EHLO" if peer.is_secure => peer.say("250-hello\r\n250-8BITMIME\r\n250 AUTH PLAIN")?,
            "EHLO" => peer.say("250-hello\r\n250 STARTTLS")?,
            "STARTTLS" => peer.say("220 begin").map(|()| peer.secure())?,
            "AUTH" if peer.is_secure && line == login => peer.say("235 ok").map(|()| is_logged_in = true)?,
            "NOOP" | "MAIL" if is_logged_in => peer.say("250 ok")?,
            "RCPT" if is_logged_in => {
                recipients.extend(line.split(['<', '>']).nth(1).map(String::from));
                peer.say("250 ok")?;
            }
            "DATA" if !recipients.is_empty() => {
                peer.say("354 go on")?;
                let mut mail = format!("X-RcptTo: {}\r\n", std::mem::take(&mut recipients).join(", "));
                while let Some(line) = Some(peer.hear()?).filter(|line| line != ".") {
                    mail += &format!("{}\r\n", line.strip_prefix('.').unwrap_or(&line));
                }
                let staged = tempfile::NamedTempFile::new_in(peer.folder.join("sent"))?;
                std::fs::write(&staged, mail)?;
                let name = staged.path().file_name().unwrap().to_owned();
                staged.persist(peer.folder.join("sent/new").join(name))?;
                peer.say("250 taken")?;
            }
            "QUIT" => return peer.say("221 bye"),
            _ => peer.say("535 refused")?,
        }
    }
}
