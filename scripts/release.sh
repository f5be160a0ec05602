#!/usr/bin/env bash
# Builds crab-VERSION-CPU-SYSTEM and its checksum, which install.sh takes on machines too small to compile.
# Usage: scripts/release.sh [FOLDER]    (default: dist/ in the checkout)
# The binary needs a C library at least as new as this machine's, so build on the oldest system that you serve.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:-$root/dist}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

cargo build --locked --release --bin crab --manifest-path "$root/Cargo.toml"
binary=$CARGO_TARGET_DIR/release/crab
name=crab-$("$binary" --version | cut -d ' ' -f 2)-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
mkdir -p "$folder"
cp "$binary" "$folder/$name"
(cd "$folder" && if command -v sha256sum >/dev/null; then sha256sum "$name"; else shasum -a 256 "$name"; fi >"$name.sha256")
echo "$folder/$name"
