"""Radicale, Dovecot and a Nostr relay on loopback, and a home that uses them. `scripts/real-servers.sh` installs them."""

import base64
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

OWNER, PASSWORD = "sam@example.org", "plum-kettle-river"
NOBODY = 65534


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(what: str, holds: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"it never happened that {what}")
        time.sleep(0.05)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Servers:
    def __init__(self, stack: ExitStack, folder: Path, binary: Path) -> None:
        self.stack, self.folder, self.binary = stack, folder, str(binary.resolve())
        self.home = folder / "home"
        self.home.mkdir()
        folder.chmod(0o755)
        (folder / "password").write_text(PASSWORD)
        trusted = {"CRAB_HOME": str(self.home), "SSL_CERT_FILE": str(folder / "ca.pem")}
        self.environment = os.environ | trusted
        self.dav = ""

    def start(self, *command: str, port: int | None = None) -> subprocess.Popen[bytes]:
        log = self.stack.enter_context((self.folder / f"{Path(command[0]).name}.log").open("ab"))
        process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)
        if port:
            wait_until(f"{command[0]} listened", lambda: _listens(port))
        return process

    def crab(self, *arguments: str) -> str:
        return subprocess.check_output([self.binary, *arguments], env=self.environment, text=True)

    def gateway(self) -> subprocess.Popen[bytes]:
        process = self.start(self.binary, "gateway")
        check = [self.binary, "gateway", "--check"]
        wait_until(
            "the gateway served",
            lambda: not subprocess.run(check, env=self.environment, capture_output=True, check=False).returncode,
        )
        return process

    def radicale(self) -> str:
        """Returns the account as config.yaml names it."""
        port = free_port()
        (self.folder / "users").write_text(f"{OWNER}:{PASSWORD}\n")
        login = ["--auth-type=htpasswd", "--auth-htpasswd-filename=users", "--auth-htpasswd-encryption=plain"]
        place = [f"--server-hosts=127.0.0.1:{port}", "--server-timeout=600", "--storage-filesystem-folder=dav"]
        self.start(os.environ["CRAB_TEST_RADICALE"], "--config=", *login, *place, port=port)
        self.dav = f"http://127.0.0.1:{port}"
        return f"{{ url: '{self.dav}', user: {OWNER}, password: 'file:{self.folder}/password' }}"

    def put(self, path: str, text: str) -> None:
        """Replaces an item, or a whole collection."""
        login = base64.b64encode(f"{OWNER}:{PASSWORD}".encode()).decode()
        kind = "text/vcard" if text.startswith("BEGIN:VCARD") else "text/calendar"
        headers = {"Authorization": f"Basic {login}", "Content-Type": kind}
        request = urllib.request.Request(f"{self.dav}/{OWNER}/{path}", text.encode(), headers, method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    def deliver(self, folder: str, name: str, mail: str, received: float, flags: str = "S") -> None:
        """Only before Dovecot starts. `folder` is "" for the inbox, or such as ".Sent"."""
        path = self.folder / "mail" / folder / "cur" / f"{int(received)}.{name}.test:2,{flags}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(mail)
        os.utime(path, (received, received))

    def dovecot(self) -> int:
        """Returns its port."""
        make = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        server = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        for name, more in (("ca", ""), ("server", server)):
            command = f"{make} -keyout {name}.key -out {name}.pem -subj /CN={name} {more}"
            subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        # crab may also have to download its models.
        usual = Path(os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt"))
        (self.folder / "ca.pem").write_text((self.folder / "ca.pem").read_text() + usual.read_text())
        root, port = self.folder, free_port()
        for path in [root / "mail", *(root / "mail").rglob("*")]:
            shutil.chown(path, NOBODY, NOBODY)
        (root / "mail-users").write_text(f"{OWNER}:{{PLAIN}}{PASSWORD}\n")
        (root / "dovecot.conf").write_text(
            f"base_dir = {root}/run\nstate_dir = {root}/state\nlog_path = {root}/imap.log\nprotocols = imap\n"
            f"listen = 127.0.0.1\nssl = required\nssl_cert = <{root}/server.pem\nssl_key = <{root}/server.key\n"
            f"mail_location = maildir:{root}/mail\npassdb {{\n driver = passwd-file\n args = {root}/mail-users\n}}\n"
            f"userdb {{\n driver = static\n args = uid={NOBODY} gid={NOBODY} home={root}/mail\n}}\n"
            "service imap-login {\n inet_listener imap {\n port = 0\n }\n"
            f" inet_listener imaps {{\n port = {port}\n }}\n}}\n"
        )
        self.start(os.environ["CRAB_TEST_DOVECOT"], "-F", "-c", "dovecot.conf", port=port)
        return port

    def mailbox(self) -> str:
        """Starts Dovecot. Returns the account as config.yaml names it, with an SMTP server that is not there."""
        servers = f"imap: 'imaps://127.0.0.1:{self.dovecot()}', smtp: 'smtps://127.0.0.1:{free_port()}'"
        return f"{{ address: {OWNER}, password: 'file:{self.folder}/password', {servers} }}"

    def relay(self) -> str:
        port = free_port()
        (self.folder / "relay.yaml").write_text(
            "storage:\n  sqlalchemy.url: sqlite+aiosqlite:///events.sqlite3\n"
            f"gunicorn:\n  bind: 127.0.0.1:{port}\nmax_event_size: 65536\n"
        )
        self.start(os.environ["CRAB_TEST_NOSTR_RELAY"], "-c", "relay.yaml", "serve", "--use-uvicorn", port=port)
        return f"ws://127.0.0.1:{port}"


def calendar(events: list[str]) -> str:
    """Each event is given by its lines."""
    inside = "".join(f"BEGIN:VEVENT\nDTSTAMP:20200101T000000Z\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:-//bench//EN\n{inside}END:VCALENDAR\n"
