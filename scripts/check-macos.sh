#!/usr/bin/env bash
# Type-checks the code for Apple silicon. Needs that target's standard library: rustup target add aarch64-apple-darwin
set -euo pipefail
cd "$(dirname "$0")/.."
target=aarch64-apple-darwin
[ -d "$(rustc --print target-libdir --target $target)" ] ||
  { echo "$0: macOS was NOT CHECKED; run \`rustup target add $target\`" >&2; exit 1; }

# C would need Apple's headers. Nothing is linked, so nothing is compiled, and each library is an empty file.
mkdir -p target/macos
cat >target/macos/ar <<'END'
#!/bin/sh
: >"$2"
END
chmod +x target/macos/ar
CC_aarch64_apple_darwin=true CXX_aarch64_apple_darwin=true AR_aarch64_apple_darwin=$PWD/target/macos/ar \
  cargo clippy --locked --target $target --lib --bins -- -D warnings
