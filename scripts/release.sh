#!/usr/bin/env bash
# Makes a release: for each CPU, crab-VERSION-CPU-SYSTEM.tar.gz and its checksum.
# Usage: scripts/release.sh [FOLDER [CPU]...]    (default: dist/ in the checkout, and on Linux x86_64 and aarch64)
# A binary needs a C library at least as new as this machine's, so build on the oldest system that you serve.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$root/dist}"
folder=$(cd "${1:-$root/dist}" && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
[[ $CARGO_TARGET_DIR = /* ]] || CARGO_TARGET_DIR=$PWD/$CARGO_TARGET_DIR
cd "$root"
# shellcheck source=scripts/cross.sh
source scripts/cross.sh

host=$(rustc -vV | sed -n 's/^host: //p')
system=$(uname -s | tr '[:upper:]' '[:lower:]')
cpus=("${@:2}")
[ $# -gt 1 ] || if [ "$system" = linux ]; then cpus=(x86_64 aarch64); else cpus=("${host%%-*}"); fi

PATH=$PATH:$CARGO_TARGET_DIR/tools/bin
command -v cargo-cyclonedx >/dev/null ||
  cargo install --locked --debug --root "$CARGO_TARGET_DIR/tools" cargo-cyclonedx@0.5.10

checksum() { if command -v sha256sum >/dev/null; then sha256sum "$1"; else shasum -a 256 "$1"; fi >"$1.sha256"; }

# cargo-cyclonedx writes a file beside each crate, in which crab's own are known by their place on this machine.
bill_of_materials() {
  cargo cyclonedx --quiet --format json --spec-version 1.5 --target "$1" --override-filename .sbom
  local bill
  bill=$(<.sbom.json)
  find . -maxdepth 3 -name .sbom.json -delete
  echo "${bill//"file://${PWD// /%20}"/file:///crab}"
}

# This machine's own build writes the manual and the completions for all.
cargo build --locked --release --bin crab
own=$CARGO_TARGET_DIR/release/crab
version=$("$own" --version | cut -d ' ' -f 2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
made=() failed=()
for cpu in "${cpus[@]}"; do
  target=$cpu-${host#*-} name=crab-$version-$cpu-$system binary=$own
  if [ "$target" != "$host" ]; then
    binary=$CARGO_TARGET_DIR/$target/release/crab
    cross "$target" build --locked --release --bin crab || { failed+=("$cpu"); continue; }
  fi
  mkdir "$work/$name"
  cp -R "$binary" install.sh ./*.md config.example.yaml deny.toml docs prompts systemd "$work/$name"
  "$own" share "$work/$name/share" >/dev/null
  bill_of_materials "$target" >"$work/$name/sbom.cdx.json"
  scripts/notices.py "$target" >"$work/$name/NOTICES.txt"
  (cd "$work/$name" && checksum crab)
  tar -czf "$folder/$name.tar.gz" --numeric-owner -C "$work" "$name"
  (cd "$folder" && checksum "$name.tar.gz")
  made+=("$folder/$name.tar.gz")
done
[ ${#made[@]} -eq 0 ] || printf '%s\n' "${made[@]}"
[ ${#failed[@]} -eq 0 ] || { echo "$0: the release is not whole, since it has no archive for ${failed[*]}" >&2; exit 1; }
