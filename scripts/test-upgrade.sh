#!/usr/bin/env bash
# Builds an earlier release under target/released, has it write a home and a backup, and carries on with this checkout.
# Usage: scripts/test-upgrade.sh [COMMIT]    With CRAB_FREEZE=FOLDER, what it wrote is also kept there.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=${1:-b66a96a}
# shellcheck source=scripts/real-servers.sh
source scripts/real-servers.sh

if [ -z "${CRAB_RELEASED:-}" ]; then
  source=$PWD/target/released/$commit
  if [ ! -d "$source" ]; then
    git archive --prefix="$commit/" "$commit" | { mkdir -p target/released && tar -x -C target/released; }
    # Or Cargo would take it for a part of this workspace.
    grep -q '^\[workspace\]' "$source/Cargo.toml" || printf '\n[workspace]\n' >>"$source/Cargo.toml"
  fi
  cargo build --locked --bin crab --manifest-path "$source/Cargo.toml" --target-dir "$source/target"
  export CRAB_RELEASED=$source/target/debug/crab
fi
cargo test --locked --workspace --test it -- --ignored upgrade::
