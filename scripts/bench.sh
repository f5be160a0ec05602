#!/usr/bin/env bash
# Runs the `peers`, `long` or `soak` benchmark on a release build, after installing what it needs under target/real.
set -euo pipefail
cd "$(dirname "$0")/.."
name=${1:?name peers, long or soak}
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
  # With these at hand, neither tries to download a tokenizer.
  ln -sfn "$(find "$PEERS/hermitcrab" -type d -path '*/litellm_core_utils/tokenizers')" "$PEERS/tokenizers"
fi

# Only crab is measured, so only crab is optimised.
if [ -z "${CRAB_TEST_BINARY:-}" ]; then
  cargo build --release --locked --bin crab
  export CRAB_TEST_BINARY=$PWD/target/release/crab
fi

cargo bench --locked --profile dev --bench "$name" -- "${@:2}"
