# shellcheck shell=bash
# Sourced from the checkout's top. Installs the mail and calendar servers and the Nostr relay, and says where they are.
# Needs Debian or the like, root (Dovecot starts as root) and Python 3.
tools=$PWD/target/real

if ! PATH=$PATH:/usr/sbin command -v dovecot >/dev/null || ! command -v openssl >/dev/null || [ ! -x /usr/bin/time ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq dovecot-imapd openssl time
fi
[ -x "$tools/python/bin/python" ] || python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet nostr-relay==1.14 aiosmtpd radicale recurring-ical-events openai huggingface_hub ruff mypy

CRAB_TEST_DOVECOT=$(PATH=$PATH:/usr/sbin command -v dovecot)
export CRAB_TEST_DOVECOT
export CRAB_TEST_NOSTR_RELAY=$tools/python/bin/nostr-relay
export CRAB_TEST_SMTP_PYTHON=$tools/python/bin/python
export CRAB_TEST_PYTHON=$tools/python/bin/python
export CRAB_TEST_RADICALE=$tools/python/bin/radicale
