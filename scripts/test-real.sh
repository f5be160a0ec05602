#!/usr/bin/env bash
# Runs the tests that take minutes, or need real servers and a real model, after installing those under target/real.
# Needs Debian or the like, root (Dovecot starts as root), Python 3, Node 20 and micromamba.
# Arguments name the tests to run, such as `real::nostr` or `email::delivery`. With `--install`, none is run.
set -euo pipefail
cd "$(dirname "$0")/.."

for program in python3 npm micromamba; do
  command -v "$program" >/dev/null || { echo "$0: $program is needed and was not found" >&2; exit 1; }
done
# shellcheck source=scripts/real-servers.sh
source scripts/real-servers.sh
packages=(chromium ffmpeg pocketsphinx-testdata dbus gnome-keyring libsecret-tools)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
[ -x "$tools/ollama/bin/ollama" ] || micromamba create --quiet -y -p "$tools/ollama" -c conda-forge 'ollama=*=cpu*'
[ -x "$tools/llama/bin/llama-server" ] || micromamba create --quiet -y -p "$tools/llama" -c conda-forge 'llama.cpp=*=cpu*'
npm --prefix tests/real install --silent --no-package-lock

npm --prefix tests/real run --silent check
"$tools/python/bin/ruff" check --no-cache tests/real/*.py benches scripts/*.py
"$tools/python/bin/mypy" --cache-dir "$tools/mypy" tests/real/*.py benches/*.py benches/*/*.py scripts/*.py

OLLAMA_WEIGHTS=$("$tools/python/bin/python" -c '
from huggingface_hub import snapshot_download
files = ["config.json", "generation_config.json", "*token*.json", "model.safetensors"]
print(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files))')
export OLLAMA_WEIGHTS OLLAMA=$tools/ollama/bin/ollama LLAMA_SERVER=$tools/llama/bin/llama-server

run() { cargo test --locked --workspace --test it -- "$@"; }
# These run one at a time, since a model wants every core.
with_models=(real::builtin real::llama_cpp real::llama_server real::meaning real::ollama real::speech)
if [ $# -eq 0 ]; then
  run email::delivery
  run --ignored "${with_models[@]/#/--skip=}" --skip=upgrade::
  run --ignored --test-threads 1 "${with_models[@]}"
elif [ "$1" != --install ]; then
  run --include-ignored --test-threads 1 "$@"
fi
