"""Takes mail over TLS after a login, into a maildir: smtp.py FOLDER PORT smtp|smtps."""

import ssl
import sys
import threading
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

folder, port, starttls = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "smtp"
tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain(folder / "server.pem", folder / "server.key")
account = (b"crab@example.net", (folder / "password").read_bytes())
Controller(
    Mailbox(folder / "sent"),
    hostname="127.0.0.1",
    port=port,
    ready_timeout=60,
    ssl_context=None if starttls else tls,
    tls_context=tls if starttls else None,
    require_starttls=starttls,
    # aiosmtpd counts only STARTTLS as TLS.
    auth_require_tls=starttls,
    auth_required=True,
    auth_callback=lambda _mechanism, user, password: (user, password) == account,
).start()
threading.Event().wait()
