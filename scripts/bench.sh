#!/usr/bin/env bash
# Runs the `peers`, `long` or `soak` benchmark, or one under benches/day, on a release build, after installing what it needs under target/real.
set -euo pipefail
cd "$(dirname "$0")/.."
name=${1:?name peers, long, soak, day/evaluate, day/recurrence or day/scale}
# shellcheck source=scripts/real-servers.sh
source scripts/real-servers.sh

if [ "$name" = peers ]; then
  export PEERS=$tools/peers
  for peer in hermitcrab:0.1.1b6 nanobot:0.3.5; do
    environment=$PEERS/${peer%:*}
    [ -x "$environment/bin/${peer%:*}" ] && continue
    python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet "${peer%:*}-ai==${peer#*:}"
  done
  # It needs Rust 1.96, and a quarter of an hour or more.
  [ -x "$PEERS/zeroclaw/bin/zeroclaw" ] || cargo install --locked --bin zeroclaw --root "$PEERS/zeroclaw" zeroclaw@0.8.7
  # With these at hand, neither tries to download a tokenizer.
  ln -sfn "$(find "$PEERS/hermitcrab" -type d -path '*/litellm_core_utils/tokenizers')" "$PEERS/tokenizers"
fi

# Only crab is measured, so only crab is optimised.
if [ -z "${CRAB_TEST_BINARY:-}" ]; then
  cargo build --release --locked --bin crab
  export CRAB_TEST_BINARY=$PWD/target/release/crab
fi

if [[ $name = day/* ]]; then
  npm --prefix tests/real install --silent --no-package-lock
  exec "$tools/python/bin/python" "benches/$name.py" --crab "$CRAB_TEST_BINARY" "${@:2}"
fi
cargo bench --locked --profile dev --bench "$name" -- "${@:2}"
