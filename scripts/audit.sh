#!/usr/bin/env bash
# Holds the dependencies to deny.toml. Installs cargo-deny under target/audit if it is missing.
# Exits with 1 if a check fails, and with 3 if the others pass and the advisories could not be had.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$PATH:$PWD/target/audit/bin
if ! command -v cargo-deny >/dev/null; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet -y -p "$PWD/target/audit" -c conda-forge cargo-deny=0.19
  else
    cargo install --locked --debug --root target/audit cargo-deny@^0.19
  fi
fi

cargo deny --locked check licenses sources bans || exit 1
if ! cargo deny fetch db; then
  echo "advisories NOT CHECKED: RustSec's database cannot be had here, so known vulnerabilities would go unseen" >&2
  exit 3
fi
cargo deny --locked check advisories || exit 1
